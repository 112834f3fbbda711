//! What changes cost, and how much of each `rate` and `budget` is spent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Policy, pattern::Pattern, rules::Table, values};
use crate::{
    base::calendar::{Span, Timestamp},
    model::{ChangeId, Derived, DeviceId, Effect, Operation, Rule},
};

/// What one effect costs. It names no table, so editing the policy does not reset any counter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Debit {
    pub operation: Operation,
    pub device: DeviceId,
    pub times: u32,
    /// How far each number moves; with no current value, the number itself.
    pub amounts: BTreeMap<String, f64>,
    /// Where each number that is lowered starts from.
    #[serde(
        default,
        rename = "loweredFrom",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub lowered_from: BTreeMap<String, f64>,
}

impl Debit {
    pub fn of(effect: &Effect) -> Self {
        let times = effect
            .multiplier
            .as_ref()
            .map_or(1, |multiplier| multiplier.times.max(1));
        let is_count = |name: &str| {
            effect
                .multiplier
                .iter()
                .flat_map(|m| &m.names)
                .any(|count| count.eq_ignore_ascii_case(name))
        };
        let mut amounts = BTreeMap::<String, f64>::new();
        for (name, number) in values::numbers(&effect.values) {
            let from = |current: f64| (number - current).abs();
            let other = values::current_number(&effect.or_current, &name).map_or(0.0, from);
            let step =
                from(values::current_number(&effect.current, &name).unwrap_or(0.0)).max(other);
            let amount = if is_count(&name) {
                step
            } else {
                step * f64::from(times)
            };
            let total = amounts.entry(name).or_default();
            *total = (*total + amount).min(f64::MAX);
        }
        for (name, Derived { value, current, .. }) in &effect.derived {
            if let Some(number) = value.as_f64() {
                let amount = amounts.entry(name.to_ascii_lowercase()).or_default();
                *amount = amount.max((number - current.unwrap_or(0.0)).abs());
            }
        }
        let start = |name: &String| Some((name.clone(), lowered_from(effect, name)?));
        Self {
            lowered_from: amounts.keys().filter_map(start).collect(),
            operation: effect.operation.clone(),
            device: effect.device.clone(),
            times,
            amounts,
        }
    }
}

/// The present value of `name`, if the effect surely lowers it and that is safer.
pub(super) fn lowered_from(effect: &Effect, name: &str) -> Option<f64> {
    effect
        .safer_if_lower
        .iter()
        .find(|safer| safer.eq_ignore_ascii_case(name))?;
    let [number, current, other] = [&effect.values, &effect.current, &effect.or_current]
        .map(|args| values::current_number(args, name));
    let from = current?.min(other.unwrap_or(f64::INFINITY));
    (number? < from).then_some(from)
}

#[derive(Clone, Debug)]
pub struct Spend {
    pub change: ChangeId,
    pub at: Timestamp,
    pub debit: Debit,
}

/// What is spent, by device and then by rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage(BTreeMap<DeviceId, BTreeMap<Rule, f64>>);

impl Usage {
    pub fn of(&self, device: &DeviceId, rule: &Rule) -> f64 {
        self.0
            .get(device)
            .and_then(|rules| rules.get(rule))
            .copied()
            .unwrap_or(0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first rule for which `self` records less usage than `other`, ignoring rounding errors.
    pub fn understates<'a>(&self, other: &'a Self) -> Option<&'a Rule> {
        let mut all = other
            .0
            .iter()
            .flat_map(|(device, rules)| rules.iter().map(move |(rule, used)| (device, rule, used)));
        all.find(|(device, rule, used)| self.of(device, rule) < **used * (1.0 - 1e-6) - 1e-6)
            .map(|(_, rule, _)| rule)
    }

    pub(super) fn add(&mut self, counter: &Counter, debit: &Debit) {
        self.add_amount(&debit.device, &counter.rule, counter.cost(debit));
    }

    pub(super) fn add_amount(&mut self, device: &DeviceId, rule: &Rule, amount: f64) {
        let used = self
            .0
            .entry(device.clone())
            .or_default()
            .entry(rule.clone())
            .or_default();
        *used = (*used + amount).min(f64::MAX);
    }
}

/// A table's `rate`, or one of its `budget`s.
pub(super) struct Counter<'a> {
    pub rule: Rule,
    /// The name of the value that a budget adds up. `None` for a rate, which counts changes.
    pub value: Option<&'a str>,
    pub allowed: f64,
    pub per: Span,
    /// The value's hard maximum. Coming down to it is free.
    maximum: Option<f64>,
}

impl<'a> Counter<'a> {
    pub fn all_of(pattern: &Pattern, table: &'a Table) -> Vec<Self> {
        let rate = table.rate.map(|rate| Self {
            rule: Rule::Table(format!("{pattern}.rate")),
            value: None,
            allowed: rate.max.into(),
            per: rate.per,
            maximum: None,
        });
        let budgets = table.limits.iter().filter_map(|(name, limit)| {
            let (name, budget) = (name.get_ref().as_str(), limit.budget?);
            Some(Self {
                rule: Rule::Table(format!("{pattern}.limits.{name}.budget")),
                value: Some(name),
                allowed: budget.amount.0,
                per: budget.per,
                maximum: limit.max.map(|max| max.0),
            })
        });
        rate.into_iter().chain(budgets).collect()
    }

    pub fn cost(&self, debit: &Debit) -> f64 {
        let Some(name) = self.value.map(str::to_ascii_lowercase) else {
            return debit.times.into();
        };
        let above = (debit.lowered_from.get(&name).zip(self.maximum))
            .map_or(0.0, |(from, max)| (from - max).max(0.0));
        (debit.amounts.get(&name).copied().unwrap_or(0.0) - above).max(0.0)
    }
}

impl Policy {
    /// How much history a [`super::Meter`] needs for these effects; `None` if it needs none.
    pub fn lookback(&self, effects: &[Effect]) -> Option<Span> {
        self.counters(Some(effects))
            .map(|(_, counter)| counter.per)
            .max()
    }

    /// The longest period of any counter.
    pub fn longest_lookback(&self) -> Option<Span> {
        self.counters(None).map(|(_, counter)| counter.per).max()
    }

    pub(super) fn counters<'a>(
        &'a self,
        effects: Option<&'a [Effect]>,
    ) -> impl Iterator<Item = (&'a Pattern, Counter<'a>)> {
        (self.rules.tables())
            .filter(move |(pattern, _)| {
                effects.is_none_or(|effects| {
                    effects
                        .iter()
                        .any(|effect| pattern.matches(&effect.operation))
                })
            })
            .flat_map(|(pattern, table)| {
                Counter::all_of(pattern, table)
                    .into_iter()
                    .map(move |counter| (pattern, counter))
            })
    }
}
