//! Times, numbers and units as spreadsheets write them.

use time::{Date, Month, UtcOffset};

use super::DateOrder;
use crate::base::calendar::TimeOfDay;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// A date and a time as they are written.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    year: i32,
    /// The month and the day; or, if `is_ambiguous`, the two in the order written.
    pub pair: (u8, u8),
    pub is_ambiguous: bool,
    pub time: TimeOfDay,
    /// The time was written as `24:00`, and so falls on the next day.
    is_next_day: bool,
    pub offset: Option<UtcOffset>,
}

impl Written {
    pub fn parse(cell: &str) -> Option<Self> {
        let colon = cell.find(':')?;
        let date = cell
            .get(..colon)?
            .trim_end_matches(|c: char| c.is_ascii_digit());
        let time = cell.get(date.len()..)?;
        let clock = time
            .split(|c: char| !c.is_ascii_digit() && !":.".contains(c))
            .next()?;
        let (hour, minute) = clock.split(':').next().zip(clock.split(':').nth(1))?;
        let (mut hour, minute) = hour
            .parse::<u16>()
            .ok()
            .zip(minute.parse::<u16>().ok())
            .filter(|(hour, minute)| *minute < 60 && *hour <= 24)?;
        let offset = match time
            .get(clock.len()..)?
            .trim()
            .to_lowercase()
            .replace('.', "")
            .as_str()
        {
            "" => None,
            half @ ("am" | "pm") => {
                hour = hour % 12 + if half == "pm" { 12 } else { 0 };
                None
            }
            "z" | "utc" | "gmt" => Some(UtcOffset::UTC),
            offset => Some(parse_offset(offset)?),
        };
        let parts: Vec<&str> = date
            .trim_end_matches(['T', 't', ' '])
            .split(['-', '/', '.', ' ', ','])
            .filter(|part| !part.is_empty())
            .collect();
        let named = |part: &str| {
            (1..)
                .zip(MONTHS)
                .find(|(_, name)| part.to_lowercase().starts_with(name))
                .map(|(number, _)| number)
        };
        let (year, pair, is_ambiguous) = match parts.as_slice() {
            [year, month, day] if year.len() == 4 && named(year).is_none() => {
                (year, (month.parse().ok()?, day.parse().ok()?), false)
            }
            [first, second, year] => match (named(first), named(second)) {
                (Some(month), _) => (year, (month, second.parse().ok()?), false),
                (_, Some(month)) => (year, (month, first.parse().ok()?), false),
                _ => (year, (first.parse().ok()?, second.parse().ok()?), true),
            },
            _ => return None,
        };
        let year = year
            .parse::<i32>()
            .ok()
            .map(|year| if year < 100 { year + 2000 } else { year })
            .filter(|year| (1970..3000).contains(year))?;
        Some(Self {
            year,
            pair,
            is_ambiguous,
            time: TimeOfDay::wrapping(hour * 60 + minute),
            is_next_day: hour == 24,
            offset,
        })
    }

    pub fn date(&self, order: DateOrder) -> Option<Date> {
        let (month, day) = if self.is_ambiguous && order == DateOrder::Dmy {
            (self.pair.1, self.pair.0)
        } else {
            self.pair
        };
        let date = Date::from_calendar_date(self.year, Month::try_from(month).ok()?, day).ok()?;
        if self.is_next_day {
            date.next_day()
        } else {
            Some(date)
        }
    }
}

fn parse_offset(text: &str) -> Option<UtcOffset> {
    let (sign, digits) = text
        .split_at_checked(1)
        .filter(|(sign, _)| ["+", "-"].contains(sign))?;
    let digits = digits.replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600
        + if minutes.is_empty() {
            0
        } else {
            i32::from(minutes.parse::<u8>().ok()?) * 60
        };
    UtcOffset::from_whole_seconds(if sign == "-" { -seconds } else { seconds }).ok()
}

/// The decimal mark of a number, if the number alone shows which it is. `None` for `1,234`, where
/// the comma could separate thousands.
pub fn decimal_mark(cell: &str) -> Option<char> {
    let mark = cell.chars().rfind(|c| ".,".contains(*c))?;
    let (whole, fraction) = cell.rsplit_once(mark)?;
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let could_be_thousands = digits(fraction) == 3
        && (1..=3).contains(&digits(whole))
        && !whole
            .trim_start_matches(|c: char| !c.is_ascii_digit())
            .starts_with('0');
    (!whole.contains(mark) && (!could_be_thousands || whole.contains(['.', ',']))).then_some(mark)
}

