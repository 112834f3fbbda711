//! The one place where a charger's plan is made. What is judged, shown and undone comes from the
//! state before and after each request (invariant 4). The call's arguments can add values for the
//! policy to limit, and can never replace one that a request really sets.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    Charger, Fleet, Household,
    difference::Difference,
    driver::{Edit, Stage},
    effects,
    expect::Expectation,
    schedule::Task,
    setting::Guarded,
    snapshot::{PowerSettings, Role, Snapshot},
    supply::Supply,
    sure_charge::{self, Outlet},
    undo::Restore,
    word::Word,
    words,
    zone::instants_of_each_offset,
};
use crate::{
    gate::{PlanError, Planned},
    model::{Call, Plan, Sighting, StateMove, Step},
};

/// A change that lowers the worst day's charge below this gets a warning, whatever the policy says.
const LITTLE_KWH: f64 = 20.0;

/// What a call asks of one charger.
pub struct Intention<'a> {
    pub charger: &'a Charger,
    pub before: Snapshot,
    /// In the order of sending.
    pub edits: Vec<Edit>,
    /// The summary, if the edits turn out to change nothing.
    pub already: String,
    /// The reads that show what the call is about.
    pub shown_by: &'static [&'static str],
    /// For a change of the household limit: all the chargers, and the snapshots of the slaves that
    /// follow this charger's limit.
    pub supply: Option<(Supply<'a>, Vec<Snapshot>)>,
    /// Tasks that Interlock made for itself and that this change clears away. The policy need not
    /// allow their removal as an effect, but it still counts in the state moves.
    pub leftovers: Vec<Task>,
    /// The previous charging plan's tasks that a new one goes on using.
    pub kept: Vec<Task>,
    /// Follows the summary, to say what the change is for.
    pub purpose: String,
    pub warnings: Vec<String>,
}

impl<'a> Intention<'a> {
    pub fn new(
        charger: &'a Charger,
        before: Snapshot,
        edits: Vec<Edit>,
        already: String,
        shown_by: &'static [&'static str],
    ) -> Self {
        let (leftovers, kept, purpose, warnings) = Default::default();
        Self {
            charger,
            before,
            edits,
            already,
            shown_by,
            supply: None,
            leftovers,
            kept,
            purpose,
            warnings,
        }
    }

    fn followers(&self) -> &[Snapshot] {
        self.supply.as_ref().map_or(&[], |(_, followers)| followers)
    }
}

