//! `doctor`: prints each finding with its fix.

use std::path::PathBuf;

use serde_json::Value;

use super::Invocation;
use crate::{
    app::{
        App,
        doctor::{check_home, check_setup},
    },
    base::{
        home,
        terminal::{CommandResult, Failure, say},
        text::counted,
    },
    model::Diagnosis,
};

#[derive(clap::Args)]
pub struct Doctor {
    /// Also save the chargers' replies, anonymised, for a bug report
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "interlock-record.json")]
    record: Option<PathBuf>,
}

pub fn show(diagnosis: &Diagnosis) {
    say(match diagnosis {
        Diagnosis::Ok(finding) => format!("ok       {finding}"),
        Diagnosis::Note(finding) => format!("note     {finding}"),
        Diagnosis::Warning { finding, fix } => format!("warning  {finding}\n         fix: {fix}"),
        Diagnosis::Problem { finding, fix } => format!("PROBLEM  {finding}\n         fix: {fix}"),
    });
}

impl Doctor {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let (mut findings, app) = (
            check_home(invocation.controls()),
            invocation.app_without_policy(),
        );
        findings.extend(match &app {
            Ok(app) => check_setup(app, &invocation.policy_source(None)?),
            Err(error) => {
                vec![Diagnosis::problem(
                    format!("settings: {error}"),
                    "correct that, and run `interlock doctor` again",
                )]
            }
        });
        findings.iter().for_each(show);
        if let (Ok(app), Some(path)) = (&app, self.record) {
            record(app, path)?;
        }
        let problems = findings
            .iter()
            .filter(|finding| matches!(finding, Diagnosis::Problem { .. }))
            .count();
        let warnings = findings
            .iter()
            .filter(|finding| matches!(finding, Diagnosis::Warning { .. }))
            .count();
        say(format!(
            "{}, {}.",
            counted(problems, "problem"),
            counted(warnings, "warning")
        ));
        if problems == 0 {
            Ok(())
        } else {
            Err(Failure::Told)
        }
    }
}

fn record(app: &App, path: PathBuf) -> CommandResult {
    let chargers = app
        .record_chargers()
        .into_iter()
        .zip(1..)
        .map(|(replies, number)| (format!("charger {number}"), replies));
    let recorded = serde_json::json!({"interlock": env!("CARGO_PKG_VERSION"), "chargers": chargers.collect::<Value>()});
    home::replace(&path, format!("{recorded:#}\n").as_bytes()).map_err(|error| {
        Failure::Other(format!("{} cannot be written: {error}", path.display()))
    })?;
    say(format!(
        "Saved {}, without serial numbers, addresses, cards or session times. Read it before you share it.",
        path.display()
    ));
    Ok(())
}
