//! `audit`: an auditor's questions. But for `reconcile`, none of them changes the log.

mod checkpoints;
mod export;
mod list;
mod show;
mod verify;

use std::path::{Path, PathBuf};

use super::{Context, Failure, Outcome, terminal::say};
use crate::{audit::Archive, policy::Vocabulary, text::counted};

#[derive(clap::Args)]
pub struct Audit {
    /// A copy of the log, or a JSONL export, in place of the live log
    #[arg(long, global = true, value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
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
    pub fn run(self, context: &Context) -> Outcome {
        let archive = open_archive(context, self.db.as_deref())?;
        match self.command {
            Command::List(list) => list.run(&archive, context.zone()),
            Command::Verify(verify) => verify.run(&archive),
            Command::Show(show) => show.run(&archive, context.zone()),
            Command::Stats(stats) => stats.run(&archive, context.zone()),
            Command::Export(export) => export.run(&archive, context.zone()),
            Command::Backup { file } => export::backup(&archive, &file),
            Command::Checkpoint => verify::checkpoint(&archive),
            Command::Reconcile if self.db.is_some() => {
                Err(Failure::Settings("`reconcile` writes to the live log, so it takes no --db".into()))
            }
            Command::Reconcile => reconcile(context),
        }
    }
}

fn reconcile(context: &Context) -> Outcome {
    let app = context.app_without_policy()?;
    if app.toolbox.targets().is_empty() {
        return Err(Failure::Settings(super::context::NO_TARGET.into()));
    }
    let found = app.reconcile()?;
    for story in &found.changes {
        say(format!(
            "Change {} is {}{}: {}",
            story.id(),
            story.status,
            if story.is_open() { ", and still open" } else { "" },
            story.attempt.summary()
        ));
    }
    found.outside.iter().for_each(|change| say(change.narrate(app.zone)));
    found.unread.iter().for_each(|why| say(format!("Not compared: {why}")));
    say(format!(
        "{} read; {}.",
        counted(found.settings_seen, "setting"),
        counted(found.outside.len(), "new outside change")
    ));
    if found.unread.is_empty() { Ok(()) } else { Err(Failure::Told) }
}

pub fn open_archive(context: &Context, db: Option<&Path>) -> Result<Archive, Failure> {
    match db {
        Some(path) => Archive::open(path)
            .map_err(|error| Failure::Settings(format!("{} cannot be read: {error}", path.display()))),
        None => Ok(Archive::database(context.home.log())),
    }
}

/// For the demo.
pub fn show_and_verify(context: &Context) -> Outcome {
    let archive = open_archive(context, None)?;
    list::List::default().run(&archive, context.zone())?;
    verify::Verify::default().run(&archive)
}
