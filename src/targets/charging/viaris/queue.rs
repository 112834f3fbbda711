//! Whose request a charger gets next. It answers one at a time, so whoever goes first is felt by all.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::targets::charging::Rank;

/// The longest that the charger is left idle for the caller that has just used it.
const LONGEST_RESERVATION: Duration = Duration::from_millis(150);
/// Ranks change as time passes, which wakes nobody.
const RECHECK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Claim {
    pub rank: Rank,
    /// When the call began, of which this request is a part.
    pub since: Instant,
}

impl Claim {
    /// Nobody gives way for ever, or an agent that kept calling could blind the poller to a fault.
    fn rank_now(self) -> Rank {
        let patience = Duration::from_secs(if self.rank == Rank::Poller { 10 } else { 6 });
        if self.since.elapsed() < patience {
            self.rank
        } else {
            Rank::Writer
        }
    }
}

#[derive(Default)]
pub struct Queue {
    line: Mutex<QueueState>,
    moved: Condvar,
}

#[derive(Default)]
struct QueueState {
    is_busy: bool,
    /// In order of arrival, each with its ticket.
    waiting: Vec<(u64, Claim)>,
    tickets: u64,
    /// A call makes its requests one after another, so lower ranks are kept out of the short gaps between them.
    reserved: Option<(Rank, Instant)>,
}

/// The right to make one request.
pub struct Turn<'a> {
    queue: &'a Queue,
    rank: Rank,
    began: Instant,
}

impl Queue {
    /// `None` if the deadline comes first, or if `is_served` says that another's request has made this one needless.
    pub fn wait(
        &self,
        claim: Claim,
        deadline: Instant,
        is_served: impl Fn() -> bool,
    ) -> Option<Turn<'_>> {
        let mut line = self.line.lock();
        line.tickets += 1;
        let ticket = line.tickets;
        line.waiting.push((ticket, claim));
        let turn = loop {
            let now = Instant::now();
            if is_served() || now >= deadline {
                break None;
            }
            let first = line
                .waiting
                .iter()
                .min_by_key(|(_, claim)| std::cmp::Reverse(claim.rank_now()));
            let kept_out = line
                .reserved
                .filter(|(rank, until)| claim.rank_now() < *rank && now < *until);
            if !line.is_busy
                && kept_out.is_none()
                && first.is_some_and(|(first, _)| *first == ticket)
            {
                line.is_busy = true;
                break Some(Turn {
                    queue: self,
                    rank: claim.rank,
                    began: now,
                });
            }
            let wake = kept_out.map_or(now + RECHECK, |(_, until)| until);
            self.moved.wait_until(&mut line, wake.min(deadline));
        };
        line.waiting.retain(|(waiting, _)| *waiting != ticket);
        if turn.is_none() {
            self.moved.notify_all();
        }
        turn
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut line = self.queue.line.lock();
        line.is_busy = false;
        line.reserved = Some((
            self.rank,
            Instant::now() + (self.began.elapsed() / 4).min(LONGEST_RESERVATION),
        ));
        self.queue.moved.notify_all();
    }
}
