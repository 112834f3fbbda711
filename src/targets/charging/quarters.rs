//! Quarter-hours as the charger's clock names them, and which of them to charge in. Pure.

use time::Date;

use super::energy::{
    planner::{self, Need},
    rounded,
};
use crate::base::{
    calendar::{Span, TimeOfDay, Timestamp, Window},
    units::Watts,
};

pub const QUARTER: Span = Span::MINUTE.times(15);
/// The price per kWh that is assumed for time with no price. It is above any real price, so that
/// such time is the last resort.
const UNPRICED: f64 = 1e6;
/// The most units into which the full power is divided. The planner's work grows with this number.
const MOST_PARTS: u32 = 16;

/// One real quarter of an hour, with the power and the price in it.
#[derive(Clone, Copy)]
pub struct Pass {
    pub start: Timestamp,
    pub power: Watts,
    pub price: Option<f64>,
}

/// A quarter-hour as the clock names it. It has two passes when the clocks go back, and a window
/// that covers it covers both.
pub struct Quarter {
    pub date: Date,
    pub window: Window,
    pub is_allowed: bool,
    pub passes: Vec<Pass>,
}

/// Consecutive quarters that one task covers. A run never crosses midnight, because a task cannot.
pub struct Run {
    pub window: Window,
    pub from: Timestamp,
    pub to: Timestamp,
}

/// The energy that a car takes over some passes, and its cost.
#[derive(Default)]
pub struct Fill {
    pub kwh: f64,
    /// `None` if some of the time has no price.
    pub cost: Option<f64>,
    pub most_power: Watts,
    last_start: Option<Timestamp>,
}

impl Quarter {
    fn follows(&self, other: &Self) -> bool {
        self.window.start != TimeOfDay::MIDNIGHT
            && (self.date, self.window.start) == (other.date, other.window.end)
    }
}

/// Simulates the car charging in each pass in turn, until it has `wanted_kwh`.
pub fn fill(passes: impl IntoIterator<Item = Pass>, wanted_kwh: f64) -> Fill {
    let mut fill = Fill {
        cost: Some(0.0),
        ..Fill::default()
    };
    for Pass {
        start,
        power,
        price,
    } in passes.into_iter().filter(|pass| pass.power.0 > 0)
    {
        let kwh = (wanted_kwh - fill.kwh).min(f64::from(power.0) / 4000.0);
        fill = Fill {
            kwh: fill.kwh + kwh,
            cost: fill.cost.zip(price).map(|(cost, price)| cost + price * kwh),
            most_power: fill.most_power.max(power),
            last_start: Some(start),
        };
        if fill.is_all_of(wanted_kwh) {
            break;
        }
    }
    fill
}

impl Fill {
    pub fn is_all_of(&self, wanted_kwh: f64) -> bool {
        self.kwh > 0.0 && self.kwh >= wanted_kwh - 1e-6
    }
}

/// How many units to divide the power `most` into, since the planner counts in whole units. It
/// picks the smallest number that loses the least when each of `powers` is rounded down.
fn parts_of(most: u32, mut powers: Vec<u32>) -> u32 {
    powers.sort_unstable();
    powers.dedup();
    let lost = |parts: &u32| {
        powers
            .iter()
            .map(|power| power * parts % most / parts)
            .max()
    };
    (1..=MOST_PARTS).min_by_key(lost).unwrap_or(1)
}

/// The cheapest runs that deliver the energy, or as much of it as can be had.
pub fn choose(quarters: &[Quarter], wanted_kwh: f64, max_tasks: usize) -> (Vec<Run>, Fill) {
    let allowed = quarters.iter().filter(|quarter| quarter.is_allowed);
    let powers: Vec<u32> = allowed
        .flat_map(|quarter| &quarter.passes)
        .map(|pass| pass.power.0)
        .collect();
    let most = powers.iter().copied().max().unwrap_or(0).max(1);
    let parts = parts_of(most, powers);
    let slot = |(number, quarter): (usize, &Quarter)| {
        // Rounded down, so that no plan falls short.
        let units_of = |pass: &Pass| pass.power.0.min(most) * parts / most;
        let units: u32 = quarter.passes.iter().map(units_of).sum();
        let cost: f64 = quarter
            .passes
            .iter()
            .map(|pass| pass.price.unwrap_or(UNPRICED) * f64::from(units_of(pass)))
            .sum();
        planner::Candidate {
            cost: (quarter.is_allowed && units > 0)
                .then(|| (cost * 1e6 / f64::from(units)).round() as i64),
            units: units as u8,
            breaks_task: !quarters
                .get(number.wrapping_sub(1))
                .is_some_and(|before| quarter.follows(before)),
        }
    };
    let slots: Vec<planner::Candidate> = quarters.iter().enumerate().map(slot).collect();
    let exact = rounded(wanted_kwh * 4000.0 * f64::from(parts) / f64::from(most), 6);
    let need = Need {
        units: exact.ceil() as usize,
        last_permille: ((exact - exact.ceil() + 1.0) * 1000.0).ceil() as i64,
    };
    let mut chosen: Vec<&Quarter> = planner::cheapest(&slots, need, max_tasks)
        .into_iter()
        .filter_map(|number| quarters.get(number))
        .collect();

    let mut passes: Vec<Pass> = chosen
        .iter()
        .flat_map(|quarter| quarter.passes.iter().copied())
        .collect();
    passes.sort_by_key(|pass| pass.start);
    let fill = fill(passes, wanted_kwh);
    chosen.retain(|quarter| {
        quarter
            .passes
            .iter()
            .any(|pass| Some(pass.start) <= fill.last_start)
    });
    let run = |run: &[&Quarter]| {
        let starts = || {
            run.iter()
                .flat_map(|quarter| &quarter.passes)
                .map(|pass| pass.start)
        };
        let window = Window {
            start: run.first()?.window.start,
            end: run.last()?.window.end,
        };
        Some(Run {
            window,
            from: starts().min()?,
            to: starts().max()? + QUARTER,
        })
    };
    (
        chosen
            .chunk_by(|a, b| b.follows(a))
            .filter_map(run)
            .collect(),
        fill,
    )
}
