//! A tool is declared once. Its schema, its checks and its reference page all come from that.

use std::sync::Arc;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Args, Operation, members, schema};
use crate::base::error::InputError;

pub const DRY_RUN: &str = "dryRun";
/// The size limit of one call's arguments, as JSON.
const MAX_ARGUMENT_BYTES: usize = 16 * 1024;

/// What a tool does, for a client's annotations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Adds to what is there. Asking twice adds nothing more.
    Add,
    /// Replaces or removes something. Asking twice does nothing more.
    Replace,
    /// Repeating the call may have a further effect, and the call may destroy something.
    Act,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub operation: Operation,
    pub title: String,
    pub description: String,
    pub access: Access,
    /// Flat and portable: an object, one `type` for each property, and no references.
    pub schema: Arc<Args>,
    /// A value that a policy can limit, and that is worked out from the arguments.
    pub derived: Option<(&'static str, ValueKind)>,
    canonical: fn(Args) -> Result<Args, InputError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    Boolean,
    Text,
    Window,
    Any,
}

impl ValueKind {
    pub fn of(schema: &Value) -> Self {
        match schema.get("type").and_then(Value::as_str) {
            Some("integer" | "number") => Self::Number,
            Some("boolean") => Self::Boolean,
            Some("string") => Self::Text,
            Some("array") => schema.get("items").map_or(Self::Any, Self::of),
            _ => Self::Any,
        }
    }
}

impl Tool {
    /// A tool whose arguments are the fields of `A`.
    pub fn typed<A>(name: &str, title: &str, access: Access, description: &str) -> Self
    where
        A: JsonSchema + Serialize + DeserializeOwned,
    {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let generated = settings
            .into_generator()
            .into_root_schema_for::<A>()
            .to_value();
        let tool = Self::untyped(
            Operation::named(name),
            title,
            access,
            description,
            portable(generated),
        );
        Self {
            canonical: round_trip::<A>,
            ..tool
        }
    }

    pub fn untyped(
        operation: Operation,
        title: &str,
        access: Access,
        description: &str,
        schema: Args,
    ) -> Self {
        Self {
            operation,
            title: title.into(),
            description: description.into(),
            access,
            schema: schema.into(),
            derived: None,
            canonical: Ok,
        }
    }

    pub fn deriving(self, name: &'static str, kind: ValueKind) -> Self {
        Self {
            derived: Some((name, kind)),
            ..self
        }
    }

    /// Offers `dryRun`, as every tool that plans a write does.
    pub fn with_dry_run(mut self) -> Self {
        if let Some(Value::Object(properties)) =
            Arc::make_mut(&mut self.schema).get_mut("properties")
        {
            let description = "Only say what would happen; send nothing.";
            properties.insert(
                DRY_RUN.into(),
                json!({"type": "boolean", "description": description}),
            );
        }
        self
    }

    pub fn name(&self) -> &str {
        &self.operation.tool
    }

    pub fn writes(&self) -> bool {
        self.access != Access::Read
    }

    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
    }

    /// The kind of the argument or derived value called `name`. If there is none, the error lists
    /// the names that exist.
    pub fn value_kind(&self, name: &str) -> Result<ValueKind, Vec<String>> {
        let arguments = self
            .properties()
            .filter(|(argument, _)| *argument != DRY_RUN);
        let values: Vec<(&str, ValueKind)> = arguments
            .map(|(argument, schema)| (argument.as_str(), ValueKind::of(schema)))
            .chain(self.derived)
            .collect();
        let found = values
            .iter()
            .find(|(value, _)| *value == name)
            .map(|(_, kind)| *kind);
        found.ok_or_else(|| {
            values
                .iter()
                .map(|(value, _)| (*value).to_owned())
                .collect()
        })
    }

    /// Checks the arguments, and returns their canonical form, which is what is judged, logged and
    /// sent. The flag says whether `dryRun` was set.
    pub fn check(&self, args: Args) -> Result<(Args, bool), InputError> {
        if serde_json::to_vec(&args).is_ok_and(|json| json.len() > MAX_ARGUMENT_BYTES) {
            return Err(format!(
                "the arguments are larger than the limit of {} KiB",
                MAX_ARGUMENT_BYTES / 1024
            )
            .into());
        }
        let mut args = schema::conform_arguments(args, &self.schema, &Args::new())?;
        let dry_run = args.shift_remove(DRY_RUN) == Some(Value::Bool(true));
        Ok(((self.canonical)(args)?, dry_run))
    }
}

pub fn parse<A: DeserializeOwned>(args: &Args) -> Result<A, InputError> {
    Ok(A::deserialize(args).map_err(|error| error.to_string())?)
}

fn round_trip<A: Serialize + DeserializeOwned>(args: Args) -> Result<Args, InputError> {
    let mut canonical = members(json!(parse::<A>(&args)?));
    canonical.retain(|_, value| !value.is_null());
    Ok(canonical)
}

/// Drops what schemars writes and some clients refuse: formats, titles and nullable types.
fn portable(generated: Value) -> Args {
    let mut generated = members(generated);
    let mut properties = generated
        .shift_remove("properties")
        .map(members)
        .unwrap_or_default();
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|keyword, _| !["format", "default", "title"].contains(&keyword.as_str()));
        if let Some(Value::Array(types)) = property.get("type") {
            let plain = types.iter().find(|name| *name != "null").cloned();
            property.insert("type".into(), plain.unwrap_or_default());
        }
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
    }
    let mut schema =
        members(json!({"type": "object", "properties": properties, "additionalProperties": false}));
    schema.extend(generated.shift_remove_entry("required"));
    schema
}
