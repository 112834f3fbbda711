//! `tariff import`.

use std::{io::Read, path::PathBuf, sync::Arc};

use super::Invocation;
use crate::{
    app::wiring::{Hints, Imported, MAX_PRICE_FILE_BYTES, rounded},
    base::{
        calendar::{SystemClock, Timestamp},
        terminal::{CommandResult, Failure, say, tell},
        text::counted,
    },
};

#[derive(clap::Subcommand)]
pub enum TariffCommand {
    /// Read prices from ESIOS JSON or CSV, Octopus JSON, or a CSV of start and price
    Import {
        file: PathBuf,
        #[command(flatten)]
        hints: Hints,
    },
}

impl TariffCommand {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let (Self::Import { file, hints }, config) = (self, invocation.config()?);
        let refused = |why: String| {
            Failure::Other(format!("{}: {why}. Nothing was imported", file.display()))
        };
        let mut bytes = Vec::new();
        std::fs::File::open(&file)
            .and_then(|file| file.take(MAX_PRICE_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refused(error.to_string()))?;
        if bytes.len() as u64 > MAX_PRICE_FILE_BYTES {
            return Err(refused("it is larger than the limit of 64 MiB".into()));
        }
        let household = config.household(&invocation.home, Arc::new(SystemClock))?;
        let Imported {
            currency,
            intervals,
            notes,
        } = household
            .import_prices(&bytes, &hints)
            .map_err(|error| refused(error.to_string()))?;
        let zone = household.zone;

        let closed = || {
            intervals
                .iter()
                .filter(|interval| interval.end != Timestamp::MAX)
        };
        let hours = |seconds: i64| rounded(seconds as f64 / 3600.0, 2);
        let priced = closed()
            .map(|interval| interval.end.distance(interval.start).whole_seconds())
            .sum();
        let (first, last) = intervals
            .first()
            .zip(intervals.last())
            .map(|(first, last)| (first.start, last.end))
            .unwrap_or_default();
        let missing: i64 = intervals
            .iter()
            .zip(intervals.iter().skip(1))
            .map(|(a, b)| b.start.distance(a.end).whole_seconds())
            .sum();
        let (low, high) = intervals
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), interval| {
                (low.min(interval.price.0), high.max(interval.price.0))
            });
        let end = if last == Timestamp::MAX {
            "further notice".into()
        } else {
            zone.display(last)
        };
        say(format!(
            "Read {} of prices, from {} until {end}: {} to {} {currency}/kWh.",
            counted(hours(priced), "hour"),
            zone.display(first),
            rounded(low, 5),
            rounded(high, 5)
        ));
        let gaps = (missing > 0).then(|| {
            format!(
                "{} in between got no price from this file.",
                counted(hours(missing), "hour")
            )
        });
        tell(notes.into_iter().chain(gaps).collect::<Vec<_>>().join("\n"))
    }
}
