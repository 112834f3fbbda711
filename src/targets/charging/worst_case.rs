//! What an agent that never asks a person can bring about, for `policy show`: the least charge, the
//! most extra cost and the highest draw.

use super::{
    Charger, Dial, Household,
    cost::Costing,
    day::{DAYS_JUDGED, Day},
    driver::at_once,
    energy::PriceCurve,
    forecast::Outlet,
    guard::lowest_alone,
    planner::Planner,
    schedule::{Days, Slot, Task},
    snapshot::{Role, Snapshot},
    tools::{self, DAILY_CHARGE, NIGHT_CHARGE},
    words::energy,
};
use crate::{
    base::{
        calendar::{Span, Window},
        units::Watts,
    },
    model::{Decision, Operation},
    policy::Policy,
    targets::WorstCase,
};

const LONGEST_MONTH: f64 = 31.0;
/// The writes by which the car can come to get less.
const REDUCERS: [&str; 8] = [
    tools::ADD_SCHEDULE,
    tools::REMOVE_SCHEDULE,
    tools::SET_HOME_LIMIT,
    tools::SET_CURRENT,
    tools::SET_SOLAR,
    tools::SET_TIME,
    tools::STOP,
    tools::SET_SESSION_CURRENT,
];

struct Reckoning<'a> {
    planner: Planner<'a>,
    household: &'a Household,
    policy: &'a Policy,
    /// The whole days ahead.
    days: Vec<Day>,
    /// The chargers that answered.
    chargers: Vec<Snapshot>,
    targets: &'a [String],
}

/// `planner` must have the bounds of `policy`. Of a charger that does not answer or is not set up
/// yet, only what the policy alone bounds can be said.
pub fn worst_case(planner: Planner, policy: &Policy, targets: &[String]) -> WorstCase {
    let (fleet, household) = (planner.fleet, &planner.fleet.household);
    let (options, bounds) = (planner.options, planner.bounds);
    let read = at_once(&Vec::from_iter(&fleet.chargers), |charger: &Charger| {
        (charger.name.clone(), Dial::read(charger, options).ok())
    });
    let answering = (fleet.chargers.iter().zip(&read)).filter(|(_, (_, dials))| dials.is_some());
    let chargers: Vec<Snapshot> = answering
        .filter_map(|(charger, _)| planner.read_charger(charger).ok())
        .collect();
    let mut settings = Vec::new();
    for name in targets {
        let dials = read
            .iter()
            .find(|(known, _)| known == name)
            .and_then(|(_, dials)| dials.clone());
        let own = chargers.iter().filter(|each| each.charger == *name);
        let outlets = own.flat_map(|each| each.outlets(household, bounds, planner.asked_at));
        let least = outlets.map(|(_, outlet)| outlet.least).max();
        for mut dial in dials.unwrap_or_else(|| Dial::all().into()) {
            if let (tools::SET_HOME_LIMIT, Some(least), Some(_)) =
                (dial.tool, least, bounds.need_kwh)
            {
                dial.bounds.0 = lowest_alone(household, least).0.into();
            }
            settings.push(format!(
                "{name}: {}: {}",
                dial.label,
                dial.worst_case(policy, name)
            ));
        }
    }
    let reckoning = Reckoning {
        planner,
        household,
        policy,
        days: household
            .days(planner.asked_at)
            .take(DAYS_JUDGED)
            .skip(1)
            .collect(),
        chargers,
        targets,
    };
    WorstCase {
        settings,
        outcomes: vec![
            format!("The least charge: {}", reckoning.least_charge()),
            format!(
                "The most extra cost in a month: {}",
                reckoning.most_extra_cost()
            ),
            format!("The highest draw: {}", reckoning.highest_draw()),
        ],
    }
}

