//! From a document to its operations. One that is broken is reported and skipped.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Document, Endpoint, ITEM_KEYS,
    document::Part,
    endpoint::Body,
    parameters::{Declared, FORM, JSON, MULTIPART, as_it_is_given, parameters, swagger_body},
    schemas::Schemas,
    template::{parameter_names, without_expressions},
};
use crate::{
    base::{
        error::InputError,
        text::{clean, text_of},
    },
    model::{Args, members},
};

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
const MEDIA_BY_PREFERENCE: [&str; 7] = [
    JSON,
    "application/x-yaml",
    FORM,
    MULTIPART,
    "text/plain",
    "*/*",
    "application/octet-stream",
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

/// Compiles a document's operations. `base` is given the document's `basePath` and its first
/// server's path, and returns the prefix for every path.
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

    /// Adds the parameters in `list` to `earlier`, replacing any that has the same name and place.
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
                        // A schema with an `id` is a single item and not a page, even if it has a
                        // list called `content`.
                        Ok(is_list(schema)
                            || property("id").is_none()
                                && ITEM_KEYS.into_iter().filter_map(property).any(is_list))
                    },
                )
            },
        )
    }
}
