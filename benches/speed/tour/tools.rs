//! Every tool, through each front.

use interlock::base::calendar::{Clock, Span, SystemClock, Zone};

use super::{Estate, Times, fronts::Front};
use crate::support::*;

const ROUNDS: u64 = 15;

/// One round of the tools, through one front.
struct Tour<'a> {
    estate: &'a Estate,
    front: &'a mut Front,
    times: &'a mut Times,
    round: u64,
}

pub fn run(estates: &[Estate; 2]) {
    let mut subjects = estates
        .each_ref()
        .map(|estate| Front::all(&estate.home).map(|front| (front, Times::default())));
    for turn in 0..ROUNDS {
        for (estate, fronts) in estates.iter().zip(&mut subjects) {
            for ((front, times), round) in fronts.iter_mut().zip(3 * turn + 1..) {
                Tour {
                    estate,
                    front,
                    times,
                    round,
                }
                .go_round();
            }
        }
    }
    let [small, large] = subjects.map(|fronts| fronts.map(|(_, times)| times));
    for tool in &estates[0].home.mcp().tools {
        assert!(small[0].median(tool).is_some(), "{tool} is not timed");
    }
    let row = |tool: &str| {
        let [small, large] = [&small, &large]
            .map(|fronts| fronts.each_ref().map(|times| times.median(tool).unwrap()));
        let figures = small.map(|new| Seconds.show(new)).into_iter().chain(
            large
                .into_iter()
                .zip(small)
                .map(|(large, new)| beside(large, new)),
        );
        [format!("`{tool}`")].into_iter().chain(figures).collect()
    };
    let large_names = Front::NAMES.map(|name| format!("Large: {name}"));
    let headings = ["Tool"]
        .into_iter()
        .chain(Front::NAMES)
        .chain(large_names.iter().map(String::as_str));
    grid(&Vec::from_iter(headings), small[0].names().map(row));
}

impl Tour<'_> {
    /// Each write changes something in every round.
    fn go_round(&mut self) {
        self.schedules();
        self.settings();
        self.changes();
        self.reads();
        self.plans();
        self.session();
        self.api();
    }

    fn schedules(&mut self) {
        self.write(
            "add_charging_schedule",
            json!({"start": "01:00", "end": "06:00"}),
        );
        let schedule = self.call("get_charging_schedule", json!({}));
        let window = &schedule["garage"]["windows"][0];
        assert_eq!(window["start"], "01:00");
        self.write(
            "set_charging_allowed",
            json!({"allowed": self.round.is_multiple_of(2)}),
        );
        self.write("remove_charging_schedule", json!({"id": window["id"]}));
        assert!(self.estate.charger.state().connectors[0].tasks.is_empty());
    }

    fn settings(&mut self) {
        let (watts, amps) = (4000 + self.round, 16 + self.round % 2);
        self.write("set_home_power_limit", json!({"limitW": watts}));
        self.write("set_charger_current_limit", json!({"amps": amps}));
        self.estate.charger.state().clock_ahead = 600;
        self.write("set_device_time", json!({}));
        let state = self.estate.charger.state();
        assert!(
            state.limit_power == watts && state.ampacity == amps && state.clock_ahead.abs() < 5
        );
    }

    fn changes(&mut self) {
        let priority = 2 + self.round % 2;
        let preview = self.call(
            "set_solar_config",
            json!({"enabled": false, "priority": priority}),
        );
        self.write(
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"]}),
        );
        assert_eq!(self.estate.charger.state().solar_priority, priority);
        let id = self.write("set_led_brightness", json!({"intensity": 50}))["changeId"].take();
        assert_status(&self.call("get_change", json!({"changeId": id})), "applied");
        assert_eq!(
            self.call("list_changes", json!({}))["changes"][0]["changeId"],
            id
        );
        self.write("undo_change", json!({"changeId": id}));
        assert_eq!(self.estate.charger.state().leds, 100);
    }

    fn reads(&mut self) {
        let watts = self.estate.charger.state().limit_power;
        assert_eq!(
            self.call("get_status", json!({}))["garage"]["limits"]["homeLimit"],
            watts
        );
        let configuration = self.call("get_configuration", json!({})).to_string();
        assert!(
            configuration.contains(&watts.to_string()) && !configuration.contains("\"error\""),
            "{configuration}"
        );
        let sessions = self.estate.charger.state().history.len() as u64;
        assert!(
            self.call("get_charging_history", json!({}))["garage"]["total"].as_u64()
                >= Some(sessions)
        );
        assert!(self.call("get_policy", json!({}))["writes"]["set_solar_config"].is_object());
    }

    fn plans(&mut self) {
        assert!(self.call("get_charging_summary", json!({}))["total"]["cost"].is_number());
        let in_hours = |hours| Zone::UTC.time_of_day(SystemClock.now() + Span::HOUR.times(hours));
        let need = json!({"energyKWh": 7, "readyBy": in_hours(12)});
        assert_eq!(
            self.call("plan_charging", need.clone())["garage"]["deliversAll"],
            true
        );
        self.write("apply_charging_plan", need);
        self.write("charge_now", json!({"until": in_hours(4)}));
        assert!(!std::mem::take(&mut self.estate.charger.state().connectors[0].tasks).is_empty());
        // Interlock logs that outside change now, off the clock.
        self.estate.home.run(&["call", "get_charging_schedule"]);
    }

    fn session(&mut self) {
        let charger = &self.estate.charger;
        let history = charger.state().history.clone();
        charger.state().connectors[0].car.plug_in(50_000);
        for (tool, args, charges) in [
            ("stop_charging", json!({}), false),
            ("start_charging", json!({}), true),
            ("set_session_current", json!({"amps": 8}), true),
        ] {
            self.write(tool, args);
            assert_eq!(charger.state().connectors[0].car.power > 0, charges);
        }
        charger.state().connectors[0].car.unplug();
        charger.state().history = history;
        charger.state().connectors[0].car.session_milliamps = None;
    }

    fn api(&mut self) {
        assert_eq!(
            self.call("vcfa_connection_status", json!({"test": true}))["test"]["ok"],
            true
        );
        let found = self.call(
            "vcfa_search_operations",
            json!({"query": "power off a machine"}),
        );
        assert!(
            found["operations"][0]["path"]
                .as_str()
                .unwrap()
                .ends_with("power-off")
        );
        assert_eq!(
            self.call(
                "vcfa_describe_operation",
                json!({"tool": "iaas_update_machine"})
            )["method"],
            "PATCH"
        );
        let body = json!({"description": format!("round {}", self.round)});
        self.write(
            "vcfa_write",
            json!({"tool": "iaas_update_machine", "arguments": {"id": "m1", "body": body}}),
        );
        let read = self.call(
            "vcfa_read",
            json!({"tool": "iaas_get_machine", "arguments": {"id": "m1"}}),
        );
        assert_eq!(read["body"]["description"], body["description"]);
        assert_eq!(self.estate.appliance.writes().len(), 1);
    }

    fn write(&mut self, tool: &str, args: Value) -> Value {
        let result = self.call(tool, args);
        assert_status(&result, "applied");
        result
    }

    fn call(&mut self, tool: &str, args: Value) -> Value {
        let Timed { seconds, value } = self.front.call(&self.estate.home, tool, args);
        self.times.add(tool, seconds);
        value
    }
}
