//! A plan as the charger stores it: the quarters of the clock that are open, and on which days.

use std::collections::BTreeMap;

use super::{
    quarters::Quarter,
    schedule::{Days, Slot, Task},
};
use crate::base::{calendar::TimeOfDay, units::Watts};

const MINUTES: u16 = 15;

#[derive(Clone, Default, PartialEq)]
pub struct PlanLayout(BTreeMap<TimeOfDay, Days>);

impl PlanLayout {
    pub fn of<'a>(quarters: impl IntoIterator<Item = &'a Quarter>) -> Self {
        let entry = |quarter: &Quarter| (quarter.window.start, quarter.days);
        Self(quarters.into_iter().map(entry).collect())
    }

    pub fn opens(&self, quarter: &Quarter) -> bool {
        let days = self.0.get(&quarter.window.start);
        days.is_some_and(|days| days.include(quarter.date))
    }

    pub fn opens_daily(&self, start: TimeOfDay) -> bool {
        self.0.get(&start).is_some_and(|days| days.are_all())
    }

    /// This layout with one more quarter, which opens every day.
    pub fn with(&self, start: TimeOfDay) -> Self {
        let mut more = self.clone();
        more.0.insert(start, Days::default());
        more
    }

    /// The quarters, counted from the one at `start`, that would join it to the nearest daily run
    /// of the same date.
    pub fn gap_from(&self, start: TimeOfDay) -> Option<std::ops::Range<i64>> {
        let daily = self.0.keys().filter(|other| self.opens_daily(**other));
        let away = daily.map(|other| {
            (i64::from(other.minutes()) - i64::from(start.minutes())) / i64::from(MINUTES)
        });
        let nearest = away.min_by_key(|away| away.abs())?;
        Some(nearest.min(0)..nearest.max(0) + 1)
    }

    /// One task for each run of quarters that have the same days. Their ids are 0.
    pub fn tasks(&self, cap: Option<Watts>) -> Vec<Task> {
        let mut runs: Vec<(Days, Slot)> = Vec::new();
        for (&start, &days) in &self.0 {
            match runs.last_mut() {
                Some((same, slot)) if (*same, slot.end_minute()) == (days, start.minutes()) => {
                    slot.minutes += MINUTES
                }
                _ => runs.push((
                    days,
                    Slot {
                        start,
                        minutes: MINUTES,
                        cap,
                    },
                )),
            }
        }
        let task = |(days, slot)| Task::new(0, days, slot);
        runs.into_iter().map(task).collect()
    }
}
