//! The one path that every write takes. It knows no target and no network.
//!
//! [`GateCall::pass`] shows the whole path. The gate holds the only handle that can write to the
//! log, and [`permit`] is the only place that makes what a sender needs.

mod admission;
pub mod approval;
mod call;
mod confirmation;
mod context;
mod judgement;
mod permit;
pub mod policies;
mod reply;
mod sending;
mod settlement;
mod sightings;
mod stops;
mod target;

pub use call::{CallKind, GateCall, UNDO, UNKNOWN_TOOL};
pub use confirmation::{CONFIRM, Confirmation, PassphraseChannel, Question};
pub use context::Context;
pub use judgement::Explanation;
pub use permit::Permit;
pub use reply::{Refusal, Reply};
pub use sightings::describe as describe_outside_change;
pub use target::{Look, PlanError, Planned, Seen, Sent, SentAt, Target};

use std::sync::Arc;

use crate::{
    audit::{Log, LogError, View},
    base::{
        calendar::{Clock, Deadline, Timestamp, Zone},
        home::Home,
    },
    model::Caller,
};
use approval::Passphrases;
use policies::InForce;

/// The gate of one home folder.
///
/// Other code can read its log, and can approve a change with proof of a passphrase:
///
/// ```
/// # use interlock::{gate::{Gate, GateCall, PassphraseChannel, approval::Approver}, model::ChangeId};
/// fn approve(gate: &Gate, call: &GateCall, by: &Approver) {
///     drop(gate.read_log(|view| view.head()));
///     drop(call.approve(ChangeId(1), by, PassphraseChannel::Terminal));
/// }
/// ```
///
/// It cannot reach the log in order to write to it:
///
/// ```compile_fail,E0616
/// fn append(gate: &interlock::gate::Gate) {
///     let _ = &gate.log;
/// }
/// ```
///
/// It cannot approve with only a name, or make up the proof:
///
/// ```compile_fail,E0308
/// # use interlock::{gate::{GateCall, PassphraseChannel}, model::ChangeId};
/// fn approve(call: &GateCall) {
///     drop(call.approve(ChangeId(1), "owner", PassphraseChannel::Terminal));
/// }
/// ```
///
/// ```compile_fail,E0451
/// fn forge(other: interlock::gate::approval::Approver) -> interlock::gate::approval::Approver {
///     interlock::gate::approval::Approver { ..other }
/// }
/// ```
pub struct Gate {
    log: Log,
    home: Home,
    clock: Arc<dyn Clock>,
    settings: GateSettings,
}

#[derive(Clone, Copy)]
pub struct GateSettings {
    pub zone: Zone,
    /// Denies every write, whatever the policy says.
    pub read_only: bool,
    /// Whether a code can be sent to the owner's phone.
    pub has_phone: bool,
}

impl Gate {
    #[expect(
        clippy::disallowed_methods,
        reason = "the gate holds the only handle that can write to the log"
    )]
    pub fn new(home: Home, clock: Arc<dyn Clock>, settings: GateSettings) -> Self {
        Self {
            log: Log::at(home.log(), clock.clone()),
            home,
            clock,
            settings,
        }
    }

    /// Begins one call. Every one of `policies` must agree to a write, and with none, each write is
    /// denied.
    pub fn call(&self, caller: Caller, policies: Vec<InForce>, deadline: Deadline) -> GateCall<'_> {
        GateCall::new(Context::new(self, policies, deadline), caller)
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn zone(&self) -> Zone {
        self.settings.zone
    }

    pub fn is_read_only(&self) -> bool {
        self.settings.read_only
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Looks at one consistent state of the log; `None` if there is no log yet.
    pub fn read_log<T, E: From<LogError>>(
        &self,
        look: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        self.log.read(look)
    }

    /// A number that grows whenever any process changes a target, or finds one changed. `None` if
    /// the log cannot be read, in which case callers must not cache anything.
    pub fn generation(&self) -> Option<i64> {
        Some(self.log.read(|view| view.generation()).ok()?.unwrap_or(0))
    }

    pub fn passphrases(&self) -> Passphrases<'_> {
        Passphrases::of(self)
    }

    /// Returns once no process is writing to the target, or at the deadline.
    pub fn wait_for_writes(&self, target: &dyn Target, deadline: Deadline) {
        // The lock is taken only in order to wait for it. An error is ignored, because no write can
        // hold a lock that cannot be opened.
        drop(self.home.lock(target.lock_name(), deadline));
    }

    pub fn close(&self) {
        self.log.close();
    }
}
