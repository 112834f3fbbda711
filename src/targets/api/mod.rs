//! A target that is described by OpenAPI documents. What one product adds to them is its
//! [`Dialect`].

mod check;
mod declarations;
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
mod provider;
mod read;
mod reply;
mod send;
mod tools;
mod trim;
pub mod vcfa;

pub use declarations::ApiTools;
pub use dialect::{Advice, Credentials, Dialect, Hazards, Leaves, Progress, Review, Tracker};
pub use found::ApiOperation;
pub use operations::Operations;
pub use plain::{Plain, PlainConfig};
pub use reply::error_text;
pub use tools::{Meta, controls};

use std::sync::OnceLock;

use crate::{
    base::{calendar::Deadline, error::TargetError, redact::scrub, secret::fingerprint},
    model::DeviceId,
    wire::http::{AuthHeaders, Encoded, HttpClient, HttpError, Response},
};
use openapi::{Catalogue, CatalogueEntry, Index};

/// The size limit of one reply.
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
    pub tools: ApiTools,
    pub catalogue_path: std::path::PathBuf,
    pub layout: Layout,
    pub credentials: Box<dyn Credentials>,
    pub dialect: Box<dyn Dialect>,
    /// Which of the catalogue's entries the owner's filters keep.
    is_kept: Vec<bool>,
    client: HttpClient,
    /// The key of this API's rates and budgets. It is a fingerprint, so that it tells hosts apart
    /// without revealing an address.
    device: DeviceId,
    max_response_chars: usize,
    index: OnceLock<(Index, Vec<String>)>,
}

pub struct ApiParts {
    pub name: String,
    /// The origin, and whatever else makes it another target, such as an organisation.
    pub identity: String,
    pub catalogue: Option<Catalogue>,
    pub catalogue_path: std::path::PathBuf,
    pub dialect: Box<dyn Dialect>,
    pub credentials: Box<dyn Credentials>,
    pub client: HttpClient,
    pub layout: Layout,
    pub max_response_chars: usize,
}

impl Api {
    pub fn new(parts: ApiParts, keeps: impl Fn(&CatalogueEntry) -> bool) -> Self {
        let ApiParts {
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
        let is_kept = catalogue
            .iter()
            .flat_map(|catalogue| &catalogue.entries)
            .map(keeps)
            .collect();
        let tools = ApiTools {
            name: name.clone(),
            operations: catalogue.map(|catalogue| Operations::new(catalogue, &*dialect)),
        };
        let device = DeviceId::new(format!("api-{}", fingerprint(&identity)));
        Self {
            name,
            tools,
            catalogue_path,
            layout,
            credentials,
            dialect,
            is_kept,
            client,
            device,
            max_response_chars,
            index: OnceLock::new(),
        }
    }

    /// Every operation, filtered out or not.
    pub fn all(&self) -> impl Iterator<Item = ApiOperation<'_>> {
        (0..self.is_kept.len()).filter_map(|number| self.numbered(number))
    }

    pub fn find(&self, name: &str) -> Option<ApiOperation<'_>> {
        self.numbered(self.tools.operations.as_ref()?.catalogue.find(name)?)
    }

    fn numbered(&self, number: usize) -> Option<ApiOperation<'_>> {
        let operations = self.tools.operations.as_ref()?;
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
        let mut credential = self
            .credentials
            .get(deadline)
            .map_err(RequestFailure::Login)?;
        let mut renewal = Ok(());
        let response = exchange(&mut |was_rejected| {
            if was_rejected {
                credential = Some(
                    self.credentials
                        .renew(credential.as_ref()?, deadline)
                        .map_err(|why| renewal = Err(why))
                        .ok()??,
                );
            }
            let header = credential
                .as_ref()
                .map(|credential| self.credentials.header(credential));
            Some(AuthHeaders {
                accept: Some(self.dialect.accept(path)),
                credential: header,
            })
        });
        renewal.map_err(RequestFailure::Login)?;
        let mut response = response.map_err(RequestFailure::Http)?;
        scrub(
            &mut response.body,
            credential.iter().map(secrecy::ExposeSecret::expose_secret),
        );
        Ok(response)
    }

    fn get(
        &self,
        url: &str,
        headers: &[(String, String)],
        deadline: Deadline,
    ) -> Result<Response, TargetError> {
        let get = || {
            self.authorized(url, deadline, |authorize| {
                self.client
                    .ask(&Encoded::new("GET", url, headers), authorize, deadline)
            })
        };
        let mut response = get();
        let pause = match &response {
            Ok(response) if [429, 503].contains(&response.status.as_u16()) => response
                .header("retry-after")
                .and_then(|seconds| seconds.parse().ok()),
            Err(RequestFailure::Http(HttpError::CutShort | HttpError::Io(_))) => Some(0),
            _ => None,
        };
        if let Some(pause) = pause
            .map(std::time::Duration::from_secs)
            .filter(|pause| *pause < deadline.left() / 2)
        {
            std::thread::sleep(pause);
            response = get();
        }
        response.map_err(|failure| failure.describe(self))
    }

    /// Sends a GET with the credential, for `sync`, `doctor` and the connection test.
    pub fn probe(&self, path: &str, deadline: Deadline) -> Result<Response, TargetError> {
        self.get(path, &[], deadline)
    }
}

enum RequestFailure {
    /// Logging in or renewing failed. The request was either not sent or rejected with a 401, so it
    /// had no effect.
    Login(TargetError),
    Http(HttpError),
}

impl RequestFailure {
    fn describe(&self, Api { name, dialect, .. }: &Api) -> TargetError {
        match self {
            Self::Login(why) => format!("{name}: {why}").into(),
            Self::Http(error) => format!(
                "{name}: the request failed: {}.",
                error.with_advice(dialect.advice().certificate_setting)
            )
            .into(),
        }
    }
}
