//! Stopping writes: the owner's freeze and rejection, and the lock-out of an agent that is probing.

use serde_json::json;

use super::{Gate, GateCall, approval::Approver, judgement::Judgement};
use crate::{
    audit::{ChangeRow, Freeze, Lockout, LogError, Ruling, Tx, Unfreeze, Void},
    base::{calendar::Span, secret::sha256_hex, text::counted},
    model::{Call, Caller, Notice, Reason, Rule, Topic},
    policy::Policy,
};

impl Gate {
    /// Freezes all writes, and voids the waiting changes; `None` if writes were frozen already. It
    /// needs only the log, so that it works while the settings or the policy are broken.
    pub fn freeze(&self, by: &Caller) -> Result<Option<Notice>, LogError> {
        self.log.write(|tx| {
            let was_frozen = tx.is_frozen()?;
            if !was_frozen {
                tx.append(Freeze { client: by.clone() })?;
            }
            let why = format!("{} froze all writes, which voided this change.", actor(by));
            let voided = counted(
                void_waiting(tx, |_| true, Reason::new(Rule::Freeze, why))?,
                "waiting change",
            );
            if was_frozen {
                return Ok(None);
            }
            let by = if by.claimed {
                String::new()
            } else {
                format!(" by {}", by.name)
            };
            let text = format!(
                "All writes are frozen{by}, and {voided} voided. `interlock unfreeze` lifts it."
            );
            Ok(Some(Notice::new(Topic::Freeze, text, tx.receipt())))
        })
    }

    /// Lifts a freeze and every lock-out, and accepts this machine's clock as it is.
    pub fn unfreeze(&self, by: &Approver) -> Result<Notice, LogError> {
        self.log.write(|tx| {
            let accepts_clock = tx.clock_ran_backwards(tx.now())?;
            if accepts_clock {
                void_waiting(
                    tx,
                    |_| true,
                    Reason::new(
                        Rule::Clock,
                        "The clock was set back, so this change's expiry means nothing.",
                    ),
                )?;
            }
            tx.forget_strikes()?;
            tx.append(Unfreeze {
                by: by.name().into(),
                accepts_clock,
            })?;
            Ok(Notice::new(
                Topic::Freeze,
                format!("{} let writes go on, under the policy.", by.name()),
                tx.receipt(),
            ))
        })
    }

    /// Voids the waiting changes that `is_meant` picks, and counts them. It needs no passphrase:
    /// saying no is always safe.
    pub fn reject(
        &self,
        is_meant: impl Fn(&ChangeRow) -> bool,
        by: &Caller,
    ) -> Result<usize, LogError> {
        self.log.write(|tx| {
            void_waiting(
                tx,
                is_meant,
                Reason::new(
                    Rule::Rejected,
                    format!("{} rejected this change.", actor(by)),
                ),
            )
        })
    }
}

/// The name to give for who froze or rejected. A caller with no proven name is at a shell on this
/// account, and so counts as the owner.
fn actor(by: &Caller) -> &str {
    if by.claimed { "The owner" } else { &by.name }
}

fn void_waiting(
    tx: &mut Tx,
    is_meant: impl Fn(&ChangeRow) -> bool,
    reason: Reason,
) -> Result<usize, LogError> {
    let mut waiting = tx.waiting(tx.now())?;
    waiting.retain(is_meant);
    for row in &waiting {
        tx.append(Void {
            change_id: row.change_id,
            reasons: vec![reason.clone()],
            ruling: None,
        })?;
    }
    Ok(waiting.len())
}

/// Counts a call that a limit denied, and locks the device out at the policy's threshold. Many
/// different denied calls suggest a prompt-injected agent that is probing the limits.
pub(super) fn count_denial(
    gate: &GateCall,
    tx: &mut Tx,
    call: &Call,
    judgement: &Judgement,
) -> Result<(), LogError> {
    let Ruling { verdict, case, .. } = judgement.ruling();
    let hit_a_limit = verdict
        .reasons
        .iter()
        .any(|reason| matches!(reason.rule, Rule::Table(_) | Rule::StateLimit(_)));
    if !hit_a_limit || case.stops.locked_out {
        return Ok(());
    }
    let strictest = gate
        .context
        .policies()
        .map(Policy::lockout)
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some((effect, (threshold, per))) = case.effects.first().zip(strictest) else {
        return Ok(());
    };
    let what = sha256_hex(json!([call.tool, effect.values]).to_string());
    let denials = tx.strike(&effect.device, &what, tx.now() - per)?;
    if denials >= threshold {
        let target = judgement.planned().plan.target.clone();
        let text = format!(
            "{denials} different calls on {target} were denied within {per}, which looks like an agent probing. \
            Every write to it needs a person for a day, or until `interlock unfreeze`."
        );
        tx.append(Lockout {
            target,
            device: effect.device.clone(),
            denials,
            until: tx.now() + Span::DAY,
        })?;
        gate.tell_owner(Notice::new(Topic::Freeze, text, tx.receipt()));
    }
    Ok(())
}
