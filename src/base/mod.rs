//! What every layer needs: time, text, secrets, names, addresses and the home folder.

pub mod calendar;
pub mod home;
pub mod redact;
pub mod secret;
pub mod text;
pub mod toml_file;
