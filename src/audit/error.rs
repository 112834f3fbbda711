//! Why the log cannot be used, in the owner's terms.

use std::io;

use rusqlite::ErrorCode;

use crate::base::terminal::Failure;

pub const RECOVERY: &str = "Stop every Interlock process, and move audit.db, audit.db-wal and audit.db-shm away together. \
    Then copy a backup to audit.db, or let a new log begin";

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(
        "the log is in format {0}, which is newer than this Interlock knows; install a newer Interlock"
    )]
    Newer(i64),
    #[error("the log is damaged ({0}); `interlock audit verify` says more. {RECOVERY}")]
    Damaged(String),
    #[error("the log is locked by another program")]
    Locked,
    #[error("the record of this change would be larger than 1 MiB")]
    TooLarge,
    #[error(
        "the log cannot be used ({0}); check that the disk has room and that Interlock's home folder can be written"
    )]
    Storage(String),
}

impl From<rusqlite::Error> for LogError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            None
            | Some(
                ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::Unknown
                | ErrorCode::ConstraintViolation,
            ) => Self::Damaged(error.to_string()),
            Some(_) => Self::Storage(error.to_string()),
        }
    }
}

impl From<io::Error> for LogError {
    fn from(error: io::Error) -> Self {
        Self::Storage(error.kind().to_string())
    }
}

impl From<serde_json::Error> for LogError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        Self::Other(error.to_string())
    }
}
