//! Orbis Viaris chargers, through their local HTTP interface and, for sessions, the owner's MQTT
//! broker.

mod configuration;
mod field;
mod history;
mod link;
mod prediction;
mod queue;
mod reads;
mod record;
mod refusal;
mod replies;
mod requests;
mod task;

use std::sync::Arc;

use super::{
    Charger, ChargerAddress, ConnectorStatus, DeviceError, Driver, ReadOptions,
    driver::{Edit, Ring, SectionReading, Stage},
    setting::Setting,
    snapshot::{ClockReading, ConnectorSettings, Schedule, Snapshot, SolarMode, Unit, ZoneRule},
    status::PowerFlow,
    tools::Section,
    word::Word,
};
use crate::{
    base::{
        calendar::{Clock, Deadline, Zone},
        error::InputError,
        name::Name,
    },
    gate::{Permit, Sent},
    model::Args,
    wire::mqtt::Broker,
};
use link::Link;
use replies::Identity;

/// The environment variable that lists the chargers, in place of those in config.toml.
pub const CHARGERS_VARIABLE: &str = "VIARIS_CHARGERS";
/// How the MAC addresses of the known units begin.
pub const MAC_PREFIXES: &str = "E8:9F:6D or EC:64:C9";

pub struct Viaris {
    link: Link,
    broker: Option<Broker>,
}

impl Viaris {
    pub fn charger(
        name: &Name,
        address: &ChargerAddress,
        broker: Option<Broker>,
        clock: Arc<dyn Clock>,
    ) -> Charger {
        Charger {
            name: name.to_string(),
            driver: Box::new(Self {
                link: Link::new(name, address, clock),
                broker,
            }),
        }
    }
}

impl Driver for Viaris {
    fn serial(&self, options: ReadOptions) -> Result<Word, DeviceError> {
        Ok(self.link.get::<Identity>(options)?.serial)
    }

    fn unit(&self, options: ReadOptions) -> Result<Unit, DeviceError> {
        Ok(reads::unit(&self.link, options)?)
    }

    fn solar(&self, options: ReadOptions) -> Result<Option<SolarMode>, DeviceError> {
        Ok(reads::solar(&self.link, options)?)
    }

    fn schedules(&self, options: ReadOptions) -> Result<Vec<Schedule>, DeviceError> {
        Ok(reads::schedules(&self.link, options)?)
    }

    fn connector_settings(
        &self,
        options: ReadOptions,
    ) -> Result<Vec<ConnectorSettings>, DeviceError> {
        Ok(reads::connector_settings(&self.link, options)?)
    }

    fn connectors(&self, options: ReadOptions) -> Result<Vec<ConnectorStatus>, DeviceError> {
        Ok(reads::connectors(&self.link, options)?)
    }

    fn power(&self, options: ReadOptions) -> Result<PowerFlow, DeviceError> {
        Ok(reads::power(&self.link, options)?)
    }

    fn clock(&self, options: ReadOptions) -> Result<ClockReading, DeviceError> {
        Ok(reads::clock(&self.link, options)?)
    }

    fn zone_rule(&self, options: ReadOptions) -> Result<Option<ZoneRule>, DeviceError> {
        Ok(reads::zone_rule(&self.link, options)?)
    }

    fn setting(&self, like: Setting, options: ReadOptions) -> Result<(Setting, Args), DeviceError> {
        Ok(reads::setting(&self.link, like, options)?)
    }

    fn history(&self, options: ReadOptions) -> Result<Ring, DeviceError> {
        Ok(history::ring(&self.link, options)?)
    }

    fn is_scheduler(&self, source: &str) -> bool {
        source == "schedman"
    }

    fn section(
        &self,
        section: Section,
        zone: Zone,
        options: ReadOptions,
    ) -> Result<SectionReading, DeviceError> {
        configuration::section(&self.link, section, zone, options)
    }

    fn record(&self, options: ReadOptions) -> Args {
        record::record(&self.link, options)
    }

    fn stages(&self, before: &Snapshot, edit: &Edit) -> Result<Vec<Stage>, InputError> {
        let request = requests::request_for(edit, before)?;
        let after = prediction::after(before, &request)
            .ok_or("What this would do to the charger cannot be worked out, so it is not sent.")?;
        Ok(vec![Stage { request, after }])
    }

    fn send(&self, permit: Permit, deadline: Deadline) -> Sent {
        match &self.broker {
            _ if permit.request().method != requests::PUBLISH => {
                refusal::delivery(&self.link, self.link.send(permit, deadline))
            }
            Some(broker) => broker.publish(permit, deadline),
            None => Sent::NotSent("No MQTT broker is set up here.".into()),
        }
    }
}
