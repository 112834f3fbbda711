//! Dispatch: one way to read, and one way to write. Every front calls only this layer.

mod approvals;
mod changes;
mod chargers;
mod controls;
mod dispatch;
pub mod doctor;
mod explain;
mod gate_tools;
pub mod log;
mod outside;
mod overview;
mod policy_words;
mod reconcile;
pub mod registry;
mod replay;
mod result;
mod toolbox;
pub mod watch;
pub mod wiring;

pub use controls::Controls;
pub use explain::Explained;
pub use policy_words::{PolicyInWords, PolicyItem};
pub use replay::{Replayed, replay};
pub use result::ToolResult;

use std::sync::Arc;

use crate::{
    base::{
        calendar::{Clock, Deadline, Timestamp, Zone},
        error::SettingsError,
        home::Home,
        toml_file::Finding,
    },
    gate::{GateCall, policies::PolicyFile},
    model::Caller,
    policy::Vocabulary,
    targets::Provider,
};
use toolbox::Toolbox;
use wiring::{Config, NO_TARGET};

// Re-exports of the types that this layer's functions take and return. None of them can be used to
// get a permit.
pub use crate::{
    gate::{
        CONFIRM, Explanation, PassphraseChannel, Question, Refusal, Reply, UNDO,
        approval::{Approver, Authority, MIN_LENGTH, PassphraseError, Passphrases},
        policies::InForce,
    },
    policy::{Mode, Policy, READ_ONLY, Source},
    sim::{Firmware, Model, Simulator},
    targets::Reading,
};

pub struct Setup {
    pub home: Home,
    pub config: Config,
    pub policy: Source,
    pub read_only: bool,
    pub clock: Arc<dyn Clock>,
}

pub struct App {
    pub controls: Controls,
    pub zone: Zone,
    toolbox: Toolbox,
    policy: PolicyFile,
}

/// Who a call comes from. A client of the service also has its own policy, which applies as well as
/// the process's.
#[derive(Clone)]
pub struct Client {
    pub caller: Caller,
    policy: Option<Arc<PolicyFile>>,
}

impl Client {
    pub fn claiming(name: &str) -> Self {
        Self {
            caller: Caller::claiming(name),
            policy: None,
        }
    }

    /// For someone who has proved their name, and is held only to the process's policy.
    pub fn proven(name: String) -> Self {
        Self {
            caller: Caller {
                name,
                claimed: false,
            },
            policy: None,
        }
    }
}

impl App {
    /// Opens the targets and the policy, without contacting any device. An error means that the
    /// owner's settings are wrong.
    pub fn open(
        Setup {
            home,
            config,
            policy,
            read_only,
            clock,
        }: Setup,
    ) -> Result<Self, SettingsError> {
        let toolbox = Toolbox::new(config.open(&home, clock.clone())?);
        let (policy, controls) = (
            PolicyFile::open(policy, &toolbox)?,
            Controls::new(home, clock, config, read_only),
        );
        Ok(Self {
            zone: controls.zone(),
            controls,
            toolbox,
            policy,
        })
    }

    pub fn now(&self) -> Timestamp {
        self.controls.now()
    }

    pub fn target_names(&self) -> Vec<String> {
        self.toolbox.targets()
    }

    /// Why each target that could not be opened was not.
    pub fn unopened(&self) -> Vec<&SettingsError> {
        self.toolbox
            .targets
            .unopened
            .iter()
            .map(|failed| failed.error())
            .collect()
    }

    /// Fails unless at least one target is open.
    pub fn require_a_target(&self) -> Result<(), SettingsError> {
        match self.unopened().as_slice() {
            failures if self.target_names().len() > failures.len() => Ok(()),
            [] => Err(NO_TARGET.into()),
            [first, ..] => Err((*first).clone()),
        }
    }

    pub fn examples_run(&self, policy: &Policy) -> usize {
        policy.example_count(&self.toolbox)
    }

    /// The process's policy and then the client's own, as they stand now.
    pub fn policies(&self, client: &Client) -> Vec<InForce> {
        [Some(&self.policy), client.policy.as_deref()]
            .into_iter()
            .flatten()
            .map(|file| file.in_force(&self.toolbox))
            .collect()
    }

    /// Loads a policy as a server would.
    pub fn load_policy(&self, source: Source) -> Result<Arc<Policy>, SettingsError> {
        Ok(PolicyFile::open(source, &self.toolbox)?
            .in_force(&self.toolbox)
            .policy)
    }

    /// Loads and checks a policy from text that is not saved yet.
    pub fn check_policy(&self, text: &str) -> Result<Policy, Vec<Finding>> {
        Policy::load(text, &self.toolbox)
    }

    /// Warnings about rules that load, but do not do what their author probably meant.
    pub fn policy_warnings(&self, policy: &Policy) -> Vec<Finding> {
        policy.warnings(&self.toolbox)
    }

    /// Makes the [`Client`] for a registered client of the service. It fails if the client's own
    /// policy does not load.
    pub fn admit(&self, name: String, policy: Source) -> Result<Client, SettingsError> {
        Ok(Client {
            policy: Some(Arc::new(PolicyFile::open(policy, &self.toolbox)?)),
            ..Client::proven(name)
        })
    }

    /// Tests each target that has no live state to show.
    pub fn test_connections(&self, client: &Client) -> Vec<Reading> {
        let test = |provider: &dyn Provider| {
            provider.test_connection(self.begin(client, Deadline::for_call()).context())
        };
        self.toolbox.providers().filter_map(test).collect()
    }

    fn begin(&self, client: &Client, deadline: Deadline) -> GateCall<'_> {
        self.controls
            .gate
            .call(client.caller.clone(), self.policies(client), deadline)
    }
}
