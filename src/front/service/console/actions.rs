//! The four things that the console can do. None of them touches the policy.

use axum::http::StatusCode;

use super::{PageRequest, Problem, Shown};
use crate::{
    app::{Approver, PassphraseChannel, Reply, log::Story},
    base::calendar::Deadline,
    model::{Notice, Status},
};

fn approver(request: &PageRequest) -> Result<Approver, Problem> {
    let typed = request
        .fields
        .get("passphrase")
        .filter(|typed| !typed.is_empty());
    let typed =
        typed.ok_or_else(|| Problem(StatusCode::FORBIDDEN, "this needs the passphrase".into()))?;
    Ok(request
        .app()
        .controls
        .passphrases()
        .verify(&typed.as_str().into())?)
}

fn no_longer_waits(story: &Story) -> Problem {
    Problem(
        StatusCode::CONFLICT,
        format!("change {} is not waiting any more", story.id()),
    )
}

fn to_story(story: &Story) -> Shown {
    Shown::Elsewhere(format!("/change?id={}", story.id()))
}

pub fn approve(request: &PageRequest) -> Result<Shown, Problem> {
    request.require_every_read()?;
    let (app, story) = (request.app(), request.story()?);
    if Reply::of(&story, app.now()).status != Status::NeedsApproval {
        return Err(no_longer_waits(&story));
    }
    let answer = app.approve(
        &story,
        &approver(request)?,
        PassphraseChannel::Page,
        Deadline::for_call(),
    );
    // A refusal that leaves the change waiting is not logged, so the change's page would not show
    // it. It is shown here instead.
    match answer.reason() {
        Some(why) if answer.status.is_error() && request.story()?.status.is_waiting() => {
            Err(Problem(StatusCode::FORBIDDEN, why.into()))
        }
        _ => Ok(to_story(&story)),
    }
}

pub fn reject(request: &PageRequest) -> Result<Shown, Problem> {
    let story = request.story()?;
    if request
        .app()
        .controls
        .reject(story.id(), &request.client.caller)?
    {
        Ok(to_story(&story))
    } else {
        Err(no_longer_waits(&story))
    }
}

pub fn freeze(request: &PageRequest) -> Result<Shown, Problem> {
    if !request.may_freeze() {
        return Err(Problem(
            StatusCode::FORBIDDEN,
            "a read-only client can only look; sign in with the passphrase".into(),
        ));
    }
    Ok(announce(
        request,
        request.app().controls.freeze(&request.client.caller)?,
    ))
}

pub fn unfreeze(request: &PageRequest) -> Result<Shown, Problem> {
    Ok(announce(
        request,
        Some(request.app().controls.unfreeze(&approver(request)?)?),
    ))
}

fn announce(request: &PageRequest, notice: Option<Notice>) -> Shown {
    request.app().controls.notify_or_warn(notice.as_slice());
    Shown::Elsewhere("/".into())
}
