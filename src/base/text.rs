//! Making text from agents, devices and files safe to show.

use std::fmt::Display;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

/// Characters that move a terminal's cursor, reorder what is shown, or hide text from a person.
fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// One line of at most `limit` characters, with nothing deceptive in it, and nothing that passes
/// for a receipt.
pub fn clean(text: &str, limit: usize) -> String {
    let spaced = text
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c });
    let mut kept = spaced
        .filter(|c| !is_deceptive(*c))
        .skip_while(|c| *c == ' ');
    let mut line: String = kept.by_ref().take(limit).collect();
    if kept.next().is_some() {
        line.push('…');
    }
    line.truncate(line.trim_end().len());
    // Break up anything shaped like a receipt. If a made-up receipt were echoed into a transcript,
    // checking an honest log against that transcript would report tampering.
    let colons: Vec<usize> = receipt_shapes(&line).map(|(colon, _)| colon).collect();
    colons
        .into_iter()
        .rev()
        .for_each(|colon| line.insert(colon + 1, ' '));
    line
}

/// Finds each receipt-shaped `SEQ:HASH` that stands alone in `text`, with the offset of its colon.
pub fn receipt_shapes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(':').filter_map(|(colon, _)| {
        let lead = text
            .get(..colon)?
            .trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = text
            .get(colon + 1..)?
            .bytes()
            .take_while(u8::is_ascii_hexdigit)
            .count();
        let shape = text.get(lead.len()..=colon + digits)?;
        (lead.len() < colon && digits == 64 && ends_between_words(lead)).then_some((colon, shape))
    })
}

/// Whether a receipt can start right after `text`. A letter before the digits rules that out
/// (`sha256:…`), unless it ends an escape in a JSON string (`\n41:…`, `\u001b[32m41:…`).
fn ends_between_words(text: &str) -> bool {
    let is_colour = |code: &str| {
        code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';')
            .ends_with('[')
    };
    !text.ends_with(|c: char| c.is_ascii_alphabetic())
        || ["\\n", "\\r", "\\t"]
            .iter()
            .any(|escape| text.ends_with(escape))
        || text.strip_suffix('m').is_some_and(is_colour)
}

/// Takes out what is deceptive, and keeps lines and tabs, which a document's text needs.
pub fn without_deception(text: &mut String) {
    if !text.bytes().all(|b| (b' '..=b'~').contains(&b)) {
        text.retain(|c| !is_deceptive(c) || matches!(c, '\n' | '\r' | '\t'));
    }
}

/// Prints a warning for the owner on stderr.
pub fn warn(text: &str) {
    use std::io::Write;
    drop(writeln!(
        std::io::stderr(),
        "interlock: {}",
        for_terminal(text)
    ));
}

/// Outside text as a short quotation, so that it cannot pass for our own words.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", clean(text, 80).replace('"', "'"))
}

/// Replaces each deceptive character with its JSON escape, but keeps line breaks and tabs.
pub fn for_terminal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_deceptive(c) && c != '\n' && c != '\t' {
            shown.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `; did you mean `x`?` when a known name is close to `typed`, and otherwise nothing.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed = clean(typed, 100).to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}

/// Whether two typed names, such as a charger's, are the same, ignoring letter case and how an
/// accent is encoded.
pub fn same_name(a: &str, b: &str) -> bool {
    let plain = |name: &str| {
        name.trim()
            .nfc()
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    a == b || plain(a) == plain(b)
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// A count with its noun in the right number, such as `1 change` or `2 changes`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Text that no spreadsheet will run as a formula, even one that splits the line at semicolons.
pub fn csv_cell(text: &str) -> String {
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let parts: Vec<String> = clean(text, 30_000)
        .split(';')
        .map(|part| {
            if is_formula(part) {
                format!("'{part}")
            } else {
                part.into()
            }
        })
        .collect();
    parts.join(";")
}

/// A CSV writer that starts with a byte-order mark, which Excel needs to recognise UTF-8.
pub fn csv_writer<W: std::io::Write>(mut out: W, separator: u8) -> std::io::Result<csv::Writer<W>> {
    out.write_all("\u{feff}".as_bytes())?;
    Ok(csv::WriterBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::CRLF)
        .from_writer(out))
}

/// A JSON value as text: a string without its quotes, and anything else as it is written.
pub fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}
