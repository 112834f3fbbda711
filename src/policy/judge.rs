//! The verdict on a change: every rule that applies is checked, and the strictest wins.

use serde::{Deserialize, Serialize};

use super::{
    Debit, Mode, Policy, Usage, limits,
    pattern::Pattern,
    rules::{Beyond, Confirm, Table},
    usage::Counter,
};
use crate::{
    base::{
        calendar::{TimeOfDay, Timestamp},
        text::{counted, list},
    },
    model::{Decision, Doubt, Effect, Reason, Rule, StateMove, Strain, Term, Verdict},
};

/// The judge's version, recorded with every verdict. Raise it whenever the same inputs could get
/// another decision or rule.
pub const JUDGE_VERSION: u32 = 3;
/// A verdict keeps no more reasons than this.
pub const MAX_REASONS: usize = 12;

/// All of the judge's input, apart from the policy and the usage of its rates and budgets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    pub at: Timestamp,
    /// In the household's zone. `None` only in a policy's examples.
    pub time_of_day: Option<TimeOfDay>,
    pub effects: Vec<Effect>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub state: Vec<StateMove>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strains: Vec<Strain>,
    #[serde(default)]
    pub stops: Stops,
}

/// The conditions that restrict writes whatever the policy's tables say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stops {
    /// `--read-only`, which overrides the policy's mode.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub locked_out: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub clock_ran_backwards: bool,
    /// The change was requested as the owner. A freeze does not stop such a change, so it always
    /// needs the passphrase.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_owner: bool,
}

/// The result of checking one rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub rule: Rule,
    /// `None` if the rule has no objection.
    pub demands: Option<Decision>,
    pub message: String,
}

#[derive(Clone, Copy)]
pub(super) enum Strength {
    Hard,
    Soft(Beyond),
}

#[derive(Default)]
pub(super) struct Checks(pub Vec<Check>);

impl Checks {
    pub fn demand(&mut self, rule: Rule, decision: Decision, message: impl Into<String>) {
        self.0.push(Check {
            rule,
            demands: Some(decision),
            message: message.into(),
        });
    }

    /// Records a limit, with the facts that it was checked against.
    pub fn limit(&mut self, rule: Rule, strength: Strength, passes: bool, facts: String) {
        let (demands, consequence) = match strength {
            _ if passes => (None, ""),
            Strength::Hard => (
                Some(Decision::Deny),
                " This is a hard limit that no approval passes; the owner can refit it with `interlock init` or edit the policy.",
            ),
            Strength::Soft(Beyond::Deny) => (Some(Decision::Deny), " The policy denies that."),
            Strength::Soft(Beyond::Person) => (Some(Decision::Person), " That needs a person."),
        };
        self.0.push(Check {
            rule,
            demands,
            message: format!("{facts}.{consequence}"),
        });
    }

    fn verdict(self) -> Verdict {
        let decision = self
            .0
            .iter()
            .filter_map(|check| check.demands)
            .max()
            .unwrap_or(Decision::Deny);
        let mut reasons = Vec::new();
        for check in self
            .0
            .into_iter()
            .filter(|check| check.demands == Some(decision))
        {
            let reason = Reason::new(check.rule, check.message);
            if reasons.len() < MAX_REASONS && !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        Verdict { decision, reasons }
    }
}

impl Policy {
    pub fn judge(&self, case: &Case, usage: &Usage) -> Verdict {
        self.checks(self.mode(), case, usage).verdict()
    }

    /// As [`Self::judge`], but returns the result of every rule instead of one verdict.
    pub fn explain(&self, case: &Case, usage: &Usage) -> Vec<Check> {
        self.checks(self.mode(), case, usage).0
    }

    /// Judges an example as if the mode were `enforce`, so that changing `mode` for a while does
    /// not make the policy's examples fail.
    pub(super) fn judge_example(&self, case: &Case) -> Verdict {
        self.checks(Mode::Enforce, case, &Usage::default())
            .verdict()
    }

