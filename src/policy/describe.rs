//! The policy in plain words, for `get_policy` and `interlock policy show`.

use serde::Serialize;

use super::{
    Policy, Usage,
    rules::{Amount, Beyond, Finite, Limit, Table},
};
use crate::{
    base::{
        calendar::Span,
        text::{counted, list},
    },
    model::{Decision, DeviceId, Operation, Rule, Term, schema::same_value},
};

/// What one table, or all the tables for one tool, let an agent do.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub confirm: Decision,
    /// Conditions that hold for everyone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub always: Vec<String>,
    /// Conditions on what the agent does alone; a person can approve more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_a_person: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Remaining {
    pub rule: Rule,
    pub allowed: f64,
    pub used: f64,
    pub left: f64,
    pub per: Span,
}

impl Allowance {
    fn new(confirm: Decision) -> Self {
        Self {
            confirm,
            always: Vec::new(),
            without_a_person: Vec::new(),
        }
    }

    fn soft(&mut self, beyond: Beyond) -> &mut Vec<String> {
        match beyond {
            Beyond::Deny => &mut self.always,
            Beyond::Person => &mut self.without_a_person,
        }
    }

    fn add_table(&mut self, table: &Table, terms: &[Term]) {
        let confirm = if table.deny {
            Decision::Deny
        } else {
            table.confirm.map_or(Decision::Deny, Decision::from)
        };
        self.confirm = self.confirm.max(confirm).max(table.least_decision());
        self.always.extend(
            table
                .targets
                .as_ref()
                .map(|targets| format!("only on {}", list(targets))),
        );
        let soft = self.soft(table.beyond);
        soft.extend(
            table
                .hours
                .as_ref()
                .map(|hours| format!("only during {}", list(hours))),
        );
        soft.extend(table.rate.map(|rate| {
            format!(
                "at most {} in any {}",
                counted(rate.max, "change"),
                rate.per
            )
        }));
        for (name, limit) in &table.limits {
            self.add_limit(&Term::among(terms, name.get_ref()), limit, table.beyond);
        }
    }

    fn add_limit(&mut self, term: &Term, limit: &Limit, beyond: Beyond) {
        let name = &term.label;
        let choices = |choices: &Vec<serde_json::Value>| match choices.as_slice() {
            [] if term.is_worded() => format!("{name} is left as it is"),
            [] => format!("{name} is left out"),
            [only] if term.is_worded() => format!("it sets {name} to {}", term.value(only)),
            [only] => format!("{name} is {only}"),
            _ => format!(
                "{name} is one of {}",
                list(choices.iter().map(|each| term.value(each)))
            ),
        };
        let given = |range: String| match limit.optional {
            true => format!("{range}, if there is one"),
            false => range,
        };
        self.always
            .extend(range(term, limit.min, limit.max).map(given));
        self.always.extend(limit.allow.as_ref().map(choices));
        let soft = self.soft(beyond);
        soft.extend(range(term, limit.floor, limit.ceiling).map(given));
        soft.extend(limit.alone.as_ref().map(choices));
        soft.extend(
            limit
                .within
                .as_ref()
                .map(|within| format!("{name} lies within {}", list(within))),
        );
        for (step, verb) in [
            (limit.max_delta, "move"),
            (limit.max_increase, "rise"),
            (limit.max_decrease, "fall"),
        ] {
            soft.extend(step.map(|step| match step.0 {
                0.0 => format!("{name} does not {verb}"),
                step => format!("{name} {verb}s by at most {} a step", term.number(step)),
            }));
        }
        soft.extend(limit.budget.map(|budget| {
            format!(
                "changes to {name} add up to at most {} in any {}",
                term.number(budget.amount.0),
                budget.per
            )
        }));
    }
}

fn range(term: &Term, low: Option<Finite>, high: Option<Finite>) -> Option<String> {
    let name = &term.label;
    match [low, high].map(|bound| bound.map(|bound| term.number(bound.0))) {
        [Some(low), Some(high)] => Some(format!("{name} is from {low} to {high}")),
        [Some(low), None] => Some(format!("{name} is at least {low}")),
        [None, Some(high)] => Some(format!("{name} is at most {high}")),
        [None, None] => None,
    }
}

impl Table {
    /// What every call needs, where the table's limits leave no call inside them.
    fn least_decision(&self) -> Decision {
        let is_empty =
            |choices: &Option<Vec<serde_json::Value>>| choices.as_ref().is_some_and(Vec::is_empty);
        let required = || self.limits.values().filter(|limit| !limit.optional);
        let cannot_move = |limit: &Limit| {
            let is_zero = |step: Option<Amount>| step == Some(Amount(0.0));
            limit.max.is_none()
                && (is_zero(limit.max_delta)
                    || (is_zero(limit.max_increase) && is_zero(limit.max_decrease)))
        };
        let is_shut = self.rate.is_some_and(|rate| rate.max == 0)
            || self.hours.as_ref().is_some_and(Vec::is_empty)
            || required().any(|limit| {
                is_empty(&limit.alone)
                    || limit.within.as_ref().is_some_and(Vec::is_empty)
                    || cannot_move(limit)
            });
        match self.beyond {
            _ if required().any(|limit| is_empty(&limit.allow)) => Decision::Deny,
            Beyond::Deny if is_shut => Decision::Deny,
            Beyond::Person if is_shut => Decision::Person,
            _ => Decision::None,
        }
    }
}

