//! A name from a policy or the log, in the owner's words.

use serde_json::Value;

use super::schema::describe;

#[derive(Clone, Debug)]
pub struct Term {
    pub name: String,
    /// Such as "the household limit" for a value, or "add a charging window" for a tool.
    pub label: String,
    unit: &'static str,
}

impl Term {
    /// The unit of an amount in the household's currency, which the policy does not know.
    pub const MONEY: &str = "money";

    pub fn new(name: &str, label: &str, unit: &'static str) -> Self {
        Self {
            name: name.into(),
            label: label.into(),
            unit,
        }
    }

    /// The term for `name`. A name that has none, such as an API's argument, stands for itself.
    pub fn among(terms: &[Self], name: &str) -> Self {
        let known = terms.iter().find(|term| term.name == name);
        known.cloned().unwrap_or_else(|| Self::new(name, name, ""))
    }

    /// Whether the owner has a word for this name.
    pub fn is_worded(&self) -> bool {
        self.label != self.name
    }

    /// The label at the start of a sentence.
    pub fn subject(&self) -> String {
        let mut letters = self.label.chars();
        match letters.next() {
            Some(first) if self.is_worded() => first.to_uppercase().chain(letters).collect(),
            _ => self.label.clone(),
        }
    }

    pub fn number(&self, number: f64) -> String {
        match self.unit {
            Self::MONEY => format!("{number:.2} in the tariff's currency"),
            "" | "%" => format!("{number}{}", self.unit),
            unit => format!("{number} {unit}"),
        }
    }

    pub fn value(&self, value: &Value) -> String {
        match (value, value.as_f64()) {
            _ if !self.is_worded() => describe(value),
            (Value::Bool(true), _) => "on".into(),
            (Value::Bool(false), _) => "off".into(),
            (_, Some(number)) => self.number(number),
            _ => describe(value),
        }
    }
}
