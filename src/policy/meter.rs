//! The one counter of a policy's rates and budgets. The gate feeds it a device's recent past, and
//! `audit verify` and `policy replay` feed it a whole log as they read it.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use super::{Policy, Spend, Usage, usage::Counter};
use crate::{
    base::calendar::Timestamp,
    model::{ChangeId, DeviceId, Effect, Rule},
};

pub struct Meter {
    policy: Arc<Policy>,
    sums: HashMap<(DeviceId, Rule), SlidingSum>,
}

#[derive(Default)]
struct SlidingSum {
    /// Each cost with the time at which it stops counting, in that order.
    costs: VecDeque<(Timestamp, ChangeId, f64)>,
    total: f64,
}

impl SlidingSum {
    fn at(&mut self, now: Timestamp) -> f64 {
        while let Some((_, _, cost)) = self.costs.pop_front_if(|(until, ..)| *until <= now) {
            // Adding small costs to a huge one loses them to rounding, so the total is recomputed
            // when a large cost expires.
            self.total = if cost < self.total / 2.0 {
                self.total - cost
            } else {
                self.added_up()
            };
        }
        self.total
    }

    fn added_up(&self) -> f64 {
        self.costs
            .iter()
            .fold(0.0, |sum: f64, (.., cost)| (sum + cost).min(f64::MAX))
    }
}

impl Meter {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            sums: HashMap::new(),
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn spend(&mut self, Spend { change, at, debit }: &Spend) {
        let tables = self.policy.tables_for(&debit.operation);
        for counter in tables.flat_map(|(pattern, table)| Counter::all_of(pattern, table)) {
            let (cost, until) = (counter.cost(debit), *at + counter.per);
            let sum = self
                .sums
                .entry((debit.device.clone(), counter.rule))
                .or_default();
            // Drop the expired costs, so that memory does not grow with the length of the log.
            sum.at(*at);
            // Insert in order instead of appending, because the clock can step back a little.
            let place = sum.costs.partition_point(|(other, ..)| *other <= until);
            sum.costs.insert(place, (until, *change, cost));
            sum.total = (sum.total + cost).min(f64::MAX);
        }
    }

    pub fn refund(&mut self, change: ChangeId) {
        for sum in self.sums.values_mut() {
            sum.costs.retain(|(_, spender, _)| *spender != change);
            sum.total = sum.added_up();
        }
    }

    /// Discards all spending. This is for when the owner accepts a clock that was set back, after
    /// which the earlier time stamps cannot be trusted.
    pub fn forget(&mut self) {
        self.sums.clear();
    }

    /// What is spent now of the counters that bear on `effects`, or of all counters.
    pub fn usage(&mut self, effects: Option<&[Effect]>, now: Timestamp) -> Usage {
        let mut usage = Usage::default();
        let rules: Vec<Rule> = self
            .policy
            .counters(effects)
            .map(|(_, counter)| counter.rule)
            .collect();
        for ((device, rule), sum) in &mut self.sums {
            let is_asked =
                effects.is_none_or(|effects| effects.iter().any(|effect| effect.device == *device));
            let total = sum.at(now);
            if is_asked && rules.contains(rule) && !sum.costs.is_empty() {
                usage.add_amount(device, rule, total);
            }
        }
        usage
    }
}
