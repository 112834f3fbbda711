//! A target that is described by OpenAPI documents: VCF Automation, or any plain API.

mod check;
mod dialect;
mod paging;
mod plain;
mod plan;
mod preview;
mod read;
mod reply;
mod tools;
mod vault;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde_json::Value;

pub use dialect::{Credentials, Dialect, Hazards, Leaves, Progress, Review, Tracker, may_be_on};
pub use plain::{Plain, PlainConfig};
pub use reply::{error_text, scrub};
pub use tools::{META_TOOLS, Meta, controls};

use crate::{
    calendar::Deadline,
    change::{Args, Call, Operation, Step},
    gate::{Look, Permit, PlanError, Planned, Sent, SentAt, Target},
    http::{Client, HttpError, Response},
    openapi::{self, Catalogue, Entry, Index, Loaded, Url},
};

/// Of one reply.
pub const MAX_REPLY_BYTES: u64 = 16 * 1024 * 1024;

/// A catalogue, with what a policy needs to know of each operation.
pub struct Operations {
    pub catalogue: Catalogue,
    /// For each of the catalogue's entries: the operation, and whether it writes.
    pub judged: Vec<(Operation, bool)>,
    loaded: Mutex<HashMap<String, Arc<Loaded>>>,
}

impl Operations {
    /// Operations are classed as they load, so that a stricter list needs no new import.
    pub fn new(catalogue: Catalogue, dialect: &dyn Dialect) -> Self {
        let judge = |entry: &Entry| {
            let review = if entry.method == "GET" { Review::Read } else { dialect.review(entry) };
            let mut routes = vec![format!("{} {}", entry.method, entry.path)];
            routes
                .extend((entry.written_path != entry.path).then(|| format!("{} {}", entry.method, entry.written_path)));
            let mut operation = Operation {
                tool: entry.name.clone(),
                routes,
                acts_as: Vec::new(),
                sensitive: review == Review::Sensitive,
            };
            if let Review::Destroys(path) = &review {
                operation.acts_as = as_delete(&catalogue, [&entry.path, path]);
            }
            (operation, review != Review::Read)
        };
        Self { judged: catalogue.entries.iter().map(judge).collect(), catalogue, loaded: Mutex::default() }
    }

    pub fn load(&self, name: &str) -> Result<Arc<Loaded>, String> {
        let mut loaded = self.loaded.lock();
        if let Some(known) = loaded.get(name) {
            return Ok(known.clone());
        }
        let fresh = Arc::new(self.catalogue.load(name).map_err(|error| format!("{name}: {error}"))?);
        loaded.insert(name.into(), fresh.clone());
        Ok(fresh)
    }

    /// The operation with this method whose path differs from `template` at most in its parameters' names.
    fn on_path(&self, method: &str, template: &str) -> Option<&Entry> {
        fn shape(path: &str) -> impl Iterator<Item = Option<&str>> {
            openapi::segments(path).map(|segment| Some(segment).filter(|segment| !openapi::is_parameter(segment)))
        }
        self.catalogue.entries.iter().find(|entry| entry.method == method && shape(&entry.path).eq(shape(template)))
    }
}

/// The routes and names by which rules on DELETE find a write that destroys what is at `paths`.
fn as_delete<'a>(catalogue: &Catalogue, paths: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let each = |path: &String| {
        let deletes = catalogue
            .entries
            .iter()
            .filter(|entry| entry.method == "DELETE" && openapi::fits(&entry.path, openapi::segments(path)));
        deletes
            .flat_map(|entry| [entry.name.clone(), format!("DELETE {}", entry.path)])
            .chain([format!("DELETE {path}")])
            .collect::<Vec<_>>()
    };
    paths.into_iter().flat_map(each).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each operation is a tool while there are few.
    Automatic,
    Each,
    Compact,
}

pub struct Api {
    pub name: String,
    pub operations: Option<Operations>,
    pub catalogue_path: std::path::PathBuf,
    pub layout: Layout,
    pub credentials: Box<dyn Credentials>,
    pub dialect: Box<dyn Dialect>,
    /// Which of the catalogue's entries the owner's filters keep.
    is_kept: Vec<bool>,
    client: Arc<Client>,
    /// What counters are keyed by. It tells hosts apart, and names none.
    device: String,
    max_response_chars: usize,
    vault: vault::Vault,
    index: OnceLock<(Index, Vec<String>)>,
}

