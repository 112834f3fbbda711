//! The charger's replies. A field that matters has no default: a missing one is an error.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use super::{Amps, Watts, link::Resource, schedule::Task};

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
    Cfg<Modbus> => "/modules/modbus?level=cfg",
    Stat<Mqtt> => "/modules/mqtt?level=stat",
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

/// The firmware writes a yes or no as `true` in one place and as `1` in another.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(flag) => Ok(flag),
        number if number == 0 || number == 1 => Ok(number == 1),
        _ => Err(D::Error::custom("a flag is neither true, false, 1 nor 0")),
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    pub model: String,
    pub serial: Word,
    pub fwv: String,
    pub max_power: Watts,
    pub ampacity: Amps,
    pub max_ampacity: Amps,
    pub limit_power: Watts,
    pub elements: Vec<Named>,
    #[serde(rename = "fwv_pot")]
    pub power_firmware: Option<String>,
    pub spl: Option<bool>,
    pub solar: Option<bool>,
}

impl Device {
    pub fn phases(&self) -> u32 {
        match &self.power_firmware {
            Some(version) if version.starts_with("3PH") => 3,
            Some(version) if version.starts_with("1PH") => 1,
            _ if self.max_power.0 > self.max_ampacity.0.saturating_mul(600) => 3,
            _ => 1,
        }
    }

    /// At the nominal 230 V, by which the charger itself reckons.
    pub fn power_at(&self, current: Amps) -> Watts {
        Watts(current.0.saturating_mul(230 * self.phases()))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    pub name: Word,
}

#[derive(Debug, Deserialize)]
pub struct LocalTime {
    pub localtime: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ElementLimits {
    pub min_power: Watts,
    pub limit_power: Watts,
}

#[derive(Debug, Deserialize)]
pub struct Connector {
    pub name: Word,
    pub stat: ConnectorState,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorState {
    pub state: i64,
    pub id_charge: i64,
    pub user: String,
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

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Power {
    pub home_power: f64,
    pub evse_power: f64,
    pub total_power: f64,
    /// In mA.
    pub total_current: Option<Value>,
    pub inst_power_by_phase: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Modulator {
    pub limit_power: Watts,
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
    #[serde(deserialize_with = "flag")]
    pub default_state: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spl {
    pub spl_mode: Role,
    pub spl_limit_power: Watts,
    pub spl_count: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8", rename_all = "lowercase")]
pub enum Role {
    Independent,
    Master,
    Slave,
}

impl TryFrom<u8> for Role {
    type Error = String;

    fn try_from(mode: u8) -> Result<Self, String> {
        [Self::Independent, Self::Master, Self::Slave]
            .get(usize::from(mode))
            .copied()
            .ok_or_else(|| format!("splMode is {mode}, not 0, 1 or 2"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Solar {
    #[serde(deserialize_with = "flag")]
    pub enabled: bool,
    pub priority: u8,
    pub max_fv_power: Option<Watts>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leds {
    pub leds_intensity: u8,
}

#[derive(Debug, Deserialize)]
pub struct Ocpp {
    pub cfg: OcppServer,
    pub stat: OcppLink,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OcppServer {
    pub server_url: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OcppLink {
    #[serde(deserialize_with = "flag")]
    pub ws_connected: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Modbus {
    #[serde(deserialize_with = "flag")]
    pub enabled: bool,
    pub addr: Option<u32>,
    pub baud: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Mqtt {
    pub flags: i64,
}
