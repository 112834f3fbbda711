//! Noticing a guarded setting that changed without passing the gate.

use std::{collections::BTreeMap, time::Duration};

use super::{GateCall, Target, settlement::Settlement};
use crate::{
    audit::{Baseline, LogError, OpenChange, OutsideChange, Tx, View},
    base::text::clean,
    model::{Args, Notice, Sighting, Topic},
};

/// A read does not wait long for a log that is locked.
const PATIENCE: Duration = Duration::from_millis(250);

impl GateCall<'_> {
    /// Records what is new in a read that began at `generation`, and returns the outside changes.
    /// `None` if a write overlapped the read, since that could explain any difference.
    pub fn note_sightings(
        &self,
        target: &dyn Target,
        mut sightings: Vec<Sighting>,
        generation: i64,
    ) -> Result<Option<Vec<OutsideChange>>, LogError> {
        if sightings.is_empty()
            || self.log().read(|view| are_all_known(view, &sightings))? == Some(true)
        {
            return Ok(Some(Vec::new()));
        }
        for sighting in sightings
            .iter_mut()
            .filter(|sighting| sighting.device.is_none())
        {
            // The difference may be a write of our own, under another of the device's names.
            let last = self.log().read(|view| view.last_seen(sighting))?.flatten();
            if last.is_some_and(|(value, _)| value != sighting.value) {
                sighting.device = target.identify(&sighting.target, &self.context);
            }
        }
        let settlement = Settlement::new(self, target);
        for story in settlement
            .open_changes(|open| sightings.iter().any(|sighting| is_about(open, sighting)))?
        {
            if !story.is_being_sent(self.context.now()) {
                settlement.look_again(story);
            }
        }
        self.log().write_within(PATIENCE, |tx| {
            if tx.generation()? == generation {
                record(self, tx, target, &sightings).map(Some)
            } else {
                Ok(None)
            }
        })
    }
}

fn is_about(open: &OpenChange, sighting: &Sighting) -> bool {
    open.target == sighting.target
        || sighting
            .device
            .as_ref()
            .is_some_and(|device| device.as_str() == open.holds)
}

/// Whether an unsettled write of our own could be why a setting differs.
fn could_be_ours(tx: &Tx, sighting: &Sighting) -> Result<bool, LogError> {
    for open in tx
        .open_changes()?
        .iter()
        .filter(|open| is_about(open, sighting))
    {
        let story = tx.known_story(open.id)?;
        // An open change that does not set this setting counts only while it is being sent or held.
        // Otherwise a change that can never be settled would hide outside changes for ever.
        let sets_it = story.plan().is_some_and(|plan| {
            plan.changes
                .iter()
                .any(|change| change.setting == sighting.setting)
        });
        if sets_it || story.is_being_sent(tx.now()) || story.is_held(tx.now()) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn record(
    call: &GateCall,
    tx: &mut Tx,
    seen_by: &dyn Target,
    sightings: &[Sighting],
) -> Result<Vec<OutsideChange>, LogError> {
    let mut baselines = BTreeMap::<_, Args>::new();
    let mut changes = Vec::new();
    for sighting in sightings {
        let Sighting {
            target,
            device,
            setting,
            value,
        } = sighting.clone();
        match tx.last_seen(sighting)? {
            Some((from, _)) if from != value && could_be_ours(tx, sighting)? => {}
            Some((from, since)) if from != value => {
                let change = OutsideChange {
                    target,
                    device,
                    setting,
                    from,
                    to: value,
                    since,
                };
                tx.append(change.clone())?;
                let text = describe(seen_by, &change);
                call.tell_owner(Notice::new(Topic::OutsideChange, text, tx.receipt()));
                changes.push(change);
            }
            _ if is_known_by_name(tx, sighting)? => {}
            _ => drop(
                baselines
                    .entry((target, device))
                    .or_default()
                    .insert(setting, value),
            ),
        }
    }
    for ((target, device), settings) in baselines {
        tx.append(Baseline {
            target,
            device,
            settings,
        })?;
    }
    Ok(changes)
}

/// An outside change, for a person or an agent.
pub fn describe(target: &dyn Target, change: &OutsideChange) -> String {
    let OutsideChange {
        setting, from, to, ..
    } = change;
    let moved = target.describe_move(setting, from, to).unwrap_or_else(|| {
        let [was, is] = [from, to].map(|value| clean(&value.to_string(), 300));
        format!("{setting} went from {was} to {is}")
    });
    format!("{}: {moved}, and not through Interlock.", change.target)
}

fn is_known_by_name(view: &View, sighting: &Sighting) -> Result<bool, LogError> {
    Ok(view
        .setting(&sighting.target, &sighting.setting)?
        .is_some_and(|(value, _)| value == sighting.value))
}

pub(super) fn are_all_known(view: &View, sightings: &[Sighting]) -> Result<bool, LogError> {
    for sighting in sightings {
        if view
            .last_seen(sighting)?
            .is_none_or(|(value, _)| value != sighting.value)
        {
            return Ok(false);
        }
    }
    Ok(true)
}
