//! Days of the week, as people write them.

use std::{fmt, str::FromStr};

use serde::Deserialize;
use time::Date;

use super::schedule::{Days, Weekday};
use crate::base::{
    calendar::WEEKDAYS,
    error::InputError,
    text::{list, quote},
};

/// Some days of the week, and at least one. By default it is all seven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Week(Days);

impl Week {
    pub fn includes(self, date: Date) -> bool {
        self.0.include(date)
    }

    /// Such as "every day", or "on mon, tue".
    pub fn in_words(self) -> String {
        self.0.to_string()
    }

    pub fn names(self) -> Vec<String> {
        self.0.weekdays().iter().map(Weekday::to_string).collect()
    }
}

/// A day's place in the week, from 0 for Monday. Two letters are enough to tell the days apart.
fn place_of(name: &str) -> Option<usize> {
    let stem = name.strip_suffix("days").unwrap_or(name);
    WEEKDAYS
        .iter()
        .position(|day| stem.len() >= 2 && day.starts_with(stem))
}

/// The first and last day that one word stands for.
fn span_of(word: &str) -> Option<(usize, usize)> {
    match word {
        "all" | "daily" | "everyday" => Some((0, 6)),
        "weekday" | "weekdays" => Some((0, 4)),
        "weekend" | "weekends" => Some((5, 6)),
        _ => {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            place_of(first).zip(place_of(last))
        }
    }
}

impl FromStr for Week {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let spellings = [
            ("every day", "all"),
            (" and ", ","),
            (" to ", "-"),
            ("–", "-"),
            (" - ", "-"),
        ];
        let plain = spellings
            .into_iter()
            .fold(text.to_lowercase(), |text, (from, to)| {
                text.replace(from, to)
            });
        let (week, mut days) = (Days::default().weekdays(), Vec::new());
        for word in plain.split([',', ';', ' ']).filter(|word| !word.is_empty()) {
            let (first, last) = span_of(word).ok_or_else(|| {
                format!(
                    "{} is not a day of the week; write the days like \"mon-fri\", \"mon, wed\" or \"all\"",
                    quote(word)
                )
            })?;
            let count = (last + 7 - first) % 7 + 1;
            days.extend(week.iter().cycle().skip(first).take(count));
        }
        if days.is_empty() {
            return Err("name at least one day of the week".into());
        }
        Ok(Self(Days::on(&days)))
    }
}

impl TryFrom<toml::Value> for Week {
    type Error = InputError;

    fn try_from(value: toml::Value) -> Result<Self, InputError> {
        let names: Option<Vec<&str>> = match &value {
            toml::Value::Array(items) => items.iter().map(toml::Value::as_str).collect(),
            other => other.as_str().map(|text| vec![text]),
        };
        list(names.ok_or("write the days by name, like [\"mon\", \"tue\"]")?).parse()
    }
}

impl fmt::Display for Week {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.are_all() {
            f.write_str("all")
        } else {
            f.write_str(&list(self.names()))
        }
    }
}
