//! `plan_charging`, and storing its plan in the charger.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Charger, Household,
    clock::drift_warning,
    energy::{QUARTER, rounded},
    guard::Guard,
    past::Maker,
    plan::Intention,
    planner::Planner,
    proposal::{PlanSearch, Proposal},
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

const LONGEST_PLAN: Span = Span::DAY.times(8);

/// The plan that a preview showed. Confirming stores these very windows, so that a change is not
/// void merely because another plan has become the cheapest while it waited.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShownPlan {
    tasks: Vec<Task>,
    until: Timestamp,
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
    let search = PlanSearch::new(&guard, &edit)?;
    let is_storable = until <= last_storable(household, guard.now);
    let proposal = if is_storable && unlogged.is_none() {
        search.storable(kwh, until)?
    } else {
        search.cheapest(kwh, until)
    };
    let mut warnings = Vec::from_iter(shortfall(&search, &proposal.fill, kwh, household, until));
    warnings.extend(self::warnings(&guard, &edit, &search, &proposal)?);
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
    let from_now = search.charging_now(fill.kwh, LONGEST_PLAN);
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
    let search = PlanSearch::new(&guard, &edit)?;
    if let Some(shown) = shown {
        require_as_shown(&guard, &edit, &search, &shown, kwh)?;
        return edit.clone().store_plan(&shown.tasks);
    }
    let (zone, wanted) = (household.zone, ready_by(household, args)?);
    let last = last_storable(household, guard.now);
    // Windows repeat, so a plan for the next time that the clock shows `readyBy` suits later days too.
    let sooner = parse_coming(&zone.time_of_day(wanted).to_string(), zone, guard.now)?;
    let mut until = wanted.min(last);
    if wanted > last && search.cheapest(kwh, sooner.min(last)).fill.is_all_of(kwh) {
        until = sooner.min(last);
    }
    let proposal = search.storable(kwh, until)?;
    let mut warnings = warnings(&guard, &edit, &search, &proposal)?;
    if let Some(shortfall) = shortfall(&search, &proposal.fill, kwh, household, until) {
        warnings.insert(0, shortfall);
        return Err(PlanError::Refused(format!(
            "{} Nothing was stored; ask for less, or for later.",
            warnings.join(" ")
        )));
    }
    if wanted > until {
        warnings.push("Only the next 24 hours can be stored, so the plan is for those.".into());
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
    let tasks = proposal.layout.tasks(search.headroom.cap);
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
        shown: Some(ShownPlan { tasks, until, cost }),
        ..intention
    })
}

/// Fails if the plan has become materially worse than it was shown: dearer, or so late that the car
/// has missed some of its windows.
fn require_as_shown(
    guard: &Guard,
    edit: &ScheduleEdit,
    search: &PlanSearch,
    shown: &ShownPlan,
    kwh: f64,
) -> Result<(), PlanError> {
    let (zone, asked_at) = (guard.planner.fleet.household.zone, guard.planner.asked_at);
    let (waited, period) = (asked_at..guard.now.min(shown.until), asked_at..shown.until);
    let planned = edit.outlet.with_tasks(shown.tasks.iter().cloned());
    let [present, planned] =
        [&edit.outlet, &planned].map(|each| each.forecast(zone, [period.clone()]));
    let missed = planned.sure_kwh(&waited) - present.sure_kwh(&waited);
    if guard.now >= shown.until || is_material(missed, kwh) {
        return Err(PlanError::Refused(format!(
            "While it waited, the car missed {} of the plan.",
            energy(missed.max(0.0))
        )));
    }
    let mut quarters = search.quarters(shown.until);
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
    search: &PlanSearch,
    fill: &Fill,
    kwh: f64,
    household: &Household,
    until: Timestamp,
) -> Option<String> {
    if fill.is_all_of(kwh) {
        return None;
    }
    let hours = if search.hours.is_empty() {
        ""
    } else {
        ", in the hours that the policy allows"
    };
    let power = match fill.most_power.0 {
        0 => search.charging_now(kwh, LONGEST_PLAN).most_power,
        _ => fill.most_power,
    };
    let bounds = match search.max_tasks {
        0 => format!(
            "all {MAX_TASKS} of the charger's task slots are in use, so remove a window first"
        ),
        tasks => format!(
            "at up to {power}, in at most {tasks} of the charger's {MAX_TASKS} task slots{hours}"
        ),
    };
    Some(format!(
        "Only {} of the {kwh} kWh can be had by {}: {bounds}.",
        rounded(fill.kwh, 3),
        household.zone.display(until)
    ))
}

fn warnings(
    guard: &Guard,
    edit: &ScheduleEdit,
    search: &PlanSearch,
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
                ", because any new plan would need a person",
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
    warnings.extend(search.dearer_start(&proposal.quarters).map(|at| {
        format!(
            "The owner's other windows will start the car sooner, at {}, whatever the price then.",
            zone.display(at)
        )
    }));
    warnings.extend(search.headroom.warnings.iter().cloned());
    Ok(warnings)
}
