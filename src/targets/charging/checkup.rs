//! What `doctor` and `policy show` ask of the chargers.

use super::{
    Amps, Charger, ChargerZone, DeviceError, Fleet, ReadOptions, at_once,
    link::Cause,
    plan_clock,
    setting::Setting,
    snapshot::Snapshot,
    supply::Member,
    tools,
    wire::{self, Role},
};
use crate::{base::calendar::Timestamp, wire::http::HttpError};

/// A number that an agent can turn.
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
        let dial = |tool, argument, label, unit, bounds| Self { tool, argument, label, unit, bounds, current: None };
        [
            dial(tools::SET_HOME_LIMIT, "limitW", "household limit", "W", (1.0, 1_000_000.0)),
            dial(tools::SET_CURRENT, "amps", "charger current", "A", (Amps::LEAST.0.into(), 1000.0)),
            dial(tools::SET_LEDS, "intensity", "LED brightness", "%", (0.0, 100.0)),
        ]
    }
}

pub struct Health {
    pub description: String,
    pub time: Timestamp,
    pub drift_seconds: i64,
    pub zone: ChargerZone,
    pub faults: Vec<String>,
    /// A slave has no household limit of its own.
    pub dials: Vec<Dial>,
}

pub struct Checkup {
    pub chargers: Vec<(String, Result<Health, DeviceError>)>,
    pub spl_fault: Option<String>,
    /// Said if there are several chargers that do not share one limit.
    pub independence: Option<String>,
    pub site_total_w: f64,
}

impl DeviceError {
    /// This is how macOS's Local Network block shows itself.
    pub fn has_no_route(&self) -> bool {
        matches!(self.cause, Cause::Transport(HttpError::NoRoute))
    }
}

impl Fleet {
    pub fn checkup(&self, options: ReadOptions) -> Checkup {
        let supply = self.supply(options);
        let chargers =
            at_once(&Vec::from_iter(&self.chargers), |charger| (charger.name.clone(), self.health(charger, options)));
        let governor = supply.members.iter().find(|member| member.role != Role::Slave);
        Checkup {
            chargers,
            spl_fault: supply.fault(),
            independence: governor.and_then(|governor| supply.independence(governor, governor.limit)),
            site_total_w: governor
                .map_or(0.0, |governor| supply.site_total(governor, governor.limit, governor.limit).after),
        }
    }

    fn health(&self, charger: &Charger, options: ReadOptions) -> Result<Health, DeviceError> {
        let member = Member::read(charger, options)?;
        // All that a write reads first.
        let Snapshot { member: Member { device, role, limit, .. }, zone, .. } =
            self.snapshot_under(member.clone(), member.limit, options)?;
        let (time, drift_seconds) = plan_clock::drift(charger, options)?;
        charger.get::<wire::Stat<wire::Power>>(options)?;
        charger.get::<wire::History>(options)?;
        let connectors: Vec<wire::Connector> = charger.get(options)?;
        let faults = connectors.iter().filter_map(|connector| match connector.stat.describe() {
            ("fault", Some(meaning)) => Some(format!("{}: {meaning}", connector.name)),
            _ => None,
        });
        let leds =
            Setting::Leds(0).read(charger, options)?.values().get("intensity").and_then(|intensity| intensity.as_f64());
        let [home, current, brightness] = Dial::all();
        let dials = [
            (role != Role::Slave).then(|| Dial { current: Some(limit.0.into()), ..home }),
            Some(Dial {
                current: Some(device.ampacity.0.into()),
                bounds: (current.bounds.0, device.most_current().0.into()),
                ..current
            }),
            Some(Dial { current: leds, ..brightness }),
        ];
        let [model, firmware] = [&device.model, &device.fwv].map(|text| text.as_deref().unwrap_or("unknown"));
        Ok(Health {
            description: format!("{}, firmware {}", charger.text(model), charger.text(firmware)),
            time,
            zone,
            drift_seconds,
            faults: faults.collect(),
            dials: dials.into_iter().flatten().collect(),
        })
    }
}
