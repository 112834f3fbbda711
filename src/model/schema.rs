//! Checks arguments against a JSON Schema, and gives each value its declared type.
//!
//! Clients send numbers, booleans and objects as strings. They are converted here, before the
//! policy runs and only when exact, so that the guard and the executor read the same value.

use serde_json::{Number, Value};

use super::{Args, members};
use crate::base::{
    calendar::WEEKDAYS,
    error::InputError,
    text::{clean, list, quote, suggestion},
};

const MAX_DEPTH: usize = 32;
/// Limits the work of one check, since nested `anyOf`s multiply it. No ordinary call comes near.
const MAX_STEPS: usize = 200_000;

/// Checks `args` against `schema`, and converts each value to its declared type. `definitions`
/// holds the schemas that `$ref`s name.
pub fn conform_arguments(
    args: Args,
    schema: &Args,
    definitions: &Args,
) -> Result<Args, InputError> {
    let mut checker = Checker {
        definitions,
        steps: 0,
    };
    checker
        .conform(Value::Object(args), schema, "", 0)
        .map(members)
}

struct Checker<'a> {
    definitions: &'a Args,
    steps: usize,
}

impl Checker<'_> {
    fn conform(
        &mut self,
        value: Value,
        schema: &Args,
        path: &str,
        depth: usize,
    ) -> Result<Value, InputError> {
        self.steps += 1;
        if depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Err(format!(
                "the arguments are nested more than {MAX_DEPTH} deep, or are too many to check"
            )
            .into());
        }
        if let Some(name) = schema.get("$ref").and_then(Value::as_str) {
            return self.conform_to(value, self.definitions.get(name), path, depth + 1);
        }
        let mut value = respell(convert(value, schema, path)?, schema);
        check_bounds(&value, schema, path)?;
        if let Some(Value::Array(alternatives)) = schema.get("anyOf") {
            value = self.first_fit(&value, alternatives, path, depth)?;
        }
        match value {
            Value::Object(members) => self
                .conform_members(members, schema, path, depth)
                .map(Value::Object),
            Value::Array(items) => (items.into_iter().enumerate())
                .map(|(index, item)| {
                    self.conform_to(
                        item,
                        schema.get("items"),
                        &format!("{path}[{index}]"),
                        depth + 1,
                    )
                })
                .collect(),
            scalar => Ok(scalar),
        }
    }

    fn conform_to(
        &mut self,
        value: Value,
        schema: Option<&Value>,
        path: &str,
        depth: usize,
    ) -> Result<Value, InputError> {
        self.conform(
            value,
            schema.and_then(Value::as_object).unwrap_or(&Args::new()),
            path,
            depth,
        )
    }

    /// Prefers an alternative that takes the value as it is to one that must convert it.
    fn first_fit(
        &mut self,
        value: &Value,
        alternatives: &[Value],
        path: &str,
        depth: usize,
    ) -> Result<Value, InputError> {
        let mut best = Err(format!("`{path}` fits none of its alternatives").into());
        for alternative in alternatives {
            match self.conform_to(value.clone(), Some(alternative), path, depth + 1) {
                Ok(fitted) if fitted == *value => return Ok(fitted),
                other if best.is_err() => best = other,
                _ => {}
            }
        }
        best
    }

    fn conform_members(
        &mut self,
        given: Args,
        schema: &Args,
        path: &str,
        depth: usize,
    ) -> Result<Args, InputError> {
        let none = Args::new();
        let properties = schema
            .get("properties")
            .and_then(Value::as_object)
            .unwrap_or(&none);
        let others = schema.get("additionalProperties");
        let path_to = |name: &str| {
            if path.is_empty() {
                clean(name, 64)
            } else {
                format!("{path}.{}", clean(name, 64))
            }
        };
        let mut conformed = Args::new();
        for (name, value) in given {
            let declared = properties.get(&name);
            // A name that differs from a declared one only in letter case is refused. A server that
            // ignores case would read it as the declared field, bypassing the checks on that field.
            let disguised = || {
                properties
                    .keys()
                    .any(|known| known.eq_ignore_ascii_case(&name))
            };
            if declared.is_none() && (others == Some(&Value::Bool(false)) || disguised()) {
                let hint = suggestion(&name, properties.keys().map(String::as_str));
                let known = if hint.is_empty() {
                    format!("; it takes {}", known_names(properties))
                } else {
                    hint
                };
                return Err(format!("unknown argument `{}`{known}", path_to(&name)).into());
            }
            match value {
                // Clients send null for an argument that they leave out, so a top-level null is
                // dropped. A nested null is kept, because it can mean "clear this field".
                Value::Null if path.is_empty() => {}
                Value::Null => drop(conformed.insert(name, value)),
                _ => {
                    let value =
                        self.conform_to(value, declared.or(others), &path_to(&name), depth + 1)?;
                    conformed.insert(name, value);
                }
            }
        }
        let mut required = schema
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        match required.find(|name| !conformed.contains_key(*name)) {
            Some(name) => Err(format!("`{}` is required", path_to(name)).into()),
            None => Ok(conformed),
        }
    }
}

