//! Reduces price files to intervals with a price per kWh. Anything ambiguous is reported as an
//! error, and never guessed.

mod cells;
mod headings;
mod json;
mod table;

use std::collections::HashMap;

use super::{Interval, Price};
use crate::base::{
    calendar::{Span, Timestamp, Zone},
    error::InputError,
};

pub const MAX_BYTES: u64 = 64 * 1024 * 1024;

/// What the owner says of a file, where the file does not.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Hints {
    /// The prices' unit, such as EUR/kWh, EUR/MWh, c€/kWh or p/kWh
    #[arg(long)]
    pub unit: Option<String>,
    /// How to read a date like 01/02/2027
    #[arg(long)]
    pub date_order: Option<DateOrder>,
    /// The zone of times that have no offset [default: the household's]
    #[arg(long)]
    pub timezone: Option<Zone>,
    /// Which of the zones in an ESIOS file [default: mainland, or canaries if the household is there]
    #[arg(long)]
    pub region: Option<Region>,
    /// Which rate, where an Octopus file has one for each way of paying, such as DIRECT_DEBIT
    #[arg(long)]
    pub payment_method: Option<String>,
    /// The heading of the price's column, where there are several
    #[arg(long)]
    pub column: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// Each is ESIOS's own number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Region {
    Mainland = 8741,
    Canaries = 8742,
    Balearics = 8743,
    Ceuta = 8744,
    Melilla = 8745,
}

impl Region {
    /// Corrects an ESIOS time for this region. ESIOS gives the Canaries the mainland's times,
    /// although their prices follow the local clock, which is an hour behind.
    fn local(self, at: Timestamp) -> Timestamp {
        if self == Self::Canaries {
            at + Span::HOUR
        } else {
            at
        }
    }
}

#[derive(Debug, Default)]
pub struct Imported {
    pub currency: String,
    /// In order, and not overlapping.
    pub intervals: Vec<Interval>,
    /// What the file is, and whatever else the owner should know of it.
    pub notes: Vec<String>,
}

/// A price as the file gives it. Without a price, its time is left unknown.
struct Quote {
    start: Timestamp,
    end: Option<Timestamp>,
    price: Option<f64>,
}

pub fn read(bytes: &[u8], hints: &Hints, household: Zone) -> Result<Imported, InputError> {
    let text = str::from_utf8(bytes)
        .map_err(|_| "it is not UTF-8 text; in a spreadsheet, save it as \"CSV UTF-8\"")?
        .trim_start_matches('\u{feff}');
    let region = hints
        .region
        .unwrap_or(if household.to_string() == "Atlantic/Canary" {
            Region::Canaries
        } else {
            Region::Mainland
        });
    let zone = hints.timezone.unwrap_or(household);
    let mut imported = Imported::default();
    let quotes = if text.trim_start().starts_with(['{', '[']) {
        json::read(text, hints, region, &mut imported)?
    } else {
        table::read(text, hints, region, zone, &mut imported)?
    };
    let unpriced = quotes.iter().filter(|quote| quote.price.is_none()).count();
    imported.notes.extend((unpriced > 0).then(|| {
        format!(
            "{} without a price, left unknown.",
            crate::base::text::counted(unpriced, "row")
        )
    }));
    imported.intervals = intervals(quotes, zone)?;
    if imported.intervals.is_empty() {
        Err("it holds no price".into())
    } else {
        Ok(imported)
    }
}

/// Turns quotes into intervals. A row with no end lasts as long as the shortest step between rows
/// on its day, so that a missing row stays a gap.
fn intervals(mut quotes: Vec<Quote>, zone: Zone) -> Result<Vec<Interval>, InputError> {
    quotes.sort_by_key(|quote| quote.start);
    quotes.dedup_by(|a, b| (a.start, a.price) == (b.start, b.price));
    let mut steps = HashMap::<time::Date, Span>::new();
    for (quote, next) in quotes.iter().zip(quotes.iter().skip(1)) {
        if quote.start == next.start {
            return Err(format!(
                "it has two different prices for {}",
                zone.rfc3339(quote.start)
            )
            .into());
        }
        let step = next.start.distance(quote.start);
        steps
            .entry(zone.local(quote.start).date())
            .and_modify(|least| *least = step.min(*least))
            .or_insert(step);
    }
    let shortest = steps
        .values()
        .copied()
        .min()
        .filter(|step| *step <= Span::HOUR);
    let nexts = quotes
        .iter()
        .skip(1)
        .map(|next| next.start)
        .chain([Timestamp::MAX]);
    let interval = |(quote, next): (&Quote, Timestamp), price: f64| {
        let step = || {
            steps
                .get(&zone.local(quote.start).date())
                .copied()
                .filter(|step| *step <= Span::HOUR)
                .or(shortest)
        };
        let end = quote.end.or_else(|| Some(quote.start + step()?)).ok_or("no two rows are within an hour of each other, so how long a price holds is not clear; add a column with its end")?;
        if end <= quote.start {
            return Err(format!(
                "the price for {} ends before it starts",
                zone.rfc3339(quote.start)
            )
            .into());
        }
        if quote
            .end
            .is_some_and(|end| end > next && end != Timestamp::MAX)
        {
            return Err(format!(
                "two rows overlap from {}, so the price there is not clear",
                zone.rfc3339(next)
            )
            .into());
        }
        Ok(Interval {
            start: quote.start,
            end: end.min(next),
            price: Price::try_from(price)?,
        })
    };
    quotes
        .iter()
        .zip(nexts)
        .filter_map(|pair| Some(interval(pair, pair.0.price?)))
        .collect()
}
