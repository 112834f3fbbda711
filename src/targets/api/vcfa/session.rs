//! Keeps one access token alive, by whichever of the five modes is set. Calls share one login.

use std::time::Duration;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::{
    OrgType, Settings,
    auth_call::{AuthCall, LOGIN_ROUTES, field, first_that_exists},
    login::{Appliance, LoginError, expiry},
    settings::AuthMode,
    token_file::{Stored, TokenFile, seed_of},
};
use crate::{
    base::{
        calendar::{Clock, Deadline, Span, SystemClock, Timestamp},
        error::TargetError,
        home::{self, Home},
        redact::scrub,
        secret::{fingerprint, sha256_hex},
    },
    model::{Args, members},
    targets::api::{Credentials, error_text},
    wire::http::{HttpClient, Trust},
};

const ASSUMED_LIFE: Span = Span::MINUTE.times(25);
/// How long other processes refrain from trying a password that was rejected.
const REJECTION_MEMORY: Duration = Duration::from_secs(15 * 60);
/// A token exchange starts only if this much time is left, because abandoning it can lose the new
/// refresh token.
const TIME_TO_EXCHANGE: Duration = Duration::from_secs(5);

pub struct Login {
    settings: Settings,
    client: HttpClient,
    home: Home,
    state: Mutex<LoginState>,
}

#[derive(Default)]
struct LoginState {
    access: Option<AccessToken>,
    mode: Option<AuthMode>,
    token_endpoint: Option<String>,
    /// A new refresh token that could not be saved, and the token in the file that it replaces.
    unsaved: Option<(Stored, Option<String>)>,
    /// The digest of a refresh token that the appliance has refused (empty for a password), and the
    /// message to repeat instead of trying again.
    refused: Option<(String, String)>,
    last_error: Option<String>,
}

struct AccessToken {
    token: SecretString,
    expires: Timestamp,
    renew_at: Timestamp,
}

impl AccessToken {
    fn new(token: SecretString, life: Option<Span>) -> Self {
        let now = SystemClock.now();
        let expires = life
            .map(|life| now + life)
            .or(expiry(&token))
            .unwrap_or(now + ASSUMED_LIFE);
        // Renew a minute before expiry, but not at once. Otherwise a short-lived token, or a wrong
        // clock, would cause a login for every request.
        let half_way = now + Span::seconds(expires.distance(now).whole_seconds().min(60) / 2);
        Self {
            token,
            expires,
            renew_at: (expires - Span::MINUTE).max(half_way),
        }
    }
}

impl Login {
    pub fn new(settings: Settings, home: Home) -> Self {
        Self {
            client: settings.client(LOGIN_ROUTES),
            settings,
            home,
            state: Mutex::default(),
        }
    }

    fn token(
        &self,
        rejected: Option<&SecretString>,
        deadline: Deadline,
    ) -> Result<SecretString, TargetError> {
        let mut state = self
            .state
            .try_lock_until(deadline.ends)
            .ok_or("another call's login is taking too long")?;
        let is_good = |access: &&AccessToken| {
            SystemClock.now() < access.renew_at
                && rejected
                    .is_none_or(|rejected| rejected.expose_secret() != access.token.expose_secret())
        };
        if let Some(access) = state.access.as_ref().filter(is_good) {
            return Ok(access.token.clone());
        }
        let access = self.log_in(
            &mut state,
            Appliance {
                settings: &self.settings,
                client: &self.client,
                deadline,
            },
        );
        state.last_error = access
            .as_ref()
            .err()
            .map(TargetError::to_string)
            .or(state.last_error.take());
        Ok(state.access.insert(access?).token.clone())
    }

