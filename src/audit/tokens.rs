//! The secrets that are bound to a change. Only their digests are stored, and never as events.

use rusqlite::params;

use super::{LogError, Tx, View};
use crate::{base::secret::sha256_hex, model::ChangeId};

/// Each repeated request gets a new token, so beyond this many for one change, an earlier token is
/// deleted.
const MAX_PER_CHANGE: i64 = 64;

#[derive(Clone, Copy, Debug)]
pub enum TokenKind {
    /// Given with a preview, and required by `confirm_change`.
    Confirm,
    /// The approval code that is sent to the owner's phone.
    Code,
    /// Marks a change whose code may not have arrived. It is no secret.
    Undelivered,
    /// Ties a client's answer to the question that it was asked.
    Question,
}

impl TokenKind {
    fn name(self) -> &'static str {
        match self {
            Self::Confirm => "confirm",
            Self::Code => "code",
            Self::Undelivered => "undelivered",
            Self::Question => "question",
        }
    }
}

impl View<'_> {
    pub fn change_for(&self, kind: TokenKind, secret: &str) -> Result<Option<ChangeId>, LogError> {
        Ok(self
            .value(
                "SELECT change FROM tokens WHERE hash = ? AND kind = ?",
                [&sha256_hex(secret), kind.name()],
            )?
            .map(ChangeId))
    }

    pub fn has_secret(&self, kind: TokenKind, change: ChangeId) -> Result<bool, LogError> {
        Ok(self.count_secrets(kind, change)? > 0)
    }

    fn count_secrets(&self, kind: TokenKind, change: ChangeId) -> Result<i64, LogError> {
        Ok(self
            .value(
                "SELECT count(*) FROM tokens WHERE change = ? AND kind = ?",
                params![change.0, kind.name()],
            )?
            .unwrap_or(0))
    }
}

impl Tx<'_> {
    pub fn bind(&self, kind: TokenKind, secret: &str, change: ChangeId) -> Result<(), LogError> {
        if self.count_secrets(kind, change)? >= MAX_PER_CHANGE {
            let sql = "DELETE FROM tokens WHERE hash = (SELECT hash FROM tokens WHERE change = ? AND kind = ? LIMIT 1)";
            self.execute(sql, params![change.0, kind.name()])?;
        }
        self.execute(
            "REPLACE INTO tokens VALUES (?, ?, ?)",
            params![sha256_hex(secret), kind.name(), change.0],
        )
    }

    pub fn spend_secret(&self, secret: &str) -> Result<(), LogError> {
        self.execute("DELETE FROM tokens WHERE hash = ?", [sha256_hex(secret)])
    }
}
