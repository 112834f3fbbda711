//! `audit show` and `audit stats`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::list::FilterArgs;
use crate::{
    app::log::{Archive, LogError},
    base::{
        calendar::Zone,
        terminal::{CommandResult, Failure, tell},
        text::{clean, counted},
    },
    model::ChangeId,
};

#[derive(clap::Args)]
pub struct Show {
    id: i64,
    /// The events as they are stored, and the policies' texts
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self, archive: &Archive, zone: Zone) -> CommandResult {
        let id = ChangeId(self.id);
        let found = archive.read(|view| {
            view.story(id)?
                .map(|story| {
                    Ok::<_, LogError>((story, view.entries_of(id)?, view.policies_of(id)?))
                })
                .transpose()
        })?;
        let (story, entries, policies) = found
            .flatten()
            .ok_or_else(|| Failure::Other(format!("there is no change {id} in this log")))?;
        if self.json {
            let events: Value = entries.iter().map(|(entry, _)| json!(entry)).collect();
            return tell(format!(
                "{:#}",
                json!({"changeId": id, "status": story.status, "receipt": story.receipt, "events": events, "policies": policies})
            ));
        }
        let mut lines = vec![format!(
            "Change {id} is {}: {}\n",
            story.status,
            clean(story.attempt.summary(), 2000)
        )];
        lines.extend(entries.iter().map(|(entry, _)| {
            format!(
                "row {}  {}  {}\n    {}",
                entry.seq,
                zone.rfc3339(entry.at),
                entry.event.kind(),
                entry.event.narrate(zone)
            )
        }));
        lines.push(format!("\nReceipt {}", story.receipt));
        for (hash, text) in policies {
            lines.push(format!("\nThe policy in force, {}:", clean(&hash, 64)));
            lines.extend(
                text.trim_start_matches('\u{feff}')
                    .lines()
                    .map(|line| format!("  | {line}")),
            );
        }
        tell(lines.join("\n"))
    }
}

#[derive(clap::Args)]
pub struct Stats {
    #[command(flatten)]
    filters: FilterArgs,
    #[arg(long)]
    json: bool,
}

/// The most distinct values that are counted in one group, since a client can claim a new name with
/// every call.
const MAX_NAMES: usize = 1000;

impl Stats {
    pub fn run(self, archive: &Archive, zone: Zone) -> CommandResult {
        let filter = self.filters.resolve(zone)?;
        let mut groups = ["status", "tool", "target", "client", "approver"]
            .map(|name| (name, BTreeMap::<String, u64>::new()));
        let (mut changes, mut span) = (0_u64, None);
        let whole = archive.read(|view| {
            view.each_change(&filter, |row| {
                (changes, span) = (
                    changes + 1,
                    Some((span.map_or(row.at, |(first, _)| first), row.at)),
                );
                let values = [
                    Some(row.status.to_string()),
                    Some(row.tool),
                    row.target,
                    Some(row.client.shown()),
                    row.approver,
                ];
                for ((_, counts), value) in groups.iter_mut().zip(values) {
                    let value = value.map(|value| {
                        if counts.len() < MAX_NAMES || counts.contains_key(&value) {
                            value
                        } else {
                            "(others)".into()
                        }
                    });
                    value
                        .into_iter()
                        .for_each(|value| *counts.entry(value).or_default() += 1);
                }
                Ok::<_, LogError>(())
            })?;
            Ok::<_, LogError>((
                view.head()?.map_or(0, |head| head.seq),
                view.outside_changes(&filter)?.len(),
                view.counted_in_all()?,
            ))
        })?;
        let (events, outside, flooded) = whole.unwrap_or_default();
        if self.json {
            let mut stats = crate::model::members(
                json!({"events": events, "changes": changes, "outsideChanges": outside, "countedNotStored": flooded, "span": span}),
            );
            stats.extend(groups.map(|(name, counts)| (name.to_owned(), json!(counts))));
            return tell(format!("{:#}", Value::from(stats)));
        }
        let span = span
            .map(|(first, last)| {
                format!(", from {} to {}", zone.display(first), zone.display(last))
            })
            .unwrap_or_default();
        let mut lines = vec![format!(
            "{}{span}; {}.",
            counted(changes, "change"),
            counted(outside, "outside change")
        )];
        lines.push(format!(
            "The whole log has {}, and {} that a flood left only counted.",
            counted(events, "event"),
            counted(flooded, "attempt")
        ));
        for (name, counts) in groups.into_iter().filter(|(_, counts)| !counts.is_empty()) {
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            lines.push(format!("\nBy {name}:"));
            lines.extend(
                counts
                    .iter()
                    .map(|(value, count)| format!("{count:>8}  {}", clean(value, 100))),
            );
        }
        tell(lines.join("\n"))
    }
}
