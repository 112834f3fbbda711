//! Quarter-hours as the charger's clock names them, and which of them to charge in. Pure.

use time::Date;

use super::{
    energy::{
        planner::{self, Need},
        rounded,
    },
    schedule::Days,
};
use crate::base::{
    calendar::{TimeOfDay, Timestamp, Window},
    units::Watts,
};

/// The price per kWh that is assumed for time with no price. It is above any real price, so that
/// such time is the last resort.
pub const UNPRICED: f64 = 1e6;
/// The most units into which the full power is divided. The planner's work grows with this number.
const MOST_PARTS: u32 = 16;

/// One real quarter of an hour, with the power and the price in it.
#[derive(Clone, Copy)]
pub struct Pass {
    pub start: Timestamp,
    pub power: Watts,
    pub price: Option<f64>,
    pub is_guess: bool,
}

/// A quarter-hour as the clock names it. It has two passes when the clocks go back, and a window
/// that covers it covers both.
#[derive(Clone)]
pub struct Quarter {
    pub date: Date,
    pub window: Window,
    /// The days on which its window would open.
    pub days: Days,
    pub is_allowed: bool,
    /// Added to the price of a kWh in order to choose, and never paid.
    pub bias: f64,
    pub passes: Vec<Pass>,
}

/// The energy that a car takes over some passes, and its cost.
#[derive(Clone, Default)]
pub struct Fill {
    pub kwh: f64,
    /// `None` if some of the time has no price.
    pub cost: Option<f64>,
    pub most_power: Watts,
    /// The start of the first pass whose price is a guess.
    pub first_guess: Option<Timestamp>,
    last_start: Option<Timestamp>,
}

impl Quarter {
    pub fn is_just_before(&self, next: &Self) -> bool {
        let next_date = match next.window.start {
            TimeOfDay::MIDNIGHT => self.date.next_day(),
            _ => Some(self.date),
        };
        (next_date, self.window.end) == (Some(next.date), next.window.start)
    }

    /// Whether one task can cover both. No task runs through midnight.
    fn follows(&self, other: &Self) -> bool {
        other.is_just_before(self) && (self.date, self.days) == (other.date, other.days)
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
        is_guess,
    } in passes.into_iter().filter(|pass| pass.power.0 > 0)
    {
        let kwh = (wanted_kwh - fill.kwh).min(f64::from(power.0) / 4000.0);
        fill = Fill {
            kwh: fill.kwh + kwh,
            cost: fill.cost.zip(price).map(|(cost, price)| cost + price * kwh),
            most_power: fill.most_power.max(power),
            first_guess: fill.first_guess.or(is_guess.then_some(start)),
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

/// The cheapest quarters that deliver the energy, or as much of it as can be had.
pub fn choose(quarters: &[Quarter], wanted_kwh: f64, max_tasks: usize) -> Vec<Quarter> {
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
            .map(|pass| (pass.price.unwrap_or(UNPRICED) + quarter.bias) * f64::from(units_of(pass)))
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
    planner::cheapest(&slots, need, max_tasks)
        .into_iter()
        .filter_map(|number| quarters.get(number).cloned())
        .collect()
}

/// Fills the car in `quarters`, and drops those that come after it is full.
pub fn fill_and_trim(quarters: &mut Vec<Quarter>, wanted_kwh: f64) -> Fill {
    let mut passes: Vec<Pass> = (quarters.iter())
        .flat_map(|quarter| quarter.passes.iter().copied())
        .collect();
    passes.sort_by_key(|pass| pass.start);
    let fill = fill(passes, wanted_kwh);
    quarters
        .retain(|quarter| (quarter.passes.iter()).any(|pass| Some(pass.start) <= fill.last_start));
    fill
}
