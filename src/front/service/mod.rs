//! The HTTP front: MCP for registered clients, metrics, and the console.

mod console;
mod guard;
mod guests;
mod listen;
mod metrics;
pub mod tls;

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;

use crate::{
    app::watch::Watch,
    base::{secret::sha256_hex, signals::told_to_stop},
};
use guard::Refused;
use guests::{Guest, Guests, Share};
use listen::Connection;

/// How tokens and the passphrase are kept from crossing the network in the clear. The service
/// cannot listen without one of these.
pub enum Privacy {
    Loopback,
    Tls(TlsAcceptor),
    Proxy,
}

pub struct Service {
    watch: Arc<Watch>,
    privacy: Privacy,
    /// What a Host header may name, besides loopback.
    hosts: Vec<String>,
    guests: Mutex<Guests>,
    owners: Share,
    strangers: Share,
    sessions: console::Sessions,
    tally: metrics::Tally,
}

impl Service {
    pub fn new(watch: Arc<Watch>, privacy: Privacy, hosts: Vec<String>) -> Self {
        let (guests, owners, strangers, sessions, tally) = Default::default();
        Self {
            watch,
            privacy,
            hosts,
            guests,
            owners,
            strangers,
            sessions,
            tally,
        }
    }

    fn scheme(&self) -> &'static str {
        if matches!(self.privacy, Privacy::Loopback) {
            "http"
        } else {
            "https"
        }
    }

    /// Serves until a signal comes, and then lets every write in flight finish.
    pub fn run(self, listener: TcpListener) -> io::Result<()> {
        let service = Arc::new(self);
        let _always: Vec<_> = service
            .watch
            .chargers
            .iter()
            .map(|charger| service.watch.listen(charger))
            .collect();
        let routes = console::routes()
            .route("/mcp", any(speak_mcp))
            .route("/metrics", get(scrape))
            .route("/healthz", get(async || "ok\n"))
            .layer(middleware::from_fn_with_state(
                service.clone(),
                guard::guard,
            ))
            .with_state(service.clone());
        let tls = if let Privacy::Tls(acceptor) = &service.privacy {
            Some(acceptor.clone())
        } else {
            None
        };
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                tokio::select! {
                    biased;
                    stopped = told_to_stop() => stopped?,
                    () = listen::accept_for_ever(listener, tls, routes) => {}
                    () = service.end_streams_of_the_revoked() => {}
                }
                service.drain().await;
                Ok(())
            })
    }

    async fn end_streams_of_the_revoked(&self) {
        loop {
            self.guests.lock().refresh(&self.watch);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn drain(&self) {
        let guests: Vec<Arc<Guest>> = self
            .guests
            .lock()
            .refresh(&self.watch)
            .values()
            .cloned()
            .collect();
        let shares = guests
            .iter()
            .map(|guest| &guest.share)
            .chain([&self.owners]);
        let drains = shares
            .map(|share| share.calls.clone())
            .map(|calls| async move { calls.drain().await });
        tokio::task::JoinSet::from_iter(drains).join_all().await;
        // Give the last responses a moment to be written to their sockets.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }

    fn guest(&self, token_digest: &str) -> Option<Arc<Guest>> {
        self.guests
            .lock()
            .refresh(&self.watch)
            .get(token_digest)
            .cloned()
    }

    fn bearer(&self, headers: &HeaderMap, connection: &Connection) -> Result<Arc<Guest>, Refused> {
        let guest = guard::bearer(headers)
            .and_then(|token| self.guest(&sha256_hex(token)))
            .ok_or(Refused::NO_TOKEN)?;
        guard::take_from_share(&guest.share, connection).map(|()| guest)
    }
}

async fn speak_mcp(
    State(service): State<Arc<Service>>,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
) -> Result<Response, Refused> {
    let guest = service.bearer(request.headers(), &connection)?;
    let (_, endpoint) = guest.admit(&service.watch).ok_or(Refused::NO_POLICY)?;
    Ok(endpoint.handle(request).await)
}

async fn scrape(
    State(service): State<Arc<Service>>,
    Extension(connection): Extension<Arc<Connection>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refused> {
    let guest = service.bearer(&headers, &connection)?;
    let client = guest
        .admit(&service.watch)
        .ok_or(Refused::NO_POLICY)?
        .0
        .clone();
    let text = guest
        .share
        .calls
        .run(move || metrics::text(&service.watch, &service.tally, &client))
        .await;
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        text.map_err(|_| Refused::BUSY)?,
    ))
}
