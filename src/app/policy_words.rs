//! The policy in plain words, for the owner.

use super::App;
use crate::{
    base::text::list,
    model::{Channel, Decision, Operation},
    policy::{Allowance, Mode, Policy, Vocabulary},
    targets::Provider,
};

pub struct PolicyInWords {
    pub mode: String,
    /// Headings, each with its items.
    pub sections: [(String, Vec<PolicyItem>); 4],
    pub footnote: Option<&'static str>,
}

pub struct PolicyItem {
    pub text: String,
    pub conditions: Vec<String>,
}

fn plain(texts: Vec<String>) -> Vec<PolicyItem> {
    texts
        .into_iter()
        .map(|text| PolicyItem {
            text,
            conditions: Vec::new(),
        })
        .collect()
}

impl PolicyInWords {
    pub fn of(app: &App, policy: &Policy) -> Self {
        let mode = match policy.mode() {
            Mode::Enforce => "writes that pass it are sent",
            Mode::DryRun => "writes are judged and logged, and nothing is sent",
            Mode::ReadOnly => "the agent can read, and can change nothing",
        };
        let reads = match policy.denied_reads().as_slice() {
            [] => "Every read is allowed.".into(),
            denied => format!("Every read is allowed but {}.", list(denied)),
        };

        let (mut alone, mut with_person, mut never) = (Vec::new(), Vec::new(), Vec::new());
        for (
            name,
            Allowance {
                confirm,
                always,
                without_a_person,
            },
        ) in allowances(app, policy)
        {
            if confirm == Decision::Deny {
                never.push(name);
                continue;
            }
            if !always.is_empty() {
                never.push(format!("{name}, unless {}", always.join(" and ")));
            }
            if confirm == Decision::Person {
                with_person.push(name);
                continue;
            }
            if !without_a_person.is_empty() {
                with_person.push(format!("{name}, past the limits above"));
            }
            let steps = if confirm == Decision::Token {
                "two steps"
            } else {
                "one step"
            };
            alone.push(PolicyItem {
                text: format!("{name}, in {steps}"),
                conditions: [always, without_a_person].concat(),
            });
        }
        let state = policy.state_allowance();
        with_person.extend(
            state
                .without_a_person
                .iter()
                .map(|rule| format!("any change that goes against: {rule}")),
        );
        never.extend(
            state
                .always
                .iter()
                .map(|rule| format!("any change that goes against: {rule}")),
        );
        let channels = list(
            Channel::ALL
                .into_iter()
                .filter(|channel| policy.approves_via(*channel)),
        );
        let worst_cases = subjects(app, policy)
            .flat_map(|(provider, targets)| provider.worst_cases(policy, &targets));
        let sections = [
            ("The agent can do alone".into(), alone),
            (
                format!("With a person (by {channels}, where set up)"),
                plain(with_person),
            ),
            ("Never".into(), plain(never)),
            (
                "The worst case: where the agent alone could push each setting in a day".into(),
                plain(worst_cases.collect()),
            ),
        ];
        let footnote = (!state.always.is_empty() || !state.without_a_person.is_empty()).then_some(
        "The limits on the resulting state can stop it sooner. They also bound what windows and solar mode take from the car.",
    );
        Self {
            mode: format!("Mode {}: {mode}. {reads}", policy.mode()),
            sections,
            footnote,
        }
    }
}

/// Each provider with its targets' names. If no target is set up, the names in the policy are used,
/// so that the policy can still be described.
fn subjects<'a>(
    app: &'a App,
    policy: &Policy,
) -> impl Iterator<Item = (&'a dyn Provider, Vec<String>)> {
    let has_targets = !app.target_names().is_empty();
    let names = move |provider: &dyn Provider| {
        if has_targets {
            provider.target_names()
        } else {
            policy.named_targets()
        }
    };
    app.toolbox
        .providers()
        .map(move |provider| (provider, names(provider)))
        .filter(|(_, names)| !names.is_empty())
}

fn allowances(app: &App, policy: &Policy) -> Vec<(String, Allowance)> {
    let mut all = Vec::new();
    for (provider, targets) in subjects(app, policy) {
        all.extend(app.toolbox.built_in_writes(provider).map(|tool| {
            (
                format!("{} ({})", tool.title, tool.name()),
                policy.allowance(&tool.operation, &targets),
            )
        }));
    }
    let of_apis: Vec<Operation> = app
        .toolbox
        .writes()
        .iter()
        .filter(|write| !write.routes.is_empty())
        .cloned()
        .collect();
    all.extend(
        policy
            .allowances_by_table(&of_apis)
            .into_iter()
            .map(|(table, allowance)| (format!("API writes that match {table}"), allowance)),
    );
    let targets = app.target_names();
    let ruled_out = of_apis
        .iter()
        .filter(|write| !policy.could_allow(write, &targets))
        .count();
    if ruled_out > 0 {
        let name = format!(
            "{ruled_out} of the {} API writes: no table allows them, or they could widen the agent's own powers",
            of_apis.len()
        );
        all.push((
            name,
            Allowance {
                confirm: Decision::Deny,
                always: Vec::new(),
                without_a_person: Vec::new(),
            },
        ));
    }
    all
}
