//! One poller for each charger, however many listen. It only reads, so the charger sees only GETs.

use std::{
    collections::VecDeque,
    sync::{Arc, Once},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Rank, ReadOptions, tools};
use crate::{
    app::{App, Client},
    base::calendar::{Deadline, Span, Timestamp},
    gate::Target,
    model::members,
    wire::phone::{Notice, Topic},
};

/// Settings and history cost eight requests, so they are read once in so many polls, or when something has moved.
const POLLS_PER_SURVEY: u32 = 30;
/// A charger's Wi-Fi drops for a minute now and then, and that is no news.
const SILENT_POLLS_BEFORE_NOTICE: u32 = 30;
/// How long the poller waits for a write to end.
const PATIENCE: Duration = Duration::from_secs(10);
/// One poll of a slow charger takes this long.
const GRACE: Span = Span::seconds(5);

pub struct Watch {
    pub app: Arc<App>,
    pub chargers: Vec<Watched>,
    interval: Span,
}

pub struct Watched {
    pub name: String,
    seen: Mutex<Seen>,
    polled: watch::Sender<()>,
    poller: Once,
}

#[derive(Default)]
pub struct Seen {
    /// The last answer to `get_status`, and when it was asked for.
    pub status: Option<(Value, Timestamp)>,
    /// Why the latest poll failed.
    pub error: Option<String>,
    /// `None` if the last survey could not read it.
    pub schedule: Option<Value>,
    pub energy_wh: Option<u64>,
    /// One a minute, for a day.
    pub samples: VecDeque<Sample>,
    silent_polls: u32,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub at: Timestamp,
    pub house: Option<f64>,
    pub car: Option<f64>,
    pub limit: Option<f64>,
}

impl Sample {
    pub fn of(status: &Value, at: Timestamp) -> Self {
        let watts = |pointer| status.pointer(pointer).and_then(Value::as_f64);
        Self { at, house: watts("/power/home"), car: watts("/power/car"), limit: watts("/limits/homeLimit") }
    }
}

pub struct Connector<'a> {
    pub name: &'a str,
    pub state: &'a str,
    pub meaning: &'a str,
}

/// A status has one connector, or a list of them.
pub fn connectors(status: &Value) -> impl Iterator<Item = Connector<'_>> {
    let charging = status.get("charging").into_iter();
    charging.flat_map(|each| each.as_array().map_or(std::slice::from_ref(each), Vec::as_slice)).map(|each| {
        let text = |field| each.get(field).and_then(Value::as_str).unwrap_or_default();
        Connector { name: text("connector"), state: text("state"), meaning: text("meaning") }
    })
}

impl Watched {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock()
    }

    fn states(&self) -> Vec<String> {
        self.seen().status.iter().flat_map(|(status, _)| connectors(status)).map(|each| each.state.into()).collect()
    }
}

impl Watch {
    pub fn new(app: Arc<App>, interval: Span) -> Arc<Self> {
        let watched =
            |name| Watched { name, seen: Mutex::default(), polled: watch::Sender::new(()), poller: Once::new() };
        Arc::new(Self { chargers: app.fleet.names().into_iter().map(watched).collect(), app, interval })
    }

    /// The charger is polled for as long as anyone holds what this returns, which wakes after each poll.
    pub fn listen(self: &Arc<Self>, charger: &Watched) -> watch::Receiver<()> {
        let receiver = charger.polled.subscribe();
        charger.poller.call_once(|| {
            let (watch, name) = (self.clone(), charger.name.clone());
            let poll = move || watch.chargers.iter().filter(|each| each.name == name).for_each(|each| watch.run(each));
            if let Err(error) = std::thread::Builder::new().spawn(poll) {
                crate::base::text::warn(&format!("{} cannot be watched: {error}", charger.name));
            }
        });
        receiver
    }

    fn run(&self, charger: &Watched) {
        let (mut surveyed, mut polls) = (None, 0);
        loop {
            if charger.polled.receiver_count() == 0 {
                std::thread::sleep(Duration::from_millis(200));
                continue;
            }
            let is_answering = self.poll(charger);
            charger.polled.send_replace(());
            let standing = Some((self.app.generation(), charger.states()));
            polls += 1;
            if is_answering && (standing != surveyed || polls >= POLLS_PER_SURVEY) {
                self.survey(charger);
                (surveyed, polls) = (standing, 0);
            } else if !is_answering {
                surveyed = None;
            }
            std::thread::sleep(self.interval.duration());
        }
    }

