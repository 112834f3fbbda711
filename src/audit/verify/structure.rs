//! Checks the database's schema and indexes, because an altered index can hide a change that is
//! still in its table.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::Unsound;
use crate::{
    audit::{LogError, View, file::SCHEMA},
    base::text::quote,
};

/// Compares each partial index with its table, because SQLite's `integrity_check` does not count
/// the entries of partial indexes.
const PARTIAL_INDEXES_AGREE: &str = "SELECT (count(approver), count(expires), count(holds)) = (
    (SELECT count(*) FROM changes INDEXED BY changes_by_approver WHERE approver IS NOT NULL),
    (SELECT count(*) FROM changes INDEXED BY changes_waiting WHERE expires IS NOT NULL),
    (SELECT count(*) FROM changes INDEXED BY changes_open WHERE holds IS NOT NULL)
) FROM changes NOT INDEXED";

pub fn check(view: &View) -> Result<(), Unsound> {
    if let Some((name, _)) = definitions(view)?
        .symmetric_difference(&expected_definitions()?)
        .next()
    {
        return Err(Unsound::Structure(format!(
            "{} was added, removed or redefined",
            quote(name)
        )));
    }
    let found: String = view
        .value("PRAGMA integrity_check(1)", [])?
        .unwrap_or_default();
    if found != "ok" {
        return Err(Unsound::Structure(format!(
            "SQLite's own check says {}",
            quote(&found)
        )));
    }
    match view.value(PARTIAL_INDEXES_AGREE, [])? {
        Some(true) => Ok(()),
        _ => Err(Unsound::Structure(
            "an index of `changes` has entries that the table lacks".into(),
        )),
    }
}

fn expected_definitions() -> Result<BTreeSet<(String, String)>, LogError> {
    let connection = Connection::open_in_memory()?;
    connection.execute_batch(SCHEMA)?;
    definitions(&View::of(&connection))
}

/// Each schema object's name and SQL. Comments and layout are removed, since they may differ
/// between logs of one format.
fn definitions(view: &View) -> Result<BTreeSet<(String, String)>, LogError> {
    // `ANALYZE` adds tables of statistics, which change no answer.
    let sql = "SELECT name, ifnull(sql, '') FROM sqlite_schema WHERE NOT (type = 'table' AND name GLOB 'sqlite_stat[14]')";
    let rows: Vec<(String, String)> = view.rows(sql, [], |row| row.try_into())?;
    let bare = |sql: &str| {
        let code = sql.lines().filter_map(|line| line.split("--").next());
        code.flat_map(str::split_ascii_whitespace)
            .collect::<Vec<_>>()
            .join(" ")
    };
    Ok(rows
        .into_iter()
        .map(|(name, sql)| (name, bare(&sql)))
        .collect())
}
