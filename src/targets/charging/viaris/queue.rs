//! A priority queue for the requests to one charger, which answers only one at a time.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::targets::charging::Rank;

/// The longest that the charger is kept idle after a request, in case the same call makes another.
const LONGEST_RESERVATION: Duration = Duration::from_millis(150);
/// How often a waiter checks the queue again. Ranks rise as time passes, and nothing signals that.
const RECHECK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Claim {
    pub rank: Rank,
    /// When the call that this request belongs to began.
    pub since: Instant,
}

impl Claim {
    /// The claim's rank, raised to the highest after a long wait. Otherwise an agent that kept
    /// calling could keep the poller from ever seeing a fault.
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
    /// The rank of the last request, and until when lower ranks must wait. This keeps them out of
    /// the short gaps between the requests of one call.
    reserved: Option<(Rank, Instant)>,
}

/// The right to make one request.
pub struct Turn<'a> {
    queue: &'a Queue,
    rank: Rank,
    began: Instant,
}

impl Queue {
    /// Waits for a turn. `None` if the deadline comes first, or if `is_served` says that another
    /// caller's request has already fetched the reply.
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
