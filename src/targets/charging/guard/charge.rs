//! Whether the car gets its charge: tonight, and on each day after.

use std::ops::Range;

use super::{Assessment, Comparison, Guard};
use crate::{
    base::{
        calendar::{Span, Timestamp},
        units::Watts,
    },
    gate::PlanError,
    model::{Doubt, Reason, Rule, StateMove},
    targets::charging::{
        day::Day,
        forecast::Power,
        tools::{DAILY_CHARGE, GET_HISTORY, NIGHT_CHARGE},
        words::energy,
    },
};

/// The hours of the day in which solar mode can give anything.
const DAYLIGHT: Range<u8> = 9..17;

/// The sure figure can be 0 for a car that in fact charges every night, and would then hide any
/// harm. So a change is also judged by what the car gets at best.
#[derive(Clone, Copy, PartialEq)]
enum Assumption {
    Sure,
    AtBest,
    FromTheSun,
}

/// The energy of one period, in kWh.
struct EnergyFigure<'a> {
    name: &'static str,
    day: &'a Day,
    assumption: Assumption,
    is_final: bool,
    /// Some of the energy comes before the night.
    counts_daytime: bool,
    /// The energy includes history that the policy hides from the agent.
    is_hidden: bool,
    before: f64,
    after: f64,
}

impl EnergyFigure<'_> {
    fn is_worse(&self) -> bool {
        self.after < self.before
    }

    fn words(&self, guard: &Guard) -> String {
        let subject = if self.is_final {
            "The car"
        } else {
            "If this stopped half-way, the car"
        };
        let amount = match self.assumption {
            _ if self.is_hidden => "less".into(),
            _ if self.after == 0.0 => "nothing".into(),
            Assumption::Sure => energy(self.after),
            Assumption::AtBest => format!("at most {}", energy(self.after)),
            Assumption::FromTheSun => format!("at most {} from the sun", energy(self.after)),
        };
        let daytime = if self.counts_daytime {
            ", daytime included"
        } else {
            ""
        };
        format!(
            "{subject} would get {amount} by {}{daytime}",
            guard.when(self.day.whole.end)
        )
    }

    fn as_move(&self, guard: &Guard) -> StateMove {
        StateMove {
            words: Some(self.words(guard)),
            due: Some(self.day.whole.end),
            ..StateMove::new(self.name, self.before, self.after)
        }
    }
}

pub(super) fn assess(
    guard: &Guard,
    comparisons: &[Comparison],
    days: &[Day],
    found: &mut Assessment,
) -> Result<(), PlanError> {
    let mut figures = Vec::new();
    for comparison in comparisons {
        for day in days {
            figures.extend(figures_of(guard, comparison, day)?);
        }
    }
    let is_current = |figure: &EnergyFigure| figure.day.whole.start <= guard.now;
    for name in [DAILY_CHARGE, NIGHT_CHARGE] {
        let worst_of = |current: bool| {
            let own = figures.iter().filter(|figure| {
                figure.name == name && figure.day.is_needed && is_current(figure) == current
            });
            let [at_the_end, at_any_step] = [
                worst(own.clone().filter(|figure| figure.is_final)),
                worst(own),
            ];
            let objections = |figure: Option<&EnergyFigure>| -> usize {
                let moves = Vec::from_iter(figure.map(|figure| figure.as_move(guard)));
                let policies = guard.planner.context.policies();
                policies.map(|policy| policy.objections(&moves).len()).sum()
            };
            // A step half-way is named only where it is the reason, or a further one.
            match (objections(at_the_end), objections(at_any_step)) {
                (end @ 1.., any) if end >= any => at_the_end,
                _ => at_any_step,
            }
        };
        // Tonight has a move of its own, so that an approver is shown both it and the days after.
        match [true, false].map(worst_of) {
            [Some(tonight), Some(later)]
                if (tonight.after, tonight.is_worse()) == (later.after, later.is_worse()) =>
            {
                found.state.push(StateMove {
                    before: tonight.before.max(later.before),
                    ..tonight.as_move(guard)
                })
            }
            both => (found.state).extend(
                both.into_iter()
                    .flatten()
                    .map(|figure| figure.as_move(guard)),
            ),
        }
    }
    // Only the whole day counts on a day off, since the car may then be home at any hour.
    let bounds = guard.planner.bounds;
    let emptied = figures.iter().filter(|figure| {
        figure.name == DAILY_CHARGE
            && !figure.day.is_needed
            && figure.is_worse()
            && bounds.is_short(figure.day, figure.after)
    });
    let emptied = emptied.min_by_key(|figure| !figure.is_final);
    if let Some(figure) = emptied {
        let message = format!(
            "{}. It does not leave then, but taking all of a day's charge needs a person.",
            figure.words(guard)
        );
        found
            .doubts
            .extend(doubts(Reason::new(Rule::Days, message)));
    }
    if bounds.need_kwh.is_none() {
        let whole_days = figures.iter().filter(|figure| {
            figure.name == DAILY_CHARGE && figure.day.is_needed && !is_current(figure)
        });
        let little = worst(whole_days)
            .filter(|figure| figure.is_worse() && figure.after < bounds.need_or_usual());
        found.warnings.extend(little.map(|figure| {
            format!(
                "{}, down from {}.",
                figure.words(guard),
                energy(figure.before)
            )
        }));
    }
    Ok(())
}

