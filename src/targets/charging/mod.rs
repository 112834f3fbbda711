//! EV chargers of any make. A make's own folder only translates, behind [`Driver`].
//!
//! A write goes from [`planner`], which reads the charger and turns the call into edits, to
//! [`plan`], which asks the driver for its stages and derives all that is judged from them.
//! [`guard`] compares the [`forecast`] of each stage with the one before the change.

mod bounds;
mod cheapest;
mod checkup;
mod choices;
mod clock;
mod conditions;
mod cost;
mod day;
mod delivered;
mod dial;
mod difference;
mod driver;
mod effects;
pub mod energy;
mod expect;
mod forecast;
mod guard;
mod headroom;
mod history;
mod house;
mod household;
mod layout;
pub mod ledger;
mod listing;
mod offering;
mod options;
mod outlook;
mod past;
mod plan;
mod planner;
mod proposal;
mod provider;
mod quarters;
mod read;
mod schedule;
mod schedule_edit;
mod setting;
mod snapshot;
mod status;
mod summary;
mod supply;
mod terms;
pub mod tools;
mod undo;
pub mod viaris;
mod week;
mod word;
mod words;
mod worst_case;
mod zone;

pub use checkup::{finding_advice, try_out};
pub use dial::Dial;
pub use driver::{Charger, DeviceError, Driver};
pub use house::{ChargerAddress, House, check_distinct, parse_chargers};
pub use household::Household;
pub use listing::{ListedWindow, ScheduleListing};
pub use options::{Rank, ReadOptions};
pub use outlook::{ConnectorOutlook, Outlook};
pub use read::{ReadError, Reader, SurveyPart};
pub use status::{ChargerStatus, ConnectorState, ConnectorStatus};
pub use summary::{Coverage, Summary};
pub use week::Week;

use crate::{
    base::{
        error::InputError,
        text::{list, quote, same_name, suggestion},
    },
    gate::PlanError,
    policy::Preset,
    wire::mqtt::Broker,
};

/// The policy that `init` fits to a house.
pub const HOUSEHOLD: Preset = Preset {
    name: "household",
    text: include_str!("../../../policy/household.toml"),
};

/// All of a household's chargers. They share one lock for writes, because they share a supply.
pub struct Fleet {
    chargers: Vec<Charger>,
    household: Household,
    /// The MQTT broker, without which no session can be started, stopped or limited.
    broker: Option<Broker>,
    /// What an owner is told of how to add a charger, and of how to find one on the network.
    advice: SetupAdvice,
    tools: tools::ChargerTools,
}

#[derive(Clone, Copy)]
pub struct SetupAdvice {
    pub variable: &'static str,
    pub mac_prefixes: &'static str,
}

impl Fleet {
    pub fn new(
        chargers: Vec<Charger>,
        household: Household,
        broker: Option<Broker>,
        advice: SetupAdvice,
    ) -> Self {
        Self {
            chargers,
            household,
            broker,
            advice,
            tools: tools::ChargerTools::default(),
        }
    }

    pub fn chargers(&self) -> &[Charger] {
        &self.chargers
    }

    pub fn household(&self) -> &Household {
        &self.household
    }

    pub fn names(&self) -> Vec<String> {
        self.chargers
            .iter()
            .map(|charger| charger.name.clone())
            .collect()
    }

    /// The named charger, or all of them.
    pub fn select(&self, name: Option<&str>) -> Result<Vec<&Charger>, InputError> {
        if self.chargers.is_empty() {
            return Err(format!(
                "No charger is set up. The owner can run `interlock init`, or set {}.",
                self.advice.variable
            )
            .into());
        }
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else {
            return Ok(self.chargers.iter().collect());
        };
        match self
            .chargers
            .iter()
            .find(|charger| same_name(name, &charger.name))
        {
            Some(charger) => Ok(vec![charger]),
            None => {
                let hint = suggestion(
                    name,
                    self.chargers.iter().map(|charger| charger.name.as_str()),
                );
                Err(format!(
                    "There is no charger called {}, only {}{hint}",
                    quote(name),
                    list(self.names())
                )
                .into())
            }
        }
    }

    /// The one charger that a write is for. With several chargers it must be named, since a write
    /// never guesses.
    fn the_one(&self, name: Option<&str>) -> Result<&Charger, PlanError> {
        match self
            .select(name)
            .map_err(|error| PlanError::Elsewhere(error.to_string()))?
            .as_slice()
        {
            [only] => Ok(only),
            _ => Err(PlanError::Elsewhere(format!(
                "There are several chargers, so `charger` must name one: {}.",
                list(self.names())
            ))),
        }
    }
}
