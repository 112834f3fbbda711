//! Finding the values that a limit's name, such as `body.disks.capacity`, speaks of.

use serde_json::Value;

use crate::model::Args;

/// A path goes into every item of a list, so one name can stand for many values.
#[derive(Default)]
pub struct Matches<'a> {
    pub values: Vec<&'a Value>,
    /// It is left out, in at least one place.
    pub missing: bool,
    /// The path leads into text, where the value could be hiding.
    pub hidden: bool,
}

pub fn find<'a>(args: &'a Args, name: &str) -> Matches<'a> {
    let mut found = Matches::default();
    in_members(args, name, &mut found);
    found
}

fn in_members<'a>(members: &'a Args, path: &str, found: &mut Matches<'a>) {
    let mut seen = false;
    for (key, value) in members {
        // Keys may hold dots, and the target may read them in any letter case.
        let Some((head, rest)) = path.split_at_checked(key.len()) else { continue };
        if head.eq_ignore_ascii_case(key) && (rest.is_empty() || rest.starts_with('.')) {
            seen = true;
            in_value(value, rest.strip_prefix('.'), found);
        }
    }
    found.missing |= !seen;
}

fn in_value<'a>(value: &'a Value, path: Option<&str>, found: &mut Matches<'a>) {
    match (value, path) {
        // Sending an empty list clears one, which is a value of its own.
        (Value::Array(items), None) if items.is_empty() => found.values.push(value),
        (Value::Array(items), Some(_)) if items.is_empty() => found.missing = true,
        (Value::Array(items), _) => items.iter().for_each(|item| in_value(item, path, found)),
        (_, None) => found.values.push(value),
        (Value::Object(members), Some(path)) => in_members(members, path, found),
        (_, Some(_)) => found.hidden = true,
    }
}

/// The target's present value, if the name stands for exactly one number.
pub fn current_number(current: &Args, name: &str) -> Option<f64> {
    match find(current, name).values.as_slice() {
        [only] => only.as_f64(),
        _ => None,
    }
}

/// Every number in `args`, with its name in lower case.
pub fn numbers(args: &Args) -> Vec<(String, f64)> {
    fn collect(name: &str, value: &Value, into: &mut Vec<(String, f64)>) {
        match value {
            Value::Number(number) => into.extend(number.as_f64().map(|number| (name.to_ascii_lowercase(), number))),
            Value::Array(items) => items.iter().for_each(|item| collect(name, item, into)),
            Value::Object(members) => {
                members.iter().for_each(|(key, member)| collect(&format!("{name}.{key}"), member, into))
            }
            _ => {}
        }
    }
    let mut numbers = Vec::new();
    args.iter().for_each(|(name, value)| collect(name, value, &mut numbers));
    numbers
}
