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
    /// The device or item that this change holds: no other write may touch it until the change is
    /// settled.
    pub holds: String,
    /// The holds and target names that the plan depends on. An unsettled write to any of them could
    /// make the plan wrong, so it must be settled first.
    pub needs: Vec<String>,
    /// The read tools that show the same values. If the policy denies one of them, this plan's
    /// details are hidden too.
    pub shown_by: Vec<String>,
    /// Set if the summary leaves something out, so that previews and approvals also show the
    /// request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shows_request: bool,
    /// The data that the target needs to undo the change, in the target's own format.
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
    /// What a re-read should show, in the target's own format.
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
    /// A JSON pointer to the place in `body` that is filled with the Unix time, in seconds, when
    /// the request is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now_at: Option<String>,
    /// As `now_at`, but in milliseconds.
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
