//! Making a service account: RFC 7591 registration, then the RFC 8628 device grant.

use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{
    OrgType, Settings,
    auth_call::{AuthCall, SETUP_ROUTES, field, first_that_exists},
    login::Appliance,
    token_file::{Stored, TokenFile},
};
use crate::{
    base::{
        calendar::Deadline,
        error::TargetError,
        route::encode,
        text::{clean, list},
    },
    targets::api::error_text,
    wire::http::{HttpClient, Response},
};

const ACCEPT: &str = "application/json;version=40.0";
const AFTER_AUTOMATIC_GRANT: Duration = Duration::from_secs(30);

/// The person at the terminal.
pub trait Operator {
    fn tell(&self, text: &str);
    /// Waits for `duration`. Returns false if the person has asked to stop.
    fn wait(&self, duration: Duration) -> bool;
}

pub struct AccountSetup<'a> {
    settings: &'a Settings,
    client: HttpClient,
    operator: &'a dyn Operator,
}

/// An administrator's session, which is logged out when this is dropped.
pub struct Administrator<'a> {
    setup: &'a AccountSetup<'a>,
    token: SecretString,
    cookie: Option<SecretString>,
    pub own_roles: Vec<String>,
    org_id: Option<String>,
}

fn cloudapi_paths(rest: &str) -> [String; 2] {
    ["/tm", ""].map(|prefix| format!("{prefix}/cloudapi/1.0.0/{rest}"))
}

fn names(list: Option<&Value>) -> Vec<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items
        .filter_map(|item| item.get("name").unwrap_or(item).as_str())
        .map(|name| clean(name, 100))
        .collect()
}

impl<'a> AccountSetup<'a> {
    /// Checks first that the token file can be written, so that no account is made whose token
    /// could not be saved.
    pub fn new(settings: &'a Settings, operator: &'a dyn Operator) -> Result<Self, TargetError> {
        TokenFile::at(&settings.token_file).reserve(Deadline::for_call())?;
        Ok(Self {
            settings,
            client: settings.client(SETUP_ROUTES),
            operator,
        })
    }

