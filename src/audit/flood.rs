//! Keeps an agent that calls for ever from filling the disk, or the owner's phone.

use rusqlite::params;

use super::{Count, Counted, LogError, Tx, View};
use crate::{
    base::calendar::{Span, Timestamp},
    model::{ChangeId, DeviceId, Status},
};

/// A large attempt uses up as much of the hour's allowance as several small ones.
const BYTES_PER_WEIGHT: usize = 8 * 1024;

/// Kinds of attempt that have sent nothing. Each has its own allowance, so that a flood
/// of denied calls does not stop honest ones.
#[derive(Clone, Copy, Debug)]
pub enum Unsent {
    Finished,
    WaitingForToken,
    WaitingForPerson,
}

impl Unsent {
    fn name_and_hourly_allowance(self) -> (&'static str, i64) {
        match self {
            Self::Finished => ("finished", 200),
            Self::WaitingForToken => ("token", 200),
            Self::WaitingForPerson => ("person", 30),
        }
    }
}

impl View<'_> {
    /// What has been counted since the last stored event.
    pub fn counted(&self) -> Result<Option<Counted>, LogError> {
        let rows: Vec<(String, String, i64, Timestamp)> = self.rows(
            "SELECT tool, status, count, since FROM counted",
            [],
            |row| row.try_into(),
        )?;
        let since = rows.iter().map(|(.., since)| *since).min();
        let attempts = rows
            .into_iter()
            .map(|(tool, status, count, _)| Count {
                tool,
                status,
                count,
            })
            .collect();
        Ok(since.map(|since| Counted { since, attempts }))
    }
}

impl Tx<'_> {
    /// Takes room for one more attempt from the last hour's allowance, if any is left.
    pub fn make_room(
        &self,
        kind: Unsent,
        bytes: usize,
        change: Option<ChangeId>,
    ) -> Result<bool, LogError> {
        let (name, allowance) = kind.name_and_hourly_allowance();
        self.execute(
            "DELETE FROM unsent WHERE at <= ? OR at > ?",
            [self.now() - Span::HOUR, self.now() + Span::HOUR],
        )?;
        if self
            .value("SELECT sum(weight) FROM unsent WHERE kind = ?", [name])?
            .unwrap_or(0)
            >= allowance
        {
            return Ok(false);
        }
        let weight = (1 + bytes / BYTES_PER_WEIGHT) as i64;
        self.execute(
            "INSERT INTO unsent VALUES (?, ?, ?, ?)",
            params![self.now(), name, weight, change.map(|id| id.0)],
        )?;
        Ok(true)
    }

    /// Returns a waiting change's share of the hourly allowance when the change is sent, since the
    /// allowance limits only attempts that send nothing.
    pub fn give_back_room(&self, change: ChangeId) -> Result<(), LogError> {
        self.execute("DELETE FROM unsent WHERE change = ?", [change.0])
    }

    /// Counts an attempt instead of storing it. `tool` must not be a name that the agent made up,
    /// or the table would grow without limit.
    pub fn count_instead(&self, tool: &str, status: Status) -> Result<(), LogError> {
        let sql =
            "INSERT INTO counted VALUES (?, ?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1";
        self.execute(sql, params![tool, status.to_string(), self.now()])
    }

    pub(super) fn take_counted(&self) -> Result<Option<Counted>, LogError> {
        let counted = self.counted()?;
        if counted.is_some() {
            self.execute("DELETE FROM counted", [])?;
        }
        Ok(counted)
    }

    /// Notes a denied call, and returns how many different ones the device has had after `since`.
    pub fn strike(&self, device: &DeviceId, call: &str, since: Timestamp) -> Result<u32, LogError> {
        self.execute(
            "DELETE FROM strikes WHERE at <= ? OR at > ?",
            [since, self.now()],
        )?;
        self.execute(
            "REPLACE INTO strikes VALUES (?, ?, ?)",
            params![device.as_str(), call, self.now()],
        )?;
        Ok(self
            .value(
                "SELECT count(*) FROM strikes WHERE device = ?",
                [device.as_str()],
            )?
            .unwrap_or(0))
    }

    pub fn forget_strikes(&self) -> Result<(), LogError> {
        self.execute("DELETE FROM strikes", [])
    }
}
