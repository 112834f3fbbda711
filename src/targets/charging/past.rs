//! What only the log knows of a charger: which tasks Interlock made for itself, and what a session
//! was limited to.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    expect::{Expect, Expectation, SessionGoal},
    schedule::Task,
    snapshot::{PowerSettings, Schedule},
    tools,
    undo::{Restore, Undo},
    word::Word,
};
use crate::{
    audit::{ChangeRow, LogError, View},
    base::units::Amps,
    gate::UNDO,
    model::Status,
};

/// How many recent changes by each tool are searched, enough to reach each connector's latest plan.
const REMEMBERED: u32 = 32;
/// How many recent `set_session_current` changes are searched. It is large, so that many changes to
/// other connectors cannot hide one connector's latest limit.
const REMEMBERED_SESSION_LIMITS: u32 = 1000;

/// The tasks that Interlock made for a charging plan or `charge_now`. They come from the log,
/// because nothing on the charger marks them.
#[derive(Default)]
pub struct OwnTasks {
    standing: Vec<OwnTask>,
    /// Interlock's tasks that were removed. They are kept because an undo makes them Interlock's
    /// again.
    removed: Vec<OwnTask>,
}

struct OwnTask {
    serial: Word,
    connector: Word,
    maker: Maker,
    task: Task,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    ChargingPlan,
    ChargeNow,
}

impl Maker {
    pub const ALL: [Self; 2] = [Self::ChargingPlan, Self::ChargeNow];

    fn tool(self) -> &'static str {
        match self {
            Self::ChargingPlan => tools::APPLY_PLAN,
            Self::ChargeNow => tools::CHARGE_NOW,
        }
    }
}

impl OwnTasks {
    pub fn recall(view: &View, makers: &[Maker]) -> Result<Self, LogError> {
        let mut rows = Vec::new();
        for maker in makers {
            rows.extend(view.latest_sent(maker.tool(), REMEMBERED)?);
        }
        // Later changes can take those tasks away, and bring them back.
        if let Some(first) = rows.iter().map(|row| row.change_id).min() {
            for tool in [tools::ADD_SCHEDULE, tools::REMOVE_SCHEDULE, UNDO] {
                rows.extend(
                    view.latest_sent(tool, REMEMBERED)?
                        .into_iter()
                        .filter(|row| row.change_id > first),
                );
            }
        }
        rows.sort_by_key(|row| row.change_id);
        let mut own = Self::default();
        for row in rows {
            let story = view.known_story(row.change_id)?;
            if let Some(restore) = story.plan().and_then(|plan| plan.restore.as_ref()) {
                own.take_in(&row, Restore::deserialize(restore)?);
            }
        }
        Ok(own)
    }

    fn take_in(&mut self, row: &ChangeRow, Restore { serial, undo, .. }: Restore) {
        let Undo::Tasks {
            connector,
            added,
            removed,
            kept,
        } = undo
        else {
            return;
        };
        let is_among = |own: &OwnTask, tasks: &[Task]| {
            (&own.serial, &own.connector) == (&serial, &connector) && tasks.contains(&own.task)
        };
        if row.status == Status::Applied {
            self.removed.retain(|own| !is_among(own, &removed));
            self.removed
                .extend(self.standing.extract_if(.., |own| is_among(own, &removed)));
        }
        let added = [added, kept].concat();
        if row.tool == UNDO {
            self.standing
                .extend(self.removed.extract_if(.., |own| is_among(own, &added)));
            return;
        }
        // A task belongs to whoever made it last, even if it is just like an earlier one.
        self.standing.retain(|own| !is_among(own, &added));
        self.removed.retain(|own| !is_among(own, &added));
        if let Some(maker) = Maker::ALL
            .into_iter()
            .find(|maker| maker.tool() == row.tool)
        {
            self.standing.extend(added.into_iter().map(|task| OwnTask {
                serial: serial.clone(),
                connector: connector.clone(),
                maker,
                task,
            }));
        }
    }

    /// Those of one maker's tasks that are still in a schedule, unchanged.
    pub fn among(&self, serial: &Word, schedule: &Schedule, maker: Maker) -> Vec<Task> {
        let is_own = |task: &&Task| {
            self.standing.iter().any(|own| {
                (&own.serial, &own.connector, own.maker, &own.task)
                    == (serial, &schedule.connector, maker, *task)
            })
        };
        schedule.tasks.iter().filter(is_own).cloned().collect()
    }
}

/// The latest limit that was sent to each of a charger's connectors.
pub fn session_limits(
    view: &View,
    serial: &Word,
    power: &PowerSettings,
) -> Result<BTreeMap<Word, Amps>, LogError> {
    let mut limits = BTreeMap::new();
    for row in view.latest_sent(tools::SET_SESSION_CURRENT, REMEMBERED_SESSION_LIMITS)? {
        if limits.len() == power.connectors.len() {
            break;
        }
        // A `mismatch` means that the car was seen to exceed the limit, so the limit is not in
        // force.
        if row.status == Status::Mismatch {
            continue;
        }
        let story = view.known_story(row.change_id)?;
        for step in story.plan().iter().flat_map(|plan| &plan.steps) {
            if let Expectation {
                serial: sent_to,
                shows:
                    Expect::Session {
                        connector,
                        session: SessionGoal::Power { cap, .. },
                    },
            } = Expectation::deserialize(&step.expect)?
                && sent_to == *serial
            {
                limits
                    .entry(connector)
                    .or_insert(power.unit.current_at(cap));
            }
        }
    }
    Ok(limits)
}