pub struct Parts {
    pub name: String,
    /// The origin, and whatever else makes it another target, such as an organisation.
    pub identity: String,
    pub catalogue: Option<Catalogue>,
    pub catalogue_path: std::path::PathBuf,
    pub dialect: Box<dyn Dialect>,
    pub credentials: Box<dyn Credentials>,
    pub client: Arc<Client>,
    pub layout: Layout,
    pub max_response_chars: usize,
}

/// A short name for an identity that is safe in a file's name.
pub fn fingerprint(identity: &str) -> String {
    crate::secret::sha256_hex(identity).chars().take(16).collect()
}

impl Api {
    pub fn new(parts: Parts, keeps: impl Fn(&Entry) -> bool) -> Self {
        let Parts {
            name,
            identity,
            catalogue,
            catalogue_path,
            dialect,
            credentials,
            client,
            layout,
            max_response_chars,
        } = parts;
        let is_kept = catalogue.iter().flat_map(|catalogue| &catalogue.entries).map(keeps).collect();
        let operations = catalogue.map(|catalogue| Operations::new(catalogue, &*dialect));
        let device = format!("api-{}", fingerprint(&identity));
        let (vault, index) = (vault::Vault::default(), OnceLock::new());
        Self {
            name,
            operations,
            catalogue_path,
            layout,
            credentials,
            dialect,
            is_kept,
            client,
            device,
            max_response_chars,
            vault,
            index,
        }
    }

    pub fn device(&self) -> &str {
        &self.device
    }

    /// Every operation, filtered out or not.
    pub fn all(&self) -> impl Iterator<Item = Found<'_>> {
        (0..self.is_kept.len()).filter_map(|number| self.numbered(number))
    }

    pub fn find(&self, name: &str) -> Option<Found<'_>> {
        self.numbered(self.operations.as_ref()?.catalogue.find(name)?)
    }

    fn numbered(&self, number: usize) -> Option<Found<'_>> {
        let operations = self.operations.as_ref()?;
        let (operation, writes) = operations.judged.get(number)?;
        Some(Found {
            api: self,
            operations,
            entry: operations.catalogue.entries.get(number)?,
            operation,
            writes: *writes,
            is_kept: *self.is_kept.get(number)?,
        })
    }

    /// Runs an exchange with the credential, and once more with a new one if the answer is 401.
    fn authorized(
        &self,
        path: &str,
        deadline: Deadline,
        exchange: impl FnOnce(&mut crate::http::Authorize) -> Result<Response, HttpError>,
    ) -> Result<Response, Failure> {
        let mut credential = self.credentials.get(deadline).map_err(Failure::Login)?;
        let mut renewal = Ok(());
        let response = exchange(&mut |was_rejected| {
            if was_rejected {
                credential = Some(
                    self.credentials.renew(credential.as_ref()?, deadline).map_err(|why| renewal = Err(why)).ok()??,
                );
            }
            let header = credential.as_ref().map(|credential| self.credentials.header(credential));
            Some([("Accept".to_owned(), self.dialect.accept(path))].into_iter().chain(header).collect())
        });
        renewal.map_err(Failure::Login)?;
        let mut response = response.map_err(Failure::Http)?;
        reply::scrub(&mut response.body, credential.iter().map(secrecy::ExposeSecret::expose_secret));
        Ok(response)
    }

    fn get(&self, url: &str, headers: &[(String, String)], deadline: Deadline) -> Result<Response, String> {
        let get = || {
            self.authorized(url, deadline, |authorize| self.client.get_authorized(url, headers, authorize, deadline))
        };
        let mut response = get();
        let pause = match &response {
            Ok(response) if [429, 503].contains(&response.status.as_u16()) => {
                response.header("retry-after").and_then(|seconds| seconds.parse().ok())
            }
            Err(Failure::Http(HttpError::CutShort | HttpError::Io(_))) => Some(0),
            _ => None,
        };
        if let Some(pause) = pause.map(std::time::Duration::from_secs).filter(|pause| *pause < deadline.left() / 2) {
            std::thread::sleep(pause);
            response = get();
        }
        response.map_err(|failure| failure.describe(&self.name))
    }

    /// For `sync`, `doctor` and the connection test.
    pub fn probe(&self, path: &str, deadline: Deadline) -> Result<Response, String> {
        self.get(path, &[], deadline)
    }
}

