//! Looking again at writes that are not settled: after a lost reply, a crash, or work that runs on.

use std::time::Duration;

use super::{
    GateCall, PlanError, Planned, Refusal, SentAt, Target,
    admission::moved,
    call::Purpose,
    sending::{Evidence, HOLD, PAUSES_MS, announce},
};
use crate::{
    audit::{Delivery, LogError, Open, OpenChange, Outcome, Story},
    model::{Call, Plan, Rule, Status},
};

/// Limits each re-read, so that a target that does not answer cannot use up the call's deadline.
const TIME_TO_LOOK: Duration = Duration::from_secs(10);

pub(super) struct Settlement<'a> {
    call: &'a GateCall<'a>,
    target: &'a dyn Target,
}

impl<'a> Settlement<'a> {
    pub(super) fn new(call: &'a GateCall<'a>, target: &'a dyn Target) -> Self {
        Self { call, target }
    }

    /// Plans the call, after settling any earlier writes that could invalidate the plan. The call
    /// is `busy` if one of them may still take effect. The caller holds the target's lock.
    pub(super) fn plan_when_settled(
        &self,
        call: &Call,
        purpose: Purpose,
    ) -> Result<Planned, Refusal> {
        let planned = self.plan(call, purpose)?;
        let unsettled = self.in_the_way_of(&planned.plan)?;
        if unsettled.is_empty() {
            return Ok(planned);
        }
        for story in unsettled {
            let story = self.settle(story)?;
            let message = if story.status == Status::InProgress {
                "is still running on the same item. Follow it with get_change, and try again when it ends"
            } else if story.is_held(self.call.context.now()) {
                "is unconfirmed and could still take effect. Try again in a minute"
            } else {
                // The earlier change's hold has ended, so it does not block this call. If the new
                // plan needs a target that cannot be read, planning again below fails.
                continue;
            };
            return Err(Refusal::busy(
                Rule::Unsettled,
                format!("Change {} {message}.", story.id()),
            ));
        }
        self.plan(call, purpose)
    }

    /// Plans the call. If planning fails during a confirmation, the change is void if the target
    /// has changed since the preview, and otherwise goes on waiting.
    fn plan(&self, call: &Call, purpose: Purpose) -> Result<Planned, Refusal> {
        self.call
            .plan(self.target, call)
            .map_err(|error| match (purpose, error) {
                (Purpose::Confirming(_), PlanError::Invalid(why) | PlanError::Refused(why)) => {
                    moved(&why).into()
                }
                (Purpose::Confirming(_), PlanError::Elsewhere(why)) => {
                    Refusal::busy(Rule::Elsewhere, why)
                }
                (Purpose::Confirming(_), PlanError::Unreadable(why)) => {
                    Refusal::busy(Rule::Unreadable, format!("{why} The change still waits."))
                }
                (_, error) => error.into(),
            })
    }

    /// The unsettled changes that could invalidate a plan: those on anything in its `needs`, and
    /// those of `unknown` status on its target.
    pub(super) fn in_the_way_of(&self, plan: &Plan) -> Result<Vec<Story>, LogError> {
        self.open_changes(|open| {
            plan.needs.contains(&open.holds)
                || plan.needs.contains(&open.target)
                || (open.is_in_doubt && open.target == plan.target)
        })
    }

    pub(super) fn open_changes(
        &self,
        is_wanted: impl Fn(&OpenChange) -> bool,
    ) -> Result<Vec<Story>, LogError> {
        let stories = self.call.log().read(|view| {
            view.open_changes()?
                .into_iter()
                .filter(is_wanted)
                .map(|open| view.known_story(open.id))
                .collect::<Result<Vec<_>, _>>()
        })?;
        Ok(stories.unwrap_or_default())
    }

    /// Polls a change that is still in progress for a few seconds, in case it ends soon. The caller
    /// has released the lock.
    pub(super) fn follow_briefly(&self, mut story: Story) -> Story {
        for pause in PAUSES_MS.map(Duration::from_millis).into_iter().skip(1) {
            if story.status != Status::InProgress || self.call.context.deadline().left() <= pause {
                break;
            }
            self.call.context.gate.clock.sleep(pause);
            story = self.look_again(story);
        }
        story
    }

    /// Re-reads the target to settle an open change. If the read or the log fails, the story is
    /// returned unchanged.
    pub(super) fn look_again(&self, story: Story) -> Story {
        let looked = || -> Result<Story, Refusal> {
            // A live sender holds the lock, so taking the lock waits for it. A change that still
            // has no outcome afterwards was left by a sender that died.
            let _lock = if story.is_in_flight() {
                Some(self.call.lock(self.target)?)
            } else {
                None
            };
            let latest = self.call.log().read(|view| view.known_story(story.id()))?;
            Ok(self
                .settle(latest.ok_or_else(|| LogError::Damaged("it has been removed".into()))?)?)
        };
        if story.is_open() {
            looked().unwrap_or(story)
        } else {
            story
        }
    }

    fn settle(&self, mut story: Story) -> Result<Story, LogError> {
        let Some(outcome) = self.look(&story) else {
            return Ok(story);
        };
        let previous = story.last_outcome();
        if outcome.open.is_some()
            && previous.is_some_and(|previous| previous.result == outcome.result)
        {
            // The result is unchanged, so nothing is logged, but the caller still gets the latest
            // progress.
            story.absorb_outcome(outcome);
            return Ok(story);
        }
        let (latest, is_news) = self.call.log().write(|tx| {
            let mut latest = tx.known_story(story.id())?;
            let is_first_to_look = latest.sent == story.sent && latest.last_outcome() == previous;
            if is_first_to_look {
                tx.extend(&mut latest, outcome)?;
            }
            let is_news = is_first_to_look && (latest.status != story.status || previous.is_none());
            Ok((latest, is_news))
        })?;
        if is_news {
            announce(self.call, &latest);
        }
        Ok(latest)
    }

    /// Re-reads the target, and works out the latest step's outcome. `None` if the change is not
    /// open, or if the read fails and the log has an outcome already.
    fn look(&self, story: &Story) -> Option<Outcome> {
        if !story.is_open() {
            return None;
        }
        let (sent, plan, previous) = (story.sent?, story.plan()?, story.last_outcome());
        let open = previous
            .and_then(|outcome| outcome.open.clone())
            .unwrap_or(Open {
                held_until: sent.at + HOLD,
                handle: None,
            });
        let sent_at = SentAt {
            at: sent.at,
            handle: open.handle.clone(),
            just_now: false,
        };
        let deadline = self.call.context.deadline().at_most(TIME_TO_LOOK);
        let look = self
            .target
            .check(&plan.target, plan.steps.get(sent.step)?, &sent_at, deadline);
        let (delivery, message) = match previous {
            Some(_) if look.is_err() => return None,
            Some(outcome) => (outcome.delivery, outcome.message.clone()),
            None => (
                Delivery::InDoubt,
                Some("The process that sent it ended before it saw the result.".into()),
            ),
        };
        Some(
            Evidence {
                delivery,
                message,
                open,
                look: Some(look),
            }
            .conclude(story, sent.step, self.call.context.now()),
        )
    }
}
