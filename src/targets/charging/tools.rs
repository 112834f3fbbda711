//! The charger's tools, and the values that a policy can limit in each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{schedule::Weekday, snapshot::ZoneRule, terms, zone::Occurrence};
use crate::{
    base::{
        calendar::{Clock, SystemClock, TimeOfDay, Timestamp, Window, Zone},
        error::InputError,
        text::quote,
        units::{Amps, Watts},
    },
    model::{
        Args, Derived, Effect, Term,
        schema::conform_some_arguments,
        tool::{Access, Tool, ValueKind, parse},
    },
    targets::Declarations,
};

pub const GET_STATUS: &str = "get_status";
pub const GET_CONFIGURATION: &str = "get_configuration";
pub const GET_HISTORY: &str = "get_charging_history";
pub const GET_SCHEDULE: &str = "get_charging_schedule";
pub const ADD_SCHEDULE: &str = "add_charging_schedule";
pub const REMOVE_SCHEDULE: &str = "remove_charging_schedule";
pub const SET_ALLOWED: &str = "set_charging_allowed";
pub const SET_HOME_LIMIT: &str = "set_home_power_limit";
pub const SET_CURRENT: &str = "set_charger_current_limit";
pub const SET_SOLAR: &str = "set_solar_config";
pub const SET_LEDS: &str = "set_led_brightness";
pub const SET_TIME: &str = "set_device_time";
pub const GET_SUMMARY: &str = "get_charging_summary";
pub const PLAN_CHARGING: &str = "plan_charging";
pub const APPLY_PLAN: &str = "apply_charging_plan";
pub const CHARGE_NOW: &str = "charge_now";
pub const START: &str = "start_charging";
pub const STOP: &str = "stop_charging";
pub const SET_SESSION_CURRENT: &str = "set_session_current";
pub const SKEW: &str = "skewSeconds";
pub const CLOCK: &str = "epochSeconds";
pub const WINDOW: &str = "window";
pub const DAILY_CHARGE: &str = "dailyChargeKWh";
pub const NIGHT_CHARGE: &str = "nightChargeKWh";
pub const EXTRA_COST: &str = "extraCost";
pub const SITE_TOTAL: &str = "siteTotalW";
pub const OVER_MQTT: [&str; 3] = [START, STOP, SET_SESSION_CURRENT];

/// Declares a tool's arguments, after the `charger` that all of them take.
macro_rules! arguments {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            /// The charger's name. With several, a read covers all and a write must name one.
            pub charger: Option<String>,
            $($(#[$attribute])* pub $field: $type,)*
        }
    };
}

arguments!(OnConnector {
    /// A connector's name, such as "mennekes". Leave out for all.
    element: Option<String>,
});

