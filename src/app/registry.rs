//! `clients.toml`: who may connect, and under which policy. It holds digests, never tokens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Source;
use crate::base::{
    calendar::{Deadline, Timestamp},
    error::SettingsError,
    home::{self, Home},
    name::Name,
    toml_file,
};

const FILE: &str = "clients.toml";

pub type Registry = BTreeMap<Name, Registered>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registered {
    /// A token has 128 random bits, so a fast hash is enough.
    pub token_sha256: String,
    pub added: Timestamp,
    pub policy: Source,
}

pub fn text(home: &Home) -> Result<String, SettingsError> {
    Ok(toml_file::read(&home.join(FILE))
        .map(Option::unwrap_or_default)
        .map_err(|why| format!("{FILE} {why}"))?)
}

pub fn parse(text: &str) -> Result<Registry, SettingsError> {
    toml_file::parse(text).map_err(|finding| finding.without_values().locate(FILE, text).into())
}

pub fn load(home: &Home) -> Result<Registry, SettingsError> {
    parse(&text(home)?)
}

/// Edits the file under a lock, so that adding one client cannot restore another that is being
/// revoked at the same time.
pub fn edit<T>(
    home: &Home,
    change: impl FnOnce(&mut Registry) -> Result<T, SettingsError>,
) -> Result<T, SettingsError> {
    let unwritten = |error: std::io::Error| format!("{FILE} cannot be written: {error}");
    let _lock = home
        .lock("clients", Deadline::for_call())
        .map_err(unwritten)?
        .ok_or("another command is editing it")?;
    let mut registry = load(home)?;
    let result = change(&mut registry)?;
    let text = toml::to_string(&registry).map_err(|error| error.to_string())?;
    home::replace(&home.join(FILE), text.as_bytes()).map_err(unwritten)?;
    Ok(result)
}
