//! `policy check`, `show`, `explain` and `replay`, all on the engine that the gate uses.

use std::{collections::HashMap, path::PathBuf};

use super::{
    Context, Failure, Outcome,
    audit::open_archive,
    call::parse_arguments,
    context::command_line,
    terminal::{say, tell},
};
use crate::{
    api::{Found, Meta},
    app::{App, CONFIRM, Callable, unwrap_call},
    audit::{Attempt, Delivery, Event},
    calendar::{Deadline, Timestamp},
    change::{Args, Call, ChangeId, Decision, Status, Verdict},
    gate::{self, Gate, Origin, Refusal, Target},
    policy::{Charge, Meter, Mode, Policy, Usage},
    policy_file::{PolicyFile, Source},
    text::{counted, list},
};

#[derive(clap::Subcommand)]
pub enum Command {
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

impl Command {
    pub fn run(self, context: &Context) -> Outcome {
        let app = context.app_without_policy()?;
        let load = |named: Option<&str>| -> Result<(Source, std::sync::Arc<Policy>), Failure> {
            let source = context.policy_source(named)?;
            let file = PolicyFile::open(source.clone(), &app.toolbox).map_err(Failure::Settings)?;
            Ok((source, file.in_force(&app.toolbox).policy))
        };
        match self {
            Self::Check { file } => load(file.as_deref()).map(|(source, policy)| check(&app, &source, &policy)),
            Self::Show { file } => load(file.as_deref()).map(|(source, policy)| show(&app, &source, &policy)),
            Self::Explain { tool, arguments } => explain(&context.app()?, &tool, &arguments),
            Self::Replay { file, db } => replay(context, &load(Some(&file))?.1, db),
        }
    }
}

fn check(app: &App, source: &Source, policy: &Policy) {
    let warnings = policy.warnings(&app.toolbox);
    warnings.iter().for_each(|warning| say(format!("warning: {}", warning.with_source_line(source, policy.text()))));
    if source.is_absent() {
        return say(format!("There is no {source}, so the mode is read-only. `interlock init` writes one."));
    }
    let warnings =
        if warnings.is_empty() { String::new() } else { format!(", {}", counted(warnings.len(), "warning")) };
    say(format!(
        "ok: {source} loads. Mode {}, {} passed{warnings}.",
        policy.mode(),
        counted(policy.example_count(), "example")
    ));
}

fn explain(app: &App, tool: &str, arguments: &[String]) -> Outcome {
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
    let (planned, now) = (gate.plan(target, &call, Origin::DryRun)?, app.clock.now());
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
    found: Found<'a>,
    args: Args,
) -> Result<Option<(&'a dyn Target, Call)>, Refusal> {
    if !found.writes {
        return app.forbids_operation(gate, &found).map_or(Ok(None), |reason| Err(reason.into()));
    }
    app.prepare_operation(gate, found, args).map(|(call, _)| Some((found.api as &dyn Target, call)))
}

/// Budgets are spent as they would have been: by what was sent, if the new policy lets it go without a person.
fn replay(context: &Context, policy: &Policy, db: Option<PathBuf>) -> Outcome {
    let zone = context.zone();
    let mut meter = Meter::new(Policy::parse(policy.text()).map_err(|finding| Failure::Settings(finding.message))?);
    let mut would_spend = HashMap::<ChangeId, (Option<Timestamp>, Vec<Charge>)>::new();
    let (mut judged, mut different, mut unplanned) = (0_u64, 0_u64, 0_u64);
    open_archive(context, db.as_deref())?.each_row(|row| {
        let entry = row.entry()?;
        match entry.event {
            Event::Attempt(attempt) => {
                let Some(ruling) = &attempt.ruling else {
                    unplanned += u64::from(attempt.status == Status::Denied);
                    return Ok(());
                };
                let usage = meter.usage(&ruling.case.effects, entry.at);
                let verdict = meter.policy.judge(&ruling.case, &usage);
                judged += 1;
                if verdict.decision != ruling.verdict.decision {
                    different += 1;
                    say(describe_difference(&attempt, &zone.display(entry.at), ruling.verdict.decision, &verdict));
                }
                would_spend.retain(|_, (expires, _)| *expires > Some(entry.at));
                if verdict.decision <= Decision::Token {
                    would_spend.insert(
                        attempt.change_id,
                        (attempt.expires_at, ruling.case.effects.iter().map(Charge::of).collect()),
                    );
                }
            }
            Event::Intent(intent) => {
                would_spend
                    .remove(&intent.change_id)
                    .iter()
                    .flat_map(|(_, charges)| charges)
                    .for_each(|charge| meter.spend(intent.change_id, charge, entry.at));
            }
            Event::Outcome(outcome) if outcome.delivery == Delivery::NotSent && outcome.step == 0 => {
                meter.refund(outcome.change_id)
            }
            _ => {}
        }
        Ok::<_, Failure>(())
    })?;
    say(format!(
        "{different} of {} would have been judged differently, each against the settings as they were then.",
        counted(judged, "attempt")
    ));
    if unplanned > 0 {
        say(format!(
            "Not replayed: {} denied before the target was read, which leaves nothing to judge.",
            counted(unplanned, "attempt")
        ));
    }
    Ok(())
}

fn describe_difference(attempt: &Attempt, at: &str, was: Decision, now: &Verdict) -> String {
    let rules = list(now.reasons.iter().map(|reason| &reason.rule));
    format!(
        "{:>4}  {at}  {was} -> {}  {}  {}  ({rules})",
        attempt.change_id,
        now.decision,
        attempt.tool,
        attempt.summary()
    )
}

fn show(app: &App, source: &Source, policy: &Policy) {
    let crate::app::PolicyInWords { mode, sections, footnote } = crate::app::PolicyInWords::of(app, policy);
    say(format!("Policy: {source}\n{mode}"));
    for (heading, items) in sections {
        say(format!("\n{heading}:{}", if items.is_empty() { "\n  nothing" } else { "" }));
        items.iter().for_each(|item| say(format!("  - {}", item.replace('\n', "\n      "))));
    }
    footnote.into_iter().for_each(|footnote| say(format!("  {footnote}")));
}
