//! An API's operations, each classed for the policy.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    Dialect, Review,
    openapi::{Catalogue, CatalogueEntry, Loaded},
};
use crate::{
    base::{
        error::SettingsError,
        route::{fits, have_same_shape},
    },
    model::Operation,
};

/// A catalogue, with what a policy needs to know of each operation.
pub struct Operations {
    pub catalogue: Catalogue,
    /// For each of the catalogue's entries: the operation, and whether it writes.
    pub judged: Vec<(Operation, bool)>,
    loaded: Mutex<HashMap<String, Arc<Loaded>>>,
}

impl Operations {
    /// Classes each operation as a read or a write. This is done at load time and not at import, so
    /// that a change to the dialect's lists needs no new import.
    pub fn new(catalogue: Catalogue, dialect: &dyn Dialect) -> Self {
        let judge = |entry: &CatalogueEntry| {
            let review = if entry.method == "GET" {
                Review::Read
            } else {
                dialect.review(entry)
            };
            let mut routes = vec![format!("{} {}", entry.method, entry.path)];
            if entry.written_path != entry.path {
                routes.push(format!("{} {}", entry.method, entry.written_path));
            }
            let mut operation = Operation {
                tool: entry.name.clone(),
                routes,
                acts_as: Vec::new(),
                sensitive: review == Review::Sensitive,
            };
            if let Review::Destroys(path) = &review {
                operation.acts_as = as_delete(&catalogue, [&entry.path, path]);
            }
            (operation, review != Review::Read)
        };
        Self {
            judged: catalogue.entries.iter().map(judge).collect(),
            catalogue,
            loaded: Mutex::default(),
        }
    }

    pub fn load(&self, name: &str) -> Result<Arc<Loaded>, SettingsError> {
        let mut loaded = self.loaded.lock();
        if let Some(known) = loaded.get(name) {
            return Ok(known.clone());
        }
        let fresh = Arc::new(
            self.catalogue
                .load(name)
                .map_err(|error| format!("{name}: {error}"))?,
        );
        loaded.insert(name.into(), fresh.clone());
        Ok(fresh)
    }

    /// The operation with this method whose path differs from `template` at most in its parameters'
    /// names.
    pub(super) fn on_path(&self, method: &str, template: &str) -> Option<&CatalogueEntry> {
        self.catalogue
            .entries
            .iter()
            .find(|entry| entry.method == method && have_same_shape(&entry.path, template))
    }
}

/// The routes and names by which rules on DELETE find a write that destroys what is at `paths`.
pub(super) fn as_delete<'a>(
    catalogue: &Catalogue,
    paths: impl IntoIterator<Item = &'a String>,
) -> Vec<String> {
    let each = |path: &String| {
        let deletes = catalogue
            .entries
            .iter()
            .filter(|entry| entry.method == "DELETE" && fits(&entry.path, path));
        deletes
            .flat_map(|entry| [entry.name.clone(), format!("DELETE {}", entry.path)])
            .chain([format!("DELETE {path}")])
            .collect::<Vec<_>>()
    };
    paths
        .into_iter()
        .flat_map(each)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}
