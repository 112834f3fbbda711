//! The engine that turns Swagger 2.0 and OpenAPI 3 documents into operations. It contacts nothing.

mod catalogue;
mod compile;
mod document;
mod endpoint;
mod naming;
mod parameters;
mod schemas;
mod search;
mod template;
mod view;

pub use catalogue::{Catalogue, CatalogueEntry, Import, Loaded};
pub use compile::{Compiled, compile};
pub use document::{Document, MAX_DOCUMENT_BYTES, NotADocument};
pub use endpoint::{Body, Endpoint, Parameter, Place, Url};
pub use naming::snake_case;
pub use search::Index;
pub use view::{full_view, listed_view};

/// Where a page of a list has its items.
pub const ITEM_KEYS: [&str; 6] = [
    "content",
    "values",
    "results",
    "documentLinks",
    "items",
    "data",
];

/// What a product adds to the plain reading of its documents.
pub trait Conventions {
    /// The first part of an operation's name.
    fn service(&self, endpoint: &Endpoint) -> String;

    /// The document's place in the order of compiling. When two operations want one name, the
    /// earlier document's gets it.
    fn rank(&self, _document: &Compiled) -> usize {
        0
    }

    /// Adds what the document leaves out.
    fn amend(&self, _document: &mut Compiled) {}
}
