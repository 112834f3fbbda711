//! Acts on the verdict for a planned call: stop it, make it wait, or let it go on to an intent.

use std::{ops::ControlFlow, time::Duration};

use serde_json::json;

use super::{CallKind, Gate, Planned, Refusal, Reply};
use crate::{
    audit::{Attempt, Intent, LogError, Ruling, Story, TokenKind, Tx, Unsent},
    base::secret,
    model::{Call, Channel, Decision, Plan, Reason, Status},
    policy::{Debit, Mode},
    wire::phone::{Notice, Topic},
};

const MAX_WAITING: usize = 20;
const MAX_WAITING_FOR_A_PERSON: usize = 5;
/// A write is not begun without time to send it and look.
const TIME_TO_SEND: Duration = Duration::from_secs(10);

pub(super) type Admission = ControlFlow<Box<Reply>, (Box<Story>, Intent)>;

pub(super) fn stop(reply: Reply) -> Admission {
    ControlFlow::Break(Box::new(reply))
}

impl Gate<'_> {
    pub(super) fn admit(
        &self,
        tx: &mut Tx,
        call: &Call,
        planned: &Planned,
        origin: CallKind,
    ) -> Result<Admission, LogError> {
        self.note_sightings_in(tx, &planned.sightings)?;
        if let CallKind::Confirming(story) = origin {
            return self.admit_confirmed(tx, story.id(), planned);
        }
        let as_owner = matches!(origin, CallKind::AskingAsOwner);
        let ruling = self.rule(tx, planned, as_owner)?;
        let decision = ruling.verdict.decision;
        let is_stopped = ruling.case.stops.denial().is_some();
        let status = match decision {
            _ if planned.plan.steps.is_empty() && !is_stopped => Status::Unchanged,
            _ if matches!(origin, CallKind::DryRun) || self.is_in_dry_run_mode() => Status::DryRun,
            Decision::Deny => Status::Denied,
            Decision::Person => Status::NeedsApproval,
            Decision::Token => Status::NeedsConfirmation,
            Decision::None => Status::InProgress,
        };
        if let Some(within) = planned.repeats_within.filter(|_| status != Status::DryRun)
            && let Some(first) =
                tx.sent_duplicate(&self.fingerprint(call, &planned.plan, as_owner), tx.now() - within)?
        {
            let mut reply = self.asked_again(tx, &tx.known_story(first)?, &call.tool, None)?;
            reply.warnings.push(format!(
                "This repeats change {first}, so nothing more was sent. To do it a second time, add `again: true`."
            ));
            return Ok(stop(reply));
        }
        let attempt = self.attempt(tx, call, planned, status, ruling)?;
        match status {
            Status::InProgress => match self.require_time_to_send() {
                Ok(()) => go_ahead(self.begin_story(tx, attempt)?, tx, planned).map(ControlFlow::Continue),
                Err(refusal) => self.turn_away(tx, attempt, refusal).map(stop),
            },
            Status::NeedsConfirmation | Status::NeedsApproval => self.make_wait(tx, attempt, as_owner).map(stop),
            Status::Denied => {
                let ruling: Option<Ruling> = attempt.ruling.clone();
                let reply = self.record_unsent(tx, attempt)?;
                ruling.iter().try_for_each(|ruling| self.count_denial(tx, call, &planned.plan, ruling))?;
                Ok(stop(reply))
            }
            _ => self.record_unsent(tx, attempt).map(stop),
        }
    }

    pub(super) fn attempt(
        &self,
        tx: &Tx,
        call: &Call,
        planned: &Planned,
        status: Status,
        ruling: Ruling,
    ) -> Result<Attempt, LogError> {
        let mut attempt = Attempt::new(tx.next_change_id()?, self.caller, call, status);
        attempt.target = Some(planned.plan.target.clone());
        attempt.plan = Some(planned.plan.clone());
        attempt.fingerprint = Some(self.fingerprint(call, &planned.plan, ruling.case.stops.as_owner));
        attempt.ruling = (status != Status::Unchanged).then_some(ruling);
        Ok(attempt)
    }

    pub(super) fn is_in_dry_run_mode(&self) -> bool {
        self.policies.iter().any(|in_force| in_force.policy.mode() == Mode::DryRun)
    }

    pub(super) fn require_time_to_send(&self) -> Result<(), Refusal> {
        if self.deadline.left() < TIME_TO_SEND {
            return Err(Refusal::busy(
                "deadline",
                "The target is answering too slowly to make the change and check it in time.",
            ));
        }
        Ok(())
    }

    fn fingerprint(&self, call: &Call, plan: &Plan, as_owner: bool) -> String {
        let proven_client = (!self.caller.claimed).then_some(&self.caller.name);
        let mut identity = json!([call.tool, plan.target, plan.basis, plan.steps, proven_client, as_owner]);
        identity.sort_all_objects();
        secret::sha256_hex(identity.to_string())
    }

    fn turn_away(&self, tx: &mut Tx, attempt: Attempt, refusal: Refusal) -> Result<Reply, LogError> {
        self.record_unsent(tx, Attempt { status: refusal.status, reasons: vec![refusal.reason], ..attempt })
    }

    pub(super) fn make_wait(&self, tx: &mut Tx, mut attempt: Attempt, as_owner: bool) -> Result<Reply, LogError> {
        let for_person = attempt.status == Status::NeedsApproval;
        if let Some(duplicate) = tx.waiting_duplicate(attempt.fingerprint.as_deref().unwrap_or_default(), tx.now())? {
            let mut duplicate = tx.known_story(duplicate)?;
            if for_person == (duplicate.decision() == Decision::Person) {
                if duplicate.status == Status::NeedsApproval && tx.has_secret(TokenKind::Undelivered, duplicate.id())? {
                    tx.spend_secret(&duplicate.id().to_string())?;
                    self.send_code(tx, &duplicate)?;
                }
                let reply = self.asked_again(tx, &duplicate, &attempt.tool, None)?;
                return self.with_token(tx, &duplicate, reply);
            }
            self.void(
                tx,
                &mut duplicate,
                vec![Reason::new("replaced", "It was asked for again, and now needs another kind of confirmation.")],
                None,
            )?;
        }
        if !as_owner && let Some(refusal) = crowding(tx, &attempt)? {
            return self.turn_away(tx, attempt, refusal);
        }
        let lives = self
            .policies
            .iter()
            .map(|in_force| if for_person { in_force.policy.approval_life() } else { in_force.policy.token_life() });
        attempt.expires_at = lives.min().map(|life| tx.now() + life);
        let story = self.begin_story(tx, attempt)?;
        if for_person && !as_owner && self.is_open(Channel::Phone) {
            self.send_code(tx, &story)?;
        }
        self.with_token(tx, &story, self.reply(&story))
    }

    fn with_token(&self, tx: &Tx, story: &Story, mut reply: Reply) -> Result<Reply, LogError> {
        if !story.is_owners() {
            let token = secret::new_token()?;
            tx.bind(TokenKind::Confirm, &token, story.id())?;
            reply.token = Some(token);
        }
        Ok(reply)
    }

    /// Lets the next request for the change send a new code.
    pub fn note_undelivered(&self, id: crate::model::ChangeId) -> Result<(), LogError> {
        self.log.write(|tx| tx.bind(TokenKind::Undelivered, &id.to_string(), id))
    }

    fn send_code(&self, tx: &Tx, story: &Story) -> Result<(), LogError> {
        let code = secret::new_code::<12>()?;
        tx.bind(TokenKind::Code, &secret::canonical_code(&code), story.id())?;
        let until = story.attempt.expires_at.map(|at| self.zone.display(at)).unwrap_or_default();
        let text = format!(
            "{}\nTo approve, tell your agent this code: {code}\nIt is for this change only, until {until}. If you did not ask for this, ignore it.",
            for_phone(story)
        );
        self.notices.borrow_mut().push(Notice::new(Topic::Approval, text, &story.receipt));
        Ok(())
    }
}

