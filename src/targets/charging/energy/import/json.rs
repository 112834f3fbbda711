//! ESIOS's two JSON layouts, and Octopus's.

use serde::Deserialize;

use super::{Hints, Imported, Quote, Region};
use crate::base::{
    calendar::{Span, Timestamp, Zone},
    error::InputError,
    text::{clean, list, quote},
};

#[derive(Deserialize)]
struct PriceFile {
    #[serde(rename = "PVPC")]
    daily: Option<Vec<Hour>>,
    indicator: Option<Indicator>,
    results: Option<Vec<UnitRate>>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Hour {
    #[serde(rename = "Dia")]
    day: String,
    #[serde(rename = "PCB")]
    mainland: Option<String>,
    #[serde(rename = "CYM")]
    ceuta_melilla: Option<String>,
}

#[derive(Deserialize)]
struct Indicator {
    id: Option<u32>,
    values: Vec<PriceReading>,
}

#[derive(Deserialize)]
struct PriceReading {
    value: Option<f64>,
    datetime: Timestamp,
    geo_id: Option<u32>,
}

#[derive(Deserialize)]
struct UnitRate {
    value_inc_vat: Option<f64>,
    valid_from: Timestamp,
    valid_to: Option<Timestamp>,
    payment_method: Option<String>,
}

pub const NOT_PVPC: &str =
    "it is not ESIOS indicator 1001 (PVPC); a wholesale or export price is not what a bill charges";

pub fn esios_note(region: Region) -> String {
    format!("ESIOS PVPC for {region:?}, with tolls and without taxes.")
}

pub(super) fn read(
    text: &str,
    hints: &Hints,
    region: Region,
    imported: &mut Imported,
) -> Result<Vec<Quote>, InputError> {
    let file: PriceFile = serde_json::from_str(text).map_err(|error| {
        format!(
            "it is not JSON as ESIOS or Octopus write it: {}",
            clean(&error.to_string(), 200)
        )
    })?;
    (imported.currency, imported.notes) = ("EUR".into(), vec![esios_note(region)]);
    match file {
        PriceFile { daily: Some(hours), .. } => Ok(hours
            .chunk_by(|a, b| a.day == b.day)
            .map(|day| daily(day, region))
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect()),
        PriceFile { indicator: Some(Indicator { id: Some(1001) | None, values }), .. } => {
            let here = values.into_iter().filter(|reading| reading.geo_id.is_none_or(|geo| geo == region as u32));
            Ok(here
                .map(|reading| Quote {
                    start: region.local(reading.datetime),
                    end: None,
                    price: reading.value.map(|per_mwh| per_mwh / 1000.0),
                })
                .collect())
        }
        PriceFile { indicator: Some(_), .. } => Err(NOT_PVPC.into()),
        PriceFile { results: Some(rates), next, .. } => {
            (imported.currency, imported.notes) = ("GBP".into(), vec!["Octopus unit rates, with VAT.".into()]);
            imported.notes.extend(next.map(|_| "The file says that there is a further page; import that too.".into()));
            octopus(rates, hints)
        }
        _ => {
            Err("it is JSON, but has none of `PVPC`, `indicator` and `results`, so it is neither ESIOS's nor Octopus's"
                .into())
        }
    }
}

/// The prices of one day in ESIOS's daily layout. Each row's hour comes from its position, because
/// the file's hour labels are wrong on days when the clocks change.
fn daily(hours: &[Hour], region: Region) -> Result<Vec<Quote>, InputError> {
    let madrid: Zone = "Europe/Madrid".parse()?;
    let written = hours.first().map_or("", |hour| &hour.day);
    let date =
        crate::base::calendar::parse_date(&written.rsplit('/').collect::<Vec<_>>().join("-"))
            .map_err(|_| format!("{} is not a date like 31/10/2027", quote(written)))?;
    let midnight = madrid.start_of(date);
    let length = madrid
        .start_of(date.next_day().unwrap_or(date))
        .distance(midnight)
        .whole_seconds()
        / 3600;
    if hours.len() as i64 != length {
        return Err(format!(
            "{date} has {length} hours, and the file has {} rows for it, so they cannot be placed",
            hours.len()
        )
        .into());
    }
    let quote_of = |(number, hour): (i64, &Hour)| {
        let written = if matches!(region, Region::Ceuta | Region::Melilla) {
            &hour.ceuta_melilla
        } else {
            &hour.mainland
        };
        let price = written
            .as_deref()
            .filter(|price| !price.trim().is_empty())
            .map(|price| {
                super::cells::number(price, Some(','))
                    .ok_or_else(|| format!("{} is not a price", quote(price)))
            });
        let start = region.local(midnight + Span::HOUR.times(number));
        Ok(Quote {
            start,
            end: Some(start + Span::HOUR),
            price: price.transpose()?.map(|per_mwh| per_mwh / 1000.0),
        })
    };
    (0..).zip(hours).map(quote_of).collect()
}

fn octopus(mut rates: Vec<UnitRate>, hints: &Hints) -> Result<Vec<Quote>, InputError> {
    let methods: std::collections::BTreeSet<String> = rates
        .iter()
        .filter_map(|rate| Some(clean(rate.payment_method.as_ref()?, 40)))
        .collect();
    match &hints.payment_method {
        None if methods.len() > 1 => {
            return Err(format!(
                "it has rates for {}; choose one with --payment-method",
                list(methods)
            )
            .into());
        }
        None => {}
        Some(chosen) => rates.retain(|rate| {
            rate.payment_method
                .as_ref()
                .is_none_or(|method| method.eq_ignore_ascii_case(chosen))
        }),
    }
    let quote_of = |rate: UnitRate| Quote {
        start: rate.valid_from,
        end: rate.valid_to.or(Some(Timestamp::MAX)),
        price: rate.value_inc_vat.map(|pence| pence / 100.0),
    };
    Ok(rates.into_iter().map(quote_of).collect())
}