arguments!(Sections {
    /// Leave out for all. Each one costs a request or more, so ask only for what you need.
    sections: Option<Vec<Section>>,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Device,
    Power,
    Solar,
    Leds,
    Clock,
    Charging,
    ReadOnly,
}

impl Section {
    pub const ALL: [Self; 7] = [
        Self::Device,
        Self::Power,
        Self::Solar,
        Self::Leds,
        Self::Clock,
        Self::Charging,
        Self::ReadOnly,
    ];
}

crate::model::display_as_serialized!(Section);

arguments!(Newest {
    /// How many sessions; 100 if left out.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
});

arguments!(AddWindow {
    /// HH:MM on the charger's clock.
    start: TimeOfDay,
    /// HH:MM. Earlier than `start` means the next day.
    end: TimeOfDay,
    /// A cap on the car's power, in watts. Leave out for no cap.
    #[schemars(range(min = 1, max = 100_000))]
    max_power_w: Option<Watts>,
    /// The days on which the window starts. Leave out for every day.
    #[schemars(length(min = 1, max = 7))]
    days: Option<Vec<Weekday>>,
    /// The connector's name; needed if there are several.
    element: Option<String>,
});

arguments!(RemoveWindow {
    /// From get_charging_schedule.
    #[schemars(range(max = 1_000_000))]
    id: u32,
    /// The connector's name; needed if there are several.
    element: Option<String>,
});

arguments!(SetAllowed {
    /// Whether the car may charge outside the windows.
    allowed: bool,
});

arguments!(SetHomeLimit {
    /// In watts, for the house and the car together.
    #[schemars(range(min = 1, max = 1_000_000))]
    limit_w: Watts,
});

arguments!(SetCurrent {
    /// From 6 to the charger's own maximum.
    #[schemars(range(min = 6, max = 1000))]
    amps: Amps,
});

arguments!(SetSolar {
    /// Whether to charge from solar surplus.
    enabled: bool,
    /// The charger's solar priority. Leave out to keep it.
    #[schemars(range(min = 0, max = 3))]
    priority: Option<u8>,
});

arguments!(SetLeds {
    /// Percent: 0, 50 or 100.
    #[schemars(with = "u8", range(max = 100))]
    intensity: Brightness,
});

/// An LED brightness of 0, 50 or 100. It is checked here and not by an `enum` in the schema,
/// because Gemini refuses every request whose tools have a numeric `enum`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub struct Brightness(u8);

impl TryFrom<u8> for Brightness {
    type Error = InputError;

    fn try_from(percent: u8) -> Result<Self, InputError> {
        match percent {
            0 | 50 | 100 => Ok(Self(percent)),
            _ => Err(format!("`intensity` must be one of 0, 50, 100, not {percent}").into()),
        }
    }
}

impl From<Brightness> for u8 {
    fn from(Brightness(percent): Brightness) -> Self {
        percent
    }
}

arguments!(SetTime {
    /// Seconds since 1970. Leave out to set this machine's time, at the moment of sending.
    #[schemars(range(max = 4_102_444_800_u32))]
    epoch_seconds: Option<u32>,
    /// A POSIX rule, such as "CET-1CEST,M3.5.0,M10.5.0/3". Needs `timezoneCode` too.
    #[schemars(length(min = 1, max = 64))]
    timezone: Option<String>,
    /// The zone's number in the charger's web interface. Needs `timezone` too.
    #[schemars(range(min = -1000, max = 1000))]
    timezone_code: Option<i32>,
});

impl SetTime {
    pub fn zone_rule(&self) -> Result<Option<ZoneRule>, InputError> {
        let (rule, code) = match (&self.timezone, self.timezone_code) {
            (None, None) => return Ok(None),
            (Some(rule), Some(code)) => (rule, code),
            _ => {
                return Err(
                    "the zone needs both `timezone` and `timezoneCode`; give both or neither"
                        .into(),
                );
            }
        };
        if rule.bytes().all(|b| b.is_ascii_graphic())
            && Occurrence::under(rule, Timestamp::default()).is_some()
        {
            return Ok(Some(ZoneRule {
                timezone: rule.clone(),
                timezone_code: code.into(),
            }));
        }
        let example = match rule.parse::<Zone>().ok().and_then(Zone::posix_rule) {
            Some(equivalent) => format!("for that zone, write \"{equivalent}\""),
            None => "write one like \"CET-1CEST,M3.5.0,M10.5.0/3\"".into(),
        };
        Err(format!(
            "`timezone` must be a POSIX rule, and {} is not; {example}",
            quote(rule)
        )
        .into())
    }
}

arguments!(Summarize {
    /// The first day, month or year: 2027-01-15, 2027-01 or 2027. Leave out for all that is known.
    from: Option<String>,
    /// The last, which is included.
    to: Option<String>,
    /// `month` if left out.
    group_by: Option<crate::targets::charging::energy::summary::GroupBy>,
});

arguments!(PlanCharging {
    /// The energy that the car needs.
    #[serde(rename = "energyKWh")]
    #[schemars(range(min = 0.1, max = 300))]
    energy_kwh: f64,
    /// HH:MM for the next time that it is, or a date and time such as 2027-01-31T07:00.
    ready_by: String,
    /// The connector's name; needed if there are several.
    element: Option<String>,
});

arguments!(ChargeNow {
    /// HH:MM, within the next 24 hours.
    until: String,
    /// The connector's name; needed if there are several.
    element: Option<String>,
});

arguments!(OneConnector {
    /// The connector's name; needed if there are several.
    element: Option<String>,
});

arguments!(SessionCurrent {
    /// From 6 to the charger's current limit.
    #[schemars(range(min = 6, max = 1000))]
    amps: Amps,
    /// The connector's name; needed if there are several.
    element: Option<String>,
});

/// The read tool whose data `tool` also reveals. Denying that read denies `tool` too.
pub fn also_shows(tool: &str) -> Option<&'static str> {
    match tool {
        GET_SUMMARY => Some(GET_HISTORY),
        PLAN_CHARGING => Some(GET_SCHEDULE),
        _ => None,
    }
}

