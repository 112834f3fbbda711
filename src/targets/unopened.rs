//! A placeholder for a target that could not be opened. It reports the error, so that the other
//! targets can go on working.

use super::{Declarations, Prepared, Provider, Reading};
use crate::{
    base::{
        calendar::Deadline,
        error::{SettingsError, TargetError},
    },
    gate::{Context, Look, Permit, PlanError, Planned, Refusal, Sent, SentAt, Target},
    model::{Call, DeviceId, Diagnosis, Operation, Reason, Rule, Step, tool::Tool},
    policy::Policy,
};

pub struct Unopened {
    name: String,
    /// How the names of its tools would begin.
    prefixes: Vec<String>,
    error: SettingsError,
}

impl Unopened {
    /// `error` must name the target itself, since it is shown without `name`.
    pub fn new(name: &str, error: SettingsError) -> Self {
        Self {
            name: name.into(),
            prefixes: vec![format!("{name}_")],
            error,
        }
    }

    pub fn error(&self) -> &SettingsError {
        &self.error
    }

    /// For a target whose tools' names do not all begin with its own name.
    pub fn with_prefixes(mut self, prefixes: Vec<String>) -> Self {
        self.prefixes.extend(prefixes);
        self
    }

    /// The message for the agent. It leaves out the cause, which can name a file or a host.
    fn for_agent(&self) -> String {
        format!(
            "{} could not be opened when Interlock started. `interlock doctor` tells the owner why.",
            self.name
        )
    }
}

impl Target for Unopened {
    fn lock_name(&self) -> &str {
        "unopened"
    }

    fn plan(&self, _: &Call, _: &Context) -> Result<Planned, PlanError> {
        Err(PlanError::Elsewhere(self.for_agent()))
    }

    fn send(&self, _: Permit, _: Deadline) -> Sent {
        Sent::NotSent(self.for_agent())
    }

    fn check(&self, _: &str, _: &Step, _: &SentAt, _: Deadline) -> Result<Look, TargetError> {
        Err(self.for_agent().into())
    }
}

impl Declarations for Unopened {}

impl Provider for Unopened {
    fn declarations(&self) -> &dyn Declarations {
        self
    }

    fn unknown_tools(&self) -> Vec<String> {
        self.prefixes.clone()
    }

    fn target_names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    /// Claims every tool with this target's prefix as a read. Which of them write is not known, and
    /// it does not matter, since every call is refused.
    fn writes(&self, tool: &str) -> Option<bool> {
        self.prefixes
            .iter()
            .any(|prefix| tool.starts_with(prefix))
            .then_some(false)
    }

    fn tools(&self, _: &Context) -> Vec<Tool> {
        Vec::new()
    }

    fn allows(&self, _: &str, _: &Context) -> Result<(), Reason> {
        Err(Reason::new(Rule::Target, self.for_agent()))
    }

    fn prepare(&self, _: Call, _: &Context) -> Result<Prepared, Refusal> {
        Err(Refusal::denied(Rule::Target, self.for_agent()))
    }

    fn read(&self, _: Call, _: &Context) -> Result<Reading, Refusal> {
        Err(Refusal::denied(Rule::Target, self.for_agent()))
    }

    fn usable_writes(&self, _: &Context) -> Vec<Operation> {
        Vec::new()
    }

    fn devices(&self, _: &Context) -> Vec<(String, Result<DeviceId, TargetError>)> {
        vec![(self.name.clone(), Err(self.for_agent().into()))]
    }

    fn checkup(&self, _: Option<&Policy>, _: &Context) -> Vec<Diagnosis> {
        vec![Diagnosis::problem(
            format!("settings: {}", self.error),
            "correct that, and restart any server that is running",
        )]
    }
}
