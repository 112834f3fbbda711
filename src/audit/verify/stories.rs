//! Checks that each write had a verdict that allows it, the confirmation that it needed, and an outcome.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    Sound,
    tables::{ChangeState, Tables},
};
use crate::{
    audit::{
        Attempt, Confirmed, Consulted, Delivery, Entry, Event, Intent, Outcome, PolicyInForce,
        Ruling, story::status_of_change,
    },
    base::{
        calendar::{Span, Timestamp},
        secret::sha256_hex,
        text::list,
    },
    model::{ChangeId, Decision, DeviceId, Plan, Status, Verdict},
    policy::{Debit, JUDGE_VERSION, Meter, Mode, Policy, Spend},
};

const FIRST_JUDGE: u32 = 1;

crate::base::error::message_error!(
    /// How an event contradicts those before it.
    Contradiction
);

type Checked = Result<(), Contradiction>;

fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Only changes that can still move are kept.
#[derive(Default)]
pub struct Stories {
    pub tables: Tables,
    live: BTreeMap<ChangeId, Live>,
    /// Of each change that expired unanswered, its part of the sums.
    lapsed: BTreeMap<ChangeId, u64>,
    last_id: Option<ChangeId>,
    /// By hash. `None` if this version cannot read the policy.
    policies: HashMap<String, Option<Meter>>,
    is_frozen: bool,
    /// Until when, by device.
    lockouts: HashMap<DeviceId, Timestamp>,
    found: Sound,
}

struct Live {
    status: Status,
    plan: Plan,
    expires_at: Option<Timestamp>,
    is_approved: bool,
    /// The step that may be sent next, with what it must be charged.
    cleared: Option<(usize, Vec<Debit>)>,
    /// The step whose outcome may come next, and whether it has had one.
    sent: Option<(usize, bool)>,
    any_unverified: bool,
    /// Its parts of the sums in [`Tables`].
    standing: u64,
    spent: u64,
}

impl Stories {
    pub fn summary(self) -> Sound {
        let unsettled = self
            .live
            .iter()
            .filter(|(_, live)| matches!(live.sent, Some((_, false))))
            .map(|(id, _)| *id)
            .collect();
        Sound {
            unsettled,
            ..self.found
        }
    }

