//! Sending a write, and noting from its reply where to look afterwards.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Api, RequestFailure,
    check::{ExpectedItem, Handle, Shows},
    preview, reply,
};
use crate::{
    base::{calendar::Deadline, route::encode, text::text_of},
    gate::{Permit, Sent},
    model::Step,
    wire::http::Response,
};

impl Api {
    pub(super) fn send_step(&self, permit: Permit, deadline: Deadline) -> Sent {
        let step = permit.step().clone();
        let response = match self.authorized(&step.request.path, deadline, |authorize| {
            self.client.send(permit, authorize, deadline)
        }) {
            Ok(response) => response,
            Err(RequestFailure::Http(error)) if !error.nothing_was_sent() => {
                return Sent::InDoubt(format!("The write went to {}, but {error}.", self.name));
            }
            Err(failure) => return Sent::NotSent(failure.describe(self).to_string()),
        };
        match response.status {
            status if status.is_success() => {
                Sent::Accepted(Some(json!(self.handle(&step, &response))))
            }
            status if status.is_client_error() => Sent::Refused(format!(
                "{} refused the write with {}",
                self.name,
                reply::error_text(&response)
            )),
            _ => Sent::InDoubt(format!(
                "{} answered the write with {}",
                self.name,
                reply::error_text(&response)
            )),
        }
    }

    fn handle(&self, step: &Step, response: &Response) -> Handle {
        let path = step.request.path.split('?').next().unwrap_or_default();
        let body = reply::body_of(response, self.dialect.secret_names(path), 0);
        let trackers = self.dialect.trackers(path, response, &body);
        let shows = ExpectedItem::deserialize(&step.expect).map(|expected| expected.shows);
        let reply = if matches!(shows, Ok(Shows::Hidden)) {
            Value::Null
        } else {
            preview::brief(&body, 8000)
        };
        let new_item = match shows {
            Ok(Shows::New { collection, key }) if trackers.is_empty() => {
                let in_location = response
                    .header("location")
                    .and_then(|location| location.split_once(&format!("{collection}/")))
                    .map(|(_, id)| id.to_owned());
                // A reply may name the id differently from the path's parameter: `index` can come
                // back as `number`, and `username` as `name`.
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
                let in_link = || {
                    Some(
                        body.get("documentSelfLink")?
                            .as_str()?
                            .rsplit('/')
                            .next()?
                            .to_owned(),
                    )
                };
                in_body
                    .or(in_location)
                    .or_else(in_link)
                    .filter(|id| !id.trim_matches('.').is_empty())
                    .map(|id| format!("{collection}/{}", encode(&id)))
            }
            _ => None,
        };
        Handle {
            trackers,
            new_item,
            is_deferred: response.status == 202,
            reply,
        }
    }
}
