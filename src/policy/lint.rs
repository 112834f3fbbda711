//! Rules that load, but do not do what their author probably meant.

use toml::Spanned;

use super::{
    Policy, Vocabulary,
    pattern::Pattern,
    rules::{Amount, Confirm, Limit, Table},
};
use crate::{
    base::{
        text::{quote, same_name, suggestion},
        toml_file::Finding,
    },
    model::Operation,
};

impl Policy {
    pub fn warnings(&self, vocabulary: &dyn Vocabulary) -> Vec<Finding> {
        let mut findings = Vec::new();
        // A path does not say which API it is for, so it may be for one that could not be opened.
        let is_unchecked = |pattern: &Pattern| {
            Self::is_unopened(vocabulary, pattern.as_str())
                || (pattern.is_route() && !vocabulary.unopened().is_empty())
        };
        for pattern in &self.rules.reads.deny {
            if !is_unchecked(pattern.get_ref())
                && !vocabulary
                    .reads()
                    .iter()
                    .any(|read| pattern.get_ref().could_match(read))
            {
                findings.push(Finding::new(
                    pattern.span(),
                    format!("{pattern} can never match: no read has such a name"),
                ));
            }
        }
        let targets = vocabulary.targets();
        for (pattern, table) in &self.rules.tools {
            let tools: Vec<&Operation> = vocabulary
                .writes()
                .iter()
                .filter(|write| pattern.get_ref().could_match(write))
                .collect();
            if tools.is_empty() && is_unchecked(pattern.get_ref()) {
                continue;
            } else if tools.is_empty() {
                findings.push(Finding::new(
                    pattern.span(),
                    format!("[tools.{pattern}] can never match: no known write fits it"),
                ));
                continue;
            }
            findings.extend(self.hidden(pattern, table, &tools));
            findings.extend(never_passes(pattern, table, &targets));
            for (name, limit) in &table.limits {
                if self.steps_add_up(name.get_ref(), limit, &tools) {
                    let message = format!(
                        "`{name}` has a limit on one step but no `budget` or `rate`, so many small steps can take it anywhere"
                    );
                    findings.push(Finding::new(name.span(), message));
                }
            }
        }
        findings.sort_by_key(|finding| finding.at.as_ref().map(|at| at.start));
        findings
    }

    /// Warns about a table that seems to loosen a stricter table. It has no effect, because the
    /// strictest rule always wins.
    fn hidden(
        &self,
        pattern: &Spanned<Pattern>,
        table: &Table,
        tools: &[&Operation],
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let others = self
            .rules
            .tables()
            .filter(|(other, _)| *other != pattern.get_ref() && !table.deny);
        for (other, stricter) in
            others.filter(|(other, _)| tools.iter().all(|tool| other.matches(tool)))
        {
            let hidden_by = format!(
                "is hidden by the stricter [tools.{other}], since every table that matches applies"
            );
            if stricter.deny {
                findings.push(Finding::new(
                    pattern.span(),
                    format!("[tools.{pattern}] {hidden_by}"),
                ));
            } else if stricter.confirm > table.confirm {
                findings.push(Finding::new(
                    pattern.span(),
                    format!("`confirm` in [tools.{pattern}] {hidden_by}"),
                ));
            }
            for (name, limit) in &table.limits {
                let key = stricter
                    .limits
                    .get(name)
                    .and_then(|tighter| looser_key(limit, tighter));
                findings.extend(key.map(|key| {
                    Finding::new(name.span(), format!("`{key}` of `{name}` {hidden_by}"))
                }));
            }
        }
        findings
    }

    fn steps_add_up(&self, name: &str, limit: &Limit, tools: &[&Operation]) -> bool {
        let allows_steps = [limit.max_delta, limit.max_increase, limit.max_decrease]
            .into_iter()
            .flatten()
            .any(|Amount(step)| step > 0.0);
        let counts = |table: &Table| {
            table.rate.is_some()
                || table.confirm == Some(Confirm::Person)
                || table
                    .limits
                    .get(name)
                    .is_some_and(|limit| limit.budget.is_some())
        };
        allows_steps
            && tools.iter().any(|tool| {
                !self
                    .tables_for(tool)
                    .any(|(_, table)| table.deny || counts(table))
            })
    }
}

fn looser_key(limit: &Limit, tighter: &Limit) -> Option<&'static str> {
    fn above<T: PartialOrd>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_some_and(|(a, b)| a > b)
    }
    let keys = [
        ("max", above(limit.max, tighter.max)),
        ("min", above(tighter.min, limit.min)),
        ("max_delta", above(limit.max_delta, tighter.max_delta)),
    ];
    keys.into_iter()
        .find_map(|(key, is_looser)| is_looser.then_some(key))
}

fn never_passes(pattern: &Spanned<Pattern>, table: &Table, targets: &[String]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for name in table.targets.iter().flatten() {
        if !targets.is_empty()
            && !targets
                .iter()
                .any(|target| same_name(target, name.get_ref()))
        {
            let hint = suggestion(name.get_ref(), targets.iter().map(String::as_str));
            findings.push(Finding::new(
                name.span(),
                format!(
                    "{} can never match: no target has that name{hint}",
                    quote(name.get_ref())
                ),
            ));
        }
    }
    let is_empty = [
        ("targets", table.targets.as_ref().map(Vec::is_empty)),
        ("hours", table.hours.as_ref().map(Vec::is_empty)),
    ];
    for (key, _) in is_empty
        .into_iter()
        .filter(|(_, is_empty)| *is_empty == Some(true))
    {
        findings.push(Finding::new(
            pattern.span(),
            format!("`{key}` is empty, so it can never match"),
        ));
    }
    for (name, limit) in &table.limits {
        if limit.allow.as_ref().is_some_and(Vec::is_empty) && !limit.optional {
            let message = format!(
                "`{name}` must be given and can never match; to forbid it, add `optional = true`"
            );
            findings.push(Finding::new(name.span(), message));
        }
    }
    findings
}