impl Policy {
    pub fn allowance(&self, operation: &Operation, targets: &[String]) -> Allowance {
        if !self.could_allow(operation, targets) {
            return Allowance::new(Decision::Deny);
        }
        let mut allowance = Allowance::new(Decision::None);
        self.tables_for(operation)
            .for_each(|(_, table)| allowance.add_table(table, self.terms_for(operation)));
        allowance
    }

    /// Whether the lists of allowed values let the agent choose `value` alone.
    pub fn allows_alone(
        &self,
        operation: &Operation,
        name: &str,
        value: &serde_json::Value,
    ) -> bool {
        let limits = self
            .tables_for(operation)
            .filter_map(|(_, table)| table.limits.get(name));
        let mut lists = limits.flat_map(|limit| limit.allow.iter().chain(&limit.alone));
        lists.all(|choices| choices.iter().any(|choice| same_value(choice, value)))
    }

    /// An allowance for each table that matches one of `operations`. It is grouped by table because
    /// an API has too many tools to list one by one.
    pub fn allowances_by_table(&self, operations: &[Operation]) -> Vec<(String, Allowance)> {
        let tables = self.rules.tables().filter(|(pattern, _)| {
            operations
                .iter()
                .any(|operation| pattern.could_match(operation))
        });
        tables
            .map(|(pattern, table)| {
                let mut allowance = Allowance::new(Decision::None);
                allowance.add_table(table, &[]);
                let except = if table.except.is_empty() {
                    String::new()
                } else {
                    format!(
                        " except {}",
                        list(table.except.iter().map(|each| each.get_ref().as_str()))
                    )
                };
                (format!("{}{except}", pattern.as_str()), allowance)
            })
            .collect()
    }

    /// The top-level `[limits]`, which hold whichever tool moves the value.
    pub fn state_allowance(&self) -> Allowance {
        let mut allowance = Allowance::new(Decision::None);
        for (name, limit) in &self.rules.limits {
            let term = Term::among(&self.terms, name.get_ref());
            allowance.always.extend(range(&term, limit.min, limit.max));
            allowance
                .soft(limit.beyond)
                .extend(range(&term, limit.floor, limit.ceiling));
        }
        allowance
    }

    /// The targets that the tables name; if they name none, a stand-in for any.
    pub fn named_targets(&self) -> Vec<String> {
        let named = self
            .rules
            .tables()
            .flat_map(|(_, table)| table.targets.iter().flatten())
            .map(|name| name.get_ref().clone());
        let named: std::collections::BTreeSet<String> = named.collect();
        if named.is_empty() {
            vec!["any charger".into()]
        } else {
            named.into_iter().collect()
        }
    }

    pub fn denied_reads(&self) -> Vec<&str> {
        self.rules
            .reads
            .deny
            .iter()
            .map(|pattern| pattern.get_ref().as_str())
            .collect()
    }

    /// What is left on one device of each `rate` and `budget` that counts one of `operations`.
    pub fn remaining(
        &self,
        usage: &Usage,
        device: &DeviceId,
        operations: &[Operation],
    ) -> Vec<Remaining> {
        (self.counters(None))
            .filter(|(pattern, _)| {
                operations
                    .iter()
                    .any(|operation| pattern.could_match(operation))
            })
            .map(|(_, counter)| {
                let used = usage.of(device, &counter.rule);
                Remaining {
                    left: (counter.allowed - used).max(0.0),
                    rule: counter.rule,
                    allowed: counter.allowed,
                    used,
                    per: counter.per,
                }
            })
            .collect()
    }

    /// The hard minimum and maximum of one value, for charts.
    pub fn hard_bounds(&self, operation: &Operation, name: &str) -> (Option<f64>, Option<f64>) {
        let limits = || {
            self.tables_for(operation)
                .filter_map(|(_, table)| table.limits.get(name))
        };
        (
            limits()
                .filter_map(|limit| Some(limit.min?.0))
                .reduce(f64::max),
            limits()
                .filter_map(|limit| Some(limit.max?.0))
                .reduce(f64::min),
        )
    }

    pub fn state_maximum(&self, name: &str) -> Option<f64> {
        Some(self.rules.limits.get(name)?.max?.0)
    }

    /// The highest lower bound and the lowest upper bound of a state value, hard or soft.
    pub fn state_range(&self, name: &str) -> (Option<f64>, Option<f64>) {
        let Some(limit) = self.rules.limits.get(name) else {
            return (None, None);
        };
        let numbers =
            |bounds: [Option<Finite>; 2]| bounds.into_iter().flatten().map(|bound| bound.0);
        (
            numbers([limit.min, limit.floor]).reduce(f64::max),
            numbers([limit.max, limit.ceiling]).reduce(f64::min),
        )
    }

    /// Each `within` that a tool's window must lie in.
    pub fn window_ranges(&self, operation: &Operation) -> Vec<Vec<crate::base::calendar::Window>> {
        self.tables_for(operation)
            .filter_map(|(_, table)| table.limits.get("window")?.within.clone())
            .collect()
    }
}
