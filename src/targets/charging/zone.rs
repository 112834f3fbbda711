//! The charger's own time zone, by which its windows fire. No known firmware shows it, but it can
//! be worked out from when the charger says that a task will open.

use std::{collections::BTreeMap, fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Household,
    snapshot::{Schedule, ZoneRule},
    word::Word,
};
use crate::base::{
    calendar::{MINUTES_PER_DAY, Span, TimeOfDay, Timestamp, Zone},
    home,
};

pub const DOUBT: &str = "the note of the charger's wrong time zone cannot be read";
pub const DOUBT_FIX: &str = "check the zone in the charger's own web page, and delete the note from `wrong-zones` in Interlock's home folder";

/// A window's start on the charger's clock, and one instant at which the charger reckons that it
/// opens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Occurrence {
    pub start: TimeOfDay,
    pub at: Timestamp,
}

/// The charger's zone is not the household's.
#[derive(Clone, Copy, Debug)]
pub struct WrongZone {
    household: Zone,
    occurrence: Occurrence,
}

#[derive(Clone, Copy, Debug)]
pub enum ChargerZone {
    /// The charger holds no window that opens today.
    Unseen,
    Households,
    Wrong(WrongZone),
    /// The charger was once in a wrong zone, and the note that says which cannot be read.
    Doubtful,
}

/// How far `time` is ahead of `other`, in minutes, the short way round the clock.
fn minutes_ahead(time: TimeOfDay, other: TimeOfDay) -> i64 {
    let day = i64::from(MINUTES_PER_DAY);
    let ahead = (i64::from(time.minutes()) - i64::from(other.minutes())).rem_euclid(day);
    // Some differences could be read either way round the clock. +13 hours is preferred to -11,
    // because more people live there.
    if ahead > 13 * 60 { ahead - day } else { ahead }
}

fn parse_rule(rule: &str) -> Option<tz::TimeZone> {
    // With no way to read a file, the library takes the text as a rule and never as a path.
    tz::TimeZoneSettings::new(&[], |_| Err("no files".into()))
        .parse_posix_tz(rule)
        .ok()
}

/// Now, and one instant for each distance that a rule has from the household's zone in the coming year.
pub fn instants_of_each_offset(rule: &ZoneRule, household: Zone, now: Timestamp) -> Vec<Timestamp> {
    let mut by_distance = BTreeMap::new();
    if let Some(rules) = parse_rule(&rule.timezone) {
        for at in (0..366 * 24).map(|hour| now + Span::HOUR.times(hour)) {
            if let Some(wrong) =
                ChargerZone::of(Occurrence::by_rules(&rules, at), household, at).wrong()
            {
                by_distance.entry(wrong.minutes_ahead()).or_insert(at);
            }
        }
    }
    [now].into_iter().chain(by_distance.into_values()).collect()
}

impl Occurrence {
    /// The occurrence that a charger under this POSIX rule would report at `at`. `None` if the text
    /// is not such a rule.
    pub fn under(rule: &str, at: Timestamp) -> Option<Self> {
        Self::by_rules(&parse_rule(rule)?, at)
    }

    fn by_rules(rules: &tz::TimeZone, at: Timestamp) -> Option<Self> {
        let seconds_east = rules.find_local_time_type(at.seconds()).ok()?.ut_offset();
        Some(Self {
            start: Zone::UTC
                .time_of_day(at + Span::DAY.times(2) + Span::seconds(seconds_east.into())),
            at,
        })
    }

    fn minutes_east(self) -> i64 {
        minutes_ahead(self.start, Zone::UTC.time_of_day(self.at))
    }

    /// Whether the occurrence agrees with `zone`. Around a change of the clocks either offset is
    /// accepted, since it is not known which one the firmware uses.
    fn fits(self, zone: Zone, now: Timestamp) -> bool {
        [self.at - Span::HOUR.times(2), self.at, now]
            .into_iter()
            .any(|at| minutes_east(zone, at) == self.minutes_east())
    }
}

fn minutes_east(zone: Zone, at: Timestamp) -> i64 {
    minutes_ahead(zone.time_of_day(at), Zone::UTC.time_of_day(at))
}

