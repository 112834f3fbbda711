//! Differences as a person reads them.

use serde_json::{Value, json};

use super::{
    Household,
    clock::drift_warning,
    difference::{Difference, TaskChanges},
    driver::SessionCommand,
    schedule::{describe, listed},
    setting::{Setting, connector_of, schedule_setting},
    snapshot::{PowerSettings, Schedule, Snapshot},
    terms,
    word::Word,
};
use crate::{
    base::{
        calendar::Zone,
        text::{clean, quote},
    },
    model::SettingChange,
};

/// The summary of one step. It includes no reading of a clock, because the step must be identical
/// when it is planned again.
pub fn of_step(difference: &Difference, zone: Zone) -> String {
    match difference {
        Difference::Setting { was, set } => {
            format!("{} {} -> {}", set.label(), was.display(), set.display())
        }
        Difference::TaskAdded { task, .. } => format!("add task {}: {task}", task.id),
        Difference::TaskRemoved { task, .. } => format!("remove task {}: {task}", task.id),
        Difference::Clock { set, .. } if set.is_synchronised => {
            "set the clock to this machine's time".into()
        }
        Difference::Clock { set, .. } => format!("set the clock to {}", zone.rfc3339(set.time)),
        Difference::Zone { set, .. } => format!(
            "time zone -> {} (code {})",
            quote(&set.timezone),
            set.timezone_code
        ),
        Difference::Running { is_running, .. } => of_command(if *is_running {
            SessionCommand::Start
        } else {
            SessionCommand::Stop
        }),
        Difference::SessionLimit { set, .. } => of_command(SessionCommand::Limit(*set)),
    }
}

/// An amount of energy. It is rounded down, so that a shortfall never reads as enough.
pub fn energy(kwh: f64) -> String {
    format!("{} kWh", (kwh * 10.0 + 1e-6).floor() / 10.0)
}

/// How a setting, by the name that the log gives it, has moved.
pub fn of_move(setting: &str, from: &Value, to: &Value) -> String {
    let term = terms::named(setting);
    let Some(connector) = connector_of(setting) else {
        return format!(
            "{} went from {} to {}",
            term.label,
            term.value(from),
            term.value(to)
        );
    };
    let [from, to] = [from, to].map(|lines| {
        let lines = lines
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let windows: Vec<&str> = lines
            .filter_map(|line| Some(line.split_once(": ")?.1))
            .collect();
        match windows.as_slice() {
            [] => "none".into(),
            windows => clean(&windows.join(" and "), 300),
        }
    });
    format!("the windows of {connector} went from {from} to {to}")
}

pub fn of_command(command: SessionCommand) -> String {
    match command {
        SessionCommand::Start => "start charging".into(),
        SessionCommand::Stop => "stop charging".into(),
        SessionCommand::Limit(amps) => {
            format!("limit the current to {amps} until the charger restarts")
        }
    }
}

/// The summary of a whole plan. `already` is used if there are no differences.
pub fn summary(
    before: &Snapshot,
    after: &Snapshot,
    differences: &[Difference],
    already: &str,
    zone: Zone,
) -> String {
    let (mut parts, mut place) = (
        Vec::new(),
        before
            .session
            .as_ref()
            .map(|session| session.connector.clone()),
    );
    for difference in differences {
        match difference {
            Difference::TaskAdded { .. } | Difference::TaskRemoved { .. } => {}
            Difference::Clock { was, set } => {
                let whose = if set.is_synchronised {
                    " (this machine's time)"
                } else {
                    ""
                };
                parts.push(format!(
                    "clock {} -> {}{whose}",
                    zone.display_seconds(was.time),
                    zone.display_seconds(set.time)
                ));
            }
            _ => parts.push(of_step(difference, zone)),
        }
    }
    for TaskChanges {
        connector,
        added,
        removed,
    } in TaskChanges::in_all(differences)
    {
        parts.extend(
            listed(&added)
                .iter()
                .map(|window| format!("add window {window}")),
        );
        parts.extend(
            listed(&removed)
                .iter()
                .map(|window| format!("remove window {} ({window})", window.first.id)),
        );
        parts.extend(
            schedules(before, after, &connector)
                .and_then(consequence)
                .map(String::from),
        );
        if before
            .power
            .as_ref()
            .is_some_and(|power| power.connectors.len() > 1)
        {
            place = Some(connector);
        }
    }
    if parts.is_empty() {
        parts.push(already.into());
    }
    parts.extend(
        before
            .session
            .as_ref()
            .map(|session| format!("it is now {}", session.state)),
    );
    match place {
        Some(connector) => format!("{} ({connector}): {}", before.charger, parts.join("; ")),
        None => format!("{}: {}", before.charger, parts.join("; ")),
    }
}

