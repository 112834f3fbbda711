//! Reading the owner's TOML files, with errors that point at a line.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
};

use serde::de::DeserializeOwned;

use super::{
    error::SettingsError,
    text::{clean, suggestion},
};

const MAX_BYTES: u64 = 256 * 1024;

/// Something wrong at one place in a file.
#[derive(Clone, Debug)]
pub struct Finding {
    pub at: Option<Range<usize>>,
    pub message: String,
}

impl Finding {
    pub fn new(at: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            at: Some(at),
            message: message.into(),
        }
    }

    /// Removes the offending value from serde's message, because a value in the settings can be an
    /// address or a secret.
    pub fn without_values(mut self) -> Self {
        if self.message.starts_with("invalid ")
            && let Some((_, expected)) = self.message.rsplit_once(", expected ")
        {
            self.message = format!("this has the wrong type or value; expected {expected}");
        }
        self
    }

    fn line(&self, source: &str) -> Option<usize> {
        Some(source.get(..self.at.as_ref()?.start)?.matches('\n').count() + 1)
    }

    /// `name, line 12: message`. It does not repeat the line, which may hold a secret.
    pub fn locate(&self, name: impl fmt::Display, source: &str) -> String {
        match self.line(source) {
            Some(line) => format!("{name}, line {line}: {}", self.message),
            None => format!("{name}: {}", self.message),
        }
    }

    pub fn with_source_line(&self, name: impl fmt::Display, source: &str) -> String {
        let located = self.locate(name, source);
        match self
            .line(source)
            .and_then(|line| Some((line, source.lines().nth(line - 1)?)))
        {
            Some((number, line)) => format!("{located}\n{number:>5} | {}", clean(line, 160)),
            None => located,
        }
    }
}

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, SettingsError> {
    let file = match File::open(path) {
        Ok(file) => file,
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(format!("cannot be read: {error}").into()),
    };
    let metadata = file
        .metadata()
        .map_err(|error| format!("cannot be read: {error}"))?;
    #[cfg(unix)]
    if metadata.is_file() && std::os::unix::fs::MetadataExt::mode(&metadata) & 0o002 != 0 {
        return Err("can be changed by every user of this machine; run `chmod o-w` on it".into());
    }
    let mut text = String::with_capacity(metadata.len().min(MAX_BYTES) as usize + 1);
    match file.take(MAX_BYTES + 1).read_to_string(&mut text) {
        Ok(length) if length as u64 > MAX_BYTES => {
            Err("is larger than the limit of 256 KiB".into())
        }
        Ok(_) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err("is not UTF-8 text; save it as UTF-8".into())
        }
        Err(error) => Err(format!("cannot be read: {error}").into()),
    }
}

pub fn parse<T: DeserializeOwned>(source: &str) -> Result<T, Finding> {
    toml::from_str(source).map_err(|error| {
        let near = error
            .span()
            .and_then(|at| source.get(at.start..)?.lines().next())
            .unwrap_or_default();
        // Word processors and web pages insert non-breaking spaces and curly quotes, which look
        // like the ASCII ones.
        let hint = match near.chars().find(|c| "\u{a0}\u{202f}“”‘’".contains(*c)) {
            Some(odd) => format!(
                "; the line has a look-alike of a space or a quote (U+{:04X}), so type it again",
                u32::from(odd)
            ),
            None => String::new(),
        };
        Finding {
            at: error.span(),
            message: with_suggestion(error.message()) + &hint,
        }
    })
}

/// Rewords serde's message for the owner, and adds "did you mean". Serde names the unknown word
/// first and then the known ones, each in backticks.
fn with_suggestion(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let hint = match words.next() {
        Some(typed) if message.starts_with("unknown ") => suggestion(typed, words),
        _ => String::new(),
    };
    let message = message
        .replace("expected f64", "expected a number, without quotes")
        .replace("expected u32", "expected a whole number, without quotes");
    let message = message
        .replacen("unknown field", "unknown key", 1)
        .replacen("unknown variant", "unknown choice", 1);
    format!(
        "{}{hint}",
        clean(&message.replacen("missing field", "missing key", 1), 400)
    )
}
