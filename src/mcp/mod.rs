//! The MCP front. All that knows rmcp's server is in this folder.

mod elicit;
mod stdio;

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
    },
    service::RequestContext,
};
use tokio::sync::Semaphore;

pub use stdio::serve_stdio;

use crate::{
    app::{Answer, App, Client},
    calendar::Deadline,
    gate::Refusal,
    tool::{Access, Tool},
};

/// Calls that may be under way at once. One more is `busy`.
const MAX_CALLS: u32 = 256;
/// The list changes when the owner edits the policy.
const TOOL_LIST_LIFE_MS: u64 = 10_000;

#[derive(Clone)]
pub struct Server {
    app: Arc<App>,
    calls: Arc<Semaphore>,
}

impl Server {
    pub fn new(app: Arc<App>) -> Self {
        Self { app, calls: Arc::new(Semaphore::new(MAX_CALLS as usize)) }
    }

    /// Waits for every call under way to end and be logged, and takes no more.
    pub async fn drain(&self) {
        if let Ok(all) = self.calls.acquire_many(MAX_CALLS).await {
            all.forget();
        }
    }

    fn client(&self, context: &RequestContext<RoleServer>) -> Client {
        Client::claiming(&context.client_info().map_or_else(|| "unnamed".into(), |info| info.name))
    }

    /// Runs `work` to its end in one blocking closure, even if the client cancels or goes away.
    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&App) -> T + Send + 'static) -> Result<T, Refusal> {
        let slot = self
            .calls
            .clone()
            .try_acquire_owned()
            .map_err(|_| Refusal::busy("calls", "Too many calls are under way."))?;
        let app = self.app.clone();
        let ended = tokio::task::spawn_blocking(move || (work(&app), drop(slot)).0).await;
        ended.map_err(|_| Refusal {
            status: crate::change::Status::Unknown,
            reason: crate::change::Reason::new("server", "The call ended abnormally; list_changes shows what it did."),
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("interlock", env!("CARGO_PKG_VERSION"));
        info.instructions = Some(self.app.instructions(&Client::claiming("")));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let list =
            ListToolsResult::with_all_items(self.app.tools(&self.client(&context)).into_iter().map(listed).collect());
        Ok(list.with_ttl_ms(TOOL_LIST_LIFE_MS).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let deadline = Deadline::for_call();
        let (client, tool, args) =
            (self.client(&context), request.name.clone(), request.arguments.take().unwrap_or_default());
        let called = self.blocking(move |app| (app.call(&client, &tool, args, deadline), client)).await;
        Ok(match called {
            Ok((answer, client)) => self.ask_user_if_needed(answer, client, request, &context, deadline).await,
            Err(refusal) => complete(refusal.into()),
        })
    }
}

/// Clients drop either the text or the structure, so each holds all of it.
fn complete(Answer { value, text, is_error, .. }: Answer) -> CallToolResponse {
    let content = vec![ContentBlock::text(text.unwrap_or_else(|| serde_json::to_string(&value).unwrap_or_default()))];
    let mut result = if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = Some(value);
    result.into()
}

fn listed(Tool { operation, title, description, access, schema, .. }: Tool) -> rmcp::model::Tool {
    let annotations = ToolAnnotations::with_title(title.clone())
        .read_only(access == Access::Read)
        .destructive(matches!(access, Access::Replace | Access::Act))
        .idempotent(access != Access::Act)
        .open_world(false);
    rmcp::model::Tool::new(operation.tool, description, schema).with_title(title).with_annotations(annotations)
}

/// Ends at SIGTERM or Ctrl-C.
pub async fn told_to_stop() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

pub fn block_until_told_to_stop() -> std::io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(told_to_stop())
}
