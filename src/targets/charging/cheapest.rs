//! `plan_charging`, and storing its plan in the charger.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::{
    Charger, Household,
    clock::drift_warning,
    energy::rounded,
    headroom::Headroom,
    past::Maker,
    plan::Intention,
    planner::Planner,
    quarters::{self, Pass, QUARTER, Quarter, Run},
    schedule::{Days, MAX_TASKS, Slot, Task},
    schedule_edit::ScheduleEdit,
    sure_charge::Outlet,
    tools::{self, PlanCharging},
};
use crate::{
    base::{
        calendar::{Span, TimeOfDay, Timestamp, Window, parse_coming},
        error::InputError,
        text::list,
        units::Watts,
    },
    gate::PlanError,
    model::Operation,
};

const LONGEST_PLAN: Span = Span::DAY.times(8);

struct Proposal {
    runs: Vec<Run>,
    power: Watts,
    energy_kwh: f64,
    is_enough: bool,
    cost: Option<f64>,
    cost_now: Option<f64>,
    currency: Option<String>,
    warnings: Vec<String>,
}

pub fn ready_by(household: &Household, args: &PlanCharging) -> Result<Timestamp, InputError> {
    let until = parse_coming(&args.ready_by, household.zone, household.now())
        .map_err(|why| format!("`readyBy`: {why}"))?;
    if until > household.now() + LONGEST_PLAN {
        Err("`readyBy` must be within 8 days".into())
    } else {
        Ok(until)
    }
}

/// Answers `plan_charging`. Reads must work without the log, so a log that cannot be read gives
/// only a warning here.
pub fn describe_plan<'a>(
    planner: Planner<'a>,
    charger: &'a Charger,
    args: &PlanCharging,
) -> Result<Value, PlanError> {
    let (household, element) = (&planner.fleet.household, args.element.as_deref());
    let (zone, until) = (household.zone, ready_by(household, args)?);
    let (edit, unlogged) = match ScheduleEdit::read(planner, charger, element, &Maker::ALL) {
        Err(PlanError::Log(error)) => (
            ScheduleEdit::of(
                charger,
                planner.read_charger(charger)?,
                element,
                planner.options,
            )?,
            Some(error),
        ),
        edit => (edit?, None),
    };
    let Proposal {
        runs,
        power,
        energy_kwh,
        is_enough,
        cost,
        cost_now,
        currency,
        mut warnings,
    } = propose(planner, &edit, args.energy_kwh, until)?;
    warnings.extend(unlogged.map(|error| {
        format!(
            "This plan does not know of earlier plans or of a session's limit, and cannot be stored, because {error}."
        )
    }));
    if until > household.now() + Span::DAY {
        warnings.push(
            "apply_charging_plan stores only a plan for the next 24 hours, and would make another."
                .into(),
        );
    }
    let joined = runs
        .chunk_by(|a, b| a.to == b.from)
        .filter_map(|joined| joined.first().zip(joined.last()));
    let windows = joined.map(|(first, last)| json!({"start": first.window.start, "end": last.window.end, "from": zone.rfc3339(first.from), "to": zone.rfc3339(last.to)}));
    Ok(json!({
        "windows": windows.collect::<Value>(),
        "readyBy": zone.rfc3339(until),
        "energyKWh": energy_kwh,
        "deliversAll": is_enough,
        "powerW": power,
        "currency": currency,
        "cost": cost,
        "costIfChargingNow": cost_now,
        "saving": cost_now.zip(cost).map(|(now, planned)| rounded(now - planned, 2)),
        "warnings": warnings,
    }))
}

