//! Keeps count of one policy's rates and budgets while a log is read from start to end.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::{Debit, Policy, Usage};
use crate::{
    base::calendar::Timestamp,
    model::{ChangeId, Effect},
};

/// Gives what [`Policy::usage`] would, without adding up the whole window each time.
pub struct Meter {
    pub policy: Policy,
    /// By device and rule.
    windows: HashMap<(String, String), SlidingSum>,
}

#[derive(Default)]
struct SlidingSum {
    /// Each cost with the time at which it stops counting.
    costs: VecDeque<(Timestamp, ChangeId, f64)>,
    total: f64,
}

impl SlidingSum {
    fn slide(&mut self, now: Timestamp) -> f64 {
        while let Some((_, _, cost)) = self.costs.pop_front_if(|(until, ..)| *until <= now) {
            self.total = if self.costs.is_empty() { 0.0 } else { self.total - cost };
        }
        self.total
    }
}

impl Meter {
    pub fn new(policy: Policy) -> Self {
        Self { policy, windows: HashMap::new() }
    }

    pub fn spend(&mut self, change: ChangeId, charge: &Debit, at: Timestamp) {
        for (_, counter) in self.policy.counters(None).filter(|(pattern, _)| pattern.matches(&charge.operation)) {
            let cost = counter.cost(charge);
            let window = self.windows.entry((charge.device.clone(), counter.rule)).or_default();
            window.slide(at);
            // A clock that steps back a little puts costs out of order.
            let place = window.costs.partition_point(|(until, ..)| *until <= at + counter.per);
            window.costs.insert(place, (at + counter.per, change, cost));
            window.total += cost;
        }
    }

    pub fn refund(&mut self, change: ChangeId) {
        for window in self.windows.values_mut() {
            window.costs.retain(|(_, spender, _)| *spender != change);
            window.total = window.costs.iter().map(|(.., cost)| cost).sum();
        }
    }

    /// For when the clock is put right, and what came before can no longer be placed in time.
    pub fn forget(&mut self) {
        self.windows.clear();
    }

    pub fn usage(&mut self, effects: &[Effect], now: Timestamp) -> Usage {
        let mut usage = Usage::default();
        for (_, counter) in self.policy.counters(Some(effects)) {
            for device in effects.iter().map(|effect| &effect.device).collect::<BTreeSet<_>>() {
                if let Some(window) = self.windows.get_mut(&(device.clone(), counter.rule.clone())) {
                    usage.add_amount(device, &counter.rule, window.slide(now));
                }
            }
        }
        usage
    }
}
