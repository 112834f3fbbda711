//! Sends each step once, looks until the target shows it, and records what was seen.

use std::{ops::ControlFlow, time::Duration};

use super::{
    GateCall, Look, Permit, Refusal, Seen, Sent, SentAt, Target,
    permit::{Clearance, Issued},
};
use crate::{
    audit::{Delivery, Halted, Open, Outcome, Story},
    base::{
        calendar::{Span, Timestamp},
        error::TargetError,
    },
    model::{Notice, Reason, Rule, Status, Topic},
    policy::Stops,
};

/// A slow device can apply a write this long after it was sent.
pub(super) const HOLD: Span = Span::MINUTE;

/// The pause before each look. A device may need a moment to show a write.
pub(super) const PAUSES_MS: [u64; 6] = [0, 100, 400, 1000, 1500, 2000];

pub(super) struct Sending<'a> {
    call: &'a GateCall<'a>,
    target: &'a dyn Target,
}

/// All that is known of one sent step.
pub(super) struct Evidence {
    pub delivery: Delivery,
    pub message: Option<String>,
    pub open: Open,
    /// The result of the re-read. `None` if the write was refused or never sent.
    pub look: Option<Result<Look, TargetError>>,
}

impl<'a> Sending<'a> {
    pub(super) fn new(call: &'a GateCall<'a>, target: &'a dyn Target) -> Self {
        Self { call, target }
    }

    /// Sends the change's steps in order, until one does not succeed or the change is halted. The
    /// caller holds the target's lock.
    pub(super) fn perform(&self, mut issued: Issued) -> Story {
        let story = loop {
            let Issued {
                permit,
                mut story,
                rest,
            } = issued;
            let stands = self.send_and_record(permit, &mut story);
            match rest {
                Some(clearance) if stands => match self.issue_next(story, clearance) {
                    ControlFlow::Continue(next) => issued = next,
                    ControlFlow::Break(halted) => break halted,
                },
                _ => break story,
            }
        };
        announce(self.call, &story);
        *story
    }

    /// Sends one step and logs its outcome. Returns whether the next step may follow.
    fn send_and_record(&self, permit: Permit, story: &mut Story) -> bool {
        let index = permit.index();
        let outcome = self
            .send_and_look(permit)
            .conclude(story, index, self.call.context.now());
        match self
            .call
            .log()
            .write(|tx| tx.extend(story, outcome.clone()))
        {
            Ok(()) => matches!(outcome.result, Status::Applied | Status::Unverified),
            Err(error) => {
                // The intent stands in the log with no outcome, so the next call looks again.
                let unlogged = format!("The outcome is not in the log yet, because {error}.");
                let message = outcome
                    .message
                    .iter()
                    .fold(unlogged, |unlogged, seen| format!("{seen} {unlogged}"));
                story.absorb_outcome(Outcome {
                    message: Some(message),
                    ..outcome
                });
                false
            }
        }
    }

    /// Issues the permit for the next step. If a stop such as a freeze, or the deadline, prevents
    /// that, the change is recorded as halted.
    fn issue_next(
        &self,
        mut story: Box<Story>,
        clearance: Clearance,
    ) -> ControlFlow<Box<Story>, Issued> {
        let context = &self.call.context;
        let issued = Permit::issue(self.call.log(), |tx| {
            let mut story = story.clone();
            let stops = Stops {
                as_owner: story.is_owners(),
                ..context.stops_in(tx, tx.now())?
            };
            let reason = match stops.denial() {
                Some(reason) => reason,
                None if context.deadline().left().is_zero() => Reason::new(
                    Rule::Deadline,
                    "The call's time ran out before the next step.",
                ),
                None => return Ok(ControlFlow::Continue((story, clearance))),
            };
            let change_id = story.id();
            tx.extend(&mut story, Halted { change_id, reason })?;
            Ok(ControlFlow::Break(story))
        });
        issued.unwrap_or_else(|error| {
            story.halted = Some(Refusal::from(error).reason);
            ControlFlow::Break(story)
        })
    }

