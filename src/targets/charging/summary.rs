//! The chargers' sessions, added up and priced.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    Charger, Fleet, ReadOptions,
    driver::at_once,
    energy::{
        Prices, SessionRow,
        summary::{GroupBy, SummaryLine, summarize},
    },
    history::ChargingHistory,
    tools::Summarize,
};
use crate::base::{
    calendar::{Edge, Span, Timestamp, Zone, parse_when},
    error::InputError,
    text::counted,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub group_by: GroupBy,
    pub timezone: Zone,
    pub currency: Option<String>,
    pub total: SummaryLine,
    /// By the charger's name.
    pub coverage: BTreeMap<String, Coverage>,
    pub notes: Vec<String>,
    pub groups: Vec<SummaryLine>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Coverage {
    /// The first and the last day that have a row.
    Rows {
        from: Option<String>,
        to: Option<String>,
        unreadable_rows: usize,
    },
    Unread {
        error: String,
    },
}

impl Coverage {
    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Unread { .. })
    }
}

impl Summary {
    pub fn read(fleet: &Fleet, args: &Summarize, options: ReadOptions) -> Result<Self, InputError> {
        let (household, zone) = (&fleet.household, fleet.household.zone);
        let when = |name: &str, text: &Option<String>, edge| {
            text.as_ref()
                .map(|text| {
                    parse_when(text, edge, zone, household.now())
                        .map_err(|why| format!("`{name}`: {why}"))
                })
                .transpose()
        };
        let period = when("from", &args.from, Edge::Start)?.unwrap_or_default()
            ..when("to", &args.to, Edge::End)?.unwrap_or(Timestamp::MAX);
        if period.is_empty() {
            return Err("`from` is after `to`".into());
        }
        let (chargers, mut counted_serials) =
            (fleet.select(args.charger.as_deref())?, BTreeSet::new());
        let (mut histories, mut coverage, mut notes) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (Charger { name, .. }, history) in chargers.iter().zip(at_once(&chargers, |charger| {
            ChargingHistory::read(&household.ledger, charger, options)
        })) {
            match history {
                Ok(ChargingHistory {
                    serial: Some(serial),
                    ..
                }) if !counted_serials.insert(serial.clone()) => {
                    notes.push(format!(
                        "{name} is another name for a charger that is counted already."
                    ));
                }
                Ok(ChargingHistory {
                    rows,
                    unreadable,
                    gap,
                    ..
                }) => {
                    let [from, to] = [rows.first(), rows.last()]
                        .map(|row| Some(zone.local(row?.start).date().to_string()));
                    coverage.insert(
                        name.clone(),
                        Coverage::Rows {
                            from,
                            to,
                            unreadable_rows: unreadable,
                        },
                    );
                    if unreadable > 0 {
                        notes.push(format!(
                            "Not counted: {} of {name}.",
                            counted(unreadable, "unreadable row")
                        ));
                    }
                    notes.extend(gap.into_iter().chain(meter_gaps(name, &rows, &period)));
                    histories.push((name.clone(), rows));
                }
                Err(error) => {
                    notes.push(format!("{name} is not counted. {error}"));
                    coverage.insert(
                        name.clone(),
                        Coverage::Unread {
                            error: error.message,
                        },
                    );
                }
            }
        }
        // Energy is worth showing without its cost, and the note says why the cost is missing.
        let prices = household
            .prices(period.start..period.end + Span::DAY.times(31))
            .unwrap_or_else(|why| {
                notes.push(why.to_string());
                Prices::default()
            });
        let group_by = args.group_by.unwrap_or_default();
        let (groups, total) = summarize(&histories, period, group_by, &prices, zone);
        if prices.currency.is_none() {
            notes.push(
                "No tariff is set up and no prices are imported, so there is no cost.".into(),
            );
        } else if total.unpriced_kwh > 0.0 {
            notes.push(format!(
                "{} kWh had no price, and are in no cost.",
                total.unpriced_kwh
            ));
        }
        if total.cost_is_estimate {
            notes.push("Cost is an estimate where a row spans several prices: its energy is spread evenly over its time, idle time included.".into());
        }
        Ok(Self {
            group_by,
            timezone: zone,
            currency: prices.currency,
            total,
            coverage,
            notes,
            groups,
        })
    }
}

/// A note on the energy that is in no row. The meter goes on counting when rows are lost, so a jump
/// between one row's end and the next one's start shows how much is missing.
fn meter_gaps(
    charger: &str,
    rows: &[SessionRow],
    period: &std::ops::Range<Timestamp>,
) -> Option<String> {
    let mut latest = std::collections::HashMap::<&str, &SessionRow>::new();
    let gaps = rows.iter().filter_map(|row| {
        let before = latest.insert(&row.connector, row)?;
        let gap = u64::from(
            row.meter_start_wh
                .checked_sub(before.meter_start_wh.saturating_add(before.energy_wh))?,
        );
        (gap > 2000 && period.contains(&row.start)).then_some(gap)
    });
    let missing = Some(gaps.sum::<u64>()).filter(|wh| *wh > 0)?;
    Some(format!(
        "By its meter, {charger} gave about {} kWh more that is in no row. Either rows were lost or unreadable, or the meter jumped.",
        missing / 1000
    ))
}
