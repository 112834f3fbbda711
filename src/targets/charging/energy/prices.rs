//! The price at any time: an imported one where there is one, else the tariff's, else unknown.

use serde::Deserialize;

use super::Tariff;
use crate::base::calendar::Timestamp;

/// A price per kWh, in the currency's main unit. It can be negative.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "f64")]
pub struct Price(pub f64);

impl TryFrom<f64> for Price {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number.abs() <= 100_000.0 {
            Ok(Self(number))
        } else {
            Err("a price must be a finite number, for one kWh")
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub start: Timestamp,
    pub end: Timestamp,
    pub price: Price,
}

#[derive(Default)]
pub struct Prices<'a> {
    pub currency: Option<String>,
    pub tariffs: &'a [Tariff],
    /// In order, and not overlapping.
    pub imported: Vec<Interval>,
}

/// The prices over a stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    /// The cost of one kWh that is drawn evenly over the stretch. Time without a price adds
    /// nothing.
    pub cost: f64,
    /// The share of the time that has a price, from 0 to 1.
    pub priced: f64,
    pub varies: bool,
}

impl Spread {
    pub fn whole_price(self) -> Option<f64> {
        (self.priced >= 1.0).then_some(self.cost)
    }
}

impl Prices<'_> {
    fn at(&self, at: Timestamp) -> (Option<Price>, Timestamp) {
        let coming = self
            .imported
            .get(self.imported.partition_point(|interval| interval.end <= at));
        let (price, until) = match (
            coming,
            self.tariffs.iter().find(|tariff| at < tariff.valid.end),
        ) {
            (Some(interval), _) if interval.start <= at => {
                return (Some(interval.price), interval.end);
            }
            (_, Some(tariff)) if tariff.valid.start <= at => tariff.price_at(at),
            (_, tariff) => (
                None,
                tariff.map_or(Timestamp::MAX, |tariff| tariff.valid.start),
            ),
        };
        (
            price,
            coming.map_or(until, |interval| until.min(interval.start)),
        )
    }

    pub fn over(&self, start: Timestamp, end: Timestamp) -> Spread {
        let length = (end.millis() - start.millis()).max(1);
        let (mut spread, mut priced, mut first, mut at) = (Spread::default(), 0, None, start);
        loop {
            let (price, until) = self.at(at);
            let part = (until.min(end).millis() - at.millis()).max(1);
            if let Some(Price(price)) = price {
                (spread.cost, priced) = (
                    spread.cost + price * part as f64 / length as f64,
                    priced + part,
                );
            }
            spread.varies |= *first.get_or_insert(price) != price;
            if until >= end || until <= at {
                return Spread {
                    priced: priced as f64 / length as f64,
                    ..spread
                };
            }
            at = until;
        }
    }
}
