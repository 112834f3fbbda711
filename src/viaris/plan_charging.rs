//! `plan_charging`, storing its plan in the charger, and `charge_now`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Charger, Fleet, Visit, Watts,
    plan::{Restore, Undo},
    plan_schedule::Edit,
    schedule::{Days, MAX_TASKS, Slot, Task},
    sure_charge::Outlet,
    tools::{self, ChargeNow, PlanCharging},
    wire::Word,
};
use crate::{
    calendar::{Span, TimeOfDay, Timestamp, Window, parse_coming},
    change::Plan,
    energy::{
        planner::{self, Need},
        rounded,
    },
    gate::{PlanError, Planned},
    text::list,
};

const QUARTER: Span = Span::MINUTE.times(15);
const LONGEST_PLAN: Span = Span::DAY.times(8);
/// In millionths for a kWh: dearer than any real price, so that unpriced time is the last resort.
const UNPRICED: i64 = 1_000_000_000_000;

/// What a plan needs to know that neither the call nor the charger says.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Context {
    /// A window must lie within each of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<Vec<Window>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owned: Vec<Owned>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_at: Option<Timestamp>,
}

/// Tasks that Interlock made for itself. Nothing on the charger marks them, so the log remembers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owned {
    pub serial: Word,
    pub connector: Word,
    pub is_one_off: bool,
    pub tasks: Vec<Task>,
}

impl Context {
    /// Takes in a change of `apply_charging_plan` or `charge_now` that was sent. The newest comes first.
    pub fn remember(&mut self, tool: &str, plan: &Plan, is_whole: bool) {
        let restore = plan.restore.as_ref().and_then(|restore| Restore::deserialize(restore).ok());
        let Some(Restore { serial, undo: Undo::Tasks { connector, added, removed, kept }, .. }) = restore else {
            return;
        };
        let is_one_off = tool == tools::CHARGE_NOW;
        if !self
            .owned
            .iter()
            .any(|known| (&known.serial, &known.connector, known.is_one_off) == (&serial, &connector, is_one_off))
        {
            let tasks = [added, kept, if is_whole { Vec::new() } else { removed }].concat();
            self.owned.push(Owned { serial, connector, is_one_off, tasks });
        }
    }

    /// Those that are still on the charger, unchanged.
    pub(super) fn tasks_in(&self, edit: &Edit, one_offs: bool) -> Vec<Task> {
        let is_here = |owned: &&Owned| {
            owned.serial == edit.before.member.device.serial
                && owned.connector == edit.scheduler.name
                && owned.is_one_off == one_offs
        };
        edit.tasks()
            .iter()
            .filter(|task| self.owned.iter().filter(is_here).any(|owned| owned.tasks.contains(task)))
            .cloned()
            .collect()
    }
}

struct Proposal {
    /// None runs through midnight, so each is one task.
    runs: Vec<(Timestamp, Timestamp)>,
    power: Watts,
    energy_kwh: f64,
    is_enough: bool,
    cost: Option<f64>,
    cost_now: Option<f64>,
    currency: Option<String>,
    warnings: Vec<String>,
}

