//! Dates and times as people type them. The year comes first, since 01/02 could be either.

use time::{Date, Month};

use super::{Span, TimeOfDay, Timestamp, Zone};
use crate::base::{error::InputError, text::quote};

pub fn parse_date(text: &str) -> Result<Date, InputError> {
    let date = || match text
        .trim()
        .split(['-', '/', '.'])
        .collect::<Vec<_>>()
        .as_slice()
    {
        [year, month, day] if year.len() == 4 => {
            let year = year
                .parse()
                .ok()
                .filter(|year| (1970..9000).contains(year))?;
            Date::from_calendar_date(
                year,
                Month::try_from(month.parse::<u8>().ok()?).ok()?,
                day.parse().ok()?,
            )
            .ok()
        }
        _ => None,
    };
    Ok(date().ok_or_else(|| {
        format!(
            "{} is not a date. Write the year first, as in 2027-01-31",
            quote(text)
        )
    })?)
}

/// Whether a day, month or year given without a time stands for its start or for its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

/// Parses an instant: RFC 3339, a date with or without a time, a month, a year, `today`, or an age
/// such as `7d`.
pub fn parse_when(
    text: &str,
    edge: Edge,
    zone: Zone,
    now: Timestamp,
) -> Result<Timestamp, InputError> {
    let text = text.trim();
    if let Ok(at) = text
        .parse()
        .or_else(|_| text.parse::<Span>().map(|age| now - age))
    {
        return Ok(at);
    }
    let (day, time) = text
        .split_once([' ', 'T'])
        .filter(|(day, _)| !day.is_empty())
        .map_or((text, None), |(day, time)| (day, Some(time)));
    let today = zone.local(now).date();
    let (first, days) = match (
        day.to_lowercase().as_str(),
        parse_date(&format!("{day}-1")),
        parse_date(&format!("{day}-1-1")),
    ) {
        ("today", ..) => (today, 1),
        ("yesterday", ..) => (today.previous_day().unwrap_or(today), 1),
        ("tomorrow", ..) => (today.next_day().unwrap_or(today), 1),
        (_, Ok(month), _) => (month, month.month().length(month.year()).into()),
        (_, _, Ok(year)) => (year, time::util::days_in_year(year.year())),
        _ => (parse_date(day)?, 1),
    };
    match time.map(str::parse::<TimeOfDay>).transpose()? {
        Some(time) => Ok(zone
            .instants(first, time)
            .first()
            .copied()
            .ok_or_else(|| format!("the clocks skip {time} on {first}"))?),
        None => Ok(zone.start_of(first.saturating_add(time::Duration::days(
            if edge == Edge::End { days.into() } else { 0 },
        )))),
    }
}

/// Parses an instant in the future. A bare time of day means the next time that clocks show it;
/// anything else needs both a date and a time.
pub fn parse_coming(text: &str, zone: Zone, now: Timestamp) -> Result<Timestamp, InputError> {
    let at = match text.parse::<TimeOfDay>() {
        Ok(time) => {
            let dates =
                std::iter::successors(Some(zone.local(now).date()), |date| date.next_day()).take(3);
            dates
                .flat_map(|date| zone.instants(date, time))
                .find(|at| *at > now)
                .unwrap_or(now)
        }
        Err(why) if !text.trim().contains([' ', 'T']) => return Err(why),
        Err(_) => parse_when(text, Edge::Start, zone, now)?,
    };
    if at > now {
        Ok(at)
    } else {
        Err(format!("{} is in the past", zone.display(at)).into())
    }
}
