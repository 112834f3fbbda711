//! The one matcher of paths: for a policy's patterns, a document's templates and the lists of
//! exempt requests.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use wildmatch::WildMatch;

/// What JavaScript's `encodeURIComponent` escapes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// Percent-encodes one segment of a path, or one name or value of a query.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, COMPONENT).to_string()
}

pub fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

pub fn segments(path: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    path.split('/')
        .map(str::trim)
        .filter(|segment| !segment.is_empty())
}

/// Whether a template's segment is one parameter and nothing else, such as `{id}`.
pub fn is_parameter(segment: &str) -> bool {
    segment.starts_with('{') && segment.ends_with('}')
}

/// Whether a segment contains a parameter, as `{id}` and `{name}.json` do. A filled-in value never
/// does, because its braces are percent-encoded.
pub fn has_parameter(segment: &str) -> bool {
    segment.bytes().any(|b| b == b'{' || b == b'}')
}

/// A segment with `*` in place of each parameter, so that `{name}.tmp` becomes `*.tmp`.
pub fn as_glob(segment: &str) -> Cow<'_, str> {
    if !has_parameter(segment) {
        return segment.into();
    }
    // A parameter's regular expression can hold braces of its own.
    let (mut glob, mut depth) = (String::new(), 0_usize);
    for c in segment.chars() {
        match (c, depth) {
            ('{', 0) => glob.push('*'),
            (_, 0) => glob.push(c),
            _ => {}
        }
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
    }
    glob.into()
}

/// Whether a path, with its values filled in, is one that a template describes.
pub fn fits(template: &str, path: &str) -> bool {
    matches(template, segments(path), |wanted, given| {
        has_parameter(wanted) || wanted.eq_ignore_ascii_case(given)
    })
}

/// Whether two templates differ at most in the names of their parameters.
pub fn have_same_shape(template: &str, other: &str) -> bool {
    matches(template, segments(other), |one, other| {
        one == other || (is_parameter(one) && is_parameter(other))
    })
}

/// Whether a value fits a glob, in any letter case. An id such as `urn:vm:1` is the same id whether
/// or not it is escaped.
pub fn fits_glob(glob: &str, value: &str) -> bool {
    let (glob, value) = (decode(glob), decode(value));
    glob == "*" || WildMatch::new_case_insensitive(&glob).matches(&value)
}

/// Whether each of `parts` fits a segment of `pattern` in turn. There, `**` stands for any number
/// of parts.
pub fn matches<P>(
    pattern: &str,
    mut parts: impl Iterator<Item = P> + Clone,
    fits: impl Fn(&str, P) -> bool,
) -> bool {
    let mut wanted = segments(pattern);
    // After a mismatch, only the latest `**` takes one more part and is tried again. That is enough
    // to find any match, and no pattern can make it take exponential time.
    let mut latest_run = None;
    loop {
        let segment = wanted.next();
        if segment == Some("**") {
            latest_run = Some((wanted.clone(), parts.clone()));
            continue;
        }
        let is_fit = match (segment, parts.next()) {
            (None, None) => return true,
            (Some(segment), Some(part)) => fits(segment, part),
            _ => false,
        };
        if !is_fit {
            let Some((after_run, rest)) = &mut latest_run else {
                return false;
            };
            if rest.next().is_none() {
                return false;
            }
            (wanted, parts) = (after_run.clone(), rest.clone());
        }
    }
}
