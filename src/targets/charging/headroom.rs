//! The power that a new window would give one connector, hour by hour.

use time::Date;

use super::{
    Context, DeviceError, ReadOptions, Watts,
    plan_schedule::Edit,
    schedule::{Days, Slot, Task},
    sure_charge::Outlet,
    wire,
};
use crate::base::calendar::{MINUTES_PER_DAY, TimeOfDay};

pub struct Headroom {
    /// The connector with a window that is always open, so that only caps are left.
    open: Outlet,
    /// What all of the charger's connectors have between them.
    supply: Watts,
    neighbours: Vec<Neighbour>,
    pub warnings: Vec<String>,
}

/// Another connector of the same charger.
struct Neighbour {
    /// Its stored plan, which was promised its power first.
    planned: Outlet,
    /// When else it may draw.
    expected: Outlet,
}

impl Headroom {
    pub fn read(edit: &Edit, context: &Context, allowance: Watts, options: ReadOptions) -> Result<Self, DeviceError> {
        let (before, mut warnings) = (&edit.before, Vec::new());
        let mut open = Outlet { solar: false, ..before.outlet(&edit.scheduler, allowance) };
        let all_day = Slot { start: TimeOfDay::MIDNIGHT, minutes: MINUTES_PER_DAY, cap: None };
        open.tasks.push(Task::new(0, Days::default(), all_day));
        if let Some(cap) = context.session_cap(&edit.place(&edit.scheduler.name)).filter(|cap| *cap < open.power) {
            open.power = cap;
            warnings.push(format!(
                "set_session_current limited this connector to {cap}, so the plan counts on no more. A restart of the charger lifts that unseen; set the current again to plan with more."
            ));
        }
        let others: Vec<_> = before.schedulers.iter().filter(|other| other.name != edit.scheduler.name).collect();
        let states: Vec<wire::Connector> =
            if others.is_empty() { Vec::new() } else { before.member.charger.get(options.live())? };
        let mut neighbours = Vec::new();
        for other in others {
            let outlet = before.outlet(other, allowance).at_best();
            let is_idle =
                |each: &wire::Connector| ["free", "standby", "finished", "off"].contains(&each.stat.describe().0);
            let has_car = !states.iter().any(|each| each.name == other.name && is_idle(each));
            let tasks = context.ours(&edit.place(&other.name), &outlet.tasks, false);
            neighbours.push(Neighbour {
                planned: Outlet { tasks, allowed_outside: false, ..outlet.clone() },
                expected: Outlet { allowed_outside: has_car, ..outlet },
            });
            warnings.push(format!(
                "The power is shared with {}. Its windows and any car on it now are allowed for; a car plugged in later may take more.",
                other.name
            ));
        }
        let supply = before.member.device.max_power.limit(before.limit.less(allowance));
        Ok(Self { open, supply, neighbours, warnings })
    }

    /// For each minute of a date.
    pub fn profile(&self, date: Date) -> Vec<Watts> {
        let mut left = vec![(self.supply, 1); MINUTES_PER_DAY.into()];
        for Neighbour { planned, expected } in &self.neighbours {
            let draws = planned.profile(date).into_iter().zip(expected.profile(date));
            for ((supply, sharers), (planned, expected)) in left.iter_mut().zip(draws) {
                *supply = supply.less(planned);
                *sharers += u32::from(planned.0 == 0 && expected.0 > 0);
            }
        }
        let shares = left.into_iter().map(|(supply, sharers)| Watts(supply.0 / sharers));
        let powers = self.open.profile(date).into_iter().zip(shares).map(|(own, share)| own.min(share));
        powers.map(|power| if power >= self.open.least { power } else { Watts(0) }).collect()
    }
}