fn crowding(tx: &Tx, attempt: &Attempt) -> Result<Option<Refusal>, LogError> {
    let mut waiting = tx.waiting(tx.now())?;
    // Each proven client has a queue of its own. A claimed name proves nothing, so all of those share one.
    waiting.retain(|row| row.client == attempt.client || (row.client.claimed && attempt.client.claimed));
    let for_person = attempt.status == Status::NeedsApproval;
    let kind = if for_person { Unsent::WaitingForPerson } else { Unsent::WaitingForToken };
    let message = if waiting.len() >= MAX_WAITING {
        format!("{MAX_WAITING} changes are waiting already. Confirm them, or let them expire.")
    } else if for_person
        && waiting.iter().filter(|row| row.status == Status::NeedsApproval).count() >= MAX_WAITING_FOR_A_PERSON
    {
        format!(
            "{MAX_WAITING_FOR_A_PERSON} changes are waiting for a person already. The owner can approve or reject them."
        )
    } else if !tx.make_room(kind, serde_json::to_string(attempt)?.len(), Some(attempt.change_id))? {
        "Too many changes were asked for in the last hour and never confirmed.".into()
    } else {
        return Ok(None);
    };
    Ok(Some(Refusal::busy("waiting", message)))
}

/// The first step's intent, which carries all that the change is charged.
pub(super) fn go_ahead(story: Story, tx: &Tx, planned: &Planned) -> Result<(Box<Story>, Intent), LogError> {
    let mut intent =
        intent_for(&story, 0, tx).ok_or_else(|| LogError::Damaged(format!("change {} has no steps", story.id())))?;
    if story.approval.is_none() {
        intent.charges = planned.effects.iter().map(Debit::of).collect();
    }
    Ok((Box::new(story), intent))
}

/// "Now" gets its value here, so that the log holds the exact request.
pub(super) fn intent_for(story: &Story, step: usize, tx: &Tx) -> Option<Intent> {
    let plan = story.plan()?;
    let request = plan.steps.get(step)?.request.at(tx.now())?;
    Some(Intent {
        change_id: story.id(),
        step,
        target: plan.target.clone(),
        request,
        holds: plan.holds.clone(),
        charges: Vec::new(),
    })
}

/// ntfy turns a longer message into an attachment.
fn for_phone(story: &Story) -> String {
    let mut text = story.for_approver();
    if text.len() > 3400 {
        text.truncate(text.floor_char_boundary(3400));
        text += &format!("…\nTHIS IS CUT SHORT. Read all of it first, with `interlock approve {}`.", story.id());
    }
    text
}
