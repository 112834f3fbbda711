//! The numeric settings that an agent can change, and how far the policy lets it move them.

use serde_json::Value;

use super::{Charger, DeviceError, ReadOptions, setting::Setting, tools};
use crate::{base::units::Amps, model::Operation, policy::Policy};

#[derive(Clone)]
pub struct Dial {
    pub tool: &'static str,
    pub argument: &'static str,
    pub label: &'static str,
    pub unit: &'static str,
    /// What the device itself allows.
    pub bounds: (f64, f64),
    pub current: Option<f64>,
}

impl Dial {
    pub fn all() -> [Self; 3] {
        let dial = |tool, argument, label, unit, bounds| Self {
            tool,
            argument,
            label,
            unit,
            bounds,
            current: None,
        };
        [
            dial(
                tools::SET_HOME_LIMIT,
                "limitW",
                "household limit",
                "W",
                (1.0, 1_000_000.0),
            ),
            dial(
                tools::SET_CURRENT,
                "amps",
                "charger current",
                "A",
                (Amps::LEAST.0.into(), 1000.0),
            ),
            dial(
                tools::SET_LEDS,
                "intensity",
                "LED brightness",
                "%",
                (0.0, 100.0),
            ),
        ]
    }

    /// The dials of one charger, with its own bounds and present values. A slave has no household
    /// limit of its own.
    pub fn read(charger: &Charger, options: ReadOptions) -> Result<Vec<Self>, DeviceError> {
        let (unit, (leds, _)) = (
            charger.driver.unit(options)?,
            charger.driver.setting(Setting::Leds(0), options)?,
        );
        let settings: Vec<Setting> = unit.settings().into_iter().chain([leds]).collect();
        let fitted = |mut dial: Self| {
            let setting = settings
                .iter()
                .find(|setting| setting.tool() == dial.tool)?;
            if let Setting::Current(_) = setting {
                dial.bounds.1 = unit.most_current.0.into();
            }
            Some(Self {
                current: setting.values().get(dial.argument).and_then(Value::as_f64),
                ..dial
            })
        };
        Ok(Self::all().into_iter().filter_map(fitted).collect())
    }

    /// Describes how far an agent could move this setting in a day without a person.
    pub fn worst_case(&self, policy: &Policy, charger: &str) -> String {
        let unit = self.unit;
        let Some(reach) = policy.reach(
            &Operation::named(self.tool),
            self.argument,
            charger,
            self.bounds,
        ) else {
            return "it cannot move it".into();
        };
        let Some(current) = self.current else {
            let by = |travel: f64| {
                if travel.is_finite() {
                    format!("by {travel} {unit}")
                } else {
                    "without limit".into()
                }
            };
            return format!(
                "down {} and up {} from where it is, within {} to {} {unit}",
                by(reach.down),
                by(reach.up),
                reach.lowest,
                reach.highest
            );
        };
        let (low, high) = reach.from(current);
        format!(
            "{} to {} {unit} (now {current} {unit})",
            low.ceil(),
            high.floor()
        )
    }
}
