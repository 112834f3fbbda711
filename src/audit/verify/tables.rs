//! What the working tables should hold, as running sums of keyed hashes, so that no row is kept.

use std::hash::{BuildHasher, Hash, RandomState};

use rusqlite::Row;

use super::Unsound;
use crate::{
    audit::{Attempt, Intent, LogError, View},
    calendar::Timestamp,
    change::{ChangeId, Status},
};

/// The key is new for each run, so nobody can prepare other rows with the same sum.
#[derive(Default)]
pub struct Tables {
    key: RandomState,
    changes: u64,
    spends: u64,
    stories: u64,
    pub is_frozen: bool,
}

impl Tables {
    fn hash(&self, row: impl Hash) -> u64 {
        self.key.hash_one(row)
    }

    pub fn add_event(&mut self, change: ChangeId, seq: i64) {
        self.stories = self.stories.wrapping_add(self.hash((change.0, seq)));
    }

    pub fn add_change(&mut self, attempt: &Attempt, at: Timestamp) {
        let Attempt { change_id, tool, target, client, status, .. } = attempt;
        let fixed = self.hash((
            change_id.0,
            at,
            tool.as_str(),
            target.as_deref(),
            client.name.as_str(),
            client.claimed,
            attempt.summary(),
        ));
        self.changes = self.changes.wrapping_add(fixed).wrapping_add(self.status(*change_id, *status));
    }

    fn status(&self, change: ChangeId, status: Status) -> u64 {
        self.hash((change.0, status.to_string().as_str()))
    }

    pub fn move_status(&mut self, change: ChangeId, from: Status, to: Status) {
        self.changes = self.changes.wrapping_sub(self.status(change, from)).wrapping_add(self.status(change, to));
    }

    pub fn add_approver(&mut self, change: ChangeId, approver: &str) {
        self.changes = self.changes.wrapping_add(self.hash((change.0, "by", approver)));
    }

    /// Returns what [`Self::refund`] takes back.
    pub fn add_spends(&mut self, intent: &Intent, at: Timestamp) -> u64 {
        let rows = intent.charges.iter().map(|charge| {
            self.hash((
                charge.device.as_str(),
                at,
                intent.change_id.0,
                serde_json::to_string(charge).unwrap_or_default().as_str(),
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
        let spends = sum(view, "SELECT device, at, change, charge FROM spends", |row| {
            Ok(self.hash((text(row, 0)?, row.get::<_, Timestamp>(1)?, row.get::<_, i64>(2)?, text(row, 3)?)))
        });
        let stories = sum(view, "SELECT change, seq FROM stories", |row| Ok(self.hash(<(i64, i64)>::try_from(row)?)));
        let changes =
            sum(view, "SELECT id, at, tool, target, client, claimed, summary, status, approver FROM changes", |row| {
                let (id, target) = (row.get::<_, i64>(0)?, row.get_ref(3)?.as_str_or_null()?);
                let fixed = self.hash((
                    id,
                    row.get::<_, Timestamp>(1)?,
                    text(row, 2)?,
                    target,
                    text(row, 4)?,
                    row.get::<_, bool>(5)?,
                    text(row, 6)?,
                ));
                let approver = row.get_ref(8)?.as_str_or_null()?.map_or(0, |approver| self.hash((id, "by", approver)));
                Ok(fixed.wrapping_add(self.hash((id, text(row, 7)?))).wrapping_add(approver))
            });
        let checks = [
            (spends.ok() == Some(self.spends), "`spends`, which rates and budgets are read from, has been changed"),
            (changes.ok() == Some(self.changes), "`changes`, which `audit list` shows, has been changed"),
            (stories.ok() == Some(self.stories), "`stories`, which `audit show` follows, has been changed"),
            (
                view.is_frozen().ok() == Some(self.is_frozen),
                "`marks`, which says whether writes are frozen, has been changed",
            ),
        ];
        checks.into_iter().try_for_each(|(agrees, what)| if agrees { Ok(()) } else { Err(Unsound::Tables(what)) })
    }
}

fn sum(view: &View, sql: &str, hash: impl Fn(&Row) -> rusqlite::Result<u64>) -> Result<u64, LogError> {
    let mut statement = view.connection().prepare(sql)?;
    let total =
        statement.query_map([], hash)?.try_fold(0, |total, hash| hash.map(|hash| u64::wrapping_add(total, hash)));
    Ok(total?)
}
