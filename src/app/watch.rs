//! One poller for each charger, however many listen. It only reads, so the charger sees only GETs.

use std::{
    collections::VecDeque,
    sync::{Arc, Once},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    App, Client,
    wiring::{
        Charger, ChargerStatus, ConnectorOutlook, ConnectorState, Outlook, Rank, ReadError, Reader,
        ScheduleListing, SurveyPart,
    },
};
use crate::{
    base::{
        calendar::{Deadline, Span, Timestamp},
        text::warn,
        units::Watts,
    },
    model::{Notice, Topic, members},
};

/// Reading the settings and the history takes seven requests, so it is done only once in this many
/// polls, or when the log's generation or a connector's state has changed.
const POLLS_PER_SURVEY: u32 = 30;
/// How many polls in a row must fail before the owner is told. A charger's Wi-Fi often drops for a
/// minute, which is not worth a notice.
const SILENT_POLLS_BEFORE_NOTICE: u32 = 30;
/// How long the poller waits for a write to end.
const PATIENCE: Duration = Duration::from_secs(10);
/// A reading counts as live for at least this long, since one poll of a slow charger can take as
/// much.
const GRACE: Span = Span::seconds(5);

pub struct Watch {
    pub app: Arc<App>,
    pub chargers: Vec<Watched>,
    interval: Span,
}

pub struct Watched {
    pub name: String,
    /// Its place among the fleet's chargers.
    number: usize,
    seen: Mutex<Observed>,
    polled: watch::Sender<()>,
    poller: Once,
}

#[derive(Default)]
pub struct Observed {
    /// The last answer to `get_status`, and when it was asked for.
    pub status: Option<(ChargerStatus, Timestamp)>,
    /// Why the latest poll failed.
    pub error: Option<String>,
    /// The schedule from the last survey; `None` if that survey could not read it.
    pub schedule: Option<ScheduleListing>,
    outlook: Option<Outlook>,
    pub energy_wh: Option<u64>,
    /// The last day's power samples, one a minute.
    pub samples: VecDeque<Sample>,
    silent_polls: u32,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub at: Timestamp,
    pub house: Option<Watts>,
    pub car: Option<Watts>,
    pub limit: Option<Watts>,
}

impl Sample {
    pub fn of(status: Option<&ChargerStatus>, at: Timestamp) -> Self {
        match status {
            Some(ChargerStatus { power, limits, .. }) => Self {
                at,
                house: power.home,
                car: power.car,
                limit: limits.home_limit,
            },
            None => Self {
                at,
                house: None,
                car: None,
                limit: None,
            },
        }
    }
}

impl Watched {
    pub fn seen(&self) -> MutexGuard<'_, Observed> {
        self.seen.lock()
    }

    fn states(&self) -> Vec<ConnectorState> {
        self.seen()
            .status
            .iter()
            .flat_map(|(status, _)| &status.connectors)
            .map(|each| each.state)
            .collect()
    }
}

impl Watch {
    pub fn new(app: Arc<App>, interval: Span) -> Arc<Self> {
        let watched = |(number, name)| Watched {
            name,
            number,
            seen: Mutex::default(),
            polled: watch::Sender::new(()),
            poller: Once::new(),
        };
        Arc::new(Self {
            chargers: app
                .charger_names()
                .into_iter()
                .enumerate()
                .map(watched)
                .collect(),
            app,
            interval,
        })
    }

