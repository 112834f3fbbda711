//! What Interlock can operate. Each kind of target has a folder, and shows itself to the rest as a
//! [`Provider`].

pub mod api;
pub mod charging;
mod declarations;
mod unopened;

pub use declarations::Declarations;
pub use unopened::Unopened;

use serde_json::Value;

use crate::{
    base::error::{InputError, TargetError},
    gate::{Context, Refusal, Target},
    model::{Call, DeviceId, Diagnosis, Operation, Reason, Sighting, tool::Tool},
    policy::{Allowance, Policy},
};

/// All that dispatch knows of a kind of target. What a write needs beyond this is in [`Target`].
pub trait Provider: Target {
    /// The tools and values that a policy can name.
    fn declarations(&self) -> &dyn Declarations;

    /// How the names begin of tools that it should have and does not know, because their document is missing.
    fn unknown_tools(&self) -> Vec<String> {
        Vec::new()
    }

    /// The names by which the owner knows its targets.
    fn target_names(&self) -> Vec<String>;

    /// Whether a tool writes. `None` if this provider does not offer it.
    fn writes(&self, tool: &str) -> Option<bool>;

    /// The tools to list. Those that the policies can never allow are left out.
    fn tools(&self, context: &Context) -> Vec<Tool>;

    /// The inner call of a tool that only wraps another, since the policy judges the inner call.
    /// `None` for any other tool.
    fn unwrap(&self, _: &Call) -> Result<Option<Call>, InputError> {
        Ok(None)
    }

    /// Checks that the policies could allow some call of this tool. The error says why they could
    /// not.
    fn allows(&self, tool: &str, context: &Context) -> Result<(), Reason>;

    /// Checks the arguments of a write. It contacts nothing.
    fn prepare(&self, call: Call, context: &Context) -> Result<Prepared, Refusal>;

    fn read(&self, call: Call, context: &Context) -> Result<Reading, Refusal>;

    /// The writes that the policies could allow.
    fn usable_writes(&self, context: &Context) -> Vec<Operation>;

    /// Each target's name, with the device that its rates and budgets are counted for.
    fn devices(&self, context: &Context) -> Vec<(String, Result<DeviceId, TargetError>)>;

    /// For `doctor`. `policy` is the one in force, if it loads.
    fn checkup(&self, policy: Option<&Policy>, context: &Context) -> Vec<Diagnosis>;

    /// Reads every guarded setting, so that the gate can notice outside changes.
    fn survey(&self, _: &Context) -> Survey {
        Survey::default()
    }

    /// What an agent alone could bring about on `targets`, in words.
    fn worst_case(&self, _: &Policy, _targets: &[String], _: &Context) -> WorstCase {
        WorstCase::default()
    }

    /// What a policy lets the agent do with one built-in tool, with all that its plans are judged as.
    fn allowance(&self, policy: &Policy, tool: &Operation, targets: &[String]) -> Allowance {
        policy.allowance(tool, targets)
    }

    /// What every write must also meet if the agent is to make it alone, in words.
    fn conditions(&self, _: &Policy) -> Vec<String> {
        Vec::new()
    }

    /// For `status`, where a target has no live state to show.
    fn test_connection(&self, _: &Context) -> Option<Reading> {
        None
    }

    /// Whether its plans say how to undo them.
    fn can_undo(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct WorstCase {
    /// How far each setting could be pushed in a day.
    pub settings: Vec<String>,
    /// What that could come to for the owner.
    pub outcomes: Vec<String>,
}

/// A write as it is judged, logged and stored.
pub struct Prepared {
    pub call: Call,
    pub is_dry_run: bool,
}

/// What a read gives.
pub struct Reading {
    pub value: Value,
    /// Text to show in place of the JSON, to a person or as the tool result's text.
    pub text: Option<String>,
    pub is_error: bool,
    pub sightings: Sightings,
}

impl From<Value> for Reading {
    fn from(value: Value) -> Self {
        Self {
            value,
            text: None,
            is_error: false,
            sightings: Sightings::default(),
        }
    }
}

/// The guarded settings that one round of reads has seen.
#[derive(Default)]
pub struct Sightings {
    pub settings: Vec<Sighting>,
    /// The log's generation when the round began. `None` if the log could not say.
    pub generation: Option<i64>,
}

#[derive(Default)]
pub struct Survey {
    pub sightings: Sightings,
    /// What could not be read, and so may have changed unseen.
    pub unread: Vec<TargetError>,
}