/// Makes `reason` count under any policy that guards the car's charge.
pub(super) fn doubts(reason: Reason) -> [Doubt; 2] {
    [DAILY_CHARGE, NIGHT_CHARGE].map(|limit| Doubt {
        reason: reason.clone(),
        limit: Some(limit.into()),
    })
}

/// The lowest of the figures that the change makes worse, or of all if there is none. The lowest of
/// all would hide harm: where Sunday gets nothing already, Monday could be emptied unseen.
fn worst<'a>(figures: impl Iterator<Item = &'a EnergyFigure<'a>>) -> Option<&'a EnergyFigure<'a>> {
    figures.min_by(|a, b| {
        (b.is_worse().cmp(&a.is_worse()))
            .then(a.after.total_cmp(&b.after))
            .then(b.is_final.cmp(&a.is_final))
    })
}

fn figures_of<'a>(
    guard: &Guard,
    comparison: &Comparison,
    day: &'a Day,
) -> Result<Vec<EnergyFigure<'a>>, PlanError> {
    let Comparison { before, after, .. } = comparison;
    let mut periods = Vec::new();
    for assumption in [Assumption::Sure, Assumption::AtBest] {
        periods.push((NIGHT_CHARGE, assumption, vec![day.night.clone()]));
        periods.push((DAILY_CHARGE, assumption, vec![day.whole.clone()]));
    }
    if before.outlet.solar && after.outlet.solar {
        periods.push((DAILY_CHARGE, Assumption::FromTheSun, daylight(guard, day)));
    }
    let mut figures = Vec::new();
    for (name, assumption, periods) in periods {
        let power = |power: Power| -> Watts {
            match assumption {
                Assumption::Sure => power.sure,
                Assumption::AtBest | Assumption::FromTheSun => power.at_best,
            }
        };
        let [mut before, mut after] = [before, after].map(|side| -> f64 {
            let each = |period| side.forecast.energy(period, power);
            periods.iter().map(each).sum()
        });
        // What the car has had already takes requests to learn, so it is added only where it could
        // change the verdict.
        let is_short = guard.planner.bounds.is_short(day, after);
        let mut had = 0.0;
        if after < before && is_short && periods.iter().any(|period| period.start < guard.now) {
            let delivered = guard.delivered(&comparison.charger.charger, &comparison.connector)?;
            had = periods.iter().map(|period| delivered.kwh_in(period)).sum();
            (before, after) = (before + had, after + had);
        }
        let by_night = figures
            .last()
            .filter(|night: &&EnergyFigure| night.assumption == assumption);
        figures.push(EnergyFigure {
            name,
            day,
            assumption,
            is_final: comparison.is_final,
            counts_daytime: by_night.is_some_and(|night| energy(night.after) != energy(after)),
            is_hidden: had > 0.0 && !guard.may_show(GET_HISTORY),
            before,
            after,
        });
    }
    Ok(figures)
}

/// The hours of daylight in a day, which may lie on either of its two dates.
fn daylight(guard: &Guard, day: &Day) -> Vec<Range<Timestamp>> {
    let zone = guard.household().zone;
    let on_date_of = |at| {
        let midnight = zone.start_of(zone.local(at).date());
        let [rise, set] =
            [DAYLIGHT.start, DAYLIGHT.end].map(|hour| midnight + Span::HOUR.times(hour.into()));
        rise.max(day.whole.start)..set.min(day.whole.end)
    };
    [day.whole.start, day.whole.end]
        .map(on_date_of)
        .into_iter()
        .filter(|period| !period.is_empty())
        .collect()
}
