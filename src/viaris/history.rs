//! The charger's ring of past sessions, and the lasting copy of it.

use serde_json::{Value, json};

use super::{
    Charger, DeviceError, Fleet, Visit,
    read::{Reader, Unread},
    wire,
};
use crate::{calendar::Timestamp, energy::Row};

pub struct History {
    /// In order of start.
    pub rows: Vec<Row>,
    /// Of the rows that the charger has now. The one at the ring's seam is often cut short.
    pub unreadable: usize,
    /// Why rows could be missing.
    pub gap: Option<String>,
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
