//! `audit`: an auditor's questions. But for `reconcile`, none of them changes the log.

mod list;
mod verify;

use std::path::{Path, PathBuf};

use super::{Context, Failure, Outcome};
use crate::audit::Archive;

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
}

impl Audit {
    pub fn run(self, context: &Context) -> Outcome {
        let archive = open_archive(context, self.db.as_deref())?;
        match self.command {
            Command::List(list) => list.run(&archive, context.zone()),
            Command::Verify(verify) => verify.run(&archive),
        }
    }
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
