//! The three things that a target does: plan, send, and look once.

use serde_json::Value;

use super::{Context, Permit};
use crate::{
    audit::LogError,
    base::{
        calendar::{Deadline, Span, Timestamp},
        error::{InputError, TargetError},
    },
    model::{Call, DeviceId, Doubt, Effect, Operation, Plan, Sighting, StateMove, Step, Strain},
};

pub trait Target: Send + Sync {
    /// Writes to targets that share this name take turns, across processes.
    fn lock_name(&self) -> &str;

    /// Reads, afresh, all that the call depends on. Sends nothing else.
    fn plan(&self, call: &Call, context: &Context) -> Result<Planned, PlanError>;

    /// As `plan`, but from recently read settings instead of a fresh read. The result is used only
    /// for previews.
    fn plan_from_memory(&self, _: &Call, _: &Context) -> Option<Planned> {
        None
    }

    fn send(&self, permit: Permit, deadline: Deadline) -> Sent;

    /// Re-reads the target once, to see whether a step took effect. An error means that the read
    /// failed, and says nothing about the write.
    fn check(
        &self,
        target: &str,
        step: &Step,
        sent: &SentAt,
        deadline: Deadline,
    ) -> Result<Look, TargetError>;

    /// How a guarded setting has moved, in the owner's words.
    fn describe_move(&self, _setting: &str, _from: &Value, _to: &Value) -> Option<String> {
        None
    }

    /// The reads that show a guarded setting. If the policy denies one, its changes are hidden too.
    fn reads_that_show(&self, _setting: &str) -> &'static [&'static str] {
        &[]
    }

    /// Which device a name stands for, where a sighting does not say.
    fn identify(&self, _target: &str, _: &Context) -> Option<DeviceId> {
        None
    }
}

#[derive(Debug, Default)]
pub struct Planned {
    pub plan: Plan,
    pub effects: Vec<Effect>,
    pub state: Vec<StateMove>,
    pub doubts: Vec<Doubt>,
    pub strains: Vec<Strain>,
    /// What to give back, as the call's `context`, when the change is planned again to confirm it.
    pub context: Option<Value>,
    /// The guarded settings that planning read.
    pub sightings: Vec<Sighting>,
    /// For a write that is not idempotent: the period in which an identical call is taken for a
    /// retry and is not sent.
    pub repeats_within: Option<Span>,
}

impl Planned {
    /// Adds an effect for the called tool itself if the plan has none. A tool that is made of other
    /// writes must pass its own policy table as well as theirs.
    pub(super) fn under_own_table(mut self, call: &Call) -> Self {
        if let Some(first) = self.effects.first()
            && self
                .effects
                .iter()
                .all(|effect| effect.operation.tool != call.tool)
        {
            let (target, device) = (first.target.clone(), first.device.clone());
            self.effects.push(Effect {
                operation: Operation::named(&call.tool),
                target,
                device,
                values: call.args.clone(),
                ..Effect::default()
            });
        }
        self
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    /// The arguments are wrong for this target.
    #[error("{0}")]
    Invalid(String),
    /// The target is in a state in which the write would not do what it says.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    Busy(String),
    /// This process has no such target, or lacks a secret that another one holds.
    #[error("{0}")]
    Elsewhere(String),
    #[error(transparent)]
    Log(#[from] LogError),
}

impl From<InputError> for PlanError {
    fn from(error: InputError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<TargetError> for PlanError {
    fn from(error: TargetError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

#[derive(Debug)]
pub enum Sent {
    /// Carries a handle for finding the result, such as a task to poll, if the reply gave one.
    Accepted(Option<Value>),
    Refused(String),
    /// No byte left this machine.
    NotSent(String),
    InDoubt(String),
}

pub struct SentAt {
    pub at: Timestamp,
    pub handle: Option<Value>,
    /// Whether the write was sent in this same call. In a later call, the target's name may have
    /// come to mean another device.
    pub just_now: bool,
}

#[derive(Debug)]
pub struct Look {
    pub seen: Seen,
    pub observed: Option<Value>,
    pub sightings: Vec<Sighting>,
    /// A problem that the re-read found, even if the write itself is as planned.
    pub warning: Option<String>,
}

impl Look {
    pub fn of(seen: Seen, observed: Option<Value>) -> Self {
        Self {
            seen,
            observed,
            sightings: Vec::new(),
            warning: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    AsPlanned,
    Otherwise,
    Running,
    /// The target itself says that the work failed.
    Failed(String),
    /// The target says that only a part of the request's work succeeded.
    Partly(String),
    /// Another device has taken the place of the one that was written to.
    Replaced(String),
    NoWayToTell,
}
