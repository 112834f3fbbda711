//! Whether a change makes any day dearer.

use super::{Assessment, Comparison, Guard};
use crate::{
    gate::PlanError,
    model::{Doubt, Reason, Rule, StateMove},
    targets::charging::{
        cost::Costing,
        day::Day,
        energy::PriceCurve,
        forecast::{Forecast, Power, Stretch},
        past::states_since,
        snapshot::Snapshot,
        tools::EXTRA_COST,
        words::energy,
    },
};

/// An extra cost above this gets a warning where no policy limits it. It is what `init` allows.
const NOTABLE: f64 = 0.5;

/// One day's extra cost.
struct CostFigure<'a> {
    day: &'a Day,
    before: f64,
    after: f64,
    /// The figure counts the hours that were open earlier today.
    counts_earlier: bool,
}

pub(super) fn assess(
    guard: &Guard,
    finals: &[&Comparison],
    days: &[Day],
    found: &mut Assessment,
) -> Result<(), PlanError> {
    let is_limited = guard.planner.bounds.extra_cost.is_some();
    let mut figures = Vec::new();
    for comparison in finals {
        let risen = comparison.after.forecast.above(&comparison.before.forecast);
        // Less power or fewer hours cannot make the worst case dearer.
        if risen.0.is_empty() {
            continue;
        }
        let priced = match guard.prices() {
            Ok(prices) => figures_of(guard, prices, comparison, &risen, days)?,
            Err(error) if is_limited => return Err(error),
            Err(_) => None,
        };
        match priced {
            Some(priced) => figures.extend(priced),
            None => found.doubts.push(Doubt {
                reason: Reason::new(
                    Rule::Prices,
                    "Some of the hours have no price, so what this could cost is not known, and it needs a person. The owner can add a tariff to config.toml, or import prices.",
                ),
                limit: Some(EXTRA_COST.into()),
            }),
        }
    }
    let worsened = figures.iter().filter(|figure| figure.after > figure.before);
    // Of equal days the first is named.
    let worst = worsened.rev().max_by(|a, b| a.after.total_cmp(&b.after));
    if let Some(figure) = worst {
        let words = format!(
            "The day's {} by {} could cost {} more than in the cheapest hours, if the car takes the dearest that are open{}",
            energy(guard.planner.bounds.need_or_usual()),
            guard.when(figure.day.whole.end),
            guard.prices()?.money(figure.after),
            if figure.counts_earlier {
                " or were open earlier"
            } else {
                ""
            },
        );
        if !is_limited && figure.after > NOTABLE {
            found.warnings.push(format!("{words}."));
        }
        found.state.push(StateMove {
            words: Some(words),
            due: Some(figure.day.whole.end),
            ..StateMove::new(EXTRA_COST, figure.before, figure.after)
        });
    }
    Ok(())
}

/// The extra cost of each day in which the car could draw more. `None` if prices are missing.
fn figures_of<'a>(
    guard: &Guard,
    prices: &PriceCurve,
    comparison: &Comparison,
    risen: &Forecast,
    days: &'a [Day],
) -> Result<Option<Vec<CostFigure<'a>>>, PlanError> {
    if prices.currency.is_none() {
        return Ok(None);
    }
    let (planner, Comparison { before, after, .. }) = (guard.planner, comparison);
    // The cheapest way is reckoned at the power that people last set. Otherwise an agent could make
    // the cheapest way dearer by lowering the power, and then open dearer hours unseen.
    let owners = guard.owners_outlet(comparison)?;
    let costing = Costing {
        prices,
        need_kwh: planner.bounds.need_or_usual(),
        power: [&before.outlet, &after.outlet, &owners]
            .into_iter()
            .fold(before.outlet.least, |most, outlet| most.max(outlet.power)),
    };
    let mut figures = Vec::new();
    for day in days {
        let mut pieces = (risen.during(&day.whole))
            .flat_map(|each| prices.over(each.time))
            .peekable();
        if pieces.peek().is_none() {
            continue;
        }
        let is_priced = pieces.all(|(_, quote)| quote.is_some());
        let (Some(cheapest), true) = (costing.cheapest_way(day), is_priced) else {
            return Ok(None);
        };
        // Today is judged twice. Without its earlier hours, an agent could open one dear hour after
        // another. With them alone, dear hours that are over would excuse new ones.
        let mut pasts = vec![Vec::new()];
        if day.whole.start < guard.now {
            pasts.push(earlier_today(guard, comparison, day)?);
        }
        for (earlier, draw) in pasts
            .iter()
            .flat_map(|earlier| Power::DRAWS.map(|draw| (earlier, draw)))
        {
            let [before, after] = [before, after].map(|side| {
                let stretches = earlier
                    .iter()
                    .cloned()
                    .chain(side.forecast.during(&day.whole));
                costing.extra(&cheapest, stretches, draw)
            });
            figures.push(CostFigure {
                day,
                before,
                after,
                counts_earlier: !earlier.is_empty(),
            });
        }
    }
    Ok(Some(figures))
}

/// What the car could draw between the start of the day and now, by the log.
fn earlier_today(
    guard: &Guard,
    comparison: &Comparison,
    day: &Day,
) -> Result<Vec<Stretch>, PlanError> {
    let (planner, today) = (guard.planner, day.whole.start..guard.now);
    let states = (planner.context)
        .read_log(|view| states_since(view, comparison.charger, today.clone()))?
        .unwrap_or_else(|| vec![(today, comparison.charger.clone())]);
    let stretches = |(time, state): (_, Snapshot)| {
        let outlet = planner.outlet_of(&state, &comparison.connector)?;
        Some(outlet.forecast(guard.household().zone, [time]).0)
    };
    Ok(states.into_iter().filter_map(stretches).flatten().collect())
}
