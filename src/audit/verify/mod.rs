//! Checks a log from its first row to its last: the hash chain, the story that the events tell, and
//! that the working tables agree. Only changes that can still get further events are kept in
//! memory.

mod stories;
mod structure;
mod tables;
mod verdicts;

use std::collections::BTreeSet;

use super::{
    Archive, Entry, LogError, Row, View,
    archive::{Storage, each_line},
    chain_hash,
};
use crate::model::{ChangeId, Receipt};
use stories::Stories;

const CUT_OFF: &str = "it is missing, and the tail has been cut";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The hashes, and that the log is as long as it has been.
    Chain,
    Whole,
}

/// What was found in a log with no fault.
#[derive(Debug, Default)]
pub struct Sound {
    pub head: Option<Receipt>,
    /// The last row that a checkpoint vouches for.
    pub proven_to: Option<i64>,
    pub changes: u64,
    pub writes: u64,
    pub judged_again: u64,
    /// How many verdicts came from another version of the judge and could not be checked. They are
    /// not a sign of tampering.
    pub not_judged_again: u64,
    /// Sent, with no outcome yet.
    pub unsettled: Vec<ChangeId>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unsound {
    #[error("row {seq} is bad: {why}")]
    Row { seq: i64, why: String },
    #[error("row {seq} is bad: {why}")]
    Checkpoint {
        seq: i64,
        why: String,
        receipt: Receipt,
    },
    #[error("the database has been altered or damaged: {0}")]
    Structure(String),
    #[error("the working tables do not agree with the events: {0}")]
    Tables(&'static str),
    /// The log could not be checked, which does not mean that it is unsound.
    #[error(transparent)]
    Log(#[from] LogError),
}

struct Verifier<'a> {
    head: Receipt,
    checkpoints: BTreeSet<Receipt>,
    proven_to: Option<i64>,
    stories: Option<Stories>,
    progress: &'a mut dyn FnMut(i64),
}

pub fn verify(
    archive: &Archive,
    checkpoints: BTreeSet<Receipt>,
    depth: Depth,
    progress: &mut dyn FnMut(i64),
) -> Result<Sound, Unsound> {
    let stories = (depth == Depth::Whole).then(Stories::default);
    let mut verifier = Verifier {
        head: Receipt::default(),
        checkpoints,
        proven_to: None,
        stories,
        progress,
    };
    let checked = match &archive.0 {
        Storage::Export { path, .. } => each_line(path, |row| verifier.take(&row)),
        // One transaction, so that a live log's tables are those of the rows just read.
        Storage::Database(log) => (log.read(|view| {
            view.each_row_after(i64::MIN, |row| verifier.take(&row))?;
            verifier.check_end()?;
            verifier.check_tables(view)
        }))
        .map(drop),
    };
    match checked {
        Err(Unsound::Log(LogError::Damaged(why))) => {
            return Err(Unsound::Row {
                seq: verifier.head.seq + 1,
                why,
            });
        }
        other => other?,
    }
    verifier.check_end()?;
    let sound = verifier.stories.map(Stories::summary).unwrap_or_default();
    Ok(Sound {
        head: Some(verifier.head).filter(|head| head.seq > 0),
        proven_to: verifier.proven_to,
        ..sound
    })
}

impl Verifier<'_> {
    fn take(&mut self, row: &Row) -> Result<(), Unsound> {
        let seq = self.head.seq + 1;
        let bad = |why: String| Unsound::Row { seq, why };
        if row.seq != seq {
            return Err(bad(format!(
                "it is missing; row {} stands in its place",
                row.seq
            )));
        }
        let hash = chain_hash(self.head.hash.as_bytes(), row.body.as_bytes());
        if hash != row.hash {
            return Err(bad(
                "its hash does not follow from its body and the row before".into(),
            ));
        }
        self.head = Receipt { seq, hash };
        while let Some(checkpoint) = self
            .checkpoints
            .first()
            .filter(|checkpoint| checkpoint.seq == seq)
        {
            if *checkpoint != self.head {
                let from = self
                    .proven_to
                    .filter(|proven| *proven < seq)
                    .map_or(1, |proven| proven + 1);
                let why = format!(
                    "it does not match its checkpoint, so the chain was rewritten somewhere in rows {from} to {seq} (or the receipt is another log's)"
                );
                return Err(Unsound::Checkpoint {
                    seq,
                    why,
                    receipt: checkpoint.clone(),
                });
            }
            self.checkpoints.pop_first();
            self.proven_to = Some(seq);
        }
        if let Some(stories) = &mut self.stories {
            let entry = Entry::parse(&row.body)
                .map_err(|error| bad(format!("it is not an event: {error}")))?;
            if entry.seq != seq {
                return Err(bad(format!("its body says that it is row {}", entry.seq)));
            }
            stories
                .take(entry)
                .map_err(|contradiction| bad(contradiction.to_string()))?;
        }
        (self.progress)(seq);
        Ok(())
    }

    fn check_end(&self) -> Result<(), Unsound> {
        let Some(receipt) = self.checkpoints.last().cloned() else {
            return Ok(());
        };
        let why = format!(
            "{CUT_OFF}: a checkpoint proves that there was a row {}",
            receipt.seq
        );
        Err(Unsound::Checkpoint {
            seq: self.head.seq + 1,
            why,
            receipt,
        })
    }

    fn check_tables(&self, view: &View) -> Result<(), Unsound> {
        let projected = view.projected_seq()?;
        if projected > self.head.seq {
            let why = format!("{CUT_OFF}: the working tables have seen {projected} rows");
            return Err(Unsound::Row {
                seq: self.head.seq + 1,
                why,
            });
        }
        let Some(stories) = &self.stories else {
            return Ok(());
        };
        structure::check(view)?;
        stories.tables.compare(view)
    }
}
