//! A table of starts and prices: ESIOS's web export, or anything that a spreadsheet saves.

use super::{
    DateOrder, Hints, Imported, Quote, Region,
    cells::{self, PriceUnit, Written},
    headings::{self, Headings},
    json::{NOT_PVPC, esios_note},
};
use crate::base::{
    calendar::{Span, Timestamp, Zone},
    error::InputError,
    text::{list, quote},
};

/// The first price must come within so many rows.
const MAX_TITLE_ROWS: usize = 30;

struct Record {
    line: u64,
    cells: Vec<String>,
}

impl Record {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// The date and time that begin at this column, if any, and whether they also take up the next
    /// column.
    fn time_at(&self, column: usize) -> Option<(Written, bool)> {
        let in_two = || {
            if self.cell(column).is_empty() {
                None
            } else {
                Written::parse(&format!("{} {}", self.cell(column), self.cell(column + 1)))
            }
        };
        Written::parse(self.cell(column))
            .map(|time| (time, false))
            .or_else(|| Some((in_two()?, true)))
    }

    fn time_columns(&self) -> Vec<(usize, bool)> {
        (0..self.cells.len())
            .filter_map(|column| Some((column, self.time_at(column)?.1)))
            .collect()
    }

    fn fault(&self, column: usize, why: &str) -> InputError {
        format!("line {}: {} {why}", self.line, quote(self.cell(column))).into()
    }
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let all = reader.into_records().flatten().map(|record| Record {
        line: record.position().map_or(0, csv::Position::line),
        cells: record
            .iter()
            .map(|cell| cell.trim().trim_matches('"').to_owned())
            .collect(),
    });
    all.filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

pub(super) fn read(
    text: &str,
    hints: &Hints,
    region: Region,
    zone: Zone,
    imported: &mut Imported,
) -> Result<Vec<Quote>, InputError> {
    let is_data = |record: &Record| record.cells.len() > 1 && !record.time_columns().is_empty();
    let separator = [b';', b'\t', b'|', b','].into_iter().find(|separator| {
        records(text, *separator)
            .take(MAX_TITLE_ROWS)
            .any(|record| is_data(&record))
    });
    let mut rows: Vec<Record> = records(
        text,
        separator
            .ok_or("no row has a date with a time, like 2027-01-31 18:00, and a price beside it")?,
    )
    .collect();
    let heads: Vec<Record> = rows
        .drain(..rows.iter().position(is_data).unwrap_or(0))
        .collect();
    let headings = Headings::of(heads.iter().map(|head| head.cells.as_slice()));
    let width = heads
        .last()
        .map(|head| head.cells.len())
        .filter(|width| *width > 1);
    // Files that are pasted together repeat their header, and a sheet may end in a total.
    rows.retain(|row| {
        heads.last().is_none_or(|header| header.cells != row.cells) && !row.cell(0).starts_with('#')
    });
    let total =
        rows.pop_if(|last| !is_data(last) && !last.cell(0).contains(|c: char| c.is_ascii_digit()));
    imported.notes.extend(total.map(|last| {
        format!(
            "The last line, {}, has no time and was left out.",
            quote(last.cell(0))
        )
    }));

    let named = |name: &str| headings.header.iter().position(|heading| heading == name);
    let is_esios = named("geoid")
        .zip(named("id"))
        .inspect(|(geo, _)| rows.retain(|row| row.cell(*geo) == (region as u32).to_string()));
    if is_esios.is_some_and(|(_, id)| rows.iter().any(|row| row.cell(id) != "1001")) {
        return Err(NOT_PVPC.into());
    }
    let Some(times) = rows.first().map(Record::time_columns) else {
        return Ok(Vec::new());
    };
    let column = price_column(&headings, &rows, &times, hints)?;
    let PriceUnit { currency, factor } = match (&hints.unit, is_esios) {
        (Some(given), _) => {
            cells::unit(given).ok_or("--unit must be like EUR/kWh, EUR/MWh, c€/kWh or p/kWh")?
        }
        (_, Some(_)) => PriceUnit {
            currency: "EUR".into(),
            factor: 0.001,
        },
        _ => headings.unit(column)?,
    };
    imported.currency = currency;
    imported.notes.insert(
        0,
        if is_esios.is_some() {
            esios_note(region)
        } else {
            "A table of starts and prices.".into()
        },
    );

    let (starts, ends) = starts_and_ends(&headings, &rows, &times, hints, zone)?;
    let mark = rows
        .iter()
        .find_map(|row| cells::decimal_mark(row.cell(column)));
    let quote_of = |(number, (row, start)): (usize, (&Record, Timestamp))| {
        let price = match row.cell(column).to_lowercase().as_str() {
            _ if width.is_some_and(|width| row.cells.len() > width)
                && row.cells.last().is_some_and(|last| !last.is_empty()) =>
            {
                return Err(format!(
                    "line {} has more cells than the header; if a comma is both the separator and the decimal mark, save it with semicolons",
                    row.line
                ).into());
            }
            "" | "-" | "n/a" | "na" | "#n/a" | "null" | "nan" => None,
            cell => Some(cells::number(cell, mark).ok_or_else(|| {
                row.fault(column, "is not a price, or its decimal mark is not clear; write it like 0.125 or 1234.50")
            })?),
        };
        let start = if is_esios.is_some() {
            region.local(start)
        } else {
            start
        };
        Ok(Quote {
            start,
            end: ends.get(number).copied(),
            price: price.map(|price| price * factor),
        })
    };
    rows.iter().zip(starts).enumerate().map(quote_of).collect()
}

/// Finds the column of prices by its heading, so that unreadable prices give an error instead of
/// making another numeric column be chosen.
fn price_column(
    headings: &Headings,
    rows: &[Record],
    times: &[(usize, bool)],
    hints: &Hints,
) -> Result<usize, InputError> {
    let is_time = |column: &usize| {
        times
            .iter()
            .any(|(time, takes_two)| time == column || (*takes_two && time + 1 == *column))
    };
    let filled = |column: usize| {
        rows.iter()
            .take(100)
            .map(move |row| row.cell(column))
            .filter(|cell| !cell.is_empty())
    };
    let is_blank = |column: &usize| filled(*column).next().is_none();
    let is_label = |column: &usize| {
        !is_blank(column) && filled(*column).all(|cell| cell.starts_with(char::is_alphabetic))
    };
    let others: Vec<usize> = (0..rows
        .first()
        .map_or(0, |row| row.cells.len())
        .max(headings.header.len()))
        .filter(|column| {
            !(is_time(column) || is_blank(column) && headings.over(*column).is_empty())
        })
        .collect();
    let headed = |fits: &dyn Fn(&str) -> bool| {
        Some(
            others
                .iter()
                .copied()
                .filter(|column| fits(headings.over(*column)))
                .collect::<Vec<_>>(),
        )
        .filter(|found| !found.is_empty())
    };
    let mut found = match hints.column.as_deref().map(cells::in_lower_case) {
        Some(wanted) => headed(&|heading| heading == wanted)
            .or_else(|| headed(&|heading| heading.contains(&wanted)))
            .unwrap_or_default(),
        None => headed(&headings::is_price)
            .or_else(|| headed(&|heading| !headings::is_for_selling(heading)))
            .unwrap_or_default(),
    };
    if found.len() > 1 {
        found.retain(|column| !is_label(column));
    }
    match found.as_slice() {
        [only] => Ok(*only),
        _ if others.iter().all(is_label) => Err("no column holds numbers".into()),
        _ => Err(format!(
            "it is not clear which column is the price of buying, of [{}]; give it a heading, and name that with --column",
            list(others.iter().map(|column| quote(headings.over(*column))))
        ).into()),
    }
}

/// The start and the end of each row. The list of ends is empty if the table gives none.
fn starts_and_ends(
    headings: &Headings,
    rows: &[Record],
    times: &[(usize, bool)],
    hints: &Hints,
    zone: Zone,
) -> Result<(Vec<Timestamp>, Vec<Timestamp>), InputError> {
    let headed = |&(column, takes_two): &(usize, bool)| {
        let second = if takes_two {
            headings.over(column + 1)
        } else {
            ""
        };
        (
            column,
            format!("{} {second}", headings.over(column))
                .trim()
                .to_owned(),
        )
    };
    let (ends, mut others): (Vec<_>, Vec<_>) = times
        .iter()
        .map(headed)
        .partition(|(_, heading)| headings::is_end(heading));
    // Prefer a UTC column to a "local" one, whose zone need not be the household's.
    if others.iter().any(|(_, heading)| heading.contains("utc")) {
        others.retain(|(_, heading)| heading.contains("utc") || !heading.contains("local"));
    }
    let Some(start) = others.first() else {
        return Err(format!(
            "{} is when each price ends; add a column with its start",
            list(ends.iter().map(|(_, heading)| quote(heading)))
        )
        .into());
    };
    let read = |(column, heading): &(usize, String), otherwise: Zone| {
        let has_offset = |row: &Record| {
            row.time_at(*column)
                .is_some_and(|(time, _)| time.offset.is_some())
        };
        let zone = if rows.iter().all(has_offset) {
            otherwise
        } else {
            headings.zone(heading, hints, otherwise)?
        };
        Ok::<_, InputError>((instants(rows, *column, hints, zone)?, zone))
    };
    let (starts, zone) = read(start, zone)?;
    // A second time column is taken as the end. If it is ambiguous, or is not after the start, it
    // is ignored and each length comes from the step to the next row.
    let ends = (ends
        .first()
        .or(others.get(1))
        .and_then(|end| read(end, zone).ok()))
    .map(|(ends, _)| ends)
    .filter(|ends| ends.iter().zip(&starts).all(|(end, start)| end > start));
    Ok((starts, ends.unwrap_or_default()))
}

fn instants(
    rows: &[Record],
    column: usize,
    hints: &Hints,
    zone: Zone,
) -> Result<Vec<Timestamp>, InputError> {
    let written = rows
        .iter()
        .map(|row| {
            Ok(row
                .time_at(column)
                .ok_or_else(|| row.fault(column, "is not a date with a time"))?
                .0)
        })
        .collect::<Result<Vec<Written>, InputError>>()?;
    let ambiguous = || {
        written
            .iter()
            .zip(rows)
            .filter(|(time, _)| time.is_ambiguous && time.pair.0 != time.pair.1)
    };
    let given_away = ambiguous().find_map(|(time, _)| {
        [(time.pair.0, DateOrder::Dmy), (time.pair.1, DateOrder::Mdy)]
            .into_iter()
            .find(|(number, _)| *number > 12)
    });
    let order = match (
        hints.date_order.or(given_away.map(|(_, order)| order)),
        ambiguous().next(),
    ) {
        (None, Some((_, row))) => {
            return Err(row.fault(
                column,
                "could have its day or its month first; give --date-order dmy or mdy",
            ));
        }
        (order, _) => order.unwrap_or(DateOrder::Dmy),
    };
    let candidates = |(time, row): (&Written, &Record)| {
        let date = time
            .date(order)
            .ok_or_else(|| row.fault(column, "is not a real date"))?;
        let with_offset = time.offset.map(|offset| {
            vec![
                Timestamp::from(date.midnight().assume_offset(offset))
                    + Span::MINUTE.times(time.time.minutes().into()),
            ]
        });
        Ok(with_offset.unwrap_or_else(|| zone.instants(date, time.time)))
    };
    let candidates = written
        .iter()
        .zip(rows)
        .map(candidates)
        .collect::<Result<Vec<Vec<Timestamp>>, InputError>>()?;
    let is_descending = candidates.first() > candidates.last();
    let settle = |(number, (choices, row)): (usize, (&Vec<Timestamp>, &Record))| {
        match choices.as_slice() {
        [only] => Ok(*only),
        [] => Err(row.fault(
            column,
            &format!(
                "does not exist in {zone}, where the clocks skip it; if the file is in another zone, give --timezone"
            ),
        )),
        // The hour that is repeated in autumn: the order of its two rows tells them apart.
        [earlier, later, ..] => {
            let near = candidates.iter().enumerate().skip(number.saturating_sub(120)).take(241);
            match near.filter(|(other, same)| *other != number && *same == choices).map(|(other, _)| other).collect::<Vec<_>>().as_slice() {
                [twin] => Ok(if (number < *twin) != is_descending { *earlier } else { *later }),
                _ => Err(row.fault(column, &format!("comes twice in {zone}, and the file does not say which is meant; add offsets, or give --timezone"))),
            }
        }
    }
    };
    candidates
        .iter()
        .zip(rows)
        .enumerate()
        .map(settle)
        .collect()
}
