//! What the owner calls each value that a policy or the log knows by a short name.

use super::tools::{DAILY_CHARGE, EXTRA_COST, NIGHT_CHARGE, SITE_TOTAL, SKEW, WINDOW};
use crate::model::Term;

const TERMS: [(&str, &str, &str); 23] = [
    ("limitW", "the household limit", "W"),
    ("amps", "the current", "A"),
    ("sessionAmps", "the session's current", "A"),
    ("state", "the session", ""),
    ("intensity", "the LED brightness", "%"),
    ("enabled", "solar charging", ""),
    ("priority", "the solar priority", ""),
    ("allowed", "charging outside the windows", ""),
    (WINDOW, "the time opened for charging", ""),
    ("start", "the window's start", ""),
    ("end", "the window's end", ""),
    ("days", "the window's day", ""),
    ("maxPowerW", "the window's cap", "W"),
    ("element", "the connector", ""),
    ("energyKWh", "the energy asked for", "kWh"),
    ("readyBy", "the time to be ready by", ""),
    (SKEW, "the error of the charger's clock", "s"),
    ("timezone", "the charger's time zone", ""),
    ("timezoneCode", "the time zone's number", ""),
    (DAILY_CHARGE, "what the car can count on in a day", "kWh"),
    (NIGHT_CHARGE, "what the car can count on in a night", "kWh"),
    (
        EXTRA_COST,
        "what a day's charge can cost above the cheapest way",
        Term::MONEY,
    ),
    (SITE_TOTAL, "what all chargers may draw together", "W"),
];

pub fn all() -> Vec<Term> {
    let term = |(name, label, unit)| Term::new(name, label, unit);
    TERMS.into_iter().map(term).collect()
}

pub fn named(name: &str) -> Term {
    Term::among(&all(), name)
}
