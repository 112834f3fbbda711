//! A charger's past sessions, from its own ring buffer and from the lasting copy in the ledger.

use serde_json::{Value, json};

use super::{Charger, DeviceError, ReadOptions, driver::Ring, energy::SessionRow, ledger::Ledger};
use crate::base::{
    calendar::{Span, Timestamp, Zone},
    units::Watts,
};

pub struct ChargingHistory {
    /// `None` if the charger did not answer, and all the rows are ones that were kept.
    pub serial: Option<String>,
    /// In order of start.
    pub rows: Vec<SessionRow>,
    /// How many of the charger's present rows are unreadable or implausible. The row where the ring
    /// buffer wraps round is often cut short.
    pub unreadable: usize,
    /// Why rows could be missing.
    pub gap: Option<String>,
}

/// The most that a wall charger gives: three phases at 63 A. It is used to check the rows of a
/// charger that does not report its own maximum.
const MOST_POWER: Watts = Watts(43_470);
/// More than any car's battery holds.
const MOST_ENERGY_WH: u32 = 300_000;

/// Whether a charger of this power can deliver so much between two times.
fn is_deliverable(energy_wh: u64, from: Timestamp, to: Timestamp, power: Watts) -> bool {
    // Where the clock was set back in between, the length is not known, and a day is assumed.
    let hours = if from <= to {
        from.distance(to)
    } else {
        Span::DAY
    }
    .whole_seconds() as f64
        / 3600.0;
    // Be generous, so that no true row is dropped: the mains can be a tenth above its nominal
    // voltage, and correcting the clock during a session can make the session look shorter.
    let longest = 1.1 * hours + (hours * 2.0 / 3.0).min(2.0) + 0.05;
    energy_wh as f64 <= f64::from(power.0) * longest
}

/// Whether a row's energy is plausible. A row that spans a restart of the meter can show a negative
/// number that has wrapped round, or the meter's whole reading.
fn is_sound(row: &SessionRow, power: Watts) -> bool {
    row.energy_wh <= MOST_ENERGY_WH
        && is_deliverable(row.energy_wh.into(), row.start, row.end, power)
}

/// The rows of a ring that can be read and are plausible.
pub fn sound_rows(ring: &Ring) -> Vec<SessionRow> {
    let power = ring.most_power.unwrap_or(MOST_POWER);
    let rows = ring.rows.iter().flatten();
    rows.filter(|row| is_sound(row, power)).cloned().collect()
}

impl ChargingHistory {
    /// Reads the charger's rows, saves them in the ledger, and returns them with all earlier saved
    /// rows. It fails only if neither source gives any.
    pub fn read(
        ledger: &Ledger,
        charger: &Charger,
        options: ReadOptions,
    ) -> Result<Self, DeviceError> {
        let read = charger.driver.history(options);
        let power = read
            .as_ref()
            .ok()
            .and_then(|ring| ring.most_power)
            .unwrap_or(MOST_POWER);
        let mut rows = read.as_ref().map_or(Vec::new(), sound_rows);
        let unreadable = read.as_ref().map_or(0, |ring| ring.rows.len()) - rows.len();
        let serial = read.as_ref().ok().map(|ring| ring.serial.to_string());
        let unkept = serial
            .as_ref()
            .and_then(|serial| ledger.keep(serial, &charger.name, &rows).err());
        // The saved rows are checked too, because the ledger may hold implausible rows that must
        // not be billed.
        let kept = ledger.rows(&charger.name, serial.as_deref(), |row, is_this_units| {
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
            (Ok(_), Err(error), _) => Some(format!(
                "Only the rows that the charger still has are counted: {error}."
            )),
            (Err(error), Ok(kept), _) if !kept.is_empty() => {
                rows = kept;
                Some(format!(
                    "Only the rows that were kept earlier are counted. {error}"
                ))
            }
            (Err(error), ..) => return Err(error),
        };
        rows.sort_by(|a, b| {
            (a.start, a.meter_start_wh, &a.connector).cmp(&(
                b.start,
                b.meter_start_wh,
                &b.connector,
            ))
        });
        rows.dedup_by(|a, b| {
            (a.start, a.meter_start_wh, &a.connector) == (b.start, b.meter_start_wh, &b.connector)
        });
        Ok(Self {
            serial,
            rows,
            unreadable,
            gap,
        })
    }

    /// The newest `limit` rows, as `get_charging_history` shows them.
    pub fn describe(self, limit: u32, zone: Zone) -> Value {
        let Self {
            rows,
            unreadable,
            gap,
            ..
        } = self;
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
        fields
            .into_iter()
            .chain(gap.map(|why| ("note", why.into())))
            .collect()
    }
}
