//! The forecast: the power that one connector gives at each moment from now on. The guard, the
//! planner, `policy show` and the console all read this one. It does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use time::Date;

use super::schedule::Task;
use crate::base::{
    calendar::{MINUTES_PER_DAY, Span, Timestamp, Zone},
    units::Watts,
};

/// What a window with no cap allows: more than any charger gives.
pub const NO_CAP: Watts = Watts(1_000_000);
const NOTHING: Watts = Watts(0);

/// All that decides how much one connector gives.
#[derive(Clone, Debug)]
pub struct Outlet {
    /// What the car gets beside the house, within the contract and the circuit's rating.
    pub power: Watts,
    /// As `power`, but as if the rest of the house drew nothing.
    pub power_alone: Watts,
    /// As `power_alone`, but by the charger's own settings, which may exceed the contract.
    pub power_unbounded: Watts,
    /// The limit from `set_session_current`. A restart of the charger lifts it, and Interlock
    /// cannot see that.
    pub session_limit: Option<Watts>,
    /// Below this a car does not charge at all.
    pub least: Watts,
    pub solar: bool,
    pub allowed_outside: bool,
    pub tasks: Vec<Task>,
    /// The tasks of each other connector of the charger. While their windows are open too, the
    /// connectors share `supply`.
    pub neighbours: Vec<Vec<Task>>,
    /// What the charger's connectors have between them, beside the house.
    pub supply: Watts,
    /// How far the clock by which the tasks fire is ahead of the household's.
    pub seconds_ahead: i64,
    /// The charger may ignore its windows in this period, as after a command to start.
    pub ignores_windows: Option<Range<Timestamp>>,
}

/// The power in a stretch of time. Much is unconfirmed about chargers, so there is a figure for
/// each way of taking the doubts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Power {
    /// What the car can count on, with every doubt taken against it.
    pub sure: Watts,
    /// What the car gets if the house draws nothing, the sun shines and every window applies.
    pub at_best: Watts,
    /// The most that the car could take from the grid.
    pub most: Watts,
    /// As `most`, but if the charger obeys every window and the lowest of their caps.
    pub most_if_obeyed: Watts,
    /// What the windows alone allow, whatever the other settings are.
    pub by_windows: Watts,
    /// Whether the windows and solar mode could let the car charge from the grid.
    pub is_open: bool,
}

impl Power {
    /// The two figures for what the car could take. A change is compared under each, so that a doubt
    /// about the old settings cannot excuse the new ones.
    pub const DRAWS: [fn(Self) -> Watts; 2] = [|power| power.most, |power| power.most_if_obeyed];
}

#[derive(Clone, Debug)]
pub struct Stretch {
    pub time: Range<Timestamp>,
    pub power: Power,
}

/// Stretches in order of time, which do not overlap.
#[derive(Clone, Debug, Default)]
pub struct Forecast(pub Vec<Stretch>);

/// A part of a day on the charger's clock in which the same windows are open.
#[derive(Clone, Copy)]
struct DayPart {
    end_minute: u16,
    /// Some window surely applies.
    is_sure: bool,
    /// Some window is known to apply, if only to one card.
    is_likely: bool,
    /// It is not known which of two overlapping windows the charger obeys, so both caps are kept.
    lowest_cap: Watts,
    highest_cap: Watts,
    /// How many of the charger's connectors have a window open, with this one.
    sharers: u32,
}

