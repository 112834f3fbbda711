//! What a policy can say of an API: its operations, their arguments, and two values that are worked
//! out from them.

use std::sync::Arc;

use serde_json::Value;

use super::{Meta, Operations, openapi::Loaded};
use crate::{
    base::error::{InputError, SettingsError},
    model::{Args, Derived, Effect, Operation, schema::conform_some_arguments, tool::ValueKind},
    targets::Declarations,
};

/// How many items one call makes or removes.
pub const COUNT: &str = "count";
/// 1 if an argument forces the write, and otherwise 0.
pub const FORCED: &str = "forced";
/// The most references that are followed in a row. Only a cycle of references goes deeper.
const MAX_DEPTH: usize = 64;

pub struct ApiTools {
    /// The API's name, which is the prefix of the tools that search, describe and wrap its
    /// operations.
    pub name: String,
    pub operations: Option<Operations>,
}

impl ApiTools {
    fn load(&self, tool: &str) -> Option<Result<Arc<Loaded>, SettingsError>> {
        let operations = self.operations.as_ref()?;
        operations
            .catalogue
            .find(tool)
            .map(|_| operations.load(tool))
    }
}

impl Declarations for ApiTools {
    /// The `_write` wrapper tool is left out, because a write is judged as the operation that it
    /// calls, so a table for the wrapper would never apply.
    fn operations(&self) -> Vec<(Operation, bool)> {
        let reads = Meta::ALL
            .into_iter()
            .filter(|meta| *meta != Meta::Write)
            .map(|meta| (Operation::named(&meta.name(&self.name)), false));
        reads
            .chain(
                self.operations
                    .iter()
                    .flat_map(|operations| operations.judged.iter().cloned()),
            )
            .collect()
    }

    fn value(&self, tool: &str, name: &str) -> Option<Result<ValueKind, Vec<String>>> {
        Some(match self.load(tool)? {
            Ok(_) if [COUNT, FORCED].contains(&name) => Ok(ValueKind::Number),
            Ok(loaded) => kind_at(&loaded.schema, name, &loaded.definitions),
            Err(_) => Err(Vec::new()),
        })
    }

    fn effect_of(&self, tool: &str, args: &Args) -> Option<Result<Effect, InputError>> {
        Some(
            self.load(tool)?
                .map_err(|error| error.to_string().into())
                .and_then(|loaded| example_effect(&loaded, args.clone())),
        )
    }
}

/// The effect of a policy's example. `count` and `forced` in `args` set the derived values, unless
/// the operation has a real argument of that name.
fn example_effect(loaded: &Loaded, mut args: Args) -> Result<Effect, InputError> {
    let derived = [(COUNT, 1), (FORCED, 0)].map(|(name, usual)| {
        let stated = if has_argument(loaded, name) {
            None
        } else {
            args.shift_remove(name)
        };
        derived(loaded, name, stated.unwrap_or(usual.into()))
    });
    let values = conform_some_arguments(args, &loaded.schema, &loaded.definitions)?;
    Ok(Effect {
        dotted_names: dotted_names(loaded, &values),
        values,
        derived: derived.into(),
        ..Effect::default()
    })
}

fn has_argument(loaded: &Loaded, name: &str) -> bool {
    loaded
        .endpoint
        .parameters
        .iter()
        .any(|parameter| parameter.argument == name)
}

pub fn derived(loaded: &Loaded, name: &str, value: impl Into<Value>) -> (String, Derived) {
    (
        name.into(),
        Derived {
            value: value.into(),
            current: None,
            is_argument_too: has_argument(loaded, name),
        },
    )
}

/// The paths in `values` whose last name holds a dot that the API is known to take as part of the
/// name: the document declares that name, or declares a map of plain values, such as labels.
pub fn dotted_names(loaded: &Loaded, values: &Args) -> Vec<String> {
    let mut found = Vec::new();
    in_members(values, &loaded.schema, "", &loaded.definitions, &mut found);
    found
}

fn in_members(
    members: &Args,
    schema: &Args,
    prefix: &str,
    definitions: &Args,
    found: &mut Vec<String>,
) {
    let schema = resolved(schema, definitions);
    let others = schema.get("additionalProperties");
    for (name, value) in members {
        let (path, declared) = (
            format!("{prefix}{name}"),
            schema.get("properties").and_then(|all| all.get(name)),
        );
        // Beside a declared `spec`, the API may just as well take `spec.size` for nothing at all.
        let begins_with_a_field = name.match_indices('.').any(|(dot, _)| {
            name.get(..dot).is_some_and(|head| {
                schema
                    .get("properties")
                    .is_some_and(|all| all.get(head).is_some())
            })
        });
        let is_in_a_map = others.is_some_and(|others| ValueKind::of(others) != ValueKind::Any)
            && !begins_with_a_field;
        if name.contains('.') && (declared.is_some() || is_in_a_map) {
            found.push(path.clone());
        }
        let Some(Value::Object(inner)) = declared.or(others) else {
            continue;
        };
        for item in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .filter_map(Value::as_object)
        {
            in_members(item, inner, &format!("{path}."), definitions, found);
        }
    }
}

/// Follows references, and goes from a list to its items.
fn resolved<'a>(schema: &'a Args, definitions: &'a Args) -> &'a Args {
    let inner = |schema: &&'a Args| {
        schema
            .get("$ref")
            .and_then(|name| definitions.get(name.as_str()?))
            .or(schema.get("items"))?
            .as_object()
    };
    std::iter::successors(Some(schema), inner)
        .take(MAX_DEPTH)
        .last()
        .unwrap_or(schema)
}

/// The kind of value at a dotted path in a schema. If the path does not exist, the error lists the
/// valid names at the point where it goes wrong.
fn kind_at(schema: &Args, path: &str, definitions: &Args) -> Result<ValueKind, Vec<String>> {
    let schema = resolved(schema, definitions);
    let properties = match schema.get("properties") {
        Some(Value::Object(properties)) if !path.is_empty() => properties,
        _ => {
            let kind = ValueKind::of(&Value::Object(schema.clone()));
            return if path.is_empty() || kind == ValueKind::Any {
                Ok(kind)
            } else {
                Err(Vec::new())
            };
        }
    };
    let (name, rest) = if properties.contains_key(path) {
        (path, "")
    } else {
        path.split_once('.').unwrap_or((path, ""))
    };
    match properties.get(name).and_then(Value::as_object) {
        Some(property) => kind_at(property, rest, definitions).map_err(|known| {
            known
                .iter()
                .map(|inner| format!("{name}.{inner}"))
                .collect()
        }),
        None if schema
            .get("additionalProperties")
            .is_some_and(Value::is_object) =>
        {
            Ok(ValueKind::Any)
        }
        None => Err(properties.keys().cloned().collect()),
    }
}
