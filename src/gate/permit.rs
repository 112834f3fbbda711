use crate::{audit::Recorded, model::Request};

/// Leave to send one exact request, once.
///
/// Only the gate can make one, and only from an intent that is on disk. It cannot be cloned,
/// and the clients that send writes take it by value.
#[must_use]
pub struct Permit(Recorded);

impl Permit {
    pub(super) fn new(recorded: Recorded) -> Self {
        Self(recorded)
    }

    pub(super) fn recorded(&self) -> &Recorded {
        &self.0
    }

    pub fn target(&self) -> &str {
        &self.0.intent().target
    }

    pub fn request(&self) -> &Request {
        &self.0.intent().request
    }
}
