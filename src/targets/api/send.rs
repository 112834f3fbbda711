//! Sending a write, and noting from its reply where to look afterwards.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Api, RequestFailure,
    check::{ExpectedItem, Handle, Shows},
    openapi::{encode, encode_body, text_of},
    preview, reply,
};
use crate::{
    base::{calendar::Deadline, redact::MARK_START},
    gate::{Permit, Sent},
    model::{Request, Step},
    wire::http::{Encoded, Response},
};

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
            Err(RequestFailure::Http(error)) if !error.nothing_was_sent() => {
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
        let shows = ExpectedItem::deserialize(&step.expect).map(|expected| expected.shows);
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
}
