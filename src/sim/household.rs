//! The people round a simulated charger: a car that leaves and comes back, the rest of the house,
//! the sun, and a meter on the supply.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::base::calendar::{Span, TimeOfDay, Timestamp, Zone};

/// The household changes what it does only on a quarter of an hour.
pub(super) const STEP_SECONDS: i64 = 900;

#[derive(Clone, Debug)]
pub struct SimHousehold {
    /// The household's own zone, which a change to the charger's does not move.
    pub zone: Zone,
    /// The car comes home in the four hours before this, on a quarter of an hour.
    pub home_by: TimeOfDay,
    pub leaves_at: TimeOfDay,
    /// What the car lacks each time that it comes home.
    pub need_wh: u64,
    /// The most that the house draws from `home_by` to `leaves_at`. By day it draws up to 1 kW more.
    pub night_load_w: u64,
    /// Varies the arrivals, the load and the clouds.
    pub seed: u64,
    pub meter: Vec<Metered>,
}

/// A stretch of time in which the car drew power.
#[derive(Clone, Copy, Debug)]
pub struct Metered {
    pub from: Timestamp,
    pub seconds: u64,
    pub car_w: u64,
    pub house_w: u64,
    /// The part of the car's power that came from the sun.
    pub sun_w: u64,
}

impl SimHousehold {
    /// The first time after `at` that the car leaves.
    pub fn departure_after(&self, at: Timestamp) -> Timestamp {
        let dates = std::iter::successors(Some(self.zone.local(at).date()), |date| date.next_day());
        dates
            .take(3)
            .flat_map(|date| self.zone.instants(date, self.leaves_at))
            .find(|leaves| *leaves > at)
            .unwrap_or(Timestamp::MAX)
    }

    /// The time by which the car is home, on the evening before it leaves at `departure`.
    pub fn home_before(&self, departure: Timestamp) -> Timestamp {
        let date = self.zone.local(departure).date();
        [Some(date), date.previous_day()]
            .into_iter()
            .flatten()
            .flat_map(|date| self.zone.instants(date, self.home_by))
            .find(|home| *home < departure)
            .unwrap_or(departure)
    }

    pub(super) fn is_car_home(&self, at: Timestamp) -> bool {
        let departure = self.departure_after(at);
        let early = self.draw("arrival", departure.seconds(), 17) as i64 * STEP_SECONDS;
        at >= self.home_before(departure) - Span::seconds(early)
    }

    pub(super) fn load_w(&self, at: Timestamp) -> u64 {
        let is_night = at >= self.home_before(self.departure_after(at));
        // The house stays at its highest night load on most days, since that is the case that a
        // guard must get right.
        let saved = match self.draw("quiet", at.seconds() / 86_400, 4) {
            0 => self.night_load_w / 2,
            _ => 0,
        };
        let cooking = if is_night {
            0
        } else {
            500 * self.draw("cooking", at.seconds() / STEP_SECONDS, 3)
        };
        self.night_load_w - saved + cooking
    }

    pub(super) fn is_cloudy(&self, at: Timestamp) -> bool {
        self.draw("clouds", at.seconds() / 86_400, 3) == 0
    }

    /// A number below `count` that is always the same for one seed, topic and time.
    fn draw(&self, topic: &str, time: i64, count: u64) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, topic, time).hash(&mut hasher);
        hasher.finish() % count
    }
}
