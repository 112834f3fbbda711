//! A target that is described by OpenAPI documents: VCF Automation, or any plain API.

mod check;
mod describe;
mod dialect;
mod found;
mod item;
pub mod openapi;
mod operations;
mod paging;
mod plain;
mod plan;
mod prepare;
mod preview;
mod read;
mod reply;
mod send;
mod tools;
mod trim;
mod vault;
pub mod vcfa;

pub use dialect::{Credentials, Dialect, Hazards, Leaves, Progress, Review, Tracker};
pub use found::ApiOperation;
pub use operations::Operations;
pub use plain::{Plain, PlainConfig};
pub use reply::{error_text, scrub};
pub use tools::{META_TOOLS, Meta, controls};

use std::sync::{Arc, OnceLock};

use crate::{
    base::calendar::Deadline,
    gate::{Look, Permit, PlanError, Planned, Sent, SentAt, Target},
    model::{Call, Step},
    wire::http::{HttpClient, HttpError, Response},
};
use openapi::{Catalogue, CatalogueEntry, Index};

/// Of one reply.
pub const MAX_REPLY_BYTES: u64 = 16 * 1024 * 1024;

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
    client: Arc<HttpClient>,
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
    pub client: Arc<HttpClient>,
    pub layout: Layout,
    pub max_response_chars: usize,
}

/// A short name for an identity that is safe in a file's name.
pub fn fingerprint(identity: &str) -> String {
    crate::base::secret::sha256_hex(identity).chars().take(16).collect()
}

impl Api {
    pub fn new(parts: Parts, keeps: impl Fn(&CatalogueEntry) -> bool) -> Self {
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
    pub fn all(&self) -> impl Iterator<Item = ApiOperation<'_>> {
        (0..self.is_kept.len()).filter_map(|number| self.numbered(number))
    }

    pub fn find(&self, name: &str) -> Option<ApiOperation<'_>> {
        self.numbered(self.operations.as_ref()?.catalogue.find(name)?)
    }

    fn numbered(&self, number: usize) -> Option<ApiOperation<'_>> {
        let operations = self.operations.as_ref()?;
        let (operation, writes) = operations.judged.get(number)?;
        Some(ApiOperation {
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
        exchange: impl FnOnce(&mut crate::wire::http::Authorize) -> Result<Response, HttpError>,
    ) -> Result<Response, RequestFailure> {
        let mut credential = self.credentials.get(deadline).map_err(RequestFailure::Login)?;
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
        renewal.map_err(RequestFailure::Login)?;
        let mut response = response.map_err(RequestFailure::Http)?;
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
            Err(RequestFailure::Http(HttpError::CutShort | HttpError::Io(_))) => Some(0),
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

enum RequestFailure {
    /// Nothing but a rejected request can have been sent.
    Login(String),
    Http(HttpError),
}

impl RequestFailure {
    fn describe(&self, name: &str) -> String {
        match self {
            Self::Login(why) => format!("{name}: {why}"),
            Self::Http(error) => format!("{name}: the request failed: {}.", error.with_advice()),
        }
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
