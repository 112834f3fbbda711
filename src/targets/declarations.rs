//! What a policy can say of a kind of target, whether or not one is set up.

use super::Prepared;
use crate::{
    base::{error::InputError, text::quote},
    model::{
        Args, Call, Effect, Operation, Term,
        tool::{Tool, ValueKind},
    },
};

pub trait Declarations: Send + Sync {
    /// The tools that are built in, as opposed to those that come from a document.
    fn built_in(&self) -> &[Tool] {
        &[]
    }

    /// Every operation, and whether it writes.
    fn operations(&self) -> Vec<(Operation, bool)> {
        self.built_in()
            .iter()
            .map(|tool| (tool.operation.clone(), tool.writes()))
            .collect()
    }

    /// The kind of `tool`'s value called `name`, or an error that lists the tool's values. `None`
    /// if the tool is not declared here.
    fn value(&self, tool: &str, name: &str) -> Option<Result<ValueKind, Vec<String>>> {
        Some(self.find(tool)?.value_kind(name))
    }

    /// What the judge would see of a policy's example. `None` if the tool is not one of these.
    fn effect_of(&self, tool: &str, args: &Args) -> Option<Result<Effect, InputError>> {
        Some(
            self.find(tool)?
                .check(args.clone())
                .map(|(values, _)| Effect {
                    values,
                    ..Effect::default()
                }),
        )
    }

    /// The names that a policy's top-level `[limits]` can guard.
    fn state_values(&self) -> &'static [&'static str] {
        &[]
    }

    /// The owner's words for the values of the built-in tools.
    fn terms(&self) -> Vec<Term> {
        Vec::new()
    }

    /// Checks a call of a built-in tool against its schema.
    fn check(&self, call: Call) -> Result<Prepared, InputError> {
        let tool = self
            .find(&call.tool)
            .ok_or_else(|| format!("there is no tool called {}", quote(&call.tool)))?;
        let (args, is_dry_run) = tool.check(call.args)?;
        Ok(Prepared {
            call: Call::new(tool.name(), args),
            is_dry_run,
        })
    }

    fn find(&self, tool: &str) -> Option<&Tool> {
        self.built_in().iter().find(|known| known.name() == tool)
    }
}

impl Declarations for Vec<Tool> {
    fn built_in(&self) -> &[Tool] {
        self
    }
}
