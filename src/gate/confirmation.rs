//! The second step: a token, or a person's approval, lets a waiting change go on.
//!
//! Each way to approve takes its own proof: a passphrase, the code that was sent to the phone, or
//! the answer to a question that the gate itself asked.

use super::{
    GateCall, Refusal, Reply, Target, admission::Admission, approval::Approver, call::Purpose,
    reply::expiry,
};
use crate::{
    audit::{Approved, LogError, Story, TokenKind, Tx, WrongCode},
    base::secret,
    model::{Args, Call, ChangeId, Channel, Reason, Rule, Status},
};

pub const CONFIRM: &str = "confirm_change";
const MAX_WRONG_CODES: u32 = 3;

pub struct Confirmation<'a> {
    pub summary: &'a str,
    pub code: Option<&'a str>,
}

/// A question for an MCP client to put to its user, with a one-time proof that the answer must
/// carry.
pub struct Question {
    pub text: String,
    pub proof: String,
}

/// Where a passphrase was typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassphraseChannel {
    Terminal,
    Page,
}

impl From<PassphraseChannel> for Channel {
    fn from(channel: PassphraseChannel) -> Self {
        match channel {
            PassphraseChannel::Terminal => Self::Terminal,
            PassphraseChannel::Page => Self::Page,
        }
    }
}

