//! Stopping writes: the owner's freeze and rejection, and the lock-out of an agent that is probing.

use serde_json::json;

use super::Gate;
use crate::{
    audit::{Freeze, Lockout, Log, LogError, Ruling, Tx, Unfreeze, Void},
    base::{calendar::Span, secret::sha256_hex, text::counted},
    model::{Call, Caller, ChangeId, Plan, Reason},
    wire::phone::{Notice, Topic},
};

/// Needs nothing but the log, so that it works while the settings or the policy are broken.
/// `None` if writes were frozen already.
pub fn freeze(log: &Log, client: &Caller) -> Result<Option<Notice>, LogError> {
    log.write(|tx| {
        let was_frozen = tx.is_frozen()?;
        if !was_frozen {
            tx.append(Freeze { client: client.clone() })?;
        }
        let why = format!("{} froze all writes, which voided this change.", actor(client));
        let voided = void_all_waiting(tx, Reason::new("freeze", why))?;
        let text = format!(
            "All writes are frozen{}, and {} voided. `interlock unfreeze` lifts it.",
            if client.claimed { String::new() } else { format!(" by {}", client.name) },
            counted(voided, "waiting change")
        );
        Ok((!was_frozen).then(|| Notice::new(Topic::Freeze, text, tx.receipt())))
    })
}

/// Whoever has a shell on this account is the owner.
fn actor(by: &Caller) -> &str {
    if by.claimed { "The owner" } else { &by.name }
}

/// Lifts a freeze and every lock-out, and accepts this machine's clock as it is.
pub fn unfreeze(log: &Log, by: &crate::gate::approval::Approver) -> Result<Notice, LogError> {
    log.write(|tx| {
        let accepts_clock = tx.clock_ran_backwards(tx.now())?;
        if accepts_clock {
            void_all_waiting(
                tx,
                Reason::new("clock", "The clock was set back, so this change's expiry means nothing."),
            )?;
        }
        tx.forget_strikes()?;
        tx.append(Unfreeze { by: by.name().into(), accepts_clock })?;
        Ok(Notice::new(Topic::Freeze, format!("{} let writes go on, under the policy.", by.name()), tx.receipt()))
    })
}

/// Needs no passphrase: saying no is always safe. False if the change is not waiting.
pub fn reject(log: &Log, id: ChangeId, by: &Caller) -> Result<bool, LogError> {
    log.write(|tx| {
        let is_waiting = tx.waiting(tx.now())?.iter().any(|row| row.change_id == id);
        if is_waiting {
            tx.append(Void {
                change_id: id,
                reasons: vec![Reason::new("rejected", format!("{} rejected this change.", actor(by)))],
                ruling: None,
            })?;
        }
        Ok(is_waiting)
    })
}

fn void_all_waiting(tx: &mut Tx, reason: Reason) -> Result<usize, LogError> {
    let waiting = tx.waiting(tx.now())?;
    for row in &waiting {
        tx.append(Void { change_id: row.change_id, reasons: vec![reason.clone()], ruling: None })?;
    }
    Ok(waiting.len())
}

impl Gate<'_> {
    /// Many different calls that hit a limit look like an injected agent feeling for the edge.
    pub(super) fn count_denial(&self, tx: &mut Tx, call: &Call, plan: &Plan, ruling: &Ruling) -> Result<(), LogError> {
        let hit_a_limit = ruling
            .verdict
            .reasons
            .iter()
            .any(|reason| reason.rule.starts_with("tools.") || reason.rule.starts_with("limits."));
        let Some(effect) = ruling.case.effects.first().filter(|_| hit_a_limit && !ruling.case.stops.locked_out) else {
            return Ok(());
        };
        let lockouts = self.policies.iter().map(|in_force| in_force.policy.lockout());
        let Some((threshold, per)) = lockouts.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else { return Ok(()) };
        let what = sha256_hex(json!([call.tool, effect.values]).to_string());
        let denials = tx.strike(&effect.device, &what, tx.now() - per)?;
        if denials >= threshold {
            tx.append(Lockout {
                target: plan.target.clone(),
                device: effect.device.clone(),
                denials,
                until: tx.now() + Span::DAY,
            })?;
            let text = format!(
                "{denials} different calls on {} were denied within {per}, which looks like an agent probing. \
                Every write to it needs a person for a day, or until `interlock unfreeze`.",
                plan.target
            );
            self.notices.borrow_mut().push(Notice::new(Topic::Freeze, text, tx.receipt()));
        }
        Ok(())
    }
}
