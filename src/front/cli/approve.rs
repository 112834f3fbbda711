//! The commands by which the owner decides: `approve`, `reject`, `freeze`, `unfreeze` and `undo`.

use serde_json::json;

use super::{
    Invocation,
    call::{call_and_confirm, describe_write, print},
    invocation::command_line,
    passphrase::prove,
};
use crate::{
    app::{App, PassphraseChannel, Reply, UNDO, log::ChangeRow},
    base::{
        calendar::Deadline,
        terminal::{CommandResult, Failure, ask, is_interactive, require_person, say},
    },
    model::{ChangeId, Status},
};

#[derive(clap::Args)]
pub struct Approve {
    /// The change; leave it out to choose from what waits
    id: Option<i64>,
    /// Only list what waits
    #[arg(long, conflicts_with = "id")]
    list: bool,
}

impl Approve {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let app = invocation.app_without_policy()?;
        if let Some(id) = self.id {
            return approve(invocation, &app, ChangeId(id));
        }
        let waiting = app
            .controls
            .read_log(|view| view.waiting_for_a_person(app.now()))?
            .unwrap_or_default();
        match waiting.as_slice() {
            [] => say("Nothing is waiting for a person."),
            [only] if !self.list && is_interactive() => {
                return approve(invocation, &app, only.change_id);
            }
            rows => rows.iter().for_each(|row| say(waiting_line(&app, row))),
        }
        if waiting.is_empty() || self.list {
            return Ok(());
        }
        require_person()?;
        let choose = |typed: &str| {
            waiting
                .iter()
                .map(|row| row.change_id)
                .find(|id| id.to_string() == typed)
                .ok_or_else(|| "give a number from the list, or press Ctrl-C".into())
        };
        approve(invocation, &app, ask("Which change", None, choose)?)
    }
}

fn waiting_line(app: &App, row: &ChangeRow) -> String {
    format!(
        "{:>4}  {}  (until {})",
        row.change_id,
        row.summary,
        row.expires_at
            .map(|at| app.zone.display(at))
            .unwrap_or_default()
    )
}

fn approve(invocation: &Invocation, app: &App, id: ChangeId) -> CommandResult {
    let story = app
        .controls
        .read_log(|view| view.story(id))?
        .flatten()
        .ok_or_else(|| {
            Failure::Other(format!(
                "there is no change {id}; `interlock approve` lists what waits"
            ))
        })?;
    let standing = Reply::of(&story, app.now());
    if standing.status != Status::NeedsApproval {
        return Err(Failure::Other(format!(
            "change {id} is not waiting for a person. It is {}",
            describe(&standing)
        )));
    }
    say(story.for_approver());
    let client = &story.attempt.client;
    let asker = if client.claimed {
        format!(
            "a client that calls itself {}",
            crate::base::text::quote(&client.name)
        )
    } else {
        client.name.clone()
    };
    say(format!(
        "Asked for at {} by {asker}. To say no: `interlock reject {id}`.",
        app.zone.display(story.at)
    ));
    let approver = prove(invocation, "Passphrase, to approve")?;
    let answer = app.approve(
        &story,
        &approver,
        PassphraseChannel::Terminal,
        Deadline::for_call(),
    );
    let is_left = app
        .controls
        .read_log(|view| view.known_story(id))?
        .is_some_and(|story| story.status == Status::NeedsConfirmation);
    if is_left {
        say(
            "Approved. It cannot be performed from here, so it will be when the agent calls confirm_change.",
        );
        return Ok(());
    }
    tell(&answer)
}

fn describe(reply: &Reply) -> String {
    describe_write(
        reply.status,
        reply.summary.as_deref(),
        &reply.reasons,
        &reply.warnings,
    )
}

fn tell(reply: &Reply) -> CommandResult {
    say(describe(reply));
    if reply.status.is_error() {
        Err(Failure::Told)
    } else {
        Ok(())
    }
}

pub fn reject(invocation: &Invocation, id: i64) -> CommandResult {
    if !invocation
        .controls()
        .reject(ChangeId(id), &command_line().caller)?
    {
        return Err(Failure::Other(format!(
            "change {id} is not waiting; `interlock approve --list` shows what is"
        )));
    }
    say(format!("Change {id} is rejected."));
    Ok(())
}

pub fn freeze(invocation: &Invocation) -> CommandResult {
    match invocation.controls().freeze(&command_line().caller)? {
        Some(notice) => {
            say(&notice.text);
            invocation.controls().notify_or_warn(&[notice]);
        }
        None => say("Writes are frozen already. `interlock unfreeze` lifts it."),
    }
    Ok(())
}

pub fn unfreeze(invocation: &Invocation) -> CommandResult {
    let notice = invocation
        .controls()
        .unfreeze(&prove(invocation, "Passphrase, to let writes go on")?)?;
    say(&notice.text);
    invocation.controls().notify_or_warn(&[notice]);
    Ok(())
}

/// Undoes a change. At a terminal, with a passphrase set, the undo is the owner's own change and
/// passes a freeze; otherwise it is judged as an agent's call.
pub fn undo(invocation: &Invocation, id: i64) -> CommandResult {
    let (app, client) = (invocation.app()?, command_line());
    if is_interactive() && !invocation.passphrases().names()?.is_empty() {
        let reply = app.undo_as_owner(&client, ChangeId(id));
        let Some(undoing) = reply.awaits_person() else {
            return tell(&reply);
        };
        // If the owner does not approve the undo, reject it, so that it does not stay in the list
        // of waiting changes.
        return approve(invocation, &app, undoing)
            .inspect_err(|_| drop(app.controls.reject(undoing, &client.caller)));
    }
    let result = call_and_confirm(&app, &client, UNDO, json!({"changeId": id}));
    let Some(reply) = result.reply() else {
        return print(result);
    };
    tell(reply)?;
    match reply.awaits_person() {
        Some(undoing) => Err(Failure::Other(format!(
            "the undo waits for `interlock approve {undoing}`"
        ))),
        None => Ok(()),
    }
}
