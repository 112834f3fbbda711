//! A write as the agent sees it.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

use super::PlanError;
use crate::{
    audit::{Attempt, LogError, Story},
    base::{
        calendar::Timestamp,
        error::{InputError, SettingsError, TargetError},
        redact,
        terminal::Failure,
    },
    model::{ChangeId, Decision, Reason, Receipt, Request, Rule, SettingChange, Status},
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_id: Option<ChangeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub changes: Vec<SettingChange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    pub reasons: Vec<Reason>,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Decision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Value>,
    /// Only for a change of several steps that has begun.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepReply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    pub next: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepReply {
    pub summary: String,
    /// `None` if it was never sent.
    #[serde(serialize_with = "status_or_not_sent")]
    pub status: Option<Status>,
}

fn status_or_not_sent<S: serde::Serializer>(
    status: &Option<Status>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match status {
        Some(status) => status.serialize(serializer),
        None => serializer.serialize_str("not_sent"),
    }
}

/// A call that ends before it is judged. Nothing was sent.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: Status,
    pub reason: Reason,
}

impl Refusal {
    pub fn invalid(message: impl Display) -> Self {
        Self {
            status: Status::Invalid,
            reason: Reason::new(Rule::Arguments, redact::refused_text(&message.to_string())),
        }
    }

    pub fn denied(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            status: Status::Denied,
            reason: Reason::new(rule, message),
        }
    }

    pub fn busy(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            status: Status::Busy,
            reason: Reason::new(rule, message),
        }
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self {
            status: Status::Denied,
            reason,
        }
    }
}

impl From<LogError> for Refusal {
    fn from(error: LogError) -> Self {
        let status = if matches!(error, LogError::Locked) {
            Status::Busy
        } else {
            Status::Denied
        };
        Self {
            status,
            reason: Reason::new(
                Rule::Log,
                format!("Nothing is sent that cannot be logged, and {error}."),
            ),
        }
    }
}

impl From<PlanError> for Refusal {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Invalid(message) | PlanError::Elsewhere(message) => Self::invalid(message),
            PlanError::Log(error) => error.into(),
            PlanError::Busy(message) => Self::busy(Rule::Changing, message),
            PlanError::Refused(message) => Self::denied(Rule::Target, message),
            PlanError::Unreadable(message) => Self::denied(
                Rule::Unreadable,
                format!("The current state cannot be read, so nothing is sent. {message}"),
            ),
        }
    }
}

impl From<InputError> for Refusal {
    fn from(error: InputError) -> Self {
        Self::invalid(error)
    }
}

impl From<SettingsError> for Refusal {
    fn from(error: SettingsError) -> Self {
        Self::denied(Rule::Target, error.to_string())
    }
}

impl From<TargetError> for Refusal {
    fn from(error: TargetError) -> Self {
        Self {
            status: Status::Failed,
            reason: Reason::new(Rule::Request, error.to_string()),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Other(refusal.reason.message)
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        Self {
            reasons: vec![refusal.reason],
            ..Self::bare(refusal.status)
        }
    }
}

impl Reply {
    fn bare(status: Status) -> Self {
        Self {
            status,
            change_id: None,
            summary: None,
            changes: Vec::new(),
            request: None,
            reasons: Vec::new(),
            warnings: Vec::new(),
            verdict: None,
            observed: None,
            steps: Vec::new(),
            approved_by: None,
            token: None,
            expires_at: None,
            next: next(status).into(),
            receipt: None,
        }
    }

    /// A reply without a change number or a receipt. An attempt that was only counted in a flood
    /// has neither.
    pub(super) fn of_attempt(attempt: &Attempt, status: Status) -> Self {
        let plan = attempt.plan.as_ref();
        Self {
            summary: plan.map(|plan| plan.summary.clone()),
            changes: plan.map(|plan| plan.changes.clone()).unwrap_or_default(),
            warnings: plan.map(|plan| plan.warnings.clone()).unwrap_or_default(),
            request: plan.and_then(|plan| plan.shown_request()).cloned(),
            reasons: attempt.reasons().to_vec(),
            verdict: if status == Status::DryRun {
                attempt
                    .ruling
                    .as_ref()
                    .map(|ruling| ruling.verdict.decision)
            } else {
                None
            },
            ..Self::bare(status)
        }
    }

