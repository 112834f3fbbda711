//! What a call would do, request by request.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::calendar::Timestamp;

/// What a call would do, worked out from the target's present state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Where the change lands, which need not be the target that the call named.
    pub target: String,
    pub summary: String,
    pub changes: Vec<SettingChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The settings that it depends on. If one moves before confirmation, the plan is void.
    pub basis: Value,
    /// Empty when the target is already as asked.
    pub steps: Vec<Step>,
    /// The device or item that no other write may touch while this one is not settled.
    pub holds: String,
    /// The holds, and the names of targets, on which no earlier write may be unsettled if this plan is to be right.
    pub needs: Vec<String>,
    /// The read tools that show the same values. Denying one hides this plan's details too.
    pub shown_by: Vec<String>,
    /// The summary cannot say it all, so previews and approvals show the request too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shows_request: bool,
    /// The target's own note of how to undo it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Value>,
}

impl Plan {
    pub fn shown_request(&self) -> Option<&Request> {
        if self.shows_request {
            self.steps.first().map(|step| &step.request)
        } else {
            None
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.target == other.target && self.basis == other.basis && self.steps == other.steps
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingChange {
    pub target: String,
    pub setting: String,
    pub from: Value,
    pub to: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub summary: String,
    pub request: Request,
    /// The target's own note of what a re-read should show.
    pub expect: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub method: String,
    pub path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// A JSON pointer into `body`, to the place that gets the epoch second of sending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now_at: Option<String>,
    /// The same, in milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now_ms_at: Option<String>,
}

impl Request {
    /// The request as it is sent at `now`.
    pub fn at(&self, now: Timestamp) -> Option<Self> {
        let mut request = self.clone();
        for (pointer, value) in [
            (request.now_at.take(), now.seconds()),
            (request.now_ms_at.take(), now.millis()),
        ] {
            if let Some(pointer) = pointer {
                *request.body.as_mut()?.pointer_mut(&pointer)? = value.into();
            }
        }
        Some(request)
    }
}
