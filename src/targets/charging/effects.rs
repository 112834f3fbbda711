//! Turns differences between snapshots into effects. Each is named after the tool that makes such a
//! change directly, whichever tool was called.

use serde_json::{Value, json};

use super::{
    Household,
    clock::{LARGE_CORRECTION_SECONDS, both_times},
    difference::{Difference, TaskChanges},
    guard::Opening,
    schedule::{Listed, Slot, Task, Weekday, listed},
    snapshot::Snapshot,
    tools,
    word::Word,
};
use crate::{
    base::{calendar::Window, units::Watts},
    model::{Args, Call, Derived, DeviceId, Doubt, Effect, Operation, Reason, Rule, members},
};

pub fn effects(
    call: &Call,
    before: &Snapshot,
    differences: &[Difference],
    leftovers: &[Task],
    openings: &[Opening],
) -> Vec<Effect> {
    let mut effects: Vec<Effect> = Vec::new();
    for new in differences
        .iter()
        .filter_map(|difference| of_difference(difference, call))
    {
        // Merge the effects of one tool: `set_device_time` sets the clock and the zone in two
        // requests, but is judged as one call.
        match effects
            .iter_mut()
            .find(|effect| effect.operation == new.operation)
        {
            Some(effect) => {
                effect.values.extend(new.values);
                effect.current.extend(new.current);
                effect.derived = new
                    .derived
                    .into_iter()
                    .chain(std::mem::take(&mut effect.derived))
                    .collect();
            }
            None => effects.push(new),
        }
    }
    effects.extend(
        TaskChanges::in_all(differences)
            .into_iter()
            .flat_map(|changes| of_tasks(changes, leftovers)),
    );
    effects.extend((openings.iter()).map(|each| adding(&each.connector, each.window, None, None)));
    for effect in &mut effects {
        (effect.target, effect.device) =
            (Some(before.charger.clone()), DeviceId::from(&before.serial));
        effect.values.retain(|_, value| !value.is_null());
        effect.safer_if_lower = tools::safer_if_lower(&effect.operation.tool);
        effect
            .values
            .insert("charger".into(), before.charger.clone().into());
        // Add the call's other arguments, so that the policy limits even those that change nothing.
        // They never replace a value that was derived from the requests.
        if effect.operation.tool == call.tool {
            for (name, argument) in &call.args {
                effect
                    .values
                    .entry(name)
                    .or_insert_with(|| argument.clone());
            }
        }
    }
    effects
}

fn effect(tool: &str, values: Value, current: Value) -> Effect {
    Effect {
        operation: Operation::named(tool),
        values: members(values),
        current: members(current),
        ..Effect::default()
    }
}

fn adding(
    connector: &Word,
    window: Window,
    cap: Option<Watts>,
    days: Option<&[Weekday]>,
) -> Effect {
    let values = json!({"start": window.start, "end": window.end, "maxPowerW": cap, "days": days, "element": connector});
    Effect {
        derived: [Derived::named(tools::WINDOW, json!(window), None)].into(),
        ..effect(tools::ADD_SCHEDULE, values, json!({}))
    }
}

/// Adds the skew as a derived value. Its current value is always 0, so that a clock that is already
/// wrong does not excuse setting another wrong time.
fn with_skew(effect: Effect, seconds: i64) -> Effect {
    Effect {
        derived: [Derived::named(tools::SKEW, seconds.abs(), Some(0.0))].into(),
        ..effect
    }
}

