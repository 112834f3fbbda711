//! Requests to one charger. It answers one at a time, in about 0.65 s, so each one counts.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::{
    calendar::Deadline,
    config::{Address, Name},
    gate::{Permit, PlanError},
    http::{Client, HttpError, Limits, Response},
    redact, text,
};

/// The largest real reply, a full history, is about 12 kB.
const LIMITS: Limits =
    Limits { reply_bytes: 1024 * 1024, per_request: Duration::from_secs(10), ends_with_its_json: true };
const MEMORY: Duration = Duration::from_secs(30);
const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(200);

pub struct Charger {
    pub name: String,
    address: Address,
    client: Client,
    /// The latest answer to each path. Holding the lock is having the charger's attention.
    answers: Mutex<HashMap<&'static str, Answer>>,
}

struct Answer {
    asked: Instant,
    generation: Option<i64>,
    body: Result<Arc<[u8]>, DeviceError>,
}

/// One call's dealings with chargers.
#[derive(Clone, Copy)]
pub struct Visit {
    pub deadline: Deadline,
    /// An answer to a request made after this is fresh, whoever made the request. So a crowd
    /// of callers shares a few requests, and none gets an answer from before it asked.
    began: Instant,
    /// The log's generation; without one, nothing is remembered.
    generation: Option<i64>,
}

impl Visit {
    pub fn now(deadline: Deadline) -> Self {
        Self::remembering(deadline, None)
    }

    pub fn remembering(deadline: Deadline, generation: Option<i64>) -> Self {
        Self { deadline, began: Instant::now(), generation }
    }
}

/// A reply that has a fixed address on the charger.
pub trait Resource: DeserializeOwned {
    const PATH: &'static str;
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{charger}: reading {path} failed: {cause}")]
pub struct DeviceError {
    charger: String,
    path: &'static str,
    pub cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error("its reply is larger than the limit of 1 MiB. Check that the address is the charger's.")]
    TooLarge,
    #[error("{0}. Check that the charger is on and that its address is right.")]
    Transport(HttpError),
    #[error(
        "it answered with a redirect, which is never followed. Check that the address is the charger's, not a router's or a proxy's."
    )]
    Redirect,
    #[error("it answered HTTP {0}. It may be busy, or its firmware may lack this module.")]
    Status(u16),
    #[error("it answered with a web page instead of JSON. Check that the address is the charger's, not a router's.")]
    WebPage,
    #[error("its reply is cut short. Try again; if it goes on, check the charger's Wi-Fi signal.")]
    CutShort,
    #[error(
        "its reply is not as expected ({0}). The firmware may differ; `interlock doctor --record` saves the replies for a bug report."
    )]
    Shape(String),
}

impl DeviceError {
    pub fn is_unreachable(&self) -> bool {
        matches!(&self.cause, Cause::Transport(error) if error.nothing_was_sent() || matches!(error, HttpError::NoAnswer | HttpError::NoRoute))
    }
}

impl From<DeviceError> for PlanError {
    fn from(error: DeviceError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl Charger {
    pub fn new(name: &Name, address: &Address) -> Self {
        let client = Client::new(format!("http://{}", address.expose()), LIMITS);
        Self { name: name.to_string(), address: address.clone(), client, answers: Mutex::default() }
    }

    pub(super) fn get<T: Resource>(&self, visit: Visit) -> Result<T, DeviceError> {
        self.parse(T::PATH, &self.fetch(T::PATH, visit, Duration::ZERO)?.0)
    }

    /// For settings in a read. Also returns the answer's age, if it is a remembered one.
    pub(super) fn recall<T: Resource>(&self, visit: Visit) -> Result<(T, Option<Duration>), DeviceError> {
        let (body, age) = self.fetch(T::PATH, visit, MEMORY)?;
        Ok((self.parse(T::PATH, &body)?, age))
    }

    pub(super) fn get_any(&self, path: &'static str, visit: Visit) -> Result<serde_json::Value, DeviceError> {
        self.parse(path, &self.fetch(path, visit, Duration::ZERO)?.0)
    }

    pub(super) fn send(&self, permit: Permit, deadline: Deadline) -> Result<Response, HttpError> {
        let mut answers = self.answers.try_lock_until(deadline.ends).ok_or(HttpError::OutOfTime)?;
        answers.clear();
        self.client.send(permit, deadline)
    }

    /// Text from the charger, made fit to pass on.
    pub(super) fn text(&self, raw: &str) -> String {
        let cleaned = text::clean(raw, 120);
        let host = self.address.expose_host();
        // A bare host name such as "viaris" is also an ordinary word.
        if host.contains(['.', ':']) { cleaned.replace(host, redact::MARK) } else { cleaned }
    }

    pub(super) fn error(&self, path: &'static str, cause: Cause) -> DeviceError {
        DeviceError { charger: self.name.clone(), path, cause }
    }

    fn fetch(
        &self,
        path: &'static str,
        visit: Visit,
        memory: Duration,
    ) -> Result<(Arc<[u8]>, Option<Duration>), DeviceError> {
        let out_of_time = || self.error(path, Cause::Transport(HttpError::OutOfTime));
        let mut answers = self.answers.try_lock_until(visit.deadline.ends).ok_or_else(out_of_time)?;
        match answers.get(path) {
            Some(answer) if answer.asked > visit.began => return Ok((answer.body.clone()?, None)),
            Some(Answer { asked, generation: generation @ Some(_), body: Ok(body) })
                if *generation == visit.generation && asked.elapsed() < memory =>
            {
                return Ok((body.clone(), Some(asked.elapsed())));
            }
            _ => {}
        }
        let asked = Instant::now();
        let body = self.ask(path, visit.deadline).map_err(|cause| self.error(path, cause));
        // Running out of time is this caller's misfortune, and says nothing of the charger.
        if !visit.deadline.left().is_zero() {
            answers.insert(path, Answer { asked, generation: visit.generation, body: body.clone() });
        }
        Ok((body?, None))
    }

    /// A busy charger drops a request now and then, so a read gets a second try.
    fn ask(&self, path: &str, deadline: Deadline) -> Result<Arc<[u8]>, Cause> {
        let mut response = self.client.get(path, &[], deadline);
        let is_passing =
            response.as_ref().map_or_else(HttpError::is_passing, |response| response.status.is_server_error());
        if is_passing && deadline.left() > PAUSE_BEFORE_RETRY {
            std::thread::sleep(PAUSE_BEFORE_RETRY);
            response = self.client.get(path, &[], deadline);
        }
        match response.map_err(|error| {
            if matches!(error, HttpError::TooLarge(_)) { Cause::TooLarge } else { Cause::Transport(error) }
        })? {
            Response { status, body, .. } if status.is_success() => Ok(body.into()),
            Response { status, .. } if status.is_redirection() => Err(Cause::Redirect),
            Response { status, .. } => Err(Cause::Status(status.as_u16())),
        }
    }

    fn parse<T: DeserializeOwned>(&self, path: &'static str, body: &[u8]) -> Result<T, DeviceError> {
        serde_json::from_str(&String::from_utf8_lossy(body)).map_err(|error| {
            let cause = match body.trim_ascii_start().first() {
                Some(b'<') => Cause::WebPage,
                _ if error.is_eof() => Cause::CutShort,
                _ => Cause::Shape(self.text(&error.to_string())),
            };
            self.error(path, cause)
        })
    }
}
