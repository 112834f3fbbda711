//! Passphrases: the one secret that the agent has never seen.

mod keyring;

pub use keyring::MIN_LENGTH;

use std::time::Duration;

use secrecy::SecretString;

use super::Gate;
use crate::{
    audit::{Log, LogError, PassphraseAction, PassphraseUse},
    base::{
        calendar::{Clock, Deadline, Span},
        error::SettingsError,
        home::{FileLock, Home},
        name::Name,
        secret,
        terminal::Failure,
    },
};
use keyring::Keyring;

const LONGEST_DELAY: Span = Span::seconds(300);

/// Proof that someone has just given the passphrase of this name.
pub struct Approver(String);

impl Approver {
    pub fn name(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PassphraseError {
    #[error("no passphrase is set; set one with `interlock passphrase`")]
    NoneSet,
    #[error("that is not the passphrase; the try is logged, and the next one will be slower")]
    Wrong,
    #[error("that is not a recovery code; the try is logged, and the next one will be slower")]
    WrongCode,
    #[error("too many wrong tries; the next is possible in {0}")]
    Wait(Span),
    #[error("{0}")]
    Unfit(String),
    #[error("approvers.toml {0}")]
    File(SettingsError),
    #[error(transparent)]
    Log(#[from] LogError),
}

pub struct Passphrases<'a> {
    home: &'a Home,
    log: &'a Log,
    clock: &'a dyn Clock,
}

/// What entitles someone to set a passphrase.
pub enum Authority<'a> {
    /// No passphrase exists yet, so anyone may set the first.
    First,
    Approver(&'a Approver),
    Recovery(&'a Approver),
}

impl<'a> Passphrases<'a> {
    pub(super) fn of(gate: &'a Gate) -> Self {
        Self {
            home: &gate.home,
            log: &gate.log,
            clock: &*gate.clock,
        }
    }

    pub fn names(&self) -> Result<Vec<String>, PassphraseError> {
        Ok(Keyring::load(self.home)?
            .names()
            .map(String::from)
            .collect())
    }

    /// A digest of the passphrase file, which changes whenever any passphrase does. `None` if the
    /// file cannot be read.
    pub fn digest(&self) -> Option<String> {
        std::fs::read(self.home.join(keyring::FILE))
            .ok()
            .map(secret::sha256_hex)
    }

    /// How long until the next try is allowed. The delay doubles with each wrong try, and is read
    /// from the log so that it holds across processes.
    pub fn delay(&self) -> Result<Duration, PassphraseError> {
        let (failures, last) = self
            .log
            .read(|view| view.passphrase_failures())?
            .unwrap_or_default();
        let delay = Span::seconds((1 << failures.min(10)) / 2).min(LONGEST_DELAY);
        Ok(delay
            .duration()
            .saturating_sub(self.clock.now().distance(last).duration()))
    }

    pub fn verify(&self, passphrase: &SecretString) -> Result<Approver, PassphraseError> {
        self.attempt(|keyring| keyring.owner_of_passphrase(passphrase))?
            .ok_or(PassphraseError::Wrong)
    }

    pub fn verify_recovery_code(&self, code: &SecretString) -> Result<Approver, PassphraseError> {
        self.attempt(|keyring| keyring.owner_of_recovery_code(code))?
            .ok_or(PassphraseError::WrongCode)
    }

    /// Checks one try under a lock, so that tries cannot run in parallel. The try is logged before
    /// its result is returned.
    fn attempt(
        &self,
        find: impl FnOnce(&Keyring) -> Option<String>,
    ) -> Result<Option<Approver>, PassphraseError> {
        let _lock = self.lock()?;
        let keyring = Keyring::load(self.home)?;
        if keyring.names().next().is_none() {
            return Err(PassphraseError::NoneSet);
        }
        let delay = self.delay()?;
        if !delay.is_zero() {
            return Err(PassphraseError::Wait(Span::seconds(
                delay.as_secs() as i64 + 1,
            )));
        }
        let name = find(&keyring);
        self.log.write(|tx| {
            let (action, failures) = match name {
                Some(_) => (PassphraseAction::Accepted, 0),
                None => (
                    PassphraseAction::Wrong,
                    tx.passphrase_failures()?.0.saturating_add(1),
                ),
            };
            tx.append(PassphraseUse {
                action,
                name: name.clone(),
                failures,
            })
        })?;
        Ok(name.map(Approver))
    }

    /// Sets or changes a passphrase, and returns its new recovery code.
    pub fn set(
        &self,
        name: &Name,
        passphrase: &SecretString,
        authority: Authority,
    ) -> Result<String, PassphraseError> {
        let _lock = self.lock()?;
        let mut keyring = Keyring::load(self.home)?;
        let existing = keyring.find(name.as_str()).map(String::from);
        let action = match (authority, &existing) {
            (Authority::First, _) if keyring.names().next().is_none() => PassphraseAction::Set,
            (Authority::Approver(_), None) => PassphraseAction::Set,
            (Authority::Approver(by), Some(own)) if by.0 == *own => PassphraseAction::Changed,
            (Authority::Recovery(by), Some(own)) if by.0 == *own => PassphraseAction::Recovered,
            _ => {
                return Err(PassphraseError::Unfit(format!(
                    "changing the passphrase of {name} needs its old passphrase or its recovery code"
                )));
            }
        };
        let name = existing.unwrap_or_else(|| name.to_string());
        let recovery_code = secret::new_code::<24>().map_err(LogError::from)?;
        keyring.set(&name, passphrase, &recovery_code)?;
        self.save(&keyring, action, name)?;
        Ok(recovery_code)
    }

    pub fn remove(&self, name: &Name, _by: &Approver) -> Result<(), PassphraseError> {
        let _lock = self.lock()?;
        let mut keyring = Keyring::load(self.home)?;
        let name = keyring.remove(name.as_str())?;
        self.save(&keyring, PassphraseAction::Removed, name)
    }

    /// Logs the action before saving the file, so that no passphrase changes without a record.
    fn save(
        &self,
        keyring: &Keyring,
        action: PassphraseAction,
        name: String,
    ) -> Result<(), PassphraseError> {
        self.log.write(|tx| {
            tx.append(PassphraseUse {
                action,
                name: Some(name),
                failures: 0,
            })
        })?;
        keyring.save(self.home)
    }

    fn lock(&self) -> Result<FileLock, LogError> {
        self.home
            .lock("passphrase", Deadline::after(Duration::from_secs(10)))?
            .ok_or(LogError::Locked)
    }
}

impl From<PassphraseError> for Failure {
    fn from(error: PassphraseError) -> Self {
        Self::Other(error.to_string())
    }
}