/// The effect of one difference. `None` for a task, because `of_tasks` judges tasks as the windows
/// that they make together.
fn of_difference(difference: &Difference, call: &Call) -> Option<Effect> {
    Some(match difference {
        Difference::Setting { was, set } => {
            let (current, mut values) = (was.values(), set.values());
            // Drop the unchanged values, because a policy can require an argument to be left out.
            // `effects` adds back those that the call really gave.
            if call.tool == set.tool() {
                values.retain(|name, value| current.get(name) != Some(value));
            }
            effect(set.tool(), values.into(), current.into())
        }
        Difference::Clock { was, set } => {
            let values = json!({"epochSeconds": set.fixed_epoch()});
            with_skew(
                effect(
                    tools::SET_TIME,
                    values,
                    json!({"epochSeconds": was.time.seconds()}),
                ),
                set.ahead_seconds,
            )
        }
        Difference::Zone { set, .. } => {
            with_skew(effect(tools::SET_TIME, json!(set), json!({})), 0)
        }
        Difference::Running { was, is_running } => effect(
            if *is_running {
                tools::START
            } else {
                tools::STOP
            },
            json!({"element": was.connector}),
            json!({}),
        ),
        Difference::SessionLimit {
            was,
            held_to,
            if_lifted,
            set,
            ..
        } => Effect {
            or_current: if if_lifted == held_to {
                Args::new()
            } else {
                members(json!({"amps": if_lifted}))
            },
            ..effect(
                tools::SET_SESSION_CURRENT,
                json!({"amps": set, "element": was.connector}),
                json!({"amps": held_to}),
            )
        },
        Difference::TaskAdded { .. } | Difference::TaskRemoved { .. } => return None,
    })
}

fn of_tasks(
    TaskChanges {
        connector,
        added,
        mut removed,
    }: TaskChanges,
    leftovers: &[Task],
) -> Vec<Effect> {
    let mut effects = Vec::new();
    for Listed { first, slots, .. } in listed(&added) {
        let days = if first.days.are_all() {
            None
        } else {
            Some(first.days.weekdays())
        };
        if slots.is_empty() {
            effects.push(effect(
                tools::ADD_SCHEDULE,
                json!({"element": connector}),
                json!({}),
            ));
        }
        let add = |slot: &Slot| adding(&connector, slot.window(), slot.cap, days.as_deref());
        effects.extend(slots.iter().map(add));
    }
    removed.retain(|task| !leftovers.contains(task));
    let removal = |gone: Listed| {
        effect(
            tools::REMOVE_SCHEDULE,
            json!({"id": gone.first.id, "element": connector}),
            json!({}),
        )
    };
    effects.extend(listed(&removed).into_iter().map(removal));
    effects
}

/// The uncertainties that make a change need a person: a large clock correction, or windows on a
/// charger whose time zone is wrong.
pub fn doubts(household: &Household, before: &Snapshot, differences: &[Difference]) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let ahead = before.clock.map_or(0, |clock| clock.ahead_seconds);
    let correction = |difference: &Difference| match difference {
        Difference::Clock { was, set } => Some((was.ahead_seconds - set.ahead_seconds).abs()),
        Difference::Zone { .. } => Some(0),
        _ => None,
    };
    // The clock's present error counts too, or two smaller steps could do what one large step may
    // not.
    if differences
        .iter()
        .filter_map(correction)
        .any(|seconds| seconds.max(ahead.abs()) > LARGE_CORRECTION_SECONDS)
    {
        let message = if ahead.abs() > LARGE_CORRECTION_SECONDS {
            format!(
                "This is more than a correction of 15 minutes. {}. A machine can start with a wrong clock, so a person must say which is right.",
                both_times(household, ahead)
            )
        } else {
            "This would move the charger's clock by more than 15 minutes, and every window with it. That needs a person.".into()
        };
        doubts.push(Doubt {
            reason: Reason::new(Rule::Correction, message),
            limit: Some(tools::SKEW.into()),
        });
    }
    let is_zone_wrong = before
        .power
        .as_ref()
        .is_some_and(|power| power.zone.warning().is_some());
    if is_zone_wrong && !TaskChanges::in_all(differences).is_empty() {
        let message = "The charger's time zone is not the household's, so a change to its windows needs a person.";
        doubts.push(Doubt {
            reason: Reason::new(Rule::Zone, message),
            limit: None,
        });
    }
    doubts
}
