//! `policy replay`: past attempts, judged again.

use std::{path::PathBuf, sync::Arc};

use super::{Invocation, audit::open_archive};
use crate::{
    app::{Policy, Replayed, log::Attempt, replay},
    base::{
        terminal::{CommandResult, say},
        text::{counted, list},
    },
    model::{Decision, Verdict},
};

pub(super) fn run(
    invocation: &Invocation,
    policy: Arc<Policy>,
    db: Option<PathBuf>,
) -> CommandResult {
    let (archive, zone) = (open_archive(invocation, db.as_deref())?, invocation.zone());
    let Replayed {
        judged,
        different,
        unplanned,
    } = replay(&archive, policy, |attempt, at, was, now| {
        say(describe_difference(attempt, &zone.display(at), was, now))
    })?;
    say(format!(
        "{different} of {} would have been judged differently, each against the settings as they were then.",
        counted(judged, "attempt")
    ));
    if unplanned > 0 {
        say(format!(
            "Not replayed: {} denied before the target was read, which leaves nothing to judge.",
            counted(unplanned, "attempt")
        ));
    }
    Ok(())
}

fn describe_difference(attempt: &Attempt, at: &str, was: Decision, now: &Verdict) -> String {
    let rules = list(now.reasons.iter().map(|reason| &reason.rule));
    format!(
        "{:>4}  {at}  {was} -> {}  {}  {}  ({rules})",
        attempt.change_id,
        now.decision,
        attempt.tool,
        attempt.summary()
    )
}
