//! Accepting connections. Those that have shown no credential yet share one bounded pool, the
//! lobby, so that strangers cannot crowd out clients.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use axum::{Router, body::Body};
use hyper::{body::Incoming, server::conn::http1, service::Service as _};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const LOBBY: usize = 256;
pub const MAX_HEAD_BYTES: usize = 32 * 1024;
/// The time limit for a TLS handshake, for a request's head (and so for an idle connection), and
/// for a request's body.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Connection {
    seat: OnceLock<OwnedSemaphorePermit>,
    evicted: CancellationToken,
}

impl Connection {
    /// Moves the connection out of the lobby, into one of a client's own slots. False if they are
    /// all taken.
    pub fn take_seat(&self, seats: &Arc<Semaphore>) -> bool {
        self.seat.get().is_some()
            || seats
                .clone()
                .try_acquire_owned()
                .is_ok_and(|seat| self.seat.set(seat).is_ok())
    }
}

pub async fn accept_for_ever(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) {
    let mut lobby = VecDeque::<Weak<Connection>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The likeliest cause is a lack of file descriptors, so wait for some to close.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        lobby.retain(|waiting| {
            waiting
                .upgrade()
                .is_some_and(|waiting| waiting.seat.get().is_none())
        });
        if lobby.len() >= LOBBY {
            lobby
                .pop_front()
                .and_then(|oldest| oldest.upgrade())
                .inspect(|oldest| oldest.evicted.cancel());
        }
        let (connection, tls, routes) =
            (Arc::new(Connection::default()), tls.clone(), routes.clone());
        lobby.push_back(Arc::downgrade(&connection));
        drop(stream.set_nodelay(true));
        tokio::spawn(
            connection
                .evicted
                .clone()
                .run_until_cancelled_owned(async move {
                    match tls {
                        Some(tls) => {
                            speak(
                                timeout(PATIENCE, tls.accept(stream)).await.ok()?.ok()?,
                                connection,
                                routes,
                            )
                            .await
                        }
                        None => speak(stream, connection, routes).await,
                    }
                }),
        );
    }
}

async fn speak(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    connection: Arc<Connection>,
    routes: Router,
) -> Option<()> {
    let routes = TowerToHyperService::new(routes);
    let service = hyper::service::service_fn(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(connection.clone());
        routes.call(request.map(Body::new))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD_BYTES);
    http.serve_connection(TokioIo::new(stream), service)
        .await
        .ok()
}
