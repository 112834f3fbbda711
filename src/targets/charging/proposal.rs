//! The search for the cheapest plan that the agent may store alone. Each plan is put to the same
//! guard that will judge it when it is asked for.

use std::{collections::BTreeMap, ops::Range};

use super::{
    cost::Costing,
    energy::{QUARTER, quarters_in},
    forecast::Outlet,
    layout::PlanLayout,
    offering::{Offering, TIE},
    plan::stage,
    quarters::{self, Fill, Pass, Quarter, UNPRICED},
    schedule::Days,
};
use crate::{
    base::calendar::{TimeOfDay, Timestamp},
    gate::PlanError,
    model::Rule,
};

/// How much a quarter's price on later days counts beside its price now, in each plan that is
/// tried. The first only breaks ties, and the last all but ignores today.
const WEIGHTS: [f64; 5] = [TIE, 0.3, 1.0, 4.0, 1000.0];

#[derive(Clone)]
pub struct Proposal {
    /// The quarters that the car charges in, before the time that was asked for.
    pub quarters: Vec<Quarter>,
    pub fill: Fill,
    /// What to store. It may open more than `quarters`, so that no other night falls short.
    pub layout: PlanLayout,
    /// What the plan costs above the cheapest one, because of the policy.
    pub dearer_by: Option<f64>,
    /// Every new plan would need a person, and the present schedule delivers the energy.
    pub keeps_schedule: bool,
}

/// The cheapest plan in the allowed hours, whatever it would do to other days.
pub fn cheapest(offering: &Offering, kwh: f64, within: &Range<Timestamp>) -> Proposal {
    let all = offering.quarters(within);
    priced(
        offering,
        Proposal::of(&all, kwh, offering.max_tasks),
        all,
        kwh,
    )
}

/// The cheapest plan that the guard accepts. If there is none, it is the present schedule where
/// that delivers the energy, and otherwise a plan for a person to approve.
pub fn storable(
    offering: &Offering,
    kwh: f64,
    within: &Range<Timestamp>,
) -> Result<Proposal, PlanError> {
    let (all, bounds, until) = (
        offering.quarters(within),
        offering.guard.planner.bounds,
        within.end,
    );
    // To ask for less than the need in a night is to ask for short nights, which a person judges.
    let is_before_night = offering
        .days
        .first()
        .is_some_and(|day| until <= day.night.start);
    let keeps_need = bounds
        .need_kwh
        .is_some_and(|need| kwh >= need || is_before_night);
    let keeps_nights = keeps_need && bounds.guards_night;
    let regrets = regrets(offering);
    let mut ways = vec![(false, TIE, offering.max_tasks)];
    // On a charger with no window, a plan of several tasks passes through its first task alone.
    for max_tasks in [offering.max_tasks, offering.max_tasks.min(1)] {
        ways.extend(WEIGHTS.map(|weight| (keeps_nights, weight, max_tasks)));
    }
    let mut tried: Vec<Proposal> = Vec::new();
    for (only_at_night, weight, max_tasks) in ways {
        let weighed = |quarter: &Quarter| {
            let is_night = quarter
                .passes
                .iter()
                .all(|pass| offering.is_night(pass.start));
            let mut quarter = quarter.clone();
            if keeps_nights && !is_night {
                // The nights have windows of their own, so hours by day are for this weekday only.
                (quarter.days, quarter.bias) = (Days::weekday_of(quarter.date), TIE);
                quarter.is_allowed &= !only_at_night;
            } else {
                quarter.bias = weight * regrets.get(&quarter.window.start).unwrap_or(&0.0);
            }
            quarter
        };
        let mut proposal = Proposal::of(&Vec::from_iter(all.iter().map(weighed)), kwh, max_tasks);
        if !proposal.fill.is_all_of(kwh) {
            if tried.is_empty() {
                return Ok(proposal);
            }
            continue;
        }
        if keeps_need {
            let layout = topped_up(offering, proposal.layout, max_tasks, &regrets)?;
            proposal = Proposal::laid_out(layout, &all, kwh);
        }
        if tried
            .iter()
            .any(|earlier| earlier.layout == proposal.layout)
        {
            continue;
        }
        if is_accepted(offering, &proposal.layout)? {
            return Ok(priced(offering, proposal, all, kwh));
        }
        tried.push(proposal);
    }
    let present = offering.forecast(&offering.edit.outlet, offering.guard.now..until);
    let is_open = |quarter: &&Quarter| {
        let is_on = |pass: &Pass| {
            let mut stretches = present.during(&(pass.start..pass.start + QUARTER));
            stretches.all(|each| each.power.sure >= pass.power)
        };
        quarter.passes.iter().all(is_on)
    };
    let standing = Proposal {
        keeps_schedule: true,
        ..Proposal::laid_out(PlanLayout::of(all.iter().filter(is_open)), &all, kwh)
    };
    let proposal = match tried.into_iter().next() {
        Some(first)
            if !(keeps_need
                && offering.edit.outlet.has_windows()
                && standing.fill.is_all_of(kwh)) =>
        {
            first
        }
        _ => standing,
    };
    Ok(priced(offering, proposal, all, kwh))
}

