//! An API's tools: one for each operation, or a few that reach all of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Api, ApiOperation,
    openapi::{Index, full_view},
};
use crate::{
    base::error::SettingsError,
    model::{
        Args, Operation, members,
        tool::{Access, DRY_RUN, Tool},
    },
};

pub const AGAIN: &str = "again";
pub const FIELDS: &str = "fields";
pub const ALL_PAGES: &str = "allPages";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    Status,
    Describe,
    Search,
    Read,
    Write,
}

/// Interlock's own arguments, beside an operation's.
pub fn controls(writes: bool) -> [(&'static str, Value); 2] {
    let flag = |description: &str| json!({"type": "boolean", "description": description});
    if writes {
        [
            (DRY_RUN, flag("Only say what would happen; send nothing.")),
            (
                AGAIN,
                flag("Create it again although the same was created in the last five minutes."),
            ),
        ]
    } else {
        let fields = json!({"type": "array", "items": {"type": "string"}, "description": "Keep only these fields, of each item in a list. Dots go deeper."});
        [
            (FIELDS, fields),
            (
                ALL_PAGES,
                flag("Gather every page of a list, up to a limit."),
            ),
        ]
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Test {
    /// Also log in and make one request.
    pub test: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OperationName {
    /// An operation's name.
    pub tool: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// What you want to do, in plain words, such as "power off a machine".
    #[schemars(length(max = 500))]
    pub query: String,
}

impl Meta {
    pub const ALL: [Self; 5] = [
        Self::Status,
        Self::Describe,
        Self::Search,
        Self::Read,
        Self::Write,
    ];

    pub fn name(self, api: &str) -> String {
        let ending = match self {
            Self::Status => "connection_status",
            Self::Describe => "describe_operation",
            Self::Search => "search_operations",
            Self::Read => "read",
            Self::Write => "write",
        };
        format!("{api}_{ending}")
    }

    pub fn tool(self, api: &str) -> Tool {
        let name = self.name(api);
        let wrapper = |title, access, description: &str| {
            let mut properties = members(json!({
                "tool": {"type": "string", "description": "An operation's name."},
                "arguments": {"type": "object", "description": format!("As {api}_describe_operation gives them.")},
            }));
            properties.extend(
                controls(access != Access::Read).map(|(name, schema)| (name.to_owned(), schema)),
            );
            let schema = json!({"type": "object", "properties": properties, "required": ["tool"], "additionalProperties": false});
            Tool::untyped(
                Operation::named(&name),
                title,
                access,
                description,
                members(schema),
            )
        };
        match self {
            Self::Status => Tool::typed::<Test>(
                &name,
                "Connection status",
                Access::Read,
                "How this API is set up, whether its login works, and how many operations there are.",
            ),
            Self::Describe => Tool::typed::<OperationName>(
                &name,
                "Describe an operation",
                Access::Read,
                "An operation's method, path, parameters and whole body schema.",
            ),
            Self::Search => Tool::typed::<Query>(
                &name,
                "Search operations",
                Access::Read,
                "Finds the API's operations that fit a request. Start here, then describe the one that you choose.",
            ),
            Self::Read => wrapper(
                "Call a read operation",
                Access::Read,
                "Calls an operation that reads. It can never write.",
            ),
            Self::Write => wrapper(
                "Call a write operation",
                Access::Act,
                "Calls an operation that writes. The policy judges that operation, and most take a second step, confirm_change.",
            ),
        }
    }
}

impl ApiOperation<'_> {
    pub fn tool(&self) -> Result<Tool, SettingsError> {
        let (title, description, mut schema) = self
            .operations
            .catalogue
            .listing(&self.entry.name)
            .map_err(|error| error.to_string())?;
        if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
            for (name, control) in controls(self.writes) {
                properties.entry(name).or_insert(control);
            }
        }
        let access = match self.entry.method.as_str() {
            _ if !self.writes => Access::Read,
            "PUT" | "DELETE" => Access::Replace,
            _ => Access::Act,
        };
        Ok(Tool::untyped(
            Operation::named(&self.entry.name),
            &title,
            access,
            &description,
            schema,
        ))
    }

    pub fn describe(&self) -> Result<Args, SettingsError> {
        let loaded = self.load()?;
        let (endpoint, view) = (&loaded.endpoint, |schema| {
            full_view(schema, &loaded.definitions)
        });
        let parameters = endpoint.parameters.iter().map(|each| {
            json!({"argument": each.argument, "name": each.name, "in": each.place, "required": each.required && each.default.is_none(), "default": each.default, "schema": view(&each.schema)})
        });
        Ok(members(json!({
            "tool": self.entry.name, "method": endpoint.method, "path": endpoint.path, "operationId": endpoint.operation_id,
            "description": endpoint.describe(), "writes": self.writes, "parameters": parameters.collect::<Value>(),
            "body": endpoint.body.as_ref().map(|body| json!({"mediaType": body.media, "required": body.required, "schema": view(&body.schema)})),
        })))
    }
}

impl Api {
    /// The operations that fit, best first, each with its title. The index is built at the first
    /// search.
    pub fn search(&self, query: &str) -> Result<Vec<(ApiOperation<'_>, &str)>, SettingsError> {
        let Some(operations) = &self.tools.operations else {
            return Ok(Vec::new());
        };
        let (index, titles) = match self.index.get() {
            Some(built) => built,
            None => {
                let mut words = operations
                    .catalogue
                    .words()
                    .map_err(|error| error.to_string())?;
                let (titles, words): (Vec<String>, Vec<String>) = operations
                    .catalogue
                    .entries
                    .iter()
                    .map(|entry| words.remove(&entry.name).unwrap_or_default())
                    .unzip();
                self.index
                    .get_or_init(|| (Index::new(words.iter().map(String::as_str)), titles))
            }
        };
        let exact = operations.catalogue.find(query.trim());
        let numbers = exact.into_iter().chain(
            index
                .search(query)
                .into_iter()
                .filter(|number| Some(*number) != exact),
        );
        Ok(numbers
            .filter_map(|number| {
                self.numbered(number)
                    .zip(titles.get(number).map(String::as_str))
            })
            .collect())
    }
}
