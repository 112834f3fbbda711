//! Logging the attempts that send nothing, within the allowance for floods.

use serde_json::Value;

use super::{Gate, Refusal, Reply};
use crate::{
    audit::{AskedAgain, Attempt, Event, LogError, Ruling, Story, Tx, Unsent, Void},
    base::redact,
    model::{Call, Channel, Reason, Status, members},
};

/// What the log calls a tool that does not exist, since an agent can make up names without end.
pub const UNKNOWN_TOOL: &str = "(unknown tool)";

impl Gate<'_> {
    /// Ends a call that never reached the judge. The answer stands even if it cannot be logged.
    pub fn refuse(&self, call: &Call, refusal: Refusal) -> Reply {
        if refusal.reason.rule == "log" {
            return refusal.into();
        }
        // These arguments may not have passed any check, so they can hold anything.
        let args = members(redact::refused_arguments(&Value::Object(call.args.clone()), 2));
        let call = Call::new(&call.tool, args);
        let logged = self.log.write(|tx| {
            let mut attempt = Attempt::new(tx.next_change_id()?, self.caller, &call, refusal.status);
            attempt.reasons.push(refusal.reason.clone());
            self.record_unsent(tx, attempt)
        });
        logged.unwrap_or_else(|error| unlogged(refusal.into(), &error))
    }

    pub(super) fn record_unsent(&self, tx: &mut Tx, attempt: Attempt) -> Result<Reply, LogError> {
        if tx.make_room(Unsent::Finished, serde_json::to_string(&attempt)?.len(), None)? {
            return Ok(self.reply(&self.begin_story(tx, attempt)?));
        }
        tx.count_instead(&attempt.tool, attempt.status)?;
        Ok(Reply::of_attempt(&attempt, attempt.status))
    }

    pub(super) fn begin_story(&self, tx: &mut Tx, attempt: Attempt) -> Result<Story, LogError> {
        tx.append(attempt.clone())?;
        Ok(Story::begin(tx.now(), Box::new(attempt), tx.receipt().clone()))
    }

    /// Answers a call about a change with where it stands, or with `refusal`, and leaves it as it is.
    pub(super) fn asked_again(
        &self,
        tx: &mut Tx,
        story: &Story,
        tool: &str,
        refusal: Option<Refusal>,
    ) -> Result<Reply, LogError> {
        let mut reply = match refusal.clone() {
            Some(refusal) => Reply { change_id: Some(story.id()), ..refusal.into() },
            None => self.reply(story),
        };
        if tx.make_room(Unsent::Finished, 0, None)? {
            let reason = refusal.map(|refusal| refusal.reason);
            tx.append(AskedAgain {
                change_id: story.id(),
                client: self.caller.clone(),
                tool: tool.into(),
                status: reply.status,
                reason,
            })?;
            reply.receipt = Some(tx.receipt().clone());
        } else {
            tx.count_instead(tool, reply.status)?;
        }
        Ok(reply)
    }

    pub(super) fn void(
        &self,
        tx: &mut Tx,
        story: &mut Story,
        reasons: Vec<Reason>,
        ruling: Option<Ruling>,
    ) -> Result<Reply, LogError> {
        extend(tx, story, Void { change_id: story.id(), reasons, ruling })?;
        Ok(self.reply(story))
    }

    pub fn approves_via(&self, channel: Channel) -> bool {
        self.policies.iter().all(|in_force| in_force.policy.approves_via(channel))
    }

    /// Allowed, and set up. Only a client of the service is sure to have a console.
    pub fn is_open(&self, channel: Channel) -> bool {
        self.approves_via(channel)
            && match channel {
                Channel::Phone => self.has_phone,
                Channel::Page => !self.caller.claimed,
                Channel::Terminal | Channel::Client => true,
            }
    }

    /// Where a change stands; if it waits for a person, how one can be reached.
    pub fn reply(&self, story: &Story) -> Reply {
        let mut reply = Reply::of(story, self.clock.now());
        if reply.status == Status::NeedsApproval {
            let ways = [
                (Channel::Terminal, format!(" The owner can run `interlock approve {}` in a terminal.", story.id())),
                (Channel::Phone, " The owner can read you the code sent to their phone: pass it as `code`.".into()),
                (Channel::Page, " The owner can approve it in the console, under Waiting.".into()),
            ];
            reply.next.extend(ways.into_iter().filter_map(|(channel, way)| self.is_open(channel).then_some(way)));
        }
        reply
    }
}

/// Appends an event of a change, and keeps its story up to date.
pub(super) fn extend(tx: &mut Tx, story: &mut Story, event: impl Into<Event>) -> Result<(), LogError> {
    let entry = tx.append(event)?;
    story.absorb(entry, tx.receipt().clone());
    Ok(())
}

pub(super) fn unlogged(mut reply: Reply, error: &LogError) -> Reply {
    reply.warnings.push(format!("This call is not in the log, because {error}."));
    reply
}
