//! Lists of changes, by an auditor's filters.

use rusqlite::{Row, ToSql};
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use super::{Entry, Event, LogError, OutsideChange, View, event::OUTSIDE_CHANGES};
use crate::{
    base::calendar::Timestamp,
    model::{Caller, ChangeId, Status},
};

/// One line of `audit list`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeRow {
    pub change_id: ChangeId,
    pub at: Timestamp,
    pub tool: String,
    pub target: Option<String>,
    pub client: Caller,
    pub status: Status,
    pub summary: String,
    pub approver: Option<String>,
    /// Set if the change was still waiting when it was last touched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl ChangeRow {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expires| expires <= now)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub target: Option<String>,
    pub tool: Option<String>,
    pub status: Option<Status>,
    pub client: Option<String>,
    pub claimed: Option<bool>,
    pub approver: Option<String>,
    pub id: Option<ChangeId>,
    /// Keeps only this many of the newest changes.
    pub last: Option<u32>,
}

impl Filter {
    fn could_match_outside_changes(&self) -> bool {
        self.tool.is_none()
            && self.status.is_none()
            && self.client.is_none()
            && self.approver.is_none()
    }

    pub fn matches_outside_change(&self, entry: &Entry) -> bool {
        let Event::OutsideChange(change) = &entry.event else {
            return false;
        };
        self.could_match_outside_changes()
            && self
                .target
                .as_ref()
                .is_none_or(|target| crate::base::text::same_name(target, &change.target))
            && self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at < until)
    }
}

const MAY_HAVE_ACTED: &str =
    "status IN ('applied', 'unverified', 'partial', 'unknown', 'mismatch')";
const CHANGE_COLUMNS: &str =
    "id, at, tool, target, client, claimed, status, summary, approver, expires";

fn change_row(row: &Row) -> rusqlite::Result<ChangeRow> {
    let status: Result<Status, serde::de::value::Error> =
        Status::deserialize(row.get_ref(6)?.as_str()?.into_deserializer());
    Ok(ChangeRow {
        change_id: ChangeId(row.get(0)?),
        at: row.get(1)?,
        tool: row.get(2)?,
        target: row.get(3)?,
        client: Caller {
            name: row.get(4)?,
            claimed: row.get(5)?,
        },
        status: status.map_err(|error| rusqlite::types::FromSqlError::Other(error.into()))?,
        summary: row.get(7)?,
        approver: row.get(8)?,
        expires_at: row.get(9)?,
    })
}

