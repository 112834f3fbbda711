//! Brings the three dialects of schema down to the few keywords that `crate::model::schema` checks.
//!
//! References stay references, so that recursive schemas load and none is copied.

use serde_json::{Value, json};

use super::document::{Document, Part, Referent};
use crate::{
    base::{error::InputError, text::clean},
    model::{Args, members},
    wire::http::UPLOAD_CONTENT,
};

const MAX_DEPTH: usize = 48;
/// Limits the work of compiling. `allOf` copies its parts, so a small document can expand without
/// bound.
const MAX_NODES: usize = 2_000_000;
const KEPT: [&str; 7] = [
    "enum",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

pub struct Schemas<'a> {
    document: &'a Document,
    pub definitions: Args,
    pending: Vec<Referent>,
    /// The definitions whose `allOf` is being merged, innermost last.
    merging: Vec<String>,
    nodes: usize,
}

/// The schema of the object by which an agent passes a file.
pub fn upload() -> Args {
    let text = |description: &str| json!({"type": "string", "description": description});
    let properties = json!({UPLOAD_CONTENT: text("The file's bytes, in base64."), "fileName": text("Its name."), "mediaType": text("Such as image/png.")});
    members(
        json!({"type": "object", "properties": properties, "required": [UPLOAD_CONTENT], "additionalProperties": false}),
    )
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            definitions: Args::new(),
            pending: Vec::new(),
            merging: Vec::new(),
            nodes: 0,
        }
    }

    /// Normalises a schema, and adds every schema that it refers to to `definitions`. After an
    /// error, none of those additions is kept.
    pub fn add(&mut self, schema: &Value, from: &Part) -> Result<Args, InputError> {
        let known = self.definitions.len();
        let added = self.normal(schema, from, 0).and_then(|normal| {
            while let Some(referent) = self.pending.pop() {
                let definition = self.normal(referent.value(), &referent.file, 0)?;
                self.definitions.insert(referent.name(), definition.into());
            }
            Ok(normal)
        });
        if added.is_err() {
            let spoilt: Vec<String> = self.definitions.keys().skip(known).cloned().collect();
            spoilt
                .iter()
                .rev()
                .for_each(|name| drop(self.definitions.swap_remove(name)));
            (self.pending, self.merging) = (Vec::new(), Vec::new());
        }
        added
    }

    fn normal(&mut self, schema: &Value, from: &Part, depth: usize) -> Result<Args, InputError> {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err("its schema is too deep or too large".into());
        }
        if let Some(referent) = self.document.follow(schema, from)? {
            let name = referent.name();
            if !self.definitions.contains_key(&name) {
                self.definitions.insert(name.clone(), json!({}));
                self.pending.push(referent);
            }
            return Ok(members(json!({"$ref": name})));
        }
        if schema.get("type").is_some_and(|kind| kind == "file")
            || schema
                .get("format")
                .is_some_and(|format| format == "binary")
        {
            return Ok(upload());
        }
        let mut normal = scalar_keywords(schema);
        self.add_members(&mut normal, schema, from, depth)?;
        for keyword in ["items", "additionalProperties"] {
            match schema.get(keyword) {
                Some(inner @ Value::Object(_)) => {
                    drop(normal.insert(keyword.into(), self.normal(inner, from, depth + 1)?.into()))
                }
                Some(Value::Bool(false)) if keyword != "items" => {
                    drop(normal.insert(keyword.into(), false.into()))
                }
                _ => {}
            }
        }
        // In real documents the alternatives overlap, so `oneOf` is read as `anyOf`.
        if let Some(Value::Array(alternatives)) = schema.get("oneOf").or(schema.get("anyOf")) {
            let real = alternatives
                .iter()
                .filter(|alternative| alternative.get("type").is_none_or(|kind| kind != "null"));
            let real: Vec<Value> = real
                .map(|alternative| self.normal(alternative, from, depth + 1).map(Value::from))
                .collect::<Result<_, _>>()?;
            if !real.is_empty() {
                normal.insert("anyOf".into(), real.into());
            }
        }
        for part in schema
            .get("allOf")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
        {
            merge(&mut normal, self.inlined(part, from, depth + 1)?);
        }
        Ok(normal)
    }

    fn add_members(
        &mut self,
        normal: &mut Args,
        schema: &Value,
        from: &Part,
        depth: usize,
    ) -> Result<(), InputError> {
        let declared = schema.get("properties").and_then(Value::as_object);
        let is_read_only = |name: &str| {
            declared
                .and_then(|declared| declared.get(name)?.get("readOnly"))
                .is_some_and(|flag| flag == true)
        };
        let mut properties = Args::new();
        for (name, property) in declared
            .into_iter()
            .flatten()
            .filter(|(name, _)| !is_read_only(name))
        {
            properties.insert(name.clone(), self.normal(property, from, depth + 1)?.into());
        }
        if !properties.is_empty() {
            normal.entry("type").or_insert("object".into());
            normal.insert("properties".into(), properties.into());
        }
        let required = schema
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let required: Vec<&str> = required.filter(|name| !is_read_only(name)).collect();
        if !required.is_empty() {
            normal.insert("required".into(), json!(required));
        }
        Ok(())
    }

    fn inlined(&mut self, part: &Value, from: &Part, depth: usize) -> Result<Args, InputError> {
        match self.document.follow(part, from)? {
            None => self.normal(part, from, depth),
            Some(referent) if self.merging.contains(&referent.name()) || depth > MAX_DEPTH => {
                Ok(Args::new())
            }
            Some(referent) => {
                self.merging.push(referent.name());
                let mut inlined = self.inlined(referent.value(), &referent.file, depth + 1)?;
                self.merging.pop();
                // Drop the parent's alternatives. If a parent lists its children as alternatives,
                // each child would otherwise inherit that list and refer back to itself.
                inlined.shift_remove("anyOf");
                Ok(inlined)
            }
        }
    }
}

