//! Whether a change takes back what a person has decided. The agent alone may not.

use serde_json::Value;

use super::{Assessment, Comparison, Course, Guard};
use crate::{
    base::text::list,
    gate::PlanError,
    model::{Doubt, Reason, Rule, SettingChange},
    targets::charging::{
        choices::{Choice, Stake},
        day::Day,
        forecast::{Outlet, Power},
        schedule::{Task, listed},
        terms,
        tools::CLOCK,
        word::Word,
        words::energy,
    },
};

/// The settings that bound the car's power. Lowering one takes back the raising of another.
const DIALS: [&str; 3] = ["limitW", "amps", "sessionAmps"];

pub(super) fn assess(
    guard: &Guard,
    course: Course,
    comparisons: &[Comparison],
    days: &[Day],
    found: &mut Assessment,
) -> Result<(), PlanError> {
    let own: Vec<&Comparison> = (comparisons.iter())
        .filter(|each| each.charger.serial == course.before.serial)
        .collect();
    for (number, choice) in guard.choices.iter().enumerate() {
        let on = |connector: &Word| {
            let connector = connector.clone();
            own.iter().filter(move |each| each.connector == connector)
        };
        let is_taken_back = match &choice.stake {
            Stake::Setting { name, from, to } => {
                let is_replaced = guard.choices.iter().skip(number + 1).any(
                    |later| matches!(&later.stake, Stake::Setting { name: other, .. } if other == name),
                );
                !is_replaced && moves_back(name, from, to, course.changes, &own)
            }
            Stake::Energy { connector, kwh, .. } => {
                let mut is_short = false;
                for comparison in on(connector) {
                    is_short |= falls_short(guard, comparison, choice, *kwh)?;
                }
                is_short
            }
            Stake::Added { connector, tasks } => on(connector).any(|each| {
                let is_gone = |task| {
                    each.before.outlet.tasks.contains(task)
                        && !each.after.outlet.tasks.contains(task)
                };
                tasks.iter().any(is_gone)
                    || in_hours_of(guard, each, tasks, days, |was, now| {
                        now.by_windows != was.by_windows
                    })
            }),
            Stake::Removed { connector, tasks } => on(connector).any(|each| {
                if each.before.outlet.has_windows() {
                    in_hours_of(guard, each, tasks, days, |was, now| {
                        now.is_open && !was.is_open
                    })
                } else {
                    each.after.outlet.has_windows()
                }
            }),
        };
        if is_taken_back {
            found.doubts.push(Doubt {
                reason: Reason::new(Rule::People, words(guard, choice)),
                limit: None,
            });
        }
    }
    Ok(())
}

fn moves_back(
    name: &str,
    from: &Value,
    to: &Value,
    changes: &[SettingChange],
    own: &[&Comparison],
) -> bool {
    let rises = |from: &Value, to: &Value| Some(from.as_f64()? < to.as_f64()?);
    let reverses =
        |change: &SettingChange| match rises(from, to).zip(rises(&change.from, &change.to)) {
            // A clock that a person only put right may be put right again.
            _ if name == CLOCK => to.is_number(),
            Some((by_person, by_agent)) if name != "priority" => by_person != by_agent,
            _ => change.to != *to,
        };
    let lowers_the_power = |each: &&Comparison| {
        let [was, now] =
            [&each.before, &each.after].map(|side| side.forecast.peak(|power| power.at_best));
        now < was
    };
    changes
        .iter()
        .any(|change| change.setting == name && reverses(change))
        || (DIALS.contains(&name)
            && rises(from, to) == Some(true)
            && own.iter().any(lowers_the_power))
}

/// Whether the car would get less than the person asked for. A change that still meets their wish
/// takes nothing back.
fn falls_short(
    guard: &Guard,
    comparison: &Comparison,
    choice: &Choice,
    wanted_kwh: Option<f64>,
) -> Result<bool, PlanError> {
    let (left, Comparison { before, after, .. }) = (guard.now..choice.until, comparison);
    let figures: [fn(Power) -> _; 2] = [|power| power.sure, |power| power.at_best];
    for figure in figures {
        let [was, now] = [before, after].map(|side| side.forecast.energy(&left, figure));
        let is_met = match wanted_kwh {
            _ if now >= was => true,
            Some(wanted) if now >= wanted => true,
            Some(wanted) => {
                let delivered =
                    guard.delivered(&comparison.charger.charger, &comparison.connector)?;
                now + delivered.kwh_in(&(choice.at..choice.until)) >= wanted
            }
            None => false,
        };
        if !is_met {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `differs` holds, between before and after, at any time that `tasks` cover. Only the
/// windows are compared, so that putting the clock right takes nothing back.
fn in_hours_of(
    guard: &Guard,
    comparison: &Comparison,
    tasks: &[Task],
    days: &[Day],
    differs: fn(Power, Power) -> bool,
) -> bool {
    let Comparison { before, after, .. } = comparison;
    let forecast = |outlet: Outlet| {
        let plain = Outlet {
            seconds_ahead: 0,
            solar: false,
            ..outlet
        };
        guard.forecast(&plain, days)
    };
    let hours =
        forecast(before.outlet.with_tasks(tasks.iter().cloned())).periods(|power| power.is_open);
    let [was, now] = [before, after].map(|side| forecast(side.outlet.clone()));
    now.beside(&was).any(|(was, stretch)| {
        differs(was, stretch.power)
            && (hours.iter())
                .any(|each| each.start < stretch.time.end && stretch.time.start < each.end)
    })
}

fn words(guard: &Guard, choice: &Choice) -> String {
    let windows = |tasks: &[Task]| list(listed(tasks).iter().map(ToString::to_string));
    let until = guard.when(choice.until);
    let what = match &choice.stake {
        Stake::Setting { name, .. } if name == CLOCK => "set the charger's clock".into(),
        Stake::Setting { name, to, .. } => {
            let term = terms::named(name);
            format!("set {} to {}", term.label, term.value(to))
        }
        Stake::Energy { kwh: Some(kwh), .. } => format!("asked for {} by {until}", energy(*kwh)),
        Stake::Energy { kwh: None, .. } => format!("asked to charge until {until}"),
        Stake::Added { tasks, .. } => format!("added the window {}", windows(tasks)),
        Stake::Removed { tasks, .. } => format!("removed the window {}", windows(tasks)),
    };
    let place = if choice.was_outside {
        " outside Interlock"
    } else {
        ""
    };
    format!(
        "A person {what}{place}, and this would take that back. Until {until}, that needs a person."
    )
}
