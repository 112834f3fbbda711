//! What `init` asks about the household's routine, for `[house]` in config.toml.

use std::fmt::Display;

use super::{
    figures::{parse_load, parse_time},
    refit::Editable,
};
use crate::{
    app::wiring::{House, Week},
    base::{
        calendar::{TimeOfDay, Window},
        error::InputError,
        terminal::{CommandResult, Failure, ask},
        units::Watts,
    },
};

#[derive(clap::Args)]
pub struct Routine {
    /// The time by which the car is surely plugged in [default: 20:00]
    #[arg(long, value_name = "HH:MM", value_parser = parse_time)]
    plugged_in_by: Option<TimeOfDay>,
    /// The time at which the car leaves [default: 08:00]
    #[arg(long, value_name = "HH:MM", value_parser = parse_time)]
    leaves_at: Option<TimeOfDay>,
    /// The days on which it leaves, such as mon-fri [default: all]
    #[arg(long)]
    days: Option<Week>,
    /// What the rest of the house draws at night, such as 500 or 0.8kW [default: 500]
    #[arg(long, value_name = "POWER", value_parser = parse_load)]
    house_power: Option<Watts>,
}

impl Routine {
    pub fn has_flags(&self) -> bool {
        self.plugged_in_by.or(self.leaves_at).is_some()
            || self.days.is_some()
            || self.house_power.is_some()
    }

    /// Writes each answer that differs from what `present` says.
    pub fn fit(&self, config: &mut Editable, present: House, asks: bool) -> CommandResult {
        let start = answer(
            self.plugged_in_by,
            asks,
            "By when the car is surely plugged in (on a 24-hour clock)",
            present.night.start,
            parse_time,
        )?;
        let end = answer(
            self.leaves_at,
            asks,
            "When the car leaves",
            present.night.end,
            parse_time,
        )?;
        let night = Window::new(start, end).map_err(|_| {
            Failure::Settings(format!(
                "the car cannot both be plugged in by {start} and leave at {end}; nothing was written"
            ))
        })?;
        let days = answer(
            self.days,
            asks,
            "The days on which it leaves (such as mon-fri)",
            present.days,
            str::parse,
        )?;
        let load = answer(
            self.house_power,
            asks,
            "What the rest of the house draws at night",
            present.allowance_w,
            parse_load,
        )?;
        if night != present.night {
            config.set(&["house", "night"], night.to_string());
        }
        if days != present.days {
            config.set(
                &["house", "days"],
                toml_edit::Array::from_iter(days.names()),
            );
        }
        if load != present.allowance_w {
            config.set(&["house", "allowance_w"], i64::from(load.0));
        }
        Ok(())
    }
}

fn answer<T: Display>(
    given: Option<T>,
    asks: bool,
    question: &str,
    present: T,
    parse: fn(&str) -> Result<T, InputError>,
) -> Result<T, Failure> {
    match given {
        Some(given) => Ok(given),
        None if asks => ask(question, Some(&present.to_string()), parse),
        None => Ok(present),
    }
}