fn scalar_keywords(schema: &Value) -> Args {
    let mut normal = Args::new();
    let kinds = schema
        .get("type")
        .map(|kind| {
            kind.as_array()
                .map_or(std::slice::from_ref(kind), Vec::as_slice)
        })
        .unwrap_or_default();
    let is_known = |kind: &&Value| {
        ["string", "integer", "number", "boolean", "array", "object"]
            .iter()
            .any(|known| *kind == known)
    };
    if let [only] = kinds.iter().filter(is_known).collect::<Vec<_>>().as_slice() {
        normal.insert("type".into(), (*only).clone());
    }
    let description = ["description", "title"]
        .into_iter()
        .find_map(|key| schema.get(key)?.as_str());
    normal.extend(description.map(|text| ("description".into(), clean(text, 300).into())));
    normal.extend(
        KEPT.into_iter()
            .filter_map(|keyword| Some((keyword.into(), schema.get(keyword)?.clone()))),
    );
    normal.extend(
        schema
            .get("const")
            .map(|only| ("enum".into(), json!([only]))),
    );
    // Drop an `enum` that does not fit the type. Some generators put the items' choices on the list
    // itself, or write an integer's choices as strings.
    let kind = normal.get("type").and_then(Value::as_str).map(String::from);
    let is_of_kind = |choice: &Value| match kind.as_deref() {
        Some("string") => choice.is_string() || choice.is_null(),
        Some("array" | "object") => false,
        Some(_) => !choice.is_string(),
        None => true,
    };
    normal.retain(|keyword, value| {
        keyword != "enum"
            || value
                .as_array()
                .is_some_and(|choices| !choices.is_empty() && choices.iter().all(is_of_kind))
    });
    normal
}

fn merge(into: &mut Args, part: Args) {
    for (keyword, value) in part {
        match (into.get_mut(&keyword), value) {
            (Some(Value::Object(properties)), Value::Object(more)) if keyword == "properties" => {
                properties.extend(more)
            }
            (Some(Value::Array(required)), Value::Array(more)) if keyword == "required" => {
                let new: Vec<Value> = more
                    .into_iter()
                    .filter(|name| !required.contains(name))
                    .collect();
                required.extend(new);
            }
            (Some(_), _) => {}
            (None, value) => drop(into.insert(keyword, value)),
        }
    }
}
