//! Interlock or its peer, serving HTTP in front of a simulator of its own.

use std::{net::SocketAddr, sync::Barrier, thread};

use interlock::sim::Simulator;

use crate::support::*;

pub struct Service {
    pub process: Running,
    pub charger: Simulator,
    address: SocketAddr,
    /// Clients take turns with these.
    tokens: Vec<String>,
    _home: Option<Home>,
}

impl Service {
    pub fn interlock() -> Self {
        let (charger, address) = (simulator(), free_address());
        let home = Home::with(&charger, &everything("token"));
        let tokens = (0..50)
            .map(|number| home.add_client(&format!("bench{number}"), "read-only"))
            .collect();
        let process = Running::listening(
            &mut home.command(&["serve", "--http", &address.to_string()]),
            address,
        );
        Self {
            process,
            charger,
            address,
            tokens,
            _home: Some(home),
        }
    }

    pub fn peer() -> Self {
        let (charger, token) = (simulator(), "benchmark-bearer");
        let mut command = peers::node("charger-http.js");
        let address = free_address();
        command
            .env("CHARGER", charger.address().to_string())
            .env("PORT", address.port().to_string());
        let process = Running::listening(command.env("TOKEN", token), address);
        Self {
            process,
            charger,
            address,
            tokens: vec![token.into()],
            _home: None,
        }
    }

    /// The seconds in which these clients, starting together, each read the status so many times.
    pub fn load(&self, clients: u32, calls_each: u32) -> f64 {
        let watts = {
            let mut state = self.charger.state();
            state.house_power += 1;
            state.house_power
        };
        let tokens = self.tokens.iter().cycle().take(clients as usize);
        let mut clients: Vec<_> = tokens
            .map(|token| HttpMcp::connect(self.address, token))
            .collect();
        let start = Barrier::new(clients.len());
        let read = |client: &mut HttpMcp| {
            start.wait();
            (0..calls_each).for_each(|_| {
                assert_eq!(
                    client.call("get_status", json!({})).value["garage"]["power"]["home"],
                    watts
                )
            });
        };
        timed(|| {
            thread::scope(|scope| {
                clients
                    .iter_mut()
                    .for_each(|client| drop(scope.spawn(|| read(client))))
            })
        })
        .seconds
    }
}
