//! The charger's replies. A needed field has no default, so a missing one is an error (invariant
//! 7). A field that no decision needs is optional, or is not named here at all (invariant 6).

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    field::{Bound, Decode, measure, needed, optional},
    link::Resource,
};
use crate::{
    base::{
        calendar::Timestamp,
        units::{Amps, Watts},
    },
    targets::charging::{
        ConnectorState,
        schedule::Task,
        snapshot::{Role, power_at},
        word::Word,
    },
};

macro_rules! resources {
    ($($type:ty => $path:literal),* $(,)?) => {
        $(impl Resource for $type {
            const PATH: &'static str = $path;
        })*

        pub const PATHS: &[&str] = &[$($path),*];
    };
}

resources! {
    Device => "/device",
    LocalTime => "/device/localtime",
    Vec<Element<ElementLimits>> => "/elements?level=cfg",
    Vec<Evsm> => "/modules/evsm/elements",
    Stat<ModulatorState> => "/modules/modulator?level=stat",
    Cfg<Modulator> => "/modules/modulator?level=cfg",
    Historic => "/modules/modulator/historic",
    Vec<Element<Scheduler>> => "/modules/scheduler/elements?level=cfg",
    Cfg<Spl> => "/modules/spl?level=cfg",
    Cfg<SolarModule> => "/modules/solar?level=cfg",
    Cfg<Leds> => "/modules/hmi?level=cfg",
    Ocpp => "/modules/ocpp?level=all",
    Modbus => "/modules/modbus?level=cfg",
    Mqtt => "/modules/mqtt?level=stat",
}

pub const ZONE_PATH: &str = "/modules/astcal?level=clock";

#[derive(Clone, Debug, Deserialize)]
pub struct Cfg<T> {
    pub cfg: T,
}

#[derive(Debug, Deserialize)]
pub struct Stat<T> {
    pub stat: T,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Element<T> {
    pub name: Word,
    pub data: Cfg<T>,
}

/// The serial number in `/device`. It is parsed apart from [`Device`], so that a bad serial number
/// does not fail the other fields, nor the reverse.
#[derive(Debug, Deserialize)]
pub struct Identity {
    pub serial: Word,
}

impl Resource for Identity {
    const PATH: &'static str = Device::PATH;
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    #[serde(default, deserialize_with = "optional")]
    pub serial: Option<Word>,
    #[serde(deserialize_with = "needed")]
    pub max_power: Bound,
    #[serde(deserialize_with = "needed")]
    pub ampacity: Amps,
    #[serde(deserialize_with = "needed")]
    pub limit_power: Watts,
    #[serde(default, deserialize_with = "optional")]
    pub max_ampacity: Option<Amps>,
    #[serde(default, deserialize_with = "optional")]
    pub model: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    pub fwv: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    pub elements: Option<Vec<ElementName>>,
    #[serde(default, deserialize_with = "optional", rename = "fwv_pot")]
    power_firmware: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    pub spl: Option<bool>,
    #[serde(default, deserialize_with = "optional")]
    pub solar: Option<bool>,
}

impl Device {
    pub fn phases(&self) -> u32 {
        match &self.power_firmware {
            Some(version) if version.starts_with("3PH") => 3,
            Some(version) if version.starts_with("1PH") => 1,
            _ if self.max_power.0 > Some(Watts(self.most_current().0.max(32) * 300)) => 3,
            _ => 1,
        }
    }

    /// What the hardware can give, whatever its settings are or were.
    pub fn most_power(&self) -> Option<Watts> {
        self.max_ampacity
            .filter(|most| *most >= self.ampacity)
            .map(|most| power_at(most, self.phases()))
    }

    /// The highest current that can be set. If the charger does not say, 32 A is assumed, as on the
    /// known units; the circuit's own rating is a matter for the policy.
    pub fn most_current(&self) -> Amps {
        self.max_ampacity
            .filter(|most| *most >= self.ampacity)
            .unwrap_or(self.ampacity.max(Amps(32)))
    }
}

impl Decode for Word {
    const EXPECTED: &'static str = "1 to 24 letters and digits";

