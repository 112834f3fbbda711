//! Devices, and what was seen of them.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a device calls itself, such as a serial number. Counters and holds go by it, since the
/// owner can rename a device or give it two names (invariant 5).
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DeviceId(String);

impl DeviceId {
    pub fn new(identity: impl Into<String>) -> Self {
        Self(identity.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A guarded setting, as a fresh read showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub target: String,
    /// `None` if identifying the device would have taken an extra request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceId>,
    pub setting: String,
    pub value: Value,
}
