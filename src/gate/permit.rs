//! No permit, no write (invariant 1).
//!
//! Three types form a chain, and each can be made only from the one before it. A `Judgement` proves
//! that the policies were asked. A [`Clearance`] proves that their verdict is met. A [`Permit`]
//! proves that the intent to send one of the cleared requests is on disk.

use std::ops::ControlFlow;

use super::judgement::Judgement;
use crate::{
    audit::{Intent, Log, LogError, Story, Tx},
    base::calendar::Timestamp,
    model::{ChangeId, Decision, Plan, Request, Status, Step},
    policy::Debit,
};

/// Proof that a change has all that its verdict demands, with the steps that are still to be sent.
pub(super) struct Clearance {
    change: ChangeId,
    plan: Plan,
    next_step: usize,
    debits: Vec<Debit>,
}

impl Clearance {
    /// Clears a change for sending. `None` if its plan is not the one that was judged, if it was
    /// sent already, or if it lacks the confirmation or approval that the verdict demands.
    pub(super) fn of(judgement: &Judgement, story: &Story) -> Option<Self> {
        let satisfied = match story.status {
            Status::InProgress => Decision::None,
            Status::NeedsConfirmation if story.approval.is_some() => Decision::Person,
            Status::NeedsConfirmation => Decision::Token,
            _ => return None,
        };
        let planned = judgement.planned();
        if judgement.decision() > satisfied
            || story.sent.is_some()
            || !story.plan()?.is_same_as(&planned.plan)
        {
            return None;
        }
        // Rates and budgets bound what the agent does alone, so what a person has approved is not
        // counted.
        let debits = if story.approval.is_some() {
            Vec::new()
        } else {
            planned.effects.iter().map(Debit::of).collect()
        };
        Some(Self {
            change: story.id(),
            plan: story.plan()?.clone(),
            next_step: 0,
            debits,
        })
    }

    /// Takes the next step and builds its intent. The request's time stamps are filled in here, so
    /// that the log holds the exact request.
    fn take_next(&mut self, now: Timestamp) -> Option<(Intent, Step)> {
        let (index, step) = (self.next_step, self.plan.steps.get(self.next_step)?.clone());
        self.next_step += 1;
        let intent = Intent {
            change_id: self.change,
            step: index,
            target: self.plan.target.clone(),
            request: step.request.at(now)?,
            holds: self.plan.holds.clone(),
            debits: std::mem::take(&mut self.debits),
        };
        Some((intent, step))
    }
}

/// Leave to send one exact request, once. It cannot be cloned, and the senders take it by value.
///
/// All that a sender can do with one is to spend it:
///
/// ```
/// # use interlock::{base::calendar::Deadline, gate::Permit, wire::http::{HttpClient, anonymous}};
/// fn send(client: &HttpClient, permit: Permit, deadline: Deadline) {
///     drop(client.send(permit, &mut anonymous, deadline));
/// }
/// ```
///
/// It cannot be spent twice:
///
/// ```compile_fail,E0382
/// # use interlock::{base::calendar::Deadline, gate::Permit, wire::http::{HttpClient, anonymous}};
/// fn send(client: &HttpClient, permit: Permit, deadline: Deadline) {
///     drop(client.send(permit, &mut anonymous, deadline));
///     drop(client.send(permit, &mut anonymous, deadline));
/// }
/// ```
///
/// Its request can be read:
///
/// ```
/// fn body(permit: interlock::gate::Permit) -> Option<serde_json::Value> {
///     permit.request().body.clone()
/// }
/// ```
///
/// But it cannot be changed:
///
/// ```compile_fail,E0594
/// fn change(mut permit: interlock::gate::Permit) {
///     permit.request().body = None;
/// }
/// ```
///
/// A permit cannot be copied, made by hand, or issued from outside the gate:
///
/// ```compile_fail,E0599
/// fn copy(permit: interlock::gate::Permit) -> interlock::gate::Permit {
///     permit.clone()
/// }
/// ```
///
/// ```compile_fail,E0451
/// fn forge(other: interlock::gate::Permit) -> interlock::gate::Permit {
///     interlock::gate::Permit { ..other }
/// }
/// ```
///
/// ```compile_fail,E0624
/// let _ = interlock::gate::Permit::issue::<()>;
/// ```
#[must_use]
pub struct Permit {
    intent: Intent,
    step: Step,
    at: Timestamp,
}

/// What has been committed for a step that may go.
pub(super) struct Issued {
    pub permit: Permit,
    pub story: Box<Story>,
    /// For the step after this one, if there is one.
    pub rest: Option<Clearance>,
}

/// What a transaction decides: to stop with an answer, or to send a change's next step.
pub(super) type Decided<Stop> = ControlFlow<Stop, (Box<Story>, Clearance)>;

impl Permit {
    /// Commits what `decide` appends. If it clears a step, that step's intent is in the same
    /// commit.
    pub(super) fn issue<Stop>(
        log: &Log,
        decide: impl FnOnce(&mut Tx) -> Result<Decided<Stop>, LogError>,
    ) -> Result<ControlFlow<Stop, Issued>, LogError> {
        log.write(|tx| {
            let (mut story, mut clearance) = match decide(tx)? {
                ControlFlow::Break(stop) => return Ok(ControlFlow::Break(stop)),
                ControlFlow::Continue(cleared) => cleared,
            };
            let no_step =
                || LogError::Damaged(format!("change {} has no step to send", story.id()));
            let (intent, step) = clearance.take_next(tx.now()).ok_or_else(no_step)?;
            tx.extend(&mut story, intent.clone())?;
            let rest = (clearance.next_step < clearance.plan.steps.len()).then_some(clearance);
            // The permit is made before the commit. If the commit fails, `write` drops the permit
            // and returns the error.
            Ok(ControlFlow::Continue(Issued {
                permit: Self {
                    intent,
                    step,
                    at: tx.now(),
                },
                story,
                rest,
            }))
        })
    }

    pub fn target(&self) -> &str {
        &self.intent.target
    }

    pub fn request(&self) -> &Request {
        &self.intent.request
    }

    /// The step as it was planned, for its note of what to expect.
    pub fn step(&self) -> &Step {
        &self.step
    }

    pub(super) fn index(&self) -> usize {
        self.intent.step
    }

    pub(super) fn issued_at(&self) -> Timestamp {
        self.at
    }
}
