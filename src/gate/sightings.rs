//! Noticing a guarded setting that changed without passing the gate.

use std::{collections::BTreeMap, time::Duration};

use super::{Gate, Target};
use crate::{
    audit::{Baseline, LogError, OutsideChange, Tx, View},
    base::text::clean,
    model::{Args, Sighting},
    wire::phone::{Notice, Topic},
};

/// A read does not wait long for a log that is locked.
const PATIENCE: Duration = Duration::from_millis(250);

impl Gate<'_> {
    /// Records what is new in a read that began at `generation`, and returns the outside changes.
    /// `None` if the read cannot be compared.
    pub fn note_sightings(
        &self,
        target: &dyn Target,
        sightings: &[Sighting],
        generation: i64,
    ) -> Result<Option<Vec<OutsideChange>>, LogError> {
        if sightings.is_empty() || self.log.read(|view| are_all_known(view, sightings))? == Some(true) {
            return Ok(Some(Vec::new()));
        }
        let names: Vec<String> = sightings.iter().map(|sighting| sighting.target.clone()).collect();
        for story in self.unsettled(&names, None)? {
            // Until it is settled, a write of our own hides every outside change on its target.
            if !story.is_being_sent(self.clock.now()) {
                self.look_again(target, story);
            }
        }
        // A write that overlapped the read could explain any difference; the next read will tell.
        self.log.write_within(PATIENCE, |tx| {
            (tx.generation()? == generation).then(|| self.note_sightings_in(tx, sightings)).transpose()
        })
    }

    pub(super) fn note_sightings_in(
        &self,
        tx: &mut Tx,
        sightings: &[Sighting],
    ) -> Result<Vec<OutsideChange>, LogError> {
        let mut baselines = BTreeMap::<&str, Args>::new();
        let mut changes = Vec::new();
        let open = tx.open_changes()?;
        for Sighting { target, setting, value } in sightings {
            match tx.setting(target, setting)? {
                None => drop(baselines.entry(target).or_default().insert(setting.clone(), value.clone())),
                Some((from, since)) if from != *value && !open.iter().any(|open| open.holds == *target) => {
                    let text = format!(
                        "{target}: {setting} went from {} to {}, and not through Interlock.",
                        clean(&from.to_string(), 300),
                        clean(&value.to_string(), 300)
                    );
                    let change = OutsideChange {
                        target: target.clone(),
                        setting: setting.clone(),
                        from,
                        to: value.clone(),
                        since,
                    };
                    tx.append(change.clone())?;
                    self.notices.borrow_mut().push(Notice::new(Topic::OutsideChange, text, tx.receipt()));
                    changes.push(change);
                }
                Some(_) => {}
            }
        }
        for (target, settings) in baselines {
            tx.append(Baseline { target: target.into(), settings })?;
        }
        Ok(changes)
    }
}

pub(super) fn are_all_known(view: &View, sightings: &[Sighting]) -> Result<bool, LogError> {
    for sighting in sightings {
        if view.setting(&sighting.target, &sighting.setting)?.is_none_or(|(value, _)| value != sighting.value) {
            return Ok(false);
        }
    }
    Ok(true)
}
