//! How one state of a charger differs from the one before it.

use std::collections::BTreeMap;

use super::{
    clock::TOLERANCE_SECONDS,
    schedule::Task,
    setting::Setting,
    snapshot::{ClockReading, Schedule, Session, Snapshot, ZoneRule},
    word::Word,
};
use crate::base::units::{Amps, Watts};

#[derive(Clone, Debug)]
pub enum Difference {
    Setting {
        was: Setting,
        set: Setting,
    },
    TaskAdded {
        connector: Word,
        task: Task,
    },
    TaskRemoved {
        connector: Word,
        task: Task,
    },
    Clock {
        was: ClockReading,
        set: ClockReading,
    },
    Zone {
        was: Option<ZoneRule>,
        set: ZoneRule,
    },
    /// `was` is the session before the command.
    Running {
        was: Session,
        is_running: bool,
    },
    SessionLimit {
        was: Session,
        /// The current that the log says the session is held to, and the one that it has if a restart has lifted that.
        held_to: Amps,
        if_lifted: Amps,
        set: Amps,
        cap: Watts,
    },
}

impl Difference {
    pub fn between(before: &Snapshot, after: &Snapshot) -> Vec<Self> {
        let settings = before
            .settings()
            .into_iter()
            .zip(after.settings())
            .filter(|(was, set)| was != set);
        let mut all: Vec<Self> = settings
            .map(|(was, set)| Self::Setting { was, set })
            .collect();
        if let (Some(was), Some(set)) = (&before.power, &after.power) {
            all.extend(
                was.schedules()
                    .zip(set.schedules())
                    .flat_map(|(was, set)| Self::in_schedule(was, set)),
            );
        }
        if let (Some(was), Some(set)) = (before.clock, after.clock)
            && (was.ahead_seconds - set.ahead_seconds).abs() > TOLERANCE_SECONDS
        {
            all.push(Self::Clock { was, set });
        }
        if let Some(set) = &after.zone_rule
            && before.zone_rule != after.zone_rule
        {
            all.push(Self::Zone {
                was: before.zone_rule.clone(),
                set: set.clone(),
            });
        }
        if let (Some(was), Some(set)) = (&before.session, &after.session) {
            if was.state.activity() != set.state.activity() {
                all.push(Self::Running {
                    was: was.clone(),
                    is_running: set.is_running == Some(true),
                });
            }
            if let (Some(limit), Some(power)) = (set.limit, &before.power)
                && was.limit != set.limit
            {
                let (held_to, cap) = (
                    power.session_current(&was.connector),
                    power.unit.power_at(limit),
                );
                all.push(Self::SessionLimit {
                    was: was.clone(),
                    held_to,
                    if_lifted: power.unit.current,
                    set: limit,
                    cap,
                });
            }
        }
        all
    }

    fn in_schedule(was: &Schedule, set: &Schedule) -> Vec<Self> {
        let only_in = |one: &Schedule, other: &Schedule| {
            Vec::from_iter(
                one.tasks
                    .iter()
                    .filter(|task| !other.tasks.contains(task))
                    .cloned(),
            )
        };
        let added = only_in(set, was).into_iter().map(|task| Self::TaskAdded {
            connector: was.connector.clone(),
            task,
        });
        let removed = only_in(was, set).into_iter().map(|task| Self::TaskRemoved {
            connector: was.connector.clone(),
            task,
        });
        added.chain(removed).collect()
    }
}

/// All that a change adds to and removes from one connector's schedule.
pub struct TaskChanges {
    pub connector: Word,
    pub added: Vec<Task>,
    pub removed: Vec<Task>,
}

impl TaskChanges {
    pub fn in_all(differences: &[Difference]) -> Vec<Self> {
        let mut by_connector = BTreeMap::<&Word, (Vec<Task>, Vec<Task>)>::new();
        for difference in differences {
            match difference {
                Difference::TaskAdded { connector, task } => by_connector
                    .entry(connector)
                    .or_default()
                    .0
                    .push(task.clone()),
                Difference::TaskRemoved { connector, task } => by_connector
                    .entry(connector)
                    .or_default()
                    .1
                    .push(task.clone()),
                _ => {}
            }
        }
        by_connector
            .into_iter()
            .map(|(connector, (added, removed))| Self {
                connector: connector.clone(),
                added,
                removed,
            })
            .collect()
    }
}
