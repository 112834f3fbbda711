//! Compiled operations on disk, so that start-up reads a list of names and parses nothing.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, params};
use serde_json::Value;

use super::{Compiled, Conventions, Endpoint, listed_view, naming, search};
use crate::{base::home, model::Args, targets::api::Meta};

const FORMAT: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE about (kind TEXT NOT NULL, stamp TEXT NOT NULL);
    CREATE TABLE documents (id INTEGER PRIMARY KEY, compiled TEXT NOT NULL);
    CREATE TABLE definitions (document INTEGER, name TEXT, schema TEXT NOT NULL, PRIMARY KEY (document, name));
    CREATE TABLE names (name TEXT PRIMARY KEY, service TEXT, method TEXT, path TEXT, written_path TEXT) WITHOUT ROWID;
    CREATE TABLE details (name TEXT PRIMARY KEY, document INTEGER, title TEXT, description TEXT, words TEXT, listed TEXT, endpoint TEXT);
    PRAGMA user_version = 1;";

#[derive(Debug, thiserror::Error)]
#[error(
    "its catalogue cannot be used ({0}); delete it from the `catalogues` folder, and import the documents again"
)]
pub struct CatalogueError(String);

macro_rules! caused_by {
    ($($error:ty),*) => {$(
        impl From<$error> for CatalogueError {
            fn from(error: $error) -> Self {
                Self(error.to_string())
            }
        }
    )*};
}

caused_by!(rusqlite::Error, serde_json::Error, std::io::Error);

#[derive(Clone, Debug)]
pub struct CatalogueEntry {
    pub name: String,
    pub service: String,
    pub method: String,
    pub path: String,
    pub written_path: String,
}

/// An operation, with all that its schemas refer to.
pub struct Loaded {
    pub endpoint: Endpoint,
    pub schema: Args,
    pub definitions: Args,
}

pub struct Catalogue {
    connection: Mutex<Connection>,
    /// Which product's conventions made it.
    pub kind: String,
    /// An opaque value by which the code that built the catalogue can tell whether it is up to
    /// date.
    pub stamp: String,
    /// In order of name.
    pub entries: Vec<CatalogueEntry>,
}

/// What an import changed.
#[derive(Debug, Default)]
pub struct Import {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub renamed: Vec<(String, String)>,
}

