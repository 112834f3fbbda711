//! Behaviour through the real binary, against simulators on loopback.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "tests play the clients, on loopback"
)]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice,
    reason = "a test fails by panicking"
)]

mod adversary;
mod approval;
mod architecture;
mod auditor;
mod bad_input;
mod chaos;
mod console;
mod counters;
mod docs;
mod effects;
mod energy;
mod faults;
mod firmware;
mod fronts;
mod gate;
mod home;
mod household;
mod judge;
mod limits;
mod log;
mod model;
mod mqtt;
mod outcomes;
mod people;
mod planning;
mod policy_tools;
mod price_files;
mod protocol;
mod reads;
mod reply_fields;
mod requests;
mod routes;
mod script;
mod seams;
mod service;
mod settling;
mod setup;
mod stop_and_undo;
mod supply;
mod support;
mod tampering;
mod tokens;
mod vcfa_data;
mod vcfa_documents;
mod vcfa_login;
mod vcfa_operations;
mod watching;
mod writes;