/// Notes how much a plan costs above the one that no policy holds back.
fn priced(offering: &Offering, proposal: Proposal, mut all: Vec<Quarter>, kwh: f64) -> Proposal {
    all.iter_mut().for_each(|quarter| quarter.is_allowed = true);
    let free = Proposal::of(&all, kwh, offering.max_tasks).fill;
    let more = proposal
        .fill
        .cost
        .zip(free.cost)
        .map(|(own, free)| own - free);
    Proposal {
        dearer_by: more.filter(|more| *more >= 0.005 && proposal.fill.is_all_of(kwh)),
        ..proposal
    }
}

/// For each time of day, the most that a kWh then costs above the cheapest way on any coming
/// day. Windows repeat, so they must suit those days too.
fn regrets(offering: &Offering) -> BTreeMap<TimeOfDay, f64> {
    let (bounds, mut regrets) = (offering.guard.planner.bounds, BTreeMap::new());
    if bounds.extra_cost.is_none() {
        return regrets;
    }
    let costing = Costing {
        prices: offering.prices,
        need_kwh: bounds.need_or_usual(),
        power: offering.edit.outlet.power.max(offering.edit.outlet.least),
    };
    for day in offering.days.iter().skip(1) {
        let cheapest = costing.cheapest_way(day).map(|way| way.highest_price());
        for start in quarters_in(&day.whole) {
            if let Some((quote, cheapest)) = offering.prices.at(start).zip(cheapest) {
                let regret = regrets
                    .entry(offering.window_of(start).start)
                    .or_insert(0.0);
                *regret = (quote.price - cheapest).max(*regret);
            }
        }
    }
    regrets
}

/// Opens further cheap quarters until no day gets less than it needs, unless it did before. That
/// covers what is left of tonight, and a night on which the clocks go forward.
fn topped_up(
    offering: &Offering,
    mut layout: PlanLayout,
    max_tasks: usize,
    regrets: &BTreeMap<TimeOfDay, f64>,
) -> Result<PlanLayout, PlanError> {
    let (guard, edit, cap) = (offering.guard, offering.edit, offering.headroom.cap);
    let (bounds, connector) = (guard.planner.bounds, &edit.connector.schedule.connector);
    let before = Outlet {
        solar: false,
        ..(guard.planner.outlet_of(&edit.before, connector)).unwrap_or_else(|| edit.outlet.clone())
    };
    let replaced = edit.replaced_by_a_plan();
    let staying = || {
        (before.tasks.iter())
            .filter(|task| !replaced.contains(task))
            .cloned()
    };
    for day in &offering.days {
        let period = if bounds.guards_night && day.is_needed {
            &day.night
        } else {
            &day.whole
        };
        let left = period.start.max(guard.now)..period.end;
        let sure = |outlet: &Outlet| offering.forecast(outlet, left.clone()).sure_kwh(&left);
        let was = sure(&before);
        loop {
            let mut gets = sure(&before.with_tasks(staying().chain(layout.tasks(cap))));
            if gets >= was || !bounds.is_short(day, gets) {
                break;
            } else if period.start < guard.now {
                gets += guard
                    .delivered(&edit.before.charger, connector)?
                    .kwh_in(period);
            }
            let options = quarters_in(&left)
                .filter_map(|start| also_open(offering, &layout, start, max_tasks, regrets));
            match options.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((_, more)) if bounds.is_short(day, gets) => layout = more,
                _ => break,
            }
        }
    }
    Ok(layout)
}

