//! The tools and values that a policy can speak of.

use std::sync::Arc;

use serde_json::Value;

use super::Toolbox;
use crate::{
    base::calendar::{Clock, SystemClock},
    model::{
        Args, Operation,
        tool::{DRY_RUN, Tool},
    },
    policy::{ValueKind, Vocabulary},
    targets::{api::openapi::Loaded, charging as viaris},
};

impl Toolbox {
    /// An operation of any catalogue.
    fn catalogued(&self, name: &str) -> Option<Arc<Loaded>> {
        let mut all = self.apis.iter().filter_map(|api| api.operations.as_ref()).chain(&self.other_catalogues);
        all.find(|operations| operations.catalogue.find(name).is_some())?.load(name).ok()
    }

    fn known(&self, name: &str) -> Option<&Tool> {
        self.built_in().find(|tool| tool.name() == name)
    }
}

impl Vocabulary for Toolbox {
    fn writes(&self) -> &[Operation] {
        &self.writes
    }

    fn reads(&self) -> &[Operation] {
        &self.reads
    }

    fn value(&self, tool: &str, name: &str) -> Result<ValueKind, Vec<String>> {
        if let Some(loaded) = self.known(tool).is_none().then(|| self.catalogued(tool)).flatten() {
            return match name {
                "count" | "forced" => Ok(ValueKind::Number),
                _ => kind_at(&loaded.schema, name, &loaded.definitions, 0),
            };
        }
        let arguments =
            self.known(tool).into_iter().flat_map(Tool::properties).filter(|(argument, _)| *argument != DRY_RUN);
        let values: Vec<(&str, ValueKind)> = arguments
            .map(|(argument, schema)| (argument.as_str(), kind_of(schema)))
            .chain(viaris::tools::derived(tool))
            .collect();
        let found = values.iter().find(|(value, _)| *value == name).map(|(_, kind)| *kind);
        found.ok_or_else(|| values.iter().map(|(value, _)| (*value).to_owned()).collect())
    }

    fn values_of(&self, tool: &str, mut args: Args) -> Result<Args, String> {
        if let Some(loaded) = self.known(tool).is_none().then(|| self.catalogued(tool)).flatten() {
            let derived = [("count", 1), ("forced", 0)]
                .map(|(name, usual)| (name.to_owned(), args.shift_remove(name).unwrap_or(usual.into())));
            // An example gives only the arguments that it is about.
            let mut schema = loaded.schema.clone();
            schema.shift_remove("required");
            return Ok(crate::model::schema::conform_arguments(args, &schema, &loaded.definitions)?
                .into_iter()
                .chain(derived)
                .collect());
        }
        // An example may state a derived value, since `skewSeconds` depends on when it is run.
        let stated = viaris::tools::derived(tool).and_then(|(name, _)| args.shift_remove_entry(name));
        let mut values = match self.known(tool).ok_or("unknown tool")?.check(args.clone()) {
            Ok((checked, _)) => viaris::tools::values(tool, checked, SystemClock.now())?,
            Err(error) if stated.is_some() && error.ends_with("is required") => args,
            Err(error) => return Err(error),
        };
        values.extend(stated);
        Ok(values)
    }

    fn state_values(&self) -> &[&str] {
        &viaris::STATE_VALUES
    }

    fn targets(&self) -> Vec<String> {
        self.chargers.iter().cloned().chain(self.apis.iter().map(|api| api.name.clone())).collect()
    }
}

/// What a dotted path into a schema leads to; or, where it goes wrong, the names that would have been right.
fn kind_at(schema: &Args, path: &str, definitions: &Args, depth: usize) -> Result<ValueKind, Vec<String>> {
    let referred = schema.get("$ref").and_then(|name| definitions.get(name.as_str()?));
    if let Some(Value::Object(inner)) = referred.or(schema.get("items")).filter(|_| depth < 64) {
        return kind_at(inner, path, definitions, depth + 1);
    }
    let Some(Value::Object(properties)) = schema.get("properties").filter(|_| !path.is_empty()) else {
        let kind = kind_of(&Value::Object(schema.clone()));
        return if path.is_empty() || kind == ValueKind::Any { Ok(kind) } else { Err(Vec::new()) };
    };
    let (name, rest) =
        if properties.contains_key(path) { (path, "") } else { path.split_once('.').unwrap_or((path, "")) };
    match properties.get(name).and_then(Value::as_object) {
        Some(property) => kind_at(property, rest, definitions, depth + 1)
            .map_err(|known| known.iter().map(|inner| format!("{name}.{inner}")).collect()),
        None if schema.get("additionalProperties").is_some_and(Value::is_object) => Ok(ValueKind::Any),
        None => Err(properties.keys().cloned().collect()),
    }
}

fn kind_of(schema: &Value) -> ValueKind {
    match schema.get("type").and_then(Value::as_str) {
        Some("integer" | "number") => ValueKind::Number,
        Some("boolean") => ValueKind::Boolean,
        Some("string") => ValueKind::Text,
        Some("array") => schema.get("items").map_or(ValueKind::Any, kind_of),
        _ => ValueKind::Any,
    }
}
