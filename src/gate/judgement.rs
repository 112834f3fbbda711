//! Asking the policies, with what the log knows of the past.

use std::{collections::BTreeSet, sync::Arc};

use super::{Context, Planned, policies::InForce};
use crate::{
    audit::{Consulted, LogError, PolicyInForce, Ruling, Story, Tx, View},
    base::calendar::Timestamp,
    model::{Decision, Reason, Rule, Verdict},
    policy::{Case, Check, JUDGE_VERSION, Meter, Mode, Policy, Stops, Usage},
};

/// Proof that the policies have judged this plan, inside the transaction that is still open
/// (invariant 2).
pub(super) struct Judgement<'a> {
    planned: &'a Planned,
    ruling: Ruling,
}

impl<'a> Judgement<'a> {
    /// Judges the plan under every policy in force. A policy that is new or has changed is recorded
    /// in the log first.
    pub(super) fn reach(
        context: &Context,
        tx: &mut Tx,
        planned: &'a Planned,
        as_owner: bool,
    ) -> Result<Self, LogError> {
        let mut case = case_in(context, tx, planned, tx.now())?;
        case.stops.as_owner = as_owner;
        let (mut policies, mut verdicts) = (Vec::new(), Vec::new());
        for InForce { source, policy, .. } in context.in_force() {
            let hash = policy.hash().to_owned();
            if tx.last_policy_hash(source)?.as_ref() != Some(&hash) {
                let text = if tx.policy_text(&hash)?.is_none() {
                    Some(policy.text().to_owned())
                } else {
                    None
                };
                tx.append(PolicyInForce {
                    source: source.clone(),
                    hash: hash.clone(),
                    text,
                })?;
            }
            let usage = usage(tx, policy, &case)?;
            verdicts.push(policy.judge(&case, &usage));
            policies.push(Consulted {
                hash,
                source: source.clone(),
                usage,
            });
        }
        let verdict = verdicts
            .into_iter()
            .reduce(Verdict::and)
            .unwrap_or(Verdict {
                decision: Decision::Deny,
                reasons: Vec::new(),
            });
        Ok(Self {
            planned,
            ruling: Ruling {
                judge: JUDGE_VERSION,
                case,
                policies,
                verdict,
            },
        })
    }

    pub(super) fn planned(&self) -> &'a Planned {
        self.planned
    }

    pub(super) fn ruling(&self) -> &Ruling {
        &self.ruling
    }

    /// Why an approval no longer holds, if a figure is now materially worse than the one that the
    /// person was shown.
    pub(super) fn worse_than_approved(&self, context: &Context, story: &Story) -> Option<Reason> {
        let shown = story.approval.as_ref().and(story.attempt.ruling.as_ref())?;
        let worse = (context.policies()).find_map(|policy| {
            policy.worse_than_shown(&shown.case.state, &self.ruling.case.state)
        })?;
        let message = format!(
            "It has become worse since it was asked for, so the approval is void. Ask for it again. {worse}."
        );
        Some(Reason::new(Rule::Worse, message))
    }

    pub(super) fn decision(&self) -> Decision {
        self.ruling.verdict.decision
    }
}

/// One policy's judgement of a plan, rule by rule.
pub struct Explanation {
    pub checks: Vec<Check>,
    pub decision: Decision,
    pub mode: Mode,
}

impl Context<'_> {
    /// What each policy would say now. It records nothing, and leads to no permit.
    pub fn explain(&self, planned: &Planned) -> Result<Vec<Explanation>, LogError> {
        let now = self.now();
        let explain = |InForce { policy, .. }: &InForce| {
            let logged = self.read_log(|view| {
                let case = case_in(self, view, planned, now)?;
                Ok((usage(view, policy, &case)?, case))
            })?;
            let (usage, case) = match logged {
                Some(logged) => logged,
                None => (Usage::default(), case(self, planned, self.stops()?, now)),
            };
            Ok(Explanation {
                checks: policy.explain(&case, &usage),
                decision: policy.judge(&case, &usage).decision,
                mode: policy.mode(),
            })
        };
        self.in_force().iter().map(explain).collect()
    }
}

fn case(context: &Context, planned: &Planned, stops: Stops, now: Timestamp) -> Case {
    Case {
        at: now,
        time_of_day: Some(context.gate.zone().time_of_day(now)),
        effects: planned.effects.clone(),
        state: planned.state.clone(),
        doubts: planned.doubts.clone(),
        strains: planned.strains.clone(),
        stops,
    }
}

fn case_in(
    context: &Context,
    view: &View,
    planned: &Planned,
    now: Timestamp,
) -> Result<Case, LogError> {
    let mut stops = context.stops_in(view, now)?;
    for effect in &planned.effects {
        stops.locked_out |= view.is_locked_out(&effect.device, now)?;
    }
    Ok(case(context, planned, stops, now))
}

/// What the log says is spent of the counters that bear on a case.
fn usage(view: &View, policy: &Arc<Policy>, case: &Case) -> Result<Usage, LogError> {
    let Some(lookback) = policy.lookback(&case.effects) else {
        return Ok(Usage::default());
    };
    let mut meter = Meter::new(policy.clone());
    for device in case
        .effects
        .iter()
        .map(|effect| &effect.device)
        .collect::<BTreeSet<_>>()
    {
        view.spends(device, case.at - lookback)?
            .iter()
            .for_each(|spend| meter.spend(spend));
    }
    Ok(meter.usage(Some(&case.effects), case.at))
}
