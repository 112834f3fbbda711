//! Gathers the judge's inputs from the log, and records the policy that it used.

use std::collections::BTreeSet;

use super::{Gate, Planned};
use crate::{
    audit::{Consulted, LogError, PolicyInForce, Ruling, Tx, View},
    base::calendar::Timestamp,
    model::{Decision, Effect, Verdict},
    policy::{Case, JUDGE_VERSION, Policy, Stops, Usage},
};

impl Gate<'_> {
    /// `view` is `None` while there is no log, and so nothing is spent or stopped.
    pub fn case(
        &self,
        view: Option<&View>,
        planned: &Planned,
        as_owner: bool,
        now: Timestamp,
    ) -> Result<Case, LogError> {
        let mut stops = self.stops(view, as_owner, now)?;
        for (view, effect) in view.iter().flat_map(|view| planned.effects.iter().map(move |effect| (view, effect))) {
            stops.locked_out |= view.is_locked_out(&effect.device, now)?;
        }
        Ok(Case {
            at: now,
            time_of_day: Some(self.zone.time_of_day(now)),
            effects: planned.effects.clone(),
            state: planned.state.clone(),
            doubts: planned.doubts.clone(),
            stops,
        })
    }

    pub fn stops(&self, view: Option<&View>, as_owner: bool, now: Timestamp) -> Result<Stops, LogError> {
        Ok(Stops {
            read_only: self.read_only,
            frozen: view.map(View::is_frozen).transpose()?.unwrap_or(false),
            clock_ran_backwards: view.map(|view| view.clock_ran_backwards(now)).transpose()?.unwrap_or(false),
            locked_out: false,
            as_owner,
        })
    }

    /// Judges inside the transaction that will hold the intent, so that no twin can spend in between.
    pub(super) fn rule(&self, tx: &mut Tx, planned: &Planned, as_owner: bool) -> Result<Ruling, LogError> {
        let case = self.case(Some(tx), planned, as_owner, tx.now())?;
        let mut policies = Vec::new();
        let mut verdicts = Vec::new();
        for in_force in &self.policies {
            let (policy, source) = (&in_force.policy, in_force.source.clone());
            let hash = policy.hash().to_owned();
            if tx.last_policy_hash(&source)?.as_ref() != Some(&hash) {
                let text = tx.policy_text(&hash)?.is_none().then(|| policy.text().to_owned());
                tx.append(PolicyInForce { source: source.clone(), hash: hash.clone(), text })?;
            }
            let usage = usage(tx, policy, &case.effects, case.at)?;
            verdicts.push(policy.judge(&case, &usage));
            policies.push(Consulted { hash, source, usage });
        }
        let verdict = verdicts
            .into_iter()
            .reduce(Verdict::and)
            .unwrap_or(Verdict { decision: Decision::Deny, reasons: Vec::new() });
        Ok(Ruling { judge: JUDGE_VERSION, case, policies, verdict })
    }
}

/// What the log says is spent of the counters that bear on `effects`.
pub fn usage(view: &View, policy: &Policy, effects: &[Effect], now: Timestamp) -> Result<Usage, LogError> {
    let Some(lookback) = policy.lookback(effects) else { return Ok(Usage::default()) };
    let mut history = Vec::new();
    for device in effects.iter().map(|effect| &effect.device).collect::<BTreeSet<_>>() {
        history.extend(view.spends(device, now - lookback)?);
    }
    Ok(policy.usage(Some(effects), &history, now))
}
