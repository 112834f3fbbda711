//! Streamable HTTP for one client. Each has an endpoint of its own, so that none can reach another's session.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    http::{Method, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use rmcp::transport::streamable_http_server::{
    SessionManager, StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Calls, McpServer};
use crate::{app::Client, targets::charging::watch::Watch};

const MAX_SESSIONS: usize = 256;
const MOMENT: Duration = Duration::from_millis(10);
const SESSION: &str = "mcp-session-id";

pub struct McpEndpoint {
    service: StreamableHttpService<McpServer, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    _ends_every_stream: DropGuard,
}

impl McpEndpoint {
    pub fn new(watch: Arc<Watch>, client: Client, calls: Calls, ended: CancellationToken) -> Self {
        let mut sessions = LocalSessionManager::default();
        // Answers that are kept for replay would make memory grow with the rate of calls.
        sessions.session_config.completed_cache_ttl = Duration::ZERO;
        let sessions = Arc::new(sessions);
        // The service checks Host and Origin once, for every route.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_cancellation_token(ended.clone());
        let server = move || Ok(McpServer::new(watch.clone(), calls.clone(), Some(client.clone())));
        let service = StreamableHttpService::new(server, sessions.clone(), config);
        Self { service, sessions, _ends_every_stream: ended.drop_guard() }
    }

    pub async fn handle(&self, request: Request) -> Response {
        let is_post = request.method() == Method::POST;
        let could_open_one = !request.headers().contains_key(SESSION);
        let response = self.service.handle(request).await;
        let opened = response.headers().get(SESSION).filter(|_| could_open_one).and_then(|id| id.to_str().ok());
        if let Some(id) = opened.map(Arc::from)
            && self.sessions.sessions.read().await.len() > MAX_SESSIONS
        {
            drop(self.sessions.close_session(&id).await);
            let why = format!("This client has {MAX_SESSIONS} sessions open. An idle one ends after 5 minutes.\n");
            return (StatusCode::TOO_MANY_REQUESTS, why).into_response();
        }
        let is_stream = response.headers().get(CONTENT_TYPE).is_some_and(|media| media == "text/event-stream");
        if is_post && is_stream { gathered(response.into_response()).await } else { response.into_response() }
    }
}

/// Holds back a stream's head for a moment, so that a quick answer goes out with it in one packet.
async fn gathered(response: Response) -> Response {
    let (head, body) = response.into_parts();
    let mut rest = body.into_data_stream().fuse();
    let ready: Vec<_> = rest.by_ref().take_until(tokio::time::sleep(MOMENT)).collect().await;
    Response::from_parts(head, Body::from_stream(stream::iter(ready).chain(rest)))
}
