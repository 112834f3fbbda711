use std::time::{Duration, Instant};

use super::Timestamp;

/// The wall clock. The binary only ever has the system's; tests bring one that they can move.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration);
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        time::OffsetDateTime::now_utc().into()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// When a call began and when it must be over, on the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    pub began: Instant,
    pub ends: Instant,
}

impl Deadline {
    /// The deadline of one tool call, which leaves a margin because MCP clients give up at 60
    /// seconds.
    pub fn for_call() -> Self {
        Self::after(Duration::from_secs(45))
    }

    pub fn after(duration: Duration) -> Self {
        let began = Instant::now();
        Self {
            began,
            ends: began + duration,
        }
    }

    pub fn left(self) -> Duration {
        self.ends.saturating_duration_since(Instant::now())
    }

    /// A deadline that begins now and ends after `duration`, or with `self` if that is sooner.
    pub fn at_most(self, duration: Duration) -> Self {
        Self::after(duration.min(self.left()))
    }
}
