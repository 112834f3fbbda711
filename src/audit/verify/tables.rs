//! What the working tables should hold, as running sums of keyed hashes, so that no row is kept.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
};

use rusqlite::Row;

use super::Unsound;
use crate::{
    audit::{Attempt, Entry, Intent, LogError, View},
    base::calendar::Timestamp,
    model::ChangeId,
};

/// The expected sum of row hashes for each working table. The hash key is new for each run, so
/// nobody can prepare other rows with the same sum.
#[derive(Default)]
pub struct Tables {
    key: RandomState,
    changes: u64,
    spends: u64,
    stories: u64,
    /// In `settings` and `marks` a later row replaces an earlier one, so a hash is kept for each
    /// key instead of one sum.
    settings: HashMap<u64, u64>,
    marks: HashMap<String, u64>,
    head: (i64, Timestamp, i64),
}

/// The columns of `changes` that are updated as a change progresses.
#[derive(Hash)]
pub struct ChangeState<'a> {
    pub status: &'a str,
    pub expires: Option<Timestamp>,
    pub holds: Option<&'a str>,
}

impl Tables {
    fn hash(&self, row: impl Hash) -> u64 {
        self.key.hash_one(row)
    }

    pub fn add_event(&mut self, Entry { seq, at, event }: &Entry) {
        if let Some(change) = event.filed_under() {
            self.stories = self.stories.wrapping_add(self.hash((change.0, seq)));
        }
        for (target, setting, value) in event.settings() {
            self.settings.insert(
                self.hash((&target, setting)),
                self.hash((target, setting, value.to_string(), at)),
            );
        }
        for subject in event.subjects() {
            self.marks
                .insert(subject.key(), self.hash((subject.key(), seq)));
        }
        let (_, clock, moved) = self.head;
        let clock = if event.accepts_clock() {
            *at
        } else {
            clock.max(*at)
        };
        self.head = (
            *seq,
            clock,
            if event.moves_a_target() { *seq } else { moved },
        );
    }

    /// Adds a new change's row. Returns the hash of its state, to pass to [`Self::move_change`] as
    /// `from`.
    pub fn add_change(&mut self, attempt: &Attempt, at: Timestamp) -> u64 {
        let Attempt {
            change_id,
            tool,
            target,
            client,
            status,
            fingerprint,
            expires_at,
            ..
        } = attempt;
        let fixed = self.hash((
            change_id.0,
            at,
            tool.as_str(),
            target.as_deref(),
            client.name.as_str(),
            client.claimed,
            attempt.summary(),
            fingerprint.as_deref(),
        ));
        self.changes = self.changes.wrapping_add(fixed);
        self.move_change(
            *change_id,
            0,
            ChangeState {
                status: &status.to_string(),
                expires: *expires_at,
                holds: None,
            },
        )
    }

    /// Replaces the change's state hash `from` with the hash of `to`, and returns the new hash.
    pub fn move_change(&mut self, change: ChangeId, from: u64, to: ChangeState) -> u64 {
        let to = self.hash((change.0, to));
        self.changes = self.changes.wrapping_sub(from).wrapping_add(to);
        to
    }

    pub fn add_approver(&mut self, change: ChangeId, approver: &str) {
        self.changes = self
            .changes
            .wrapping_add(self.hash((change.0, "by", approver)));
    }

    /// Adds the `spends` rows of an intent. Returns the sum of their hashes, for [`Self::refund`].
    pub fn add_spends(&mut self, intent: &Intent, at: Timestamp) -> u64 {
        let rows = intent.debits.iter().map(|debit| {
            self.hash((
                debit.device.as_str(),
                at,
                intent.change_id.0,
                // If a debit cannot be serialised, the error's text is hashed, which matches no
                // row.
                serde_json::to_string(debit)
                    .unwrap_or_else(|error| error.to_string())
                    .as_str(),
            ))
        });
        let sum = rows.fold(0, u64::wrapping_add);
        self.spends = self.spends.wrapping_add(sum);
        sum
    }

    pub fn refund(&mut self, sum: u64) {
        self.spends = self.spends.wrapping_sub(sum);
    }

    pub fn compare(&self, view: &View) -> Result<(), Unsound> {
        fn text<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a str> {
            Ok(row.get_ref(column)?.as_str()?)
        }
        let spends = sum(
            view,
            "SELECT device, at, change, charge FROM spends",
            |row| {
                Ok(self.hash((
                    text(row, 0)?,
                    row.get::<_, Timestamp>(1)?,
                    row.get::<_, i64>(2)?,
                    text(row, 3)?,
                )))
            },
        );
        let stories = sum(view, "SELECT change, seq FROM stories", |row| {
            Ok(self.hash(<(i64, i64)>::try_from(row)?))
        });
        let columns = "id, at, tool, target, client, claimed, summary, fingerprint, status, expires, holds, approver";
        let changes = sum(view, &format!("SELECT {columns} FROM changes"), |row| {
            let id = row.get::<_, i64>(0)?;
            let optional =
                |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str_or_null()?);
            let fixed = self.hash((
                id,
                row.get::<_, Timestamp>(1)?,
                text(row, 2)?,
                optional(3)?,
                text(row, 4)?,
                row.get::<_, bool>(5)?,
                text(row, 6)?,
                optional(7)?,
            ));
            let standing = ChangeState {
                status: text(row, 8)?,
                expires: row.get(9)?,
                holds: optional(10)?,
            };
            let approver = optional(11)?.map_or(0, |approver| self.hash((id, "by", approver)));
            Ok(fixed
                .wrapping_add(self.hash((id, standing)))
                .wrapping_add(approver))
        });
        let settings = sum(
            view,
            "SELECT target, setting, value, at FROM settings",
            |row| Ok(self.hash(<(String, String, String, Timestamp)>::try_from(row)?)),
        );
        let marks = sum(view, "SELECT subject, seq FROM marks", |row| {
            Ok(self.hash(<(String, i64)>::try_from(row)?))
        });
        let head = sum(view, "SELECT seq, clock, moved FROM head", |row| {
            Ok(self.hash(<(i64, Timestamp, i64)>::try_from(row)?))
        });
        let checks = [
            (
                spends,
                self.spends,
                "`spends`, which rates and budgets are read from, has been changed",
            ),
            (
                changes,
                self.changes,
                "`changes`, which `audit list` shows, has been changed",
            ),
            (
                stories,
                self.stories,
                "`stories`, which `audit show` follows, has been changed",
            ),
            (
                settings,
                total(&self.settings),
                "`settings`, by which outside changes are noticed, has been changed",
            ),
            (
                marks,
                total(&self.marks),
                "`marks`, which freezes and lock-outs are read from, has been changed",
            ),
            (
                head,
                self.hash(self.head),
                "`head`, by which a clock that was set back is noticed, has been changed",
            ),
        ];
        checks
            .into_iter()
            .try_for_each(|(found, expected, what)| match found {
                Ok(found) if found == expected => Ok(()),
                Ok(_) | Err(LogError::Damaged(_)) => Err(Unsound::Tables(what)),
                Err(error) => Err(error.into()),
            })
    }
}

fn total<K>(hashes: &HashMap<K, u64>) -> u64 {
    hashes.values().copied().fold(0, u64::wrapping_add)
}

fn sum(
    view: &View,
    sql: &str,
    hash: impl Fn(&Row) -> rusqlite::Result<u64>,
) -> Result<u64, LogError> {
    let mut statement = view.connection().prepare(sql)?;
    let total = statement.query_map([], hash)?.try_fold(0, |total, hash| {
        hash.map(|hash| u64::wrapping_add(total, hash))
    });
    Ok(total?)
}
