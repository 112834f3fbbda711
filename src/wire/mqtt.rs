//! Publishing one command to the owner's broker: not retained, not queued, and never sent again.

use std::{path::PathBuf, time::Duration};

use rumqttc::{Client, ConnectionError, Event, Incoming, MqttOptions, Outgoing, QoS};
use serde::Deserialize;

use crate::{
    base::{
        address::Address, calendar::Deadline, environment::variable, error::TargetError, home::Home,
    },
    gate::{Permit, Sent},
};

const PATIENCE: Duration = Duration::from_secs(5);

/// The `[mqtt]` table of config.toml.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Broker {
    broker: BrokerAddress,
    username: Option<String>,
    password_file: Option<PathBuf>,
    password_env: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct BrokerAddress(Address);

impl TryFrom<String> for BrokerAddress {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = |address: &Address| {
            address.is_bare() && matches!(address.scheme.as_deref(), None | Some("mqtt" | "tcp"))
        };
        Address::parse(&text)
            .filter(is_plain)
            .map(Self)
            .ok_or("`broker` must be a host or host:port; the charger speaks no TLS")
    }
}

impl std::fmt::Debug for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(crate::base::redact::MARK)
    }
}

impl Broker {
    pub fn in_home(self, home: &Home) -> Self {
        Self {
            password_file: self.password_file.map(|file| home.folder().join(file)),
            ..self
        }
    }

    fn connect(&self, deadline: Deadline) -> Result<(Client, rumqttc::Connection), TargetError> {
        let id = format!(
            "interlock-{}",
            hex::encode(crate::base::secret::random::<6>().map_err(|error| error.to_string())?)
        );
        let mut options =
            MqttOptions::new(id, &self.broker.0.host, self.broker.0.port.unwrap_or(1883));
        let password = match (&self.password_file, &self.password_env) {
            (Some(file), _) => std::fs::read_to_string(file)
                .map_err(|error| format!("`password_file` cannot be read: {}", error.kind()))?
                .trim_end_matches(['\r', '\n'])
                .into(),
            (_, Some(name)) => variable(name)
                .map_err(|error| error.to_string())?
                .ok_or("the variable that `password_env` names is not set")?,
            _ => String::new(),
        };
        if let Some(username) = &self.username {
            options.set_credentials(username, password);
        }
        let (client, mut connection) = Client::new(options, 4);
        match connection.recv_timeout(deadline.left().min(PATIENCE)) {
            Ok(Ok(Event::Incoming(Incoming::ConnAck(_)))) => Ok((client, connection)),
            Ok(Err(ConnectionError::ConnectionRefused(code))) => {
                Err(format!("it refused the login ({code:?})").into())
            }
            Ok(Err(ConnectionError::Io(error))) => Err(error.kind().to_string().into()),
            _ => Err("it did not answer as a broker does".into()),
        }
    }

    /// Connects and logs in without publishing, for `doctor`.
    pub fn check(&self) -> Result<(), TargetError> {
        self.connect(Deadline::for_call()).map(drop)
    }

    /// Publishes the permitted command at QoS 0. At a higher QoS, the broker could queue the
    /// command for an offline charger and deliver it much later.
    pub fn publish(&self, permit: Permit, deadline: Deadline) -> Sent {
        let (client, mut connection) = match self.connect(deadline) {
            Ok(connected) => connected,
            Err(why) => {
                return Sent::NotSent(format!(
                    "The MQTT broker could not be reached: {why}. Check [mqtt] in config.toml."
                ));
            }
        };
        let request = permit.request();
        let payload = request
            .body
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        if client
            .try_publish(&request.path, QoS::AtMostOnce, false, payload)
            .and_then(|()| client.try_disconnect())
            .is_err()
        {
            return Sent::NotSent("The command could not be made into an MQTT message.".into());
        }
        // Polling after an error would make the client reconnect, so polling stops at the first
        // error.
        let mut events = std::iter::from_fn(|| {
            connection
                .recv_timeout(deadline.left().min(PATIENCE))
                .ok()?
                .ok()
        });
        match events.find(|event| *event == Event::Outgoing(Outgoing::Disconnect)) {
            Some(_) => Sent::Accepted(None),
            None => Sent::InDoubt(
                "The connection to the MQTT broker broke while the command was being sent.".into(),
            ),
        }
    }
}