    fn appliance(&self) -> Appliance<'_> {
        Appliance {
            settings: self.settings,
            client: &self.client,
            deadline: Deadline::for_call(),
        }
    }

    pub fn log_in(
        &'a self,
        user: &str,
        password: &SecretString,
    ) -> Result<Administrator<'a>, TargetError> {
        let (token, response) = self
            .appliance()
            .cloudapi(user, password, &["40.0", "9.1.0", "9.0.0"])
            .map_err(|error| error.to_string())?;
        let mut cookies = response
            .headers
            .get_all("set-cookie")
            .into_iter()
            .filter_map(|cookie| cookie.to_str().ok());
        let cookie = cookies
            .find_map(|cookie| cookie.strip_prefix("vcloud_jwt=")?.split(';').next())
            .map(SecretString::from);
        // The login has succeeded, so a body that does not parse is ignored. It only supplies hints
        // for setup's questions.
        let body: Value = serde_json::from_slice(&response.body).unwrap_or(Value::Null);
        let own_roles = names(body.get("roles").or(body.get("roleRefs")));
        Ok(Administrator {
            setup: self,
            token,
            cookie,
            own_roles,
            org_id: body
                .pointer("/org/id")
                .and_then(Value::as_str)
                .map(String::from),
        })
    }

    /// Gets and saves the tokens of an account that exists. Returns the access token.
    pub fn authorize(
        &self,
        client_id: &str,
        org_type: OrgType,
        administrator: Option<&Administrator>,
    ) -> Result<SecretString, TargetError> {
        let paths = self.settings.oauth_paths("device_authorization");
        let (_, asked) = first_that_exists(&paths, |path| {
            self.appliance()
                .call(AuthCall::form(path, &[("client_id", Some(client_id))]))
        })?;
        let codes = field(&asked, "device_code").zip(field(&asked, "user_code"));
        let (device_code, user_code) = codes
            .ok_or_else(|| format!("the device authorisation answered {}", error_text(&asked)))?;
        let seconds = |name, default: u64| {
            Duration::from_secs(
                field(&asked, name)
                    .and_then(|text| text.parse().ok())
                    .unwrap_or(default)
                    .min(3600),
            )
        };
        let granted = administrator.map(|administrator| administrator.grant(&user_code));
        if let Some(Err(why)) = &granted {
            self.operator.tell(&format!(
                "The account could not be granted access automatically: {why}"
            ));
        }
        let patience = if granted == Some(Ok(())) {
            AFTER_AUTOMATIC_GRANT
        } else {
            let place = field(&asked, "verification_uri").map_or_else(
                || "the Service Accounts page".into(),
                |uri| clean(&uri, 300),
            );
            self.operator.tell(&format!(
                "Grant access at {place} with the code {}. Waiting…",
                clean(&user_code, 40)
            ));
            seconds("expires_in", 600)
        };
        let (path, tokens) = self.collect(
            client_id,
            &device_code,
            administrator,
            seconds("interval", 5).max(Duration::from_secs(2)),
            Instant::now() + patience,
        )?;
        let refresh_token =
            field(&tokens, "refresh_token").ok_or("the appliance gave no refresh token")?;
        let stored = Stored {
            seed: "setup".into(),
            refresh_token,
            client_id: Some(client_id.into()),
            token_endpoint: Some(path),
            org_type: Some(org_type),
        };
        let file = TokenFile::at(&self.settings.token_file);
        file.reserve(Deadline::for_call())?
            .save(&self.settings.key(), Some(&stored))
            .map_err(|error| format!("the token cannot be saved: {error}"))?;
        Ok(field(&tokens, "access_token").unwrap_or_default().into())
    }

    fn collect(
        &self,
        client_id: &str,
        device_code: &str,
        administrator: Option<&Administrator>,
        mut interval: Duration,
        until: Instant,
    ) -> Result<(String, Response), TargetError> {
        let mut paths = self.settings.oauth_paths("token");
        paths.reverse();
        let form = [
            (
                "grant_type",
                Some("urn:ietf:params:oauth:grant-type:device_code"),
            ),
            ("client_id", Some(client_id)),
            ("device_code", Some(device_code)),
        ];
        loop {
            let call = |path: &str| {
                administrator
                    .iter()
                    .fold(AuthCall::form(path, &form), |call, administrator| {
                        administrator.with_cookie(call)
                    })
            };
            let (path, response) =
                first_that_exists(&paths, |path| self.appliance().call(call(path)))?;
            let said = ["error", "minorErrorCode"]
                .map(|name| field(&response, name).unwrap_or_default().to_lowercase());
            match said {
                _ if response.status.is_success() => return Ok((path.into(), response)),
                _ if said.contains(&"authorization_pending".into()) => {}
                _ if said.contains(&"slow_down".into()) => interval += Duration::from_secs(5),
                _ => {
                    return Err(
                        format!("collecting the token answered {}", error_text(&response)).into(),
                    );
                }
            }
            if Instant::now() + interval > until || !self.operator.wait(interval) {
                return Err("access was not granted in time".into());
            }
        }
    }

    /// Tries a GET on each service with the new token. Returns each path, with what its answer
    /// means.
    pub fn check_access(
        &self,
        token: &SecretString,
        org_type: OrgType,
    ) -> Vec<(&'static str, String)> {
        let common = [
            "/project-service/api/projects?size=1",
            "/catalog/api/items?size=1",
            "/deployment/api/deployments?size=1",
            "/blueprint/api/blueprints?size=1",
            "/event-broker/api/subscriptions?size=1",
            "/vro/workflows?size=1",
            "/cloudapi/1.0.0/sessions/current",
        ];
        let own: &[&str] = match org_type {
            OrgType::VmApps => &[
                "/iaas/api/projects?$top=1",
                "/abx/api/resources/actions?size=1",
            ],
            OrgType::AllApps => &[
                "/rbac-service/api/auth-context",
                "/iaas/api/integrations?$top=1",
                "/cloudapi/v1/regions?page=1&pageSize=1",
            ],
        };
        let check = |path: &'static str| {
            let accept = crate::targets::api::Dialect::accept(
                &super::Vcfa {
                    cloudapi_version: self.settings.cloudapi_version.clone(),
                },
                path,
            );
            let meaning = self
                .appliance()
                .call(AuthCall::new("GET", path, &accept).bearer(token))
                .map(|response| match response.status.as_u16() {
                    status @ 200..300 => format!("{status} reachable"),
                    403 => "403 the role is too narrow".into(),
                    404 => "404 this host lacks the service".into(),
                    status => format!("{status} unexpected"),
                });
            (path, meaning.unwrap_or_else(|why| why.to_string()))
        };
        common.iter().chain(own).copied().map(check).collect()
    }
}

