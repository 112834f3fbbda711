//! Finding secrets by their name and by their shape.

use std::{
    borrow::Cow,
    sync::{LazyLock, OnceLock},
};

use regex_lite::{Captures, Regex};
use serde_json::Value;

pub const MARK: &str = "[redacted]";
/// The start of [`MARK`], and also of the placeholder that stands in a plan for a secret that is
/// kept in memory.
pub const MARK_START: &str = "[redacted";

/// Endings of names that hold secrets, in lower case and without separators.
const SECRET_ENDINGS: [&str; 18] = [
    "password",
    "passwords",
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

/// The patterns of secrets. Each comes with a literal that any match contains, so that text without
/// the literal skips the regular expression.
static SHAPES: [(&str, &str, OnceLock<Option<Regex>>); 5] = [
    ("ilk_", r"(?<secret>ilk_[0-9a-f]{8,})", OnceLock::new()),
    (
        "eyJ",
        r"(?<secret>eyJ[\w-]{4,}\.[\w-]{4,}\.[\w-]*)",
        OnceLock::new(),
    ),
    (
        "PRIVATE KEY",
        r"(?<secret>-----BEGIN [A-Z ]*PRIVATE KEY-----(?:Proc-Type.*|DEK-Info.*|[\w+/=\s\\])*(?:-----END [A-Z ]*PRIVATE KEY-----)?)",
        OnceLock::new(),
    ),
    (
        "((se",
        r"(?<secret>\(\((?:secret|sensitive):(?:(?s:.*?)\)\)+|.*))",
        OnceLock::new(),
    ),
    (
        "@",
        r"(?<before>://)(?<secret>[^/\s:@]*:[^/\s]+)(?<after>@)",
        OnceLock::new(),
    ),
];

/// Two patterns: one matches a name that may hold a secret, up to where its value starts. The other
/// matches that value, in quotes or up to the end of the line.
static ASSIGNMENT: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| {
    let name = r"(?i)([\w-]*(?:pass|pwd|secret|token|key|credentials|code|authorization|cookie|kubeconfig)[\w-]*)";
    let value = r#"^(?:"(?:[^"\\]|\\.)*"|\S(?:.*\S)?)"#;
    Regex::new(&format!(r#"{name}\\?["']?[ \t]*[:=][ \t]*"#))
        .ok()
        .zip(Regex::new(value).ok())
});

/// How many lines above and below a YAML input's `default` are searched for the input's name and
/// for `encrypted: true`.
const MAX_INPUT_LINES: usize = 40;

static CODE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(^|[^\w-])[0-9A-Za-z]{4}-[0-9A-Za-z]{4}-[0-9A-Za-z]{4}($|[^\w-])").ok()
});

pub fn is_secret_name(name: &str) -> bool {
    let letters = || {
        name.bytes()
            .rev()
            .filter(u8::is_ascii_alphabetic)
            .map(|b| b.to_ascii_lowercase())
    };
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
                format!(
                    "{}{}{}",
                    part("before"),
                    replace(part("secret").into()),
                    part("after")
                )
            })
        {
            text = Cow::Owned(replaced);
        }
    }
    if text
        .split([':', '='])
        .rev()
        .skip(1)
        .any(|lead| is_secret_name(lead) || lead.ends_with("encrypted"))
    {
        replace_assignments(&text, replace).into()
    } else {
        text
    }
}

/// Replaces the values of secret names in YAML, JSON or shell text that is embedded in a string.
fn replace_assignments(text: &str, replace: &mut Replace) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    // Inside a secret's YAML block scalar (`|` or `>`), the indent of the line that opened it.
    let mut block: Option<usize> = None;
    let mut replaced = String::new();
    for (number, line) in lines.iter().enumerate() {
        block = block.filter(|depth| line.trim().is_empty() || indent(line) > *depth);
        let (key, rest) = line.split_once(':').unwrap_or_default();
        let mut hide = |secret: &str, within: &str| match within.rsplit_once(secret) {
            Some((lead, rest)) if is_literal(secret) => {
                format!("{lead}{}{rest}", replace(secret.into()))
            }
            _ => within.to_owned(),
        };
        // An input's `default` is a secret if the input has a secret's name or `encrypted: true`.
        let is_secret_input = || {
            let is_inside = |other: &&&str| indent(other) >= indent(line);
            let (above, below) = (
                lines.iter().take(number).rev().take(MAX_INPUT_LINES),
                lines.iter().skip(number).take(MAX_INPUT_LINES),
            );
            above
                .clone()
                .find(|other| !is_inside(other))
                .is_some_and(|owner| is_secret_name(owner.split(':').next().unwrap_or_default()))
                || above
                    .take_while(is_inside)
                    .chain(below.take_while(is_inside))
                    .any(|other| other.trim() == "encrypted: true")
        };
        let is_default = ["default", "const", "value"].contains(&key.trim()) && is_secret_input();
        replaced += &if block.is_some() {
            hide(line.trim(), line)
        } else if (is_default || is_secret_name(key)) && rest.trim().starts_with(['|', '>']) {
            block = Some(indent(line));
            (*line).to_owned()
        } else if is_default {
            hide(rest.trim(), line)
        } else {
            replace_values(line, replace)
        };
    }
    replaced
}

