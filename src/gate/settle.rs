//! Looking again at writes that are not settled: after a lost reply, a crash, or work that runs on.

use std::time::Duration;

use super::{
    CallKind, Gate, PlanError, Planned, Refusal, Reply, SentAt, Target,
    confirm::moved,
    perform::{Evidence, HOLD},
    record::extend,
};
use crate::{
    audit::{Delivery, LogError, Open, Story},
    model::{Call, ChangeId, Effect, Operation, Status},
};

/// One dead target must not use up the whole call.
const TIME_TO_LOOK: Duration = Duration::from_secs(10);

impl Gate<'_> {
    /// A plan that no unsettled write can overtake. The caller holds the target's lock.
    pub(super) fn plan_at_rest(&self, target: &dyn Target, call: &Call, origin: CallKind) -> Result<Planned, Refusal> {
        let planned = self.plan(target, call, origin)?;
        let unsettled = self.unsettled(&planned.plan.needs, Some(&planned.plan.target))?;
        if unsettled.is_empty() {
            return Ok(planned);
        }
        for story in unsettled {
            let story = self.settle(target, story)?;
            let is_held = story
                .last_outcome()
                .and_then(|outcome| outcome.open.as_ref())
                .is_some_and(|open| self.clock.now() < open.held_until);
            let message = match story.status {
                Status::InProgress => {
                    "is still running on the same item. Follow it with get_change, and try again when it ends"
                }
                // Where looking fails after the hold, so will planning, unless that target is only a neighbour.
                _ if is_held => "is unconfirmed and could still take effect. Try again in a minute",
                _ => continue,
            };
            return Err(Refusal::busy("unsettled", format!("Change {} {message}.", story.id())));
        }
        self.plan(target, call, origin)
    }

    /// Plans, and sends and logs nothing.
    pub fn plan(&self, target: &dyn Target, call: &Call, origin: CallKind) -> Result<Planned, Refusal> {
        let planned = target.plan(call, self.deadline).map_err(|error| match (origin, error) {
            (CallKind::Confirming(_), PlanError::Invalid(why) | PlanError::Refused(why)) => moved(&why).into(),
            (CallKind::Confirming(_), PlanError::Elsewhere(why)) => Refusal::busy("elsewhere", why),
            (CallKind::Confirming(_), PlanError::Unreadable(why)) => {
                Refusal::busy("unreadable", format!("{why} The change still waits."))
            }
            (_, error) => error.into(),
        })?;
        Ok(planned.under_own_table(call))
    }
}

impl Planned {
    /// A tool that is made of other writes needs its own table as well as theirs.
    pub(super) fn under_own_table(self, call: &Call) -> Self {
        let mut planned = self;
        if let Some(first) =
            planned.effects.first().filter(|_| planned.effects.iter().all(|effect| effect.operation.tool != call.tool))
        {
            let (target, device) = (first.target.clone(), first.device.clone());
            planned.effects.push(Effect {
                operation: Operation::named(&call.tool),
                target,
                device,
                values: call.args.clone(),
                ..Effect::default()
            });
        }
        planned
    }
}

impl Gate<'_> {
    /// The open changes that hold one of `needs`, and those in doubt anywhere on `target`.
    pub(super) fn unsettled(&self, needs: &[String], target: Option<&str>) -> Result<Vec<Story>, LogError> {
        let stories = self.log.read(|view| {
            let open = view.open_changes()?.into_iter().filter(|open| {
                needs.contains(&open.holds) || (open.is_in_doubt && Some(open.target.as_str()) == target)
            });
            open.map(|open| view.known_story(open.id)).collect::<Result<Vec<_>, _>>()
        });
        Ok(stories?.unwrap_or_default())
    }

    /// Where a change stands, after one more look if it is open.
    pub fn follow(&self, target: Option<&dyn Target>, story: Story) -> Reply {
        let story = match target {
            Some(target) => self.look_again(target, story),
            None => story,
        };
        let reply = self.reply(&story);
        if story.is_being_sent(self.clock.now()) { reply.with_status(Status::InProgress) } else { reply }
    }

    /// If the look or the log fails, the story stands as it was.
    pub fn look_again(&self, target: &dyn Target, story: Story) -> Story {
        let looked = || -> Result<Story, Refusal> {
            // Only the lock tells a sender that has died from one that is at work.
            let _lock = story.is_in_flight().then(|| self.lock(target)).transpose()?;
            Ok(self.settle(target, self.reload(story.id())?)?)
        };
        if story.is_open() { looked().unwrap_or(story) } else { story }
    }

    fn reload(&self, id: ChangeId) -> Result<Story, LogError> {
        self.log.read(|view| view.known_story(id))?.ok_or_else(|| LogError::Damaged("it has been removed".into()))
    }

    fn settle(&self, target: &dyn Target, story: Story) -> Result<Story, LogError> {
        let open_step = story.sent.zip(story.plan()).filter(|_| story.is_open());
        let Some((sent, plan, step)) =
            open_step.and_then(|(sent, plan)| Some((sent, plan, plan.steps.get(sent.step)?)))
        else {
            return Ok(story);
        };
        let previous = story.last_outcome();
        let open = previous
            .and_then(|outcome| outcome.open.clone())
            .unwrap_or(Open { held_until: sent.at + HOLD, handle: None });
        let sent_at = SentAt { at: sent.at, handle: open.handle.clone(), just_now: false };
        let look = target.check(&plan.target, step, &sent_at, self.deadline.at_most(TIME_TO_LOOK));
        if look.is_err() && previous.is_some() {
            return Ok(story);
        }
        let (delivery, message) = match previous {
            Some(outcome) => (outcome.delivery, outcome.message.clone()),
            None => (Delivery::InDoubt, Some("The process that sent it ended before it saw the result.".into())),
        };
        let outcome =
            Evidence { delivery, message, open, look: Some(look) }.conclude(&story, sent.step, self.clock.now());
        if previous.is_some_and(|previous| previous.result == outcome.result && outcome.open.is_some()) {
            // No news for the log; the caller still gets the latest progress.
            let mut story = story;
            story.absorb_outcome(outcome);
            return Ok(story);
        }
        let (latest, is_news) = self.log.write(|tx| {
            let mut latest = tx.known_story(story.id())?;
            let is_first_to_look = latest.sent == story.sent && latest.last_outcome() == previous;
            if is_first_to_look {
                extend(tx, &mut latest, outcome)?;
            }
            let is_news = is_first_to_look && (latest.status != story.status || previous.is_none());
            Ok((latest, is_news))
        })?;
        if is_news {
            self.announce(&latest);
        }
        Ok(latest)
    }
}
