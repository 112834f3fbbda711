//! The ways in: MCP, the command line and the service. They call only `app`.

pub mod cli;
pub mod mcp;
pub mod page;
pub mod service;
