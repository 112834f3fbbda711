//! One call at the gate, from its arguments to its reply.

use std::{cell::RefCell, ops::ControlFlow, time::Duration};

use serde_json::Value;

use super::{
    Context, Permit, PlanError, Planned, Refusal, Reply, Target, admission::Admission,
    sending::Sending, settlement::Settlement, sightings,
};
use crate::{
    audit::{Log, LogError, Story},
    base::{home::FileLock, redact},
    model::{Call, Caller, ChangeId, Channel, Notice, Rule, Status, members},
};

/// The name that is logged for a tool that does not exist, since an agent can make up any number of
/// names.
pub const UNKNOWN_TOOL: &str = "(unknown tool)";
/// The tool that restores what a change replaced. Its call goes to that change's target, with
/// `restore` filled in.
pub const UNDO: &str = "undo_change";
/// Waiting longer would leave too little of the deadline to plan, send and re-read.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);

pub struct GateCall<'a> {
    pub(super) context: Context<'a>,
    pub(super) caller: Caller,
    /// Notices for the owner. They are sent after the call, so that no lock is held during a slow
    /// notification.
    notices: RefCell<Vec<Notice>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Asking,
    DryRun,
    /// Requested at the owner's terminal. The change waits for the passphrase, and gets no token or
    /// phone code.
    AskingAsOwner,
}

/// Why a call is planned.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    New(CallKind),
    Confirming(ChangeId),
}

impl<'a> GateCall<'a> {
    pub(super) fn new(context: Context<'a>, caller: Caller) -> Self {
        Self {
            context,
            caller,
            notices: RefCell::default(),
        }
    }

    pub fn context(&self) -> &Context<'a> {
        &self.context
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Takes a new call as far as the policy lets it go.
    pub fn request(&self, target: &dyn Target, call: &Call, kind: CallKind) -> Reply {
        self.pass(target, call, Purpose::New(kind))
            .unwrap_or_else(|refusal| self.refuse(call, refusal))
    }

    /// Plan, judge, record the intent, send, re-read, record the outcome.
    pub(super) fn pass(
        &self,
        target: &dyn Target,
        call: &Call,
        purpose: Purpose,
    ) -> Result<Reply, Refusal> {
        self.context.require_sound_policies()?;
        if let Purpose::New(CallKind::Asking) = purpose
            && let Some(preview) = self.preview_from_memory(target, call)?
        {
            return Ok(preview);
        }
        let lock = self.lock(target)?;
        let planned = Settlement::new(self, target).plan_when_settled(call, purpose)?;
        let verdict = Permit::issue(self.log(), |tx| {
            sightings::record(self, tx, target, &planned.sightings)?;
            Admission::new(self, tx).decide(call, &planned, purpose)
        })?;
        let story = match verdict {
            ControlFlow::Break(reply) => return Ok(*reply),
            ControlFlow::Continue(issued) => Sending::new(self, target).perform(issued),
        };
        drop(lock);
        Ok(self.reply(&Settlement::new(self, target).follow_briefly(story)))
    }

    /// Previews a call from remembered settings, if its verdict is a token. That is safe because
    /// confirming reads afresh and judges again (invariant 4); any other answer is final, so it
    /// needs a fresh read.
    fn preview_from_memory(
        &self,
        target: &dyn Target,
        call: &Call,
    ) -> Result<Option<Reply>, LogError> {
        let Some(planned) = target.plan_from_memory(call, &self.context) else {
            return Ok(None);
        };
        let planned = planned.under_own_table(call);
        let is_settled = Settlement::new(self, target)
            .in_the_way_of(&planned.plan)?
            .is_empty();
        if !is_settled {
            return Ok(None);
        }
        self.log()
            .write(|tx| Admission::new(self, tx).offer_token(call, &planned))
    }

    /// Plans a call, and sends and logs nothing.
    pub fn plan(&self, target: &dyn Target, call: &Call) -> Result<Planned, PlanError> {
        Ok(target.plan(call, &self.context)?.under_own_table(call))
    }

    /// Ends a call that never reached the judge. The answer stands even if it cannot be logged.
    pub fn refuse(&self, call: &Call, refusal: Refusal) -> Reply {
        if refusal.reason.rule == Rule::Log {
            return refusal.into();
        }
        // These arguments may not have passed any check, so they can hold anything.
        let call = Call::new(
            &call.tool,
            members(redact::refused_arguments(
                &Value::Object(call.args.clone()),
                2,
            )),
        );
        let logged = self
            .log()
            .write(|tx| Admission::new(self, tx).refuse(&call, refusal.clone()));
        logged.unwrap_or_else(|error| Reply::from(refusal).unlogged(&error))
    }

    /// Reports where a change stands, after re-reading the target if the change is not settled.
    /// `target` is `None` if this process does not have the change's target.
    pub fn follow(&self, target: Option<&dyn Target>, story: Story) -> Reply {
        let story = match target {
            Some(target) => self.look_again(target, story),
            None => story,
        };
        let reply = self.reply(&story);
        if story.is_being_sent(self.context.now()) {
            reply.with_status(Status::InProgress)
        } else {
            reply
        }
    }

    /// Re-reads the target to settle an open change. If the read or the log fails, the story is
    /// returned unchanged.
    pub fn look_again(&self, target: &dyn Target, story: Story) -> Story {
        Settlement::new(self, target).look_again(story)
    }

    /// Whether a person can approve on this channel: the policy allows it, and it is set up.
    pub fn is_open(&self, channel: Channel) -> bool {
        let is_set_up = match channel {
            Channel::Phone => self.context.gate.settings.has_phone,
            // The console is part of the service, and only the service's clients have proven names.
            Channel::Page => !self.caller.claimed,
            Channel::Terminal | Channel::Client => true,
        };
        is_set_up && self.context.approves_via(channel)
    }

    /// Where a change stands; if it waits for a person, how one can be reached.
    pub fn reply(&self, story: &Story) -> Reply {
        let mut reply = Reply::of(story, self.context.now());
        if reply.status == Status::NeedsApproval {
            let ways = [
                (
                    Channel::Terminal,
                    format!(
                        " The owner can run `interlock approve {}` in a terminal.",
                        story.id()
                    ),
                ),
                (
                    Channel::Phone,
                    " The owner can read you the code sent to their phone: pass it as `code`."
                        .into(),
                ),
                (
                    Channel::Page,
                    " The owner can approve it in the console, under Waiting.".into(),
                ),
            ];
            reply.next.extend(
                ways.into_iter()
                    .filter(|(channel, _)| self.is_open(*channel))
                    .map(|(_, way)| way),
            );
        }
        reply
    }

    /// What the owner should be told of this call so far.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.notices.take()
    }

    pub(super) fn tell_owner(&self, notice: Notice) {
        self.notices.borrow_mut().push(notice);
    }

    pub(super) fn log(&self) -> &Log {
        &self.context.gate.log
    }

    pub(super) fn lock(&self, target: &dyn Target) -> Result<FileLock, Refusal> {
        let patience = self.context.deadline().at_most(LOCK_PATIENCE);
        let lock = self
            .context
            .gate
            .home
            .lock(target.lock_name(), patience)
            .map_err(LogError::from)?;
        lock.ok_or_else(|| {
            Refusal::busy(
                Rule::Lock,
                "Another change is under way. Try again in a moment.",
            )
        })
    }
}
