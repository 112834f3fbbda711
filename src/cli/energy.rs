//! `report` and `tariff import`.

use std::{io::Read, path::PathBuf};

use super::{
    Context, Failure, Outcome,
    terminal::{complain, say, tell},
};
use crate::{
    calendar::{Deadline, Timestamp},
    energy::{
        import::{self, Hints},
        rounded,
        summary::{GroupBy, Line},
    },
    ledger::Ledger,
    text::{counted, csv_cell, csv_writer},
    viaris::{Summary, Visit, tools::Summarize},
};

const BAR_WIDTH: f64 = 24.0;

#[derive(clap::Args)]
pub struct Report {
    /// The first day, month or year: 2027-01-15, 2027-01, 2027
    #[arg(long)]
    from: Option<String>,
    /// The last, which is included
    #[arg(long)]
    to: Option<String>,
    #[arg(long, alias = "by", default_value = "month", ignore_case = true)]
    group_by: GroupBy,
    #[arg(long)]
    charger: Option<String>,
    /// Print CSV in place of the chart
    #[arg(long)]
    csv: bool,
    /// CSV with semicolons and decimal commas, as spreadsheets in most of Europe expect
    #[arg(long)]
    decimal_comma: bool,
}

impl Report {
    pub fn run(self, context: &Context) -> Outcome {
        let args = Summarize { charger: self.charger, from: self.from, to: self.to, group_by: Some(self.group_by) };
        let summary = context
            .app_without_policy()?
            .fleet
            .summary(&args, Visit::now(Deadline::for_call()))
            .map_err(Failure::Settings)?;
        let covered = summary.coverage.iter().filter_map(|(name, covered)| {
            Some(format!(
                "{name} has rows from {} to {}.",
                covered.get("from")?.as_str()?,
                covered.get("to")?.as_str()?
            ))
        });
        let notes: Vec<String> = covered.chain(summary.notes.iter().cloned()).collect();
        if self.csv || self.decimal_comma {
            write_csv(&summary, self.decimal_comma)?;
            notes.iter().for_each(complain);
        } else {
            say(format!("{}\n\n{}", chart(&summary), notes.join("\n")));
        }
        if summary.coverage.values().any(|covered| covered.get("error").is_some()) {
            Err(Failure::Told)
        } else {
            Ok(())
        }
    }
}

fn chart(summary: &Summary) -> String {
    let most = summary.groups.iter().map(|line| line.energy_kwh).fold(0.001, f64::max);
    let width = summary.groups.iter().map(|line| line.group.chars().count()).fold(8, usize::max);
    let row = |line: &Line, has_bar: bool| {
        let cost = line.cost.map_or_else(
            || "-".into(),
            |cost| {
                format!(
                    "{}{cost:.2}{}",
                    if line.cost_is_estimate { "~" } else { "" },
                    if line.unpriced_kwh > 0.0 { "+" } else { "" }
                )
            },
        );
        let average = line
            .average_duration_min
            .map_or_else(|| "-".into(), |minutes| format!("{}h{:02}", minutes / 60, minutes % 60));
        let bar = "█".repeat(if has_bar { (line.energy_kwh / most * BAR_WIDTH).ceil() as usize } else { 0 });
        format!("{:<width$} {:>9.1} {:>9} {average:>8} {cost:>10}  {bar}", line.group, line.energy_kwh, line.sessions)
            .trim_end()
            .to_owned()
    };
    let heading = format!(
        "{:<width$} {:>9} {:>9} {:>8} {:>10}",
        summary.by.to_string(),
        "kWh",
        "sessions",
        "average",
        summary.currency.as_deref().unwrap_or("cost")
    );
    [heading]
        .into_iter()
        .chain(summary.groups.iter().map(|line| row(line, true)))
        .chain([row(&summary.total, false)])
        .collect::<Vec<_>>()
        .join("\n")
}