/// A layout that also opens the quarter at `start` every day, with a price by which to rank it.
/// If that would take one task too many, the quarter is joined to the nearest run.
fn also_open(
    offering: &Offering,
    layout: &PlanLayout,
    start: Timestamp,
    max_tasks: usize,
    regrets: &BTreeMap<TimeOfDay, f64>,
) -> Option<(f64, PlanLayout)> {
    let time = offering.window_of(start).start;
    if layout.opens_daily(time) || offering.pass(start).power.0 == 0 {
        return None;
    }
    let with = |numbers: Range<i64>| {
        let (mut more, mut price) = (layout.clone(), 0.0);
        for start in numbers.map(|number| start + QUARTER.times(number)) {
            let time = offering.window_of(start).start;
            if !more.opens_daily(time) {
                more = offering.is_allowed(start).then(|| more.with(time))?;
                let quoted = offering
                    .prices
                    .at(start)
                    .map_or(UNPRICED, |quote| quote.price);
                // A price can be below zero, which must not make a wide gap look like a bargain.
                price += quoted.max(0.0) + regrets.get(&time).unwrap_or(&0.0) + TIE;
            }
        }
        let count = more.tasks(None).len();
        (count <= max_tasks).then_some((price + TIE * count as f64, more))
    };
    with(0..1).or_else(|| with(layout.gap_from(time)?))
}

/// Whether the policies would accept what this plan does to the car and the bill. A plan that
/// takes back a person's choice is not avoided, since the owner may well want just that.
fn is_accepted(offering: &Offering, layout: &PlanLayout) -> Result<bool, PlanError> {
    let intention = match offering
        .edit
        .clone()
        .store_plan(&layout.tasks(offering.headroom.cap))
    {
        Err(PlanError::Invalid(_)) => return Ok(false),
        intention => intention?,
    };
    let staged = stage(&offering.guard.planner.fleet.household, &intention)?;
    let found = offering.guard.assess(staged.course(&intention))?;
    let empties_a_day = found
        .doubts
        .iter()
        .any(|doubt| doubt.reason.rule == Rule::Days);
    let mut policies = offering.guard.planner.context.policies();
    Ok(!empties_a_day && policies.all(|policy| policy.objections(&found.state).is_empty()))
}

impl Proposal {
    fn of(all: &[Quarter], kwh: f64, max_tasks: usize) -> Self {
        Self::using(quarters::choose(all, kwh, max_tasks), kwh)
    }

    /// What a layout gives in `all`.
    pub fn laid_out(layout: PlanLayout, all: &[Quarter], kwh: f64) -> Self {
        let open = all.iter().filter(|quarter| layout.opens(quarter));
        let used = Self::using(open.cloned().collect(), kwh);
        Self { layout, ..used }
    }

    fn using(mut quarters: Vec<Quarter>, kwh: f64) -> Self {
        let fill = quarters::fill_and_trim(&mut quarters, kwh);
        Self {
            layout: PlanLayout::of(&quarters),
            quarters,
            fill,
            dearer_by: None,
            keeps_schedule: false,
        }
    }
}
