//! Tariffs, summaries and planning. Pure: sessions, prices and the time come in as values.

mod calendars;
mod curve;
pub mod import;
pub mod planner;
mod prices;
pub mod summary;
mod tariff;

pub use curve::{LOOKBACK, PriceCurve, QUARTER, quarter_of, quarters_in};
pub use prices::{Interval, Price, Prices};
pub use tariff::{Tariff, TariffConfig};

use serde::Deserialize;

use crate::base::{
    calendar::{Timestamp, Window},
    units::Watts,
};

/// A row of a charger's history. The charger starts a new row at a window's edge, so one session
/// can span several rows.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionRow {
    pub connector: String,
    pub start: Timestamp,
    /// Before `start` if the clock was set back meanwhile.
    pub end: Timestamp,
    pub card: String,
    pub started_by: String,
    pub ended_by: String,
    pub meter_start_wh: u32,
    pub energy_wh: u32,
}

impl SessionRow {
    /// The row's length. `None` if it is negative or implausibly long, which means that the clock
    /// was set during the row.
    pub fn seconds(&self) -> Option<i64> {
        Some(self.end.seconds() - self.start.seconds())
            .filter(|seconds| (0..31 * 86_400).contains(seconds))
    }
}

/// `[solar]`: what the owner expects of the sun.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SolarSurplus {
    pub hours: Window,
    pub surplus_w: Watts,
}

/// Rounds to `places` decimal places, and never gives `-0`.
pub fn rounded(number: f64, places: i32) -> f64 {
    (number * 10_f64.powi(places)).round() / 10_f64.powi(places) + 0.0
}
