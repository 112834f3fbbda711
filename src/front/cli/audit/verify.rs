//! `audit verify` and `audit checkpoint`.

use super::checkpoints::{self, Checkpoints};
use crate::{
    app::log::{Archive, Depth, Sound, Unsound, verify},
    base::{
        terminal::{CommandResult, Failure, progress_bar, say, tell},
        text::{counted, list},
    },
    model::Receipt,
};

#[derive(clap::Args, Default)]
pub struct Verify {
    /// A receipt, or any text file that holds receipts, such as a chat transcript; repeat it for more
    #[arg(long, value_name = "SEQ:HASH|FILE")]
    checkpoint: Vec<String>,
    /// Check only the hashes, and not the story that the events tell
    #[arg(long)]
    chain_only: bool,
}

impl Verify {
    pub fn run(self, archive: &Archive) -> CommandResult {
        let depth = if self.chain_only {
            Depth::Chain
        } else {
            Depth::Whole
        };
        let checkpoints = checkpoints::read(&self.checkpoint)?;
        let verified = examine(archive, &checkpoints, depth)?;
        say(describe(&verified, &checkpoints, depth).join("\n"));
        verified.map(drop).map_err(|_| Failure::Told)
    }
}

/// Verifies the log. The outer error means that it could not be checked, so that a missing or
/// unreadable log is never reported as whole or as altered.
pub fn examine(
    archive: &Archive,
    checkpoints: &Checkpoints,
    depth: Depth,
) -> Result<Result<Sound, Unsound>, Failure> {
    let path = archive.path();
    if matches!(path.try_exists(), Ok(false))
        || path.parent().is_some_and(|folder| folder.is_file())
    {
        // This read fails with a better message if the log is gone but its `-wal` file is left.
        archive.read(|_| Ok::<_, Failure>(()))?;
        return Err(Failure::Settings(format!(
            "there is no log at {}; check INTERLOCK_HOME, or name one with --db",
            path.display()
        )));
    }
    let progress = progress_bar(archive.rows());
    match verify(
        archive,
        checkpoints.keys().cloned().collect(),
        depth,
        &mut |seq| progress.set_position(seq.unsigned_abs()),
    ) {
        Err(Unsound::Log(error)) => Err(Failure::Settings(format!(
            "{} was not checked: {error}",
            path.display()
        ))),
        verified => Ok(verified),
    }
}

/// The log's latest receipt, if its chain verifies. A receipt vouches for every row before it, so a
/// broken chain gets none.
pub fn vouch(archive: &Archive) -> Result<Result<Option<Receipt>, Unsound>, Failure> {
    Ok(examine(archive, &Checkpoints::new(), Depth::Chain)?.map(|sound| sound.head))
}

pub fn checkpoint(archive: &Archive) -> CommandResult {
    match vouch(archive)? {
        Ok(Some(head)) => tell(head),
        Ok(None) => Err(Failure::Other(
            "the log is empty, so there is no receipt yet".into(),
        )),
        Err(unsound) => Err(Failure::Other(format!(
            "the log is damaged, so it gets no receipt: {unsound}"
        ))),
    }
}

fn describe_fault(unsound: &Unsound, checkpoints: &Checkpoints) -> Vec<String> {
    let mut lines = vec![format!("FAILED: {unsound}.")];
    if let Unsound::Checkpoint { receipt, .. } = unsound
        && let Some(Some(place)) = checkpoints.get(receipt)
    {
        lines.push(format!(
            "That receipt is on {place}. See that it came from Interlock: an agent's own words in a transcript can hold a made-up one."
        ));
    }
    lines
}

/// The verdict, and then what it rests on and what it cannot prove.
pub fn describe(
    verified: &Result<Sound, Unsound>,
    checkpoints: &Checkpoints,
    depth: Depth,
) -> Vec<String> {
    let sound = match verified {
        Ok(sound) => sound,
        Err(unsound) => return describe_fault(unsound, checkpoints),
    };
    let Some(head) = &sound.head else {
        return vec![
            "ok: the log is empty. Without a checkpoint, that cannot prove that it always was."
                .into(),
        ];
    };
    let mut lines = vec![format!(
        "ok: the chain of {} is whole, up to {head}",
        counted(head.seq, "event")
    )];
    if depth == Depth::Whole {
        let (changes, writes, verdicts) = (
            counted(sound.changes, "attempt"),
            counted(sound.writes, "write"),
            counted(sound.judged_again, "verdict"),
        );
        let allowed = match sound.not_judged_again {
            0 => "each allowed and confirmed as the policy demanded",
            _ => "each confirmed as its recorded verdict demanded",
        };
        lines.push(format!(
            "{changes} led to {writes}, {allowed}; {verdicts} judged again and found the same."
        ));
    }
    if sound.not_judged_again > 0 {
        lines.push(format!(
            "{} not judged again, being from another version of the judge. That is no sign of tampering, but only that version can check them against the policy.",
            counted(sound.not_judged_again, "verdict")
        ));
    }
    if !sound.unsettled.is_empty() {
        lines.push(format!(
            "Sent, with no outcome yet: change {}. `interlock audit reconcile` looks again.",
            list(&sound.unsettled)
        ));
    }
    if !checkpoints.is_empty() {
        lines.push(format!(
            "{} checked against the chain.",
            counted(checkpoints.len(), "receipt")
        ));
    }
    lines.push(match sound.proven_to {
        None => "Without a checkpoint, this cannot prove that the tail was not cut, or that the whole chain was not rewritten.".into(),
        Some(seq) if seq == head.seq => "A checkpoint proves every row, and that none was cut before it was taken.".into(),
        Some(seq) => format!("Checkpoints prove rows 1 to {seq}. They cannot prove that later rows were not cut or rewritten."),
    });
    lines
}
