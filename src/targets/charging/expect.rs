//! What a re-read should show after a step, and checking whether it does. These types are stored in
//! the log, so their serialised form must stay readable.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Charger, DeviceError, Driver, Fleet, Household, ReadOptions,
    clock::TOLERANCE_SECONDS,
    difference::Difference,
    driver::{Trouble, at_once},
    schedule::{Task, describe},
    setting::{Guarded, Setting},
    snapshot::{ClockReading, ZoneRule},
    status::Activity,
    word::Word,
    zone::{Occurrence, note_zone, zone_of},
};
use crate::{
    base::units::Watts,
    gate::{Look, Seen, SentAt},
    model::members,
};

#[derive(Serialize, Deserialize)]
pub struct Expectation {
    pub serial: Word,
    pub shows: Expect,
}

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
    /// The time that was set; `None` for this machine's.
    Clock(Option<i64>),
    Zone(ZoneRule),
    Session {
        connector: Word,
        session: SessionGoal,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SessionGoal {
    Running(bool),
    Power {
        /// The most that the car should draw.
        cap: Watts,
        /// Whether a draw near `cap` would prove that the limit took effect. It is false if the car
        /// was already drawing about that much, or its draw was unknown.
        #[serde(default)]
        shows: bool,
    },
}

/// Whether a measured power is within an eighth of `cap`. The margin is because mains voltage
/// varies by a tenth, and cars draw a little under their limit.
fn is_near(power: Watts, cap: Watts) -> bool {
    power.0.abs_diff(cap.0) <= cap.0 / 8
}

fn seen_if(is_as_planned: bool) -> Seen {
    if is_as_planned {
        Seen::AsPlanned
    } else {
        Seen::Otherwise
    }
}

impl Expectation {
    pub fn of(serial: &Word, difference: &Difference) -> Self {
        let shows = match difference.clone() {
            Difference::Setting { set, .. } => Expect::Setting(set),
            Difference::TaskAdded { connector, task } => Expect::Task { connector, task },
            Difference::TaskRemoved { connector, task } => Expect::NoTask {
                connector,
                id: task.id,
            },
            Difference::Clock { set, .. } => Expect::Clock(set.fixed_epoch()),
            Difference::Zone { set, .. } => Expect::Zone(set),
            Difference::Running { was, is_running } => Expect::Session {
                connector: was.connector,
                session: SessionGoal::Running(is_running),
            },
            Difference::SessionLimit { was, cap, .. } => {
                // Store a flag and not the measured power. The power varies between preview and
                // confirmation, and a step that differed would void the change.
                let shows = was.state.activity() != Some(Activity::Charging)
                    || was.car_power.is_some_and(|power| !is_near(power, cap));
                Expect::Session {
                    connector: was.connector,
                    session: SessionGoal::Power { cap, shows },
                }
            }
        };
        Self {
            serial: serial.clone(),
            shows,
        }
    }

    /// Re-reads the device that the step was sent to. `target` is the name that the device had
    /// then.
    pub fn check(
        &self,
        fleet: &Fleet,
        target: &str,
        sent: &SentAt,
        options: ReadOptions,
    ) -> Result<Look, DeviceError> {
        let named = fleet.chargers.iter().find(|charger| charger.name == target);
        if let Some(charger) = named
            && (sent.just_now || charger.driver.serial(options)? == self.serial)
        {
            return self.look(&fleet.household, charger, sent, options);
        }
        // The device may have another name here, or have moved to another charger's address.
        let others: Vec<&Charger> = fleet
            .chargers
            .iter()
            .filter(|charger| charger.name != target)
            .collect();
        let serials = at_once(&others, |charger| charger.driver.serial(options));
        match others
            .iter()
            .zip(serials)
            .find(|(_, serial)| serial.as_ref().is_ok_and(|serial| *serial == self.serial))
        {
            Some((charger, _)) => self.look(&fleet.household, charger, sent, options),
            None if named.is_some() => Ok(Look::of(
                Seen::Replaced(format!(
                    "{target} is now another device, so this change can no longer be checked."
                )),
                None,
            )),
            None => Err(DeviceError {
                message: format!("{target} is not set up here."),
                trouble: Trouble::Other,
            }),
        }
    }

    fn look(
        &self,
        household: &Household,
        charger: &Charger,
        sent: &SentAt,
        options: ReadOptions,
    ) -> Result<Look, DeviceError> {
        let driver = &*charger.driver;
        let look_at_tasks = |connector: &Word, is_as_planned: &dyn Fn(&[Task]) -> bool| {
            let schedules = driver.schedules(options)?;
            let tasks = schedules
                .iter()
                .find(|each| each.connector == *connector)
                .map(|each| each.tasks.as_slice());
            Ok(Look {
                seen: seen_if(tasks.is_some_and(is_as_planned)),
                observed: Some(json!({"windows": tasks.map(describe)})),
                // Check the zone again, because a charger reveals its zone only through a window,
                // and this step may have added the first.
                warning: zone_of(household, || Some(self.serial.clone()), &schedules).warning(),
                sightings: Guarded {
                    settings: Vec::new(),
                    schedules,
                }
                .sightings(&charger.name, Some(&self.serial)),
            })
        };
        match &self.shows {
            Expect::Task { connector, task } => {
                look_at_tasks(connector, &|tasks| tasks.contains(task))
            }
            Expect::NoTask { connector, id } => look_at_tasks(connector, &|tasks| {
                !tasks.iter().any(|task| task.is_window && task.id == *id)
            }),
            Expect::Setting(wanted) => {
                let (now, beside) = driver.setting(*wanted, options)?;
                let look = Look::of(
                    seen_if(now.shows(*wanted)),
                    Some(now.values().into_iter().chain(beside).collect()),
                );
                Ok(Look {
                    sightings: Guarded {
                        settings: vec![now],
                        schedules: Vec::new(),
                    }
                    .sightings(&charger.name, Some(&self.serial)),
                    ..look
                })
            }
            Expect::Clock(set_to) => {
                let ClockReading {
                    time,
                    ahead_seconds,
                    ..
                } = driver.clock(options)?;
                let should_be_ahead =
                    set_to.map_or(0, |epoch| epoch.saturating_sub(sent.at.seconds()));
                let is_right =
                    ahead_seconds.abs_diff(should_be_ahead) <= TOLERANCE_SECONDS.unsigned_abs();
                Ok(Look::of(
                    seen_if(is_right),
                    Some(json!({"epochSeconds": time.seconds(), "driftSeconds": ahead_seconds})),
                ))
            }
            Expect::Zone(wanted) => {
                let shown = driver.zone_rule(options)?;
                note_zone(
                    household,
                    || Some(self.serial.clone()),
                    Occurrence::under(&shown.as_ref().unwrap_or(wanted).timezone, sent.at),
                );
                Ok(match shown {
                    Some(rule) => Look::of(seen_if(rule == *wanted), Some(json!(rule))),
                    None => Look::of(Seen::NoWayToTell, None),
                })
            }
            Expect::Session { connector, session } => {
                look_at_session(driver, connector, *session, options)
            }
        }
    }
}

/// Checks a session command against the connector's own state, since the broker accepting the
/// command does not show that the charger obeyed it.
fn look_at_session(
    driver: &dyn Driver,
    connector: &Word,
    goal: SessionGoal,
    options: ReadOptions,
) -> Result<Look, DeviceError> {
    let all = driver.connectors(options)?;
    let own = all.iter().find(|each| each.connector == *connector);
    let mut observed =
        members(json!({"state": own.map(|own| own.state), "code": own.map(|own| own.code)}));
    let charging = all
        .iter()
        .filter(|each| each.state.activity() == Some(Activity::Charging))
        .count();
    let seen = match (goal, own.and_then(|own| own.state.activity())) {
        (SessionGoal::Running(true), now) => seen_if(now == Some(Activity::Charging)),
        (SessionGoal::Running(false), now) => seen_if(now == Some(Activity::Idle)),
        // The charger reports only the total power of its connectors, so a limit can be checked
        // only while exactly one is charging.
        (SessionGoal::Power { cap, shows }, Some(Activity::Charging)) if charging == 1 => {
            let now = driver.power(options)?.car;
            observed.insert("carPowerW".into(), json!(now));
            match now {
                Some(now) if is_near(now, cap) && shows => Seen::AsPlanned,
                Some(now) if !is_near(now, cap) && now > cap => Seen::Otherwise,
                _ => Seen::NoWayToTell,
            }
        }
        (SessionGoal::Power { .. }, _) => Seen::NoWayToTell,
    };
    Ok(Look::of(seen, Some(observed.into())))
}
