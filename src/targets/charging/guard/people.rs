//! Whether a change takes back what a person has decided. The agent alone may not.

use std::ops::Range;

use serde_json::Value;

use super::{Assessment, Comparison, Course, Guard};
use crate::{
    base::{
        calendar::{Span, Timestamp},
        text::list,
    },
    gate::PlanError,
    model::{Doubt, Reason, Rule, SettingChange},
    targets::charging::{
        choices::{Choice, Stake},
        day::Day,
        forecast::{Outlet, Power},
        schedule::{Task, listed},
        terms,
        tools::{CLOCK, GET_CONFIGURATION, GET_SCHEDULE},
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
        let mut is_taken_back = false;
        match &choice.stake {
            Stake::Setting { name, from, to } => {
                // Only the latest value of a setting is the person's, but each earlier start counts:
                // a raise that was then trimmed is still a raise.
                let mut later = guard.choices.iter().skip(number).rev();
                let latest = later.find_map(|later| match &later.stake {
                    Stake::Setting {
                        name: other, to, ..
                    } if other == name => Some(to),
                    _ => None,
                });
                let to = latest.unwrap_or(to);
                is_taken_back = from != to && moves_back(name, from, to, course.changes, &own);
            }
            Stake::Energy { connector, kwh, .. } => {
                for each in on(connector) {
                    is_taken_back |= falls_short(guard, each, choice, *kwh, days)?;
                }
            }
            Stake::Added { connector, tasks } => {
                for each in on(connector) {
                    let Comparison { before, after, .. } = each;
                    let standing = || {
                        tasks
                            .iter()
                            .filter(|task| before.outlet.tasks.contains(task))
                    };
                    is_taken_back |= standing().any(|task| !after.outlet.tasks.contains(task))
                        || in_hours_of(guard, each, tasks, days, |was, now| {
                            now.by_windows != was.by_windows
                        })
                        || (standing().next().is_some() && cuts_the_power(guard, each)?);
                }
            }
            Stake::Removed { connector, tasks } => {
                for each in on(connector) {
                    is_taken_back |= if each.before.outlet.has_windows() {
                        in_hours_of(guard, each, tasks, days, |was, now| {
                            now.is_open && !was.is_open
                        })
                    } else {
                        each.after.outlet.has_windows() || cuts_the_power(guard, each)?
                    };
                }
            }
        }
        if is_taken_back {
            found.doubts.push(Doubt {
                reason: Reason::new(Rule::People, words(guard, choice)),
                limit: None,
            });
        }
    }
    Ok(())
}

/// Whether a change takes the power below three quarters of what people last set. Hours that a
/// person has opened would then be theirs only in name.
fn cuts_the_power(guard: &Guard, comparison: &Comparison) -> Result<bool, PlanError> {
    let [was, now] = [&comparison.before, &comparison.after].map(|side| side.outlet.power);
    Ok(now < was && now.0 < guard.owners_outlet(comparison)?.power.0 / 4 * 3)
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
    days: &[Day],
) -> Result<bool, PlanError> {
    let Comparison { before, after, .. } = comparison;
    // Windows repeat, so a wish for a later day is met only by what its own last day gives.
    let last_day = choice.at.max(choice.until - Span::DAY)..choice.until;
    let within =
        |night: &Range<Timestamp>| night.start.max(last_day.start)..night.end.min(last_day.end);
    // The car may be away by day, so energy must not move out of the night either.
    let nights = Vec::from_iter(days.iter().map(|day| within(&day.night)));
    let figures: [fn(Power) -> _; 2] = [|power| power.sure, |power| power.at_best];
    for (periods, figure) in [&vec![last_day.clone()], &nights]
        .into_iter()
        .flat_map(|periods| figures.map(|figure| (periods, figure)))
    {
        let [was, now] = [before, after].map(|side| -> f64 {
            periods
                .iter()
                .map(|period| side.forecast.energy(period, figure))
                .sum()
        });
        let is_met = match wanted_kwh {
            _ if now >= was => true,
            Some(wanted) if now >= wanted => true,
            Some(wanted) => {
                let delivered =
                    guard.delivered(&comparison.charger.charger, &comparison.connector)?;
                now + delivered.kwh_in(&last_day) >= wanted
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
    let (what, shown_by) = match &choice.stake {
        Stake::Setting { name, .. } if name == CLOCK => {
            ("set the charger's clock".into(), GET_CONFIGURATION)
        }
        Stake::Setting { name, from, to } => {
            let term = terms::named(name);
            let [from, to] = [from, to].map(|value| term.value(value));
            (
                format!("changed {} from {from} to {to}", term.label),
                GET_CONFIGURATION,
            )
        }
        Stake::Energy { kwh: Some(kwh), .. } => {
            (format!("asked for {}", energy(*kwh)), GET_SCHEDULE)
        }
        Stake::Energy { kwh: None, .. } => ("asked to charge now".into(), GET_SCHEDULE),
        Stake::Added { tasks, .. } => {
            (format!("added the window {}", windows(tasks)), GET_SCHEDULE)
        }
        Stake::Removed { tasks, .. } => (
            format!("removed the window {}", windows(tasks)),
            GET_SCHEDULE,
        ),
    };
    let what = if guard.may_show(shown_by) {
        &what
    } else {
        "made a change"
    };
    let place = if choice.was_outside {
        " outside Interlock"
    } else {
        ""
    };
    format!(
        "A person {what}{place}, and this would take that back. That needs a person until {until}."
    )
}
