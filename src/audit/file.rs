//! Making and opening the log's file.

use std::{fs, io, path::Path, time::Duration};

use rusqlite::{Connection, OpenFlags};

use super::{
    LogError, View,
    stand_in::{StandIn, has_tail},
};
use crate::base::home;

const FORMAT: i64 = 1;
pub(super) const SCHEMA: &str = include_str!("schema.sql");
pub const PATIENCE: Duration = Duration::from_secs(5);

pub struct Opened {
    pub connection: Connection,
    pub file: FileId,
    /// Declared after `connection`, so that the connection is closed before the copy's files are
    /// removed.
    pub stand_in: Option<StandIn>,
}

/// Fails if a `-wal` file (the tail) exists without its log, because SQLite would replay it onto a
/// new log. The tail is tested first, since a process that is creating the log makes the tail last.
pub fn require_no_stray_tail(path: &Path) -> Result<(), LogError> {
    if has_tail(path) && !path.exists() {
        return Err(LogError::Damaged(
            "audit.db is gone, and its last rows are still in audit.db-wal".into(),
        ));
    }
    Ok(())
}

/// Creates the log as a temporary file and then links it into place. Two processes can therefore
/// create it at once, and an empty log file always means damage.
pub fn create(path: &Path) -> Result<FileId, LogError> {
    require_no_stray_tail(path)?;
    let draft = home::draft_for(path)?.into_temp_path();
    let connection = Connection::open(&draft)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    connection.execute_batch(SCHEMA)?;
    connection.close().map_err(|(_, error)| error)?;
    fs::OpenOptions::new()
        .write(true)
        .open(&draft)?
        .sync_all()?;
    match draft.persist_noclobber(path) {
        Err(error) if error.error.kind() != io::ErrorKind::AlreadyExists => Err(error.error.into()),
        _ => FileId::of(path)?.ok_or(LogError::Locked),
    }
}

fn open(path: impl AsRef<Path>, flags: OpenFlags) -> Result<Connection, LogError> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(64);
    check_format(&connection)?;
    Ok(connection)
}

pub fn open_for_writing(path: &Path) -> Result<Connection, LogError> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // `fullfsync` is for macOS, where a plain fsync stops at the drive's cache.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
    )?;
    Ok(connection)
}

/// Opens the log read-only. The flag says whether the connection will see later writes, and so can
/// be reused.
pub fn open_for_reading(path: &Path, file: FileId) -> Result<(Opened, bool), LogError> {
    let opened = |connection, stand_in| Opened {
        connection,
        file,
        stand_in,
    };
    match open(path, OpenFlags::SQLITE_OPEN_READ_ONLY) {
        Err(LogError::Storage(_)) if has_tail(path) => {
            let copy = StandIn::of(path)?;
            Ok((
                opened(
                    open(copy.path(), OpenFlags::SQLITE_OPEN_READ_ONLY)?,
                    Some(copy),
                ),
                true,
            ))
        }
        // SQLite reads a WAL database in a read-only folder only if told that it cannot change.
        Err(LogError::Storage(_)) => {
            let escaped = percent_encoding::percent_encode(
                path.as_os_str().as_encoded_bytes(),
                percent_encoding::NON_ALPHANUMERIC,
            );
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            Ok((
                opened(open(format!("file:{escaped}?immutable=1"), flags)?, None),
                false,
            ))
        }
        connection => Ok((opened(connection?, None), true)),
    }
}

pub fn check_format(connection: &Connection) -> Result<(), LogError> {
    match View::of(connection)
        .value("PRAGMA user_version", [])?
        .unwrap_or(0)
    {
        FORMAT => Ok(()),
        newer if newer > FORMAT => Err(LogError::Newer(newer)),
        _ => Err(LogError::Damaged(
            "it is empty, or is not an Interlock log".into(),
        )),
    }
}

/// A file's inode, for noticing that another file has taken its name. It is a constant on Windows,
/// where an open file cannot be replaced.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId(u64);

impl FileId {
    pub fn of(path: &Path) -> Result<Option<Self>, LogError> {
        match fs::metadata(path) {
            #[cfg(unix)]
            Ok(metadata) => Ok(Some(Self(std::os::unix::fs::MetadataExt::ino(&metadata)))),
            #[cfg(not(unix))]
            Ok(_) => Ok(Some(Self(0))),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}
