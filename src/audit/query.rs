//! Questions to the log. Outside text is only ever a bound parameter.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, Params, Row, params, types::FromSql};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Entry, Event, LogError, Story,
    event::FLOODS,
    project::{Subject, device_key},
};
use crate::{
    base::calendar::{Span, Timestamp},
    model::{ChangeId, DeviceId, Receipt, Sighting},
    policy::{Source, Spend},
};

/// A time service can step the clock back by this much without anything being wrong.
const CLOCK_TOLERANCE: Span = Span::seconds(10);

/// One consistent state of the log.
#[derive(Clone, Copy)]
pub struct View<'a>(&'a Connection);

/// The state that an owner checks first: the freeze, the lock-outs and the waiting approvals.
#[derive(Clone, Default)]
pub struct Standing {
    pub is_frozen: bool,
    /// The targets on which every write needs a person.
    pub locked_out: Vec<String>,
    pub waiting_for_a_person: usize,
}

/// A sent change that is not settled.
pub struct OpenChange {
    pub id: ChangeId,
    pub holds: String,
    pub target: String,
    pub is_in_doubt: bool,
}

impl<'a> View<'a> {
    pub(super) fn of(connection: &'a Connection) -> Self {
        Self(connection)
    }

    pub(super) fn connection(&self) -> &'a Connection {
        self.0
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<(), LogError> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    pub(super) fn value<T: FromSql>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Option<T>, LogError> {
        Ok(self
            .0
            .prepare_cached(sql)?
            .query_row(params, |row| row.get::<_, Option<T>>(0))
            .optional()?
            .flatten())
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, LogError> {
        Ok(self
            .0
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<Result<_, _>>()?)
    }

    fn ids(&self, sql: &str, params: impl Params) -> Result<Vec<ChangeId>, LogError> {
        self.rows(sql, params, |row| row.get(0).map(ChangeId))
    }

    pub fn head(&self) -> Result<Option<Receipt>, LogError> {
        let last = "SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1";
        Ok(self
            .rows(last, [], |row| {
                Ok(Receipt {
                    seq: row.get(0)?,
                    hash: row.get(1)?,
                })
            })?
            .pop())
    }

    pub(super) fn projected_seq(&self) -> Result<i64, LogError> {
        self.value("SELECT seq FROM head", [])?
            .ok_or_else(|| LogError::Damaged("its `head` table is empty".into()))
    }

    /// Grows whenever any process changes a target, or finds one changed.
    pub fn generation(&self) -> Result<i64, LogError> {
        Ok(self.value("SELECT moved FROM head", [])?.unwrap_or(0))
    }

    pub fn clock_ran_backwards(&self, now: Timestamp) -> Result<bool, LogError> {
        Ok(self
            .value("SELECT clock FROM head", [])?
            .is_some_and(|latest: Timestamp| now + CLOCK_TOLERANCE < latest))
    }

    pub fn next_change_id(&self) -> Result<ChangeId, LogError> {
        Ok(ChangeId(
            self.value("SELECT max(id) FROM changes", [])?
                .unwrap_or(0_i64)
                .saturating_add(1),
        ))
    }

    /// The events of one change, each with its hash.
    pub fn entries_of(&self, change: ChangeId) -> Result<Vec<(Entry, String)>, LogError> {
        let sql =
            "SELECT body, hash FROM stories JOIN events USING (seq) WHERE change = ? ORDER BY seq";
        let rows: Vec<(String, String)> = self.rows(sql, [change.0], |row| row.try_into())?;
        rows.into_iter()
            .map(|(body, hash)| Ok((Entry::parse(&body)?, hash)))
            .collect()
    }

    pub fn story(&self, change: ChangeId) -> Result<Option<Story>, LogError> {
        Ok(Story::from_entries(self.entries_of(change)?))
    }

    /// The data by which a change can be undone. It reads nothing else of the change, since a target
    /// may ask this of many.
    pub fn restore_of<T: DeserializeOwned>(&self, change: ChangeId) -> Result<Option<T>, LogError> {
        let sql = "SELECT body -> '$.plan.restore' FROM stories JOIN events USING (seq) WHERE change = ? ORDER BY seq LIMIT 1";
        let restore: Option<String> = self.value(sql, [change.0])?;
        Ok(restore
            .map(|text| serde_json::from_str(&text))
            .transpose()?)
    }

    /// The texts of the policies that judged a change, by hash.
    pub fn policies_of(&self, change: ChangeId) -> Result<BTreeMap<String, String>, LogError> {
        let mut texts = BTreeMap::new();
        for (entry, _) in self.entries_of(change)? {
            let ruling = match entry.event {
                Event::Attempt(attempt) => attempt.ruling,
                Event::Confirmed(confirmed) => Some(confirmed.ruling),
                Event::Void(void) => void.ruling,
                _ => None,
            };
            for hash in ruling
                .into_iter()
                .flat_map(|ruling| ruling.policies)
                .map(|consulted| consulted.hash)
            {
                let text = self
                    .policy_text(&hash)?
                    .filter(|text| crate::base::secret::sha256_hex(text) == hash);
                texts.insert(
                    hash,
                    text.ok_or_else(|| {
                        LogError::Damaged(format!(
                            "the text of the policy that judged change {change} is missing or changed"
                        ))
                    })?,
                );
            }
        }
        Ok(texts)
    }

    /// How many attempts were counted and not stored, ever.
    pub fn counted_in_all(&self) -> Result<i64, LogError> {
        let stored = self
            .entries_of(FLOODS)?
            .into_iter()
            .filter_map(|(entry, _)| {
                if let Event::Counted(counted) = entry.event {
                    Some(*counted)
                } else {
                    None
                }
            });
        Ok(stored
            .chain(self.counted()?)
            .flat_map(|counted| counted.attempts)
            .fold(0, |sum, each| each.count.saturating_add(sum)))
    }

    /// As [`Self::story`], for an id that came from the log itself, so a missing story means
    /// damage.
    pub fn known_story(&self, change: ChangeId) -> Result<Story, LogError> {
        self.story(change)?
            .ok_or_else(|| LogError::Damaged(format!("the events of change {change} are missing")))
    }

    fn latest(&self, subject: Subject) -> Result<Option<Entry>, LogError> {
        let body: Option<String> = self.value(
            "SELECT body FROM marks JOIN events USING (seq) WHERE subject = ?",
            [subject.key()],
        )?;
        Ok(body.map(|body| Entry::parse(&body)).transpose()?)
    }

    fn latest_seq(&self, subject: Subject) -> Result<Option<i64>, LogError> {
        self.value("SELECT seq FROM marks WHERE subject = ?", [subject.key()])
    }

    pub fn is_frozen(&self) -> Result<bool, LogError> {
        Ok(self.latest_seq(Subject::Freeze)? > self.latest_seq(Subject::Unfreeze)?)
    }

    pub fn is_locked_out(&self, device: &DeviceId, now: Timestamp) -> Result<bool, LogError> {
        match self.latest(Subject::Lockout { device })? {
            Some(Entry {
                seq,
                event: Event::Lockout(lockout),
                ..
            }) => Ok(now < lockout.until && Some(seq) > self.latest_seq(Subject::Unfreeze)?),
            _ => Ok(false),
        }
    }

    pub fn standing(&self, now: Timestamp) -> Result<Standing, LogError> {
        Ok(Standing {
            is_frozen: self.is_frozen()?,
            locked_out: self.locked_out_targets(now)?,
            waiting_for_a_person: self.waiting_for_a_person(now)?.len(),
        })
    }

    fn locked_out_targets(&self, now: Timestamp) -> Result<Vec<String>, LogError> {
        let sql = "SELECT body FROM marks JOIN events USING (seq) WHERE subject GLOB 'lockout *'";
        let mut targets = Vec::new();
        for body in self.rows(sql, [], |row| row.get::<_, String>(0))? {
            if let Event::Lockout(lockout) = Entry::parse(&body)?.event
                && self.is_locked_out(&lockout.device, now)?
            {
                targets.push(lockout.target);
            }
        }
        Ok(targets)
    }

    /// Wrong passphrases in a row, and when the last was tried.
    pub fn passphrase_failures(&self) -> Result<(u32, Timestamp), LogError> {
        match self.latest(Subject::Passphrase)? {
            Some(Entry {
                at,
                event: Event::PassphraseUse(tried),
                ..
            }) => Ok((tried.failures, at)),
            _ => Ok((0, Timestamp::default())),
        }
    }

    pub fn last_policy_hash(&self, source: &Source) -> Result<Option<String>, LogError> {
        match self.latest(Subject::PolicyFrom(source))? {
            Some(Entry {
                event: Event::PolicyInForce(policy),
                ..
            }) => Ok(Some(policy.hash)),
            _ => Ok(None),
        }
    }

    pub fn policy_text(&self, hash: &str) -> Result<Option<String>, LogError> {
        match self.latest(Subject::PolicyText { hash })? {
            Some(Entry {
                event: Event::PolicyInForce(policy),
                ..
            }) => Ok(policy.text),
            _ => Ok(None),
        }
    }

    /// The costs in rates and budgets that were recorded for a device after `since`.
    pub fn spends(&self, device: &DeviceId, since: Timestamp) -> Result<Vec<Spend>, LogError> {
        let sql = "SELECT at, change, charge FROM spends WHERE device = ? AND at > ?";
        let rows: Vec<(Timestamp, i64, String)> =
            self.rows(sql, params![device.as_str(), since], |row| row.try_into())?;
        // A cost that was recorded while the clock was wrongly in the future is dated to when the
        // owner accepted the corrected clock, so that it expires in the usual time.
        let accepted = self.latest(Subject::ClockAccepted)?;
        let spend = |(at, change, debit): (Timestamp, i64, String)| {
            let at = match &accepted {
                Some(accepted)
                    if at > accepted.at
                        && self
                            .value("SELECT max(seq) FROM stories WHERE change = ?", [change])?
                            < Some(accepted.seq) =>
                {
                    accepted.at
                }
                _ => at,
            };
            Ok(Spend {
                change: ChangeId(change),
                at,
                debit: serde_json::from_str(&debit)?,
            })
        };
        rows.into_iter().map(spend).collect()
    }

    /// The last value logged for a guarded setting, and when.
    pub fn setting(
        &self,
        target: &str,
        setting: &str,
    ) -> Result<Option<(Value, Timestamp)>, LogError> {
        let sql = "SELECT value, at FROM settings WHERE target = ? AND setting = ?";
        let row: Option<(String, Timestamp)> = self
            .rows(sql, [target, setting], |row| row.try_into())?
            .pop();
        row.map(|(value, at)| Ok((serde_json::from_str(&value)?, at)))
            .transpose()
    }

    /// The last value logged for a sighting's setting, under any of the device's names.
    pub fn last_seen(&self, sighting: &Sighting) -> Result<Option<(Value, Timestamp)>, LogError> {
        let by_name = self.setting(&sighting.target, &sighting.setting)?;
        let by_device = sighting
            .device
            .as_ref()
            .map(|device| self.setting(&device_key(device), &sighting.setting))
            .transpose()?;
        Ok(by_name
            .into_iter()
            .chain(by_device.flatten())
            .max_by_key(|(_, at)| *at))
    }

    pub fn waiting_duplicate(
        &self,
        fingerprint: &str,
        now: Timestamp,
    ) -> Result<Option<ChangeId>, LogError> {
        Ok(self
            .ids(
                "SELECT id FROM changes INDEXED BY changes_waiting WHERE expires > ? AND fingerprint = ?",
                params![now, fingerprint],
            )?
            .pop())
    }

    /// The latest change with this fingerprint that was sent after `since`, unless it is known to
    /// have failed.
    pub fn sent_duplicate(
        &self,
        fingerprint: &str,
        since: Timestamp,
    ) -> Result<Option<ChangeId>, LogError> {
        // `changes.at` is when a change was requested. It may have waited long for approval before
        // it was sent, so the search starts a day earlier.
        let sql = "SELECT id FROM changes INDEXED BY changes_by_time WHERE at > ? AND fingerprint = ? AND status != 'failed'";
        for id in self
            .ids(sql, params![since - Span::DAY, fingerprint])?
            .into_iter()
            .rev()
            .take(20)
        {
            if self
                .known_story(id)?
                .sent
                .is_some_and(|sent| sent.at > since)
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub fn open_changes(&self) -> Result<Vec<OpenChange>, LogError> {
        let sql = "SELECT id, holds, target, status = 'unknown' FROM changes INDEXED BY changes_open WHERE holds IS NOT NULL";
        self.rows(sql, [], |row| {
            Ok(OpenChange {
                id: ChangeId(row.get(0)?),
                holds: row.get(1)?,
                target: row.get(2)?,
                is_in_doubt: row.get(3)?,
            })
        })
    }
}
