//! The sections of `get_configuration`. A module that cannot be read shows an error in its own
//! entry, and the rest are still shown.

use std::fmt::Display;

use serde_json::{Value, json};

use super::{
    link::{Link, ReplyError},
    reads,
    replies::{
        Cfg, Device, Element, ElementLimits, Leds, Modbus, Modulator, Mqtt, Ocpp, SolarModule, Spl,
    },
};
use crate::{
    base::calendar::Zone,
    targets::charging::{
        DeviceError, ReadOptions,
        driver::SectionReading,
        setting::Setting,
        snapshot::{ClockReading, Role},
        tools::Section,
    },
};

pub fn section(
    link: &Link,
    section: Section,
    zone: Zone,
    options: ReadOptions,
) -> Result<SectionReading, DeviceError> {
    let (mut settings, mut schedules) = (Vec::new(), Vec::new());
    let shown = match section {
        Section::Device => device(link, &mut settings, options)?,
        Section::Power => power(link, &mut settings, options)?,
        Section::Solar => {
            let Cfg {
                cfg:
                    SolarModule {
                        enabled,
                        priority,
                        max_fv_power,
                    },
            } = link.get(options)?;
            settings.push(Setting::Solar { enabled, priority });
            json!({"enabled": enabled, "priority": priority, "maxSolarPowerW": max_fv_power})
        }
        Section::Leds => {
            let Cfg {
                cfg: Leds { leds_intensity },
            } = link.get(options)?;
            settings.push(Setting::Leds(leds_intensity));
            json!({"intensity": leds_intensity})
        }
        Section::Clock => {
            let ClockReading {
                time,
                ahead_seconds,
                ..
            } = reads::clock(link, options)?;
            json!({"time": zone.rfc3339(time), "epochSeconds": time.seconds(), "driftSeconds": ahead_seconds})
        }
        Section::Charging => {
            schedules = reads::schedules(link, options)?;
            let connectors = schedules.iter().map(
                |each| json!({"connector": each.connector, "allowed": each.allowed_outside, "tasks": each.tasks.len()}),
            );
            let mut charging = Setting::allowed_in(schedules.iter()).values();
            charging.insert("connectors".into(), connectors.collect());
            charging.into()
        }
        Section::ReadOnly => other_modules(link, options)?,
    };
    Ok(SectionReading {
        shown,
        settings,
        schedules,
    })
}

fn or_error(part: Result<Value, impl Display>) -> Value {
    part.unwrap_or_else(|error| json!({"error": error.to_string()}))
}

fn device(
    link: &Link,
    settings: &mut Vec<Setting>,
    options: ReadOptions,
) -> Result<Value, ReplyError> {
    let device: Device = link.get(options)?;
    settings.push(Setting::Current(device.ampacity));
    let text = |text: &Option<String>| text.as_ref().map(|text| link.text(text));
    let limits = link.get::<Vec<Element<ElementLimits>>>(options).map(|all| {
        let each = all.iter().map(|Element { name, data }| json!({"connector": name, "minPowerW": data.cfg.min_power.0, "maxPowerW": data.cfg.limit_power.0}));
        each.collect()
    });
    Ok(json!({
        "model": text(&device.model),
        "serial": device.serial,
        "firmware": text(&device.fwv),
        "phases": device.phases(),
        "maxPowerW": device.max_power.0,
        "currentLimitA": device.ampacity,
        "maxCurrentA": device.max_ampacity,
        "connectors": device.elements,
        "connectorLimits": or_error(limits),
    }))
}

fn power(
    link: &Link,
    settings: &mut Vec<Setting>,
    options: ReadOptions,
) -> Result<Value, ReplyError> {
    let Cfg { cfg: own } = link.get::<Cfg<Modulator>>(options)?;
    let is_fitted = link
        .get::<Device>(options.recalling())
        .ok()
        .and_then(|device| device.spl);
    let none = Spl {
        spl_mode: Role::Independent,
        spl_limit_power: None,
        spl_count: None,
    };
    let spl = link
        .module(is_fitted, options)
        .map(|spl| spl.unwrap_or(none));
    let in_force = match &spl {
        Ok(spl) if spl.spl_mode == Role::Master => spl.spl_limit_power,
        Ok(spl) if spl.spl_mode == Role::Slave => None,
        _ => Some(own.limit_power),
    };
    if spl.is_ok() {
        settings.extend(in_force.map(Setting::HomeLimit));
    }
    let spl = or_error(
        spl.map(|spl| json!({"mode": spl.spl_mode, "limitW": spl.spl_limit_power, "chargers": spl.spl_count})),
    );
    Ok(
        json!({"homeLimitW": in_force, "ownLimitW": own.limit_power, "limitByPhaseW": own.limit_power_by_phase, "spl": spl}),
    )
}

fn other_modules(link: &Link, options: ReadOptions) -> Result<Value, DeviceError> {
    // The server's address can carry credentials anywhere in it, so none of it is shown.
    let ocpp = link.get(options).map(|Ocpp(ocpp)| {
        let is_configured = ocpp
            .setting::<String>("serverUrl")
            .map(|url| !url.is_empty());
        json!({"configured": is_configured, "connected": ocpp.state::<bool>("wsConnected")})
    });
    let ocpp = match ocpp.map_err(DeviceError::from) {
        Err(error) if error.is_unreachable() => return Err(error),
        read => or_error(read),
    };
    let modbus = link.get(options).map(|Modbus(modbus)| {
        let [addr, baud] = ["addr", "baud"].map(|name| modbus.setting::<u32>(name));
        json!({"enabled": modbus.setting::<bool>("enabled"), "addr": addr, "baud": baud})
    });
    let mqtt = link
        .get(options)
        .map(|Mqtt(mqtt)| json!({"flags": mqtt.state::<i64>("flags")}));
    Ok(json!({"ocpp": ocpp, "modbus": or_error(modbus), "mqtt": or_error(mqtt)}))
}