impl GateCall<'_> {
    /// Finds the change that a token belongs to. The error is the refusal for a token that is
    /// unknown or another client's.
    pub fn redeem(&self, token: &str) -> Result<Story, Box<Reply>> {
        let found = self.log().read(|view| {
            view.change_for(TokenKind::Confirm, token.trim())?
                .map(|id| view.known_story(id))
                .transpose()
        });
        let refusal = match found.map(Option::flatten) {
            Ok(Some(story)) if self.caller.may_see_changes_of(&story.attempt.client) => {
                return Ok(story);
            }
            Ok(_) => Refusal::denied(
                Rule::Token,
                "No change has this token. Ask for the change again, and use the token of its preview.",
            ),
            Err(error) => error.into(),
        };
        Err(Box::new(
            self.refuse(&Call::new(CONFIRM, Args::new()), refusal),
        ))
    }

    /// Handles `confirm_change`: checks the summary and any phone code, then resumes the change.
    /// `target` is `None` if this process does not have the change's target.
    pub fn confirm(
        &self,
        target: Option<&dyn Target>,
        story: Story,
        given: &Confirmation,
    ) -> Reply {
        if !given
            .summary
            .split_whitespace()
            .eq(story.attempt.summary().split_whitespace())
        {
            let message = "`summary` must repeat the preview's summary exactly, so that the user sees what they are allowing.";
            return self.leave_as_it_is(&story, Some(Refusal::invalid(message)));
        }
        match given.code {
            Some(code) if story.status == Status::NeedsApproval && !code.trim().is_empty() => {
                match self.log().write(|tx| self.try_code(tx, story.id(), code)) {
                    Ok(Ok(approved)) => self.resume(target, approved),
                    Ok(Err(reply)) => *reply,
                    Err(error) => Refusal::from(error).into(),
                }
            }
            _ => self.resume(target, story),
        }
    }

    /// Performs the change if it waits only for confirmation, and otherwise reports where it
    /// stands.
    pub fn resume(&self, target: Option<&dyn Target>, story: Story) -> Reply {
        let is_ready =
            story.status == Status::NeedsConfirmation && !story.has_expired(self.context.now());
        match target {
            Some(target) if is_ready => self
                .pass(
                    target,
                    &story.attempt.call(),
                    Purpose::Confirming(story.id()),
                )
                .unwrap_or_else(|refusal| self.record_failed_confirmation(story.id(), refusal)),
            Some(target) => self.leave_as_it_is(&self.look_again(target, story), None),
            None if is_ready => self.leave_as_it_is(
                &story,
                Some(Refusal::busy(
                    Rule::Elsewhere,
                    "This process does not have the change's target.",
                )),
            ),
            None => self.leave_as_it_is(&story, None),
        }
    }

    fn record_failed_confirmation(&self, id: ChangeId, refusal: Refusal) -> Reply {
        if refusal.reason.rule == Rule::Log {
            return refusal.into();
        }
        let logged = self.log().write(|tx| {
            let mut story = tx.known_story(id)?;
            let has_ended = !story.status.is_waiting() || story.has_expired(tx.now());
            let mut admission = Admission::new(self, tx);
            match refusal.reason.rule {
                // Another process may have confirmed it in the meantime.
                _ if has_ended => admission.asked_again(&story, CONFIRM, None),
                Rule::Moved => admission.void(&mut story, vec![refusal.reason.clone()], None),
                _ => admission.asked_again(&story, CONFIRM, Some(refusal.clone())),
            }
        });
        logged.unwrap_or_else(|error| Reply::from(refusal).unlogged(&error))
    }

    fn leave_as_it_is(&self, story: &Story, refusal: Option<Refusal>) -> Reply {
        let logged = self.log().write(|tx| {
            let latest = tx.known_story(story.id())?;
            Admission::new(self, tx).asked_again(&latest, CONFIRM, refusal.clone())
        });
        logged.unwrap_or_else(|error| {
            refusal
                .map_or_else(|| self.reply(story), Reply::from)
                .unlogged(&error)
        })
    }

    /// Records the yes of a person who was shown the change, and has just given their passphrase.
    pub fn approve(
        &self,
        id: ChangeId,
        by: &Approver,
        channel: PassphraseChannel,
    ) -> Result<Story, Refusal> {
        self.log()
            .write(|tx| self.record_approval(tx, id, by.name(), channel.into()))?
    }

    /// Makes the question by which an MCP client asks its user for approval. `None` unless the
    /// policy takes approvals from the client.
    pub fn question(&self, id: ChangeId) -> Result<Option<Question>, LogError> {
        if !self.context.approves_via(Channel::Client) {
            return Ok(None);
        }
        self.log().write(|tx| {
            let (story, proof) = (tx.known_story(id)?, secret::new_token()?);
            tx.bind(TokenKind::Question, &proof, id)?;
            Ok(Some(Question {
                text: story.for_approver(),
                proof,
            }))
        })
    }

    /// Takes the answer to a [`Question`]. `None` if the answer is no, or if the proof is not this
    /// change's; the change then goes on waiting.
    pub fn answer(
        &self,
        id: ChangeId,
        proof: &str,
        is_yes: bool,
    ) -> Result<Option<Story>, Refusal> {
        self.log().write(|tx| {
            if tx.change_for(TokenKind::Question, proof)? != Some(id) {
                return Ok(Ok(None));
            }
            tx.spend_secret(proof)?;
            let story = tx.known_story(id)?;
            Ok(match story.status {
                Status::NeedsApproval if is_yes => self
                    .record_approval(tx, id, "client", Channel::Client)?
                    .map(Some),
                Status::NeedsApproval => Ok(None),
                // Another channel answered while the form was open.
                _ => Ok(Some(story)),
            })
        })?
    }

    /// Records that the change's code may not have reached the phone, so that the next request for
    /// the change sends a new code.
    pub fn note_undelivered(&self, id: ChangeId) -> Result<(), LogError> {
        self.log()
            .write(|tx| tx.bind(TokenKind::Undelivered, &id.to_string(), id))
    }

    /// Records an approval, if the change still waits for one and the channel is allowed. Approvals
    /// from every channel pass through here.
    fn record_approval(
        &self,
        tx: &mut Tx,
        id: ChangeId,
        by: &str,
        channel: Channel,
    ) -> Result<Result<Story, Refusal>, LogError> {
        let mut story = tx.known_story(id)?;
        let is_allowed = if story.is_owners() {
            channel == Channel::Terminal
        } else {
            self.context.approves_via(channel)
        };
        let refusal = if let Err(refusal) = self.context.require_sound_policies() {
            refusal
        } else if story.has_expired(tx.now()) {
            expiry().into()
        } else if story.status != Status::NeedsApproval {
            Refusal::denied(
                Rule::Approval,
                format!(
                    "Change {id} is not waiting for a person: it is {}.",
                    story.status
                ),
            )
        } else if !is_allowed {
            Refusal::denied(
                Rule::ApprovalVia,
                format!("The policy does not take approvals by {channel}."),
            )
        } else {
            tx.extend(
                &mut story,
                Approved {
                    change_id: id,
                    by: by.into(),
                    channel,
                },
            )?;
            return Ok(Ok(story));
        };
        Ok(Err(refusal))
    }

    fn try_code(
        &self,
        tx: &mut Tx,
        id: ChangeId,
        code: &str,
    ) -> Result<Result<Story, Box<Reply>>, LogError> {
        let story = tx.known_story(id)?;
        if story.status != Status::NeedsApproval || story.has_expired(tx.now()) {
            return Ok(Ok(story));
        }
        let refusal = if !tx.has_secret(TokenKind::Code, id)? {
            Refusal::invalid(
                "No code was sent for this change. Leave `code` out, and wait for the owner to approve it.",
            )
        } else if tx.change_for(TokenKind::Code, &secret::canonical_code(code))? == Some(id) {
            match self.record_approval(tx, id, "phone", Channel::Phone)? {
                Ok(approved) => return Ok(Ok(approved)),
                Err(refusal) => refusal,
            }
        } else {
            return Ok(Err(Box::new(self.record_wrong_code(tx, story)?)));
        };
        Ok(Err(Box::new(Admission::new(self, tx).asked_again(
            &story,
            CONFIRM,
            Some(refusal),
        )?)))
    }

    fn record_wrong_code(&self, tx: &mut Tx, mut story: Story) -> Result<Reply, LogError> {
        let id = story.id();
        tx.extend(
            &mut story,
            WrongCode {
                change_id: id,
                client: self.caller.clone(),
            },
        )?;
        let left = MAX_WRONG_CODES.saturating_sub(story.wrong_codes);
        if left == 0 {
            let reason = Reason::new(
                Rule::Code,
                "Three wrong codes were given, so the change is void.",
            );
            return Admission::new(self, tx).void(&mut story, vec![reason], None);
        }
        let refusal = Refusal::denied(
            Rule::Code,
            format!("That is not this change's code. Tries left before it is void: {left}."),
        );
        Ok(Reply {
            change_id: Some(id),
            receipt: Some(story.receipt),
            ..refusal.into()
        })
    }
}
