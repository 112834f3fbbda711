//! Signing in, with the passphrase or a client's token.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;

use super::{Fields, frame, see_other};
use crate::{
    base::{
        error::InputError,
        secret::{self, TOKEN_PREFIX, sha256_hex},
    },
    front::service::{Privacy, Service, guard, guests::Guest},
};

const COOKIE: &str = "interlock";
const LIFE: Duration = Duration::from_secs(12 * 60 * 60);
/// The most sessions for each passphrase or token. The limit is for each holder, so that nobody can
/// push out another's sessions.
const MAX_SESSIONS: usize = 16;

pub enum Viewer {
    Owner(String),
    Guest(Arc<Guest>),
}

/// The credential that a session was opened with. The session ends when that is changed or revoked.
#[derive(Clone, PartialEq)]
enum Holder {
    Passphrase {
        name: String,
        keyring_digest: String,
    },
    Token {
        digest: String,
    },
}

struct SignIn {
    digest: String,
    holder: Holder,
    began: Instant,
}

#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<SignIn>>);

fn cookie_digests(headers: &HeaderMap) -> Vec<String> {
    let lines = headers
        .get_all(header::COOKIE)
        .into_iter()
        .filter_map(|line| line.to_str().ok());
    let pairs = lines
        .flat_map(|line| line.split(';'))
        .filter_map(|pair| pair.trim().split_once('='));
    pairs
        .filter(|(name, _)| *name == COOKIE)
        .map(|(_, value)| sha256_hex(value))
        .collect()
}

impl Service {
    pub(super) fn viewer(&self, headers: &HeaderMap) -> Option<Viewer> {
        let signed_in = || {
            let (digests, sessions) = (cookie_digests(headers), self.sessions.0.lock());
            let mut open = sessions
                .iter()
                .filter(|session| session.began.elapsed() < LIFE);
            open.find(|session| digests.contains(&session.digest))
                .map(|session| session.holder.clone())
        };
        match guard::bearer(headers)
            .map(|token| Holder::Token {
                digest: sha256_hex(token),
            })
            .or_else(signed_in)?
        {
            Holder::Token { digest } => self.guest(&digest).map(Viewer::Guest),
            Holder::Passphrase {
                name,
                keyring_digest,
            } => (self.watch.app.controls.passphrases().digest() == Some(keyring_digest))
                .then_some(Viewer::Owner(name)),
        }
    }

    fn open_session(&self, typed: String) -> Result<String, InputError> {
        let holder = if typed.trim().starts_with(TOKEN_PREFIX) {
            let digest = sha256_hex(typed.trim());
            self.guest(&digest)
                .map(|_| Holder::Token { digest })
                .ok_or("that is no client's token")?
        } else {
            let passphrases = self.watch.app.controls.passphrases();
            let keyring_digest = passphrases.digest();
            let approver = passphrases
                .verify(&typed.into())
                .map_err(|error| error.to_string())?;
            let keyring_digest = keyring_digest.ok_or("the passphrases cannot be read")?;
            Holder::Passphrase {
                name: approver.name().into(),
                keyring_digest,
            }
        };
        let (cookie, mut sessions) = (
            secret::new_token().map_err(|error| error.to_string())?,
            self.sessions.0.lock(),
        );
        sessions.push_front(SignIn {
            digest: sha256_hex(&cookie),
            holder: holder.clone(),
            began: Instant::now(),
        });
        let mut held = 0;
        sessions.retain(|session| {
            held += usize::from(session.holder == holder);
            session.began.elapsed() < LIFE && (session.holder != holder || held <= MAX_SESSIONS)
        });
        Ok(cookie)
    }

    fn with_cookie(&self, value: &str, life: Duration, to: &str) -> Response {
        let secure = if matches!(self.privacy, Privacy::Loopback) {
            ""
        } else {
            "; Secure"
        };
        let cookie = format!(
            "{COOKIE}={value}; Max-Age={}; Path=/; HttpOnly; SameSite=Strict{secure}",
            life.as_secs()
        );
        ([(header::SET_COOKIE, cookie)], see_other(to)).into_response()
    }
}

pub async fn sign_in(
    State(service): State<Arc<Service>>,
    Form(mut fields): Form<Fields>,
) -> Response {
    let (typed, opener) = (fields.remove("secret").unwrap_or_default(), service.clone());
    let opened = service
        .strangers
        .calls
        .run(move || opener.open_session(typed))
        .await;
    match opened.unwrap_or_else(|refusal| Err(refusal.reason.message.into())) {
        Ok(cookie) => service.with_cookie(&cookie, LIFE, "/"),
        Err(why) => (
            StatusCode::FORBIDDEN,
            frame::sign_in(Some(&why.to_string())),
        )
            .into_response(),
    }
}

pub async fn sign_out(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    let digests = cookie_digests(&headers);
    service
        .sessions
        .0
        .lock()
        .retain(|session| !digests.contains(&session.digest));
    service.with_cookie("", Duration::ZERO, "/sign-in")
}
