//! What people have decided about a charger, and what of that still stands: the changes that a
//! person approved, and those that were made outside Interlock.

use serde_json::Value;

use super::{
    Household,
    cheapest::LONGEST_PLAN,
    schedule::{Task, stored_windows, tasks_among},
    setting::connector_of,
    snapshot::Snapshot,
    tools::{self, ChargeNow, PlanCharging},
    undo::{Restore, Undo},
    word::Word,
};
use crate::{
    audit::{LogError, Story, View},
    base::calendar::{Span, Timestamp, parse_coming},
    model::{SettingChange, tool::parse},
};

/// How long a choice stands if it has no end of its own.
const STANDS: Span = Span::DAY;

#[derive(Clone)]
pub struct Choice {
    pub at: Timestamp,
    pub until: Timestamp,
    pub was_outside: bool,
    pub stake: Stake,
}

/// What a choice gives the person a right to.
#[derive(Clone)]
pub enum Stake {
    /// A setting, by the name that the log gives it, is not moved back.
    Setting {
        name: String,
        from: Value,
        to: Value,
    },
    /// The car gets this much before the choice ends. `None` means all that it would get now.
    Energy {
        connector: Word,
        kwh: Option<f64>,
        tasks: Vec<Task>,
    },
    /// These windows stay.
    Added { connector: Word, tasks: Vec<Task> },
    /// The hours of these windows stay as their removal left them.
    Removed { connector: Word, tasks: Vec<Task> },
}

/// The choices about a charger that stand at `now`, oldest first. `waited` is the longest that a
/// change can have waited for its approval.
pub fn standing(
    view: &View,
    household: &Household,
    charger: &Snapshot,
    now: Timestamp,
    waited: Span,
) -> Result<Vec<Choice>, LogError> {
    let mut all = Vec::new();
    for row in view.sent_since(now - LONGEST_PLAN - waited)? {
        let could_stand = row.at > now - STANDS - waited || row.tool == tools::APPLY_PLAN;
        if row.approver.is_some() && could_stand {
            all.extend(approved(
                view,
                &view.known_story(row.change_id)?,
                household,
                charger,
            )?);
        }
    }
    for (at, change) in view.outside_changes_since(now - STANDS)? {
        let is_this_charger = match &change.device {
            Some(device) => device.as_str() == charger.serial.as_str(),
            None => change.target == charger.charger,
        };
        if is_this_charger {
            all.extend(outside(charger, at, change.setting, change.from, change.to));
        }
    }
    // The gate logs what this very reading has found only once the call is planned.
    for seen in charger.sightings() {
        if let Some((was, _)) = view.last_seen(&seen)?
            && was != seen.value
        {
            all.extend(outside(charger, now, seen.setting, was, seen.value));
        }
    }
    all.retain(|choice| now < choice.until);
    all.sort_by_key(|choice| choice.at);
    Ok(all)
}

fn approved(
    view: &View,
    story: &Story,
    household: &Household,
    charger: &Snapshot,
) -> Result<Vec<Choice>, LogError> {
    let (Some(plan), Some(sent)) = (story.plan(), story.sent) else {
        return Ok(Vec::new());
    };
    // The first release logged a charger's name here, and not its serial number.
    if plan.holds != charger.serial.as_str() && plan.holds != charger.charger {
        return Ok(Vec::new());
    }
    let choice = |stake, until| Choice {
        at: sent.at,
        until,
        was_outside: false,
        stake,
    };
    let for_a_day = |stake| choice(stake, sent.at + STANDS);
    let restore = view.restore_of::<Restore>(story.id())?;
    let Some(Undo::Tasks {
        connector,
        added,
        removed,
        ..
    }) = restore.map(|restore| restore.undo)
    else {
        let setting = |change: &SettingChange| Stake::Setting {
            name: change.setting.clone(),
            from: change.from.clone(),
            to: change.to.clone(),
        };
        return Ok(plan.changes.iter().map(setting).map(for_a_day).collect());
    };
    let (tool, args) = (story.attempt.tool.as_str(), &story.attempt.args);
    let wish = match tool {
        tools::APPLY_PLAN => parse(args)
            .ok()
            .map(|wish: PlanCharging| (Some(wish.energy_kwh), wish.ready_by)),
        tools::CHARGE_NOW => parse(args).ok().map(|wish: ChargeNow| (None, wish.until)),
        _ => None,
    };
    if let Some((kwh, end)) = wish {
        let until = parse_coming(&end, household.zone, story.at).unwrap_or(sent.at + STANDS);
        let energy = Stake::Energy {
            connector,
            kwh,
            tasks: added,
        };
        return Ok(vec![choice(energy, until)]);
    }
    // What adding a window removes is only Interlock's own tidying up, and not the person's choice.
    let removed = if tool == tools::ADD_SCHEDULE {
        Vec::new()
    } else {
        removed
    };
    Ok(of_windows(connector, added, removed)
        .map(for_a_day)
        .collect())
}

fn of_windows(
    connector: Word,
    added: Vec<Task>,
    removed: Vec<Task>,
) -> impl Iterator<Item = Stake> {
    let has_windows = |tasks: &[Task]| tasks.iter().any(Task::blocks_other_hours);
    let kept = has_windows(&added).then(|| Stake::Added {
        connector: connector.clone(),
        tasks: added,
    });
    let closed = has_windows(&removed).then_some(Stake::Removed {
        connector,
        tasks: removed,
    });
    kept.into_iter().chain(closed)
}

fn outside(charger: &Snapshot, at: Timestamp, name: String, from: Value, to: Value) -> Vec<Choice> {
    let stakes = match connector_of(&name) {
        None => vec![Stake::Setting { name, from, to }],
        Some(connector) => {
            let only_in = |one: &Value, other: &Value| -> Vec<String> {
                let lines = one.as_array().into_iter().flatten();
                let own =
                    lines.filter(|line| other.as_array().is_none_or(|other| !other.contains(line)));
                own.filter_map(Value::as_str).map(String::from).collect()
            };
            let schedule = (charger.power.as_ref()).and_then(|power| power.schedule(&connector));
            let added = schedule.map_or(Vec::new(), |now| {
                tasks_among(&now.tasks, &only_in(&to, &from))
            });
            let removed = only_in(&from, &to);
            let removed = removed
                .iter()
                .flat_map(|line| stored_windows(line))
                .collect();
            of_windows(connector, added, removed).collect()
        }
    };
    let choice = |stake| Choice {
        at,
        until: at + STANDS,
        was_outside: true,
        stake,
    };
    stakes.into_iter().map(choice).collect()
}
