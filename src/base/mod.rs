//! What every layer needs: time, text, secrets, names, addresses, the terminal and the home folder.

pub mod address;
pub mod calendar;
pub mod environment;
pub mod error;
pub mod home;
pub mod name;
pub mod redact;
pub mod route;
pub mod secret;
pub mod signals;
pub mod terminal;
pub mod text;
pub mod toml_file;
pub mod units;
