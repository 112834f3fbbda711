//! Orbis Viaris chargers, through their local HTTP interface.

mod checkup;
mod configuration;
mod context;
pub mod energy;
mod field;
mod headroom;
mod history;
pub mod ledger;
mod link;
mod plan;
mod plan_charging;
mod plan_clock;
mod plan_schedule;
mod plan_session;
mod quarters;
mod queue;
mod read;
mod record;
mod schedule;
mod send;
mod setting;
mod snapshot;
mod summary;
mod supply;
mod sure_charge;
pub mod tools;
mod units;
pub mod watch;
mod wire;
mod zone;

pub use checkup::{Checkup, Dial, Health};
pub use context::Context;
pub use link::{Charger, DeviceError, ReadOptions};
pub use plan_clock::{LARGE_CORRECTION_SECONDS, NOTICEABLE_DRIFT_SECONDS};
pub use queue::Rank;
pub use read::Reading;
pub use summary::Summary;
pub use units::{Amps, Watts};
pub use zone::ChargerZone;

use std::sync::Arc;

use crate::{
    app::config::{Config, House},
    base::{
        calendar::{Clock, Deadline, Zone},
        home::Home,
        text::{list, quote, same_name, suggestion},
    },
    gate::{Look, Permit, PlanError, Planned, Sent, SentAt, Target},
    model::{Call, Step},
    wire::mqtt::Broker,
};
use energy::{SolarSurplus, Tariff};
use ledger::Ledger;

pub const STATE_VALUES: [&str; 3] = [sure_charge::DAILY, sure_charge::NIGHT, supply::SITE_TOTAL];

/// All of a household's chargers. They share a supply, and so they share a lock.
pub struct Fleet {
    chargers: Vec<Charger>,
    home: Home,
    house: House,
    zone: Zone,
    clock: Arc<dyn Clock>,
    tariffs: Vec<Tariff>,
    solar: Option<SolarSurplus>,
    ledger: Ledger,
    pub(crate) broker: Option<Broker>,
}

impl Fleet {
    pub fn new(config: &Config, home: &Home, zone: Zone, clock: Arc<dyn Clock>) -> Result<Self, String> {
        let chargers =
            config.chargers.iter().map(|(name, address)| Charger::new(name, address, clock.clone())).collect();
        let (tariffs, broker) = (config.tariffs()?, config.mqtt.clone().map(|broker| broker.in_home(home)));
        Ok(Self {
            chargers,
            home: home.clone(),
            house: config.house,
            zone,
            clock,
            tariffs,
            solar: config.solar,
            ledger: Ledger::at(home.history()),
            broker,
        })
    }

    pub fn chargers(&self) -> &[Charger] {
        &self.chargers
    }

    pub fn names(&self) -> Vec<String> {
        self.chargers.iter().map(|charger| charger.name.clone()).collect()
    }

    /// The named charger, or all of them.
    fn select(&self, name: Option<&str>) -> Result<Vec<&Charger>, String> {
        let name = name.filter(|name| !name.trim().is_empty());
        let chosen: Vec<&Charger> =
            self.chargers.iter().filter(|charger| name.is_none_or(|name| same_name(name, &charger.name))).collect();
        match name {
            _ if self.chargers.is_empty() => {
                Err("No charger is set up. The owner can run `interlock init`, or set VIARIS_CHARGERS.".into())
            }
            Some(name) if chosen.is_empty() => {
                let hint = suggestion(name, self.chargers.iter().map(|charger| charger.name.as_str()));
                Err(format!("There is no charger called {}, only {}{hint}", quote(name), list(self.names())))
            }
            _ => Ok(chosen),
        }
    }

    /// A write never guesses which charger is meant.
    fn the_one(&self, name: Option<&str>) -> Result<&Charger, PlanError> {
        match self.select(name).map_err(PlanError::Elsewhere)?.as_slice() {
            [only] => Ok(only),
            _ => Err(PlanError::Elsewhere(format!(
                "There are several chargers, so `charger` must name one: {}.",
                list(self.names())
            ))),
        }
    }
}

/// Asks several chargers at the same time, since each takes about a second.
fn at_once<'a, T: Send>(chargers: &[&'a Charger], ask: impl Fn(&'a Charger) -> T + Sync) -> Vec<T> {
    match chargers {
        [only] => vec![ask(only)],
        _ => std::thread::scope(|scope| {
            let threads: Vec<_> = chargers
                .iter()
                .map(|charger| std::thread::Builder::new().spawn_scoped(scope, || ask(charger)))
                .collect();
            // Where no thread could be had, the question is asked on this one.
            let answers = threads.into_iter().map(|thread| thread.ok().and_then(|thread| thread.join().ok()));
            answers.zip(chargers).map(|(answer, charger)| answer.unwrap_or_else(|| ask(charger))).collect()
        }),
    }
}

impl Target for Fleet {
    fn lock_name(&self) -> &str {
        "chargers"
    }

    fn plan(&self, call: &Call, deadline: Deadline) -> Result<Planned, PlanError> {
        self.plan_call(call, ReadOptions::writing(deadline))
    }

    fn plan_from_memory(&self, call: &Call) -> Option<Planned> {
        self.plan_call(call, ReadOptions::from_memory()).ok()
    }

    fn send(&self, permit: Permit, _: &Step, deadline: Deadline) -> Sent {
        match (
            self.the_one(Some(permit.target())),
            self.broker.as_ref().filter(|_| permit.request().method == plan_session::PUBLISH),
        ) {
            (Ok(_), Some(broker)) => broker.publish(permit, deadline),
            (Ok(charger), None) => send::send(charger, permit, deadline),
            (Err(error), _) => Sent::NotSent(error.to_string()),
        }
    }

    fn check(&self, target: &str, step: &Step, sent: &SentAt, deadline: Deadline) -> Result<Look, String> {
        let charger = self.the_one(Some(target)).map_err(|error| error.to_string())?;
        self.check_step(charger, step, sent, ReadOptions::writing(deadline))
    }
}
