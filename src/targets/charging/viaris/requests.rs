//! The request that makes each edit.

use serde_json::{Value, json};

use super::{
    link::Resource,
    replies::{Element, Scheduler, ZONE_PATH},
};
use crate::{
    base::error::InputError,
    model::Request,
    targets::charging::{
        driver::{Edit, SessionCommand},
        setting::Setting,
        snapshot::Snapshot,
        word::Word,
    },
};

pub const PUBLISH: &str = "PUBLISH";
pub const HOME_LIMIT: &str = "/modules/modulator";
pub const GROUP_LIMIT: &str = "/modules/spl";
pub const CURRENT: &str = "/device?level=ampacity";
pub const SOLAR: &str = "/modules/solar";
pub const LEDS: &str = "/modules/hmi";
pub const ALL_SCHEDULERS: &str = Vec::<Element<Scheduler>>::PATH;
/// The path of one connector's scheduler, without the connector's name at its end.
pub const SCHEDULER: &str = "/modules/scheduler/elements/";
pub const CLOCK: &str = "/device/localtime";

pub fn request_for(edit: &Edit, before: &Snapshot) -> Result<Request, InputError> {
    Ok(match edit {
        Edit::Set(setting) => set(*setting, before),
        Edit::AddTask { connector, task } => http(
            "POST",
            &format!("{SCHEDULER}{connector}"),
            json!({"tasks": [task]}),
        ),
        Edit::RemoveTask { connector, id } => http(
            "DELETE",
            &format!("{SCHEDULER}{connector}"),
            json!({"tasks": [{"id": id}]}),
        ),
        Edit::SetClock(epoch) => {
            let now_at = if epoch.is_none() {
                Some("/localtime".into())
            } else {
                None
            };
            Request {
                now_at,
                ..http("PUT", CLOCK, json!({"localtime": epoch}))
            }
        }
        Edit::SetZone(rule) => http("PUT", ZONE_PATH, json!({"geoloc": rule})),
        Edit::Command {
            connector,
            command: SessionCommand::Limit(_),
        } if connector.as_str().starts_with("schuko") => {
            return Err("A Schuko outlet takes no current limit.".into());
        }
        Edit::Command { connector, command } => publish(&before.serial, connector, *command),
    })
}

fn set(setting: Setting, before: &Snapshot) -> Request {
    let (path, body) = match setting {
        Setting::HomeLimit(limit) => (HOME_LIMIT, json!({"limitPower": limit})),
        Setting::GroupLimit(limit) => (GROUP_LIMIT, json!({"splLimitPower": limit})),
        Setting::Current(amps) => (CURRENT, json!({"ampacity": amps})),
        Setting::Solar { enabled, priority } => {
            // An unchanged priority is not written, because each write wears the charger's flash.
            let stays = priority.is_none()
                || priority
                    == before
                        .power
                        .as_ref()
                        .and_then(|power| power.solar?.priority);
            (
                SOLAR,
                if stays {
                    json!({"enabled": enabled})
                } else {
                    json!({"enabled": enabled, "priority": priority})
                },
            )
        }
        Setting::Leds(intensity) => (LEDS, json!({"ledsIntensity": intensity})),
        Setting::Allowed(allowed) => (
            ALL_SCHEDULERS,
            json!({"defaultState": u8::from(allowed == Some(true))}),
        ),
    };
    http("PUT", path, body)
}

fn http(method: &str, path: &str, body: Value) -> Request {
    let headers = vec![(
        "Content-Type".into(),
        "application/json; charset=utf-8".into(),
    )];
    Request {
        method: method.into(),
        path: path.into(),
        headers,
        body: Some(body),
        ..Request::default()
    }
}

/// The MQTT message for a session command, which the charger's HTTP interface does not offer.
fn publish(serial: &Word, connector: &Word, command: SessionCommand) -> Request {
    let (resource, body, now_ms_at) = match command {
        SessionCommand::Limit(amps) => (
            "value",
            json!({"idTrans": 1, "data": {"stat": {"ampacitySmCh": amps.0.saturating_mul(1000)}}}),
            None,
        ),
        SessionCommand::Start | SessionCommand::Stop => {
            let action = u8::from(matches!(command, SessionCommand::Start));
            let data = json!({"uid": 1, "source": "app", "priority": 0, "group": 0, "user": "", "action": action});
            let body =
                json!({"idTrans": 1, "header": {"timestamp": null, "heapFree": 0}, "data": data});
            ("request/reqman", body, Some("/header/timestamp".into()))
        }
    };
    let last_five: String = serial
        .as_str()
        .chars()
        .skip(serial.as_str().len().saturating_sub(5))
        .collect();
    let path = format!("XEO/VIARIS/0{last_five}/set/0/{serial}/{resource}/{connector}");
    Request {
        method: PUBLISH.into(),
        path,
        body: Some(body),
        now_ms_at,
        ..Request::default()
    }
}
