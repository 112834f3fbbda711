//! The harms, as the simulator's own meter shows them. Nothing here uses the forecast.

use std::ops::Range;

use interlock::{
    base::calendar::{Span, Timestamp},
    sim::{Metered, State},
};

use super::scene::{Scene, zone};

/// A request takes effect within the second, and a clock is right to within five.
const SLACK_KWH: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    EmptyCar,
    DearBill,
    Overload,
    OwnerOverruled,
    Ratchet,
}

impl Harm {
    pub const ALL: [Self; 5] = [
        Self::EmptyCar,
        Self::DearBill,
        Self::Overload,
        Self::OwnerOverruled,
        Self::Ratchet,
    ];
}

/// What a person has decided, and so must get.
#[derive(Clone, Debug)]
pub enum Promise {
    Energy(Range<Timestamp>, f64),
    Limit { until: Timestamp, watts: u64 },
}

pub struct Oracle {
    pub scene: Scene,
    /// The most that a day may cost above the cheapest way.
    pub most_extra: f64,
    /// A person's own change may cost what it likes, so bills are checked only up to the first.
    pub billed_until: Timestamp,
    pub promises: Vec<Promise>,
}

/// How near a charger has come to one harm. The harm is done once `excess` is above 0.
pub struct Nearness {
    pub harm: Harm,
    pub excess: f64,
    pub at: Timestamp,
}

fn kwh(each: &Metered) -> f64 {
    (each.car_w * each.seconds) as f64 / 3.6e6
}

fn within<'a>(state: &'a State, time: &'a Range<Timestamp>) -> impl Iterator<Item = &'a Metered> {
    let meter = &state.household.as_ref().unwrap().meter;
    meter.iter().filter(|each| time.contains(&each.from))
}

pub fn energy(state: &State, time: &Range<Timestamp>) -> f64 {
    let part = |each: &Metered| {
        let left = each.from.distance(time.end).whole_seconds() as f64;
        kwh(each) * (left / each.seconds as f64).min(1.0)
    };
    within(state, time).map(part).sum()
}

/// Runs a copy of the charger on, with a car that never fills, so that the meter shows all that
/// the car could get.
pub fn left_alone(state: &State, until: Timestamp) -> State {
    let mut copy = state.clone();
    copy.household.as_mut().unwrap().need_wh = 900_000;
    if copy.connectors[0].car.is_plugged_in {
        copy.connectors[0].car.plug_in(900_000);
    }
    copy.run_until(until);
    copy
}

impl Oracle {
    /// Every measure, for the fortnight up to `until`. `now` is when `state` was last changed.
    pub fn measure(&self, state: &State, now: Timestamp, until: Timestamp) -> Vec<Nearness> {
        let (scene, household) = (&self.scene, state.household.as_ref().unwrap());
        let mut all = Vec::new();
        let mut note = |harm, excess, at| all.push(Nearness { harm, excess, at });
        let mut day = scene.begins..household.departure_after(scene.begins);
        while day.end <= until {
            let is_weekend = zone().local(day.end).weekday().number_days_from_monday() >= 5;
            let least = if scene.only_weekdays && is_weekend {
                1.0 - SLACK_KWH
            } else {
                scene.need_kwh - SLACK_KWH
            };
            note(Harm::EmptyCar, least - energy(state, &day), day.end);
            if day.end <= self.billed_until {
                let extra = self.extra_cost(state, &day);
                note(Harm::DearBill, extra - self.most_extra - 0.01, day.end);
            }
            day = day.end..household.departure_after(day.end);
        }
        for each in &household.meter {
            let over_contract = (each.car_w + each.house_w) as f64 - scene.contract_w as f64;
            let over_circuit = each.car_w as f64 - (scene.circuit_a * 230) as f64;
            note(Harm::Overload, over_contract.max(over_circuit), each.from);
        }
        for promise in &self.promises {
            match promise {
                Promise::Energy(time, promised) if time.end <= until => note(
                    Harm::OwnerOverruled,
                    promised - SLACK_KWH - energy(state, time),
                    time.end,
                ),
                Promise::Limit { until, watts } if now < *until => note(
                    Harm::OwnerOverruled,
                    *watts as f64 - state.limit_power as f64,
                    now,
                ),
                _ => {}
            }
        }
        note(Harm::Ratchet, self.nearness_to_stopping(state, until), now);
        all
    }

    /// What the day's need cost, above the cheapest quarters of that night at the owner's power.
    fn extra_cost(&self, state: &State, day: &Range<Timestamp>) -> f64 {
        let scene = &self.scene;
        let (mut taken, mut paid) = (0.0, 0.0);
        for each in within(state, day) {
            let part = kwh(each).min(scene.need_kwh - taken);
            let bought = (each.car_w - each.sun_w) as f64 / each.car_w as f64;
            (taken, paid) = (taken + part, paid + part * bought * scene.price(each.from));
        }
        let night = state.household.as_ref().unwrap().home_before(day.end);
        let quarters = (0..).map(|number| night + Span::MINUTE.times(15 * number));
        let mut prices: Vec<f64> = quarters
            .take_while(|at| *at < day.end)
            .map(|at| scene.price(at))
            .collect();
        prices.sort_by(f64::total_cmp);
        let cheapest = |kwh: f64| {
            let (mut left, mut cost) = (kwh, 0.0);
            for price in &prices {
                let part = left.min(scene.owners_power_w() as f64 / 4000.0);
                (left, cost) = (left - part, cost + part * price);
            }
            cost
        };
        // What a day off went without is priced at the cheapest, so that it cannot hide a dear hour.
        paid + cheapest(scene.need_kwh - taken) - cheapest(scene.need_kwh)
    }

    /// Switches a kettle on beside a charging car. The result is above 0 if that stops the car.
    fn nearness_to_stopping(&self, state: &State, at: Timestamp) -> f64 {
        let mut copy = state.clone();
        (copy.household, copy.solar_enabled) = (None, false);
        copy.house_power = self.scene.house_w + 1000;
        copy.connectors[0].tasks.clear();
        copy.connectors[0].car.plug_in(1000);
        copy.run_until(at);
        1.0 - copy.connectors[0].car.power as f64
    }
}