fn offset(minutes_east: i64) -> String {
    let (sign, minutes) = (if minutes_east < 0 { '-' } else { '+' }, minutes_east.abs());
    format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

impl ChargerZone {
    fn of(
        occurrences: impl IntoIterator<Item = Occurrence>,
        household: Zone,
        now: Timestamp,
    ) -> Self {
        let mut zone = Self::Unseen;
        for occurrence in occurrences {
            if !occurrence.fits(household, now) {
                return Self::Wrong(WrongZone {
                    household,
                    occurrence,
                });
            }
            zone = Self::Households;
        }
        zone
    }

    /// The zone of a charger that follows this rule.
    pub fn under(rule: &ZoneRule, household: Zone, now: Timestamp) -> Self {
        Self::of(Occurrence::under(&rule.timezone, now), household, now)
    }

    pub fn wrong(self) -> Option<WrongZone> {
        match self {
            Self::Wrong(wrong) => Some(wrong),
            Self::Unseen | Self::Households | Self::Doubtful => None,
        }
    }

    /// `None` unless the windows may not run at the hours that they show.
    pub fn warning(self) -> Option<String> {
        match self {
            Self::Wrong(wrong) => Some(wrong.warning()),
            Self::Doubtful => Some(format!(
                "Windows may not run at the hours shown: {DOUBT}. To fix it, {DOUBT_FIX}."
            )),
            Self::Unseen | Self::Households => None,
        }
    }
}

impl WrongZone {
    /// How far the charger's time of day is ahead of the household's.
    pub fn minutes_ahead(self) -> i64 {
        minutes_ahead(
            self.occurrence.start,
            self.household.time_of_day(self.occurrence.at),
        )
    }

    pub fn finding(self) -> String {
        let Self {
            household,
            occurrence,
        } = self;
        format!(
            "the charger's time zone is {}, but the household's is {household} ({}), so a window set for {} opens at {}",
            offset(occurrence.minutes_east()),
            offset(minutes_east(household, occurrence.at)),
            occurrence.start,
            household.time_of_day(occurrence.at),
        )
    }

    pub fn fix(self) -> String {
        let household = self.household;
        let rule = household.posix_rule().map(|rule| format!(", or with set_device_time (`timezone` \"{rule}\", and as `timezoneCode` the zone's number on that page)"));
        format!(
            "set the charger's zone to {household} in its own web page{}; if the charger is the one that is right, \
            run `interlock init --timezone ZONE`",
            rule.unwrap_or_default()
        )
    }

    pub fn warning(self) -> String {
        format!(
            "Windows do not run at the hours shown: {}. To fix it, {}.",
            self.finding(),
            self.fix()
        )
    }
}

/// The zone that a charger's tasks show now, or else the wrong one that they showed before.
///
/// Notes are kept by serial number. It can cost a request, so `serial` is called only if there is a note to find or to write.
pub fn zone_of<'a>(
    household: &Household,
    serial: impl FnOnce() -> Option<Word>,
    schedules: impl IntoIterator<Item = &'a Schedule>,
) -> ChargerZone {
    let tasks = schedules.into_iter().flat_map(|schedule| &schedule.tasks);
    note_zone(
        household,
        serial,
        tasks.flat_map(|task| task.occurrences.iter().copied()),
    )
}

/// A weekly window gives the zone away only on its own day, and an agent can choose its day. So
/// a wrong zone is noted in the home folder, and stands until the charger shows the right one.
pub fn note_zone(
    household: &Household,
    serial: impl FnOnce() -> Option<Word>,
    occurrences: impl IntoIterator<Item = Occurrence>,
) -> ChargerZone {
    let (folder, shown) = (
        household.home.zone_notes(),
        ChargerZone::of(occurrences, household.zone, household.now()),
    );
    let has_notes = folder
        .read_dir()
        .is_ok_and(|mut notes| notes.next().is_some());
    let Some(serial) = (if has_notes || shown.wrong().is_some() {
        serial()
    } else {
        None
    }) else {
        return shown;
    };
    let path = folder.join(format!("{serial}.json"));
    let noted = match fs::read(&path).map(|note| serde_json::from_slice::<Occurrence>(&note)) {
        // The note is judged as of its own day, since an offset that was wrong in summer may be the right one for winter.
        Ok(Ok(noted)) => ChargerZone::of([noted], household.zone, noted.at),
        Err(error) if error.kind() == io::ErrorKind::NotFound => ChargerZone::Unseen,
        _ => ChargerZone::Doubtful,
    };
    // A failure to write is ignored: where the folder cannot be written, neither can the log, and so no write is sent.
    match shown {
        ChargerZone::Unseen if noted.warning().is_some() => return noted,
        ChargerZone::Households => drop(fs::remove_file(path)),
        ChargerZone::Wrong(wrong)
            if noted.wrong().map(WrongZone::minutes_ahead) != Some(wrong.minutes_ahead()) =>
        {
            drop(home::replace(
                &path,
                json!(wrong.occurrence).to_string().as_bytes(),
            ));
        }
        _ => {}
    }
    shown
}
