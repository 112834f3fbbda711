//! `audit list`.

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use serde_json::json;

use crate::{
    app::log::{Archive, ChangeRow, Entry, Filter, View},
    base::{
        calendar::{Clock, Edge, SystemClock, Zone, parse_when},
        terminal::{CommandResult, Failure, complain},
        text::{clean, for_terminal},
    },
    model::{Args, Receipt, Status, members},
};

#[derive(clap::Args, Default)]
pub struct FilterArgs {
    /// From this time: 2027-01-31, "2027-01-31 18:00", RFC 3339, today, or an age such as 7d
    #[arg(long, alias = "from", value_name = "WHEN")]
    since: Option<String>,
    /// Up to this time; a date includes its whole day
    #[arg(long, alias = "to", value_name = "WHEN")]
    until: Option<String>,
    #[arg(long)]
    target: Option<String>,
    #[arg(long)]
    tool: Option<String>,
    #[arg(long, ignore_case = true)]
    status: Option<Status>,
    #[arg(long)]
    client: Option<String>,
    /// The name of the passphrase, or `phone` or `client`
    #[arg(long)]
    approver: Option<String>,
}

impl FilterArgs {
    pub fn resolve(self, zone: Zone) -> Result<Filter, Failure> {
        let when = |flag: &str, text: Option<String>, edge| {
            text.map(|text| parse_when(&text, edge, zone, SystemClock.now()))
                .transpose()
                .map_err(|error| Failure::Settings(format!("{flag}: {error}")))
        };
        let Self {
            since,
            until,
            target,
            tool,
            status,
            client,
            approver,
        } = self;
        let (since, until) = (
            when("--since", since, Edge::Start)?,
            when("--until", until, Edge::End)?,
        );
        if since
            .zip(until)
            .is_some_and(|(since, until)| since >= until)
        {
            return Err(Failure::Settings(
                "--since is later than --until, so nothing could match".into(),
            ));
        }
        Ok(Filter {
            since,
            until,
            target,
            tool: tool.map(|tool| tool.to_lowercase()),
            status,
            client,
            approver,
            ..Filter::default()
        })
    }
}

#[derive(clap::Args, Default)]
pub struct List {
    #[command(flatten)]
    filters: FilterArgs,
    /// Only the newest so many
    #[arg(long, alias = "limit", value_name = "N")]
    last: Option<u32>,
    /// Only the changes that did not pass the gate
    #[arg(long, conflicts_with = "follow")]
    outside: bool,
    /// Go on, printing a change again whenever it moves
    #[arg(long, short)]
    follow: bool,
    /// One JSON object a line
    #[arg(long)]
    json: bool,
}

struct Printer<W> {
    out: W,
    zone: Zone,
    json: bool,
    count: u64,
    /// With `--follow`, the head of the log as it is being read.
    receipt: Option<Receipt>,
}

impl List {
    pub fn run(self, archive: &Archive, zone: Zone) -> CommandResult {
        let filter = Filter {
            last: self.last,
            ..self.filters.resolve(zone)?
        };
        let mut printer = Printer {
            out: BufWriter::new(io::stdout().lock()),
            zone,
            json: self.json,
            count: 0,
            receipt: None,
        };
        let listed = archive.read(|view| {
            if self.follow {
                printer.receipt = view.head()?;
            }
            let mut outside = view.outside_changes(&filter)?.into_iter().peekable();
            if !self.outside {
                view.each_change(&filter, |row| {
                    // With `--last`, skip the outside changes from before the first change that is
                    // listed.
                    let is_shown = filter.last.is_none() || printer.count > 0;
                    while let Some(entry) = outside.next_if(|entry| entry.at <= row.at) {
                        if is_shown {
                            printer.print_outside(&entry)?;
                        }
                    }
                    printer.print(&row)
                })?;
            }
            outside.try_for_each(|entry| printer.print_outside(&entry))?;
            Ok::<_, Failure>((view.head()?.map_or(0, |head| head.seq), view.counted()?))
        });
        printer.out.flush()?;
        let (mut seen, counted) = listed?.unwrap_or_default();
        if let Some(counted) = counted {
            let total: i64 = counted.attempts.iter().map(|each| each.count).sum();
            complain(format!(
                "Since {}, {total} more attempts that sent nothing were counted and not stored one by one.",
                zone.display(counted.since)
            ));
        }
        if printer.count == 0 && !self.json && !self.follow {
            complain("No changes.");
        }
        if !self.follow {
            return Ok(());
        }
        loop {
            std::thread::sleep(Duration::from_millis(250));
            archive.read(|view| printer.print_news(view, &filter, &mut seen))?;
            printer.out.flush()?;
        }
    }
}

impl<W: Write> Printer<W> {
    fn print_news(&mut self, view: &View, filter: &Filter, seen: &mut i64) -> CommandResult {
        let head = view.head()?.unwrap_or_default();
        if head.seq < *seen {
            return Err(Failure::Other(format!(
                "the log has become shorter: it had {seen} rows and now has {}",
                head.seq
            )));
        }
        self.receipt = Some(head.clone());
        let mut moved = std::collections::BTreeSet::new();
        view.each_row_after(*seen, |row| {
            let entry = row.entry()?;
            moved.extend(entry.event.change_id());
            if filter.matches_outside_change(&entry) {
                self.print_outside(&entry)
            } else {
                Ok(())
            }
        })?;
        *seen = head.seq;
        moved.into_iter().try_for_each(|id| {
            view.each_change(
                &Filter {
                    id: Some(id),
                    last: None,
                    ..filter.clone()
                },
                |row| self.print(&row),
            )
        })
    }

    fn json_line(&self, mut fields: Args) -> String {
        fields.extend(
            self.receipt
                .as_ref()
                .map(|receipt| ("receipt".into(), json!(receipt))),
        );
        serde_json::Value::from(fields).to_string()
    }

    fn print_outside(&mut self, entry: &Entry) -> CommandResult {
        self.count += 1;
        let line = match self.json {
            true => self.json_line(members(json!(entry))),
            false => format!(
                "{:>4}  {}  {:<18}  {}",
                "-",
                self.zone.display(entry.at),
                entry.event.kind(),
                entry.event.narrate(self.zone)
            ),
        };
        Ok(writeln!(self.out, "{}", for_terminal(&line))?)
    }

    fn print(&mut self, row: &ChangeRow) -> CommandResult {
        self.count += 1;
        let has_expired = row.has_expired(SystemClock.now());
        let line = if self.json {
            let mut fields = members(json!(row));
            if has_expired {
                fields.insert("expired".into(), true.into());
            }
            self.json_line(fields)
        } else {
            let client = row.client.shown();
            let approver = row
                .approver
                .as_ref()
                .map(|name| format!(", approved by {name}"))
                .unwrap_or_default();
            let (at, status, expired) = (
                self.zone.display(row.at),
                row.status.to_string(),
                if has_expired { ", expired" } else { "" },
            );
            clean_line(&format!(
                "{:>4}  {at}  {status:<18}  {}  {}  [{client}{approver}{expired}]",
                row.change_id,
                row.tool,
                clean(&row.summary, 200)
            ))
        };
        Ok(writeln!(self.out, "{}", for_terminal(&line))?)
    }
}

/// Replaces line breaks, with which a row of an unverified export could forge a line of the
/// listing.
fn clean_line(line: &str) -> String {
    line.replace('\n', " ")
}
