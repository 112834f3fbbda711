//! `plan_charging`, and storing its plan in the charger.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Charger, Household,
    clock::drift_warning,
    energy::{QUARTER, rounded},
    guard::Guard,
    offering::Offering,
    past::Maker,
    plan::Intention,
    planner::Planner,
    proposal::{self, Proposal},
    quarters::{Fill, Quarter, fill_and_trim},
    schedule::{MAX_TASKS, Task},
    schedule_edit::ScheduleEdit,
    tools::PlanCharging,
    words::energy,
};
use crate::{
    base::{
        calendar::{Span, Timestamp, parse_coming},
        error::InputError,
    },
    gate::PlanError,
    model::is_material,
};

pub const LONGEST_PLAN: Span = Span::DAY.times(8);

/// The plan that a preview showed. Confirming stores these very windows, so that a change is not
/// void merely because another plan has become the cheapest while it waited.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShownPlan {
    tasks: Vec<Task>,
    within: Range<Timestamp>,
    cost: Option<f64>,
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

/// The end of the longest plan that can be stored: 24 hours ahead, less any jump of the clocks
/// forward. A daily window beyond that would also open today.
fn last_storable(household: &Household, now: Timestamp) -> Timestamp {
    let offset = |at| i64::from(household.zone.local(at).offset().whole_minutes());
    now + Span::DAY - Span::MINUTE.times((offset(now + Span::DAY) - offset(now)).max(0))
}

/// Answers `plan_charging`. Reads must work without the log, so a log that cannot be read gives
/// only a warning here.
pub fn describe_plan<'a>(
    planner: Planner<'a>,
    charger: &'a Charger,
    args: &PlanCharging,
) -> Result<Value, PlanError> {
    let (household, element) = (&planner.fleet.household, args.element.as_deref());
    let (zone, kwh, until) = (household.zone, args.energy_kwh, ready_by(household, args)?);
    let logged = ScheduleEdit::read(planner, charger, element, &Maker::ALL)
        .and_then(|edit| Ok((Guard::new(planner, &edit.before)?, edit)));
    let (guard, edit, unlogged) = match logged {
        Ok((guard, edit)) => (guard, edit, None),
        Err(PlanError::Log(error)) => {
            let edit = ScheduleEdit::of(planner, charger, planner.read_charger(charger)?, element)?;
            (Guard::without_choices(planner), edit, Some(error))
        }
        Err(error) => return Err(error),
    };
    let offering = Offering::new(&guard, &edit)?;
    let is_storable = until <= last_storable(household, guard.now);
    let proposal = if is_storable && unlogged.is_none() {
        proposal::storable(&offering, kwh, &(guard.now..until))?
    } else {
        proposal::cheapest(&offering, kwh, &(guard.now..until))
    };
    let mut warnings = Vec::from_iter(shortfall(&offering, &proposal.fill, kwh, household, until));
    warnings.extend(self::warnings(&guard, &edit, &offering, &proposal)?);
    warnings.extend(unlogged.map(|error| {
        format!(
            "This plan does not know of earlier plans or of a session's limit, and cannot be stored, because {error}."
        )
    }));
    if !is_storable {
        warnings.push(
            "apply_charging_plan stores only a plan for the next 24 hours, and would make another."
                .into(),
        );
    }
    let (fill, currency) = (&proposal.fill, &guard.prices()?.currency);
    let from_now = offering.charging_now(fill.kwh, LONGEST_PLAN);
    let cost_of = |fill: &Fill| {
        currency
            .as_ref()
            .and(fill.cost)
            .map(|cost| rounded(cost, 2))
    };
    let [cost, cost_now] =
        [fill, &from_now].map(|fill| cost_of(fill).filter(|_| fill.first_guess.is_none()));
    let start = |quarter: &Quarter| quarter.passes.iter().map(|pass| pass.start).min();
    let end = |quarter: &Quarter| quarter.passes.iter().map(|pass| pass.start + QUARTER).max();
    let runs = proposal.quarters.chunk_by(|a, b| a.is_just_before(b));
    let window = |run: &[Quarter]| {
        let (from, to) = (
            run.iter().filter_map(start).min()?,
            run.iter().filter_map(end).max()?,
        );
        let (first, last) = (run.first()?.window, run.last()?.window);
        Some(
            json!({"start": first.start, "end": last.end, "from": zone.rfc3339(from), "to": zone.rfc3339(to)}),
        )
    };
    Ok(json!({
        "windows": runs.filter_map(window).collect::<Value>(),
        "readyBy": zone.rfc3339(until),
        "energyKWh": rounded(fill.kwh, 3),
        "deliversAll": fill.is_all_of(kwh),
        "powerW": if proposal.quarters.is_empty() { from_now.most_power } else { fill.most_power },
        "currency": currency,
        "cost": cost,
        "costAtGuessedPrices": fill.first_guess.and(cost_of(fill)),
        "costIfChargingNow": cost_now,
        "saving": cost_now.zip(cost).map(|(now, planned)| rounded(now - planned, 2)),
        "warnings": warnings,
    }))
}

