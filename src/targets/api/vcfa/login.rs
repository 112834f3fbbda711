//! The two logins by password.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{
    Settings,
    auth_call::{AuthCall, field},
    settings::CA_FILE,
};
use crate::{
    base::{
        calendar::{Deadline, Timestamp},
        error::TargetError,
        redact::scrub,
    },
    targets::api::error_text,
    wire::http::{HttpClient, Response, anonymous},
};

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    /// Each further try would count towards locking the account.
    #[error("the user name or password was rejected ({0})")]
    Rejected(String),
    /// The host has no such login, so another may be tried.
    #[error("{0}")]
    Absent(String),
    #[error("{0}")]
    Failed(TargetError),
}

/// One appliance, for the calls that come before there is a credential.
#[derive(Clone, Copy)]
pub struct Appliance<'a> {
    pub settings: &'a Settings,
    pub client: &'a HttpClient,
    pub deadline: Deadline,
}

impl Appliance<'_> {
    pub fn call(self, call: AuthCall) -> Result<Response, TargetError> {
        self.client
            .ask(&call.request, &mut anonymous, self.deadline)
            .map_err(|error| {
                format!("the login request failed: {}.", error.with_advice(CA_FILE)).into()
            })
    }

    /// Logs in to the tenant manager, trying each API version in turn. Returns the token, and the
    /// reply that it came with.
    pub fn cloudapi(
        self,
        user: &str,
        password: &SecretString,
        versions: &[&str],
    ) -> Result<(SecretString, Response), LoginError> {
        let suffix = format!("@{}", self.settings.org_name());
        let user = if user.to_lowercase().ends_with(&suffix.to_lowercase()) {
            user.into()
        } else {
            format!("{user}{suffix}")
        };
        let basic = STANDARD.encode(format!("{user}:{}", password.expose_secret()));
        let mut last = String::new();
        for prefix in ["", "/tm"] {
            let path = format!(
                "{prefix}/cloudapi/1.0.0/sessions{}",
                if self.settings.is_provider() {
                    "/provider"
                } else {
                    ""
                }
            );
            for (_, version) in versions.iter().enumerate().filter(|(index, version)| {
                !versions
                    .iter()
                    .take(*index)
                    .any(|earlier| earlier == *version)
            }) {
                let call = AuthCall::new(
                    "POST",
                    &path,
                    &format!("application/json;version={version}"),
                )
                .header("Authorization", format!("Basic {basic}"));
                let mut response = self.call(call).map_err(LoginError::Failed)?;
                if response.status.is_success()
                    && let Some(token) = response.header("x-vmware-vcloud-access-token")
                {
                    return Ok((token.into(), response));
                }
                scrub(&mut response.body, [password.expose_secret(), &basic]);
                last = error_text(&response);
                match response.status.as_u16() {
                    401 | 403 => return Err(LoginError::Rejected(last)),
                    404 => break,
                    _ => {}
                }
            }
        }
        Err(LoginError::Absent(format!(
            "the tenant manager's login answered {last}"
        )))
    }

    /// Logs in with the version 8 API, for organisations that were upgraded from Aria Automation 8.
    pub fn version_8(
        self,
        user: &str,
        password: &SecretString,
    ) -> Result<SecretString, LoginError> {
        let mut body =
            crate::model::members(json!({"username": user, "password": password.expose_secret()}));
        body.extend(
            self.settings
                .domain
                .clone()
                .map(|domain| ("domain".into(), domain.into())),
        );
        let post = |path, body: Value| {
            self.call(AuthCall::new("POST", path, "application/json").json(&body))
                .map_err(LoginError::Failed)
        };
        let mut first = post("/csp/gateway/am/api/login?access_token", body.into())?;
        let tokens = (
            field(&first, "access_token"),
            field(&first, "refresh_token"),
        );
        scrub(&mut first.body, [password.expose_secret()]);
        let refresh_token = match (first.status.as_u16(), tokens) {
            (200..300, (Some(access_token), _)) => return Ok(access_token.into()),
            (200..300, (_, Some(refresh_token))) => refresh_token,
            (400 | 401 | 403, _) => return Err(LoginError::Rejected(error_text(&first))),
            (404, _) => {
                return Err(LoginError::Absent(
                    "this host has no version 8 login; set VCFA_ORG, or run `interlock setup`"
                        .into(),
                ));
            }
            _ => {
                return Err(LoginError::Failed(
                    format!("the version 8 login answered {}", error_text(&first)).into(),
                ));
            }
        };
        let mut second = post("/iaas/api/login", json!({"refreshToken": refresh_token}))?;
        let token = if second.status.is_success() {
            field(&second, "token").map(SecretString::from)
        } else {
            None
        };
        scrub(&mut second.body, [refresh_token.as_str()]);
        token.ok_or_else(|| {
            LoginError::Failed(format!("the IaaS login answered {}", error_text(&second)).into())
        })
    }
}

/// A JWT's `exp`. It is only a hint for when to renew, so the signature does not matter.
pub fn expiry(token: &SecretString) -> Option<Timestamp> {
    let claims = URL_SAFE_NO_PAD
        .decode(
            token
                .expose_secret()
                .split('.')
                .nth(1)?
                .trim_end_matches('='),
        )
        .ok()?;
    Some(Timestamp::from_seconds(
        serde_json::from_slice::<Value>(&claims)
            .ok()?
            .get("exp")?
            .as_f64()? as i64,
    ))
}