impl Outlet {
    /// The forecast for some periods, which must be in order. `zone` is the household's.
    pub fn forecast(
        &self,
        zone: Zone,
        periods: impl IntoIterator<Item = Range<Timestamp>>,
    ) -> Forecast {
        // Dates on which the same tasks apply have the same parts, so each kind is cut up once.
        let (mut stretches, mut by_kind) = (Vec::new(), BTreeMap::new());
        let ahead = Span::seconds(self.seconds_ahead);
        let tasks = || self.tasks.iter().chain(self.neighbours.iter().flatten());
        for Range { mut start, end } in periods {
            while start < end {
                let local = zone.local(start + ahead);
                let second = (local.time() - time::Time::MIDNIGHT).whole_seconds();
                let date = local.date();
                let parts: &Vec<DayPart> = by_kind
                    .entry(kind_of(tasks(), date))
                    .or_insert_with(|| self.parts_of(date));
                let seconds_left = |part: &DayPart| i64::from(part.end_minute) * 60 - second;
                let Some(part) = parts.iter().find(|part| seconds_left(part) > 0) else {
                    break;
                };
                let ends = Timestamp::from_seconds(start.seconds() + seconds_left(part));
                let ignoring = self.ignores_windows.as_ref();
                let mut edges = ignoring
                    .into_iter()
                    .flat_map(|period| [period.start, period.end]);
                let next_edge = edges.find(|at| start < *at);
                let clocks_change = zone.change_within(start + ahead..ends + ahead);
                let until = [Some(ends), next_edge, clocks_change.map(|at| at - ahead)]
                    .into_iter()
                    .flatten()
                    .fold(end, Timestamp::min);
                stretches.push(Stretch {
                    time: start..until,
                    power: self
                        .power_in(part, ignoring.is_some_and(|period| period.contains(&start))),
                });
                start = until;
            }
        }
        Forecast(stretches)
    }

    /// Cuts a date wherever a window starts or ends.
    fn parts_of(&self, date: Date) -> Vec<DayPart> {
        if !self.has_windows() {
            return vec![DayPart {
                end_minute: MINUTES_PER_DAY,
                is_sure: self.allowed_outside,
                is_likely: true,
                lowest_cap: NO_CAP,
                highest_cap: NO_CAP,
                sharers: 1,
            }];
        }
        let own = windows_on(&self.tasks, date);
        let others = Vec::from_iter(self.neighbours.iter().map(|tasks| windows_on(tasks, date)));
        let edges: BTreeSet<u16> = (own.iter().chain(others.iter().flatten()))
            .flat_map(|(minutes, ..)| [minutes.start, minutes.end])
            .chain([0, MINUTES_PER_DAY])
            .collect();
        let part = |(start, end): (&u16, &u16)| {
            let is_open = |(minutes, ..): &&(Range<u16>, Watts, &Task)| minutes.contains(start);
            let caps = || own.iter().filter(is_open).map(|(_, cap, _)| *cap);
            let sharing = others
                .iter()
                .filter(|windows| windows.iter().any(|each| is_open(&each)));
            DayPart {
                end_minute: *end,
                is_sure: own
                    .iter()
                    .filter(is_open)
                    .any(|(.., task)| !task.is_conditional),
                is_likely: caps().next().is_some(),
                lowest_cap: caps().min().unwrap_or(NOTHING),
                highest_cap: caps().max().unwrap_or(NOTHING),
                sharers: 1 + sharing.count() as u32,
            }
        };
        edges.iter().zip(edges.iter().skip(1)).map(part).collect()
    }

    fn power_in(&self, part: &DayPart, may_ignore_windows: bool) -> Power {
        let given = |is_open: bool, power: Watts| {
            if is_open && power >= self.least {
                power
            } else {
                NOTHING
            }
        };
        let cap = part.lowest_cap.min(self.session_limit.unwrap_or(NO_CAP));
        let highest_cap = if may_ignore_windows {
            NO_CAP
        } else {
            part.highest_cap
        };
        let is_open = highest_cap >= self.least && (!self.solar || may_ignore_windows);
        let is_sure = part.is_sure && !self.solar;
        Power {
            sure: given(
                is_sure,
                self.power.min(cap).min(Watts(self.supply.0 / part.sharers)),
            ),
            at_best: given(part.is_likely, self.power_alone.min(cap)),
            most: given(is_open, self.power_unbounded.min(highest_cap)),
            most_if_obeyed: given(is_sure, self.power_unbounded.min(part.lowest_cap)),
            by_windows: given(part.is_likely, part.lowest_cap),
            is_open,
        }
    }

    /// This outlet with other tasks.
    pub fn with_tasks(&self, tasks: impl IntoIterator<Item = Task>) -> Self {
        Self {
            tasks: tasks.into_iter().collect(),
            ..self.clone()
        }
    }

    pub fn held_only_by_caps(&self) -> Self {
        Self {
            power_unbounded: NO_CAP,
            ..self.clone()
        }
    }

    pub fn has_windows(&self) -> bool {
        self.tasks.iter().any(Task::blocks_other_hours)
    }
}

