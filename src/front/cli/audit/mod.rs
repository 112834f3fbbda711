//! `audit`: an auditor's questions. Only `reconcile` changes the log.

mod checkpoints;
mod export;
mod list;
mod show;
mod verify;

use std::path::{Path, PathBuf};

use super::{Invocation, invocation::require_a_target};
use crate::{
    app::log::Archive,
    base::{
        terminal::{CommandResult, Failure, say},
        text::counted,
    },
};

#[derive(clap::Args)]
pub struct Audit {
    /// A copy of the log, or a JSONL export, in place of the live log
    #[arg(long, global = true, value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(subcommand)]
    command: AuditCommand,
}

#[derive(clap::Subcommand)]
enum AuditCommand {
    /// One line for each change, oldest first
    List(list::List),
    /// Check the chain and the story, and name the first bad row
    Verify(verify::Verify),
    /// The whole story of one change, with the policy that was in force
    Show(show::Show),
    /// Counts by status, tool, target, client and approver
    Stats(show::Stats),
    /// The log as JSON lines, a spreadsheet, or a printable report
    Export(export::Export),
    /// Check the chain and print the latest receipt, to keep somewhere else
    Checkpoint,
    /// Read the targets now: settle writes in doubt, and record outside changes
    Reconcile,
    /// Take a consistent copy of a live log
    Backup { file: PathBuf },
}

impl Audit {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let archive = open_archive(invocation, self.db.as_deref())?;
        match self.command {
            AuditCommand::List(list) => list.run(&archive, invocation.zone()),
            AuditCommand::Verify(verify) => verify.run(&archive),
            AuditCommand::Show(show) => show.run(&archive, invocation.zone()),
            AuditCommand::Stats(stats) => stats.run(&archive, invocation.zone()),
            AuditCommand::Export(export) => export.run(&archive, invocation.zone()),
            AuditCommand::Backup { file } => export::backup(&archive, &file),
            AuditCommand::Checkpoint => verify::checkpoint(&archive),
            AuditCommand::Reconcile if self.db.is_some() => Err(Failure::Settings(
                "`reconcile` writes to the live log, so it takes no --db".into(),
            )),
            AuditCommand::Reconcile => reconcile(invocation),
        }
    }
}

fn reconcile(invocation: &Invocation) -> CommandResult {
    let app = invocation.app_without_policy()?;
    require_a_target(&app)?;
    let found = app.reconcile()?;
    for story in &found.changes {
        say(format!(
            "Change {} is {}{}: {}",
            story.id(),
            story.status,
            if story.is_open() {
                ", and still open"
            } else {
                ""
            },
            story.attempt.summary()
        ));
    }
    found
        .outside
        .iter()
        .for_each(|change| say(change.narrate(app.zone)));
    found
        .unread
        .iter()
        .for_each(|why| say(format!("Not compared: {why}")));
    say(format!(
        "{} read; {}.",
        counted(found.settings_seen, "setting"),
        counted(found.outside.len(), "new outside change")
    ));
    if found.unread.is_empty() {
        Ok(())
    } else {
        Err(Failure::Told)
    }
}

pub fn open_archive(invocation: &Invocation, db: Option<&Path>) -> Result<Archive, Failure> {
    match db {
        Some(path) => Archive::open(path).map_err(|error| {
            Failure::Settings(format!("{} cannot be read: {error}", path.display()))
        }),
        None => Ok(Archive::database(invocation.home.log())),
    }
}

/// Runs `audit list` and `audit verify`, for the demo.
pub fn show_and_verify(invocation: &Invocation) -> CommandResult {
    let archive = open_archive(invocation, None)?;
    list::List::default().run(&archive, invocation.zone())?;
    verify::Verify::default().run(&archive)
}
