//! A charger's replies, with all that could identify its owner taken out, for a bug report.

use serde_json::{Value, json};

use super::{
    link::Link,
    replies::{PATHS, ZONE_PATH},
};
use crate::{base::redact::MARK, model::Args, targets::charging::ReadOptions};

/// Only text under these names is kept. Any other could be a serial, an address, a card or a
/// password.
const HARMLESS: [&str; 8] = [
    "model",
    "name",
    "fwv",
    "hwv",
    "fwv_pot",
    "hwv_pot",
    "fwv_cortex",
    "rst_reason",
];
/// The names of the numbers that would reveal where the house is.
const PLACE: [&str; 5] = ["lat", "lon", "lng", "latitude", "longitude"];

pub fn record(link: &Link, options: ReadOptions) -> Args {
    let reply = |path| match link.get_any(path, options) {
        Ok(reply) => anonymised("", reply),
        Err(error) => json!({"error": error.cause.to_string()}),
    };
    PATHS
        .iter()
        .copied()
        .chain([ZONE_PATH])
        .map(|path| (path.to_owned(), reply(path)))
        .collect()
}

fn anonymised(name: &str, value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .map(|(name, member)| (name.clone(), anonymised(&name, member)))
            .collect(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| anonymised(name, item))
            .collect(),
        Value::String(text) if name == "body" => text
            .lines()
            .zip(0..)
            .map(|(line, day)| anonymised_row(line, day))
            .collect::<Vec<_>>()
            .join("\n")
            .into(),
        // The first five characters name the model; the rest repeat the MAC.
        Value::String(text) if name == "serial" => {
            format!("{}00000000", text.chars().take(5).collect::<String>()).into()
        }
        Value::String(text) if !text.is_empty() && !HARMLESS.contains(&name) => MARK.into(),
        Value::Number(_)
            if PLACE.contains(&name.to_lowercase().as_str())
                || name == "user"
                || crate::base::redact::is_secret_name(name) =>
        {
            MARK.into()
        }
        other => other,
    }
}

/// Anonymises a history row. It keeps the row's shape and energy, but replaces the card, and the
/// times, which show when somebody was at home.
fn anonymised_row(line: &str, day: i64) -> String {
    let columns: Vec<&str> = line.split(',').collect();
    let start = columns
        .first()
        .and_then(|start| start.parse::<i64>().ok())
        .unwrap_or(0);
    let is_word = |text: &str| {
        text.len() < 12
            && text
                .bytes()
                .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
    };
    let column = |(index, text): (usize, &&str)| match (index, text.parse::<i64>()) {
        _ if text.is_empty() => String::new(),
        (7 | 11, _) => "card".into(),
        (0 | 6 | 10, Ok(epoch)) => epoch
            .saturating_sub(start)
            .saturating_add(946_684_800 + day * 86_400)
            .to_string(),
        (3 | 8 | 12, _) if columns.len() == 18 && is_word(text) => (*text).into(),
        (_, Ok(number)) if columns.len() == 18 => number.to_string(),
        _ => "x".into(),
    };
    columns
        .iter()
        .enumerate()
        .map(column)
        .collect::<Vec<_>>()
        .join(",")
}
