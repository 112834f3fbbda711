//! `tokens.json`. A service account's refresh token works once and is exchanged for a new one, so
//! losing the new token loses access to the account.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::OrgType;
use crate::{
    base::{
        calendar::{Clock, Deadline, SystemClock},
        error::SettingsError,
        home::{self, FileLock},
        secret::sha256_hex,
    },
    model::Args,
};

/// The disk space that is reserved before a token is spent, beyond the file's present size, so that
/// the new token can always be saved.
const RESERVED_BYTES: usize = 16 * 1024;

/// One entry of the token file. It has no `Debug`, because it holds the token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    /// Where this chain of rotating tokens began: `setup`, or a digest of the configured token.
    #[serde(default)]
    pub seed: String,
    pub refresh_token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_endpoint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub org_type: Option<OrgType>,
}

pub fn seed_of(token: &str) -> String {
    format!("sha256:{}", sha256_hex(token))
}

impl Stored {
    /// Whether this chain of tokens began with `token`. Other programs' files hold the first token
    /// itself as the seed, and not its digest.
    pub fn began_with(&self, token: &str) -> bool {
        self.seed == seed_of(token) || self.seed == token || self.refresh_token == token
    }
}

pub struct TokenFile(PathBuf);

/// Holds the token file's lock while a token is read, exchanged and saved, with disk space reserved
/// for the save.
pub struct Reserved<'a> {
    file: &'a TokenFile,
    entries: Args,
    draft: File,
    is_saved: bool,
    _lock: FileLock,
}

impl TokenFile {
    pub fn at(path: &Path) -> Self {
        Self(path.into())
    }

    fn beside(&self, ending: &str) -> PathBuf {
        self.0.with_added_extension(ending)
    }

    /// Reads the entries. A complete `.new` draft is preferred to the file, because it is a newer
    /// save that a crash kept from being renamed.
    fn entries(&self) -> Result<Args, SettingsError> {
        let parse =
            |text: String| serde_json::from_str::<Args>(text.trim_start_matches('\u{feff}')).ok();
        match (fs::read_to_string(self.beside("new")).ok().and_then(parse), fs::read_to_string(&self.0)) {
            (Some(draft), _) => Ok(draft),
            (_, Ok(text)) => parse(text).ok_or_else(|| {
                "the token file is not a JSON object; restore it, or move it away and run `interlock setup`".into()
            }),
            (_, Err(error)) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Args::new())
            }
            (_, Err(error)) => Err(format!("the token file cannot be read: {error}").into()),
        }
    }

    pub fn entry(&self, key: &str) -> Result<Option<Stored>, SettingsError> {
        entry_in(&self.entries()?, key)
    }

    pub fn reserve(&self, deadline: Deadline) -> Result<Reserved<'_>, SettingsError> {
        let unwritable = |error: io::Error| {
            format!(
                "the token file cannot be written ({error}), so no token was spent. Free some space, or set VCFA_TOKEN_FILE"
            )
        };
        let lock = home::lock(&self.beside("lock"), deadline)
            .map_err(unwritable)?
            .ok_or("another process has held the token file for too long")?;
        let (entries, draft) = (self.entries()?, self.beside("new"));
        if fs::read(&draft).is_ok_and(|bytes| serde_json::from_slice::<Args>(&bytes).is_ok()) {
            fs::rename(&draft, &self.0).map_err(unwritable)?;
        }
        let mut reserved = Reserved {
            file: self,
            draft: home::open_private(&draft).map_err(unwritable)?,
            entries,
            is_saved: false,
            _lock: lock,
        };
        let padding = vec![b' '; format!("{:#}", json!(reserved.entries)).len() + RESERVED_BYTES];
        reserved
            .draft
            .write_all(&padding)
            .and_then(|()| reserved.draft.sync_all())
            .map_err(unwritable)?;
        Ok(reserved)
    }

    /// Moves an entry from another program's file into this one. It is not copied, because each use
    /// of a refresh token invalidates the other holder's copy.
    pub fn take_over(&self, theirs: &Self, key: &str) -> Result<(), SettingsError> {
        if fs::canonicalize(&self.0)
            .ok()
            .is_some_and(|ours| fs::canonicalize(&theirs.0).is_ok_and(|theirs| theirs == ours))
        {
            return Err("that is the file that Interlock uses already".into());
        }
        theirs
            .entry(key)?
            .ok_or_else(|| format!("{} has no entry for {key}", theirs.0.display()))?;
        let (from, to) = (
            theirs.reserve(Deadline::for_call())?,
            self.reserve(Deadline::for_call())?,
        );
        if to.entry(key)?.is_some() {
            return Err(format!(
                "Interlock has a token for {key} already, which this would destroy; remove that entry from {} first",
                self.0.display()
            )
            .into());
        }
        let mut entry = from.entry(key)?.ok_or("the entry has just been removed")?;
        if entry.seed != "setup" && !entry.seed.starts_with("sha256:") {
            entry.seed = seed_of(&entry.seed);
        }
        Ok(to
            .save(key, Some(&entry))
            .and_then(|()| from.save(key, None))
            .map_err(|error| format!("a token file cannot be written: {error}"))?)
    }
}

fn entry_in(entries: &Args, key: &str) -> Result<Option<Stored>, SettingsError> {
    entries
        .get(key)
        .map(Stored::deserialize)
        .transpose()
        .map_err(|_| {
            "the token file's entry is damaged; remove it, and run `interlock setup`".into()
        })
}

impl Reserved<'_> {
    pub fn entry(&self, key: &str) -> Result<Option<Stored>, SettingsError> {
        entry_in(&self.entries, key)
    }

    /// Writes over the room that was reserved, so a disk that has filled since does not matter.
    pub fn save(mut self, key: &str, entry: Option<&Stored>) -> io::Result<()> {
        match entry {
            Some(entry) => {
                let mut fields = crate::model::members(json!(entry));
                fields.insert("updatedAt".into(), json!(SystemClock.now()));
                self.entries.insert(key.into(), fields.into())
            }
            None => self.entries.shift_remove(key),
        };
        let text = format!("{:#}\n", json!(self.entries));
        self.draft.rewind()?;
        self.draft.write_all(text.as_bytes())?;
        self.is_saved = true;
        self.draft.set_len(text.len() as u64)?;
        self.draft.sync_all()?;
        fs::rename(self.file.beside("new"), &self.file.0)?;
        home::sync_folder_of(&self.file.0)
    }
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        if !self.is_saved {
            drop(fs::remove_file(self.file.beside("new")));
        }
    }
}