/// Plans the edits that store the cheapest windows in the charger. They are not tied to a date,
/// because a dated task that is over would block all charging, whereas a daily task only repeats.
pub fn store<'a>(
    planner: Planner<'a>,
    charger: &'a Charger,
    args: &PlanCharging,
    shown: Option<ShownPlan>,
) -> Result<Intention<'a>, PlanError> {
    let (household, kwh) = (&planner.fleet.household, args.energy_kwh);
    let edit = ScheduleEdit::read(planner, charger, args.element.as_deref(), &Maker::ALL)?;
    let guard = Guard::new(planner, &edit.before)?;
    let offering = Offering::new(&guard, &edit)?;
    if let Some(shown) = shown {
        require_as_shown(&guard, &edit, &offering, &shown, kwh)?;
        return edit.clone().store_plan(&shown.tasks);
    }
    let (zone, wanted) = (household.zone, ready_by(household, args)?);
    let within = period_to_store(&offering, household, guard.now..wanted, kwh)?;
    let until = within.end;
    let proposal = proposal::storable(&offering, kwh, &within)?;
    let mut warnings = warnings(&guard, &edit, &offering, &proposal)?;
    if let Some(shortfall) = shortfall(&offering, &proposal.fill, kwh, household, until) {
        warnings.insert(0, shortfall);
        return Err(PlanError::Refused(format!(
            "{} Nothing was stored; ask for less, or for later.",
            warnings.join(" ")
        )));
    }
    if wanted > until {
        warnings.push(format!(
            "Only one day can be stored, so the plan is for the one that ends at {}.",
            zone.spoken(until, guard.now)
        ));
    }
    let (prices, fill) = (guard.prices()?, &proposal.fill);
    let cost = prices.currency.as_ref().and(fill.cost);
    let for_about = cost.map_or(String::new(), |cost| {
        let basis = if fill.first_guess.is_some() {
            " at guessed prices"
        } else {
            ""
        };
        format!(", for about {}{basis}", prices.money(cost))
    });
    let tasks = proposal.layout.tasks(offering.headroom.cap);
    let intention = if proposal.keeps_schedule {
        edit.clone().finish()?
    } else {
        edit.clone().store_plan(&tasks)?
    };
    let repeats = if intention.edits.is_empty() {
        ""
    } else {
        "; the plan repeats until another replaces it"
    };
    Ok(Intention {
        purpose: format!(
            " (to charge {kwh} kWh by {}{for_about}){repeats}",
            zone.display(until)
        ),
        warnings,
        shown: Some(ShownPlan {
            tasks,
            within,
            cost,
        }),
        ..intention
    })
}

/// The period to plan in, which is at most a day. Windows repeat, so a plan for a later day is made
/// for the first time that the clock shows `readyBy`, or for the next if that is too soon.
fn period_to_store(
    offering: &Offering,
    household: &Household,
    asked: Range<Timestamp>,
    kwh: f64,
) -> Result<Range<Timestamp>, InputError> {
    let zone = household.zone;
    let next_after = |at| parse_coming(&zone.time_of_day(asked.end).to_string(), zone, at);
    let first = next_after(asked.start)?.min(asked.end);
    let soonest = asked.start..first.min(last_storable(household, asked.start));
    if asked.end <= last_storable(household, asked.start) {
        Ok(asked)
    } else if first == asked.end
        || proposal::cheapest(offering, kwh, &soonest)
            .fill
            .is_all_of(kwh)
    {
        Ok(soonest)
    } else {
        Ok(first..next_after(first)?.min(asked.end))
    }
}

