//! A scheduler task as a Viaris writes it. Plans and undo data in the log hold tasks in this form
//! too.

use serde::Deserialize;
use serde_json::{Value, json};

use super::field::{Bound, Decode, measure, needed, optional};
use crate::{
    base::{
        calendar::{MINUTES_PER_DAY, TimeOfDay, Timestamp},
        error::InputError,
    },
    model::members,
    targets::charging::{
        schedule::{Days, LAST_MINUTE, Slot, Task},
        zone::Occurrence,
    },
};

#[derive(Deserialize)]
struct WireTask {
    #[serde(deserialize_with = "needed")]
    id: u32,
    #[serde(deserialize_with = "needed")]
    active: bool,
    #[serde(default, deserialize_with = "needed", rename = "type")]
    kind: u32,
}

/// When a task lets the car charge, and with how much.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireHours {
    init_time: WireTimes,
    #[serde(default, deserialize_with = "needed")]
    max_power: Bound,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireTimes {
    #[serde(deserialize_with = "needed")]
    day: Mask<31>,
    #[serde(deserialize_with = "needed")]
    month: Mask<12>,
    #[serde(deserialize_with = "needed")]
    weekday: Mask<7>,
    time_list: Vec<WireSlot>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSlot {
    #[serde(deserialize_with = "needed")]
    hour_min: TimeOfDay,
    #[serde(deserialize_with = "needed")]
    duration: Minutes,
    #[serde(default, deserialize_with = "needed")]
    max_power: Bound,
    #[serde(default, deserialize_with = "optional", rename = "_initLocaltime")]
    opens_at: Option<Timestamp>,
}

/// A bit mask of `BITS` days or months. A mask with every bit set, or -1, is stored as 0, which
/// means any.
#[derive(Default)]
struct Mask<const BITS: u32>(u32);

impl<const BITS: u32> Decode for Mask<BITS> {
    const EXPECTED: &'static str = "a mask of days or months";

    fn read(value: &Value) -> Option<Self> {
        let (written, all) = (i64::read(value)?, (1_i64 << BITS) - 1);
        let names_nothing = written != 0 && written & all == 0;
        if names_nothing {
            None
        } else {
            u32::try_from((written & all) % all).ok().map(Self)
        }
    }
}

impl Decode for TimeOfDay {
    const EXPECTED: &'static str = "a minute of the day, from 0 to 1439";

    fn read(value: &Value) -> Option<Self> {
        measure(value, LAST_MINUTE.into()).map(|minute| Self::wrapping(minute as u16))
    }
}

struct Minutes(u16);

impl Decode for Minutes {
    const EXPECTED: &'static str = "a number of minutes";

    fn read(value: &Value) -> Option<Self> {
        measure(value, u32::MAX.into())
            .map(|minutes| Self(minutes.min(MINUTES_PER_DAY.into()) as u16))
    }
}

/// Whether the value of a card or period field really restricts the task. An unclear value counts
/// as restricting, so that the task is left out of the sure charge.
fn is_condition(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        // A card's number, such as 0E123456, is text even where it could be read as a number.
        Value::String(text) => !["", "0", "-1"].contains(&text.trim()),
        _ => f64::read(value).is_none_or(|number| number > 0.0),
    }
}

impl TryFrom<Value> for Task {
    type Error = InputError;

    fn try_from(mut whole: Value) -> Result<Self, InputError> {
        let WireTask { id, active, kind } =
            serde_path_to_error::deserialize(&whole).map_err(|error| error.to_string())?;
        let WireHours {
            init_time,
            max_power,
        } = match serde_path_to_error::deserialize(&whole) {
            Ok(hours) => hours,
            Err(error) if active && kind == 0 => return Err(format!("task {id}: {error}").into()),
            // An inactive task, or one that is not a window, allows no charging, so its hours may
            // be unreadable.
            Err(_) => WireHours::default(),
        };
        let slots = init_time
            .time_list
            .iter()
            .filter(|slot| slot.duration.0 > 0);
        let occurrences = slots.clone().filter_map(|slot| {
            // A window opens on a whole minute, so anything else stands for "not due".
            let at = slot
                .opens_at
                .filter(|at| at.seconds() > 0 && at.seconds() % 60 == 0)?;
            Some(Occurrence {
                start: slot.hour_min,
                at,
            })
        });
        let slot = |slot: &WireSlot| Slot {
            start: slot.hour_min,
            minutes: slot.duration.0,
            cap: slot.max_power.0.into_iter().chain(max_power.0).min(),
        };
        let conditions = ["user", "group", "validFrom", "validTo"];
        let is_conditional = conditions
            .into_iter()
            .filter_map(|field| whole.get(field))
            .any(is_condition);
        let days = Days {
            weekdays: init_time.weekday.0 as u8,
            days: init_time.day.0,
            months: init_time.month.0 as u16,
        };
        forget_computed_fields(&mut whole);
        if let Some(fields) = whole.as_object_mut() {
            fields.insert("active".into(), active.into());
        }
        let (slots, occurrences) = (slots.map(slot).collect(), occurrences.collect());
        Ok(Self {
            id,
            active,
            is_window: kind == 0,
            days,
            slots,
            is_conditional,
            occurrences,
            as_read: Some(whole),
        })
    }
}

impl From<Task> for Value {
    fn from(task: Task) -> Self {
        if let Some(as_read) = task.as_read {
            return as_read;
        }
        let slot = |slot: &Slot| {
            let mut times =
                members(json!({"hourMin": slot.start.minutes(), "duration": slot.minutes}));
            times.extend(slot.cap.map(|cap| ("maxPower".into(), json!(cap))));
            times
        };
        let Days {
            weekdays,
            days,
            months,
        } = task.days;
        let init_time = json!({"day": days, "month": months, "weekday": weekdays, "timeList": Vec::from_iter(task.slots.iter().map(slot))});
        json!({"id": task.id, "active": task.active, "user": "", "group": 0, "priority": 1, "initTime": init_time})
    }
}

/// Removes the fields that start with `_`, such as `_initLocaltime`. The charger computes them, so
/// they must not be sent back.
fn forget_computed_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !name.starts_with('_'));
            fields.values_mut().for_each(forget_computed_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(forget_computed_fields),
        _ => {}
    }
}
