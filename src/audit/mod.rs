//! The log: one append-only, hash-chained table of events, and working tables that follow from it.

mod archive;
mod error;
mod event;
mod export;
mod file;
mod flood;
mod listing;
mod narrate;
mod project;
mod query;
mod stand_in;
mod store;
mod story;
mod tokens;
pub mod verify;

pub use archive::{Archive, Row};
pub use error::{LogError, RECOVERY};
pub use event::*;
pub use export::{CSV_COLUMNS, csv_record, write_jsonl};
pub use flood::Unsent;
pub use listing::{ChangeRow, Filter};
pub use query::{OpenChange, Standing, View};
pub use store::{Log, Tx};
pub use story::Story;
pub use tokens::TokenKind;
