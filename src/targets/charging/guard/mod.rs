//! What a change does to the car, the bill, the supply and people's choices (invariant 5). Each
//! part compares the forecast before the change with the one after it. The policy then judges what
//! the parts found.

mod charge;
mod draw;
mod hours;
mod money;
mod people;

pub use draw::lowest_alone;
pub use hours::Opening;

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
};

use super::{
    Household,
    choices::Choice,
    day::{DAYS_JUDGED, Day, from_now},
    delivered::Delivered,
    energy::PriceCurve,
    forecast::{Forecast, Outlet},
    options::Memory,
    past::with_owners_power,
    planner::Planner,
    schedule::Task,
    snapshot::{PowerSettings, Snapshot},
    word::Word,
    zone::instants_of_each_offset,
};
use crate::{
    base::calendar::Timestamp,
    gate::PlanError,
    model::{Doubt, Operation, SettingChange, StateMove, Strain},
};

/// Assesses changes to one charger at one moment. It reads the history and the prices only when a
/// change needs them, and then once.
pub struct Guard<'a> {
    pub planner: Planner<'a>,
    pub now: Timestamp,
    pub choices: Vec<Choice>,
    prices: OnceCell<Result<PriceCurve, String>>,
    delivered: RefCell<BTreeMap<(String, Word), Delivered>>,
}

/// A change, as the states that it takes a charger through.
#[derive(Clone, Copy)]
pub struct Course<'a> {
    pub before: &'a Snapshot,
    /// The state after each step. A change can stop after any of them.
    pub stages: &'a [Snapshot],
    /// The slaves that follow this charger's limit.
    pub followers: &'a [Snapshot],
    pub changes: &'a [SettingChange],
}

#[derive(Default)]
pub struct Assessment {
    pub state: Vec<StateMove>,
    pub doubts: Vec<Doubt>,
    pub strains: Vec<Strain>,
    pub openings: Vec<Opening>,
    /// Harm that no policy in force limits.
    pub warnings: Vec<String>,
}

/// One connector before a change and after one of its steps.
struct Comparison<'a> {
    charger: &'a Snapshot,
    connector: Word,
    before: Side,
    after: Side,
    /// `after` is the state after the last step.
    is_final: bool,
}

#[derive(Clone)]
struct Side {
    outlet: Outlet,
    forecast: Forecast,
}

impl<'a> Guard<'a> {
    pub fn new(planner: Planner<'a>, charger: &Snapshot) -> Result<Self, PlanError> {
        let guard = Self::without_choices(planner);
        Ok(Self {
            choices: planner.choices(charger, guard.now)?,
            ..guard
        })
    }

    /// A guard that knows of nothing that people have chosen. It is for reads, which must work
    /// without the log.
    pub fn without_choices(planner: Planner<'a>) -> Self {
        Self {
            planner,
            now: planner.fleet.household.now(),
            choices: Vec::new(),
            prices: OnceCell::new(),
            delivered: RefCell::default(),
        }
    }

