//! Whether a change could overload the supply, or leave too little of it for the car.

use std::collections::BTreeSet;

use super::{Assessment, Comparison, Course, Guard, Side, charge};
use crate::{
    base::units::{Amps, Watts},
    gate::PlanError,
    model::{Doubt, Reason, Rule, Strain},
    targets::charging::{
        Household,
        day::Day,
        energy::rounded,
        forecast::{Power, Stretch},
        setting::Setting,
        snapshot::Role,
        tools::{SET_CURRENT, SET_HOME_LIMIT, SITE_TOTAL},
    },
};

/// What the agent alone must leave above the house's draw and the car's least, so that an ordinary
/// appliance does not stop the car.
const SPARE: Watts = Watts(1000);

/// The lowest household limit that the agent may set alone, for a car that needs `least`.
pub fn lowest_alone(household: &Household, least: Watts) -> Watts {
    household.house.allowance_w.plus(least).plus(SPARE)
}

pub(super) fn assess(
    guard: &Guard,
    course: Course,
    finals: &[&Comparison],
    days: &[Day],
    found: &mut Assessment,
) -> Result<(), PlanError> {
    // A clock only moves the windows, and putting it right must stay possible.
    let mut connectors = finals.to_vec();
    connectors.retain(|each| each.before.outlet.seconds_ahead == each.after.outlet.seconds_ahead);
    // What a car could draw does not depend on a session limit, so one situation of each will do.
    let mut seen = BTreeSet::new();
    connectors.retain(|each| seen.insert((&each.charger.serial, &each.connector)));
    for charger in connectors.chunk_by(|a, b| a.charger.serial == b.charger.serial) {
        found.strains.extend(strains(guard, charger, days));
    }
    if !found.strains.is_empty() {
        found.doubts.extend(shared_supply(guard)?);
    }
    let spare = too_little_to_spare(guard, course, finals);
    found
        .doubts
        .extend(spare.into_iter().flat_map(charge::doubts));
    Ok(())
}

/// How much of the household limit and of the current a change makes use of, over all of one
/// charger's connectors. While they stay under their earlier peak, that is only what they draw;
/// otherwise it is all that the settings allow. Nothing if no connector could draw more.
fn strains(guard: &Guard, connectors: &[&Comparison], days: &[Day]) -> Vec<Strain> {
    let Some(power) = connectors
        .first()
        .and_then(|first| first.charger.power.as_ref())
    else {
        return Vec::new();
    };
    let (limit, current) = (power.limit, power.unit.current);
    let total = |side: for<'c> fn(&'c Comparison) -> &'c Side| {
        let each = connectors.iter().map(|each| side(each).forecast.clone());
        each.reduce(|sum, next| sum.together_with(&next, limit))
            .unwrap_or_default()
    };
    let before = total(|each| &each.before);
    let risen = total(|each| &each.after).above(&before);
    let highest = risen.peak(|power| power.most);
    let is_cap_raised = connectors.iter().any(|each| raises_cap(guard, each, days));
    if risen.0.is_empty() && !is_cap_raised {
        return Vec::new();
    }
    let is_new_peak = is_cap_raised || highest > before.peak(|power| power.most_if_obeyed);
    let is_at_night = |each: &Stretch| {
        (days.iter())
            .any(|day| day.night.start <= each.time.start && each.time.end <= day.night.end)
    };
    // The owner has said only what the house draws at night, and the cars of an SPL group's other
    // chargers are not known here.
    let is_rest_known = power.unit.role == Role::Independent && risen.0.iter().all(is_at_night);
    let watts = if is_new_peak || !is_rest_known {
        limit
    } else {
        limit.min(highest.plus(guard.household().house.allowance_w))
    };
    // A new peak is not excused by a low household limit, which a person may raise at any time.
    let current_used = if is_new_peak {
        current.0.into()
    } else {
        (f64::from(highest.0) / f64::from(power.unit.power_at(Amps(1)).0.max(1)))
            .min(current.0.into())
    };
    let strain = |tool: Option<&str>, name: &str, value: f64, setting: Setting| {
        let stands = if setting.shown_by().iter().all(|read| guard.may_show(read)) {
            format!("stands at {}", setting.display())
        } else {
            "stands where it does".into()
        };
        Strain {
            tool: tool.map(String::from),
            name: name.into(),
            value: rounded(value, 3),
            words: format!(
                "This would let the car draw more while the {} {stands}",
                setting.label()
            ),
        }
    };
    vec![
        strain(
            Some(SET_HOME_LIMIT),
            "limitW",
            watts.0.into(),
            Setting::HomeLimit(limit),
        ),
        strain(None, SITE_TOTAL, watts.0.into(), Setting::HomeLimit(limit)),
        strain(
            Some(SET_CURRENT),
            "amps",
            current_used,
            Setting::Current(current),
        ),
    ]
}

/// Whether the windows would allow more than they did. A low setting may hide that for now, but a
/// person can raise it at any time, and the caps are then all that holds the car down.
fn raises_cap(guard: &Guard, comparison: &Comparison, days: &[Day]) -> bool {
    let outlets = [&comparison.before.outlet, &comparison.after.outlet];
    if outlets[0].tasks == outlets[1].tasks {
        return false;
    }
    let [was, now] = outlets.map(|outlet| guard.forecast(&outlet.held_only_by_caps(), days));
    let figures: [fn(Power) -> Watts; 2] = [|power| power.most, |power| power.most_if_obeyed];
    (figures.into_iter()).any(|figure| now.peak(figure) > was.peak(figure))
}

/// Independent chargers do not know of each other. Where their limits add up to more than the
/// supply, only their windows may be keeping two cars apart.
fn shared_supply(guard: &Guard) -> Result<Option<Doubt>, PlanError> {
    let planner = guard.planner;
    let (Some(most), 2..) = (planner.bounds.site, planner.fleet.chargers.len()) else {
        return Ok(None);
    };
    let supply = planner.supply()?;
    let mut total = supply.total(None);
    let is_shared = supply.independence(None).is_some() || !supply.silent.is_empty();
    for (charger, _) in &supply.silent {
        let logged = (planner.context).read_log(|view| view.setting(&charger.name, "limitW"))?;
        total += logged
            .flatten()
            .and_then(|(limit, _)| limit.as_f64())
            .unwrap_or(0.0);
    }
    let message = format!(
        "This would let the car draw more while the chargers together are allowed more than the supply's {most}. That needs a person, until the limits are lowered or the chargers share one."
    );
    Ok((is_shared && total > f64::from(most.0)).then(|| Doubt {
        reason: Reason::new(Rule::Supply, message),
        limit: Some(SITE_TOTAL.into()),
    }))
}

fn too_little_to_spare(
    guard: &Guard,
    course: Course,
    comparisons: &[&Comparison],
) -> Option<Reason> {
    let was = course.before.power.as_ref()?.limit;
    let limit = course.stages.last()?.power.as_ref()?.limit;
    let least = comparisons
        .iter()
        .map(|each| each.after.outlet.least)
        .max()?;
    let house = guard.household().house.allowance_w;
    let lowest = lowest_alone(guard.household(), least);
    (limit < was && limit < lowest).then(|| {
        let message = format!(
            "At {limit}, an ordinary appliance would stop the car: the house takes {house}, and the car needs {least} to charge at all. Going below {lowest} needs a person."
        );
        Reason::new(Rule::Spare, message)
    })
}
