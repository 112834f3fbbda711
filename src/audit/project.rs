//! Keeps the working tables in step with the events. Nothing else writes to them.

use rusqlite::params;
use serde_json::Value;

use super::{Delivery, Entry, Event, LogError, View};
use crate::{
    base::calendar::Timestamp,
    model::{DeviceId, Status},
    policy::Source,
};

/// A key of the `marks` table, which points at the latest event about each subject.
pub enum Subject<'a> {
    Freeze,
    Unfreeze,
    ClockAccepted,
    Passphrase,
    Lockout { device: &'a DeviceId },
    PolicyFrom(&'a Source),
    PolicyText { hash: &'a str },
}

impl Subject<'_> {
    pub fn key(&self) -> String {
        match self {
            Self::Freeze => "freeze".into(),
            Self::Unfreeze => "unfreeze".into(),
            Self::ClockAccepted => "clock".into(),
            Self::Passphrase => "passphrase".into(),
            Self::Lockout { device } => format!("lockout {device}"),
            Self::PolicyFrom(source) => format!("policy from {source}"),
            Self::PolicyText { hash } => format!("policy text {hash}"),
        }
    }
}

/// A device's key in the `settings` table. It cannot clash with a target's name, since no name
/// begins with `#`.
pub(super) fn device_key(device: &DeviceId) -> String {
    format!("#{device}")
}

impl Event {
    /// The subjects in `marks` for which this event becomes the latest.
    pub(super) fn subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        let (first, second) = match self {
            Self::PolicyInForce(policy) => (
                Some(Subject::PolicyFrom(&policy.source)),
                policy
                    .text
                    .is_some()
                    .then_some(Subject::PolicyText { hash: &policy.hash }),
            ),
            Self::PassphraseUse(_) => (Some(Subject::Passphrase), None),
            Self::Freeze(_) => (Some(Subject::Freeze), None),
            Self::Lockout(lockout) => (
                Some(Subject::Lockout {
                    device: &lockout.device,
                }),
                None,
            ),
            Self::Unfreeze(_) => (
                Some(Subject::Unfreeze),
                self.accepts_clock().then_some(Subject::ClockAccepted),
            ),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// The `settings` rows for each guarded setting that this event records: one under the target's
    /// name, and one under the device's key if the device is known.
    pub(super) fn settings(&self) -> Vec<(String, &str, &Value)> {
        let seen: Vec<(&String, &Option<DeviceId>, &String, &Value)> = match self {
            Self::Outcome(outcome) => outcome
                .settings
                .iter()
                .map(|seen| (&seen.target, &seen.device, &seen.setting, &seen.value))
                .collect(),
            Self::Baseline(baseline) => baseline
                .settings
                .iter()
                .map(|(setting, value)| (&baseline.target, &baseline.device, setting, value))
                .collect(),
            Self::OutsideChange(change) => {
                vec![(&change.target, &change.device, &change.setting, &change.to)]
            }
            _ => Vec::new(),
        };
        let mut rows = Vec::new();
        for (target, device, setting, value) in seen {
            let keys = [target.clone()]
                .into_iter()
                .chain(device.as_ref().map(device_key));
            rows.extend(keys.map(|key| (key, setting.as_str(), value)));
        }
        rows
    }

    pub(super) fn accepts_clock(&self) -> bool {
        matches!(self, Self::Unfreeze(unfreeze) if unfreeze.accepts_clock)
    }

    pub(super) fn moves_a_target(&self) -> bool {
        matches!(
            self,
            Self::Intent(_) | Self::Outcome(_) | Self::OutsideChange(_)
        )
    }
}

pub fn apply(view: &View, Entry { seq, at, event }: &Entry) -> Result<(), LogError> {
    if let Some(change) = event.filed_under() {
        view.execute("INSERT INTO stories VALUES (?, ?)", [change.0, *seq])?;
    }
    apply_to_change(view, *at, event)?;
    match event {
        Event::Intent(intent) => {
            for (part, debit) in (0_i64..).zip(&intent.debits) {
                let row = params![
                    debit.device.as_str(),
                    at,
                    intent.change_id.0,
                    part,
                    serde_json::to_string(debit)?
                ];
                view.execute("INSERT INTO spends VALUES (?, ?, ?, ?, ?)", row)?;
            }
        }
        Event::Outcome(outcome) if outcome.delivery == Delivery::NotSent && outcome.step == 0 => {
            view.execute("DELETE FROM spends WHERE change = ?", [outcome.change_id.0])?;
        }
        _ => {}
    }
    for (target, setting, value) in event.settings() {
        view.execute(
            "REPLACE INTO settings VALUES (?, ?, ?, ?)",
            params![target, setting, value.to_string(), at],
        )?;
    }
    for subject in event.subjects() {
        view.execute(
            "REPLACE INTO marks VALUES (?, ?)",
            params![subject.key(), seq],
        )?;
    }
    view.execute(
        "UPDATE head SET seq = ?1, clock = iif(?4, ?2, max(clock, ?2)), moved = iif(?3, ?1, moved)",
        params![seq, at, event.moves_a_target(), event.accepts_clock()],
    )
}

fn apply_to_change(view: &View, at: Timestamp, event: &Event) -> Result<(), LogError> {
    match event {
        Event::Attempt(attempt) => view.execute(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, NULL)",
            params![
                attempt.change_id.0,
                at,
                attempt.tool,
                attempt.target,
                attempt.client.name,
                attempt.client.claimed,
                attempt.status.to_string(),
                attempt.summary(),
                attempt.fingerprint,
                attempt.expires_at,
            ],
        ),
        Event::Approved(approved) => view.execute(
            "UPDATE changes SET status = ?, approver = ? WHERE id = ?",
            params![
                Status::NeedsConfirmation.to_string(),
                approved.by,
                approved.change_id.0
            ],
        ),
        Event::Void(void) => view.execute(
            "UPDATE changes SET status = ?, expires = NULL WHERE id = ?",
            params![Status::Denied.to_string(), void.change_id.0],
        ),
        Event::Intent(intent) => view.execute(
            "UPDATE changes SET status = ?, expires = NULL, holds = ? WHERE id = ?",
            params![
                Status::Unknown.to_string(),
                intent.holds,
                intent.change_id.0
            ],
        ),
        Event::Outcome(outcome) => view.execute(
            "UPDATE changes SET status = ?, holds = iif(?, holds, NULL) WHERE id = ?",
            params![
                outcome.status.to_string(),
                outcome.open.is_some(),
                outcome.change_id.0
            ],
        ),
        _ => Ok(()),
    }
}
