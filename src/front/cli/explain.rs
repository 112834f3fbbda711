//! `policy explain`: one call, rule by rule.

use super::{call::parse_arguments, invocation::command_line};
use crate::{
    app::{App, Explained, Explanation, Mode},
    base::terminal::{CommandResult, Failure, say, tell},
};

pub(super) fn explain(app: &App, tool: &str, arguments: &[String]) -> CommandResult {
    let (plan, policies) = match app.explain(&command_line(), tool, parse_arguments(arguments)?) {
        Ok(Explained::Allowed) => {
            return tell(
                "verdict: none\n  No table judges this tool, and `[reads] deny` does not name it.",
            );
        }
        Ok(Explained::Never(reason)) => {
            return tell(format!(
                "  deny    {}: {}\nverdict: deny",
                reason.rule, reason.message
            ));
        }
        Ok(Explained::Judged { plan, policies }) => (plan, policies),
        Err(refusal) if !app.has_tool(tool) => {
            return Err(Failure::Settings(refusal.reason.message));
        }
        Err(refusal) => return Err(refusal.into()),
    };
    say(&plan.summary);
    if plan.steps.is_empty() {
        return tell("verdict: unchanged, since nothing would be sent");
    }
    for Explanation {
        checks,
        decision,
        mode,
    } in policies
    {
        for check in checks {
            say(format!(
                "  {:<7} {}: {}",
                check
                    .demands
                    .map_or_else(|| "ok".into(), |decision| decision.to_string()),
                check.rule,
                check.message
            ));
        }
        let caveat = if mode == Mode::DryRun {
            ", but the mode is dry-run, so nothing would be sent"
        } else {
            ""
        };
        say(format!("verdict: {decision}{caveat}"));
    }
    Ok(())
}
