use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::serde_as_text;
use crate::base::{error::InputError, text::quote};

pub const MINUTES_PER_DAY: u16 = 1440;

pub const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// Minutes after midnight. `24:00` is read as `00:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeOfDay(u16);

impl TimeOfDay {
    pub const MIDNIGHT: Self = Self(0);

    pub const fn wrapping(minutes: u16) -> Self {
        Self(minutes % MINUTES_PER_DAY)
    }

    pub fn minutes(self) -> u16 {
        self.0
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / 60, self.0 % 60)
    }
}

impl FromStr for TimeOfDay {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let number = |digits: &str| {
            digits
                .bytes()
                .all(|b| b.is_ascii_digit())
                .then(|| digits.parse::<u8>().ok())?
        };
        let parts: Vec<&str> = text.trim().split(':').collect();
        let time = match parts.as_slice() {
            [hour, minute] | [hour, minute, "00"] if minute.len() == 2 => {
                number(hour).zip(number(minute))
            }
            _ => None,
        };
        match time {
            Some((hour @ 0..24, minute @ 0..60)) => {
                Ok(Self(u16::from(hour) * 60 + u16::from(minute)))
            }
            Some((24, 0)) => Ok(Self::MIDNIGHT),
            _ => Err(format!(
                "{} is not a time of day; write HH:MM on a 24-hour clock, like 07:00",
                quote(text)
            )
            .into()),
        }
    }
}

serde_as_text!(TimeOfDay);

impl JsonSchema for TimeOfDay {
    fn schema_name() -> Cow<'static, str> {
        "TimeOfDay".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

/// A part of the day, which may run through midnight. It holds its start but not its end,
/// and `00:00-24:00` is the whole day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: TimeOfDay,
    pub end: TimeOfDay,
}

impl Window {
    pub fn new(start: TimeOfDay, end: TimeOfDay) -> Result<Self, InputError> {
        if start == end && start != TimeOfDay::MIDNIGHT {
            return Err(format!(
                "the window starts and ends at {start}; for the whole day write 00:00 to 24:00"
            )
            .into());
        }
        Ok(Self { start, end })
    }

    pub fn length(self) -> u16 {
        (self.end.0 + MINUTES_PER_DAY - self.start.0 - 1) % MINUTES_PER_DAY + 1
    }

    pub fn contains(self, time: TimeOfDay) -> bool {
        (time.0 + MINUTES_PER_DAY - self.start.0) % MINUTES_PER_DAY < self.length()
    }

    /// Whether every minute of this window is in one of `others`.
    pub fn is_within(self, others: &[Self]) -> bool {
        (0..self.length())
            .map(|offset| TimeOfDay::wrapping(self.start.0 + offset))
            .all(|time| others.iter().any(|other| other.contains(time)))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.end {
            TimeOfDay::MIDNIGHT => write!(f, "{}-24:00", self.start),
            end => write!(f, "{}-{end}", self.start),
        }
    }
}

impl FromStr for Window {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let (start, end) = text.split_once(['-', '–']).ok_or_else(|| {
            format!(
                "{} is not a range of hours; write it like \"22:00-08:00\"",
                quote(text)
            )
        })?;
        Self::new(start.parse()?, end.parse()?)
    }
}

serde_as_text!(Window);
