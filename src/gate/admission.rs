//! Acting on the verdict for a planned call: stop it, make it wait, or clear it. All of this is one
//! transaction.

use std::{ops::ControlFlow, time::Duration};

use serde_json::json;

use super::{
    CONFIRM, CallKind, GateCall, Planned, Refusal, Reply,
    call::Purpose,
    judgement::Judgement,
    permit::{Clearance, Decided},
    sightings, stops,
};
use crate::{
    audit::{AskedAgain, Attempt, Confirmed, LogError, Ruling, Story, TokenKind, Tx, Unsent, Void},
    base::{calendar::Span, secret},
    model::{Call, ChangeId, Channel, Decision, Notice, Reason, Rule, Status, Topic},
    policy::{Mode, Policy},
};

const MAX_WAITING: usize = 20;
const MAX_WAITING_FOR_A_PERSON: usize = 5;
/// A write starts only if this much of the deadline is left, to send it and to re-read.
const TIME_TO_SEND: Duration = Duration::from_secs(10);
/// ntfy turns a longer message into an attachment.
const MAX_PHONE_BYTES: usize = 3400;

pub(super) struct Admission<'a, 'log> {
    call: &'a GateCall<'a>,
    tx: &'a mut Tx<'log>,
}

type Admitted = Result<Decided<Box<Reply>>, LogError>;

fn stop(reply: Reply) -> Decided<Box<Reply>> {
    ControlFlow::Break(Box::new(reply))
}

impl<'a, 'log> Admission<'a, 'log> {
    pub(super) fn new(call: &'a GateCall<'a>, tx: &'a mut Tx<'log>) -> Self {
        Self { call, tx }
    }

    pub(super) fn decide(&mut self, call: &Call, planned: &Planned, purpose: Purpose) -> Admitted {
        match purpose {
            Purpose::New(kind) => self.decide_new(call, planned, kind),
            Purpose::Confirming(id) => self.decide_confirmed(id, planned),
        }
    }

    fn decide_new(&mut self, call: &Call, planned: &Planned, kind: CallKind) -> Admitted {
        let as_owner = kind == CallKind::AskingAsOwner;
        let judgement = Judgement::reach(&self.call.context, self.tx, planned, as_owner)?;
        if planned.plan.steps.is_empty() {
            let attempt = Attempt {
                ruling: None,
                ..self.attempt(call, &judgement, Status::Unchanged)?
            };
            return match judgement.ruling().case.stops.denial() {
                Some(reason) => self.turn_away(attempt, reason.into()).map(stop),
                None => self.record_unsent(attempt).map(stop),
            };
        }
        let status = match judgement.decision() {
            _ if kind == CallKind::DryRun || self.is_in_dry_run_mode() => Status::DryRun,
            Decision::Deny => Status::Denied,
            Decision::Person => Status::NeedsApproval,
            Decision::Token => Status::NeedsConfirmation,
            Decision::None => Status::InProgress,
        };
        let attempt = self.attempt(call, &judgement, status)?;
        if let Some(reply) = self.answer_retry(&attempt, planned.repeats_within)? {
            return Ok(stop(reply));
        }
        match status {
            Status::InProgress => match self.require_time_to_send() {
                Ok(()) => {
                    let story = self.begin_story(attempt)?;
                    self.clear(story, &judgement)
                }
                Err(refusal) => self.turn_away(attempt, refusal).map(stop),
            },
            Status::NeedsConfirmation | Status::NeedsApproval => {
                self.make_wait(attempt, as_owner).map(stop)
            }
            Status::Denied => {
                let reply = self.record_unsent(attempt)?;
                stops::count_denial(self.call, self.tx, call, &judgement)?;
                Ok(stop(reply))
            }
            _ => self.record_unsent(attempt).map(stop),
        }
    }

