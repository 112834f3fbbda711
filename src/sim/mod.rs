//! A simulated Viaris charger on loopback, with the real unit's quirks, and faults that tests can
//! inject.
//!
//! It shares no wire type with the `viaris` driver, so that a mistake in one is not hidden by the
//! same mistake in the other.

#![expect(
    clippy::disallowed_types,
    reason = "the simulator is the other end of the wire, on loopback"
)]

mod car;
mod charger;
mod household;
mod mqtt;
mod scheduler;
pub mod server;

pub use charger::{Firmware, Model, SimConnector, State};
pub use household::{Metered, SimHousehold};

use std::{collections::VecDeque, io, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::base::calendar::{Clock, Zone};
use server::{Answer, Received, Server};

/// What goes wrong with one write.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// It is applied, and the reply takes this long.
    Slow(Duration),
    /// It is applied, and the connection drops.
    ReplyLost,
    /// The connection drops before it is applied.
    RequestLost,
    /// It is answered as accepted, and nothing changes.
    Ignored,
    /// Each number in the write is capped at this value.
    Clamped(u64),
    /// It is answered as accepted, and takes effect this much later.
    AppliedLate(Duration),
    /// It is refused with HTTP 200, as the scheduler does.
    Refused,
    /// It is answered with this status, and nothing changes.
    Status(u16),
    /// No fault. It lets a write succeed, so that the next fault in the queue hits a later step.
    None,
}

type Rewrite = Box<dyn FnMut(&str, &mut Value) + Send>;
type Hook = Box<dyn FnMut(&Received) -> Option<Answer> + Send>;

struct Inner {
    state: State,
    faults: VecDeque<Fault>,
    late: Vec<(crate::base::calendar::Timestamp, Received)>,
    seen: Option<Vec<Received>>,
    hook: Option<Hook>,
    rewrite: Option<Rewrite>,
    latency: Duration,
}

pub struct Simulator {
    inner: Arc<Mutex<Inner>>,
    clock: Arc<dyn Clock>,
    server: Server,
}

impl Simulator {
    /// Starts a simulated charger. `number` goes into its serial number, and port 0 takes any free
    /// port.
    pub fn start(
        model: Model,
        number: u8,
        port: u16,
        zone: Zone,
        clock: Arc<dyn Clock>,
    ) -> io::Result<Self> {
        let state = State::new(model, number, zone, clock.now());
        let inner = Arc::new(Mutex::new(Inner {
            state,
            faults: VecDeque::new(),
            late: Vec::new(),
            seen: None,
            hook: None,
            rewrite: None,
            latency: Duration::ZERO,
        }));
        let (shared, its_clock) = (inner.clone(), clock.clone());
        // One lock for all connections, as the ESP32 works through requests one at a time.
        let server = Server::start(port, move |request| {
            shared.lock().answer(request, &*its_clock)
        })?;
        Ok(Self {
            inner,
            clock,
            server,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// Its state as of now, to look at or to change from outside.
    pub fn state(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.inner.lock(), |inner| {
            inner.catch_up(&*self.clock);
            &mut inner.state
        })
    }

    /// Queues faults for the coming writes, one fault for each write, in order.
    pub fn fail_next_writes(&self, faults: impl IntoIterator<Item = Fault>) {
        self.inner.lock().faults = faults.into_iter().collect();
    }

    pub fn set_latency(&self, latency: Duration) {
        self.inner.lock().latency = latency;
    }

    /// Sets a hook that sees each request first, and may answer in the charger's place.
    pub fn intercept(&self, hook: impl FnMut(&Received) -> Option<Answer> + Send + 'static) {
        self.inner.lock().hook = Some(Box::new(hook));
    }

    /// Sets a hook that gets the path and the reply of each read, and may change the reply.
    pub fn rewrite_replies(&self, rewrite: impl FnMut(&str, &mut Value) + Send + 'static) {
        self.inner.lock().rewrite = Some(Box::new(rewrite));
    }

    /// The requests received since this was last called. Recording starts with the first call.
    pub fn take_requests(&self) -> Vec<Received> {
        self.inner
            .lock()
            .seen
            .replace(Vec::new())
            .unwrap_or_default()
    }
}

impl Inner {
    fn catch_up(&mut self, clock: &dyn Clock) {
        let now = clock.now();
        self.state.run_until(now);
        for (_, request) in self.late.extract_if(.., |(due, _)| *due <= now) {
            self.state
                .write(&request.method, &request.path, &request.json());
        }
    }

    fn answer(&mut self, request: Received, clock: &dyn Clock) -> Answer {
        if let Some(seen) = &mut self.seen {
            seen.push(request.clone());
        }
        std::thread::sleep(self.latency);
        self.catch_up(clock);
        if let Some(answer) = self.hook.as_mut().and_then(|hook| hook(&request)) {
            return answer;
        }
        if request.method == "GET" {
            let Some(mut reply) = self.state.read(&request.path) else {
                return Answer::empty(404);
            };
            if let Some(rewrite) = &mut self.rewrite {
                rewrite(&request.path, &mut reply);
            }
            return Answer::json(200, &reply);
        }
        if request.header("content-type") != Some("application/json; charset=utf-8")
            || request.header("content-length").is_none()
        {
            return Answer::empty(400);
        }
        let mut apply = |body: &Value| self.state.write(&request.method, &request.path, body);
        match self.faults.pop_front().unwrap_or(Fault::None) {
            Fault::None => apply(&request.json()),
            Fault::Slow(delay) => {
                let answer = apply(&request.json());
                std::thread::sleep(delay);
                answer
            }
            Fault::ReplyLost => {
                apply(&request.json());
                Answer::HangUp
            }
            Fault::RequestLost => Answer::HangUp,
            Fault::Ignored => Answer::empty(200),
            Fault::Clamped(most) => apply(&clamped(request.json(), most)),
            Fault::AppliedLate(delay) => {
                self.late.push((
                    crate::base::calendar::Timestamp::from_millis(
                        clock.now().millis() + delay.as_millis() as i64,
                    ),
                    request,
                ));
                Answer::empty(200)
            }
            Fault::Refused => Answer::json(
                200,
                &json!([{"name": "mennekes", "data": {"error": true, "msg": "not now"}}]),
            ),
            Fault::Status(status) => Answer::empty(status),
        }
    }
}

fn clamped(value: Value, most: u64) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .map(|(name, member)| (name, clamped(member, most)))
            .collect(),
        Value::Array(items) => items.into_iter().map(|item| clamped(item, most)).collect(),
        other => other
            .as_u64()
            .map_or(other, |number| number.min(most).into()),
    }
}