enum Failure {
    /// Nothing but a rejected request can have been sent.
    Login(String),
    Http(HttpError),
}

impl Failure {
    fn describe(&self, name: &str) -> String {
        match self {
            Self::Login(why) => format!("{name}: {why}"),
            Self::Http(error) => format!("{name}: the request failed: {error}."),
        }
    }
}

/// One operation of an API.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub api: &'a Api,
    operations: &'a Operations,
    pub entry: &'a Entry,
    pub operation: &'a Operation,
    pub writes: bool,
    pub is_kept: bool,
}

impl Found<'_> {
    pub fn load(&self) -> Result<Arc<Loaded>, String> {
        self.operations.load(&self.entry.name)
    }

    /// Checks the arguments against the document. Returns them, and Interlock's own controls apart.
    pub fn check(&self, args: Args) -> Result<(Args, Args), String> {
        let loaded = self.load()?;
        let own = controls(self.writes);
        let is_own = |name: &String| {
            own.iter().any(|(own, _)| own == name)
                && !loaded.endpoint.parameters.iter().any(|parameter| parameter.argument == *name)
        };
        let (given, mut args): (Args, Args) = args.into_iter().partition(|(name, _)| is_own(name));
        // A string is sent as it is, so JSON inside one must be what is judged.
        if let Some(body) = args.get_mut("body")
            && loaded.endpoint.body.as_ref().is_some_and(|declared| declared.media.contains("json"))
            && let Some(text) = body
                .as_str()
                .filter(|text| text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with(['{', '[']))
        {
            *body = serde_json::from_str(text).map_err(|error| format!("`body` is not valid JSON: {error}"))?;
        }
        let schema = crate::change::members(serde_json::json!({"properties": own.into_iter().collect::<Value>()}));
        let given = crate::schema::conform_arguments(given, &schema, &Args::new())?;
        Ok((crate::schema::conform_arguments(args, &loaded.schema, &loaded.definitions)?, given))
    }

    /// The URL, which no other operation may have a better claim to.
    pub fn url(&self, args: &Args) -> Result<Url, String> {
        let url = self.load()?.endpoint.url(args)?;
        if !self.entry.path.contains('{') {
            return Ok(url);
        }
        let decoded = percent_encoding::percent_decode_str(&url.path).decode_utf8_lossy();
        fn fixedness(path: &str) -> impl Iterator<Item = bool> {
            openapi::segments(path).map(|segment| !segment.contains('{'))
        }
        let left_its_segment = openapi::segments(&decoded).count() != openapi::segments(&url.path).count();
        let has_better_claim = |other: &&Entry| {
            openapi::fits(&other.path, openapi::segments(&decoded))
                && (left_its_segment || fixedness(&other.path).gt(fixedness(&self.entry.path)))
        };
        match self.operations.catalogue.entries.iter().find(has_better_claim) {
            Some(other) => Err(format!(
                "these path values spell another operation's route, {}; call {} if you mean that",
                other.path, other.name
            )),
            None => Ok(url),
        }
    }

    /// The operation as a policy sees this call of it: by its real path too.
    pub fn operation_at(&self, url: &Url) -> Operation {
        let mut operation = self.operation.clone();
        operation.routes.extend((url.path != self.entry.path).then(|| format!("{} {}", self.entry.method, url.path)));
        operation
    }
}

impl Target for Api {
    fn lock_name(&self) -> &str {
        &self.device
    }

    fn plan(&self, call: &Call, deadline: Deadline) -> Result<Planned, PlanError> {
        let found = self.find(&call.tool).filter(|found| found.is_kept && found.writes);
        found
            .ok_or_else(|| PlanError::Elsewhere(format!("{} is not offered by this process.", call.tool)))?
            .plan(call, deadline)
    }

    fn send(&self, permit: Permit, step: &Step, deadline: Deadline) -> Sent {
        self.send_step(permit, step, deadline)
    }

    fn check(&self, _: &str, step: &Step, sent: &SentAt, deadline: Deadline) -> Result<Look, String> {
        self.check_step(step, sent, deadline)
    }
}
