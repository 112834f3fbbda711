//! The simulated charger's settings, and its HTTP interface to them.

use serde_json::{Value, json};

use super::{SimHousehold, car::Car, server::Answer};
use crate::base::calendar::{Timestamp, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Model {
    /// A single-phase UNI, like the unit whose replies are known.
    Uni,
    ThreePhase,
    TwoConnectors,
    SplMaster,
    SplSlave,
}

/// The two firmwares of which an owner has published replies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Firmware {
    /// It stores a task much as it was sent.
    #[value(name = "7.2.53")]
    V7_2_53,
    /// It adds fields of its own to each task, and cannot see the house while the car charges.
    #[default]
    #[value(name = "7.7.34")]
    V7_7_34,
}

impl Firmware {
    pub const ALL: [Self; 2] = [Self::V7_2_53, Self::V7_7_34];

    pub fn version(self) -> &'static str {
        match self {
            Self::V7_2_53 => "7.2.53",
            Self::V7_7_34 => "7.7.34",
        }
    }
}

#[derive(Clone, Debug)]
pub struct State {
    pub model: Model,
    pub firmware: Firmware,
    pub serial: String,
    pub limit_power: u64,
    pub spl_mode: u64,
    pub spl_limit_power: u64,
    pub ampacity: u64,
    pub solar_enabled: bool,
    pub solar_priority: u64,
    pub leds: u64,
    /// Seconds ahead of the true time.
    pub clock_ahead: i64,
    /// Windows fire in this zone. It can be written and is never shown, as on the known units.
    pub zone: Zone,
    pub ocpp_url: String,
    pub house_power: u64,
    /// If set, it moves the first connector's car and sets `house_power`.
    pub household: Option<SimHousehold>,
    pub connectors: Vec<SimConnector>,
    /// A ring of CSV rows, which is not in time order once it has wrapped.
    pub history: Vec<String>,
    pub(super) rows_written: usize,
    pub(super) now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct SimConnector {
    pub name: String,
    pub tasks: Vec<Value>,
    pub default_state: u64,
    pub user: String,
    /// A state code to report in place of the car's real state, for simulating faults.
    pub forced_state: Option<u64>,
    pub car: Car,
}

impl State {
    pub(super) fn new(model: Model, number: u8, zone: Zone, now: Timestamp) -> Self {
        let names = if model == Model::TwoConnectors {
            ["mennekes1", "mennekes2"].as_slice()
        } else {
            &["mennekes"]
        };
        let connector = |name: &&str| SimConnector {
            name: (*name).into(),
            tasks: Vec::new(),
            default_state: 1,
            user: String::new(),
            forced_state: None,
            car: Car::default(),
        };
        Self {
            model,
            firmware: Firmware::default(),
            serial: format!(
                "EVVC{}6D0000{number:02X}",
                if model == Model::TwoConnectors { 4 } else { 3 }
            ),
            limit_power: if model == Model::ThreePhase {
                11_000
            } else {
                4000
            },
            spl_mode: [Model::SplMaster, Model::SplSlave]
                .iter()
                .zip(1..)
                .find_map(|(role, mode)| (*role == model).then_some(mode))
                .unwrap_or(0),
            spl_limit_power: 4000,
            ampacity: 32,
            solar_enabled: false,
            solar_priority: 1,
            leds: 100,
            clock_ahead: 0,
            ocpp_url: String::new(),
            house_power: 450,
            household: None,
            connectors: names.iter().map(connector).collect(),
            history: Vec::new(),
            rows_written: 0,
            zone,
            now,
        }
    }

    pub(super) fn watts_per_amp(&self) -> u64 {
        if self.model == Model::ThreePhase {
            690
        } else {
            230
        }
    }

    pub(super) fn localtime(&self) -> i64 {
        self.now.seconds() + self.clock_ahead
    }

    pub(super) fn read(&self, path: &str) -> Option<Value> {
        let each = |describe: &dyn Fn(&SimConnector) -> Value| {
            self.connectors.iter().map(describe).collect::<Value>()
        };
        let cfg = |uid: u64, cfg: Value| json!({"uid": uid, "cfg": cfg});
        let max_power = 32 * self.watts_per_amp();
        Some(match path {
            "/device" => json!({
                "model": if self.model == Model::TwoConnectors { "VIARIS COMBIPLUS" } else { "VIARIS UNI" },
                "serial": self.serial, "mac": "E8:9F:6D:00:00:01", "fwv": self.firmware.version(),
                "fwv_pot": if self.model == Model::ThreePhase { "3PH_FW_SIM " } else { "1PH_FW_SIM " },
                "maxPower": max_power, "ampacity": self.ampacity, "maxAmpacity": 32, "limitPower": self.limit_power,
                "spl": self.spl_mode != 0, "ocpp": true, "modbus": true, "solar": true,
                "elements": each(&|connector| json!({"type": 1, "name": connector.name})),
            }),
            "/device/localtime" => json!({"localtime": self.localtime()}),
            "/elements?level=cfg" => each(
                &|connector| json!({"name": connector.name, "data": cfg(16, json!({"minPower": 6 * self.watts_per_amp(), "limitPower": max_power}))}),
            ),
            "/modules/evsm/elements" => each(&|connector| {
                let state = connector.forced_state.unwrap_or(connector.car.state_code());
                json!({"name": connector.name, "stat": {
                    "event": 2, "state": state, "idCharge": connector.car.sessions, "user": connector.user, "localtime": connector.car.last_event.1,
                }})
            }),
            "/modules/modulator?level=stat" => json!({"uid": 22, "stat": self.live_power()}),
            "/modules/modulator?level=cfg" => cfg(
                22,
                json!({"limitPower": self.limit_power, "limitPowerByPhase": vec![self.limit_power; 3]}),
            ),
            "/modules/modulator/historic" => {
                json!({"count": self.history.len(), "total": self.history.len(), "body": self.history.join("\n")})
            }
            "/modules/scheduler/elements?level=cfg" => each(
                &|connector| json!({"name": connector.name, "data": cfg(17, self.scheduler(connector))}),
            ),
            "/modules/spl?level=cfg" => cfg(
                14,
                json!({"splMode": self.spl_mode, "splLimitPower": self.spl_limit_power, "splCount": 1 + self.spl_mode.min(1), "splIp": "127.0.0.1"}),
            ),
            "/modules/solar?level=cfg" => cfg(
                11,
                json!({"enabled": self.solar_enabled, "priority": self.solar_priority, "maxFvPower": 1600}),
            ),
            "/modules/hmi?level=cfg" => cfg(20, json!({"ledsIntensity": self.leds})),
            "/modules/ocpp?level=all" => {
                json!({"uid": 23, "cfg": {"serverUrl": self.ocpp_url}, "stat": {"wsConnected": 0}})
            }
            "/modules/modbus?level=cfg" => {
                cfg(21, json!({"enabled": false, "addr": 5, "baud": 2400}))
            }
            "/modules/mqtt?level=stat" => json!({"uid": 7, "stat": {"flags": 32}}),
            _ => return None,
        })
    }

