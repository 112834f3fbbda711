//! The price of each quarter of an hour ahead. One that is not published yet takes the price that
//! the same quarter had on the last known day of its kind: a working day, or a day off.

use std::{collections::HashMap, ops::Range};

use super::{Prices, calendars::Calendar};
use crate::base::calendar::{Span, Timestamp, Zone};

pub const QUARTER: Span = Span::MINUTE.times(15);
/// How far before the last known price a guess may look. It is enough to meet both kinds of day.
pub const LOOKBACK: Span = Span::DAY.times(9);

#[derive(Clone, Copy, Debug)]
pub struct QuarterPrice {
    /// For one kWh.
    pub price: f64,
    pub is_guess: bool,
}

pub struct PriceCurve {
    pub currency: Option<String>,
    first: Timestamp,
    quotes: Vec<Option<QuarterPrice>>,
}

/// The start of the quarter of an hour that `at` is in.
pub fn quarter_of(at: Timestamp) -> Timestamp {
    Timestamp::from_seconds(at.seconds() - at.seconds() % QUARTER.whole_seconds())
}

/// The start of each quarter that a period touches.
pub fn quarters_in(period: &Range<Timestamp>) -> impl Iterator<Item = Timestamp> + use<> {
    let Range { start, end } = *period;
    (0..)
        .map(move |number| quarter_of(start) + QUARTER.times(number))
        .take_while(move |at| *at < end)
}

impl PriceCurve {
    /// The curve over `period`. `earlier` is the time before it from which guesses are taken.
    pub fn new(
        prices: &Prices,
        zone: Zone,
        earlier: Range<Timestamp>,
        period: Range<Timestamp>,
    ) -> Self {
        let published = |at| prices.over(at, at + QUARTER).whole_price();
        let known: Vec<Option<f64>> = quarters_in(&period).map(published).collect();
        let has_gaps = prices.currency.is_some() && known.contains(&None);
        let calendar = Calendar::of_zone(zone);
        let mut latest = HashMap::new();
        let mut quote = |at: Timestamp, price: Option<f64>| {
            let is_guess = price.is_none();
            if !has_gaps {
                return price.map(|price| QuarterPrice { price, is_guess });
            }
            let local = zone.local(at);
            let is_day_off = local.weekday().number_days_from_monday() >= 5
                || calendar.is_some_and(|calendar| calendar.is_holiday(local.date()));
            let time = (local.hour(), local.minute());
            latest.extend(price.map(|price| ((is_day_off, time), price)));
            // With no day of its own kind known, a day of the other kind is better than no price.
            let price = [is_day_off, !is_day_off]
                .into_iter()
                .find_map(|kind| latest.get(&(kind, time)).copied())?;
            Some(QuarterPrice { price, is_guess })
        };
        if has_gaps {
            for at in quarters_in(&earlier) {
                quote(at, published(at));
            }
        }
        Self {
            currency: prices.currency.clone(),
            first: quarter_of(period.start),
            quotes: quarters_in(&period)
                .zip(known)
                .map(|(at, price)| quote(at, price))
                .collect(),
        }
    }

    pub fn at(&self, at: Timestamp) -> Option<QuarterPrice> {
        let number = (at.seconds() - self.first.seconds()).div_euclid(QUARTER.whole_seconds());
        *self.quotes.get(usize::try_from(number).ok()?)?
    }

    /// A period cut at every quarter, with each piece's price.
    pub fn over(
        &self,
        period: Range<Timestamp>,
    ) -> impl Iterator<Item = (Range<Timestamp>, Option<QuarterPrice>)> {
        quarters_in(&period).map(move |at| {
            (
                at.max(period.start)..(at + QUARTER).min(period.end),
                self.at(at),
            )
        })
    }

    /// An amount with its currency, such as `1.40 EUR`.
    pub fn money(&self, amount: f64) -> String {
        let currency = self.currency.as_deref().unwrap_or_default();
        format!("{amount:.2} {currency}")
    }
}
