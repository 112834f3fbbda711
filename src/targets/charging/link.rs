//! Requests to one charger. It answers one at a time, in about 0.65 s, so each one counts.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::queue::{Claim, Queue, Rank};
use crate::{
    app::config::{Address, Name},
    base::{
        calendar::{Clock, Deadline, Timestamp},
        redact, text,
    },
    gate::{Permit, PlanError},
    wire::http::{HttpClient, HttpError, Limits, Response},
};

/// The largest real reply, a full history, is about 12 kB.
const LIMITS: Limits =
    Limits { reply_bytes: 1024 * 1024, per_request: Duration::from_secs(10), ends_with_its_json: true };
const MEMORY: Duration = Duration::from_secs(30);
const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(200);

pub struct Charger {
    pub name: String,
    address: Address,
    client: HttpClient,
    clock: Arc<dyn Clock>,
    queue: Queue,
    /// The latest answer to each path.
    answers: Mutex<HashMap<&'static str, Answer>>,
}

#[derive(Clone)]
struct Answer {
    asked: Instant,
    /// By this machine's wall clock, which also runs while the machine is suspended.
    received: Timestamp,
    generation: Option<i64>,
    body: Result<Arc<[u8]>, DeviceError>,
}

/// A reply, and when it came.
pub struct Dated<T> {
    pub reply: T,
    pub received: Timestamp,
    /// `None` if it is fresh.
    pub age: Option<Duration>,
}

/// One call's dealings with chargers.
#[derive(Clone, Copy)]
pub struct ReadOptions {
    pub deadline: Deadline,
    /// An answer to a request made after this is fresh, whoever made the request. So a crowd
    /// of callers shares a few requests, and none gets an answer from before it asked.
    began: Instant,
    rank: Rank,
    memory: Memory,
}

/// Which answers from before a visit it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Unused,
    /// The settings that were read since the log last moved, which it did at this generation.
    Since(i64),
    /// Any recent answer, and nothing else: the visit asks for no setting.
    Only,
}

impl ReadOptions {
    pub fn now(deadline: Deadline) -> Self {
        Self { deadline, began: Instant::now(), rank: Rank::Reader, memory: Memory::Unused }
    }

    /// `generation` is the log's; without one, nothing is remembered.
    pub fn remembering(deadline: Deadline, generation: Option<i64>) -> Self {
        Self { memory: generation.map_or(Memory::Unused, Memory::Since), ..Self::now(deadline) }
    }

    pub(super) fn from_memory() -> Self {
        Self { memory: Memory::Only, ..Self::now(Deadline::for_call()) }
    }

    /// For state and power, which are never remembered.
    pub(super) fn live(self) -> Self {
        Self { memory: Memory::Unused, ..self }
    }

    pub(super) fn is_from_memory(self) -> bool {
        self.memory == Memory::Only
    }

    pub fn ranked(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }

    pub(super) fn writing(deadline: Deadline) -> Self {
        Self::now(deadline).ranked(Rank::Writer)
    }

    fn claim(self) -> Claim {
        Claim { rank: self.rank, since: self.began }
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
    #[error("it has not been read in the last 30 seconds")]
    Forgotten,
}

impl DeviceError {
    /// A charger answered, and not as any known firmware does.
    pub fn is_of_other_firmware(&self) -> bool {
        // The device's own description is the first thing that is asked for.
        let has_answered_before = self.path != super::wire::Device::PATH;
        match self.cause {
            Cause::Shape(_) | Cause::Status(_) | Cause::CutShort => true,
            Cause::WebPage | Cause::Redirect | Cause::TooLarge => has_answered_before,
            Cause::Transport(_) | Cause::Forgotten => false,
        }
    }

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
    pub fn new(name: &Name, address: &Address, clock: Arc<dyn Clock>) -> Self {
        let client = HttpClient::new(format!("http://{}", address.expose()), LIMITS);
        let (queue, answers) = Default::default();
        Self { name: name.to_string(), address: address.clone(), client, clock, queue, answers }
    }

