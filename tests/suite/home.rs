//! A household on a clock that tests move, with the policies that `init` writes for it.

use interlock::{
    app::{Client, wiring::HOUSEHOLD},
    base::calendar::Deadline,
    model::ChangeId,
    sim::Model,
};

use crate::{model::World, support::*};

pub const TARIFF: &str = "[[tariffs]]\ncalendar = \"es-2.0td\"\ntimezone = \"UTC\"\nprices = { P1 = 0.24, P2 = 0.16, P3 = 0.09 }";
pub const ROUTINE: &str = "[house]\nnight = \"20:00-07:30\"\n";

/// What `init` writes with no prices, for 5750 W and 15 kWh. It takes approvals in the client too.
pub fn fixed_hours() -> String {
    let fitted = HOUSEHOLD
        .text
        .replace("15000", "5750")
        .replace("floor = 20", "floor = 15");
    fitted.replacen(
        "[[examples]]",
        "[approval]\nvia = [\"client\"]\n[[examples]]",
        1,
    )
}

/// What `init` writes where there are prices.
pub fn cost_limit() -> String {
    let limit = "[limits.extraCost]\nceiling = 0.50\nbeyond = \"person\"\n[approval]";
    fixed_hours()
        .replace("limits.window", "# limits.window")
        .replace("[approval]", limit)
}

/// A charger at 5750 W with a window of 02:00-05:00, at a time in March 2027. The 1st is a Monday.
pub fn home(time: &str, policy: &str, config: &str) -> World {
    let time = format!("2027-03-{}:00Z", time.replace(' ', "T"));
    let world = World::at(&time, policy, Model::Uni, &format!("{ROUTINE}{config}"));
    let mut state = world.house.garage().state();
    (state.limit_power, state.house_power) = (5750, 500);
    state.connectors[0].tasks = vec![task(1, 120, 180)];
    drop(state);
    world
}

impl World {
    /// Makes a change that a person approves, whether or not the policy would have asked one.
    pub fn approved(&mut self, tool: &str, args: Value) -> Value {
        let usual = self.house.read("policy.toml");
        let rules = usual.split("[approval]").next().unwrap();
        let rules = rules.split("[[examples]]").next().unwrap();
        let asks = "[tools.\"**\"]\nconfirm = \"person\"\n[approval]\nvia = [\"client\"]";
        self.house.set_policy(&format!("{rules}\n{asks}"));
        let asked = self.call(tool, args);
        let result = self.say_yes(&asked);
        self.house.set_policy(&usual);
        result
    }

    /// Says yes in the client, which the policy must allow, if the change waits for a person.
    pub fn say_yes(&self, asked: &Value) -> Value {
        if asked["status"] != "needs_approval" {
            return asked.clone();
        }
        let (client, id) = (
            Client::claiming("model"),
            ChangeId(asked["changeId"].as_i64().unwrap()),
        );
        let proof = self.app.question(&client, id).unwrap().proof;
        json!(
            self.app
                .answer(&client, id, &proof, true, Deadline::for_call())
        )
    }

    pub fn add(&mut self, start: &str, end: &str) -> Value {
        self.change("add_charging_schedule", json!({"start": start, "end": end}))
    }

    pub fn remove(&mut self, id: u32) -> Value {
        self.change("remove_charging_schedule", json!({"id": id}))
    }

    pub fn plan(&mut self, kwh: u32, by: &str) -> Value {
        self.change(
            "apply_charging_plan",
            json!({"energyKWh": kwh, "readyBy": by}),
        )
    }

    pub fn wait_minutes(&self, minutes: i64) {
        self.clock.advance(minutes * 60);
        drop(self.house.garage().state());
    }

    pub fn plug_in(&self, kwh: u64) {
        self.house.garage().state().connectors[0]
            .car
            .plug_in(kwh * 1000);
    }

    pub fn is_full(&self) -> bool {
        self.house.garage().state().connectors[0].car.state_code() == 8
    }

    /// Imports prices for whole days from 1 March on. `price` is given the day and the hour.
    pub fn import(&self, days: std::ops::RangeInclusive<u32>, price: impl Fn(u32, u32) -> f64) {
        let hours = days.flat_map(|day| (0..24).map(move |hour| (day, hour)));
        let rows: String = hours
            .map(|(day, hour)| format!("2027-03-{day:02}T{hour:02}:00:00Z,{}\n", price(day, hour)))
            .collect();
        let file = self
            .house
            .write("prices.csv", &format!("start,price (EUR/kWh)\n{rows}"));
        self.house.run(&["tariff", "import", &file]).ok();
    }
}

#[track_caller]
pub fn assert_quiet(result: &Value) {
    assert_eq!(
        json!([result["status"], result["warnings"]]),
        json!(["applied", []]),
        "{result:#}"
    );
}
