//! The sure charge: the energy that the car can count on in a day and in a night, with every
//! uncertainty taken against it. This module does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::repeat_n,
    ops::Range,
};

use time::Date;

use super::schedule::Task;
use crate::{
    base::{
        calendar::{MINUTES_PER_DAY, TimeOfDay, Window},
        units::Watts,
    },
    model::StateMove,
};

pub const DAILY: &str = "dailyChargeKWh";
pub const NIGHT: &str = "nightChargeKWh";

const DAYLIGHT: Window = Window {
    start: TimeOfDay::wrapping(9 * 60),
    end: TimeOfDay::wrapping(17 * 60),
};

/// The days to look ahead for dated tasks: enough to meet every date except 29 February.
const YEAR: usize = 366;
const WEEK: usize = 7;

/// All that decides how much one connector gives.
#[derive(Clone, Debug)]
pub struct Outlet {
    /// The least of the current's, the connector's and the household's limits.
    pub power: Watts,
    /// As `power`, but as if the rest of the house drew nothing.
    pub power_alone: Watts,
    /// The limit from `set_session_current`. A restart of the charger lifts it, and Interlock
    /// cannot see that.
    pub session_limit: Option<Watts>,
    /// Below this a car does not charge at all.
    pub least: Watts,
    pub solar: bool,
    pub allowed_outside: bool,
    pub tasks: Vec<Task>,
    /// How far the clock by which the tasks fire is ahead of the household's.
    pub minutes_ahead: i64,
}

/// The energy of one day, and of its evening and morning parts of the night, in watt-minutes.
#[derive(Clone, Copy, Default)]
struct DayEnergy {
    whole: u64,
    evening: u64,
    morning: u64,
}

impl Outlet {
    /// The sure power in each minute of a date.
    pub fn profile(&self, date: Date) -> Vec<Watts> {
        let minutes = self
            .stretches(date, &[])
            .into_iter()
            .map(|(minutes, power)| repeat_n(power, minutes.len()));
        minutes.flatten().collect()
    }

    /// A date, cut at `cuts` and wherever a window starts or ends, with the sure power in each
    /// part.
    fn stretches(&self, date: Date, cuts: &[TimeOfDay]) -> Vec<(Range<u16>, Watts)> {
        let is_free = self.allowed_outside && !self.tasks.iter().any(Task::blocks_other_hours);
        let mut windows = Vec::new();
        for task in self
            .tasks
            .iter()
            .filter(|task| task.blocks_other_hours() && task.days.include(date))
        {
            for slot in &task.slots {
                windows.push((
                    slot.start.minutes()..slot.end_minute().min(MINUTES_PER_DAY),
                    slot.cap,
                    task,
                ));
                // Only an every-day task is known to run past midnight, so only its morning part
                // counts.
                let morning = 0..slot.end_minute().saturating_sub(MINUTES_PER_DAY);
                windows.extend(task.days.are_all().then_some((morning, slot.cap, task)));
            }
        }
        let edges = windows
            .iter()
            .flat_map(|(minutes, ..)| [minutes.start, minutes.end]);
        let edges: BTreeSet<u16> = edges
            .chain(cuts.iter().map(|cut| cut.minutes()))
            .chain([0, MINUTES_PER_DAY])
            .collect();
        let power_at = |minute: &u16| {
            let applying = || {
                windows
                    .iter()
                    .filter(|(minutes, ..)| minutes.contains(minute))
            };
            let is_open = is_free || applying().any(|(.., task)| !task.is_conditional);
            // It is not known which of two overlapping windows the charger obeys, so the lower cap
            // is assumed.
            let power = applying()
                .filter_map(|(_, cap, _)| *cap)
                .chain(self.session_limit)
                .fold(self.power, Watts::min);
            if is_open && power >= self.least && !self.solar {
                power
            } else {
                Watts(0)
            }
        };
        edges
            .iter()
            .zip(edges.iter().skip(1))
            .map(|(start, end)| (*start..*end, power_at(start)))
            .collect()
    }

    fn day(&self, date: Date, night: Window) -> DayEnergy {
        let mut day = DayEnergy::default();
        for (minutes, power) in self.stretches(date, &[night.start, night.end]) {
            let (start, energy) = (
                TimeOfDay::wrapping(minutes.start),
                minutes.len() as u64 * u64::from(power.0),
            );
            day.whole += energy;
            if night.contains(start) {
                *(if start >= night.start {
                    &mut day.evening
                } else {
                    &mut day.morning
                }) += energy;
            }
        }
        day
    }