fn schedules<'a>(
    before: &'a Snapshot,
    after: &'a Snapshot,
    connector: &Word,
) -> Option<(&'a Schedule, &'a Schedule)> {
    before
        .power
        .as_ref()?
        .schedule(connector)
        .zip(after.power.as_ref()?.schedule(connector))
}

fn consequence((was, set): (&Schedule, &Schedule)) -> Option<&'static str> {
    match (was.has_windows(), set.has_windows()) {
        (false, true) => Some("the car will then charge only inside windows"),
        (true, false) if set.allowed_outside == Some(true) => {
            Some("no active window is left, so the car will then charge freely at any hour")
        }
        (true, false) => Some(
            "no active window is left, so the car may then charge freely, or not at all since charging outside windows is off",
        ),
        _ => None,
    }
}

/// The table of what each setting was, and what it will be.
pub fn changes(
    before: &Snapshot,
    after: &Snapshot,
    differences: &[Difference],
) -> Vec<SettingChange> {
    let mut changes = Vec::new();
    let mut add = |setting: &str, from: Value, to: Value| {
        changes.push(SettingChange {
            target: before.charger.clone(),
            setting: setting.into(),
            from,
            to,
        })
    };
    for difference in differences {
        match difference {
            Difference::Setting { was, set } => {
                let was = was.values();
                for (name, to) in set
                    .values()
                    .into_iter()
                    .filter(|(name, to)| was.get(name) != Some(to))
                {
                    add(&name, json!(was.get(&name)), to);
                }
            }
            Difference::Clock { was, set } => add(
                "epochSeconds",
                json!(was.time.seconds()),
                set.fixed_epoch().map_or(json!("now"), Value::from),
            ),
            Difference::Zone { was, set } => add("timezone", json!(was), json!(set)),
            Difference::Running { was, is_running } => add(
                "state",
                json!(was.state),
                json!(if *is_running { "charging" } else { "stopped" }),
            ),
            Difference::SessionLimit { was, set, .. } => {
                let logged = before
                    .power
                    .as_ref()
                    .and_then(|power| power.session_limits.get(&was.connector));
                add("sessionAmps", json!(logged), json!(set));
            }
            Difference::TaskAdded { .. } | Difference::TaskRemoved { .. } => {}
        }
    }
    for (was, set) in TaskChanges::in_all(differences)
        .iter()
        .filter_map(|changes| schedules(before, after, &changes.connector))
    {
        add(
            &schedule_setting(&was.connector),
            json!(describe(&was.tasks)),
            json!(describe(&set.tasks)),
        );
    }
    changes
}

pub fn warnings(
    household: &Household,
    before: &Snapshot,
    differences: &[Difference],
) -> Vec<String> {
    let mut warnings = Vec::new();
    for difference in differences {
        match difference {
            Difference::Setting { set: Setting::Allowed(_), .. } => {
                warnings.push("The effect of this setting is unconfirmed on hardware, and it does not stop a running session.".into());
                if before.power.iter().flat_map(PowerSettings::schedules).any(|schedule| schedule.tasks.is_empty()) {
                    warnings.push("The charger refuses this while a connector has no window. Add one first.".into());
                }
            }
            Difference::Zone { .. } => warnings.push("Every window moves with the zone, and the charger may offer no way to read it back.".into()),
            Difference::Running { .. } | Difference::SessionLimit { .. } => warnings.push(
                "This follows the vendor's own integration and is untried on hardware. Whether the schedule overrules it later is not known.".into(),
            ),
            _ => {}
        }
    }
    if !differences
        .iter()
        .any(|difference| matches!(difference, Difference::Clock { .. }))
    {
        warnings.extend(
            before
                .clock
                .and_then(|clock| drift_warning(household, clock)),
        );
    }
    warnings
}