/// Replaces the secret in each `name=value` on one line. The value of a harmless name is not
/// skipped, because it may contain another assignment that is secret.
fn replace_values(mut line: &str, replace: &mut Replace) -> String {
    let Some((name, value)) = ASSIGNMENT.as_ref() else {
        return MARK.into();
    };
    let mut replaced = String::new();
    while let Some(found) = name.captures(line)
        && let Some((lead, rest)) = found
            .get(0)
            .and_then(|whole| line.split_at_checked(whole.end()))
    {
        // A nested YAML or JSON value is not hidden whole; the names inside it are checked in turn.
        let is_nested = lead.trim_end().ends_with(':')
            && rest.starts_with(['{', '[', '|', '>'])
            && !rest.starts_with(MARK_START);
        let is_secret = found
            .get(1)
            .is_some_and(|name| is_secret_name(name.as_str()))
            && !is_nested
            && !is_reference(rest);
        let secret = is_secret
            .then(|| value.find(rest))
            .flatten()
            .map_or("", |secret| secret.as_str());
        replaced += lead;
        replaced += &if is_literal(secret) {
            replace(secret.into())
        } else {
            secret.into()
        };
        line = rest.strip_prefix(secret).unwrap_or_default();
    }
    replaced + line
}

fn is_reference(value: &str) -> bool {
    value.trim_start_matches(['"', '\'']).starts_with("${")
}

/// Whether a value could be a real secret: it is not empty, a `${…}` reference, a boolean, null, or
/// already redacted.
fn is_literal(value: &str) -> bool {
    let bare = value.trim_matches(['"', '\'']);
    let is_mark = bare.starts_with(MARK_START)
        && bare
            .split_once(']')
            .is_some_and(|(_, rest)| rest.is_empty());
    !is_reference(bare) && !is_mark && !["", "true", "false", "null"].contains(&bare)
}

/// Replaces each secret in a value, found by its name, its place or its shape. `more_names` are
/// extra member names to treat as secret in this value.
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
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| walk(item, is_secret, more_names, replace)),
        Value::Object(members) => {
            // A pair like {"key": "password", "value": …}, or an input that is marked as encrypted.
            let holds_secret = members.iter().any(|(name, member)| match name.as_str() {
                "key" | "name" => member.as_str().is_some_and(is_secret_name),
                "encrypted" | "sensitive" => *member == true,
                "type" => member
                    .as_str()
                    .is_some_and(|kind| ["SECRET", "RESTRICTED", "SecureString"].contains(&kind)),
                _ => false,
            });
            for (name, member) in members.iter_mut() {
                let is_secret = match name.as_str() {
                    "type" | "title" | "description" => false,
                    "value" | "default" | "const" if holds_secret => true,
                    name => {
                        is_secret
                            || is_secret_name(name)
                            || name == "secure-string"
                            || more_names.contains(&name)
                    }
                };
                walk(member, is_secret, more_names, replace);
            }
        }
        _ => {}
    }
}

/// As [`text`], but also hides approval codes. It is for the text of a refused call, in which an
/// agent may have put a code anywhere.
pub fn refused_text(refused: &str) -> String {
    let refused = text(refused);
    match &*CODE {
        Some(code) => code
            .replace_all(&refused, format!("${{1}}{MARK}${{2}}"))
            .into_owned(),
        None => MARK.to_owned(),
    }
}

/// Makes a refused call's arguments fit for the log: hides secrets, and limits their depth, their
/// number and the length of their text.
pub fn refused_arguments(value: &Value, depth: usize) -> Value {
    let shorten = |text: &str| refused_text(&crate::base::text::clean(text, 120));
    match value {
        Value::String(text) => shorten(text).into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(items) => items
            .iter()
            .take(8)
            .map(|item| refused_arguments(item, depth - 1))
            .collect(),
        Value::Object(members) => (members.iter().take(8))
            .map(|(name, member)| {
                let secret = is_secret_name(name)
                    || ["code", "value", "key", "body", "arguments"].contains(&name.as_str());
                (
                    shorten(name),
                    if secret {
                        MARK.into()
                    } else {
                        refused_arguments(member, depth - 1)
                    },
                )
            })
            .collect(),
        other => other.clone(),
    }
}

/// Removes known secrets from a reply's body, in case the server has echoed them.
pub fn scrub<'a>(body: &mut Vec<u8>, secrets: impl IntoIterator<Item = &'a str>) {
    for secret in secrets
        .into_iter()
        .filter(|secret| (6..10_000).contains(&secret.len()))
    {
        let in_json = Value::from(secret).to_string();
        for spelling in [secret, in_json.trim_matches('"')] {
            if let Some(text) = str::from_utf8(body)
                .ok()
                .filter(|text| text.contains(spelling))
            {
                *body = text.replace(spelling, MARK).into();
            }
        }
    }
}
