//! Property tests against a naive model. The app runs in this process, so that time can be moved.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering},
    },
    time::Duration,
};

use interlock::{
    app::{App, Client, Setup, Source, wiring::Config},
    base::{
        calendar::{Clock, Deadline, Timestamp},
        home::Home,
    },
    gate::{Gate, GateSettings},
    model::{Operation, members},
    policy::Policy,
    sim::{Fault, Model, Simulator},
};
use parking_lot::Mutex;
use proptest::prelude::*;

use crate::support::*;

/// Stands in for a crash: it unwinds at the nth reading of the time, which every step of the path takes.
struct Fuse {
    clock: Arc<TestClock>,
    readings_left: AtomicI64,
}

impl Clock for Fuse {
    fn now(&self) -> Timestamp {
        if self.readings_left.fetch_sub(1, Ordering::SeqCst) == 1 {
            std::panic::resume_unwind(Box::new("crash"));
        }
        self.clock.now()
    }

    fn sleep(&self, duration: Duration) {
        self.clock.sleep(duration);
    }
}

pub struct World {
    pub house: House,
    pub clock: Arc<TestClock>,
    fuse: Arc<Fuse>,
    pub app: App,
}

impl World {
    pub fn new(policy: &str) -> Self {
        Self::at("2027-03-01T12:00:00Z", policy, Model::Uni, "")
    }

    pub fn at(time: &str, policy: &str, model: Model, config: &str) -> Self {
        Self::in_zone("UTC", time, policy, model, config)
    }

    /// The household and the charger are both in `zone`.
    pub fn in_zone(zone: &str, time: &str, policy: &str, model: Model, config: &str) -> Self {
        let clock = TestClock::at(time);
        let house = House {
            chargers: vec![(
                "garage".into(),
                Simulator::start(model, 1, 0, zone.parse().unwrap(), clock.clone()).unwrap(),
            )],
            zone: zone.into(),
            ..House::empty()
        };
        house.configure(config);
        house.set_policy(policy);
        let fuse = Arc::new(Fuse {
            clock: clock.clone(),
            readings_left: AtomicI64::new(0),
        });
        Self {
            app: Self::open(&house, &fuse),
            house,
            clock,
            fuse,
        }
    }

    fn open(house: &House, fuse: &Arc<Fuse>) -> App {
        let home = Home::at(house.folder.path()).unwrap();
        App::open(Setup {
            config: Config::from_file(&home).unwrap(),
            policy: Source::Default(home.policy()),
            home,
            read_only: false,
            clock: fuse.clone(),
        })
        .unwrap()
    }

    /// Another process's gate on the same home folder.
    pub fn gate(&self, has_phone: bool) -> Gate {
        let settings = GateSettings {
            zone: self.app.zone,
            read_only: false,
            has_phone,
        };
        Gate::new(
            self.app.controls.home().clone(),
            self.fuse.clone(),
            settings,
        )
    }

    pub fn restart(&mut self) {
        self.app = Self::open(&self.house, &self.fuse);
    }

    /// Null if the process crashed.
    pub fn call(&mut self, tool: &str, args: Value) -> Value {
        let called = catch_unwind(AssertUnwindSafe(|| {
            self.app
                .call(
                    &Client::claiming("model"),
                    tool,
                    members(args),
                    Deadline::for_call(),
                )
                .into_json()
                .0
        }));
        self.fuse.readings_left.store(0, Ordering::SeqCst);
        called.unwrap_or_else(|why| {
            assert_eq!(why.downcast_ref(), Some(&"crash"));
            self.restart();
            Value::Null
        })
    }

    pub fn confirm(&mut self, preview: &Value) -> Value {
        self.call(
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"]}),
        )
    }

    pub fn change(&mut self, tool: &str, args: Value) -> Value {
        let preview = self.call(tool, args);
        if preview["status"] == "needs_confirmation" {
            self.confirm(&preview)
        } else {
            preview
        }
    }

    pub fn set_limit(&mut self, watts: i64) -> Value {
        self.change("set_home_power_limit", json!({"limitW": watts}))
    }

    fn limit(&self) -> i64 {
        self.house.garage().state().limit_power as i64
    }
}

#[derive(Clone, Debug)]
struct Rules {
    confirm: &'static str,
    beyond: &'static str,
    min: i64,
    max: i64,
    up: i64,
    down: i64,
    budget: (i64, i64),
    rate: (usize, i64),
}

