//! The four things that the console can do. None of them touches the policy.

use axum::http::StatusCode;

use super::{Problem, Shown, Visit};
use crate::{
    approval::Approver,
    audit::Story,
    calendar::Deadline,
    change::{Channel, Status},
    gate::{self, Reply},
    notify::Notice,
};

fn approver(visit: &Visit) -> Result<Approver, Problem> {
    let typed = visit.fields.get("passphrase").filter(|typed| !typed.is_empty());
    let typed = typed.ok_or_else(|| Problem(StatusCode::FORBIDDEN, "this needs the passphrase".into()))?;
    Ok(visit.app().passphrases().verify(&typed.as_str().into())?)
}

fn no_longer_waits(story: &Story) -> Problem {
    Problem(StatusCode::CONFLICT, format!("change {} is not waiting any more", story.id()))
}

fn to_story(story: &Story) -> Shown {
    Shown::Elsewhere(format!("/change?id={}", story.id()))
}

pub fn approve(visit: &Visit) -> Result<Shown, Problem> {
    visit.require_every_read()?;
    let (app, story) = (visit.app(), visit.story()?);
    if Reply::of(&story, app.clock.now()).status != Status::NeedsApproval {
        return Err(no_longer_waits(&story));
    }
    let answer = app.approve(&story, &approver(visit)?, Channel::Page, Deadline::for_call());
    // A refusal that leaves the change waiting is in no story, so it is told here.
    match answer.reason() {
        Some(why) if answer.is_error && visit.story()?.status.is_waiting() => {
            Err(Problem(StatusCode::FORBIDDEN, why.into()))
        }
        _ => Ok(to_story(&story)),
    }
}

pub fn reject(visit: &Visit) -> Result<Shown, Problem> {
    let story = visit.story()?;
    if gate::reject(&visit.app().log, story.id(), &visit.client.caller)? {
        Ok(to_story(&story))
    } else {
        Err(no_longer_waits(&story))
    }
}

pub fn freeze(visit: &Visit) -> Result<Shown, Problem> {
    if !visit.may_freeze() {
        return Err(Problem(
            StatusCode::FORBIDDEN,
            "a read-only client can only look; sign in with the passphrase".into(),
        ));
    }
    Ok(announce(visit, gate::freeze(&visit.app().log, &visit.client.caller)?))
}

pub fn unfreeze(visit: &Visit) -> Result<Shown, Problem> {
    Ok(announce(visit, Some(gate::unfreeze(&visit.app().log, &approver(visit)?)?)))
}

fn announce(visit: &Visit, notice: Option<Notice>) -> Shown {
    visit.app().notify_or_warn(notice.as_slice());
    Shown::Elsewhere("/".into())
}
