//! Starting, stopping and throttling a session, over the vendor's MQTT interface. HTTP cannot do these.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Amps, Charger, DeviceError, Fleet, ReadOptions, Watts,
    context::Place,
    plan::{blank, effect},
    plan_schedule::the_connector,
    send::{Expect, step},
    setting::Setting,
    tools,
    wire::{self, Stat, Word},
};
use crate::{
    gate::{Look, PlanError, Planned, Seen},
    model::{Call, Plan, Request, SettingChange, members},
};

pub const PUBLISH: &str = "PUBLISH";
const UNTRIED: &str = "This follows the vendor's own integration and is untried on hardware.";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Session {
    Running(bool),
    Power {
        /// The most that the car should draw.
        cap: Watts,
        /// The car was not drawing about that already, so that a change can be seen.
        #[serde(default)]
        shows: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Charging,
    /// A paused session is still open, and goes on by itself unless it is stopped.
    Paused,
    Idle,
}

/// `None` for a fault, or a state that is not known.
fn activity(state: &wire::ConnectorState) -> Option<Activity> {
    match state.describe().0 {
        "charging" | "on" => Some(Activity::Charging),
        "paused" => Some(Activity::Paused),
        "fault" | "unknown" | "inoperative" => None,
        _ => Some(Activity::Idle),
    }
}

fn goal(starts: bool) -> Activity {
    if starts { Activity::Charging } else { Activity::Idle }
}

fn car_power(charger: &Charger, options: ReadOptions) -> Result<Option<Watts>, DeviceError> {
    Ok(charger.get::<Stat<wire::Power>>(options.live())?.stat.car())
}

/// Mains voltage is within a tenth of its nominal value, and cars draw a little under their limit.
fn is_near(power: Watts, cap: Watts) -> bool {
    power.0.abs_diff(cap.0) <= cap.0 / 8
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
    pub(super) fn plan_session(
        &self,
        charger: &Charger,
        call: &Call,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        self.broker.as_ref().ok_or_else(|| PlanError::Elsewhere("No MQTT broker is set up here.".into()))?;
        // Nothing is sure after a stop, so the floors on the car's charge hold these tools too. A start takes nothing away.
        let before = if call.tool == tools::START { None } else { Some(self.snapshot(charger, options)?) };
        let (device, all) =
            (charger.get::<wire::Device>(options)?, charger.get::<Vec<wire::Connector>>(options.live())?);
        let wire::Connector { name, stat } =
            the_connector(&all, |connector| &connector.name, call.args.get("element").and_then(Value::as_str))?;
        let state = stat.describe().0;
        let activity = activity(stat).ok_or_else(|| {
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
                let cap = device.power_at(amps);
                // The power itself wobbles between the preview and the confirmation, so the step must not hold it.
                let shows = activity != Activity::Charging
                    || car_power(charger, options)?.is_some_and(|power| !is_near(power, cap));
                (
                    format!("limit the current to {amps} until the charger restarts"),
                    json!(amps),
                    request,
                    Session::Power { cap, shows },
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
        plan.basis = json!([activity != Activity::Idle, stat.id_charge]);
        if amps.is_some() || activity != goal(starts) {
            let (setting, from) = if amps.is_some() { ("sessionAmps", Value::Null) } else { ("state", json!(state)) };
            plan.changes = vec![SettingChange { target: charger.name.clone(), setting: setting.into(), from, to }];
            plan.steps =
                vec![step(what, request, &device.serial, Expect::Session { connector: name.clone(), session })];
            plan.warnings.push(format!("{UNTRIED} Whether the schedule overrules it later is not known."));
        }
        let effect =
            effect(&call.tool, charger, &device.serial, call.args.clone(), members(json!({"amps": device.ampacity})));
        let mut planned = Planned { plan, effects: vec![effect], ..Planned::default() };
        if let Some(before) = before {
            let after = before.with(Setting::Current(amps.unwrap_or(Amps(0))));
            self.weigh(&mut planned, &[(before, after)]);
        }
        Ok(planned)
    }
}

/// The broker's taking a command says nothing, so only the connector's own state counts.
pub fn look(charger: &Charger, connector: &Word, session: Session, options: ReadOptions) -> Result<Look, DeviceError> {
    let all: Vec<wire::Connector> = charger.get(options)?;
    let stat = all.iter().find(|each| each.name == *connector).map(|each| &each.stat);
    let mut observed =
        members(json!({"state": stat.map(|stat| stat.describe().0), "code": stat.map(|stat| stat.state)}));
    let charging = all.iter().filter(|each| activity(&each.stat) == Some(Activity::Charging)).count();
    let seen = match (session, stat.and_then(activity)) {
        (Session::Running(starts), now) if now == Some(goal(starts)) => Seen::AsPlanned,
        (Session::Running(_), _) => Seen::Otherwise,
        // Power is reported for all connectors together.
        (Session::Power { cap, shows }, Some(Activity::Charging)) if charging == 1 => {
            let now = car_power(charger, options)?;
            observed.insert("carPowerW".into(), json!(now));
            match now {
                Some(now) if is_near(now, cap) && shows => Seen::AsPlanned,
                Some(now) if !is_near(now, cap) && now > cap => Seen::Otherwise,
                _ => Seen::NoWayToTell,
            }
        }
        (Session::Power { .. }, _) => Seen::NoWayToTell,
    };
    Ok(Look::of(seen, Some(observed.into())))
}
