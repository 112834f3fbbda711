//! `approvers.toml`: Argon2 hashes by name. They are kept out of the log, because auditors get
//! copies of the log.

use std::collections::BTreeMap;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::PassphraseError;
use crate::base::{
    home::{self, Home},
    secret::{canonical_code, sha256_hex},
    text::same_name,
    toml_file,
};

pub(super) const FILE: &str = "approvers.toml";
pub const MIN_LENGTH: usize = 8;
/// Limits the number of passphrases, because a try is checked against each of them, and each check
/// is slow on purpose.
const MAX_NAMES: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Keyring(BTreeMap<String, Hashes>);

#[derive(Serialize, Deserialize)]
struct Hashes {
    passphrase: String,
    /// The SHA-256 digest of the recovery code. The code is 120 random bits, so it needs no slow
    /// hash.
    recovery: String,
}

/// Normalises to NFC, because keyboards can encode one accented letter in two ways.
fn normalized(passphrase: &SecretString) -> SecretString {
    passphrase.expose_secret().nfc().collect::<String>().into()
}

impl Keyring {
    pub fn load(home: &Home) -> Result<Self, PassphraseError> {
        let source = toml_file::read(&home.join(FILE))
            .map_err(PassphraseError::File)?
            .unwrap_or_default();
        toml_file::parse(&source).map_err(|_| {
            PassphraseError::File(
                "is damaged; restore it, or delete it and set the passphrases again".into(),
            )
        })
    }

    pub(super) fn save(&self, home: &Home) -> Result<(), PassphraseError> {
        let cannot = |error: &dyn std::fmt::Display| {
            PassphraseError::File(format!("cannot be written: {error}").into())
        };
        let text = toml::to_string(self).map_err(|error| cannot(&error))?;
        home::replace(&home.join(FILE), text.as_bytes()).map_err(|error| cannot(&error))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn find(&self, name: &str) -> Option<&str> {
        self.names().find(|known| same_name(known, name))
    }

    pub(super) fn owner_of_passphrase(&self, passphrase: &SecretString) -> Option<String> {
        let passphrase = normalized(passphrase);
        let fits = |hashes: &Hashes| {
            PasswordHash::new(&hashes.passphrase).is_ok_and(|hash| {
                Argon2::default()
                    .verify_password(passphrase.expose_secret().as_bytes(), &hash)
                    .is_ok()
            })
        };
        self.0
            .iter()
            .find(|(_, hashes)| fits(hashes))
            .map(|(name, _)| name.clone())
    }

    pub(super) fn owner_of_recovery_code(&self, code: &SecretString) -> Option<String> {
        let digest = sha256_hex(canonical_code(code.expose_secret()));
        self.0
            .iter()
            .find(|(_, hashes)| hashes.recovery == digest)
            .map(|(name, _)| name.clone())
    }

    pub(super) fn set(
        &mut self,
        name: &str,
        passphrase: &SecretString,
        recovery_code: &str,
    ) -> Result<(), PassphraseError> {
        let unfit = if passphrase.expose_secret().trim().chars().count() < MIN_LENGTH {
            format!(
                "a passphrase needs at least {MIN_LENGTH} characters; a few unrelated words work well"
            )
        } else if self
            .owner_of_passphrase(passphrase)
            .is_some_and(|owner| owner != name)
        {
            "each person needs a passphrase of their own, so that the log can say who approved"
                .into()
        } else if self.0.len() >= MAX_NAMES && !self.0.contains_key(name) {
            format!("there are {MAX_NAMES} passphrases already; remove one first")
        } else {
            let hash =
                Argon2::default().hash_password(normalized(passphrase).expose_secret().as_bytes());
            let passphrase = hash
                .map_err(|error| PassphraseError::Unfit(error.to_string()))?
                .to_string();
            self.0.insert(
                name.into(),
                Hashes {
                    passphrase,
                    recovery: sha256_hex(canonical_code(recovery_code)),
                },
            );
            return Ok(());
        };
        Err(PassphraseError::Unfit(unfit))
    }

    pub(super) fn remove(&mut self, name: &str) -> Result<String, PassphraseError> {
        match self.find(name).map(String::from) {
            None => Err(PassphraseError::Unfit(format!(
                "no passphrase is called {name}"
            ))),
            Some(_) if self.0.len() == 1 => Err(PassphraseError::Unfit(
                "the last passphrase stays, or anyone could set the next".into(),
            )),
            Some(name) => {
                self.0.remove(&name);
                Ok(name)
            }
        }
    }
}