    pub fn of(story: &Story, now: Timestamp) -> Self {
        let expired = story.has_expired(now);
        let mut reply = Self::of_attempt(
            &story.attempt,
            if expired {
                Status::Denied
            } else {
                story.status
            },
        );
        reply.change_id = Some(story.id());
        reply.receipt = Some(story.receipt.clone());
        reply.approved_by = story.approval.as_ref().map(|approval| approval.by.clone());
        if reply.status.is_waiting() {
            reply.expires_at = story.attempt.expires_at;
        }
        if expired {
            reply.reasons = vec![expiry()];
        } else if !story.voided.is_empty() {
            reply.reasons = story.voided.clone();
        } else if story.sent.is_some() {
            reply.show_outcomes(story);
        } else if story.approval.is_some() {
            reply.reasons = vec![Reason::new(
                Rule::Approval,
                "A person has approved this change, and it has not been performed yet.",
            )];
        }
        reply
    }

    fn show_outcomes(&mut self, story: &Story) {
        self.warnings.extend(story.late_warning().cloned());
        let messages = story
            .outcomes
            .values()
            .filter_map(|outcome| outcome.message.clone());
        self.reasons = messages
            .map(|message| Reason::new(Rule::Outcome, message))
            .collect();
        self.reasons.extend(story.halted.clone());
        if story.status == Status::Partial && self.reasons.is_empty() {
            self.reasons.push(Reason::new(
                Rule::Halted,
                "The process that was sending it has not gone on to the next step.",
            ));
        }
        self.observed = story
            .last_outcome()
            .and_then(|outcome| outcome.observed.clone());
        let steps = story
            .plan()
            .map(|plan| plan.steps.as_slice())
            .filter(|steps| steps.len() > 1)
            .unwrap_or_default();
        self.steps = (steps.iter().enumerate())
            .map(|(index, step)| {
                let status = match story.outcomes.get(&index) {
                    Some(outcome) => Some(outcome.result),
                    None if story.sent.is_some_and(|sent| sent.step == index) => {
                        Some(Status::Unknown)
                    }
                    None => None,
                };
                StepReply {
                    summary: step.summary.clone(),
                    status,
                }
            })
            .collect();
    }

    /// The change, if it now waits for a person.
    pub fn awaits_person(&self) -> Option<ChangeId> {
        if self.status == Status::NeedsApproval {
            self.change_id
        } else {
            None
        }
    }

    /// The first reason why a call was refused, or ended as it did.
    pub fn reason(&self) -> Option<&str> {
        self.reasons.first().map(|reason| reason.message.as_str())
    }

    pub(super) fn with_status(self, status: Status) -> Self {
        Self {
            status,
            next: next(status).into(),
            ..self
        }
    }

    pub(super) fn unlogged(mut self, error: &LogError) -> Self {
        self.warnings
            .push(format!("This call is not in the log, because {error}."));
        self
    }

    /// Keeps only the status, the change number and the receipt, so that the reply shows none of
    /// the target's values.
    pub fn without_details(self) -> Self {
        let reasons = vec![Reason::new(
            Rule::ReadsDeny,
            "The policy hides what this change read and wrote.",
        )];
        Self {
            change_id: self.change_id,
            receipt: self.receipt,
            reasons,
            ..Self::bare(self.status)
        }
    }
}

pub(super) fn expiry() -> Reason {
    Reason::new(
        Rule::Expired,
        "The change expired before it was confirmed. Ask for it again.",
    )
}

fn next(status: Status) -> &'static str {
    match status {
        Status::Applied => "Done, and seen by asking the target again.",
        Status::Unchanged => "It is already so. Nothing was sent.",
        Status::DryRun => {
            "Nothing was sent. `verdict` is what a real call would need: none, token, person, or deny."
        }
        Status::NeedsConfirmation => {
            "Nothing has changed yet. To go ahead, call confirm_change with `token`, and `summary` exactly as given."
        }
        Status::NeedsApproval => {
            "Nothing has changed yet. A person must approve it; then confirm_change gives the outcome."
        }
        Status::InProgress => {
            "It is accepted and still running. Ask get_change; do not send it again."
        }
        Status::Unverified => {
            "It was accepted, and the target offers no way to check it. Do not report it as verified."
        }
        Status::Invalid => "Nothing was sent. Correct the arguments and call again.",
        Status::Denied => "Nothing was sent. Tell the user why; do not look for a way round it.",
        Status::Busy => "Nothing was sent. Try again later.",
        Status::Failed => "The change did not happen. Tell the user why.",
        Status::Mismatch => {
            "The target accepted it but shows something else. Tell the user what `observed` says."
        }
        Status::Unknown => {
            "It may have happened. Do not send it again: ask get_change in a minute."
        }
        Status::Partial => {
            "Only some steps stand, which can be worse than none. Tell the user which, from `steps`."
        }
    }
}
