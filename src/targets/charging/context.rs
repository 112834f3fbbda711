//! What a plan needs to know that neither the call nor the charger says.

use serde::{Deserialize, Serialize};

use super::{
    Watts,
    plan::{Restore, Undo},
    plan_schedule::Edit,
    plan_session,
    schedule::Task,
    tools,
    wire::Word,
};
use crate::{
    base::calendar::{Timestamp, Window},
    model::Plan,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Context {
    /// A window must lie within each of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    within: Vec<Vec<Window>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owned: Vec<Owned>,
    /// Ours until they were removed, and again if that is undone.
    #[serde(skip)]
    removed: Vec<Owned>,
    /// What `set_session_current` set, oldest first. The charger does not show it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    session_caps: Vec<(Place, Watts)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) asked_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub serial: Word,
    pub connector: Word,
}

/// A task that Interlock made for itself. Nothing on the charger marks it, so the log remembers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owned {
    place: Place,
    is_one_off: bool,
    task: Task,
}

impl Context {
    pub fn new(within: Vec<Vec<Window>>, asked_at: Option<Timestamp>) -> Self {
        Self { within, asked_at, ..Self::default() }
    }

    /// Takes in a change that was sent. The oldest comes first.
    pub fn remember(&mut self, tool: &str, plan: &Plan, is_whole: bool) {
        if let Some((place, cap)) = plan_session::cap_set_by(plan) {
            self.session_caps.retain(|(known, _)| *known != place);
            self.session_caps.push((place, cap));
        }
        let restore = plan.restore.as_ref().and_then(|restore| Restore::deserialize(restore).ok());
        let Some(Restore { serial, undo: Undo::Tasks { connector, added, removed, kept }, .. }) = restore else {
            return;
        };
        let place = Place { serial, connector };
        let is_among = |owned: &Owned, tasks: &[Task]| owned.place == place && tasks.contains(&owned.task);
        if is_whole {
            self.removed.retain(|owned| !is_among(owned, &removed));
            self.removed.extend(self.owned.extract_if(.., |owned| is_among(owned, &removed)));
        }
        let added = [added, kept].concat();
        if [tools::ADD_SCHEDULE, tools::APPLY_PLAN, tools::CHARGE_NOW].contains(&tool) {
            // A task is its latest maker's, even if it is just like an earlier one.
            self.owned.retain(|owned| !is_among(owned, &added));
            self.removed.retain(|owned| !is_among(owned, &added));
            let own = |task| Owned { place: place.clone(), is_one_off: tool == tools::CHARGE_NOW, task };
            self.owned.extend(added.into_iter().filter(|_| tool != tools::ADD_SCHEDULE).map(own));
        } else {
            self.owned.extend(self.removed.extract_if(.., |owned| is_among(owned, &added)));
        }
    }

    /// Those of ours that are still on the charger, unchanged.
    pub(super) fn tasks_in(&self, edit: &Edit, one_offs: bool) -> Vec<Task> {
        self.ours(&edit.place(&edit.scheduler.name), edit.tasks(), one_offs)
    }

    pub(super) fn ours(&self, place: &Place, tasks: &[Task], one_offs: bool) -> Vec<Task> {
        let is_ours = |task: &&Task| {
            self.owned.iter().any(|owned| (&owned.place, owned.is_one_off, &owned.task) == (place, one_offs, *task))
        };
        tasks.iter().filter(is_ours).cloned().collect()
    }

    pub(super) fn session_cap(&self, place: &Place) -> Option<Watts> {
        self.session_caps.iter().find(|(known, _)| known == place).map(|(_, cap)| *cap)
    }

    pub(super) fn allows(&self, window: Window) -> bool {
        self.within.iter().all(|within| window.is_within(within))
    }

    pub(super) fn limits_hours(&self) -> bool {
        !self.within.is_empty()
    }
}
