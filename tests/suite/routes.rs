//! The route matcher decides which table a call falls under, so it is held to a naive model.

use interlock::base::route;
use proptest::prelude::*;

use crate::support::*;

/// Tries every number of parts for every `**`.
fn naive(pattern: &[&str], path: &[&str]) -> bool {
    match pattern {
        [] => path.is_empty(),
        ["**", rest @ ..] => (0..=path.len()).any(|taken| naive(rest, &path[taken..])),
        [wanted, rest @ ..] => {
            path.first().is_some_and(|given| fits(wanted, given)) && naive(rest, &path[1..])
        }
    }
}

fn fits(wanted: &str, given: &str) -> bool {
    wanted == "*" || wanted == given
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn the_matcher_agrees_with_trying_every_split(
        pattern in prop::collection::vec(prop::sample::select(vec!["a", "b", "*", "**"]), 0..7),
        path in prop::collection::vec(prop::sample::select(vec!["a", "b"]), 0..9),
    ) {
        let is_match = route::matches(&pattern.join("/"), path.iter().copied(), fits);
        prop_assert_eq!(is_match, naive(&pattern, &path));
    }
}