/// The minutes of a date that each window covers, with its cap and its task.
fn windows_on(tasks: &[Task], date: Date) -> Vec<(Range<u16>, Watts, &Task)> {
    let mut windows = Vec::new();
    for task in tasks.iter().filter(|task| task.blocks_other_hours()) {
        for slot in &task.slots {
            let (cap, end) = (slot.cap.unwrap_or(NO_CAP), slot.end_minute());
            if task.days.include(date) {
                windows.push((slot.start.minutes()..end.min(MINUTES_PER_DAY), cap, task));
            }
            // Only an every-day task is known to run past midnight.
            if task.days.are_all() {
                windows.push((0..end.saturating_sub(MINUTES_PER_DAY), cap, task));
            }
        }
    }
    windows
}

/// Which of `tasks` apply on a date. Two dates of one kind have the same windows.
pub fn kind_of<'a>(tasks: impl IntoIterator<Item = &'a Task>, date: Date) -> Vec<bool> {
    tasks
        .into_iter()
        .map(|task| task.days.include(date))
        .collect()
}

pub fn kwh(power: Watts, time: &Range<Timestamp>) -> f64 {
    f64::from(power.0) * (time.end.millis() - time.start.millis()).max(0) as f64 / 3.6e9
}

impl Forecast {
    /// The stretches in a period, cut to fit it.
    pub fn during(&self, period: &Range<Timestamp>) -> impl Iterator<Item = Stretch> + use<'_> {
        let Range { start, end } = *period;
        let first = self.0.partition_point(|each| each.time.end <= start);
        (self.0.iter().skip(first))
            .take_while(move |each| each.time.start.max(start) < end)
            .map(move |each| Stretch {
                time: each.time.start.max(start)..each.time.end.min(end),
                power: each.power,
            })
    }

    /// The energy in a period, in kWh to the watt-hour, by one of the figures of [`Power`].
    pub fn energy(&self, period: &Range<Timestamp>, figure: impl Fn(Power) -> Watts) -> f64 {
        let each = |each: Stretch| kwh(figure(each.power), &each.time);
        super::energy::rounded(self.during(period).map(each).sum(), 3)
    }

    pub fn sure_kwh(&self, period: &Range<Timestamp>) -> f64 {
        self.energy(period, |power| power.sure)
    }

    pub fn peak(&self, figure: impl Fn(Power) -> Watts) -> Watts {
        let powers = self.0.iter().map(|each| figure(each.power));
        powers.max().unwrap_or(NOTHING)
    }

    /// Each stretch of this forecast, with the power that an earlier forecast had in it.
    pub fn beside<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (Power, Stretch)> {
        self.0.iter().flat_map(|own| {
            earlier.during(&own.time).map(|Stretch { time, power }| {
                let stretch = Stretch {
                    time,
                    power: own.power,
                };
                (power, stretch)
            })
        })
    }

    /// The stretches in which the car could draw more than under an earlier forecast.
    pub fn above(&self, earlier: &Self) -> Self {
        let has_risen = |(was, now): &(Power, Stretch)| {
            (Power::DRAWS.iter()).any(|draw| draw(now.power) > draw(*was))
        };
        Self(
            self.beside(earlier)
                .filter(has_risen)
                .map(|(_, stretch)| stretch)
                .collect(),
        )
    }

    /// What two connectors could draw together, up to `limit`. The other figures are this one's.
    pub fn together_with(&self, other: &Self, limit: Watts) -> Self {
        let add = |(theirs, Stretch { time, power }): (Power, Stretch)| Stretch {
            time,
            power: Power {
                most: power.most.plus(theirs.most).min(limit),
                most_if_obeyed: power.most_if_obeyed.plus(theirs.most_if_obeyed).min(limit),
                ..power
            },
        };
        Self(self.beside(other).map(add).collect())
    }

    /// The periods in which `holds` is true, with neighbours joined.
    pub fn periods(&self, holds: impl Fn(Power) -> bool) -> Vec<Range<Timestamp>> {
        let mut periods: Vec<Range<Timestamp>> = Vec::new();
        for Stretch { time, .. } in self.0.iter().filter(|each| holds(each.power)) {
            match periods.last_mut() {
                Some(last) if last.end == time.start => last.end = time.end,
                _ => periods.push(time.clone()),
            }
        }
        periods
    }
}
