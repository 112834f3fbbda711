//! A charger's schedule, as `get_charging_schedule` and the console show it.

use std::ops::Range;

use serde::Serialize;
use time::Date;

use super::{
    schedule::{Days, Task, Weekday, listed},
    snapshot::Schedule,
    word::Word,
    zone::ChargerZone,
};
use crate::base::{
    calendar::{MINUTES_PER_DAY, TimeOfDay, Window},
    units::Watts,
};

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleListing {
    pub windows: Vec<ListedWindow>,
    /// The connectors that have no active window.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charges_freely: Vec<Word>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_tasks: Vec<OtherTask>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedWindow {
    id: u32,
    connector: Word,
    pub start: TimeOfDay,
    pub end: TimeOfDay,
    pub active: bool,
    max_power_w: Option<Watts>,
    days: Vec<Weekday>,
    pub date: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    month_days: Vec<u8>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    months: Vec<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    #[serde(skip)]
    applies: Days,
}

/// A task that is not a charging window, or that has no hours.
#[derive(Clone, Serialize)]
struct OtherTask {
    id: u32,
    connector: Word,
    active: bool,
    what: String,
}

impl ScheduleListing {
    pub fn of(schedules: &[&Schedule], zone: ChargerZone) -> Self {
        let mut listing = Self {
            warnings: Vec::from_iter(zone.warning()),
            ..Self::default()
        };
        for schedule in schedules {
            for each in listed(&schedule.tasks) {
                let (
                    &Task {
                        id,
                        active,
                        days,
                        is_window,
                        ..
                    },
                    connector,
                ) = (each.first, &schedule.connector);
                if !is_window || each.slots.is_empty() {
                    listing.other_tasks.push(OtherTask {
                        id,
                        connector: connector.clone(),
                        active,
                        what: each.to_string(),
                    });
                    continue;
                }
                listing.windows.extend(each.slots.iter().map(|slot| {
                    let (Window { start, end }, (month_days, months)) =
                        (slot.window(), days.dates());
                    let (connector, date, note) = (connector.clone(), days.date(), each.note());
                    ListedWindow {
                        id,
                        connector,
                        start,
                        end,
                        active,
                        max_power_w: slot.cap,
                        days: days.weekdays(),
                        date,
                        month_days,
                        months,
                        note,
                        applies: days,
                    }
                }));
            }
            if !schedule.has_windows() {
                listing.charges_freely.push(schedule.connector.clone());
            }
        }
        listing
    }
}

impl ListedWindow {
    /// Its parts that fall on a date, in minutes from midnight.
    pub fn parts_on(&self, date: Date) -> Vec<Range<u16>> {
        let starts_on = |date| self.active && self.applies.include(date);
        let (start, end, mut parts) = (self.start.minutes(), self.end.minutes(), Vec::new());
        if starts_on(date) {
            parts.push(start..if end > start { end } else { MINUTES_PER_DAY });
        }
        if end <= start && date.previous_day().is_some_and(starts_on) {
            parts.push(0..end);
        }
        parts
    }
}
