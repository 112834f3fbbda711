//! The `policy` commands, all on the engine that the gate uses.

use std::path::PathBuf;

use super::{Invocation, explain::explain};
use crate::{
    app::{App, Policy, PolicyInWords, PolicyItem, Source},
    base::{
        terminal::{CommandResult, Failure, say},
        text::counted,
    },
};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Find a policy's errors, run its examples, and warn of rules that do not do what they seem to
    Check {
        /// A file or a preset [default: the policy in force]
        file: Option<String>,
    },
    /// Say in plain words what an agent can do, and the worst case
    Show {
        /// A file or a preset [default: the policy in force]
        file: Option<String>,
    },
    /// Give the verdict on one call, rule by rule. It reads the target, and sends and logs nothing
    Explain {
        tool: String,
        #[arg(value_name = "NAME=VALUE")]
        arguments: Vec<String>,
    },
    /// List the past attempts that another policy would have judged differently
    Replay {
        /// A file or a preset
        file: String,
        /// A copy or an export of the log, in place of the live one
        #[arg(long, value_name = "FILE")]
        db: Option<PathBuf>,
    },
}

impl PolicyCommand {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let app = invocation.app_without_policy()?;
        let load = |named: Option<&str>| -> Result<(Source, std::sync::Arc<Policy>), Failure> {
            let source = invocation.policy_source(named)?;
            Ok((source.clone(), app.load_policy(source)?))
        };
        match self {
            Self::Check { file } => {
                load(file.as_deref()).map(|(source, policy)| check(&app, &source, &policy))
            }
            Self::Show { file } => {
                load(file.as_deref()).map(|(source, policy)| show(&app, &source, &policy))
            }
            Self::Explain { tool, arguments } => explain(&invocation.app()?, &tool, &arguments),
            Self::Replay { file, db } => super::replay::run(invocation, load(Some(&file))?.1, db),
        }
    }
}

fn check(app: &App, source: &Source, policy: &Policy) {
    for failure in app.unopened() {
        say(format!(
            "note: {failure}. What the policy says of that target was not checked."
        ));
    }
    let warnings = app.policy_warnings(policy);
    warnings.iter().for_each(|warning| {
        say(format!(
            "warning: {}",
            warning.with_source_line(source, policy.text())
        ))
    });
    if source.is_absent() {
        return say(format!(
            "There is no {source}, so the mode is read-only. `interlock init` writes one."
        ));
    }
    let warnings = if warnings.is_empty() {
        String::new()
    } else {
        format!(", {}", counted(warnings.len(), "warning"))
    };
    say(format!(
        "ok: {source} loads. Mode {}, {} passed{warnings}.",
        policy.mode(),
        counted(app.examples_run(policy), "example")
    ));
}

fn show(app: &App, source: &Source, policy: &Policy) {
    let PolicyInWords { mode, sections } = PolicyInWords::of(app, policy);
    say(format!("Policy: {source}\n{mode}"));
    for (heading, items) in sections {
        say(format!(
            "\n{heading}:{}",
            if items.is_empty() { "\n  nothing" } else { "" }
        ));
        for PolicyItem { text, conditions } in items {
            say(format!("  - {text}"));
            conditions
                .iter()
                .for_each(|condition| say(format!("      {condition}")));
        }
    }
}
