//! Interlock or its peer, serving HTTP in front of a simulator of its own.

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Command, Stdio},
    sync::Barrier,
    thread,
    time::Duration,
};

use interlock::sim::Simulator;

use super::client::Client;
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
        let register = |number| {
            let said = home.run(&["client", "add", &format!("bench{number}"), "--policy", "read-only"]).value;
            said.split_whitespace().find(|word| word.starts_with("ilk_")).expect("a token").into()
        };
        let tokens = (0..50).map(register).collect();
        let process = listening(&mut home.command(&["serve", "--http", &address.to_string()]), address);
        Self { process, charger, address, tokens, _home: Some(home) }
    }

    pub fn peer() -> Self {
        let (charger, token) = (simulator(), "benchmark-bearer");
        let mut command = peers::node("charger-http.js");
        let address = free_address();
        command.env("CHARGER", charger.address().to_string()).env("PORT", address.port().to_string());
        let process = listening(command.env("TOKEN", token), address);
        Self { process, charger, address, tokens: vec![token.into()], _home: None }
    }

    /// The seconds in which these clients, starting together, each read the status so many times.
    pub fn load(&self, clients: u32, calls_each: u32) -> f64 {
        let watts = {
            let mut state = self.charger.state();
            state.house_power += 1;
            state.house_power
        };
        let tokens = self.tokens.iter().cycle().take(clients as usize);
        let mut clients: Vec<_> = tokens.map(|token| Client::connect(self.address, token)).collect();
        let start = Barrier::new(clients.len());
        let read = |client: &mut Client| {
            start.wait();
            (0..calls_each).for_each(|_| client.read_status(watts));
        };
        timed(|| thread::scope(|scope| clients.iter_mut().for_each(|client| drop(scope.spawn(|| read(client))))))
            .seconds
    }
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn listening(command: &mut Command, address: SocketAddr) -> Running {
    let mut process = Running::start(command.stdout(Stdio::null()));
    for _ in 0..1000 {
        thread::sleep(Duration::from_millis(10));
        assert!(process.0.try_wait().unwrap().is_none(), "{command:?} stopped; see {SERVER_STDERR}");
        if TcpStream::connect(address).is_ok() {
            return process;
        }
    }
    panic!("{command:?} never listened");
}