    /// Subscribes to a charger's polls. The charger is polled for as long as any receiver exists,
    /// and each receiver is woken after every poll.
    pub fn listen(self: &Arc<Self>, charger: &Watched) -> watch::Receiver<()> {
        let receiver = charger.polled.subscribe();
        charger.poller.call_once(|| {
            let (watch, name) = (self.clone(), charger.name.clone());
            let poll = move || {
                watch
                    .chargers
                    .iter()
                    .filter(|each| each.name == name)
                    .for_each(|each| watch.run(each))
            };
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
            let standing = Some((self.app.controls.gate.generation(), charger.states()));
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
    pub fn live<'a>(&self, seen: &'a Observed) -> Option<&'a ChargerStatus> {
        let is_recent =
            |at: Timestamp| self.app.now().distance(at) <= self.interval.times(3).max(GRACE);
        seen.status
            .as_ref()
            .filter(|(_, at)| seen.error.is_none() && is_recent(*at))
            .map(|(status, _)| status)
    }

    /// The forecast for each connector, from the settings that the last survey read.
    pub fn outlook(&self, seen: &Observed) -> Vec<ConnectorOutlook> {
        let household = self.app.toolbox.targets.fleet.household();
        seen.outlook
            .as_ref()
            .map_or(Vec::new(), |outlook| outlook.now(household))
    }

    /// The charger's latest status as JSON, for an agent. A stale status goes under `lastReading`,
    /// so that it cannot be mistaken for a live one.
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
            let age = self.app.now().distance(at).whole_seconds();
            let mut reading = members(json!({"at": self.app.zone.rfc3339(at), "ageSeconds": age}));
            reading.extend(members(json!(status)));
            reading
        });
        let mut reading =
            members(json!({"charger": charger.name, "live": self.live(&seen).is_some()}));
        reading.extend(match last {
            Some(last) if self.live(&seen).is_some() => last,
            last => {
                members(json!({"error": seen.error.as_deref().unwrap_or("No recent reading."), "lastReading": last}))
            }
        });
        reading.into()
    }

    /// Runs `read` on the charger at the given priority. `None` if the fleet has no such charger.
    fn read<T>(
        &self,
        charger: &Watched,
        rank: Rank,
        read: impl for<'r> FnOnce(&Reader<'r>, &'r Charger) -> T,
    ) -> Option<T> {
        let fleet = &*self.app.toolbox.targets.fleet;
        if rank == Rank::Poller {
            // Give way to writes by waiting for the chargers' lock, since this process's queue does
            // not see another process's writes.
            self.app
                .controls
                .gate
                .wait_for_writes(fleet, Deadline::after(PATIENCE));
        }
        self.app
            .read_chargers(&Client::claiming("watch"), rank, |reader| {
                Some(read(reader, reader.chargers().get(charger.number)?))
            })
    }

    /// Reads the charger's status once, and returns whether it answered.
    pub fn poll(&self, charger: &Watched) -> bool {
        self.poll_as(charger, Rank::Poller)
    }

    fn poll_as(&self, charger: &Watched, rank: Rank) -> bool {
        let at = self.app.now();
        let Some(read) = self.read(charger, rank, |reader, charger| {
            reader.status(charger, None)
        }) else {
            return false;
        };
        let is_answering = read.is_ok();
        let news = charger.seen().take(read, at);
        for text in news {
            let text = format!("{}: {text}", charger.name);
            warn(&text);
            // Tell the owner of a fault even if the log cannot be read for a receipt.
            let head = self
                .app
                .controls
                .read_log(|view| view.head())
                .ok()
                .flatten()
                .flatten();
            self.app.controls.notify_or_warn(&[Notice::new(
                Topic::Fault,
                text,
                &head.unwrap_or_default(),
            )]);
        }
        is_answering
    }

    /// Reads the charger's settings, which records any outside change, and its history, which saves
    /// new rows in the ledger.
    pub fn survey(&self, charger: &Watched) {
        let schedule = self.read(charger, Rank::Poller, |reader, charger| {
            reader.schedule(charger, None).ok()
        });
        charger.seen().schedule = schedule.flatten();
        for part in [SurveyPart::Unit, SurveyPart::Solar, SurveyPart::Leds] {
            // A failure is ignored: the part is tried again at the next survey, and `poll` reports
            // a charger that does not answer.
            self.read(charger, Rank::Poller, |reader, charger| {
                drop(reader.survey(charger, part))
            });
        }
        let outlook = self.read(charger, Rank::Poller, |reader, charger| {
            reader.outlook(charger).ok()
        });
        charger.seen().outlook = outlook.flatten();
        let history = self
            .read(charger, Rank::Poller, |reader, charger| {
                reader.history(charger).ok()
            })
            .flatten();
        let whole = history.filter(|history| history.gap.is_none());
        charger.seen().energy_wh = whole.map(|history| {
            history
                .rows
                .iter()
                .map(|row| u64::from(row.energy_wh))
                .sum()
        });
    }
}

fn faults(status: &ChargerStatus) -> Vec<String> {
    status
        .connectors
        .iter()
        .filter_map(|each| Some(format!("{} on {}", each.fault()?, each.connector)))
        .collect()
}

impl Observed {
    /// Records the result of a poll. Returns the news for the owner: a fault that began or cleared,
    /// or a charger that stopped or resumed answering.
    fn take(&mut self, read: Result<ChargerStatus, ReadError>, at: Timestamp) -> Vec<String> {
        let sample = Sample::of(read.as_ref().ok(), at);
        self.samples
            .retain(|kept| kept.at <= at && at < kept.at + Span::DAY);
        if self
            .samples
            .back()
            .is_none_or(|last| last.at + Span::MINUTE <= at)
        {
            self.samples.push_back(sample);
        }
        let status = match read {
            Ok(status) => status,
            Err(error) => {
                (self.error, self.silent_polls) =
                    (Some(error.to_string()), self.silent_polls.saturating_add(1));
                if self.silent_polls == SILENT_POLLS_BEFORE_NOTICE {
                    return vec!["it has stopped answering, so it is not being watched.".into()];
                }
                return Vec::new();
            }
        };
        let (before, now) = (
            self.status
                .as_ref()
                .map(|(last, _)| faults(last))
                .unwrap_or_default(),
            faults(&status),
        );
        let began = now
            .iter()
            .filter(|fault| !before.contains(fault))
            .map(|fault| format!("it reports: {fault}."));
        let ended = before
            .iter()
            .filter(|fault| !now.contains(fault))
            .map(|fault| format!("it has cleared: {fault}."));
        let is_back = (self.silent_polls >= SILENT_POLLS_BEFORE_NOTICE)
            .then(|| "it is answering again.".into());
        let news = is_back.into_iter().chain(began).chain(ended).collect();
        (self.status, self.error, self.silent_polls) = (Some((status, at)), None, 0);
        news
    }
}