impl Catalogue {
    pub fn open(path: &Path) -> Result<Option<Self>, CatalogueError> {
        let open = || {
            Self::read(Connection::open_with_flags(
                path,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?)
        };
        path.exists().then(open).transpose()
    }

    fn read(connection: Connection) -> Result<Self, CatalogueError> {
        // Each row is read about once, so a cache would only hold memory.
        connection.execute_batch("PRAGMA cache_size = -64")?;
        if connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? != FORMAT {
            return Err(CatalogueError(
                "another version of Interlock made it".into(),
            ));
        }
        let (kind, stamp) =
            connection.query_row("SELECT kind, stamp FROM about", [], |row| row.try_into())?;
        let entry = |row: &rusqlite::Row| {
            Ok(CatalogueEntry {
                name: row.get(0)?,
                service: row.get(1)?,
                method: row.get(2)?,
                path: row.get(3)?,
                written_path: row.get(4)?,
            })
        };
        let entries = connection
            .prepare("SELECT * FROM names ORDER BY name")?
            .query_map([], entry)?
            .collect::<Result<_, _>>()?;
        Ok(Self {
            connection: Mutex::new(connection),
            kind,
            stamp,
            entries,
        })
    }

    /// Builds a catalogue in memory from the old documents and the new. A new document replaces
    /// each old one with which it has an operation in common.
    pub fn build(
        kind: &str,
        stamp: &str,
        old: Option<&Self>,
        mut new: Vec<Compiled>,
        conventions: &dyn Conventions,
    ) -> Result<Self, CatalogueError> {
        new.iter_mut()
            .for_each(|document| conventions.amend(document));
        let routes: HashSet<String> = new
            .iter()
            .flat_map(|document| &document.endpoints)
            .map(Endpoint::route)
            .collect();
        let mut documents = old.map(Self::documents).transpose()?.unwrap_or_default();
        documents.retain(|document| {
            !document
                .endpoints
                .iter()
                .any(|endpoint| routes.contains(&endpoint.route()))
        });
        documents.extend(new);
        documents
            .sort_by_cached_key(|document| (conventions.rank(document), document.title.clone()));

        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        connection.execute_batch("BEGIN")?;
        connection.execute("INSERT INTO about VALUES (?, ?)", [kind, stamp])?;
        let (mut seen, mut taken) = (HashSet::new(), HashSet::new());
        for (id, document) in (0_i64..).zip(&documents) {
            connection.execute(
                "INSERT INTO documents VALUES (?, ?)",
                params![id, serde_json::to_string(document)?],
            )?;
            for (name, schema) in &document.definitions {
                connection
                    .prepare_cached("INSERT INTO definitions VALUES (?, ?, ?)")?
                    .execute(params![id, name, schema.to_string()])?;
            }
            for endpoint in document
                .endpoints
                .iter()
                .filter(|endpoint| seen.insert(endpoint.route()))
            {
                let service = conventions.service(endpoint);
                taken.extend(Meta::ALL.map(|meta| meta.name(&service)));
                let name = naming::claim(&service, endpoint, &mut taken);
                insert(
                    &connection,
                    &name,
                    &service,
                    id,
                    endpoint,
                    &document.definitions,
                )?;
            }
        }
        connection.execute_batch("COMMIT")?;
        Self::read(connection)
    }

    /// Replaces the file at `path` atomically. A running server that has the old file open goes on
    /// using the old one.
    pub fn save(&self, path: &Path) -> Result<(), CatalogueError> {
        let draft = home::draft_for(path)?;
        self.connection
            .lock()
            .backup(rusqlite::MAIN_DB, draft.path(), None::<fn(_)>)?;
        Ok(home::put_in_place(draft, path)?)
    }

    pub fn changes_since(&self, old: Option<&Self>) -> Import {
        let by_route = |entries: &[CatalogueEntry]| -> BTreeMap<String, String> {
            entries
                .iter()
                .map(|entry| {
                    (
                        format!("{} {}", entry.method, entry.path),
                        entry.name.clone(),
                    )
                })
                .collect()
        };
        let (mut import, mut before) = (
            Import::default(),
            by_route(old.map_or(&[], |old| &old.entries)),
        );
        for (route, name) in by_route(&self.entries) {
            match before.remove(&route) {
                None => import.added.push(name),
                Some(was) if was != name => import.renamed.push((was, name)),
                Some(_) => {}
            }
        }
        Import {
            removed: before.into_values().collect(),
            ..import
        }
    }

    fn documents(&self) -> Result<Vec<Compiled>, CatalogueError> {
        let connection = self.connection.lock();
        let texts: Vec<String> = connection
            .prepare("SELECT compiled FROM documents")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        texts
            .iter()
            .map(|text| Ok(serde_json::from_str(text)?))
            .collect()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.entries
            .binary_search_by(|entry| entry.name.as_str().cmp(name))
            .ok()
    }

    pub fn load(&self, name: &str) -> Result<Loaded, CatalogueError> {
        let connection = self.connection.lock();
        let (document, text): (i64, String) = connection
            .prepare_cached("SELECT document, endpoint FROM details WHERE name = ?")?
            .query_row([name], |row| row.try_into())?;
        let endpoint: Endpoint = serde_json::from_str(&text)?;
        let (schema, mut definitions, mut wanted) = (endpoint.schema(), Args::new(), Vec::new());
        schema
            .values()
            .for_each(|value| references(value, &mut wanted));
        let mut lookup = connection
            .prepare_cached("SELECT schema FROM definitions WHERE document = ? AND name = ?")?;
        while let Some(name) = wanted.pop() {
            if !definitions.contains_key(&name) {
                let definition: Value = serde_json::from_str(
                    &lookup.query_row(params![document, name], |row| row.get::<_, String>(0))?,
                )?;
                references(&definition, &mut wanted);
                definitions.insert(name, definition);
            }
        }
        Ok(Loaded {
            endpoint,
            schema,
            definitions,
        })
    }

    /// The title, the description and the schema that go into a tool list.
    pub fn listing(&self, name: &str) -> Result<(String, String, Args), CatalogueError> {
        let sql = "SELECT title, description, listed FROM details WHERE name = ?";
        let (title, description, listed): (String, String, String) = self
            .connection
            .lock()
            .prepare_cached(sql)?
            .query_row([name], |row| row.try_into())?;
        Ok((title, description, serde_json::from_str(&listed)?))
    }

    /// Each operation's title and search words, by name.
    pub fn words(&self) -> Result<HashMap<String, (String, String)>, CatalogueError> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare("SELECT name, title, words FROM details")?;
        Ok(statement
            .query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
            .collect::<Result<_, _>>()?)
    }
}

fn insert(
    connection: &Connection,
    name: &str,
    service: &str,
    document: i64,
    endpoint: &Endpoint,
    definitions: &Args,
) -> Result<(), CatalogueError> {
    connection
        .prepare_cached("INSERT INTO names VALUES (?, ?, ?, ?, ?)")?
        .execute([
            name,
            service,
            &endpoint.method,
            &endpoint.path,
            &endpoint.written_path,
        ])?;
    let title = if endpoint.summary.is_empty() {
        endpoint.route()
    } else {
        crate::base::text::clean(&endpoint.summary, 80)
    };
    let listed = serde_json::to_string(&listed_view(&endpoint.schema(), definitions))?;
    let row = params![
        name,
        document,
        title,
        endpoint.describe(),
        search::words(name, endpoint),
        listed,
        serde_json::to_string(endpoint)?
    ];
    connection
        .prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?, ?, ?, ?)")?
        .execute(row)?;
    Ok(())
}

fn references(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            into.extend(
                members
                    .get("$ref")
                    .and_then(Value::as_str)
                    .map(String::from),
            );
            members.values().for_each(|member| references(member, into));
        }
        Value::Array(items) => items.iter().for_each(|item| references(item, into)),
        _ => {}
    }
}
