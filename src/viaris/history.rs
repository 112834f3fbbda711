//! The charger's ring of past sessions.

use serde_json::{Value, json};

use super::{
    Charger, DeviceError, Visit,
    read::{Reader, Unread},
    wire,
};
use crate::calendar::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub connector: String,
    pub start: Timestamp,
    pub end: Timestamp,
    pub card: String,
    pub started_by: String,
    pub ended_by: String,
    pub meter_start_wh: u32,
    pub energy_wh: u32,
}

/// The rows that can be read, and how many cannot. The row at the ring's seam is often cut short.
pub fn rows(charger: &Charger, visit: Visit) -> Result<(Vec<Row>, usize), DeviceError> {
    let body = charger.get::<wire::History>(visit)?.body;
    let parsed: Vec<Option<Row>> =
        body.lines().filter(|line| !line.trim().is_empty()).map(|line| parse(charger, line)).collect();
    let unreadable = parsed.iter().filter(|row| row.is_none()).count();
    Ok((parsed.into_iter().flatten().collect(), unreadable))
}

fn parse(charger: &Charger, line: &str) -> Option<Row> {
    let columns: Vec<&str> = line.split(',').map(str::trim).collect();
    let [_, _, _, connector, _, _, start, card, started_by, meter_start, end, _, ended_by, _, energy, _, _, _] =
        columns.as_slice()
    else {
        return None;
    };
    let time = |epoch: &str| epoch.parse::<u32>().ok().map(|epoch| Timestamp::from_seconds(epoch.into()));
    let row = Row {
        connector: charger.text(connector),
        start: time(start)?,
        end: time(end)?,
        card: charger.text(card),
        started_by: charger.text(started_by),
        ended_by: charger.text(ended_by),
        meter_start_wh: meter_start.parse().ok()?,
        energy_wh: energy.parse().ok()?,
    };
    (row.end >= row.start).then_some(row)
}

impl Reader<'_> {
    pub fn history(&mut self, limit: u32) -> Result<Value, Unread> {
        let (mut rows, unreadable) = rows(self.charger, self.visit)?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.start));
        let zone = self.fleet.zone;
        let sessions = rows.iter().take(limit as usize).map(|row| {
            json!({
                "start": zone.rfc3339(row.start), "end": zone.rfc3339(row.end), "energyWh": row.energy_wh,
                "durationMin": (row.end.distance(row.start).whole_seconds() + 30) / 60,
                "startedBy": row.started_by, "endedBy": row.ended_by,
                "connector": row.connector, "card": Some(&row.card).filter(|card| !card.is_empty()),
            })
        });
        Ok(Value::from_iter([
            ("sessions", sessions.collect::<Value>()),
            ("total", rows.len().into()),
            ("unreadableRows", unreadable.into()),
        ]))
    }
}
