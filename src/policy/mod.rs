//! Parsing and judging. Nothing here does I/O: time, state, history and the tools' names come in as
//! values.

mod describe;
mod examples;
mod judge;
mod limits;
mod lint;
mod meter;
mod pattern;
mod reach;
mod rules;
mod source;
mod state;
mod usage;
mod validate;
mod values;

pub use describe::Allowance;
pub use judge::{Case, Check, JUDGE_VERSION, MAX_REASONS, Stops};
pub use meter::Meter;
pub use reach::Reach;
pub use rules::Mode;
pub use source::{Preset, READ_ONLY, Source};
pub use usage::{Debit, Spend, Usage};

use crate::{
    base::{
        calendar::Span,
        error::InputError,
        secret::sha256_hex,
        text::same_name,
        toml_file::{self, Finding},
    },
    model::{Args, Channel, Effect, Operation, Term, tool::ValueKind},
};
use rules::{Confirm, Rules, Table};

/// The tools, values and targets that a policy can name.
pub trait Vocabulary {
    fn writes(&self) -> &[Operation];
    fn reads(&self) -> &[Operation];
    /// The kind of `tool`'s value called `name`. If there is none, the error lists the tool's
    /// values.
    fn value(&self, tool: &str, name: &str) -> Result<ValueKind, Vec<String>>;
    /// What the judge would see of an example's arguments.
    fn effect_of(&self, tool: &str, args: Args) -> Result<Effect, InputError>;
    /// The names that top-level `[limits]` can guard.
    fn state_values(&self) -> &[&str];
    /// The owner's words for the built-in tools and their values.
    fn terms(&self) -> Vec<Term>;
    fn targets(&self) -> Vec<String>;
    /// The prefixes of the tool names of each target that could not be opened. Rules about those
    /// tools cannot be checked, and must not stop the policy from loading for the other targets.
    fn unopened(&self) -> &[String];
    fn presets(&self) -> &[Preset];
}

#[derive(Debug)]
pub struct Policy {
    text: String,
    hash: String,
    rules: Rules,
    /// They only word the reasons, and no verdict depends on them.
    terms: Vec<Term>,
}

impl Policy {
    /// A policy that is well formed, names only what exists, and passes its own examples.
    pub fn load(text: &str, vocabulary: &dyn Vocabulary) -> Result<Self, Vec<Finding>> {
        let policy = Self {
            terms: vocabulary.terms(),
            ..Self::parse(text).map_err(|finding| vec![finding])?
        };
        let mut findings = validate::errors(&policy.rules, vocabulary);
        if findings.is_empty() {
            findings = examples::failures(&policy, vocabulary);
        }
        findings.sort_by_key(|finding| finding.at.as_ref().map(|at| at.start));
        if findings.is_empty() {
            Ok(policy)
        } else {
            Err(findings)
        }
    }

    /// Parses without checking names or running examples. This is for judging again with a policy
    /// from the log, whose tools this machine may not have.
    pub fn parse(text: &str) -> Result<Self, Finding> {
        let mut rules: Rules = toml_file::parse(text)?;
        rules.tools = (rules.tools.into_iter())
            .map(|(mut pattern, table)| {
                pattern.get_mut().except = table
                    .except
                    .iter()
                    .map(|exception| exception.get_ref().clone())
                    .collect();
                (pattern, table)
            })
            .collect();
        Ok(Self {
            rules,
            text: text.into(),
            hash: sha256_hex(text),
            terms: Vec::new(),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn mode(&self) -> Mode {
        self.rules.mode
    }

    /// How many examples were run. Those for a target that could not be opened were not.
    pub fn example_count(&self, vocabulary: &dyn Vocabulary) -> usize {
        self.rules
            .examples
            .iter()
            .filter(|example| !Self::is_unopened(vocabulary, example.tool.get_ref()))
            .count()
    }

    pub fn token_life(&self) -> Span {
        self.rules.confirm.expires
    }

    pub fn approval_life(&self) -> Span {
        self.rules.approval.expires
    }

    /// Whether the policy takes approvals on this channel. `client` must be listed explicitly,
    /// because some MCP clients answer the question without asking their user.
    pub fn approves_via(&self, channel: Channel) -> bool {
        self.rules
            .approval
            .via
            .as_ref()
            .map_or(channel != Channel::Client, |via| {
                via.get_ref().contains(&channel)
            })
    }

    /// The lock-out threshold: how many different denied calls, within what period, are taken for
    /// an agent that is probing the limits.
    pub fn lockout(&self) -> (u32, Span) {
        (self.rules.lockout.denials.get(), self.rules.lockout.per)
    }

    pub fn allows_reading(&self, operation: &Operation) -> bool {
        !self
            .rules
            .reads
            .deny
            .iter()
            .any(|pattern| pattern.get_ref().matches(operation))
    }

    /// Whether some call of this tool, on one of `targets`, could get past the gate.
    pub fn could_allow(&self, operation: &Operation, targets: &[String]) -> bool {
        let sure: Vec<&Table> = self
            .rules
            .tables()
            .filter(|(pattern, _)| pattern.always_matches(operation))
            .map(|(_, table)| table)
            .collect();
        let allowed_on = |target: &String| sure.iter().all(|table| table.covers(target));
        self.mode() != Mode::ReadOnly
            && !sure.iter().any(|table| table.deny)
            && targets.iter().any(allowed_on)
            && self
                .rules
                .tables()
                .any(|(pattern, table)| table.confirm.is_some() && pattern.could_allow(operation))
    }

    /// The terms for an operation's values. An API's values keep their own names, even where a
    /// built-in tool has one of the same name.
    fn terms_for(&self, operation: &Operation) -> &[Term] {
        if operation.routes.is_empty() {
            &self.terms
        } else {
            &[]
        }
    }

    fn is_unopened(vocabulary: &dyn Vocabulary, tool: &str) -> bool {
        vocabulary
            .unopened()
            .iter()
            .any(|start| tool.starts_with(start))
    }

    fn tables_for<'a>(
        &'a self,
        operation: &'a Operation,
    ) -> impl Iterator<Item = (&'a pattern::Pattern, &'a Table)> {
        self.rules
            .tables()
            .filter(|(pattern, _)| pattern.matches(operation))
    }

    /// The strictest `confirm` among the tables for a tool.
    fn confirm_for(&self, operation: &Operation) -> Option<Confirm> {
        self.tables_for(operation)
            .filter_map(|(_, table)| table.confirm)
            .max()
    }
}

impl Table {
    fn covers(&self, target: &str) -> bool {
        self.targets
            .as_ref()
            .is_none_or(|targets| targets.iter().any(|name| same_name(name.get_ref(), target)))
    }
}