/// Fails if the plan has become materially worse than it was shown: dearer, or so late that the car
/// has missed some of its windows.
fn require_as_shown(
    guard: &Guard,
    edit: &ScheduleEdit,
    offering: &Offering,
    shown: &ShownPlan,
    kwh: f64,
) -> Result<(), PlanError> {
    let (zone, asked_at) = (guard.planner.fleet.household.zone, guard.planner.asked_at);
    let period = asked_at.max(shown.within.start)..shown.within.end;
    let waited = period.start..guard.now.min(period.end);
    let planned = edit.outlet.with_tasks(shown.tasks.iter().cloned());
    let [present, planned] =
        [&edit.outlet, &planned].map(|each| each.forecast(zone, [period.clone()]));
    let missed = planned.sure_kwh(&waited) - present.sure_kwh(&waited);
    if guard.now >= period.end || is_material(missed, kwh) {
        return Err(PlanError::Refused(format!(
            "While it waited, the car missed {} of the plan.",
            energy(missed.max(0.0))
        )));
    }
    let mut quarters = offering.quarters(&shown.within);
    quarters.retain(|quarter| {
        let is_open =
            |start| planned.energy(&(start..start + QUARTER), |power| power.by_windows) > 0.0;
        quarter.passes.iter().any(|pass| is_open(pass.start))
    });
    match shown.cost.zip(fill_and_trim(&mut quarters, kwh).cost) {
        Some((was, now)) if is_material(now - was, was) => Err(PlanError::Refused(format!(
            "The prices have changed, and the plan would now cost about {}.",
            guard.prices()?.money(now)
        ))),
        _ => Ok(()),
    }
}

fn shortfall(
    offering: &Offering,
    fill: &Fill,
    kwh: f64,
    household: &Household,
    until: Timestamp,
) -> Option<String> {
    if fill.is_all_of(kwh) {
        return None;
    }
    let hours = if offering.hours.is_empty() {
        ""
    } else {
        ", in the hours that the policy allows"
    };
    let power = match fill.most_power.0 {
        0 => offering.charging_now(kwh, LONGEST_PLAN).most_power,
        _ => fill.most_power,
    };
    let bounds = match offering.max_tasks {
        0 => format!(
            "all {MAX_TASKS} of the charger's task slots are in use, so remove a window first"
        ),
        tasks if tasks < MAX_TASKS / 2 => format!(
            "at up to {power}, in at most {tasks} of the charger's {MAX_TASKS} task slots{hours}"
        ),
        _ if power.0 == 0 => {
            "the household limit leaves the car too little beside the house".into()
        }
        _ => format!("at up to {power}{hours}"),
    };
    Some(format!(
        "Only {} of the {kwh} kWh can be had by {}: {bounds}.",
        (fill.kwh * 10.0 + 1e-6).floor() / 10.0,
        household.zone.display(until)
    ))
}

fn warnings(
    guard: &Guard,
    edit: &ScheduleEdit,
    offering: &Offering,
    proposal: &Proposal,
) -> Result<Vec<String>, PlanError> {
    let (household, prices) = (&guard.planner.fleet.household, guard.prices()?);
    let (zone, mut warnings) = (household.zone, Vec::new());
    if proposal.fill.cost.is_none() && prices.currency.is_some() {
        warnings.push(
            "Some of this time has no price, so the cost is not known. Time with a price was preferred.".into(),
        );
    }
    warnings.extend(proposal.fill.first_guess.map(|at| {
        format!(
            "The plan uses time from {} whose price is not published yet. It is guessed from the last known day of that kind; plan again when the prices are out.",
            zone.spoken(at, guard.now)
        )
    }));
    warnings.extend(proposal.dearer_by.map(|more| {
        let (what, why) = if proposal.keeps_schedule {
            (
                "The present schedule stays, although it is",
                ", because no cheaper plan was found that the agent may store alone",
            )
        } else {
            ("The policy makes this plan", "")
        };
        format!(
            "{what} {} dearer than the cheapest hours{why}.",
            prices.money(more)
        )
    }));
    warnings.extend((edit.before.clock).and_then(|clock| drift_warning(household, clock)));
    warnings.extend(edit.power.zone.warning());
    if edit.outlet.solar {
        warnings.push("Solar mode is on, so the car may get less than this.".into());
    }
    warnings.extend(offering.dearer_start(&proposal.quarters).map(|at| {
        format!(
            "The owner's other windows will start the car sooner, at {}, whatever the price then.",
            zone.display(at)
        )
    }));
    warnings.extend(offering.headroom.warnings.iter().cloned());
    Ok(warnings)
}