    /// What was judged is what is sent: the plan must be the same, and the verdict no stricter
    /// (invariant 4).
    fn decide_confirmed(&mut self, id: ChangeId, planned: &Planned) -> Admitted {
        let mut story = self.tx.known_story(id)?;
        if story.status != Status::NeedsConfirmation || story.has_expired(self.tx.now()) {
            return self.asked_again(&story, CONFIRM, None).map(stop);
        }
        if !story
            .plan()
            .is_some_and(|plan| plan.is_same_as(&planned.plan))
        {
            return self.void(&mut story, vec![moved("")], None).map(stop);
        }
        // A process that cannot send (it is read-only, in dry-run mode or out of time) leaves the
        // change waiting instead of voiding it, since another call may still perform it.
        if let Err(refusal) = self.require_ability_to_send() {
            return self.asked_again(&story, CONFIRM, Some(refusal)).map(stop);
        }
        let judgement = Judgement::reach(&self.call.context, self.tx, planned, story.is_owners())?;
        let ruling = judgement.ruling().clone();
        if let Some(worse) = judgement.worse_than_approved(&self.call.context, &story) {
            return self.void(&mut story, vec![worse], Some(ruling)).map(stop);
        }
        let Some(clearance) = Clearance::of(&judgement, &story) else {
            let stricter = Reason::new(
                Rule::Stricter,
                "The verdict is stricter than it was at the preview, so the change is void.",
            );
            let reasons = ruling
                .verdict
                .reasons
                .iter()
                .cloned()
                .chain([stricter])
                .collect();
            return self.void(&mut story, reasons, Some(ruling)).map(stop);
        };
        self.tx.give_back_room(id)?;
        self.tx.extend(
            &mut story,
            Confirmed {
                change_id: id,
                client: self.call.caller.clone(),
                ruling,
            },
        )?;
        Ok(ControlFlow::Continue((Box::new(story), clearance)))
    }

    fn clear(&self, story: Story, judgement: &Judgement) -> Admitted {
        let clearance = Clearance::of(judgement, &story);
        let clearance = clearance.ok_or_else(|| {
            LogError::Damaged(format!("change {} does not match its verdict", story.id()))
        })?;
        Ok(ControlFlow::Continue((Box::new(story), clearance)))
    }

    /// Previews a plan that was made from remembered settings, and issues its token. `None` if the
    /// verdict is anything but a token, or if the settings may be stale.
    pub(super) fn offer_token(
        &mut self,
        call: &Call,
        planned: &Planned,
    ) -> Result<Option<Reply>, LogError> {
        // The log has every change that any process has made or seen, so remembered settings that
        // differ from the log's values are stale.
        if planned.plan.steps.is_empty()
            || self.is_in_dry_run_mode()
            || !sightings::are_all_known(self.tx, &planned.sightings)?
        {
            return Ok(None);
        }
        let judgement = Judgement::reach(&self.call.context, self.tx, planned, false)?;
        if judgement.decision() != Decision::Token {
            return Ok(None);
        }
        let attempt = self.attempt(call, &judgement, Status::NeedsConfirmation)?;
        self.make_wait(attempt, false).map(Some)
    }

    fn attempt(
        &self,
        call: &Call,
        judgement: &Judgement,
        status: Status,
    ) -> Result<Attempt, LogError> {
        let (caller, plan, ruling) = (
            &self.call.caller,
            &judgement.planned().plan,
            judgement.ruling(),
        );
        let proven_client = if caller.claimed {
            None
        } else {
            Some(&caller.name)
        };
        let mut identity = json!([
            call.tool,
            plan.target,
            plan.basis,
            plan.steps,
            proven_client,
            ruling.case.stops.as_owner
        ]);
        identity.sort_all_objects();
        Ok(Attempt {
            target: Some(plan.target.clone()),
            plan: Some(plan.clone()),
            fingerprint: Some(secret::sha256_hex(identity.to_string())),
            ruling: Some(ruling.clone()),
            context: judgement.planned().context.clone().or(call.context.clone()),
            ..Attempt::new(self.tx.next_change_id()?, caller, call, status)
        })
    }

    /// Guards a write that is not idempotent against retries. If the same write was sent in the
    /// last `within`, this returns the earlier change's reply, and nothing more is sent.
    fn answer_retry(
        &mut self,
        attempt: &Attempt,
        within: Option<Span>,
    ) -> Result<Option<Reply>, LogError> {
        let first = match (within, &attempt.fingerprint) {
            (Some(within), Some(fingerprint)) if attempt.status != Status::DryRun => self
                .tx
                .sent_duplicate(fingerprint, self.tx.now() - within)?,
            _ => None,
        };
        let Some(first) = first else { return Ok(None) };
        let mut reply = self.asked_again(&self.tx.known_story(first)?, &attempt.tool, None)?;
        reply.warnings.push(format!(
            "This repeats change {first}, so nothing more was sent. To do it a second time, add `again: true`."
        ));
        Ok(Some(reply))
    }

