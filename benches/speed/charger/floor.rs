//! The least that a guarded write can cost: its HTTP requests and its durable commits.

use std::net::SocketAddr;

use interlock::sim::{Simulator, server::Request};

use crate::support::{
    http::{Connection, encode},
    *,
};

pub struct Floor {
    address: SocketAddr,
    kept: Connection,
    log: rusqlite::Connection,
}

impl Floor {
    pub fn new(charger: &Simulator, home: &Home) -> Self {
        let log = rusqlite::Connection::open(home.path("floor.db")).unwrap();
        // The padding takes the WAL past its first checkpoint: a flush costs more while the file still grows.
        log.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT, hash TEXT);
             CREATE TABLE padding AS SELECT zeroblob(5000000);",
        )
        .unwrap();
        Self { address: charger.address(), kept: Connection::to(charger.address()), log }
    }

    pub fn send(&mut self, request: &Request) -> f64 {
        let bytes = encode(request);
        let sent = timed(|| match request.method.as_str() {
            "GET" => self.kept.exchange(&bytes).status,
            // As Interlock must: on a connection that had gone stale, a write's fate would be in doubt.
            _ => Connection::to(self.address).exchange(&bytes).status,
        });
        sent.checked(|status| *status == 200)
    }

    /// Stores these bodies and hashes in one commit.
    pub fn commit(&self, rows: &[(String, String)]) -> f64 {
        let run = |sql| self.log.prepare_cached(sql).unwrap();
        let commit = || {
            run("BEGIN IMMEDIATE").execute([]).unwrap();
            for (body, hash) in rows {
                run("INSERT INTO events VALUES (NULL, ?, ?)").execute([body, hash]).unwrap();
            }
            run("COMMIT").execute([]).unwrap();
        };
        timed(commit).seconds
    }
}
