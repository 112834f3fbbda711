//! The three things that a target does: plan, send, and look once.

use serde_json::Value;

use super::Permit;
use crate::{
    base::calendar::{Deadline, Span, Timestamp},
    model::{Call, Doubt, Effect, Plan, Sighting, StateMove, Step},
};

pub trait Target: Send + Sync {
    /// Writes to targets that share this name take turns, across processes.
    fn lock_name(&self) -> &str;

    /// Reads, afresh, all that the call depends on. Sends nothing else.
    fn plan(&self, call: &Call, deadline: Deadline) -> Result<Planned, PlanError>;

    /// The same plan from what was read lately, with no request at all. It can only ever be a preview.
    fn plan_from_memory(&self, _: &Call) -> Option<Planned> {
        None
    }

    /// `step` is what the permit was made from, for its note of what to expect.
    fn send(&self, permit: Permit, step: &Step, deadline: Deadline) -> Sent;

    /// An error means that the look itself failed, and says nothing about the write.
    fn check(&self, target: &str, step: &Step, sent: &SentAt, deadline: Deadline) -> Result<Look, String>;
}

#[derive(Debug, Default)]
pub struct Planned {
    pub plan: Plan,
    pub effects: Vec<Effect>,
    pub state: Vec<StateMove>,
    pub doubts: Vec<Doubt>,
    /// The guarded settings that planning read.
    pub sightings: Vec<Sighting>,
    /// For a write that does more each time that it is sent: how long a repeat is taken for a retry.
    pub repeats_within: Option<Span>,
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
}

#[derive(Debug)]
pub enum Sent {
    /// With the target's note of where to look, if the reply gave one.
    Accepted(Option<Value>),
    Refused(String),
    /// No byte left this machine.
    NotSent(String),
    InDoubt(String),
}

pub struct SentAt {
    pub at: Timestamp,
    pub handle: Option<Value>,
    /// False in a later call, when the name may have come to mean another device.
    pub just_now: bool,
}

#[derive(Debug)]
pub struct Look {
    pub seen: Seen,
    pub observed: Option<Value>,
    pub sightings: Vec<Sighting>,
    /// What the look has brought to light, even though the write is as planned.
    pub warning: Option<String>,
}

impl Look {
    pub fn of(seen: Seen, observed: Option<Value>) -> Self {
        Self { seen, observed, sightings: Vec::new(), warning: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    AsPlanned,
    Otherwise,
    Running,
    /// The target itself says that the work failed.
    Failed(String),
    /// The same, for some of what one request made.
    Partly(String),
    NoWayToTell,
}
