//! Finding the receipts in what `--checkpoint` names.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;

use crate::{
    base::{
        terminal::Failure,
        text::{clean, quote, receipt_shapes},
    },
    model::Receipt,
};

/// Each receipt, with the file and line where it was first found. The place is `None` for a receipt
/// that was given on the command line.
pub type Checkpoints = BTreeMap<Receipt, Option<String>>;

pub fn read(given: &[String]) -> Result<Checkpoints, Failure> {
    let mut checkpoints = Checkpoints::new();
    for checkpoint in given {
        match checkpoint.parse() {
            Ok(receipt) => drop(checkpoints.insert(receipt, None)),
            Err(form) => read_file(checkpoint, form, &mut checkpoints)?,
        }
    }
    Ok(checkpoints)
}

fn read_file(name: &str, form: &str, checkpoints: &mut Checkpoints) -> Result<(), Failure> {
    let bytes = fs::read(name).map_err(|error| {
        Failure::Settings(format!(
            "{} is neither a receipt ({form}) nor a file that can be read ({error})",
            quote(name)
        ))
    })?;
    let mut has_any = false;
    for (number, line) in (1_u64..).zip(String::from_utf8_lossy(&bytes).lines()) {
        for receipt in receipts_in(line) {
            has_any = true;
            checkpoints
                .entry(receipt)
                .or_insert_with(|| Some(format!("line {number} of {}", clean(name, 300))));
        }
    }
    has_any.then_some(()).ok_or_else(|| {
        Failure::Settings(format!(
            "{} holds no receipt, so it would prove nothing. It must be UTF-8 text with SEQ:HASH in it",
            quote(name)
        ))
    })
}

/// The receipts on one line. In a JSON object with a `receipt` field, only that field counts, since
/// the others may hold an agent's words; text before the object, such as a log collector's prefix,
/// is searched too.
fn receipts_in(line: &str) -> Vec<Receipt> {
    #[derive(Deserialize)]
    struct Object {
        receipt: Receipt,
    }
    let plain = without_colours(line);
    let (lead, object) = plain.split_at(plain.find('{').unwrap_or(plain.len()));
    let field = serde_json::from_str(object)
        .ok()
        .map(|Object { receipt }| receipt);
    let text = if field.is_some() { lead } else { &plain };
    receipt_shapes(text)
        .filter_map(|(_, shape)| shape.parse().ok())
        .chain(field)
        .collect()
}

/// Removes terminal escape sequences, which a highlighter can put in the middle of a receipt.
fn without_colours(line: &str) -> String {
    let mut parts = line.split('\u{1b}');
    let first = parts.next();
    let rest = parts.map(|part| {
        let mut after = match part.strip_prefix('[') {
            Some(sequence) => sequence
                .trim_start_matches(|c| matches!(c, ' '..='?'))
                .chars(),
            None => part.trim_start_matches(|c| matches!(c, ' '..='/')).chars(),
        };
        after.next();
        after.as_str()
    });
    first.into_iter().chain(rest).collect()
}
