//! `plan_charging`, storing its plan in the charger, and `charge_now`.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::{
    Charger, Context, Fleet, ReadOptions, Watts,
    energy::rounded,
    headroom::Headroom,
    plan_schedule::Edit,
    quarters::{self, Pass, QUARTER, Quarter, Run},
    schedule::{Days, LAST_MINUTE, MAX_TASKS, Slot, Task},
    sure_charge::Outlet,
    tools::{ChargeNow, PlanCharging},
};
use crate::{
    base::{
        calendar::{Span, TimeOfDay, Timestamp, Window, parse_coming},
        text::list,
    },
    gate::{PlanError, Planned},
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

/// Half of the slots that are not the owner's, since the next plan is added before this one is removed.
fn task_budget(edit: &Edit, context: &Context) -> usize {
    let free = MAX_TASKS.saturating_sub(edit.tasks().len());
    let ours = context.tasks_in(edit, false).len() + context.tasks_in(edit, true).len();
    ((free + ours) / 2).max(1).min(free)
}

impl Fleet {
    fn propose(
        &self,
        edit: &Edit,
        wanted_kwh: f64,
        until: Timestamp,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Proposal, String> {
        let (now, outlet) = (self.clock.now(), edit.before.outlet(&edit.scheduler, self.house.allowance_w));
        let headroom =
            Headroom::read(edit, context, self.house.allowance_w, options).map_err(|error| error.to_string())?;
        let prices = self.prices(now..until.max(now + LONGEST_PLAN))?;
        let window_of = |start: Timestamp| Window {
            start: self.zone.time_of_day(start),
            end: TimeOfDay::wrapping(self.zone.time_of_day(start).minutes() + 15),
        };
        let mut profiles = HashMap::new();
        let mut pass = |start: Timestamp| {
            let window = window_of(start);
            let profile =
                profiles.entry(self.zone.local(start).date()).or_insert_with_key(|date| headroom.profile(*date));
            let power = profile.iter().skip(window.start.minutes().into()).take(15).min().copied().unwrap_or(Watts(0));
            // The sun's surplus is free, so in its hours only the rest is bought.
            let surplus =
                self.solar.filter(|solar| window.is_within(&[solar.hours])).map_or(Watts(0), |solar| solar.surplus_w);
            let price = match power.less(surplus) {
                Watts(0) => Some(0.0),
                bought => (prices.over(start, start + QUARTER).whole_price())
                    .map(|price| price * f64::from(bought.0) / f64::from(power.0)),
            };
            Pass { start, power, price }
        };
        let every_quarter = |first: Timestamp, end: Timestamp| {
            (0..).map(move |number| first + QUARTER.times(number)).take_while(move |start| *start + QUARTER <= end)
        };
        let mut by_clock = BTreeMap::new();
        for start in every_quarter(Timestamp::from_seconds((now.seconds() / 900 + 1) * 900), until) {
            let (date, window) = (self.zone.local(start).date(), window_of(start));
            let quarter = || Quarter { date, window, is_allowed: context.allows(window), passes: Vec::new() };
            by_clock.entry((date, window.start)).or_insert_with(quarter).passes.push(pass(start));
        }
        let (all, max_tasks) = (by_clock.into_values().collect::<Vec<_>>(), task_budget(edit, context));
        let (runs, fill) = quarters::choose(&all, wanted_kwh, max_tasks);
        let at_once = quarters::fill(every_quarter(now, now + LONGEST_PLAN).map(pass), fill.kwh);
        let [cost, cost_now] = [fill.cost, at_once.cost]
            .map(|cost| cost.filter(|_| prices.currency.is_some()).map(|cost| rounded(cost, 2)));

        let (energy_kwh, is_enough) = (rounded(fill.kwh, 3), fill.is_all_of(wanted_kwh));
        let power = if runs.is_empty() { at_once.most_power } else { fill.most_power };
        let bounds = match max_tasks {
            0 => format!("all {MAX_TASKS} of the charger's task slots are in use, so remove a window first"),
            _ => format!(
                "at up to {power}, in at most {max_tasks} of the charger's {MAX_TASKS} task slots{}",
                if context.limits_hours() { ", in the hours that the policy allows" } else { "" }
            ),
        };
        let warnings = [
            (!is_enough).then(|| {
                format!(
                    "Only {energy_kwh} of the {wanted_kwh} kWh can be had by {}: {bounds}.",
                    self.zone.display(until)
                )
            }),
            (cost.is_none() && !runs.is_empty()).then(|| {
                "Some of this time has no price, so the cost is not known. Time with a price was preferred.".into()
            }),
            edit.before.drift_seconds.and_then(|drift| self.drift_warning(drift)),
            edit.before.zone.wrong().map(|wrong| wrong.warning()),
            outlet.solar.then(|| "Solar mode is on, so the car may get less than this.".into()),
            self.sooner(edit, &outlet, &runs, context),
        ];
        Ok(Proposal {
            runs,
            power,
            energy_kwh,
            is_enough,
            cost,
            cost_now,
            currency: prices.currency,
            warnings: warnings.into_iter().flatten().chain(headroom.warnings).collect(),
        })
    }

    /// Windows only add hours, so any other that opens first gets the car first.
    fn sooner(&self, edit: &Edit, outlet: &Outlet, runs: &[Run], context: &Context) -> Option<String> {
        let ours = [context.tasks_in(edit, false), context.tasks_in(edit, true)].concat();
        let others = Outlet {
            tasks: outlet.tasks.iter().filter(|task| !ours.contains(task)).cloned().collect(),
            ..outlet.clone()
        }
        .at_best();
        let others = Outlet { allowed_outside: false, ..others };
        let (now, end) = (self.clock.now(), runs.last()?.to);
        let mut profiles = HashMap::new();
        let mut is_open = |at: Timestamp| {
            let profile = profiles.entry(self.zone.local(at).date()).or_insert_with_key(|date| others.profile(*date));
            profile.get(usize::from(self.zone.time_of_day(at).minutes())).is_some_and(|power| power.0 > 0)
        };
        let minutes = (0..).map(|minute| now + Span::MINUTE.times(minute)).take_while(|at| *at < end);
        let opens =
            minutes.filter(|at| !runs.iter().any(|run| (run.from..run.to).contains(at))).find(|at| is_open(*at))?;
        Some(format!(
            "The owner's other windows will start the car sooner, at {}, whatever the price then.",
            self.zone.display(opens)
        ))
    }

    pub(super) fn plan_charging(
        &self,
        charger: &Charger,
        args: &PlanCharging,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Value, String> {
        let until = self.ready_by(args)?;
        let edit = self.edit(charger, args.element.as_deref(), context, options).map_err(|error| error.to_string())?;
        let mut proposal = self.propose(&edit, args.energy_kwh, until, context, options)?;
        if until > self.clock.now() + Span::DAY {
            proposal
                .warnings
                .push("apply_charging_plan stores only a plan for the next 24 hours, and would make another.".into());
        }
        let Proposal { runs, power, energy_kwh, is_enough, cost, cost_now, currency, warnings } = proposal;
        let windows = runs.chunk_by(|a, b| a.to == b.from).filter_map(|joined| joined.first().zip(joined.last())).map(|(first, last)| {
            json!({"start": first.window.start, "end": last.window.end, "from": self.zone.rfc3339(first.from), "to": self.zone.rfc3339(last.to)})
        });
        Ok(json!({
            "windows": windows.collect::<Value>(), "readyBy": self.zone.rfc3339(until), "energyKWh": energy_kwh, "deliversAll": is_enough, "powerW": power,
            "currency": currency, "cost": cost, "costIfChargingNow": cost_now, "saving": cost_now.zip(cost).map(|(now, planned)| rounded(now - planned, 2)),
            "warnings": warnings,
        }))
    }

    pub(super) fn ready_by(&self, args: &PlanCharging) -> Result<Timestamp, String> {
        let until =
            parse_coming(&args.ready_by, self.zone, self.clock.now()).map_err(|why| format!("`readyBy`: {why}"))?;
        if until > self.clock.now() + LONGEST_PLAN { Err("`readyBy` must be within 8 days".into()) } else { Ok(until) }
    }

    /// The windows are for every day: a spent dated task would block all charging, where a spent daily one just repeats.
    pub(super) fn plan_apply(
        &self,
        charger: &Charger,
        args: &PlanCharging,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        let wanted = self.ready_by(args).map_err(PlanError::Invalid)?;
        // When the clocks go forward, a window in the 24th hour would open today as well.
        let (now, offset) = (self.clock.now(), |at| i64::from(self.zone.local(at).offset().whole_minutes()));
        let until = wanted.min(now + Span::DAY - Span::MINUTE.times((offset(now + Span::DAY) - offset(now)).max(0)));
        let mut edit = self.edit(charger, args.element.as_deref(), context, options)?;
        let mut proposal = self.propose(&edit, args.energy_kwh, until, context, options).map_err(PlanError::Refused)?;
        if !proposal.is_enough {
            return Err(PlanError::Refused(format!(
                "{} Nothing was stored; ask for less, or for later.",
                proposal.warnings.join(" ")
            )));
        }
        let slot = |run: &Run| Slot::split_at_midnight(run.window, None).0;
        let slots: Vec<Slot> = proposal.runs.iter().map(slot).collect();
        let is_planned = |task: &Task| slots.iter().any(|slot| *task == Task::new(task.id, Days::default(), *slot));
        (edit.kept, edit.remove) = context.tasks_in(&edit, false).into_iter().partition(is_planned);
        slots.iter().for_each(|slot| edit.add_window(slot.window(), None, Days::default(), Days::default()));
        let mut planned = self.plan_edit(edit)?;
        let cost = proposal
            .cost
            .zip(proposal.currency)
            .map(|(cost, currency)| format!(", for about {cost:.2} {currency}"))
            .unwrap_or_default();
        planned.plan.summary +=
            &format!(" (to charge {} kWh by {}{cost})", proposal.energy_kwh, self.zone.display(until));
        proposal
            .warnings
            .extend((wanted > until).then(|| "Only the next 24 hours can be stored, so the plan is for those.".into()));
        proposal.warnings.push(format!(
            "The windows {} repeat every day until another plan replaces them.",
            list(slots.iter().map(|slot| slot.window()))
        ));
        // Both tell of the charger's clock and zone.
        proposal.warnings.retain(|warning| !planned.plan.warnings.contains(warning));
        planned.plan.warnings.extend(proposal.warnings);
        Ok(planned)
    }

    pub(super) fn plan_charge_now(
        &self,
        charger: &Charger,
        args: &ChargeNow,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        let asked_at = context.asked_at.unwrap_or(self.clock.now());
        let until = parse_coming(&args.until, self.zone, asked_at)
            .map_err(|why| PlanError::Invalid(format!("`until`: {why}")))?;
        if until <= self.clock.now() || until >= asked_at + Span::DAY {
            return Err(PlanError::Invalid("`until` must be in the next 24 hours".into()));
        }
        let mut edit = self.edit(charger, args.element.as_deref(), context, options)?;
        if let Some(drift) = edit.before.drift_seconds.filter(|drift| drift.abs() > super::LARGE_CORRECTION_SECONDS) {
            let times = self.both_times(drift);
            return Err(PlanError::Refused(format!(
                "{times} A window from now would open at another time, so correct the wrong clock first."
            )));
        }
        let outlet = edit.before.outlet(&edit.scheduler, Watts(0));
        let (today, window) = (
            self.zone.local(asked_at).date(),
            Window::new(self.zone.time_of_day(asked_at), self.zone.time_of_day(until)).map_err(PlanError::Invalid)?,
        );
        let tomorrow = today.next_day().unwrap_or(today);
        let open = [today, tomorrow]
            .map(|date| {
                Outlet { solar: false, allowed_outside: true, power: outlet.least, ..outlet.clone() }.profile(date)
            })
            .concat();
        // With no window in the way, a dated task would only block the days after it.
        let mut wanted = open.iter().zip(0..).skip(window.start.minutes().into()).take(window.length().into());
        // The minute that the vendor's app leaves out of a night is not worth two more tasks.
        if wanted.any(|(power, minute)| power.0 == 0 && minute != LAST_MINUTE) {
            edit.add_window(window, None, Days::only(today), Days::only(tomorrow));
        }
        let mut planned = self.plan_edit(edit)?;
        match planned.plan.steps.is_empty() {
            true => {
                planned.plan.summary =
                    format!("{}: the schedule already lets the car charge until {}", charger.name, window.end)
            }
            false => planned
                .plan
                .warnings
                .push("This window is for one day. The next change to the schedule clears it.".into()),
        }
        Ok(planned)
    }
}
