//! A long log that verifies: one real story, told again and again through the past.

use std::{sync::Arc, time::Duration};

use interlock::{
    audit::{Entry, Event, Log, LogError, Tx},
    base::calendar::{Clock, Span, SystemClock, Timestamp},
    model::ChangeId,
};
use parking_lot::Mutex;

use crate::support::*;

/// Its windows are shorter than [`GAP`], so what each telling says was spent is still true.
pub const POLICY: &str = r#"
mode = "enforce"

[tools.set_home_power_limit]
confirm = "none"
rate = { max = 10000, per = "5m" }
limits.limitW = { min = 2300, max = 5750, max_delta = 1000, budget = { amount = 1000000, per = "5m" } }

[tools.set_led_brightness]
confirm = "token"
"#;
const GAP: Span = Span::MINUTE.times(10);
pub const EVENTS_A_STORY: i64 = 10;
pub const CHANGES_A_STORY: i64 = 5;
/// Asks for the changes of the story in the middle, and no others.
pub const RARE_CLIENT: &str = "rare";

pub struct Story {
    /// The policy and the baseline, which are logged once.
    opening: Vec<Event>,
    events: Vec<Event>,
}

impl Story {
    /// A write, a write by token, a denial, a dry run and a write that changes nothing.
    pub fn record() -> Self {
        let charger = simulator();
        let home = Home::with(&charger, POLICY);
        let mut mcp = home.mcp();
        let mut call = |tool, args, status| {
            let result = mcp.call_that_may_fail(tool, args);
            assert_status(&result, status);
            result
        };
        call("set_home_power_limit", json!({"limitW": 9000}), "denied");
        call(
            "set_home_power_limit",
            json!({"limitW": 4500, "dryRun": true}),
            "dry_run",
        );
        call("set_home_power_limit", json!({"limitW": 4000}), "unchanged");
        call("set_home_power_limit", json!({"limitW": 4100}), "applied");
        let preview = call(
            "set_led_brightness",
            json!({"intensity": 50}),
            "needs_confirmation",
        );
        call(
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"]}),
            "applied",
        );

        let log = home.log();
        let mut bodies = log.prepare("SELECT body FROM events ORDER BY seq").unwrap();
        let bodies = bodies.query_map([], |row| row.get::<_, String>(0)).unwrap();
        let (events, opening): (Vec<_>, _) = bodies
            .map(|body| Entry::parse(&body.unwrap()).unwrap().event)
            .partition(|event| event.change_id().is_some());
        assert_eq!(events.len() as i64, EVENTS_A_STORY);
        Self { opening, events }
    }

    /// Returns how many events the log then has. The last story is an hour old.
    pub fn fill(&self, home: &Home, stories: i64) -> i64 {
        let began = SystemClock.now() - Span::HOUR - GAP.times(stories);
        let clock = Arc::new(SetClock(Mutex::new(began)));
        let log = Log::at(home.path("audit.db"), clock.clone());
        log.write(|tx| {
            self.opening
                .iter()
                .try_for_each(|event| tx.append(event.clone()).map(drop))
        })
        .unwrap();
        // A transaction has one time, so each story needs its own.
        for number in 0..stories {
            *clock.0.lock() = began + GAP.times(number + 1);
            log.write(|tx| self.tell(tx, number, number == stories / 2))
                .unwrap();
        }
        self.opening.len() as i64 + stories * EVENTS_A_STORY
    }

    fn tell(&self, tx: &mut Tx, number: i64, is_rare: bool) -> Result<(), LogError> {
        let now = tx.now();
        for mut event in self.events.iter().cloned() {
            let (id, ruling): (&mut ChangeId, _) = match &mut event {
                Event::Attempt(attempt) => {
                    attempt.expires_at = attempt.expires_at.map(|_| now + Span::MINUTE.times(5));
                    if is_rare {
                        attempt.client.name = RARE_CLIENT.into();
                    }
                    (&mut attempt.change_id, attempt.ruling.as_mut())
                }
                Event::Confirmed(confirmed) => {
                    (&mut confirmed.change_id, Some(&mut confirmed.ruling))
                }
                Event::Intent(intent) => (&mut intent.change_id, None),
                Event::Outcome(outcome) => (&mut outcome.change_id, None),
                other => panic!("the story has an unexpected {}", other.kind()),
            };
            id.0 += number * CHANGES_A_STORY;
            if let Some(ruling) = ruling {
                ruling.case.at = now;
            }
            tx.append(event)?;
        }
        Ok(())
    }
}

struct SetClock(Mutex<Timestamp>);

impl Clock for SetClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }

    fn sleep(&self, _: Duration) {}
}