fn write_csv(summary: &Summary, decimal_comma: bool) -> Outcome {
    let mut table = csv_writer(std::io::stdout().lock(), if decimal_comma { b';' } else { b',' })?;
    let number =
        |number: f64, places: usize| format!("{number:.places$}").replace('.', if decimal_comma { "," } else { "." });
    table.write_record([
        &summary.by.to_string(),
        "energyKWh",
        "sessions",
        "averageDurationMin",
        "cost",
        "currency",
        "costIsEstimate",
        "unpricedKWh",
    ])?;
    for line in summary.groups.iter().chain([&summary.total]) {
        let (minutes, cost) =
            (line.average_duration_min.map(|minutes| minutes.to_string()), line.cost.map(|cost| number(cost, 2)));
        let [minutes, cost, currency] = [minutes, cost, summary.currency.clone()].map(Option::unwrap_or_default);
        let (estimate, unpriced) = (line.cost_is_estimate.to_string(), number(line.unpriced_kwh, 3));
        table.write_record([
            csv_cell(&line.group),
            number(line.energy_kwh, 3),
            line.sessions.to_string(),
            minutes,
            cost,
            currency,
            estimate,
            unpriced,
        ])?;
    }
    Ok(table.flush()?)
}

#[derive(clap::Subcommand)]
pub enum Tariff {
    /// Read prices from ESIOS JSON or CSV, Octopus JSON, or a CSV of start and price
    Import {
        file: PathBuf,
        #[command(flatten)]
        hints: Hints,
    },
}

impl Tariff {
    pub fn run(self, context: &Context) -> Outcome {
        let (Self::Import { file, hints }, config) = (self, context.config()?);
        let refused = |why: String| Failure::Other(format!("{}: {why}. Nothing was imported", file.display()));
        let mut bytes = Vec::new();
        std::fs::File::open(&file)
            .and_then(|file| file.take(import::MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refused(error.to_string()))?;
        if bytes.len() as u64 > import::MAX_BYTES {
            return Err(refused("it is larger than the limit of 64 MiB".into()));
        }
        let (zone, ledger) = (config.zone(), Ledger::at(context.home.history()));
        let import::Imported { currency, intervals, notes } = import::read(&bytes, &hints, zone).map_err(refused)?;
        let earlier = ledger.prices(Timestamp::MAX..Timestamp::MAX).map_err(|error| refused(error.to_string()))?.0;
        let of_tariffs = config.tariffs().map_err(Failure::Settings)?.into_iter().map(|tariff| tariff.currency);
        if let Some(other) = of_tariffs.chain(earlier).find(|other| *other != currency) {
            return Err(refused(format!("its prices are in {currency}, and the household's in {other}")));
        }
        ledger.import(&currency, &intervals).map_err(|error| refused(error.to_string()))?;

        let closed = || intervals.iter().filter(|interval| interval.end != Timestamp::MAX);
        let hours = |seconds: i64| rounded(seconds as f64 / 3600.0, 2);
        let priced = closed().map(|interval| interval.end.distance(interval.start).whole_seconds()).sum();
        let (first, last) =
            intervals.first().zip(intervals.last()).map(|(first, last)| (first.start, last.end)).unwrap_or_default();
        let missing: i64 =
            intervals.iter().zip(intervals.iter().skip(1)).map(|(a, b)| b.start.distance(a.end).whole_seconds()).sum();
        let (low, high) = intervals.iter().fold((f64::MAX, f64::MIN), |(low, high), interval| {
            (low.min(interval.price.0), high.max(interval.price.0))
        });
        let end = if last == Timestamp::MAX { "further notice".into() } else { zone.display(last) };
        say(format!(
            "Read {} of prices, from {} until {end}: {} to {} {currency}/kWh.",
            counted(hours(priced), "hour"),
            zone.display(first),
            rounded(low, 5),
            rounded(high, 5)
        ));
        let gaps = (missing > 0)
            .then(|| format!("{} in between got no price from this file.", counted(hours(missing), "hour")));
        tell(notes.into_iter().chain(gaps).collect::<Vec<_>>().join("\n"))
    }
}
