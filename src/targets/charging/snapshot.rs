//! A charger's state, as far as a change needs it. A part that was not read is `None`, and no edit
//! can touch it.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Charger, ConnectorState, DeviceError, Household, ReadOptions,
    bounds::Bounds,
    clock::TOLERANCE_SECONDS,
    forecast::Outlet,
    schedule::{Task, describe_stored},
    setting::{Guarded, Setting},
    status::Activity,
    supply::Member,
    word::Word,
    zone::{ChargerZone, WrongZone, zone_of},
};
use crate::{
    base::{
        calendar::{Span, Timestamp},
        units::{Amps, Watts},
    },
    model::{Args, Sighting},
};

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub charger: String,
    pub serial: Word,
    pub leds: Option<u8>,
    pub clock: Option<ClockReading>,
    pub zone_rule: Option<ZoneRule>,
    pub power: Option<PowerSettings>,
    pub session: Option<Session>,
}

/// The settings that decide what the car gets.
#[derive(Clone, Debug)]
pub struct PowerSettings {
    pub unit: Unit,
    /// The household limit that is in force: the charger's own, or its master's.
    pub limit: Watts,
    pub solar: Option<SolarMode>,
    pub connectors: Vec<ConnectorSettings>,
    /// What `set_session_current` last set on each connector. The charger does not show it, so it
    /// comes from the log.
    pub session_limits: BTreeMap<Word, Amps>,
    /// When `start_charging` was last sent to each connector. That comes from the log too.
    pub starts: BTreeMap<Word, Timestamp>,
    /// The charger's time zone, as far as its tasks reveal it.
    pub zone: ChargerZone,
}

/// The charger as a whole.
#[derive(Clone, Debug)]
pub struct Unit {
    /// Its model and firmware, for a person.
    pub description: String,
    pub role: Role,
    /// The household limit that this charger sets for itself or, as a master, for its group. A
    /// slave's own limit is not in force.
    pub limit: Watts,
    pub current: Amps,
    pub most_current: Amps,
    pub max_power: Option<Watts>,
    pub phases: u32,
    /// The age of the cached replies that this came from; `None` if it was all read in this call.
    pub age: Option<Duration>,
}

/// A charger's place in a group that shares one household limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Independent,
    Master,
    Slave,
}

#[derive(Clone, Copy, Debug)]
pub struct SolarMode {
    pub enabled: bool,
    pub priority: Option<u8>,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub connector: Word,
    /// Whether the car may charge outside the windows. `None` if the charger did not say, which is
    /// acceptable for a listing but not for planning a write.
    pub allowed_outside: Option<bool>,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug)]
pub struct ConnectorSettings {
    pub schedule: Schedule,
    pub least: Option<Watts>,
    pub most: Option<Watts>,
}

#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub time: Timestamp,
    /// How far the charger's clock is ahead of this machine's.
    pub ahead_seconds: i64,
    /// Set in a predicted state, if the step sets the clock to this machine's time at the moment of
    /// sending.
    pub is_synchronised: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneRule {
    /// A POSIX rule.
    pub timezone: String,
    pub timezone_code: i64,
}

/// The connector that a command is for.
#[derive(Clone, Debug)]
pub struct Session {
    pub connector: Word,
    pub id: Option<i64>,
    pub state: ConnectorState,
    pub car_power: Option<Watts>,
    /// `limit` and `is_running` are what a command has set, and so are set only in a predicted state.
    pub limit: Option<Amps>,
    pub is_running: Option<bool>,
}

/// A session that was started by command is taken to run for at least this long.
const SHORTEST_START: Span = Span::HOUR.times(4);

/// The nominal mains voltage, which chargers use to convert between current and power.
const NOMINAL_VOLTS: u32 = 230;

pub fn power_at(current: Amps, phases: u32) -> Watts {
    Watts(current.0.saturating_mul(NOMINAL_VOLTS * phases))
}

impl Unit {
    pub fn power_at(&self, current: Amps) -> Watts {
        power_at(current, self.phases)
    }

    pub fn current_at(&self, power: Watts) -> Amps {
        Amps(power.0 / (NOMINAL_VOLTS * self.phases.max(1)))
    }

