//! The chargers' sessions, added up and priced.

use serde_json::json;

use super::{
    Fleet, ReadOptions, at_once,
    energy::{
        Prices, SessionRow,
        summary::{GroupBy, SummaryLine, summarize},
    },
    tools,
};
use crate::{
    base::calendar::{Edge, Span, Timestamp, parse_when},
    model::members,
};

pub struct Summary {
    pub groups: Vec<SummaryLine>,
    pub total: SummaryLine,
    pub by: GroupBy,
    pub currency: Option<String>,
    /// For each charger: its first and last day with a row.
    pub coverage: crate::model::Args,
    pub notes: Vec<String>,
}

impl Fleet {
    pub(super) fn prices(&self, period: std::ops::Range<Timestamp>) -> Result<Prices<'_>, String> {
        let (imported_currency, imported) = self.ledger.prices(period).map_err(|error| error.to_string())?;
        let currency = self.tariffs.first().map(|tariff| tariff.currency.clone());
        match currency.as_ref().zip(imported_currency.as_ref()).filter(|(own, imported)| own != imported) {
            Some((own, imported)) => Err(format!(
                "The tariffs are in {own} and the imported prices in {imported}, which cannot be added up."
            )),
            None => Ok(Prices { currency: currency.or(imported_currency), tariffs: &self.tariffs, imported }),
        }
    }

    /// An error means that the arguments are wrong.
    pub fn summary(&self, args: &tools::Summarize, options: ReadOptions) -> Result<Summary, String> {
        let when = |name: &str, text: &Option<String>, edge| {
            text.as_ref()
                .map(|text| {
                    parse_when(text, edge, self.zone, self.clock.now()).map_err(|why| format!("`{name}`: {why}"))
                })
                .transpose()
        };
        let period = when("from", &args.from, Edge::Start)?.unwrap_or_default()
            ..when("to", &args.to, Edge::End)?.unwrap_or(Timestamp::MAX);
        if period.is_empty() {
            return Err("`from` is after `to`".into());
        }
        let chargers = self.select(args.charger.as_deref())?;
        let (mut histories, mut coverage, mut notes) = (Vec::new(), crate::model::Args::new(), Vec::new());
        for (charger, history) in chargers.iter().zip(at_once(&chargers, |charger| self.history(charger, options))) {
            let day = |row: Option<&SessionRow>| row.map(|row| self.zone.local(row.start).date().to_string());
            let covered = history.as_ref().map(|history| json!({"from": day(history.rows.first()), "to": day(history.rows.last()), "unreadableRows": history.unreadable}));
            coverage.insert(charger.name.clone(), covered.unwrap_or_else(|error| json!({"error": error.to_string()})));
            match history {
                Ok(history) => {
                    if history.unreadable > 0 {
                        let rows = crate::base::text::counted(history.unreadable, "unreadable row");
                        notes.push(format!("Not counted: {rows} of {}.", charger.name));
                    }
                    let unseen = meter_gaps(&charger.name, &history.rows, &period);
                    notes.extend(history.gap.into_iter().chain(unseen));
                    histories.push((charger.name.clone(), history.rows));
                }
                Err(error) => notes.push(format!("{} is not counted. {error}", charger.name)),
            }
        }
        let prices = self
            .prices(period.start..period.end + Span::DAY.times(31))
            .map_err(|why| notes.push(why))
            .unwrap_or_default();
        let by = args.group_by.unwrap_or_default();
        let (groups, total) = summarize(&histories, period, by, &prices, self.zone);
        notes.extend(match prices.currency {
            None => Some("No tariff is set up and no prices are imported, so there is no cost.".into()),
            Some(_) => (total.unpriced_kwh > 0.0)
                .then(|| format!("{} kWh had no price, and are in no cost.", total.unpriced_kwh)),
        });
        notes.extend(total.cost_is_estimate.then(|| "Cost is an estimate where a row spans several prices: its energy is spread evenly over its time, idle time included.".into()));
        Ok(Summary { groups, total, by, currency: prices.currency, coverage, notes })
    }

    pub(super) fn describe_summary(&self, summary: Summary) -> crate::model::Args {
        let Summary { groups, total, by, currency, coverage, notes } = summary;
        let mut described = members(
            json!({"groupBy": by, "timezone": self.zone, "currency": currency, "total": total, "coverage": coverage, "notes": notes}),
        );
        described.insert("groups".into(), json!(groups));
        described
    }
}

/// The meter runs on while nobody reads the ring, so it tells how much was never seen.
fn meter_gaps(charger: &str, rows: &[SessionRow], period: &std::ops::Range<Timestamp>) -> Option<String> {
    let mut latest = std::collections::HashMap::<&str, &SessionRow>::new();
    let gaps = rows.iter().filter_map(|row| {
        let before = latest.insert(&row.connector, row)?;
        let gap = u64::from(row.meter_start_wh.checked_sub(before.meter_start_wh.saturating_add(before.energy_wh))?);
        (gap > 2000 && period.contains(&row.start)).then_some(gap)
    });
    let missing = Some(gaps.sum::<u64>()).filter(|wh| *wh > 0)?;
    Some(format!(
        "By its meter, {charger} gave about {} kWh more that is in no row. Either rows were lost or unreadable, or the meter jumped.",
        missing / 1000
    ))
}
