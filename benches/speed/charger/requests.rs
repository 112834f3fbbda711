//! The requests that each tool makes of a charger, beside the fewest with which the job can be done.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use interlock::{
    base::calendar::{Clock, Span, SystemClock, Zone},
    sim::Simulator,
};

use crate::support::*;

/// The floor of a write is a read, the write and a re-read. Each further task needs a write and a re-read of its own.
const ONE_WRITE: usize = 3;
const TWO_WRITES: usize = 5;
/// A command over MQTT is no request, which leaves a read and a re-read.
const ONE_COMMAND: usize = 2;

pub fn run() {
    let in_hours = |hours| Zone::UTC.time_of_day(SystemClock.now() + Span::HOUR.times(hours));
    let plan = json!({"energyKWh": 0.5, "readyBy": in_hours(12)});
    let calls = [
        ("get_status", "", json!({}), 2),
        ("get_configuration", "", json!({}), 10),
        ("get_charging_schedule", "", json!({}), 1),
        ("get_charging_history", "", json!({}), 1),
        ("get_charging_summary", "", json!({}), 1),
        ("plan_charging", "", plan.clone(), 2),
        ("get_policy", "", json!({}), 0),
        ("list_changes", "", json!({}), 0),
        ("get_change", "", json!({"changeId": 1}), 0),
        (
            "set_home_power_limit",
            "",
            json!({"limitW": 3500}),
            ONE_WRITE,
        ),
        (
            "set_charger_current_limit",
            "",
            json!({"amps": 16}),
            ONE_WRITE,
        ),
        ("set_solar_config", "", json!({"enabled": true}), ONE_WRITE),
        ("set_led_brightness", "", json!({"intensity": 0}), ONE_WRITE),
        ("set_device_time", "", json!({}), ONE_WRITE),
        (
            "set_charging_allowed",
            "",
            json!({"allowed": false}),
            ONE_WRITE,
        ),
        (
            "add_charging_schedule",
            "",
            json!({"start": "12:00", "end": "14:00"}),
            ONE_WRITE,
        ),
        (
            "add_charging_schedule",
            ", a night",
            json!({"start": "22:00", "end": "07:00"}),
            TWO_WRITES,
        ),
        ("remove_charging_schedule", "", json!({"id": 1}), ONE_WRITE),
        ("apply_charging_plan", ", one window", plan, ONE_WRITE),
        ("charge_now", "", json!({"until": "24:00"}), ONE_WRITE),
        (
            "undo_change",
            ", of a limit",
            json!({"changeId": 1}),
            ONE_WRITE,
        ),
        ("start_charging", "", json!({}), ONE_COMMAND),
        ("stop_charging", "", json!({}), ONE_COMMAND),
        ("set_session_current", "", json!({"amps": 8}), ONE_COMMAND),
    ];
    let unit = Unit::new();
    for tool in unit
        .home
        .mcp()
        .tools
        .iter()
        .filter(|tool| *tool != "confirm_change")
    {
        assert!(
            calls.iter().any(|(counted, ..)| counted == tool),
            "{tool} is not counted"
        );
    }
    let rows = calls.map(|(tool, variant, args, floor)| {
        let [cold, warm] = [false, true].map(|is_warm| Unit::new().count(tool, &args, is_warm));
        let times = if floor == 0 {
            String::new()
        } else {
            format!("{:.1}x", warm as f64 / floor as f64)
        };
        vec![
            format!("`{tool}`{variant}"),
            cold.to_string(),
            warm.to_string(),
            floor.to_string(),
            times,
        ]
    });
    grid(
        &["Requests", "Cold", "Warm", "Floor", "Warm over floor"],
        rows,
    );
    at_a_real_pace();
}

/// A charger with a window and a car, and a home in which one change has been made.
struct Unit {
    charger: Simulator,
    home: Home,
    _broker: Running,
}

impl Unit {
    fn new() -> Self {
        let charger = simulator();
        let home = Home::with(&charger, &everything("token"));
        let broker = home.start_broker(&charger);
        let times = json!({"day": 1 << 30, "month": 1 << 1, "weekday": 0, "timeList": [{"hourMin": 60, "duration": 300}]});
        charger.state().connectors[0]
            .tasks
            .push(json!({"id": 1, "active": 1, "initTime": times}));
        charger.state().connectors[0].car.plug_in(50_000);
        charger.state().clock_ahead = 30;
        let mut mcp = home.mcp();
        both_steps(
            |tool, args| mcp.call(tool, args).value,
            "set_home_power_limit",
            json!({"limitW": 3900}),
        );
        Self {
            charger,
            home,
            _broker: broker,
        }
    }

    fn count(self, tool: &str, args: &Value, is_warm: bool) -> usize {
        self.charger.state().connectors[0].car.commanded = Some(tool != "start_charging");
        let mut mcp = self.home.mcp();
        if is_warm {
            mcp.call("get_configuration", json!({}));
            mcp.call("get_status", json!({}));
        }
        // The broker is then quicker than the charger, as a real one is.
        self.charger.set_latency(Duration::from_millis(10));
        self.charger.take_requests();
        both_steps(|tool, args| mcp.call(tool, args).value, tool, args.clone());
        self.charger.take_requests().len()
    }
}

fn both_steps(mut call: impl FnMut(&str, Value) -> Value, tool: &str, args: Value) {
    let result = call(tool, args);
    if result["status"] == "needs_confirmation" {
        let confirmation = json!({"token": result["token"], "summary": result["summary"]});
        assert_status(&call("confirm_change", confirmation), "applied");
    } else {
        assert!(
            tool.contains("get_") || tool.contains("list_") || tool == "plan_charging",
            "{result:#}"
        );
        assert!(!result.to_string().contains("\"error\""), "{result:#}");
    }
}

/// Lowers the household limit through the service, whose poller is running.
fn at_a_real_pace() {
    let rows = [
        ("Beside the poller", 0),
        ("Beside the poller and two readers that never pause", 2),
    ]
    .map(|(label, readers)| {
        let Unit {
            charger,
            home,
            _broker,
        } = Unit::new();
        let (token, address) = (home.add_client("bench", "policy.toml"), free_address());
        charger.set_latency(REAL_LATENCY);
        let _service = Running::listening(
            &mut home.command(&["serve", "--http", &address.to_string()]),
            address,
        );
        let is_done = AtomicBool::new(false);
        let (seconds, requests) = std::thread::scope(|scope| {
            for _ in 0..readers {
                scope.spawn(|| {
                    let mut reader = HttpMcp::connect(address, &token);
                    while !is_done.load(Ordering::Relaxed) {
                        reader
                            .call("get_status", json!({}))
                            .checked(|status| status["garage"]["power"].is_object());
                    }
                });
            }
            let mut writer = HttpMcp::connect(address, &token);
            charger.take_requests();
            let lower = || {
                both_steps(
                    |tool, args| writer.call(tool, args).value,
                    "set_home_power_limit",
                    json!({"limitW": 3500}),
                )
            };
            let seconds = timed(lower).seconds;
            is_done.store(true, Ordering::Relaxed);
            (seconds, charger.take_requests().len())
        });
        vec![label.into(), Seconds.show(seconds), requests.to_string()]
    });
    grid(
        &[
            "Lowering the limit, cold, at 650 ms a request",
            "Time",
            "Requests, of all callers",
        ],
        rows,
    );
}
