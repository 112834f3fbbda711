//! What else a charger's write must meet, beyond its own table, for the agent to make it alone.

use super::{
    Household,
    bounds::Bounds,
    guard::lowest_alone,
    snapshot::power_at,
    tools::{self, ADD_SCHEDULE, REMOVE_SCHEDULE},
};
use crate::{
    base::{text::list, units::Amps},
    model::{Decision, Operation},
    policy::{Allowance, Policy},
};

/// Tightens what a tool's own tables allow by what the guard will ask of it.
pub fn tighten(
    household: &Household,
    policy: &Policy,
    targets: &[String],
    tool: &str,
    own: &mut Allowance,
) {
    let (bounds, adding) = (
        Bounds::of([policy].into_iter()),
        Operation::named(ADD_SCHEDULE),
    );
    let (add, hours) = (
        policy.allowance(&adding, targets),
        policy.window_ranges(&adding),
    );
    let may_open_all = add.confirm < Decision::Person && hours.is_empty();
    let conditions = &mut own.without_a_person;
    match tool {
        tools::APPLY_PLAN | tools::CHARGE_NOW => {
            own.confirm = own.confirm.max(add.confirm);
            conditions.extend(add.always.into_iter().chain(add.without_a_person));
            let remove = policy.allowance(&Operation::named(REMOVE_SCHEDULE), targets);
            if tool == tools::APPLY_PLAN && remove.confirm >= Decision::Person {
                conditions.push("it replaces no earlier plan".into());
            }
        }
        REMOVE_SCHEDULE if !may_open_all => conditions.push(
            "it is not the last window, without which the car could charge at any hour".into(),
        ),
        tools::SET_SOLAR | tools::START if !may_open_all => {
            conditions.push(match hours.concat().as_slice() {
                [_, ..] if add.confirm < Decision::Person => {
                    format!(
                        "the car could then charge in no new hour outside {}",
                        list(hours.concat())
                    )
                }
                _ => "the car could then charge in no new hour".into(),
            })
        }
        // Turning this on is judged as opening every hour.
        tools::SET_ALLOWED if !may_open_all => {
            if policy.allows_alone(&Operation::named(tool), "allowed", &false.into()) {
                conditions.push("it turns this off, and not on".into());
            } else {
                own.confirm = own.confirm.max(Decision::Person);
            }
        }
        tools::STOP if bounds.need_kwh > Some(0.0) => {
            own.confirm = own.confirm.max(Decision::Person)
        }
        tools::SET_HOME_LIMIT if bounds.need_kwh.is_some() => {
            let [one, three] =
                [1, 3].map(|phases| lowest_alone(household, power_at(Amps::LEAST, phases)));
            conditions.push(format!(
                "the household limit stays at {one} or more ({three} on three phases), so that an appliance does not stop the car"
            ));
        }
        _ => {}
    }
}

/// What holds for every write to a charger, whatever its tool.
pub fn for_every_write(household: &Household, policy: &Policy) -> Vec<String> {
    let (bounds, house) = (Bounds::of([policy].into_iter()), household.house);
    let mut conditions = Vec::new();
    if bounds.need_kwh.is_some() {
        conditions.push(format!(
            "the car's charge is counted for the night of {}, when it leaves {}",
            house.night,
            house.days.in_words()
        ));
    }
    if bounds.need_kwh.is_some() && house.days != Default::default() {
        conditions.push("on its other days, the car still gets some charge".into());
    }
    if bounds.contract.is_some() || bounds.circuit.is_some() {
        conditions.push("while a charger is set above a maximum, the car draws no more than before; a step down is allowed".into());
    }
    conditions.push("it takes back nothing that a person approved or set elsewhere, until that ends or for a day".into());
    conditions
}
