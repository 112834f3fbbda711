//! What the owner can always do: look at the log, stop writes, and say no. None of it needs a
//! target or a policy.

use std::sync::Arc;

use super::{Approver, Passphrases, wiring::Config};
use crate::{
    audit::{LogError, Standing, View},
    base::{
        calendar::{Clock, Timestamp, Zone},
        home::Home,
        text::warn,
    },
    gate::{Gate, GateSettings},
    model::{Caller, ChangeId, Notice},
    wire::phone::Notifier,
};

/// A front can freeze writes through this:
///
/// ```
/// fn freeze(app: &interlock::app::App, by: &interlock::model::Caller) {
///     drop(app.controls.freeze(by));
/// }
/// ```
///
/// It cannot reach the gate, to which it could otherwise hand a policy of its own:
///
/// ```compile_fail,E0616
/// fn reach(app: &interlock::app::App) {
///     let _ = &app.controls.gate;
/// }
/// ```
pub struct Controls {
    pub(super) gate: Gate,
    notifier: Option<Notifier>,
}

impl Controls {
    #[expect(
        clippy::disallowed_methods,
        reason = "this is the one notifier, and it has the owner's address"
    )]
    pub(super) fn new(home: Home, clock: Arc<dyn Clock>, config: Config, read_only: bool) -> Self {
        let settings = GateSettings {
            zone: config.zone(),
            read_only,
            has_phone: config.notify.is_some(),
        };
        Self {
            gate: Gate::new(home, clock, settings),
            notifier: config.notify.map(Notifier::new),
        }
    }

    /// Opens the controls, with default settings if config.toml does not load, because the owner
    /// must always be able to freeze (invariant 9). Times are then in this machine's zone, and no
    /// notification is sent.
    pub fn open(home: Home, clock: Arc<dyn Clock>) -> Self {
        let config = Config::from_file(&home).unwrap_or_else(|_| Config::default());
        Self::new(home, clock, config, true)
    }

    pub fn home(&self) -> &Home {
        self.gate.home()
    }

    pub fn zone(&self) -> Zone {
        self.gate.zone()
    }

    pub fn now(&self) -> Timestamp {
        self.gate.now()
    }

    /// Looks at one consistent state of the log; `None` if there is no log yet.
    pub fn read_log<T, E: From<LogError>>(
        &self,
        look: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        self.gate.read_log(look)
    }

    /// The freeze, the lock-outs and the waiting approvals. With no log yet, there are none.
    pub fn standing(&self) -> Result<Standing, LogError> {
        Ok(self
            .read_log(|view| view.standing(self.now()))?
            .unwrap_or_default())
    }

    pub fn passphrases(&self) -> Passphrases<'_> {
        self.gate.passphrases()
    }

    /// Freezes all writes. Returns the notice for the owner, or `None` if writes were frozen
    /// already.
    pub fn freeze(&self, by: &Caller) -> Result<Option<Notice>, LogError> {
        self.gate.freeze(by)
    }

    pub fn unfreeze(&self, by: &Approver) -> Result<Notice, LogError> {
        self.gate.unfreeze(by)
    }

    /// Voids a waiting change. Returns false if the change was not waiting.
    pub fn reject(&self, id: ChangeId, by: &Caller) -> Result<bool, LogError> {
        Ok(self.gate.reject(|row| row.change_id == id, by)? > 0)
    }

    /// Rejects all of one client's waiting changes, and returns how many there were.
    pub fn reject_all_of(&self, asker: &Caller, by: &Caller) -> Result<usize, LogError> {
        self.gate.reject(|row| row.client == *asker, by)
    }

    /// Sends notices to the owner's phone, and returns the reason if any was not delivered. A
    /// failure never changes the outcome of a call.
    pub(super) fn notify(&self, notices: &[Notice]) -> Option<String> {
        self.notifier.as_ref()?.send(notices)
    }

    /// Sends notices, and reports a failure on stderr. It is for notices that have no reply to
    /// carry a warning.
    pub fn notify_or_warn(&self, notices: &[Notice]) {
        if let Some(failure) = self.notify(notices) {
            warn(&failure);
        }
    }

    pub(super) fn has_phone(&self) -> bool {
        self.notifier.is_some()
    }

    pub fn close(&self) {
        self.gate.close();
    }
}
