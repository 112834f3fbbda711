//! The policy in plain words, for the owner.

use super::{App, Client, UNDO};
use crate::{
    base::{calendar::Deadline, text::list},
    model::{Channel, Decision, Operation, tool::Tool},
    policy::{Allowance, Mode, Policy, Vocabulary},
    targets::{Provider, WorstCase},
};

pub struct PolicyInWords {
    pub mode: String,
    /// Headings, each with its items.
    pub sections: Vec<(String, Vec<PolicyItem>)>,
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
        let of_targets =
            subjects(app, policy).flat_map(|(provider, _)| provider.conditions(policy));
        let conditions: Vec<String> = (state.always.iter().chain(&state.without_a_person).cloned())
            .chain(of_targets)
            .collect();
        if !alone.is_empty() && !conditions.is_empty() {
            alone.push(PolicyItem {
                text:
                    "Each of these only on the following terms, or where it makes things no worse"
                        .into(),
                conditions,
            });
            with_person.push(
                "Any change that goes against the terms above, unless it is listed under Never"
                    .into(),
            );
        }
        never.extend(
            state
                .always
                .iter()
                .map(|rule| format!("Any change that goes against this: {rule}")),
        );
        let channels = list(
            Channel::ALL
                .into_iter()
                .filter(|channel| policy.approves_via(*channel)),
        );
        let gate = app.begin(&Client::claiming("policy"), Deadline::for_call());
        let mut worst = WorstCase::default();
        for (provider, targets) in subjects(app, policy) {
            let own = provider.worst_case(policy, &targets, gate.context());
            worst.settings.extend(own.settings);
            worst.outcomes.extend(own.outcomes);
        }
        let mut sections = vec![
            ("The agent can do alone".into(), alone),
            (
                format!("With a person (by {channels}, where set up)"),
                plain(with_person),
            ),
            ("Never".into(), plain(never)),
            (
                "The worst case: where the agent alone could push each setting in a day".into(),
                plain(worst.settings),
            ),
        ];
        if !worst.outcomes.is_empty() {
            sections.push((
                "What that can come to, however long it goes on".into(),
                plain(worst.outcomes),
            ));
        }
        Self {
            mode: format!("Mode {}: {mode}. {reads}", policy.mode()),
            sections,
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
        // A tool that this set-up does not offer, such as one that needs a broker, is left out.
        let is_offered =
            |tool: &&Tool| provider.target_names().is_empty() || app.has_tool(tool.name());
        let mut can_change_alone = false;
        for tool in app.toolbox.built_in_writes(provider).filter(is_offered) {
            let mut allowance = provider.allowance(policy, &tool.operation, &targets);
            if tool.name() == UNDO {
                allowance
                    .without_a_person
                    .push("the agent could make the opposite change alone".into());
                if !can_change_alone {
                    allowance.confirm = allowance.confirm.max(Decision::Person);
                }
            }
            can_change_alone |= allowance.confirm < Decision::Person;
            all.push((format!("{} ({})", tool.title, tool.name()), allowance));
        }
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