/// Plans the edits that store the cheapest windows in the charger. They are stored as daily tasks,
/// because a dated task that is over would block all charging, whereas a daily task only repeats.
pub fn store<'a>(
    planner: Planner<'a>,
    charger: &'a Charger,
    args: &PlanCharging,
) -> Result<Intention<'a>, PlanError> {
    let household = &planner.fleet.household;
    let (zone, now, wanted) = (household.zone, household.now(), ready_by(household, args)?);
    // Plan at most 24 hours ahead, less any jump of the clocks forward. A daily window beyond that
    // would also open today.
    let offset = |at| i64::from(zone.local(at).offset().whole_minutes());
    let until = wanted
        .min(now + Span::DAY - Span::MINUTE.times((offset(now + Span::DAY) - offset(now)).max(0)));
    let mut edit = ScheduleEdit::read(planner, charger, args.element.as_deref(), &Maker::ALL)?;
    let mut proposal = propose(planner, &edit, args.energy_kwh, until)?;
    if !proposal.is_enough {
        return Err(PlanError::Refused(format!(
            "{} Nothing was stored; ask for less, or for later.",
            proposal.warnings.join(" ")
        )));
    }
    let slots: Vec<Slot> = proposal
        .runs
        .iter()
        .map(|run| Slot::split_at_midnight(run.window, None).0)
        .collect();
    let is_planned = |task: &Task| {
        slots
            .iter()
            .any(|slot| *task == Task::new(task.id, Days::default(), *slot))
    };
    let kept;
    (kept, edit.remove) = edit
        .tasks_by(Maker::ChargingPlan)
        .into_iter()
        .partition(is_planned);
    slots
        .iter()
        .for_each(|slot| edit.add_window(slot.window(), None, Days::default(), Days::default()));
    let cost = proposal
        .cost
        .zip(proposal.currency)
        .map_or(String::new(), |(cost, currency)| {
            format!(", for about {cost:.2} {currency}")
        });
    let purpose = format!(
        " (to charge {} kWh by {}{cost})",
        proposal.energy_kwh,
        zone.display(until)
    );
    if wanted > until {
        proposal
            .warnings
            .push("Only the next 24 hours can be stored, so the plan is for those.".into());
    }
    proposal.warnings.push(format!(
        "The windows {} repeat every day until another plan replaces them.",
        list(slots.iter().map(|slot| slot.window()))
    ));
    Ok(Intention {
        kept,
        purpose,
        warnings: proposal.warnings,
        ..edit.finish()?
    })
}

/// How many task slots a charging plan may use: half of those that the owner's tasks leave, since
/// the next plan is added before this one is removed.
fn task_budget(edit: &ScheduleEdit) -> usize {
    let free = MAX_TASKS.saturating_sub(edit.tasks().len());
    let own: usize = Maker::ALL
        .into_iter()
        .map(|maker| edit.tasks_by(maker).len())
        .sum();
    ((free + own) / 2).max(1).min(free)
}

