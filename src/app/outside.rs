//! Telling the agent what people have changed outside Interlock, so that it does not work against them.

use serde_json::{Value, json};

use super::App;
use crate::{
    base::calendar::Span,
    gate::{GateCall, describe_outside_change},
    targets::Provider,
};

pub const OUTSIDE_CHANGES: &str = "outsideChanges";
/// The newest changes are enough to show that a person has been at work.
const MOST: usize = 10;

impl App {
    /// The outside changes of the last day that the policies let the caller see, oldest first, each
    /// with its target. A log that cannot be read gives none, because reads must work without it.
    pub(super) fn outside_changes(&self, gate: &GateCall) -> Vec<(String, Value)> {
        let context = gate.context();
        let logged = context.read_log(|view| view.outside_changes_since(context.now() - Span::DAY));
        let mut told = Vec::new();
        for (at, change) in logged.ok().flatten().unwrap_or_default() {
            let mut providers = self.toolbox.providers();
            let Some(provider) =
                providers.find(|each| each.target_names().contains(&change.target))
            else {
                continue;
            };
            let may_read = |tool: &&str| context.may_read(&self.toolbox.read_named(tool)).is_ok();
            if provider
                .reads_that_show(&change.setting)
                .iter()
                .all(may_read)
            {
                let text = describe_outside_change(provider, &change);
                told.push((
                    change.target,
                    json!({"noticedAt": self.zone.rfc3339(at), "what": text}),
                ));
            }
        }
        told.split_off(told.len().saturating_sub(MOST))
    }

    /// Adds each target's outside changes to its entry in a read's result. Only a provider that can
    /// undo has guarded settings.
    pub(super) fn tell_of_outside_changes(
        &self,
        gate: &GateCall,
        provider: &dyn Provider,
        result: &mut Value,
    ) {
        if !provider.can_undo() {
            return;
        }
        for (target, change) in self.outside_changes(gate) {
            if let Some(entry) = result.get_mut(&target).and_then(Value::as_object_mut)
                && let Value::Array(all) = entry.entry(OUTSIDE_CHANGES).or_insert(json!([]))
            {
                all.push(change);
            }
        }
    }
}
