//! Who asks, and for what.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Args;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChangeId(pub i64);

impl fmt::Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Who is asking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub name: String,
    /// The name is the client's own claim, and proves nothing.
    pub claimed: bool,
}

impl Caller {
    /// Whether this caller may see and confirm the changes that `asker` requested. A client that
    /// has proved its name is limited to its own.
    pub fn may_see_changes_of(&self, asker: &Self) -> bool {
        self.claimed || self == asker
    }

    pub fn claiming(name: &str) -> Self {
        Self {
            name: crate::base::redact::refused_text(&crate::base::text::clean(name, 64)),
            claimed: true,
        }
    }
}

/// A tool with its checked arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub args: Args,
    /// For an undo: the [`Plan::restore`] of the change that it reverses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Value>,
    /// What must be the same when the call is planned again, such as the time at which "now" was
    /// asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Value>,
}

impl Call {
    pub fn new(tool: &str, args: Args) -> Self {
        Self {
            tool: tool.into(),
            args,
            restore: None,
            context: None,
        }
    }
}
