//! Settings from environment variables.

use super::{
    error::{InputError, SettingsError},
    text::quote,
};

/// Reads an environment variable. An empty value counts as unset, because MCP clients' settings
/// often hold empty ones.
pub fn variable(name: &str) -> Result<Option<String>, SettingsError> {
    match std::env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.trim().is_empty())),
        Err(std::env::VarError::NotPresent) => Ok(None),
        Err(std::env::VarError::NotUnicode(_)) => Err(format!("{name} is not UTF-8 text").into()),
    }
}

/// Reads an on/off environment variable. A misspelt value is an error, because taking it for "off"
/// could leave writes enabled.
pub fn switch(name: &str) -> Result<bool, SettingsError> {
    variable(name)?.map_or(Ok(false), |text| {
        parse_switch(&text).map_err(|why| format!("{name} {why}").into())
    })
}

pub fn parse_switch(text: &str) -> Result<bool, InputError> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("is {}; write true or false", quote(text)).into()),
    }
}