    fn checks(&self, mode: Mode, case: &Case, usage: &Usage) -> Checks {
        let mut checks = Checks::default();
        case.stops.check(mode, &mut checks);
        if case.effects.is_empty() {
            checks.demand(
                Rule::NoTable,
                Decision::Deny,
                "The change does not say what it does.",
            );
        }
        // Each effect adds its cost to this copy, so that the effects of one change are counted
        // together.
        let mut usage = usage.clone();
        for effect in &case.effects {
            let terms = self.terms_for(&effect.operation);
            if !self
                .rules
                .tables()
                .any(|(pattern, _)| pattern.allows(&effect.operation))
            {
                checks.demand(
                    Rule::NoTable,
                    Decision::Deny,
                    self.no_table(&effect.operation),
                );
            }
            for (pattern, table) in self.tables_for(&effect.operation) {
                check_table(pattern, table, effect, terms, case.time_of_day, &mut checks);
                check_counters(pattern, table, effect, terms, &mut usage, &mut checks);
            }
        }
        let is_limited = |name: &String| {
            let mut tables = case
                .effects
                .iter()
                .flat_map(|effect| self.tables_for(&effect.operation));
            self.rules.limits.contains_key(name.as_str())
                || tables.any(|(_, table)| table.limits.contains_key(name.as_str()))
        };
        for Doubt { reason, .. } in case
            .doubts
            .iter()
            .filter(|doubt| doubt.limit.as_ref().is_none_or(is_limited))
        {
            checks.demand(reason.rule.clone(), Decision::Person, &reason.message);
        }
        self.check_state(&case.state, &mut checks);
        self.check_strains(&case.strains, &mut checks);
        checks
    }

    /// Why [`Self::could_allow`] said no.
    pub fn why_never(&self, operation: &crate::model::Operation) -> Reason {
        let mut tables = self.tables_for(operation);
        match tables.find(|(_, table)| table.deny || table.targets.is_some()) {
            _ if self.mode() == Mode::ReadOnly => Reason::new(Rule::Mode, READ_ONLY_MESSAGE),
            Some((pattern, table)) if table.deny => Reason::new(
                Rule::Table(format!("{pattern}.deny")),
                forbidden(&operation.tool, self.terms_for(operation)),
            ),
            Some((pattern, _)) => Reason::new(
                Rule::Table(format!("{pattern}.targets")),
                "The policy allows this on none of the configured targets.",
            ),
            None => Reason::new(Rule::NoTable, self.no_table(operation)),
        }
    }

    fn no_table(&self, operation: &crate::model::Operation) -> String {
        let tool = &operation.tool;
        if operation.sensitive {
            format!(
                "{tool} could widen the agent's own powers or run code, so no glob allows it: only a table that names it exactly."
            )
        } else {
            let act = act_of(tool, self.terms_for(operation));
            format!(
                "No table in the policy lets the agent {act}. The owner can add [tools.{tool}] to it."
            )
        }
    }
}

const READ_ONLY_MESSAGE: &str = "Interlock is in read-only mode. The owner can turn writes on with `interlock init`, or with a policy whose mode is \"enforce\".";

/// What a tool does, such as "add a charging window".
fn act_of(tool: &str, terms: &[Term]) -> String {
    match Term::among(terms, tool) {
        term if term.is_worded() => term.label,
        _ => format!("call {tool}"),
    }
}

fn forbidden(tool: &str, terms: &[Term]) -> String {
    let act = act_of(tool, terms);
    format!("The policy forbids the agent to {act}. Only the owner can change that, by editing it.")
}

impl Stops {
    /// The first stop that denies every write, if any does.
    pub fn denial(self) -> Option<Reason> {
        let mut checks = Checks::default();
        self.check(Mode::Enforce, &mut checks);
        let denial = checks
            .0
            .into_iter()
            .find(|check| check.demands == Some(Decision::Deny));
        denial.map(|check| Reason::new(check.rule, check.message))
    }

