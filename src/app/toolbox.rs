//! Every tool that this process knows, which is also all that a policy can speak of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    calendar::{Clock, SystemClock},
    change::{Args, Operation},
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
    reads: Vec<Operation>,
    writes: Vec<Operation>,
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
    pub fn new(chargers: Vec<String>) -> Self {
        let (charger_tools, gate_tools) = (viaris::tools::all(), gate_tools());
        // `confirm_change` is the gate itself, and no table can speak of it.
        let judged = || charger_tools.iter().chain(&gate_tools).filter(|tool| tool.name() != CONFIRM);
        let operations =
            |writes| judged().filter(|tool| tool.writes() == writes).map(|tool| tool.operation.clone()).collect();
        Self { reads: operations(false), writes: operations(true), charger_tools, gate_tools, chargers }
    }

    /// The tools that are built in, whatever is set up.
    pub fn built_in(&self) -> impl Iterator<Item = &Tool> {
        self.charger_tools.iter().chain(&self.gate_tools)
    }

    /// The tools that have something to work on.
    pub fn offered(&self) -> impl Iterator<Item = &Tool> {
        self.charger_tools.iter().filter(|_| !self.chargers.is_empty()).chain(&self.gate_tools)
    }

    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.offered().find(|tool| tool.name() == name)
    }

    pub fn is_for_chargers(&self, name: &str) -> bool {
        self.charger_tools.iter().any(|tool| tool.name() == name)
    }

    pub fn targets_of(&self, tool: &Tool) -> Vec<String> {
        if self.is_for_chargers(tool.name()) { self.chargers.clone() } else { self.targets() }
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
        self.chargers.clone()
    }
}

pub fn kind_of(schema: &Value) -> ValueKind {
    match schema.get("type").and_then(Value::as_str) {
        Some("integer" | "number") => ValueKind::Number,
        Some("boolean") => ValueKind::Boolean,
        Some("string") => ValueKind::Text,
        Some("array") => schema.get("items").map_or(ValueKind::Any, kind_of),
        _ => ValueKind::Any,
    }
}
