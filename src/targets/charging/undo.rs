//! How to undo a change. These types are stored in the log, so their serialised form must stay
//! readable.

use serde::{Deserialize, Serialize};

use super::{
    difference::{Difference, TaskChanges},
    schedule::Task,
    setting::Setting,
    snapshot::Snapshot,
    word::Word,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    pub charger: String,
    pub serial: Word,
    pub undo: Undo,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Undo {
    Setting {
        was: Setting,
        set: Setting,
    },
    Tasks {
        connector: Word,
        added: Vec<Task>,
        removed: Vec<Task>,
        /// The previous charging plan's tasks that a new one goes on using.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        kept: Vec<Task>,
    },
}

impl Restore {
    /// How to undo these differences. `None` unless a single undo can reverse all of them.
    pub fn of(before: &Snapshot, differences: &[Difference], kept: &[Task]) -> Option<Self> {
        let undo = match differences {
            // The connectors had different values, which cannot be restored, because the request
            // sets all connectors at once.
            [
                Difference::Setting {
                    was: Setting::Allowed(None),
                    ..
                },
            ] => return None,
            [Difference::Setting { was, set }] => Undo::Setting {
                was: *was,
                set: *set,
            },
            _ => {
                let [
                    TaskChanges {
                        connector,
                        added,
                        removed,
                    },
                ] = TaskChanges::in_all(differences).try_into().ok()?;
                if added.len() + removed.len() < differences.len() {
                    return None;
                }
                Undo::Tasks {
                    connector,
                    added,
                    removed,
                    kept: kept.into(),
                }
            }
        };
        Some(Self {
            charger: before.charger.clone(),
            serial: before.serial.clone(),
            undo,
        })
    }
}
