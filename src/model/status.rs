//! Where a change stands.

use serde::{Deserialize, Serialize};

use super::display_as_serialized;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    Applied,
    Unchanged,
    DryRun,
    NeedsConfirmation,
    NeedsApproval,
    InProgress,
    Unverified,
    Invalid,
    Denied,
    Busy,
    Failed,
    Mismatch,
    Unknown,
    Partial,
}

impl Status {
    pub fn is_error(self) -> bool {
        self >= Self::Invalid
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::NeedsConfirmation | Self::NeedsApproval)
    }
}

display_as_serialized!(Status);
