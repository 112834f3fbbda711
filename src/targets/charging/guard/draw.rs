//! Whether a change could overload the supply, or leave too little of it for the car.

use super::{Assessment, Comparison, Course, Guard, charge};
use crate::{
    base::units::{Amps, Watts},
    gate::PlanError,
    model::{Doubt, Reason, Rule, Strain},
    targets::charging::{
        Household,
        day::Day,
        energy::rounded,
        forecast::Stretch,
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
    comparisons: &[Comparison],
    days: &[Day],
    found: &mut Assessment,
) -> Result<(), PlanError> {
    let mut draws_more = false;
    for comparison in comparisons {
        let Comparison { before, after, .. } = comparison;
        // A clock only moves the windows, and putting it right must stay possible.
        if before.outlet.seconds_ahead != after.outlet.seconds_ahead {
            continue;
        }
        let risen: Vec<Stretch> = (after.forecast.beside(&before.forecast))
            .filter(|(was, stretch)| stretch.power.most > was.most)
            .map(|(_, stretch)| stretch)
            .collect();
        draws_more |= !risen.is_empty();
        for strain in strains(guard, comparison, &risen, days) {
            let is_same =
                |known: &&mut Strain| (&known.tool, &known.name) == (&strain.tool, &strain.name);
            match found.strains.iter_mut().find(is_same) {
                Some(known) if known.value < strain.value => *known = strain,
                Some(_) => {}
                None => found.strains.push(strain),
            }
        }
    }
    if draws_more {
        found.doubts.extend(shared_supply(guard)?);
    }
    found.doubts.extend(
        too_little_to_spare(guard, course, comparisons)
            .into_iter()
            .flat_map(charge::doubts),
    );
    Ok(())
}

/// How much of the household limit and of the current a change makes use of. While the car stays
/// under its earlier peak, that is only what it draws; otherwise it is all that the settings allow.
fn strains(guard: &Guard, comparison: &Comparison, risen: &[Stretch], days: &[Day]) -> Vec<Strain> {
    let highest = risen.iter().map(|each| each.power.most).max();
    let (Some(highest), Some(power)) = (highest, &comparison.charger.power) else {
        return Vec::new();
    };
    let (limit, current) = (power.limit, power.unit.current);
    let is_new_peak = highest > comparison.before.forecast.peak(|power| power.most);
    // The owner has said only what the house draws at night.
    let is_at_night = |each: &Stretch| {
        (days.iter())
            .any(|day| day.night.start <= each.time.start && each.time.end <= day.night.end)
    };
    let watts = if is_new_peak || !risen.iter().all(is_at_night) {
        limit
    } else {
        limit.min(highest.plus(guard.household().house.allowance_w))
    };
    let drawn = if is_new_peak {
        comparison.after.outlet.power_unbounded
    } else {
        highest
    };
    let amps = (f64::from(drawn.0) / f64::from(power.unit.power_at(Amps(1)).0.max(1)))
        .min(current.0.into());
    let strain = |tool: Option<&str>, name: &str, value: f64, setting: String| Strain {
        tool: tool.map(String::from),
        name: name.into(),
        value: rounded(value, 3),
        words: format!("This would let the car draw more while {setting}"),
    };
    let of_limit = format!("the household limit stands at {limit}");
    vec![
        strain(
            Some(SET_HOME_LIMIT),
            "limitW",
            watts.0.into(),
            of_limit.clone(),
        ),
        strain(None, SITE_TOTAL, watts.0.into(), of_limit),
        strain(
            Some(SET_CURRENT),
            "amps",
            amps,
            format!("the charger's current stands at {current}"),
        ),
    ]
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
        "This would let the car draw more while the chargers together are allowed {total} W, above the supply's {most}. That needs a person, until the limits are lowered or the chargers share one."
    );
    Ok((is_shared && total > f64::from(most.0)).then(|| Doubt {
        reason: Reason::new(Rule::Supply, message),
        limit: Some(SITE_TOTAL.into()),
    }))
}

fn too_little_to_spare(
    guard: &Guard,
    course: Course,
    comparisons: &[Comparison],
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