/// Parses a number whose decimal mark is `mark`. If `mark` is `None`, a number that contains `.` or
/// `,` is refused.
pub fn number(cell: &str, mark: Option<char>) -> Option<f64> {
    let bare: String = cell
        .chars()
        .filter(|c| !c.is_whitespace() && !"€£$'’".contains(*c))
        .map(|c| if c == '−' { '-' } else { c })
        .collect();
    let bare = bare
        .strip_prefix('(')
        .and_then(|inner| inner.strip_suffix(')'))
        .map_or(bare.clone(), |debit| format!("-{debit}"));
    let plain = match mark {
        _ if decimal_mark(&bare).is_some_and(|own| Some(own) != mark) => return None,
        Some(',') => bare.replace('.', "").replace(',', "."),
        Some(_) => bare.replace(',', ""),
        None => bare.chars().all(|c| !".,".contains(c)).then_some(bare)?,
    };
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

pub struct PriceUnit {
    pub currency: String,
    /// What a price is multiplied by, to be in the currency's main unit for a kWh.
    pub factor: f64,
}

/// Whether a word in lower case names a hundredth of this currency.
fn is_cents(word: &str, currency: &str) -> bool {
    let own = match currency {
        "SEK" | "NOK" | "DKK" => "öre øre ore",
        "CHF" => "rp rappen",
        "PLN" => "gr grosz",
        _ => "",
    };
    let usual = "c ct cent centavo centime centimo céntimo cêntimo cént centesimo centesimi eurocent p pence gbx";
    own.split_whitespace()
        .chain(usual.split(' '))
        .any(|name| name == word || Some(name) == word.strip_suffix('s'))
}

/// Lower-cases a heading. `GBp` becomes `pence` first, because only its case tells it from `GBP`,
/// which is pounds.
pub fn in_lower_case(heading: &str) -> String {
    heading.replace("GBp", "pence").to_lowercase()
}

fn currency(word: &str) -> Option<String> {
    match word {
        "p" | "pence" | "gbx" => Some("GBP".into()),
        _ if word.starts_with("eur") => Some("EUR".into()),
        "gbp" | "usd" | "chf" | "sek" | "nok" | "dkk" | "pln" | "czk" | "huf" | "ron" | "aud"
        | "cad" | "nzd" | "mxn" | "brl" | "clp" => Some(word.to_uppercase()),
        _ => None,
    }
}

/// Whether a heading in lower case names money or energy.
pub fn has_part_of_unit(heading: &str) -> bool {
    let is_part =
        |word: &str| word.ends_with("wh") || is_cents(word, "") || currency(word).is_some();
    heading.contains(['€', '£', '$', '¢'])
        || heading.split(|c: char| !c.is_alphabetic()).any(is_part)
}

/// The unit in a heading such as `Price (p/kWh)`. `None` unless the heading clearly names both the
/// money and the energy.
pub fn unit(text: &str) -> Option<PriceUnit> {
    const FILLERS: [&str; 10] = ["", "per", "por", "pro", "par", "al", "in", "en", "de", "di"];
    let text = in_lower_case(text)
        .replace('€', " eur ")
        .replace('£', " gbp ")
        .replace('¢', " c ");
    let ((before, after), per_kwh) = [("kwh", 1.0), ("mwh", 0.001)]
        .into_iter()
        .find_map(|(energy, factor)| Some((text.split_once(energy)?, factor)))?;
    let [mut nearest_first, following] = [before, after].map(|part| {
        Vec::from_iter(
            part.split(|c: char| !c.is_alphanumeric())
                .filter(|word| !FILLERS.contains(word)),
        )
    });
    nearest_first.reverse();
    // The currency usually comes before the energy, but follows it in `price per kWh (EUR)`.
    let follows = before.ends_with("price per ") || before.ends_with("price/");
    let (money, others) = if follows {
        (following, nearest_first)
    } else {
        (nearest_first, following)
    };
    let currency = money.iter().take(2).find_map(|word| currency(word))?;
    // The money must stand right next to the energy, because anything between them, as in
    // `EUR/100 kWh`, could scale the price.
    let is_money = |word: &str| is_cents(word, &currency) || self::currency(word).is_some();
    let (money, rest) =
        money.split_at_checked(money.iter().take_while(|word| is_money(word)).count())?;
    let has_cents = |words: &[&str]| words.iter().any(|word| is_cents(word, &currency));
    let is_clear = money.iter().any(|word| self::currency(word).is_some())
        && (has_cents(money) || !has_cents(rest) && !has_cents(&others));
    let factor = if has_cents(money) {
        per_kwh / 100.0
    } else {
        per_kwh
    };
    is_clear.then_some(PriceUnit { currency, factor })
}