    fn check(self, mode: Mode, checks: &mut Checks) {
        if self.read_only {
            checks.demand(
                Rule::Mode,
                Decision::Deny,
                "Interlock was started read-only (--read-only or INTERLOCK_READ_ONLY).",
            );
        } else if mode == Mode::ReadOnly {
            checks.demand(Rule::Mode, Decision::Deny, READ_ONLY_MESSAGE);
        }
        if self.clock_ran_backwards {
            let message = "This machine's clock is behind the last entry in the log, so no time limit can be trusted. \
                The owner can correct the clock or, if it is right now, accept it with `interlock unfreeze`.";
            checks.demand(Rule::Clock, Decision::Deny, message);
        }
        if self.as_owner {
            checks.demand(
                Rule::Owner,
                Decision::Person,
                "The owner's own change needs the passphrase.",
            );
        } else if self.frozen {
            checks.demand(
                Rule::Freeze,
                Decision::Deny,
                "The owner has frozen all writes. Only `interlock unfreeze` lifts that.",
            );
        }
        if self.locked_out {
            let message = "Many calls on this target were denied in a short time, so every write to it needs a person \
                for a day, or until the owner runs `interlock unfreeze`.";
            checks.demand(Rule::Lockout, Decision::Person, message);
        }
    }
}

fn check_table(
    pattern: &Pattern,
    table: &Table,
    effect: &Effect,
    terms: &[Term],
    now: Option<TimeOfDay>,
    checks: &mut Checks,
) {
    let rule = |key: &str| Rule::Table(format!("{pattern}.{key}"));
    let tool = &effect.operation.tool;
    match table.confirm {
        _ if table.deny => checks.demand(rule("deny"), Decision::Deny, forbidden(tool, terms)),
        Some(Confirm::None) => checks.demand(
            rule("confirm"),
            Decision::None,
            "This needs no confirmation.",
        ),
        Some(Confirm::Token) => checks.demand(
            rule("confirm"),
            Decision::Token,
            "This takes two steps: a preview, then confirm_change.",
        ),
        Some(Confirm::Person) => checks.demand(
            rule("confirm"),
            Decision::Person,
            format!(
                "The agent may {} only with a person's approval.",
                act_of(tool, terms)
            ),
        ),
        None => checks.demand(
            rule("confirm"),
            Decision::Deny,
            "The table does not say how to confirm.",
        ),
    }
    if let (Some(targets), Some(target)) = (&table.targets, &effect.target) {
        let facts = format!(
            "The change lands on {target}; the policy allows it only on {}",
            list(targets)
        );
        checks.limit(rule("targets"), Strength::Hard, table.covers(target), facts);
    }
    if let (Some(hours), Some(now)) = (&table.hours, now) {
        let facts = format!(
            "It is {now}; the policy allows this only during {}",
            list(hours)
        );
        checks.limit(
            rule("hours"),
            Strength::Soft(table.beyond),
            hours.iter().any(|window| window.contains(now)),
            facts,
        );
    }
    for (name, limit) in &table.limits {
        let name = name.get_ref();
        limits::check_value(
            &format!("{pattern}.limits.{name}"),
            &Term::among(terms, name),
            limit,
            table.beyond,
            effect,
            checks,
        );
    }
}

fn check_counters(
    pattern: &Pattern,
    table: &Table,
    effect: &Effect,
    terms: &[Term],
    usage: &mut Usage,
    checks: &mut Checks,
) {
    for counter in Counter::all_of(pattern, table) {
        let debit = Debit::of(effect);
        let (used, cost) = (usage.of(&debit.device, &counter.rule), counter.cost(&debit));
        let (allowed, per) = (counter.allowed, counter.per);
        let facts = match counter.value.map(|name| Term::among(terms, name)) {
            None => format!(
                "With this, the agent would have made {} of this kind in {per}; the policy allows {allowed}",
                counted(used + cost, "change")
            ),
            Some(term) => format!(
                "With this, the agent's changes to {} would add up to {} in {per}; the policy allows {}",
                term.label,
                term.number(used + cost),
                term.number(allowed)
            ),
        };
        checks.limit(
            counter.rule.clone(),
            Strength::Soft(table.beyond),
            cost == 0.0 || used + cost <= allowed,
            facts,
        );
        usage.add(&counter, &debit);
    }
}
