//! The plain settings: how each is shown to the policy, to the log and to people.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    schedule::describe_stored,
    snapshot::{Schedule, SolarMode},
    tools,
    word::Word,
};
use crate::{
    base::units::{Amps, Watts},
    model::{Args, DeviceId, Sighting, members},
};

/// A setting with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Setting {
    HomeLimit(Watts),
    /// The household limit of a whole SPL group, on its master.
    GroupLimit(Watts),
    Current(Amps),
    Solar {
        enabled: bool,
        /// `None` if the charger does not show one.
        priority: Option<u8>,
    },
    Leds(u8),
    /// `None` where the connectors disagree.
    Allowed(Option<bool>),
}

impl From<SolarMode> for Setting {
    fn from(SolarMode { enabled, priority }: SolarMode) -> Self {
        Self::Solar { enabled, priority }
    }
}

impl Setting {
    pub fn allowed_in<'a>(schedules: impl Iterator<Item = &'a Schedule> + Clone) -> Self {
        let all_are = |allowed: &bool| {
            schedules
                .clone()
                .all(|schedule| schedule.allowed_outside == Some(*allowed))
        };
        Self::Allowed([true, false].into_iter().find(all_are))
    }

    /// The reads that show it.
    pub fn shown_by(self) -> &'static [&'static str] {
        match self {
            Self::HomeLimit(_) | Self::GroupLimit(_) | Self::Current(_) => {
                &[tools::GET_CONFIGURATION, tools::GET_STATUS]
            }
            Self::Solar { .. } | Self::Leds(_) | Self::Allowed(_) => &[tools::GET_CONFIGURATION],
        }
    }

    pub fn tool(self) -> &'static str {
        match self {
            Self::HomeLimit(_) | Self::GroupLimit(_) => tools::SET_HOME_LIMIT,
            Self::Current(_) => tools::SET_CURRENT,
            Self::Solar { .. } => tools::SET_SOLAR,
            Self::Leds(_) => tools::SET_LEDS,
            Self::Allowed(_) => tools::SET_ALLOWED,
        }
    }

    /// The setting's values, under the names of its tool's arguments.
    pub fn values(self) -> Args {
        members(match self {
            Self::HomeLimit(limit) | Self::GroupLimit(limit) => json!({"limitW": limit}),
            Self::Current(amps) => json!({"amps": amps}),
            Self::Solar {
                enabled,
                priority: Some(priority),
            } => json!({"enabled": enabled, "priority": priority}),
            Self::Solar {
                enabled,
                priority: None,
            } => json!({"enabled": enabled}),
            Self::Leds(intensity) => json!({"intensity": intensity}),
            Self::Allowed(allowed) => json!({"allowed": allowed}),
        })
    }

    /// Whether this has every value that `wanted` names.
    pub fn shows(self, wanted: Self) -> bool {
        let values = self.values();
        wanted
            .values()
            .iter()
            .all(|(name, value)| values.get(name) == Some(value))
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::HomeLimit(_) => "household limit",
            Self::GroupLimit(_) => "household limit of the SPL group",
            Self::Current(_) => "charger current",
            Self::Solar { .. } => "solar charging",
            Self::Leds(_) => "LED brightness",
            Self::Allowed(_) => "charging outside the windows",
        }
    }

    pub fn display(self) -> String {
        match self {
            Self::HomeLimit(limit) | Self::GroupLimit(limit) => limit.to_string(),
            Self::Current(amps) => amps.to_string(),
            Self::Solar { enabled, priority } => {
                let switch = if enabled { "on" } else { "off" };
                priority.map_or_else(
                    || switch.into(),
                    |priority| format!("{switch} (priority {priority})"),
                )
            }
            Self::Leds(intensity) => format!("{intensity}%"),
            Self::Allowed(Some(true)) => "allowed".into(),
            Self::Allowed(Some(false)) => "not allowed".into(),
            Self::Allowed(None) => "different on each connector".into(),
        }
    }
}

/// The name under which the log keeps a connector's schedule.
pub fn schedule_setting(connector: &Word) -> String {
    format!("schedule.{connector}")
}

/// The connector whose schedule the log keeps under this name, if it is a schedule's.
pub fn connector_of(setting: &str) -> Option<Word> {
    Word::try_from(setting.strip_prefix("schedule.")?.to_owned()).ok()
}

/// What a read has shown of the settings whose outside changes the log records.
#[derive(Default)]
pub struct Guarded {
    pub settings: Vec<Setting>,
    pub schedules: Vec<Schedule>,
}

impl Guarded {
    pub fn sightings(mut self, charger: &str, serial: Option<&Word>) -> Vec<Sighting> {
        if !self.schedules.is_empty()
            && self
                .schedules
                .iter()
                .all(|schedule| schedule.allowed_outside.is_some())
        {
            self.settings
                .push(Setting::allowed_in(self.schedules.iter()));
        }
        let schedules = self.schedules.iter().map(|each| {
            (
                schedule_setting(&each.connector),
                json!(describe_stored(&each.tasks)),
            )
        });
        let sighting = |(setting, value)| Sighting {
            target: charger.into(),
            device: serial.map(DeviceId::from),
            setting,
            value,
        };
        self.settings
            .iter()
            .flat_map(|setting| setting.values())
            .chain(schedules)
            .map(sighting)
            .collect()
    }
}