    fn read(value: &Value) -> Option<Self> {
        Self::deserialize(value).ok()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ElementName(Word);

impl Decode for ElementName {
    const EXPECTED: &'static str = "a connector";

    fn read(value: &Value) -> Option<Self> {
        Word::read(value.get("name")?).map(Self)
    }
}

#[derive(Debug, Deserialize)]
pub struct LocalTime {
    /// In spite of its name, this is UTC.
    #[serde(deserialize_with = "needed")]
    pub localtime: Timestamp,
}

impl Decode for Timestamp {
    const EXPECTED: &'static str = "a number of seconds since 1970";

    fn read(value: &Value) -> Option<Self> {
        measure(value, u32::MAX.into()).map(|seconds| Self::from_seconds(seconds.into()))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ElementLimits {
    #[serde(deserialize_with = "needed")]
    pub min_power: Bound,
    #[serde(deserialize_with = "needed")]
    pub limit_power: Bound,
}

#[derive(Debug, Deserialize)]
pub struct Evsm {
    pub name: Word,
    pub stat: EvsmState,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EvsmState {
    #[serde(deserialize_with = "needed")]
    pub state: i64,
    #[serde(default, deserialize_with = "optional")]
    pub id_charge: Option<i64>,
    /// The time of the last event, and not the charger's clock.
    #[serde(default, deserialize_with = "optional")]
    pub localtime: Option<Timestamp>,
    #[serde(default, deserialize_with = "optional")]
    pub user: Option<String>,
}

impl EvsmState {
    /// The state's name and, where the name does not say it all, its meaning.
    pub fn describe(&self) -> (ConnectorState, Option<&'static str>) {
        match self.state {
            0 => (ConnectorState::Standby, None),
            1 | 2 => (ConnectorState::Free, None),
            3 | 4 => (ConnectorState::Connected, None),
            5 => (ConnectorState::Charging, None),
            6 => (ConnectorState::Charging, Some("power limited")),
            7 => (ConnectorState::Paused, None),
            8 => (ConnectorState::Finished, None),
            9 => (ConnectorState::Fault, Some("hardware fault")),
            10 => (ConnectorState::Fault, Some("AC leakage fault")),
            11 => (ConnectorState::Fault, Some("DC leakage fault")),
            12 => (ConnectorState::Fault, Some("diode fault")),
            13 => (ConnectorState::Fault, Some("protective-earth fault")),
            14 => (ConnectorState::On, None),
            30 => (ConnectorState::On, Some("without load")),
            31 => (ConnectorState::Off, None),
            32 => (ConnectorState::Inoperative, None),
            33 => (ConnectorState::Selected, None),
            34 => (ConnectorState::Reserved, None),
            35 => (ConnectorState::Fault, Some("motor fault")),
            _ => (ConnectorState::Unknown, None),
        }
    }
}

/// The live power figures, in watts. The total is below zero while the house exports.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModulatorState {
    #[serde(default, deserialize_with = "optional")]
    pub home_power: Option<Watts>,
    #[serde(deserialize_with = "needed")]
    evse_power: f64,
    #[serde(default, deserialize_with = "optional")]
    pub total_power: Option<f64>,
    /// In mA.
    #[serde(default, deserialize_with = "optional")]
    pub total_current: Option<Vec<f64>>,
    #[serde(default, deserialize_with = "optional")]
    pub inst_power_by_phase: Option<Vec<f64>>,
}

impl ModulatorState {
    /// The car's power. `None` if the charger gives a negative number, which means "not known".
    pub fn car(&self) -> Option<Watts> {
        Watts::read(&self.evse_power.into())
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Modulator {
    #[serde(deserialize_with = "needed")]
    pub limit_power: Watts,
    #[serde(default, deserialize_with = "optional")]
    pub limit_power_by_phase: Option<Vec<Watts>>,
}

#[derive(Debug, Deserialize)]
pub struct Historic {
    pub body: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheduler {
    pub tasks: Vec<Task>,
    /// Whether the car may charge outside the windows. It is optional so that a listing works
    /// without it; planning a write requires it.
    #[serde(default, deserialize_with = "optional")]
    pub default_state: Option<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spl {
    #[serde(deserialize_with = "needed")]
    pub spl_mode: Role,
    /// The group's limit. It is optional here because it is in force only on a master, where it is
    /// read as [`GroupLimit`].
    #[serde(default, deserialize_with = "optional")]
    pub spl_limit_power: Option<Watts>,
    #[serde(default, deserialize_with = "optional")]
    pub spl_count: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupLimit {
    #[serde(deserialize_with = "needed")]
    pub spl_limit_power: Watts,
}

impl Resource for Cfg<GroupLimit> {
    const PATH: &'static str = Cfg::<Spl>::PATH;
}

impl Decode for Role {
    const EXPECTED: &'static str = "0, 1 or 2";

    fn read(value: &Value) -> Option<Self> {
        [Self::Independent, Self::Master, Self::Slave]
            .get(u32::read(value)? as usize)
            .copied()
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SolarModule {
    #[serde(deserialize_with = "needed")]
    pub enabled: bool,
    #[serde(default, deserialize_with = "optional")]
    pub priority: Option<u8>,
    #[serde(default, deserialize_with = "optional")]
    pub max_fv_power: Option<Watts>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leds {
    #[serde(deserialize_with = "needed")]
    pub leds_intensity: u8,
}

/// A module that is only displayed. No decision depends on it, so every field is optional.
#[derive(Debug, Deserialize)]
pub struct Module {
    #[serde(default, deserialize_with = "optional")]
    cfg: Option<Value>,
    #[serde(default, deserialize_with = "optional")]
    stat: Option<Value>,
}

impl Module {
    pub fn setting<T: Decode>(&self, name: &str) -> Option<T> {
        T::read(self.cfg.as_ref()?.get(name)?)
    }

    pub fn state<T: Decode>(&self, name: &str) -> Option<T> {
        T::read(self.stat.as_ref()?.get(name)?)
    }
}

#[derive(Debug, Deserialize)]
pub struct Ocpp(pub Module);

#[derive(Debug, Deserialize)]
pub struct Modbus(pub Module);

#[derive(Debug, Deserialize)]
pub struct Mqtt(pub Module);
