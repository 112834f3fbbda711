//! The second step: a token, or a person's approval, lets a waiting change go on.

use std::ops::ControlFlow;

use super::{
    CallKind, Gate, Passage, Planned, Refusal, Reply, Target,
    admit::{Admission, go_ahead, stop},
    record::{extend, unlogged},
    reply::expiry,
};
use crate::{
    audit::{Approved, Confirmed, LogError, Story, TokenKind, Tx, WrongCode},
    base::secret,
    model::{Args, Call, ChangeId, Channel, Decision, Reason, Status},
};

const TOOL: &str = "confirm_change";
const MAX_WRONG_CODES: u32 = 3;

pub struct Confirmation<'a> {
    pub summary: &'a str,
    pub code: Option<&'a str>,
}

impl Gate<'_> {
    /// The change that a token stands for, or the answer to a token that stands for none.
    pub fn redeem(&self, token: &str) -> Result<Story, Box<Reply>> {
        let found = self
            .log
            .read(|view| view.change_for(TokenKind::Confirm, token.trim())?.map(|id| view.known_story(id)).transpose());
        let refusal = match found.map(Option::flatten) {
            Ok(Some(story)) if self.caller.may_see_changes_of(&story.attempt.client) => return Ok(story),
            Ok(_) => Refusal::denied(
                "token",
                "No change has this token. Ask for the change again, and use the token of its preview.",
            ),
            Err(error) => error.into(),
        };
        Err(Box::new(self.refuse(&Call::new(TOOL, Args::new()), refusal)))
    }

    /// `target` is `None` if this process does not have the change's target.
    pub fn confirm(&self, target: Option<&dyn Target>, story: Story, given: &Confirmation) -> Reply {
        if !given.summary.split_whitespace().eq(story.attempt.summary().split_whitespace()) {
            let message =
                "`summary` must repeat the preview's summary exactly, so that the user sees what they are allowing.";
            return self.leave(&story, Some(Refusal::invalid(message)));
        }
        let story = match given.code.filter(|code| story.status == Status::NeedsApproval && !code.trim().is_empty()) {
            None => story,
            Some(code) => match self.log.write(|tx| self.try_code(tx, story.id(), code)) {
                Ok(Ok(approved)) => approved,
                Ok(Err(reply)) => return *reply,
                Err(error) => return Refusal::from(error).into(),
            },
        };
        self.resume(target, story)
    }

    /// Performs a change that needs nothing more; of any other, says where it stands.
    pub fn resume(&self, target: Option<&dyn Target>, story: Story) -> Reply {
        let is_ready = story.status == Status::NeedsConfirmation && !story.has_expired(self.clock.now());
        let target = match target {
            Some(target) if is_ready => target,
            Some(target) => return self.leave(&self.look_again(target, story), None),
            None if is_ready => {
                return self.leave(
                    &story,
                    Some(Refusal::busy("elsewhere", "This process does not have the change's target.")),
                );
            }
            None => return self.leave(&story, None),
        };
        let refusal = match self.pass(target, &story.attempt.call(), CallKind::Confirming(&story)) {
            Ok(Passage::Performed(story)) => return self.reply_when_done(target, *story),
            Ok(Passage::Stopped(reply)) => return *reply,
            Err(refusal) if refusal.reason.rule == "log" => return refusal.into(),
            Err(refusal) => refusal,
        };
        let ended = self.log.write(|tx| {
            let mut story = tx.known_story(story.id())?;
            match refusal.reason.rule.as_str() {
                // A twin got there first.
                _ if !story.status.is_waiting() || story.has_expired(tx.now()) => {
                    self.asked_again(tx, &story, TOOL, None)
                }
                "moved" => self.void(tx, &mut story, vec![refusal.reason.clone()], None),
                _ => self.asked_again(tx, &story, TOOL, Some(refusal.clone())),
            }
        });
        ended.unwrap_or_else(|error| unlogged(refusal.into(), &error))
    }

    fn leave(&self, story: &Story, refusal: Option<Refusal>) -> Reply {
        let logged = self.log.write(|tx| self.asked_again(tx, &tx.known_story(story.id())?, TOOL, refusal.clone()));
        logged.unwrap_or_else(|error| unlogged(refusal.map_or_else(|| self.reply(story), Reply::from), &error))
    }

    /// Every channel ends here. The caller has shown `story` to a person and has their yes.
    pub fn approve(
        &self,
        tx: &mut Tx,
        id: ChangeId,
        by: &str,
        channel: Channel,
    ) -> Result<Result<Story, Refusal>, LogError> {
        let mut story = tx.known_story(id)?;
        let refusal = if let Err(refusal) = self.require_sound_policies() {
            refusal
        } else if story.has_expired(tx.now()) {
            expiry().into()
        } else if story.status != Status::NeedsApproval {
            Refusal::denied("approval", format!("Change {id} is not waiting for a person: it is {}.", story.status))
        } else if story.is_owners() && channel != Channel::Terminal || !story.is_owners() && !self.approves_via(channel)
        {
            Refusal::denied("approval.via", format!("The policy does not take approvals by {channel}."))
        } else {
            extend(tx, &mut story, Approved { change_id: id, by: by.into(), channel })?;
            return Ok(Ok(story));
        };
        Ok(Err(refusal))
    }

    fn try_code(&self, tx: &mut Tx, id: ChangeId, code: &str) -> Result<Result<Story, Box<Reply>>, LogError> {
        let mut story = tx.known_story(id)?;
        if story.status != Status::NeedsApproval || story.has_expired(tx.now()) {
            return Ok(Ok(story));
        }
        let refusal = if !tx.has_secret(TokenKind::Code, id)? {
            Refusal::invalid(
                "No code was sent for this change. Leave `code` out, and wait for the owner to approve it.",
            )
        } else if tx.change_for(TokenKind::Code, &secret::canonical_code(code))? == Some(id) {
            match self.approve(tx, id, "phone", Channel::Phone)? {
                Ok(approved) => return Ok(Ok(approved)),
                Err(refusal) => refusal,
            }
        } else {
            extend(tx, &mut story, WrongCode { change_id: id, client: self.caller.clone() })?;
            let left = MAX_WRONG_CODES.saturating_sub(story.wrong_codes);
            let reply = if left == 0 {
                self.void(
                    tx,
                    &mut story,
                    vec![Reason::new("code", "Three wrong codes were given, so the change is void.")],
                    None,
                )?
            } else {
                let refusal = Refusal::denied(
                    "code",
                    format!("That is not this change's code. Tries left before it is void: {left}."),
                );
                Reply { change_id: Some(id), receipt: Some(story.receipt), ..refusal.into() }
            };
            return Ok(Err(Box::new(reply)));
        };
        Ok(Err(Box::new(self.asked_again(tx, &story, TOOL, Some(refusal))?)))
    }

    /// What was judged is what is sent: the plan must be the same, and the verdict no stricter.
    pub(super) fn admit_confirmed(&self, tx: &mut Tx, id: ChangeId, planned: &Planned) -> Result<Admission, LogError> {
        let mut story = tx.known_story(id)?;
        if story.status != Status::NeedsConfirmation || story.has_expired(tx.now()) {
            return self.asked_again(tx, &story, TOOL, None).map(stop);
        }
        if !story.plan().is_some_and(|plan| plan.is_same_as(&planned.plan)) {
            return self.void(tx, &mut story, vec![moved("")], None).map(stop);
        }
        // A twin that is read-only may not perform the change, and may not spoil it for the others.
        if let Some(refusal) = self.cannot_perform() {
            return self.asked_again(tx, &story, TOOL, Some(refusal)).map(stop);
        }
        let ruling = self.rule(tx, planned, story.is_owners())?;
        let satisfied = if story.approval.is_some() { Decision::Person } else { Decision::Token };
        if ruling.verdict.decision > satisfied {
            let stricter =
                Reason::new("stricter", "The verdict is stricter than it was at the preview, so the change is void.");
            let reasons = ruling.verdict.reasons.iter().cloned().chain([stricter]).collect();
            return self.void(tx, &mut story, reasons, Some(ruling)).map(stop);
        }
        tx.give_back_room(id)?;
        extend(tx, &mut story, Confirmed { change_id: id, client: self.caller.clone(), ruling })?;
        go_ahead(story, tx, planned).map(ControlFlow::Continue)
    }

    fn cannot_perform(&self) -> Option<Refusal> {
        if self.read_only {
            Some(Refusal::denied("mode", "Interlock was started read-only."))
        } else if self.is_in_dry_run_mode() {
            Some(Refusal::denied("mode", "The policy's mode is dry-run, so nothing is sent."))
        } else {
            self.require_time_to_send().err()
        }
    }
}

pub(super) fn moved(detail: &str) -> Reason {
    let message = format!(
        "A setting that this change depends on has moved since the preview, so it is void. Ask for it again. {detail}"
    );
    Reason::new("moved", message.trim_end())
}
