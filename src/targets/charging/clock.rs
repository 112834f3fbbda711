//! How far a charger's clock may be off before it matters. Windows fire by that clock.

use super::{Household, snapshot::ClockReading};
use crate::base::{calendar::Span, text::counted};

/// A difference up to this counts as none, since a request takes most of a second and the charger's
/// clock counts whole seconds.
pub const TOLERANCE_SECONDS: i64 = 5;

/// Past this, a window starts noticeably early or late.
pub const NOTICEABLE_DRIFT_SECONDS: i64 = 60;

/// A difference beyond this is not drift: one of the two clocks was reset, and it may be this
/// machine's.
pub const LARGE_CORRECTION_SECONDS: i64 = 15 * 60;

pub fn both_times(household: &Household, ahead_seconds: i64) -> String {
    let now = household.now();
    let [theirs, ours] =
        [now + Span::seconds(ahead_seconds), now].map(|at| household.zone.display(at));
    format!("The charger says that it is {theirs}, and this machine that it is {ours}")
}

pub fn drift_warning(household: &Household, clock: ClockReading) -> Option<String> {
    let seconds = clock.ahead_seconds.abs();
    if seconds > LARGE_CORRECTION_SECONDS {
        let times = both_times(household, clock.ahead_seconds);
        Some(format!(
            "{times}. If the charger's clock is the wrong one, that moves every window; set_device_time corrects it."
        ))
    } else if seconds > NOTICEABLE_DRIFT_SECONDS {
        let minutes = counted((seconds + 30) / 60, "minute");
        Some(format!(
            "The charger's clock is about {minutes} off, which moves every window; set_device_time corrects it."
        ))
    } else {
        None
    }
}
