//! What a change needs before it may be sent, and why.

use serde::{Deserialize, Serialize};

use super::{Rule, display_as_serialized};

/// In order of strictness, so that combining decisions is taking the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    None,
    Token,
    Person,
    Deny,
}

display_as_serialized!(Decision);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub rule: Rule,
    pub message: String,
}

impl Reason {
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            message: message.into(),
        }
    }

    /// The messages for a person to read. Several rules can give the same one, and it is given once.
    pub fn messages(reasons: &[Self]) -> impl Iterator<Item = &String> {
        let mut seen = std::collections::BTreeSet::new();
        let messages = reasons.iter().map(|reason| &reason.message);
        messages.filter(move |message| seen.insert(*message))
    }
}

#[must_use]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    /// The rules that decided it.
    pub reasons: Vec<Reason>,
}

impl Verdict {
    /// The verdict of two policies that both apply.
    pub fn and(mut self, other: Self) -> Self {
        match self.decision.cmp(&other.decision) {
            std::cmp::Ordering::Less => return other,
            std::cmp::Ordering::Greater => {}
            std::cmp::Ordering::Equal => {
                let new: Vec<Reason> = other
                    .reasons
                    .into_iter()
                    .filter(|reason| !self.reasons.contains(reason))
                    .collect();
                self.reasons.extend(new);
            }
        }
        self
    }
}

/// How a person can say yes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Terminal,
    Phone,
    Client,
    /// The service's console.
    Page,
}

impl Channel {
    pub const ALL: [Self; 4] = [Self::Terminal, Self::Phone, Self::Client, Self::Page];
}

display_as_serialized!(Channel);
