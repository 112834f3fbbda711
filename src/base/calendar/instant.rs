use std::{fmt, ops, str::FromStr};

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use super::serde_as_text;
use crate::base::error::InputError;

/// An instant, to the millisecond, between 1970 and the year 9000.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const MAX: Self = Self(221_845_392_000_000);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::MAX.0))
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self::from_millis(seconds.saturating_mul(1000))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> i64 {
        self.0 / 1000
    }

    pub fn utc(self) -> OffsetDateTime {
        OffsetDateTime::UNIX_EPOCH.saturating_add(time::Duration::milliseconds(self.0))
    }

    /// How far apart two instants are, whichever comes first.
    pub fn distance(self, other: Self) -> Span {
        Span((self.0 - other.0).abs())
    }
}

impl From<OffsetDateTime> for Timestamp {
    fn from(at: OffsetDateTime) -> Self {
        Self::from_millis(at.unix_timestamp() * 1000 + i64::from(at.millisecond()))
    }
}

impl ops::Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self::from_millis(self.0.saturating_add(span.0))
    }
}

impl ops::Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self::from_millis(self.0.saturating_sub(span.0))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().format(&Rfc3339).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Timestamp {
    type Err = time::error::Parse;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        OffsetDateTime::parse(text, &Rfc3339).map(Self::from)
    }
}

serde_as_text!(Timestamp);

impl ToSql for Timestamp {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        self.0.to_sql(assign)
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self::from_millis)
    }
}

/// A length of time, written `90s`, `5m`, `24h` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(i64);

impl Span {
    pub const MINUTE: Self = Self::seconds(60);
    pub const HOUR: Self = Self::seconds(3600);
    pub const DAY: Self = Self::seconds(86_400);

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub const fn times(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub fn whole_seconds(self) -> i64 {
        self.0 / 1000
    }

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0.unsigned_abs())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.whole_seconds() {
            seconds if seconds > 86_400 && seconds % 86_400 == 0 => {
                write!(f, "{}d", seconds / 86_400)
            }
            seconds if seconds > 0 && seconds % 3600 == 0 => write!(f, "{}h", seconds / 3600),
            seconds if seconds > 0 && seconds % 60 == 0 => write!(f, "{}m", seconds / 60),
            seconds => write!(f, "{seconds}s"),
        }
    }
}

impl FromStr for Span {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        if text
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M")
        {
            return Err(format!(
                "{text:?} could mean minutes or months; write it like \"1m\" or \"30d\""
            )
            .into());
        }
        let plain = text.trim().trim_start_matches('+').to_lowercase();
        if plain
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit.starts_with("mo") || unit.starts_with('y'))
        {
            return Err(
                format!("{text:?} has no fixed length; write it in days, like \"30d\"").into(),
            );
        }
        match humantime::parse_duration(&plain).map(|length| i64::try_from(length.as_secs())) {
            Ok(Ok(seconds @ 1..)) => Ok(Self::seconds(seconds)),
            _ => Err(format!(
                "{text:?} is not a length of time; write it like \"90s\", \"5m\", \"24h\" or \"7d\""
            )
            .into()),
        }
    }
}

serde_as_text!(Span);
