//! The vocabulary of a write, as plain data. All of it is stored in the log.

pub mod schema;
pub mod tool;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Args = serde_json::Map<String, Value>;

/// The members of a JSON object; none for any other value.
pub fn members(value: Value) -> Args {
    match value {
        Value::Object(members) => members,
        _ => Args::new(),
    }
}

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
    /// A client that has proved its name sees and confirms only its own changes.
    pub fn may_see_changes_of(&self, asker: &Self) -> bool {
        self.claimed || self == asker
    }

    pub fn claiming(name: &str) -> Self {
        Self { name: crate::base::redact::refused_text(&crate::base::text::clean(name, 64)), claimed: true }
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
    /// What the target needs to know from the policy and the log, in its own terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Value>,
}

impl Call {
    pub fn new(tool: &str, args: Args) -> Self {
        Self { tool: tool.into(), args, restore: None, context: None }
    }
}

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
    /// What is out of bounds for other writes while this one is unconfirmed.
    pub holds: String,
    /// What must be at rest for this plan to be right, in the terms of `holds`.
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
        self.steps.first().filter(|_| self.shows_request).map(|step| &step.request)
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
    pub fn at(&self, now: crate::base::calendar::Timestamp) -> Option<Self> {
        let mut request = self.clone();
        for (pointer, value) in [(request.now_at.take(), now.seconds()), (request.now_ms_at.take(), now.millis())] {
            if let Some(pointer) = pointer {
                *request.body.as_mut()?.pointer_mut(&pointer)? = value.into();
            }
        }
        Some(request)
    }
}

/// One write as the policy sees it. A tool that is made of other writes has several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub operation: Operation,
    /// `None` only in a policy's examples, which need not say.
    pub target: Option<String>,
    /// What counters are keyed by: a serial number, which outlives a nickname.
    pub device: String,
    /// The arguments, and the values that the tool derives from them.
    pub values: Args,
    /// The same names, as the target has them now.
    pub current: Args,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<Multiplier>,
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
        Self { tool: tool.into(), ..Self::default() }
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

/// A guarded setting, as a fresh read showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub target: String,
    pub setting: String,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    Applied,
    Unchanged,
    DryRun,
    NeedsConfirmation,
    NeedsApproval,
    InProgress,
    Unverified,
    Invalid,
    Denied,
    Busy,
    Failed,
    Mismatch,
    Unknown,
    Partial,
}

impl Status {
    pub fn is_error(self) -> bool {
        self >= Self::Invalid
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::NeedsConfirmation | Self::NeedsApproval)
    }
}

/// Shows an enum of plain variants by the names that it has in JSON.
macro_rules! display_as_serialized {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}
pub(crate) use display_as_serialized;

display_as_serialized!(Status);

/// In order of strictness, so that combining decisions is taking the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    None,
    Token,
    Person,
    Deny,
}

display_as_serialized!(Decision);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub rule: String,
    pub message: String,
}

impl Reason {
    pub fn new(rule: impl Into<String>, message: impl Into<String>) -> Self {
        Self { rule: rule.into(), message: message.into() }
    }
}

#[must_use]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    /// The rules that decided it.
    pub reasons: Vec<Reason>,
}

impl Verdict {
    /// The verdict of two policies that both apply.
    pub fn and(mut self, other: Self) -> Self {
        match self.decision.cmp(&other.decision) {
            std::cmp::Ordering::Less => return other,
            std::cmp::Ordering::Greater => {}
            std::cmp::Ordering::Equal => {
                let new: Vec<Reason> =
                    other.reasons.into_iter().filter(|reason| !self.reasons.contains(reason)).collect();
                self.reasons.extend(new);
            }
        }
        self
    }
}

/// How a person can say yes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Terminal,
    Phone,
    Client,
    /// The service's console.
    Page,
}

impl Channel {
    pub const ALL: [Self; 4] = [Self::Terminal, Self::Phone, Self::Client, Self::Page];
}

display_as_serialized!(Channel);