impl Fleet {
    fn propose(&self, edit: &Edit, wanted_kwh: f64, until: Timestamp, context: &Context) -> Result<Proposal, String> {
        let (now, outlet) = (self.clock.now(), edit.before.outlet(&edit.scheduler, self.house.allowance_w));
        let power = if outlet.power >= outlet.least { outlet.power } else { Watts(0) };
        let per_slot_kwh = f64::from(power.0) / 4000.0;
        let first = Timestamp::from_seconds((now.seconds() / 900 + 1) * 900);
        let starts: Vec<Timestamp> = (0..)
            .map(|number| first + QUARTER.times(number))
            .take_while(|start| *start + QUARTER <= until && power.0 > 0)
            .collect();
        let exact = rounded(wanted_kwh / per_slot_kwh.max(0.001), 6);
        let need =
            Need { slots: exact.ceil() as usize, last_permille: ((exact - exact.ceil() + 1.0) * 1000.0).ceil() as i64 };
        let prices = self.prices(now..until.max(now + LONGEST_PLAN))?;
        let window_of = |start: Timestamp| Window {
            start: self.zone.time_of_day(start),
            end: TimeOfDay::wrapping(self.zone.time_of_day(start).minutes() + 15),
        };
        // The sun's surplus is free, so in its hours only the rest is bought.
        let price_of = |start: Timestamp| {
            let surplus = self
                .solar
                .filter(|solar| window_of(start).is_within(&[solar.hours]))
                .map_or(Watts(0), |solar| solar.surplus_w);
            let bought = f64::from(power.less(surplus).0) / f64::from(power.0.max(1));
            if bought == 0.0 {
                Some(0.0)
            } else {
                prices.over(start, start + QUARTER).whole_price().map(|price| price * bought)
            }
        };
        let slot = |start: &Timestamp| planner::Slot {
            cost: context
                .within
                .iter()
                .all(|within| window_of(*start).is_within(within))
                .then(|| price_of(*start).map_or(UNPRICED, |price| (price * 1e6).round() as i64)),
            breaks_task: window_of(*start).start == TimeOfDay::MIDNIGHT
                || window_of(*start - QUARTER).end != window_of(*start).start,
        };
        let slots: Vec<planner::Slot> = starts.iter().map(slot).collect();
        let free_tasks = MAX_TASKS.saturating_sub(edit.tasks().len());
        let chosen = planner::cheapest(&slots, need, free_tasks);

        let energy_kwh = rounded(wanted_kwh.min(chosen.len() as f64 * per_slot_kwh), 3);
        let cost_from = |starts: &mut dyn Iterator<Item = Timestamp>| {
            let shares =
                (0..chosen.len()).map(|done| (energy_kwh - done as f64 * per_slot_kwh).clamp(0.0, per_slot_kwh));
            starts
                .zip(shares)
                .map(|(start, kwh)| Some(price_of(start)? * kwh))
                .sum::<Option<f64>>()
                .filter(|_| prices.currency.is_some())
                .map(|cost| rounded(cost, 2))
        };
        let start_of = |number: &usize| first + QUARTER.times(*number as i64);
        let (cost, cost_now) = (
            cost_from(&mut chosen.iter().map(start_of)),
            cost_from(&mut (0..).map(|number| now + QUARTER.times(number))),
        );
        let runs = chosen.chunk_by(|a, b| a + 1 == *b && slots.get(*b).is_some_and(|slot| !slot.breaks_task));
        let runs: Vec<_> =
            runs.filter_map(|run| Some((start_of(run.first()?), start_of(run.last()?) + QUARTER))).collect();

        let is_enough = chosen.len() >= need.slots;
        let bounds = format!(
            "at {power}, with {free_tasks} of the charger's {MAX_TASKS} task slots free{}",
            if context.within.is_empty() { "" } else { ", in the hours that the policy allows" }
        );
        let drift = edit.before.localtime.seconds() - now.seconds();
        let warnings = [
            (!is_enough).then(|| format!("Only {energy_kwh} of the {wanted_kwh} kWh can be had by {}: {bounds}.", self.zone.display(until))),
            (cost.is_none() && !runs.is_empty()).then(|| "Some of this time has no price, so the cost is not known. Time with a price was preferred.".into()),
            (drift.abs() > 120).then(|| format!("The charger's clock is off by {drift} s, and so would these windows be. Call set_device_time first.")),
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
            warnings: warnings.into_iter().flatten().collect(),
        })
    }

    /// Windows only add hours, so any other that opens first gets the car first.
    fn sooner(
        &self,
        edit: &Edit,
        outlet: &Outlet,
        runs: &[(Timestamp, Timestamp)],
        context: &Context,
    ) -> Option<String> {
        let ours = [context.tasks_in(edit, false), context.tasks_in(edit, true)].concat();
        let others = Outlet {
            tasks: outlet.tasks.iter().filter(|task| !ours.contains(task)).cloned().collect(),
            ..outlet.clone()
        }
        .hopeful();
        let others = Outlet { allowed_outside: false, ..others };
        let (now, end) = (self.clock.now(), runs.last()?.1);
        let mut profiles = std::collections::HashMap::new();
        let mut is_open = |at: Timestamp| {
            let profile = profiles.entry(self.zone.local(at).date()).or_insert_with_key(|date| others.profile(*date));
            profile.get(usize::from(self.zone.time_of_day(at).minutes())).is_some_and(|power| power.0 > 0)
        };
        let minutes = (0..).map(|minute| now + Span::MINUTE.times(minute)).take_while(|at| *at < end);
        let opens =
            minutes.filter(|at| !runs.iter().any(|(start, end)| (start..end).contains(&at))).find(|at| is_open(*at))?;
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
        visit: Visit,
    ) -> Result<Value, String> {
        let until = self.ready_by(args)?;
        let edit = self.edit(charger, args.element.as_deref(), context, visit).map_err(|error| error.to_string())?;
        let mut proposal = self.propose(&edit, args.energy_kwh, until, context)?;
        if until > self.clock.now() + Span::DAY {
            proposal
                .warnings
                .push("apply_charging_plan stores only a plan for the next 24 hours, and would make another.".into());
        }
        let Proposal { runs, power, energy_kwh, is_enough, cost, cost_now, currency, warnings } = proposal;
        let windows = runs.chunk_by(|a, b| a.1 == b.0).filter_map(|joined| joined.first().zip(joined.last())).map(|((from, _), (_, to))| {
            json!({"start": self.zone.time_of_day(*from), "end": self.zone.time_of_day(*to), "from": self.zone.rfc3339(*from), "to": self.zone.rfc3339(*to)})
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
        visit: Visit,
    ) -> Result<Planned, PlanError> {
        let wanted = self.ready_by(args).map_err(PlanError::Invalid)?;
        let until = wanted.min(self.clock.now() + Span::DAY);
        let mut edit = self.edit(charger, args.element.as_deref(), context, visit)?;
        let mut proposal = self.propose(&edit, args.energy_kwh, until, context).map_err(PlanError::Refused)?;
        if !proposal.is_enough {
            return Err(PlanError::Refused(format!(
                "{} Nothing was stored; ask for less, or for later.",
                proposal.warnings.join(" ")
            )));
        }
        let slot = |(from, to): &(Timestamp, Timestamp)| Slot {
            start: self.zone.time_of_day(*from),
            minutes: (to.distance(*from).whole_seconds() / 60) as u16,
            cap: None,
        };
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
        planned.plan.warnings.extend(proposal.warnings);
        Ok(planned)
    }

    pub(super) fn plan_charge_now(
        &self,
        charger: &Charger,
        args: &ChargeNow,
        context: &Context,
        visit: Visit,
    ) -> Result<Planned, PlanError> {
        let asked_at = context.asked_at.unwrap_or(self.clock.now());
        let until = parse_coming(&args.until, self.zone, asked_at)
            .map_err(|why| PlanError::Invalid(format!("`until`: {why}")))?;
        if until <= self.clock.now() || until >= asked_at + Span::DAY {
            return Err(PlanError::Invalid("`until` must be in the next 24 hours".into()));
        }
        let mut edit = self.edit(charger, args.element.as_deref(), context, visit)?;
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
        if open.iter().skip(window.start.minutes().into()).take(window.length().into()).any(|power| power.0 == 0) {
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
