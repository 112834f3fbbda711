//! The scheduler's tasks, and the windows that people mean by them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::Date;

use super::zone::Occurrence;
use crate::base::{
    calendar::{MINUTES_PER_DAY, TimeOfDay, Window},
    text::list,
    units::Watts,
};

/// As many as the charger's own web interface allows on one connector.
pub const MAX_TASKS: usize = 10;
/// 23:59. The vendor's app ends the first half of a night here, and not at midnight.
pub const LAST_MINUTE: u16 = MINUTES_PER_DAY - 1;
const WEEK: u8 = 0x7f;
const INACTIVE: &str = " (inactive)";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Task {
    pub id: u32,
    pub active: bool,
    /// False for a task of another type, which sets a band of grid power and does not allow
    /// charging.
    pub is_window: bool,
    pub days: Days,
    pub slots: Vec<Slot>,
    /// The task applies only to one card or one period, so it does not count towards the sure
    /// charge.
    pub is_conditional: bool,
    /// The instants at which the charger expects the slots to open. It gives none for a task that
    /// is not due today.
    pub occurrences: Vec<Occurrence>,
    /// Every field that the charger gave, known to us or not, so that an undo puts all of them
    /// back.
    pub as_read: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub start: TimeOfDay,
    pub minutes: u16,
    pub cap: Option<Watts>,
}

/// The days on which a task applies, as bit masks in which 0 means any. There is no year, so a
/// dated task recurs every year.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Days {
    /// Bit 0 is Sunday.
    pub weekdays: u8,
    pub days: u32,
    pub months: u16,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Weekday {
    Mon = 1,
    Tue = 2,
    Wed = 3,
    Thu = 4,
    Fri = 5,
    Sat = 6,
    Sun = 0,
}

crate::model::display_as_serialized!(Weekday);

impl Days {
    pub fn on(weekdays: &[Weekday]) -> Self {
        Self {
            weekdays: weekdays.iter().fold(0, |mask, day| mask | 1 << *day as u8) % WEEK,
            ..Self::default()
        }
    }

    pub fn only(date: Date) -> Self {
        Self {
            weekdays: 0,
            days: 1 << (date.day() - 1),
            months: 1 << (u8::from(date.month()) - 1),
        }
    }

    pub fn weekday_of(date: Date) -> Self {
        Self {
            weekdays: 1 << date.weekday().number_days_from_sunday(),
            ..Self::default()
        }
    }

    pub fn include(self, date: Date) -> bool {
        let Self { days, months, .. } = Self::only(date);
        let fits = |mask: u32, bit: u32| mask == 0 || mask & bit != 0;
        fits(
            self.weekdays.into(),
            1 << date.weekday().number_days_from_sunday(),
        ) && fits(self.days, days)
            && fits(self.months.into(), months.into())
    }

    pub fn are_all(self) -> bool {
        self == Self::default()
    }

    pub fn weekdays(self) -> Vec<Weekday> {
        use Weekday::*;
        [Mon, Tue, Wed, Thu, Fri, Sat, Sun]
            .into_iter()
            .filter(|day| self.weekdays == 0 || self.weekdays >> *day as u8 & 1 == 1)
            .collect()
    }

    pub fn are_dated(self) -> bool {
        (self.days, self.months) != (0, 0)
    }

    /// The days of the month and the months, both from 1. An empty list means any.
    pub fn dates(self) -> (Vec<u8>, Vec<u8>) {
        let set = |mask: u32| {
            (1..=31)
                .filter(|number| mask >> (number - 1) & 1 == 1)
                .collect()
        };
        (set(self.days), set(self.months.into()))
    }

    /// `2 Jan`, or `None` if it is tied to no date.
    pub fn date(self) -> Option<String> {
        const MONTHS: [&str; 12] = [
            "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
        ];
        let (days, months) = self.dates();
        let days = list(days);
        let months = list(
            months
                .into_iter()
                .filter_map(|month| MONTHS.get(usize::from(month) - 1)),
        );
        match (self.days, self.months) {
            (0, 0) => None,
            (0, _) => Some(format!("any day of {months}")),
            (_, 0) => Some(format!("day {days} of every month")),
            _ => Some(format!("{days} {months}")),
        }
    }

    fn weekdays_after(self) -> u8 {
        (self.weekdays << 1 | self.weekdays >> 6) & WEEK
    }

    /// The weekdays after these, where the second half of a night falls.
    pub fn next_weekdays(self) -> Self {
        Self {
            weekdays: self.weekdays_after(),
            ..self
        }
    }

