//! Each event in a sentence, the same for the terminal, the spreadsheet and the page.

use super::{Event, OutsideChange, Ruling};
use crate::{
    base::{
        calendar::Zone,
        text::{clean, counted, list, quote},
    },
    model::{Caller, Reason},
};

impl Caller {
    /// The caller's name for display, in quotes if it is only claimed.
    pub fn shown(&self) -> String {
        if self.claimed {
            quote(&self.name)
        } else {
            clean(&self.name, 80)
        }
    }
}

impl OutsideChange {
    pub fn narrate(&self, zone: Zone) -> String {
        let Self {
            target,
            setting,
            from,
            to,
            since,
            ..
        } = self;
        clean(
            &format!(
                "{target}: {setting} went from {from} to {to} outside Interlock, some time after {}",
                zone.display(*since)
            ),
            2000,
        )
    }
}

fn why(reasons: &[Reason]) -> String {
    reasons
        .iter()
        .map(|reason| format!(" [{}] {}", reason.rule, reason.message))
        .collect()
}

fn ruled(ruling: &Ruling) -> String {
    let policies = list(
        ruling
            .policies
            .iter()
            .map(|policy| policy.hash.chars().take(12).collect::<String>()),
    );
    format!(
        " Verdict {} under policy {policies}.",
        ruling.verdict.decision
    )
}

impl Event {
    /// Describes the event on one line, with no deceptive characters.
    pub fn narrate(&self, zone: Zone) -> String {
        let sentence = match self {
            Self::Attempt(attempt) => {
                let plan = attempt
                    .plan
                    .as_ref()
                    .map(|plan| format!(" {}.", plan.summary))
                    .unwrap_or_default();
                let (args, ruling) = (
                    clean(&serde_json::json!(attempt.args).to_string(), 500),
                    attempt.ruling.as_ref().map(ruled).unwrap_or_default(),
                );
                format!(
                    "{} asked for {} {args}: {}.{plan}{ruling}{}",
                    attempt.client.shown(),
                    attempt.tool,
                    attempt.status,
                    why(attempt.reasons())
                )
            }
            Self::AskedAgain(again) => format!(
                "{} called {} about it, and was told {}.{}",
                again.client.shown(),
                again.tool,
                again.status,
                why(again.reason.as_slice())
            ),
            Self::Approved(approved) => format!(
                "Approved by {}, on the channel {}.",
                approved.by, approved.channel
            ),
            Self::WrongCode(wrong) => {
                format!("{} gave a wrong approval code.", wrong.client.shown())
            }
            Self::Confirmed(confirmed) => format!(
                "Confirmed by {}, planned and judged again.{}",
                confirmed.client.shown(),
                ruled(&confirmed.ruling)
            ),
            Self::Halted(halted) => {
                format!(
                    "Stopped before the next step.{}",
                    why(std::slice::from_ref(&halted.reason))
                )
            }
            Self::Void(void) => format!("Void.{}", why(&void.reasons)),
            Self::Intent(intent) => {
                let body = intent
                    .request
                    .body
                    .as_ref()
                    .map(|body| format!(" {body}"))
                    .unwrap_or_default();
                format!(
                    "Step {} to {}: {} {}{body}",
                    intent.step.saturating_add(1),
                    intent.target,
                    intent.request.method,
                    intent.request.path
                )
            }
            Self::Outcome(outcome) => {
                let observed = outcome
                    .observed
                    .as_ref()
                    .map(|observed| format!(" Observed {observed}"))
                    .unwrap_or_default();
                let message = outcome
                    .message
                    .as_ref()
                    .map(|message| format!(" {message}"))
                    .unwrap_or_default();
                format!(
                    "Step {} is {}, and the change {}.{message}{observed}",
                    outcome.step.saturating_add(1),
                    outcome.result,
                    outcome.status
                )
            }
            Self::PolicyInForce(policy) => {
                format!("The policy from {} is now {}.", policy.source, policy.hash)
            }
            Self::PassphraseUse(used) => format!(
                "Passphrase{}: {}.",
                used.name
                    .as_ref()
                    .map(|name| format!(" of {name}"))
                    .unwrap_or_default(),
                used.action
            ),
            Self::Freeze(freeze) => format!("All writes were frozen by {}.", freeze.client.shown()),
            Self::Unfreeze(unfreeze) => format!(
                "{} let writes go on{}.",
                unfreeze.by,
                if unfreeze.accepts_clock {
                    ", and accepted a clock that was set back"
                } else {
                    ""
                }
            ),
            Self::Lockout(lockout) => format!(
                "{} is locked out until {}, after {}.",
                lockout.target,
                zone.display(lockout.until),
                counted(lockout.denials, "denied call")
            ),
            Self::Baseline(baseline) => {
                format!(
                    "{}: first seen as {}",
                    baseline.target,
                    serde_json::json!(baseline.settings)
                )
            }
            Self::OutsideChange(change) => change.narrate(zone),
            Self::Counted(flood) => {
                let each = list(
                    flood
                        .attempts
                        .iter()
                        .map(|each| format!("{} {} of {}", each.count, each.status, each.tool)),
                );
                format!(
                    "Counted and not stored since {}: {each}.",
                    zone.display(flood.since)
                )
            }
        };
        clean(&sentence, 4000)
    }
}
