//! The limits on one value of a call, and on one value of the resulting state.

use serde_json::Value;

use super::{
    judge::{Checks, Strength},
    rules::{Amount, Beyond, Finite, Limit, StateLimit},
    values,
};
use crate::{
    base::{calendar::Window, text::list},
    model::{
        Decision, Effect, Rule, StateMove,
        schema::{describe, same_value},
    },
};

pub fn check_value(
    key: &str,
    name: &str,
    limit: &Limit,
    beyond: Beyond,
    effect: &Effect,
    checks: &mut Checks,
) {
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
            format!("The policy limits {name}, so the call must give it."),
        );
    }
    let mut subject = LimitCheck {
        key,
        name,
        soft: Strength::Soft(beyond),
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
    name: &'a str,
    soft: Strength,
    checks: &'a mut Checks,
}

impl LimitCheck<'_> {
    fn limit(&mut self, key: &str, strength: Strength, passes: bool, facts: String) {
        self.checks.limit(
            Rule::Table(format!("{}.{key}", self.key)),
            strength,
            passes,
            format!("{} {facts}", self.name),
        );
    }

    fn cannot_evaluate(&mut self, why: &str) {
        self.checks.demand(
            Rule::Table(self.key.into()),
            Decision::Deny,
            format!("The limit on {} cannot be checked: {why}.", self.name),
        );
    }

    fn check_choices(&mut self, limit: &Limit, value: &Value) {
        for (key, choices, strength) in [
            ("allow", &limit.allow, Strength::Hard),
            ("alone", &limit.alone, self.soft),
        ] {
            if let Some(choices) = choices {
                let facts = match choices.as_slice() {
                    [] => format!("is {}; the policy wants it left out", describe(value)),
                    _ => format!(
                        "is {}; the values allowed are [{}]",
                        describe(value),
                        list(choices)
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
                let facts = format!("is {window}; it should lie within [{}]", list(within));
                self.limit("within", self.soft, window.is_within(within), facts);
            }
            None => self.cannot_evaluate("it is not a range of hours"),
        }
    }

    fn check_number(&mut self, limit: &Limit, value: &Value, current: Option<f64>) {
        let Some(number) = value.as_f64() else {
            return self.cannot_evaluate(&format!("{} is not a number", describe(value)));
        };
        if let Some(Finite(min)) = limit.min {
            self.limit(
                "min",
                Strength::Hard,
                number >= min,
                format!("is {number}; the minimum is {min}"),
            );
        }
        if let Some(Finite(max)) = limit.max {
            self.limit(
                "max",
                Strength::Hard,
                number <= max,
                format!("is {number}; the maximum is {max}"),
            );
        }
        if let Some(Finite(floor)) = limit.floor {
            let passes = number >= floor || current.is_some_and(|current| number >= current);
            self.limit(
                "floor",
                self.soft,
                passes,
                format!("is {number}; the floor is {floor}"),
            );
        }
        if let Some(Finite(ceiling)) = limit.ceiling {
            let passes = number <= ceiling || current.is_some_and(|current| number <= current);
            self.limit(
                "ceiling",
                self.soft,
                passes,
                format!("is {number}; the ceiling is {ceiling}"),
            );
        }
        match current {
            Some(current) => self.check_step(limit, current, number),
            None if limit.limits_steps() => self.cannot_evaluate("its current value is not known"),
            None => {}
        }
    }

    fn check_step(&mut self, limit: &Limit, from: f64, to: f64) {
        let steps = [
            ("max_delta", limit.max_delta, (to - from).abs(), "move"),
            ("max_increase", limit.max_increase, to - from, "raise"),
            ("max_decrease", limit.max_decrease, from - to, "lower"),
        ];
        for (key, allowed, step, verb) in steps {
            if let Some(Amount(allowed)) = allowed {
                let facts = format!(
                    "goes from {from} to {to}; one step may {verb} it by {allowed} at most"
                );
                self.limit(key, self.soft, step <= allowed, facts);
            }
        }
    }
}

/// Checks a state move against a top-level limit. A lower bound applies only if the value falls,
/// and an upper bound only if it rises, so a value that is out of range can always move back.
pub fn check_state(limit: &StateLimit, moved: &StateMove, checks: &mut Checks) {
    let StateMove {
        name,
        before,
        after,
        incomplete,
    } = moved;
    let soft = Strength::Soft(limit.beyond);
    let bounds = [
        ("min", limit.min, Strength::Hard, true),
        ("floor", limit.floor, soft, true),
        ("max", limit.max, Strength::Hard, false),
        ("ceiling", limit.ceiling, soft, false),
    ];
    for (key, bound, strength, is_lower_bound) in bounds {
        let Some(Finite(bound)) = bound else { continue };
        let rule = Rule::StateLimit(format!("{name}.{key}"));
        let (stays_clear, is_inside) = if is_lower_bound {
            (after >= before, *after >= bound)
        } else {
            (after <= before, *after <= bound)
        };
        match incomplete {
            Some(why) if !stays_clear => checks.demand(
                rule,
                Decision::Deny,
                format!("{name} cannot be worked out: {why}"),
            ),
            _ => checks.limit(
                rule,
                strength,
                stays_clear || is_inside,
                format!("{name} goes from {before} to {after}; its {key} is {bound}"),
            ),
        }
    }
}
