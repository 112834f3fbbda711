//! For `--demo serve --http`: a month of simulated use, played through the real gate on a clock
//! that starts in the past.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Invocation, call::call_and_confirm, service};
use crate::{
    app::{Authority, Client, Simulator, Source, watch::Watch},
    base::{
        calendar::{Clock, Span, SystemClock, Timestamp},
        name::Name,
        secret,
        terminal::{Failure, say},
    },
};

const DAYS: i64 = 30;
const STEP_MINUTES: i64 = 10;

/// A clock that runs behind the real one. The demo reduces the lag step by step, until it is zero.
pub struct Lagging(Mutex<Span>);

impl Lagging {
    pub fn by_a_month() -> Self {
        Self(Mutex::new(Span::DAY.times(DAYS)))
    }
}

impl Clock for Lagging {
    fn now(&self) -> Timestamp {
        SystemClock.now() - *self.0.lock()
    }

    fn sleep(&self, duration: Duration) {
        SystemClock.sleep(duration);
    }
}

pub fn live(
    invocation: &Invocation,
    watch: &Watch,
    charger: &Simulator,
    clock: &Lagging,
) -> Result<(), Failure> {
    let app = &*watch.app;
    let name = |text: &str| text.parse::<Name>();
    let passphrase = secret::new_code::<12>()?;
    invocation.passphrases().set(
        &name("owner")?,
        &passphrase.as_str().into(),
        Authority::First,
    )?;
    let token = service::add(
        invocation,
        &name("demo-agent")?,
        Source::Preset("household".into()),
    )?;
    let agent = Client::proven("demo-agent".into());
    let change = |tool: &str, args: Value| drop(call_and_confirm(app, &agent, tool, args));
    let set_limit = |watts: u32| change("set_home_power_limit", json!({"limitW": watts}));
    let steps_a_day = 24 * 60 / STEP_MINUTES;
    for left in (0..DAYS * steps_a_day).rev() {
        *clock.0.lock() = Span::MINUTE.times(left * STEP_MINUTES);
        let minute = app.zone.time_of_day(clock.now()).minutes();
        keep_house(charger, minute, left.unsigned_abs());
        // The changes are made by day, since at night their verdicts depend on how much is left of it.
        let begins_an_hour = i64::from(minute % 60) < STEP_MINUTES;
        match (left / steps_a_day, begins_an_hour.then_some(minute / 60)) {
            _ if left == 0 => set_limit(4000),
            (29, Some(19)) => change(
                "add_charging_schedule",
                json!({"start": "22:00", "end": "8:00"}),
            ),
            (24, Some(18)) => change("set_led_brightness", json!({"intensity": 50})),
            (19, Some(12)) => set_limit(3800),
            (12, Some(16)) => set_limit(22_000),
            (8, Some(9)) => charger.state().leds = 100,
            (3, Some(14)) => set_limit(3600),
            (_, Some(10)) => watch
                .chargers
                .iter()
                .for_each(|watched| watch.survey(watched)),
            _ => {}
        }
        if left < steps_a_day {
            for watched in &watch.chargers {
                watch.poll(watched);
            }
        }
    }
    say(format!(
        "A simulated charger has lived a month.\nPassphrase: {passphrase}\nClient token: {token}"
    ));
    Ok(())
}

/// Simulates the household at one time of day: the car is plugged in overnight, and the house draws
/// more at three mealtimes.
fn keep_house(charger: &Simulator, minute: u16, step: u64) {
    let mut state = charger.state();
    let cooks = [(450..490), (810..870), (1230..1350)]
        .iter()
        .any(|meal| meal.contains(&minute));
    state.house_power = 320 + step * step % 7 * 25 + if cooks { 1500 + step % 3 * 200 } else { 0 };
    for connector in &mut state.connectors {
        match (
            (8 * 60 + 30..19 * 60).contains(&minute),
            connector.car.is_plugged_in,
        ) {
            (true, true) => connector.car.unplug(),
            (false, false) => connector.car.plug_in(9000 + step * 3700 % 15_000),
            _ => {}
        }
    }
}
