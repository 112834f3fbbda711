//! What the policies would say of one call. It reads the target, and sends and logs nothing.

use super::{App, CONFIRM, Client, Explanation, Refusal};
use crate::{
    base::calendar::Deadline,
    model::{Args, Call, Plan, Reason},
};

pub enum Explained {
    /// No table judges the tool, and it may be called.
    Allowed,
    /// No call of the tool can succeed.
    Never(Reason),
    Judged {
        plan: Box<Plan>,
        policies: Vec<Explanation>,
    },
}

impl App {
    pub fn explain(&self, client: &Client, tool: &str, args: Args) -> Result<Explained, Refusal> {
        let (gate, call) = (
            self.begin(client, Deadline::for_call()),
            Call::new(tool, args),
        );
        let route = self
            .toolbox
            .route(tool)
            .ok_or_else(|| self.unknown_tool(client, tool))?;
        let call = route.unwrap(&call)?.unwrap_or(call);
        if let Err(reason) = self.toolbox.allows(route, &call.tool, gate.context()) {
            return Ok(Explained::Never(reason));
        }
        if !route.writes || tool == CONFIRM {
            return Ok(Explained::Allowed);
        }
        let (target, prepared) = self.prepare(&gate, route, call)?;
        let planned = gate.plan(target, &prepared.call)?;
        let policies = gate.context().explain(&planned)?;
        Ok(Explained::Judged {
            plan: Box::new(planned.plan),
            policies,
        })
    }
}
