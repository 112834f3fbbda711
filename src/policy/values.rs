//! Finding the values that a limit's name, such as `body.disks.capacity`, refers to.

use serde_json::Value;

use crate::model::Args;

/// A path goes into every item of a list, so one name can stand for many values.
#[derive(Default)]
pub struct Matches<'a> {
    pub values: Vec<&'a Value>,
    /// The value is left out, in at least one place.
    pub missing: bool,
    /// The path runs into something that is not an object, such as a string, which could contain
    /// the value in a form that cannot be checked.
    pub hidden: bool,
}

/// Finds the values at the dotted path `name`. `dotted_names` are the paths whose last name is
/// known to contain a dot itself.
pub fn find<'a>(args: &'a Args, name: &str, dotted_names: &[String]) -> Matches<'a> {
    let mut search = Search {
        name,
        dotted_names,
        found: Matches::default(),
    };
    search.in_members(args, name);
    search.found
}

struct Search<'a, 'b> {
    name: &'b str,
    dotted_names: &'b [String],
    found: Matches<'a>,
}

impl<'a> Search<'a, '_> {
    fn in_members(&mut self, members: &'a Args, path: &str) {
        let mut is_given = false;
        for (key, value) in members {
            let Some((head, rest)) = path.split_at_checked(key.len()) else {
                continue;
            };
            // The target might read a key in another letter case, or a key that contains a dot, as
            // the limited value. Such a key is therefore checked too.
            if head.eq_ignore_ascii_case(key) && (rest.is_empty() || rest.starts_with('.')) {
                self.in_value(value, rest.strip_prefix('.'));
                // The target might also ignore such a key, so the key does not count as giving the
                // value.
                let so_far = self.name.strip_suffix(rest);
                is_given |= head == key
                    && (!key.contains('.')
                        || self
                            .dotted_names
                            .iter()
                            .any(|known| Some(known.as_str()) == so_far));
            }
        }
        self.found.missing |= !is_given;
    }

    fn in_value(&mut self, value: &'a Value, path: Option<&str>) {
        match (value, path) {
            // An empty list clears the list on the target, so the empty list is itself a value to
            // check.
            (Value::Array(items), None) if items.is_empty() => self.found.values.push(value),
            (Value::Array(items), Some(_)) if items.is_empty() => self.found.missing = true,
            (Value::Array(items), _) => items.iter().for_each(|item| self.in_value(item, path)),
            (_, None) => self.found.values.push(value),
            (Value::Object(members), Some(path)) => self.in_members(members, path),
            (_, Some(_)) => self.found.hidden = true,
        }
    }
}

/// The target's present value, if the name stands for exactly one number.
pub fn current_number(current: &Args, name: &str) -> Option<f64> {
    match find(current, name, &[]).values.as_slice() {
        [only] => only.as_f64(),
        _ => None,
    }
}

/// Every number in `args`, with its name in lower case.
pub fn numbers(args: &Args) -> Vec<(String, f64)> {
    fn collect(name: &str, value: &Value, into: &mut Vec<(String, f64)>) {
        match value {
            Value::Number(number) => into.extend(
                number
                    .as_f64()
                    .map(|number| (name.to_ascii_lowercase(), number)),
            ),
            Value::Array(items) => items.iter().for_each(|item| collect(name, item, into)),
            Value::Object(members) => members
                .iter()
                .for_each(|(key, member)| collect(&format!("{name}.{key}"), member, into)),
            _ => {}
        }
    }
    let mut numbers = Vec::new();
    args.iter()
        .for_each(|(name, value)| collect(name, value, &mut numbers));
    numbers
}
