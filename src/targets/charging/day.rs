//! The household's days. Each runs from one departure of the car to the next.

use std::{collections::BTreeSet, iter::successors, ops::Range};

use time::Date;

use super::{Household, forecast::kind_of, schedule::Task};
use crate::base::calendar::{TimeOfDay, Timestamp, Zone};

/// How many days ahead every change is judged. Eight would meet each day of the week once, but that
/// one could be a cheap holiday, and a plan should be ready for a short night some time before the
/// clocks go forward.
pub const DAYS_JUDGED: usize = 15;
/// Tasks for a date or a month are followed this far, which meets every date but 29 February.
const YEAR: usize = 366;

#[derive(Clone, Debug)]
pub struct Day {
    pub whole: Range<Timestamp>,
    /// The last part of the day, in which the car is surely plugged in.
    pub night: Range<Timestamp>,
    /// Whether the car needs its charge at the end of this day.
    pub is_needed: bool,
}

/// The instants at which clocks show a time. A time that the clocks skip is taken an hour later.
fn instants(zone: Zone, date: Date, time: TimeOfDay) -> Vec<Timestamp> {
    match zone.instants(date, time) {
        skipped if skipped.is_empty() => {
            zone.instants(date, TimeOfDay::wrapping(time.minutes() + 60))
        }
        found => found,
    }
}

impl Household {
    /// The day that ends on `date`.
    fn day_ending(&self, date: Date) -> Option<Day> {
        let (zone, night, eve) = (self.zone, self.house.night, date.previous_day()?);
        let departure = |date| instants(zone, date, night.end).first().copied();
        let (start, end) = (departure(eve)?, departure(date)?);
        let evening = if night.start < night.end { date } else { eve };
        let plugged_in = instants(zone, evening, night.start).pop()?;
        Some(Day {
            whole: start..end,
            night: plugged_in.clamp(start.min(end), end)..end,
            is_needed: self.house.days.includes(date),
        })
    }

    /// The day that `now` is in, and those after it.
    pub fn days(&self, now: Timestamp) -> impl Iterator<Item = Day> {
        successors(Some(self.zone.local(now).date()), |date| date.next_day())
            .take(YEAR + 2)
            .filter_map(|date| self.day_ending(date))
            .filter(move |day| day.whole.end > now)
    }

    /// The days on which a change is judged: the coming ones, and then one of each further kind
    /// that dated `tasks` make in a year.
    pub fn days_to_judge(&self, now: Timestamp, tasks: &[Task]) -> Vec<Day> {
        let mut days: Vec<Day> = self.days(now).take(DAYS_JUDGED).collect();
        if !tasks.iter().any(|task| task.days.are_dated()) {
            return days;
        }
        let first = self
            .zone
            .local(days.first().map_or(now, |day| day.whole.end));
        let dates = successors(Some(first.date()), |date| date.next_day());
        let mut kinds = BTreeSet::new();
        // The first day is partly over, so it does not stand for later days of its kind.
        for (number, date) in dates.enumerate().skip(1).take(YEAR) {
            let eve = date.previous_day().unwrap_or(date);
            let kind = (
                kind_of(tasks, eve),
                kind_of(tasks, date),
                self.house.days.includes(date),
            );
            if kinds.insert(kind) && number >= DAYS_JUDGED {
                days.extend(self.day_ending(date));
            }
        }
        days
    }
}

/// What is left of each day at `now`.
pub fn from_now(days: &[Day], now: Timestamp) -> impl Iterator<Item = Range<Timestamp>> {
    days.iter()
        .map(move |day| day.whole.start.max(now)..day.whole.end)
}