    fn send_and_look(&self, permit: Permit) -> Evidence {
        let (deadline, clock) = (self.call.context.deadline(), &self.call.context.gate.clock);
        let (name, step, at) = (
            permit.target().to_owned(),
            permit.step().clone(),
            permit.issued_at(),
        );
        let (delivery, message, handle) = match self.target.send(permit, deadline) {
            Sent::Accepted(handle) => (Delivery::Accepted, None, handle),
            Sent::InDoubt(why) => (Delivery::InDoubt, Some(why), None),
            Sent::Refused(why) => (Delivery::Refused, Some(why), None),
            Sent::NotSent(why) => (Delivery::NotSent, Some(why), None),
        };
        let sent = SentAt {
            at,
            handle,
            just_now: true,
        };
        let mut look = None;
        for pause in PAUSES_MS.map(Duration::from_millis) {
            let is_settled =
                matches!(&look, Some(Ok(Look { seen, .. })) if *seen != Seen::Otherwise);
            let is_out_of_time = look.is_some() && deadline.left() <= pause;
            if is_settled
                || is_out_of_time
                || matches!(delivery, Delivery::Refused | Delivery::NotSent)
            {
                break;
            }
            clock.sleep(pause);
            look = Some(self.target.check(&name, &step, &sent, deadline));
        }
        Evidence {
            delivery,
            message,
            look,
            open: Open {
                held_until: clock.now() + HOLD,
                handle: sent.handle,
            },
        }
    }
}

pub(super) fn announce(call: &GateCall, story: &Story) {
    let topic = match story.status {
        Status::Applied | Status::Unverified => Topic::Applied,
        Status::Mismatch | Status::Unknown | Status::Partial => Topic::Mismatch,
        _ => return,
    };
    let mut text = format!(
        "Change {} is {}: {}",
        story.id(),
        story.status,
        story.attempt.summary()
    );
    text.extend(
        story
            .halted
            .iter()
            .map(|reason| format!("\n{}", reason.message)),
    );
    text.extend(
        story
            .late_warning()
            .map(|warning| format!("\nWarning: {warning}")),
    );
    call.tell_owner(Notice::new(topic, text, &story.receipt));
}

impl Evidence {
    /// Works out the step's outcome. A write that may have arrived is `failed` only if the target
    /// itself says so.
    pub(super) fn conclude(self, story: &Story, step: usize, now: Timestamp) -> Outcome {
        let Self {
            delivery,
            message,
            open,
            look,
        } = self;
        let is_accepted = delivery == Delivery::Accepted;
        // The second condition ends a hold that was dated by a clock that has since been set back.
        let is_held = now < open.held_until && open.held_until.distance(now) <= HOLD;
        let (result, stays_open, message) = match look
            .as_ref()
            .map(|look| look.as_ref().map(|look| &look.seen))
        {
            None => (Status::Failed, false, message),
            Some(Err(why)) => {
                let unchecked = format!("The write could not be checked. {why}");
                (
                    Status::Unknown,
                    true,
                    Some(
                        message
                            .iter()
                            .fold(unchecked, |unchecked, sent| format!("{sent} {unchecked}")),
                    ),
                )
            }
            Some(Ok(Seen::AsPlanned)) => (Status::Applied, false, None),
            Some(Ok(Seen::Running)) => (Status::InProgress, true, None),
            Some(Ok(Seen::Failed(why))) => (Status::Failed, false, Some(why.clone())),
            Some(Ok(Seen::Partly(why))) => (Status::Partial, false, Some(why.clone())),
            Some(Ok(Seen::Replaced(why))) => {
                // The device that was written to is gone, so no re-read can tell more. An earlier
                // `mismatch` is kept; otherwise the result is `unknown`.
                let was_mismatch = story
                    .outcomes
                    .get(&step)
                    .is_some_and(|last| last.result == Status::Mismatch);
                (
                    if was_mismatch {
                        Status::Mismatch
                    } else {
                        Status::Unknown
                    },
                    is_held,
                    Some(why.clone()),
                )
            }
            Some(Ok(Seen::NoWayToTell)) if is_accepted => (Status::Unverified, false, None),
            Some(Ok(Seen::Otherwise)) if is_accepted => (
                Status::Mismatch,
                is_held,
                Some("The write was accepted, but the re-read does not show it.".into()),
            ),
            Some(Ok(Seen::NoWayToTell | Seen::Otherwise)) => (Status::Unknown, is_held, message),
        };
        let (observed, settings, warning) = match look {
            Some(Ok(look)) => (look.observed, look.sightings, look.warning),
            _ => (None, Vec::new(), None),
        };
        Outcome {
            change_id: story.id(),
            step,
            result,
            status: story.status_after(step, result),
            delivery,
            message,
            warning: warning.filter(|warning| {
                story
                    .plan()
                    .is_none_or(|plan| !plan.warnings.contains(warning))
            }),
            observed,
            settings,
            open: stays_open.then_some(open),
        }
    }
}
