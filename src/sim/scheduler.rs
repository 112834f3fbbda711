//! The simulated charger's tasks: how it stores them, shows them and runs them.

use serde_json::{Value, json};
use time::{Date, OffsetDateTime};

use super::{Firmware, SimConnector, State};
use crate::base::calendar::{TimeOfDay, Timestamp};

const DAY: u64 = 1440;

fn number(value: &Value, pointer: &str) -> u64 {
    // `Value::pointer` copies each name, which would be most of the time that a simulated week takes.
    let written = (pointer.split('/').skip(1))
        .try_fold(value, |value, name| value.get(name))
        .and_then(|field| field.as_f64().or_else(|| field.as_str()?.parse().ok()));
    written.unwrap_or(0.0) as u64
}

fn masks(task: &Value) -> [u64; 3] {
    ["/initTime/weekday", "/initTime/day", "/initTime/month"].map(|mask| number(task, mask))
}

fn slots(task: &Value) -> impl Iterator<Item = &Value> {
    task.get("initTime")
        .and_then(|times| times.get("timeList")?.as_array())
        .into_iter()
        .flatten()
}

fn is_due(task: &Value, date: Date) -> bool {
    let bits = [
        date.weekday().number_days_from_sunday(),
        date.day() - 1,
        u8::from(date.month()) - 1,
    ];
    masks(task)
        .into_iter()
        .zip(bits)
        .all(|(mask, bit)| mask == 0 || mask >> bit & 1 == 1)
}

impl State {
    pub(super) fn scheduler(&self, connector: &SimConnector) -> Value {
        let tasks: Value = connector
            .tasks
            .iter()
            .map(|task| self.as_shown(task.clone()))
            .collect();
        json!({"tasks": tasks, "defaultState": connector.default_state})
    }

    fn as_shown(&self, mut task: Value) -> Value {
        let today = self
            .zone
            .local(Timestamp::from_seconds(self.localtime()))
            .date();
        let is_due = is_due(&task, today);
        let slots = task
            .pointer_mut("/initTime/timeList")
            .and_then(Value::as_array_mut);
        for slot in slots.into_iter().flatten() {
            let (start, minutes) = (
                number(slot, "/hourMin") % DAY,
                number(slot, "/duration") % (2 * DAY),
            );
            let opens = self
                .zone
                .instants(today, TimeOfDay::wrapping(start as u16))
                .first()
                .copied();
            let (opens, closes) = match opens {
                Some(opens) if is_due => (opens.seconds(), opens.seconds() + minutes as i64 * 60),
                _ => (0, 0),
            };
            fill_in(slot, &[("maxPower", 0)]);
            if self.firmware == Firmware::V7_7_34 {
                fill_in(
                    slot,
                    &[
                        ("phases", 0),
                        ("_initLocaltime", opens),
                        ("_endLocaltime", closes),
                    ],
                );
            }
        }
        if self.firmware == Firmware::V7_7_34 {
            fill_in(
                &mut task,
                &[
                    ("type", 0),
                    ("maxPower", -1),
                    ("solarPriority", 0),
                    ("minCurrent", 0),
                ],
            );
            fill_in(
                &mut task,
                &[("validFrom", 0), ("validTo", 0), ("chargeRelated", 0)],
            );
        }
        task
    }
}

fn fill_in(value: &mut Value, fields: &[(&str, i64)]) {
    if let Some(members) = value.as_object_mut() {
        for (name, number) in fields {
            members.entry(*name).or_insert(json!(number));
        }
    }
}

impl SimConnector {
    pub(super) fn set_default_state(&mut self, state: Option<u64>) -> Value {
        match state {
            Some(state) if !self.tasks.is_empty() => {
                self.default_state = state;
                json!({"name": self.name, "data": {"cfg": {"defaultState": state}}})
            }
            _ => {
                json!({"name": self.name, "data": {"error": true, "msg": "no tasks to set a default state for"}})
            }
        }
    }

    /// A POST to a taken id silently replaces that task, and `active` is stored as a number.
    pub(super) fn change_tasks(&mut self, method: &str, tasks: &[Value]) {
        for mut task in tasks.iter().cloned() {
            let key = |task: &Value| (number(task, "/id"), number(task, "/type"));
            self.tasks.retain(|stored| key(stored) != key(&task));
            if let Some(active) = task.get_mut("active") {
                *active = u8::from(*active == true || *active == 1).into();
            }
            if method != "DELETE" {
                self.tasks.push(task);
            }
        }
    }

    /// Stores a night as the vendor's app does: one task until 23:59, and one from midnight on the
    /// days after.
    pub fn add_night_in_app(&mut self, weekdays: u64, start: TimeOfDay, end: TimeOfDay) {
        let next_days = (weekdays << 1 | weekdays >> 6) & 0x7f;
        let start = u64::from(start.minutes());
        for (weekday, start, minutes) in [
            (weekdays, start, DAY - 1 - start),
            (next_days, 0, end.minutes().into()),
        ] {
            let id = self
                .tasks
                .iter()
                .map(|task| number(task, "/id"))
                .max()
                .unwrap_or(0)
                + 1;
            let times = json!({"day": 0, "month": 0, "weekday": weekday, "timeList": [{"hourMin": start, "duration": minutes}]});
            self.tasks.push(json!({"id": id, "user": "", "group": 0, "priority": 1, "initTime": times, "active": 1}));
        }
    }

    /// How long it is until the time of day at which any task starts or ends.
    pub(super) fn seconds_to_next_edge(&self, local: OffsetDateTime) -> Option<i64> {
        let now = (local.time() - time::Time::MIDNIGHT).whole_seconds();
        let edges = self.tasks.iter().flat_map(slots).flat_map(|slot| {
            let start = number(slot, "/hourMin");
            [start, start.saturating_add(number(slot, "/duration"))]
        });
        edges
            .map(|minute| ((minute % DAY) as i64 * 60 - now - 1).rem_euclid(86_400) + 1)
            .min()
    }

    /// The most that the schedule lets the car have; `None` outside its windows.
    /// One active task blocks every other hour, and only an every-day task runs past midnight.
    pub(super) fn cap_at(&self, local: OffsetDateTime) -> Option<u64> {
        let is_window = |task: &&Value| number(task, "/active") == 1 && number(task, "/type") == 0;
        let mut active = self.tasks.iter().filter(is_window).peekable();
        if active.peek().is_none() {
            return Some(u64::MAX);
        }
        let minute = u64::from(local.hour()) * 60 + u64::from(local.minute());
        let mut caps = Vec::new();
        for task in active.filter(|task| is_due(task, local.date())) {
            for slot in slots(task) {
                let start = number(slot, "/hourMin");
                let hours = start..start.saturating_add(number(slot, "/duration"));
                if hours.contains(&minute)
                    || (masks(task) == [0; 3] && hours.contains(&(minute + DAY)))
                {
                    caps.push(
                        Some(number(slot, "/maxPower"))
                            .filter(|cap| *cap > 0)
                            .unwrap_or(u64::MAX),
                    );
                }
            }
        }
        caps.into_iter().min()
    }
}
