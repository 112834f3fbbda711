//! A temporary copy of a log that cannot be read in place, because SQLite must be able to write
//! beside a `-wal` file to read it.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::LogError;

pub struct StandIn {
    folder: tempfile::TempDir,
    copied: Stamp,
}

/// The length and modification time of the log and of its `-wal` file.
type Stamp = [Option<(u64, SystemTime)>; 2];

impl StandIn {
    pub fn of(log: &Path) -> Result<Self, LogError> {
        let copy = Self {
            folder: tempfile::tempdir()?,
            copied: stamp(log),
        };
        fs::copy(log, copy.path())?;
        fs::copy(tail_of(log), tail_of(&copy.path()))?;
        // If a writer changed the log during the copy, the copy would look tampered with.
        if copy.is_current(log) {
            Ok(copy)
        } else {
            Err(LogError::Locked)
        }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("audit.db")
    }

    pub fn is_current(&self, log: &Path) -> bool {
        self.copied == stamp(log)
    }
}

pub fn has_tail(log: &Path) -> bool {
    tail_of(log).metadata().is_ok_and(|tail| tail.len() > 0)
}

fn tail_of(log: &Path) -> PathBuf {
    let mut name = log.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

fn stamp(log: &Path) -> Stamp {
    [log, &tail_of(log)].map(|file| {
        file.metadata()
            .and_then(|file| Ok((file.len(), file.modified()?)))
            .ok()
    })
}
