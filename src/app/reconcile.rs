//! Reading the targets now, to settle open changes and to find outside changes.

use super::{App, Client};
use crate::{
    audit::{LogError, OutsideChange, Story},
    base::{calendar::Deadline, error::TargetError},
    targets::{Sightings, Survey},
};

#[derive(Default)]
pub struct Reconciled {
    /// The changes that were open, as they stand now.
    pub changes: Vec<Story>,
    pub outside: Vec<OutsideChange>,
    pub settings_seen: usize,
    /// What could not be read, and so may have changed unseen.
    pub unread: Vec<TargetError>,
}

impl App {
    /// Re-reads each open change and every guarded setting. It sends only GETs.
    pub fn reconcile(&self) -> Result<Reconciled, LogError> {
        let (client, mut found) = (Client::claiming("reconcile"), Reconciled::default());
        let open = self.controls.read_log(|view| {
            view.open_changes()?
                .iter()
                .map(|open| view.known_story(open.id))
                .collect::<Result<Vec<_>, _>>()
        })?;
        for story in open.into_iter().flatten() {
            let gate = self.begin(&client, Deadline::for_call());
            found.changes.push(match self.toolbox.target_of(&story) {
                Some(target) => gate.look_again(target, story),
                None => story,
            });
            self.controls.notify_or_warn(&gate.take_notices());
        }
        for provider in self.toolbox.providers() {
            let (gate, generation) = (
                self.begin(&client, Deadline::for_call()),
                self.controls.read_log(|view| view.generation())?,
            );
            let Survey {
                sightings: Sightings { settings, .. },
                unread,
            } = provider.survey(gate.context());
            found.unread.extend(unread);
            let count = settings.len();
            match gate.note_sightings(provider, settings, generation.unwrap_or(0))? {
                Some(outside) => {
                    found.outside.extend(outside);
                    found.settings_seen += count;
                }
                None => found
                    .unread
                    .push("A write overlapped the reading. Run this again.".into()),
            }
            self.controls.notify_or_warn(&gate.take_notices());
        }
        Ok(found)
    }
}