/// A tool's values for which less is always safer.
pub fn safer_if_lower(tool: &str) -> Vec<String> {
    match tool {
        SET_HOME_LIMIT => vec!["limitW".into()],
        SET_CURRENT | SET_SESSION_CURRENT => vec!["amps".into()],
        SET_LEDS => vec!["intensity".into()],
        _ => Vec::new(),
    }
}

fn all() -> Vec<Tool> {
    use Access::{Act, Add, Read, Replace};
    let reads = [
        Tool::typed::<OnConnector>(
            GET_STATUS,
            "Charging status",
            Read,
            "Whether a car is connected or charging, the power that the house and the car draw now, and the limits.",
        ),
        Tool::typed::<Sections>(
            GET_CONFIGURATION,
            "Charger configuration",
            Read,
            "The charger's settings: identity, power limits and SPL, solar, LEDs, clock and its drift, charging outside windows, and the modules that can only be read.",
        ),
        Tool::typed::<Newest>(
            GET_HISTORY,
            "Charging history",
            Read,
            "Past charging sessions, newest first, with their energy and duration.",
        ),
        Tool::typed::<OnConnector>(
            GET_SCHEDULE,
            "Charging schedule",
            Read,
            "The charging windows. With no active window the car charges freely; with any, it charges only inside them. One that is tied to a date has `monthDays` or `months`.",
        ),
        Tool::typed::<Summarize>(
            GET_SUMMARY,
            "Charging summary",
            Read,
            "Energy, sessions, average duration and cost by day, week, month, card or charger, over all chargers. It has the totals, so do no arithmetic on the history.",
        ),
        Tool::typed::<PlanCharging>(
            PLAN_CHARGING,
            "Plan the cheapest charging",
            Read,
            "The cheapest windows that deliver the energy in time, with the cost against charging now. It changes nothing; apply_charging_plan stores the plan.",
        ),
    ];
    let writes = [
        Tool::typed::<AddWindow>(
            ADD_SCHEDULE,
            "Add a charging window",
            Add,
            "Adds a charging window, which may run through midnight. The first window stops charging at all other hours.",
        ).deriving(WINDOW, ValueKind::Window),
        Tool::typed::<RemoveWindow>(
            REMOVE_SCHEDULE,
            "Remove a charging window",
            Replace,
            "Removes a charging window. Once the last is gone, the car charges freely at any hour and price.",
        ),
        Tool::typed::<SetAllowed>(
            SET_ALLOWED,
            "Allow charging outside windows",
            Replace,
            "Sets whether the car may charge outside the windows, on every connector. It needs at least one window, does not stop a running session, and its effect is unconfirmed on hardware.",
        ),
        Tool::typed::<SetHomeLimit>(
            SET_HOME_LIMIT,
            "Set the household power limit",
            Replace,
            "Sets the whole supply's budget; the car gets what the house leaves of it. Too high trips the supply. In an SPL group it is set on the master.",
        ),
        Tool::typed::<SetCurrent>(
            SET_CURRENT,
            "Set the charger's current limit",
            Replace,
            "Sets the most current that the charger gives the car. Too high overloads its circuit.",
        ),
        Tool::typed::<SetSolar>(
            SET_SOLAR,
            "Set solar charging",
            Replace,
            "Turns charging from solar surplus on or off. While it is on, a cloudy day can leave the car uncharged.",
        ),
        Tool::typed::<SetLeds>(
            SET_LEDS,
            "Set the LED brightness",
            Replace,
            "Sets the brightness of the charger's LEDs.",
        ),
        Tool::typed::<SetTime>(
            SET_TIME,
            "Set the charger's clock",
            Replace,
            "Sets the charger's clock, to this machine's time by default, and optionally its time zone. Windows fire by this clock.",
        ).deriving(SKEW, ValueKind::Number),
        Tool::typed::<PlanCharging>(
            APPLY_PLAN,
            "Store a charging plan",
            Replace,
            "Makes the plan that plan_charging would for the next 24 hours, and stores it in the charger in place of the previous plan. The owner's own windows stay.",
        ),
        Tool::typed::<ChargeNow>(
            CHARGE_NOW,
            "Charge now",
            Add,
            "Opens a one-off window from now, for when the schedule is in the way. The next change to the schedule clears it.",
        ),
        Tool::typed::<OneConnector>(START, "Start charging", Act, "Starts a session, over MQTT. It is untried on hardware."),
        Tool::typed::<OneConnector>(
            STOP,
            "Stop charging",
            Act,
            "Stops the session, over MQTT, which can leave the car empty. It is untried on hardware.",
        ),
        Tool::typed::<SessionCurrent>(
            SET_SESSION_CURRENT,
            "Limit the session's current",
            Replace,
            "Limits the current until the charger restarts, over MQTT, which can leave the car short. It is untried on hardware.",
        ),
    ];
    reads
        .into_iter()
        .chain(writes.map(Tool::with_dry_run))
        .collect()
}

