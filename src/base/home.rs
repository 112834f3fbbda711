//! The one folder that holds settings, policy and log, private to its user.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{calendar::Deadline, error::SettingsError};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// A lock that is held until this value is dropped or its process dies.
#[must_use]
pub struct FileLock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

impl Home {
    pub fn at(folder: &Path) -> io::Result<Self> {
        std::path::absolute(folder).map(Self)
    }

    /// The folder that `INTERLOCK_HOME` names, or else the usual one.
    pub fn of_environment() -> Result<Self, SettingsError> {
        let named = std::env::var_os(VARIABLE)
            .filter(|folder| !folder.is_empty())
            .map(|folder| expanded(folder.as_ref()));
        let folder = named
            .or_else(usual)
            .ok_or("there is no home directory; set INTERLOCK_HOME to a folder for Interlock")?;
        Ok(Self::at(&folder).map_err(|error| format!("{}: {error}", folder.display()))?)
    }

    /// The environment variable that an MCP client must set for Interlock to find this folder.
    /// `None` for the default folder.
    pub fn variable(&self) -> Option<(String, serde_json::Value)> {
        if usual().as_deref() == Some(self.folder()) {
            None
        } else {
            Some((VARIABLE.into(), self.folder().display().to_string().into()))
        }
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn config(&self) -> PathBuf {
        self.join("config.toml")
    }

    pub fn policy(&self) -> PathBuf {
        self.join("policy.toml")
    }

    pub fn log(&self) -> PathBuf {
        self.join("audit.db")
    }

    pub fn history(&self) -> PathBuf {
        self.join("history.db")
    }

    /// The folder that holds a note for each charger that was last seen in a wrong time zone.
    pub fn zone_notes(&self) -> PathBuf {
        self.join("wrong-zones")
    }

    /// Every catalogue that there is. A folder that cannot be listed has none.
    pub fn catalogues(&self) -> Vec<PathBuf> {
        let folder = self
            .catalogue("")
            .parent()
            .and_then(|folder| folder.read_dir().ok());
        let files = folder
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path());
        files
            .filter(|path| path.extension().is_some_and(|ending| ending == "db"))
            .collect()
    }

    pub fn catalogue(&self, name: &str) -> PathBuf {
        self.join("catalogues").join(format!("{name}.db"))
    }

    /// Takes the lock called `name`, which holds across processes. `None` if the deadline comes
    /// first.
    pub fn lock(&self, name: &str, deadline: Deadline) -> io::Result<Option<FileLock>> {
        lock(&self.0.join("locks").join(name), deadline)
    }
}

const VARIABLE: &str = "INTERLOCK_HOME";

fn usual() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".interlock"))
}

pub fn lock(path: &Path, deadline: Deadline) -> io::Result<Option<FileLock>> {
    let file = open_private(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(FileLock(file))),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if deadline.left().is_zero() => return Ok(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn create_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    Ok(folder)
}

/// Opens a file for writing without emptying it. If it is new, only its owner can read it.
pub fn open_private(path: &Path) -> io::Result<File> {
    create_folder_of(path)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

/// An empty private file beside `path`, for [`put_in_place`].
pub fn draft_for(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new_in(create_folder_of(path)?)
}

/// Replaces `path` whole and durably: a crash leaves the old contents or the new.
pub fn put_in_place(draft: tempfile::NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    sync_folder_of(path)
}

/// Makes a rename durable. Windows cannot open a folder, and has no need to.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(create_folder_of(path)?)?.sync_all()
    } else {
        Ok(())
    }
}

/// Expands a leading `~`. Paths can come from an MCP client's JSON settings, where no shell does
/// so.
pub fn expanded(path: &Path) -> PathBuf {
    path.strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}

pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // The owner may have made the file a symbolic link, so the link's destination is replaced.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut draft = draft_for(&path)?;
    draft.write_all(contents)?;
    put_in_place(draft, &path)
}
