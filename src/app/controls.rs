//! What the owner can always do: look at the log, stop writes, and say no. None of it needs a target or a policy.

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

    /// Settings that do not load must not keep the owner from freezing (invariant 9). Without them, times are
    /// in this machine's zone and the phone is not told; every command that needs more reports the error.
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

    /// Before there is a log, nothing is frozen and nothing waits.
    pub fn standing(&self) -> Result<Standing, LogError> {
        Ok(self
            .read_log(|view| view.standing(self.now()))?
            .unwrap_or_default())
    }

    pub fn passphrases(&self) -> Passphrases<'_> {
        self.gate.passphrases()
    }

    /// Returns what to tell the owner, which is nothing if writes were frozen already.
    pub fn freeze(&self, by: &Caller) -> Result<Option<Notice>, LogError> {
        self.gate.freeze(by)
    }

    pub fn unfreeze(&self, by: &Approver) -> Result<Notice, LogError> {
        self.gate.unfreeze(by)
    }

    /// False if the change was not waiting.
    pub fn reject(&self, id: ChangeId, by: &Caller) -> Result<bool, LogError> {
        Ok(self.gate.reject(|row| row.change_id == id, by)? > 0)
    }

    /// Rejects all that one client has waiting, and counts it.
    pub fn reject_all_of(&self, asker: &Caller, by: &Caller) -> Result<usize, LogError> {
        self.gate.reject(|row| row.client == *asker, by)
    }

    /// Returns why a notice did not arrive, which never changes an outcome.
    pub(super) fn notify(&self, notices: &[Notice]) -> Option<String> {
        self.notifier.as_ref()?.send(notices)
    }

    /// For notices that belong to no result, where only stderr can tell of a failure.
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
