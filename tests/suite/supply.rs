//! No change overloads the supply, or leaves too little of it for the car.

use interlock::sim::Model;

use crate::{
    home::{assert_quiet, fixed_hours, home},
    model::World,
    support::*,
};

fn above_the_contract(policy: &str) -> World {
    let world = home("01 12:00", policy, "");
    let mut state = world.house.garage().state();
    state.limit_power = 8000;
    state.connectors[0].tasks = vec![task(1, 0, 300)];
    state.connectors[0].tasks[0]["initTime"]["timeList"][0]["maxPower"] = json!(3500);
    drop(state);
    world
}

#[test]
fn above_the_contract_nothing_lets_the_car_draw_more() {
    let limit = "tools.set_home_power_limit.limits.limitW.max";
    let mut world = above_the_contract(&fixed_hours());
    let removed = world.remove(1);
    assert_ruled(&removed, "denied", limit);
    assert_has(
        &removed["reasons"],
        "the household limit stands at 8000 W, above the 5750 W",
    );
    assert_ruled(&world.add("01:00", "02:00"), "denied", limit);
    assert_ruled(
        &world.call("charge_now", json!({"until": "13:00"})),
        "denied",
        limit,
    );
    let planned = world.plan(22, "07:30");
    assert_quiet(&planned);
    assert_has(&planned["summary"], "at up to 3500 W");

    let mut world = above_the_contract(&fixed_hours().replace("max = 32", "max = 16"));
    world.house.garage().state().limit_power = 5750;
    assert_ruled(
        &world.add("05:00", "06:00"),
        "denied",
        "tools.set_charger_current_limit.limits.amps.max",
    );
    for amps in [25, 16] {
        assert_quiet(&world.change("set_charger_current_limit", json!({"amps": amps})));
    }
    assert_quiet(&world.add("05:00", "06:00"));
}

#[test]
fn above_the_circuits_rating_a_low_household_limit_is_no_reason_to_drop_a_cap() {
    // These keep the car under 20 A only until someone raises them in the app.
    for (watts, cap) in [(4580, "at up to 3500 W"), (3500, "at up to 3000 W")] {
        let mut world = above_the_contract(&fixed_hours().replace("max = 32", "max = 20"));
        world.house.garage().state().limit_power = watts;
        let limit = "tools.set_charger_current_limit.limits.amps.max";
        assert_ruled(&world.add("05:00", "06:00"), "denied", limit);
        assert_ruled(&world.add("01:00", "02:00"), "denied", limit);
        let planned = world.plan(22, "07:30");
        assert_quiet(&planned);
        assert_has(&planned["summary"], cap);
    }
}

#[test]
fn above_the_contract_a_low_current_is_no_reason_to_drop_a_cap() {
    let mut world = above_the_contract(&fixed_hours());
    world.house.garage().state().ampacity = 15;
    let limit = "tools.set_home_power_limit.limits.limitW.max";
    assert_ruled(&world.add("05:00", "06:00"), "denied", limit);
    let planned = world.plan(22, "07:30");
    assert_quiet(&planned);
    assert_has(&planned["summary"], "at up to 3450 W");
}

#[test]
fn the_way_down_to_the_contract_is_an_everyday_change_and_spends_no_budget() {
    let mut world = above_the_contract(&fixed_hours());
    assert_status(&world.set_limit(8001), "denied");
    assert_ruled(
        &world.set_limit(4700),
        "needs_approval",
        "tools.set_home_power_limit.limits.limitW.max_decrease",
    );
    for watts in [7900, 5750, 4750, 4000] {
        assert_quiet(&world.set_limit(watts));
    }
    world.house.verify();
}

#[test]
fn chargers_that_together_pass_the_contract_get_new_hours_only_from_a_person() {
    let house = House::with(
        &fixed_hours(),
        &[("garage", Model::Uni), ("drive", Model::Uni)],
    );
    house.garage().state().connectors[0].tasks = vec![task(1, 0, 360)];
    let window = json!({"charger": "garage", "start": "22:00", "end": "23:00"});
    assert_ruled(
        &house.mcp().call("add_charging_schedule", window.clone()),
        "needs_approval",
        "supply",
    );
    house.set_policy("household");
    assert_status(
        &house.mcp().call("add_charging_schedule", window),
        "needs_confirmation",
    );
}

#[test]
fn the_limit_cannot_be_ratcheted_down_to_where_an_appliance_stops_the_car() {
    let mut world = home("01 12:00", &fixed_hours(), "allowance_w = 700");
    world.house.garage().state().connectors[0].tasks.clear();
    for watts in [4750, 3750, 3080] {
        assert_quiet(&world.set_limit(watts));
        world.wait_minutes(24 * 60);
    }
    assert_ruled(&world.set_limit(3079), "needs_approval", "spare");
}

fn capped(id: u32, start: u32, minutes: u32) -> Value {
    let mut task = task(id, start, minutes);
    task["initTime"]["timeList"][0]["maxPower"] = json!(3500);
    task
}

#[test]
fn a_cap_that_overlaps_an_open_window_may_be_what_holds_the_car_down() {
    let mut world = above_the_contract(&fixed_hours());
    world.house.garage().state().connectors[0]
        .tasks
        .push(task(2, 0, 300));
    assert_status(&world.remove(1), "denied");
}

#[test]
fn two_connectors_are_judged_for_what_they_draw_and_get_together() {
    let open = |limit, tasks: [Value; 2]| {
        let world = World::at(
            "2027-03-01T12:00:00Z",
            &fixed_hours(),
            Model::TwoConnectors,
            "",
        );
        let mut state = world.house.garage().state();
        state.limit_power = limit;
        (state.connectors.iter_mut().zip(tasks)).for_each(|(each, task)| each.tasks = vec![task]);
        drop(state);
        world
    };
    let window = |cap: Option<u32>| json!({"element": "mennekes1", "start": "03:00", "end": "06:00", "maxPowerW": cap});
    let above = open(9000, [capped(1, 0, 180), capped(1, 180, 180)])
        .call("add_charging_schedule", window(Some(3500)));
    assert_ruled(&above, "denied", "limits.siteTotalW.max");
    let shared = open(5750, [task(1, 0, 180), task(1, 180, 180)])
        .call("add_charging_schedule", window(None));
    assert_has(&shared["reasons"], "The car would get 7.8 kWh");
}

#[test]
fn only_a_value_that_is_safer_when_lower_may_step_down_past_its_maximum() {
    let mut world =
        World::new(&(everything("none") + "limits.priority = { max = 1, optional = true }"));
    world.house.garage().state().solar_priority = 3;
    assert_status(
        &world.call("set_solar_config", json!({"enabled": false, "priority": 2})),
        "denied",
    );
}
