//! From the parameters that a document declares to a tool's arguments.

use serde_json::{Value, json};

use super::{Body, Parameter, Place, schemas::upload};
use crate::{
    base::{
        error::InputError,
        text::{quote, text_of},
    },
    model::{Args, members},
};

pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";
pub const MULTIPART: &str = "multipart/form-data";
/// Headers that would let an agent choose who it is, where the request goes, or what it does.
const NEVER_OFFERED: [&str; 9] = [
    "authorization",
    "accept",
    "content-",
    "cookie",
    "host",
    "transfer-encoding",
    "sudo",
    "-context",
    "method-override",
];

/// A parameter as it is declared, which in Swagger 2.0 may also be the body or a part of it.
pub struct Declared {
    pub name: String,
    pub place: String,
    pub node: Value,
    pub schema: Args,
}

impl Declared {
    pub fn is_required(&self) -> bool {
        self.place == "path"
            || self
                .node
                .get("required")
                .is_some_and(|required| required == true)
    }
}

pub fn swagger_body(consumes: Option<&Value>, declared: &[Declared]) -> Option<Body> {
    let consumes: Vec<&str> = consumes
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    if let Some(body) = declared.iter().find(|parameter| parameter.place == "body") {
        let other = if consumes.contains(&JSON) {
            None
        } else {
            consumes
                .iter()
                .find(|media| media.contains("json"))
                .or(consumes.first())
        };
        return Some(Body {
            media: other.map_or(JSON, |media| media).into(),
            required: body.is_required(),
            schema: body.schema.clone(),
        });
    }
    let fields: Vec<&Declared> = declared
        .iter()
        .filter(|parameter| parameter.place == "formData")
        .collect();
    let properties: Args = fields
        .iter()
        .map(|field| (field.name.clone(), field.schema.clone().into()))
        .collect();
    let required: Vec<&str> = fields
        .iter()
        .filter(|field| field.is_required())
        .map(|field| field.name.as_str())
        .collect();
    let has_file = fields
        .iter()
        .any(|field| field.node.get("type").is_some_and(|kind| kind == "file"));
    let media = if has_file || consumes.contains(&MULTIPART) {
        MULTIPART
    } else {
        FORM
    };
    let schema = members(json!({"type": "object", "properties": properties, "required": required}));
    (!fields.is_empty()).then(|| Body {
        media: media.into(),
        required: !required.is_empty(),
        schema,
    })
}

/// Adjusts a body's schema to what the agent may pass: a text or form body may also be a ready-made
/// string, and a binary body is an upload.
pub fn as_it_is_given(
    Body {
        media,
        required,
        schema,
    }: Body,
) -> Result<Body, InputError> {
    if !media.bytes().all(|b| (b' '..=b'~').contains(&b)) {
        return Err(format!("its media type {} is not one", quote(&media)).into());
    }
    let media = if media == "*/*" { JSON.into() } else { media };
    let schema = if media.contains("json") {
        if schema.is_empty() {
            members(json!({"anyOf": [{"type": "object"}, {}]}))
        } else {
            schema
        }
    } else if ["yaml", "text/", "xml", "form", "multipart"]
        .iter()
        .any(|kind| media.contains(kind))
    {
        members(json!({"anyOf": [schema, {"type": "string"}]}))
    } else {
        upload()
    };
    Ok(Body {
        media,
        required,
        schema,
    })
}

pub fn parameters(method: &str, declared: &[Declared]) -> Vec<Parameter> {
    let mut taken: Vec<String> = crate::targets::api::controls(method != "GET")
        .iter()
        .map(|(name, _)| (*name).to_owned())
        .chain(["body".into()])
        .collect();
    let mut parameters = Vec::new();
    for each in declared {
        let lower = each.name.to_lowercase();
        let is_offered = lower
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
            && !NEVER_OFFERED.iter().any(|never| {
                lower == *never
                    || (never.contains('-') || *never == "authorization") && lower.contains(never)
            });
        let place = match each.place.as_str() {
            "path" => Place::Path,
            "query" => Place::Query,
            "header" if is_offered => Place::Header,
            _ => continue,
        };
        let bare = each
            .name
            .split(':')
            .next()
            .unwrap_or_default()
            .trim_start_matches('$');
        let plain: String = bare
            .chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() || "_.-".contains(c) {
                    c
                } else {
                    '_'
                }
            })
            .take(64)
            .collect();
        let has_twin = plain != each.name
            && declared
                .iter()
                .any(|other| other.place == each.place && other.name == plain);
        let prefixed: String = format!("{place}_{plain}").chars().take(64).collect();
        let first = Some(plain).filter(|plain| !has_twin && !plain.is_empty());
        let Some(argument) = first
            .into_iter()
            .chain([prefixed])
            .find(|name| !taken.contains(name))
        else {
            continue;
        };
        taken.push(argument.clone());
        let keyword = |key| each.node.get(key).map(text_of).unwrap_or_default();
        let separator = match (
            keyword("collectionFormat").as_str(),
            keyword("style").as_str(),
            keyword("explode").as_str(),
        ) {
            ("ssv", ..) | (_, "spaceDelimited", _) => Some(' '),
            ("pipes", ..) | (_, "pipeDelimited", _) => Some('|'),
            ("csv", ..) | (.., "false") => Some(','),
            _ => None,
        };
        let default = if each.is_required() && place != Place::Path {
            ["/default", "/schema/default"]
                .iter()
                .find_map(|pointer| each.node.pointer(pointer))
        } else {
            None
        };
        let (name, schema, is_deep) = (
            each.name.clone(),
            each.schema.clone(),
            keyword("style") == "deepObject",
        );
        parameters.push(Parameter {
            argument,
            name,
            place,
            required: each.is_required(),
            schema,
            default: default.cloned(),
            separator,
            is_deep,
        });
    }
    parameters
}
