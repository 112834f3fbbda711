//! HTTP, MQTT and notifications. No other layer opens a connection.

pub mod http;
pub mod mqtt;
pub mod phone;
