//! The service's registered clients ("guests"). Each has its own share of calls, connections and
//! requests, which the others cannot use up.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    app::{
        Client,
        registry::{self, Registered, Registry},
        watch::Watch,
    },
    base::{error::SettingsError, text::warn},
    front::mcp::{Calls, McpEndpoint},
};

const MAX_CALLS: u32 = 64;
const MAX_CONNECTIONS: usize = 128;
const MAX_REQUESTS_A_SECOND: u32 = 10_000;

pub struct Share {
    pub calls: Calls,
    pub connections: Arc<Semaphore>,
    this_second: Mutex<(Instant, u32)>,
}

impl Default for Share {
    fn default() -> Self {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        Self {
            calls: Calls::at_most(MAX_CALLS),
            connections,
            this_second: Mutex::new((Instant::now(), 0)),
        }
    }
}

impl Share {
    pub fn takes_one_more(&self) -> bool {
        let mut second = self.this_second.lock();
        let (began, taken) = if second.0.elapsed() < Duration::from_secs(1) {
            *second
        } else {
            (Instant::now(), 0)
        };
        *second = (began, taken.saturating_add(1));
        taken < MAX_REQUESTS_A_SECOND
    }
}

pub struct Guest {
    pub share: Share,
    name: String,
    registered: Registered,
    revoked: CancellationToken,
    admitted: OnceLock<(Client, McpEndpoint)>,
}

impl Guest {
    /// The client and its MCP endpoint, which are made on first use. `None` while the client's own
    /// policy has never loaded.
    pub fn admit(&self, watch: &Arc<Watch>) -> Option<&(Client, McpEndpoint)> {
        self.admitted.get().or_else(|| {
            let client = watch
                .app
                .admit(self.name.clone(), self.registered.policy.clone())
                .ok()?;
            Some(self.admitted.get_or_init(|| {
                let ended = self.revoked.child_token();
                (
                    client.clone(),
                    McpEndpoint::new(watch.clone(), client, self.share.calls.clone(), ended),
                )
            }))
        })
    }
}

#[derive(Default)]
pub struct Guests {
    text: Option<Result<String, SettingsError>>,
    by_digest: HashMap<String, Arc<Guest>>,
}

impl Guests {
    /// Reloads `clients.toml` if it has changed, so that a revocation holds from the next request.
    /// A broken file lets nobody in.
    pub fn refresh(&mut self, watch: &Watch) -> &HashMap<String, Arc<Guest>> {
        let text = registry::text(watch.app.controls.home());
        if self.text.as_ref() != Some(&text) {
            let parsed = text.clone().and_then(|text| registry::parse(&text));
            let registry = parsed.unwrap_or_else(|why| {
                warn(&format!("no client is let in: {why}"));
                Registry::new()
            });
            let mut before = std::mem::take(&mut self.by_digest);
            for (name, registered) in registry {
                let (name, digest) = (name.to_string(), registered.token_sha256.clone());
                let is_same = before
                    .get(&digest)
                    .is_some_and(|kept| kept.name == name && kept.registered == registered);
                let guest = is_same
                    .then(|| before.remove(&digest))
                    .flatten()
                    .unwrap_or_else(|| {
                        let (share, revoked, admitted) = Default::default();
                        Arc::new(Guest {
                            share,
                            name,
                            registered,
                            revoked,
                            admitted,
                        })
                    });
                self.by_digest.insert(digest, guest);
            }
            before.values().for_each(|gone| gone.revoked.cancel());
            self.text = Some(text);
        }
        &self.by_digest
    }
}
