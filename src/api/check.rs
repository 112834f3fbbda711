//! Sending a write, following its tracker, and reading the item again. Accepted is never applied.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Api, Failure, Progress, Tracker,
    preview::{self, Field},
    reply,
};
use crate::{
    calendar::{Clock, Deadline, Span, SystemClock},
    change::{Args, Request, Step, members},
    gate::{Look, Permit, Seen, Sent, SentAt},
    http::{Encoded, Response},
    openapi::{encode, encode_body, text_of},
    redact::MARK_START,
};

/// How long work that was accepted with 202, and no tracker, is taken to be running.
const UNTRACKED: Span = Span::MINUTE.times(10);

#[derive(Serialize, Deserialize)]
pub struct Expected {
    pub device: String,
    pub shows: Shows,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Shows {
    /// The body's fields, of which these were otherwise before.
    Changed {
        url: String,
        was_there: bool,
        differed: Vec<Vec<String>>,
    },
    Gone {
        url: String,
    },
    /// A new item in the collection, under the id that the reply gives for `key`.
    New {
        collection: String,
        key: String,
    },
    /// The item that owns the path: worth showing, but no proof.
    Owner {
        url: String,
        field: Option<(String, String)>,
    },
    /// The policy denies the item's GET, so neither that nor the write's reply is shown.
    Hidden,
    /// The API's own dry run, which is never `applied`.
    Rehearsal,
    Nothing,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Handle {
    trackers: Vec<Tracker>,
    new_item: Option<String>,
    is_deferred: bool,
    reply: Value,
}

impl Api {
    /// The request as bytes, and the secrets that went back into it.
    fn encode(&self, request: &Request) -> Result<(Encoded, Vec<String>), String> {
        let lost = || "A secret in this change is no longer in memory. Ask for it again.".to_owned();
        let mut secrets = Vec::new();
        let mut unseal = |mut value: Value| {
            self.vault.unseal(&mut value).map(|more| secrets.extend(more)).map(|()| value).ok_or_else(lost)
        };
        let mut pairs = Vec::new();
        for pair in request.path.split('&') {
            pairs.push(match pair.rsplit_once('=').filter(|(_, value)| value.contains(&encode(MARK_START))) {
                Some((key, value)) => format!(
                    "{key}={}",
                    encode(&text_of(&unseal(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into())?))
                ),
                None => pair.into(),
            });
        }
        let (mut headers, mut body) = (Vec::new(), None);
        for (name, value) in &request.headers {
            match request.body.clone().filter(|_| name == "Content-Type") {
                Some(sealed) => body = Some(encode_body(value, &unseal(sealed)?)?),
                None => headers.push((name.clone(), text_of(&unseal(value.as_str().into())?))),
            }
        }
        Ok((Encoded { path: pairs.join("&"), headers, body }, secrets))
    }

    pub(super) fn send_step(&self, permit: Permit, step: &Step, deadline: Deadline) -> Sent {
        let (encoded, secrets) = match self.encode(permit.request()) {
            Ok(encoded) => encoded,
            Err(why) => return Sent::NotSent(why),
        };
        let path = &step.request.path;
        let mut response = match self
            .authorized(path, deadline, |authorize| self.client.send_encoded(permit, &encoded, authorize, deadline))
        {
            Ok(response) => response,
            Err(Failure::Http(error)) if !error.nothing_was_sent() => {
                return Sent::InDoubt(format!("The write went to {}, but {error}.", self.name));
            }
            Err(failure) => return Sent::NotSent(failure.describe(&self.name)),
        };
        reply::scrub(&mut response.body, secrets.iter().map(String::as_str));
        match response.status {
            status if status.is_success() => Sent::Accepted(Some(json!(self.handle(step, &response)))),
            status if status.is_client_error() => {
                Sent::Refused(format!("{} refused the write with {}", self.name, reply::error_text(&response)))
            }
            _ => Sent::InDoubt(format!("{} answered the write with {}", self.name, reply::error_text(&response))),
        }
    }

    fn handle(&self, step: &Step, response: &Response) -> Handle {
        let path = step.request.path.split('?').next().unwrap_or_default();
        let body = reply::body_of(response, self.dialect.secret_names(path), 0);
        let trackers = self.dialect.trackers(path, response, &body);
        let shows = Expected::deserialize(&step.expect).map(|expected| expected.shows);
        let reply = if matches!(shows, Ok(Shows::Hidden)) { Value::Null } else { preview::brief(&body, 8000) };
        let new_item = match shows {
            Ok(Shows::New { collection, key }) if trackers.is_empty() => {
                let in_location = response
                    .header("location")
                    .and_then(|location| location.split_once(&format!("{collection}/")))
                    .map(|(_, id)| id.to_owned());
                // An issue's `index` comes back as `number`, and a user's `username` as `name`.
                let other = if key == "index" {
                    "number"
                } else if key.to_lowercase().ends_with("id") {
                    "id"
                } else {
                    "name"
                };
                let in_body = [key.as_str(), other, "id"]
                    .into_iter()
                    .find_map(|name| body.get(name).filter(|id| id.is_string() || id.is_number()))
                    .map(text_of);
                let in_link = || Some(body.get("documentSelfLink")?.as_str()?.rsplit('/').next()?.to_owned());
                in_body
                    .or(in_location)
                    .or_else(in_link)
                    .filter(|id| !id.trim_matches('.').is_empty())
                    .map(|id| format!("{collection}/{}", encode(&id)))
            }
            _ => None,
        };
        Handle { trackers, new_item, is_deferred: response.status == 202, reply }
    }

    /// `None` if nothing is there.
    fn look_at(&self, url: &str, deadline: Deadline) -> Result<Option<Value>, String> {
        let response = self.get(url, &[], deadline)?;
        match response.status.as_u16() {
            200..300 => Ok(Some(reply::body_of(&response, self.dialect.secret_names(url), 0))),
            status if self.dialect.means_gone(url, status) => Ok(None),
            _ => Err(format!("GET {url} answered {}", reply::error_text(&response))),
        }
    }

    /// What the trackers say together; `None` if there are none, or one has vanished.
    fn follow(&self, trackers: &[Tracker], deadline: Deadline) -> Result<Option<Progress>, String> {
        let (mut made, mut failures) = (Vec::new(), Vec::new());
        for tracker in trackers {
            match self.look_at(&tracker.path, deadline)?.map(|body| self.dialect.progress(tracker, &body)) {
                Some(Progress::Done(paths)) => made.extend(paths),
                Some(Progress::Failed(why)) => failures.push(why),
                running_or_vanished => return Ok(running_or_vanished),
            }
        }
        Ok(match failures.first() {
            None if trackers.is_empty() => None,
            None => Some(Progress::Done(made)),
            Some(why) if trackers.len() == 1 => Some(Progress::Failed(why.clone())),
            Some(why) => {
                let why = format!("{} of {} failed. {why}", failures.len(), trackers.len());
                Some(if failures.len() < trackers.len() { Progress::Partly(why) } else { Progress::Failed(why) })
            }
        })
    }

    pub(super) fn check_step(&self, step: &Step, sent: &SentAt, deadline: Deadline) -> Result<Look, String> {
        let Expected { device, shows } = Expected::deserialize(&step.expect).map_err(|error| error.to_string())?;
        if device != self.device {
            return Err(format!("{} is now another host or organisation.", self.name));
        }
        let handle: Handle =
            sent.handle.as_ref().and_then(|handle| Handle::deserialize(handle).ok()).unwrap_or_default();
        let mut observed = members(json!({"reply": handle.reply}));
        observed.retain(|_, reply| !reply.is_null());
        let (is_finished, made) = match self.follow(&handle.trackers, deadline)? {
            Some(Progress::Running(state)) => {
                observed.insert("progress".into(), state.into());
                return Ok(Look::of(Seen::Running, Some(observed.into())));
            }
            Some(Progress::Partly(why)) => return Ok(Look::of(Seen::Partly(why), Some(observed.into()))),
            Some(Progress::Failed(why)) => return Ok(Look::of(Seen::Failed(why), Some(observed.into()))),
            Some(Progress::Done(made)) => (true, made),
            // What was just made can take a while to show.
            None if !handle.trackers.is_empty()
                && SystemClock.now().distance(sent.at) < UNTRACKED
                && !matches!(shows, Shows::Gone { .. }) =>
            {
                return Ok(Look::of(Seen::Running, Some(observed.into())));
            }
            None => (false, Vec::new()),
        };
        let new_item = handle.new_item.or(made.into_iter().next());
        let seen = match self.reread(&shows, new_item, &step.request, &mut observed, deadline)? {
            Seen::NoWayToTell if is_finished && !matches!(shows, Shows::Rehearsal) => Seen::AsPlanned,
            Seen::Otherwise
                if handle.is_deferred && !is_finished && SystemClock.now().distance(sent.at) < UNTRACKED =>
            {
                Seen::Running
            }
            seen => seen,
        };
        Ok(Look::of(seen, Some(observed.into())))
    }

    fn reread(
        &self,
        shows: &Shows,
        new_item: Option<String>,
        request: &Request,
        observed: &mut Args,
        deadline: Deadline,
    ) -> Result<Seen, String> {
        let (url, proves_itself) = match (shows, &new_item) {
            (Shows::Changed { url, was_there, .. }, _) => (url, !was_there),
            (Shows::Gone { url } | Shows::Owner { url, .. }, _) => (url, false),
            (Shows::Hidden | Shows::Rehearsal, _) => return Ok(Seen::NoWayToTell),
            (_, Some(url)) => (url, true),
            _ => return Ok(Seen::NoWayToTell),
        };
        let Some(item) = self.look_at(url, deadline)? else {
            observed.insert("item".into(), Value::Null);
            return Ok(match shows {
                Shows::Gone { .. } => Seen::AsPlanned,
                Shows::Changed { .. } | Shows::New { .. } => Seen::Otherwise,
                _ => Seen::NoWayToTell,
            });
        };
        let mut shown = preview::headline(&item);
        let fields = request
            .body
            .as_ref()
            .filter(|_| matches!(shows, Shows::Changed { .. } | Shows::New { .. }))
            .map(Field::all_of)
            .unwrap_or_default();
        let compared: Vec<(&Field, bool)> =
            fields.iter().filter_map(|field| Some((field, field.is_shown_in(&item)?))).collect();
        // A new item gets defaults and derived names, and its being there is the proof.
        let differing: Vec<&Field> = compared.iter().filter(|(_, agrees)| !agrees).map(|(field, _)| *field).collect();
        let reported = differing.iter().copied().chain(compared.iter().map(|(field, _)| *field)).take(30);
        shown.extend(
            reported.filter_map(|field| Some((field.path.join("."), preview::brief(field.in_item(&item)?, 300)))),
        );
        observed.insert("item".into(), shown.into());
        Ok(match shows {
            Shows::Gone { .. } => Seen::Otherwise,
            Shows::Owner { field: Some((name, value)), .. }
                if item.get(name).is_some_and(|shown| shown != value.as_str()) =>
            {
                Seen::Otherwise
            }
            Shows::Changed { .. } | Shows::New { .. } if self.dialect.is_changing(&item) => Seen::Running,
            Shows::Changed { .. } if !differing.is_empty() => Seen::Otherwise,
            Shows::Changed { differed, .. } if compared.iter().any(|(field, _)| differed.contains(&field.path)) => {
                Seen::AsPlanned
            }
            _ if proves_itself => Seen::AsPlanned,
            _ => Seen::NoWayToTell,
        })
    }
}
