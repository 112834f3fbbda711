//! From a tool's name and arguments to its result.

use super::{
    App, CONFIRM, Client, Reading, Refusal, Reply, ToolResult,
    gate_tools::{GET_CHANGE, GET_POLICY},
    toolbox::Route,
};
use crate::{
    base::{
        calendar::Deadline,
        text::{quote, suggestion},
    },
    gate::{CallKind, GateCall, Target, UNKNOWN_TOOL},
    model::{Args, Call, Topic, tool::Tool},
    targets::{Declarations, Prepared, Sightings},
};

impl App {
    /// Runs one tool call. It blocks until the call is over and logged, even if the caller goes
    /// away.
    pub fn call(&self, client: &Client, tool: &str, args: Args, deadline: Deadline) -> ToolResult {
        let (gate, call) = (self.begin(client, deadline), Call::new(tool, args));
        let result = match self.toolbox.route(tool) {
            None => gate
                .refuse(
                    &Call::new(UNKNOWN_TOOL, call.args),
                    self.unknown_tool(client, tool),
                )
                .into(),
            Some(_) if tool == CONFIRM => self.confirm(&gate, call).into(),
            Some(route) if route.writes => self.write(&gate, route, call, CallKind::Asking).into(),
            Some(route) => self
                .read(&gate, route, call)
                .map_or_else(ToolResult::from, ToolResult::Reading),
        };
        match result {
            ToolResult::Reply(reply) => self.with_notices_sent(&gate, *reply).into(),
            reading => {
                self.controls.notify_or_warn(&gate.take_notices());
                reading
            }
        }
    }

    /// Every write of every target comes through here.
    pub(super) fn write(&self, gate: &GateCall, route: Route, call: Call, kind: CallKind) -> Reply {
        let call = match route.unwrap(&call) {
            Ok(inner) => inner.unwrap_or(call),
            Err(error) => return gate.refuse(&call, error.into()),
        };
        match self.prepare(gate, route, call.clone()) {
            Ok((target, Prepared { call, is_dry_run })) => gate.request(
                target,
                &call,
                if is_dry_run { CallKind::DryRun } else { kind },
            ),
            Err(refusal) => gate.refuse(&call, refusal),
        }
    }

    /// Checks a write's arguments, and finds its target.
    pub(super) fn prepare<'a>(
        &'a self,
        gate: &GateCall,
        route: Route<'a>,
        call: Call,
    ) -> Result<(&'a dyn Target, Prepared), Refusal> {
        gate.context().require_sound_policies()?;
        self.toolbox.allows(route, &call.tool, gate.context())?;
        match route.provider {
            Some(provider) => Ok((provider, provider.prepare(call, gate.context())?)),
            None => self.prepare_undo(gate, self.toolbox.gate_tools.check(call)?),
        }
    }

    fn read(&self, gate: &GateCall, route: Route, call: Call) -> Result<Reading, Refusal> {
        let call = route.unwrap(&call)?.unwrap_or(call);
        self.toolbox.allows(route, &call.tool, gate.context())?;
        let Some(provider) = route.provider else {
            let Call { tool, args, .. } = self.toolbox.gate_tools.check(call)?.call;
            return Ok(Reading::from(match tool.as_str() {
                GET_POLICY => self.overview(gate)?,
                GET_CHANGE => self.get_change(gate, &args)?,
                _ => self.list_changes(gate, &args)?,
            }));
        };
        let mut reading = provider.read(call, gate.context())?;
        note_if_possible(gate, provider, std::mem::take(&mut reading.sightings));
        self.tell_of_outside_changes(gate, provider, &mut reading.value);
        Ok(reading)
    }

    /// The tools to list for a client, without those that its policies can never allow.
    pub fn tools(&self, client: &Client) -> Vec<Tool> {
        self.toolbox
            .tools(self.begin(client, Deadline::for_call()).context())
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        self.toolbox.route(tool).is_some()
    }

    /// Checks that the policies let the client call `tool`, for a front that shows the tool's data
    /// without calling it.
    pub fn may_call(&self, client: &Client, tool: &str) -> Result<(), Refusal> {
        let route = self
            .toolbox
            .route(tool)
            .ok_or_else(|| Refusal::invalid(format!("There is no tool called {}.", quote(tool))))?;
        Ok(self.toolbox.allows(
            route,
            tool,
            self.begin(client, Deadline::for_call()).context(),
        )?)
    }

    pub(super) fn unknown_tool(&self, client: &Client, tool: &str) -> Refusal {
        let hint = suggestion(tool, self.tools(client).iter().map(Tool::name));
        Refusal::invalid(format!("There is no tool called {}{hint}", quote(tool)))
    }

    pub(super) fn with_notices_sent(&self, gate: &GateCall, mut reply: Reply) -> Reply {
        let notices = gate.take_notices();
        if let Some(mut failure) = self.controls.notify(&notices) {
            let had_code = notices.iter().any(|notice| notice.topic == Topic::Approval);
            if had_code
                && reply
                    .awaits_person()
                    .is_some_and(|id| gate.note_undelivered(id).is_ok())
            {
                failure += " Asking for the same change again sends a new code.";
            }
            reply.warnings.push(failure);
        }
        reply
    }
}

/// Has the gate record what a read saw. A failure is ignored, because reads must work even when the
/// log does not.
pub fn note_if_possible(
    gate: &GateCall,
    target: &dyn Target,
    Sightings {
        settings,
        generation,
    }: Sightings,
) {
    if let Some(generation) = generation {
        drop(gate.note_sightings(target, settings, generation));
    }
}
