//! What the sections share.

mod home;
pub mod http;
mod http_mcp;
mod mcp;
mod measure;
pub mod peers;
mod process;
mod table;

pub use home::{Home, REAL_LATENCY, everything, simulator};
pub use http_mcp::HttpMcp;
pub use mcp::{Mcp, hello, tool_result};
pub use measure::{Timed, mean, median, side_by_side, timed};
pub use process::{Running, SERVER_STDERR, free_address, run_to_end, watch};
pub use serde_json::{Value, json};
pub use table::{Row, Unit::*, beside, grid, table};

#[track_caller]
pub fn assert_status(result: &Value, status: &str) {
    assert_eq!(result["status"], status, "{result:#}");
}