    fn is_in_dry_run_mode(&self) -> bool {
        self.call
            .context
            .policies()
            .any(|policy| policy.mode() == Mode::DryRun)
    }

    fn require_ability_to_send(&self) -> Result<(), Refusal> {
        if self.call.context.is_started_read_only() {
            Err(Refusal::denied(
                Rule::Mode,
                "Interlock was started read-only.",
            ))
        } else if self.is_in_dry_run_mode() {
            Err(Refusal::denied(
                Rule::Mode,
                "The policy's mode is dry-run, so nothing is sent.",
            ))
        } else {
            self.require_time_to_send()
        }
    }

    fn require_time_to_send(&self) -> Result<(), Refusal> {
        if self.call.context.deadline().left() < TIME_TO_SEND {
            return Err(Refusal::busy(
                Rule::Deadline,
                "The target is answering too slowly to make the change and check it in time.",
            ));
        }
        Ok(())
    }

    fn make_wait(&mut self, mut attempt: Attempt, as_owner: bool) -> Result<Reply, LogError> {
        let for_person = attempt.status == Status::NeedsApproval;
        if let Some(reply) = self.join_duplicate(&attempt)? {
            return Ok(reply);
        }
        if !as_owner && let Some(refusal) = self.crowding(&attempt)? {
            return self.turn_away(attempt, refusal);
        }
        let lives = self.call.context.policies().map(if for_person {
            Policy::approval_life
        } else {
            Policy::token_life
        });
        attempt.expires_at = lives.min().map(|life| self.tx.now() + life);
        let story = self.begin_story(attempt)?;
        if for_person && !as_owner && self.call.is_open(Channel::Phone) {
            self.send_code(&story)?;
        }
        self.with_token(&story, self.call.reply(&story))
    }

    /// If the same change is already waiting, returns that change with a new token, so that no
    /// duplicate is made.
    fn join_duplicate(&mut self, attempt: &Attempt) -> Result<Option<Reply>, LogError> {
        let Some(fingerprint) = &attempt.fingerprint else {
            return Ok(None);
        };
        let Some(earlier) = self.tx.waiting_duplicate(fingerprint, self.tx.now())? else {
            return Ok(None);
        };
        let mut earlier = self.tx.known_story(earlier)?;
        if (attempt.status == Status::NeedsApproval) != (earlier.decision() == Decision::Person) {
            let replaced = Reason::new(
                Rule::Replaced,
                "It was asked for again, and now needs another kind of confirmation.",
            );
            self.void(&mut earlier, vec![replaced], None)?;
            return Ok(None);
        }
        if earlier.status == Status::NeedsApproval
            && self.tx.has_secret(TokenKind::Undelivered, earlier.id())?
        {
            self.tx.spend_secret(&earlier.id().to_string())?;
            self.send_code(&earlier)?;
        }
        let reply = self.asked_again(&earlier, &attempt.tool, None)?;
        self.with_token(&earlier, reply).map(Some)
    }

    /// Why there is no room for one more waiting change, if there is none.
    fn crowding(&self, attempt: &Attempt) -> Result<Option<Refusal>, LogError> {
        let mut waiting = self.tx.waiting(self.tx.now())?;
        // Each proven client has a queue of its own. A claimed name proves nothing, so all of those
        // share one.
        waiting.retain(|row| {
            row.client == attempt.client || (row.client.claimed && attempt.client.claimed)
        });
        let for_person = attempt.status == Status::NeedsApproval;
        let kind = if for_person {
            Unsent::WaitingForPerson
        } else {
            Unsent::WaitingForToken
        };
        let waiting_for_a_person = waiting
            .iter()
            .filter(|row| row.status == Status::NeedsApproval)
            .count();
        let message = if waiting.len() >= MAX_WAITING {
            format!("{MAX_WAITING} changes are waiting already. Confirm them, or let them expire.")
        } else if for_person && waiting_for_a_person >= MAX_WAITING_FOR_A_PERSON {
            format!(
                "{MAX_WAITING_FOR_A_PERSON} changes are waiting for a person already. The owner can approve or reject them."
            )
        } else if !self.tx.make_room(
            kind,
            serde_json::to_string(attempt)?.len(),
            Some(attempt.change_id),
        )? {
            "Too many changes were asked for in the last hour and never confirmed.".into()
        } else {
            return Ok(None);
        };
        Ok(Some(Refusal::busy(Rule::Waiting, message)))
    }

