//! `get_configuration`: a module that fails is an error in its own section.

use serde_json::{Value, json};

use super::{
    DeviceError, plan_clock,
    read::{Reader, Unread},
    setting::{self, Setting},
    supply::module,
    tools::Section,
    wire::{self, Cfg, Role},
};
use crate::model::Args;

const ALL: [Section; 7] = [
    Section::Device,
    Section::Power,
    Section::Solar,
    Section::Leds,
    Section::Clock,
    Section::Charging,
    Section::ReadOnly,
];

fn or_error(section: Result<Value, DeviceError>) -> Value {
    section.unwrap_or_else(|error| json!({"error": error.to_string()}))
}

impl Reader<'_> {
    pub fn configuration(&mut self, wanted: Vec<Section>) -> Result<Value, Unread> {
        let mut sections = Args::new();
        for section in ALL.into_iter().filter(|section| wanted.is_empty() || wanted.contains(section)) {
            match self.section(section) {
                // A charger that is dead from the start would cost every section its time-out.
                Err(error) if sections.is_empty() && error.is_unreachable() => return Err(error.into()),
                read => sections.insert(section.to_string(), or_error(read)),
            };
        }
        Ok(sections.into())
    }

    fn section(&mut self, section: Section) -> Result<Value, DeviceError> {
        let (charger, options) = (self.charger, self.options);
        Ok(match section {
            Section::Device => {
                let device: wire::Device = charger.get(options)?;
                self.saw(Setting::Current(device.ampacity));
                let text = |text: &Option<String>| text.as_ref().map(|text| charger.text(text));
                let limits = charger.get::<Vec<wire::Element<wire::ElementLimits>>>(options).map(|all| {
                    let each = all.iter().map(|wire::Element { name, data }| {
                        json!({"connector": name, "minPowerW": data.cfg.min_power.0, "maxPowerW": data.cfg.limit_power.0})
                    });
                    each.collect()
                });
                json!({
                    "model": text(&device.model), "serial": device.serial, "firmware": text(&device.fwv),
                    "phases": device.phases(), "maxPowerW": device.max_power.0, "currentLimitA": device.ampacity,
                    "maxCurrentA": device.max_ampacity, "connectors": device.elements, "connectorLimits": or_error(limits),
                })
            }
            Section::Power => self.power()?,
            Section::Solar => {
                let Cfg { cfg: solar } = charger.get::<Cfg<wire::Solar>>(options)?;
                self.saw(Setting::of_solar(solar));
                json!({"enabled": solar.enabled, "priority": solar.priority, "maxSolarPowerW": solar.max_fv_power})
            }
            Section::Leds => {
                let leds = Setting::Leds(0).read(charger, options)?;
                self.saw(leds);
                leds.values().into()
            }
            Section::Clock => {
                let (shown, ahead) = plan_clock::drift(charger, options)?;
                json!({"time": self.fleet.zone.rfc3339(shown), "epochSeconds": shown.seconds(), "driftSeconds": ahead})
            }
            Section::Charging => {
                let schedulers = setting::schedulers(charger, options)?;
                self.sightings.extend(setting::schedule_sightings(charger, &schedulers));
                let connectors = schedulers.iter().map(|wire::Element { name, data }| {
                    json!({"connector": name, "allowed": data.cfg.default_state, "tasks": data.cfg.tasks.len()})
                });
                let mut charging = Setting::of_schedulers(&schedulers).values();
                charging.insert("connectors".into(), connectors.collect());
                charging.into()
            }
            Section::ReadOnly => {
                // The server's address can carry credentials anywhere in it, so none of it is shown.
                let ocpp = charger.get(options).map(|wire::Ocpp(ocpp)| {
                    let is_configured = ocpp.setting::<String>("serverUrl").map(|url| !url.is_empty());
                    json!({"configured": is_configured, "connected": ocpp.state::<bool>("wsConnected")})
                });
                let ocpp = match ocpp {
                    Err(error) if error.is_unreachable() => return Err(error),
                    read => or_error(read),
                };
                let modbus = charger.get(options).map(|wire::Modbus(modbus)| {
                    let [addr, baud] = ["addr", "baud"].map(|name| modbus.setting::<u32>(name));
                    json!({"enabled": modbus.setting::<bool>("enabled"), "addr": addr, "baud": baud})
                });
                let mqtt = charger.get(options).map(|wire::Mqtt(mqtt)| json!({"flags": mqtt.state::<i64>("flags")}));
                json!({"ocpp": ocpp, "modbus": or_error(modbus), "mqtt": or_error(mqtt)})
            }
        })
    }

    fn power(&mut self) -> Result<Value, DeviceError> {
        let Cfg { cfg: own } = self.charger.get::<Cfg<wire::Modulator>>(self.options)?;
        let is_fitted = self.charger.recall::<wire::Device>(self.options).ok().and_then(|device| device.reply.spl);
        let none = wire::Spl { spl_mode: Role::Independent, spl_limit_power: None, spl_count: None };
        let spl = module(is_fitted, || self.charger.get(self.options)).map(|spl| spl.unwrap_or(none));
        let in_force = match &spl {
            Ok(spl) if spl.spl_mode == Role::Master => spl.spl_limit_power,
            Ok(spl) if spl.spl_mode == Role::Slave => None,
            _ => Some(own.limit_power),
        };
        if let (Some(limit), Ok(_)) = (in_force, &spl) {
            self.saw(Setting::HomeLimit(limit));
        }
        let spl = or_error(
            spl.map(|spl| json!({"mode": spl.spl_mode, "limitW": spl.spl_limit_power, "chargers": spl.spl_count})),
        );
        Ok(
            json!({"homeLimitW": in_force, "ownLimitW": own.limit_power, "limitByPhaseW": own.limit_power_by_phase, "spl": spl}),
        )
    }
}
