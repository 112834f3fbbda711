//! The figures about a house that `init` asks for, as people type them.

use crate::base::{calendar::TimeOfDay, error::InputError, units::Watts};

/// One figure about the house, and the places in the policy that follow from it.
pub struct Figure {
    pub question: &'static str,
    pub flag: &'static str,
    pub parse: fn(&str) -> Result<f64, InputError>,
    pub usual: Option<f64>,
    pub places: &'static [&'static [&'static str]],
}

pub const POWER: Figure = Figure {
    question: "Contracted power, from your electricity bill (such as 5.75 kW)",
    flag: "--contracted-power",
    parse: parse_power,
    usual: None,
    places: &[
        &["tools", "set_home_power_limit", "limits", "limitW", "max"],
        &["limits", "siteTotalW", "max"],
    ],
};
pub const CIRCUIT: Figure = Figure {
    question: "Rating of the charger's circuit, from its breaker (in A)",
    flag: "--circuit-amps",
    parse: parse_amps,
    usual: None,
    places: &[&[
        "tools",
        "set_charger_current_limit",
        "limits",
        "amps",
        "max",
    ]],
};
pub const ENERGY: Figure = Figure {
    question: "Energy that the car needs in a day (in kWh; 100 km takes about 18)",
    flag: "--daily-kwh",
    parse: parse_energy,
    usual: Some(20.0),
    places: &[
        &["limits", "dailyChargeKWh", "floor"],
        &["limits", "nightChargeKWh", "floor"],
    ],
};

fn quantity(text: &str, units: &[&str], range: std::ops::RangeInclusive<f64>) -> Option<f64> {
    let text = text.to_lowercase().replace(' ', "").replace(',', ".");
    let number = units
        .iter()
        .find_map(|unit| text.strip_suffix(unit))
        .unwrap_or(&text);
    number.parse().ok().filter(|number| range.contains(number))
}

/// Parses a power in kW or W, and returns watts. The accepted ranges (1.38 to 200 kW, 1380 to
/// 200,000 W) do not overlap, so 5.75, 5,750 and 5750 each have one meaning.
pub fn parse_power(text: &str) -> Result<f64, InputError> {
    let kilowatts = quantity(text, &["kw", "kva", "w"], 1.38..=200.0)
        .map(|kilowatts| (kilowatts * 1000.0).round());
    let watts = || quantity(text, &["w"], 1380.0..=200_000.0).map(f64::round);
    kilowatts
        .or_else(watts)
        .ok_or_else(|| "write the power like 5750 or 5.75 kW; a car needs at least 1380 W".into())
}

pub fn parse_amps(text: &str) -> Result<f64, InputError> {
    quantity(text, &["amps", "a"], 6.0..=125.0)
        .map(f64::floor)
        .ok_or_else(|| "write the rating in amps, from 6 to 125, like 32".into())
}

pub fn parse_energy(text: &str) -> Result<f64, InputError> {
    quantity(text, &["kwh"], 0.0..=500.0)
        .ok_or_else(|| "write the energy in kWh, from 0 to 500, like 20".into())
}

/// Parses the house's own draw in kW or W. No house draws under 20 W, so a smaller number is in kW.
pub fn parse_load(text: &str) -> Result<Watts, InputError> {
    let kilowatts = quantity(text, &["kw"], 0.0..=19.99).map(|kilowatts| kilowatts * 1000.0);
    let watts = kilowatts.or_else(|| quantity(text, &["watts", "w"], 0.0..=20_000.0));
    watts
        .map(|watts| Watts(watts.round() as u32))
        .ok_or_else(|| "write the power like 500 or 0.8 kW, up to 20 kW".into())
}

/// Parses a time such as `22:00`, `22.00`, `2200`, `22h` or `10 pm`. A bare hour is refused, because `8`
/// could be morning or evening.
pub fn parse_time(text: &str) -> Result<TimeOfDay, InputError> {
    let plain = text.to_lowercase().replace(' ', "");
    let plain = match (plain.as_str(), plain.split_at_checked(2)) {
        ("midnight", _) => "00:00".into(),
        ("noon", _) => "12:00".into(),
        (_, Some((hour, minute)))
            if plain.len() == 4 && plain.bytes().all(|b| b.is_ascii_digit()) =>
        {
            format!("{hour}:{minute}")
        }
        _ => plain.replace(['.', 'h'], ":"),
    };
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(suffix, hours)| Some((plain.strip_suffix(suffix)?, hours)));
    let digits = half.map_or(plain.as_str(), |(digits, _)| digits);
    let time: Result<TimeOfDay, _> = match digits.split_once(':') {
        Some((hour, "")) => format!("{hour}:00").parse(),
        None if half.is_some() => format!("{digits}:00").parse(),
        _ => digits.parse(),
    };
    match (time, half) {
        (Ok(time), None) => Ok(time),
        (Ok(time), Some((_, hours))) if (60..13 * 60).contains(&time.minutes()) => {
            Ok(TimeOfDay::wrapping(time.minutes() % (12 * 60) + hours * 60))
        }
        _ => text.parse(),
    }
}
