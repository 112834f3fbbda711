//! The tools that deal with changes that exist: confirm, undo, get and list.

use serde_json::{Value, json};

use super::{
    App, CONFIRM, Client, Refusal, Reply, UNDO,
    gate_tools::{ConfirmArgs, Latest, OneChange},
    outside::OUTSIDE_CHANGES,
};
use crate::{
    audit::{Filter, Story},
    base::calendar::Deadline,
    gate::{CallKind, Confirmation, GateCall, Target, UNKNOWN_TOOL},
    model::{Args, Call, Caller, ChangeId, Status, members, tool::parse},
    targets::{Declarations, Prepared},
};

impl App {
    pub(super) fn confirm(&self, gate: &GateCall, call: Call) -> Reply {
        let given = || -> Result<ConfirmArgs, Refusal> {
            gate.context().require_not_started_read_only()?;
            Ok(parse(&self.toolbox.gate_tools.check(call)?.call.args)?)
        };
        let ConfirmArgs {
            token,
            summary,
            code,
        } = match given() {
            Ok(given) => given,
            // The arguments are a token and a code, which are secrets, so none of them is logged.
            Err(refusal) => return gate.refuse(&Call::new(CONFIRM, Args::new()), refusal),
        };
        match gate.redeem(&token) {
            Ok(story) => gate.confirm(
                self.toolbox.target_of(&story),
                story,
                &Confirmation {
                    summary: &summary,
                    code: code.as_deref(),
                },
            ),
            Err(reply) => *reply,
        }
    }

    /// The owner's own undo, which passes a freeze and then waits for their passphrase.
    pub fn undo_as_owner(&self, client: &Client, id: ChangeId) -> Reply {
        let (gate, call) = (
            self.begin(client, Deadline::for_call()),
            Call::new(UNDO, members(json!({"changeId": id}))),
        );
        let reply = match self.toolbox.route(UNDO) {
            Some(route) => self.write(&gate, route, call, CallKind::AskingAsOwner),
            None => gate.refuse(
                &Call::new(UNKNOWN_TOOL, call.args),
                self.unknown_tool(client, UNDO),
            ),
        };
        self.with_notices_sent(&gate, reply)
    }

    pub(super) fn prepare_undo(
        &self,
        gate: &GateCall,
        mut prepared: Prepared,
    ) -> Result<(&dyn Target, Prepared), Refusal> {
        let story = story(gate, &prepared.call.args)?;
        let id = story.id();
        if !matches!(story.status, Status::Applied | Status::Partial) {
            return Err(Refusal::invalid(format!(
                "Change {id} is {}; only one that was applied can be undone.",
                gate.reply(&story).status
            )));
        }
        prepared.call.restore = story.plan().and_then(|plan| plan.restore.clone());
        if prepared.call.restore.is_none() {
            return Err(Refusal::invalid(format!(
                "What change {id} replaced cannot be put back. Make the change that you want directly."
            )));
        }
        let target = self.toolbox.target_of(&story).ok_or_else(|| {
            Refusal::invalid(format!("The target of change {id} is not set up here."))
        })?;
        Ok((target, prepared))
    }

    pub(super) fn get_change(&self, gate: &GateCall, args: &Args) -> Result<Value, Refusal> {
        let story = story(gate, args)?;
        let (is_hidden, at, tool) = (
            self.is_hidden(gate, &story),
            story.at,
            story.attempt.tool.clone(),
        );
        let reply = gate.follow(self.toolbox.target_of(&story), story);
        let reply = self.with_notices_sent(
            gate,
            if is_hidden {
                reply.without_details()
            } else {
                reply
            },
        );
        let mut fields = members(json!(reply));
        fields.extend([("tool".into(), tool.into()), ("at".into(), json!(at))]);
        Ok(fields.into())
    }

    pub(super) fn list_changes(&self, gate: &GateCall, args: &Args) -> Result<Value, Refusal> {
        let mut filter = Filter {
            last: parse::<Latest>(args)?.limit.or(Some(20)),
            ..Filter::default()
        };
        if let Caller {
            name,
            claimed: false,
        } = gate.caller()
        {
            (filter.client, filter.claimed) = (Some(name.clone()), Some(false));
        }
        let stories = gate.context().read_log(|view| {
            view.changes(&filter)?
                .iter()
                .rev()
                .map(|row| view.known_story(row.change_id))
                .collect::<Result<Vec<_>, _>>()
        })?;
        let line = |story: &Story| {
            let summary = if self.is_hidden(gate, story) {
                None
            } else {
                Some(story.attempt.summary())
            };
            json!({"changeId": story.id(), "at": story.at, "tool": story.attempt.tool, "status": gate.reply(story).status, "summary": summary})
        };
        let mut listed =
            members(json!({"changes": stories.iter().flatten().map(line).collect::<Value>()}));
        let outside = self.outside_changes(gate);
        if !outside.is_empty() {
            listed.insert(
                OUTSIDE_CHANGES.into(),
                outside.into_iter().map(|(_, change)| change).collect(),
            );
        }
        Ok(listed.into())
    }

    /// Whether a change's details must be hidden, because they would show values that `[reads]`
    /// denies.
    fn is_hidden(&self, gate: &GateCall, story: &Story) -> bool {
        match story.plan() {
            Some(plan) => plan.shown_by.iter().any(|tool| {
                gate.context()
                    .may_read(&self.toolbox.read_named(tool))
                    .is_err()
            }),
            // A change with no plan may still quote the target in its refusal. It is not known
            // which read shows the same values, so any denied read hides it.
            None => gate
                .context()
                .policies()
                .any(|policy| !policy.denied_reads().is_empty()),
        }
    }
}

fn story(gate: &GateCall, args: &Args) -> Result<Story, Refusal> {
    let id = ChangeId(parse::<OneChange>(args)?.change_id);
    let story = gate
        .context()
        .read_log(|view| view.story(id))?
        .flatten()
        .filter(|story| gate.caller().may_see_changes_of(&story.attempt.client));
    story.ok_or_else(|| {
        Refusal::invalid(format!(
            "There is no change {id}. list_changes shows the latest."
        ))
    })
}
