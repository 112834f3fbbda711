//! How one call reads its chargers: its deadline, its priority, and which cached replies it may
//! use.

use std::time::Instant;

use crate::{base::calendar::Deadline, gate::Context};

/// A caller's priority in a charger's queue, from lowest to highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Poller,
    Reader,
    Writer,
}

#[derive(Clone, Copy)]
pub struct ReadOptions {
    pub deadline: Deadline,
    /// When the call began. A reply to any request made after this counts as fresh, whoever made
    /// it, so concurrent callers share requests without getting older data.
    pub began: Instant,
    pub rank: Rank,
    /// The log's generation when the call began. With [`Memory::Preferred`], a cached reply is used
    /// only if it is from the same generation.
    pub generation: Option<i64>,
    pub memory: Memory,
}

/// Which cached replies from before the call may be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Unused,
    /// Recent replies from the same generation of the log. Without one, the charger is asked.
    Preferred,
    /// Any recent reply. Without one the read fails, and the charger is not asked.
    Only,
}

impl ReadOptions {
    pub fn fresh(deadline: Deadline) -> Self {
        Self {
            deadline,
            began: Instant::now(),
            rank: Rank::Reader,
            generation: None,
            memory: Memory::Unused,
        }
    }

    pub fn of_call(context: &Context, rank: Rank) -> Self {
        Self {
            rank,
            generation: context.generation(),
            ..Self::fresh(context.deadline())
        }
    }

    pub fn writing(deadline: Deadline) -> Self {
        Self {
            rank: Rank::Writer,
            ..Self::fresh(deadline)
        }
    }

    pub fn from_memory(deadline: Deadline) -> Self {
        Self {
            memory: Memory::Only,
            ..Self::fresh(deadline)
        }
    }

    /// Allows a cached reply, for a setting that may be up to half a minute old.
    pub fn recalling(self) -> Self {
        if self.memory == Memory::Unused {
            Self {
                memory: Memory::Preferred,
                ..self
            }
        } else {
            self
        }
    }

    /// Forbids cached replies, for a connector's state and power, which must be current.
    pub fn live(self) -> Self {
        Self {
            memory: Memory::Unused,
            ..self
        }
    }
}
