//! The search for the cheapest plan that the agent may store alone. The guard tries each plan just
//! as it will when the plan is asked for, so the two cannot disagree.

use std::{collections::BTreeMap, ops::Range};

use super::{
    choices::Stake,
    cost::Costing,
    day::{DAYS_JUDGED, Day},
    energy::{PriceCurve, QUARTER, quarter_of, quarters_in},
    forecast::{Forecast, Outlet},
    guard::Guard,
    headroom::Headroom,
    layout::PlanLayout,
    past::Maker,
    plan::{Staged, stage},
    quarters::{self, Fill, Pass, Quarter},
    schedule::{Days, MAX_TASKS, Task},
    schedule_edit::ScheduleEdit,
    tools,
};
use crate::{
    base::{
        calendar::{Span, TimeOfDay, Timestamp, Window},
        units::Watts,
    },
    gate::PlanError,
    model::{Operation, Rule},
};

/// How much a quarter's price on later days counts beside its price now, in each plan that is
/// tried. The first only breaks ties, and the last all but ignores today.
const WEIGHTS: [f64; 5] = [TIE, 0.3, 1.0, 4.0, 1000.0];
/// A difference in the price of a kWh that is too small to matter.
const TIE: f64 = 0.001;

pub struct PlanSearch<'a> {
    guard: &'a Guard<'a>,
    edit: &'a ScheduleEdit<'a>,
    prices: &'a PriceCurve,
    pub headroom: Headroom,
    days: Vec<Day>,
    /// Each `within` that the policies give for a window.
    pub hours: Vec<Vec<Window>>,
    /// The times of day that a person has lately closed.
    closed: Vec<Window>,
    pub max_tasks: usize,
}

#[derive(Clone)]
pub struct Proposal {
    /// The quarters that the car charges in, before the time that was asked for.
    pub quarters: Vec<Quarter>,
    pub fill: Fill,
    /// What to store. It may open more than `quarters`, so that no other night falls short.
    pub layout: PlanLayout,
    /// What the plan costs above the cheapest one, because of the policy.
    pub dearer_by: Option<f64>,
    /// Every new plan would need a person, and the present schedule delivers the energy.
    pub keeps_schedule: bool,
}

impl<'a> PlanSearch<'a> {
    pub fn new(guard: &'a Guard<'a>, edit: &'a ScheduleEdit<'a>) -> Result<Self, PlanError> {
        let planner = guard.planner;
        let days: Vec<Day> = (planner.fleet.household.days(guard.now))
            .take(DAYS_JUDGED)
            .collect();
        let period =
            quarter_of(planner.asked_at)..days.last().map_or(guard.now, |day| day.whole.end);
        let adding = Operation::named(tools::ADD_SCHEDULE);
        let closed = guard.choices.iter().flat_map(|choice| match &choice.stake {
            Stake::Removed { connector, tasks }
                if *connector == edit.connector.schedule.connector =>
            {
                tasks.as_slice()
            }
            _ => &[],
        });
        // A plan may use half of the task slots that the owner's tasks leave, since the next plan
        // is added before this one is removed.
        let free = MAX_TASKS.saturating_sub(edit.tasks().len());
        let own: usize = Maker::ALL
            .map(|maker| edit.tasks_by(maker).len())
            .iter()
            .sum();
        Ok(Self {
            guard,
            edit,
            prices: guard.prices()?,
            headroom: Headroom::read(planner, edit, period)?,
            days,
            hours: (planner.context.policies())
                .flat_map(|policy| policy.window_ranges(&adding))
                .collect(),
            closed: (closed
                .flat_map(|task| &task.slots)
                .map(|slot| slot.window()))
            .collect(),
            max_tasks: ((free + own) / 2).max(1).min(free),
        })
    }

    fn window_of(&self, start: Timestamp) -> Window {
        let start = self.guard.planner.fleet.household.zone.time_of_day(start);
        Window {
            start,
            end: TimeOfDay::wrapping(start.minutes() + 15),
        }
    }

    pub fn pass(&self, start: Timestamp) -> Pass {
        let (power, quote) = (
            self.headroom.power_in(&(start..start + QUARTER)),
            self.prices.at(quarter_of(start)),
        );
        // In the solar hours the surplus is free, so only the power above it is priced.
        let surplus = (self.guard.planner.fleet.household.solar)
            .filter(|solar| self.window_of(start).is_within(&[solar.hours]))
            .map_or(Watts(0), |solar| solar.surplus_w);
        let (price, is_guess) = match (power.less(surplus), quote) {
            (Watts(0), _) => (Some(0.0), false),
            (bought, Some(quote)) => (
                Some(quote.price * f64::from(bought.0) / f64::from(power.0)),
                quote.is_guess,
            ),
            (_, None) => (None, false),
        };
        Pass {
            start,
            power,
            price,
            is_guess,
        }
    }

