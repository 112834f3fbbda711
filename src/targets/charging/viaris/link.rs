//! Requests to one charger. It answers one at a time, in about 0.65 s, so each one counts.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::{
    queue::{Claim, Queue},
    replies::{Cfg, Device},
};
use crate::{
    base::{
        calendar::{Clock, Deadline, Timestamp},
        name::Name,
        redact, text,
    },
    gate::Permit,
    targets::charging::{
        ChargerAddress, DeviceError, Rank, ReadOptions, driver::Trouble, options::Memory,
    },
    wire::http::{HttpClient, HttpError, Limits, Response, anonymous},
};

/// The largest real reply, a full history, is about 12 kB.
const LIMITS: Limits = Limits {
    reply_bytes: 1024 * 1024,
    per_request: Duration::from_secs(10),
    ends_with_its_json: true,
};
const MEMORY: Duration = Duration::from_secs(30);
const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(200);

pub struct Link {
    pub name: String,
    address: ChargerAddress,
    client: HttpClient,
    clock: Arc<dyn Clock>,
    queue: Queue,
    /// The latest reply to each path.
    replies: Mutex<HashMap<&'static str, KeptReply>>,
}

#[derive(Clone)]
struct KeptReply {
    asked: Instant,
    /// When the reply came, by the wall clock. Unlike an `Instant`, that keeps running while the
    /// machine is suspended.
    received: Timestamp,
    generation: Option<i64>,
    body: Result<Arc<[u8]>, ReplyError>,
}

/// A reply, and when it came.
pub struct Dated<T> {
    pub reply: T,
    pub received: Timestamp,
    /// The age of a cached reply; `None` if the reply was requested after the call began.
    pub age: Option<Duration>,
}

/// A reply that has a fixed address on the charger.
pub trait Resource: DeserializeOwned {
    const PATH: &'static str;
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{charger}: reading {path} failed: {cause}")]
pub struct ReplyError {
    charger: String,
    path: &'static str,
    pub cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error(
        "its reply is larger than the limit of 1 MiB. Check that the address is the charger's."
    )]
    TooLarge,
    #[error("{0}. Check that the charger is on and that its address is right.")]
    Transport(HttpError),
    #[error(
        "it answered with a redirect, which is never followed. Check that the address is the charger's, not a router's or a proxy's."
    )]
    Redirect,
    #[error("it answered HTTP {0}. It may be busy, or its firmware may lack this module.")]
    Status(u16),
    #[error(
        "it answered with a web page instead of JSON. Check that the address is the charger's, not a router's."
    )]
    WebPage,
    #[error("its reply is cut short. Try again; if it goes on, check the charger's Wi-Fi signal.")]
    CutShort,
    #[error(
        "its reply is not as expected ({0}). The firmware may differ; `interlock doctor --record` saves the replies for a bug report."
    )]
    Shape(String),
    #[error("it has not been read in the last 30 seconds")]
    Forgotten,
}

impl From<ReplyError> for DeviceError {
    fn from(error: ReplyError) -> Self {
        // `/device` is the first path that is read, so a failure on any other path comes from
        // something that has already answered as a charger.
        let has_answered_before = error.path != Device::PATH;
        let trouble = match &error.cause {
            Cause::Shape(_) | Cause::Status(_) | Cause::CutShort => Trouble::UnknownFirmware,
            Cause::WebPage | Cause::Redirect | Cause::TooLarge if has_answered_before => {
                Trouble::UnknownFirmware
            }
            Cause::Transport(HttpError::NoRoute) => Trouble::NoRoute,
            Cause::Transport(error)
                if error.nothing_was_sent() || matches!(error, HttpError::NoAnswer) =>
            {
                Trouble::NoAnswer
            }
            _ => Trouble::Other,
        };
        Self {
            message: error.to_string(),
            trouble,
        }
    }
}

impl Link {
    pub fn new(name: &Name, address: &ChargerAddress, clock: Arc<dyn Clock>) -> Self {
        let client = HttpClient::new(format!("http://{}", address.expose()), LIMITS);
        let (queue, replies) = Default::default();
        Self {
            name: name.to_string(),
            address: address.clone(),
            client,
            clock,
            queue,
            replies,
        }
    }

    pub fn get<T: Resource>(&self, options: ReadOptions) -> Result<T, ReplyError> {
        Ok(self.get_dated(options)?.reply)
    }

    pub fn get_dated<T: Resource>(&self, options: ReadOptions) -> Result<Dated<T>, ReplyError> {
        self.fetch(T::PATH, options)
    }