pub fn derive(fleet: &Fleet, call: &Call, intention: &Intention) -> Result<Planned, PlanError> {
    let (household, before) = (&fleet.household, &intention.before);
    let (mut steps, mut differences, mut states) = (Vec::new(), Vec::new(), Vec::<Snapshot>::new());
    for edit in &intention.edits {
        for Stage { request, after } in intention
            .charger
            .driver
            .stages(states.last().unwrap_or(before), edit)?
        {
            let made = Difference::between(states.last().unwrap_or(before), &after);
            // A request that would change nothing is not sent, because each write wears the
            // charger's flash.
            let Some(first) = made.first() else { continue };
            steps.push(Step {
                summary: words::of_step(first, household.zone),
                request,
                expect: json!(Expectation::of(&before.serial, first)),
            });
            differences.extend(made);
            states.push(after);
        }
    }
    let after = states.last().unwrap_or(before);
    let state = state_moves(household, intention, &states)?;
    let mut warnings = intention.warnings.clone();
    for warning in words::warnings(household, before, &differences)
        .into_iter()
        .chain(little_charge(&state, steps.len()))
    {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    let site_total = intention
        .supply
        .as_ref()
        .map(|(supply, _)| supply.total(None));
    let plan = Plan {
        target: before.charger.clone(),
        summary: words::summary(
            before,
            after,
            &differences,
            &intention.already,
            household.zone,
        ) + &intention.purpose,
        changes: words::changes(before, after, &differences),
        warnings,
        basis: json!([
            before.basis(),
            Vec::from_iter(intention.followers().iter().map(Snapshot::basis)),
            site_total
        ]),
        steps,
        holds: before.serial.to_string(),
        needs: needs(fleet, intention),
        shown_by: intention
            .shown_by
            .iter()
            .map(|tool| (*tool).into())
            .collect(),
        shows_request: false,
        restore: Restore::of(before, &differences, &intention.kept).map(|restore| json!(restore)),
    };
    Ok(Planned {
        plan,
        effects: effects::effects(call, before, &differences, &intention.leftovers),
        state,
        doubts: effects::doubts(household, before, &differences),
        sightings: sightings(intention),
        repeats_within: None,
    })
}

/// The plan's state moves. The state after every step is compared with the start, because a change
/// can stop between steps (invariant 5).
fn state_moves(
    household: &Household,
    intention: &Intention,
    states: &[Snapshot],
) -> Result<Vec<StateMove>, PlanError> {
    let limit_of = |snapshot: &Snapshot| snapshot.power.as_ref().map(|power| power.limit);
    let (before, mut outlets) = (&intention.before, Vec::new());
    for after in states {
        outlets.extend(outlet_pairs(household, before, after));
        for follower in intention.followers() {
            let power = follower
                .power
                .clone()
                .zip(limit_of(after))
                .map(|(power, limit)| PowerSettings { limit, ..power });
            outlets.extend(outlet_pairs(
                household,
                follower,
                &Snapshot {
                    power,
                    ..follower.clone()
                },
            ));
        }
    }
    let mut moves = Vec::new();
    if let Some(highest) = states
        .iter()
        .map(limit_of)
        .filter(|limit| *limit != limit_of(before))
        .max()
        .flatten()
    {
        let unread = || {
            PlanError::Refused(
                "This would move the household limit, and the other chargers were not read.".into(),
            )
        };
        moves.push(
            intention
                .supply
                .as_ref()
                .ok_or_else(unread)?
                .0
                .site_total(&before.serial, highest),
        );
    }
    moves.extend(sure_charge::moves(
        &outlets,
        household.zone.local(household.now()).date(),
        household.house.night,
    ));
    Ok(moves)
}

/// Each connector before and after, in every situation that the charger could be in. A session limit
/// from the log may have been lifted by a restart, and a zone's offset can change during the year.
fn outlet_pairs(
    household: &Household,
    before: &Snapshot,
    after: &Snapshot,
) -> Vec<(Outlet, Outlet)> {
    let lifted = before
        .without_session_limits()
        .zip(after.without_session_limits());
    let instants = match &after.zone_rule {
        Some(rule) => instants_of_each_offset(rule, household.zone, household.now()),
        None => vec![household.now()],
    };
    let mut pairs = Vec::new();
    for (before, after) in [(before, after)]
        .into_iter()
        .chain(lifted.as_ref().map(|(before, after)| (before, after)))
    {
        for at in &instants {
            pairs.extend(
                before
                    .outlets(household, *at)
                    .into_iter()
                    .zip(after.outlets(household, *at)),
            );
        }
    }
    pairs
}

fn little_charge(moves: &[StateMove], steps: usize) -> Option<String> {
    let is_little = |each: &&StateMove| {
        each.name == sure_charge::DAILY && each.after < each.before.min(LITTLE_KWH)
    };
    let StateMove { before, after, .. } = moves.iter().find(is_little)?;
    let caveat = if steps > 1 {
        ", counting that the change could stop half-way"
    } else {
        ""
    };
    Some(format!(
        "The car could get as little as {after:.1} kWh on the worst day, down from {before:.1}{caveat}."
    ))
}

/// The chargers that must have no unsettled write: all of them if the plan depends on a shared
/// limit, and otherwise only its own.
fn needs(fleet: &Fleet, intention: &Intention) -> Vec<String> {
    let before = &intention.before;
    let is_in_group = before
        .power
        .as_ref()
        .is_some_and(|power| power.unit.role != Role::Independent);
    let mut needs = if is_in_group || intention.supply.is_some() {
        fleet.names()
    } else {
        vec![before.charger.clone()]
    };
    let others = intention
        .supply
        .iter()
        .flat_map(|(supply, _)| &supply.members)
        .map(|member| &member.serial);
    needs.extend(
        BTreeSet::from_iter(others.chain([&before.serial]))
            .into_iter()
            .map(Word::to_string),
    );
    needs
}

fn sightings(intention: &Intention) -> Vec<Sighting> {
    let snapshots: Vec<&Snapshot> = [&intention.before]
        .into_iter()
        .chain(intention.followers())
        .collect();
    let members = intention
        .supply
        .iter()
        .flat_map(|(supply, _)| &supply.members);
    let others = members
        .filter(|member| {
            snapshots
                .iter()
                .all(|snapshot| snapshot.serial != member.serial)
        })
        .flat_map(|member| {
            Guarded {
                settings: member.unit.settings(),
                schedules: Vec::new(),
            }
            .sightings(&member.charger.name, Some(&member.serial))
        });
    snapshots
        .iter()
        .flat_map(|snapshot| snapshot.sightings())
        .chain(others)
        .collect()
}
