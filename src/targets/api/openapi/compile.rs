//! From a document to its operations. One that is broken is reported and skipped.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Document, Endpoint, ITEM_KEYS, Parameter, Place,
    document::Part,
    endpoint::Body,
    schemas::{Schemas, upload},
    template::{parameter_names, without_expressions},
};
use crate::{
    base::{
        error::InputError,
        text::{clean, quote, text_of},
    },
    model::{Args, members},
};

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const MEDIA_BY_PREFERENCE: [&str; 7] = [
    JSON,
    "application/x-yaml",
    FORM,
    MULTIPART,
    "text/plain",
    "*/*",
    "application/octet-stream",
];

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

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compiled {
    pub title: String,
    pub version: String,
    pub endpoints: Vec<Endpoint>,
    pub definitions: Args,
    #[serde(skip)]
    pub skipped: Vec<String>,
}

/// `base` gives the path that goes before each of the document's, from its `basePath` and its first server's.
pub fn compile(document: &Document, base: impl FnOnce(&str, &str) -> String) -> Compiled {
    let root = &*document.root.value;
    let text = |pointer| root.pointer(pointer).map(text_of).unwrap_or_default();
    let server = text("/servers/0/url");
    let server_path = server
        .split_once("//")
        .map_or(server.as_str(), |(_, rest)| {
            rest.trim_start_matches(|c| c != '/')
        });
    let base = format!(
        "/{}",
        base(
            &text("/basePath"),
            if server_path.contains('{') {
                ""
            } else {
                server_path
            }
        )
        .trim_matches('/')
    );
    let mut compiler = Compiler {
        document,
        schemas: Schemas::new(document),
        base: base.trim_end_matches('/').into(),
    };
    let mut compiled = Compiled {
        title: clean(&text("/info/title"), 100),
        version: clean(&text("/info/version"), 40),
        ..Compiled::default()
    };
    for (path, item) in root
        .get("paths")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .filter(|(path, _)| !path.starts_with("x-"))
    {
        let read = document.resolve(item, &document.root, |item, from| {
            for (method, operation) in METHODS
                .iter()
                .filter_map(|method| Some((method.to_uppercase(), item.get(method)?)))
            {
                match compiler.endpoint(&method, path, item, operation, from) {
                    Ok(endpoint) => compiled.endpoints.push(endpoint),
                    Err(why) => compiled
                        .skipped
                        .push(format!("{method} {}: {why}", clean(path, 200))),
                }
            }
            Ok(())
        });
        compiled
            .skipped
            .extend(read.err().map(|why| format!("{}: {why}", clean(path, 200))));
    }
    Compiled {
        definitions: compiler.schemas.definitions,
        ..compiled
    }
}

struct Compiler<'a> {
    document: &'a Document,
    schemas: Schemas<'a>,
    base: String,
}

/// A parameter as it is declared, which in Swagger 2.0 may also be the body or a part of it.
struct Declared {
    name: String,
    place: String,
    node: Value,
    schema: Args,
}

impl Declared {
    fn is_required(&self) -> bool {
        self.place == "path"
            || self
                .node
                .get("required")
                .is_some_and(|required| required == true)
    }
}

