//! What a car has been given since it was plugged in, as far as the charger's closed history rows
//! prove it. Anything unknown counts as nothing.

use std::ops::Range;

use super::{
    Charger, ConnectorState, ConnectorStatus, DeviceError, ReadOptions, energy::SessionRow,
    history::sound_rows, word::Word,
};
use crate::base::calendar::{Span, Timestamp};

/// A row's end and the change of state that goes with it are this close together.
const SAME_EVENT: Span = Span::MINUTE;

/// One connector's rows since its car was last plugged in, with their times on this machine's clock.
#[derive(Clone, Default)]
pub struct Delivered(Vec<(Range<Timestamp>, u32)>);

impl Delivered {
    pub fn read(
        charger: &Charger,
        connector: &Word,
        options: ReadOptions,
    ) -> Result<Self, DeviceError> {
        let driver = &*charger.driver;
        let mut rows = sound_rows(&driver.history(options)?);
        rows.retain(|row| row.connector == connector.as_str() && row.seconds().is_some());
        rows.sort_by_key(|row| std::cmp::Reverse(row.end));
        if rows.is_empty() {
            return Ok(Self::default());
        }
        let ahead = Span::seconds(driver.clock(options)?.ahead_seconds);
        let statuses = driver.connectors(options)?;
        let own = statuses.iter().find(|each| each.connector == *connector);
        let since = own.map_or(0, |status| {
            count_since_plug_in(&rows, status, |source| driver.is_scheduler(source))
        });
        let on_our_clock = |row: &SessionRow| (row.start - ahead..row.end - ahead, row.energy_wh);
        Ok(Self(rows.iter().take(since).map(on_our_clock).collect()))
    }

    /// The energy of the rows that lie wholly in a period.
    pub fn kwh_in(&self, period: &Range<Timestamp>) -> f64 {
        let is_inside =
            |time: &Range<Timestamp>| period.start <= time.start && time.end <= period.end;
        let rows = self.0.iter().filter(|(time, _)| is_inside(time));
        rows.map(|(_, wh)| f64::from(*wh) / 1000.0).sum()
    }
}

/// How many of `rows`, which are newest first, belong to the car that is plugged in now. A charger
/// does not record a plug-in, so the count stops at anything that could have been one.
fn count_since_plug_in(
    rows: &[SessionRow],
    status: &ConnectorStatus,
    is_scheduler: impl Fn(&str) -> bool,
) -> usize {
    let Some(latest) = rows.first() else { return 0 };
    let is_quiet_since = status.since.is_none_or(|at| at <= latest.end + SAME_EVENT);
    let has_stayed = match status.state {
        ConnectorState::Finished => is_quiet_since,
        ConnectorState::Connected => is_quiet_since && is_scheduler(&latest.ended_by),
        ConnectorState::Charging | ConnectorState::Paused => is_scheduler(&latest.ended_by),
        _ => false,
    };
    if !has_stayed {
        return 0;
    }
    let pairs = rows.iter().zip(rows.iter().skip(1));
    let unbroken = pairs.take_while(|(later, earlier)| {
        is_scheduler(&later.started_by) && is_scheduler(&earlier.ended_by)
    });
    1 + unbroken.count()
}