impl Reckoning<'_> {
    fn may_alone(&self, tool: &str) -> bool {
        self.policy
            .allowance(&Operation::named(tool), self.targets)
            .confirm
            < Decision::Person
    }

    fn outlets(&self) -> impl Iterator<Item = Outlet> {
        let outlets = |charger: &Snapshot| {
            charger.outlets(self.household, self.planner.bounds, self.planner.asked_at)
        };
        self.chargers
            .iter()
            .flat_map(outlets)
            .map(|(_, outlet)| outlet)
    }

    fn least_charge(&self) -> String {
        let (house, floor) = (self.household.house, |name| self.policy.state_range(name).0);
        let is_by_day = floor(NIGHT_CHARGE).is_none() && floor(DAILY_CHARGE).is_some();
        let periods = || {
            let needed = self.days.iter().filter(|day| day.is_needed);
            needed.map(|day| {
                if is_by_day {
                    day.whole.clone()
                } else {
                    day.night.clone()
                }
            })
        };
        let least_of = |outlet: Outlet| {
            let forecast = outlet.forecast(self.household.zone, periods());
            periods()
                .map(|period| forecast.sure_kwh(&period))
                .reduce(f64::min)
        };
        let present = self.outlets().filter_map(least_of).reduce(f64::min);
        let held_to = (REDUCERS.iter().any(|tool| self.may_alone(tool)))
            .then(|| floor(NIGHT_CHARGE).or(floor(DAILY_CHARGE)).unwrap_or(0.0));
        let when = if is_by_day {
            "in a day, at any hour".into()
        } else {
            format!("by {}", house.night.end)
        };
        let days = house.days.in_words();
        let is_short_night = |day: Day| {
            day.is_needed
                && day.night.start.distance(day.night.end)
                    < Span::MINUTE.times(house.night.length().into())
        };
        let but = if self
            .household
            .days(self.planner.asked_at)
            .any(is_short_night)
        {
            ". Windows that are over two weeks old can lose an hour when the clocks go forward"
        } else {
            ""
        };
        match (present, held_to) {
            (Some(present), Some(floor)) if present < floor => format!(
                "{} {when}, {days}. That is how it stands now, and the agent alone cannot lower it",
                energy(present)
            ),
            (_, Some(least)) | (Some(least), None) => {
                format!("{} {when}, {days}{but}", energy(least))
            }
            (None, None) => "what the car gets now, since the agent alone cannot lower it".into(),
        }
    }

    fn most_extra_cost(&self) -> String {
        let prices = match self.household.price_curve(self.planner.asked_at) {
            Ok(prices) if prices.currency.is_some() => prices,
            Ok(_) => return "not known, since there is no tariff".into(),
            Err(why) => return format!("not known. {why}"),
        };
        let monthly = |daily: f64| prices.money(daily * LONGEST_MONTH);
        let add_up = |each: &dyn Fn(Outlet) -> f64| self.outlets().map(each).reduce(|a, b| a + b);
        let present = add_up(&|outlet| self.dearest_day(&prices, &outlet, &outlet));
        let may_open = self.may_alone(tools::ADD_SCHEDULE);
        let most = match self.planner.bounds.extra_cost {
            Some(ceiling) if REDUCERS.iter().any(|tool| self.may_alone(tool)) => {
                add_up(&|outlet| self.dearest_day(&prices, &outlet, &outlet).max(ceiling))
                    .or(Some(ceiling))
            }
            _ if may_open => {
                add_up(&|outlet| self.dearest_day(&prices, &outlet, &self.opened(&outlet)))
            }
            _ => present,
        };
        let Some(most) = most else {
            return "not known, since no charger answers".into();
        };
        let basis = format!(
            "{} above the cheapest hours, for {} a day at today's prices",
            monthly(most),
            energy(self.planner.bounds.need_or_usual())
        );
        match (self.planner.bounds.extra_cost, present) {
            (Some(ceiling), Some(present)) if present > ceiling && present >= most => format!(
                "{basis}. That is how it stands now; from a cheap schedule, the agent alone could not take it past {}",
                monthly(ceiling)
            ),
            _ => basis,
        }
    }

    /// An outlet with every hour opened that the agent alone may open, at all the power that it may set.
    fn opened(&self, outlet: &Outlet) -> Outlet {
        let ranges = self
            .policy
            .window_ranges(&Operation::named(tools::ADD_SCHEDULE));
        let tasks = match ranges.iter().min_by_key(|hours| {
            hours
                .iter()
                .map(|each| u32::from(each.length()))
                .sum::<u32>()
        }) {
            Some(hours) if outlet.has_windows() => {
                let whole = |window: &Window| Slot {
                    start: window.start,
                    minutes: window.length(),
                    cap: None,
                };
                let added = hours
                    .iter()
                    .map(|window| Task::new(0, Days::default(), whole(window)));
                outlet.tasks.iter().cloned().chain(added).collect()
            }
            _ => Vec::new(),
        };
        let may_raise = |tool, name| {
            let reach = |target: &String| {
                self.policy
                    .reach(&Operation::named(tool), name, target, (0.0, f64::MAX))
            };
            self.targets
                .iter()
                .filter_map(reach)
                .any(|reach| reach.up > 0.0)
        };
        let hardware = self.chargers.iter().filter_map(|each| each.power.as_ref());
        let hardware = hardware
            .map(|power| power.unit.power_at(power.unit.most_current))
            .max();
        let is_raisable =
            may_raise(tools::SET_HOME_LIMIT, "limitW") || may_raise(tools::SET_CURRENT, "amps");
        Outlet {
            solar: false,
            power_unbounded: hardware
                .filter(|_| is_raisable)
                .unwrap_or(outlet.power_unbounded),
            ..outlet.with_tasks(tasks)
        }
    }

    /// The extra cost of the dearest coming day under `outlet`, where the owner has set `owners`.
    fn dearest_day(&self, prices: &PriceCurve, owners: &Outlet, outlet: &Outlet) -> f64 {
        let costing = Costing {
            prices,
            need_kwh: self.planner.bounds.need_or_usual(),
            power: owners.power.max(owners.least),
        };
        // The present day counts too, since its prices may be dearer than any that are guessed.
        let days = self.household.days(self.planner.asked_at).take(DAYS_JUDGED);
        let extra = |day: Day| {
            let stretches = outlet.forecast(self.household.zone, [day.whole.clone()]).0;
            Some(costing.extra(
                &costing.cheapest_way(&day)?,
                stretches.into_iter(),
                |power| power.most,
            ))
        };
        days.filter_map(extra).fold(0.0, f64::max)
    }

    fn highest_draw(&self) -> String {
        let (bounds, house) = (self.planner.bounds, self.household.house.allowance_w);
        let mut draws = Vec::new();
        for charger in &self.chargers {
            let Some(power) = charger
                .power
                .as_ref()
                .filter(|power| power.unit.role != Role::Slave)
            else {
                continue;
            };
            let reach = self.policy.reach(
                &Operation::named(tools::SET_HOME_LIMIT),
                "limitW",
                &charger.charger,
                (1.0, 1e6),
            );
            let highest = reach.map_or(power.limit, |reach| {
                Watts(reach.ever(power.limit.0.into()) as u32)
            });
            draws.push(match bounds.contract {
                // The charger no longer holds the house to the contract, and only the car's peak is bounded.
                Some(contract) if power.limit > contract => {
                    let outlets = charger.outlets(self.household, bounds, self.planner.asked_at);
                    let peak = |(_, outlet): (_, Outlet)| {
                        let days = self.days.iter().map(|day| day.whole.clone());
                        outlet
                            .forecast(self.household.zone, days)
                            .peak(|power| power.most)
                    };
                    outlets
                        .into_iter()
                        .map(peak)
                        .fold(house, Watts::plus)
                        .clamp(contract, power.limit)
                }
                contract => contract.map_or(highest, |most| most.min(highest)),
            });
        }
        let mut powers = self.chargers.iter().filter_map(|each| each.power.as_ref());
        let above = powers.find(|power| bounds.contract.is_some_and(|most| power.limit > most));
        match (draws.into_iter().reduce(Watts::plus), above) {
            (Some(total), Some(power)) => format!(
                "{total} while the house takes {house}, and more if it takes more, because the household limit stands at {}, above your contract",
                power.limit
            ),
            (Some(total), None) => format!("{total}, for the house and the car together"),
            (None, _) => match bounds.contract {
                Some(most) => format!(
                    "{most}, for the house and the car together, unless the charger is set higher now"
                ),
                None => "not known, since no charger answers".into(),
            },
        }
    }
}
