//! A tool is declared once. Its schema, its checks and its reference page all come from that.

use std::sync::Arc;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Args, Operation, members, schema};

pub const DRY_RUN: &str = "dryRun";

/// What a tool does, for a client's annotations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Adds to what is there. Asking twice adds nothing more.
    Add,
    /// Replaces or removes something. Asking twice does nothing more.
    Replace,
    /// No promise either way.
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
    canonical: fn(Args) -> Result<Args, String>,
}

impl Tool {
    /// A tool whose arguments are the fields of `A`.
    pub fn typed<A>(name: &str, title: &str, access: Access, description: &str) -> Self
    where
        A: JsonSchema + Serialize + DeserializeOwned,
    {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let generated = settings.into_generator().into_root_schema_for::<A>().to_value();
        let tool = Self::untyped(Operation::named(name), title, access, description, portable(generated));
        Self { canonical: round_trip::<A>, ..tool }
    }

    pub fn untyped(operation: Operation, title: &str, access: Access, description: &str, schema: Args) -> Self {
        Self {
            operation,
            title: title.into(),
            description: description.into(),
            access,
            schema: schema.into(),
            canonical: Ok,
        }
    }

    /// Offers `dryRun`, as every tool that plans a write does.
    pub fn with_dry_run(mut self) -> Self {
        if let Some(Value::Object(properties)) = Arc::make_mut(&mut self.schema).get_mut("properties") {
            let description = "Only say what would happen; send nothing.";
            properties.insert(DRY_RUN.into(), json!({"type": "boolean", "description": description}));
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
        self.schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    /// The arguments in their one spelling, which is what is judged, logged and sent; and `dryRun`.
    pub fn check(&self, args: Args) -> Result<(Args, bool), String> {
        let mut args = schema::conform_arguments(args, &self.schema, &Args::new())?;
        let dry_run = args.shift_remove(DRY_RUN) == Some(Value::Bool(true));
        Ok(((self.canonical)(args)?, dry_run))
    }
}

pub fn parse<A: DeserializeOwned>(args: &Args) -> Result<A, String> {
    A::deserialize(args).map_err(|error| error.to_string())
}

fn round_trip<A: Serialize + DeserializeOwned>(args: Args) -> Result<Args, String> {
    let mut canonical = members(json!(parse::<A>(&args)?));
    canonical.retain(|_, value| !value.is_null());
    Ok(canonical)
}

/// Drops what schemars writes and some clients refuse: formats, titles and nullable types.
fn portable(generated: Value) -> Args {
    let mut generated = members(generated);
    let mut properties = generated.shift_remove("properties").map(members).unwrap_or_default();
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
    let mut schema = members(json!({"type": "object", "properties": properties, "additionalProperties": false}));
    schema.extend(generated.shift_remove_entry("required"));
    schema
}
