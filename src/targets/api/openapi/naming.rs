//! Tool names. People have these in their prompts and policies, so the rule must not drift.

use std::{collections::HashSet, sync::LazyLock};

use regex_lite::Regex;

use super::Endpoint;
use crate::base::route::{is_parameter, segments};

const MAX_LENGTH: usize = 64;
const GENERIC: [&str; 14] = [
    "get",
    "getAll",
    "getById",
    "create",
    "update",
    "delete",
    "patch",
    "run",
    "list",
    "search",
    "getAbout",
    "getAboutPage",
    "login",
    "logout",
];

static PREFIX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let prefixes = [
        r"/abx/api/resources/",
        r"/csp/gateway/am/api/(v\d+/)?",
        r"/cloudapi/(1\.0\.0|v1)/",
        r"/relocation/(api/|onboarding/)?",
        r"/vro/",
        r"/[a-z-]+/api/",
    ];
    Regex::new(&format!("^({})", prefixes.join("|"))).ok()
});

fn without_counter(id: &str) -> &str {
    id.rsplit_once('_')
        .filter(|(_, digits)| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()))
        .map_or(id, |(rest, _)| rest)
}

fn without_method(id: &str) -> &str {
    let id_alone = without_counter(id);
    let before = |method: &&str| {
        let (rest, end) =
            id_alone.split_at_checked(id_alone.len().checked_sub("using".len() + method.len())?)?;
        end.eq_ignore_ascii_case(&format!("using{method}"))
            .then_some(rest)
    };
    ["get", "post", "put", "patch", "delete"]
        .iter()
        .find_map(before)
        .unwrap_or(id)
}

pub fn snake_case(text: &str) -> String {
    let letters: Vec<char> = without_counter(without_method(text)).chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let (previous, next) = (
            index.checked_sub(1).and_then(|index| letters.get(index)),
            letters.get(index + 1),
        );
        let follows_lower = previous.is_some_and(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let ends_capitals = previous.is_some_and(char::is_ascii_uppercase)
            && next.is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (follows_lower || ends_capitals) {
            snake.push('_');
        }
        snake.push(if letter.is_ascii_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            '_'
        });
    }
    tidy(&snake)
        .replace("v_sphere", "vsphere")
        .replace("v_center", "vcenter")
}

fn tidy(name: &str) -> String {
    name.split('_')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

fn is_generic(id: &str) -> bool {
    let id = without_counter(id);
    GENERIC.contains(&id)
        || id
            .strip_prefix("handle")
            .is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_alphabetic()))
}

fn path_stem(endpoint: &Endpoint) -> String {
    let path = PREFIX
        .as_ref()
        .map_or(endpoint.written_path.as_str().into(), |prefix| {
            prefix.replace(&endpoint.written_path, "")
        });
    let words = segments(&path).map(|segment| {
        if is_parameter(segment) {
            format!("by_{}", snake_case(segment))
        } else {
            snake_case(segment)
        }
    });
    [endpoint.method.to_lowercase()]
        .into_iter()
        .chain(words)
        .collect::<Vec<_>>()
        .join("_")
}

fn cut(name: &str, length: usize) -> String {
    tidy(&tidy(name).chars().take(length).collect::<String>())
}

/// Picks the first of an operation's possible names that is not in `taken`, and adds it to `taken`.
pub fn claim(service: &str, endpoint: &Endpoint, taken: &mut HashSet<String>) -> String {
    let by_path = || cut(&format!("{service}_{}", path_stem(endpoint)), MAX_LENGTH);
    let stem = endpoint
        .operation_id
        .as_deref()
        .filter(|id| !is_generic(id))
        .map(snake_case)
        .filter(|stem| !stem.is_empty());
    let original = stem.map_or_else(by_path, |stem| {
        cut(&format!("{service}_{stem}"), MAX_LENGTH)
    });
    let numbered = (2_u32..)
        .map(|number| format!("{}_{number}", original.chars().take(60).collect::<String>()));
    let mut candidates = std::iter::once(original.clone())
        .chain(std::iter::once_with(by_path))
        .chain(numbered);
    let name = candidates
        .find(|name| !taken.contains(name))
        .unwrap_or_default();
    taken.insert(name.clone());
    name
}
