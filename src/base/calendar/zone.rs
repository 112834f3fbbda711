use std::{fmt, ops::Range, str::FromStr};

use time::{Date, OffsetDateTime, UtcOffset, format_description::well_known::Rfc3339};

use super::{Span, TimeOfDay, Timestamp, serde_as_text};
use crate::base::{
    error::InputError,
    text::{quote, suggestion},
};

/// An IANA time zone, from the data built into the binary.
#[derive(Clone, Copy, Debug)]
pub struct Zone {
    name: &'static str,
    rules: tz::TimeZoneRef<'static>,
}

impl Zone {
    pub const UTC: Self = Self {
        name: "UTC",
        rules: tz::TimeZoneRef::utc(),
    };

    /// As [`Self::of_environment`], but falls back to the system's zone if TZ is invalid.
    pub fn of_this_machine() -> Self {
        Self::of_environment().unwrap_or_else(|_| Self::of_system())
    }

    /// The zone that TZ names, as a name, a path or a POSIX rule. Without TZ, it is the system's.
    pub fn of_environment() -> Result<Self, InputError> {
        let given = std::env::var_os("TZ")
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let given = given.trim().trim_start_matches(':');
        if given.is_empty() || given == "/etc/localtime" {
            return Ok(Self::of_system());
        }
        let name = given
            .rsplit_once("zoneinfo/")
            .map_or(given, |(_, name)| name);
        Ok(name
            .parse()
            .or_else(|why| Self::with_rule(given).ok_or(format!("TZ: {why}")))?)
    }

    /// Finds a zone with this POSIX rule. Many zones share a rule, so the system's zone is
    /// preferred, then UTC, then a zone that is not named after a city.
    pub fn with_rule(rule: &str) -> Option<Self> {
        let named = tzdb::TZ_NAMES
            .iter()
            .filter_map(|name| name.parse::<Self>().ok());
        let mut zones = [Self::of_system(), Self::UTC]
            .into_iter()
            .chain(named.clone().filter(|zone| !zone.name.contains('/')))
            .chain(named);
        zones.find(|zone| zone.posix_rule() == Some(rule))
    }

    fn of_system() -> Self {
        iana_time_zone::get_timezone()
            .ok()
            .and_then(|name| name.parse().ok())
            .unwrap_or(Self::UTC)
    }

    fn offset(self, at: Timestamp) -> UtcOffset {
        let seconds = self
            .rules
            .find_local_time_type(at.seconds())
            .map_or(0, |local| local.ut_offset());
        UtcOffset::from_whole_seconds(seconds).unwrap_or(UtcOffset::UTC)
    }

    /// The second at which the clocks change, in a period that is too short for them to change back.
    pub fn change_within(self, period: Range<Timestamp>) -> Option<Timestamp> {
        let offset = |second| self.offset(Timestamp::from_seconds(second));
        let (mut before, mut after) = (period.start.seconds(), period.end.seconds());
        let first = offset(before);
        if first == offset(after) {
            return None;
        }
        while after - before > 1 {
            let middle = before.midpoint(after);
            *(if offset(middle) == first {
                &mut before
            } else {
                &mut after
            }) = middle;
        }
        Some(Timestamp::from_seconds(after))
    }

    pub fn is_summer(self, at: Timestamp) -> bool {
        self.rules
            .find_local_time_type(at.seconds())
            .is_ok_and(|local| local.is_dst())
    }

    pub fn local(self, at: Timestamp) -> OffsetDateTime {
        at.utc().to_offset(self.offset(at))
    }

    pub fn time_of_day(self, at: Timestamp) -> TimeOfDay {
        let local = self.local(at);
        TimeOfDay::wrapping(u16::from(local.hour()) * 60 + u16::from(local.minute()))
    }

    /// Every instant at which clocks here show this time: none in a skipped hour, two in a repeated
    /// one.
    pub fn instants(self, date: Date, time: TimeOfDay) -> Vec<Timestamp> {
        let naive = Timestamp::from(date.midnight().assume_utc())
            + Span::MINUTE.times(time.minutes().into());
        let mut found: Vec<Timestamp> = [naive - Span::DAY, naive + Span::DAY]
            .into_iter()
            .map(|near| naive - Span::seconds(self.offset(near).whole_seconds().into()))
            .filter(|at| self.time_of_day(*at) == time)
            .collect();
        found.dedup();
        found
    }

    pub fn start_of(self, date: Date) -> Timestamp {
        // A few zones skip midnight itself when summer time begins.
        let first = |minutes| {
            self.instants(date, TimeOfDay::wrapping(minutes))
                .first()
                .copied()
        };
        first(0)
            .or_else(|| first(60))
            .unwrap_or_else(|| date.midnight().assume_utc().into())
    }

    /// RFC 3339 to the second, with this zone's offset.
    pub fn rfc3339(self, at: Timestamp) -> String {
        self.local(Timestamp::from_seconds(at.seconds()))
            .format(&Rfc3339)
            .unwrap_or_else(|_| at.to_string())
    }

    /// Formats an instant for people, as `2027-01-02 13:05`.
    pub fn display(self, at: Timestamp) -> String {
        format!("{} {}", self.local(at).date(), self.time_of_day(at))
    }

    /// An instant as a person would say it at `now`, such as `07:30 tomorrow`.
    pub fn spoken(self, at: Timestamp, now: Timestamp) -> String {
        let (date, time) = (self.local(at).date(), self.time_of_day(at));
        match (date - self.local(now).date()).whole_days() {
            -1 => format!("{time} yesterday"),
            0 => format!("{time} today"),
            1 => format!("{time} tomorrow"),
            2..=6 => format!("{time} on {}", date.weekday()),
            _ => format!(
                "{time} on {} {} {}",
                date.weekday(),
                date.day(),
                date.month()
            ),
        }
    }

    /// Formats an instant to the second, as `2027-01-02 13:05:09`.
    pub fn display_seconds(self, at: Timestamp) -> String {
        format!("{}:{:02}", self.display(at), self.local(at).second())
    }

    /// The POSIX rule that a TZif file ends with, such as `CET-1CEST,M3.5.0,M10.5.0/3`.
    pub fn posix_rule(self) -> Option<&'static str> {
        let footer = tzdb::raw_tz_by_name(self.name)?
            .rsplit(|byte| *byte == b'\n')
            .nth(1)?;
        str::from_utf8(footer).ok()
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl FromStr for Zone {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let found = tzdb::normalize_name(text.trim()).zip(tzdb::tz_by_name(text.trim()));
        Ok(found
            .map(|(name, rules)| Self { name, rules })
            .ok_or_else(|| {
                let hint = suggestion(text, tzdb::TZ_NAMES.iter().copied());
                format!(
                    "{} is not a time zone name like \"Europe/Madrid\"{hint}",
                    quote(text)
                )
            })?)
    }
}

serde_as_text!(Zone);
