//! The command line.

mod approve;
mod audit;
mod call;
mod clients;
mod demo;
mod demo_month;
mod doctor;
mod explain;
mod figures;
mod init;
mod invocation;
mod passphrase;
mod policy;
mod reference;
mod refit;
mod replay;
mod report;
mod serve;
mod service;
mod setup;
mod tariff;
mod terminal;
mod vcfa;

use std::{process::ExitCode, sync::Arc};

use clap::{CommandFactory, Parser, Subcommand};

use crate::base::calendar::SystemClock;
use invocation::{Invocation, Options};
use terminal::complain;

/// Lets an AI agent run an EV charger or VCF Automation without being trusted with it.
///
/// With no command, it speaks MCP on stdio. Settings live in $INTERLOCK_HOME, or else ~/.interlock.
#[derive(Parser)]
#[command(name = "interlock", version)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// List the APIs' operations: name, method and path
    #[arg(long)]
    list_tools: bool,
    /// List VCF Automation's services, each with its number of operations
    #[arg(long)]
    list_services: bool,
    /// The VCF Automation organisation's type: vm-apps or all-apps [env: VCFA_ORG_TYPE]
    #[arg(long, global = true, hide_short_help = true)]
    org_type: Option<crate::targets::api::vcfa::OrgType>,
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
    /// Make a service account for Interlock in VCF Automation
    Setup(setup::SetupArgs),
    /// Get VCF Automation's API documents
    #[command(subcommand)]
    Vcfa(vcfa::VcfaCommand),
    /// Print the tool reference, as Markdown
    Tools,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run simulated chargers on loopback until stopped
    Simulate(serve::Simulate),
}

/// Why a command did not succeed.
#[derive(Debug)]
enum Failure {
    /// The settings or the command line are wrong. Exit code 2.
    Settings(String),
    Other(String),
    /// Already told.
    Told,
    /// Whoever was reading the output has stopped, as `head` does.
    ReaderGone,
}

type CommandResult = Result<(), Failure>;

macro_rules! fails_with {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::Other(error.to_string())
            }
        }
    )*};
}

fails_with!(crate::audit::LogError, crate::gate::approval::PassphraseError);

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::BrokenPipe { Self::ReaderGone } else { Self::Other(error.to_string()) }
    }
}

impl From<csv::Error> for Failure {
    fn from(error: csv::Error) -> Self {
        match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => Self::Other(format!("{other:?}")),
        }
    }
}

impl From<crate::gate::Refusal> for Failure {
    fn from(refusal: crate::gate::Refusal) -> Self {
        Self::Other(refusal.reason.message)
    }
}

pub fn main() -> ExitCode {
    match run(Arguments::parse()).and_then(|()| terminal::require_all_said()) {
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

fn run(Arguments { options, list_tools, list_services, org_type, command }: Arguments) -> CommandResult {
    let command = command.unwrap_or(Command::Serve(serve::Serve::default()));
    let invocation = &match &command {
        Command::Demo => Invocation::for_demo(Options::default(), Arc::new(SystemClock))?,
        Command::Serve(serve) if options.demo && serve.is_service() => return serve.run_demo(options),
        _ => Invocation::new(options)?,
    };
    match command {
        _ if list_tools => vcfa::list_tools(invocation, org_type),
        _ if list_services => vcfa::list_services(invocation, org_type),
        Command::Setup(setup) => setup.run(invocation, org_type),
        Command::Vcfa(command) => command.run(invocation, org_type),
        Command::Demo => demo::run(invocation),
        Command::Init(init) => init.run(invocation),
        Command::Doctor(doctor) => doctor.run(invocation),
        Command::Serve(serve) => serve.run(invocation),
        Command::Client(client) => client.run(invocation),
        Command::Service(service) => service.run(invocation),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "interlock", &mut script);
            terminal::tell(String::from_utf8_lossy(&script))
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
        Command::Tools => terminal::tell(reference::markdown()),
        Command::Simulate(simulate) => simulate.run(),
    }
}
