//! The national calendars of tariff periods. The prices are the owner's.

use serde::Deserialize;
use time::{Date, Month, Weekday};

use crate::base::calendar::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Calendar {
    #[serde(rename = "es-2.0td", alias = "2.0TD", alias = "es-2.0TD")]
    Spain,
    #[serde(rename = "es-2.0td-ceuta-melilla")]
    CeutaMelilla,
    #[serde(rename = "it-f1-f2-f3")]
    Italy,
    #[serde(rename = "pt-bi-horario-daily")]
    PortugalDaily,
    #[serde(rename = "pt-bi-horario-weekly")]
    PortugalWeekly,
    /// Each Portuguese household moves to the 2027 hours when its meter is reprogrammed, in the
    /// second half of that year.
    #[serde(rename = "pt-bi-horario-daily-2027")]
    PortugalDaily2027,
    #[serde(rename = "pt-bi-horario-weekly-2027")]
    PortugalWeekly2027,
}

/// Only the fixed national holidays count. Good Friday is a working day.
const SPANISH_HOLIDAYS: [(u8, u8); 9] = [
    (1, 1),
    (1, 6),
    (5, 1),
    (8, 15),
    (10, 12),
    (11, 1),
    (12, 6),
    (12, 8),
    (12, 25),
];
const ITALIAN_HOLIDAYS: [(u8, u8); 10] = [
    (1, 1),
    (1, 6),
    (4, 25),
    (5, 1),
    (6, 2),
    (8, 15),
    (11, 1),
    (12, 8),
    (12, 25),
    (12, 26),
];

/// The date of Easter Sunday, by the Gregorian computus.
fn easter(year: i32) -> Option<Date> {
    let (golden, century) = (year % 19, year / 100);
    let moon = (19 * golden + century - century / 4 - (8 * century + 13) / 25 + 15) % 30;
    let to_sunday = (32 + 2 * (century % 4) + 2 * (year % 100 / 4) - moon - year % 4) % 7;
    let after_22_march = moon + to_sunday - 7 * ((golden + 11 * moon + 22 * to_sunday) / 451);
    Date::from_calendar_date(year, Month::March, 22)
        .ok()?
        .checked_add(time::Duration::days(after_22_march.into()))
}

impl Calendar {
    pub fn zone(self) -> &'static str {
        match self {
            Self::Spain | Self::CeutaMelilla => "Europe/Madrid",
            Self::Italy => "Europe/Rome",
            _ => "Europe/Lisbon",
        }
    }

    /// The calendar whose holidays a household in this zone has, if there is one.
    pub fn of_zone(zone: Zone) -> Option<Self> {
        match zone.to_string().as_str() {
            "Europe/Madrid" | "Atlantic/Canary" | "Africa/Ceuta" => Some(Self::Spain),
            "Europe/Rome" => Some(Self::Italy),
            _ => None,
        }
    }

    pub fn periods(self) -> &'static [&'static str] {
        match self {
            Self::Spain | Self::CeutaMelilla => &["P1", "P2", "P3"],
            Self::Italy => &["F1", "F2", "F3"],
            _ => &["vazio", "fora_de_vazio"],
        }
    }

    /// Whether the date is a holiday for this calendar's tariff. Portugal's household tariffs have
    /// no holidays.
    pub fn is_holiday(self, date: Date) -> bool {
        let day = (u8::from(date.month()), date.day());
        match self {
            Self::Spain | Self::CeutaMelilla => SPANISH_HOLIDAYS.contains(&day),
            Self::Italy => {
                ITALIAN_HOLIDAYS.contains(&day) || date.previous_day() == easter(date.year())
            }
            _ => false,
        }
    }

    /// The name of the tariff period at a time. `half_hour` counts half hours from midnight, since
    /// every boundary falls on one.
    pub fn period(
        self,
        weekday: Weekday,
        is_holiday: bool,
        is_summer: bool,
        half_hour: u16,
    ) -> &'static str {
        let (hour, weekday) = (
            half_hour / 2,
            if is_holiday { Weekday::Sunday } else { weekday },
        );
        let off_peak = |is_off_peak| {
            if is_off_peak {
                "vazio"
            } else {
                "fora_de_vazio"
            }
        };
        match (self, weekday, hour) {
            (Self::Spain | Self::CeutaMelilla, Weekday::Saturday | Weekday::Sunday, _)
            | (Self::Spain | Self::CeutaMelilla, _, 0..8) => "P3",
            (Self::Spain, _, 10..14 | 18..22) | (Self::CeutaMelilla, _, 11..15 | 19..23) => "P1",
            (Self::Spain | Self::CeutaMelilla, ..) => "P2",
            (Self::Italy, Weekday::Sunday, _) | (Self::Italy, _, 0..7 | 23) => "F3",
            (Self::Italy, Weekday::Saturday, _) | (Self::Italy, _, 7 | 19..23) => "F2",
            (Self::Italy, ..) => "F1",
            (Self::PortugalDaily, ..) => off_peak(!(16..44).contains(&half_hour)),
            (Self::PortugalDaily2027, ..) => off_peak(!(17..45).contains(&half_hour)),
            (_, Weekday::Sunday, _) => "vazio",
            (Self::PortugalWeekly, Weekday::Saturday, _) if is_summer => {
                off_peak(matches!(half_hour, 0..18 | 28..40 | 44..))
            }
            (Self::PortugalWeekly, Weekday::Saturday, _) => {
                off_peak(matches!(half_hour, 0..19 | 26..37 | 44..))
            }
            (Self::PortugalWeekly, ..) => off_peak(hour < 7),
            (Self::PortugalWeekly2027, Weekday::Saturday, _) => off_peak(hour < 17),
            (Self::PortugalWeekly2027, ..) => off_peak((1..15).contains(&half_hour)),
        }
    }
}