    fn are_followed_by(self, next: Self) -> bool {
        if !self.are_dated() {
            return next == self.next_weekdays();
        }
        let dates = (1..=366)
            .filter_map(|ordinal| Date::from_ordinal_date(2028, ordinal).ok())
            .chain(Date::from_calendar_date(2027, time::Month::February, 28));
        dates
            .filter(|date| Self::only(*date) == self)
            .any(|date| date.next_day().map(Self::only) == Some(next))
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.weekdays, self.date()) {
            (0, None) => f.write_str("every day"),
            (0, Some(date)) => write!(f, "on {date}"),
            (_, None) => write!(f, "on {}", list(self.weekdays())),
            (_, Some(date)) => write!(f, "on {date} if it is a {}", list(self.weekdays())),
        }
    }
}

impl Slot {
    pub fn end_minute(self) -> u16 {
        self.start.minutes() + self.minutes
    }

    pub fn window(self) -> Window {
        Window {
            start: self.start,
            end: TimeOfDay::wrapping(self.end_minute()),
        }
    }

    /// Splits a window into the slots before and after midnight, because the charger stops a task
    /// at midnight.
    pub fn split_at_midnight(window: Window, cap: Option<Watts>) -> (Self, Option<Self>) {
        let tonight = window
            .length()
            .min(MINUTES_PER_DAY - window.start.minutes());
        let morning = Self {
            start: TimeOfDay::MIDNIGHT,
            minutes: window.length() - tonight,
            cap,
        };
        (
            Self {
                start: window.start,
                minutes: tonight,
                cap,
            },
            Some(morning).filter(|slot| slot.minutes > 0),
        )
    }
}

impl Task {
    pub fn new(id: u32, days: Days, slot: Slot) -> Self {
        Self {
            id,
            active: true,
            is_window: true,
            days,
            slots: vec![slot],
            is_conditional: false,
            occurrences: Vec::new(),
            as_read: None,
        }
    }

    pub fn unconditional(mut self) -> Self {
        self.is_conditional = false;
        self
    }

    /// Whether this is an active window. While a connector has any, the car charges only inside
    /// windows.
    pub fn blocks_other_hours(&self) -> bool {
        self.active && self.is_window
    }

    pub fn minutes(&self) -> u32 {
        self.slots.iter().map(|slot| u32::from(slot.minutes)).sum()
    }

    fn slots_as(&self, view: Precision) -> Vec<Slot> {
        // Cut the slots at midnight, because only an every-day task is known to run past it.
        if view == Precision::Stored || self.days.are_all() {
            return self.slots.clone();
        }
        let cut = |slot: &Slot| Slot {
            minutes: slot.minutes.min(MINUTES_PER_DAY - slot.start.minutes()),
            ..*slot
        };
        self.slots.iter().map(cut).collect()
    }

    /// The one window that this task and `next` make, if they are the two halves of a night.
    fn joined_with(&self, next: &Self, view: Precision) -> Option<Slot> {
        let ([evening], [morning]) = (
            self.slots_as(view).try_into().ok()?,
            next.slots_as(view).try_into().ok()?,
        );
        let earliest_end = if view == Precision::Stored {
            MINUTES_PER_DAY
        } else {
            LAST_MINUTE
        };
        let minutes = MINUTES_PER_DAY - evening.start.minutes() + morning.minutes;
        let are_halves = (self.is_window && next.is_window)
            && (earliest_end..=MINUTES_PER_DAY).contains(&evening.end_minute())
            && morning.start == TimeOfDay::MIDNIGHT
            && minutes < MINUTES_PER_DAY
            && (evening.cap, self.active, self.is_conditional)
                == (morning.cap, next.active, next.is_conditional)
            && self.days.are_followed_by(next.days);
        are_halves.then_some(Slot { minutes, ..evening })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Precision {
    /// Exactly as the charger stores the tasks, so that any edit shows.
    Stored,
    /// As the tasks behave: a task that is not daily stops at midnight, and halves that meet at
    /// 23:59 count as one night.
    Running,
}

/// The charger adds fields of its own, so tasks are compared by what they do.
impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        (
            self.id,
            self.active,
            self.is_window,
            self.days,
            &self.slots,
            self.is_conditional,
        ) == (
            other.id,
            other.active,
            other.is_window,
            other.days,
            &other.slots,
            other.is_conditional,
        )
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Listed {
            tasks: vec![self],
            slots: self.slots_as(Precision::Running),
            first: self,
        }
        .fmt(f)
    }
}

/// One entry of a listed schedule, under its first task's id: a single task, or the two halves of a
/// night.
pub struct Listed<'a> {
    pub first: &'a Task,
    pub tasks: Vec<&'a Task>,
    pub slots: Vec<Slot>,
}

