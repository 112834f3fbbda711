//! Approval with a passphrase, and in the client.

use super::{App, Approver, Client, PassphraseChannel, Question, Refusal, Reply};
use crate::{
    audit::Story,
    base::calendar::Deadline,
    gate::{GateCall, policies::PolicyFile},
    model::{Caller, ChangeId, Channel, Rule},
};

impl App {
    /// Approves a change and, where this process can reach its target, performs it.
    pub fn approve(
        &self,
        story: &Story,
        by: &Approver,
        channel: PassphraseChannel,
        deadline: Deadline,
    ) -> Reply {
        // Judge under the policies that the change was requested under, because the approver's
        // terminal seldom has the MCP client's settings.
        let consulted = story
            .attempt
            .ruling
            .iter()
            .flat_map(|ruling| &ruling.policies);
        let mut sources: Vec<_> = consulted
            .map(|consulted| consulted.source.clone())
            .collect();
        // In the console, the service's present policy applies too, since the service may have been
        // restarted with a stricter one.
        if channel == PassphraseChannel::Page && !sources.contains(self.policy.source()) {
            sources.push(self.policy.source().clone());
        }
        let policies = sources.into_iter().map(|source| {
            PolicyFile::open(source, &self.toolbox).map(|file| file.in_force(&self.toolbox))
        });
        let policies = match policies.collect() {
            Ok(policies) => policies,
            Err(error) => {
                return Refusal::denied(
                    Rule::Policy,
                    format!("The policy that this change was asked under does not load: {error}"),
                )
                .into();
            }
        };
        let caller = Caller {
            name: format!("{} ({})", by.name(), Channel::from(channel)),
            claimed: false,
        };
        let gate = self.controls.gate.call(caller, policies, deadline);
        self.resume(&gate, gate.approve(story.id(), by, channel))
    }

    /// The approval question to put to the client's user. `None` if the policy takes no approvals
    /// from the client, or if the log cannot be written, since the answer could then not be
    /// recorded either.
    pub fn question(&self, client: &Client, id: ChangeId) -> Option<Question> {
        self.begin(client, Deadline::for_call()).question(id).ok()?
    }

    /// Takes the answer to a [`Question`] about change `id`. `None` leaves the change as it was.
    pub fn answer(
        &self,
        client: &Client,
        id: ChangeId,
        proof: &str,
        is_yes: bool,
        deadline: Deadline,
    ) -> Option<Reply> {
        let gate = self.begin(client, deadline);
        Some(self.resume(&gate, gate.answer(id, proof, is_yes).transpose()?))
    }

    fn resume(&self, gate: &GateCall, approved: Result<Story, Refusal>) -> Reply {
        let reply = approved.map_or_else(Reply::from, |story| {
            gate.resume(self.toolbox.target_of(&story), story)
        });
        self.with_notices_sent(gate, reply)
    }
}
