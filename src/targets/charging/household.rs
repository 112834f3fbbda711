//! What is the same for all of a household's chargers: the house, the time and the prices.

use std::{ops::Range, sync::Arc};

use super::{
    House,
    day::DAYS_JUDGED,
    energy::{
        LOOKBACK, PriceCurve, Prices, SolarSurplus, Tariff,
        import::{self, Hints, Imported},
    },
    ledger::Ledger,
};
use crate::base::{
    calendar::{Clock, Span, Timestamp, Zone},
    error::{InputError, SettingsError},
    home::Home,
};

pub struct Household {
    pub house: House,
    pub zone: Zone,
    pub clock: Arc<dyn Clock>,
    pub home: Home,
    pub tariffs: Vec<Tariff>,
    pub solar: Option<SolarSurplus>,
    pub ledger: Ledger,
}

impl Household {
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Imports a price file into the ledger: all of its prices, or none if there is an error.
    pub fn import_prices(&self, file: &[u8], hints: &Hints) -> Result<Imported, InputError> {
        let imported = import::read(file, hints, self.zone)?;
        let (earlier, _) = self
            .ledger
            .prices(Timestamp::MAX..Timestamp::MAX)
            .map_err(|error| error.to_string())?;
        if let Some(other) = self
            .tariffs
            .iter()
            .map(|tariff| &tariff.currency)
            .chain(&earlier)
            .find(|other| **other != imported.currency)
        {
            return Err(format!(
                "its prices are in {}, and the household's in {other}",
                imported.currency
            )
            .into());
        }
        self.ledger
            .import(&imported.currency, &imported.intervals)
            .map_err(|error| error.to_string())?;
        Ok(imported)
    }

    /// Whether there is a tariff, or any imported price.
    pub fn has_prices(&self) -> bool {
        let prices = self.prices(Timestamp::MAX..Timestamp::MAX);
        !self.tariffs.is_empty() || prices.is_ok_and(|prices| prices.currency.is_some())
    }

    /// The prices from a day before `now` until the last day that is judged.
    pub fn price_curve(&self, now: Timestamp) -> Result<PriceCurve, SettingsError> {
        let period = now - Span::HOUR.times(26)..now + Span::DAY.times(DAYS_JUDGED as i64 + 1);
        let imported = (self.ledger.prices_end(period.start)).map_err(|error| error.to_string())?;
        let tariffs = self.tariffs.iter().map(|tariff| &tariff.valid);
        let ends = tariffs
            .filter(|valid| valid.start < period.start)
            .map(|valid| valid.end);
        let last_known = ends
            .chain(imported)
            .fold(Timestamp::default(), Timestamp::max);
        let earlier = last_known.min(period.start) - LOOKBACK..last_known.min(period.start);
        let prices = self.prices(earlier.start..period.end)?;
        Ok(PriceCurve::new(&prices, self.zone, earlier, period))
    }

    pub fn prices(&self, period: Range<Timestamp>) -> Result<Prices<'_>, SettingsError> {
        let (imported_currency, imported) = self
            .ledger
            .prices(period)
            .map_err(|error| error.to_string())?;
        let currency = self.tariffs.first().map(|tariff| tariff.currency.clone());
        match currency.as_ref().zip(imported_currency.as_ref()) {
            Some((own, imported)) if own != imported => Err(format!(
                "The tariffs are in {own} and the imported prices in {imported}, which cannot be added up."
            )
            .into()),
            _ => Ok(Prices { currency: currency.or(imported_currency), tariffs: &self.tariffs, imported }),
        }
    }
}