    fn live_power(&self) -> Value {
        let car: u64 = self
            .connectors
            .iter()
            .map(|connector| connector.car.power)
            .sum();
        let home = self.house_power;
        let milliamps = |watts: u64| watts * 1000 / 230;
        let phases = if self.model == Model::ThreePhase {
            [car / 3 + home, car / 3, car / 3]
        } else {
            [car + home, 0, 0]
        };
        // Firmware 7.7.34 reports a total a little below the car's own power while it charges, so
        // the house's share, which is the difference, comes out as 0.
        let total = if self.firmware == Firmware::V7_7_34 && car > 0 {
            car - car / 20
        } else {
            home + car
        };
        json!({
            "totalPower": total, "evsePower": car, "homePower": total.saturating_sub(car), "totalCurrent": phases.map(milliamps),
            "selectorPower": 32 * self.watts_per_amp(), "mbusDetected": false, "splDetected": true, "ctxDetected": true,
        })
    }

    pub fn write(&mut self, method: &str, path: &str, body: &Value) -> Answer {
        let number = |name: &str| body.get(name).and_then(Value::as_u64);
        let done = match (method, path) {
            ("PUT", "/modules/modulator") => {
                number("limitPower").map(|limit| self.limit_power = limit)
            }
            ("PUT", "/modules/spl") => {
                number("splLimitPower").map(|limit| self.spl_limit_power = limit)
            }
            ("PUT", "/device?level=ampacity") => number("ampacity")
                .filter(|amps| *amps <= 32)
                .map(|amps| self.ampacity = amps),
            ("PUT", "/modules/hmi") => number("ledsIntensity")
                .filter(|leds| [0, 50, 100].contains(leds))
                .map(|leds| self.leds = leds),
            ("PUT", "/device/localtime") => number("localtime")
                .map(|epoch| self.clock_ahead = epoch.min(1 << 32) as i64 - self.now.seconds()),
            ("PUT", "/modules/astcal?level=clock") => {
                let rule = body.pointer("/geoloc/timezone").and_then(Value::as_str);
                rule.map(|rule| self.zone = Zone::with_rule(rule).unwrap_or(self.zone))
            }
            ("PUT", "/modules/solar") => {
                self.solar_enabled = body
                    .get("enabled")
                    .and_then(Value::as_bool)
                    .unwrap_or(self.solar_enabled);
                self.solar_priority = number("priority").unwrap_or(self.solar_priority);
                // Unlike the other settings, the solar module answers a write with its whole new
                // configuration.
                return Answer::json(
                    200,
                    &self.read("/modules/solar?level=cfg").unwrap_or_default(),
                );
            }
            ("PUT", "/modules/scheduler/elements?level=cfg") => {
                let answers = self
                    .connectors
                    .iter_mut()
                    .map(|connector| connector.set_default_state(number("defaultState")));
                return Answer::json(200, &answers.collect());
            }
            ("PUT", "/modules/evsm/elements") => return Answer::empty(405),
            _ => {
                let name = path.strip_prefix("/modules/scheduler/elements/");
                let Some(connector) = self
                    .connectors
                    .iter_mut()
                    .find(|connector| Some(connector.name.as_str()) == name)
                else {
                    return Answer::empty(404);
                };
                let Some(tasks) = body.get("tasks").and_then(Value::as_array) else {
                    return Answer::empty(400);
                };
                connector.change_tasks(method, tasks);
                let connector = connector.clone();
                self.run_until(self.now);
                return match self.firmware {
                    Firmware::V7_2_53 => Answer::empty(200),
                    Firmware::V7_7_34 => {
                        let stat = json!({"idTask": 0, "idTaskPower": 0, "state": 0, "active": 1, "priority": 255});
                        Answer::json(
                            200,
                            &json!({"uid": 17, "cfg": self.scheduler(&connector), "stat": stat}),
                        )
                    }
                };
            }
        };
        self.run_until(self.now);
        Answer::empty(if done.is_some() { 200 } else { 400 })
    }
}
