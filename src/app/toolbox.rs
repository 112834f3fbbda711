//! Every tool that this process knows, and which provider handles it.

use super::{
    CONFIRM, UNDO,
    gate_tools::gate_tools,
    wiring::{PRESETS, Targets},
};
use crate::{
    audit::Story,
    base::error::InputError,
    gate::{Context, Target},
    model::{
        Args, Call, Effect, Operation, Reason, Term,
        tool::{Tool, ValueKind},
    },
    policy::{Preset, Vocabulary},
    targets::{Declarations, Provider},
};

pub struct Toolbox {
    pub targets: Targets,
    pub gate_tools: Vec<Tool>,
    reads: Vec<Operation>,
    writes: Vec<Operation>,
    unopened: Vec<String>,
    state_values: Vec<&'static str>,
}

/// Where a call goes.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    /// `None` for the gate's own tools.
    pub provider: Option<&'a dyn Provider>,
    pub writes: bool,
}

impl Route<'_> {
    pub fn unwrap(self, call: &Call) -> Result<Option<Call>, InputError> {
        self.provider
            .map_or(Ok(None), |provider| provider.unwrap(call))
    }
}

impl Toolbox {
    pub fn new(targets: Targets) -> Self {
        let unopened = targets
            .providers
            .iter()
            .flat_map(|provider| provider.unknown_tools())
            .collect();
        let mut toolbox = Self {
            targets,
            gate_tools: gate_tools(),
            reads: Vec::new(),
            writes: Vec::new(),
            unopened,
            state_values: Vec::new(),
        };
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        // `confirm_change` is left out, because it is a step of the gate and no policy table can
        // apply to it.
        for (operation, is_write) in toolbox
            .declarations()
            .flat_map(Declarations::operations)
            .filter(|(operation, _)| operation.tool != CONFIRM)
        {
            if is_write {
                writes.push(operation)
            } else {
                reads.push(operation)
            }
        }
        toolbox.state_values = toolbox
            .declarations()
            .flat_map(Declarations::state_values)
            .copied()
            .collect();
        Self {
            reads,
            writes,
            ..toolbox
        }
    }

    pub fn providers(&self) -> impl Iterator<Item = &dyn Provider> {
        self.targets.providers.iter().map(|provider| &**provider)
    }

    fn declarations(&self) -> impl Iterator<Item = &dyn Declarations> {
        let of_gate: &dyn Declarations = &self.gate_tools;
        self.providers()
            .map(Provider::declarations)
            .chain([of_gate])
            .chain(self.targets.declared.iter().map(|declared| &**declared))
    }

    /// A provider's built-in writes, and `undo_change` if its changes can be undone.
    pub fn built_in_writes<'a>(
        &'a self,
        provider: &'a dyn Provider,
    ) -> impl Iterator<Item = &'a Tool> {
        let undo = if provider.can_undo() {
            self.gate_tools.find(UNDO)
        } else {
            None
        };
        provider
            .declarations()
            .built_in()
            .iter()
            .chain(undo)
            .filter(|tool| tool.writes())
    }

    /// The targets whose changes can be undone.
    pub fn undoable(&self) -> Vec<String> {
        self.providers()
            .filter(|provider| provider.can_undo())
            .flat_map(Provider::target_names)
            .collect()
    }

    pub fn route(&self, tool: &str) -> Option<Route<'_>> {
        match self.gate_tools.find(tool) {
            Some(_) if tool == UNDO && self.undoable().is_empty() => None,
            Some(own) => Some(Route {
                provider: None,
                writes: own.writes(),
            }),
            None => self.providers().find_map(|provider| {
                Some(Route {
                    provider: Some(provider),
                    writes: provider.writes(tool)?,
                })
            }),
        }
    }

    /// Checks that the policies could allow some call of this tool. The error says why they could
    /// not.
    pub fn allows(&self, route: Route, tool: &str, context: &Context) -> Result<(), Reason> {
        match (route.provider, tool) {
            (Some(provider), _) => provider.allows(tool, context),
            (None, CONFIRM) => context.require_not_started_read_only(),
            (None, UNDO) => context.could_write(&Operation::named(UNDO), &self.undoable()),
            (None, _) => context.may_read(&Operation::named(tool)),
        }
    }

    pub fn tools(&self, context: &Context) -> Vec<Tool> {
        let mut tools: Vec<Tool> = self
            .providers()
            .flat_map(|provider| provider.tools(context))
            .collect();
        // With no write to ask for, there is nothing to confirm or undo.
        let can_write = tools.iter().any(Tool::writes);
        let is_allowed = |tool: &Tool| {
            self.route(tool.name())
                .is_some_and(|route| self.allows(route, tool.name(), context).is_ok())
        };
        tools.extend(
            self.gate_tools
                .iter()
                .filter(|tool| (can_write || !tool.writes()) && is_allowed(tool))
                .cloned(),
        );
        // An API's many tools come last, since some clients show only the first few.
        tools.sort_by_key(|tool| {
            self.declarations()
                .all(|declared| declared.find(tool.name()).is_none())
        });
        tools
    }

    /// The provider of a logged change's target, if this process has it.
    pub fn target_of(&self, story: &Story) -> Option<&dyn Target> {
        let name = &story.plan()?.target;
        Some(
            self.providers()
                .find(|provider| provider.target_names().contains(name))?,
        )
    }

    /// The read that a name stands for, for checking `[reads]` against it.
    pub fn read_named(&self, name: &str) -> Operation {
        self.reads
            .iter()
            .find(|read| read.tool == name)
            .cloned()
            .unwrap_or_else(|| Operation::named(name))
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
        self.declarations()
            .find_map(|declared| declared.value(tool, name))
            .unwrap_or(Err(Vec::new()))
    }

    fn effect_of(&self, tool: &str, args: Args) -> Result<Effect, InputError> {
        self.declarations()
            .find_map(|declared| declared.effect_of(tool, &args))
            .ok_or("unknown tool")?
    }

    fn state_values(&self) -> &[&str] {
        &self.state_values
    }

    fn terms(&self) -> Vec<Term> {
        let of_tool = |tool: &Tool| {
            let (first, rest) = tool.title.split_at_checked(1).unwrap_or_default();
            Term::new(tool.name(), &(first.to_lowercase() + rest), "")
        };
        let tools = self.declarations().flat_map(Declarations::built_in);
        (tools.filter(|tool| tool.writes()).map(of_tool))
            .chain(self.declarations().flat_map(Declarations::terms))
            .collect()
    }

    fn targets(&self) -> Vec<String> {
        self.providers().flat_map(Provider::target_names).collect()
    }

    fn unopened(&self) -> &[String] {
        &self.unopened
    }

    fn presets(&self) -> &[Preset] {
        &PRESETS
    }
}
