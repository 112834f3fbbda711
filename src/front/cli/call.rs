//! `call` and `status`.

use serde_json::{Value, json};

use super::{Invocation, invocation::command_line};
use crate::{
    app::{
        App, CONFIRM, Client, Reading, Reply, ToolResult,
        log::Standing,
        wiring::{ChargerStatus, ConnectorStatus, GET_STATUS, ReadError},
    },
    base::{
        calendar::Deadline,
        terminal::{CommandResult, Failure, defer_interrupts, say},
        text::{counted, list, quote},
    },
    model::{Args, Reason, Status, members},
};

#[derive(clap::Args)]
pub struct CallTool {
    /// The tool; leave it out to list them
    tool: Option<String>,
    /// Its arguments. A list is `a,b`, and an object is JSON
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
}

/// Parses `NAME=VALUE` pairs. Every value stays text, and the tool's schema converts it later, as
/// it does for MCP clients.
pub fn parse_arguments(pairs: &[String]) -> Result<Args, Failure> {
    let mut args = Args::new();
    for pair in pairs {
        let (name, value) = pair
            .split_once('=')
            .ok_or_else(|| Failure::Settings(format!("{} is not NAME=VALUE", quote(pair))))?;
        if args.insert(name.into(), value.into()).is_some() {
            return Err(Failure::Settings(format!("{} is given twice", quote(name))));
        }
    }
    Ok(args)
}

pub fn print(result: ToolResult) -> CommandResult {
    let is_error = result.is_error();
    say(format!("{:#}", result.into_json().0));
    if is_error { Err(Failure::Told) } else { Ok(()) }
}

/// Asks for a change as an agent would, and confirms it if a token is all that it needs.
pub fn call_and_confirm(app: &App, client: &Client, tool: &str, args: Value) -> ToolResult {
    let preview = app.call(client, tool, members(args), Deadline::for_call());
    match preview.reply() {
        Some(Reply {
            status: Status::NeedsConfirmation,
            token,
            summary,
            ..
        }) => app.call(
            client,
            CONFIRM,
            members(json!({"token": token, "summary": summary})),
            Deadline::for_call(),
        ),
        _ => preview,
    }
}

impl CallTool {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let (app, client) = (invocation.app()?, command_line());
        defer_interrupts();
        match self.tool {
            Some(tool) => print(app.call(
                &client,
                &tool,
                parse_arguments(&self.arguments)?,
                Deadline::for_call(),
            )),
            None => {
                for tool in app.tools(&client) {
                    say(format!(
                        "{}{}",
                        tool.name(),
                        tool.properties()
                            .map(|(name, _)| format!(" {name}="))
                            .collect::<String>()
                    ));
                }
                Ok(())
            }
        }
    }
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Only this charger
    charger: Option<String>,
    /// Print get_status's result as it is
    #[arg(long)]
    json: bool,
}

impl StatusArgs {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let (app, client) = (invocation.app()?, command_line());
        let has_chargers = !app.charger_names().is_empty();
        if !has_chargers || (!self.json && self.charger.is_none()) {
            for Reading {
                value,
                text,
                is_error,
                ..
            } in app.test_connections(&client)
            {
                match text {
                    Some(text) if !self.json => say(text),
                    _ => say(format!("{value:#}")),
                }
                if is_error && !has_chargers {
                    return Err(Failure::Told);
                }
            }
        }
        if !has_chargers {
            return Ok(());
        }
        if self.json {
            let args = self
                .charger
                .into_iter()
                .map(|name| ("charger".into(), name.into()))
                .collect();
            return print(app.call(&client, GET_STATUS, args, Deadline::for_call()));
        }
        let chargers = app.status(&client, self.charger.as_deref())?;
        for (name, status) in &chargers {
            say(match status {
                Ok(status) => describe_status(name, status),
                Err(ReadError::Device(error)) => error.to_string(),
                Err(error) => format!("{name}: {error}"),
            });
        }
        match app.controls.standing() {
            Ok(standing) => say_standing(standing),
            Err(why) => say(format!("Writes are denied, because {why}.")),
        }
        if chargers.iter().all(|(_, status)| status.is_err()) {
            Err(Failure::Told)
        } else {
            Ok(())
        }
    }
}

fn say_standing(
    Standing {
        is_frozen,
        locked_out,
        waiting_for_a_person,
    }: Standing,
) {
    if is_frozen {
        say("Writes are frozen; `interlock unfreeze` lifts that.");
    }
    for target in locked_out {
        say(format!(
            "{target} is locked out after many denied calls, so every write needs a person; `interlock unfreeze` lifts that."
        ));
    }
    if waiting_for_a_person > 0 {
        say(format!(
            "Waiting: {}; see `interlock approve`.",
            counted(waiting_for_a_person, "change")
        ));
    }
}

pub fn describe_status(
    name: &str,
    ChargerStatus {
        connectors,
        power,
        limits,
    }: &ChargerStatus,
) -> String {
    let connectors = list(connectors.iter().map(
        |ConnectorStatus {
             connector,
             state,
             meaning,
             ..
         }| match meaning {
            Some(meaning) => format!("{connector} {state} ({meaning})"),
            None => format!("{connector} {state}"),
        },
    ));
    let [car, house, limit, most] = [power.car, power.home, limits.home_limit, limits.charger_max]
        .map(|watts| watts.map_or_else(|| "unknown".into(), |watts| watts.to_string()));
    let total = power
        .total
        .map_or_else(|| "unknown".into(), |watts| format!("{watts} W"));
    format!(
        "{name}: {connectors}\n  car {car}, house {house}, total {total}; household limit {limit}, charger maximum {most}"
    )
}

/// A write's result, for a person.
pub fn describe_write(
    status: Status,
    summary: Option<&str>,
    reasons: &[Reason],
    warnings: &[String],
) -> String {
    let headline = summary.map_or_else(
        || status.to_string(),
        |summary| format!("{status}: {summary}"),
    );
    Reason::messages(reasons)
        .chain(warnings)
        .fold(headline, |lines, note| format!("{lines}\n  {note}"))
}
