//! What the lines above a table say of its columns.

use super::{
    Hints,
    cells::{self, PriceUnit},
};
use crate::base::{calendar::Zone, error::InputError, text::quote};

const PRICE_WORDS: [&str; 7] = [
    "price", "precio", "prezzo", "preço", "preco", "value", "/kwh",
];
const START_WORDS: [&str; 7] = [
    "start", "begin", "from", "desde", "inicio", "início", "inizio",
];
const END_WORDS: [&str; 11] = [
    "to", "validto", "until", "till", "stop", "fin", "final", "hasta", "fine", "fim", "até",
];
/// Zone abbreviations that are too vague to use, since they do not say whether summer time applies,
/// or where.
const VAGUE_ZONES: [&str; 11] = [
    "cet", "cest", "mez", "mesz", "eet", "eest", "bst", "edt", "pst", "pdt", "aest",
];

/// A table's header and the title lines above it, in lower case.
pub struct Headings {
    /// One for each column; empty if there is no header.
    pub header: Vec<String>,
    titles: Vec<String>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
}

fn says_utc(text: &str) -> bool {
    words(text).any(|word| word.ends_with("utc") || word == "gmt")
}

fn is_vague_zone(text: &str) -> bool {
    let squeezed = text.replace(' ', "");
    words(text).any(|word| VAGUE_ZONES.contains(&word))
        || ["utc+", "utc-", "gmt+", "gmt-"]
            .iter()
            .any(|offset| squeezed.contains(offset))
}

fn named_zone(text: &str) -> Option<Zone> {
    let names = text
        .split(|c: char| !c.is_alphabetic() && !"/_".contains(c))
        .filter(|name| name.contains('/'));
    names
        .chain((says_utc(text) && !is_vague_zone(text)).then_some("UTC"))
        .find_map(|name| name.parse().ok())
}

pub fn is_price(heading: &str) -> bool {
    let is_named = PRICE_WORDS.iter().any(|word| heading.contains(word))
        || ["/mwh", "per kwh", "per mwh"]
            .iter()
            .any(|per| heading.contains(per))
        || words(heading).any(|word| word.ends_with("rate") || word == "rates");
    (is_named || cells::unit(heading).is_some()) && !is_for_selling(heading)
}

pub fn is_for_selling(heading: &str) -> bool {
    [
        "export", "feed-in", "feed in", "feedin", "sell", "outgoing", "excedent", "einspeis",
    ]
    .iter()
    .any(|word| heading.contains(word))
}

pub fn is_end(heading: &str) -> bool {
    words(heading)
        .any(|word| END_WORDS.contains(&word) || word.starts_with("end") || word.ends_with("end"))
        && !START_WORDS.iter().any(|word| heading.contains(word))
}

impl Headings {
    /// Splits the lines above the data into titles and a header. The last line is the header,
    /// unless it has only a first cell, as a title does.
    pub fn of<'a>(lines: impl Iterator<Item = &'a [String]>) -> Self {
        let mut lines: Vec<Vec<String>> = lines
            .map(|cells| {
                cells
                    .iter()
                    .map(|cell| cells::in_lower_case(cell))
                    .collect()
            })
            .collect();
        let has_columns = |line: &mut Vec<String>| line.iter().skip(1).any(|cell| !cell.is_empty());
        let mut header = lines.pop_if(has_columns).unwrap_or_default();
        // A last line whose first cell is empty is a row of units, since the time column has no
        // unit. Join it to the header above it.
        if header.first().is_some_and(String::is_empty)
            && let Some(names) = lines.pop_if(has_columns)
        {
            let units = header
                .iter()
                .map(String::as_str)
                .chain(std::iter::repeat(""));
            header = names
                .iter()
                .zip(units)
                .map(|(name, unit)| format!("{name} {unit}").trim().into())
                .collect();
        }
        Self {
            header,
            titles: lines.iter().map(|cells| cells.join(" ")).collect(),
        }
    }

    pub fn over(&self, column: usize) -> &str {
        self.header.get(column).map_or("", String::as_str)
    }

    /// The unit of a column's prices. A title is consulted only if the heading has no part of a
    /// unit, since the title may be about another column.
    pub fn unit(&self, column: usize) -> Result<PriceUnit, InputError> {
        let (heading, titles) = (self.over(column), self.titles.join(" "));
        let (unit, fault) = match cells::has_part_of_unit(heading) {
            true => (
                cells::unit(heading),
                format!(
                    "the heading {} gives only part of a unit, or one that is not clear",
                    quote(heading)
                ),
            ),
            false if titles.contains("kwh") && titles.contains("mwh") => {
                (None, "its title names two units".into())
            }
            false => (
                self.titles
                    .iter()
                    .rev()
                    .find_map(|title| cells::unit(title)),
                "it does not say its unit".into(),
            ),
        };
        Ok(unit.ok_or_else(|| {
            format!("{fault}. Put the unit in the price's heading, as in \"price (EUR/kWh)\", or give --unit EUR/kWh, EUR/MWh, c€/kWh or p/kWh")
        })?)
    }

    /// The zone of a column's times that have no offset.
    pub fn zone(&self, heading: &str, hints: &Hints, otherwise: Zone) -> Result<Zone, InputError> {
        // A zone in a title is not trusted, since it may only describe when the file was exported.
        // If it could differ from the default, the owner must give the zone.
        let in_title = self.titles.iter().find(|title| {
            is_vague_zone(title)
                || named_zone(title).is_some_and(|zone| zone.to_string() != otherwise.to_string())
        });
        let doubt = is_vague_zone(heading)
            .then_some(heading)
            .or(in_title.map(String::as_str));
        match (named_zone(heading), if hints.timezone.is_none() { doubt } else { None }) {
            (Some(zone), _) => Ok(zone),
            (None, Some(text)) => Err(format!(
                "{} leaves the zone of its times in doubt; give --timezone, such as UTC or Europe/Madrid",
                quote(text.trim())
            )
            .into()),
            (None, None) => Ok(otherwise),
        }
    }
}
