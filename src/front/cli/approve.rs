//! The owner's say: `approve`, `reject`, `freeze`, `unfreeze` and `undo`.

use serde_json::{Value, json};

use super::{
    CommandResult, Failure, Invocation,
    call::describe_write,
    invocation::command_line,
    passphrase::prove,
    terminal::{ask, is_interactive, require_person, say},
};
use crate::{
    app::{App, CONFIRM, ToolResult, UNDO},
    audit::ChangeRow,
    base::calendar::Deadline,
    gate::{self, CallKind},
    model::{ChangeId, Channel, Status, members},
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
        let waiting = app.log.read(|view| view.waiting_for_a_person(app.clock.now()))?.unwrap_or_default();
        match waiting.as_slice() {
            [] => say("Nothing is waiting for a person."),
            [only] if !self.list && is_interactive() => return approve(invocation, &app, only.change_id),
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
        row.expires_at.map(|at| app.zone.display(at)).unwrap_or_default()
    )
}

fn approve(invocation: &Invocation, app: &App, id: ChangeId) -> CommandResult {
    let story = app
        .log
        .read(|view| view.story(id))?
        .flatten()
        .ok_or_else(|| Failure::Other(format!("there is no change {id}; `interlock approve` lists what waits")))?;
    let standing = gate::Reply::of(&story, app.clock.now());
    if standing.status != Status::NeedsApproval {
        return Err(Failure::Other(format!(
            "change {id} is not waiting for a person. It is {}",
            describe_write(&json!(standing))
        )));
    }
    say(story.for_approver());
    let client = &story.attempt.client;
    let asker = if client.claimed {
        format!("a client that calls itself {}", crate::base::text::quote(&client.name))
    } else {
        client.name.clone()
    };
    say(format!("Asked for at {} by {asker}. To say no: `interlock reject {id}`.", app.zone.display(story.at)));
    let approver = prove(invocation, "Passphrase, to approve")?;
    let answer = app.approve(&story, &approver, Channel::Terminal, Deadline::for_call());
    let is_left =
        app.log.read(|view| view.known_story(id))?.is_some_and(|story| story.status == Status::NeedsConfirmation);
    if is_left {
        say("Approved. It cannot be performed from here, so it will be when the agent calls confirm_change.");
        return Ok(());
    }
    tell(&answer)
}

fn tell(answer: &ToolResult) -> CommandResult {
    say(describe_write(&answer.value));
    if answer.is_error { Err(Failure::Told) } else { Ok(()) }
}

pub fn reject(invocation: &Invocation, id: i64) -> CommandResult {
    if !gate::reject(&invocation.log, ChangeId(id), &command_line().caller)? {
        return Err(Failure::Other(format!("change {id} is not waiting; `interlock approve --list` shows what is")));
    }
    say(format!("Change {id} is rejected."));
    Ok(())
}

pub fn freeze(invocation: &Invocation) -> CommandResult {
    match gate::freeze(&invocation.log, &command_line().caller)? {
        Some(notice) => {
            say(&notice.text);
            invocation.notify(notice);
        }
        None => say("Writes are frozen already. `interlock unfreeze` lifts it."),
    }
    Ok(())
}

pub fn unfreeze(invocation: &Invocation) -> CommandResult {
    let notice = gate::unfreeze(&invocation.log, &prove(invocation, "Passphrase, to let writes go on")?)?;
    say(&notice.text);
    invocation.notify(notice);
    Ok(())
}

/// At a terminal it is the owner's own change, which passes a freeze. Anywhere else it is an agent's.
pub fn undo(invocation: &Invocation, id: i64) -> CommandResult {
    let (app, client) = (invocation.app()?, command_line());
    let args = members(json!({"changeId": id}));
    let as_owner = is_interactive() && !invocation.passphrases().names()?.is_empty();
    let answer: ToolResult = match app.toolbox.find(UNDO).filter(|_| as_owner) {
        Some(tool) => app.write(&app.gate(&client, Deadline::for_call()), tool, args, CallKind::AskingAsOwner).into(),
        None => app.call(&client, UNDO, args, Deadline::for_call()),
    };
    let field = |name| answer.value.get(name).cloned().unwrap_or(Value::Null);
    match answer.awaits_person {
        Some(undoing) if as_owner => approve(invocation, &app, undoing)
            .inspect_err(|_| drop(gate::reject(&invocation.log, undoing, &client.caller))),
        Some(undoing) => {
            tell(&answer).and(Err(Failure::Other(format!("the undo waits for `interlock approve {undoing}`"))))
        }
        None if field("status") == json!(Status::NeedsConfirmation) => {
            let confirmation = members(json!({"token": field("token"), "summary": field("summary")}));
            tell(&app.call(&client, CONFIRM, confirmation, Deadline::for_call()))
        }
        None => tell(&answer),
    }
}
