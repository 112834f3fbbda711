//! What a charger is doing now. It becomes JSON only when it leaves as a tool's result.

use serde::{Deserialize, Serialize};

use super::word::Word;
use crate::{
    base::{
        calendar::Timestamp,
        units::{Amps, Watts},
    },
    model::display_as_serialized,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChargerStatus {
    #[serde(rename = "charging", with = "one_or_several")]
    pub connectors: Vec<ConnectorStatus>,
    pub power: PowerFlow,
    pub limits: StatusLimits,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorStatus {
    pub connector: Word,
    pub state: ConnectorState,
    /// The make's own number for the state.
    pub code: i64,
    pub session_id: Option<i64>,
    pub user: Option<String>,
    /// When the state last changed, by the charger's clock.
    #[serde(skip)]
    pub since: Option<Timestamp>,
    /// What the state's name does not say, such as which fault it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meaning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConnectorState {
    Standby,
    Free,
    Connected,
    Charging,
    Paused,
    Finished,
    Fault,
    /// A plain socket that is switched on.
    On,
    Off,
    Inoperative,
    Selected,
    Reserved,
    Unknown,
}

display_as_serialized!(ConnectorState);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Charging,
    /// A paused session is still open, and goes on by itself unless it is stopped.
    Paused,
    Idle,
}

impl ConnectorState {
    /// `None` for a state in which no command is sent.
    pub fn activity(self) -> Option<Activity> {
        match self {
            Self::Charging | Self::On => Some(Activity::Charging),
            Self::Paused => Some(Activity::Paused),
            Self::Standby
            | Self::Free
            | Self::Connected
            | Self::Finished
            | Self::Off
            | Self::Selected
            | Self::Reserved => Some(Activity::Idle),
            Self::Fault | Self::Inoperative | Self::Unknown => None,
        }
    }

    /// False only where it is sure that no car is waiting for power.
    pub fn may_draw(self) -> bool {
        !matches!(
            self,
            Self::Free | Self::Standby | Self::Finished | Self::Off
        )
    }
}

impl ConnectorStatus {
    /// What is wrong, if it is in a fault.
    pub fn fault(&self) -> Option<&str> {
        if self.state == ConnectorState::Fault {
            Some(self.meaning.as_deref().unwrap_or("a fault"))
        } else {
            None
        }
    }
}

/// A figure that the charger does not know is `None`, and never 0 (invariant 7).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PowerFlow {
    pub home: Option<Watts>,
    pub car: Option<Watts>,
    /// It is below zero while the house exports.
    pub total: Option<i64>,
    pub unit: PowerUnit,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_current_by_phase_a: Option<[f64; 3]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grid_by_phase: Option<[f64; 3]>,
}

/// Tells an agent what the figures are in.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum PowerUnit {
    W,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusLimits {
    pub home_limit: Option<Watts>,
    pub charger_max: Option<Watts>,
    pub current_limit_a: Amps,
    /// How long ago these were read.
    pub age_seconds: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Serialises a single connector as an object, and several as a list.
mod one_or_several {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::ConnectorStatus;

    pub fn serialize<S: Serializer>(
        all: &[ConnectorStatus],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match all {
            [only] => only.serialize(serializer),
            _ => all.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<ConnectorStatus>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Connectors {
            One(ConnectorStatus),
            Several(Vec<ConnectorStatus>),
        }
        Ok(match Connectors::deserialize(deserializer)? {
            Connectors::One(only) => vec![only],
            Connectors::Several(all) => all,
        })
    }
}
