//! The MCP front. All that knows rmcp's server is in this folder.

mod calls;
mod elicit;
mod http;
mod resources;
mod stdio;

pub use calls::Calls;
pub use http::McpEndpoint;
pub use stdio::serve_stdio;

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        Implementation, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
        SubscribeRequestParams, SubscriptionFilter, ToolAnnotations, UnsubscribeRequestParams,
    },
    service::{RequestContext, SubscriptionContext},
};

use crate::{
    app::{App, Client, Refusal, Reply, ToolResult, watch::Watch},
    base::calendar::Deadline,
    model::tool::{Access, Tool},
};

/// The most resources in one subscription. Each charger has one resource.
const MAX_URIS: usize = 64;
/// How long a client may cache the lists of tools and resources, which change when the owner edits
/// the policy.
const LIST_LIFE_MS: u64 = 10_000;

/// One session.
#[derive(Clone)]
struct McpServer {
    watch: Arc<Watch>,
    calls: Calls,
    /// The client whose token came with the request. On stdio a client only claims a name.
    proven: Option<Client>,
    subscriptions: resources::Subscriptions,
}

impl McpServer {
    fn new(watch: Arc<Watch>, calls: Calls, proven: Option<Client>) -> Self {
        Self {
            watch,
            calls,
            proven,
            subscriptions: Arc::default(),
        }
    }

    fn client(&self, context: &RequestContext<RoleServer>) -> Client {
        let claimed = || {
            Client::claiming(
                &context
                    .client_info()
                    .map_or_else(|| "unnamed".into(), |info| info.name),
            )
        };
        self.proven.clone().unwrap_or_else(claimed)
    }

    /// The client, for uses that depend only on its policies and not on its name.
    fn whoever(&self) -> Client {
        self.proven.clone().unwrap_or_else(|| Client::claiming(""))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&App) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let app = self.watch.app.clone();
        self.calls.run(move || work(&app)).await
    }
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_resources()
            .enable_resources_subscribe();
        let mut info = ServerConfig::new(capabilities.build());
        info.server_info = Implementation::new("interlock", env!("CARGO_PKG_VERSION"));
        info.instructions = Some(self.watch.app.instructions(&self.whoever()));
        info
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let list = ListResourcesResult::with_all_items(self.resources());
        Ok(list
            .with_ttl_ms(LIST_LIFE_MS)
            .with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.read(request.uri).await.map(Into::into)
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::new();
        let known = |uris: &Vec<String>| {
            uris.iter()
                .take(MAX_URIS)
                .filter(|uri| self.find(uri).is_ok())
                .cloned()
                .collect()
        };
        accepted.resource_subscriptions = requested.resource_subscriptions.as_ref().map(known);
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        self.notify_until_cancelled(context).await;
        Ok(())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.subscribe_peer(request.uri, context.peer)
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.subscriptions.lock().remove(&request.uri);
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let list = ListToolsResult::with_all_items(
            self.watch
                .app
                .tools(&self.client(&context))
                .into_iter()
                .map(listed)
                .collect(),
        );
        Ok(list
            .with_ttl_ms(LIST_LIFE_MS)
            .with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let deadline = Deadline::for_call();
        let (client, tool, args) = (
            self.client(&context),
            request.name.clone(),
            request.arguments.take().unwrap_or_default(),
        );
        let called = self.blocking(move |app| {
            let answer = app.call(&client, &tool, args, deadline);
            (!app.has_tool(&tool), answer, client)
        });
        match called.await {
            // MCP makes an unknown tool an error of the protocol, and not of a tool.
            Ok((true, answer, _)) => {
                let why = answer
                    .reply()
                    .and_then(Reply::reason)
                    .unwrap_or("There is no such tool.")
                    .to_owned();
                Err(ErrorData::invalid_params(why, Some(answer.into_json().0)))
            }
            Ok((_, answer, client)) => Ok(self
                .ask_user_if_needed(answer, client, request, &context, deadline)
                .await),
            Err(refusal) => Ok(complete(refusal.into())),
        }
    }
}

/// Builds the MCP result. The text and the structured content each hold all of it, because clients
/// drop one or the other.
fn complete(result: ToolResult) -> CallToolResponse {
    let (is_error, (value, text)) = (result.is_error(), result.into_json());
    let content = vec![ContentBlock::text(
        text.unwrap_or_else(|| value.to_string()),
    )];
    let mut result = if is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = Some(value);
    result.into()
}

fn listed(
    Tool {
        operation,
        title,
        description,
        access,
        schema,
        ..
    }: Tool,
) -> rmcp::model::Tool {
    let annotations = ToolAnnotations::with_title(title.clone())
        .read_only(access == Access::Read)
        .destructive(matches!(access, Access::Replace | Access::Act))
        .idempotent(access != Access::Act)
        .open_world(false);
    rmcp::model::Tool::new(operation.tool, description, schema)
        .with_title(title)
        .with_annotations(annotations)
}
