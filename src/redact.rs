//! Finding secrets by their name and by their shape.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;
use serde_json::Value;

pub const MARK: &str = "[redacted]";

/// Endings of names that hold secrets, in lower case and without separators.
const SECRET_ENDINGS: [&str; 15] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "privatekey",
    "secretaccesskey",
    "secretkey",
    "apikey",
    "sshkey",
    "credentials",
    "devicecode",
    "authorization",
    "cookie",
    "kubeconfig",
];

/// Each shape with a literal that it must contain, so that ordinary text meets no regular expression.
static SHAPES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    [
        ("ilk_", r"ilk_[0-9a-f]{8,}"),
        ("eyJ", r"eyJ[\w-]{4,}\.[\w-]{4,}\.[\w-]*"),
        ("PRIVATE KEY", r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)"),
        ("((se", r"(?s)\(\((?:secret|sensitive):.*?(?:\)\)+|$)"),
        ("@", r"://[^/\s:@]*:[^/\s]+@"),
    ]
    .into_iter()
    .filter_map(|(literal, pattern)| Some((literal, Regex::new(pattern).ok()?)))
    .collect()
});

static CODE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(^|[^\w-])[0-9A-Za-z]{4}-[0-9A-Za-z]{4}-[0-9A-Za-z]{4}($|[^\w-])").ok());

pub fn is_secret_name(name: &str) -> bool {
    let plain: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    SECRET_ENDINGS.iter().any(|ending| plain.ends_with(ending))
}

/// Replaces whatever has the shape of a secret.
pub fn text(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for (literal, shape) in SHAPES.iter() {
        if text.contains(literal)
            && let Cow::Owned(replaced) = shape.replace_all(&text, MARK)
        {
            text = Cow::Owned(replaced);
        }
    }
    text
}

/// As [`text`], and approval codes too. For what an agent got wrong: it may have put a code anywhere.
pub fn refused_text(refused: &str) -> String {
    let refused = text(refused);
    match &*CODE {
        Some(code) => code.replace_all(&refused, format!("${{1}}{MARK}${{2}}")).into_owned(),
        None => MARK.to_owned(),
    }
}

/// Arguments that were refused, fit for the log: no secrets, and bounded in every direction.
pub fn refused_arguments(value: &Value, depth: usize) -> Value {
    let shorten = |text: &str| refused_text(&crate::text::clean(text, 120));
    match value {
        Value::String(text) => shorten(text).into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(items) => items.iter().take(8).map(|item| refused_arguments(item, depth - 1)).collect(),
        Value::Object(members) => (members.iter().take(8))
            .map(|(name, member)| {
                let secret = is_secret_name(name) || ["code", "value", "key"].contains(&name.as_str());
                (shorten(name), if secret { MARK.into() } else { refused_arguments(member, depth - 1) })
            })
            .collect(),
        other => other.clone(),
    }
}
