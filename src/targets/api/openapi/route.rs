//! Path templates, such as `/machines/{id}/disks`.

pub fn segments(path: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    path.split('/').filter(|segment| !segment.is_empty())
}

pub fn is_parameter(segment: &str) -> bool {
    segment.starts_with('{') && segment.ends_with('}')
}

/// Whether a path, with its values filled in, is one that a template describes.
pub fn fits<'a>(template: &str, mut path: impl Iterator<Item = &'a str>) -> bool {
    let fits = |wanted: &str, given: &str| wanted.contains('{') || wanted.eq_ignore_ascii_case(given);
    segments(template).all(|wanted| path.next().is_some_and(|given| fits(wanted, given))) && path.next().is_none()
}

/// Turns `{id:regex}` into `{id}`. The expression may hold braces and slashes of its own.
pub fn without_expressions(template: &str) -> String {
    let (mut plain, mut depth, mut in_expression) = (String::new(), 0_usize, false);
    for c in template.chars() {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        in_expression = depth > 0 && (in_expression || c == ':');
        if !in_expression {
            plain.push(c);
        }
    }
    plain
}

pub fn parameter_names(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(name, _)| name)
}
