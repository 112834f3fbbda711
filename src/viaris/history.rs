//! The charger's ring of past sessions, and the lasting copy of it.

use serde_json::{Value, json};

use super::{
    Charger, DeviceError, Fleet, Visit, at_once,
    read::{Reader, Unread},
    tools, wire,
};
use crate::{
    calendar::{Edge, Span, Timestamp, parse_when},
    change::members,
    energy::{
        Prices, Row,
        summary::{GroupBy, Line, summarize},
    },
};

pub struct History {
    /// In order of start.
    pub rows: Vec<Row>,
    /// Of the rows that the charger has now. The one at the ring's seam is often cut short.
    pub unreadable: usize,
    /// Why rows could be missing.
    pub gap: Option<String>,
}

pub struct Summary {
    pub groups: Vec<Line>,
    pub total: Line,
    pub by: GroupBy,
    pub currency: Option<String>,
    /// For each charger: its first and last day with a row.
    pub coverage: crate::change::Args,
    pub notes: Vec<String>,
}

fn parse(charger: &Charger, line: &str) -> Option<Row> {
    let columns: Vec<&str> = line.split(',').map(str::trim).collect();
    let [_, _, _, connector, _, _, start, card, started_by, meter_start, end, _, ended_by, meter_end, energy, _, _, _] =
        columns.as_slice()
    else {
        return None;
    };
    let time = |epoch: &str| epoch.parse::<u32>().ok().map(|epoch| Timestamp::from_seconds(epoch.into()));
    let (meter_start_wh, energy_wh): (u32, u32) = (meter_start.parse().ok()?, energy.parse().ok()?);
    // Across a reset of the meter, the energy is a negative number that has wrapped, or the meter's whole reading.
    let is_sound = meter_end.parse::<u32>().ok()? >= meter_start_wh && energy_wh < 1_000_000;
    let [connector, card, started_by, ended_by] =
        [connector, card, started_by, ended_by].map(|text| charger.text(text));
    is_sound.then_some(Row {
        connector,
        start: time(start)?,
        end: time(end)?,
        card,
        started_by,
        ended_by,
        meter_start_wh,
        energy_wh,
    })
}

impl Fleet {
    /// What the charger has now, together with all that was kept. An error means that there is neither.
    pub fn history(&self, charger: &Charger, visit: Visit) -> Result<History, DeviceError> {
        let read = charger
            .get::<wire::History>(visit)
            .and_then(|history| Ok((history.body, charger.recall::<wire::Device>(visit)?.0.serial)));
        let lines = read.iter().flat_map(|(body, _)| body.lines()).filter(|line| !line.trim().is_empty());
        let parsed: Vec<Option<Row>> = lines.map(|line| parse(charger, line)).collect();
        let unreadable = parsed.iter().filter(|row| row.is_none()).count();
        let mut rows: Vec<Row> = parsed.into_iter().flatten().collect();
        let unkept =
            read.as_ref().ok().and_then(|(_, serial)| self.ledger.keep(serial.as_str(), &charger.name, &rows).err());
        let gap = match (read, self.ledger.rows(&charger.name), unkept) {
            (Ok(_), Ok(kept), None) => {
                rows = kept;
                None
            }
            (Ok(_), Ok(kept), Some(error)) => {
                rows.extend(kept);
                Some(format!("New rows are not being kept: {error}."))
            }
            (Ok(_), Err(error), _) => Some(format!("Only the rows that the charger still has are counted: {error}.")),
            (Err(error), Ok(kept), _) if !kept.is_empty() => {
                rows = kept;
                Some(format!("Only the rows that were kept earlier are counted. {error}"))
            }
            (Err(error), ..) => return Err(error),
        };
        rows.sort_by(|a, b| (a.start, a.meter_start_wh, &a.connector).cmp(&(b.start, b.meter_start_wh, &b.connector)));
        rows.dedup_by(|a, b| (a.start, a.meter_start_wh, &a.connector) == (b.start, b.meter_start_wh, &b.connector));
        Ok(History { rows, unreadable, gap })
    }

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
    pub fn summary(&self, args: &tools::Summarize, visit: Visit) -> Result<Summary, String> {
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
        let (mut histories, mut coverage, mut notes) = (Vec::new(), crate::change::Args::new(), Vec::new());
        for (charger, history) in chargers.iter().zip(at_once(&chargers, |charger| self.history(charger, visit))) {
            let day = |row: Option<&Row>| row.map(|row| self.zone.local(row.start).date().to_string());
            let covered = history.as_ref().map(|history| json!({"from": day(history.rows.first()), "to": day(history.rows.last()), "unreadableRows": history.unreadable}));
            coverage.insert(charger.name.clone(), covered.unwrap_or_else(|error| json!({"error": error.to_string()})));
            match history {
                Ok(history) => {
                    notes.extend(history.gap.into_iter().chain(meter_gaps(&charger.name, &history.rows, &period)));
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

    pub(super) fn describe_summary(&self, summary: Summary) -> crate::change::Args {
        let Summary { groups, total, by, currency, coverage, notes } = summary;
        let mut described = members(
            json!({"groupBy": by, "timezone": self.zone, "currency": currency, "total": total, "coverage": coverage, "notes": notes}),
        );
        described.insert("groups".into(), json!(groups));
        described
    }
}

/// The meter runs on while nobody reads the ring, so it tells how much was never seen.
fn meter_gaps(charger: &str, rows: &[Row], period: &std::ops::Range<Timestamp>) -> Option<String> {
    let mut meters = std::collections::HashMap::<&str, u32>::new();
    let gaps = rows.iter().filter_map(|row| {
        let gap = row
            .meter_start_wh
            .checked_sub(meters.insert(&row.connector, row.meter_start_wh.saturating_add(row.energy_wh))?)?;
        (gap > 2000 && period.contains(&row.start)).then_some(u64::from(gap))
    });
    let missing = Some(gaps.sum::<u64>()).filter(|wh| *wh > 0)?;
    Some(format!(
        "By its meter, {charger} gave about {} kWh more that is in no row: the rows were lost before they were read.",
        missing / 1000
    ))
}

impl Reader<'_> {
    pub fn history(&mut self, limit: u32) -> Result<Value, Unread> {
        let (History { rows, unreadable, gap }, zone) =
            (self.fleet.history(self.charger, self.visit)?, self.fleet.zone);
        let sessions = rows.iter().rev().take(limit as usize).map(|row| {
            json!({
                "start": zone.rfc3339(row.start), "end": zone.rfc3339(row.end), "energyWh": row.energy_wh,
                "durationMin": row.seconds().map(|seconds| (seconds + 30) / 60),
                "startedBy": row.started_by, "endedBy": row.ended_by,
                "connector": row.connector, "card": Some(&row.card).filter(|card| !card.is_empty()),
            })
        });
        let fields = [
            ("sessions", sessions.collect::<Value>()),
            ("total", rows.len().into()),
            ("unreadableRows", unreadable.into()),
        ];
        Ok(fields.into_iter().chain(gap.map(|why| ("note", why.into()))).collect())
    }
}
