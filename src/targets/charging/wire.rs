//! The charger's replies. A needed field has no default, so a missing one is an error (invariant 7).
//! A field that no decision needs is optional, or is not named here at all (invariant 6).

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Amps, Watts,
    field::{Bound, Decode, measure, needed, optional},
    link::Resource,
    schedule::Task,
};
use crate::base::calendar::Timestamp;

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
    Vec<Connector> => "/modules/evsm/elements",
    Stat<Power> => "/modules/modulator?level=stat",
    Cfg<Modulator> => "/modules/modulator?level=cfg",
    History => "/modules/modulator/historic",
    Vec<Element<Scheduler>> => "/modules/scheduler/elements?level=cfg",
    Cfg<Spl> => "/modules/spl?level=cfg",
    Cfg<Solar> => "/modules/solar?level=cfg",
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

/// A serial number or a connector's name. These go into paths, topics and approval prompts,
/// so they may hold nothing that could mean something there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Word(String);

impl Word {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Word {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let word = text.trim();
        let is_plain =
            (1..=24).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-');
        if is_plain {
            Ok(Self(word.into()))
        } else {
            Err("a serial number or connector name is not 1 to 24 letters and digits")
        }
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// All of `/device` that a call needs if it has nothing to do with power.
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
    pub serial: Word,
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

    /// At the nominal 230 V, by which the charger itself reckons.
    pub fn power_at(&self, current: Amps) -> Watts {
        Watts(current.0.saturating_mul(230 * self.phases()))
    }

    /// What the hardware can give, whatever its settings are or were.
    pub fn most_power(&self) -> Option<Watts> {
        self.max_ampacity.filter(|most| *most >= self.ampacity).map(|most| self.power_at(most))
    }

    /// A charger that does not say is taken to give 32 A, as the known units do. The policy has the circuit's rating.
    pub fn most_current(&self) -> Amps {
        self.max_ampacity.filter(|most| *most >= self.ampacity).unwrap_or(self.ampacity.max(Amps(32)))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ElementName(Word);

impl Decode for ElementName {
    const EXPECTED: &'static str = "a connector";

    fn read(value: &Value) -> Option<Self> {
        Word::deserialize(value.get("name")?).ok().map(Self)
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
pub struct Connector {
    pub name: Word,
    pub stat: ConnectorState,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorState {
    #[serde(deserialize_with = "needed")]
    pub state: i64,
    #[serde(default, deserialize_with = "optional")]
    pub id_charge: Option<i64>,
    #[serde(default, deserialize_with = "optional")]
    pub user: Option<String>,
}

impl ConnectorState {
    /// The state's name and, where the name does not say it all, its meaning.
    pub fn describe(&self) -> (&'static str, Option<&'static str>) {
        match self.state {
            0 => ("standby", None),
            1 | 2 => ("free", None),
            3 | 4 => ("connected", None),
            5 => ("charging", None),
            6 => ("charging", Some("power limited")),
            7 => ("paused", None),
            8 => ("finished", None),
            9 => ("fault", Some("hardware fault")),
            10 => ("fault", Some("AC leakage fault")),
            11 => ("fault", Some("DC leakage fault")),
            12 => ("fault", Some("diode fault")),
            13 => ("fault", Some("protective-earth fault")),
            14 => ("on", None),
            30 => ("on", Some("without load")),
            31 => ("off", None),
            32 => ("inoperative", None),
            33 => ("selected", None),
            34 => ("reserved", None),
            35 => ("fault", Some("motor fault")),
            _ => ("unknown", None),
        }
    }
}

/// In W. The total is below zero while the house exports.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Power {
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

impl Power {
    /// `None` where the charger writes a negative number for "not known".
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
pub struct History {
    pub body: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheduler {
    pub tasks: Vec<Task>,
    /// A listing can do without it; a verdict cannot.
    #[serde(default, deserialize_with = "optional")]
    pub default_state: Option<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spl {
    #[serde(deserialize_with = "needed")]
    pub spl_mode: Role,
    /// It is in force only on a master, for which [`GroupLimit`] needs it.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Independent,
    Master,
    Slave,
}

impl Decode for Role {
    const EXPECTED: &'static str = "0, 1 or 2";

    fn read(value: &Value) -> Option<Self> {
        [Self::Independent, Self::Master, Self::Slave].get(u32::read(value)? as usize).copied()
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Solar {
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

/// A module that is only shown, so that each of its fields is optional.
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
