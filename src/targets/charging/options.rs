//! How one call reads its chargers: by when, ahead of whom, and what it may take from memory.

use std::time::Instant;

use crate::{base::calendar::Deadline, gate::Context};

/// In rising order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Poller,
    Reader,
    Writer,
}

#[derive(Clone, Copy)]
pub struct ReadOptions {
    pub deadline: Deadline,
    /// An answer to a request that was made after this is fresh, whoever made the request. So a crowd
    /// of callers shares a few requests, and none of them gets an answer from before it asked.
    pub began: Instant,
    pub rank: Rank,
    /// The log's generation when the call began. An answer is remembered only until the log moves on from it.
    pub generation: Option<i64>,
    pub memory: Memory,
}

/// Which answers from before the call it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Unused,
    /// Recent ones of the same generation.
    Preferred,
    /// Any recent one, and nothing else: the charger is not asked.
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

    /// For a setting that may be up to half a minute old.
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

    /// For state and power, which are never taken from memory.
    pub fn live(self) -> Self {
        Self {
            memory: Memory::Unused,
            ..self
        }
    }
}
