//! Which tools a table applies to: a glob on names, or on an API's method and path.

use std::{cmp::Ordering, fmt, str::FromStr};

use wildmatch::WildMatch;

use crate::{
    base::{
        error::InputError,
        route::{self, as_glob, fits_glob, has_parameter, segments},
        text::quote,
    },
    model::Operation,
};

const MAX_SEGMENTS: usize = 32;
const METHODS: [&str; 6] = ["get", "post", "put", "patch", "delete", "*"];

#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    kind: PatternKind,
    pub(super) except: Vec<Pattern>,
}

#[derive(Clone, Debug)]
enum PatternKind {
    Name(WildMatch),
    /// The method counts as the first segment. `{id}` stands for a parameter of the operation, by
    /// any name.
    Route,
}

/// How a pattern's segment is matched against a template's parameter, whose value is not known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unknowns {
    /// The parameter matches only a pattern segment that would fit every value.
    MustAllFit,
    /// The parameter matches any pattern segment, since some value would fit.
    SomeMayFit,
}

impl Pattern {
    pub fn is_exact(&self) -> bool {
        !self.text.contains(['*', '?'])
    }

    pub fn is_route(&self) -> bool {
        matches!(self.kind, PatternKind::Route)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the table's limits apply.
    pub fn matches(&self, operation: &Operation) -> bool {
        let acts_as = |other: &String| match &self.kind {
            PatternKind::Name(glob) => !other.contains(' ') && glob.matches(other),
            PatternKind::Route => self.fits_route(other, other, Unknowns::MustAllFit),
        };
        self.names(operation, Unknowns::MustAllFit)
            || (operation.acts_as.iter().any(acts_as) && !self.excepts(operation))
    }

    /// Whether the table's `confirm` lets the tool through, rather than only adding to what it
    /// needs.
    pub fn allows(&self, operation: &Operation) -> bool {
        self.names(operation, Unknowns::MustAllFit) && (self.is_exact() || !operation.sensitive)
    }

    /// As [`Self::allows`], for some value of the path's parameters.
    pub fn could_allow(&self, operation: &Operation) -> bool {
        self.could_name(operation) && (self.is_exact() || !operation.sensitive)
    }

    /// As [`Self::matches`], for some value of the path's parameters.
    pub fn could_match(&self, operation: &Operation) -> bool {
        self.could_name(operation) || (!operation.acts_as.is_empty() && self.matches(operation))
    }

    /// As [`Self::matches`], for every value of the path's parameters.
    pub fn always_matches(&self, operation: &Operation) -> bool {
        self.matches(operation)
            && !self
                .except
                .iter()
                .any(|exception| exception.names(operation, Unknowns::SomeMayFit))
    }

    fn could_name(&self, operation: &Operation) -> bool {
        self.names(
            operation,
            if operation.sensitive {
                Unknowns::MustAllFit
            } else {
                Unknowns::SomeMayFit
            },
        )
    }

    fn excepts(&self, operation: &Operation) -> bool {
        self.except
            .iter()
            .any(|exception| exception.names(operation, Unknowns::MustAllFit))
    }

    fn names(&self, operation: &Operation, unknowns: Unknowns) -> bool {
        let fits = match (&self.kind, operation.routes.first()) {
            (PatternKind::Name(glob), _) => glob.matches(&operation.tool),
            (PatternKind::Route, Some(template)) => operation
                .routes
                .iter()
                .any(|route| self.fits_route(route, template, unknowns)),
            (PatternKind::Route, None) => false,
        };
        fits && !self.excepts(operation)
    }

    /// Whether this pattern matches `route`. `template` tells which of the route's segments are
    /// parameters, which a route with its values filled in does not show.
    fn fits_route(&self, route: &str, template: &str, unknowns: Unknowns) -> bool {
        let declared = segments(template).chain(std::iter::repeat(""));
        route::matches(
            &self.text,
            segments(route).zip(declared),
            |wanted, (given, declared)| {
                // Most comparisons are between plain words, and a policy makes one for each table and operation.
                let is_plain =
                    |text: &str| text.bytes().all(|b| !b"*?{}%".contains(&b) && b.is_ascii());
                if is_plain(wanted) && is_plain(given) {
                    return wanted.eq_ignore_ascii_case(given);
                }
                let glob = as_glob(wanted);
                if glob == "*" && has_parameter(wanted) {
                    given.starts_with('{') || declared.starts_with('{')
                } else if has_parameter(given) {
                    // A glob is never compared with a parameter's name: `*project*` does not fit every `{projectId}`.
                    unknowns == Unknowns::SomeMayFit
                        || glob == "*"
                        || glob.eq_ignore_ascii_case(&as_glob(given))
                } else {
                    fits_glob(&glob, given)
                }
            },
        )
    }
}

impl FromStr for Pattern {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let text = text.trim();
        if !text.contains(['/', ' ']) {
            return Ok(Self {
                text: text.into(),
                kind: PatternKind::Name(WildMatch::new(text)),
                except: Vec::new(),
            });
        }
        let has_method = text
            .split_once('/')
            .is_some_and(|(method, _)| METHODS.contains(&method.trim().to_lowercase().as_str()));
        if !has_method || segments(text).count() > MAX_SEGMENTS {
            return Err(format!(
                "{} is neither a tool's name nor a method and path like \"DELETE /iaas/api/**\"",
                quote(text)
            )
            .into());
        }
        let is_a_choice = |inside: &str| {
            !inside.contains(':')
                && inside
                    .trim_start_matches('*')
                    .contains([',', '|', '*', '?'])
        };
        if text
            .split('{')
            .skip(1)
            .filter_map(|rest| rest.split('}').next())
            .any(is_a_choice)
        {
            return Err(format!("in {}, braces would match every id; write each id in a table of its own, or a glob such as lab-* with no braces", quote(text)).into());
        }
        Ok(Self {
            text: text.into(),
            kind: PatternKind::Route,
            except: Vec::new(),
        })
    }
}

/// As the key is written in TOML, so that a rule's name can be searched for in the file.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_exact() && !self.is_route() {
            f.write_str(&self.text)
        } else {
            write!(f, "\"{}\"", self.text)
        }
    }
}

// Surrounding spaces are refused. TOML takes keys that differ only in them for two tables, but they
// would parse to one pattern, and one table would silently replace the other.
impl<'de> serde::Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text != text.trim() {
            return Err(serde::de::Error::custom(format!(
                "\"{text}\" starts or ends with a space; take it out"
            )));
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
