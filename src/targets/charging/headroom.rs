//! The power that a new window would give one connector, hour by hour.

use time::Date;

use super::{
    DeviceError, ReadOptions,
    past::Maker,
    schedule::{Days, Slot, Task},
    schedule_edit::ScheduleEdit,
    sure_charge::Outlet,
};
use crate::base::{
    calendar::{MINUTES_PER_DAY, TimeOfDay},
    units::Watts,
};

pub struct Headroom {
    /// This connector with an all-day window added, so that its profile shows only its power caps.
    open: Outlet,
    /// What all of the charger's connectors have between them.
    supply: Watts,
    neighbours: Vec<Neighbour>,
    pub warnings: Vec<String>,
}

/// Another connector of the same charger.
struct Neighbour {
    /// The neighbour's stored charging plan, whose power is set aside before the rest is shared.
    planned: Outlet,
    /// All the times at which the neighbour may draw. Outside its plan, it shares the supply
    /// equally.
    expected: Outlet,
}

impl Headroom {
    pub fn read(
        edit: &ScheduleEdit,
        allowance: Watts,
        options: ReadOptions,
    ) -> Result<Self, DeviceError> {
        let (power, mut warnings) = (&edit.power, Vec::new());
        let mut open = Outlet {
            solar: false,
            ..edit.outlet(allowance)
        };
        let all_day = Slot {
            start: TimeOfDay::MIDNIGHT,
            minutes: MINUTES_PER_DAY,
            cap: None,
        };
        open.tasks.push(Task::new(0, Days::default(), all_day));
        if let Some(cap) = open.session_limit.filter(|cap| *cap < open.power) {
            warnings.push(format!(
                "set_session_current limited this connector to {cap}, so the plan counts on no more. A restart of the charger lifts that unseen; set the current again to plan with more."
            ));
        }
        let others: Vec<_> = power
            .connectors
            .iter()
            .filter(|other| other.schedule.connector != edit.connector.schedule.connector)
            .collect();
        let states = if others.is_empty() {
            Vec::new()
        } else {
            edit.charger.driver.connectors(options)?
        };
        let mut neighbours = Vec::new();
        for other in others {
            // A neighbour's session limit may have been lifted by a restart, so the neighbour is
            // assumed to draw all that it can.
            let (name, outlet) = (
                &other.schedule.connector,
                Outlet {
                    session_limit: None,
                    ..power.outlet(other, allowance).at_best()
                },
            );
            let has_car = states
                .iter()
                .all(|each| each.connector != *name || each.state.may_draw());
            let tasks = edit
                .own
                .among(&edit.before.serial, &other.schedule, Maker::ChargingPlan);
            neighbours.push(Neighbour {
                planned: Outlet {
                    tasks,
                    allowed_outside: false,
                    ..outlet.clone()
                },
                expected: Outlet {
                    allowed_outside: has_car,
                    ..outlet
                },
            });
            warnings.push(format!("The power is shared with {name}. Its windows and any car on it now are allowed for; a car plugged in later may take more."));
        }
        let supply = power
            .unit
            .max_power
            .into_iter()
            .fold(power.limit.less(allowance), Watts::min);
        Ok(Self {
            open,
            supply,
            neighbours,
            warnings,
        })
    }

    /// The power that a new window would give in each minute of a date.
    pub fn profile(&self, date: Date) -> Vec<Watts> {
        let mut left = vec![(self.supply, 1); MINUTES_PER_DAY.into()];
        for Neighbour { planned, expected } in &self.neighbours {
            let draws = planned
                .profile(date)
                .into_iter()
                .zip(expected.profile(date));
            for ((supply, sharers), (planned, expected)) in left.iter_mut().zip(draws) {
                *supply = supply.less(planned);
                *sharers += u32::from(planned.0 == 0 && expected.0 > 0);
            }
        }
        let shares = left
            .into_iter()
            .map(|(supply, sharers)| Watts(supply.0 / sharers));
        let powers = self
            .open
            .profile(date)
            .into_iter()
            .zip(shares)
            .map(|(own, share)| own.min(share));
        powers
            .map(|power| {
                if power >= self.open.least {
                    power
                } else {
                    Watts(0)
                }
            })
            .collect()
    }
}
