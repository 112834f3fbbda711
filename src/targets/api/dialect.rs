//! The behaviour of a product that its OpenAPI documents do not describe.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::openapi::{CatalogueEntry, Loaded};
use crate::{
    base::{
        calendar::Deadline,
        error::{InputError, TargetError},
    },
    model::{Args, Multiplier},
    wire::http::Response,
};

/// The class of an operation that is not a GET.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Review {
    Write,
    /// The operation is on the product's short list of those that are known to change nothing.
    Read,
    /// It could widen the agent's own powers, or run code.
    Sensitive,
    /// It destroys what is at this path.
    Destroys(String),
}

/// What is dangerous in one call's arguments.
#[derive(Debug, Default)]
pub struct Hazards {
    pub sensitive: bool,
    /// The path of the item that the call destroys, for a call that is not a DELETE.
    pub destroys: Option<String>,
    pub multiplier: Option<Multiplier>,
    /// It makes something new, though its path names an item.
    pub creates: bool,
    /// The path of the item that it changes, where only its body names that.
    pub about: Option<String>,
    /// An argument turns on the API's own dry-run mode.
    pub is_rehearsal: bool,
    pub leaves: Leaves,
}

/// How an action should leave the item that it is on.
#[derive(Clone, Debug, Default)]
pub enum Leaves {
    #[default]
    Unknown,
    Gone,
    /// The item has this field, with this value.
    With(String, String),
}

/// Where to follow work that finishes later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracker {
    pub kind: String,
    pub path: String,
}

pub enum Progress {
    Running(String),
    /// Finished, with the paths of the items that the work created, if the tracker gives them.
    Done(Vec<String>),
    Failed(String),
    /// Of several trackers, some have failed.
    Partly(String),
}

/// What an owner is told to do, in the product's own settings and commands.
pub struct Advice {
    pub get_documents: &'static str,
    pub filter_settings: &'static str,
    pub check_login: &'static str,
    pub certificate_setting: &'static str,
}

pub trait Dialect: Send + Sync {
    fn advice(&self) -> Advice;

    /// How its operations' names begin, as far as that is known without the documents.
    fn tool_prefixes(&self) -> Vec<String> {
        Vec::new()
    }

    fn review(&self, entry: &CatalogueEntry) -> Review;

    fn accept(&self, _path: &str) -> String {
        "application/json, application/x-yaml;q=0.9, */*;q=0.8".into()
    }

    /// Finds what is dangerous in a call's arguments. It may add a default to `values`, such as a
    /// count, so that a budget can count it.
    fn hazards(&self, _loaded: &Loaded, _values: &mut Args) -> Result<Hazards, InputError> {
        Ok(Hazards::default())
    }

    /// Names that hold secrets at this path only.
    fn secret_names(&self, _path: &str) -> &'static [&'static str] {
        &[]
    }

    fn trackers(&self, _path: &str, _response: &Response, _body: &Value) -> Vec<Tracker> {
        Vec::new()
    }

    fn progress(&self, _tracker: &Tracker, _body: &Value) -> Progress {
        Progress::Done(Vec::new())
    }

    /// Whether this status, on a GET, says that nothing is there.
    fn means_gone(&self, _path: &str, status: u16) -> bool {
        status == 404 || status == 410
    }

    /// Whether an item says of itself that it is still changing.
    fn is_changing(&self, _item: &Value) -> bool {
        false
    }
}

pub trait Credentials: Send + Sync {
    /// The current credential, after logging in if necessary. `None` if the API takes no
    /// credential.
    fn get(&self, deadline: Deadline) -> Result<Option<SecretString>, TargetError>;

    /// A new credential to replace one that got a 401. `None` if there is no other.
    fn renew(
        &self,
        _rejected: &SecretString,
        _deadline: Deadline,
    ) -> Result<Option<SecretString>, TargetError> {
        Ok(None)
    }

    fn header(&self, credential: &SecretString) -> (String, String) {
        (
            "Authorization".into(),
            format!("Bearer {}", credential.expose_secret()),
        )
    }

    /// The state of the login, for `connection_status`. It holds no secret.
    fn status(&self) -> Args;

    /// What is unsafe about the connection's settings, if anything, and the fix.
    fn weakness(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// A GET that shows whether the login works.
    fn test_path(&self) -> Option<&str> {
        None
    }
}
