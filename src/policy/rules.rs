//! The policy file's shape.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::Spanned;

use super::pattern::Pattern;
use crate::{
    base::calendar::{Span, TimeOfDay, Window},
    model::{Args, Channel, Decision, display_as_serialized},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub mode: Mode,
    #[serde(default)]
    pub reads: Reads,
    #[serde(default)]
    pub tools: BTreeMap<Spanned<Pattern>, Table>,
    #[serde(default)]
    pub limits: BTreeMap<Spanned<String>, StateLimit>,
    #[serde(default)]
    pub confirm: Tokens,
    #[serde(default)]
    pub approval: Approval,
    #[serde(default)]
    pub lockout: LockoutRule,
    #[serde(default)]
    pub examples: Vec<Example>,
}

impl Rules {
    pub fn tables(&self) -> impl Iterator<Item = (&Pattern, &Table)> {
        self.tools
            .iter()
            .map(|(pattern, table)| (pattern.get_ref(), table))
    }
}

/// The modes, from the least strict to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Enforce,
    DryRun,
    ReadOnly,
}

display_as_serialized!(Mode);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Reads {
    pub deny: Vec<Spanned<Pattern>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub confirm: Option<Confirm>,
    #[serde(default)]
    pub deny: bool,
    /// Tools that the table does not apply to, although its pattern matches them. Parsing copies
    /// them into the pattern.
    #[serde(default)]
    pub except: Vec<Spanned<Pattern>>,
    pub targets: Option<Vec<Spanned<String>>>,
    pub hours: Option<Vec<Window>>,
    pub rate: Option<Rate>,
    #[serde(default)]
    pub beyond: Beyond,
    #[serde(default)]
    pub limits: BTreeMap<Spanned<String>, Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confirm {
    None,
    Token,
    Person,
}

impl From<Confirm> for Decision {
    fn from(confirm: Confirm) -> Self {
        match confirm {
            Confirm::None => Self::None,
            Confirm::Token => Self::Token,
            Confirm::Person => Self::Person,
        }
    }
}

/// What happens past a soft limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Beyond {
    #[default]
    Deny,
    Person,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub min: Option<Finite>,
    pub max: Option<Finite>,
    pub allow: Option<Vec<Value>>,
    pub floor: Option<Finite>,
    pub ceiling: Option<Finite>,
    pub alone: Option<Vec<Value>>,
    pub max_delta: Option<Amount>,
    pub max_increase: Option<Amount>,
    pub max_decrease: Option<Amount>,
    pub budget: Option<Budget>,
    pub within: Option<Vec<Window>>,
    #[serde(default)]
    pub optional: bool,
}

impl Limit {
    pub fn limits_steps(&self) -> bool {
        self.max_delta
            .or(self.max_increase)
            .or(self.max_decrease)
            .is_some()
    }

    pub fn is_numeric(&self) -> bool {
        self.min
            .or(self.max)
            .or(self.floor)
            .or(self.ceiling)
            .is_some()
            || self.limits_steps()
            || self.budget.is_some()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateLimit {
    pub min: Option<Finite>,
    pub max: Option<Finite>,
    pub floor: Option<Finite>,
    pub ceiling: Option<Finite>,
    #[serde(default)]
    pub beyond: Beyond,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    pub max: u32,
    pub per: Span,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub amount: Amount,
    pub per: Span,
}

/// A number that is neither infinite nor NaN. Every comparison with NaN is false, so a NaN limit
/// could let any value through.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "f64")]
pub struct Finite(pub f64);

impl TryFrom<f64> for Finite {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number.is_finite() {
            Ok(Self(number))
        } else {
            Err("a limit must be a finite number, not NaN or inf")
        }
    }
}

/// Finite, and not negative.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "Finite")]
pub struct Amount(pub f64);

impl TryFrom<Finite> for Amount {
    type Error = &'static str;

    fn try_from(Finite(number): Finite) -> Result<Self, Self::Error> {
        if number >= 0.0 {
            Ok(Self(number))
        } else {
            Err("this is a size, so it cannot be negative")
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Tokens {
    pub expires: Span,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            expires: Span::MINUTE.times(5),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Approval {
    pub expires: Span,
    pub via: Option<Spanned<Vec<Channel>>>,
}

impl Default for Approval {
    fn default() -> Self {
        Self {
            expires: Span::HOUR,
            via: None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct LockoutRule {
    pub denials: NonZeroU32,
    pub per: Span,
}

impl Default for LockoutRule {
    fn default() -> Self {
        Self {
            denials: NonZeroU32::MIN.saturating_add(9),
            per: Span::MINUTE.times(10),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub tool: Spanned<String>,
    #[serde(default)]
    pub args: Args,
    #[serde(default)]
    pub current: Args,
    /// Where the change leaves a top-level value, whose starting point is in `current`.
    #[serde(default)]
    pub after: BTreeMap<String, Finite>,
    pub target: Option<String>,
    pub at: Option<TimeOfDay>,
    pub expect: Decision,
}
