//! A preview that costs the target no request.

use super::{Gate, Reply, Target, sightings::are_all_known};
use crate::{
    audit::LogError,
    model::{Call, Decision, Status},
};

impl Gate<'_> {
    /// A token, if that is what the remembered settings lead to. It promises nothing, since confirming
    /// reads afresh and judges again (invariant 4). Every other answer is final, and so is never given from memory.
    pub(super) fn preview_from_memory(&self, target: &dyn Target, call: &Call) -> Result<Option<Reply>, LogError> {
        let Some(planned) = target.plan_from_memory(call) else { return Ok(None) };
        let planned = planned.under_own_table(call);
        let is_at_rest = self.unsettled(&planned.plan.needs, Some(&planned.plan.target))?.is_empty();
        if planned.plan.steps.is_empty() || self.is_in_dry_run_mode() || !is_at_rest {
            return Ok(None);
        }
        self.log.write(|tx| {
            // The log knows of each change that any process has made or seen since the settings were read.
            if !are_all_known(tx, &planned.sightings)? {
                return Ok(None);
            }
            let ruling = self.rule(tx, &planned, false)?;
            if ruling.verdict.decision != Decision::Token {
                return Ok(None);
            }
            let attempt = self.attempt(tx, call, &planned, Status::NeedsConfirmation, ruling)?;
            self.make_wait(tx, attempt, false).map(Some)
        })
    }
}