    fn is_night(&self, start: Timestamp) -> bool {
        (self.days.iter()).any(|day| day.night.start <= start && start + QUARTER <= day.night.end)
    }

    /// Whether the agent alone may open the quarter that begins at `start`.
    fn is_allowed(&self, start: Timestamp) -> bool {
        let (window, bounds) = (self.window_of(start), self.guard.planner.bounds);
        let is_closed =
            |closed: &Window| closed.contains(window.start) || window.contains(closed.start);
        let is_open_now = || {
            let now = self.forecast(&self.edit.outlet, start..start + QUARTER);
            now.0.iter().all(|each| each.power.is_open)
        };
        // By day the house may draw anything, and a limit above the contract would not stop the car.
        let is_unprotected = bounds
            .contract
            .is_some_and(|most| self.edit.power.limit > most);
        self.hours.iter().all(|hours| window.is_within(hours))
            && (!(self.closed.iter().any(is_closed) || (is_unprotected && !self.is_night(start)))
                || is_open_now())
    }

    fn forecast(&self, outlet: &Outlet, period: Range<Timestamp>) -> Forecast {
        outlet.forecast(self.guard.planner.fleet.household.zone, [period])
    }

    /// The whole quarters from when the plan was asked for until `until`.
    pub fn quarters(&self, until: Timestamp) -> Vec<Quarter> {
        let planner = self.guard.planner;
        let (zone, mut by_clock) = (planner.fleet.household.zone, BTreeMap::new());
        let period = quarter_of(planner.asked_at) + QUARTER..until;
        for start in quarters_in(&period).filter(|start| *start + QUARTER <= until) {
            let (date, window) = (zone.local(start).date(), self.window_of(start));
            let quarter = by_clock
                .entry((date, window.start))
                .or_insert_with(|| Quarter {
                    date,
                    window,
                    days: Days::default(),
                    is_allowed: self.is_allowed(start),
                    bias: 0.0,
                    passes: Vec::new(),
                });
            quarter.passes.push(self.pass(start));
        }
        by_clock.into_values().collect()
    }

    /// The cheapest plan in the allowed hours, whatever it would do to other days.
    pub fn cheapest(&self, kwh: f64, until: Timestamp) -> Proposal {
        let all = self.quarters(until);
        self.priced(Proposal::of(&all, kwh, self.max_tasks), all, kwh)
    }

    /// The cheapest plan that the guard accepts. If there is none, it is the present schedule where
    /// that delivers the energy, and otherwise a plan for a person to approve.
    pub fn storable(&self, kwh: f64, until: Timestamp) -> Result<Proposal, PlanError> {
        let (all, bounds) = (self.quarters(until), self.guard.planner.bounds);
        // To ask for less than the need in a night is to ask for short nights, which a person judges.
        let is_before_night = self
            .days
            .first()
            .is_some_and(|day| until <= day.night.start);
        let keeps_need = bounds
            .need_kwh
            .is_some_and(|need| kwh >= need || is_before_night);
        let keeps_nights = keeps_need && bounds.guards_night;
        let regrets = self.regrets();
        let mut ways = vec![(false, TIE, self.max_tasks)];
        // On a charger with no window, a plan of several tasks passes through its first task alone.
        for max_tasks in [self.max_tasks, self.max_tasks.min(1)] {
            ways.extend(WEIGHTS.map(|weight| (keeps_nights, weight, max_tasks)));
        }
        let mut tried: Vec<Proposal> = Vec::new();
        for (only_at_night, weight, max_tasks) in ways {
            let weighed = |quarter: &Quarter| {
                let is_night = quarter.passes.iter().all(|pass| self.is_night(pass.start));
                let mut quarter = quarter.clone();
                if keeps_nights && !is_night {
                    // The nights have windows of their own, so hours by day are for this weekday only.
                    (quarter.days, quarter.bias) = (Days::weekday_of(quarter.date), TIE);
                    quarter.is_allowed &= !only_at_night;
                } else {
                    quarter.bias = weight * regrets.get(&quarter.window.start).unwrap_or(&0.0);
                }
                quarter
            };
            let mut proposal =
                Proposal::of(&Vec::from_iter(all.iter().map(weighed)), kwh, max_tasks);
            if !proposal.fill.is_all_of(kwh) {
                if tried.is_empty() {
                    return Ok(proposal);
                }
                continue;
            }
            if keeps_need {
                let layout = self.topped_up(proposal.layout, max_tasks, &regrets)?;
                proposal = Proposal::laid_out(layout, &all, kwh);
            }
            if tried
                .iter()
                .any(|earlier| earlier.layout == proposal.layout)
            {
                continue;
            }
            if self.is_accepted(&proposal.layout)? {
                return Ok(self.priced(proposal, all, kwh));
            }
            tried.push(proposal);
        }
        let present = self.forecast(&self.edit.outlet, self.guard.now..until);
        let is_open = |quarter: &&Quarter| {
            let is_on = |pass: &Pass| {
                let mut stretches = present.during(&(pass.start..pass.start + QUARTER));
                stretches.all(|each| each.power.sure >= pass.power)
            };
            quarter.passes.iter().all(is_on)
        };
        let standing = Proposal {
            keeps_schedule: true,
            ..Proposal::laid_out(PlanLayout::of(all.iter().filter(is_open)), &all, kwh)
        };
        let proposal = match tried.into_iter().next() {
            Some(first) if !(keeps_need && standing.fill.is_all_of(kwh)) => first,
            _ => standing,
        };
        Ok(self.priced(proposal, all, kwh))
    }

