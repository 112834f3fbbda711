//! Every tool that this process knows, which is also all that a policy can speak of.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::{Api, Found, Meta, Operations, Plain},
    calendar::{Clock, SystemClock},
    change::{Args, Operation},
    home::Home,
    openapi::{Catalogue, Loaded},
    policy::{ValueKind, Vocabulary},
    tool::{Access, DRY_RUN, Tool},
    viaris,
};

pub const CONFIRM: &str = "confirm_change";
pub const UNDO: &str = "undo_change";
pub const GET_POLICY: &str = "get_policy";
pub const GET_CHANGE: &str = "get_change";
pub const LIST_CHANGES: &str = "list_changes";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Confirm {
    /// From the preview.
    pub token: String,
    /// The preview's summary, word for word.
    pub summary: String,
    /// Only if the owner has read you the approval code from their phone.
    pub code: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OneChange {
    /// From a write's result, or from list_changes.
    #[schemars(range(min = 1))]
    pub change_id: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Latest {
    /// How many; 20 if left out.
    #[schemars(range(min = 1, max = 200))]
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Nothing {}

pub struct Toolbox {
    charger_tools: Vec<Tool>,
    gate_tools: Vec<Tool>,
    chargers: Vec<String>,
    has_broker: bool,
    apis: Vec<Api>,
    /// The home folder's other catalogues: one policy serves processes with different targets.
    other_catalogues: Vec<Operations>,
    reads: Vec<Operation>,
    writes: Vec<Operation>,
}

/// What a tool's name stands for.
#[derive(Clone, Copy)]
pub enum Callable<'a> {
    BuiltIn(&'a Tool),
    Meta(&'a Api, Meta),
    Operation(Found<'a>),
}

fn gate_tools() -> Vec<Tool> {
    vec![
        Tool::typed::<Confirm>(CONFIRM, "Confirm a previewed change", Access::Replace,
            "Performs the change that a preview described. It happens once: calling again returns the same outcome. For a change that needs a person, it tells whether they have approved."),
        Tool::typed::<OneChange>(UNDO, "Undo a change", Access::Replace,
            "Restores what an applied change replaced. It is judged like any other write, and refused if the setting has moved since.").with_dry_run(),
        Tool::typed::<Nothing>(GET_POLICY, "What the policy allows", Access::Read,
            "What you may do alone, what needs a person, what is never allowed, and what is left of each rate and budget."),
        Tool::typed::<OneChange>(GET_CHANGE, "One change", Access::Read,
            "Where a change stands. If it is unknown or still running, the target is read again."),
        Tool::typed::<Latest>(LIST_CHANGES, "Recent changes", Access::Read, "The latest changes and attempts, newest first."),
    ]
}

impl Toolbox {
    pub fn new(chargers: Vec<String>, has_broker: bool, apis: Vec<Api>, other_catalogues: Vec<Operations>) -> Self {
        let (charger_tools, gate_tools) = (viaris::tools::all(), gate_tools());
        // `confirm_change` is the gate itself, and no table can speak of it.
        let built_in = charger_tools
            .iter()
            .chain(&gate_tools)
            .filter(|tool| tool.name() != CONFIRM)
            .map(|tool| (tool.operation.clone(), tool.writes()));
        let names = apis.iter().map(|api| api.name.as_str()).chain([crate::vcfa::NAME]);
        let metas = names.flat_map(|api| {
            Meta::ALL
                .into_iter()
                .filter(|meta| *meta != Meta::Write)
                .map(move |meta| (Operation::named(&meta.name(api)), false))
        });
        let catalogued = apis
            .iter()
            .filter_map(|api| api.operations.as_ref())
            .chain(&other_catalogues)
            .flat_map(|operations| operations.judged.iter().cloned());
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for (operation, is_write) in built_in.chain(metas).chain(catalogued) {
            if is_write { &mut writes } else { &mut reads }.push(operation);
        }
        Self { reads, writes, charger_tools, gate_tools, chargers, has_broker, apis, other_catalogues }
    }

    /// The catalogues in the home folder that none of `apis` has open.
    pub fn other_catalogues(home: &Home, apis: &[Api]) -> Vec<Operations> {
        let in_use = |path: &std::path::Path| apis.iter().any(|api| api.catalogue_path == path);
        let files = home
            .catalogue("")
            .parent()
            .and_then(|folder| folder.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path());
        let catalogues = files
            .filter(|path| path.extension().is_some_and(|ending| ending == "db") && !in_use(path))
            .filter_map(|path| Catalogue::open(&path).ok()?);
        catalogues
            .map(|catalogue| match catalogue.kind.as_str() {
                crate::vcfa::NAME => Operations::new(catalogue, &crate::vcfa::Vcfa { cloudapi_version: String::new() }),
                _ => Operations::new(catalogue, &Plain),
            })
            .collect()
    }

    pub fn apis(&self) -> &[Api] {
        &self.apis
    }

    pub fn resolve(&self, name: &str) -> Option<Callable<'_>> {
        let meta = || {
            self.apis.iter().find_map(|api| {
                Meta::ALL.into_iter().find(|meta| meta.name(&api.name) == name).map(|meta| Callable::Meta(api, meta))
            })
        };
        self.find(name)
            .map(Callable::BuiltIn)
            .or_else(|| self.apis.iter().find_map(|api| api.find(name)).map(Callable::Operation))
            .or_else(meta)
    }

    /// An operation of any catalogue.
    fn catalogued(&self, name: &str) -> Option<Arc<Loaded>> {
        let mut all = self.apis.iter().filter_map(|api| api.operations.as_ref()).chain(&self.other_catalogues);
        all.find(|operations| operations.catalogue.find(name).is_some())?.load(name).ok()
    }

    /// The tools that are built in, whatever is set up.
    pub fn built_in(&self) -> impl Iterator<Item = &Tool> {
        self.charger_tools.iter().chain(&self.gate_tools)
    }

    /// The tools that have something to work on.
    pub fn offered(&self) -> impl Iterator<Item = &Tool> {
        let needs_charger = |tool: &Tool| tool.name() == UNDO || self.is_for_chargers(tool.name());
        let needs_broker = |tool: &Tool| viaris::tools::OVER_MQTT.contains(&tool.name());
        self.built_in().filter(move |tool| {
            (!self.chargers.is_empty() || !needs_charger(tool)) && (self.has_broker || !needs_broker(tool))
        })
    }

    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.offered().find(|tool| tool.name() == name)
    }

    pub fn is_for_chargers(&self, name: &str) -> bool {
        self.charger_tools.iter().any(|tool| tool.name() == name)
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
            return Ok(crate::schema::conform_arguments(args, &schema, &loaded.definitions)?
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
