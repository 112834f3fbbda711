//! Every tool that this process knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::home::Home,
    model::{
        Operation,
        tool::{Access, Tool},
    },
    targets::{
        api::{Api, ApiOperation, Meta, Operations, Plain, openapi::Catalogue},
        charging as viaris,
    },
};

pub const CONFIRM: &str = "confirm_change";
pub const UNDO: &str = "undo_change";
pub const GET_POLICY: &str = "get_policy";
pub const GET_CHANGE: &str = "get_change";
pub const LIST_CHANGES: &str = "list_changes";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ConfirmArgs {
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
    pub(super) chargers: Vec<String>,
    has_broker: bool,
    pub(super) apis: Vec<Api>,
    /// The home folder's other catalogues: one policy serves processes with different targets.
    pub(super) other_catalogues: Vec<Operations>,
    pub(super) reads: Vec<Operation>,
    pub(super) writes: Vec<Operation>,
}

/// What a tool's name stands for.
#[derive(Clone, Copy)]
pub enum Callable<'a> {
    BuiltIn(&'a Tool),
    Meta(&'a Api, Meta),
    Operation(ApiOperation<'a>),
}

fn gate_tools() -> Vec<Tool> {
    vec![
        Tool::typed::<ConfirmArgs>(CONFIRM, "Confirm a previewed change", Access::Replace,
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
        let names = apis.iter().map(|api| api.name.as_str()).chain([crate::targets::api::vcfa::NAME]);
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
                crate::targets::api::vcfa::NAME => {
                    Operations::new(catalogue, &crate::targets::api::vcfa::Vcfa { cloudapi_version: String::new() })
                }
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
}
