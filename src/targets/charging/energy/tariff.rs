//! `[[tariffs]]`: a flat price, the owner's own periods, or a national calendar.

use std::collections::BTreeMap;

use serde::Deserialize;
use time::Date;

use super::{Price, calendars::Calendar};
use crate::base::{
    calendar::{Span, TimeOfDay, Timestamp, WEEKDAYS, Window, Zone, parse_date},
    error::InputError,
    text::{list, quote},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TariffConfig {
    currency: Option<String>,
    timezone: Option<Zone>,
    from: Option<toml::Value>,
    /// The last day on which the tariff applies.
    until: Option<toml::Value>,
    /// For every hour that no period covers.
    price: Option<Price>,
    #[serde(default)]
    periods: Vec<Period>,
    calendar: Option<Calendar>,
    #[serde(default)]
    prices: BTreeMap<String, Price>,
    /// `12-25` for every year, or `2027-10-04` for one.
    #[serde(default)]
    holidays: Vec<toml::Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    price: Price,
    hours: Option<Vec<Window>>,
    days: Option<Vec<DayKind>>,
}

/// A day of the week, from 0 for Monday, or 7 for a holiday. A holiday does not also count as its
/// weekday.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct DayKind(u8);

impl TryFrom<String> for DayKind {
    type Error = InputError;

    fn try_from(text: String) -> Result<Self, InputError> {
        let names = WEEKDAYS.into_iter().chain(["holidays"]);
        let found = (0..)
            .zip(names)
            .find(|(_, name)| text.len() >= 3 && name.starts_with(&text.to_lowercase()));
        Ok(found
            .map(|(number, _)| Self(number))
            .ok_or_else(|| format!("{} is not one of mon to sun, or holiday", quote(&text)))?)
    }
}

#[derive(Clone, Debug)]
pub struct Tariff {
    pub currency: String,
    pub valid: std::ops::Range<Timestamp>,
    zone: Zone,
    config: TariffConfig,
    holidays: Vec<(Option<i32>, u8, u8)>,
    names_holidays: bool,
}

/// A TOML value as text, so that a date reads the same whether it is quoted or is a native TOML
/// date.
fn text_of(value: &toml::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

impl Tariff {
    pub fn all(configs: &[TariffConfig], household: Zone) -> Result<Vec<Self>, InputError> {
        let numbered = configs.iter().zip(1..).map(|(config, number)| {
            Self::new(config.clone(), household).map_err(|why| format!("tariff {number}: {why}"))
        });
        let mut tariffs = numbered.collect::<Result<Vec<_>, _>>()?;
        tariffs.sort_by_key(|tariff| tariff.valid.start);
        for (earlier, later) in tariffs.iter().zip(tariffs.iter().skip(1)) {
            if earlier.valid.end > later.valid.start {
                return Err(
                    "two tariffs hold at the same time; give the older one an `until` and the newer one a `from`"
                        .into(),
                );
            } else if earlier.currency != later.currency {
                return Err(
                    "the tariffs are in different currencies, which cannot be added up".into(),
                );
            }
        }
        Ok(tariffs)
    }

    fn new(mut config: TariffConfig, household: Zone) -> Result<Self, InputError> {
        // A calendar's hours are in its country's zone, except that the Canaries apply Spain's
        // hours in their own local time.
        let of_calendar = match config.calendar {
            Some(calendar) if household.to_string() != "Atlantic/Canary" => {
                calendar.zone().parse().ok()
            }
            _ => None,
        };
        let zone = config.timezone.or(of_calendar).unwrap_or(household);
        let date = |value: &Option<toml::Value>| {
            value
                .as_ref()
                .map(|value| parse_date(&text_of(value)))
                .transpose()
        };
        let start = date(&config.from)?.map_or(Timestamp::default(), |date| zone.start_of(date));
        let end = date(&config.until)?
            .and_then(Date::next_day)
            .map_or(Timestamp::MAX, |date| zone.start_of(date));
        let holiday = |value: &toml::Value| match (
            parse_date(&text_of(value)),
            parse_date(&format!("2028-{}", text_of(value))),
        ) {
            (Ok(date), _) => Ok((Some(date.year()), date.month().into(), date.day())),
            (_, Ok(date)) => Ok((None, date.month().into(), date.day())),
            _ => Err(format!(
                "the holiday {} is neither MM-DD nor YYYY-MM-DD",
                quote(&text_of(value))
            )),
        };
        config.prices = config
            .prices
            .into_iter()
            .map(|(name, price)| (name.to_lowercase().replace([' ', '-'], "_"), price))
            .collect();
        if let Some(both) = config.prices.remove("f23") {
            config
                .prices
                .extend([("f2".into(), both), ("f3".into(), both)]);
        }
        let wanted = config.calendar.map(Calendar::periods).unwrap_or_default();
        let currency = config
            .currency
            .as_deref()
            .or(config.calendar.map(|_| "EUR"))
            .map(|code| code.trim().to_uppercase());
        match currency
            .filter(|code| code.len() == 3 && code.bytes().all(|b| b.is_ascii_uppercase()))
        {
            None => Err("it needs a `currency` of three letters, such as \"EUR\"".into()),
            _ if start >= end => Err("`from` is after `until`".into()),
            _ if config.calendar.is_some()
                && (config.price.is_some() || !config.periods.is_empty()) =>
            {
                Err("with a `calendar`, give `prices`, and no `price` or `periods`".into())
            }
            _ if config.prices.len() != wanted.len()
                || wanted
                    .iter()
                    .any(|name| !config.prices.contains_key(&name.to_lowercase())) =>
            {
                Err(format!(
                    "`prices` goes with a `calendar`, and must have exactly [{}]",
                    list(wanted)
                )
                .into())
            }
            _ if config.calendar.is_none()
                && config.price.is_none()
                && config.periods.is_empty() =>
            {
                Err("give it a `price`, `periods` or a `calendar`".into())
            }
            Some(currency) => {
                let names_holidays = config
                    .periods
                    .iter()
                    .flat_map(|period| period.days.iter().flatten())
                    .any(|day| *day == DayKind(7));
                Ok(Self {
                    currency,
                    valid: start..end,
                    zone,
                    holidays: config
                        .holidays
                        .iter()
                        .map(holiday)
                        .collect::<Result<_, _>>()?,
                    names_holidays,
                    config,
                })
            }
        }
    }

    /// The price at an instant, and until when it surely holds.
    pub fn price_at(&self, at: Timestamp) -> (Option<Price>, Timestamp) {
        let TariffConfig {
            price,
            periods,
            calendar,
            prices,
            ..
        } = &self.config;
        if calendar.is_none() && periods.is_empty() {
            return (*price, self.valid.end);
        }
        let local = self.zone.local(at);
        let (date, minute) = (
            local.date(),
            u16::from(local.hour()) * 60 + u16::from(local.minute()),
        );
        let is_today = |(year, month, day): &(Option<i32>, u8, u8)| {
            year.is_none_or(|year| year == date.year())
                && (*month, *day) == (date.month().into(), date.day())
        };
        let is_holiday = self.holidays.iter().any(is_today)
            || calendar.is_some_and(|calendar| calendar.is_holiday(date));
        let price = match calendar {
            Some(calendar) => {
                let period = calendar.period(
                    date.weekday(),
                    is_holiday,
                    self.zone.is_summer(at),
                    minute / 30,
                );
                prices
                    .iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(period))
                    .map(|(_, price)| *price)
            }
            None => {
                // A holiday counts as a Sunday, unless some period lists holidays.
                let day = DayKind(if is_holiday {
                    6 + u8::from(self.names_holidays)
                } else {
                    date.weekday().number_days_from_monday()
                });
                let covers = |period: &&Period| {
                    period.days.as_ref().is_none_or(|days| days.contains(&day))
                        && period.hours.as_ref().is_none_or(|hours| {
                            hours
                                .iter()
                                .any(|window| window.contains(TimeOfDay::wrapping(minute)))
                        })
                };
                periods
                    .iter()
                    .find(covers)
                    .map(|period| period.price)
                    .or(*price)
            }
        };
        let edges = periods
            .iter()
            .flat_map(|period| period.hours.iter().flatten())
            .flat_map(|window| [window.start.minutes(), window.end.minutes()]);
        let next = edges
            .filter(|edge| *edge > minute)
            .fold((minute / 30 + 1) * 30, u16::min);
        (
            price,
            (Timestamp::from_seconds(at.seconds() / 60 * 60)
                + Span::MINUTE.times((next - minute).into()))
            .min(self.valid.end),
        )
    }
}
