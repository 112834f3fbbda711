//! The worst case: how far an agent that never asks a person can push one number in a day.

use super::{
    Mode, Policy,
    rules::{Confirm, Limit, Table},
};
use crate::{base::calendar::Span, model::Operation};

/// Bounds on how far one value can move. They are never too narrow: `hours` and top-level
/// `[limits]` are ignored, but could only narrow them further.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    /// No write may go outside these.
    pub lowest: f64,
    pub highest: f64,
    /// The most that a day's steps add up to.
    pub down: f64,
    pub up: f64,
    maximum: f64,
    step_up: f64,
    floor: f64,
    ceiling: f64,
}

impl Reach {
    /// The lowest and highest value that a setting can reach in a day, starting from `current`.
    pub fn from(&self, current: f64) -> (f64, f64) {
        // From below the hard minimum, the first step has to land inside the limits. From above the
        // maximum, the way down to it is free.
        if self.lowest > self.highest || self.lowest - current > self.step_up {
            return (current, current);
        }
        let low = (current.min(self.maximum) - self.down)
            .max(self.lowest)
            .max(self.floor.min(current));
        let high = (current + self.up)
            .min(self.highest)
            .min(self.ceiling.max(current));
        (low.min(current), high.max(current))
    }

    /// The highest value that a setting can reach in any number of days.
    pub fn ever(&self, current: f64) -> f64 {
        if self.from(current).1 > current {
            self.highest.min(self.ceiling).max(current)
        } else {
            current
        }
    }
}

impl Policy {
    /// How far the agent can move the value `name` without a person; `None` if it cannot move it at
    /// all. `bounds` is the range that the device itself accepts.
    pub fn reach(
        &self,
        operation: &Operation,
        name: &str,
        target: &str,
        bounds: (f64, f64),
    ) -> Option<Reach> {
        let alone = self
            .confirm_for(operation)
            .is_some_and(|confirm| confirm < Confirm::Person);
        if self.mode() != Mode::Enforce || !alone || !self.could_allow(operation, &[target.into()])
        {
            return None;
        }
        let tables: Vec<&Table> = self.tables_for(operation).map(|(_, table)| table).collect();
        let limits: Vec<&Limit> = tables
            .iter()
            .filter_map(|table| table.limits.get(name))
            .collect();
        let least = |pick: &dyn Fn(&Limit) -> Option<f64>| {
            limits
                .iter()
                .filter_map(|limit| pick(limit))
                .fold(f64::INFINITY, f64::min)
        };
        let most = |pick: &dyn Fn(&Limit) -> Option<f64>| {
            limits
                .iter()
                .filter_map(|limit| pick(limit))
                .fold(f64::NEG_INFINITY, f64::max)
        };

        let rates = tables.iter().filter_map(|table| table.rate);
        let steps = rates
            .map(|rate| f64::from(rate.max) * periods_in_a_day(rate.per))
            .fold(f64::INFINITY, f64::min);
        let budget = least(&|limit| {
            limit
                .budget
                .map(|budget| budget.amount.0 * periods_in_a_day(budget.per))
        });
        let step = least(&|limit| Some(limit.max_delta?.0))
            .min(least(&|limit| Some(limit.budget?.amount.0)));
        let step_down = step.min(least(&|limit| Some(limit.max_decrease?.0)));
        let step_up = step.min(least(&|limit| Some(limit.max_increase?.0)));
        let travel = |step: f64| {
            if step == 0.0 || steps == 0.0 {
                0.0
            } else {
                (step * steps).min(budget)
            }
        };

        let mut lowest = most(&|limit| Some(limit.min?.0)).max(bounds.0);
        let mut highest = least(&|limit| Some(limit.max?.0)).min(bounds.1);
        for choices in limits
            .iter()
            .flat_map(|limit| limit.allow.iter().chain(&limit.alone))
        {
            let numbers = choices
                .iter()
                .filter_map(|choice| choice.as_f64())
                .filter(|number| (lowest..=highest).contains(number));
            (lowest, highest) = numbers
                .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), number| {
                    (low.min(number), high.max(number))
                });
        }
        let (floor, ceiling) = (
            most(&|limit| Some(limit.floor?.0)),
            least(&|limit| Some(limit.ceiling?.0)),
        );
        Some(Reach {
            lowest,
            highest,
            down: travel(step_down),
            up: travel(step_up),
            maximum: if steps > 0.0 {
                least(&|limit| Some(limit.max?.0))
            } else {
                f64::INFINITY
            },
            step_up,
            floor,
            ceiling,
        })
    }
}

/// How many times a day a counter's whole allowance can be spent. Its window slides, so an
/// allowance that is spent at once is available again one period later.
fn periods_in_a_day(per: Span) -> f64 {
    (Span::DAY.whole_seconds() as f64 / per.whole_seconds() as f64).ceil()
}
