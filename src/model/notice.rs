//! What the owner is told, and the receipt that goes with it.

use std::{fmt, str::FromStr};

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// Always sent, because the notice carries the code that approves the change.
    #[serde(skip)]
    Approval,
    Applied,
    /// Also `unknown` and `partial`: every write that did not end as planned.
    Mismatch,
    /// A freeze, an unfreeze or a lock-out.
    Freeze,
    OutsideChange,
    /// An electrical fault, or a charger that has stopped answering.
    Fault,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Approval => "Interlock: approve this change?",
            Self::Applied => "Interlock: change applied",
            Self::Mismatch => "Interlock: a change did not end as planned",
            Self::Freeze => "Interlock: writes stopped or resumed",
            Self::OutsideChange => "Interlock: a setting was changed from outside",
            Self::Fault => "Interlock: a charger's condition has changed",
        }
    }
}

/// Something to tell the owner. It has no `Debug`, because an approval's text holds its code.
#[derive(Clone)]
pub struct Notice {
    pub topic: Topic,
    pub text: String,
}

impl Notice {
    /// Appends the receipt to the text, so that the owner's phone keeps evidence against which the
    /// log can be checked.
    pub fn new(topic: Topic, text: impl fmt::Display, receipt: &Receipt) -> Self {
        Self {
            topic,
            text: format!("{text}\nReceipt {receipt}"),
        }
    }
}

/// `seq:hash`. Whoever holds one can prove that the log up to that row is unchanged.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt {
    pub seq: i64,
    pub hash: String,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Receipt {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .trim()
            .split_once(':')
            .and_then(|(seq, hash)| Some((seq.parse().ok()?, hash)));
        match parts {
            Some((seq @ 1.., hash))
                if hash.len() == 64 && hash.bytes().all(|b| b.is_ascii_hexdigit()) =>
            {
                Ok(Self {
                    seq,
                    hash: hash.to_lowercase(),
                })
            }
            _ => Err("a receipt is a row number, a colon and 64 hex digits"),
        }
    }
}

crate::base::calendar::serde_as_text!(Receipt);
