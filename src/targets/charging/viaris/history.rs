//! The ring of past sessions, which a Viaris gives as lines of comma-separated values.

use super::{
    field::measure,
    link::{Link, ReplyError},
    replies::{Device, Historic, Identity},
};
use crate::{
    base::calendar::Timestamp,
    targets::charging::{ReadOptions, driver::Ring, energy::SessionRow},
};

const COLUMNS: usize = 18;

pub fn ring(link: &Link, options: ReadOptions) -> Result<Ring, ReplyError> {
    let Historic { body } = link.get(options)?;
    let Identity { serial } = link.get(options.recalling())?;
    // A failure to read the unit's maximum power is ignored, since the rows are useful without it.
    let most_power = link
        .get::<Device>(options.recalling())
        .ok()
        .and_then(|device| device.most_power());
    let rows = body
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| parse(link, line))
        .collect();
    Ok(Ring {
        serial,
        rows,
        most_power,
    })
}

fn parse(link: &Link, line: &str) -> Option<SessionRow> {
    let columns: Vec<&str> = line.split(',').map(str::trim).collect();
    let [
        _,
        _,
        _,
        connector,
        _,
        _,
        start,
        card,
        started_by,
        meter_start,
        end,
        _,
        ended_by,
        meter_end,
        energy,
        ..,
    ] = columns.as_slice()
    else {
        return None;
    };
    let [start, end, meter_start_wh, meter_end_wh, energy_wh] =
        [start, end, meter_start, meter_end, energy]
            .map(|text| measure(&(*text).into(), u32::MAX.into()));
    let (meter_start_wh, energy_wh) = (meter_start_wh?, energy_wh?);
    let metered = meter_end_wh?.checked_sub(meter_start_wh)?;
    // A row with another number of columns is either from another firmware or was cut where the
    // ring buffer wraps. It is kept only if its meter readings agree with its energy.
    if columns.len() != COLUMNS && metered.abs_diff(energy_wh) > 1 {
        return None;
    }
    let [connector, card, started_by, ended_by] =
        [connector, card, started_by, ended_by].map(|text| link.text(text));
    let [start, end] = [start?, end?].map(|epoch| Timestamp::from_seconds(epoch.into()));
    Some(SessionRow {
        connector,
        start,
        end,
        card,
        started_by,
        ended_by,
        meter_start_wh,
        energy_wh,
    })
}
