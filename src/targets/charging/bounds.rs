//! The owner's own figures, as the policies in force give them. No argument of a call sets one.

use super::day::Day;
use super::tools::{
    DAILY_CHARGE, EXTRA_COST, NIGHT_CHARGE, SET_CURRENT, SET_HOME_LIMIT, SITE_TOTAL,
};
use crate::{
    base::units::{Amps, Watts},
    model::Operation,
    policy::Policy,
};

/// The need that is assumed, for costs and warnings, where no policy states one.
const USUAL_NEED_KWH: f64 = 20.0;

const NEXT_TO_NOTHING_KWH: f64 = 1.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    /// What the car needs in a day: the highest floor on its charge.
    pub need_kwh: Option<f64>,
    /// Whether the need must be met in the night, and not just at some time of the day.
    pub guards_night: bool,
    /// The contracted power: the hard maximum of the household limit, or of all limits together.
    pub contract: Option<Watts>,
    /// What all chargers' limits may allow together.
    pub site: Option<Watts>,
    /// The circuit's rating: the hard maximum of the charger's current.
    pub circuit: Option<Amps>,
    /// The most that a day's need may cost above the cheapest way to get it.
    pub extra_cost: Option<f64>,
}

impl Bounds {
    pub fn of<'a>(policies: impl Iterator<Item = &'a Policy> + Clone) -> Self {
        let lowest = |bound: &dyn Fn(&Policy) -> Option<f64>| {
            policies.clone().filter_map(bound).reduce(f64::min)
        };
        let hard_maximum =
            |tool, name| lowest(&|policy| policy.hard_bounds(&Operation::named(tool), name).1);
        let site = lowest(&|policy| policy.state_maximum(SITE_TOTAL));
        let contract = hard_maximum(SET_HOME_LIMIT, "limitW")
            .into_iter()
            .chain(site)
            .reduce(f64::min);
        let floors = policies
            .clone()
            .flat_map(|policy| [DAILY_CHARGE, NIGHT_CHARGE].map(|name| policy.state_range(name).0));
        Self {
            need_kwh: floors.flatten().reduce(f64::max),
            guards_night: (policies.clone())
                .any(|policy| policy.state_range(NIGHT_CHARGE).0 > Some(0.0)),
            contract: contract.map(|watts| Watts(watts as u32)),
            site: site.map(|watts| Watts(watts as u32)),
            circuit: hard_maximum(SET_CURRENT, "amps").map(|amps| Amps(amps as u32)),
            extra_cost: lowest(&|policy| policy.state_range(EXTRA_COST).1),
        }
    }

    /// Whether so much is too little for a day. A day on which the car stays may get less than the
    /// need, but not next to nothing.
    pub fn is_short(self, day: &Day, kwh: f64) -> bool {
        self.need_kwh.is_some_and(|need| {
            kwh < if day.is_needed {
                need
            } else {
                need.min(NEXT_TO_NOTHING_KWH)
            }
        })
    }

    pub fn need_or_usual(self) -> f64 {
        self.need_kwh
            .filter(|need| *need > 0.0)
            .unwrap_or(USUAL_NEED_KWH)
    }
}
