//! The hours in which a change lets the car charge without adding a window for them, as removing
//! the last window does. The policy judges them as windows that are added.

use std::collections::{BTreeMap, BTreeSet};

use super::{Assessment, Comparison, Guard};
use crate::{
    base::calendar::{MINUTES_PER_DAY, TimeOfDay, Window},
    targets::charging::{
        day::Day,
        forecast::{Forecast, Outlet, Power, Stretch},
        word::Word,
    },
};

/// A clock that is set to within two minutes of the true time opens nothing worth a verdict.
const SLIVER_SECONDS: i64 = 120;

/// Hours of the household's day that a change opens on one connector.
pub struct Opening {
    pub connector: Word,
    pub window: Window,
}

pub(super) fn assess(guard: &Guard, finals: &[&Comparison], days: &[Day], found: &mut Assessment) {
    let zone = guard.household().zone;
    let mut minutes = BTreeMap::<&Word, BTreeSet<u16>>::new();
    for comparison in finals {
        let opened = opened(guard, comparison, days).periods(|power| power.is_open);
        let mut seen = BTreeSet::new();
        for period in opened {
            let seconds = period.start.distance(period.end).whole_seconds();
            let first = zone.time_of_day(period.start).minutes();
            // The end is read from the clock, since the clocks may change during the period.
            let length =
                match Window::new(zone.time_of_day(period.start), zone.time_of_day(period.end)) {
                    Ok(window) if seconds < 23 * 3600 => window.length(),
                    _ => (seconds / 60).min(MINUTES_PER_DAY.into()) as u16,
                };
            if seconds > SLIVER_SECONDS && seen.insert((first, length)) {
                (minutes.entry(&comparison.connector).or_default())
                    .extend((first..first + length).map(|minute| minute % MINUTES_PER_DAY));
            }
        }
    }
    for (connector, minutes) in minutes {
        found
            .openings
            .extend(windows(&minutes).into_iter().map(|window| Opening {
                connector: connector.clone(),
                window,
            }));
    }
}

/// The stretches that are open after the change, and that neither the old settings nor a window of
/// the change itself opens. Putting a wrong clock right only brings the windows to where they say.
fn opened(guard: &Guard, comparison: &Comparison, days: &[Day]) -> Forecast {
    let Comparison { before, after, .. } = comparison;
    let newly_open = |open: &Forecast, earlier: &Forecast| {
        let is_new = |(was, stretch): (Power, Stretch)| {
            (stretch.power.is_open && !was.is_open).then_some(stretch)
        };
        Forecast(open.beside(earlier).filter_map(is_new).collect())
    };
    let mut opened = newly_open(&after.forecast, &before.forecast);
    let tasks = before.outlet.tasks.iter().chain(&after.outlet.tasks);
    let judged = before.outlet.with_tasks(tasks.cloned());
    let on_time = Outlet {
        seconds_ahead: 0,
        ..judged.clone()
    };
    for outlet in [judged, on_time] {
        if !opened.0.is_empty() {
            opened = newly_open(&opened, &guard.forecast(&outlet, days));
        }
    }
    opened
}

/// Joins minutes of the day into windows, through midnight too.
fn windows(minutes: &BTreeSet<u16>) -> Vec<Window> {
    let has = |minute: u16| minutes.contains(&(minute % MINUTES_PER_DAY));
    let window = |start: u16, end: u16| Window {
        start: TimeOfDay::wrapping(start),
        end: TimeOfDay::wrapping(end),
    };
    if minutes.len() == usize::from(MINUTES_PER_DAY) {
        return vec![window(0, 0)];
    }
    let starts = (minutes.iter().copied()).filter(|minute| !has(minute + MINUTES_PER_DAY - 1));
    starts
        .filter_map(|start| Some(window(start, (start..).find(|minute| !has(*minute))?)))
        .collect()
}
