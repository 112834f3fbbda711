//! The tools that deal with changes that exist: confirm, undo, get and list.

use serde_json::{Value, json};

use super::{
    App, ToolResult, check,
    toolbox::{ConfirmArgs, Latest, OneChange},
};
use crate::{
    audit::{Filter, LogError, Story},
    gate::{Confirmation, Gate, Refusal, Reply, Target},
    model::{
        Args, Call, ChangeId, Status, members,
        tool::{self, Tool},
    },
};

impl App {
    /// The target of a logged change, if this process has it.
    pub fn target_of(&self, story: &Story) -> Option<&dyn Target> {
        let name = &story.plan()?.target;
        let api = self.toolbox.apis().iter().find(|api| api.name == *name).map(|api| api as &dyn Target);
        api.or(self.fleet.names().contains(name).then_some(&self.fleet))
    }

    pub(super) fn confirm(&self, gate: &Gate, tool: &Tool, args: Args) -> Reply {
        let allowed = self.forbids(gate, tool).map_or(Ok(()), |reason| Err(Refusal::from(reason)));
        let given = allowed
            .and_then(|()| check(tool, args))
            .and_then(|(args, _)| tool::parse::<ConfirmArgs>(&args).map_err(Refusal::invalid));
        let ConfirmArgs { token, summary, code } = match given {
            Ok(given) => given,
            // Its arguments are secrets, so none of them is logged.
            Err(refusal) => {
                return gate.refuse(&Call::new(tool.name(), Args::new()), refusal);
            }
        };
        match gate.redeem(&token) {
            Ok(story) => {
                gate.confirm(self.target_of(&story), story, &Confirmation { summary: &summary, code: code.as_deref() })
            }
            Err(reply) => *reply,
        }
    }

    fn story(&self, gate: &Gate, args: &Args) -> Result<Story, Refusal> {
        let id = ChangeId(tool::parse::<OneChange>(args).map_err(Refusal::invalid)?.change_id);
        let story = self
            .log
            .read(|view| view.story(id))?
            .flatten()
            .filter(|story| gate.caller.may_see_changes_of(&story.attempt.client));
        story.ok_or_else(|| Refusal::invalid(format!("There is no change {id}. list_changes shows the latest.")))
    }

    pub(super) fn prepare_undo(&self, gate: &Gate, call: &mut Call) -> Result<&dyn Target, Refusal> {
        let story = self.story(gate, &call.args)?;
        let id = story.id();
        if !matches!(story.status, Status::Applied | Status::Partial) {
            return Err(Refusal::invalid(format!(
                "Change {id} is {}; only one that was applied can be undone.",
                gate.reply(&story).status
            )));
        }
        call.restore = story.plan().and_then(|plan| plan.restore.clone());
        if call.restore.is_none() {
            return Err(Refusal::invalid(format!(
                "What change {id} replaced cannot be put back. Make the change that you want directly."
            )));
        }
        self.target_of(&story).ok_or_else(|| Refusal::invalid(format!("The target of change {id} is not set up here.")))
    }

    pub(super) fn get_change(&self, gate: &Gate, args: &Args) -> Result<ToolResult, Refusal> {
        let story = self.story(gate, args)?;
        let (is_hidden, at, tool) = (self.is_hidden(gate, &story), story.at, story.attempt.tool.clone());
        let reply = gate.follow(self.target_of(&story), story);
        let mut fields = members(json!(if is_hidden { reply.without_details() } else { reply }));
        fields.extend([("tool".into(), tool.into()), ("at".into(), json!(at))]);
        Ok(Value::Object(fields).into())
    }

    pub(super) fn list_changes(&self, gate: &Gate, args: &Args) -> Result<Value, Refusal> {
        let last = tool::parse::<Latest>(args).map_err(Refusal::invalid)?.limit.or(Some(20));
        let own = (!gate.caller.claimed).then(|| gate.caller.name.clone());
        let filter = Filter { last, claimed: own.as_ref().map(|_| false), client: own, ..Filter::default() };
        let stories = self.log.read(|view| {
            view.changes(&filter)?
                .iter()
                .rev()
                .map(|row| view.known_story(row.change_id))
                .collect::<Result<Vec<_>, LogError>>()
        })?;
        let line = |story: &Story| {
            let summary = (!self.is_hidden(gate, story)).then(|| story.attempt.summary());
            json!({"changeId": story.id(), "at": story.at, "tool": story.attempt.tool, "status": gate.reply(story).status, "summary": summary})
        };
        Ok(json!({"changes": stories.iter().flatten().map(line).collect::<Value>()}))
    }

    /// A change shows no more than `[reads]` would.
    fn is_hidden(&self, gate: &Gate, story: &Story) -> bool {
        let mut policies = gate.policies.iter().map(|in_force| &in_force.policy);
        match story.plan() {
            Some(plan) => {
                policies.any(|policy| plan.shown_by.iter().any(|tool| !policy.allows_reading(&self.read_named(tool))))
            }
            // A refusal can quote the target, and does not say which read would show the same.
            None => policies.any(|policy| !policy.denied_reads().is_empty()),
        }
    }
}
