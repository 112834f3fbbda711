//! The log, for reading. Nothing here can write to it.

pub use crate::audit::{
    Archive, Attempt, CSV_COLUMNS, ChangeRow, Entry, Event, Filter, LogError, Standing, Story,
    View, csv_record,
    verify::{Depth, Sound, Unsound, verify},
    write_jsonl,
};
