//! Copies of the log for other programs. All of them stream.

use std::{io::Write, path::Path};

use super::{Entry, Event, LogError, Row, View};
use crate::base::{calendar::Zone, home, text::csv_cell};

/// Writes a row as one line of `{seq, body, hash}`. `body` stays the stored string, so that any
/// program can check the hashes.
pub fn write_jsonl(out: &mut impl Write, row: &Row) -> std::io::Result<()> {
    // JSON escapes only the control characters below space. DEL and the non-ASCII controls could
    // still drive a terminal, so they are escaped too.
    let line = serde_json::to_string(row)?;
    writeln!(
        out,
        "{}",
        if line.is_ascii() && !line.contains('\x7f') {
            line
        } else {
            crate::base::text::for_terminal(&line)
        }
    )
}

pub const CSV_COLUMNS: [&str; 11] = [
    "seq",
    "at",
    "kind",
    "changeId",
    "tool",
    "target",
    "client",
    "status",
    "approver",
    "description",
    "hash",
];

pub fn csv_record(entry: &Entry, hash: &str, zone: Zone) -> [String; 11] {
    let (tool, target, client, status, approver) = match &entry.event {
        Event::Attempt(event) => (
            Some(&event.tool),
            event.target.as_ref(),
            Some(&event.client),
            Some(event.status),
            None,
        ),
        Event::AskedAgain(event) => (
            Some(&event.tool),
            None,
            Some(&event.client),
            Some(event.status),
            None,
        ),
        Event::Confirmed(event) => (None, None, Some(&event.client), None, None),
        Event::Approved(event) => (None, None, None, None, Some(&event.by)),
        Event::Intent(event) => (None, Some(&event.target), None, None, None),
        Event::Outcome(event) => (None, None, None, Some(event.status), None),
        Event::OutsideChange(event) => (None, Some(&event.target), None, None, None),
        _ => (None, None, None, None, None),
    };
    let text = |text: Option<&String>| text.cloned().unwrap_or_default();
    let (change, status) = (
        entry.event.change_id().map(|id| id.to_string()),
        status.map(|status| status.to_string()),
    );
    let client = client.map(|client| {
        format!(
            "{}{}",
            client.name,
            if client.claimed { " (claimed)" } else { "" }
        )
    });
    let (seq, at, kind) = (
        entry.seq.to_string(),
        entry.at.to_string(),
        entry.event.kind().to_owned(),
    );
    [
        seq,
        at,
        kind,
        text(change.as_ref()),
        text(tool),
        text(target),
        text(client.as_ref()),
        text(status.as_ref()),
        text(approver),
        entry.event.narrate(zone),
        hash.into(),
    ]
    .map(|cell| csv_cell(&cell))
}

impl View<'_> {
    /// Copies this state of the log to a new file, without the digests of tokens. It fails if `to`
    /// exists.
    pub fn back_up(&self, to: &Path) -> Result<(), LogError> {
        let draft = home::draft_for(to)?;
        let mut copy = rusqlite::Connection::open(draft.path())?;
        rusqlite::backup::Backup::new(self.connection(), &mut copy)?.step(-1)?;
        copy.execute_batch(
            "PRAGMA journal_mode = DELETE; PRAGMA secure_delete = ON; DELETE FROM tokens; VACUUM",
        )?;
        copy.close().map_err(|(_, error)| error)?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(to).map_err(|error| error.error)?;
        Ok(home::sync_folder_of(to)?)
    }
}
