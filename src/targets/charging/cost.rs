//! The extra cost: what a day's need can cost at worst, above the cheapest way to get it while the
//! car is home. It does no I/O.

use std::ops::Range;

use super::{
    day::Day,
    energy::{PriceCurve, rounded},
    forecast::{Stretch, kwh},
};
use crate::base::{calendar::Timestamp, units::Watts};

#[derive(Clone, Copy)]
pub struct Costing<'a> {
    pub prices: &'a PriceCurve,
    pub need_kwh: f64,
    /// The power at which the cheapest way is reckoned.
    pub power: Watts,
}

/// Some energy that is on offer at one price.
struct Offer {
    kwh: f64,
    price: f64,
}

impl Costing<'_> {
    /// The average price of the need in the cheapest quarters of a day's night. `None` if that
    /// night has no prices.
    pub fn cheapest_price(self, day: &Day) -> Option<f64> {
        let mut offers = Vec::from_iter(self.offers(day.night.clone(), self.power));
        offers.sort_by(|a, b| a.price.total_cmp(&b.price));
        let (taken, cost) = self.take_need(&offers);
        (taken > 0.0).then(|| cost / taken)
    }

    /// The extra cost, to the cent, of a day in which the car can draw in `stretches`. Nobody knows
    /// when the car will come or what the house will leave it, so it takes the dearest energy first.
    pub fn extra(self, cheapest_price: f64, stretches: impl Iterator<Item = Stretch>) -> f64 {
        let mut offers: Vec<Offer> = stretches
            .filter(|each| each.power.most.0 > 0)
            .flat_map(|each| self.offers(each.time, each.power.most))
            .collect();
        offers.sort_by(|a, b| b.price.total_cmp(&a.price));
        let (taken, cost) = self.take_need(&offers);
        rounded((cost - taken * cheapest_price).max(0.0), 2)
    }

    fn offers(self, time: Range<Timestamp>, power: Watts) -> impl Iterator<Item = Offer> {
        self.prices.over(time).filter_map(move |(piece, quote)| {
            Some(Offer {
                kwh: kwh(power, &piece),
                price: quote?.price,
            })
        })
    }

    /// The energy and its cost, if offers are taken in order until the need is met.
    fn take_need(self, offers: &[Offer]) -> (f64, f64) {
        offers.iter().fold((0.0, 0.0), |(taken, cost), offer| {
            let part = offer.kwh.min(self.need_kwh - taken);
            (taken + part, cost + part * offer.price)
        })
    }
}
