//! Every tool through each front, and every command, in a new home and in a large one.

#[path = "../../../tests/suite/support/appliance.rs"]
#[expect(dead_code, reason = "the tests use the rest of it")]
mod appliance;
mod commands;
mod estate;
mod fronts;
mod terminal;
mod tools;

use estate::Estate;

use crate::support::*;

pub fn run() {
    let estates = [Estate::small(), Estate::large()];
    tools::run(&estates);
    commands::run(&estates);
}

/// Times by name, in the order in which the names first came.
#[derive(Default)]
struct Times(Vec<(String, Vec<f64>)>);

impl Times {
    fn add(&mut self, name: &str, seconds: f64) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, times)) => times.push(seconds),
            None => self.0.push((name.into(), vec![seconds])),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    fn median(&self, name: &str) -> Option<f64> {
        self.0
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, times)| median(times.iter().copied()))
    }
}
