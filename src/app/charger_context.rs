//! Gathers what a charger's plan needs from the policy and the log.

use super::App;
use crate::{
    audit::{Filter, LogError},
    change::{Operation, Status},
    gate::Gate,
    viaris::{Context, tools},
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
        let mut context =
            Context { within, asked_at: (tool == tools::CHARGE_NOW).then(|| self.clock.now()), owned: Vec::new() };
        self.log.read(|view| {
            for maker in [tools::CHARGE_NOW].into_iter().chain(plans.then_some(tools::APPLY_PLAN)) {
                let mut sent = Vec::new();
                for status in [Status::Applied, Status::Partial, Status::Unknown, Status::Mismatch] {
                    sent.extend(view.changes(&Filter {
                        tool: Some(maker.into()),
                        status: Some(status),
                        last: Some(REMEMBERED),
                        ..Filter::default()
                    })?);
                }
                sent.sort_by_key(|row| std::cmp::Reverse(row.change_id));
                for row in sent {
                    view.known_story(row.change_id)?
                        .plan()
                        .into_iter()
                        .for_each(|plan| context.remember(maker, plan, row.status == Status::Applied));
                }
            }
            Ok::<_, LogError>(())
        })?;
        Ok(Some(context))
    }
}