    pub(super) fn get<T: Resource>(&self, options: ReadOptions) -> Result<T, DeviceError> {
        Ok(self.get_dated(options)?.reply)
    }

    pub(super) fn get_dated<T: Resource>(&self, options: ReadOptions) -> Result<Dated<T>, DeviceError> {
        self.fetch(T::PATH, options, false)
    }

    /// For settings, which a read may remember.
    pub(super) fn recall<T: Resource>(&self, options: ReadOptions) -> Result<Dated<T>, DeviceError> {
        self.fetch(T::PATH, options, true)
    }

    pub(super) fn get_any(&self, path: &'static str, options: ReadOptions) -> Result<serde_json::Value, DeviceError> {
        Ok(self.fetch(path, options, false)?.reply)
    }

    /// Whether `A` was read more recently than `B`.
    pub(super) fn has_newer<A: Resource, B: Resource>(&self) -> bool {
        let answers = self.answers.lock();
        let asked = |path| answers.get(path).map(|answer| answer.asked);
        asked(A::PATH) > asked(B::PATH)
    }

    pub(super) fn send(&self, permit: Permit, deadline: Deadline) -> Result<Response, HttpError> {
        let claim = ReadOptions::writing(deadline).claim();
        let _turn = self.queue.wait(claim, deadline.ends, || false).ok_or(HttpError::OutOfTime)?;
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

    fn fetch<T: DeserializeOwned>(
        &self,
        path: &'static str,
        options: ReadOptions,
        is_setting: bool,
    ) -> Result<Dated<T>, DeviceError> {
        let known = || self.known(path, options, is_setting);
        let (answer, age) = match known() {
            Some(known) => known,
            None if options.is_from_memory() => return Err(self.error(path, Cause::Forgotten)),
            None => match self.queue.wait(options.claim(), options.deadline.ends, || known().is_some()) {
                Some(_turn) => (self.ask_and_remember(path, options), None),
                None => known().ok_or_else(|| self.error(path, Cause::Transport(HttpError::OutOfTime)))?,
            },
        };
        Ok(Dated { reply: self.parse(path, &answer.body?)?, received: answer.received, age })
    }

    /// An answer that this visit may use without asking, and its age unless it is fresh.
    fn known(&self, path: &str, options: ReadOptions, is_setting: bool) -> Option<(Answer, Option<Duration>)> {
        let answer = self.answers.lock().get(path)?.clone();
        if answer.asked > options.began {
            return Some((answer, None));
        }
        let may_be_remembered = match options.memory {
            Memory::Unused => false,
            Memory::Since(generation) => is_setting && answer.generation == Some(generation),
            Memory::Only => true,
        };
        let age = answer.asked.elapsed().max(self.clock.now().distance(answer.received).duration());
        (may_be_remembered && answer.body.is_ok() && age < MEMORY).then_some((answer, Some(age)))
    }

    fn ask_and_remember(&self, path: &'static str, options: ReadOptions) -> Answer {
        let asked = Instant::now();
        let body = self.ask(path, options.deadline).map_err(|cause| self.error(path, cause));
        let generation = match options.memory {
            Memory::Since(generation) => Some(generation),
            Memory::Unused | Memory::Only => None,
        };
        let answer = Answer { asked, received: self.clock.now(), generation, body };
        // Running out of time is this caller's misfortune, and says nothing of the charger.
        if !options.deadline.left().is_zero() {
            self.answers.lock().insert(path, answer.clone());
        }
        answer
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
        let text = String::from_utf8_lossy(body);
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
            let cause = match body.trim_ascii_start().first() {
                Some(b'<') => Cause::WebPage,
                _ if error.inner().is_eof() => Cause::CutShort,
                _ => Cause::Shape(self.text(&error.to_string())),
            };
            self.error(path, cause)
        })
    }
}
