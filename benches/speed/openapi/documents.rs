//! The Swagger 2.0 documents that are measured on.

use std::{env, fs, path::PathBuf};

use crate::support::*;

pub const METHODS: [&str; 7] = ["get", "put", "post", "delete", "options", "head", "patch"];

/// The vendor's if they are at hand, else generated ones; and which.
pub fn load() -> (Vec<Value>, &'static str) {
    let named = env::var_os("INTERLOCK_BENCH_DOCUMENTS").map(PathBuf::from);
    let usual = PathBuf::from(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../shared/vcfa/documents"
    ));
    let Some(folder) = named.or(usual.is_dir().then_some(usual)) else {
        return (vec![generated()], "generated");
    };
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let read = |path: &PathBuf| {
        let document: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap_or_default();
        assert_eq!(
            document["swagger"],
            "2.0",
            "{} is not Swagger 2.0 in JSON",
            path.display()
        );
        document
    };
    (paths.iter().map(read).collect(), "vendor")
}

pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn count_operations(documents: &[Value]) -> usize {
    let items = documents
        .iter()
        .flat_map(|document| members(&document["paths"]));
    items
        .flat_map(|(_, item)| members(item))
        .filter(|(method, _)| METHODS.contains(&method.as_str()))
        .count()
}

/// Each copy has paths of its own, or it would replace the others.
pub fn copies(documents: &[Value], times: usize) -> Vec<Value> {
    let moved = |document: &Value, copy: usize| {
        let mut moved = document.clone();
        moved["paths"] = members(&document["paths"])
            .map(|(path, item)| (format!("/c{copy}{path}"), item.clone()))
            .collect();
        moved
    };
    let more =
        (1..times).flat_map(|copy| documents.iter().map(move |document| moved(document, copy)));
    documents.iter().cloned().chain(more).collect()
}

/// 625 operations: five on each of 125 kinds of item, of which one is the machine.
fn generated() -> Value {
    let mut document = json!({"swagger": "2.0", "info": {"title": "Generated", "version": "1"}});
    for kind in ["Machine".to_owned()]
        .into_iter()
        .chain((1..125).map(|number| format!("Thing{number}")))
    {
        let field = |number| {
            (
                format!("field{number}"),
                json!({"type": "string", "description": format!("Detail {number} of a {kind}.")}),
            )
        };
        document["definitions"][&kind] =
            json!({"type": "object", "properties": Value::from_iter((0..20).map(field))});
        let schema = json!({"$ref": format!("#/definitions/{kind}")});
        let id = json!({"name": "id", "in": "path", "required": true, "type": "string"});
        let body = json!({"name": "body", "in": "body", "required": true, "schema": schema});
        let operation = |verb: &str, parameters: &[&Value]| {
            json!({
                "operationId": format!("{verb}{kind}"), "summary": format!("{verb} {kind}"), "parameters": parameters,
                "responses": {"200": {"description": "Done.", "schema": schema}},
            })
        };
        let path = format!("/iaas/api/{}s", kind.to_lowercase());
        document["paths"][&path] =
            json!({"get": operation("list", &[]), "post": operation("create", &[&body])});
        document["paths"][format!("{path}/{{id}}")] = json!({
            "get": operation("get", &[&id]), "patch": operation("update", &[&id, &body]), "delete": operation("delete", &[&id]),
        });
    }
    document
}
