//! Converts a Viaris's replies into the types that all makes of charger share.

use serde::Deserialize;
use serde_json::json;

use super::{
    link::{Cause, Dated, Link, ReplyError, Resource},
    replies::{
        Cfg, Device, Element, ElementLimits, Evsm, GroupLimit, Leds, LocalTime, Modulator,
        ModulatorState, Scheduler, SolarModule, Spl, Stat, ZONE_PATH,
    },
};
use crate::{
    base::{calendar::Span, units::Watts},
    model::Args,
    targets::charging::{
        ConnectorStatus, ReadOptions,
        options::Memory,
        setting::Setting,
        snapshot::{ClockReading, ConnectorSettings, Role, Schedule, SolarMode, Unit, ZoneRule},
        status::{PowerFlow, PowerUnit},
    },
};

type Schedulers = Vec<Element<Scheduler>>;

/// Reads the charger as a whole. That takes one request, or two if the unit has the SPL module.
pub fn unit(link: &Link, options: ReadOptions) -> Result<Unit, ReplyError> {
    let Dated::<Device> {
        reply: device,
        mut age,
        ..
    } = link.get_dated(options)?;
    let role = link
        .module::<Spl>(device.spl, options)?
        .map_or(Role::Independent, |spl| spl.spl_mode);
    let limit = match role {
        Role::Master => {
            let group = link.get_dated::<Cfg<GroupLimit>>(options)?;
            age = age.max(group.age);
            group.reply.cfg.spl_limit_power
        }
        // The re-read after a change of the limit fetches the modulator and not `/device`, so a
        // cached modulator reply can have the newer limit.
        _ if options.memory == Memory::Only && link.has_newer::<Cfg<Modulator>, Device>() => {
            link.get::<Cfg<Modulator>>(options)?.cfg.limit_power
        }
        _ => device.limit_power,
    };
    let [model, firmware] =
        [&device.model, &device.fwv].map(|text| link.text(text.as_deref().unwrap_or("unknown")));
    Ok(Unit {
        description: format!("{model}, firmware {firmware}"),
        role,
        limit,
        current: device.ampacity,
        most_current: device.most_current(),
        max_power: device.max_power.0,
        phases: device.phases(),
        age,
    })
}

pub fn solar(link: &Link, options: ReadOptions) -> Result<Option<SolarMode>, ReplyError> {
    let module = link.module(link.get::<Device>(options.recalling())?.solar, options)?;
    Ok(module.map(
        |SolarModule {
             enabled, priority, ..
         }| SolarMode { enabled, priority },
    ))
}

pub fn schedules(link: &Link, options: ReadOptions) -> Result<Vec<Schedule>, ReplyError> {
    let schedulers: Schedulers = link.get(options)?;
    // A list with no connector is an error, because it would be mistaken for "no windows".
    if !(1..=8).contains(&schedulers.len())
        || schedulers
            .iter()
            .any(|scheduler| scheduler.data.cfg.tasks.len() > 64)
    {
        return Err(link.error(
            Schedulers::PATH,
            Cause::Shape("it lists no connector, or far too many tasks".into()),
        ));
    }
    let schedule = |Element {
                        name,
                        data: Cfg { cfg },
                    }: Element<Scheduler>| Schedule {
        connector: name,
        allowed_outside: cfg.default_state,
        tasks: cfg.tasks,
    };
    Ok(schedulers.into_iter().map(schedule).collect())
}

pub fn connector_settings(
    link: &Link,
    options: ReadOptions,
) -> Result<Vec<ConnectorSettings>, ReplyError> {
    let (schedules, limits) = (
        schedules(link, options)?,
        link.get::<Vec<Element<ElementLimits>>>(options)?,
    );
    if schedules
        .iter()
        .any(|schedule| schedule.allowed_outside.is_none())
    {
        let cause = Cause::Shape("`defaultState` is missing, or is not true, false, 1 or 0".into());
        return Err(link.error(Schedulers::PATH, cause));
    }
    let with_limits = |schedule: Schedule| {
        let own = limits
            .iter()
            .find(|each| each.name == schedule.connector)
            .map(|each| &each.data.cfg);
        ConnectorSettings {
            schedule,
            least: own.and_then(|own| own.min_power.0),
            most: own.and_then(|own| own.limit_power.0),
        }
    };
    Ok(schedules.into_iter().map(with_limits).collect())
}

