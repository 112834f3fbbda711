//! The power that a new window would give one connector, hour by hour.

use std::ops::Range;

use super::{
    DeviceError,
    forecast::{Forecast, NO_CAP, Outlet, Power},
    past::Maker,
    planner::Planner,
    schedule::{Days, Slot, Task},
    schedule_edit::ScheduleEdit,
};
use crate::base::{
    calendar::{MINUTES_PER_DAY, TimeOfDay, Timestamp},
    units::Watts,
};

pub struct Headroom {
    /// This connector with an all-day window added, so that it shows only its power caps.
    open: Forecast,
    least: Watts,
    /// What all of the charger's connectors have between them.
    supply: Watts,
    neighbours: Vec<Neighbour>,
    /// The cap that a new window needs, if the charger's own settings would let the car pass the
    /// contract or the circuit's rating.
    pub cap: Option<Watts>,
    pub warnings: Vec<String>,
}

/// Another connector of the same charger.
struct Neighbour {
    /// The neighbour's stored charging plan, whose power is set aside before the rest is shared.
    planned: Forecast,
    /// All the times at which the neighbour may draw. Outside its plan, it shares the supply
    /// equally.
    expected: Forecast,
}

impl Headroom {
    pub fn read(
        planner: Planner,
        edit: &ScheduleEdit,
        period: Range<Timestamp>,
    ) -> Result<Self, DeviceError> {
        let (household, bounds) = (&planner.fleet.household, planner.bounds);
        let (power, allowance) = (&edit.power, household.house.allowance_w);
        let forecast = |outlet: &Outlet| outlet.forecast(household.zone, [period.clone()]);
        let mut open = Outlet {
            solar: false,
            neighbours: Vec::new(),
            ..edit.outlet.clone()
        };
        let most = open.power_unbounded;
        let passes_contract = (bounds.contract)
            .is_some_and(|contract| power.limit.min(most.plus(allowance)) > contract);
        let passes_circuit = bounds
            .circuit
            .is_some_and(|amps| most > power.unit.power_at(amps));
        let stands_above = (bounds.contract).is_some_and(|contract| power.limit > contract)
            || (bounds.circuit).is_some_and(|amps| power.unit.current > amps);
        // No change may raise the car's peak while the charger stands too high.
        let peak = forecast(&open).peak(|power| power.most_if_obeyed);
        let is_capped =
            || forecast(&open.held_only_by_caps()).peak(|power| power.most_if_obeyed) < NO_CAP;
        let cap = if passes_contract || passes_circuit || (stands_above && is_capped()) {
            Some(open.power.min(peak))
        } else {
            None
        };
        let all_day = Slot {
            start: TimeOfDay::MIDNIGHT,
            minutes: MINUTES_PER_DAY,
            cap,
        };
        // The plan's own earlier windows are about to go, and their caps with them.
        let replaced = edit.tasks_by(Maker::ChargingPlan);
        open.tasks.retain(|task| !replaced.contains(task));
        open.tasks.push(Task::new(0, Days::default(), all_day));

        let mut warnings = Vec::new();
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
            edit.charger.driver.connectors(planner.options)?
        };
        let mut neighbours = Vec::new();
        for other in others {
            // A neighbour's session limit may have been lifted by a restart, so the neighbour is
            // assumed to draw all that it can.
            let name = &other.schedule.connector;
            let outlet = Outlet {
                session_limit: None,
                ..power.outlet(other, allowance, bounds)
            };
            let has_car = states
                .iter()
                .all(|each| each.connector != *name || each.state.may_draw());
            let plan = outlet.with_tasks(edit.own.among(
                &edit.before.serial,
                &other.schedule,
                Maker::ChargingPlan,
            ));
            let forecast_if = |draws: bool, outlet| {
                if draws {
                    forecast(outlet)
                } else {
                    Forecast::default()
                }
            };
            neighbours.push(Neighbour {
                planned: forecast_if(plan.has_windows(), &plan),
                expected: forecast_if(outlet.has_windows() || has_car, &outlet),
            });
            warnings.push(format!("The power is shared with {name}. Its windows and any car on it now are allowed for; a car plugged in later may take more."));
        }
        Ok(Self {
            open: forecast(&open),
            least: open.least,
            supply: open.supply,
            neighbours,
            cap,
            warnings,
        })
    }

    /// The power that a new window would surely give throughout a short period.
    pub fn power_in(&self, period: &Range<Timestamp>) -> Watts {
        let powers = |forecast: &Forecast, figure: fn(Power) -> Watts| {
            Vec::from_iter(forecast.during(period).map(|each| figure(each.power)))
        };
        let most = |forecast| powers(forecast, |power| power.at_best).into_iter().max();
        let (mut supply, mut sharers) = (self.supply, 1);
        for Neighbour { planned, expected } in &self.neighbours {
            match (most(planned), most(expected)) {
                (Some(taken @ Watts(1..)), _) => supply = supply.less(taken),
                (_, Some(Watts(1..))) => sharers += 1,
                _ => {}
            }
        }
        match powers(&self.open, |power| power.sure).into_iter().min() {
            Some(own) if own.0.min(supply.0 / sharers) >= self.least.0 => {
                own.min(Watts(supply.0 / sharers))
            }
            _ => Watts(0),
        }
    }
}
