//! Which tools a table speaks of: a glob on names, or on an API's method and path.

use std::{cmp::Ordering, fmt, str::FromStr};

use wildmatch::WildMatch;

use crate::{base::text::quote, model::Operation};

const METHODS: [&str; 6] = ["get", "post", "put", "patch", "delete", "*"];
const MAX_SEGMENTS: usize = 32;

#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    kind: PatternKind,
    pub(super) except: Vec<Pattern>,
}

#[derive(Clone, Debug)]
enum PatternKind {
    Name(WildMatch),
    /// The method, and then the path's segments.
    Route(Vec<Segment>),
}

#[derive(Clone, Debug)]
enum Segment {
    /// `**`: any number of segments.
    Many,
    /// `{id}`: a parameter of the operation, by any name.
    Parameter,
    Glob(WildMatch),
}

impl Pattern {
    pub fn is_exact(&self) -> bool {
        !self.text.contains(['*', '?'])
    }

    pub fn is_route(&self) -> bool {
        matches!(self.kind, PatternKind::Route(_))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the table's limits apply.
    pub fn matches(&self, operation: &Operation) -> bool {
        let acts_as = |other: &String| match &self.kind {
            PatternKind::Name(glob) => !other.contains(' ') && glob.matches(other),
            PatternKind::Route(_) => self.matches_route(other, false),
        };
        self.names(operation, false) || (operation.acts_as.iter().any(acts_as) && !self.excepts(operation))
    }

    /// Whether the table's `confirm` lets the tool through, rather than only adding to what it needs.
    pub fn allows(&self, operation: &Operation) -> bool {
        self.names(operation, false) && (self.is_exact() || !operation.sensitive)
    }

    /// As [`Self::allows`], for some value of the path's parameters.
    pub fn could_allow(&self, operation: &Operation) -> bool {
        self.names(operation, true) && (self.is_exact() || !operation.sensitive)
    }

    /// As [`Self::matches`], for some value of the path's parameters.
    pub fn could_match(&self, operation: &Operation) -> bool {
        self.matches(operation) || self.names(operation, true)
    }

    fn excepts(&self, operation: &Operation) -> bool {
        self.except.iter().any(|exception| exception.names(operation, false))
    }

    fn names(&self, operation: &Operation, open: bool) -> bool {
        !self.excepts(operation) && self.fits(operation, open)
    }

    fn fits(&self, operation: &Operation, open: bool) -> bool {
        match &self.kind {
            PatternKind::Name(glob) => glob.matches(&operation.tool),
            PatternKind::Route(_) => {
                operation.routes.iter().any(|route| self.matches_route(route, open && !operation.sensitive))
            }
        }
    }

    fn matches_route(&self, route: &str, open: bool) -> bool {
        let PatternKind::Route(segments) = &self.kind else { return false };
        // Bit n is set while the first n segments can account for all the parts so far.
        let skip_empty_runs = |mut states: u64| {
            for (index, segment) in segments.iter().enumerate() {
                if matches!(segment, Segment::Many) && states >> index & 1 == 1 {
                    states |= 2 << index;
                }
            }
            states
        };
        let mut states = skip_empty_runs(1);
        for part in parts(route) {
            let is_parameter = part.starts_with('{');
            let live = segments.iter().enumerate().filter(|(index, _)| states >> index & 1 == 1);
            states = skip_empty_runs(live.fold(0, |next, (index, segment)| match segment {
                Segment::Many => next | 1 << index,
                Segment::Parameter if is_parameter => next | 2 << index,
                Segment::Glob(glob) if glob.matches(&decoded(part)) || (open && is_parameter) => next | 2 << index,
                _ => next,
            }));
            if states == 0 {
                return false;
            }
        }
        states >> segments.len() & 1 == 1
    }
}

/// An id such as `urn:vm:1` is the same id whether or not it is percent-encoded.
fn decoded(part: &str) -> std::borrow::Cow<'_, str> {
    percent_encoding::percent_decode_str(part).decode_utf8_lossy()
}

fn parts(route: &str) -> impl Iterator<Item = &str> {
    route.split('/').map(str::trim).filter(|part| !part.is_empty())
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !text.contains(['/', ' ']) {
            return Ok(Self { text: text.into(), kind: PatternKind::Name(WildMatch::new(text)), except: Vec::new() });
        }
        let has_method =
            text.split_once('/').is_some_and(|(method, _)| METHODS.contains(&method.trim().to_lowercase().as_str()));
        if !has_method || parts(text).count() > MAX_SEGMENTS {
            return Err(format!(
                "{} is neither a tool's name nor a method and path like \"DELETE /iaas/api/**\"",
                quote(text)
            ));
        }
        let segments = parts(text).map(|part| match part {
            "**" => Segment::Many,
            _ if part.starts_with('{') => Segment::Parameter,
            _ => Segment::Glob(WildMatch::new_case_insensitive(&decoded(part))),
        });
        Ok(Self { text: text.into(), kind: PatternKind::Route(segments.collect()), except: Vec::new() })
    }
}

/// As the key is written in TOML, so that a rule's name can be searched for in the file.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_exact() && !self.is_route() { f.write_str(&self.text) } else { write!(f, "\"{}\"", self.text) }
    }
}

// Keys that differ only in spacing are two tables in TOML, and neither may replace the other.
impl<'de> serde::Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text != text.trim() {
            return Err(serde::de::Error::custom(format!("\"{text}\" starts or ends with a space; take it out")));
        }
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Pattern {}

impl PartialOrd for Pattern {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Pattern {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}
