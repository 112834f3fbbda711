//! Lenient reading of one field of a reply, in every form in which a charger may write it.
//!
//! A field is either [`needed`], so that a bad value fails the whole reply, or [`optional`], so
//! that a bad value becomes `None`.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};

use crate::{
    base::units::{Amps, Watts},
    model::schema::describe,
};

/// Far above any supply that a wall charger is put on.
const MOST_WATTS: f64 = 10_000_000.0;

pub trait Decode: Sized {
    /// What a valid value is, to complete the error message "… is not …".
    const EXPECTED: &'static str;

    fn read(value: &Value) -> Option<Self>;
}

pub fn needed<'de, D: Deserializer<'de>, T: Decode>(deserializer: D) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    T::read(&value)
        .ok_or_else(|| D::Error::custom(format!("{} is not {}", describe(&value), T::EXPECTED)))
}

/// Reads a field as `None` if it is invalid. Use it with `#[serde(default)]`, so that the field may
/// also be missing.
pub fn optional<'de, D: Deserializer<'de>, T: Decode>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    Ok(serde_json::from_str(raw.get())
        .ok()
        .and_then(|value| T::read(&value)))
}

impl Decode for f64 {
    const EXPECTED: &'static str = "a number";

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => text
                .trim()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite()),
            other => other.as_f64(),
        }
    }
}

/// For a code, an id or a mask. `3.0` is read as 3, and a fraction is refused.
impl Decode for i64 {
    const EXPECTED: &'static str = "a whole number";

    fn read(value: &Value) -> Option<Self> {
        f64::read(value)
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            .map(|number| number as i64)
    }
}

impl Decode for u32 {
    const EXPECTED: &'static str = "a whole number, 0 or more";

    fn read(value: &Value) -> Option<Self> {
        i64::read(value)?.try_into().ok()
    }
}

impl Decode for u8 {
    const EXPECTED: &'static str = "a number from 0 to 255";

    fn read(value: &Value) -> Option<Self> {
        measure(value, u8::MAX.into())?.try_into().ok()
    }
}

/// The firmware writes a switch as `true` in one place and as `1` in another.
impl Decode for bool {
    const EXPECTED: &'static str = "true, false, 1 or 0";

    fn read(value: &Value) -> Option<Self> {
        match (value, i64::read(value)) {
            (Value::Bool(switch), _) => Some(*switch),
            (_, Some(number @ (0 | 1))) => Some(number == 1),
            (Value::String(text), _) => text.trim().to_lowercase().parse().ok(),
            _ => None,
        }
    }
}

impl Decode for String {
    const EXPECTED: &'static str = "text";

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }
}

impl<T: Decode> Decode for Vec<T> {
    const EXPECTED: &'static str = "a list";

    fn read(value: &Value) -> Option<Self> {
        value.as_array()?.iter().map(T::read).collect()
    }
}

impl Decode for Value {
    const EXPECTED: &'static str = "JSON";

    fn read(value: &Value) -> Option<Self> {
        Some(value.clone())
    }
}

/// A quantity from 0 to `most`, to the nearest whole unit.
pub fn measure(value: &Value, most: f64) -> Option<u32> {
    f64::read(value)
        .filter(|number| (0.0..=most).contains(number))
        .map(|number| number.round() as u32)
}

impl Decode for Watts {
    const EXPECTED: &'static str = "a power in watts";

    fn read(value: &Value) -> Option<Self> {
        measure(value, MOST_WATTS).map(Self)
    }
}

impl Decode for Amps {
    const EXPECTED: &'static str = "a current in amps";

    fn read(value: &Value) -> Option<Self> {
        measure(value, 1000.0).map(Self)
    }
}

/// A bound on power that need not be set. The firmware writes "not set" as 0 in one place and -1 in
/// another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bound(pub Option<Watts>);

impl Decode for Bound {
    const EXPECTED: &'static str = "a power in watts, or 0 or -1 for none";

    fn read(value: &Value) -> Option<Self> {
        if value.is_null() {
            return Some(Self(None));
        }
        // A huge value also means "not set", because firmware that prints -1 as unsigned gives the
        // largest 32-bit number.
        let watts = f64::read(value)?;
        Some(Self(
            (watts > 0.0 && watts <= MOST_WATTS).then(|| Watts(watts.round() as u32)),
        ))
    }
}