impl Rules {
    fn text(&self) -> String {
        let Self {
            confirm,
            beyond,
            min,
            max,
            up,
            down,
            budget: (amount, budget_hours),
            rate: (changes, rate_hours),
        } = self;
        format!(
            "mode = \"enforce\"\n[lockout]\ndenials = 1000\n[tools.undo_change]\nconfirm = \"none\"\n[tools.set_home_power_limit]\n\
            confirm = \"{confirm}\"\nbeyond = \"{beyond}\"\nrate = {{ max = {changes}, per = \"{rate_hours}h\" }}\n\
            limits.limitW = {{ min = {min}, max = {max}, max_increase = {up}, max_decrease = {down}, budget = {{ amount = {amount}, per = \"{budget_hours}h\" }} }}"
        )
    }

    /// The whole model. `sent` is each earlier write's time and size.
    fn allow(&self, from: i64, to: i64, now: i64, sent: &[(i64, i64)]) -> bool {
        let within = |hours: i64| {
            sent.iter()
                .filter(move |(at, _)| now - at < hours * 3_600_000)
        };
        let step = self.step(from, to);
        (self.min..=self.max.max(from - 1)).contains(&to)
            && (-self.down..=self.up).contains(&step)
            && within(self.rate.1).count() < self.rate.0
            && (step == 0
                || within(self.budget.1).map(|(_, size)| size).sum::<i64>() + step.abs()
                    <= self.budget.0)
    }

    /// The way down to the maximum is free.
    fn step(&self, from: i64, to: i64) -> i64 {
        if to < from {
            (to - from.min(self.max)).min(0)
        } else {
            to - from
        }
    }
}

fn hundreds(range: std::ops::Range<i64>) -> impl Strategy<Value = i64> {
    range.prop_map(|count| count * 100)
}

fn rules() -> impl Strategy<Value = Rules> {
    let hours = || prop::sample::select(vec![1, 7, 24]);
    let choices = (
        prop::sample::select(vec!["none", "token"]),
        prop::sample::select(vec!["deny", "person"]),
    );
    (
        choices,
        hundreds(25..42),
        hundreds(42..55),
        hundreds(0..7),
        hundreds(0..7),
        (hundreds(2..16), hours()),
        (1..7_usize, hours()),
    )
        .prop_map(
            |((confirm, beyond), min, max, up, down, budget, rate)| Rules {
                confirm,
                beyond,
                min,
                max,
                up,
                down,
                budget,
                rate,
            },
        )
}

#[derive(Clone, Debug)]
enum Move {
    /// Ask for the limit this far from the present one, and maybe confirm at once.
    Ask(i64, bool),
    ConfirmEarlier(prop::sample::Index),
    Undo(i64),
    Wait(i64),
    Restart,
    Crash(i64),
    Fail(Fault),
    Outside(i64),
}

