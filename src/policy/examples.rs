//! The tests that a policy carries, run against the whole of it.

use super::{Case, Policy, Vocabulary, rules::Example};
use crate::{
    base::{
        text::{clean, list, suggestion},
        toml_file::Finding,
    },
    model::{Effect, StateMove},
};

pub fn failures(policy: &Policy, vocabulary: &dyn Vocabulary) -> Vec<Finding> {
    let failure = |example: &Example| {
        let verdict = match case_of(example, vocabulary) {
            Ok(case) => policy.judge_example(&case),
            Err(error) => return Some(format!("this example cannot be run: {error}")),
        };
        let rules = list(verdict.reasons.iter().map(|reason| &reason.rule));
        (verdict.decision != example.expect).then(|| {
            format!(
                "this example expects \"{}\", but the policy says \"{}\" ({rules})",
                example.expect, verdict.decision
            )
        })
    };
    policy
        .rules
        .examples
        .iter()
        .filter_map(|example| Some(Finding::new(example.tool.span(), failure(example)?)))
        .collect()
}

fn case_of(example: &Example, vocabulary: &dyn Vocabulary) -> Result<Case, String> {
    let tool = example.tool.get_ref();
    let writes = vocabulary.writes();
    let operation = writes.iter().find(|operation| operation.tool == *tool).ok_or_else(|| {
        format!(
            "unknown tool `{}`{}",
            clean(tool, 80),
            suggestion(tool, writes.iter().map(|write| write.tool.as_str()))
        )
    })?;
    let is_state = |name: &str| vocabulary.state_values().contains(&name);
    let unknown = example.current.keys().find(|name| !is_state(name) && vocabulary.value(tool, name).is_err());
    if let Some(name) = unknown.or_else(|| example.after.keys().find(|name| !is_state(name))) {
        return Err(format!("unknown value `{}`", clean(name, 80)));
    }
    let state = example.after.iter().map(|(name, after)| {
        let before = example.current.get(name).and_then(|before| before.as_f64());
        let before = before.ok_or_else(|| format!("`after` has {name}, so `current` needs it too"))?;
        Ok(StateMove { name: name.clone(), before, after: after.0, incomplete: None })
    });
    let named_target = example.args.get("charger").and_then(|name| name.as_str()).map(String::from);
    let effect = Effect {
        operation: operation.clone(),
        target: example.target.clone().or(named_target),
        values: vocabulary.values_of(tool, example.args.clone())?,
        current: example.current.clone(),
        ..Effect::default()
    };
    Ok(Case {
        time_of_day: example.at,
        effects: vec![effect],
        state: state.collect::<Result<_, String>>()?,
        ..Case::default()
    })
}
