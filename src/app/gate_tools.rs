//! The tools that belong to the gate, and to no target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CONFIRM, UNDO};
use crate::model::tool::{Access, Tool};

pub const GET_POLICY: &str = "get_policy";
pub const GET_CHANGE: &str = "get_change";
pub const LIST_CHANGES: &str = "list_changes";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ConfirmArgs {
    /// From the preview.
    pub token: String,
    /// The preview's summary, word for word.
    pub summary: String,
    /// Only if the owner has read you the approval code from their phone.
    pub code: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OneChange {
    /// From a write's result, or from list_changes.
    #[schemars(range(min = 1))]
    pub change_id: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Latest {
    /// How many; 20 if left out.
    #[schemars(range(min = 1, max = 200))]
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Nothing {}

pub fn gate_tools() -> Vec<Tool> {
    vec![
        Tool::typed::<ConfirmArgs>(CONFIRM, "Confirm a previewed change", Access::Replace,
            "Performs the change that a preview described. It happens once: calling again returns the same outcome. For a change that needs a person, it tells whether they have approved."),
        Tool::typed::<OneChange>(UNDO, "Undo a change", Access::Replace,
            "Restores what an applied change replaced. It is judged like any other write, and refused if the setting has moved since.").with_dry_run(),
        Tool::typed::<Nothing>(GET_POLICY, "What the policy allows", Access::Read,
            "What you may do alone, what needs a person, what is never allowed, and what is left of each rate and budget."),
        Tool::typed::<OneChange>(GET_CHANGE, "One change", Access::Read,
            "Where a change stands. If it is unknown or still running, the target is read again."),
        Tool::typed::<Latest>(LIST_CHANGES, "Recent changes", Access::Read, "The latest changes and attempts, newest first."),
    ]
}