    pub fn take(&mut self, entry: Entry) -> Checked {
        self.tables.add_event(&entry);
        let Entry { at, event, .. } = entry;
        if let Some(id) = event.change_id() {
            require(
                matches!(event, Event::Attempt(_)) == (Some(id) > self.last_id),
                "its change was never attempted, or is attempted twice",
            )?;
        }
        match event {
            Event::Attempt(attempt) => self.attempt(*attempt, at)?,
            Event::Approved(approved) => {
                let live = self.waiting(approved.change_id, at)?;
                require(
                    live.status == Status::NeedsApproval,
                    "it approves a change that was not waiting for a person",
                )?;
                live.is_approved = true;
                self.tables.add_approver(approved.change_id, &approved.by);
                self.set_status(approved.change_id, Status::NeedsConfirmation);
            }
            Event::Confirmed(confirmed) => self.confirmed(&confirmed, at)?,
            Event::Void(void) => {
                void.ruling
                    .iter()
                    .try_for_each(|ruling| self.judge_again(ruling, at))?;
                require(
                    self.live
                        .get(&void.change_id)
                        .is_none_or(|live| live.status.is_waiting()),
                    "it voids a change that was sent",
                )?;
                self.set_status(void.change_id, Status::Denied);
                self.live.remove(&void.change_id);
                if let Some(standing) = self.lapsed.remove(&void.change_id) {
                    let denied = ChangeState {
                        status: &Status::Denied.to_string(),
                        expires: None,
                        holds: None,
                    };
                    self.tables.move_change(void.change_id, standing, denied);
                }
            }
            Event::Intent(intent) => self.intent(&intent, at)?,
            Event::Outcome(outcome) => self.outcome(&outcome)?,
            Event::Halted(halted) => {
                let was_between_steps = |live: Live| live.cleared.is_some_and(|(step, _)| step > 0);
                require(
                    self.live
                        .remove(&halted.change_id)
                        .is_some_and(was_between_steps),
                    "it halts a change that had no next step",
                )?;
            }
            Event::PolicyInForce(policy) => self.policy(*policy)?,
            Event::Freeze(_) => self.is_frozen = true,
            Event::Lockout(lockout) => drop(self.lockouts.insert(lockout.device, lockout.until)),
            Event::Unfreeze(unfreeze) => {
                self.is_frozen = false;
                self.lockouts.clear();
                if unfreeze.accepts_clock {
                    self.meters().for_each(Meter::forget);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn meters(&mut self) -> impl Iterator<Item = &mut Meter> {
        self.policies.values_mut().flatten()
    }

    fn set_status(&mut self, id: ChangeId, status: Status) {
        if let Some(live) = self.live.get_mut(&id) {
            let standing = ChangeState {
                status: &status.to_string(),
                expires: if status.is_waiting() {
                    live.expires_at
                } else {
                    None
                },
                holds: live.sent.map(|_| live.plan.holds.as_str()),
            };
            live.standing = self.tables.move_change(id, live.standing, standing);
            live.status = status;
        }
    }

    fn waiting(&mut self, id: ChangeId, at: Timestamp) -> Result<&mut Live, Contradiction> {
        let is_waiting = |live: &&mut Live| {
            live.status.is_waiting() && live.cleared.is_none() && Some(at) < live.expires_at
        };
        self.live.get_mut(&id).filter(is_waiting).ok_or_else(|| {
            format!("change {id} was not waiting: it was denied, void, expired or done").into()
        })
    }

    fn policy(&mut self, PolicyInForce { hash, text, .. }: PolicyInForce) -> Checked {
        let Some(text) = text else {
            return require(
                self.policies.contains_key(&hash),
                "it names a policy whose text is not in the log",
            );
        };
        require(
            sha256_hex(&text) == hash,
            "the policy's text does not match its hash",
        )?;
        self.policies.entry(hash).or_insert_with(|| {
            Policy::parse(&text)
                .ok()
                .map(|policy| Meter::new(Arc::new(policy)))
        });
        Ok(())
    }

    fn attempt(&mut self, attempt: Attempt, at: Timestamp) -> Checked {
        self.last_id = Some(attempt.change_id);
        self.found.changes += 1;
        let standing = self.tables.add_change(&attempt, at);
        if self.found.changes.is_multiple_of(64) {
            // Past this, only a clock that the gate refuses could bring a change back, and then only to be voided.
            let has_lapsed = |_: &ChangeId, live: &mut Live| {
                live.status.is_waiting()
                    && live
                        .expires_at
                        .is_none_or(|expires| at >= expires + Span::MINUTE)
            };
            self.lapsed.extend(
                self.live
                    .extract_if(.., has_lapsed)
                    .map(|(id, live)| (id, live.standing)),
            );
        }
        attempt
            .ruling
            .iter()
            .try_for_each(|ruling| self.judge_again(ruling, at))?;
        let needs = match attempt.status {
            Status::InProgress => Decision::None,
            Status::NeedsConfirmation => Decision::Token,
            Status::NeedsApproval => Decision::Person,
            status => {
                return require(
                    matches!(
                        status,
                        Status::Unchanged
                            | Status::DryRun
                            | Status::Invalid
                            | Status::Denied
                            | Status::Busy
                    ),
                    "it claims an outcome with no intent",
                );
            }
        };
        let (ruling, plan) = attempt
            .ruling
            .zip(attempt.plan)
            .ok_or("the change goes on with no verdict or no plan")?;
        require(
            ruling.verdict.decision == needs && self.enforces(&ruling),
            "its status is not what its verdict demands",
        )?;
        let cleared = (needs == Decision::None)
            .then(|| (0, ruling.case.effects.iter().map(Debit::of).collect()));
        let live = Live {
            status: attempt.status,
            plan,
            expires_at: attempt.expires_at,
            is_approved: false,
            cleared,
            sent: None,
            any_unverified: false,
            standing,
            spent: 0,
        };
        self.live.insert(attempt.change_id, live);
        Ok(())
    }

    fn enforces(&self, ruling: &Ruling) -> bool {
        let mut meters = ruling
            .policies
            .iter()
            .filter_map(|consulted| self.policies.get(&consulted.hash)?.as_ref());
        meters.all(|meter| meter.policy().mode() == Mode::Enforce)
    }

    fn confirmed(
        &mut self,
        Confirmed {
            change_id, ruling, ..
        }: &Confirmed,
        at: Timestamp,
    ) -> Checked {
        self.judge_again(ruling, at)?;
        require(
            self.enforces(ruling),
            "it goes ahead under a policy that sends nothing",
        )?;
        let live = self.waiting(*change_id, at)?;
        let satisfied = if live.is_approved {
            Decision::Person
        } else {
            Decision::Token
        };
        require(
            live.status == Status::NeedsConfirmation,
            "it goes ahead without the approval that it needed",
        )?;
        require(
            ruling.verdict.decision <= satisfied,
            "it goes ahead against its verdict",
        )?;
        let debits = if live.is_approved {
            Vec::new()
        } else {
            ruling.case.effects.iter().map(Debit::of).collect()
        };
        live.cleared = Some((0, debits));
        Ok(())
    }

    fn intent(&mut self, intent: &Intent, at: Timestamp) -> Checked {
        let overtakes = self
            .live
            .values()
            .any(|live| matches!(live.sent, Some((_, false))) && live.plan.holds == intent.holds);
        require(
            !overtakes,
            "an earlier write to the same target has an intent and no outcome",
        )?;
        let live = self
            .live
            .get_mut(&intent.change_id)
            .ok_or("no verdict allows this write")?;
        let (step, debits) = live
            .cleared
            .take()
            .ok_or("this write lacks its confirmation or approval, or is sent twice")?;
        require(step == intent.step, "its step is not the plan's next")?;
        let planned = live
            .plan
            .steps
            .get(step)
            .ok_or("its step is not in the plan")?
            .request
            .at(at);
        require(
            planned.as_ref() == Some(&intent.request) && live.plan.target == intent.target,
            "its request is not the one in its plan",
        )?;
        require(
            live.plan.holds == intent.holds,
            "it holds something other than its plan does",
        )?;
        require(
            debits == intent.debits,
            "it is not charged what its effects cost",
        )?;
        live.sent = Some((step, false));
        live.spent = live.spent.wrapping_add(self.tables.add_spends(intent, at));
        for meter in self.meters() {
            debits.iter().for_each(|debit| {
                meter.spend(&Spend {
                    change: intent.change_id,
                    at,
                    debit: debit.clone(),
                })
            });
        }
        self.found.writes += 1;
        self.set_status(intent.change_id, Status::Unknown);
        Ok(())
    }

    fn outcome(&mut self, outcome: &Outcome) -> Checked {
        let id = outcome.change_id;
        let live = self
            .live
            .get_mut(&id)
            .filter(|live| live.sent.is_some_and(|(step, _)| step == outcome.step))
            .ok_or("it is the outcome of no open intent")?;
        let stands = matches!(outcome.result, Status::Applied | Status::Unverified);
        let status = status_of_change(
            outcome.result,
            outcome.step,
            live.plan.steps.len(),
            live.any_unverified,
        );
        require(
            outcome.status == status,
            "the change's status does not follow from the results of its steps",
        )?;
        require(
            is_possible(outcome),
            "its result cannot follow from what became of the request",
        )?;
        live.any_unverified |= outcome.result == Status::Unverified;
        live.sent = outcome.open.is_some().then_some((outcome.step, true));
        live.cleared = (stands && outcome.step + 1 < live.plan.steps.len())
            .then(|| (outcome.step + 1, Vec::new()));
        let is_over = live.sent.is_none() && live.cleared.is_none();
        if outcome.delivery == Delivery::NotSent && outcome.step == 0 {
            self.tables.refund(live.spent);
            self.meters().for_each(|meter| meter.refund(id));
        }
        self.set_status(id, outcome.status);
        if is_over {
            self.live.remove(&id);
        }
        Ok(())
    }

    fn judge_again(&mut self, ruling: &Ruling, at: Timestamp) -> Checked {
        require(
            ruling.case.at == at && ruling.case.stops.frozen == self.is_frozen,
            "the judge was told another time, or another state of the freeze, than the log's",
        )?;
        let mut lockouts = ruling
            .case
            .effects
            .iter()
            .filter_map(|effect| self.lockouts.get(&effect.device));
        require(
            ruling.case.stops.locked_out == lockouts.any(|until| at < *until),
            "the judge was told another state of the lock-out than the log's",
        )?;
        require(
            ruling.judge >= FIRST_JUDGE,
            "it names a version of the judge that never existed",
        )?;
        if ruling.judge > JUDGE_VERSION {
            self.found.not_judged_again += 1;
            return ruling
                .policies
                .iter()
                .try_for_each(|consulted| self.meter_of(consulted).map(drop));
        }
        match self.compare_verdict(ruling, at)? {
            None => self.found.judged_again += 1,
            Some(_) if ruling.judge < JUDGE_VERSION && self.first_judge_could_differ(ruling) => {
                self.found.not_judged_again += 1
            }
            Some(difference) => return Err(difference),
        }
        Ok(())
    }

    fn meter_of(&mut self, consulted: &Consulted) -> Result<&mut Option<Meter>, Contradiction> {
        Ok(self
            .policies
            .get_mut(&consulted.hash)
            .ok_or("the text of the policy that judged it is not in the log")?)
    }

    /// Version 1 of the judge read an API's paths and names otherwise, and took `1M` for a minute.
    fn first_judge_could_differ(&self, ruling: &Ruling) -> bool {
        ruling
            .case
            .effects
            .iter()
            .any(|effect| !effect.operation.routes.is_empty())
            || ruling
                .policies
                .iter()
                .any(|consulted| matches!(self.policies.get(&consulted.hash), Some(None)))
    }

    /// How today's judge disagrees with a recorded verdict, if it does.
    fn compare_verdict(
        &mut self,
        ruling: &Ruling,
        at: Timestamp,
    ) -> Result<Option<Contradiction>, Contradiction> {
        let mut verdicts = Vec::new();
        for consulted in &ruling.policies {
            let Some(meter) = self.meter_of(consulted)? else {
                return Ok(Some("the policy that judged it does not load".into()));
            };
            if let Some(rule) = consulted
                .usage
                .understates(&meter.usage(Some(&ruling.case.effects), at))
            {
                return Ok(Some(
                    format!("the judge was told that less was spent of {rule} than the log shows")
                        .into(),
                ));
            }
            verdicts.push(meter.policy().judge(&ruling.case, &consulted.usage));
        }
        let again = verdicts
            .into_iter()
            .reduce(Verdict::and)
            .ok_or("no policy judged it")?;
        // Wording may improve without a new version of the judge, so only the rules are compared.
        let rules = |verdict: &Verdict| list(verdict.reasons.iter().map(|reason| &reason.rule));
        if (again.decision, rules(&again)) == (ruling.verdict.decision, rules(&ruling.verdict)) {
            return Ok(None);
        }
        let (recorded, decision) = (ruling.verdict.decision, again.decision);
        Ok(Some(
            format!(
                "its recorded verdict is \"{recorded}\", but judged again it is \"{decision}\" ({})",
                rules(&again)
            )
            .into(),
        ))
    }
}

/// Whether the gate can conclude this, whatever the target showed.
fn is_possible(
    Outcome {
        result,
        delivery,
        open,
        ..
    }: &Outcome,
) -> bool {
    let has_arrived = matches!(delivery, Delivery::Accepted | Delivery::InDoubt);
    match result {
        Status::Failed => open.is_none(),
        Status::Applied | Status::Partial => has_arrived && open.is_none(),
        Status::Unverified => *delivery == Delivery::Accepted && open.is_none(),
        Status::Mismatch => *delivery == Delivery::Accepted,
        Status::InProgress | Status::Unknown => has_arrived,
        _ => false,
    }
}
