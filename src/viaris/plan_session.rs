//! Starting, stopping and throttling a session, over the vendor's MQTT interface. HTTP cannot do these.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Amps, Charger, DeviceError, Fleet, Visit, Watts,
    context::Place,
    plan::{blank, effect},
    plan_schedule::the_connector,
    send::{Expect, step},
    tools,
    wire::{self, Stat, Word},
};
use crate::{
    change::{Call, Plan, Request, SettingChange, members},
    gate::{Look, PlanError, Planned, Seen},
};

pub const PUBLISH: &str = "PUBLISH";
const UNTRIED: &str = "This follows the vendor's own integration and is untried on hardware.";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Session {
    Running(bool),
    /// The most that the car should draw, and what it drew before.
    Power {
        cap: Watts,
        before: Watts,
    },
}

/// `None` for a fault, or a state that is not known.
fn is_running(state: &wire::ConnectorState) -> Option<bool> {
    match state.describe().0 {
        "charging" | "on" => Some(true),
        "fault" | "unknown" | "inoperative" => None,
        _ => Some(false),
    }
}

fn car_power(charger: &Charger, visit: Visit) -> Result<Watts, DeviceError> {
    Ok(Watts(charger.get::<Stat<wire::Power>>(visit)?.stat.evse_power.round() as u32))
}

fn publish(serial: &Word, resource: &str, body: Value) -> Request {
    let short = serial.as_str().get(serial.as_str().len().saturating_sub(5)..).unwrap_or_default();
    Request {
        method: PUBLISH.into(),
        path: format!("XEO/VIARIS/0{short}/set/0/{serial}/{resource}"),
        body: Some(body),
        ..Request::default()
    }
}

/// The limit that a plan of `set_session_current` sets.
pub fn cap_set_by(plan: &Plan) -> Option<(Place, Watts)> {
    let expect = &plan.steps.first()?.expect;
    match Expect::deserialize(expect.get("shows")?).ok()? {
        Expect::Session { connector, session: Session::Power { cap, .. } } => {
            Some((Place { serial: Word::deserialize(expect.get("serial")?).ok()?, connector }, cap))
        }
        _ => None,
    }
}

impl Fleet {
    pub(super) fn plan_session(&self, charger: &Charger, call: &Call, visit: Visit) -> Result<Planned, PlanError> {
        self.broker.as_ref().ok_or_else(|| PlanError::Elsewhere("No MQTT broker is set up here.".into()))?;
        let (before, all) = (self.snapshot(charger, visit)?, charger.get::<Vec<wire::Connector>>(visit)?);
        let wire::Connector { name, stat } =
            the_connector(&all, |connector| &connector.name, call.args.get("element").and_then(Value::as_str))?;
        let (device, state) = (&before.member.device, stat.describe().0);
        let running = is_running(stat).ok_or_else(|| {
            PlanError::Refused(format!("{name} is in the state {state} (code {}), so no command is sent.", stat.state))
        })?;
        let amps = call.args.get("amps").and_then(Value::as_u64).map(|amps| Amps(amps as u32));
        let starts = call.tool == tools::START;
        let (what, to, request, session) = match amps {
            Some(_) if name.as_str().starts_with("schuko") => {
                return Err(PlanError::Invalid("A Schuko outlet takes no current limit.".into()));
            }
            Some(amps) if amps > device.ampacity => {
                return Err(PlanError::Invalid(format!(
                    "`amps` must be from 6 to {}, the charger's own current limit",
                    device.ampacity.0
                )));
            }
            Some(amps) => {
                let request = publish(
                    &device.serial,
                    &format!("value/{name}"),
                    json!({"idTrans": 1, "data": {"stat": {"ampacitySmCh": amps.0 * 1000}}}),
                );
                (
                    format!("limit the current to {amps} until the charger restarts"),
                    json!(amps),
                    request,
                    Session::Power { cap: device.power_at(amps), before: car_power(charger, visit)? },
                )
            }
            None if starts && state == "free" => {
                return Err(PlanError::Refused(format!(
                    "No car is plugged into {name}, so there is nothing to start."
                )));
            }
            None => {
                let data = json!({"uid": 1, "source": "app", "priority": 0, "group": 0, "user": "", "action": u8::from(starts)});
                let mut request = publish(
                    &device.serial,
                    &format!("request/reqman/{name}"),
                    json!({"idTrans": 1, "header": {"timestamp": null, "heapFree": 0}, "data": data}),
                );
                request.now_ms_at = Some("/header/timestamp".into());
                (
                    format!("{} charging", if starts { "start" } else { "stop" }),
                    json!(if starts { "charging" } else { "stopped" }),
                    request,
                    Session::Running(starts),
                )
            }
        };
        let mut plan = blank(charger, &[tools::GET_STATUS]);
        plan.summary = format!("{} ({name}): {what}; it is now {state}", charger.name);
        // A command that was meant for one session must not reach the next.
        plan.basis = json!([running, stat.id_charge]);
        if amps.is_some() || running != starts {
            let (setting, from) = if amps.is_some() { ("sessionAmps", Value::Null) } else { ("state", json!(state)) };
            plan.changes = vec![SettingChange { target: charger.name.clone(), setting: setting.into(), from, to }];
            plan.steps =
                vec![step(what, request, &device.serial, Expect::Session { connector: name.clone(), session })];
            plan.warnings.push(format!("{UNTRIED} Whether the schedule overrules it later is not known."));
        }
        let effect =
            effect(&call.tool, charger, &device.serial, call.args.clone(), members(json!({"amps": device.ampacity})));
        let mut planned = Planned { plan, effects: vec![effect], ..Planned::default() };
        // Nothing is sure after a stop, so the floors on the car's charge hold these tools too.
        let mut after = before.clone();
        after.member.device.ampacity = amps.unwrap_or(if starts { device.ampacity } else { Amps(0) });
        self.weigh(&mut planned, &[(before, after)]);
        Ok(planned)
    }
}

/// The broker's taking a command says nothing, so only the connector's own state counts.
pub fn look(charger: &Charger, connector: &Word, session: Session, visit: Visit) -> Result<Look, DeviceError> {
    let all: Vec<wire::Connector> = charger.get(visit)?;
    let stat = all.iter().find(|each| each.name == *connector).map(|each| &each.stat);
    let mut observed =
        members(json!({"state": stat.map(|stat| stat.describe().0), "code": stat.map(|stat| stat.state)}));
    let seen = match (session, stat.and_then(is_running)) {
        (Session::Running(wanted), running) if running == Some(wanted) => Seen::AsPlanned,
        (Session::Running(_), _) => Seen::Otherwise,
        // Power is reported for all connectors together.
        (Session::Power { cap, before }, Some(true))
            if all.iter().filter(|each| is_running(&each.stat) == Some(true)).count() == 1 =>
        {
            let now = car_power(charger, visit)?;
            observed.insert("carPowerW".into(), json!(now));
            // Mains voltage is within a tenth of its nominal value, and cars draw a little under their limit.
            let is_near = |power: Watts| power.0.abs_diff(cap.0) <= cap.0 / 8;
            match (is_near(now), is_near(before)) {
                (true, false) => Seen::AsPlanned,
                (false, _) if now > cap => Seen::Otherwise,
                _ => Seen::NoWayToTell,
            }
        }
        (Session::Power { .. }, _) => Seen::NoWayToTell,
    };
    Ok(Look::of(seen, Some(observed.into())))
}