    /// Notes how much a plan costs above the one that no policy holds back.
    fn priced(&self, proposal: Proposal, mut all: Vec<Quarter>, kwh: f64) -> Proposal {
        all.iter_mut().for_each(|quarter| quarter.is_allowed = true);
        let free = Proposal::of(&all, kwh, self.max_tasks).fill;
        let more = proposal
            .fill
            .cost
            .zip(free.cost)
            .map(|(own, free)| own - free);
        Proposal {
            dearer_by: more.filter(|more| *more >= 0.005 && proposal.fill.is_all_of(kwh)),
            ..proposal
        }
    }

    /// For each time of day, the most that a kWh then costs above the cheapest way on any coming
    /// day. Windows repeat, so they must suit those days too.
    fn regrets(&self) -> BTreeMap<TimeOfDay, f64> {
        let (bounds, mut regrets) = (self.guard.planner.bounds, BTreeMap::new());
        if bounds.extra_cost.is_none() {
            return regrets;
        }
        let costing = Costing {
            prices: self.prices,
            need_kwh: bounds.need_or_usual(),
            power: self.edit.outlet.power.max(self.edit.outlet.least),
        };
        for day in self.days.iter().skip(1) {
            let cheapest = costing.cheapest_price(day);
            for start in quarters_in(&day.whole) {
                if let Some((quote, cheapest)) = self.prices.at(start).zip(cheapest) {
                    let regret = regrets.entry(self.window_of(start).start).or_insert(0.0);
                    *regret = (quote.price - cheapest).max(*regret);
                }
            }
        }
        regrets
    }

    /// Opens further cheap quarters until no day gets less than it needs, unless it did before. That
    /// covers what is left of tonight, and a night on which the clocks go forward.
    fn topped_up(
        &self,
        mut layout: PlanLayout,
        max_tasks: usize,
        regrets: &BTreeMap<TimeOfDay, f64>,
    ) -> Result<PlanLayout, PlanError> {
        let (guard, edit, cap) = (self.guard, self.edit, self.headroom.cap);
        let (bounds, connector) = (guard.planner.bounds, &edit.connector.schedule.connector);
        let before = Outlet {
            solar: false,
            ..(guard.planner.outlet_of(&edit.before, connector))
                .unwrap_or_else(|| edit.outlet.clone())
        };
        let replaced = edit.replaced_by_a_plan();
        let staying = || {
            (before.tasks.iter())
                .filter(|task| !replaced.contains(task))
                .cloned()
        };
        for day in &self.days {
            let period = if bounds.guards_night && day.is_needed {
                &day.night
            } else {
                &day.whole
            };
            let left = period.start.max(guard.now)..period.end;
            let sure = |outlet: &Outlet| self.forecast(outlet, left.clone()).sure_kwh(&left);
            let (was, need) = (sure(&before), bounds.need_kwh.unwrap_or(0.0));
            loop {
                let tasks = layout.tasks(cap);
                let mut gets = sure(&before.with_tasks(staying().chain(tasks.iter().cloned())));
                let is_short = |gets: f64| {
                    if day.is_needed {
                        gets < need
                    } else {
                        gets == 0.0
                    }
                };
                if gets >= was {
                    break;
                } else if is_short(gets) && period.start < guard.now {
                    gets += guard
                        .delivered(&edit.before.charger, connector)?
                        .kwh_in(period);
                }
                let option = |start: Timestamp| {
                    let (time, pass) = (self.window_of(start).start, self.pass(start));
                    if layout.opens_daily(time) || pass.power.0 == 0 || !self.is_allowed(start) {
                        return None;
                    }
                    let more = layout.with(time);
                    let count = more.tasks(cap).len();
                    let price = pass.price.unwrap_or(f64::MAX / 2.0)
                        + regrets.get(&time).unwrap_or(&0.0)
                        + TIE * count as f64;
                    (count <= max_tasks).then_some((price, more))
                };
                if !is_short(gets) {
                    break;
                }
                match (quarters_in(&left).filter_map(option)).min_by(|a, b| a.0.total_cmp(&b.0)) {
                    Some((_, more)) => layout = more,
                    None => break,
                }
            }
        }
        Ok(layout)
    }

