//! Every charger tool, through stdio and through `interlock call`.

use interlock::{
    calendar::{Clock, Span, SystemClock, Zone},
    sim::Simulator,
};

use crate::support::*;

const STEPS: usize = 21;

/// One charger, driven through one interface.
struct Tour {
    charger: Simulator,
    home: Home,
    /// `None` for the command line.
    mcp: Option<Mcp>,
    round: u64,
    steps: Vec<(&'static str, f64)>,
}

pub fn run() {
    let mut tours = [true, false].map(Tour::new);
    let [stdio, command_line] = side_by_side(21, &mut tours, Tour::go_round);
    let names: Vec<&str> = tours[0].steps.iter().map(|(tool, _)| *tool).collect();
    let rows = names
        .iter()
        .enumerate()
        .map(|(step, tool)| Row::new(format!("`{tool}`"), Seconds, command_line[step]).beside("stdio", stdio[step]));
    table("`interlock call`", rows);
    let listed = &tours[0].mcp.as_ref().unwrap().tools;
    let others: Vec<_> = listed.iter().filter(|tool| !names.contains(&tool.as_str())).collect();
    if !others.is_empty() {
        eprintln!("(tools that are not in this table: {others:?})\n");
    }
}

impl Tour {
    fn new(is_stdio: bool) -> Self {
        let charger = simulator();
        charger.state().live_a_month();
        charger.state().connectors[0].car.unplug();
        let home = Home::with(&charger, &(everything("none") + "[tools.set_solar_config]\nconfirm = \"token\"\n"));
        home.configure("[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.25\n");
        Self { mcp: is_stdio.then(|| home.mcp()), charger, home, round: 0, steps: Vec::new() }
    }

    /// Each write changes something in every round.
    fn go_round(&mut self) -> [f64; STEPS] {
        self.steps.clear();
        self.round += 1;
        self.schedules();
        self.settings();
        self.changes();
        self.reads();
        self.plans();
        Vec::from_iter(self.steps.iter().map(|(_, seconds)| *seconds)).try_into().unwrap()
    }

    fn schedules(&mut self) {
        self.write("add_charging_schedule", json!({"start": "01:00", "end": "06:00"}));
        let schedule = self.call("get_charging_schedule", json!({}));
        let window = &schedule["garage"]["windows"][0];
        assert_eq!(window["start"], "01:00");
        self.write("set_charging_allowed", json!({"allowed": self.round.is_multiple_of(2)}));
        self.write("remove_charging_schedule", json!({"id": window["id"]}));
        assert!(self.charger.state().connectors[0].tasks.is_empty());
    }

    fn settings(&mut self) {
        let (watts, amps) = (4000 + self.round, 16 + self.round % 2);
        self.write("set_home_power_limit", json!({"limitW": watts}));
        self.write("set_charger_current_limit", json!({"amps": amps}));
        self.charger.state().clock_ahead = 600;
        self.write("set_device_time", json!({}));
        let state = self.charger.state();
        assert!(state.limit_power == watts && state.ampacity == amps && state.clock_ahead.abs() < 5);
    }

    fn changes(&mut self) {
        let priority = 2 + self.round % 2;
        let preview = self.call("set_solar_config", json!({"enabled": false, "priority": priority}));
        self.write("confirm_change", json!({"token": preview["token"], "summary": preview["summary"]}));
        assert_eq!(self.charger.state().solar_priority, priority);
        let id = self.write("set_led_brightness", json!({"intensity": 50}))["changeId"].take();
        assert_status(&self.call("get_change", json!({"changeId": id})), "applied");
        assert_eq!(self.call("list_changes", json!({}))["changes"][0]["changeId"], id);
        self.write("undo_change", json!({"changeId": id}));
        assert_eq!(self.charger.state().leds, 100);
    }

    fn reads(&mut self) {
        let watts = self.charger.state().limit_power;
        assert_eq!(self.call("get_status", json!({}))["garage"]["limits"]["homeLimit"], watts);
        let configuration = self.call("get_configuration", json!({})).to_string();
        assert!(configuration.contains(&watts.to_string()) && !configuration.contains("\"error\""), "{configuration}");
        let sessions = self.charger.state().history.len();
        assert_eq!(self.call("get_charging_history", json!({}))["garage"]["total"], sessions);
        assert!(self.call("get_policy", json!({}))["writes"]["set_solar_config"].is_object());
    }

    fn plans(&mut self) {
        assert!(self.call("get_charging_summary", json!({}))["total"]["cost"].is_number());
        let in_hours = |hours| Zone::UTC.time_of_day(SystemClock.now() + Span::HOUR.times(hours));
        let need = json!({"energyKWh": 7, "readyBy": in_hours(12)});
        assert_eq!(self.call("plan_charging", need.clone())["garage"]["deliversAll"], true);
        self.write("apply_charging_plan", need);
        self.write("charge_now", json!({"until": in_hours(4)}));
        assert!(!std::mem::take(&mut self.charger.state().connectors[0].tasks).is_empty());
        // Interlock logs that outside change now, off the clock.
        self.home.run(&["call", "get_charging_schedule"]);
    }

    fn write(&mut self, tool: &'static str, args: Value) -> Value {
        let result = self.call(tool, args);
        assert_status(&result, "applied");
        result
    }

    fn call(&mut self, tool: &'static str, args: Value) -> Value {
        let Timed { seconds, value } = match &mut self.mcp {
            Some(mcp) => mcp.call(tool, args),
            None => {
                let pairs = args.as_object().unwrap().iter().map(|(name, value)| match value {
                    Value::String(text) => format!("{name}={text}"),
                    other => format!("{name}={other}"),
                });
                run_to_end(self.home.command(&["call", tool]).args(pairs)).map(|out| out.parse().unwrap())
            }
        };
        self.steps.push((tool, seconds));
        value
    }
}
