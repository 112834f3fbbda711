//! The forecast as the console shows it.

use std::ops::Range;

use super::{Charger, Household, forecast::Outlet, planner::Planner, word::Word, words::energy};
use crate::{
    base::calendar::{Span, Timestamp},
    gate::PlanError,
};

/// How far ahead a person is shown the forecast. It meets each day of the week.
const SHOWN: Span = Span::DAY.times(8);

/// A charger's settings as they were last read, from which a forecast can be made at any time.
#[derive(Clone)]
pub struct Outlook(Vec<(Word, Outlet)>);

pub struct ConnectorOutlook {
    pub connector: Word,
    /// When the car can count on power today, from midnight on.
    pub today: Vec<Range<Timestamp>>,
    pub sentence: String,
}

impl Outlook {
    pub(super) fn read<'a>(planner: Planner<'a>, charger: &'a Charger) -> Result<Self, PlanError> {
        let (household, snapshot) = (&planner.fleet.household, planner.snapshot(charger)?);
        Ok(Self(snapshot.outlets(
            household,
            planner.bounds,
            household.now(),
        )))
    }

    pub fn now(&self, household: &Household) -> Vec<ConnectorOutlook> {
        let (zone, now) = (household.zone, household.now());
        let today = zone.local(now).date();
        let whole_date = zone.start_of(today)..zone.start_of(today.next_day().unwrap_or(today));
        let departure = household.days(now).next().map_or(now, |day| day.whole.end);
        let of_connector = |(connector, outlet): &(Word, Outlet)| {
            let powered = |period| {
                outlet
                    .forecast(zone, [period])
                    .periods(|power| power.sure.0 > 0)
            };
            let sure = outlet
                .forecast(zone, [now..departure])
                .sure_kwh(&(now..departure));
            let start = match powered(now..now + SHOWN).first() {
                None if outlet.solar => {
                    "Solar mode is on, so the car gets only what the sun gives.".into()
                }
                None => "The car cannot count on any power in the next eight days.".into(),
                Some(first) if first.start <= now => "The car may charge now.".into(),
                Some(first) => {
                    format!("The car may charge from {}.", zone.spoken(first.start, now))
                }
            };
            ConnectorOutlook {
                connector: connector.clone(),
                today: powered(whole_date.clone()),
                sentence: format!(
                    "{start} It can count on {} by {}.",
                    energy(sure),
                    zone.spoken(departure, now)
                ),
            }
        };
        self.0.iter().map(of_connector).collect()
    }
}
