//! The log: one append-only, hash-chained table of events, and working tables that follow from it.

mod archive;
mod event;
mod export;
mod flood;
mod narrate;
mod project;
mod query;
mod stand_in;
mod store;
mod story;
mod tokens;
pub mod verify;

pub use archive::{Archive, Row};
pub use event::*;
pub use export::{CSV_COLUMNS, csv_record, write_jsonl};
pub use flood::Unsent;
pub use query::{ChangeRow, Filter, Standing, View};
pub use store::{Log, LogError, RECOVERY, Recorded, Tx};
pub use story::Story;
pub use tokens::TokenKind;
