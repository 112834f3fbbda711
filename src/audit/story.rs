//! Where one change stands, from its events.

use std::collections::BTreeMap;

use super::{Approved, Attempt, Entry, Event, Intent, Outcome};
use crate::{
    base::calendar::{Span, Timestamp},
    model::{ChangeId, Decision, Plan, Reason, Receipt, Status},
};

#[derive(Clone, Debug)]
pub struct Story {
    pub at: Timestamp,
    pub attempt: Box<Attempt>,
    pub status: Status,
    pub approval: Option<Box<Approved>>,
    pub wrong_codes: u32,
    /// Why it will never be performed, if it was voided.
    pub voided: Vec<Reason>,
    /// Why its later steps were not sent, if something stopped it between two.
    pub halted: Option<Reason>,
    /// The latest step that has an intent.
    pub sent: Option<SentStep>,
    /// The latest outcome of each step.
    pub outcomes: BTreeMap<usize, Outcome>,
    /// The receipt of the change's latest event.
    pub receipt: Receipt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SentStep {
    pub step: usize,
    pub at: Timestamp,
}

impl Story {
    pub fn begin(at: Timestamp, attempt: Box<Attempt>, receipt: Receipt) -> Self {
        let status = attempt.status;
        Self {
            at,
            attempt,
            status,
            approval: None,
            wrong_codes: 0,
            voided: Vec::new(),
            halted: None,
            sent: None,
            outcomes: BTreeMap::new(),
            receipt,
        }
    }

    pub(super) fn from_entries(entries: Vec<(Entry, String)>) -> Option<Self> {
        let mut entries = entries.into_iter().map(|(entry, hash)| {
            (
                Receipt {
                    seq: entry.seq,
                    hash,
                },
                entry,
            )
        });
        let (
            receipt,
            Entry {
                at,
                event: Event::Attempt(attempt),
                ..
            },
        ) = entries.next()?
        else {
            return None;
        };
        let mut story = Self::begin(at, attempt, receipt);
        entries.for_each(|(receipt, entry)| story.absorb(entry, receipt));
        Some(story)
    }

    pub fn absorb(&mut self, entry: Entry, receipt: Receipt) {
        match entry.event {
            Event::Approved(approved) => {
                (self.status, self.approval) = (Status::NeedsConfirmation, Some(approved))
            }
            Event::WrongCode(_) => self.wrong_codes += 1,
            Event::Void(void) => (self.status, self.voided) = (Status::Denied, void.reasons),
            Event::Halted(halted) => self.halted = Some(halted.reason),
            Event::Intent(intent) => self.absorb_intent(&intent, entry.at),
            Event::Outcome(outcome) => self.absorb_outcome(*outcome),
            _ => {}
        }
        self.receipt = receipt;
    }

    fn absorb_intent(&mut self, intent: &Intent, at: Timestamp) {
        (self.status, self.sent) = (
            Status::Unknown,
            Some(SentStep {
                step: intent.step,
                at,
            }),
        );
    }

    pub fn absorb_outcome(&mut self, outcome: Outcome) {
        self.status = outcome.status;
        self.outcomes.insert(outcome.step, outcome);
    }

    /// What the whole change is, once `step` has this result.
    pub fn status_after(&self, step: usize, result: Status) -> Status {
        let any_unverified = self
            .outcomes
            .range(..step)
            .any(|(_, earlier)| earlier.result == Status::Unverified);
        status_of_change(
            result,
            step,
            self.plan().map_or(0, |plan| plan.steps.len()),
            any_unverified,
        )
    }

    pub fn id(&self) -> ChangeId {
        self.attempt.change_id
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.attempt.plan.as_ref()
    }

    /// The decision of the change's first verdict, or `Deny` if it was never judged.
    pub fn decision(&self) -> Decision {
        self.attempt
            .ruling
            .as_ref()
            .map_or(Decision::Deny, |ruling| ruling.verdict.decision)
    }

    pub fn is_owners(&self) -> bool {
        self.attempt
            .ruling
            .as_ref()
            .is_some_and(|ruling| ruling.case.stops.as_owner)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.status.is_waiting() && self.attempt.expires_at.is_none_or(|expires| now >= expires)
    }

    pub fn last_outcome(&self) -> Option<&Outcome> {
        self.outcomes.get(&self.sent?.step)
    }

    pub fn late_warning(&self) -> Option<&String> {
        self.last_outcome()?.warning.as_ref()
    }

    /// Whether the latest step has an intent and no outcome, so its sender is still at work or has
    /// died.
    pub fn is_in_flight(&self) -> bool {
        self.sent.is_some() && self.last_outcome().is_none()
    }

    /// In flight, and so recently that its sender may well be alive.
    pub fn is_being_sent(&self, now: Timestamp) -> bool {
        self.is_in_flight()
            && self
                .sent
                .is_some_and(|sent| sent.at.distance(now) < Span::MINUTE)
    }

    /// Whether a slow target could still apply its latest step.
    pub fn is_held(&self, now: Timestamp) -> bool {
        self.last_outcome()
            .and_then(|outcome| outcome.open.as_ref())
            .is_some_and(|open| now < open.held_until)
    }

    pub fn is_open(&self) -> bool {
        self.is_in_flight()
            || self
                .last_outcome()
                .is_some_and(|outcome| outcome.open.is_some())
    }

    /// The text that a person is shown when asked to approve, the same on every channel. Outside
    /// text in it is quoted.
    pub fn for_approver(&self) -> String {
        format!(
            "Change {}: {}{}",
            self.id(),
            self.attempt.summary(),
            self.details_for_approver()
        )
    }

    /// The lines under the summary. Each begins with a line break.
    pub fn details_for_approver(&self) -> String {
        let warnings = self
            .plan()
            .iter()
            .flat_map(|plan| &plan.warnings)
            .map(|warning| format!("\nWarning: {warning}"))
            .collect::<String>();
        let reasons = Reason::messages(self.attempt.reasons())
            .map(|message| format!("\nWhy you are asked: {message}"))
            .collect::<String>();
        let request = self.plan().and_then(Plan::shown_request).map(|request| {
            let headers = request
                .headers
                .iter()
                .map(|(name, value)| format!("\n{name}: {value}"))
                .collect::<String>();
            let body = request
                .body
                .as_ref()
                .map(|body| format!("\n{body:#}"))
                .unwrap_or_default();
            crate::base::text::for_terminal(&format!(
                "\nThe exact request:\n{} {}{headers}{body}",
                request.method, request.path
            ))
        });
        format!("{warnings}{reasons}{}", request.unwrap_or_default())
    }
}

/// The status of a whole change, given the result of its latest step. The gate records this status,
/// and `audit verify` recomputes it.
pub(super) fn status_of_change(
    result: Status,
    step: usize,
    steps: usize,
    any_unverified: bool,
) -> Status {
    let is_last = step + 1 >= steps;
    match result {
        Status::Applied if is_last && any_unverified => Status::Unverified,
        Status::Applied | Status::Unverified if is_last => result,
        Status::Applied | Status::Unverified => Status::Partial,
        _ if step > 0 => Status::Partial,
        _ => result,
    }
}