fn known_names(properties: &Args) -> String {
    if properties.is_empty() {
        "none".into()
    } else {
        clean(&list(properties.keys()), 600)
    }
}

fn convert(value: Value, schema: &Args, path: &str) -> Result<Value, InputError> {
    let Some(wanted) = schema.get("type").and_then(Value::as_str) else {
        return Ok(value);
    };
    let parsed = match &value {
        Value::String(text) if wanted == "boolean" => {
            text.trim().to_lowercase().parse().ok().map(Value::Bool)
        }
        Value::String(text) if wanted == "array" => {
            serde_json::from_str(text).ok().filter(Value::is_array)
        }
        Value::String(text) if wanted != "string" => serde_json::from_str(text).ok(),
        _ => None,
    };
    match (wanted, parsed.unwrap_or(value)) {
        ("integer", Value::Number(number)) if let Some(whole) = whole(&number) => Ok(whole.into()),
        ("string", Value::Number(number)) if number.is_i64() => Ok(number.to_string().into()),
        ("array", Value::String(text)) => Ok(text.split(',').map(str::trim).collect()),
        ("string", value @ Value::String(_))
        | ("number", value @ Value::Number(_))
        | ("boolean", value @ Value::Bool(_))
        | ("array", value @ Value::Array(_))
        | ("object", value @ Value::Object(_)) => Ok(value),
        (_, value) => {
            let wanted = match wanted {
                "integer" if value.is_i64() || value.is_u64() => {
                    "below 2^53, past which no limit can be checked exactly"
                }
                "integer" => "a whole number",
                "number" => "a number",
                "boolean" => "true or false",
                "array" => "a list",
                "object" => "an object",
                _ => "text",
            };
            Err(format!("`{path}` must be {wanted}, not {}", describe(&value)).into())
        }
    }
}

/// A choice in another letter case, or a weekday spelt out, becomes the choice as it is declared.
fn respell(value: Value, schema: &Args) -> Value {
    let Some((typed, choices)) = value
        .as_str()
        .zip(schema.get("enum").and_then(Value::as_array))
    else {
        return value;
    };
    let typed = typed.trim().to_lowercase();
    let is_weekday = WEEKDAYS.contains(&typed.as_str());
    let fits = |choice: &str| {
        choice.to_lowercase() == typed
            || (is_weekday && choice.len() == 3 && typed.starts_with(choice))
    };
    match choices
        .iter()
        .filter(|choice| choice.as_str().is_some_and(fits))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [only] => (*only).clone(),
        _ => value,
    }
}

/// The number as an integer, if it is whole and small enough for an `f64` to hold exactly. Limits
/// are compared as `f64`.
fn whole(number: &Number) -> Option<i64> {
    number
        .as_f64()
        .filter(|real| real.fract() == 0.0 && real.abs() < 2f64.powi(53))
        .map(|real| real as i64)
}

fn check_bounds(value: &Value, schema: &Args, path: &str) -> Result<(), InputError> {
    if let Some(Value::Array(choices)) = schema.get("enum")
        && !choices.iter().any(|choice| same_value(choice, value))
    {
        return Err(format!(
            "`{path}` must be one of {}, not {}",
            clean(&list(choices), 600),
            describe(value)
        )
        .into());
    }
    let (size, low, high, unit) = match value {
        Value::Number(number) => (
            number.as_f64().unwrap_or(f64::MAX),
            "minimum",
            "maximum",
            "",
        ),
        Value::String(text) => (
            text.chars().count() as f64,
            "minLength",
            "maxLength",
            " characters",
        ),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items"),
        _ => return Ok(()),
    };
    let bound = |keyword| schema.get(keyword).and_then(Value::as_f64);
    match (bound(low), bound(high)) {
        (Some(low), _) if size < low => {
            Err(format!("`{path}` must be at least {low}{unit}, not {size}").into())
        }
        (_, Some(high)) if size > high => {
            Err(format!("`{path}` must be at most {high}{unit}, not {size}").into())
        }
        _ => Ok(()),
    }
}

/// Equality in which 16 and 16.0 are one number.
pub fn same_value(a: &Value, b: &Value) -> bool {
    a == b || ((a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64())
}

pub fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}

/// As [`conform_arguments`], but no top-level argument is required, because a policy's example
/// gives only the arguments that it tests.
pub fn conform_some_arguments(
    args: Args,
    schema: &Args,
    definitions: &Args,
) -> Result<Args, InputError> {
    let mut schema = schema.clone();
    schema.shift_remove("required");
    conform_arguments(args, &schema, definitions)
}
