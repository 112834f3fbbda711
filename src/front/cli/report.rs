//! `report`: energy and cost, as a chart or CSV.

use super::{Invocation, invocation::command_line};
use crate::{
    app::wiring::{Coverage, GroupBy, Summarize, Summary, SummaryLine},
    base::{
        terminal::{CommandResult, Failure, complain, say},
        text::{csv_cell, csv_writer},
    },
};

const BAR_WIDTH: f64 = 24.0;

#[derive(clap::Args)]
pub struct ReportArgs {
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

impl ReportArgs {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let args = Summarize {
            charger: self.charger,
            from: self.from,
            to: self.to,
            group_by: Some(self.group_by),
        };
        let summary = invocation
            .app_without_policy()?
            .summary(&command_line(), &args)?;
        let covered = summary
            .coverage
            .iter()
            .filter_map(|(name, covered)| match covered {
                Coverage::Rows {
                    from: Some(from),
                    to: Some(to),
                    ..
                } => Some(format!("{name} has rows from {from} to {to}.")),
                _ => None,
            });
        let notes: Vec<String> = covered.chain(summary.notes.iter().cloned()).collect();
        if self.csv || self.decimal_comma {
            write_csv(&summary, self.decimal_comma)?;
            notes.iter().for_each(complain);
        } else {
            say(format!("{}\n\n{}", chart(&summary), notes.join("\n")));
        }
        if summary.coverage.values().any(Coverage::is_unread) {
            Err(Failure::Told)
        } else {
            Ok(())
        }
    }
}

fn chart(summary: &Summary) -> String {
    let most = summary
        .groups
        .iter()
        .map(|line| line.energy_kwh)
        .fold(0.001, f64::max);
    let width = summary
        .groups
        .iter()
        .map(|line| line.group.chars().count())
        .fold(8, usize::max);
    let row = |line: &SummaryLine, has_bar: bool| {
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
        let average = line.average_duration_min.map_or_else(
            || "-".into(),
            |minutes| format!("{}h{:02}", minutes / 60, minutes % 60),
        );
        let bar = "█".repeat(if has_bar {
            (line.energy_kwh / most * BAR_WIDTH).ceil() as usize
        } else {
            0
        });
        format!(
            "{:<width$} {:>9.1} {:>9} {average:>8} {cost:>10}  {bar}",
            line.group, line.energy_kwh, line.sessions
        )
        .trim_end()
        .to_owned()
    };
    let heading = format!(
        "{:<width$} {:>9} {:>9} {:>8} {:>10}",
        summary.group_by.to_string(),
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

fn write_csv(summary: &Summary, decimal_comma: bool) -> CommandResult {
    let mut table = csv_writer(
        std::io::stdout().lock(),
        if decimal_comma { b';' } else { b',' },
    )?;
    let number = |number: f64, places: usize| {
        format!("{number:.places$}").replace('.', if decimal_comma { "," } else { "." })
    };
    table.write_record([
        &summary.group_by.to_string(),
        "energyKWh",
        "sessions",
        "averageDurationMin",
        "cost",
        "currency",
        "costIsEstimate",
        "unpricedKWh",
    ])?;
    for line in summary.groups.iter().chain([&summary.total]) {
        let (minutes, cost) = (
            line.average_duration_min.map(|minutes| minutes.to_string()),
            line.cost.map(|cost| number(cost, 2)),
        );
        let [minutes, cost, currency] =
            [minutes, cost, summary.currency.clone()].map(Option::unwrap_or_default);
        let (estimate, unpriced) = (
            line.cost_is_estimate.to_string(),
            number(line.unpriced_kwh, 3),
        );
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
