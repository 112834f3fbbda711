//! Comparing a write's body with its item: beforehand to show what would change, and afterwards to
//! check that it did.

use serde_json::Value;

use crate::{
    base::{
        redact::MARK_START,
        text::{clean, quote, text_of},
    },
    model::{Args, schema::same_value},
};

/// One leaf of a body. A list is a leaf.
pub struct Field {
    pub path: Vec<String>,
    pub value: Value,
}

impl Field {
    pub fn all_of(body: &Value) -> Vec<Self> {
        fn collect(path: Vec<String>, value: &Value, into: &mut Vec<Field>) {
            match value {
                Value::Object(members) if !members.is_empty() || path.is_empty() => {
                    members.iter().for_each(|(name, member)| {
                        collect(
                            [path.as_slice(), std::slice::from_ref(name)].concat(),
                            member,
                            into,
                        )
                    });
                }
                _ => into.push(Field {
                    path,
                    value: value.clone(),
                }),
            }
        }
        let mut fields = Vec::new();
        collect(Vec::new(), body, &mut fields);
        fields
    }

    pub fn name(&self) -> String {
        ["body".to_owned()]
            .into_iter()
            .chain(self.path.iter().map(|name| clean(name, 60)))
            .collect::<Vec<_>>()
            .join(".")
    }

    pub fn in_item<'a>(&self, item: &'a Value) -> Option<&'a Value> {
        self.path
            .iter()
            .try_fold(item, |value, name| value.get(name))
    }

    /// Whether the item shows this field as it was sent. `None` if it cannot tell: replies leave
    /// fields out, hide secrets, and answer an id with a whole object.
    pub fn is_shown_in(&self, item: &Value) -> Option<bool> {
        if self.path.is_empty() {
            None
        } else {
            agrees(&self.value, self.in_item(item)?)
        }
    }
}

fn agrees(sent: &Value, shown: &Value) -> Option<bool> {
    let is_hidden = |value: &Value| value.as_str().is_some_and(|text| text.contains(MARK_START));
    match (sent, shown) {
        _ if is_hidden(sent) || is_hidden(shown) => None,
        (Value::Object(sent), Value::Object(shown)) => {
            let verdicts: Vec<bool> = sent
                .iter()
                .filter_map(|(name, member)| agrees(member, shown.get(name)?))
                .collect();
            (!verdicts.is_empty()).then(|| verdicts.iter().all(|agrees| *agrees))
        }
        (Value::Array(sent), Value::Array(shown))
            if sent.len() == shown.len() && sent.len() <= 500 =>
        {
            let is_there = |item| shown.iter().filter_map(|other| agrees(item, other)).max();
            sent.iter()
                .map(is_there)
                .try_fold(true, |all, one| Some(all & one?))
        }
        (Value::Array(sent), Value::Array(shown)) => (sent.len() != shown.len())
            .then_some(false)
            .or(Some(sent == shown)),
        (Value::Array(sent), Value::Null) => Some(sent.is_empty()),
        (Value::Array(_) | Value::Object(_), _) | (_, Value::Array(_) | Value::Object(_)) => None,
        (Value::String(sent), Value::Null) => Some(sent.is_empty()),
        // Compare loosely, since an API may return a colour without its `#`, or a number as text.
        _ => Some(
            same_value(sent, shown)
                || text_of(sent).trim().trim_start_matches('#')
                    == text_of(shown).trim().trim_start_matches('#'),
        ),
    }
}

/// A value in a sentence for a person. Text is always in quotes.
pub fn shown(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| clean(&value.to_string(), 80), quote)
}

/// A copy of the value that is cut down to `room` characters, for `changes` and `observed`, which
/// the log keeps.
pub fn brief(value: &Value, room: usize) -> Value {
    let mut value = value.clone();
    super::trim::fit(&mut value, room, 0);
    value
}

pub fn name_of(item: &Value) -> Option<String> {
    ["name", "title", "displayName", "full_name"]
        .into_iter()
        .find_map(|key| item.get(key)?.as_str())
        .map(quote)
}

/// The few fields that identify an item and give its state.
pub fn headline(item: &Value) -> Args {
    let keys = ["id", "name", "title", "status", "state", "powerState"];
    keys.into_iter()
        .filter_map(|key| Some((key.to_owned(), brief(item.get(key)?, 200))))
        .collect()
}
