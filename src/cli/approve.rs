//! The owner's say: `approve`, `reject`, `freeze`, `unfreeze` and `undo`.

use serde_json::{Value, json};

use super::{
    Context, Failure, Outcome,
    call::describe_write,
    context::command_line,
    passphrase::prove,
    terminal::{ask, is_interactive, require_person, say},
};
use crate::{
    app::{Answer, App, CONFIRM, UNDO},
    audit::ChangeRow,
    calendar::Deadline,
    change::{ChangeId, Channel, Status, members},
    gate::{self, Origin},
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
    pub fn run(self, context: &Context) -> Outcome {
        let app = context.app_without_policy()?;
        if let Some(id) = self.id {
            return approve(context, &app, ChangeId(id));
        }
        let waiting = app.log.read(|view| view.waiting_for_a_person(app.clock.now()))?.unwrap_or_default();
        match waiting.as_slice() {
            [] => say("Nothing is waiting for a person."),
            [only] if !self.list && is_interactive() => return approve(context, &app, only.change_id),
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
        approve(context, &app, ask("Which change", None, choose)?)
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

fn approve(context: &Context, app: &App, id: ChangeId) -> Outcome {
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
        format!("a client that calls itself {}", crate::text::quote(&client.name))
    } else {
        client.name.clone()
    };
    say(format!("Asked for at {} by {asker}. To say no: `interlock reject {id}`.", app.zone.display(story.at)));
    let approver = prove(context, "Passphrase, to approve")?;
    let answer = app.approve(&story, &approver, Channel::Terminal, Deadline::for_call());
    let is_left =
        app.log.read(|view| view.known_story(id))?.is_some_and(|story| story.status == Status::NeedsConfirmation);
    if is_left {
        say("Approved. It cannot be performed from here, so it will be when the agent calls confirm_change.");
        return Ok(());
    }
    tell(&answer)
}

fn tell(answer: &Answer) -> Outcome {
    say(describe_write(&answer.value));
    if answer.is_error { Err(Failure::Told) } else { Ok(()) }
}

pub fn reject(context: &Context, id: i64) -> Outcome {
    if !gate::reject(&context.log, ChangeId(id), &command_line().caller)? {
        return Err(Failure::Other(format!("change {id} is not waiting; `interlock approve --list` shows what is")));
    }
    say(format!("Change {id} is rejected."));
    Ok(())
}

pub fn freeze(context: &Context) -> Outcome {
    match gate::freeze(&context.log, &command_line().caller)? {
        Some(notice) => {
            say(&notice.text);
            context.notify(notice);
        }
        None => say("Writes are frozen already. `interlock unfreeze` lifts it."),
    }
    Ok(())
}

pub fn unfreeze(context: &Context) -> Outcome {
    let notice = gate::unfreeze(&context.log, &prove(context, "Passphrase, to let writes go on")?)?;
    say(&notice.text);
    context.notify(notice);
    Ok(())
}

/// At a terminal it is the owner's own change, which passes a freeze. Anywhere else it is an agent's.
pub fn undo(context: &Context, id: i64) -> Outcome {
    let (app, client) = (context.app()?, command_line());
    let args = members(json!({"changeId": id}));
    let as_owner = is_interactive() && !context.passphrases().names()?.is_empty();
    let answer: Answer = match app.toolbox.find(UNDO).filter(|_| as_owner) {
        Some(tool) => app.write(&app.gate(&client, Deadline::for_call()), tool, args, Origin::AskingAsOwner).into(),
        None => app.call(&client, UNDO, args, Deadline::for_call()),
    };
    let field = |name| answer.value.get(name).cloned().unwrap_or(Value::Null);
    match answer.awaits_person {
        Some(undoing) if as_owner => {
            approve(context, &app, undoing).inspect_err(|_| drop(gate::reject(&context.log, undoing, &client.caller)))
        }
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
