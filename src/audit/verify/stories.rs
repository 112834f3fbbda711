//! Checks that each write had a verdict that allows it, the confirmation that it needed, and an
//! outcome.

use std::collections::{BTreeMap, HashMap};

use super::{
    Sound,
    tables::{ChangeState, Tables},
    verdicts::{Checked, Contradiction, Verdicts, require},
};
use crate::{
    audit::{
        Attempt, Confirmed, Delivery, Entry, Event, Intent, Outcome, Ruling,
        story::status_of_change,
    },
    base::calendar::{Span, Timestamp},
    model::{ChangeId, Decision, DeviceId, Plan, Status},
    policy::{Debit, Meter, Spend},
};

/// The verifier's state as it reads the events. Only changes that can still get further events are
/// kept.
#[derive(Default)]
pub struct Stories {
    pub tables: Tables,
    live: BTreeMap<ChangeId, Live>,
    /// For each change that expired unanswered, the hash of its last state in [`Tables`], which is
    /// needed if the change is voided later.
    lapsed: BTreeMap<ChangeId, u64>,
    last_id: Option<ChangeId>,
    verdicts: Verdicts,
    is_frozen: bool,
    /// When each device's lock-out ends.
    lockouts: HashMap<DeviceId, Timestamp>,
    found: Sound,
}

struct Live {
    status: Status,
    plan: Plan,
    expires_at: Option<Timestamp>,
    is_approved: bool,
    /// The step that may be sent next, with what it must take from the counters.
    cleared: Option<(usize, Vec<Debit>)>,
    /// The step whose outcome may come next, and whether it has had one.
    sent: Option<(usize, bool)>,
    any_unverified: bool,
    /// The hashes that this change's state and its costs add to the sums in [`Tables`].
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
            judged_again: self.verdicts.judged_again,
            not_judged_again: self.verdicts.not_judged_again,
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
            Event::PolicyInForce(policy) => self.verdicts.add_policy(*policy)?,
            Event::Freeze(_) => self.is_frozen = true,
            Event::Lockout(lockout) => drop(self.lockouts.insert(lockout.device, lockout.until)),
            Event::Unfreeze(unfreeze) => {
                self.is_frozen = false;
                self.lockouts.clear();
                if unfreeze.accepts_clock {
                    self.verdicts.meters().for_each(Meter::forget);
                }
            }
            _ => {}
        }
        Ok(())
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

    fn attempt(&mut self, attempt: Attempt, at: Timestamp) -> Checked {
        self.last_id = Some(attempt.change_id);
        self.found.changes += 1;
        let standing = self.tables.add_change(&attempt, at);
        if self.found.changes.is_multiple_of(64) {
            // A minute after a change expires, it could look unexpired only under a clock that was
            // set back. The gate denies writes under such a clock, so the change can only be
            // voided.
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
            ruling.verdict.decision == needs && self.verdicts.enforces(&ruling),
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

    fn confirmed(
        &mut self,
        Confirmed {
            change_id, ruling, ..
        }: &Confirmed,
        at: Timestamp,
    ) -> Checked {
        self.judge_again(ruling, at)?;
        require(
            self.verdicts.enforces(ruling),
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
        for meter in self.verdicts.meters() {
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
            self.verdicts.meters().for_each(|meter| meter.refund(id));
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
        self.verdicts.judge_again(ruling, at)
    }
}

/// Whether the gate could ever record this combination of result, delivery and `open`.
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