    /// The setting that gives this charger's group a limit.
    pub fn limit_setting(&self, limit: Watts) -> Setting {
        if self.role == Role::Master {
            Setting::GroupLimit(limit)
        } else {
            Setting::HomeLimit(limit)
        }
    }

    /// The unit's guarded settings. A slave's own household limit is left out, since it is not in
    /// force.
    pub fn settings(&self) -> Vec<Setting> {
        let mut settings = vec![Setting::Current(self.current)];
        if self.role != Role::Slave {
            settings.push(self.limit_setting(self.limit));
        }
        settings
    }
}

impl ClockReading {
    /// The time that a step sets, unless that is this machine's.
    pub fn fixed_epoch(self) -> Option<i64> {
        if self.is_synchronised {
            None
        } else {
            Some(self.time.seconds())
        }
    }
}

impl Schedule {
    pub fn has_windows(&self) -> bool {
        self.tasks.iter().any(Task::blocks_other_hours)
    }
}

impl PowerSettings {
    pub fn schedules(&self) -> impl Iterator<Item = &Schedule> + Clone {
        self.connectors.iter().map(|connector| &connector.schedule)
    }

    pub fn schedule(&self, connector: &Word) -> Option<&Schedule> {
        self.schedules()
            .find(|schedule| schedule.connector == *connector)
    }

    /// The current that a connector is held to now.
    pub fn session_current(&self, connector: &Word) -> Amps {
        self.session_limits
            .get(connector)
            .map_or(self.unit.current, |limit| self.unit.current.min(*limit))
    }

    /// What one connector gives, by the charger's own clock, if the house draws `allowance`.
    pub fn outlet(
        &self,
        connector: &ConnectorSettings,
        allowance: Watts,
        bounds: Bounds,
    ) -> Outlet {
        let Self { unit, limit, .. } = self;
        let power_unbounded = [unit.max_power, connector.most, Some(*limit)]
            .into_iter()
            .flatten()
            .fold(unit.power_at(unit.current), Watts::min);
        // Power above the contract or the circuit's rating would trip a breaker, and so cannot be
        // counted on.
        let supply = bounds.contract.map_or(*limit, |most| most.min(*limit));
        let power_alone = (bounds.circuit.map(|amps| unit.power_at(amps)).into_iter())
            .fold(power_unbounded.min(supply), Watts::min);
        Outlet {
            power: power_alone.min(supply.less(allowance)),
            power_alone,
            power_unbounded,
            session_limit: self
                .session_limits
                .get(&connector.schedule.connector)
                .map(|limit| unit.power_at(*limit)),
            least: connector.least.unwrap_or(unit.power_at(Amps::LEAST)),
            solar: self.solar.is_some_and(|solar| solar.enabled),
            allowed_outside: connector.schedule.allowed_outside == Some(true),
            tasks: connector.schedule.tasks.clone(),
            seconds_ahead: 0,
            ignores_windows: None,
            neighbours: (self.schedules())
                .filter(|other| other.connector != connector.schedule.connector)
                .map(|other| other.tasks.clone())
                .collect(),
            supply: (unit.max_power.into_iter()).fold(supply.less(allowance), Watts::min),
        }
    }
}

impl Snapshot {
    pub fn bare(charger: &Charger, serial: Word) -> Self {
        Self {
            charger: charger.name.clone(),
            serial,
            leds: None,
            clock: None,
            zone_rule: None,
            power: None,
            session: None,
        }
    }

    /// Reads the power settings of a charger that is under `limit`. Its clock is read only if a
    /// window depends on it.
    pub fn read(
        household: &Household,
        member: &Member,
        limit: Watts,
        options: ReadOptions,
    ) -> Result<Self, DeviceError> {
        let Member {
            charger,
            serial,
            unit,
        } = member.clone();
        let (solar, connectors) = (
            charger.driver.solar(options)?,
            charger.driver.connector_settings(options)?,
        );
        let zone = zone_of(
            household,
            || Some(serial.clone()),
            connectors.iter().map(|connector| &connector.schedule),
        );
        let power = PowerSettings {
            unit,
            limit,
            solar,
            connectors,
            session_limits: BTreeMap::new(),
            starts: BTreeMap::new(),
            zone,
        };
        let clock = if power.schedules().any(Schedule::has_windows) {
            Some(charger.driver.clock(options)?)
        } else {
            None
        };
        Ok(Self {
            power: Some(power),
            clock,
            ..Self::bare(charger, serial)
        })
    }

