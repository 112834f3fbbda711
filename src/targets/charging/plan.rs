//! The one place where a charger's plan is made. What is judged, shown and undone comes from the
//! state before and after each request (invariant 4). The call's arguments can add values for the
//! policy to limit, and can never replace one that a request really sets.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    Charger, Fleet, Household,
    cheapest::ShownPlan,
    difference::Difference,
    driver::{Edit, Stage},
    effects,
    expect::Expectation,
    guard::{Assessment, Course, Guard},
    planner::Planner,
    schedule::Task,
    setting::Guarded,
    snapshot::{Role, Snapshot},
    supply::Supply,
    undo::Restore,
    word::Word,
    words,
};
use crate::{
    gate::{PlanError, Planned},
    model::{Call, Plan, SettingChange, Sighting, StateMove, Step},
};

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
    /// For a charging plan: what its preview shows, to be kept with the call.
    pub shown: Option<ShownPlan>,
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
            shown: None,
        }
    }

    fn followers(&self) -> &[Snapshot] {
        self.supply.as_ref().map_or(&[], |(_, followers)| followers)
    }
}

/// The steps of a change, and where they take the charger.
pub struct Staged {
    steps: Vec<Step>,
    differences: Vec<Difference>,
    /// The state after each step.
    states: Vec<Snapshot>,
    changes: Vec<SettingChange>,
}

impl Staged {
    pub fn course<'a>(&'a self, intention: &'a Intention) -> Course<'a> {
        Course {
            before: &intention.before,
            stages: &self.states,
            followers: intention.followers(),
            changes: &self.changes,
        }
    }
}

pub fn stage(household: &Household, intention: &Intention) -> Result<Staged, PlanError> {
    let before = &intention.before;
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
    Ok(Staged {
        changes: words::changes(before, states.last().unwrap_or(before), &differences),
        steps,
        differences,
        states,
    })
}

pub fn derive(planner: Planner, call: &Call, intention: &Intention) -> Result<Planned, PlanError> {
    let (fleet, before) = (planner.fleet, &intention.before);
    let household = &fleet.household;
    let staged = stage(household, intention)?;
    let Assessment {
        mut state,
        mut doubts,
        strains,
        openings,
        warnings: of_outcome,
    } = Guard::new(planner, before)?.assess(staged.course(intention))?;
    let Staged {
        steps,
        differences,
        states,
        changes,
    } = staged;
    let after = states.last().unwrap_or(before);
    state.extend(site_total(intention, &states)?);
    doubts.extend(effects::doubts(household, before, &differences));
    let mut warnings = intention.warnings.clone();
    for warning in words::warnings(household, before, &differences)
        .into_iter()
        .chain(of_outcome)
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
        changes,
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
        effects: effects::effects(call, before, &differences, &intention.leftovers, &openings),
        state,
        doubts,
        strains,
        sightings: sightings(intention),
        ..Planned::default()
    })
}

/// How the sum of the chargers' limits moves, if any step moves this charger's.
fn site_total(intention: &Intention, states: &[Snapshot]) -> Result<Option<StateMove>, PlanError> {
    let limit_of = |snapshot: &Snapshot| snapshot.power.as_ref().map(|power| power.limit);
    let before = &intention.before;
    let moved = states
        .iter()
        .map(limit_of)
        .filter(|limit| *limit != limit_of(before));
    match (moved.max().flatten(), &intention.supply) {
        (None, _) => Ok(None),
        (Some(highest), Some((supply, _))) => Ok(Some(supply.site_total(&before.serial, highest))),
        (Some(_), None) => Err(PlanError::Refused(
            "This would move the household limit, and the other chargers were not read.".into(),
        )),
    }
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
