//! `history.db`: every charging row ever seen, once, and the imported prices. The charger keeps
//! only about 100 rows.

use std::{ops::Range, path::PathBuf, time::Duration};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior, params};

use super::energy::{Interval, Price, SessionRow};
use crate::base::{calendar::Timestamp, home};

const FORMAT: i64 = 1;
/// A row's key has both its start time and its meter reading. Neither is unique alone, since clocks
/// get set and meters get reset.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS rows (
        serial TEXT, start INTEGER, meter_start INTEGER, connector TEXT, charger TEXT NOT NULL,
        end INTEGER NOT NULL, energy INTEGER NOT NULL, card TEXT NOT NULL, started_by TEXT NOT NULL, ended_by TEXT NOT NULL,
        PRIMARY KEY (serial, start, meter_start, connector)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS prices (start INTEGER PRIMARY KEY, end INTEGER NOT NULL, price REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS currency (code TEXT PRIMARY KEY);
    PRAGMA user_version = 1;";

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("history.db is from a newer Interlock, and is left as it is")]
    Newer,
    #[error("history.db cannot be used: {0}")]
    Storage(#[from] rusqlite::Error),
    #[error("history.db cannot be made: {}", .0.kind())]
    Folder(#[from] std::io::Error),
}

pub struct Ledger {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl Ledger {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            connection: Mutex::new(None),
        }
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, LedgerError> {
        let mut kept = self.connection.lock();
        let connection = match kept.take() {
            Some(connection) if self.path.exists() => connection,
            _ => self.open()?,
        };
        Ok(work(kept.insert(connection))?)
    }

    fn open(&self) -> Result<Connection, LedgerError> {
        if !self.path.exists() {
            home::open_private(&self.path)?;
        }
        let connection = Connection::open_with_flags(
            &self.path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        connection.busy_timeout(Duration::from_secs(5))?;
        match connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? {
            0 => connection.execute_batch(&format!("BEGIN IMMEDIATE; {SCHEMA} COMMIT"))?,
            FORMAT => {}
            _ => return Err(LedgerError::Newer),
        }
        Ok(connection)
    }

    /// Saves a charger's rows. A known row is updated only if its energy has grown, and the
    /// device's earlier rows are moved to its present name.
    pub fn keep(
        &self,
        serial: &str,
        charger: &str,
        rows: &[SessionRow],
    ) -> Result<(), LedgerError> {
        self.with(|connection| {
            let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            tx.prepare_cached("UPDATE rows SET charger = ?2 WHERE serial = ?1 AND charger != ?2")?.execute([serial, charger])?;
            let sql = "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                SET end = excluded.end, energy = excluded.energy, ended_by = excluded.ended_by WHERE excluded.energy > energy";
            let mut insert = tx.prepare_cached(sql)?;
            for row in rows {
                insert.execute(params![serial, row.start, row.meter_start_wh, row.connector, charger, row.end, row.energy_wh, row.card, row.started_by, row.ended_by])?;
            }
            drop(insert);
            tx.commit()
        })
    }

    /// The saved rows under a charger's name, including those of devices that had the name before.
    /// `is_wanted` filters them, and is told whether a row is from the device `serial`.
    pub fn rows(
        &self,
        charger: &str,
        serial: Option<&str>,
        is_wanted: impl Fn(&SessionRow, bool) -> bool,
    ) -> Result<Vec<SessionRow>, LedgerError> {
        self.with(|connection| {
            let sql = "SELECT connector, start, end, card, started_by, ended_by, meter_start, energy, serial IS ?2 \
                FROM rows WHERE charger = ?1 OR serial = ?2";
            let row = |row: &rusqlite::Row| {
                let (connector, start, end, card, started_by, ended_by, meter_start_wh, energy_wh, is_of_serial) =
                    row.try_into()?;
                let row = SessionRow { connector, start, end, card, started_by, ended_by, meter_start_wh, energy_wh };
                Ok(is_wanted(&row, is_of_serial).then_some(row))
            };
            connection
                .prepare_cached(sql)?
                .query_map(params![charger, serial], row)?
                .filter_map(Result::transpose)
                .collect()
        })
    }

    /// The currency, if any price was ever imported, and the prices that touch `period`.
    pub fn prices(
        &self,
        period: Range<Timestamp>,
    ) -> Result<(Option<String>, Vec<Interval>), LedgerError> {
        if !self.path.exists() {
            return Ok((None, Vec::new()));
        }
        self.with(|connection| {
            let sql = "SELECT start, end, price FROM prices WHERE start >= coalesce((SELECT max(start) FROM prices WHERE start <= ?1), 0) AND start < ?2 ORDER BY start";
            let interval = |row: &rusqlite::Row| Ok(Interval { start: row.get(0)?, end: row.get(1)?, price: Price(row.get(2)?) });
            let intervals = connection.prepare_cached(sql)?.query_map([period.start, period.end], interval)?.collect::<Result<_, _>>()?;
            Ok((connection.query_row("SELECT code FROM currency", [], |row| row.get(0)).optional()?, intervals))
        })
    }

    /// The end of the last imported price that begins before `at`.
    pub fn prices_end(&self, at: Timestamp) -> Result<Option<Timestamp>, LedgerError> {
        if !self.path.exists() {
            return Ok(None);
        }
        self.with(|connection| {
            let sql = "SELECT end FROM prices WHERE start < ? ORDER BY start DESC LIMIT 1";
            connection
                .prepare_cached(sql)?
                .query_row([at], |row| row.get(0))
                .optional()
        })
    }

    /// New prices replace old ones for just the times that they cover.
    pub fn import(&self, currency: &str, intervals: &[Interval]) -> Result<(), LedgerError> {
        self.with(|connection| {
            let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            tx.execute("REPLACE INTO currency VALUES (?)", [currency])?;
            for run in intervals.chunk_by(|a, b| a.end == b.start) {
                let span = run.first().zip(run.last()).map(|(first, last)| [first.start, last.end]).unwrap_or_default();
                // Trim the old prices that overlap either end of the run, and delete those inside
                // it. `AND ?1` and `AND ?2` are there only so that each statement uses both
                // parameters.
let over_the_end = "INSERT OR IGNORE INTO prices SELECT ?2, end, price FROM prices WHERE start = (SELECT max(start) FROM prices WHERE start < ?2) AND end > ?2 AND ?1";
                let over_the_start = "UPDATE prices SET end = ?1 WHERE start = (SELECT max(start) FROM prices WHERE start < ?1) AND end > ?1 AND ?2";
                for sql in [over_the_end, over_the_start, "DELETE FROM prices WHERE start >= ?1 AND start < ?2"] {
                    tx.prepare_cached(sql)?.execute(span)?;
                }
                let mut insert = tx.prepare_cached("INSERT INTO prices VALUES (?, ?, ?)")?;
                run.iter().try_for_each(|interval| insert.execute(params![interval.start, interval.end, interval.price.0]).map(drop))?;
            }
            tx.commit()
        })
    }
}
