//! Instants, lengths of time, times of day and zones.

mod clock;
mod day;
mod instant;
mod typed;
mod zone;

pub use clock::{Clock, Deadline, SystemClock};
pub use day::{MINUTES_PER_DAY, TimeOfDay, WEEKDAYS, Window};
pub use instant::{Span, Timestamp};
pub use typed::{Edge, parse_coming, parse_date, parse_when};
pub use zone::Zone;

/// Gives a type that has `Display` and `FromStr` the same spelling in JSON and TOML.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
