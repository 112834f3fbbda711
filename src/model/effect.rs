//! What a policy judges: the writes that a plan amounts to, and what they do to the state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Args, DeviceId, Reason};

/// One write as the policy sees it. A tool that is made of other writes has several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub operation: Operation,
    /// `None` only in a policy's examples, which need not say.
    pub target: Option<String>,
    pub device: DeviceId,
    /// The arguments.
    pub values: Args,
    /// The same names, as the target has them now.
    pub current: Args,
    /// What is worked out from the arguments. It is kept apart, so that neither can hide the other under the same name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub derived: BTreeMap<String, Derived>,
    /// The paths in `values` that end in a name with a dot, where the target is known to take the dot as part of the name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dotted_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<Multiplier>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Derived {
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<f64>,
}

impl Derived {
    pub fn named(name: &str, value: impl Into<Value>, current: Option<f64>) -> (String, Self) {
        (
            name.into(),
            Self {
                value: value.into(),
                current,
            },
        )
    }
}

/// An argument that makes one write act many times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Multiplier {
    pub times: u32,
    /// The values that are this count itself, and so are not multiplied by it.
    pub names: Vec<String>,
}

/// The names by which a policy's tables can match a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub tool: String,
    /// `METHOD /path`, as the API document writes it, and then as it is sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<String>,
    /// Routes and names whose rules restrict it as well but never allow it: DELETE, for a POST that destroys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acts_as: Vec<String>,
    /// It could widen the agent's own powers, so no glob allows it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

impl Operation {
    pub fn named(tool: &str) -> Self {
        Self {
            tool: tool.into(),
            ..Self::default()
        }
    }
}

/// How a change moves a value that no single call shows, such as `dailyChargeKWh`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateMove {
    pub name: String,
    pub before: f64,
    pub after: f64,
    /// Why the figures are only a part of the whole, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
}

/// Something that a verdict would rest on, and that only a person can vouch for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    #[serde(flatten)]
    pub reason: Reason,
    /// The value that is in doubt, if it matters only to a policy that limits that value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
}