    /// For each of `dates` but the last, the sure watt-minutes of the whole day, and of the night
    /// that begins on it.
    fn days(&self, dates: &[Date], night: Window) -> Vec<[u64; 2]> {
        // Tasks fire by the charger's clock, so the night is moved to where that clock puts it.
        let on_its_clock = |time: TimeOfDay| i64::from(time.minutes()) + self.minutes_ahead;
        let whole_day = i64::from(MINUTES_PER_DAY);
        let days_ahead = time::Duration::days(on_its_clock(night.start).div_euclid(whole_day));
        let [start, end] = [night.start, night.end]
            .map(|time| TimeOfDay::wrapping(on_its_clock(time).rem_euclid(whole_day) as u16));
        let (dates, night) = (
            dates.iter().map(|date| date.saturating_add(days_ahead)),
            Window { start, end },
        );
        // Dates on which the same tasks apply give the same energy, so each set of tasks is
        // computed once.
        let mut alike = BTreeMap::new();
        let applying = |date| {
            self.tasks.iter().fold(0_u128, |set, task| {
                set << 1 | u128::from(task.days.include(date))
            })
        };
        let days: Vec<DayEnergy> = dates
            .map(|date| {
                *alike
                    .entry(applying(date))
                    .or_insert_with(|| self.day(date, night))
            })
            .collect();
        days.iter()
            .zip(days.iter().skip(1))
            .map(|(day, next)| [day.whole, day.evening + next.morning])
            .collect()
    }

    /// This outlet under the most favourable assumptions: the house draws nothing, solar mode is
    /// off, charging outside windows is allowed, and conditional tasks apply.
    pub fn at_best(&self) -> Self {
        let tasks = self
            .tasks
            .iter()
            .cloned()
            .map(Task::unconditional)
            .collect();
        Self {
            power: self.power_alone,
            solar: false,
            allowed_outside: true,
            tasks,
            ..self.clone()
        }
    }
}

/// Gives the worst day among those that a change makes worse, or the worst of all if there is none.
///
/// Taking the worst of all days would hide harm: where Sunday gets nothing already, Monday could be
/// emptied with no change in the figure. The sure figure alone would hide harm too, since it can be
/// 0 for a car that in fact charges every night. So each outlet is also compared at its best and,
/// in solar mode, over the hours with sun.
pub fn moves(outlets: &[(Outlet, Outlet)], today: Date, night: Window) -> Vec<StateMove> {
    let mut days: Vec<([u64; 2], [u64; 2])> = Vec::new();
    for (before, after) in outlets {
        let is_dated = before
            .tasks
            .iter()
            .chain(&after.tasks)
            .any(|task| task.days.are_dated());
        let ahead = std::iter::successors(Some(today), |date| date.next_day());
        let dates: Vec<Date> = ahead.take(1 + if is_dated { YEAR } else { WEEK }).collect();
        let mut compare = |read: &dyn Fn(&Outlet) -> Vec<[u64; 2]>| {
            days.extend(read(before).into_iter().zip(read(after)))
        };
        compare(&|outlet| outlet.days(&dates, night));
        compare(&|outlet| outlet.at_best().days(&dates, night));
        if before.solar && after.solar {
            compare(&|outlet| {
                outlet
                    .at_best()
                    .days(&dates, DAYLIGHT)
                    .into_iter()
                    .map(|[_, sunny]| [sunny, 0])
                    .collect()
            });
        }
    }
    let kwh = |watt_minutes: u64| (watt_minutes / 60) as f64 / 1000.0;
    let worst = |name: &str, pick: fn([u64; 2]) -> u64| {
        let (before, after) = days
            .iter()
            .map(|(before, after)| (pick(*before), pick(*after)))
            .min_by_key(|(before, after)| (after >= before, *after))?;
        Some(StateMove {
            name: name.into(),
            before: kwh(before),
            after: kwh(after),
            incomplete: None,
        })
    };
    [
        worst(DAILY, |[day, _]| day),
        worst(NIGHT, |[_, night]| night),
    ]
    .into_iter()
    .flatten()
    .collect()
}
