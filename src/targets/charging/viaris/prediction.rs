//! What a request does to a charger. This reads the request itself, and never the edit that it was
//! made from, so that a mistake in the translation is judged as what it would do.

use serde::Deserialize;
use serde_json::Value;

use super::{field::Decode, replies::ZONE_PATH, requests};
use crate::{
    base::{calendar::Timestamp, units::Amps},
    model::Request,
    targets::charging::{
        ConnectorState,
        schedule::Task,
        snapshot::{ClockReading, PowerSettings, Role, Session, Snapshot, SolarMode, ZoneRule},
    },
};

/// The snapshot as it would be after `request`. `None` if the request is not understood, or if it
/// touches a part of the charger that was not read.
pub fn after(before: &Snapshot, request: &Request) -> Option<Snapshot> {
    let (mut after, body) = (before.clone(), request.body.as_ref()?);
    match (request.method.as_str(), request.path.as_str()) {
        ("PUT", requests::LEDS) => *after.leds.as_mut()? = field(body, "/ledsIntensity")?,
        ("PUT", requests::CLOCK) => set_clock(after.clock.as_mut()?, request, body)?,
        ("PUT", ZONE_PATH) => {
            after.zone_rule = Some(ZoneRule::deserialize(body.get("geoloc")?).ok()?)
        }
        ("PUT", path) => set(after.power.as_mut()?, path, body)?,
        (requests::PUBLISH, topic) => command(after.session.as_mut()?, topic, body)?,
        (method, path) => {
            let name = path.strip_prefix(requests::SCHEDULER)?;
            let connector = after
                .power
                .as_mut()?
                .connectors
                .iter_mut()
                .find(|each| each.schedule.connector.as_str() == name)?;
            edit_tasks(&mut connector.schedule.tasks, method, body)?;
        }
    }
    Some(after)
}

fn field<T: Decode>(body: &Value, pointer: &str) -> Option<T> {
    T::read(body.pointer(pointer)?)
}

fn set(power: &mut PowerSettings, path: &str, body: &Value) -> Option<()> {
    match (path, power.unit.role) {
        (requests::HOME_LIMIT, Role::Independent) => power.limit = field(body, "/limitPower")?,
        (requests::GROUP_LIMIT, Role::Master) => power.limit = field(body, "/splLimitPower")?,
        (requests::CURRENT, _) => power.unit.current = field(body, "/ampacity")?,
        (requests::SOLAR, _) => {
            let solar = power.solar.as_mut()?;
            *solar = SolarMode {
                enabled: field(body, "/enabled")?,
                priority: field(body, "/priority").or(solar.priority),
            };
        }
        (requests::ALL_SCHEDULERS, _) => {
            for connector in &mut power.connectors {
                connector.schedule.allowed_outside = Some(field(body, "/defaultState")?);
            }
        }
        _ => return None,
    }
    Some(())
}

/// Applies a scheduler request to `tasks`. A POST to an id that is in use replaces that window, but
/// a band of grid power with the same id is left alone.
fn edit_tasks(tasks: &mut Vec<Task>, method: &str, body: &Value) -> Option<()> {
    for given in body.get("tasks")?.as_array()? {
        let id: u32 = field(given, "/id")?;
        tasks.retain(|task| !task.is_window || task.id != id);
        match method {
            "POST" => tasks.push(Task::deserialize(given).ok()?),
            "DELETE" => {}
            _ => return None,
        }
    }
    Some(())
}

fn set_clock(clock: &mut ClockReading, request: &Request, body: &Value) -> Option<()> {
    let this_machine = Timestamp::from_seconds(clock.time.seconds() - clock.ahead_seconds);
    let is_synchronised = request.now_at.is_some();
    let time = if is_synchronised {
        this_machine
    } else {
        field(body, "/localtime")?
    };
    *clock = ClockReading {
        time,
        ahead_seconds: time.seconds() - this_machine.seconds(),
        is_synchronised,
    };
    Some(())
}

fn command(session: &mut Session, topic: &str, body: &Value) -> Option<()> {
    let resource = topic.strip_suffix(session.connector.as_str())?;
    if resource.ends_with("/value/") {
        session.limit = Some(Amps(field::<u32>(body, "/data/stat/ampacitySmCh")? / 1000));
    } else if resource.ends_with("/request/reqman/") {
        let is_running = field(body, "/data/action")?;
        session.is_running = Some(is_running);
        session.state = if is_running {
            ConnectorState::Charging
        } else {
            ConnectorState::Finished
        };
    } else {
        return None;
    }
    Some(())
}
