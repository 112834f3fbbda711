//! What a charger's reply to a write says of whether it took it.

use serde_json::Value;

use super::{field::Decode, link::Link};
use crate::{
    base::text::quote,
    gate::Sent,
    wire::http::{HttpError, Response},
};

pub fn delivery(link: &Link, reply: Result<Response, HttpError>) -> Sent {
    let name = &link.name;
    let response = match reply {
        Ok(response) => response,
        Err(error) if error.nothing_was_sent() => {
            return Sent::NotSent(format!("{name} could not be reached: {error}."));
        }
        Err(error) => return Sent::InDoubt(format!("The write went to {name}, but {error}.")),
    };
    let status = response.status;
    // A refusal can come with HTTP 200, and for each connector on its own.
    // A body that is not JSON refuses nothing. The re-read tells whether the write took.
    let body: Value = serde_json::from_slice(&response.body).unwrap_or(Value::Null);
    let parts = body
        .as_array()
        .map_or(std::slice::from_ref(&body), Vec::as_slice);
    let refusals: Vec<&Value> = parts
        .iter()
        .map(|part| part.get("data").unwrap_or(part))
        .filter(|part| part.get("error").and_then(bool::read) == Some(true))
        .collect();
    let said = refusals
        .first()
        .and_then(|refusal| refusal.get("msg")?.as_str())
        .map(|message| format!(", saying {}", quote(&link.text(message))));
    let said = said.unwrap_or_default();
    match refusals.len() {
        _ if status.is_client_error() => Sent::Refused(format!(
            "{name} refused the write with HTTP {}{said}.",
            status.as_u16()
        )),
        _ if !status.is_success() => Sent::InDoubt(format!(
            "{name} answered the write with HTTP {}{said}.",
            status.as_u16()
        )),
        0 => Sent::Accepted(None),
        refused if refused == parts.len() => {
            Sent::Refused(format!("{name} refused the write{said}."))
        }
        _ => Sent::InDoubt(format!(
            "{name} refused the write for some connectors{said}."
        )),
    }
}