impl Compiler<'_> {
    fn endpoint(
        &mut self,
        method: &str,
        written: &str,
        item: &Value,
        operation: &Value,
        from: &Part,
    ) -> Result<Endpoint, InputError> {
        let written_path = without_expressions(written);
        let path = format!("{}{written_path}", self.base);
        let is_plain = path
            .bytes()
            .all(|b| b.is_ascii_graphic() && !b"?\\\"<>".contains(&b))
            && !path.split('/').any(|part| part == "." || part == "..");
        if !operation.is_object()
            || !written_path.starts_with('/')
            || path.starts_with("//")
            || !is_plain
            || path.len() > 500
        {
            return Err("it is not an operation on a plain path".into());
        }
        let mut declared = self.declared(item.get("parameters"), Vec::new(), from)?;
        declared = self.declared(operation.get("parameters"), declared, from)?;
        declared.retain(|parameter| {
            parameter.place != "path" || parameter_names(&path).any(|name| name == parameter.name)
        });
        // A document that forgets to declare a path's parameter still needs it.
        for name in parameter_names(&path) {
            if !declared
                .iter()
                .any(|parameter| parameter.place == "path" && parameter.name == name)
            {
                declared.push(Declared {
                    name: name.into(),
                    place: "path".into(),
                    node: Value::Null,
                    schema: members(json!({"type": "string"})),
                });
            }
        }
        let text = |key, limit| {
            operation
                .get(key)
                .and_then(Value::as_str)
                .map(|text| clean(text, limit))
        };
        Ok(Endpoint {
            method: method.into(),
            operation_id: text("operationId", 200),
            summary: text("summary", 200).unwrap_or_default(),
            description: text("description", 600).unwrap_or_default(),
            tags: operation
                .get("tags")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .map(|tag| clean(&text_of(tag), 60))
                .collect(),
            deprecated: operation.get("deprecated").is_some_and(|flag| flag == true),
            is_list: method == "GET" && self.returns_list(operation, from).unwrap_or(false),
            body: if method == "GET" {
                None
            } else {
                self.body(operation, &declared, from)?
            },
            parameters: parameters(method, &declared),
            path,
            written_path,
        })
    }

    /// Adds to `earlier`, in which it replaces any of the same name and place.
    fn declared(
        &mut self,
        list: Option<&Value>,
        mut earlier: Vec<Declared>,
        from: &Part,
    ) -> Result<Vec<Declared>, InputError> {
        for node in list.map_or(Ok(&Vec::new()), |list| {
            list.as_array().ok_or("its parameters are not a list")
        })? {
            let parameter = self.document.resolve(node, from, |node, from| {
                let (name, place) = node
                    .get("name")
                    .map(text_of)
                    .zip(node.get("in").map(text_of))
                    .ok_or("a parameter has no name or no place")?;
                let in_content = node
                    .get("content")
                    .and_then(Value::as_object)
                    .and_then(|content| content.values().next()?.get("schema"));
                let mut schema = self
                    .schemas
                    .add(node.get("schema").or(in_content).unwrap_or(node), from)?;
                let description = if place == "body" {
                    None
                } else {
                    node.get("description").and_then(Value::as_str)
                };
                schema.extend(
                    description.map(|text| ("description".into(), clean(text, 300).into())),
                );
                let name = if place == "path" {
                    name.split(':').next().unwrap_or_default().into()
                } else {
                    name
                };
                Ok(Declared {
                    name,
                    place,
                    node: node.clone(),
                    schema,
                })
            })?;
            earlier
                .retain(|other| (&other.name, &other.place) != (&parameter.name, &parameter.place));
            earlier.push(parameter);
        }
        Ok(earlier)
    }

    fn body(
        &mut self,
        operation: &Value,
        declared: &[Declared],
        from: &Part,
    ) -> Result<Option<Body>, InputError> {
        let body = match operation.get("requestBody") {
            Some(body) => self.document.resolve(body, from, |body, from| {
                let Some(content) = body.get("content").and_then(Value::as_object) else {
                    return Ok(None);
                };
                let preferred = MEDIA_BY_PREFERENCE
                    .iter()
                    .find_map(|wanted| content.iter().find(|(media, _)| media.starts_with(wanted)));
                let Some((media, described)) = preferred.or(content.iter().next()) else {
                    return Ok(None);
                };
                let schema = self
                    .schemas
                    .add(described.get("schema").unwrap_or(&Value::Null), from)?;
                Ok(Some(Body {
                    media: media.clone(),
                    required: body
                        .get("required")
                        .is_some_and(|required| required == true),
                    schema,
                }))
            })?,
            None => swagger_body(
                operation
                    .get("consumes")
                    .or(self.document.root.value.get("consumes")),
                declared,
            ),
        };
        body.map(as_it_is_given).transpose()
    }

    fn returns_list(&self, operation: &Value, from: &Part) -> Result<bool, InputError> {
        self.document.resolve(
            operation.pointer("/responses/200").unwrap_or(&Value::Null),
            from,
            |response, from| {
                let in_content = response
                    .get("content")
                    .and_then(Value::as_object)
                    .and_then(|content| content.values().next()?.get("schema"));
                self.document.resolve(
                    response
                        .get("schema")
                        .or(in_content)
                        .unwrap_or(&Value::Null),
                    from,
                    |schema, _| {
                        let is_list =
                            |schema: &Value| schema.get("type").is_some_and(|kind| kind == "array");
                        let property = |name| schema.get("properties")?.get(name);
                        // An item with an id can have a list called `content` of its own.
                        Ok(is_list(schema)
                            || property("id").is_none()
                                && ITEM_KEYS.into_iter().filter_map(property).any(is_list))
                    },
                )
            },
        )
    }
}

fn swagger_body(consumes: Option<&Value>, declared: &[Declared]) -> Option<Body> {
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

/// What the agent may give for a body is wider than its schema where a ready string will do.
fn as_it_is_given(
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

fn parameters(method: &str, declared: &[Declared]) -> Vec<Parameter> {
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
