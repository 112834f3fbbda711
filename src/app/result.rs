//! A tool's result. It becomes JSON only where it leaves for a client.

use serde_json::{Value, json};

use super::{Reading, Refusal, Reply};

pub enum ToolResult {
    /// Where a write stands, or why a call was refused.
    Reply(Box<Reply>),
    Reading(Reading),
}

impl ToolResult {
    pub fn is_error(&self) -> bool {
        match self {
            Self::Reply(reply) => reply.status.is_error(),
            Self::Reading(reading) => reading.is_error,
        }
    }

    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) = self {
            Some(reply)
        } else {
            None
        }
    }

    /// The JSON, and the text to show in its place if there is one.
    pub fn into_json(self) -> (Value, Option<String>) {
        match self {
            Self::Reply(reply) => (json!(reply), None),
            Self::Reading(Reading { value, text, .. }) => (value, text),
        }
    }
}

impl From<Reply> for ToolResult {
    fn from(reply: Reply) -> Self {
        Self::Reply(Box::new(reply))
    }
}

impl From<Refusal> for ToolResult {
    fn from(refusal: Refusal) -> Self {
        Reply::from(refusal).into()
    }
}