    /// Whether the policies would accept what this plan does to the car and the bill. A plan that
    /// takes back a person's choice is not avoided, since the owner may well want just that.
    fn is_accepted(&self, layout: &PlanLayout) -> Result<bool, PlanError> {
        let intention = match self
            .edit
            .clone()
            .store_plan(&layout.tasks(self.headroom.cap))
        {
            Err(PlanError::Invalid(_)) => return Ok(false),
            intention => intention?,
        };
        let staged: Staged = stage(&self.guard.planner.fleet.household, &intention)?;
        let found = self.guard.assess(staged.course(&intention))?;
        let empties_a_day = found
            .doubts
            .iter()
            .any(|doubt| doubt.reason.rule == Rule::Days);
        let mut policies = self.guard.planner.context.policies();
        Ok(!empties_a_day && policies.all(|policy| policy.objections(&found.state).is_empty()))
    }

    /// When the car would start in one of the owner's own windows, before a plan's `quarters` are
    /// over and at a higher price than the best of them. A plan only adds windows.
    pub fn dearer_start(&self, quarters: &[Quarter]) -> Option<Timestamp> {
        let own = Maker::ALL.map(|maker| self.edit.tasks_by(maker)).concat();
        let is_owners = |task: &&Task| !own.contains(task);
        let owners =
            (self.edit.outlet).with_tasks(self.edit.tasks().iter().filter(is_owners).cloned());
        let passes = || quarters.iter().flat_map(|quarter| &quarter.passes);
        let end = passes().map(|pass| pass.start).max()? + QUARTER;
        let lowest = passes().filter_map(|pass| pass.price).reduce(f64::min);
        let open = self
            .forecast(&owners, self.guard.now..end)
            .periods(|power| power.at_best.0 > 0);
        let mut pieces = open.into_iter().flat_map(|period| self.prices.over(period));
        let (piece, _) = pieces.find(|(piece, quote)| {
            passes().all(|pass| pass.start != quarter_of(piece.start))
                && (quote.zip(lowest)).is_none_or(|(quote, lowest)| quote.price > lowest + TIE)
        })?;
        owners.has_windows().then_some(piece.start)
    }

    /// What the energy would cost if the car began at once.
    pub fn charging_now(&self, kwh: f64, within: Span) -> Fill {
        let now = self.guard.now;
        let starts = (0..).map(|number| now + QUARTER.times(number));
        quarters::fill(
            starts
                .take_while(|start| *start < now + within)
                .map(|start| self.pass(start)),
            kwh,
        )
    }
}

impl Proposal {
    fn of(all: &[Quarter], kwh: f64, max_tasks: usize) -> Self {
        Self::using(quarters::choose(all, kwh, max_tasks), kwh)
    }

    /// What a layout gives in `all`.
    pub fn laid_out(layout: PlanLayout, all: &[Quarter], kwh: f64) -> Self {
        let open = all.iter().filter(|quarter| layout.opens(quarter));
        let used = Self::using(open.cloned().collect(), kwh);
        Self { layout, ..used }
    }

    fn using(mut quarters: Vec<Quarter>, kwh: f64) -> Self {
        let fill = quarters::fill_and_trim(&mut quarters, kwh);
        Self {
            layout: PlanLayout::of(&quarters),
            quarters,
            fill,
            dearer_by: None,
            keeps_schedule: false,
        }
    }
}
