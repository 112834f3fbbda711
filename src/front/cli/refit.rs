//! Changing a few values in the owner's TOML files, and nothing else in them.

use imara_diff::{Algorithm, Diff, InternedInput};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use crate::base::error::InputError;

pub struct Editable {
    document: DocumentMut,
    original: String,
}

impl Editable {
    pub fn new(text: &str) -> Result<Self, InputError> {
        Ok(Self {
            document: text
                .parse()
                .map_err(|error: toml_edit::TomlError| error.message().to_owned())?,
            original: text.into(),
        })
    }

    pub fn get(&self, path: &[&str]) -> Option<&Item> {
        path.iter()
            .try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    pub fn number(&self, path: &[&str]) -> Option<f64> {
        self.get(path).and_then(|item| {
            item.as_float()
                .or(item.as_integer().map(|whole| whole as f64))
        })
    }

    /// Sets the value at `path`, and creates any missing tables on the way.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let Some((key, tables)) = path.split_last() else {
            return;
        };
        let mut item = self.document.as_item_mut();
        for name in tables {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let empty = if item.is_table() {
                Item::Table(implicit)
            } else {
                InlineTable::new().into()
            };
            let Some(table) = item.as_table_like_mut() else {
                return;
            };
            item = table.entry(name).or_insert(empty);
        }
        if let Some(table) = item.as_table_like_mut() {
            put(table, key, value.into());
        }
    }

    /// Removes the value at `path`, if there is one.
    pub fn remove(&mut self, path: &[&str]) {
        let Some((key, tables)) = path.split_last() else {
            return;
        };
        let root = self.document.as_item_mut();
        let table = tables
            .iter()
            .try_fold(root, |item, name| item.as_table_like_mut()?.get_mut(name));
        if let Some(table) = table.and_then(Item::as_table_like_mut) {
            table.remove(key);
        }
    }

    /// Puts a comment above the table at `path`, in place of any that it has.
    pub fn describe(&mut self, path: &[&str], comment: &str) {
        let root = self.document.as_item_mut();
        let item = path
            .iter()
            .try_fold(root, |item, name| item.as_table_like_mut()?.get_mut(name));
        if let Some(table) = item.and_then(Item::as_table_mut) {
            table.decor_mut().set_prefix(format!("\n# {comment}\n"));
        }
    }

    pub fn set_number(&mut self, path: &[&str], number: f64) {
        if number.fract() == 0.0 {
            self.set(path, number as i64)
        } else {
            self.set(path, number)
        }
    }

    /// Turns `confirm = from` into `confirm = to` in every table, and in what the examples expect.
    pub fn change_confirmations(&mut self, from: &str, to: &str) {
        let change = |table: &mut dyn TableLike, key| {
            if table.get(key).and_then(Item::as_str) == Some(from) {
                put(table, key, to.into());
            }
        };
        let tools = self
            .document
            .get_mut("tools")
            .and_then(Item::as_table_like_mut);
        tools
            .into_iter()
            .flat_map(|tools| tools.iter_mut())
            .filter_map(|(_, table)| table.as_table_like_mut())
            .for_each(|table| change(table, "confirm"));
        let examples = self
            .document
            .get_mut("examples")
            .and_then(Item::as_array_of_tables_mut);
        examples
            .into_iter()
            .flat_map(|examples| examples.iter_mut())
            .for_each(|example| change(example, "expect"));
    }

    /// The edited text, with the line endings and byte-order mark that the file had.
    pub fn text(&self) -> String {
        let text = self.document.to_string().replace("\r\n", "\n");
        let text = if self.original.contains("\r\n") {
            text.replace('\n', "\r\n")
        } else {
            text
        };
        let mark = if self.original.starts_with('\u{feff}') {
            "\u{feff}"
        } else {
            ""
        };
        format!("{mark}{}", text.trim_start_matches('\u{feff}'))
    }
}

/// Sets a key's value, and keeps the comments before and after the old value.
fn put(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, value.into())),
    }
}

/// The lines that differ, under their tables' headings. A notification address is a secret, so it
/// is not shown.
pub fn difference(old: &str, new: &str) -> String {
    let input = InternedInput::new(old, new);
    let (mut shown, mut last_heading) = (Vec::new(), None);
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        for (sign, text, numbers) in [('-', old, hunk.before), ('+', new, hunk.after)] {
            let mut heading = "";
            for (line, number) in text.lines().map(str::trim).zip(0..numbers.end) {
                if line.starts_with('[') {
                    heading = line;
                } else if numbers.contains(&number) && !line.is_empty() {
                    if last_heading.replace(heading) != Some(heading) {
                        shown.push(format!("  {heading}"));
                    }
                    let has_url = line
                        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
                        .any(|word| word == "url");
                    shown.push(format!(
                        "{sign} {}",
                        if has_url { "url = (not shown)" } else { line }
                    ));
                }
            }
        }
    }
    shown.join("\n")
}