impl Administrator<'_> {
    fn with_cookie(&self, call: AuthCall) -> AuthCall {
        self.cookie.iter().fold(call, |call, cookie| {
            call.header("Cookie", format!("vcloud_jwt={}", cookie.expose_secret()))
        })
    }

    fn call(
        &self,
        method: &'static str,
        paths: &[String],
        body: Option<&Value>,
    ) -> Result<Response, TargetError> {
        let call = |path: &str| {
            body.iter().fold(
                self.with_cookie(AuthCall::new(method, path, ACCEPT).bearer(&self.token)),
                |call, body| call.json(body),
            )
        };
        let (_, response) =
            first_that_exists(paths, |path| self.setup.appliance().call(call(path)))?;
        if response.status.is_success() {
            Ok(response)
        } else {
            Err(error_text(&response).into())
        }
    }

    fn read(&self, rest: &str) -> Option<Value> {
        serde_json::from_slice(&self.call("GET", &cloudapi_paths(rest), None).ok()?.body).ok()
    }

    pub fn roles(&self) -> Vec<String> {
        names(
            self.read("roles?page=1&pageSize=128")
                .as_ref()
                .and_then(|page| page.get("values")),
        )
    }

    pub fn org_type(&self) -> Option<OrgType> {
        let is_classic = self
            .read(&format!(
                "orgs/{}",
                self.org_id.as_ref().filter(|id| !id.contains(['/', '?']))?
            ))?
            .get("isClassicTenant")?
            .as_bool()?;
        Some(if is_classic {
            OrgType::VmApps
        } else {
            OrgType::AllApps
        })
    }

    fn grant(&self, user_code: &str) -> Result<(), TargetError> {
        let bearer = self.cookie.as_ref().unwrap_or(&self.token);
        let call = |path: &str| {
            self.with_cookie(AuthCall::new("POST", path, "*/*;version=40.0").bearer(bearer))
                .json(&json!({"userCode": user_code}))
        };
        let paths = cloudapi_paths("deviceLookup/grant");
        let (_, response) =
            first_that_exists(&paths, |path| self.setup.appliance().call(call(path)))?;
        if response.status.is_success() {
            Ok(())
        } else {
            Err(error_text(&response).into())
        }
    }

    /// Makes the account and gets its tokens, or leaves no account behind.
    pub fn make_account(
        &self,
        name: &str,
        roles: &[String],
        org_type: OrgType,
    ) -> Result<SecretString, TargetError> {
        let scope: Vec<String> = roles
            .iter()
            .map(|role| format!("urn:vcloud:role:{}", encode(role)))
            .collect();
        let software_id = uuid::Uuid::new_v4().to_string();
        let account = json!({"client_name": name, "software_id": software_id, "software_version": env!("CARGO_PKG_VERSION"), "client_uri": "vmware.com", "scope": scope.join(" ")});
        let registered = self.call("POST", &self.setup.settings.oauth_paths("register"), Some(&account)).map_err(|why| {
            let known = self.roles();
            if known.is_empty() || roles.iter().all(|role| known.contains(role)) {
                format!("registering the account failed: {why}")
            } else {
                format!("this organisation has no such role, and nothing was made. Its roles are: {}. It answered {why}", list(known))
            }
        })?;
        let client_id = field(&registered, "client_id").ok_or_else(|| {
            format!(
                "the appliance gave no client id; if an account called {name} now exists, remove it"
            )
        })?;
        Ok(self.setup.authorize(&client_id, org_type, Some(self)).map_err(|why| {
            match self.call("DELETE", &cloudapi_paths(&format!("serviceAccounts/urn:vcloud:serviceAccount:{}", encode(&client_id))), None) {
                Ok(_) => format!("{why}. The half-made account was removed"),
                Err(error) => format!("{why}. The half-made account {name} could not be removed ({error}); remove it on the Service Accounts page"),
            }
        })?)
    }
}

impl Drop for Administrator<'_> {
    fn drop(&mut self) {
        if let Err(why) = self.call("DELETE", &cloudapi_paths("sessions/current"), None) {
            self.setup.operator.tell(&format!(
                "Your own session could not be logged out, and will time out by itself: {why}"
            ));
        }
    }
}
