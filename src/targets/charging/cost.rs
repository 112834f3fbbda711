//! The extra cost: what a day's need can cost at worst, above the cheapest way to get it in the
//! night, when the car is surely home. It does no I/O.

use std::ops::Range;

use super::{
    day::Day,
    energy::{PriceCurve, rounded},
    forecast::{Power, Stretch, kwh},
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
#[derive(Clone, Copy)]
struct Offer {
    kwh: f64,
    price: f64,
}

/// The cheapest way to get the need in one night, with its dearest energy first. It is never empty.
pub struct CheapestWay(Vec<Offer>);

impl CheapestWay {
    pub fn highest_price(&self) -> f64 {
        self.0.first().map_or(0.0, |offer| offer.price)
    }
}

impl Costing<'_> {
    /// `None` if the day's night has no prices.
    pub fn cheapest_way(self, day: &Day) -> Option<CheapestWay> {
        let mut offers = Vec::from_iter(self.offers(day.night.clone(), self.power));
        offers.sort_by(|a, b| a.price.total_cmp(&b.price));
        let (mut taken, mut left) = (Vec::new(), self.need_kwh);
        for Offer { kwh, price } in offers {
            if left > 0.0 {
                taken.push(Offer {
                    kwh: kwh.min(left),
                    price,
                });
                left -= kwh;
            }
        }
        // What a night is too short for would be bought at the highest of its prices.
        taken.last_mut()?.kwh += left.max(0.0);
        taken.reverse();
        Some(CheapestWay(taken))
    }

    /// The extra cost, to the cent, of a day in which the car can take `draw` in `stretches`.
    ///
    /// Nobody knows when the car will come, so it takes the dearest energy first, and each kWh is
    /// set against the kWh of the same rank in the cheapest way. The result is the highest that this
    /// sum reaches. So an hour that is cheaper than the night never pays for a dear one, and closing
    /// an hour never raises the figure.
    pub fn extra(
        self,
        cheapest: &CheapestWay,
        stretches: impl Iterator<Item = Stretch>,
        draw: fn(Power) -> Watts,
    ) -> f64 {
        let mut offers: Vec<Offer> = stretches
            .filter(|each| draw(each.power).0 > 0)
            .flat_map(|each| self.offers(each.time, draw(each.power)))
            .collect();
        offers.sort_by(|a, b| a.price.total_cmp(&b.price));
        let (mut sum, mut highest) = (0.0, 0.0_f64);
        for Offer { mut kwh, price } in cheapest.0.iter().copied() {
            while let (Some(dearest), true) = (offers.last_mut(), kwh > 0.0) {
                let part = dearest.kwh.min(kwh);
                sum += part * (dearest.price - price);
                (highest, kwh) = (highest.max(sum), kwh - part);
                dearest.kwh -= part;
                offers.pop_if(|offer| offer.kwh <= 0.0);
            }
        }
        rounded(highest, 2)
    }

    fn offers(self, time: Range<Timestamp>, power: Watts) -> impl Iterator<Item = Offer> {
        self.prices.over(time).filter_map(move |(piece, quote)| {
            Some(Offer {
                kwh: kwh(power, &piece),
                price: quote?.price,
            })
        })
    }
}
