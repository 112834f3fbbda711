//! Runs one caller's blocking work, with a limit on how many calls may be under way at once.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::{
    app::Refusal,
    model::{Reason, Rule, Status},
};

#[derive(Clone)]
pub struct Calls {
    slots: Arc<Semaphore>,
    most: u32,
}

impl Calls {
    pub fn at_most(most: u32) -> Self {
        Self {
            slots: Arc::new(Semaphore::new(most as usize)),
            most,
        }
    }

    /// Runs `work` to its end in one blocking closure, even if the caller cancels or goes away.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let slot = self.slots.clone().try_acquire_owned();
        let slot = slot.map_err(|_| Refusal::busy(Rule::Calls, "Too many calls are under way."))?;
        let ended = tokio::task::spawn_blocking(move || (work(), drop(slot)).0).await;
        ended.map_err(|_| Refusal {
            status: Status::Unknown,
            reason: Reason::new(
                Rule::Server,
                "The call ended abnormally; list_changes shows what it did.",
            ),
        })
    }

    /// Waits for every call under way to end and be logged, and takes no more.
    pub async fn drain(&self) {
        if let Ok(all) = self.slots.acquire_many(self.most).await {
            self.slots.close();
            drop(all);
        }
    }
}
