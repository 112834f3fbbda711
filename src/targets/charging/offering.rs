//! What each coming quarter of an hour offers a plan: its power, its price, and whether the agent
//! may open it.

use std::{collections::BTreeMap, ops::Range};

use super::{
    choices::Stake,
    day::{DAYS_JUDGED, Day},
    energy::{PriceCurve, QUARTER, quarter_of, quarters_in},
    forecast::{Forecast, Outlet},
    guard::Guard,
    headroom::Headroom,
    past::Maker,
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
    model::Operation,
};

/// A difference in the price of a kWh that is too small to matter.
pub const TIE: f64 = 0.001;

pub struct Offering<'a> {
    pub guard: &'a Guard<'a>,
    pub edit: &'a ScheduleEdit<'a>,
    pub prices: &'a PriceCurve,
    pub headroom: Headroom,
    pub days: Vec<Day>,
    /// Each `within` that the policies give for a window.
    pub hours: Vec<Vec<Window>>,
    /// The times of day that a person has lately closed.
    closed: Vec<Window>,
    pub max_tasks: usize,
}

impl<'a> Offering<'a> {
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

    pub fn window_of(&self, start: Timestamp) -> Window {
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

    pub fn is_night(&self, start: Timestamp) -> bool {
        (self.days.iter()).any(|day| day.night.start <= start && start + QUARTER <= day.night.end)
    }

    /// Whether the agent alone may open the quarter that begins at `start`.
    pub fn is_allowed(&self, start: Timestamp) -> bool {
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

    pub fn forecast(&self, outlet: &Outlet, period: Range<Timestamp>) -> Forecast {
        outlet.forecast(self.guard.planner.fleet.household.zone, [period])
    }

    /// The whole quarters in a period that begin after the plan was asked for.
    pub fn quarters(&self, within: &Range<Timestamp>) -> Vec<Quarter> {
        let (planner, until) = (self.guard.planner, within.end);
        let (zone, mut by_clock) = (planner.fleet.household.zone, BTreeMap::new());
        let period = (quarter_of(planner.asked_at) + QUARTER)
            .max(quarter_of(within.start + QUARTER - Span::seconds(1)))..until;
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
