//! Interlock lets an AI agent operate real equipment without being trusted with it.
//!
//! Start reading at [`gate`]: every write takes its one path. Each layer below imports only from
//! those that are listed before it. The binary is the product; these modules are public for its
//! tests, benchmark and fuzzers, and promise no stability.

pub mod base;

pub mod model;

pub mod policy;

pub mod audit;

pub mod gate;

pub mod wire;

pub mod targets;

pub mod sim;

pub mod app;

pub mod front;