    /// The status, if it is recent enough to be called live.
    pub fn live<'a>(&self, seen: &'a Seen) -> Option<&'a Value> {
        let is_recent = |at: Timestamp| self.app.clock.now().distance(at) <= self.interval.times(3).max(GRACE);
        seen.status.as_ref().filter(|(_, at)| seen.error.is_none() && is_recent(*at)).map(|(status, _)| status)
    }

    /// For an agent. An old reading has another shape, so that it cannot be taken for a live one.
    pub fn reading(&self, charger: &Watched) -> Value {
        let has_none_yet = {
            let seen = charger.seen();
            seen.status.is_none() && seen.error.is_none()
        };
        if has_none_yet || charger.polled.receiver_count() == 0 {
            self.poll_as(charger, Rank::Reader);
        }
        let seen = charger.seen();
        let last = seen.status.clone().map(|(status, at)| {
            let age = self.app.clock.now().distance(at).whole_seconds();
            let mut reading = members(json!({"at": self.app.zone.rfc3339(at), "ageSeconds": age}));
            reading.extend(members(status));
            reading
        });
        let mut reading = members(json!({"charger": charger.name, "live": self.live(&seen).is_some()}));
        reading.extend(match self.live(&seen) {
            Some(_) => last.unwrap_or_default(),
            None => {
                members(json!({"error": seen.error.as_deref().unwrap_or("No recent reading."), "lastReading": last}))
            }
        });
        reading.into()
    }

    fn read(&self, tool: &str, charger: &Watched, more: Value, rank: Rank) -> Result<Value, String> {
        let (client, mut args) = (Client::claiming("watch"), members(more));
        args.insert("charger".into(), charger.name.clone().into());
        if rank == Rank::Poller {
            // A write from another process is not in this one's queue, but it holds this lock.
            drop(self.app.home.lock(self.app.fleet.lock_name(), Deadline::after(PATIENCE)));
        }
        let gate = self.app.gate(&client, Deadline::for_call());
        let answer = self.app.read_chargers(&gate, tool, &args, rank).map_err(|refusal| refusal.reason.message)?;
        self.app.notify_or_warn(&gate.notices.take());
        let read = members(answer.value).remove(&charger.name).unwrap_or_default();
        read.get("error").and_then(Value::as_str).map(String::from).map_or(Ok(read), Err)
    }

    /// Says whether the charger answered.
    pub fn poll(&self, charger: &Watched) -> bool {
        self.poll_as(charger, Rank::Poller)
    }

    fn poll_as(&self, charger: &Watched, rank: Rank) -> bool {
        let at = self.app.clock.now();
        let read = self.read(tools::GET_STATUS, charger, json!({}), rank);
        let is_answering = read.is_ok();
        let news = charger.seen().take(read, at);
        let notices = news.iter().map(|text| {
            let head = self.app.log.read(|view| view.head()).ok().flatten().flatten();
            Notice::new(Topic::Fault, format!("{}: {text}", charger.name), &head.unwrap_or_default())
        });
        news.iter().for_each(|text| crate::base::text::warn(&format!("{}: {text}", charger.name)));
        self.app.notify_or_warn(&Vec::from_iter(notices));
        is_answering
    }

    /// Reading the settings records outside changes, and reading the history keeps it.
    pub fn survey(&self, charger: &Watched) {
        let schedule = self.read(tools::GET_SCHEDULE, charger, json!({}), Rank::Poller);
        charger.seen().schedule = schedule.ok();
        for section in ["device", "power", "solar", "leds"] {
            drop(self.read(tools::GET_CONFIGURATION, charger, json!({"sections": [section]}), Rank::Poller));
        }
        let options = ReadOptions::remembering(Deadline::for_call(), self.app.generation()).ranked(Rank::Poller);
        let device = self.app.fleet.chargers().iter().find(|device| device.name == charger.name);
        let history = device.and_then(|device| self.app.fleet.history(device, options).ok());
        charger.seen().energy_wh = (history.filter(|history| history.gap.is_none()))
            .map(|history| history.rows.iter().map(|row| u64::from(row.energy_wh)).sum());
    }
}

fn faults(status: &Value) -> Vec<String> {
    let faulty = connectors(status).filter(|connector| connector.state == "fault");
    faulty.map(|connector| format!("{} on {}", connector.meaning, connector.name)).collect()
}

impl Seen {
    /// Returns what the owner should hear of.
    fn take(&mut self, read: Result<Value, String>, at: Timestamp) -> Vec<String> {
        let sample = Sample::of(read.as_ref().unwrap_or(&Value::Null), at);
        self.samples.retain(|kept| kept.at <= at && at < kept.at + Span::DAY);
        if self.samples.back().is_none_or(|last| last.at + Span::MINUTE <= at) {
            self.samples.push_back(sample);
        }
        let status = match read {
            Ok(status) => status,
            Err(error) => {
                (self.error, self.silent_polls) = (Some(error), self.silent_polls.saturating_add(1));
                let has_gone = self.silent_polls == SILENT_POLLS_BEFORE_NOTICE;
                return Vec::from_iter(
                    has_gone.then(|| "it has stopped answering, so it is not being watched.".into()),
                );
            }
        };
        let (before, now) = (self.status.as_ref().map(|(last, _)| faults(last)).unwrap_or_default(), faults(&status));
        let began = now.iter().filter(|fault| !before.contains(fault)).map(|fault| format!("it reports: {fault}."));
        let ended = before.iter().filter(|fault| !now.contains(fault)).map(|fault| format!("it has cleared: {fault}."));
        let is_back = (self.silent_polls >= SILENT_POLLS_BEFORE_NOTICE).then(|| "it is answering again.".into());
        let news = is_back.into_iter().chain(began).chain(ended).collect();
        (self.status, self.error, self.silent_polls) = (Some((status, at)), None, 0);
        news
    }
}
