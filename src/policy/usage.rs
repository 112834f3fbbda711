//! What changes cost, and how much of each `rate` and `budget` is spent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Policy, pattern::Pattern, rules::Table, values};
use crate::{
    base::calendar::{Span, Timestamp},
    model::{Effect, Operation},
};

/// What one effect costs. It names no table, so editing the policy does not reset any counter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Debit {
    pub operation: Operation,
    pub device: String,
    pub times: u32,
    /// How far each number moves; with no current value, the number itself.
    pub amounts: BTreeMap<String, f64>,
}

impl Debit {
    pub fn of(effect: &Effect) -> Self {
        let times = effect.multiplier.as_ref().map_or(1, |multiplier| multiplier.times.max(1));
        let is_count =
            |name: &str| effect.multiplier.iter().flat_map(|m| &m.names).any(|count| count.eq_ignore_ascii_case(name));
        let mut amounts = BTreeMap::<String, f64>::new();
        for (name, number) in values::numbers(&effect.values) {
            let step = (number - values::current_number(&effect.current, &name).unwrap_or(0.0)).abs();
            let amount = if is_count(&name) { step } else { step * f64::from(times) };
            let total = amounts.entry(name).or_default();
            *total = (*total + amount).min(f64::MAX);
        }
        Self { operation: effect.operation.clone(), device: effect.device.clone(), times, amounts }
    }
}

#[derive(Clone, Debug)]
pub struct Spend {
    pub at: Timestamp,
    pub charge: Debit,
}

/// What is spent, by device and then by rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage(BTreeMap<String, BTreeMap<String, f64>>);

impl Usage {
    pub fn of(&self, device: &str, rule: &str) -> f64 {
        self.0.get(device).and_then(|rules| rules.get(rule)).copied().unwrap_or(0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first rule for which this says less than `other`, beyond rounding.
    pub fn understates<'a>(&self, other: &'a Self) -> Option<&'a str> {
        let mut all =
            other.0.iter().flat_map(|(device, rules)| rules.iter().map(move |(rule, used)| (device, rule, used)));
        all.find(|(device, rule, used)| self.of(device, rule) < **used * (1.0 - 1e-6) - 1e-6)
            .map(|(_, rule, _)| rule.as_str())
    }

    pub(super) fn add(&mut self, counter: &Counter, charge: &Debit) {
        self.add_amount(&charge.device, &counter.rule, counter.cost(charge));
    }

    pub(super) fn add_amount(&mut self, device: &str, rule: &str, amount: f64) {
        let used = self.0.entry(device.into()).or_default().entry(rule.into()).or_default();
        *used = (*used + amount).min(f64::MAX);
    }
}

/// A table's `rate`, or one of its `budget`s.
pub(super) struct Counter<'a> {
    pub rule: String,
    /// The value that a budget adds up; a rate counts changes.
    pub value: Option<&'a str>,
    pub allowed: f64,
    pub per: Span,
}

impl<'a> Counter<'a> {
    pub fn all_of(pattern: &Pattern, table: &'a Table) -> Vec<Self> {
        let rate = table.rate.map(|rate| Self {
            rule: format!("tools.{pattern}.rate"),
            value: None,
            allowed: rate.max.into(),
            per: rate.per,
        });
        let budgets = table.limits.iter().filter_map(|(name, limit)| {
            let (name, budget) = (name.get_ref().as_str(), limit.budget?);
            Some(Self {
                rule: format!("tools.{pattern}.limits.{name}.budget"),
                value: Some(name),
                allowed: budget.amount.0,
                per: budget.per,
            })
        });
        rate.into_iter().chain(budgets).collect()
    }

    pub fn cost(&self, charge: &Debit) -> f64 {
        match self.value {
            None => charge.times.into(),
            Some(name) => charge.amounts.get(&name.to_ascii_lowercase()).copied().unwrap_or(0.0),
        }
    }
}

impl Policy {
    /// How much history [`Self::usage`] needs for these effects; `None` if it needs none.
    pub fn lookback(&self, effects: &[Effect]) -> Option<Span> {
        self.counters(Some(effects)).map(|(_, counter)| counter.per).max()
    }

    /// The longest period of any counter.
    pub fn longest_lookback(&self) -> Option<Span> {
        self.counters(None).map(|(_, counter)| counter.per).max()
    }

    /// What `history` has spent of the counters that bear on `effects`, or of all counters.
    pub fn usage(&self, effects: Option<&[Effect]>, history: &[Spend], now: Timestamp) -> Usage {
        let mut usage = Usage::default();
        for (pattern, counter) in self.counters(effects) {
            let since = now - counter.per;
            for spend in history.iter().filter(|spend| spend.at > since && pattern.matches(&spend.charge.operation)) {
                usage.add(&counter, &spend.charge);
            }
        }
        usage
    }

    pub(super) fn counters<'a>(
        &'a self,
        effects: Option<&'a [Effect]>,
    ) -> impl Iterator<Item = (&'a Pattern, Counter<'a>)> {
        (self.rules.tables())
            .filter(move |(pattern, _)| {
                effects.is_none_or(|effects| effects.iter().any(|effect| pattern.matches(&effect.operation)))
            })
            .flat_map(|(pattern, table)| {
                Counter::all_of(pattern, table).into_iter().map(move |counter| (pattern, counter))
            })
    }
}
