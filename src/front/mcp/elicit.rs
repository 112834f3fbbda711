//! Approval in the client, by elicitation, in both protocol generations.

use std::time::Duration;

use rmcp::{
    RoleServer,
    model::{
        CallToolRequestParams, CallToolResponse, ElicitRequest, ElicitRequestParams, InputRequest,
        InputRequiredResult, ProtocolVersion,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{McpServer, complete};
use crate::{
    app::{CONFIRM, Client, Question, Reply, ToolResult},
    base::calendar::Deadline,
};

const KEY: &str = "approval";
/// Kept back from the deadline, to perform the change once the user has answered.
const TIME_TO_PERFORM: Duration = Duration::from_secs(20);

/// The approval form. It has a required field with no default, because some clients accept a form
/// automatically, without filling it in.
fn form(question: &Question) -> Option<ElicitRequestParams> {
    let field = json!({"type": "boolean", "title": "Approve this change", "description": "Say yes only if you asked for it."});
    let schema =
        json!({"type": "object", "properties": {"approve": field}, "required": ["approve"]});
    Some(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.text.clone(),
        requested_schema: serde_json::from_value(schema).ok()?,
    })
}

fn is_yes(result: &Value) -> bool {
    result
        .get("action")
        .is_some_and(|action| action == "accept")
        && result.pointer("/content/approve") == Some(&Value::Bool(true))
}

/// Whether the client declared that it can show forms. rmcp does not check that before it sends
/// one.
fn shows_forms(context: &RequestContext<RoleServer>) -> bool {
    let offered = context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation);
    offered.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

impl McpServer {
    /// If the change needs a person, asks the client's user to approve it. A no or no answer
    /// returns `answer` unchanged and rejects nothing, since "decline" may mean that the form was
    /// never shown.
    pub(super) async fn ask_user_if_needed(
        &self,
        answer: ToolResult,
        client: Client,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        deadline: Deadline,
    ) -> CallToolResponse {
        let id = match answer.reply().and_then(Reply::awaits_person) {
            Some(id) if request.name != CONFIRM && shows_forms(context) => id,
            _ => return complete(answer),
        };
        let (proof, result) = match request.request_state {
            // The client has repeated the call with the user's answer. `id` comes from the repeated
            // arguments, and the gate checks that the proof is for that same change.
            Some(proof) => (
                proof,
                request
                    .input_responses
                    .and_then(|mut responses| responses.remove(KEY)),
            ),
            None => {
                let asker = client.clone();
                let question = self
                    .blocking(move |app| app.question(&asker, id))
                    .await
                    .ok()
                    .flatten();
                let Some((form, question)) = question.as_ref().and_then(form).zip(question) else {
                    return complete(answer);
                };
                if context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) {
                    let requests = [(
                        KEY.into(),
                        InputRequest::Elicitation(ElicitRequest::new(form)),
                    )];
                    return InputRequiredResult::new(Some(requests.into()), Some(question.proof))
                        .into();
                }
                let patience = deadline.left().saturating_sub(TIME_TO_PERFORM);
                let result = context
                    .peer
                    .create_elicitation_with_timeout(form, Some(patience))
                    .await;
                (question.proof, result.ok().map(|result| json!(result)))
            }
        };
        let is_yes = result.as_ref().is_some_and(is_yes);
        let answered = self
            .blocking(move |app| app.answer(&client, id, &proof, is_yes, deadline))
            .await;
        complete(answered.ok().flatten().map_or(answer, ToolResult::from))
    }
}
