//! `policy replay`: past attempts, judged again.

use std::{collections::HashMap, path::PathBuf};

use super::{CommandResult, Failure, Invocation, audit::open_archive, terminal::say};
use crate::{
    audit::{Attempt, Delivery, Event},
    base::{
        calendar::Timestamp,
        text::{counted, list},
    },
    model::{ChangeId, Decision, Status, Verdict},
    policy::{Debit, Meter, Policy},
};

/// Budgets are spent as they would have been: by what was sent, if the new policy lets it go without a person.
pub(super) fn replay(invocation: &Invocation, policy: &Policy, db: Option<PathBuf>) -> CommandResult {
    let zone = invocation.zone();
    let mut meter = Meter::new(Policy::parse(policy.text()).map_err(|finding| Failure::Settings(finding.message))?);
    let mut would_spend = HashMap::<ChangeId, (Option<Timestamp>, Vec<Debit>)>::new();
    let (mut judged, mut different, mut unplanned) = (0_u64, 0_u64, 0_u64);
    open_archive(invocation, db.as_deref())?.each_row(|row| {
        let entry = row.entry()?;
        match entry.event {
            Event::Attempt(attempt) => {
                let Some(ruling) = &attempt.ruling else {
                    unplanned += u64::from(attempt.status == Status::Denied);
                    return Ok(());
                };
                let usage = meter.usage(&ruling.case.effects, entry.at);
                let verdict = meter.policy.judge(&ruling.case, &usage);
                judged += 1;
                if verdict.decision != ruling.verdict.decision {
                    different += 1;
                    say(describe_difference(&attempt, &zone.display(entry.at), ruling.verdict.decision, &verdict));
                }
                would_spend.retain(|_, (expires, _)| *expires > Some(entry.at));
                if verdict.decision <= Decision::Token {
                    would_spend.insert(
                        attempt.change_id,
                        (attempt.expires_at, ruling.case.effects.iter().map(Debit::of).collect()),
                    );
                }
            }
            Event::Intent(intent) => {
                would_spend
                    .remove(&intent.change_id)
                    .iter()
                    .flat_map(|(_, charges)| charges)
                    .for_each(|charge| meter.spend(intent.change_id, charge, entry.at));
            }
            Event::Outcome(outcome) if outcome.delivery == Delivery::NotSent && outcome.step == 0 => {
                meter.refund(outcome.change_id)
            }
            _ => {}
        }
        Ok::<_, Failure>(())
    })?;
    say(format!(
        "{different} of {} would have been judged differently, each against the settings as they were then.",
        counted(judged, "attempt")
    ));
    if unplanned > 0 {
        say(format!(
            "Not replayed: {} denied before the target was read, which leaves nothing to judge.",
            counted(unplanned, "attempt")
        ));
    }
    Ok(())
}

fn describe_difference(attempt: &Attempt, at: &str, was: Decision, now: &Verdict) -> String {
    let rules = list(now.reasons.iter().map(|reason| &reason.rule));
    format!(
        "{:>4}  {at}  {was} -> {}  {}  {}  ({rules})",
        attempt.change_id,
        now.decision,
        attempt.tool,
        attempt.summary()
    )
}
