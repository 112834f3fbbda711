//! What a policy judges: the writes that a plan amounts to, and what they do to the state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Args, DeviceId, Reason};
use crate::base::calendar::Timestamp;

/// One write as the policy sees it. A tool that is made of other writes has several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub operation: Operation,
    /// `None` only in a policy's examples, which need not name a target.
    pub target: Option<String>,
    pub device: DeviceId,
    /// The arguments.
    pub values: Args,
    /// The target's present values, under the same names as in `values`.
    pub current: Args,
    /// What the target may have in place of `current`, where it does not show a value. Limits hold for both.
    #[serde(default, skip_serializing_if = "Args::is_empty")]
    pub or_current: Args,
    /// Values that are computed from the arguments. They are kept apart from `values`, so that an
    /// argument and a derived value with the same name cannot hide each other.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub derived: BTreeMap<String, Derived>,
    /// The paths in `values` that end in a name with a dot, where the target is known to take the
    /// dot as part of the name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dotted_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<Multiplier>,
    /// The values for which less is always safer, such as a power limit. Only these may step down
    /// towards a hard maximum that they are above.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub safer_if_lower: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Derived {
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<f64>,
    /// The operation has an argument of the same name, which a limit then requires as it does any other.
    #[serde(
        default,
        rename = "isArgumentToo",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_argument_too: bool,
}

impl Derived {
    pub fn named(name: &str, value: impl Into<Value>, current: Option<f64>) -> (String, Self) {
        (
            name.into(),
            Self {
                value: value.into(),
                current,
                is_argument_too: false,
            },
        )
    }
}

/// An argument that makes one write act many times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Multiplier {
    pub times: u32,
    /// The names of the arguments that hold the count itself, and so are not multiplied by it.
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
    /// Other routes and tool names whose rules also restrict this operation, but never allow it.
    /// For example, a POST that destroys something also acts as a DELETE.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acts_as: Vec<String>,
    /// The operation could widen the agent's own powers, so only an exact pattern can allow it, and
    /// never a glob.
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
    /// Set, with the reason, if `before` and `after` cover only a part of the whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// What `after` means to the owner, such as "The car would get 9 kWh by 07:30 tomorrow".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<String>,
    /// The end of the day that the figures are for, if they are for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Timestamp>,
}

impl StateMove {
    pub fn new(name: &str, before: f64, after: f64) -> Self {
        Self {
            name: name.into(),
            before,
            after,
            incomplete: None,
            words: None,
            due: None,
        }
    }
}

/// Whether a figure that a person was shown is so much worse that they should be asked again: by
/// more than a tenth of it, and by more than 0.1.
pub fn is_material(worse_by: f64, shown: f64) -> bool {
    worse_by > (shown.abs() / 10.0).max(0.1)
}

/// A setting that a change leaves as it is, and yet makes more use of. A hard maximum holds for
/// `value` as it would if the change had set it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Strain {
    /// The tool whose value `name` is. `None` for a value under the policy's `[limits]`.
    pub tool: Option<String>,
    pub name: String,
    pub value: f64,
    pub words: String,
}

/// Something that no number settles, and that makes the change need a person's approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    #[serde(flatten)]
    pub reason: Reason,
    /// If set, the doubt counts only under a policy that limits the value of this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
}
