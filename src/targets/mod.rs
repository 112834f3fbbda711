//! x

pub mod api;
pub mod charging;
