//! Finding secrets by their name and by their shape.

use std::{
    borrow::Cow,
    sync::{LazyLock, OnceLock},
};

use regex_lite::{Captures, Regex};
use serde_json::Value;

pub const MARK: &str = "[redacted]";
/// Also how a secret that is kept in memory begins in a plan.
pub const MARK_START: &str = "[redacted";

/// Endings of names that hold secrets, in lower case and without separators.
const SECRET_ENDINGS: [&str; 17] = [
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
    "keydata",
    "pwd",
];

/// Each shape with a literal that it must contain, so that ordinary text meets no regular expression.
static SHAPES: [(&str, &str, OnceLock<Option<Regex>>); 5] = [
    ("ilk_", r"(?<secret>ilk_[0-9a-f]{8,})", OnceLock::new()),
    ("eyJ", r"(?<secret>eyJ[\w-]{4,}\.[\w-]{4,}\.[\w-]*)", OnceLock::new()),
    (
        "PRIVATE KEY",
        r"(?<secret>-----BEGIN [A-Z ]*PRIVATE KEY-----(?:Proc-Type.*|DEK-Info.*|[\w+/=\s\\])*(?:-----END [A-Z ]*PRIVATE KEY-----)?)",
        OnceLock::new(),
    ),
    ("((se", r"(?<secret>\(\((?:secret|sensitive):.*?(?:\)\)+|(?m:$)))", OnceLock::new()),
    ("@", r"(?<before>://)(?<secret>[^/\s:@]*:[^/\s]+)(?<after>@)", OnceLock::new()),
];

static ASSIGNMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([\w-]+)(["']?:[ \t]*)("(?:[^"\\]|\\.)*"|[^\s{\[|>].*)"#).ok());

static CODE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(^|[^\w-])[0-9A-Za-z]{4}-[0-9A-Za-z]{4}-[0-9A-Za-z]{4}($|[^\w-])").ok());

pub fn is_secret_name(name: &str) -> bool {
    let letters = || name.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|b| b.to_ascii_lowercase());
    let ends_in = |ending: &&str| letters().take(ending.len()).eq(ending.bytes().rev());
    SECRET_ENDINGS.iter().any(ends_in) && !["pagetoken", "continuationtoken"].iter().any(ends_in)
}

/// Replaces whatever has the shape of a secret.
pub fn text(text: &str) -> Cow<'_, str> {
    replace_shapes(text, &mut |_| MARK.into())
}

type Replace<'a> = dyn FnMut(Value) -> String + 'a;

fn replace_shapes<'a>(text: &'a str, replace: &mut Replace) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for (literal, pattern, shape) in &SHAPES {
        if text.contains(literal)
            && let Some(shape) = shape.get_or_init(|| Regex::new(pattern).ok())
            && let Cow::Owned(replaced) = shape.replace_all(&text, |found: &Captures| {
                let part = |name| found.name(name).map_or("", |part| part.as_str());
                format!("{}{}{}", part("before"), replace(part("secret").into()), part("after"))
            })
        {
            text = Cow::Owned(replaced);
        }
    }
    if text.contains(['\n', '{']) { replace_assignments(text, replace) } else { text }
}

/// YAML and JSON that travel inside a string: `password: value`.
fn replace_assignments<'a>(text: Cow<'a, str>, replace: &mut Replace) -> Cow<'a, str> {
    let Some(assignment) = ASSIGNMENT.as_ref() else { return text };
    let secret_of = |found: &Captures| {
        let (name, value) = (found.get(1)?.as_str(), found.get(3)?.as_str().trim_end());
        let is_reference = value.trim_start_matches(['"', '\'']).starts_with("${") || value.contains(MARK_START);
        (is_secret_name(name) && !is_reference && !["true", "false", "null", "\"\"", "''"].contains(&value))
            .then(|| value.to_owned())
    };
    let replace_line = |line: &str| {
        let may_hold_one = line.split(':').rev().skip(1).any(is_secret_name);
        let replaced = |found: &Captures| {
            let whole = found.get(0).map_or("", |whole| whole.as_str());
            secret_of(found)
                .and_then(|secret| {
                    whole
                        .rsplit_once(&secret)
                        .map(|(lead, rest)| format!("{lead}{}{rest}", replace(secret.as_str().into())))
                })
                .unwrap_or_else(|| whole.into())
        };
        if may_hold_one { assignment.replace_all(line, replaced).into_owned() } else { line.to_owned() }
    };
    Cow::Owned(text.split_inclusive('\n').map(replace_line).collect())
}

/// Replaces each secret in a value, found by its name, its place or its shape. `more_names` hold secrets here only.
pub fn replace_secrets(value: &mut Value, more_names: &[&str], replace: &mut Replace) {
    walk(value, false, more_names, replace);
}

fn walk(value: &mut Value, is_secret: bool, more_names: &[&str], replace: &mut Replace) {
    match value {
        Value::String(text) if text.is_empty() => {}
        Value::String(_) | Value::Number(_) if is_secret => *value = replace(value.take()).into(),
        Value::String(text) => {
            if let Cow::Owned(replaced) = replace_shapes(text, replace) {
                *text = replaced;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, is_secret, more_names, replace)),
        Value::Object(members) => {
            // A pair like {"key": "password", "value": …}, or an input that is marked as encrypted.
            let holds_secret = members.iter().any(|(name, member)| match name.as_str() {
                "key" | "name" => member.as_str().is_some_and(is_secret_name),
                "encrypted" | "sensitive" => *member == true,
                "type" => member.as_str().is_some_and(|kind| ["SECRET", "RESTRICTED", "SecureString"].contains(&kind)),
                _ => false,
            });
            for (name, member) in members.iter_mut() {
                let is_secret = match name.as_str() {
                    "type" | "title" | "description" => false,
                    "value" | "default" | "const" if holds_secret => true,
                    name => is_secret || is_secret_name(name) || name == "secure-string" || more_names.contains(&name),
                };
                walk(member, is_secret, more_names, replace);
            }
        }
        _ => {}
    }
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
                let secret =
                    is_secret_name(name) || ["code", "value", "key", "body", "arguments"].contains(&name.as_str());
                (shorten(name), if secret { MARK.into() } else { refused_arguments(member, depth - 1) })
            })
            .collect(),
        other => other.clone(),
    }
}