pub fn setting(
    link: &Link,
    like: Setting,
    options: ReadOptions,
) -> Result<(Setting, Args), ReplyError> {
    let mut beside = Args::new();
    let setting = match like {
        Setting::HomeLimit(_) => {
            let Cfg {
                cfg:
                    Modulator {
                        limit_power,
                        limit_power_by_phase,
                    },
            } = link.get(options)?;
            // It is not confirmed that the per-phase limits follow the household limit, so they are
            // shown but not checked.
            beside.insert("limitByPhaseW".into(), json!(limit_power_by_phase));
            Setting::HomeLimit(limit_power)
        }
        Setting::GroupLimit(_) => {
            Setting::GroupLimit(link.get::<Cfg<GroupLimit>>(options)?.cfg.spl_limit_power)
        }
        Setting::Current(_) => Setting::Current(link.get::<Device>(options)?.ampacity),
        Setting::Solar { .. } => {
            let Cfg {
                cfg: SolarModule {
                    enabled, priority, ..
                },
            } = link.get(options)?;
            Setting::Solar { enabled, priority }
        }
        Setting::Leds(_) => Setting::Leds(link.get::<Cfg<Leds>>(options)?.cfg.leds_intensity),
        Setting::Allowed(_) => Setting::allowed_in(schedules(link, options)?.iter()),
    };
    Ok((setting, beside))
}

pub fn connectors(link: &Link, options: ReadOptions) -> Result<Vec<ConnectorStatus>, ReplyError> {
    let status = |Evsm { name, stat }| {
        let (state, meaning) = stat.describe();
        let user = stat
            .user
            .map(|user| link.text(&user))
            .filter(|user| !user.is_empty());
        ConnectorStatus {
            connector: name,
            state,
            code: stat.state,
            session_id: stat.id_charge,
            since: stat.localtime,
            user,
            meaning: meaning.map(String::from),
        }
    };
    Ok(link
        .get::<Vec<Evsm>>(options.live())?
        .into_iter()
        .map(status)
        .collect())
}

pub fn power(link: &Link, options: ReadOptions) -> Result<PowerFlow, ReplyError> {
    let Stat { stat: power } = link.get::<Stat<ModulatorState>>(options.live())?;
    let by_phase = |slots: &Option<Vec<f64>>| <[f64; 3]>::try_from(slots.as_deref()?).ok();
    let mut flow = PowerFlow {
        home: power.home_power,
        car: power.car(),
        total: power.total_power.map(|total| total.round() as i64),
        unit: PowerUnit::W,
        note: None,
        total_current_by_phase_a: by_phase(&power.total_current)
            .map(|each| each.map(|milliamps| milliamps / 1000.0)),
        grid_by_phase: by_phase(&power.inst_power_by_phase),
    };
    // Some units report the house as 0 for as long as the car charges.
    if flow.home == Some(Watts(0)) && flow.car > Some(Watts(0)) {
        flow.home = None;
        flow.note =
            Some("The charger cannot tell what the house draws while the car charges.".into());
    }
    Ok(flow)
}

pub fn clock(link: &Link, options: ReadOptions) -> Result<ClockReading, ReplyError> {
    let Dated {
        reply: LocalTime { localtime },
        received,
        age,
    } = link.get_dated(options)?;
    let since = Span::seconds(age.map_or(0, |age| age.as_secs() as i64));
    Ok(ClockReading {
        time: localtime + since,
        ahead_seconds: localtime.seconds() - received.seconds(),
        is_synchronised: false,
    })
}

/// Reads the charger's zone rule. No firmware is confirmed to show it, so any reply without one,
/// even an HTTP error, gives `None`.
pub fn zone_rule(link: &Link, options: ReadOptions) -> Result<Option<ZoneRule>, ReplyError> {
    let reply = match link.get_any(ZONE_PATH, options) {
        Ok(reply) => reply,
        Err(error) if matches!(error.cause, Cause::Transport(_) | Cause::Forgotten) => {
            return Err(error);
        }
        Err(_) => return Ok(None),
    };
    let geoloc = ["/geoloc", "/cfg/geoloc", "/clock/geoloc"]
        .into_iter()
        .find_map(|pointer| reply.pointer(pointer));
    let rule = geoloc.and_then(|geoloc| ZoneRule::deserialize(geoloc).ok());
    Ok(rule.map(|rule| ZoneRule {
        timezone: link.text(&rule.timezone),
        ..rule
    }))
}
