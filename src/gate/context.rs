//! What a target may know while it reads or plans: the time that is left, the policies and the log.
//! It can write nothing.

use super::{Gate, Refusal, policies::InForce};
use crate::{
    audit::{LogError, View},
    base::calendar::{Deadline, Timestamp},
    model::{Channel, Operation, Reason, Rule},
    policy::{Mode, Policy, Stops},
};

pub struct Context<'a> {
    pub(super) gate: &'a Gate,
    policies: Vec<InForce>,
    deadline: Deadline,
}

impl<'a> Context<'a> {
    pub(super) fn new(gate: &'a Gate, policies: Vec<InForce>, deadline: Deadline) -> Self {
        Self {
            gate,
            policies,
            deadline,
        }
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline
    }

    pub fn now(&self) -> Timestamp {
        self.gate.now()
    }

    pub fn generation(&self) -> Option<i64> {
        self.gate.generation()
    }

    pub fn read_log<T>(
        &self,
        look: impl FnOnce(&View) -> Result<T, LogError>,
    ) -> Result<Option<T>, LogError> {
        self.gate.read_log(look)
    }

    pub fn in_force(&self) -> &[InForce] {
        &self.policies
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> + Clone {
        self.policies.iter().map(|in_force| &*in_force.policy)
    }

    pub fn is_started_read_only(&self) -> bool {
        self.gate.is_read_only()
    }

    /// The strictest of the policies' modes.
    pub fn mode(&self) -> Mode {
        if self.is_started_read_only() {
            Mode::ReadOnly
        } else {
            self.policies()
                .map(Policy::mode)
                .max()
                .unwrap_or(Mode::ReadOnly)
        }
    }

    pub fn require_sound_policies(&self) -> Result<(), Refusal> {
        match self
            .policies
            .iter()
            .find_map(|in_force| in_force.broken.as_ref())
        {
            Some(error) => Err(Refusal::denied(
                Rule::Policy,
                format!(
                    "The policy is broken, so every write is denied until the owner fixes it (`interlock policy check`): {error}"
                ),
            )),
            None => Ok(()),
        }
    }

    /// Checks that the policies allow this read. The error says why they do not.
    pub fn may_read(&self, operation: &Operation) -> Result<(), Reason> {
        if self
            .policies()
            .all(|policy| policy.allows_reading(operation))
        {
            return Ok(());
        }
        Err(Reason::new(
            Rule::ReadsDeny,
            format!("The policy does not let the agent call {}.", operation.tool),
        ))
    }

    /// Checks that some call of this write, on one of `targets`, could get past the gate. The error
    /// says why none could.
    pub fn could_write(&self, operation: &Operation, targets: &[String]) -> Result<(), Reason> {
        self.require_not_started_read_only()?;
        match self
            .policies()
            .find(|policy| !policy.could_allow(operation, targets))
        {
            Some(policy) => Err(policy.why_never(operation)),
            None => Ok(()),
        }
    }

    pub fn require_not_started_read_only(&self) -> Result<(), Reason> {
        self.stops_from_start().denial().map_or(Ok(()), Err)
    }

    pub fn approves_via(&self, channel: Channel) -> bool {
        self.policies().all(|policy| policy.approves_via(channel))
    }

    /// What holds every write back at this moment.
    pub fn stops(&self) -> Result<Stops, LogError> {
        let logged = self.read_log(|view| self.stops_in(view, self.now()))?;
        Ok(logged.unwrap_or(self.stops_from_start()))
    }

    /// The stops that are known without the log.
    fn stops_from_start(&self) -> Stops {
        Stops {
            read_only: self.is_started_read_only(),
            ..Stops::default()
        }
    }

    pub(super) fn stops_in(&self, view: &View, now: Timestamp) -> Result<Stops, LogError> {
        Ok(Stops {
            frozen: view.is_frozen()?,
            clock_ran_backwards: view.clock_ran_backwards(now)?,
            ..self.stops_from_start()
        })
    }
}
