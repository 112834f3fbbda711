//! Reading the log, and appending to it durably.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, params};

use super::{
    Entry, Event, LogError, Story, View, chain_hash,
    file::{
        FileId, Opened, PATIENCE, check_format, create, open_for_reading, open_for_writing,
        require_no_stray_tail,
    },
    project,
    stand_in::has_tail,
};
use crate::{
    base::calendar::{Clock, Timestamp},
    model::Receipt,
};

const MAX_EVENT_BYTES: usize = 1024 * 1024;
/// A handle on the log. It opens nothing until it is used, and creates no file until the first
/// write.
pub struct Log {
    path: PathBuf,
    clock: Arc<dyn Clock>,
    /// Two connections, so that a read never waits for a disk flush.
    reader: Mutex<Option<Opened>>,
    writer: Mutex<Option<Opened>>,
}

impl Log {
    pub fn at(path: PathBuf, clock: Arc<dyn Clock>) -> Self {
        Self {
            path,
            clock,
            reader: Mutex::new(None),
            writer: Mutex::new(None),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Looks at one consistent state of the log; `None` if there is no log yet.
    pub fn read<T, E: From<LogError>>(
        &self,
        look: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        let Some(file) = FileId::of(&self.path)? else {
            return Ok(require_no_stray_tail(&self.path).map(|()| None)?);
        };
        let mut reader = self.reader.lock();
        let is_current = |opened: &Opened| {
            opened.file == file
                && opened
                    .stand_in
                    .as_ref()
                    .is_none_or(|copy| copy.is_current(&self.path))
        };
        let (opened, can_be_kept) = match reader.take().filter(is_current) {
            Some(opened) => (opened, true),
            None => open_for_reading(&self.path, file)?,
        };
        let seen = in_transaction(&opened.connection, "BEGIN", || {
            look(&View::of(&opened.connection))
        });
        *reader = can_be_kept.then_some(opened);
        seen.map(Some)
    }

    /// Commits what `change` appends, durably, or none of it.
    pub fn write<T>(
        &self,
        change: impl FnOnce(&mut Tx) -> Result<T, LogError>,
    ) -> Result<T, LogError> {
        self.write_within(PATIENCE, change)
    }

    pub fn write_within<T>(
        &self,
        patience: Duration,
        change: impl FnOnce(&mut Tx) -> Result<T, LogError>,
    ) -> Result<T, LogError> {
        let mut writer = self.writer.try_lock_for(patience).ok_or(LogError::Locked)?;
        let file = match FileId::of(&self.path)? {
            Some(file) => file,
            None => create(&self.path)?,
        };
        // Reopen if the file was deleted or replaced. The old connection would go on writing to a
        // file that nobody can read.
        let opened = match writer.take().filter(|opened| opened.file == file) {
            Some(opened) => opened,
            None => Opened {
                connection: open_for_writing(&self.path)?,
                file,
                stand_in: None,
            },
        };
        let connection = &writer.insert(opened).connection;
        connection.busy_timeout(patience)?;
        in_transaction(connection, "BEGIN IMMEDIATE", || {
            check_format(connection)?;
            let view = View::of(connection);
            let head = sound_head(&view)?;
            // The time is read under the lock, so that rows are in order of time.
            change(&mut Tx {
                view,
                head,
                now: self.clock.now(),
            })
        })
    }

    /// Closes the log, with a writing connection last, because a read-only connection cannot
    /// checkpoint the `-wal` file into audit.db.
    pub fn close(&self) {
        let (mut reader, mut writer) = (self.reader.lock(), self.writer.lock());
        *reader = None;
        if writer.take().is_none() && has_tail(&self.path) {
            drop(open_for_writing(&self.path));
        }
    }

    /// Fills a new log with the rows of an export. Their hashes are kept as they are, right or
    /// wrong.
    pub(super) fn import(
        &self,
        rows: impl FnOnce(&mut dyn FnMut(super::Row) -> Result<(), LogError>) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        self.write(|tx| {
            rows(&mut |row| {
                tx.execute(
                    "INSERT INTO events VALUES (?, ?, ?)",
                    params![row.seq, row.body, row.hash],
                )?;
                project::apply(tx, &Entry::parse(&row.body)?)
            })
        })
    }
}

/// The log, locked against every other writer.
pub struct Tx<'a> {
    view: View<'a>,
    head: Receipt,
    now: Timestamp,
}

impl<'a> Deref for Tx<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &Self::Target {
        &self.view
    }
}

impl Tx<'_> {
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn receipt(&self) -> &Receipt {
        &self.head
    }

    /// Appends an event of a change, and keeps its story up to date.
    pub fn extend(&mut self, story: &mut Story, event: impl Into<Event>) -> Result<(), LogError> {
        let entry = self.append(event)?;
        story.absorb(entry, self.head.clone());
        Ok(())
    }

    pub fn append(&mut self, event: impl Into<Event>) -> Result<Entry, LogError> {
        if let Some(counted) = self.take_counted()? {
            self.append(counted)?;
        }
        let entry = Entry {
            seq: self.head.seq.saturating_add(1),
            at: self.now,
            event: event.into(),
        };
        let body = serde_json::to_string(&entry)?;
        if body.len() > MAX_EVENT_BYTES {
            return Err(LogError::TooLarge);
        }
        let hash = chain_hash(self.head.hash.as_bytes(), body.as_bytes());
        self.execute(
            "INSERT INTO events VALUES (?, ?, ?)",
            params![entry.seq, body, hash],
        )?;
        project::apply(&self.view, &entry)?;
        self.head = Receipt {
            seq: entry.seq,
            hash,
        };
        Ok(entry)
    }
}

fn in_transaction<T, E: From<LogError>>(
    connection: &Connection,
    begin: &str,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let run = |sql| View::of(connection).execute(sql, []).map(drop);
    run(begin)?;
    let result = work().and_then(|value| Ok(run("COMMIT").map(|()| value)?));
    if !connection.is_autocommit() {
        run("ROLLBACK")?;
    }
    result
}

/// The receipt of the last row. It fails if that row was edited or removed, so that nothing is
/// chained onto damage; `audit verify` checks the other rows.
fn sound_head(view: &View) -> Result<Receipt, LogError> {
    let rows: Vec<(i64, String, String)> = view.rows(
        "SELECT seq, body, hash FROM events ORDER BY seq DESC LIMIT 2",
        [],
        |row| row.try_into(),
    )?;
    let head = match rows.as_slice() {
        [] => Receipt::default(),
        [(seq, body, hash), earlier @ ..] => {
            let previous = earlier.first().map_or("", |(_, _, hash)| hash);
            if chain_hash(previous.as_bytes(), body.as_bytes()) != *hash {
                return Err(LogError::Damaged(format!(
                    "row {seq} does not match its hash"
                )));
            }
            Receipt {
                seq: *seq,
                hash: hash.clone(),
            }
        }
    };
    match view.projected_seq()? {
        projected if projected > head.seq => Err(LogError::Damaged(format!(
            "it ends at row {}, but has had {projected} rows",
            head.seq
        ))),
        _ => Ok(head),
    }
}