    /// Reads the settings of an optional module; `None` if the unit lacks it. `is_fitted` is what
    /// `/device` says of the module, and if that is false no request is made.
    pub fn module<T>(
        &self,
        is_fitted: Option<bool>,
        options: ReadOptions,
    ) -> Result<Option<T>, ReplyError>
    where
        Cfg<T>: Resource,
    {
        if is_fitted == Some(false) {
            return Ok(None);
        }
        match self.get(options) {
            Ok(Cfg { cfg }) => Ok(Some(cfg)),
            Err(ReplyError {
                cause: Cause::Status(404),
                ..
            }) if is_fitted.is_none() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn get_any(
        &self,
        path: &'static str,
        options: ReadOptions,
    ) -> Result<serde_json::Value, ReplyError> {
        Ok(self.fetch(path, options)?.reply)
    }

    /// Whether `A` was read more recently than `B`.
    pub fn has_newer<A: Resource, B: Resource>(&self) -> bool {
        let replies = self.replies.lock();
        let asked = |path| replies.get(path).map(|reply| reply.asked);
        asked(A::PATH) > asked(B::PATH)
    }

    pub fn send(&self, permit: Permit, deadline: Deadline) -> Result<Response, HttpError> {
        let claim = Claim {
            rank: Rank::Writer,
            since: Instant::now(),
        };
        let _turn = self
            .queue
            .wait(claim, deadline.ends, || false)
            .ok_or(HttpError::OutOfTime)?;
        self.client.send(permit, &mut anonymous, deadline)
    }

    /// Cleans and shortens text from the charger, and hides the charger's address in it.
    pub fn text(&self, raw: &str) -> String {
        let cleaned = text::clean(raw, 120);
        let host = self.address.expose_host();
        // A host name with no dot, such as "viaris", is left alone, because it may be an ordinary
        // word.
        if host.contains(['.', ':']) {
            cleaned.replace(host, redact::MARK)
        } else {
            cleaned
        }
    }

    pub fn error(&self, path: &'static str, cause: Cause) -> ReplyError {
        ReplyError {
            charger: self.name.clone(),
            path,
            cause,
        }
    }

    fn fetch<T: DeserializeOwned>(
        &self,
        path: &'static str,
        options: ReadOptions,
    ) -> Result<Dated<T>, ReplyError> {
        let known = || self.known(path, options);
        let (reply, age) = match known() {
            Some(known) => known,
            None if options.memory == Memory::Only => {
                return Err(self.error(path, Cause::Forgotten));
            }
            None => {
                match self.queue.wait(
                    Claim {
                        rank: options.rank,
                        since: options.began,
                    },
                    options.deadline.ends,
                    || known().is_some(),
                ) {
                    Some(_turn) => (self.ask_and_remember(path, options), None),
                    None => known()
                        .ok_or_else(|| self.error(path, Cause::Transport(HttpError::OutOfTime)))?,
                }
            }
        };
        Ok(Dated {
            reply: self.parse(path, &reply.body?)?,
            received: reply.received,
            age,
        })
    }

    /// The cached reply that this call may use, if any, with its age if it is from before the call.
    fn known(&self, path: &str, options: ReadOptions) -> Option<(KeptReply, Option<Duration>)> {
        let reply = self.replies.lock().get(path)?.clone();
        if reply.asked > options.began {
            return Some((reply, None));
        }
        let may_be_remembered = match options.memory {
            Memory::Unused => false,
            Memory::Preferred => {
                options.generation.is_some() && reply.generation == options.generation
            }
            Memory::Only => true,
        };
        let age = reply
            .asked
            .elapsed()
            .max(self.clock.now().distance(reply.received).duration());
        (may_be_remembered && reply.body.is_ok() && age < MEMORY).then_some((reply, Some(age)))
    }

    fn ask_and_remember(&self, path: &'static str, options: ReadOptions) -> KeptReply {
        let asked = Instant::now();
        let body = self
            .ask(path, options.deadline)
            .map_err(|cause| self.error(path, cause));
        let reply = KeptReply {
            asked,
            received: self.clock.now(),
            generation: options.generation,
            body,
        };
        // Do not cache the result if this call's deadline has passed, because other calls must not
        // get a failure that was only this call running out of time.
        if !options.deadline.left().is_zero() {
            self.replies.lock().insert(path, reply.clone());
        }
        reply
    }

    /// A busy charger drops a request now and then, so a read gets a second try.
    fn ask(&self, path: &str, deadline: Deadline) -> Result<Arc<[u8]>, Cause> {
        let mut response = self.client.get(path, &[], deadline);
        let is_passing = response
            .as_ref()
            .map_or_else(HttpError::is_passing, |response| {
                response.status.is_server_error()
            });
        if is_passing && deadline.left() > PAUSE_BEFORE_RETRY {
            std::thread::sleep(PAUSE_BEFORE_RETRY);
            response = self.client.get(path, &[], deadline);
        }
        match response.map_err(|error| {
            if matches!(error, HttpError::TooLarge(_)) {
                Cause::TooLarge
            } else {
                Cause::Transport(error)
            }
        })? {
            Response { status, body, .. } if status.is_success() => Ok(body.into()),
            Response { status, .. } if status.is_redirection() => Err(Cause::Redirect),
            Response { status, .. } => Err(Cause::Status(status.as_u16())),
        }
    }

    fn parse<T: DeserializeOwned>(&self, path: &'static str, body: &[u8]) -> Result<T, ReplyError> {
        let text = String::from_utf8_lossy(body);
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(
            |error| {
                let cause = match body.trim_ascii_start().first() {
                    Some(b'<') => Cause::WebPage,
                    _ if error.inner().is_eof() => Cause::CutShort,
                    _ => Cause::Shape(self.text(&error.to_string())),
                };
                self.error(path, cause)
            },
        )
    }
}
