//! `call` and `status`.

use serde_json::Value;

use super::{CommandResult, Failure, Invocation, invocation::command_line, terminal::say};
use crate::{
    app::ToolResult,
    audit::Standing,
    base::{
        calendar::Deadline,
        text::{counted, quote},
    },
    model::Args,
    targets::charging::tools::GET_STATUS,
};

#[derive(clap::Args)]
pub struct CallTool {
    /// The tool; leave it out to list them
    tool: Option<String>,
    /// Its arguments. A list is `a,b`, and an object is JSON
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
}

/// Every value is text here; the tool's schema gives it its type, as it does for clients.
pub fn parse_arguments(pairs: &[String]) -> Result<Args, Failure> {
    let mut args = Args::new();
    for pair in pairs {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| Failure::Settings(format!("{} is not NAME=VALUE", quote(pair))))?;
        if args.insert(name.into(), value.into()).is_some() {
            return Err(Failure::Settings(format!("{} is given twice", quote(name))));
        }
    }
    Ok(args)
}

pub fn print(answer: &ToolResult) -> CommandResult {
    say(format!("{:#}", answer.value));
    if answer.is_error { Err(Failure::Told) } else { Ok(()) }
}

impl CallTool {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let (app, client) = (invocation.app()?, command_line());
        super::terminal::defer_interrupts();
        match self.tool {
            Some(tool) => print(&app.call(&client, &tool, parse_arguments(&self.arguments)?, Deadline::for_call())),
            None => {
                for tool in app.tools(&client) {
                    say(format!(
                        "{}{}",
                        tool.name(),
                        tool.properties().map(|(name, _)| format!(" {name}=")).collect::<String>()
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
        let app = invocation.app()?;
        for api in
            app.toolbox.apis().iter().filter(|_| app.fleet.names().is_empty() || !self.json && self.charger.is_none())
        {
            let answer = app.connection_status(&app.gate(&command_line(), Deadline::for_call()), api, true);
            let detail = answer.value.pointer("/test/detail").and_then(Value::as_str).unwrap_or_default();
            say(if self.json {
                format!("{:#}", answer.value)
            } else {
                format!("{}: {}, {detail}", api.name, counted(api.all().count(), "operation"))
            });
            if answer.is_error && app.fleet.names().is_empty() {
                return Err(Failure::Told);
            }
        }
        if app.fleet.names().is_empty() {
            return Ok(());
        }
        let args = self.charger.into_iter().map(|name| ("charger".into(), name.into())).collect();
        let answer = app.call(&command_line(), GET_STATUS, args, Deadline::for_call());
        if self.json {
            return print(&answer);
        }
        if let Some(why) = answer.reason() {
            return Err(Failure::Other(why.into()));
        }
        answer.value.as_object().into_iter().flatten().for_each(|(name, status)| say(describe_status(name, status)));
        let standing = app
            .log
            .read(|view| view.standing(app.clock.now()))
            .inspect_err(|why| say(format!("Writes are denied, because {why}.")));
        let Standing { is_frozen, locked_out, waiting_for_a_person: waiting } =
            standing.ok().flatten().unwrap_or_default();
        if is_frozen {
            say("Writes are frozen; `interlock unfreeze` lifts that.");
        }
        for target in locked_out {
            say(format!(
                "{target} is locked out after many denied calls, so every write needs a person; `interlock unfreeze` lifts that."
            ));
        }
        if waiting > 0 {
            say(format!("Waiting: {}; see `interlock approve`.", counted(waiting, "change")));
        }
        if answer.is_error { Err(Failure::Told) } else { Ok(()) }
    }
}

pub fn describe_status(name: &str, status: &Value) -> String {
    if let Some(error) = status.get("error").and_then(Value::as_str) {
        return format!("{name}: {}", error.strip_prefix(&format!("{name}: ")).unwrap_or(error));
    }
    let watts = |pointer| {
        status.pointer(pointer).and_then(Value::as_i64).map_or_else(|| "unknown".into(), |watts| format!("{watts} W"))
    };
    let connectors = crate::targets::charging::watch::connectors(status).map(|each| match each.meaning {
        "" => format!("{} {}", each.name, each.state),
        meaning => format!("{} {} ({meaning})", each.name, each.state),
    });
    format!(
        "{name}: {}\n  car {}, house {}, total {}; household limit {}, charger maximum {}",
        crate::base::text::list(connectors),
        watts("/power/car"),
        watts("/power/home"),
        watts("/power/total"),
        watts("/limits/homeLimit"),
        watts("/limits/chargerMax"),
    )
}

/// A write's result, for a person.
pub fn describe_write(value: &Value) -> String {
    let text = |field| value.get(field).and_then(Value::as_str);
    let each = |field| value.get(field).and_then(Value::as_array).into_iter().flatten();
    let notes =
        each("reasons").filter_map(|reason| reason.get("message")).chain(each("warnings")).filter_map(Value::as_str);
    let headline = [text("status"), text("summary")].into_iter().flatten().collect::<Vec<_>>().join(": ");
    notes.fold(headline, |lines, note| format!("{lines}\n  {note}"))
}