impl View<'_> {
    /// The outside changes that match the filter, oldest first. They have no tool, status, client
    /// or approver, so a filter on any of those matches none.
    pub fn outside_changes(&self, filter: &Filter) -> Result<Vec<Entry>, LogError> {
        let entries = if filter.could_match_outside_changes() {
            self.entries_of(OUTSIDE_CHANGES)?
        } else {
            Vec::new()
        };
        Ok(entries
            .into_iter()
            .map(|(entry, _)| entry)
            .filter(|entry| filter.matches_outside_change(entry))
            .collect())
    }

    pub fn count_by_status(&self) -> Result<Vec<(String, u32)>, LogError> {
        self.rows(
            "SELECT status, count(*) FROM changes GROUP BY status",
            [],
            |row| row.try_into(),
        )
    }

    /// The latest changes by one tool that may have taken effect.
    pub fn latest_sent(&self, tool: &str, count: u32) -> Result<Vec<ChangeRow>, LogError> {
        let sql = format!(
            "SELECT {CHANGE_COLUMNS} FROM changes INDEXED BY changes_by_tool
            WHERE tool = ? AND {MAY_HAVE_ACTED} ORDER BY id DESC LIMIT ?"
        );
        self.rows(&sql, rusqlite::params![tool, count], change_row)
    }

    /// The changes that were asked for after `since` and may have taken effect, oldest first.
    pub fn sent_since(&self, since: Timestamp) -> Result<Vec<ChangeRow>, LogError> {
        let sql = format!(
            "SELECT {CHANGE_COLUMNS} FROM changes INDEXED BY changes_by_time WHERE at > ? AND {MAY_HAVE_ACTED} ORDER BY at"
        );
        self.rows(&sql, [since], change_row)
    }

    /// The outside changes that were noticed after `since`, oldest first, each with that time.
    pub fn outside_changes_since(
        &self,
        since: Timestamp,
    ) -> Result<Vec<(Timestamp, OutsideChange)>, LogError> {
        let sql =
            "SELECT body FROM stories JOIN events USING (seq) WHERE change = ? ORDER BY seq DESC";
        let mut statement = self.connection().prepare_cached(sql)?;
        let mut changes = Vec::new();
        for body in statement.query_map([OUTSIDE_CHANGES.0], |row| row.get::<_, String>(0))? {
            match Entry::parse(&body?)? {
                Entry {
                    at,
                    event: Event::OutsideChange(change),
                    ..
                } if at > since => changes.push((at, *change)),
                _ => break,
            }
        }
        changes.reverse();
        Ok(changes)
    }

    pub fn waiting(&self, now: Timestamp) -> Result<Vec<ChangeRow>, LogError> {
        let sql = format!(
            "SELECT {CHANGE_COLUMNS} FROM changes INDEXED BY changes_waiting WHERE expires > ? ORDER BY id"
        );
        self.rows(&sql, [now], change_row)
    }

    pub fn waiting_for_a_person(&self, now: Timestamp) -> Result<Vec<ChangeRow>, LogError> {
        Ok(self
            .waiting(now)?
            .into_iter()
            .filter(|row| row.status == Status::NeedsApproval)
            .collect())
    }

    /// Hands over the matching changes one at a time, oldest first.
    pub fn each_change<E: From<LogError>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(ChangeRow) -> Result<(), E>,
    ) -> Result<(), E> {
        fn bound<T: ToSql>(value: &Option<T>) -> Option<&dyn ToSql> {
            value.as_ref().map(|value| value as &dyn ToSql)
        }
        let (status, id) = (
            filter.status.map(|status| status.to_string()),
            filter.id.map(|id| id.0),
        );
        let conditions = [
            ("at >= ?", bound(&filter.since)),
            ("at < ?", bound(&filter.until)),
            ("target = ?", bound(&filter.target)),
            ("tool = ?", bound(&filter.tool)),
            ("status = ?", bound(&status)),
            ("client = ?", bound(&filter.client)),
            ("claimed = ?", bound(&filter.claimed)),
            ("approver = ?", bound(&filter.approver)),
            ("id = ?", bound(&id)),
        ];
        let (tests, values): (Vec<&str>, Vec<&dyn ToSql>) = conditions
            .into_iter()
            .filter_map(|(test, value)| Some((test, value?)))
            .unzip();
        // With a time filter, the index on time gives both the rows and their order.
        let (index, order) = if filter.since.or(filter.until).is_some() {
            ("INDEXED BY changes_by_time", "at")
        } else {
            ("", "id")
        };
        let matching = format!(
            "SELECT {CHANGE_COLUMNS} FROM changes {index} WHERE {} ORDER BY {order}",
            [&["true"], &tests[..]].concat().join(" AND ")
        );
        let sql = match filter.last {
            Some(last) => format!("SELECT * FROM ({matching} DESC LIMIT {last}) ORDER BY id"),
            None => matching,
        };
        let mut statement = self
            .connection()
            .prepare_cached(&sql)
            .map_err(LogError::from)?;
        let mut rows = statement
            .query_map(&*values, change_row)
            .map_err(LogError::from)?;
        rows.try_for_each(|row| visit(row.map_err(LogError::from)?))
    }

    pub fn changes(&self, filter: &Filter) -> Result<Vec<ChangeRow>, LogError> {
        let mut rows = Vec::new();
        self.each_change(filter, |row| {
            rows.push(row);
            Ok::<_, LogError>(())
        })?;
        Ok(rows)
    }
}
