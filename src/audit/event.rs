//! What the log records. These shapes are format 1: a field may be added, never renamed or removed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    base::calendar::Timestamp,
    model::{
        Args, Call, Caller, ChangeId, Channel, DeviceId, Plan, Reason, Request, Sighting, Status,
        Verdict,
    },
    policy::{Case, Debit, Source, Usage},
};

/// One row of `events`.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub seq: i64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// Declares [`Event`], and reads each kind straight into its own struct. Serde would first copy a
/// tagged enum into a buffer, which makes verifying a long log several times slower.
macro_rules! events {
    ($($kind:literal => $name:ident),* $(,)?) => {
        #[derive(Clone, Debug, Serialize)]
        #[serde(tag = "kind")]
        pub enum Event {
            $(#[serde(rename = $kind)] $name(Box<$name>),)*
        }

        $(impl From<$name> for Event {
            fn from(event: $name) -> Self {
                Self::$name(Box::new(event))
            }
        })*

        impl Event {
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $kind,)*
                }
            }

            fn parse(kind: &str, body: &str) -> serde_json::Result<Self> {
                match kind {
                    $($kind => serde_json::from_str(body).map(Self::$name),)*
                    _ => Err(serde::de::Error::custom(format!("unknown kind {}", crate::base::text::quote(kind)))),
                }
            }
        }
    };
}

events! {
    "attempt" => Attempt,
    "asked_again" => AskedAgain,
    "approved" => Approved,
    "wrong_code" => WrongCode,
    "confirmed" => Confirmed,
    "void" => Void,
    "intent" => Intent,
    "outcome" => Outcome,
    "halted" => Halted,
    "policy" => PolicyInForce,
    "passphrase" => PassphraseUse,
    "freeze" => Freeze,
    "unfreeze" => Unfreeze,
    "lockout" => Lockout,
    "baseline" => Baseline,
    "outside_change" => OutsideChange,
    "counted" => Counted,
}

impl Entry {
    pub fn parse(body: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Header<'a> {
            seq: i64,
            at: Timestamp,
            kind: &'a str,
        }
        let Header { seq, at, kind } = serde_json::from_str(body)?;
        Ok(Self {
            seq,
            at,
            event: Event::parse(kind, body)?,
        })
    }
}

/// Reserved change ids, under which the `stories` table files the events that belong to no change
/// but that a list of changes must still show.
pub(super) const OUTSIDE_CHANGES: ChangeId = ChangeId(0);
pub(super) const FLOODS: ChangeId = ChangeId(-1);

impl Event {
    pub(super) fn filed_under(&self) -> Option<ChangeId> {
        match self {
            Self::OutsideChange(_) => Some(OUTSIDE_CHANGES),
            Self::Counted(_) => Some(FLOODS),
            _ => self.change_id(),
        }
    }

    pub fn change_id(&self) -> Option<ChangeId> {
        match self {
            Self::Attempt(event) => Some(event.change_id),
            Self::AskedAgain(event) => Some(event.change_id),
            Self::Approved(event) => Some(event.change_id),
            Self::WrongCode(event) => Some(event.change_id),
            Self::Confirmed(event) => Some(event.change_id),
            Self::Void(event) => Some(event.change_id),
            Self::Intent(event) => Some(event.change_id),
            Self::Outcome(event) => Some(event.change_id),
            Self::Halted(event) => Some(event.change_id),
            _ => None,
        }
    }
}

/// Someone asked for a write. Every change begins with one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub change_id: ChangeId,
    pub client: Caller,
    pub tool: String,
    pub args: Args,
    /// What the caller was told; `in_progress` if the write went straight ahead.
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Why it was refused, if it never reached the judge.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Ruling>,
    /// A hash that is equal for calls that would do the same thing, used to detect repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Attempt {
    pub fn new(change_id: ChangeId, client: &Caller, call: &Call, status: Status) -> Self {
        let Call {
            tool,
            args,
            restore,
            context,
        } = call.clone();
        let client = client.clone();
        Self {
            change_id,
            client,
            tool,
            args,
            status,
            restore,
            context,
            target: None,
            reasons: Vec::new(),
            plan: None,
            ruling: None,
            fingerprint: None,
            expires_at: None,
        }
    }

    pub fn call(&self) -> Call {
        Call {
            tool: self.tool.clone(),
            args: self.args.clone(),
            restore: self.restore.clone(),
            context: self.context.clone(),
        }
    }

    pub fn reasons(&self) -> &[Reason] {
        match &self.ruling {
            Some(ruling) if self.reasons.is_empty() => &ruling.verdict.reasons,
            _ => &self.reasons,
        }
    }

    /// The plan's summary, or why there was no plan.
    pub fn summary(&self) -> &str {
        let reason = || self.reasons.first().map(|reason| reason.message.as_str());
        self.plan
            .as_ref()
            .map(|plan| plan.summary.as_str())
            .or_else(reason)
            .unwrap_or_default()
    }
}

