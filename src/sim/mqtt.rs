//! The simulated charger as a client of a real broker.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use rumqttc::{Client, Event, Incoming, MqttOptions, Publish, QoS};
use serde_json::Value;

use super::{Simulator, State};

impl Simulator {
    /// Obeys start, stop and current commands for as long as the broker is there. Returns once it
    /// is subscribed.
    pub fn join_broker(&self, broker: SocketAddr) -> io::Result<()> {
        if !broker.ip().is_loopback() {
            return Err(io::Error::other(
                "a simulated charger joins only a broker on loopback",
            ));
        }
        let serial = self.state().serial.clone();
        let topics = format!(
            "XEO/VIARIS/0{}/set/0/{serial}/",
            serial.chars().skip(8).collect::<String>()
        );
        let (client, mut connection) = Client::new(
            MqttOptions::new(serial, broker.ip().to_string(), broker.port()),
            4,
        );
        client
            .subscribe(format!("{topics}#"), QoS::AtLeastOnce)
            .map_err(io::Error::other)?;
        let mut events =
            std::iter::from_fn(|| connection.recv_timeout(Duration::from_secs(5)).ok()?.ok());
        events
            .find(|event| matches!(event, Event::Incoming(Incoming::SubAck(_))))
            .ok_or_else(|| io::Error::other("the broker does not answer"))?;
        let (inner, clock) = (Arc::downgrade(&self.inner), self.clock.clone());
        std::thread::Builder::new().spawn(move || {
            let _stays_connected = client;
            for event in connection.iter().map_while(Result::ok) {
                if let (Event::Incoming(Incoming::Publish(command)), Some(inner)) =
                    (event, inner.upgrade())
                {
                    let mut inner = inner.lock();
                    inner.catch_up(&*clock);
                    inner
                        .state
                        .obey(command.topic.trim_start_matches(&topics), &command);
                }
            }
        })?;
        Ok(())
    }
}

impl State {
    fn obey(&mut self, resource: &str, command: &Publish) {
        let body: Value = serde_json::from_slice(&command.payload).unwrap_or(Value::Null);
        let number = |pointer| body.pointer(pointer).and_then(Value::as_u64);
        for connector in &mut self.connectors {
            if resource == format!("request/reqman/{}", connector.name)
                && number("/header/timestamp").is_some()
            {
                connector.car.commanded = number("/data/action").map(|action| action == 1);
                connector.car.is_paused = false;
            } else if resource == format!("value/{}", connector.name) {
                connector.car.session_milliamps = number("/data/stat/ampacitySmCh");
            }
        }
    }
}
