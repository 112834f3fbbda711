//! The limits on what a change leads to, whichever tool makes it.

use super::{
    Check, Policy,
    judge::{Checks, Strength},
    rules::{Finite, StateLimit},
};
use crate::model::{Decision, Operation, Rule, StateMove, Strain, Term, is_material};

/// One of the four bounds that a top-level limit can have.
struct StateBound {
    key: &'static str,
    value: f64,
    strength: Strength,
    is_lower: bool,
}

impl StateBound {
    fn all_of(limit: &StateLimit) -> impl Iterator<Item = Self> {
        let soft = Strength::Soft(limit.beyond);
        let bounds = [
            ("min", limit.min, Strength::Hard, true),
            ("floor", limit.floor, soft, true),
            ("max", limit.max, Strength::Hard, false),
            ("ceiling", limit.ceiling, soft, false),
        ];
        bounds
            .into_iter()
            .filter_map(|(key, bound, strength, is_lower)| {
                bound.map(|Finite(value)| Self {
                    key,
                    value,
                    strength,
                    is_lower,
                })
            })
    }

    /// How much worse `to` is than `from`, from this bound's side.
    fn worsening(&self, from: f64, to: f64) -> f64 {
        if self.is_lower { from - to } else { to - from }
    }

    /// A bound stops only a move in its own direction, so a value that is out of range can always
    /// move back.
    fn stops(&self, moved: &StateMove) -> bool {
        self.worsening(moved.before, moved.after) > 0.0
            && (moved.incomplete.is_some() || self.worsening(self.value, moved.after) > 0.0)
    }
}

impl Policy {
    fn bounds_on(&self, moved: &StateMove) -> impl Iterator<Item = StateBound> {
        (self.rules.limits.get(moved.name.as_str()).into_iter()).flat_map(StateBound::all_of)
    }

    fn words_of(&self, moved: &StateMove) -> String {
        moved.words.clone().unwrap_or_else(|| {
            let term = Term::among(&self.terms, &moved.name);
            let [before, after] = [moved.before, moved.after].map(|number| term.number(number));
            format!("{} would go from {before} to {after}", term.subject())
        })
    }

    pub(super) fn check_state(&self, state: &[StateMove], checks: &mut Checks) {
        for moved in state {
            for bound in self.bounds_on(moved) {
                let rule = Rule::StateLimit(format!("{}.{}", moved.name, bound.key));
                if let (Some(why), true) = (&moved.incomplete, bound.stops(moved)) {
                    let subject = Term::among(&self.terms, &moved.name).subject();
                    checks.demand(
                        rule,
                        Decision::Deny,
                        format!("{subject} cannot be worked out: {why}"),
                    );
                    continue;
                }
                let (words, value) = (self.words_of(moved), bound.value);
                let facts = match bound.is_lower {
                    true => format!("{words}; you need {value}"),
                    false if value.fract() == 0.0 => format!("{words}; you allow {value}"),
                    false => format!("{words}; you allow {value:.2}"),
                };
                checks.limit(rule, bound.strength, !bound.stops(moved), facts);
            }
        }
    }

    pub(super) fn check_strains(&self, strains: &[Strain], checks: &mut Checks) {
        for Strain {
            tool,
            name,
            value,
            words,
        } in strains
        {
            let maxima: Vec<(Rule, Option<Finite>)> = match tool {
                Some(tool) => (self.tables_for(&Operation::named(tool)))
                    .filter_map(|(pattern, table)| {
                        let rule = Rule::Table(format!("{pattern}.limits.{name}.max"));
                        Some((rule, table.limits.get(name.as_str())?.max))
                    })
                    .collect(),
                None => Vec::from_iter(
                    (self.rules.limits.get(name.as_str()))
                        .map(|limit| (Rule::StateLimit(format!("{name}.max")), limit.max)),
                ),
            };
            for (rule, max) in maxima {
                if let Some(Finite(max)) = max.filter(|max| *value > max.0) {
                    let max = Term::among(&self.terms, name).number(max);
                    let message = format!(
                        "{words}, above the {max} that the policy allows. No approval passes that; lower the setting first."
                    );
                    checks.demand(rule, Decision::Deny, message);
                }
            }
        }
    }

    /// The top-level limits that these moves pass beyond.
    pub fn objections(&self, state: &[StateMove]) -> Vec<Check> {
        let mut checks = Checks::default();
        self.check_state(state, &mut checks);
        checks.0.retain(|check| check.demands.is_some());
        checks.0
    }

    /// The words for a move past a limit that is materially worse than all that were `shown`, if
    /// there is one. Time alone lowers what is still to come, so the figure must be worse both in
    /// itself and in how far the change moves it.
    pub fn worse_than_shown(&self, shown: &[StateMove], now: &[StateMove]) -> Option<String> {
        let is_worse = |moved: &&StateMove| {
            self.bounds_on(moved).any(|bound| {
                let harm = |each: &StateMove| bound.worsening(each.before, each.after);
                let is_worse_than = |was: &StateMove| {
                    is_material(harm(moved) - harm(was).max(0.0), was.after)
                        && (harm(was) <= 0.0
                            || is_material(bound.worsening(was.after, moved.after), was.after))
                };
                // A day that was shown is compared with itself, and any other with all that were.
                let same_name = || shown.iter().filter(|was| was.name == moved.name);
                let was_shown = same_name().any(|was| was.due == moved.due);
                bound.stops(moved)
                    && (same_name().filter(|was| !was_shown || was.due == moved.due))
                        .all(is_worse_than)
            })
        };
        Some(self.words_of(now.iter().find(is_worse)?))
    }
}
