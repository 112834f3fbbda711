//! Looking now at all that the log believes of the targets.

use serde_json::json;

use super::{App, Client};
use crate::{
    audit::{LogError, OutsideChange, Story},
    base::calendar::Deadline,
    model::members,
    targets::charging::{ReadOptions, tools::GET_CONFIGURATION},
};

#[derive(Default)]
pub struct Reconciled {
    /// The changes that were open, as they stand now.
    pub changes: Vec<Story>,
    pub outside: Vec<OutsideChange>,
    pub settings_seen: usize,
    /// What could not be read, and so may have changed unseen.
    pub unread: Vec<String>,
}

impl App {
    /// Sends only GETs.
    pub fn reconcile(&self) -> Result<Reconciled, LogError> {
        let client = Client::claiming("reconcile");
        let mut found = Reconciled::default();
        let open = self.log.read(|view| {
            view.open_changes()?.iter().map(|open| view.known_story(open.id)).collect::<Result<Vec<_>, _>>()
        })?;
        for story in open.unwrap_or_default() {
            let gate = self.gate(&client, Deadline::for_call());
            found.changes.push(self.target_of(&story).map_or(story.clone(), |target| gate.look_again(target, story)));
            self.notify(&gate.notices.take());
        }
        let (gate, generation) =
            (self.gate(&client, Deadline::for_call()), self.log.read(|view| view.generation())?.unwrap_or_default());
        let sections = members(json!({"sections": ["device", "power", "solar", "leds", "charging"]}));
        let Ok(reading) =
            self.fleet.read(GET_CONFIGURATION, &sections, &Default::default(), ReadOptions::now(gate.deadline))
        else {
            return Ok(found);
        };
        for answer in reading.result.values() {
            let parts = answer
                .as_object()
                .into_iter()
                .flat_map(|sections| sections.values())
                .chain([answer])
                .chain(answer.pointer("/power/spl"));
            found.unread.extend(parts.filter_map(|part| part.get("error")?.as_str()).map(String::from));
        }
        match gate.note_sightings(&self.fleet, &reading.sightings, generation)? {
            Some(outside) => (found.outside, found.settings_seen) = (outside, reading.sightings.len()),
            None => found.unread.push("A write overlapped the reading. Run this again.".into()),
        }
        self.notify(&gate.notices.take());
        Ok(found)
    }
}