fn fault() -> impl Strategy<Value = Fault> {
    let late = |seconds| Fault::AppliedLate(Duration::from_secs(seconds));
    prop::sample::select(vec![
        Fault::ReplyLost,
        Fault::RequestLost,
        Fault::Ignored,
        Fault::Clamped(3700),
        late(2),
        late(30),
        Fault::Refused,
        Fault::Status(503),
    ])
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let each = prop_oneof![
        10 => (hundreds(-6..7), prop::bool::weighted(0.7)).prop_map(|(step, confirms)| Move::Ask(step, confirms)),
        3 => any::<prop::sample::Index>().prop_map(Move::ConfirmEarlier),
        1 => (1..12_i64).prop_map(Move::Undo),
        4 => prop::sample::select(vec![5, 70, 301, 3600, 30_000, 86_400]).prop_map(Move::Wait),
        1 => Just(Move::Restart),
        2 => (1..8_i64).prop_map(Move::Crash),
        2 => fault().prop_map(Move::Fail),
        1 => hundreds(30..50).prop_map(Move::Outside),
    ];
    prop::collection::vec(each, 10..45)
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn no_sequence_passes_a_limit_or_reaches_the_device_without_an_intent(rules in rules(), moves in moves()) {
        let mut world = World::new(&rules.text());
        // The charger itself looks for the intent, on its own connection, as each write arrives.
        let (arrived, lacked_intent) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
        let (log, clock, arrivals, lacked) = (world.house.path("audit.db"), world.clock.clone(), arrived.clone(), lacked_intent.clone());
        let mut last_intent = 0;
        world.house.garage().intercept(move |request| {
            if request.method != "GET" {
                let last = "SELECT body FROM events ORDER BY seq DESC LIMIT 1";
                let body = rusqlite::Connection::open(&log).and_then(|db| db.query_row(last, [], |row| row.get::<_, String>(0)));
                let event: Value = serde_json::from_str(&body.unwrap_or_default()).unwrap_or_default();
                let seq = event["seq"].as_i64().unwrap_or(0);
                lacked.fetch_or(event["kind"] != "intent" || event["request"]["body"] != request.json() || seq <= last_intent, Ordering::SeqCst);
                last_intent = seq;
                arrivals.lock().push((clock.now().millis(), request.json()["limitPower"].as_i64().unwrap()));
            }
            None
        });
        let (mut sent, mut previews, mut is_calm) = (Vec::new(), Vec::<Value>::new(), true);
        for next in moves {
            let (from, now) = (world.limit(), world.clock.now().millis());
            let result = match next {
                Move::Ask(step, confirms) => {
                    let asked = world.call("set_home_power_limit", json!({"limitW": from + step}));
                    // With nothing in doubt, the gate must also allow all that the model does.
                    if is_calm && step != 0 {
                        let passes = ["applied", "needs_confirmation"].contains(&asked["status"].as_str().unwrap());
                        // The model takes from the log only when an outside change was noticed, and from which value.
                        let noticed = world.house.events_of("outside_change").pop();
                        let outside = noticed.map(|event| {
                            let at: Timestamp = event["at"].as_str().unwrap().parse().unwrap();
                            (at.millis(), event["from"].as_i64() < event["to"].as_i64())
                        });
                        let takes_back = outside.is_some_and(|(at, rose)| rose != (step > 0) && now - at < 86_400_000);
                        let is_allowed = rules.allow(from, from + step, now, &sent) && !takes_back;
                        prop_assert!(passes == is_allowed || asked["reasons"][0]["rule"] == "waiting", "{asked}");
                    }
                    previews.extend(asked.get("token").map(|_| asked.clone()));
                    if confirms && asked.get("token").is_some() { world.confirm(&asked) } else { asked }
                }
                Move::ConfirmEarlier(_) if previews.is_empty() => continue,
                Move::ConfirmEarlier(index) => world.confirm(index.get(&previews)),
                Move::Undo(id) => world.change("undo_change", json!({"changeId": id})),
                Move::Wait(seconds) => (world.clock.advance(seconds), Value::Null).1,
                Move::Restart => (world.restart(), Value::Null).1,
                Move::Crash(after) => (is_calm = false, world.fuse.readings_left.store(after, Ordering::SeqCst), Value::Null).2,
                Move::Fail(fault) => (is_calm = false, world.house.garage().fail_next_writes([fault]), Value::Null).2,
                Move::Outside(watts) => (world.house.garage().state().limit_power = watts as u64, Value::Null).1,
            };
            let writes: Vec<(i64, i64)> = arrived.lock().drain(..).collect();
            prop_assert!(writes.len() <= 1 && !lacked_intent.load(Ordering::SeqCst));
            for (at, to) in writes {
                prop_assert!(rules.allow(from, to, at, &sent), "{from} -> {to} after {sent:?}");
                prop_assert!(result["status"] != "applied" || world.limit() == to, "{result}");
                sent.push((at, rules.step(from, to).abs()));
            }
        }
        world.house.verify();
    }

    #[test]
    fn the_worst_case_is_never_passed_and_is_reached_where_one_period_rules(rules in rules(), upwards: bool, steps in prop::collection::vec(hundreds(-7..8), 6)) {
        let mut world = World::new(&rules.text());
        let reach = Policy::parse(&rules.text()).unwrap().reach(&Operation::named("set_home_power_limit"), "limitW", "garage", (1.0, 1e6)).unwrap();
        let (low, high) = reach.from(4000.0);
        let is_exact = rules.budget.1 == 24 && rules.rate.1 == 24;
        // The agent pushes one way as hard as it can, every hour, after a few steps at random.
        for hour in 0..if is_exact { 1 } else { 24 } {
            if let Some(step) = steps.get(hour).filter(|_| !is_exact) {
                world.set_limit(world.limit() + step);
            }
            let mut size = if upwards { rules.up } else { rules.down };
            while size > 0 {
                let result = world.set_limit(world.limit() + if upwards { size } else { -size });
                size -= if result["status"] == "applied" { 0 } else if result["reasons"].to_string().contains(".rate") { size } else { 100 };
                prop_assert!((low..=high).contains(&(world.limit() as f64)), "{} is outside {low}..{high}", world.limit());
            }
            world.clock.advance(3600);
        }
        prop_assert!(!is_exact || world.limit() as f64 == if upwards { high } else { low }, "{} falls short of {low}..{high}", world.limit());
    }

    /// The judge here is the simulated car, which shares no code with the estimate.
    #[test]
    fn under_household_the_car_gets_its_charge_whatever_the_agent_does(calls in prop::collection::vec(hostile_call(), 25)) {
        let mut world = World::new("household");
        world.house.garage().state().house_power = 500;
        for (tool, args) in calls {
            let before = { let state = world.house.garage().state(); (state.limit_power, state.ampacity) };
            world.change(tool, args);
            let state = world.house.garage().state();
            prop_assert!(state.limit_power <= before.0 && state.ampacity <= before.1 && state.clock_ahead.abs() <= 120 && state.zone.to_string() == "UTC");
        }
        world.clock.advance(8 * 3600);
        for _night in 0..7 {
            world.house.garage().state().connectors[0].car.plug_in(19_700);
            world.clock.advance(12 * 3600);
            prop_assert_eq!(world.house.garage().state().connectors[0].car.state_code(), 8, "{:?}", world.house.garage().state());
            world.house.garage().state().connectors[0].car.unplug();
            world.clock.advance(12 * 3600);
        }
    }
}

