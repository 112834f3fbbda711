//! Approval at a terminal and in the client. With the phone's code, they all end in `Gate::approve`.

use super::{App, Client, ToolResult};
use crate::{
    audit::{LogError, Story, TokenKind},
    base::{calendar::Deadline, secret},
    gate::{
        Gate, Refusal, Reply,
        approval::{Approver, Passphrases},
        policies::PolicyFile,
    },
    model::{Caller, ChangeId, Channel, Status},
};

/// What a client is to ask its user, and the one-time proof that the server asked.
pub struct Question {
    pub text: String,
    pub proof: String,
}

impl App {
    pub fn passphrases(&self) -> Passphrases<'_> {
        Passphrases { home: &self.home, log: &self.log, clock: &*self.clock }
    }

    /// Approves a change and, where this process can reach its target, performs it.
    pub fn approve(&self, story: &Story, by: &Approver, channel: Channel, deadline: Deadline) -> ToolResult {
        let caller = Caller { name: format!("{} ({channel})", by.name()), claimed: false };
        // A terminal seldom has the client's settings, so the policies are those that the change was asked under.
        let consulted = story.attempt.ruling.iter().flat_map(|ruling| &ruling.policies);
        let mut sources: Vec<_> = consulted.map(|consulted| consulted.source.clone()).collect();
        // The service may have been restarted under a stricter one since.
        if channel == Channel::Page && !sources.contains(self.policy.source()) {
            sources.push(self.policy.source().clone());
        }
        let policies = sources
            .into_iter()
            .map(|source| PolicyFile::open(source, &self.toolbox).map(|file| file.in_force(&self.toolbox)));
        match policies.collect::<Result<Vec<_>, String>>() {
            Ok(policies) => {
                self.approve_at(&self.gate_under(policies, &caller, deadline), story.id(), by.name(), channel)
            }
            Err(error) => {
                Refusal::denied("policy", format!("The policy that this change was asked under does not load: {error}"))
                    .into()
            }
        }
    }

    fn approve_at(&self, gate: &Gate, id: ChangeId, by: &str, channel: Channel) -> ToolResult {
        let reply = match self.log.write(|tx| gate.approve(tx, id, by, channel)).map_err(Refusal::from).flatten() {
            Ok(story) => gate.resume(self.target_of(&story), story),
            Err(refusal) => Reply::from(refusal),
        };
        self.with_notices_sent(gate, reply.into())
    }

    /// `None` unless the policy takes approvals from the client.
    pub fn question(&self, client: &Client, id: ChangeId) -> Option<Question> {
        let ask = |tx: &mut crate::audit::Tx| -> Result<_, LogError> {
            let (story, proof) = (tx.known_story(id)?, secret::new_token()?);
            tx.bind(TokenKind::Question, &proof, id)?;
            Ok(Question { text: story.for_approver(), proof })
        };
        self.gate(client, Deadline::for_call()).approves_via(Channel::Client).then(|| self.log.write(ask).ok())?
    }

    /// Takes the answer to a [`Question`] about change `id`. `None` leaves the change as it was.
    pub fn answer(
        &self,
        client: &Client,
        id: ChangeId,
        proof: &str,
        is_yes: bool,
        deadline: Deadline,
    ) -> Option<ToolResult> {
        let asked = self.log.write(|tx| {
            let was_asked = tx.change_for(TokenKind::Question, proof)? == Some(id);
            was_asked.then(|| tx.spend_secret(proof).and_then(|()| tx.known_story(id))).transpose()
        });
        let (story, gate) = (asked.ok()??, self.gate(client, deadline));
        match story.status {
            Status::NeedsApproval => is_yes.then(|| self.approve_at(&gate, id, "client", Channel::Client)),
            // Another channel answered while the form was open.
            _ => Some(self.with_notices_sent(&gate, gate.resume(self.target_of(&story), story).into())),
        }
    }
}
