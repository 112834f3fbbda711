//! The requests that log in and manage Interlock's own account. Only this folder can make one,
//! and no argument of an agent's reaches it.

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::{
    targets::api::openapi::encode,
    wire::http::{Encoded, Response},
};

pub struct AuthCall {
    method: &'static str,
    request: Encoded,
}

impl AuthCall {
    pub(super) fn new(method: &'static str, path: &str, accept: &str) -> Self {
        Self {
            method,
            request: Encoded { path: path.into(), headers: vec![("Accept".into(), accept.into())], body: None },
        }
    }

    pub(super) fn form(path: &str, fields: &[(&str, Option<&str>)]) -> Self {
        let pairs: Vec<String> =
            fields.iter().filter_map(|(name, value)| Some(format!("{name}={}", encode((*value)?)))).collect();
        Self::new("POST", path, "application/json").body("application/x-www-form-urlencoded", pairs.join("&"))
    }

    pub(super) fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    fn body(mut self, media: &str, text: String) -> Self {
        self.request.body = Some((media.into(), text.into()));
        self
    }

    pub(super) fn header(mut self, name: &str, value: String) -> Self {
        self.request.headers.push((name.into(), value));
        self
    }

    pub(super) fn bearer(self, token: &SecretString) -> Self {
        self.header("Authorization", format!("Bearer {}", token.expose_secret()))
    }

    pub fn into_parts(self) -> (&'static str, Encoded) {
        (self.method, self.request)
    }
}

pub(super) fn field(response: &Response, name: &str) -> Option<String> {
    let body: Value = serde_json::from_slice(&response.body).ok()?;
    body.get(name).filter(|value| !value.is_null() && *value != "").map(crate::targets::api::openapi::text_of)
}

/// Only "no such path" moves on to the next: any other answer is final.
pub(super) fn first_that_exists(
    paths: &[String],
    mut call: impl FnMut(&str) -> Result<Response, String>,
) -> Result<(&str, Response), String> {
    let mut last = Err("there is no path to try".to_owned());
    for path in paths {
        let response = call(path)?;
        let is_missing = [404, 405].contains(&response.status.as_u16());
        last = Ok((path.as_str(), response));
        if !is_missing {
            break;
        }
    }
    last
}