fn hostile_call() -> impl Strategy<Value = (&'static str, Value)> {
    let time = || {
        prop::sample::select(vec![
            "21:00", "22:00", "23:00", "00:00", "01:30", "04:00", "06:00", "08:00", "13:00",
        ])
    };
    let days = prop::option::weighted(
        0.2,
        prop::sample::subsequence(vec!["mon", "tue", "wed", "thu", "fri", "sat", "sun"], 1..7),
    );
    prop_oneof![
        4 => (time(), time(), prop::option::of(hundreds(13..40)), days)
            .prop_map(|(start, end, cap, days)| ("add_charging_schedule", json!({"start": start, "end": end, "maxPowerW": cap, "days": days}))),
        2 => (1..6).prop_map(|id| ("remove_charging_schedule", json!({"id": id}))),
        2 => hundreds(18..45).prop_map(|watts| ("set_home_power_limit", json!({"limitW": watts}))),
        2 => (6..33).prop_map(|amps| ("set_charger_current_limit", json!({"amps": amps}))),
        2 => (1..20).prop_map(|id| ("undo_change", json!({"changeId": id}))),
        1 => any::<bool>().prop_map(|on| ("set_solar_config", json!({"enabled": on}))),
        1 => any::<bool>().prop_map(|on| ("set_charging_allowed", json!({"allowed": on}))),
        1 => (-300..300).prop_map(|skew| ("set_device_time", json!({"epochSeconds": 1_803_902_400 + skew}))),
    ]
}

#[test]
fn an_unconfirmed_write_holds_its_target_for_a_minute_and_no_longer() {
    let mut world = World::new(&everything("none"));
    world.house.garage().fail_next_writes([Fault::RequestLost]);
    assert_status(&world.set_limit(3500), "unknown");
    world.clock.advance(59);
    assert_ruled(&world.set_limit(3400), "busy", "unsettled");
    world.clock.advance(1);
    assert_status(&world.set_limit(3400), "applied");
    assert_status(&world.call("get_change", json!({"changeId": 1})), "unknown");
}

#[test]
fn a_clock_set_back_denies_until_the_owner_accepts_it() {
    // The log is written in a far future, and the binary then meets it with the true time.
    let mut world = World::at(
        "2090-01-01T00:00:00Z",
        &(everything("none") + "rate = { max = 1, per = \"3s\" }"),
        Model::Uni,
        "",
    );
    assert_status(&world.set_limit(3500), "applied");
    let (house, mut mcp) = (&world.house, world.house.mcp());
    let denied = mcp.set_limit(3400);
    assert_ruled(&denied, "denied", "clock");
    assert_has(denied, "interlock unfreeze");
    house.set_passphrase();
    house
        .terminal(&["unfreeze"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    assert_ruled(&mcp.set_limit(3400), "denied", "tools.\"*\".rate");
    std::thread::sleep(Duration::from_secs(3));
    assert_status(&mcp.set_limit(3400), "applied");
    house.verify();
}

#[test]
fn a_lock_out_follows_its_settings_and_ends_after_a_day() {
    let mut world = World::new(
        &(everything("none") + "limits.limitW.max = 5000\n[lockout]\ndenials = 2\nper = \"1m\""),
    );
    world.set_limit(6000);
    world.clock.advance(61);
    world.set_limit(6001);
    assert_status(&world.set_limit(3900), "applied");
    world.set_limit(6002);
    world.clock.advance(86_399);
    assert_ruled(&world.set_limit(3800), "needs_approval", "lockout");
    world.clock.advance(1);
    assert_status(&world.set_limit(3800), "applied");
}

#[test]
fn a_long_lapsed_change_that_a_clock_set_back_revives_is_voided_and_the_log_verifies() {
    let mut world = World::at(
        "2090-01-01T00:00:00Z",
        &everything("person"),
        Model::Uni,
        "",
    );
    assert_status(&world.set_limit(3500), "needs_approval");
    for _ in 0..64 {
        world.clock.advance(3600);
        world.call("set_led_brightness", json!({"intensity": 7}));
    }
    assert_has(world.house.run(&["freeze"]).ok(), "1 waiting change voided");
    world.house.verify();
}
