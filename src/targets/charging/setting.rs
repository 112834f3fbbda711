//! The plain settings: how each is read, written, and shown to the policy and to people.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Amps, Charger, DeviceError, ReadOptions, Watts,
    link::{Cause, Resource},
    tools,
    wire::{self, Cfg, Element},
};
use crate::model::{Args, Request, Sighting, members};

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

pub type Schedulers = Vec<Element<wire::Scheduler>>;

impl Setting {
    /// The same setting, with the value that the charger has now.
    pub fn read(self, charger: &Charger, options: ReadOptions) -> Result<Self, DeviceError> {
        Ok(match self {
            Self::HomeLimit(_) => Self::HomeLimit(charger.get::<Cfg<wire::Modulator>>(options)?.cfg.limit_power),
            Self::GroupLimit(_) => Self::GroupLimit(charger.get::<Cfg<wire::GroupLimit>>(options)?.cfg.spl_limit_power),
            Self::Current(_) => Self::Current(charger.get::<wire::Device>(options)?.ampacity),
            Self::Solar { .. } => Self::of_solar(charger.get::<Cfg<wire::Solar>>(options)?.cfg),
            Self::Leds(_) => Self::Leds(charger.get::<Cfg<wire::Leds>>(options)?.cfg.leds_intensity),
            Self::Allowed(_) => Self::of_schedulers(&schedulers(charger, options)?),
        })
    }

    pub fn of_solar(solar: wire::Solar) -> Self {
        Self::Solar { enabled: solar.enabled, priority: solar.priority }
    }

    pub fn of_schedulers(schedulers: &Schedulers) -> Self {
        let all_are = |allowed| schedulers.iter().all(|scheduler| scheduler.data.cfg.default_state == Some(allowed));
        Self::Allowed([true, false].into_iter().find(|allowed| all_are(*allowed)))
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

    /// By the names of its tool's arguments.
    pub fn values(self) -> Args {
        members(match self {
            Self::HomeLimit(limit) | Self::GroupLimit(limit) => json!({"limitW": limit}),
            Self::Current(amps) => json!({"amps": amps}),
            Self::Solar { enabled, priority: Some(priority) } => json!({"enabled": enabled, "priority": priority}),
            Self::Solar { enabled, priority: None } => json!({"enabled": enabled}),
            Self::Leds(intensity) => json!({"intensity": intensity}),
            Self::Allowed(allowed) => json!({"allowed": allowed}),
        })
    }

    /// Whether this has every value that `wanted` names.
    pub fn shows(self, wanted: Self) -> bool {
        let values = self.values();
        wanted.values().iter().all(|(name, value)| values.get(name) == Some(value))
    }

    pub fn sightings(self, charger: &Charger) -> Vec<Sighting> {
        let sighting = |(setting, value)| Sighting { target: charger.name.clone(), setting, value };
        self.values().into_iter().map(sighting).collect()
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
                priority.map_or_else(|| switch.into(), |priority| format!("{switch} (priority {priority})"))
            }
            Self::Leds(intensity) => format!("{intensity}%"),
            Self::Allowed(Some(true)) => "allowed".into(),
            Self::Allowed(Some(false)) => "not allowed".into(),
            Self::Allowed(None) => "different on each connector".into(),
        }
    }

    /// The write that takes the charger from `before` to this. Flash wears, so it has only what changes.
    pub fn request(self, before: Self) -> Request {
        let (path, body) = match self {
            Self::HomeLimit(limit) => ("/modules/modulator", json!({"limitPower": limit})),
            Self::GroupLimit(limit) => ("/modules/spl", json!({"splLimitPower": limit})),
            Self::Current(amps) => ("/device?level=ampacity", json!({"ampacity": amps})),
            Self::Solar { .. } => {
                let unchanged = before.values();
                (
                    "/modules/solar",
                    self.values()
                        .into_iter()
                        .filter(|(name, value)| name == "enabled" || unchanged.get(name) != Some(value))
                        .collect(),
                )
            }
            Self::Leds(intensity) => ("/modules/hmi", json!({"ledsIntensity": intensity})),
            Self::Allowed(allowed) => (Schedulers::PATH, json!({"defaultState": u8::from(allowed == Some(true))})),
        };
        request("PUT", path, body)
    }
}

pub fn request(method: &str, path: &str, body: Value) -> Request {
    let headers = vec![("Content-Type".into(), "application/json; charset=utf-8".into())];
    Request { method: method.into(), path: path.into(), headers, body: Some(body), ..Request::default() }
}

/// An empty list would pass for "no windows".
pub fn schedulers(charger: &Charger, options: ReadOptions) -> Result<Schedulers, DeviceError> {
    let schedulers: Schedulers = charger.get(options)?;
    let is_sane = !schedulers.is_empty()
        && schedulers.len() <= 8
        && schedulers.iter().all(|scheduler| scheduler.data.cfg.tasks.len() <= 64);
    if is_sane {
        Ok(schedulers)
    } else {
        Err(charger.error(Schedulers::PATH, Cause::Shape("it lists no connector, or far too many tasks".into())))
    }
}

pub fn schedule_setting(connector: &wire::Word) -> String {
    format!("schedule.{connector}")
}

pub fn schedule_sightings(charger: &Charger, schedulers: &Schedulers) -> Vec<Sighting> {
    let schedules = schedulers.iter().map(|scheduler| Sighting {
        target: charger.name.clone(),
        setting: schedule_setting(&scheduler.name),
        value: json!(super::schedule::describe_stored(&scheduler.data.cfg.tasks)),
    });
    let is_known = schedulers.iter().all(|scheduler| scheduler.data.cfg.default_state.is_some());
    schedules.chain(if is_known { Setting::of_schedulers(schedulers).sightings(charger) } else { Vec::new() }).collect()
}