    fn log_in(
        &self,
        state: &mut LoginState,
        appliance: Appliance,
    ) -> Result<AccessToken, TargetError> {
        let Settings {
            auth_mode,
            api_token,
            fixed_token,
            org,
            token_file,
            ..
        } = &self.settings;
        let mode = match state.mode.unwrap_or(*auth_mode) {
            AuthMode::Auto
                if api_token.is_some()
                    || TokenFile::at(token_file)
                        .entry(&self.settings.key())?
                        .is_some() =>
            {
                AuthMode::ApiToken
            }
            AuthMode::Auto if fixed_token.is_some() => AuthMode::Token,
            mode => mode,
        };
        let (mode, access) = match mode {
            AuthMode::ApiToken => (mode, self.refresh(state, appliance)?),
            AuthMode::Token => (mode, self.fixed()?),
            AuthMode::Auto if org.is_some() => {
                self.by_password(state, appliance, &[AuthMode::VcfaCloudapi, AuthMode::Vcfa])?
            }
            AuthMode::Auto => self.by_password(state, appliance, &[AuthMode::Vcfa])?,
            mode => self.by_password(state, appliance, &[mode])?,
        };
        state.mode = Some(mode);
        Ok(access)
    }

    fn fixed(&self) -> Result<AccessToken, TargetError> {
        let given = self
            .settings
            .fixed_token
            .as_ref()
            .ok_or("the auth mode is `token`, and VCFA_TOKEN is not set")?
            .expose_secret();
        let token = SecretString::from(
            given
                .split_once(' ')
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map_or(given, |(_, token)| token.trim()),
        );
        match expiry(&token).unwrap_or(Timestamp::MAX) {
            expires if expires <= SystemClock.now() => Err(format!(
                "VCFA_TOKEN expired at {expires}. Set a new one, or run `interlock setup` for one that renews itself."
            )
            .into()),
            expires => Ok(AccessToken { token, expires, renew_at: expires }),
        }
    }

