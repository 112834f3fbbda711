//! Merges Swagger 2.0 documents into the one OpenAPI 3.0 document that a peer takes.

use std::collections::HashSet;

use super::documents::{METHODS, members};
use crate::support::*;

/// Its only server is `origin`, so no peer learns of a document's own host.
pub fn merged(documents: &[Value], origin: &str) -> Value {
    let mut merged = json!({"openapi": "3.0.3", "info": {"title": "Merged", "version": "1"}, "servers": [{"url": origin}]});
    let mut ids = HashSet::new();
    for (number, document) in documents.iter().enumerate() {
        let text = document
            .to_string()
            .replace("#/definitions/", &format!("#/components/schemas/D{number}"));
        let document: Value = text.parse().unwrap();
        for (name, schema) in members(&document["definitions"]) {
            // Version 3 gives `discriminator` another form, and the vendor's hold only prose.
            let kept = members(schema).filter(|(keyword, _)| *keyword != "discriminator");
            merged["components"]["schemas"][format!("D{number}{name}")] = kept
                .map(|(keyword, value)| (keyword, value.clone()))
                .collect();
        }
        for (path, item) in members(&document["paths"]) {
            for (method, old) in
                members(item).filter(|(method, _)| METHODS.contains(&method.as_str()))
            {
                let mut new = operation(old, &item["parameters"]);
                if let Some(id) = old["operationId"].as_str() {
                    let is_free = ids.insert(id.to_owned());
                    new["operationId"] = if is_free {
                        id.into()
                    } else {
                        format!("{id}D{number}").into()
                    };
                }
                merged["paths"][path][method] = new;
            }
        }
    }
    merged
}

fn operation(old: &Value, shared_parameters: &Value) -> Value {
    let mut new = only(old, &["summary", "description", "tags"]);
    let mut parameters = Vec::new();
    for parameter in [shared_parameters, &old["parameters"]]
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
    {
        let schema = schema_of(parameter);
        match parameter["in"].as_str() {
            Some("body") => {
                new["requestBody"] = only(parameter, &["description", "required"]);
                new["requestBody"]["content"]["application/json"]["schema"] = schema;
            }
            Some("formData") => {
                let form = &mut new["requestBody"]["content"]["multipart/form-data"]["schema"];
                form["properties"][parameter["name"].as_str().unwrap()] = schema;
            }
            _ => {
                let mut plain = only(parameter, &["name", "in", "description", "required"]);
                plain["schema"] = schema;
                parameters.push(plain);
            }
        }
    }
    new["parameters"] = parameters.into();
    for (status, response) in members(&old["responses"]) {
        new["responses"][status]["description"] =
            response["description"].as_str().unwrap_or_default().into();
        if response["schema"].is_object() {
            new["responses"][status]["content"]["application/json"]["schema"] = schema_of(response);
        }
    }
    new
}

fn schema_of(holder: &Value) -> Value {
    let inline = || {
        only(
            holder,
            &[
                "type", "format", "items", "enum", "default", "minimum", "maximum",
            ],
        )
    };
    match holder.get("schema").cloned().unwrap_or_else(inline) {
        schema if schema["type"] == "file" => json!({"type": "string", "format": "binary"}),
        schema => schema,
    }
}

fn only(object: &Value, names: &[&str]) -> Value {
    names
        .iter()
        .filter_map(|name| Some((*name, object.get(name)?.clone())))
        .collect()
}