    fn with_token(&self, story: &Story, mut reply: Reply) -> Result<Reply, LogError> {
        if !story.is_owners() {
            let token = secret::new_token()?;
            self.tx.bind(TokenKind::Confirm, &token, story.id())?;
            reply.token = Some(token);
        }
        Ok(reply)
    }

    fn send_code(&self, story: &Story) -> Result<(), LogError> {
        let code = secret::new_code::<12>()?;
        self.tx
            .bind(TokenKind::Code, &secret::canonical_code(&code), story.id())?;
        let mut text = story.for_approver();
        if text.len() > MAX_PHONE_BYTES {
            text.truncate(text.floor_char_boundary(MAX_PHONE_BYTES));
            text += &format!(
                "…\nTHIS IS CUT SHORT. Read all of it first, with `interlock approve {}`.",
                story.id()
            );
        }
        let until = self
            .call
            .context
            .gate
            .zone()
            .display(story.attempt.expires_at.unwrap_or(story.at));
        text += &format!(
            "\nTo approve, tell your agent this code: {code}\nIt is for this change only, until {until}. If you did not ask for this, ignore it."
        );
        self.call
            .tell_owner(Notice::new(Topic::Approval, text, &story.receipt));
        Ok(())
    }

    pub(super) fn refuse(&mut self, call: &Call, refusal: Refusal) -> Result<Reply, LogError> {
        self.turn_away(
            Attempt::new(
                self.tx.next_change_id()?,
                &self.call.caller,
                call,
                refusal.status,
            ),
            refusal,
        )
    }

    fn turn_away(&mut self, attempt: Attempt, refusal: Refusal) -> Result<Reply, LogError> {
        self.record_unsent(Attempt {
            status: refusal.status,
            reasons: vec![refusal.reason],
            ..attempt
        })
    }

    /// In a flood, an attempt that sends nothing is only counted.
    fn record_unsent(&mut self, attempt: Attempt) -> Result<Reply, LogError> {
        if self.tx.make_room(
            Unsent::Finished,
            serde_json::to_string(&attempt)?.len(),
            None,
        )? {
            return Ok(self.call.reply(&self.begin_story(attempt)?));
        }
        self.tx.count_instead(&attempt.tool, attempt.status)?;
        Ok(Reply::of_attempt(&attempt, attempt.status))
    }

    fn begin_story(&mut self, attempt: Attempt) -> Result<Story, LogError> {
        self.tx.append(attempt.clone())?;
        Ok(Story::begin(
            self.tx.now(),
            Box::new(attempt),
            self.tx.receipt().clone(),
        ))
    }

    /// Answers a call about an existing change with its status, or with `refusal`, and leaves the
    /// change as it is.
    pub(super) fn asked_again(
        &mut self,
        story: &Story,
        tool: &str,
        refusal: Option<Refusal>,
    ) -> Result<Reply, LogError> {
        let mut reply = match refusal.clone() {
            Some(refusal) => Reply {
                change_id: Some(story.id()),
                ..refusal.into()
            },
            None => self.call.reply(story),
        };
        if self.tx.make_room(Unsent::Finished, 0, None)? {
            let (client, reason) = (
                self.call.caller.clone(),
                refusal.map(|refusal| refusal.reason),
            );
            self.tx.append(AskedAgain {
                change_id: story.id(),
                client,
                tool: tool.into(),
                status: reply.status,
                reason,
            })?;
            reply.receipt = Some(self.tx.receipt().clone());
        } else {
            self.tx.count_instead(tool, reply.status)?;
        }
        Ok(reply)
    }

    pub(super) fn void(
        &mut self,
        story: &mut Story,
        reasons: Vec<Reason>,
        ruling: Option<Ruling>,
    ) -> Result<Reply, LogError> {
        self.tx.extend(
            story,
            Void {
                change_id: story.id(),
                reasons,
                ruling,
            },
        )?;
        Ok(self.call.reply(story))
    }
}

pub(super) fn moved(detail: &str) -> Reason {
    let message = format!(
        "Something that this change depends on has moved since the preview, so it is void. Ask for it again. {detail}"
    );
    Reason::new(Rule::Moved, message.trim_end())
}
