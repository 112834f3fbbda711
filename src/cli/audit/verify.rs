//! `audit verify`.

use std::{collections::BTreeSet, fs};

use crate::{
    audit::{
        Archive, Receipt,
        verify::{Depth, Sound, Unsound, verify},
    },
    cli::{
        Failure, Outcome,
        terminal::{Progress, say},
    },
    text::{counted, list, quote},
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

pub fn checkpoints(given: &[String]) -> Result<BTreeSet<Receipt>, Failure> {
    let mut receipts = BTreeSet::new();
    for checkpoint in given {
        let found = match (checkpoint.parse(), fs::read(checkpoint)) {
            (Ok(receipt), _) => vec![receipt],
            (_, Ok(bytes)) => receipts_in(&bytes),
            (Err(form), Err(error)) => {
                return Err(Failure::Settings(format!(
                    "{} is neither a receipt ({form}) nor a file that can be read ({error})",
                    quote(checkpoint)
                )));
            }
        };
        if found.is_empty() {
            return Err(Failure::Settings(format!(
                "{} holds no receipt, so it would prove nothing. It must be UTF-8 text with SEQ:HASH in it",
                quote(checkpoint)
            )));
        }
        receipts.extend(found);
    }
    Ok(receipts)
}

fn receipts_in(bytes: &[u8]) -> Vec<Receipt> {
    let text = String::from_utf8_lossy(bytes);
    let pairs = text.split(':').zip(text.split(':').skip(1));
    pairs
        .filter_map(|(before, after)| {
            let seq = before.rsplit(|c: char| !c.is_ascii_digit()).next()?;
            // `sha256:…` is somebody else's hash; `\n41:…` is ours, inside a JSON string.
            let lead = before.strip_suffix(seq)?;
            let stands_alone = !lead.ends_with(|c: char| c.is_ascii_alphabetic()) || lead.ends_with("\\n");
            format!("{seq}:{}", after.split(|c: char| !c.is_ascii_hexdigit()).next()?)
                .parse()
                .ok()
                .filter(|_| stands_alone)
        })
        .collect()
}

impl Verify {
    pub fn run(self, archive: &Archive) -> Outcome {
        let depth = if self.chain_only { Depth::Chain } else { Depth::Whole };
        let mut progress = Progress::of(archive.rows());
        let verified = verify(archive, checkpoints(&self.checkpoint)?, depth, &mut |seq| progress.reach(seq));
        drop(progress);
        say(describe(&verified, depth).join("\n"));
        verified.map(drop).map_err(|_| Failure::Told)
    }
}

/// The verdict, and then what it rests on and what it cannot prove.
pub fn describe(verified: &Result<Sound, Unsound>, depth: Depth) -> Vec<String> {
    let sound = match verified {
        Ok(sound) => sound,
        Err(unsound) => return vec![format!("FAILED: {unsound}.")],
    };
    let Some(head) = &sound.head else {
        return vec!["ok: the log is empty. Without a checkpoint, that cannot prove that it always was.".into()];
    };
    let mut lines = vec![format!("ok: the chain of {} is whole, up to {head}", counted(head.seq, "event"))];
    if depth == Depth::Whole {
        let (changes, writes, verdicts) =
            (counted(sound.changes, "attempt"), counted(sound.writes, "write"), counted(sound.judged_again, "verdict"));
        lines.push(format!("{changes} led to {writes}, each allowed and confirmed as the policy demanded; {verdicts} judged again and found the same."));
    }
    if sound.not_judged_again > 0 {
        lines.push(format!(
            "{} not judged again, being from another version of the judge. That is no sign of tampering.",
            counted(sound.not_judged_again, "verdict")
        ));
    }
    if !sound.unsettled.is_empty() {
        lines.push(format!(
            "Sent, with no outcome yet: change {}. `interlock audit reconcile` looks again.",
            list(&sound.unsettled)
        ));
    }
    lines.push(match sound.proven_to {
        None => "Without a checkpoint, this cannot prove that the tail was not cut, or that the whole chain was not rewritten.".into(),
        Some(seq) if seq == head.seq => "A checkpoint proves every row, and that none was cut before it was taken.".into(),
        Some(seq) => format!("Checkpoints prove rows 1 to {seq}. They cannot prove that later rows were not cut or rewritten."),
    });
    lines
}
