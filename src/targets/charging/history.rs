//! The charger's ring of past sessions, and the lasting copy of it.

use serde_json::{Value, json};

use super::{
    Charger, DeviceError, Fleet, ReadOptions, Watts,
    energy::SessionRow,
    field::measure,
    read::{Reader, Unread},
    wire,
};
use crate::base::calendar::{Span, Timestamp};

pub struct History {
    /// In order of start.
    pub rows: Vec<SessionRow>,
    /// Of the rows that the charger has now. The one at the ring's seam is often cut short.
    pub unreadable: usize,
    /// Why rows could be missing.
    pub gap: Option<String>,
}

/// The most that any Viaris gives: three phases at 63 A. It bounds the rows of a unit that does not say its own.
const MOST_POWER: Watts = Watts(43_470);
/// More than any car's battery holds.
const MOST_ENERGY_WH: u32 = 300_000;
const COLUMNS: usize = 18;

/// Whether a charger of this power can deliver so much between two times.
fn is_deliverable(energy_wh: u64, from: Timestamp, to: Timestamp, power: Watts) -> bool {
    // Where the clock was set back in between, the length is not known, and a day is assumed.
    let hours = if from <= to { from.distance(to) } else { Span::DAY }.whole_seconds() as f64 / 3600.0;
    // A true row must not be lost. The mains can be a tenth above its nominal voltage, and a clock
    // that is corrected during a session makes it look shorter.
    let longest = 1.1 * hours + (hours * 2.0 / 3.0).min(2.0) + 0.05;
    energy_wh as f64 <= f64::from(power.0) * longest
}

/// Across a restart of the meter, the energy is a negative number that has wrapped, or the meter's whole reading.
fn is_sound(row: &SessionRow, power: Watts) -> bool {
    row.energy_wh <= MOST_ENERGY_WH && is_deliverable(row.energy_wh.into(), row.start, row.end, power)
}

fn parse(charger: &Charger, line: &str) -> Option<SessionRow> {
    let columns: Vec<&str> = line.split(',').map(str::trim).collect();
    let [_, _, _, connector, _, _, start, card, started_by, meter_start, end, _, ended_by, meter_end, energy, ..] =
        columns.as_slice()
    else {
        return None;
    };
    let [start, end, meter_start_wh, meter_end_wh, energy_wh] =
        [start, end, meter_start, meter_end, energy].map(|text| measure(&(*text).into(), u32::MAX.into()));
    let (meter_start_wh, energy_wh) = (meter_start_wh?, energy_wh?);
    let metered = meter_end_wh?.checked_sub(meter_start_wh)?;
    // A row of another length is from another firmware, or was cut at the ring's seam. The meter tells which.
    if columns.len() != COLUMNS && metered.abs_diff(energy_wh) > 1 {
        return None;
    }
    let [connector, card, started_by, ended_by] =
        [connector, card, started_by, ended_by].map(|text| charger.text(text));
    let [start, end] = [start?, end?].map(|epoch| Timestamp::from_seconds(epoch.into()));
    Some(SessionRow { connector, start, end, card, started_by, ended_by, meter_start_wh, energy_wh })
}

impl Fleet {
    /// What the charger has now, together with all that was kept. An error means that there is neither.
    pub fn history(&self, charger: &Charger, options: ReadOptions) -> Result<History, DeviceError> {
        let read = charger
            .get::<wire::History>(options)
            .and_then(|history| Ok((history.body, charger.recall::<wire::Identity>(options)?.reply.serial)));
        let device = read.as_ref().ok().and_then(|_| charger.recall::<wire::Device>(options).ok());
        let power = device.and_then(|device| device.reply.most_power()).unwrap_or(MOST_POWER);
        let lines = read.iter().flat_map(|(body, _)| body.lines()).filter(|line| !line.trim().is_empty());
        let parsed: Vec<Option<SessionRow>> =
            lines.map(|line| parse(charger, line).filter(|row| is_sound(row, power))).collect();
        let unreadable = parsed.iter().filter(|row| row.is_none()).count();
        let mut rows: Vec<SessionRow> = parsed.into_iter().flatten().collect();
        let serial = read.as_ref().ok().map(|(_, serial)| serial.to_string());
        let unkept = serial.as_ref().and_then(|serial| self.ledger.keep(serial, &charger.name, &rows).err());
        // A row that cannot be true may have been kept before, and must not be billed either.
        let kept = self.ledger.rows(&charger.name, serial.as_deref(), |row, is_this_units| {
            is_sound(row, if is_this_units { power } else { MOST_POWER })
        });
        let gap = match (read, kept, unkept) {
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
            (self.fleet.history(self.charger, self.options)?, self.fleet.zone);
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