/// The judge's exact inputs, and what it said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub judge: u32,
    pub case: Case,
    pub policies: Vec<Consulted>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consulted {
    pub hash: String,
    pub source: Source,
    #[serde(default, skip_serializing_if = "Usage::is_empty")]
    pub usage: Usage,
}

/// A call about an existing change that left the change as it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AskedAgain {
    pub change_id: ChangeId,
    pub client: Caller,
    pub tool: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approved {
    pub change_id: ChangeId,
    /// The name of the passphrase that was given, or the channel's name if the channel takes no
    /// passphrase.
    pub by: String,
    pub channel: Channel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WrongCode {
    pub change_id: ChangeId,
    pub client: Caller,
}

/// The second step: the change was planned and judged again, and goes ahead.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Confirmed {
    pub change_id: ChangeId,
    pub client: Caller,
    pub ruling: Ruling,
}

/// A waiting change will never be performed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Void {
    pub change_id: ChangeId,
    pub reasons: Vec<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Ruling>,
}

/// This request is about to be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub change_id: ChangeId,
    pub step: usize,
    pub target: String,
    pub request: Request,
    pub holds: String,
    /// What the change costs in rates and budgets. The first step carries the whole cost, and a
    /// change that a person approved costs nothing.
    #[serde(default, rename = "charges", skip_serializing_if = "Vec::is_empty")]
    pub debits: Vec<Debit>,
}

/// What became of a step. If `open` is set, a later outcome for the same step can follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub change_id: ChangeId,
    pub step: usize,
    /// The status of this step.
    pub result: Status,
    /// The status of the whole change.
    pub status: Status,
    pub delivery: Delivery,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A warning from the re-read that the plan did not already have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<Sighting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<Open>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Accepted,
    Refused,
    /// No byte left this machine. If this is the first step, the change's cost in rates and budgets
    /// is refunded.
    NotSent,
    InDoubt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Open {
    /// A slow target can still apply the write until then.
    pub held_until: Timestamp,
    /// Where to look for the result, such as a task to poll, in the target's own format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handle: Option<Value>,
}

/// A change of several steps stopped between two of them, and the rest will never be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Halted {
    pub change_id: ChangeId,
    pub reason: Reason,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyInForce {
    pub source: Source,
    pub hash: String,
    /// The policy's text, which is stored only the first time that its hash is logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassphraseUse {
    pub action: PassphraseAction,
    /// Whose passphrase; not known for a wrong one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Wrong tries in a row, this one included.
    #[serde(default)]
    pub failures: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassphraseAction {
    Set,
    Changed,
    Recovered,
    Removed,
    Accepted,
    Wrong,
}

crate::model::display_as_serialized!(PassphraseAction);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Freeze {
    pub client: Caller,
}

/// Lifts a freeze and every lock-out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unfreeze {
    pub by: String,
    /// The clock was behind the log, and the owner says that it is right.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepts_clock: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lockout {
    pub target: String,
    pub device: DeviceId,
    pub denials: u32,
    pub until: Timestamp,
}

/// The first logged values of some guarded settings, or the first under this name of the device.
/// Later sightings are compared with them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub target: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceId>,
    pub settings: Args,
}

/// A guarded setting moved, between `since` and the event's time, and not through the gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutsideChange {
    pub target: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceId>,
    pub setting: String,
    pub from: Value,
    pub to: Value,
    pub since: Timestamp,
}

/// Attempts that sent nothing, in a flood too large to store one by one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counted {
    pub since: Timestamp,
    pub attempts: Vec<Count>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Count {
    pub tool: String,
    pub status: String,
    pub count: i64,
}

/// Lower-case hex SHA-256 of the previous row's hash, a newline, and the body.
pub fn chain_hash(previous: &[u8], body: &[u8]) -> String {
    hex::encode(
        Sha256::new()
            .chain_update(previous)
            .chain_update("\n")
            .chain_update(body)
            .finalize(),
    )
}
