//! A log as an auditor has it: the database, a copy of it, or an export. It is only ever read.

#![expect(
    clippy::disallowed_methods,
    reason = "an archive opens its log only to read it"
)]

use std::{
    borrow::Cow,
    cell::OnceCell,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Entry, Log, LogError, View};
use crate::base::calendar::SystemClock;

/// An event is at most 1 MiB, and escaping can make it six times as long.
const MAX_LINE_BYTES: u64 = 8 * 1024 * 1024;

/// A row of `events`, and a line of an export.
#[derive(Debug, Serialize, Deserialize)]
pub struct Row<'a> {
    pub seq: i64,
    #[serde(borrow)]
    pub body: Cow<'a, str>,
    #[serde(borrow)]
    pub hash: Cow<'a, str>,
}

impl Row<'_> {
    pub fn entry(&self) -> Result<Entry, LogError> {
        Entry::parse(&self.body)
            .map_err(|error| LogError::Damaged(format!("row {} cannot be read: {error}", self.seq)))
    }
}

/// A log that is only read: a database, or an export of one.
///
/// It gives no way to the log's own handle, which could write:
///
/// ```compile_fail,E0616
/// fn reach(archive: &interlock::audit::Archive) {
///     let _ = &archive.0;
/// }
/// ```
pub struct Archive(pub(super) Storage);

pub(super) enum Storage {
    Database(Log),
    /// A JSON Lines export. Queries that need the working tables run on a scratch database, which
    /// is built when it is first needed.
    Export {
        path: PathBuf,
        scratch: OnceCell<(Log, tempfile::TempDir)>,
    },
}

impl Archive {
    pub fn database(path: PathBuf) -> Self {
        Self(Storage::Database(Log::at(path, Arc::new(SystemClock))))
    }

    pub fn open(path: &Path) -> std::io::Result<Self> {
        // The file is read more than once, which a pipe does not allow.
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other(
                "it is not a regular file; save the log to one first",
            ));
        }
        let mut start = Vec::new();
        File::open(path)?.take(16).read_to_end(&mut start)?;
        let is_export = without_mark(&start).trim_ascii_start().starts_with(b"{");
        Ok(if is_export {
            Self(Storage::Export {
                path: path.into(),
                scratch: OnceCell::new(),
            })
        } else {
            Self::database(std::path::absolute(path)?)
        })
    }

    pub fn path(&self) -> &Path {
        match &self.0 {
            Storage::Database(log) => log.path(),
            Storage::Export { path, .. } => path,
        }
    }

    /// Runs `look` on one consistent state of the log; `None` if there is no log yet.
    pub fn read<T, E: From<LogError>>(
        &self,
        look: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        match &self.0 {
            Storage::Database(log) => log.read(look),
            Storage::Export { path, scratch } => match scratch.get() {
                Some((log, _)) => log.read(look),
                None => {
                    let folder = tempfile::tempdir().map_err(LogError::from)?;
                    let log = Log::at(folder.path().join("audit.db"), Arc::new(SystemClock));
                    log.import(|insert| each_line(path, insert))?;
                    scratch.get_or_init(|| (log, folder)).0.read(look)
                }
            },
        }
    }

    /// Passes each row to the callback in order, in constant memory.
    pub fn each_row<E: From<LogError>>(
        &self,
        visit: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.0 {
            Storage::Database(log) => log
                .read(|view| view.each_row_after(i64::MIN, visit))
                .map(drop),
            Storage::Export { path, .. } => each_line(path, visit),
        }
    }

    /// How many rows there are, where that can be told without reading them.
    pub fn rows(&self) -> Option<i64> {
        match &self.0 {
            Storage::Database(log) => Some(
                log.read(|view| view.head())
                    .ok()??
                    .map_or(0, |head| head.seq),
            ),
            Storage::Export { .. } => None,
        }
    }
}

impl View<'_> {
    pub fn each_row_after<E: From<LogError>>(
        &self,
        seq: i64,
        mut visit: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut statement = self
            .connection()
            .prepare_cached("SELECT seq, body, hash FROM events WHERE seq > ? ORDER BY seq")
            .map_err(LogError::from)?;
        let mut rows = statement.query([seq]).map_err(LogError::from)?;
        while let Some(row) = rows.next().map_err(LogError::from)? {
            let read = || -> rusqlite::Result<Row> {
                Ok(Row {
                    seq: row.get(0)?,
                    body: row.get_ref(1)?.as_str()?.into(),
                    hash: row.get_ref(2)?.as_str()?.into(),
                })
            };
            visit(read().map_err(LogError::from)?)?;
        }
        Ok(())
    }
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub(super) fn each_line<E: From<LogError>>(
    path: &Path,
    mut visit: impl FnMut(Row) -> Result<(), E>,
) -> Result<(), E> {
    let mut reader =
        BufReader::with_capacity(256 * 1024, File::open(path).map_err(LogError::from)?);
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        if reader
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(LogError::from)?
            == 0
        {
            break;
        }
        if !line.trim_ascii().is_empty() {
            let damaged = |_| {
                LogError::Damaged(format!(
                    "line {number} of the export is not {{seq, body, hash}}"
                ))
            };
            visit(serde_json::from_slice(without_mark(&line)).map_err(damaged)?)?;
        }
    }
    Ok(())
}