    fn refresh(
        &self,
        state: &mut LoginState,
        appliance: Appliance,
    ) -> Result<AccessToken, TargetError> {
        let (settings, file) = (&self.settings, TokenFile::at(&self.settings.token_file));
        let reserved = file.reserve(appliance.deadline)?;
        // A VCFA_API_TOKEN that is unrelated to the token from `interlock setup` is stored under
        // its own key. Overwriting setup's token would lose its only copy.
        let is_beside = |token: &&SecretString| {
            reserved.entry(&settings.key()).is_ok_and(|first| {
                first.is_some_and(|first| {
                    first.seed == "setup" && !first.began_with(token.expose_secret())
                })
            })
        };
        let key = settings.key()
            + if settings.api_token.as_ref().filter(is_beside).is_some() {
                "|configured"
            } else {
                ""
            };
        let stored = reserved.entry(&key)?;
        let in_file = stored.as_ref().map(|stored| stored.refresh_token.clone());
        let stored = state
            .unsaved
            .clone()
            .filter(|(_, replaces)| *replaces == in_file)
            .map(|(unsaved, _)| unsaved)
            .or(stored);
        let mut chain = match (
            settings.api_token.as_ref().map(ExposeSecret::expose_secret),
            stored,
        ) {
            (None, Some(stored)) => stored,
            (Some(configured), Some(stored)) if stored.began_with(configured) => Stored {
                seed: seed_of(configured),
                ..stored
            },
            (Some(configured), _) => Stored {
                seed: seed_of(configured),
                refresh_token: configured.into(),
                client_id: None,
                token_endpoint: None,
                org_type: None,
            },
            (None, None) => {
                return Err(
                    "there is no refresh token. Run `interlock setup`, or set VCFA_API_TOKEN."
                        .into(),
                );
            }
        };
        if let Some((_, why)) = state
            .refused
            .as_ref()
            .filter(|(secret, _)| *secret == sha256_hex(&chain.refresh_token))
        {
            return Err(why.as_str().into());
        }
        if appliance.deadline.left() < TIME_TO_EXCHANGE {
            return Err(
                "too little of the call's time is left to renew the login. Try again.".into(),
            );
        }
        // The stored endpoint only reorders the known paths. It is never used as given, since the
        // refresh token is posted to it.
        let mut paths = settings.oauth_paths("token");
        paths.sort_by_key(|path| Some(path) != chain.token_endpoint.as_ref());
        chain.client_id = settings.client_id.clone().or(chain.client_id);
        let form = [
            ("grant_type", Some("refresh_token")),
            ("refresh_token", Some(chain.refresh_token.as_str())),
            ("client_id", chain.client_id.as_deref()),
        ];
        // Wait for the rest of the deadline instead of VCFA_TIMEOUT_MS. The old refresh token works
        // only once, so abandoning the reply would lose the new one.
        let patient = Settings {
            timeout: appliance.deadline.left(),
            ..settings.clone()
        }
        .client(LOGIN_ROUTES);
        let appliance = Appliance {
            client: &patient,
            ..appliance
        };
        let (path, mut response) =
            first_that_exists(&paths, |path| appliance.call(AuthCall::form(path, &form)))?;
        let (true, Some(token)) = (
            response.status.is_success(),
            field(&response, "access_token"),
        ) else {
            scrub(&mut response.body, [chain.refresh_token.as_str()]);
            if response.status != 400 && response.status != 401 {
                return Err(
                    format!("the token exchange answered {}", error_text(&response)).into(),
                );
            }
            let why = format!(
                "the refresh token is spent, revoked or for another organisation ({}). Run `interlock setup`, or set a new VCFA_API_TOKEN.",
                error_text(&response)
            );
            state.refused = Some((sha256_hex(&chain.refresh_token), why.clone()));
            return Err(why.into());
        };
        state.token_endpoint = Some(path.into());
        // Save only a token that has rotated. A configured token that the appliance does not
        // replace is never written to disk.
        if let Some(successor) = field(&response, "refresh_token")
            .or(state.unsaved.is_some().then(|| chain.refresh_token.clone()))
        {
            let chain = Stored {
                refresh_token: successor,
                token_endpoint: Some(path.into()),
                ..chain
            };
            let failure = reserved.save(&key, Some(&chain)).err();
            state.last_error = failure.as_ref().map(|error| {
                format!(
                    "the new refresh token is only in memory, since it could not be saved: {error}"
                )
            });
            state.unsaved = failure.map(|_| (chain, in_file));
        }
        Ok(AccessToken::new(
            token.into(),
            field(&response, "expires_in")
                .and_then(|seconds| seconds.parse().ok())
                .map(Span::seconds),
        ))
    }

