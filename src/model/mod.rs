//! What a write is made of, as plain data. Most of it is stored in the log, so a field may be added
//! but never renamed.

mod call;
mod device;
mod diagnosis;
mod effect;
mod notice;
mod plan;
mod rule;
pub mod schema;
pub mod snippet;
mod status;
mod term;
pub mod tool;
mod verdict;

pub use call::{Call, Caller, ChangeId};
pub use device::{DeviceId, Sighting};
pub use diagnosis::Diagnosis;
pub use effect::{Derived, Doubt, Effect, Multiplier, Operation, StateMove, Strain, is_material};
pub use notice::{Notice, Receipt, Topic};
pub use plan::{Plan, Request, SettingChange, Step};
pub use rule::Rule;
pub use status::Status;
pub use term::Term;
pub use verdict::{Channel, Decision, Reason, Verdict};

use serde_json::Value;

pub type Args = serde_json::Map<String, Value>;

/// The members of a JSON object; none for any other value.
pub fn members(value: Value) -> Args {
    match value {
        Value::Object(members) => members,
        _ => Args::new(),
    }
}

/// Shows an enum of plain variants by the names that it has in JSON.
macro_rules! display_as_serialized {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}
pub(crate) use display_as_serialized;
