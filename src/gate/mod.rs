//! The one path that every write takes. It knows no charger, no API and no HTTP.

mod admit;
pub mod approval;
mod confirm;
mod memory;
mod perform;
mod permit;
pub mod policies;
mod record;
mod reply;
mod rule;
mod settle;
mod sightings;
mod stop;
mod target;

pub use confirm::Confirmation;
pub use permit::Permit;
pub use record::UNKNOWN_TOOL;
pub use reply::{Refusal, Reply};
pub use rule::usage;
pub use stop::{freeze, reject, unfreeze};
pub use target::{Look, PlanError, Planned, Seen, Sent, SentAt, Target};

use std::{cell::RefCell, ops::ControlFlow, time::Duration};

use crate::{
    audit::{Log, Story},
    base::{
        calendar::{Clock, Deadline, Zone},
        home::{FileLock, Home},
    },
    model::{Call, Caller},
    wire::phone::Notice,
};
use policies::InForce;

/// Waiting longer would leave too little of the deadline to plan, send and re-read.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);

/// The gate, as it stands for one call.
pub struct Gate<'a> {
    pub log: &'a Log,
    pub home: &'a Home,
    pub clock: &'a dyn Clock,
    pub zone: Zone,
    pub caller: &'a Caller,
    /// Every one of them must agree.
    pub policies: Vec<InForce>,
    pub read_only: bool,
    /// Whether a code can be sent to the owner's phone.
    pub has_phone: bool,
    pub deadline: Deadline,
    /// For the caller to send once the lock is free.
    pub notices: RefCell<Vec<Notice>>,
}

/// Why a call is at the gate.
#[derive(Clone, Copy)]
pub enum CallKind<'a> {
    Asking,
    DryRun,
    /// At the owner's terminal, where it waits for the passphrase and nothing else.
    AskingAsOwner,
    Confirming(&'a Story),
}

impl Gate<'_> {
    /// Takes a new call as far as the policy lets it go.
    pub fn request(&self, target: &dyn Target, call: &Call, origin: CallKind) -> Reply {
        match self.pass(target, call, origin) {
            Ok(Passage::Performed(story)) => self.reply_when_done(target, *story),
            Ok(Passage::Stopped(reply)) => *reply,
            Err(refusal) => self.refuse(call, refusal),
        }
    }

    /// Plan, judge, record the intent, send, re-read, record the outcome.
    fn pass(&self, target: &dyn Target, call: &Call, origin: CallKind) -> Result<Passage, Refusal> {
        self.require_sound_policies()?;
        if let CallKind::Asking = origin
            && let Some(preview) = self.preview_from_memory(target, call)?
        {
            return Ok(Passage::Stopped(Box::new(preview)));
        }
        let _lock = self.lock(target)?;
        let planned = self.plan_at_rest(target, call, origin)?;
        match self.log.write_intent(|tx| self.admit(tx, call, &planned, origin))? {
            ControlFlow::Break(reply) => Ok(Passage::Stopped(reply)),
            ControlFlow::Continue((story, recorded)) => {
                Ok(Passage::Performed(self.perform(target, story, Permit::new(recorded))))
            }
        }
    }

    pub fn require_sound_policies(&self) -> Result<(), Refusal> {
        match self.policies.iter().find_map(|in_force| in_force.broken.as_ref()) {
            Some(error) => Err(Refusal::denied(
                "policy",
                format!(
                    "The policy is broken, so every write is denied until the owner fixes it (`interlock policy check`): {error}"
                ),
            )),
            None => Ok(()),
        }
    }

    fn lock(&self, target: &dyn Target) -> Result<FileLock, Refusal> {
        let lock = self
            .home
            .lock(target.lock_name(), self.deadline.at_most(LOCK_PATIENCE))
            .map_err(crate::audit::LogError::from)?;
        lock.ok_or_else(|| Refusal::busy("lock", "Another change is under way. Try again in a moment."))
    }
}

enum Passage {
    Performed(Box<Story>),
    /// Nothing was sent.
    Stopped(Box<Reply>),
}
