//! Reading the path templates of a document, such as `/machines/{id:[0-9]+}/disks`.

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
    template
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split_once('}'))
        .map(|(name, _)| name)
}
