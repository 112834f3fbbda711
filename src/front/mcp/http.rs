//! Streamable HTTP for one client. Each client has its own endpoint, so that none can reach
//! another's session.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use rmcp::transport::streamable_http_server::{
    SessionManager, StreamableHttpServerConfig, StreamableHttpService,
    session::local::LocalSessionManager,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Calls, McpServer};
use crate::app::{Client, watch::Watch};

const MAX_SESSIONS: usize = 256;
const SESSION: &str = "mcp-session-id";

pub struct McpEndpoint {
    service: StreamableHttpService<McpServer, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    _ends_every_stream: DropGuard,
}

impl McpEndpoint {
    pub fn new(watch: Arc<Watch>, client: Client, calls: Calls, ended: CancellationToken) -> Self {
        let mut sessions = LocalSessionManager::default();
        // Do not cache completed responses for replay, because memory would grow with the rate of
        // calls.
        sessions.session_config.completed_cache_ttl = Duration::ZERO;
        let sessions = Arc::new(sessions);
        // rmcp's own Host check is off, because the service checks Host and Origin for every route.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_cancellation_token(ended.clone());
        let server = move || {
            Ok(McpServer::new(
                watch.clone(),
                calls.clone(),
                Some(client.clone()),
            ))
        };
        let service = StreamableHttpService::new(server, sessions.clone(), config);
        Self {
            service,
            sessions,
            _ends_every_stream: ended.drop_guard(),
        }
    }

    pub async fn handle(&self, request: Request) -> Response {
        let could_open_one = !request.headers().contains_key(SESSION);
        let response = self.service.handle(request).await;
        if could_open_one
            && let Some(id) = response
                .headers()
                .get(SESSION)
                .and_then(|id| id.to_str().ok())
                .map(Arc::from)
            && self.sessions.sessions.read().await.len() > MAX_SESSIONS
        {
            drop(self.sessions.close_session(&id).await);
            let why = format!(
                "This client has {MAX_SESSIONS} sessions open. An idle one ends after 5 minutes.\n"
            );
            return (StatusCode::TOO_MANY_REQUESTS, why).into_response();
        }
        response.into_response()
    }
}