pub struct ChargerTools(Vec<Tool>);

impl Default for ChargerTools {
    fn default() -> Self {
        Self(all())
    }
}

impl Declarations for ChargerTools {
    fn built_in(&self) -> &[Tool] {
        &self.0
    }

    fn effect_of(&self, tool: &str, args: &Args) -> Option<Result<Effect, InputError>> {
        Some(example_effect(self.find(tool)?, args.clone()))
    }

    fn state_values(&self) -> &'static [&'static str] {
        &[DAILY_CHARGE, NIGHT_CHARGE, EXTRA_COST, SITE_TOTAL]
    }

    fn terms(&self) -> Vec<Term> {
        terms::all()
    }
}

/// The effect of a policy's example. The example may state the derived value in place of the
/// arguments, since a computed `skewSeconds` would depend on when the example is run.
fn example_effect(tool: &Tool, mut args: Args) -> Result<Effect, InputError> {
    if let Some((name, stated)) = tool
        .derived
        .and_then(|(name, _)| Some((name, args.shift_remove(name)?)))
    {
        let values = conform_some_arguments(args, &tool.schema, &Args::new())?;
        return Ok(Effect {
            values,
            derived: [Derived::named(name, stated, None)].into(),
            ..Effect::default()
        });
    }
    let (values, _) = tool.check(args)?;
    let derived = match tool.name() {
        ADD_SCHEDULE => {
            let AddWindow { start, end, .. } = parse(&values)?;
            Some(Derived::named(
                WINDOW,
                json!(Window::new(start, end)?),
                None,
            ))
        }
        SET_TIME => {
            let skew = parse::<SetTime>(&values)?.epoch_seconds.map_or(0, |epoch| {
                SystemClock.now().seconds().abs_diff(epoch.into())
            });
            Some(Derived::named(SKEW, skew, None))
        }
        _ => None,
    };
    Ok(Effect {
        values,
        derived: derived.into_iter().collect(),
        safer_if_lower: safer_if_lower(tool.name()),
        ..Effect::default()
    })
}
