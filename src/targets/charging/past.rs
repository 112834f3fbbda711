//! What only the log knows of a charger: which tasks Interlock made for itself, what a session was
//! limited to, and how the charger was set earlier.

use std::{collections::BTreeMap, ops::Range};

use serde::Deserialize;

use super::{
    expect::{Expect, Expectation, SessionGoal},
    schedule::Task,
    setting::Setting,
    snapshot::{PowerSettings, Schedule, Snapshot},
    tools,
    undo::{Restore, Undo},
    word::Word,
};
use crate::{
    audit::{ChangeRow, LogError, Story, View},
    base::{
        calendar::{Span, Timestamp},
        units::Amps,
    },
    gate::UNDO,
    model::Status,
};

/// How many recent changes by each tool are searched, enough to reach each connector's latest plan.
const REMEMBERED: u32 = 32;
/// How many recent changes of a limit are searched. It is large, so that an agent cannot hide the
/// one that matters behind many others.
const REMEMBERED_LIMITS: u32 = 1000;

/// The tasks that Interlock made for a charging plan or `charge_now`. They come from the log,
/// because nothing on the charger marks them.
#[derive(Clone, Default)]
pub struct OwnTasks {
    standing: Vec<OwnTask>,
    /// Interlock's tasks that were removed. They are kept because an undo makes them Interlock's
    /// again.
    removed: Vec<OwnTask>,
}

#[derive(Clone)]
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
            if let Some(restore) = view.restore_of(row.change_id)? {
                own.take_in(&row, restore);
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
    for row in view.latest_sent(tools::SET_SESSION_CURRENT, REMEMBERED_LIMITS)? {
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

/// When each of a charger's connectors was last told to start.
pub fn starts(view: &View, serial: &Word) -> Result<BTreeMap<Word, Timestamp>, LogError> {
    let mut starts = BTreeMap::new();
    for row in view.latest_sent(tools::START, REMEMBERED)? {
        let story = view.known_story(row.change_id)?;
        for step in story.plan().iter().flat_map(|plan| &plan.steps) {
            let expected = Expectation::deserialize(&step.expect)?;
            if let (Expect::Session { connector, .. }, Some(sent)) = (expected.shows, story.sent)
                && expected.serial == *serial
            {
                starts.entry(connector).or_insert(sent.at);
            }
        }
    }
    Ok(starts)
}

/// The charger with the household limit and the current that it had before the agent alone lowered
/// them.
pub fn with_owners_power(view: &View, charger: &Snapshot) -> Result<Snapshot, LogError> {
    let mut rows = view.latest_sent(UNDO, REMEMBERED_LIMITS)?;
    // Most undos are of windows. Their summaries tell them apart without reading each one.
    rows.retain(|row| !row.summary.contains(" window "));
    for tool in [tools::SET_HOME_LIMIT, tools::SET_CURRENT] {
        rows.extend(view.latest_sent(tool, REMEMBERED_LIMITS)?);
    }
    rows.sort_by_key(|row| std::cmp::Reverse(row.change_id));
    let (mut owners, mut open) = (
        charger.clone(),
        vec![tools::SET_HOME_LIMIT, tools::SET_CURRENT],
    );
    for row in rows {
        if let Some(Restore {
            serial,
            undo: undo @ Undo::Setting { set, .. },
            ..
        }) = view.restore_of(row.change_id)?
            && serial == charger.serial
            && open.contains(&set.tool())
            && (row.approver.is_some() || !take_back(&mut owners, &undo))
        {
            open.retain(|tool| *tool != set.tool());
        }
        if open.is_empty() {
            break;
        }
    }
    Ok(owners)
}

/// The states that a charger has had in a period that ends now, each with its time. Only changes
/// through Interlock are known.
pub fn states_since(
    view: &View,
    charger: &Snapshot,
    period: Range<Timestamp>,
) -> Result<Vec<(Range<Timestamp>, Snapshot)>, LogError> {
    let mut stories = Vec::new();
    // A change is filed under the time at which it was asked for, which is before it was sent.
    for row in view.sent_since(period.start - Span::DAY)? {
        if row.at >= period.start - Span::HOUR || row.approver.is_some() {
            stories.push(view.known_story(row.change_id)?);
        }
    }
    stories.retain(|story| {
        story
            .plan()
            .is_some_and(|plan| plan.holds == charger.serial.as_str())
    });
    stories.sort_by_key(|story| (story.sent.map(|sent| sent.at), story.id()));
    let (mut states, mut state, mut until) = (Vec::new(), charger.clone(), period.end);
    for story in stories.iter().rev() {
        let Some(sent) = story.sent.filter(|sent| period.start < sent.at) else {
            break;
        };
        states.push((sent.at..until, state.clone()));
        until = sent.at.min(until);
        match (view.restore_of(story.id())?, &mut state.clock) {
            (Some(Restore { undo, .. }), _) => drop(take_back(&mut state, &undo)),
            (None, Some(clock)) => {
                clock.ahead_seconds = drift_before(story).unwrap_or(clock.ahead_seconds)
            }
            (None, None) => {}
        }
    }
    states.push((period.start..until, state));
    Ok(states)
}

/// How far the charger's clock was ahead before a change that set it.
fn drift_before(story: &Story) -> Option<i64> {
    let change = (story.plan()?.changes.iter()).find(|change| change.setting == tools::CLOCK)?;
    Some(change.from.as_i64()? - story.at.seconds())
}

/// Puts back, in a snapshot, what a change replaced. False if the setting has moved since.
fn take_back(snapshot: &mut Snapshot, undo: &Undo) -> bool {
    let is_as_set = match undo {
        Undo::Setting { set, .. } => snapshot.like(*set) == Some(*set),
        Undo::Tasks { .. } => true,
    };
    let (Some(power), true) = (&mut snapshot.power, is_as_set) else {
        return false;
    };
    match undo {
        Undo::Setting { was, .. } => match (*was, &mut power.solar) {
            (Setting::HomeLimit(limit) | Setting::GroupLimit(limit), _) => power.limit = limit,
            (Setting::Current(amps), _) => power.unit.current = amps,
            (Setting::Solar { enabled, .. }, Some(solar)) => solar.enabled = enabled,
            _ => {}
        },
        Undo::Tasks {
            connector,
            added,
            removed,
            ..
        } => {
            for own in
                (power.connectors.iter_mut()).filter(|each| each.schedule.connector == *connector)
            {
                own.schedule
                    .tasks
                    .retain(|task| !added.contains(task) && !removed.contains(task));
                own.schedule.tasks.extend(removed.iter().cloned());
            }
        }
    }
    true
}
