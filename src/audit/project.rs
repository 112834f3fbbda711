//! Keeps the working tables in step with the events. Nothing else writes to them.

use rusqlite::params;
use serde_json::Value;

use super::{Delivery, Entry, Event, LogError, View};
use crate::{calendar::Timestamp, change::Status, policy_file::Source};

/// What `marks` points at the latest event of.
pub enum Subject<'a> {
    Freeze,
    Unfreeze,
    ClockAccepted,
    Passphrase,
    Lockout { device: &'a str },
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

pub fn apply(view: &View, Entry { seq, at, event }: &Entry) -> Result<(), LogError> {
    let mark = |subject: Subject| view.execute("REPLACE INTO marks VALUES (?, ?)", params![subject.key(), seq]);
    if let Some(change) = event.filed_under() {
        view.execute("INSERT INTO stories VALUES (?, ?)", [change.0, *seq])?;
    }
    apply_to_change(view, *at, event)?;
    match event {
        Event::Intent(intent) => {
            for (part, charge) in (0_i64..).zip(&intent.charges) {
                let row = params![charge.device, at, intent.change_id.0, part, serde_json::to_string(charge)?];
                view.execute("INSERT INTO spends VALUES (?, ?, ?, ?, ?)", row)?;
            }
        }
        Event::Outcome(outcome) => {
            if outcome.delivery == Delivery::NotSent && outcome.step == 0 {
                view.execute("DELETE FROM spends WHERE change = ?", [outcome.change_id.0])?;
            }
            for sighting in &outcome.settings {
                remember(view, &sighting.target, &sighting.setting, &sighting.value, *at)?;
            }
        }
        Event::Baseline(baseline) => {
            for (setting, value) in &baseline.settings {
                remember(view, &baseline.target, setting, value, *at)?;
            }
        }
        Event::OutsideChange(change) => remember(view, &change.target, &change.setting, &change.to, *at)?,
        Event::PolicyInForce(policy) => {
            mark(Subject::PolicyFrom(&policy.source))?;
            if policy.text.is_some() {
                mark(Subject::PolicyText { hash: &policy.hash })?;
            }
        }
        Event::PassphraseUse(_) => mark(Subject::Passphrase)?,
        Event::Freeze(_) => mark(Subject::Freeze)?,
        Event::Lockout(lockout) => mark(Subject::Lockout { device: &lockout.device })?,
        Event::Unfreeze(unfreeze) => {
            mark(Subject::Unfreeze)?;
            if unfreeze.accepts_clock {
                mark(Subject::ClockAccepted)?;
                view.execute("UPDATE head SET clock = ?", [at])?;
            }
        }
        _ => {}
    }
    let moves_a_target = matches!(event, Event::Intent(_) | Event::Outcome(_) | Event::OutsideChange(_));
    view.execute(
        "UPDATE head SET seq = ?1, clock = max(clock, ?2), moved = iif(?3, ?1, moved)",
        params![seq, at, moves_a_target],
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
            params![Status::NeedsConfirmation.to_string(), approved.by, approved.change_id.0],
        ),
        Event::Void(void) => view.execute(
            "UPDATE changes SET status = ?, expires = NULL WHERE id = ?",
            params![Status::Denied.to_string(), void.change_id.0],
        ),
        Event::Intent(intent) => view.execute(
            "UPDATE changes SET status = ?, expires = NULL, holds = ? WHERE id = ?",
            params![Status::Unknown.to_string(), intent.holds, intent.change_id.0],
        ),
        Event::Outcome(outcome) => view.execute(
            "UPDATE changes SET status = ?, holds = iif(?, holds, NULL) WHERE id = ?",
            params![outcome.status.to_string(), outcome.open.is_some(), outcome.change_id.0],
        ),
        _ => Ok(()),
    }
}

fn remember(view: &View, target: &str, setting: &str, value: &Value, at: Timestamp) -> Result<(), LogError> {
    view.execute("REPLACE INTO settings VALUES (?, ?, ?, ?)", params![target, setting, value.to_string(), at])
}
