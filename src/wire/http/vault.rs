//! Secrets and files in a write's arguments live only in memory. The plan and the log get a keyed
//! digest.

use std::{collections::VecDeque, sync::OnceLock};

use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::Sha256;

use crate::base::{
    error::InputError,
    redact::{self, MARK_START},
    text::text_of,
};

/// Beyond either of these limits the oldest secret is forgotten, and a change that needs it must be
/// asked for again.
const MAX_BYTES: usize = 64 * 1024 * 1024;
const MAX_SECRETS: usize = 1024;

#[derive(Default)]
pub struct Vault {
    /// The key of the digests. It is new in each process, so that nobody can test guesses against a
    /// digest in the log.
    key: OnceLock<Option<[u8; 32]>>,
    kept: Mutex<VecDeque<(String, Value)>>,
}

impl Vault {
    pub fn seal(&self, value: &mut Value, more_names: &[&str]) -> Result<(), InputError> {
        let key = self
            .key
            .get_or_init(|| crate::base::secret::random().ok())
            .ok_or("this machine gives no random numbers")?;
        let mac = Hmac::<Sha256>::new_from_slice(&key).map_err(|error| error.to_string())?;
        let mut found = Vec::new();
        redact::replace_secrets(value, more_names, &mut |secret| {
            let digest: String = hex::encode(
                mac.clone()
                    .chain_update(secret.to_string())
                    .finalize()
                    .into_bytes(),
            )
            .chars()
            .take(24)
            .collect();
            let mark = format!("{MARK_START}:{digest}]");
            found.push((mark.clone(), secret));
            mark
        });
        if found.len() > MAX_SECRETS {
            return Err(format!("the arguments hold more than {MAX_SECRETS} secrets").into());
        }
        let mut kept = self.kept.lock();
        for (mark, secret) in found {
            kept.retain(|(known, _)| *known != mark);
            kept.push_back((mark, secret));
        }
        while kept.len() > MAX_SECRETS
            || kept
                .iter()
                .map(|(_, secret)| secret.as_str().map_or(0, str::len))
                .sum::<usize>()
                > MAX_BYTES
        {
            kept.pop_front();
        }
        Ok(())
    }

    /// Whether this process holds every secret that `value` names.
    pub fn holds_all(&self, value: &Value) -> bool {
        self.unseal(&mut value.clone()).is_some()
    }

    /// Puts the secrets back, and returns them. `None` if this process does not hold one of them.
    pub(super) fn unseal(&self, value: &mut Value) -> Option<Vec<String>> {
        let mut secrets = Vec::new();
        match value {
            Value::Object(members) => members
                .values_mut()
                .try_for_each(|member| self.unseal(member).map(|more| secrets.extend(more)))?,
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| self.unseal(item).map(|more| secrets.extend(more)))?,
            Value::String(text) if text.contains(MARK_START) => {
                let kept = self.kept.lock();
                let mut text = text.clone();
                // A secret can contain another secret's placeholder, so the newest is restored
                // first. The second pass is for an inner secret that was sealed again later, and so
                // became the newer.
                for (mark, secret) in kept.iter().rev().chain(kept.iter().rev()) {
                    if text == *mark && !secret.is_string() {
                        *value = secret.clone();
                        return Some(secrets);
                    } else if text.contains(mark) {
                        secrets.push(text_of(secret));
                        text = text.replace(mark, secrets.last()?);
                    }
                }
                if text.contains(MARK_START) {
                    return None;
                }
                *value = text.into();
            }
            _ => {}
        }
        Some(secrets)
    }
}
