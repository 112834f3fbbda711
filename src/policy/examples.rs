//! The tests that a policy carries, run against the whole of it.

use serde_json::Value;

use super::{Case, Policy, Vocabulary, rules::Example};
use crate::{
    base::{
        error::InputError,
        text::{clean, list, suggestion},
        toml_file::Finding,
    },
    model::StateMove,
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
        .filter(|example| !Policy::is_unopened(vocabulary, example.tool.get_ref()))
        .filter_map(|example| Some(Finding::new(example.tool.span(), failure(example)?)))
        .collect()
}

fn case_of(example: &Example, vocabulary: &dyn Vocabulary) -> Result<Case, InputError> {
    let tool = example.tool.get_ref();
    let writes = vocabulary.writes();
    let operation = writes
        .iter()
        .find(|operation| operation.tool == *tool)
        .ok_or_else(|| {
            format!(
                "unknown tool `{}`{}",
                clean(tool, 80),
                suggestion(tool, writes.iter().map(|write| write.tool.as_str()))
            )
        })?;
    let is_state = |name: &str| vocabulary.state_values().contains(&name);
    let unknown = example
        .current
        .keys()
        .find(|name| !is_state(name) && vocabulary.value(tool, name).is_err());
    if let Some(name) = unknown.or_else(|| example.after.keys().find(|name| !is_state(name))) {
        return Err(format!("unknown value `{}`", clean(name, 80)).into());
    }
    let state = example.after.iter().map(|(name, after)| {
        let before = example.current.get(name).and_then(|before| before.as_f64());
        let before =
            before.ok_or_else(|| format!("`after` has {name}, so `current` needs it too"))?;
        Ok(StateMove::new(name, before, after.0))
    });
    let mut effect = vocabulary.effect_of(tool, example.args.clone())?;
    (effect.operation, effect.current) = (operation.clone(), example.current.clone());
    effect.target = example.target.clone().or(effect.target);
    for (name, derived) in &mut effect.derived {
        derived.current = example.current.get(name).and_then(Value::as_f64);
    }
    Ok(Case {
        time_of_day: example.at,
        effects: vec![effect],
        state: state.collect::<Result<_, InputError>>()?,
        ..Case::default()
    })
}
