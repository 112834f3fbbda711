//! Cutting a JSON value down to a size, or to some of its fields.

use serde_json::Value;

use crate::model::Args;

/// About how many characters a value takes when it is indented `depth` levels.
pub fn size(value: &Value, depth: usize) -> usize {
    let line = 2 * depth + 4;
    match value {
        Value::String(text) => {
            text.len()
                + text
                    .bytes()
                    .filter(|b| matches!(b, b'"' | b'\\' | ..b' '))
                    .count()
                + 2
        }
        Value::Array(items) => {
            line + items
                .iter()
                .map(|item| line + size(item, depth + 1))
                .sum::<usize>()
        }
        Value::Object(members) => {
            line + members
                .iter()
                .map(|(name, member)| line + name.len() + 4 + size(member, depth + 1))
                .sum::<usize>()
        }
        Value::Number(_) => 20,
        _ => 5,
    }
}

/// Cuts a value down to `room` characters and leaves it valid JSON. Returns whether it cut
/// anything.
pub fn fit(value: &mut Value, room: usize, depth: usize) -> bool {
    let whole = size(value, depth);
    if whole <= room {
        return false;
    }
    let line = 2 * depth + 4;
    match value {
        Value::String(text) => {
            text.truncate(text.floor_char_boundary(text.len() * room.saturating_sub(8) / whole));
            text.push('…');
        }
        Value::Array(items) => {
            let mut left = room.saturating_sub(line);
            let fitting = items
                .iter()
                .take_while(|item| {
                    left.checked_sub(line + size(item, depth + 1))
                        .inspect(|rest| left = *rest)
                        .is_some()
                })
                .count();
            items.truncate(fitting.max(1));
            if fitting == 0
                && let Some(only) = items.first_mut()
            {
                fit(only, left.saturating_sub(line), depth + 1);
            }
        }
        Value::Object(members) => fit_members(members, room.saturating_sub(line), depth),
        _ => {}
    }
    true
}

/// Small members stay whole, and the large ones share what is left.
fn fit_members(members: &mut Args, mut left: usize, depth: usize) {
    let mut by_size: Vec<(usize, String)> = members
        .iter()
        .map(|(name, member)| (size(member, depth + 1), name.clone()))
        .collect();
    by_size.sort();
    let mut dropped = std::collections::HashSet::new();
    for (done, (_, name)) in by_size.iter().enumerate() {
        let (overhead, share) = (
            2 * depth + 8 + name.len(),
            (left / (by_size.len() - done)).max(left.min(200)),
        );
        let Some(member) = members.get_mut(name) else {
            continue;
        };
        fit(member, share.saturating_sub(overhead), depth + 1);
        match left.checked_sub(overhead + size(member, depth + 1)) {
            Some(rest) => left = rest,
            None => drop(dropped.insert(name)),
        }
    }
    members.retain(|name, _| !dropped.contains(name));
}

/// Keeps only the named fields. A dot goes deeper, through lists too.
pub fn pick(value: &mut Value, fields: &[&str]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| pick(item, fields)),
        Value::Object(members) => members.retain(|name, member| {
            let deeper: Vec<&str> = fields
                .iter()
                .filter_map(|field| field.strip_prefix(name.as_str())?.strip_prefix('.'))
                .collect();
            let is_whole = fields.contains(&name.as_str());
            if !is_whole {
                pick(member, &deeper);
            }
            is_whole || !deeper.is_empty()
        }),
        _ => {}
    }
}
