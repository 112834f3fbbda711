//! Sending a step to a charger, and looking whether it shows.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Charger, DeviceError, Fleet, ReadOptions,
    field::Decode,
    plan_clock,
    schedule::{self, Task},
    setting::{self, Setting},
    wire::{self, Cfg, Word},
    zone::Occurrence,
};
use crate::{
    base::{calendar::Deadline, text::quote},
    gate::{Look, Permit, Seen, Sent, SentAt},
    model::{Request, Step},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Expect {
    Setting(Setting),
    Task {
        connector: Word,
        task: Task,
    },
    NoTask {
        connector: Word,
        id: u32,
    },
    /// The time that was set; `None` for the right time.
    Clock(Option<u32>),
    Zone(Value),
    Session {
        connector: Word,
        session: super::plan_session::Session,
    },
}

#[derive(Serialize, Deserialize)]
struct Expected {
    serial: Word,
    shows: Expect,
}

pub fn step(summary: String, request: Request, serial: &Word, shows: Expect) -> Step {
    Step { summary, request, expect: json!(Expected { serial: serial.clone(), shows }) }
}

pub fn send(charger: &Charger, permit: Permit, deadline: Deadline) -> Sent {
    let name = &charger.name;
    let response = match charger.send(permit, deadline) {
        Ok(response) => response,
        Err(error) if error.nothing_was_sent() => {
            return Sent::NotSent(format!("{name} could not be reached: {error}."));
        }
        Err(error) => return Sent::InDoubt(format!("The write went to {name}, but {error}.")),
    };
    let status = response.status;
    // A refusal can come with HTTP 200, and for each connector on its own.
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let parts = body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    let refusals: Vec<&Value> = parts
        .iter()
        .map(|part| part.get("data").unwrap_or(part))
        .filter(|part| part.get("error").and_then(bool::read) == Some(true))
        .collect();
    let said = refusals
        .first()
        .and_then(|refusal| refusal.get("msg")?.as_str())
        .map(|message| format!(", saying {}", quote(&charger.text(message))));
    let said = said.unwrap_or_default();
    match refusals.len() {
        _ if status.is_client_error() => {
            Sent::Refused(format!("{name} refused the write with HTTP {}{said}.", status.as_u16()))
        }
        _ if !status.is_success() => {
            Sent::InDoubt(format!("{name} answered the write with HTTP {}{said}.", status.as_u16()))
        }
        0 => Sent::Accepted(None),
        refused if refused == parts.len() => Sent::Refused(format!("{name} refused the write{said}.")),
        _ => Sent::InDoubt(format!("{name} refused the write for some connectors{said}.")),
    }
}

impl Fleet {
    pub(super) fn check_step(
        &self,
        charger: &Charger,
        step: &Step,
        sent: &SentAt,
        options: ReadOptions,
    ) -> Result<Look, String> {
        let Expected { serial, shows } = Expected::deserialize(&step.expect).map_err(|error| error.to_string())?;
        if !sent.just_now && charger.get::<wire::Identity>(options).map_err(|error| error.to_string())?.serial != serial
        {
            return Err(format!("{} is now another device.", charger.name));
        }
        self.look(charger, shows, sent, options).map_err(|error| error.to_string())
    }

    fn look(&self, charger: &Charger, shows: Expect, sent: &SentAt, options: ReadOptions) -> Result<Look, DeviceError> {
        let seen = |is_as_planned| if is_as_planned { Seen::AsPlanned } else { Seen::Otherwise };
        let look_at_tasks = |connector: &Word, is_as_planned: &dyn Fn(&[Task]) -> bool| {
            let schedulers = setting::schedulers(charger, options)?;
            let tasks = schedulers
                .iter()
                .find(|scheduler| scheduler.name == *connector)
                .map(|scheduler| scheduler.data.cfg.tasks.as_slice());
            Ok(Look {
                seen: seen(tasks.is_some_and(is_as_planned)),
                observed: Some(json!({"windows": tasks.map(schedule::describe)})),
                sightings: setting::schedule_sightings(charger, &schedulers),
                // An empty charger gives its zone away only once it holds a window.
                warning: self.zone_of(charger, &schedulers).wrong().map(|wrong| wrong.warning()),
            })
        };
        match shows {
            Expect::Task { connector, task } => look_at_tasks(&connector, &|tasks| tasks.contains(&task)),
            Expect::NoTask { connector, id } => {
                look_at_tasks(&connector, &|tasks| !tasks.iter().any(|task| task.is_window && task.id == id))
            }
            Expect::Setting(wanted) => {
                let now = wanted.read(charger, options)?;
                let mut observed = now.values();
                if let Setting::HomeLimit(_) = now {
                    // Whether these follow the limit is unconfirmed, so they are reported and not judged.
                    observed.insert(
                        "limitByPhaseW".into(),
                        json!(charger.get::<Cfg<wire::Modulator>>(options)?.cfg.limit_power_by_phase),
                    );
                }
                let look = Look::of(seen(now.shows(wanted)), Some(observed.into()));
                Ok(Look { sightings: now.sightings(charger), ..look })
            }
            Expect::Clock(set_to) => {
                let (shown, ahead) = plan_clock::drift(charger, options)?;
                let should_be_ahead = set_to.map_or(0, |epoch| i64::from(epoch) - sent.at.seconds());
                let is_right = (ahead - should_be_ahead).abs() <= plan_clock::TOLERANCE_SECONDS;
                Ok(Look::of(seen(is_right), Some(json!({"epochSeconds": shown.seconds(), "driftSeconds": ahead}))))
            }
            Expect::Session { connector, session } => super::plan_session::look(charger, &connector, session, options),
            Expect::Zone(wanted) => {
                let shown = plan_clock::zone(charger, options)?;
                let rule = shown.as_ref().unwrap_or(&wanted).get("timezone").and_then(Value::as_str);
                self.note_zone(charger, rule.and_then(|rule| Occurrence::under(rule, sent.at)));
                Ok(match shown {
                    Some(zone) => Look::of(seen(zone == wanted), Some(zone)),
                    None => Look::of(Seen::NoWayToTell, None),
                })
            }
        }
    }
}
