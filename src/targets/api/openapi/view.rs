//! A schema as a client is shown it: references inlined, cycles cut, and nothing that a client
//! refuses.

use serde_json::{Value, json};

use crate::{
    base::text::list,
    model::{Args, members},
};

const NAMED_FIELDS: usize = 25;

/// A shallow view for the tool list. Each property gets exactly one type, since some clients accept
/// no more.
pub fn listed_view(schema: &Args, definitions: &Args) -> Args {
    SchemaView {
        definitions,
        max_depth: 3,
        nodes_left: 150,
        is_portable: true,
        within: Vec::new(),
    }
    .of(schema, 0)
}

/// A deep view with its alternatives, for describing one operation.
pub fn full_view(schema: &Args, definitions: &Args) -> Args {
    SchemaView {
        definitions,
        max_depth: 12,
        nodes_left: 1000,
        is_portable: false,
        within: Vec::new(),
    }
    .of(schema, 0)
}

fn is_portable_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}

fn distinct<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    let mut seen = std::collections::HashSet::new();
    values
        .into_iter()
        .filter(|value| seen.insert(*value))
        .collect()
}

fn describe_further(view: &mut Args, more: &str) {
    let described = match view.get("description").and_then(Value::as_str) {
        Some(text) => format!("{text} {more}"),
        None => more.to_owned(),
    };
    view.insert("description".into(), described.into());
}

struct SchemaView<'a> {
    definitions: &'a Args,
    max_depth: usize,
    /// Limits the view's size, because schemas that share parts can grow exponentially when
    /// inlined.
    nodes_left: usize,
    is_portable: bool,
    within: Vec<&'a str>,
}

impl<'a> SchemaView<'a> {
    fn of_value(&mut self, schema: Option<&'a Value>, depth: usize) -> Args {
        match schema.and_then(Value::as_object) {
            Some(schema) => self.of(schema, depth),
            None => self.typed(Args::new()),
        }
    }

    fn of(&mut self, schema: &'a Args, depth: usize) -> Args {
        self.nodes_left = self.nodes_left.saturating_sub(1);
        if let Some(name) = schema.get("$ref").and_then(Value::as_str) {
            if self.within.contains(&name) || self.within.len() > 32 {
                let short = name.rsplit('/').next().unwrap_or_default();
                return members(
                    json!({"type": "object", "description": format!("Another {}.", crate::base::text::clean(short, 60))}),
                );
            }
            self.within.push(name);
            let view = self.of_value(self.definitions.get(name), depth);
            self.within.pop();
            return view;
        }
        let is_cut = depth >= self.max_depth || (self.nodes_left == 0 && depth > 1);
        let is_plain = |keyword: &str| {
            ![
                "properties",
                "required",
                "items",
                "anyOf",
                "additionalProperties",
            ]
            .contains(&keyword)
        };
        let mut view: Args = schema
            .iter()
            .filter(|(keyword, _)| is_plain(keyword))
            .map(|(keyword, value)| (keyword.clone(), value.clone()))
            .collect();
        self.tidy_choices(&mut view);
        if let Some(Value::Object(properties)) = schema.get("properties") {
            self.add_properties(&mut view, schema, properties, depth, is_cut);
        }
        if schema.get("type").is_some_and(|kind| kind == "array") {
            let items = if depth <= self.max_depth {
                schema.get("items")
            } else {
                None
            };
            view.insert(
                "items".into(),
                self.of_value(items, depth + usize::from(is_cut)).into(),
            );
        }
        match schema.get("anyOf").and_then(Value::as_array) {
            Some(alternatives)
                if self.is_portable && !view.contains_key("type") && self.nodes_left > 0 =>
            {
                let first = self.of_value(alternatives.first(), self.max_depth);
                let kind = first
                    .get("type")
                    .and_then(Value::as_str)
                    .filter(|kind| *kind != "array")
                    .unwrap_or("string");
                view.insert("type".into(), kind.into());
            }
            Some(alternatives) if !self.is_portable && !is_cut => {
                view.insert(
                    "anyOf".into(),
                    alternatives
                        .iter()
                        .map(|alternative| self.of_value(Some(alternative), depth + 1))
                        .collect(),
                );
            }
            _ => {}
        }
        self.typed(view)
    }

    fn add_properties(
        &mut self,
        view: &mut Args,
        schema: &Args,
        properties: &'a Args,
        depth: usize,
        is_cut: bool,
    ) {
        let shown: Vec<(&String, &Value)> = properties
            .iter()
            .filter(|(name, _)| is_portable_name(name))
            .collect();
        if is_cut {
            let more = if shown.len() > NAMED_FIELDS {
                ", …"
            } else {
                ""
            };
            let fields = format!(
                "Fields: {}{more}",
                list(shown.iter().take(NAMED_FIELDS).map(|(name, _)| name))
            );
            describe_further(view, &fields);
            return;
        }
        let required = schema
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let required =
            distinct(required.filter(|name| shown.iter().any(|(shown, _)| *name == *shown)));
        view.insert(
            "properties".into(),
            shown
                .iter()
                .map(|(name, property)| ((*name).clone(), self.of_value(Some(property), depth + 1)))
                .collect(),
        );
        if !required.is_empty() {
            view.insert("required".into(), json!(required));
        }
    }

    /// Removes repeated choices, and in the tool list moves choices that are not text into the
    /// description. Gemini refuses a whole request over either; the arguments are still checked
    /// against the real choices.
    fn tidy_choices(&self, view: &mut Args) {
        let Some(Value::Array(choices)) = view.get("enum") else {
            return;
        };
        let choices: Vec<Value> = distinct(choices).into_iter().cloned().collect();
        let is_text = view.get("type").is_none_or(|kind| kind == "string");
        let is_word = |choice: &Value| choice.as_str().is_some_and(|word| !word.is_empty());
        if !self.is_portable || (is_text && choices.iter().all(is_word)) {
            view.insert("enum".into(), choices.into());
        } else {
            view.shift_remove("enum");
            describe_further(
                view,
                &format!("One of {}.", crate::base::text::clean(&list(choices), 600)),
            );
        }
    }

    /// In the tool list, declares a schema that has no type as a string. Clients would otherwise
    /// send the value as a string anyway, or refuse the tool.
    fn typed(&self, mut view: Args) -> Args {
        if self.is_portable {
            view.entry("type").or_insert("string".into());
        }
        view
    }
}
