//! The policy in plain words, for the owner.

use std::time::Duration;

use super::{App, CONFIRM};
use crate::{
    base::{calendar::Deadline, text::list},
    model::{Channel, Decision, Operation},
    policy::{Allowance, Mode, Policy, Vocabulary},
    targets::charging::{Dial, ReadOptions},
};

pub struct PolicyInWords {
    pub mode: String,
    /// Headings, each with its items. An item's further lines are its conditions.
    pub sections: [(String, Vec<String>); 4],
    pub footnote: Option<&'static str>,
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
        for (name, Allowance { confirm, always, without_a_person }) in allowances(app, policy) {
            if confirm == Decision::Deny {
                never.push(name);
                continue;
            }
            never.extend((!always.is_empty()).then(|| format!("{name}, unless {}", always.join(" and "))));
            if confirm == Decision::Person {
                with_person.push(name);
                continue;
            }
            let conditions: String =
                always.iter().chain(&without_a_person).map(|condition| format!("\n{condition}")).collect();
            alone.push(format!(
                "{name}, in {}{conditions}",
                if confirm == Decision::Token { "two steps" } else { "one step" }
            ));
            with_person.extend((!without_a_person.is_empty()).then(|| format!("{name}, past the limits above")));
        }
        let state = policy.state_allowance();
        with_person.extend(state.without_a_person.iter().map(|rule| format!("any change that goes against: {rule}")));
        never.extend(state.always.iter().map(|rule| format!("any change that goes against: {rule}")));
        let channels = list(Channel::ALL.into_iter().filter(|channel| policy.approves_via(*channel)));
        let sections = [
            ("The agent can do alone".into(), alone),
            (format!("With a person (by {channels}, where set up)"), with_person),
            ("Never".into(), never),
            ("The worst case: where the agent alone could push each setting in a day".into(), worst_cases(app, policy)),
        ];
        let footnote = (!state.always.is_empty() || !state.without_a_person.is_empty()).then_some(
        "The limits on the resulting state can stop it sooner. They also bound what windows and solar mode take from the car.",
    );
        Self { mode: format!("Mode {}: {mode}. {reads}", policy.mode()), sections, footnote }
    }
}

fn allowances(app: &App, policy: &Policy) -> Vec<(String, Allowance)> {
    // With no charger set up yet, the policy is still worth reading.
    let targets = Some(app.fleet.names()).filter(|names| !names.is_empty()).unwrap_or_else(|| policy.named_targets());
    let has_only_apis = app.fleet.names().is_empty() && !app.toolbox.apis().is_empty();
    let tools = app.toolbox.built_in().filter(|tool| tool.writes() && tool.name() != CONFIRM && !has_only_apis);
    let of_apis: Vec<Operation> =
        app.toolbox.writes().iter().filter(|write| !write.routes.is_empty()).cloned().collect();
    let ruled_out = of_apis.iter().filter(|write| !policy.could_allow(write, &app.toolbox.targets())).count();
    let never = Allowance { confirm: Decision::Deny, always: Vec::new(), without_a_person: Vec::new() };
    let by_table = policy
        .allowances_by_table(&of_apis)
        .into_iter()
        .map(|(table, allowance)| (format!("API writes that match {table}"), allowance));
    let ruled_out = (ruled_out > 0).then(|| {
        (
            format!(
                "{ruled_out} of the {} API writes: no table allows them, or they could widen the agent's own powers",
                of_apis.len()
            ),
            never,
        )
    });
    tools
        .map(|tool| (format!("{} ({})", tool.title, tool.name()), policy.allowance(&tool.operation, &targets)))
        .chain(by_table)
        .chain(ruled_out)
        .collect()
}

fn worst_cases(app: &App, policy: &Policy) -> Vec<String> {
    let checkup = app.fleet.checkup(ReadOptions::now(Deadline::after(Duration::from_secs(15))));
    let mut chargers: Vec<(String, Vec<Dial>)> = checkup
        .chargers
        .into_iter()
        .map(|(name, health)| (name, health.map_or_else(|_| Dial::all().into(), |health| health.dials)))
        .collect();
    if chargers.is_empty() && app.toolbox.apis().is_empty() {
        chargers = policy.named_targets().into_iter().map(|name| (name, Dial::all().into())).collect();
    }
    let each = chargers.iter().flat_map(|(name, dials)| {
        dials.iter().map(move |dial| format!("{name}: {}: {}", dial.label, worst_case(policy, name, dial)))
    });
    each.collect()
}

fn worst_case(policy: &Policy, charger: &str, dial: &Dial) -> String {
    let unit = dial.unit;
    let Some(reach) = policy.reach(&Operation::named(dial.tool), dial.argument, charger, dial.bounds) else {
        return "it cannot move it".into();
    };
    let Some(current) = dial.current else {
        let by = |travel: f64| if travel.is_finite() { format!("by {travel} {unit}") } else { "without limit".into() };
        return format!(
            "down {} and up {} from where it is, within {} to {} {unit}",
            by(reach.down),
            by(reach.up),
            reach.lowest,
            reach.highest
        );
    };
    let (low, high) = reach.from(current);
    format!("{} to {} {unit} (now {current} {unit})", low.ceil(), high.floor())
}
