//! Past attempts, judged again under another policy.

use std::{collections::HashMap, sync::Arc};

use super::Policy;
use crate::{
    audit::{Archive, Attempt, Delivery, Entry, Event, LogError},
    base::calendar::Timestamp,
    model::{ChangeId, Decision, Status, Verdict},
    policy::{Debit, Meter, Spend},
};

#[derive(Default)]
pub struct Replayed {
    pub judged: u64,
    pub different: u64,
    /// These were denied before the target was read, which leaves nothing to judge.
    pub unplanned: u64,
}

/// Judges each logged attempt again under `policy`. A change counts against rates and budgets if it
/// was really sent and `policy` would allow it without a person.
///
/// `on_difference` gets each attempt whose decision differs, with its time, its old decision and
/// the new verdict.
pub fn replay(
    archive: &Archive,
    policy: Arc<Policy>,
    mut on_difference: impl FnMut(&Attempt, Timestamp, Decision, &Verdict),
) -> Result<Replayed, LogError> {
    let (mut meter, mut counts) = (Meter::new(policy), Replayed::default());
    let mut would_spend = HashMap::<ChangeId, (Option<Timestamp>, Vec<Debit>)>::new();
    archive.each_row(|row| {
        let Entry { at, event, .. } = row.entry()?;
        match event {
            Event::Attempt(attempt) => {
                let Some(ruling) = &attempt.ruling else {
                    counts.unplanned += u64::from(attempt.status == Status::Denied);
                    return Ok(());
                };
                let usage = meter.usage(Some(&ruling.case.effects), at);
                let verdict = meter.policy().judge(&ruling.case, &usage);
                counts.judged += 1;
                if verdict.decision != ruling.verdict.decision {
                    counts.different += 1;
                    on_difference(&attempt, at, ruling.verdict.decision, &verdict);
                }
                would_spend.retain(|_, (expires, _)| *expires > Some(at));
                if verdict.decision <= Decision::Token {
                    would_spend.insert(
                        attempt.change_id,
                        (
                            attempt.expires_at,
                            ruling.case.effects.iter().map(Debit::of).collect(),
                        ),
                    );
                }
            }
            Event::Intent(intent) => {
                for debit in would_spend
                    .remove(&intent.change_id)
                    .into_iter()
                    .flat_map(|(_, debits)| debits)
                {
                    meter.spend(&Spend {
                        change: intent.change_id,
                        at,
                        debit,
                    });
                }
            }
            Event::Outcome(outcome)
                if outcome.delivery == Delivery::NotSent && outcome.step == 0 =>
            {
                meter.refund(outcome.change_id)
            }
            _ => {}
        }
        Ok::<_, LogError>(())
    })?;
    Ok(counts)
}
