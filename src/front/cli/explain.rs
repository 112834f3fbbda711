//! `policy explain`: one call, rule by rule.

use super::{
    CommandResult, Failure,
    call::parse_arguments,
    invocation::command_line,
    terminal::{say, tell},
};
use crate::{
    app::{App, CONFIRM, Callable, unwrap_call},
    base::calendar::Deadline,
    gate::{self, CallKind, Gate, Refusal, Target},
    model::{Args, Call, Status},
    policy::{Mode, Usage},
    targets::api::{ApiOperation, Meta},
};

pub(super) fn explain(app: &App, tool: &str, arguments: &[String]) -> CommandResult {
    let client = command_line();
    let gate = app.gate(&client, Deadline::for_call());
    let args = parse_arguments(arguments)?;
    let prepared = match app.resolve(&client, tool).map_err(|refusal| Failure::Settings(refusal.reason.message))? {
        Callable::BuiltIn(tool) if tool.writes() && tool.name() != CONFIRM => {
            app.prepare(&gate, tool, args).map(|(target, call, _)| Some((target, call)))
        }
        Callable::BuiltIn(tool) => app.forbids(&gate, tool).map_or(Ok(None), |reason| Err(reason.into())),
        Callable::Meta(api, Meta::Write) => unwrap_call(api, &Meta::Write.tool(&api.name), args)
            .and_then(|(found, args)| prepare_operation(app, &gate, found, args)),
        Callable::Meta(api, meta) => {
            app.forbids(&gate, &meta.tool(&api.name)).map_or(Ok(None), |reason| Err(reason.into()))
        }
        Callable::Operation(found) => prepare_operation(app, &gate, found, args),
    };
    let (target, call) = match prepared {
        Ok(Some(prepared)) => prepared,
        Ok(None) => return tell("verdict: none\n  No table judges this tool, and `[reads] deny` does not name it."),
        Err(Refusal { status: Status::Denied, reason }) => {
            return tell(format!("  deny    {}: {}\nverdict: deny", reason.rule, reason.message));
        }
        Err(refusal) => return Err(refusal.into()),
    };
    let (planned, now) = (gate.plan(target, &call, CallKind::DryRun)?, app.clock.now());
    say(&planned.plan.summary);
    for policy in gate.policies.iter().map(|in_force| &in_force.policy) {
        let logged = app.log.read(|view| {
            Ok::<_, Failure>((
                gate.case(Some(view), &planned, false, now)?,
                gate::usage(view, policy, &planned.effects, now)?,
            ))
        })?;
        let (case, usage) =
            logged.map_or_else(|| gate.case(None, &planned, false, now).map(|case| (case, Usage::default())), Ok)?;
        for check in policy.explain(&case, &usage).into_iter().filter(|_| !case.effects.is_empty()) {
            say(format!(
                "  {:<7} {}: {}",
                check.demands.map_or_else(|| "ok".into(), |decision| decision.to_string()),
                check.rule,
                check.message
            ));
        }
        match policy.mode() {
            _ if planned.plan.steps.is_empty() => say("verdict: unchanged, since nothing would be sent"),
            Mode::DryRun => say(format!(
                "verdict: {}, but the mode is dry-run, so nothing would be sent",
                policy.judge(&case, &usage).decision
            )),
            _ => say(format!("verdict: {}", policy.judge(&case, &usage).decision)),
        }
    }
    Ok(())
}

fn prepare_operation<'a>(
    app: &App,
    gate: &Gate,
    found: ApiOperation<'a>,
    args: Args,
) -> Result<Option<(&'a dyn Target, Call)>, Refusal> {
    if !found.writes {
        return app.forbids_operation(gate, &found).map_or(Ok(None), |reason| Err(reason.into()));
    }
    app.prepare_operation(gate, found, args).map(|(call, _)| Some((found.api as &dyn Target, call)))
}
