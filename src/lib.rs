//! Interlock lets an AI agent operate real equipment without being trusted with it.
//!
//! Start reading at [`gate`]: every write takes its one path. The binary is the product; these
//! modules are public for its tests, benchmark and fuzzers, and promise no stability.

pub mod api;
pub mod app;
pub mod approval;
pub mod audit;
pub mod calendar;
pub mod change;
pub mod cli;
pub mod config;
pub mod energy;
pub mod gate;
pub mod home;
mod http;
mod ledger;
mod mcp;
mod mqtt;
mod notify;
pub mod openapi;
mod page;
pub mod policy;
pub mod policy_file;
mod redact;
mod schema;
mod secret;
pub mod sim;
mod text;
mod toml_file;
pub mod tool;
mod vcfa;
pub mod viaris;
