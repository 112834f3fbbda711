//! The command line.

mod approve;
mod audit;
mod call;
mod demo;
mod demo_month;
mod doctor;
mod explain;
mod extra_cost;
mod figures;
mod init;
mod invocation;
mod passphrase;
mod policy;
mod reference;
mod refit;
mod replay;
mod report;
mod routine;
mod serve;
mod service;
mod tariff;

use std::{process::ExitCode, sync::Arc};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    app::wiring::{ABOUT, TargetCommand, TargetFlags},
    base::{
        calendar::SystemClock,
        terminal::{CommandResult, Failure, complain, require_all_said, tell},
    },
};
use invocation::{Invocation, Options};

#[derive(Parser)]
#[command(name = "interlock", version, about = ABOUT, after_help = "With no command, it speaks MCP on stdio. Settings live in $INTERLOCK_HOME, or else ~/.interlock.")]
struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    flags: TargetFlags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch an agent at work on a simulated charger
    Demo,
    /// Set up chargers, a policy fitted to the house, and a passphrase; or refit them
    Init(init::Init),
    /// Check the settings, policy, log and targets, with a fix for each finding
    Doctor(doctor::Doctor),
    /// Speak MCP on stdio (the default), or run as a service with a console
    Serve(serve::Serve),
    /// Add, list and revoke the service's clients
    #[command(subcommand)]
    Client(service::ClientCommand),
    /// Set up the service
    #[command(subcommand)]
    Service(service::ServiceCommand),
    /// Show what the chargers are doing
    Status(call::StatusArgs),
    /// Energy and cost by month, or by anything else, as a chart or CSV
    Report(report::ReportArgs),
    /// Import electricity prices
    #[command(subcommand)]
    Tariff(tariff::TariffCommand),
    /// Call a tool through the gate, as an agent would
    Call(call::CallTool),
    /// List what waits for a person, and approve it with the passphrase
    Approve(approve::Approve),
    /// Say no to a change that waits
    Reject { id: i64 },
    /// Stop all of the agent's writes at once, and void what waits
    Freeze,
    /// Lift a freeze and every lock-out, with the passphrase
    Unfreeze,
    /// Restore what a change replaced
    Undo { id: i64 },
    /// Set, change or recover a passphrase
    Passphrase(passphrase::Passphrase),
    /// Check, read and try out a policy
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    /// Read and verify the log
    Audit(audit::Audit),
    #[command(flatten)]
    Target(TargetCommand),
    /// Print the tool reference, as Markdown
    Tools,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run simulated chargers on loopback until stopped
    Simulate(serve::Simulate),
}

pub fn main() -> ExitCode {
    match run(Arguments::parse()).and_then(|()| require_all_said()) {
        Ok(()) | Err(Failure::ReaderGone) => ExitCode::SUCCESS,
        Err(Failure::Told) => ExitCode::FAILURE,
        Err(Failure::Other(message)) => {
            complain(format!("interlock: {message}"));
            ExitCode::FAILURE
        }
        Err(Failure::Settings(message)) => {
            complain(format!("interlock: {message}"));
            ExitCode::from(2)
        }
    }
}

fn run(
    Arguments {
        options,
        flags,
        command,
    }: Arguments,
) -> CommandResult {
    let command = command.unwrap_or(Command::Serve(serve::Serve::default()));
    let invocation = &match &command {
        Command::Demo => Invocation::for_demo(Options::default(), Arc::new(SystemClock))?,
        Command::Serve(serve) if options.demo && serve.is_service() => {
            return serve.run_demo(options);
        }
        _ => Invocation::new(options)?,
    };
    match command {
        _ if flags.is_command() => flags.run(&invocation.config()?, &invocation.home),
        Command::Target(command) => command.run(&invocation.config()?, &invocation.home, &flags),
        Command::Demo => demo::run(invocation),
        Command::Init(init) => init.run(invocation),
        Command::Doctor(doctor) => doctor.run(invocation),
        Command::Serve(serve) => serve.run(invocation),
        Command::Client(client) => client.run(invocation),
        Command::Service(service) => service.run(invocation),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "interlock", &mut script);
            tell(String::from_utf8_lossy(&script))
        }
        Command::Status(status) => status.run(invocation),
        Command::Report(report) => report.run(invocation),
        Command::Tariff(tariff) => tariff.run(invocation),
        Command::Call(call) => call.run(invocation),
        Command::Approve(approve) => approve.run(invocation),
        Command::Reject { id } => approve::reject(invocation, id),
        Command::Freeze => approve::freeze(invocation),
        Command::Unfreeze => approve::unfreeze(invocation),
        Command::Undo { id } => approve::undo(invocation, id),
        Command::Passphrase(passphrase) => passphrase.run(invocation),
        Command::Policy(command) => command.run(invocation),
        Command::Audit(audit) => audit.run(invocation),
        Command::Tools => tell(reference::markdown()),
        Command::Simulate(simulate) => simulate.run(),
    }
}
