//! Gathers what a charger's plan needs from the policy and the log.

use super::App;
use crate::{
    audit::LogError,
    gate::Gate,
    model::{Operation, Status},
    targets::charging::{Context, tools},
};

/// Enough to reach back to each connector's latest plan.
const REMEMBERED: u32 = 32;

impl App {
    /// `None` for a tool that needs nothing.
    pub(super) fn charger_context(&self, gate: &Gate, tool: &str) -> Result<Option<Context>, LogError> {
        let plans = [tools::PLAN_CHARGING, tools::APPLY_PLAN].contains(&tool);
        if !plans && ![tools::ADD_SCHEDULE, tools::REMOVE_SCHEDULE, tools::CHARGE_NOW, super::UNDO].contains(&tool) {
            return Ok(None);
        }
        let add = Operation::named(tools::ADD_SCHEDULE);
        let within =
            gate.policies.iter().filter(|_| plans).flat_map(|in_force| in_force.policy.window_ranges(&add)).collect();
        let mut context = Context::new(within, (tool == tools::CHARGE_NOW).then(|| self.clock.now()));
        self.log.read(|view| {
            let sent = |tools: &[&str]| {
                let each = tools.iter().map(|tool| view.latest_sent(tool, REMEMBERED));
                each.collect::<Result<Vec<_>, _>>().map(|rows| rows.concat())
            };
            let mut rows = sent(if plans || tool == tools::ADD_SCHEDULE {
                &[tools::CHARGE_NOW, tools::APPLY_PLAN]
            } else {
                &[tools::CHARGE_NOW]
            })?;
            // Later changes can take those tasks away, and bring them back.
            if let Some(first) = rows.iter().map(|row| row.change_id).min() {
                let edits = sent(&[tools::ADD_SCHEDULE, tools::REMOVE_SCHEDULE, super::UNDO])?;
                rows.extend(edits.into_iter().filter(|row| row.change_id > first));
            }
            if plans {
                // A limit that the car was seen to exceed did not take.
                rows.extend(
                    sent(&[tools::SET_SESSION_CURRENT])?.into_iter().filter(|row| row.status != Status::Mismatch),
                );
            }
            rows.sort_by_key(|row| row.change_id);
            for row in rows {
                if let Some(plan) = view.known_story(row.change_id)?.plan() {
                    context.remember(&row.tool, plan, row.status == Status::Applied);
                }
            }
            Ok::<_, LogError>(())
        })?;
        Ok(Some(context))
    }
}
