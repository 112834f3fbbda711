//! Names that people choose.

use std::str::FromStr;

use super::error::InputError;

/// A name that the owner gives to a target or a person. It is safe in any message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Name {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let name = text.trim();
        let fits = |c: char| {
            c.is_alphanumeric() || " _-.'".contains(c) || ('\u{300}'..='\u{36f}').contains(&c)
        };
        if name.starts_with(char::is_alphanumeric)
            && name.chars().count() <= 40
            && name.chars().all(fits)
        {
            Ok(Self(name.into()))
        } else {
            Err("a name is 1 to 40 letters, digits, spaces, dots, hyphens or underscores".into())
        }
    }
}

crate::base::calendar::serde_as_text!(Name);
