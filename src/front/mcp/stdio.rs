//! MCP on the standard input and output.

use std::{io, sync::Arc};

use rmcp::{ServiceExt, service::ServerInitializeError, transport::io::stdio_pipes};

use super::{Calls, McpServer};
use crate::{app::watch::Watch, base::signals::told_to_stop};

/// Calls that may be under way at once. One more is `busy`.
const MAX_CALLS: u32 = 256;

/// Serves until the client goes or a signal comes, and then lets every write in flight finish.
pub fn serve_stdio(watch: Arc<Watch>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let server = McpServer::new(watch, Calls::at_most(MAX_CALLS), None);
    let served = runtime.block_on(async {
        let serve = async {
            match server.clone().serve(stdio_pipes()).await {
                Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                // rmcp's own message is not used, because it repeats the request, which can hold
                // tokens.
                Err(_) => Err(io::Error::other(
                    "the client did not open the session as MCP requires",
                )),
            }
        };
        let served = tokio::select! {
            biased;
            stopped = told_to_stop() => stopped,
            served = serve => served,
        };
        server.calls.drain().await;
        served
    });
    // Do not wait for the runtime's threads, since one may still be blocked reading the standard
    // input.
    runtime.shutdown_background();
    served
}