    /// This snapshot's value of the same kind of setting as `setting`.
    pub fn like(&self, setting: Setting) -> Option<Setting> {
        self.settings()
            .into_iter()
            .find(|own| own.tool() == setting.tool())
    }

    /// The plain settings, always in the same order.
    pub fn settings(&self) -> Vec<Setting> {
        let mut settings = Vec::from_iter(self.leds.map(Setting::Leds));
        if let Some(power) = &self.power {
            settings.extend([
                power.unit.limit_setting(power.limit),
                Setting::Current(power.unit.current),
                Setting::allowed_in(power.schedules()),
            ]);
            settings.extend(power.solar.map(Setting::from));
        }
        settings
    }

    /// The same charger after a restart has lifted its session limits. `None` if it has none.
    pub fn without_session_limits(&self) -> Option<Self> {
        let power = self
            .power
            .clone()
            .filter(|power| !power.session_limits.is_empty())?;
        Some(Self {
            power: Some(PowerSettings {
                session_limits: BTreeMap::new(),
                ..power
            }),
            ..self.clone()
        })
    }

    /// What each connector gives the car at the household's hours, with the zone's offset as it is at `at`.
    pub fn outlets(
        &self,
        household: &Household,
        bounds: Bounds,
        at: Timestamp,
    ) -> Vec<(Word, Outlet)> {
        let Some(power) = &self.power else {
            return Vec::new();
        };
        let zone = match &self.zone_rule {
            Some(rule) => ChargerZone::under(rule, household.zone, at),
            None => power.zone,
        };
        let drift = match self.clock {
            Some(clock) if clock.ahead_seconds.abs() > TOLERANCE_SECONDS => clock.ahead_seconds,
            _ => 0,
        };
        let seconds_ahead = drift + 60 * zone.wrong().map_or(0, WrongZone::minutes_ahead);
        // A start may overrule the windows until the car leaves.
        let run_from = |start: Timestamp| {
            let departure = household
                .days(start)
                .next()
                .map_or(start, |day| day.whole.end);
            start..departure.max(start + SHORTEST_START)
        };
        let outlet = |connector: &ConnectorSettings| {
            let name = &connector.schedule.connector;
            let mut outlet = Outlet {
                seconds_ahead,
                ignores_windows: power.starts.get(name).copied().map(run_from),
                ..power.outlet(connector, household.house.allowance_w, bounds)
            };
            if let Some(session) = self
                .session
                .as_ref()
                .filter(|session| session.connector == *name)
            {
                outlet.session_limit = (session.limit.map(|limit| power.unit.power_at(limit)))
                    .or(outlet.session_limit);
                match session.is_running {
                    // After a stop, the car cannot be counted on to get any power.
                    Some(false) => outlet.session_limit = Some(Watts(0)),
                    Some(true) => outlet.ignores_windows = Some(run_from(at)),
                    None => {}
                }
            }
            (name.clone(), outlet)
        };
        power.connectors.iter().map(outlet).collect()
    }

    /// The values that a plan depends on. The clock and the car's power are left out, since they
    /// change all the time and would void every plan.
    pub fn basis(&self) -> Value {
        let power = self.power.as_ref().map(|power| {
            let schedules = power.schedules().map(|each| (each.connector.to_string(), json!([describe_stored(&each.tasks), each.allowed_outside])));
            json!({"spl": power.unit.role, "schedules": Args::from_iter(schedules), "sessionAmps": power.session_limits})
        });
        // The session's id is included, so that a command previewed for one session is void for the
        // next.
        let session = self
            .session
            .as_ref()
            .map(|session| (session.state.activity() != Some(Activity::Idle), session.id));
        json!({"serial": self.serial, "settings": self.settings(), "zone": self.zone_rule, "power": power, "session": session})
    }

    pub fn sightings(&self) -> Vec<Sighting> {
        let mut guarded = Guarded::default();
        guarded.settings.extend(self.leds.map(Setting::Leds));
        if let Some(power) = &self.power {
            guarded.settings.extend(
                power
                    .unit
                    .settings()
                    .into_iter()
                    .chain(power.solar.map(Setting::from)),
            );
            guarded.schedules.extend(power.schedules().cloned());
        }
        guarded.sightings(&self.charger, Some(&self.serial))
    }
}