impl Listed<'_> {
    /// Why the car may get less from it than the vendor's app shows.
    pub fn note(&self) -> Option<&'static str> {
        if self.first.is_conditional {
            Some("It is only for one card or one period.")
        } else if self.tasks.len() == 1 && self.slots != self.first.slots {
            Some(
                "It is stored as running past midnight, but only an every-day task is known to do that.",
            )
        } else {
            None
        }
    }
}

/// Groups tasks into entries, with the two halves of each night joined, in order of id.
pub fn listed(tasks: &[Task]) -> Vec<Listed<'_>> {
    listed_as(tasks, Precision::Running)
}

fn listed_as(tasks: &[Task], view: Precision) -> Vec<Listed<'_>> {
    let mut single: Vec<&Task> = tasks.iter().collect();
    single.sort_by_key(|task| task.id);
    let mut all = Vec::new();
    // Pair tasks with neighbouring ids first, because halves that were made together have such ids.
    for neighbours_only in [true, false] {
        for evening in single.clone() {
            let is_near =
                |morning: &&Task| !neighbours_only || morning.id.checked_sub(evening.id) == Some(1);
            let mut mornings = single.iter().copied().filter(is_near);
            if let Some((morning, night)) =
                mornings.find_map(|next| Some((next, evening.joined_with(next, view)?)))
            {
                single.retain(|task| *task != evening && *task != morning);
                all.push(Listed {
                    first: evening,
                    tasks: vec![evening, morning],
                    slots: vec![night],
                });
            }
        }
    }
    all.extend(single.into_iter().map(|task| Listed {
        first: task,
        tasks: vec![task],
        slots: task.slots_as(view),
    }));
    all.sort_by_key(|listed| listed.first.id);
    all
}

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |slot: &Slot| match slot.cap {
            Some(cap) => format!("{} at up to {cap}", slot.window()),
            None => slot.window().to_string(),
        };
        match self.slots.as_slice() {
            _ if !self.first.is_window => f.write_str("a band of grid power")?,
            [] => f.write_str("a task with no hours")?,
            slots => f.write_str(&slots.iter().map(describe).collect::<Vec<_>>().join(" and "))?,
        }
        write!(f, " {}", self.first.days)?;
        let notes = [
            (!self.first.active, INACTIVE),
            (self.first.is_conditional, " (for one card or period)"),
        ];
        notes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .try_for_each(|(_, note)| f.write_str(note))
    }
}

/// A connector's schedule, as previews and outcomes show it.
pub fn describe(tasks: &[Task]) -> Vec<String> {
    describe_as(tasks, Precision::Running)
}

/// A connector's schedule, as the log keeps it in order to notice an outside change.
pub fn describe_stored(tasks: &[Task]) -> Vec<String> {
    describe_as(tasks, Precision::Stored)
}

fn describe_as(tasks: &[Task], view: Precision) -> Vec<String> {
    listed_as(tasks, view)
        .iter()
        .map(|listed| format!("{}: {listed}", listed.first.id))
        .collect()
}

/// The tasks behind some of the lines that [`describe_stored`] gives.
pub fn tasks_among(tasks: &[Task], lines: &[String]) -> Vec<Task> {
    let entries = listed_as(tasks, Precision::Stored)
        .into_iter()
        .zip(describe_stored(tasks));
    let named = entries.filter(|(_, line)| lines.contains(line));
    named.flat_map(|(entry, _)| entry.tasks).cloned().collect()
}

/// The hours that a line from [`describe_stored`] opened, as tasks. That line is all that the log
/// keeps of a window that was removed outside Interlock. A window for a date counts as daily.
pub fn stored_windows(line: &str) -> Vec<Task> {
    if line.contains(INACTIVE) {
        return Vec::new();
    }
    let words = || line.split([' ', ',']);
    let weekdays = words().filter_map(|word| Weekday::deserialize(Value::from(word)).ok());
    let days = Days::on(&Vec::from_iter(weekdays));
    let tasks = |window| {
        let (evening, morning) = Slot::split_at_midnight(window, None);
        let morning = morning.map(|slot| Task::new(1, days.next_weekdays(), slot));
        [Task::new(0, days, evening)].into_iter().chain(morning)
    };
    words()
        .filter_map(|word| word.parse().ok())
        .flat_map(tasks)
        .collect()
}

/// The lowest `count` free ids, side by side where there is such a gap.
pub fn free_ids(tasks: &[Task], count: u32) -> Vec<u32> {
    let is_free = |id: &u32| tasks.iter().all(|task| task.id != *id);
    let run = (1..=(MAX_TASKS as u32 + 1).saturating_sub(count))
        .map(|first| first..first + count)
        .find(|run| run.clone().all(|id| is_free(&id)));
    run.map_or_else(
        || (1..).filter(is_free).take(count as usize).collect(),
        Iterator::collect,
    )
}