    fn household(&self) -> &'a Household {
        &self.planner.fleet.household
    }

    pub fn assess(&self, course: Course) -> Result<Assessment, PlanError> {
        let mut found = Assessment::default();
        let Some(after) = course.stages.last() else {
            return Ok(found);
        };
        let tasks: Vec<Task> = ([course.before, after].into_iter())
            .chain(course.followers)
            .flat_map(|snapshot| snapshot.power.iter().flat_map(PowerSettings::schedules))
            .flat_map(|schedule| schedule.tasks.clone())
            .collect();
        let days = self.household().days_to_judge(self.now, &tasks);
        let comparisons = self.comparisons(course, &days);
        let finals: Vec<&Comparison> = comparisons.iter().filter(|each| each.is_final).collect();
        let coming = days.get(..DAYS_JUDGED).unwrap_or(&days);

        charge::assess(self, &comparisons, &days, &mut found)?;
        // A step half-way opens only hours that the start or the end of the change opens as well,
        // so hours, money and the supply are judged at the end.
        hours::assess(self, &finals, &days, &mut found);
        money::assess(self, &finals, coming, &mut found)?;
        draw::assess(self, course, &finals, &days, &mut found)?;
        people::assess(self, course, &comparisons, &days, &mut found)?;
        Ok(found)
    }

    /// Each connector before and after each step, in every situation that its charger could be in.
    fn comparisons<'c>(&self, course: Course<'c>, days: &[Day]) -> Vec<Comparison<'c>> {
        let mut all = Vec::new();
        for (number, stage) in course.stages.iter().enumerate() {
            let is_final = number + 1 == course.stages.len();
            self.compare(course.before, stage, is_final, days, &mut all);
            for follower in course.followers {
                let power =
                    (follower.power.clone())
                        .zip(stage.power.as_ref())
                        .map(|(own, master)| PowerSettings {
                            limit: master.limit,
                            ..own
                        });
                let following = Snapshot {
                    power,
                    ..follower.clone()
                };
                self.compare(follower, &following, is_final, days, &mut all);
            }
        }
        all
    }

    /// A session limit from the log may have been lifted by a restart, and a zone's offset can
    /// change during the year, so each of those situations is compared.
    fn compare<'c>(
        &self,
        charger: &'c Snapshot,
        after: &Snapshot,
        is_final: bool,
        days: &[Day],
        into: &mut Vec<Comparison<'c>>,
    ) {
        let (household, bounds) = (self.household(), self.planner.bounds);
        let lifted = charger
            .without_session_limits()
            .zip(after.without_session_limits());
        let instants = match &after.zone_rule {
            Some(rule) => instants_of_each_offset(rule, household.zone, self.now),
            None => vec![self.now],
        };
        let side = |outlet: Outlet| Side {
            forecast: self.forecast(&outlet, days),
            outlet,
        };
        let situations = [(charger, after)]
            .into_iter()
            .chain(lifted.as_ref().map(|(before, after)| (before, after)));
        for (before, after) in situations {
            for at in &instants {
                let [was, will_be] =
                    [before, after].map(|each| each.outlets(household, bounds, *at));
                for ((connector, was), (_, mut will_be)) in was.into_iter().zip(will_be) {
                    // One owner reads this setting as opening every hour, so turning it on is
                    // judged as if it did.
                    if will_be.allowed_outside && !was.allowed_outside {
                        will_be.ignores_windows = Some(self.now..Timestamp::MAX);
                    }
                    into.push(Comparison {
                        charger,
                        connector,
                        before: side(was),
                        after: side(will_be),
                        is_final,
                    });
                }
            }
        }
    }

    pub fn forecast(&self, outlet: &Outlet, days: &[Day]) -> Forecast {
        outlet.forecast(self.household().zone, from_now(days, self.now))
    }

    pub fn prices(&self) -> Result<&PriceCurve, PlanError> {
        let curve = self.prices.get_or_init(|| {
            (self
                .household()
                .price_curve(self.planner.asked_at.min(self.now)))
            .map_err(|error| error.to_string())
        });
        curve
            .as_ref()
            .map_err(|why| PlanError::Refused(why.clone()))
    }

    /// What a connector's car has been given since it was plugged in. A history that cannot be
    /// read proves nothing, and so counts as nothing.
    pub fn delivered(&self, charger: &str, connector: &Word) -> Result<Delivered, PlanError> {
        let (key, options) = ((charger.into(), connector.clone()), self.planner.options);
        if let Some(known) = self.delivered.borrow().get(&key) {
            return Ok(known.clone());
        }
        let charger = self.planner.fleet.the_one(Some(charger))?;
        let read = match Delivered::read(charger, connector, options) {
            // A preview from memory gives way to one that asks the charger.
            Err(error) if options.memory == Memory::Only => return Err(error.into()),
            Err(_) => Delivered::default(),
            Ok(read) => read,
        };
        self.delivered.borrow_mut().insert(key, read.clone());
        Ok(read)
    }

    /// The outlet with the power that people last set, before the agent alone lowered it.
    fn owners_outlet(&self, comparison: &Comparison) -> Result<Outlet, PlanError> {
        let owners =
            (self.planner.context).read_log(|view| with_owners_power(view, comparison.charger))?;
        let outlet =
            owners.and_then(|owners| self.planner.outlet_of(&owners, &comparison.connector));
        Ok(outlet.unwrap_or_else(|| comparison.before.outlet.clone()))
    }

    /// Whether a message may give a figure that `read` shows. The policy can hide reads.
    fn may_show(&self, read: &str) -> bool {
        self.planner
            .context
            .may_read(&Operation::named(read))
            .is_ok()
    }

    /// A time as the owner would say it, such as `07:30 tomorrow`.
    fn when(&self, at: Timestamp) -> String {
        self.household().zone.spoken(at, self.now)
    }
}
