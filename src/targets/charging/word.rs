//! The names that a charger gives itself and its connectors.

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::InputError,
        text::{list, quote, same_name},
    },
    model::DeviceId,
};

/// A serial number or a connector's name. It is limited to letters, digits, `_` and `-`, because it
/// goes into URL paths, MQTT topics and approval prompts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Word(String);

impl Word {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Word {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let word = text.trim();
        let is_plain = (1..=24).contains(&word.len())
            && word
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-');
        if is_plain {
            Ok(Self(word.into()))
        } else {
            Err("a serial number or connector name is not 1 to 24 letters and digits")
        }
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&Word> for DeviceId {
    fn from(serial: &Word) -> Self {
        Self::new(serial.as_str())
    }
}

/// The connectors that `element` means: the named one, or all.
pub fn connectors<'a, T>(
    all: &'a [T],
    name_of: impl Fn(&T) -> &Word,
    element: Option<&str>,
) -> Result<Vec<&'a T>, InputError> {
    let element = element.filter(|element| !element.trim().is_empty());
    let chosen: Vec<&T> = all
        .iter()
        .filter(|each| element.is_none_or(|element| same_name(element, name_of(each).as_str())))
        .collect();
    match element {
        Some(element) if chosen.is_empty() => Err(format!(
            "There is no connector called {}, only {}.",
            quote(element),
            list(all.iter().map(name_of))
        )
        .into()),
        None if chosen.is_empty() => Err("The charger lists no connector.".into()),
        _ => Ok(chosen),
    }
}

/// The one connector that a write is for. With several connectors it must be named, since a write
/// never guesses.
pub fn the_connector<'a, T>(
    all: &'a [T],
    name_of: impl Fn(&T) -> &Word,
    element: Option<&str>,
) -> Result<&'a T, InputError> {
    match connectors(all, &name_of, element)?.as_slice() {
        [only] => Ok(only),
        _ => Err(format!(
            "The charger has several connectors, so `element` must name one: {}.",
            list(all.iter().map(name_of))
        )
        .into()),
    }
}
