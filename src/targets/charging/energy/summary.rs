//! Energy, sessions and cost by group, so that nobody else has to do arithmetic.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Prices, SessionRow, rounded};
use crate::base::calendar::{Timestamp, Zone};

/// The largest gaps, in seconds and in Wh, between two rows of one session. At a window's edge the
/// next row starts 3 to 5 seconds and a few Wh later.
const SAME_SESSION: (i64, u32) = (30, 200);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum GroupBy {
    Day,
    Week,
    #[default]
    Month,
    Card,
    Charger,
}

crate::model::display_as_serialized!(GroupBy);

#[derive(Clone, Copy, Default)]
struct Sums {
    wh: u64,
    sessions: u32,
    timed_sessions: u32,
    seconds: i64,
    cost: f64,
    priced_wh: f64,
    is_estimate: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryLine {
    pub group: String,
    #[serde(rename = "energyKWh")]
    pub energy_kwh: f64,
    pub sessions: u32,
    pub average_duration_min: Option<i64>,
    /// The cost of the energy that has a price; `None` if none has.
    pub cost: Option<f64>,
    pub cost_is_estimate: bool,
    #[serde(rename = "unpricedKWh")]
    pub unpriced_kwh: f64,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.wh += other.wh;
        self.sessions += other.sessions;
        self.timed_sessions += other.timed_sessions;
        self.seconds += other.seconds;
        self.cost += other.cost;
        self.priced_wh += other.priced_wh;
        self.is_estimate |= other.is_estimate;
    }

    fn line(self, group: String) -> SummaryLine {
        SummaryLine {
            group,
            energy_kwh: self.wh as f64 / 1000.0,
            sessions: self.sessions,
            average_duration_min: self
                .seconds
                .checked_div(self.timed_sessions.into())
                .map(|seconds| (seconds + 30) / 60),
            cost: (self.priced_wh > 0.0).then(|| rounded(self.cost, 2)),
            cost_is_estimate: self.is_estimate,
            unpriced_kwh: rounded((self.wh as f64 - self.priced_wh) / 1000.0, 3),
        }
    }
}

fn continues(earlier: &SessionRow, row: &SessionRow) -> bool {
    let meter_gap = row
        .meter_start_wh
        .checked_sub(earlier.meter_start_wh.saturating_add(earlier.energy_wh));
    (0..=SAME_SESSION.0).contains(&(row.start.seconds() - earlier.end.seconds()))
        && meter_gap.is_some_and(|gap| gap <= SAME_SESSION.1)
}

/// Groups rows into sessions. `rows` must be in order of start.
fn sessions(rows: &[SessionRow]) -> Vec<Vec<&SessionRow>> {
    let mut sessions: Vec<Vec<&SessionRow>> = Vec::new();
    let mut latest = HashMap::<&str, usize>::new();
    for row in rows {
        let open = latest
            .get(row.connector.as_str())
            .and_then(|number| sessions.get_mut(*number));
        match open.filter(|session| {
            session
                .last()
                .is_some_and(|earlier| continues(earlier, row))
        }) {
            Some(session) => session.push(row),
            None => {
                latest.insert(&row.connector, sessions.len());
                sessions.push(vec![row]);
            }
        }
    }
    sessions
}

fn sums(session: &[&SessionRow], prices: &Prices) -> Sums {
    let seconds: Option<i64> = session.iter().map(|row| row.seconds()).sum();
    let mut sums = Sums {
        sessions: 1,
        timed_sessions: seconds.is_some().into(),
        seconds: seconds.unwrap_or(0),
        ..Sums::default()
    };
    for row in session {
        let spread = row
            .seconds()
            .map(|_| prices.over(row.start, row.end))
            .unwrap_or_default();
        let wh = f64::from(row.energy_wh);
        sums.add(Sums {
            wh: row.energy_wh.into(),
            cost: spread.cost * wh / 1000.0,
            priced_wh: spread.priced * wh,
            is_estimate: spread.varies,
            ..Sums::default()
        });
    }
    sums
}

/// The groups in order, and their total. A session belongs to the day on which it began.
pub fn summarize(
    chargers: &[(String, Vec<SessionRow>)],
    period: std::ops::Range<Timestamp>,
    by: GroupBy,
    prices: &Prices,
    zone: Zone,
) -> (Vec<SummaryLine>, SummaryLine) {
    let (mut groups, mut total) = (BTreeMap::<String, Sums>::new(), Sums::default());
    for (charger, rows) in chargers {
        for session in sessions(rows) {
            let Some(date) = session
                .first()
                .filter(|first| period.contains(&first.start))
                .map(|first| zone.local(first.start).date())
            else {
                continue;
            };
            let group = match by {
                GroupBy::Day => date.to_string(),
                GroupBy::Week => format!("{}-W{:02}", date.to_iso_week_date().0, date.iso_week()),
                GroupBy::Month => format!("{}-{:02}", date.year(), u8::from(date.month())),
                GroupBy::Card => session
                    .iter()
                    .map(|row| row.card.as_str())
                    .find(|card| !card.is_empty())
                    .unwrap_or("(no card)")
                    .into(),
                GroupBy::Charger => charger.clone(),
            };
            let sums = sums(&session, prices);
            groups.entry(group).or_default().add(sums);
            total.add(sums);
        }
    }
    (
        groups
            .into_iter()
            .map(|(group, sums)| sums.line(group))
            .collect(),
        total.line("total".into()),
    )
}
