//! What the settings say of the house and its chargers.

use std::{collections::BTreeMap, str::FromStr};

use serde::Deserialize;

use super::Week;
use crate::base::{
    address::Address,
    calendar::{TimeOfDay, Window},
    error::InputError,
    name::Name,
    text::same_name,
    units::Watts,
};

const MAX_CHARGERS: usize = 32;

/// The household's routine, which the forecast assumes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct House {
    /// What the rest of the house draws while the car charges.
    pub allowance_w: Watts,
    /// From when the car is surely plugged in until it leaves.
    pub night: Window,
    /// The days on which the car leaves, and so needs its charge.
    pub days: Week,
}

impl Default for House {
    fn default() -> Self {
        let night = Window {
            start: TimeOfDay::wrapping(20 * 60),
            end: TimeOfDay::wrapping(8 * 60),
        };
        Self {
            allowance_w: Watts(500),
            night,
            days: Week::default(),
        }
    }
}

/// Parses a list of chargers, written as `garage=host[:port],drive=host`.
pub fn parse_chargers(list: &str) -> Result<BTreeMap<Name, ChargerAddress>, InputError> {
    let entries = list
        .split([',', ';', '\n'])
        .filter(|entry| !entry.trim().is_empty());
    let chargers = entries.enumerate().map(|(index, entry)| {
        let (name, address) = entry
            .split_once('=')
            .ok_or_else(|| format!("entry {} has no name; write garage=host[:port]", index + 1))?;
        let name: Name = name.parse()?;
        let address = address
            .parse()
            .map_err(|error| format!("{name}: {error}"))?;
        Ok((name, address))
    });
    let chargers = chargers.collect::<Result<Vec<_>, InputError>>()?;
    check_distinct(&chargers)?;
    Ok(chargers.into_iter().collect())
}

pub fn check_distinct(chargers: &[(Name, ChargerAddress)]) -> Result<(), InputError> {
    if chargers.len() > MAX_CHARGERS {
        return Err(format!("there are more than {MAX_CHARGERS} chargers").into());
    }
    for (index, (name, address)) in chargers.iter().enumerate() {
        for (earlier, earlier_address) in chargers.iter().take(index) {
            if same_name(name.as_str(), earlier.as_str()) {
                return Err(
                    format!("two chargers are called {name}; give each its own name").into(),
                );
            }
            if address == earlier_address {
                return Err(format!(
                    "{earlier} and {name} have the same address; list each charger once"
                )
                .into());
            }
        }
    }
    Ok(())
}

/// A charger's `host:port`. It has no `Display`, so that it cannot slip into a message.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ChargerAddress(Address);

impl ChargerAddress {
    pub fn expose_host(&self) -> &str {
        &self.0.host
    }

    pub fn expose(&self) -> String {
        self.0.authority(80)
    }
}

impl FromStr for ChargerAddress {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let wrong =
            "the address must be a host or host:port (1 to 65535), with no user name or path";
        let address = Address::parse(text).filter(Address::is_bare).ok_or(wrong)?;
        match address.scheme.as_deref() {
            None | Some("http") => Ok(Self(Address {
                scheme: None,
                port: address.port.or(Some(80)),
                ..address
            })),
            Some("https") => Err("a charger speaks plain HTTP; leave out https://".into()),
            Some(_) => Err(wrong.into()),
        }
    }
}

impl TryFrom<String> for ChargerAddress {
    type Error = InputError;

    fn try_from(text: String) -> Result<Self, InputError> {
        text.parse()
    }
}