    /// Logs in by password, trying each of `modes`. To avoid locking the account, a rejected
    /// password is never retried by this process, nor by others for [`REJECTION_MEMORY`].
    fn by_password(
        &self,
        state: &mut LoginState,
        appliance: Appliance,
        modes: &[AuthMode],
    ) -> Result<(AuthMode, AccessToken), TargetError> {
        let no_login = "no login is set. Run `interlock setup`, or set VCFA_API_TOKEN, VCFA_TOKEN, or VCFA_USERNAME and VCFA_PASSWORD.";
        let (user, password) = self
            .settings
            .username
            .as_ref()
            .zip(self.settings.password.as_ref())
            .ok_or(no_login)?;
        if let Some((_, why)) = &state.refused {
            return Err(why.as_str().into());
        }
        let account = fingerprint(&format!("{} {user}", self.settings.key()));
        let _turn = self
            .home
            .lock(&format!("login-{account}"), appliance.deadline);
        // The marker file keeps only 16 bits of the password's hash: enough to notice that the
        // password was corrected, and too few to identify it.
        let hint: String = sha256_hex(format!(
            "{account} {:?} {}",
            self.settings.domain,
            password.expose_secret()
        ))
        .chars()
        .take(4)
        .collect();
        let marker = self.home.join("locks").join(format!("rejected-{account}"));
        let is_recent = marker
            .metadata()
            .and_then(|about| about.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age < REJECTION_MEMORY));
        if is_recent && std::fs::read_to_string(&marker).is_ok_and(|rejected| rejected == hint) {
            return Err("this password was rejected a moment ago, and is not tried again for 15 minutes, so as not to lock the account. Correct VCFA_PASSWORD.".into());
        }
        let mut failures = Vec::new();
        for mode in modes {
            let token = match mode {
                AuthMode::Vcfa => appliance.version_8(user, password),
                _ => appliance
                    .cloudapi(
                        user,
                        password,
                        &[&self.settings.cloudapi_version, "9.1.0", "9.0.0", "40.0"],
                    )
                    .map(|(token, _)| token),
            };
            match token {
                Ok(token) if modes.len() == 1 || self.is_accepted(&token, appliance.deadline) => {
                    return Ok((*mode, AccessToken::new(token, None)));
                }
                Ok(_) => failures.push(format!("the token of mode {mode} was not accepted")),
                Err(rejected @ LoginError::Rejected(_)) => {
                    let why = format!(
                        "{rejected}. It is not tried again, so as not to lock the account: correct it, and restart the server."
                    );
                    drop(home::replace(&marker, hint.as_bytes()));
                    state.refused = Some((String::new(), why.clone()));
                    return Err(why.into());
                }
                Err(LoginError::Absent(why)) => failures.push(why),
                Err(LoginError::Failed(why)) => return Err(why),
            }
        }
        Err(failures.join("; ").into())
    }

    fn is_accepted(&self, token: &SecretString, deadline: Deadline) -> bool {
        let path = if self.settings.org_type().0 == OrgType::AllApps {
            "/project-service/api/projects?size=1"
        } else {
            "/iaas/api/projects?$top=1"
        };
        self.client
            .get(path, &[self.header(token)], deadline)
            .is_ok_and(|response| response.status != 401)
    }
}

impl Credentials for Login {
    fn get(&self, deadline: Deadline) -> Result<Option<SecretString>, TargetError> {
        self.token(None, deadline).map(Some)
    }

    fn renew(
        &self,
        rejected: &SecretString,
        deadline: Deadline,
    ) -> Result<Option<SecretString>, TargetError> {
        let is_fixed = self.state.lock().mode == Some(AuthMode::Token);
        if is_fixed {
            Ok(None)
        } else {
            self.token(Some(rejected), deadline).map(Some)
        }
    }

    fn status(&self) -> Args {
        let (settings, state) = (&self.settings, self.state.lock());
        let (org_type, source) = settings.org_type();
        members(json!({
            "host": settings.origin.to_string(), "org": settings.org_name(), "orgType": org_type, "orgTypeSource": source,
            "onlyGets": settings.filters.only_gets, "insecure": matches!(settings.trust, Trust::Anyone), "caFile": matches!(settings.trust, Trust::File(_)),
            "authMode": settings.auth_mode, "authModeInUse": state.mode, "tokenEndpoint": state.token_endpoint,
            "tokenExpiresAt": state.access.as_ref().map(|access| access.expires).filter(|expires| *expires != Timestamp::MAX),
            "lastError": state.last_error,
        }))
    }

    fn weakness(&self) -> Option<(&'static str, &'static str)> {
        match self.settings.trust {
            Trust::Anyone => Some((
                "no certificate is checked, so anyone on the way can take the token",
                "set VCFA_CA_FILE in place of VCFA_INSECURE",
            )),
            _ => None,
        }
    }

    /// A path that needs a valid token. `/iaas/api/about` would not do, because it answers without
    /// one.
    fn test_path(&self) -> Option<&str> {
        Some(if self.settings.org_type().0 == OrgType::AllApps {
            "/rbac-service/api/auth-context"
        } else {
            "/iaas/api/projects?$top=1"
        })
    }
}
