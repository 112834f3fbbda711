//! The limits on one value of a call.

use serde_json::Value;

use super::{
    judge::{Checks, Strength},
    rules::{Amount, Beyond, Finite, Limit},
    usage::lowered_from,
    values,
};
use crate::{
    base::{calendar::Window, text::list},
    model::{
        Decision, Effect, Rule, Term,
        schema::{describe, same_value},
    },
};

pub fn check_value(
    key: &str,
    term: &Term,
    limit: &Limit,
    beyond: Beyond,
    effect: &Effect,
    checks: &mut Checks,
) {
    let name = term.name.as_str();
    let (found, derived) = (
        values::find(&effect.values, name, &effect.dotted_names),
        effect.derived.get(name),
    );
    let rule = Rule::Table(key.into());
    if found.hidden {
        checks.demand(
            rule,
            Decision::Deny,
            format!("{name} cannot be checked, because what should hold it is not an object."),
        );
    } else if found.missing
        && derived.is_none_or(|derived| derived.is_argument_too)
        && !limit.optional
    {
        checks.demand(
            rule,
            Decision::Deny,
            format!(
                "The policy limits {}, so the call must give {name}.",
                term.label
            ),
        );
    }
    let mut subject = LimitCheck {
        key,
        term,
        soft: Strength::Soft(beyond),
        is_lowered: lowered_from(effect, name).is_some(),
        checks,
    };
    let current = values::current_number(&effect.current, name);
    let currents = [current]
        .into_iter()
        .chain(values::current_number(&effect.or_current, name).map(Some));
    let given =
        currents.flat_map(|current| found.values.iter().map(move |value| (*value, current)));
    // Where an argument and a derived value have the same name, the limit holds for both.
    for (value, current) in given.chain(derived.map(|derived| (&derived.value, derived.current))) {
        subject.check_choices(limit, value);
        if let Some(within) = &limit.within {
            subject.check_window(within, value);
        }
        if limit.is_numeric() {
            subject.check_number(limit, value, current);
        }
    }
}

struct LimitCheck<'a> {
    /// The limit's place under `[tools]`.
    key: &'a str,
    term: &'a Term,
    soft: Strength,
    is_lowered: bool,
    checks: &'a mut Checks,
}

impl LimitCheck<'_> {
    fn limit(&mut self, key: &str, strength: Strength, passes: bool, facts: String) {
        self.checks.limit(
            Rule::Table(format!("{}.{key}", self.key)),
            strength,
            passes,
            format!("{} {facts}", self.term.subject()),
        );
    }

    fn cannot_evaluate(&mut self, why: &str) {
        self.checks.demand(
            Rule::Table(self.key.into()),
            Decision::Deny,
            format!("The limit on {} cannot be checked: {why}.", self.term.label),
        );
    }

    fn check_choices(&mut self, limit: &Limit, value: &Value) {
        for (key, choices, strength) in [
            ("allow", &limit.allow, Strength::Hard),
            ("alone", &limit.alone, self.soft),
        ] {
            if let Some(choices) = choices {
                let shown = self.term.value(value);
                let facts = match choices.as_slice() {
                    [] => format!("would be {shown}; the policy wants it left as it is"),
                    _ => format!(
                        "would be {shown}; the policy allows only {}",
                        list(choices.iter().map(|choice| self.term.value(choice)))
                    ),
                };
                self.limit(
                    key,
                    strength,
                    choices.iter().any(|choice| same_value(choice, value)),
                    facts,
                );
            }
        }
    }

    fn check_window(&mut self, within: &[Window], value: &Value) {
        match value.as_str().and_then(|text| text.parse::<Window>().ok()) {
            Some(window) => {
                let facts = format!("would be {window}; it should lie within {}", list(within));
                self.limit("within", self.soft, window.is_within(within), facts);
            }
            None => self.cannot_evaluate("it is not a range of hours"),
        }
    }

    fn check_number(&mut self, limit: &Limit, value: &Value, current: Option<f64>) {
        let Some(number) = value.as_f64() else {
            return self.cannot_evaluate(&format!("{} is not a number", describe(value)));
        };
        // A step down towards the maximum is the one thing that passes a hard limit, since the
        // value is safer after it than before.
        let is_lowered = self.is_lowered;
        let bounds: [(_, _, _, _, &dyn Fn(f64) -> bool); 4] = [
            ("min", limit.min, Strength::Hard, "less", &|min| {
                number >= min
            }),
            ("max", limit.max, Strength::Hard, "more", &|max| {
                number <= max || is_lowered
            }),
            ("floor", limit.floor, self.soft, "less", &|floor| {
                number >= floor.min(current.unwrap_or(floor))
            }),
            ("ceiling", limit.ceiling, self.soft, "more", &|most| {
                number <= most.max(current.unwrap_or(most))
            }),
        ];
        for (key, bound, strength, side, passes) in bounds {
            if let Some(Finite(bound)) = bound {
                let [value, allowed] = [number, bound].map(|number| self.term.number(number));
                let facts = format!("would be {value}; the policy allows no {side} than {allowed}");
                self.limit(key, strength, passes(bound), facts);
            }
        }
        match current {
            Some(current) => self.check_step(limit, current, number),
            None if limit.limits_steps() => self.cannot_evaluate("its current value is not known"),
            None => {}
        }
    }

    fn check_step(&mut self, limit: &Limit, from: f64, to: f64) {
        // The way down to the maximum does not count as a step.
        let start = match limit.max {
            Some(Finite(max)) if self.is_lowered => from.min(max).max(to),
            _ => from,
        };
        let steps = [
            ("max_delta", limit.max_delta, (to - start).abs(), "move"),
            ("max_increase", limit.max_increase, to - start, "raise"),
            ("max_decrease", limit.max_decrease, start - to, "lower"),
        ];
        for (key, allowed, step, verb) in steps {
            let Some(Amount(allowed)) = allowed else {
                continue;
            };
            let rule = match allowed {
                0.0 => format!("the agent may not {verb} it"),
                _ => format!(
                    "one step may {verb} it by {} at most",
                    self.term.number(allowed)
                ),
            };
            let [from, to] = [from, to].map(|number| self.term.number(number));
            self.limit(
                key,
                self.soft,
                step <= allowed,
                format!("would go from {from} to {to}; {rule}"),
            );
        }
    }
}
