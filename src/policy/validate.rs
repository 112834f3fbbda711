//! Mistakes that stop a policy from loading.

use serde_json::Value;
use toml::Spanned;

use super::{
    Policy, Vocabulary,
    pattern::Pattern,
    rules::{Finite, Limit, Rules, Table},
};
use crate::{
    base::{
        text::{clean, list, suggestion},
        toml_file::Finding,
    },
    model::{Operation, tool::ValueKind},
};

pub fn errors(rules: &Rules, vocabulary: &dyn Vocabulary) -> Vec<Finding> {
    let mut findings = Vec::new();
    let (reads, writes) = (vocabulary.reads(), vocabulary.writes());
    let can_be_checked =
        |pattern: &Spanned<Pattern>| !Policy::is_unopened(vocabulary, pattern.get_ref().as_str());
    for pattern in rules
        .reads
        .deny
        .iter()
        .filter(|pattern| can_be_checked(pattern))
    {
        findings.extend(unknown_tool(
            pattern,
            reads,
            writes,
            "is a write; to forbid it, give it a table with `deny = true`",
        ));
    }
    for (pattern, table) in &rules.tools {
        match unknown_tool(
            pattern,
            writes,
            reads,
            "is not a write; reads are allowed unless they are in `[reads] deny`",
        ) {
            Some(finding) if can_be_checked(pattern) => findings.push(finding),
            _ => findings.extend(table_errors(pattern, table, vocabulary)),
        }
    }
    for (name, limit) in &rules.limits {
        let known = vocabulary.state_values();
        let error = if !known.contains(&name.get_ref().as_str()) {
            Some(unknown_value(
                name.get_ref(),
                "`[limits]` can guard",
                known.iter().copied(),
            ))
        } else if limit
            .min
            .or(limit.max)
            .or(limit.floor)
            .or(limit.ceiling)
            .is_none()
        {
            Some(format!(
                "the limit on `{name}` is empty; give it a min, max, floor or ceiling"
            ))
        } else {
            crossed_bounds(limit.min, limit.max, limit.floor, limit.ceiling)
        };
        findings.extend(error.map(|message| Finding::new(name.span(), message)));
    }
    if let Some(via) = rules
        .approval
        .via
        .as_ref()
        .filter(|via| via.get_ref().is_empty())
    {
        findings.push(Finding::new(
            via.span(),
            "`via` is empty, so nobody could approve; name a channel such as \"terminal\"",
        ));
    }
    findings
}

/// Reports an exact tool name that is not in `known`. A glob or a route may match nothing, because
/// an API's tools come and go.
fn unknown_tool(
    pattern: &Spanned<Pattern>,
    known: &[Operation],
    others: &[Operation],
    misplaced: &str,
) -> Option<Finding> {
    let name = pattern.get_ref().as_str();
    let is_in =
        |operations: &[Operation]| operations.iter().any(|operation| operation.tool == name);
    if !pattern.get_ref().is_exact() || pattern.get_ref().is_route() || is_in(known) {
        return None;
    }
    let message = if is_in(others) {
        format!("`{name}` {misplaced}")
    } else {
        format!(
            "unknown tool `{}`{}",
            clean(name, 80),
            suggestion(name, known.iter().map(|operation| operation.tool.as_str()))
        )
    };
    Some(Finding::new(pattern.span(), message))
}

fn table_errors(
    pattern: &Spanned<Pattern>,
    table: &Table,
    vocabulary: &dyn Vocabulary,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if table.confirm.is_none() && !table.deny {
        let message = format!(
            "[tools.{pattern}] needs `confirm` (\"none\", \"token\" or \"person\"), or `deny = true`"
        );
        findings.push(Finding::new(pattern.span(), message));
    }
    findings.extend(
        table
            .except
            .iter()
            .filter(|exception| !Policy::is_unopened(vocabulary, exception.get_ref().as_str()))
            .filter_map(|exception| {
                unknown_tool(
                    exception,
                    vocabulary.writes(),
                    vocabulary.reads(),
                    "is not a write",
                )
            }),
    );
    for (name, limit) in &table.limits {
        let tools = vocabulary
            .writes()
            .iter()
            .filter(|operation| pattern.get_ref().could_match(operation));
        let mut lookups = tools.map(|operation| vocabulary.value(&operation.tool, name.get_ref()));
        let error = match lookups.next() {
            None => limit_error(name.get_ref(), limit, ValueKind::Any),
            Some(Ok(kind)) => limit_error(name.get_ref(), limit, kind),
            Some(Err(known)) => match lookups.find_map(Result::ok) {
                Some(kind) => limit_error(name.get_ref(), limit, kind),
                // The value may belong to a tool that the glob matches on a target that is not
                // open.
                None if !pattern.get_ref().is_exact() && !vocabulary.unopened().is_empty() => None,
                None => Some(unknown_value(
                    name.get_ref(),
                    &format!("{pattern} has"),
                    known.iter().map(String::as_str),
                )),
            },
        };
        findings.extend(error.map(|message| Finding::new(name.span(), message)));
    }
    findings
}

fn unknown_value<'a>(
    name: &str,
    owner: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> String {
    let hint = suggestion(name, known.clone());
    let hint = if hint.is_empty() {
        format!("; {owner} [{}]", clean(&list(known), 400))
    } else {
        hint
    };
    format!("unknown value `{}`{hint}", clean(name, 80))
}

fn limit_error(name: &str, limit: &Limit, kind: ValueKind) -> Option<String> {
    let fits = |choice: &Value| match kind {
        ValueKind::Number => choice.is_number(),
        ValueKind::Boolean => choice.is_boolean(),
        ValueKind::Text | ValueKind::Window => choice.is_string(),
        ValueKind::Any => !choice.is_null(),
    };
    if limit.is_numeric() && !matches!(kind, ValueKind::Number | ValueKind::Any) {
        Some(format!(
            "`{name}` is not a number, so it cannot have a range, step or budget; use `allow` or `alone`"
        ))
    } else if limit.within.is_some() && !matches!(kind, ValueKind::Window | ValueKind::Any) {
        Some(format!(
            "`{name}` is not a range of hours, so `within` does not apply to it"
        ))
    } else if let Some(choice) = limit
        .allow
        .iter()
        .chain(&limit.alone)
        .flatten()
        .find(|choice| !fits(choice))
    {
        Some(format!(
            "{choice} has the wrong type for `{name}`, so it could never match"
        ))
    } else {
        crossed_bounds(limit.min, limit.max, limit.floor, limit.ceiling)
    }
}

fn crossed_bounds(
    min: Option<Finite>,
    max: Option<Finite>,
    floor: Option<Finite>,
    ceiling: Option<Finite>,
) -> Option<String> {
    [
        ("min", min, "max", max),
        ("floor", floor, "ceiling", ceiling),
    ]
    .into_iter()
    .find_map(|(low_key, low, high_key, high)| {
        let (Finite(low), Finite(high)) = low.zip(high)?;
        (low > high)
            .then(|| format!("`{low_key}` ({low}) is above `{high_key}` ({high}); swap them"))
    })
}
