//! HTTP, MQTT and notifications. No other layer opens a connection.

#![expect(
    clippy::disallowed_types,
    reason = "this is the one layer that talks to the network"
)]

pub mod http;
pub mod mqtt;
pub mod phone;
