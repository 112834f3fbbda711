//! A request's body as bytes, for each media type.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::base::{error::InputError, secret::sha256_hex, text::text_of};

/// The member that makes an object a file.
pub const UPLOAD_CONTENT: &str = "base64";

/// Returns the `Content-Type` and the bytes.
pub fn encode_body(media: &str, body: &Value) -> Result<(String, Vec<u8>), InputError> {
    if media.starts_with("multipart/") {
        return multipart(body);
    }
    let is_text = ["json", "yaml", "text/", "xml", "urlencoded"]
        .iter()
        .any(|kind| media.contains(kind));
    Ok(match body {
        Value::Object(members) if media.contains("urlencoded") => {
            let mut pairs = Vec::new();
            members
                .iter()
                .for_each(|(name, value)| push_pairs(&mut pairs, name, value));
            (media.into(), encode_form(pairs).into())
        }
        _ if !is_text && let Some(file) = Upload::of(body)? => (
            if media.contains('*') {
                file.media.unwrap_or(media)
            } else {
                media
            }
            .into(),
            file.bytes,
        ),
        _ => (media.into(), text_of(body).into()),
    })
}

struct Upload<'a> {
    name: Option<&'a str>,
    media: Option<&'a str>,
    bytes: Vec<u8>,
}

impl<'a> Upload<'a> {
    fn of(value: &'a Value) -> Result<Option<Self>, InputError> {
        let text = |key| value.get(key).and_then(Value::as_str);
        let Some(content) = text(UPLOAD_CONTENT) else {
            return Ok(None);
        };
        let content: Vec<u8> = content
            .bytes()
            .filter(|b| !b.is_ascii_whitespace())
            .collect();
        let bytes = STANDARD
            .decode(content)
            .map_err(|_| format!("`{UPLOAD_CONTENT}` is not valid base64"))?;
        let media = text("mediaType");
        if media.is_some_and(|media| {
            !media.contains('/')
                || !media
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"/+-.;= ".contains(&b))
        }) {
            return Err("`mediaType` is not a media type like image/png".into());
        }
        Ok(Some(Self {
            name: text("fileName"),
            media,
            bytes,
        }))
    }
}

fn multipart(body: &Value) -> Result<(String, Vec<u8>), InputError> {
    // The boundary is the body's hash. A body cannot contain its own hash, so no part can contain
    // the boundary.
    let boundary = sha256_hex(body.to_string());
    let parts: Vec<(&str, &Value)> = match body {
        Value::Object(members) => members
            .iter()
            .map(|(name, value)| (name.as_str(), value))
            .collect(),
        bare => vec![("file", bare)],
    };
    let quoted = |name: &str| {
        name.replace('"', "%22")
            .replace('\\', "%5C")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let mut bytes = Vec::new();
    for (name, value) in parts {
        for value in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .filter(|value| !value.is_null())
        {
            let (about, content) = match Upload::of(value)? {
                Some(file) => {
                    let (name, media) = (
                        quoted(file.name.unwrap_or("file")),
                        file.media.unwrap_or("application/octet-stream"),
                    );
                    (
                        format!("; filename=\"{name}\"\r\nContent-Type: {media}"),
                        file.bytes,
                    )
                }
                None if !body.is_object() => ("; filename=\"file\"".into(), text_of(value).into()),
                None => (String::new(), text_of(value).into()),
            };
            bytes.extend(
                format!(
                    "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{about}\r\n\r\n",
                    quoted(name)
                )
                .as_bytes(),
            );
            bytes.extend(content);
            bytes.extend(b"\r\n");
        }
    }
    bytes.extend(format!("--{boundary}--\r\n").as_bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), bytes))
}

pub fn push_pairs(pairs: &mut Vec<(String, String)>, name: &str, value: &Value) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| push_pairs(pairs, name, item)),
        Value::Null => {}
        other => pairs.push((name.into(), text_of(other))),
    }
}

pub fn encode_form<K: AsRef<str>, V: AsRef<str>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}
