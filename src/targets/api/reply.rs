//! Making an API's reply fit for an agent: no secrets, and nothing deceptive.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    base::{
        redact::{self, MARK},
        text::{clean, text_of, without_deception},
    },
    wire::http::Response,
};

const MAX_BINARY_BYTES: usize = 2_000_000;

/// Parses a reply's body: JSON as it is, other text as a string, and an empty body as null. `None`
/// for a binary body.
pub fn parsed(response: &Response) -> Option<Value> {
    let media = response.header("content-type").unwrap_or_default();
    let text = str::from_utf8(&response.body)
        .ok()
        .filter(|text| !text.contains('\0') && !media.starts_with("image/"))?;
    Some(if text.trim().is_empty() {
        Value::Null
    } else {
        serde_json::from_str(text).unwrap_or_else(|_| text.into())
    })
}

fn safe(mut value: Value, secret_names: &[&str]) -> Value {
    fn make_plain(value: &mut Value) {
        match value {
            Value::String(text) => without_deception(text),
            Value::Array(items) => items.iter_mut().for_each(make_plain),
            Value::Object(members) => {
                if members
                    .keys()
                    .any(|name| !name.bytes().all(|b| (b' '..=b'~').contains(&b)))
                {
                    *members = std::mem::take(members)
                        .into_iter()
                        .map(|(name, member)| (clean(&name, 200), member))
                        .collect();
                }
                members.values_mut().for_each(make_plain);
            }
            _ => {}
        }
    }
    make_plain(&mut value);
    redact::replace_secrets(&mut value, secret_names, &mut |_| MARK.into());
    value
}

pub fn body_of(response: &Response, secret_names: &[&str], max_chars: usize) -> Value {
    if let Some(value) = parsed(response) {
        return safe(value, secret_names);
    }
    let media = clean(
        response
            .header("content-type")
            .unwrap_or("application/octet-stream"),
        100,
    );
    // Only images are passed on, because redaction cannot find secrets in an archive or in text
    // that is not UTF-8.
    let is_shown = media.starts_with("image/")
        && response.body.len() <= MAX_BINARY_BYTES.min(max_chars / 4 * 3);
    match is_shown {
        true => {
            json!({"mediaType": media, "bytes": response.body.len(), "base64": STANDARD.encode(&response.body)})
        }
        false => {
            json!({"mediaType": media, "bytes": response.body.len(), "note": "Binary content is shown only if it is an image that fits the size limit."})
        }
    }
}

/// The target's own words for an error, whatever shape they come in.
pub fn error_text(response: &Response) -> String {
    // A body that is not UTF-8 is left out, because neither `scrub` nor redaction could find
    // secrets in it.
    let Some(body) = parsed(response) else {
        return format!(
            "HTTP {}, with a body that is not UTF-8 text",
            response.status
        );
    };
    let mut body = safe(body, &[]);
    body.as_object_mut()
        .map(|fields| fields.shift_remove("stackTrace"));
    let words = if body.is_null() {
        String::new()
    } else {
        format!(", saying: {}", clean(&text_of(&body), 2000))
    };
    format!("HTTP {}{words}", response.status)
}
