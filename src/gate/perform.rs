//! Sends each step once, looks until the target shows it, and records what was seen.

use std::{ops::ControlFlow, time::Duration};

use super::{Gate, Look, Permit, Reply, Seen, Sent, SentAt, Target, admit::intent_for, record::extend};
use crate::{
    audit::{Delivery, LogError, Open, Outcome, Story},
    base::calendar::{Span, Timestamp},
    model::{Status, Step},
    wire::phone::{Notice, Topic},
};

/// A slow device can apply a write this long after it was sent.
pub(super) const HOLD: Span = Span::MINUTE;

/// The pause before each look. A device may need a moment to show a write.
const PAUSES_MS: [u64; 6] = [0, 100, 400, 1000, 1500, 2000];

/// All that is known of one sent step.
pub(super) struct Evidence {
    pub delivery: Delivery,
    pub message: Option<String>,
    pub open: Open,
    /// `None` if there was no need to look.
    pub look: Option<Result<Look, String>>,
}

impl Gate<'_> {
    pub(super) fn perform(&self, target: &dyn Target, mut story: Box<Story>, mut permit: Permit) -> Box<Story> {
        let steps = story.plan().map(|plan| plan.steps.clone()).unwrap_or_default();
        for (index, step) in steps.iter().enumerate() {
            story.absorb_intent(permit.recorded().intent(), permit.recorded().at());
            story.receipt = permit.recorded().receipt().clone();
            let outcome = self.send_and_look(target, permit, step).conclude(&story, index, self.clock.now());
            let stands = matches!(outcome.result, Status::Applied | Status::Unverified);
            if let Err(error) = self.log.write(|tx| extend(tx, &mut story, outcome.clone())) {
                // The intent stands in the log with no outcome, so the next call looks again.
                let message = format!(
                    "{} The outcome is not in the log yet, because {error}.",
                    outcome.message.as_deref().unwrap_or_default()
                );
                story.absorb_outcome(Outcome { message: Some(message.trim().into()), ..outcome });
                break;
            }
            match (stands && index + 1 < steps.len()).then(|| self.permit_for(&story, index + 1)) {
                Some(Ok(ControlFlow::Continue(next))) => permit = next,
                _ => break,
            }
        }
        self.announce(&story);
        story
    }

    fn permit_for(&self, story: &Story, step: usize) -> Result<ControlFlow<(), Permit>, LogError> {
        let recorded = self.log.write_intent(|tx| {
            let is_stopped =
                self.stops(Some(tx), story.is_owners(), tx.now())?.denial().is_some() || self.deadline.left().is_zero();
            Ok(intent_for(story, step, tx)
                .filter(|_| !is_stopped)
                .map_or(ControlFlow::Break(()), |intent| ControlFlow::Continue(((), intent))))
        })?;
        Ok(recorded.map_continue(|((), recorded)| Permit::new(recorded)))
    }

    fn send_and_look(&self, target: &dyn Target, permit: Permit, step: &Step) -> Evidence {
        let (name, at) = (permit.target().to_owned(), permit.recorded().at());
        let (delivery, message, handle) = match target.send(permit, step, self.deadline) {
            Sent::Accepted(handle) => (Delivery::Accepted, None, handle),
            Sent::InDoubt(why) => (Delivery::InDoubt, Some(why), None),
            Sent::Refused(why) => (Delivery::Refused, Some(why), None),
            Sent::NotSent(why) => (Delivery::NotSent, Some(why), None),
        };
        let sent = SentAt { at, handle, just_now: true };
        let mut look = None;
        for pause in PAUSES_MS.map(Duration::from_millis) {
            let is_settled = matches!(&look, Some(Ok(Look { seen, .. })) if *seen != Seen::Otherwise);
            if is_settled
                || matches!(delivery, Delivery::Refused | Delivery::NotSent)
                || (look.is_some() && self.deadline.left() <= pause)
            {
                break;
            }
            self.clock.sleep(pause);
            look = Some(target.check(&name, step, &sent, self.deadline));
        }
        Evidence { delivery, message, look, open: Open { held_until: self.clock.now() + HOLD, handle: sent.handle } }
    }

    /// Work that finishes later is followed for a moment, with the lock free.
    pub(super) fn reply_when_done(&self, target: &dyn Target, mut story: Story) -> Reply {
        for pause in PAUSES_MS.map(Duration::from_millis).into_iter().skip(1) {
            if story.status != Status::InProgress || self.deadline.left() <= pause {
                break;
            }
            self.clock.sleep(pause);
            story = self.look_again(target, story);
        }
        self.reply(&story)
    }

    pub(super) fn announce(&self, story: &Story) {
        let topic = match story.status {
            Status::Applied | Status::Unverified => Topic::Applied,
            Status::Mismatch | Status::Unknown | Status::Partial => Topic::Mismatch,
            _ => return,
        };
        let text = format!("Change {} is {}: {}", story.id(), story.status, story.attempt.summary());
        let text = story.late_warning().into_iter().fold(text, |text, warning| format!("{text}\nWarning: {warning}"));
        self.notices.borrow_mut().push(Notice::new(topic, text, &story.receipt));
    }
}

impl Evidence {
    /// Once bytes have left, only the target's own word makes a write `failed`.
    pub(super) fn conclude(self, story: &Story, step: usize, now: Timestamp) -> Outcome {
        let accepted = self.delivery == Delivery::Accepted;
        let is_held = now < self.open.held_until && self.open.held_until.distance(now) <= HOLD;
        let (look, unreadable) = match self.look {
            Some(Err(why)) => (None, Some(why)),
            look => (look.and_then(Result::ok), None),
        };
        let (result, stays_open, message) = match (look.as_ref().map(|look| &look.seen), unreadable) {
            (None, None) => (Status::Failed, false, self.message),
            (None, Some(why)) => (
                Status::Unknown,
                true,
                Some(
                    format!("{} The write could not be checked. {why}", self.message.unwrap_or_default()).trim().into(),
                ),
            ),
            (Some(Seen::AsPlanned), _) => (Status::Applied, false, None),
            (Some(Seen::Running), _) => (Status::InProgress, true, None),
            (Some(Seen::Failed(why)), _) => (Status::Failed, false, Some(why.clone())),
            (Some(Seen::Partly(why)), _) => (Status::Partial, false, Some(why.clone())),
            (Some(Seen::NoWayToTell), _) if accepted => (Status::Unverified, false, None),
            (Some(Seen::Otherwise), _) if accepted => {
                (Status::Mismatch, is_held, Some("The write was accepted, but the re-read does not show it.".into()))
            }
            (Some(Seen::NoWayToTell | Seen::Otherwise), _) => (Status::Unknown, is_held, self.message),
        };
        let (observed, settings, warning) =
            look.map(|look| (look.observed, look.sightings, look.warning)).unwrap_or_default();
        let warning = warning.filter(|warning| story.plan().is_none_or(|plan| !plan.warnings.contains(warning)));
        let status = story.status_after(step, result);
        let open = stays_open.then_some(self.open);
        Outcome {
            change_id: story.id(),
            step,
            result,
            status,
            delivery: self.delivery,
            message,
            warning,
            observed,
            settings,
            open,
        }
    }
}
