//! The simulated charger's settings, and its HTTP interface to them.

use serde_json::{Value, json};

use super::{car::Car, server::Answer};
use crate::calendar::{Timestamp, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Model {
    /// A single-phase UNI, like the unit whose replies are known.
    Uni,
    ThreePhase,
    TwoConnectors,
    SplMaster,
    SplSlave,
}

#[derive(Clone, Debug)]
pub struct State {
    pub model: Model,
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
    /// Written to and never shown, as on the known unit.
    pub geoloc: Value,
    pub ocpp_url: String,
    pub house_power: u64,
    /// Some units report the house as 0 while the car charges.
    pub is_blind_to_house: bool,
    pub connectors: Vec<Connector>,
    /// A ring of CSV rows, which is not in time order once it has wrapped.
    pub history: Vec<String>,
    pub(super) rows_written: usize,
    pub(super) zone: Zone,
    pub(super) now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Connector {
    pub name: String,
    pub tasks: Vec<Value>,
    pub default_state: u64,
    pub user: String,
    /// Shown in place of what the car is doing, for faults.
    pub forced_state: Option<u64>,
    pub car: Car,
}

impl State {
    pub(super) fn new(model: Model, number: u8, zone: Zone, now: Timestamp) -> Self {
        let names = if model == Model::TwoConnectors { ["mennekes1", "mennekes2"].as_slice() } else { &["mennekes"] };
        let connector = |name: &&str| Connector {
            name: (*name).into(),
            tasks: Vec::new(),
            default_state: 1,
            user: String::new(),
            forced_state: None,
            car: Car::default(),
        };
        Self {
            model,
            serial: format!("EVVC{}6D0000{number:02X}", if model == Model::TwoConnectors { 4 } else { 3 }),
            limit_power: if model == Model::ThreePhase { 11_000 } else { 4000 },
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
            geoloc: Value::Null,
            ocpp_url: String::new(),
            house_power: 450,
            is_blind_to_house: false,
            connectors: names.iter().map(connector).collect(),
            history: Vec::new(),
            rows_written: 0,
            zone,
            now,
        }
    }

    pub(super) fn watts_per_amp(&self) -> u64 {
        if self.model == Model::ThreePhase { 690 } else { 230 }
    }

    pub(super) fn localtime(&self) -> i64 {
        self.now.seconds() + self.clock_ahead
    }

    pub(super) fn read(&self, path: &str) -> Option<Value> {
        let each = |describe: &dyn Fn(&Connector) -> Value| self.connectors.iter().map(describe).collect::<Value>();
        let cfg = |uid: u64, cfg: Value| json!({"uid": uid, "cfg": cfg});
        let max_power = 32 * self.watts_per_amp();
        Some(match path {
            "/device" => json!({
                "model": if self.model == Model::TwoConnectors { "VIARIS COMBIPLUS" } else { "VIARIS UNI" },
                "serial": self.serial, "mac": "E8:9F:6D:00:00:01", "fwv": "7.2.53",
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
                json!({"name": connector.name, "stat": {"state": state, "idCharge": connector.car.sessions, "user": connector.user}})
            }),
            "/modules/modulator?level=stat" => json!({"uid": 22, "stat": self.live_power()}),
            "/modules/modulator?level=cfg" => {
                cfg(22, json!({"limitPower": self.limit_power, "limitPowerByPhase": vec![self.limit_power; 3]}))
            }
            "/modules/modulator/historic" => {
                json!({"count": self.history.len(), "total": self.history.len(), "body": self.history.join("\n")})
            }
            "/modules/scheduler/elements?level=cfg" => each(
                &|connector| json!({"name": connector.name, "data": cfg(17, json!({"tasks": connector.tasks, "defaultState": connector.default_state}))}),
            ),
            "/modules/spl?level=cfg" => cfg(
                14,
                json!({"splMode": self.spl_mode, "splLimitPower": self.spl_limit_power, "splCount": 1 + self.spl_mode.min(1), "splIp": "127.0.0.1"}),
            ),
            "/modules/solar?level=cfg" => {
                cfg(11, json!({"enabled": self.solar_enabled, "priority": self.solar_priority, "maxFvPower": 1600}))
            }
            "/modules/hmi?level=cfg" => cfg(20, json!({"ledsIntensity": self.leds})),
            "/modules/ocpp?level=all" => {
                json!({"uid": 23, "cfg": {"serverUrl": self.ocpp_url}, "stat": {"wsConnected": 0}})
            }
            "/modules/modbus?level=cfg" => cfg(21, json!({"enabled": false, "addr": 5, "baud": 2400})),
            "/modules/mqtt?level=stat" => json!({"uid": 7, "stat": {"flags": 32}}),
            _ => return None,
        })
    }

    fn live_power(&self) -> Value {
        let car: u64 = self.connectors.iter().map(|connector| connector.car.power).sum();
        let home = if self.is_blind_to_house && car > 0 { 0 } else { self.house_power };
        let milliamps = |watts: u64| watts * 1000 / 230;
        let phases =
            if self.model == Model::ThreePhase { [car / 3 + home, car / 3, car / 3] } else { [car + home, 0, 0] };
        json!({"totalPower": home + car, "evsePower": car, "homePower": home, "totalCurrent": phases.map(milliamps)})
    }

    pub(super) fn write(&mut self, method: &str, path: &str, body: &Value) -> Answer {
        let number = |name: &str| body.get(name).and_then(Value::as_u64);
        let done = match (method, path) {
            ("PUT", "/modules/modulator") => number("limitPower").map(|limit| self.limit_power = limit),
            ("PUT", "/modules/spl") => number("splLimitPower").map(|limit| self.spl_limit_power = limit),
            ("PUT", "/device?level=ampacity") => {
                number("ampacity").filter(|amps| *amps <= 32).map(|amps| self.ampacity = amps)
            }
            ("PUT", "/modules/hmi") => {
                number("ledsIntensity").filter(|leds| [0, 50, 100].contains(leds)).map(|leds| self.leds = leds)
            }
            ("PUT", "/device/localtime") => {
                number("localtime").map(|epoch| self.clock_ahead = epoch.min(1 << 32) as i64 - self.now.seconds())
            }
            ("PUT", "/modules/astcal?level=clock") => body.get("geoloc").map(|geoloc| self.geoloc = geoloc.clone()),
            ("PUT", "/modules/solar") => {
                self.solar_enabled = body.get("enabled").and_then(Value::as_bool).unwrap_or(self.solar_enabled);
                self.solar_priority = number("priority").unwrap_or(self.solar_priority);
                // This one answers with the whole new configuration.
                return Answer::json(200, &self.read("/modules/solar?level=cfg").unwrap_or_default());
            }
            ("PUT", "/modules/scheduler/elements?level=cfg") => {
                let answers =
                    self.connectors.iter_mut().map(|connector| connector.set_default_state(number("defaultState")));
                return Answer::json(200, &answers.collect());
            }
            ("PUT", "/modules/evsm/elements") => return Answer::empty(405),
            _ => {
                let name = path.strip_prefix("/modules/scheduler/elements/");
                let Some(connector) =
                    self.connectors.iter_mut().find(|connector| Some(connector.name.as_str()) == name)
                else {
                    return Answer::empty(404);
                };
                body.get("tasks").and_then(Value::as_array).map(|tasks| connector.change_tasks(method, tasks))
            }
        };
        self.run_until(self.now);
        Answer::empty(if done.is_some() { 200 } else { 400 })
    }
}

impl Connector {
    fn set_default_state(&mut self, state: Option<u64>) -> Value {
        match state.filter(|_| !self.tasks.is_empty()) {
            Some(state) => self.default_state = state,
            None => {
                return json!({"name": self.name, "data": {"error": true, "msg": "no tasks to set a default state for"}});
            }
        }
        json!({"name": self.name, "data": {"cfg": {"defaultState": self.default_state}}})
    }

    /// A POST to a taken id silently replaces that task.
    fn change_tasks(&mut self, method: &str, tasks: &[Value]) {
        for task in tasks {
            self.tasks.retain(|stored| stored.get("id") != task.get("id"));
            if method != "DELETE" {
                self.tasks.push(as_stored(task.clone()));
            }
        }
    }
}

/// The charger turns `active` into a number, fills in a missing cap as 0, and adds fields of its own.
fn as_stored(mut task: Value) -> Value {
    let slots = task.pointer_mut("/initTime/timeList").and_then(Value::as_array_mut);
    for slot in slots.into_iter().flatten().filter_map(Value::as_object_mut) {
        slot.entry("maxPower").or_insert(json!(0));
    }
    if let Some(fields) = task.as_object_mut() {
        let is_active = fields.get("active").is_some_and(|active| active == true || active == 1);
        fields.insert("active".into(), u8::from(is_active).into());
        for added in ["type", "solarPriority", "minCurrent", "validFrom", "validTo", "_initLocaltime", "_endLocaltime"]
        {
            fields.entry(added).or_insert(json!(0));
        }
    }
    task
}
