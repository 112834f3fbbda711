//! The requests that log in and manage Interlock's own account. No argument of an agent's reaches
//! one.

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::{
    base::{error::TargetError, text::text_of},
    wire::http::{Encoded, Response, encode_form},
};

/// What a server sends without a permit in order to log in.
pub const LOGIN_ROUTES: &[&str] = &[
    "POST /oauth/provider/token",
    "POST /oauth/tenant/{org}/token",
    "POST /tm/oauth/provider/token",
    "POST /tm/oauth/tenant/{org}/token",
    "POST /cloudapi/1.0.0/sessions",
    "POST /cloudapi/1.0.0/sessions/provider",
    "POST /tm/cloudapi/1.0.0/sessions",
    "POST /tm/cloudapi/1.0.0/sessions/provider",
    "POST /csp/gateway/am/api/login",
    "POST /iaas/api/login",
];

/// The routes that `interlock setup` may send without a permit. A server never makes a client with
/// this list.
pub const SETUP_ROUTES: &[&str] = &[
    "POST /oauth/provider/{action}",
    "POST /oauth/tenant/{org}/{action}",
    "POST /tm/oauth/provider/{action}",
    "POST /tm/oauth/tenant/{org}/{action}",
    "POST /cloudapi/1.0.0/sessions",
    "POST /cloudapi/1.0.0/sessions/provider",
    "POST /cloudapi/1.0.0/deviceLookup/grant",
    "POST /tm/cloudapi/1.0.0/sessions",
    "POST /tm/cloudapi/1.0.0/sessions/provider",
    "POST /tm/cloudapi/1.0.0/deviceLookup/grant",
    "DELETE /cloudapi/1.0.0/sessions/current",
    "DELETE /cloudapi/1.0.0/serviceAccounts/{id}",
    "DELETE /tm/cloudapi/1.0.0/sessions/current",
    "DELETE /tm/cloudapi/1.0.0/serviceAccounts/{id}",
];

pub struct AuthCall {
    pub request: Encoded,
}

impl AuthCall {
    pub(super) fn new(method: &'static str, path: &str, accept: &str) -> Self {
        Self {
            request: Encoded::new(method, path, &[("Accept".into(), accept.into())]),
        }
    }

    pub(super) fn form(path: &str, fields: &[(&str, Option<&str>)]) -> Self {
        let given = fields
            .iter()
            .filter_map(|(name, value)| Some((name, (*value)?)));
        let form = encode_form(given);
        Self::new("POST", path, "application/json").body("application/x-www-form-urlencoded", form)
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
}

pub(super) fn field(response: &Response, name: &str) -> Option<String> {
    let body: Value = serde_json::from_slice(&response.body).ok()?;
    body.get(name)
        .filter(|value| !value.is_null() && *value != "")
        .map(text_of)
}

/// Tries each path in turn until one answers with something other than 404 or 405. Returns that
/// path and its answer, or else the last.
pub(super) fn first_that_exists(
    paths: &[String],
    mut call: impl FnMut(&str) -> Result<Response, TargetError>,
) -> Result<(&str, Response), TargetError> {
    let mut last = Err("there is no path to try".into());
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