fn propose(
    planner: Planner,
    edit: &ScheduleEdit,
    wanted_kwh: f64,
    until: Timestamp,
) -> Result<Proposal, PlanError> {
    let household = &planner.fleet.household;
    let (zone, now, outlet) = (
        household.zone,
        household.now(),
        edit.outlet(household.house.allowance_w),
    );
    let headroom = Headroom::read(edit, household.house.allowance_w, planner.options)?;
    let prices = household
        .prices(now..until.max(now + LONGEST_PLAN))
        .map_err(|error| PlanError::Refused(error.to_string()))?;
    let allowed_hours: Vec<Vec<Window>> = planner
        .context
        .policies()
        .flat_map(|policy| policy.window_ranges(&Operation::named(tools::ADD_SCHEDULE)))
        .collect();
    let window_of = |start: Timestamp| Window {
        start: zone.time_of_day(start),
        end: TimeOfDay::wrapping(zone.time_of_day(start).minutes() + 15),
    };
    let mut profiles = HashMap::new();
    let mut pass = |start: Timestamp| {
        let window = window_of(start);
        let profile = profiles
            .entry(zone.local(start).date())
            .or_insert_with_key(|date| headroom.profile(*date));
        let power = profile
            .iter()
            .skip(window.start.minutes().into())
            .take(15)
            .min()
            .copied()
            .unwrap_or(Watts(0));
        // In the solar hours the surplus is free, so only the power above it is priced.
        let surplus = household
            .solar
            .filter(|solar| window.is_within(&[solar.hours]))
            .map_or(Watts(0), |solar| solar.surplus_w);
        let price = match power.less(surplus) {
            Watts(0) => Some(0.0),
            bought => prices
                .over(start, start + QUARTER)
                .whole_price()
                .map(|price| price * f64::from(bought.0) / f64::from(power.0)),
        };
        Pass {
            start,
            power,
            price,
        }
    };
    let every_quarter = |first: Timestamp, end: Timestamp| {
        (0..)
            .map(move |number| first + QUARTER.times(number))
            .take_while(move |start| *start + QUARTER <= end)
    };
    let mut by_clock = BTreeMap::new();
    for start in every_quarter(
        Timestamp::from_seconds((now.seconds() / 900 + 1) * 900),
        until,
    ) {
        let (date, window) = (zone.local(start).date(), window_of(start));
        let is_allowed = allowed_hours.iter().all(|hours| window.is_within(hours));
        by_clock
            .entry((date, window.start))
            .or_insert_with(|| Quarter {
                date,
                window,
                is_allowed,
                passes: Vec::new(),
            })
            .passes
            .push(pass(start));
    }
    let (all, max_tasks) = (
        by_clock.into_values().collect::<Vec<_>>(),
        task_budget(edit),
    );
    let (runs, fill) = quarters::choose(&all, wanted_kwh, max_tasks);
    let from_now = quarters::fill(every_quarter(now, now + LONGEST_PLAN).map(pass), fill.kwh);
    let [cost, cost_now] = [fill.cost, from_now.cost].map(|cost| {
        prices
            .currency
            .as_ref()
            .and(cost)
            .map(|cost| rounded(cost, 2))
    });
    let (energy_kwh, is_enough) = (rounded(fill.kwh, 3), fill.is_all_of(wanted_kwh));
    let power = if runs.is_empty() {
        from_now.most_power
    } else {
        fill.most_power
    };

    let mut warnings = Vec::new();
    if !is_enough {
        let hours = if allowed_hours.is_empty() {
            ""
        } else {
            ", in the hours that the policy allows"
        };
        let bounds = match max_tasks {
            0 => format!(
                "all {MAX_TASKS} of the charger's task slots are in use, so remove a window first"
            ),
            _ => format!(
                "at up to {power}, in at most {max_tasks} of the charger's {MAX_TASKS} task slots{hours}"
            ),
        };
        warnings.push(format!(
            "Only {energy_kwh} of the {wanted_kwh} kWh can be had by {}: {bounds}.",
            zone.display(until)
        ));
    }
    if cost.is_none() && !runs.is_empty() {
        warnings
            .push("Some of this time has no price, so the cost is not known. Time with a price was preferred.".into());
    }
    warnings.extend(
        edit.before
            .clock
            .and_then(|clock| drift_warning(household, clock)),
    );
    warnings.extend(edit.power.zone.warning());
    if outlet.solar {
        warnings.push("Solar mode is on, so the car may get less than this.".into());
    }
    warnings.extend(earlier_start(household, edit, outlet, &runs));
    warnings.extend(headroom.warnings);
    Ok(Proposal {
        runs,
        power,
        energy_kwh,
        is_enough,
        cost,
        cost_now,
        currency: prices.currency,
        warnings,
    })
}

/// Warns if one of the owner's own windows opens before the plan has finished. A plan only adds
/// windows, so the car would start charging then, whatever the price.
fn earlier_start(
    household: &Household,
    edit: &ScheduleEdit,
    mut outlet: Outlet,
    runs: &[Run],
) -> Option<String> {
    let own = Maker::ALL.map(|maker| edit.tasks_by(maker)).concat();
    outlet.tasks.retain(|task| !own.contains(task));
    let owners = Outlet {
        allowed_outside: false,
        ..outlet.at_best()
    };
    let (zone, now, end) = (household.zone, household.now(), runs.last()?.to);
    let mut profiles = HashMap::new();
    let mut is_open = |at: Timestamp| {
        let profile = profiles
            .entry(zone.local(at).date())
            .or_insert_with_key(|date| owners.profile(*date));
        profile
            .get(usize::from(zone.time_of_day(at).minutes()))
            .is_some_and(|power| power.0 > 0)
    };
    let minutes = (0..)
        .map(|minute| now + Span::MINUTE.times(minute))
        .take_while(|at| *at < end);
    let opens = minutes
        .filter(|at| !runs.iter().any(|run| (run.from..run.to).contains(at)))
        .find(|at| is_open(*at))?;
    Some(format!(
        "The owner's other windows will start the car sooner, at {}, whatever the price then.",
        zone.display(opens)
    ))
}
