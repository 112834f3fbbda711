//! What a person approved or set elsewhere is not taken back by the agent alone.

use crate::{
    home::{TARIFF, assert_quiet, cost_limit, fixed_hours, home},
    model::World,
    support::*,
    tampering::reword,
};

#[track_caller]
fn assert_held(result: &Value) {
    assert_ruled(result, "needs_approval", "people");
}

/// The rates for adding and removing windows are used up.
fn asks_for_windows() -> String {
    fixed_hours().replacen("max = 12", "max = 0", 2)
}

fn undo(world: &mut World, change: &Value) -> Value {
    world.change("undo_change", json!({"changeId": change["changeId"]}))
}

#[test]
fn an_approved_charge_now_runs_to_its_end() {
    let mut world = home("01 18:00", &fixed_hours(), TARIFF);
    let asked = world.call("charge_now", json!({"until": "21:00"}));
    let approved = world.say_yes(&asked);
    assert_status(&approved, "applied");
    world.plug_in(15);
    assert_held(&undo(&mut world, &approved));
    assert_held(&world.remove(2));
    assert_held(&world.set_limit(5000));
    assert_status(&world.plan(15, "07:30"), "applied");
    world.wait_minutes(180);
    assert!(world.is_full());
    assert_has(
        &world.add("05:00", "06:00")["summary"],
        "remove window 2 (18:00-21:00 on 1 Mar)",
    );
    world.house.verify();
}

#[test]
fn an_approval_that_the_first_release_logged_stands_too() {
    let mut world = home("01 18:00", &fixed_hours(), TARIFF);
    let approved = world.approved("charge_now", json!({"until": "21:00"}));
    let serial = world.house.garage().state().serial.clone();
    let held = format!(r#""holds":"{serial}""#);
    reword(&world.house, &held, r#""holds":"garage""#);
    world.restart();
    assert_held(&undo(&mut world, &approved));
}

#[test]
fn a_plan_for_a_trip_stands_until_the_car_leaves() {
    let mut world = home("01 19:00", &cost_limit(), TARIFF);
    world.house.garage().state().connectors[0].tasks.clear();
    let trip = world.approved(
        "apply_charging_plan",
        json!({"energyKWh": 45, "readyBy": "07:30"}),
    );
    assert_status(&trip, "applied");
    let replanned = world.plan(15, "07:30");
    assert_held(&replanned);
    assert_has(
        &replanned["reasons"],
        "A person asked for 45 kWh, and this would take that back. That needs a person until 07:30 tomorrow.",
    );
    assert_held(&world.change("set_charger_current_limit", json!({"amps": 16})));
    assert_lacks(&world.plan(46, "07:30")["reasons"], "people");
    world.wait_minutes(13 * 60);
    assert_status(&world.plan(15, "07:30"), "applied");
}

#[test]
fn a_setting_that_a_person_moved_stays_for_a_day_and_the_agent_is_told() {
    let mut world = home("01 12:00", &fixed_hours(), "");
    world.house.garage().state().connectors[0].tasks.clear();
    world.call("get_configuration", json!({}));
    assert_quiet(&world.set_limit(4750));
    world.house.garage().state().limit_power = 5500;
    world.house.garage().state().leds = 50;
    world.wait_minutes(1);
    assert_held(&world.set_limit(5400));
    assert_held(&world.change("set_charger_current_limit", json!({"amps": 20})));
    assert_held(&world.change("set_led_brightness", json!({"intensity": 100})));
    assert_quiet(&world.change("set_led_brightness", json!({"intensity": 0})));
    let news = "garage: the household limit went from 4750 W to 5500 W, and not through Interlock.";
    assert_has(
        &world.call("get_status", json!({}))["garage"]["outsideChanges"],
        news,
    );
    assert_has(
        &world.call("list_changes", json!({}))["outsideChanges"],
        news,
    );
    world.house.set_policy(&fixed_hours().replace(
        "[approval]",
        "[reads]\ndeny = [\"get_configuration\"]\n[approval]",
    ));
    assert_lacks(world.call("get_charging_schedule", json!({})), "5500");
    world.house.set_policy(&fixed_hours());
    world.wait_minutes(24 * 60);
    assert_lacks(world.call("get_status", json!({})), "outsideChanges");
    assert_quiet(&world.set_limit(5400));
}

#[test]
fn windows_that_a_person_added_or_removed_stay_so_for_a_day() {
    let edited = |tasks: Vec<Value>| {
        let mut world = home(
            "01 12:00",
            &cost_limit(),
            "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.2",
        );
        world.call("get_charging_schedule", json!({}));
        world.house.garage().state().connectors[0].tasks = tasks;
        world.wait_minutes(1);
        world
    };
    let mut added = edited(vec![task(1, 120, 180), task(2, 1320, 120)]);
    assert_held(&added.remove(2));
    let capped = json!({"start": "22:00", "end": "23:00", "maxPowerW": 1400});
    assert_held(&added.change("add_charging_schedule", capped));
    assert_quiet(&added.add("05:00", "06:00"));

    let mut moved = edited(vec![task(1, 1200, 180)]);
    assert_held(&moved.add("04:00", "06:00"));
    let planned = moved.plan(40, "07:30");
    assert_status(&planned, "applied");
    assert_has(
        &planned["summary"],
        "add window 05:00-06:45 every day; add window 20:00-02:00",
    );
    moved.wait_minutes(24 * 60);
    assert_quiet(&moved.add("04:00", "06:00"));

    assert_held(&edited(vec![]).add("22:00", "08:00"));
}

#[test]
fn an_approval_outlasts_the_passing_of_time() {
    let mut world = home("02 01:00", &fixed_hours(), "");
    let asked = world.call("set_home_power_limit", json!({"limitW": 3000}));
    world.wait_minutes(59);
    assert_status(&world.say_yes(&asked), "applied");

    let mut world = home("01 20:00", &fixed_hours(), "");
    world.house.garage().state().connectors[0].tasks.clear();
    world.wait_minutes(170);
    let lower = world.call("set_home_power_limit", json!({"limitW": 2000}));
    world.wait_minutes(59);
    assert_status(&world.say_yes(&lower), "applied");

    // The car charges freely while the plan waits, and another plan has become the cheapest.
    let mut world = home("01 21:50", &fixed_hours(), "");
    world.house.garage().state().connectors[0].tasks.clear();
    let plan = world.call(
        "apply_charging_plan",
        json!({"energyKWh": 8, "readyBy": "07:30"}),
    );
    world.wait_minutes(40);
    let approved = world.say_yes(&plan);
    assert_eq!(
        json!([approved["status"], approved["summary"]]),
        json!(["applied", plan["summary"]])
    );
    world.house.verify();
}

#[test]
fn an_approval_is_void_once_its_figures_are_materially_worse() {
    let mut world = home("01 21:50", &fixed_hours(), "");
    world.house.garage().state().connectors[0].tasks.clear();
    world.import(1..=2, |_, hour| if hour < 22 { 0.2 } else { 0.1 });
    world.approved(
        "apply_charging_plan",
        json!({"energyKWh": 10, "readyBy": "07:30"}),
    );
    world.import(
        1..=2,
        |_, hour| if (2..5).contains(&hour) { 0.1 } else { 0.2 },
    );
    let later = world.plan(15, "07:30");
    let back = undo(&mut world, &later);
    assert_has(
        &back["reasons"],
        "The car would get 10.5 kWh by 07:30 tomorrow",
    );
    world.wait_minutes(59);
    let late = world.say_yes(&back);
    assert_ruled(&late, "denied", "worse");
    assert_has(
        &late["reasons"],
        "The car would get 6.2 kWh by 07:30 tomorrow",
    );
    world.house.verify();

    let mut world = home("01 12:00", &cost_limit(), "");
    world.import(1..=2, |_, hour| if hour < 8 { 0.1 } else { 0.15 });
    let now = world.call("charge_now", json!({"until": "16:00"}));
    world.import(1..=2, |_, hour| if hour < 8 { 0.1 } else { 0.3 });
    assert_ruled(&world.say_yes(&now), "denied", "worse");

    let mut world = home("01 22:10", &asks_for_windows(), "");
    let plan = world.call(
        "apply_charging_plan",
        json!({"energyKWh": 15, "readyBy": "01:30"}),
    );
    world.wait_minutes(55);
    assert_has(
        &world.say_yes(&plan)["reasons"],
        "the car missed 4.3 kWh of the plan",
    );
}

#[test]
fn a_persons_choice_is_not_taken_back_by_a_side_door() {
    let flat = "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.2";
    let mut world = home("01 12:00", &cost_limit(), flat);
    world.call("get_configuration", json!({}));
    world.house.garage().state().connectors[0].tasks = vec![task(1, 0, 450)];
    world.wait_minutes(1);
    assert_quiet(&world.set_limit(5000));
    assert_held(&world.change("set_charger_current_limit", json!({"amps": 16})));

    let mut world = home("01 12:00", &cost_limit(), flat);
    world.house.garage().state().connectors[0].tasks.clear();
    for watts in [4500, 5750, 5500] {
        world.house.garage().state().limit_power = watts;
        world.wait_minutes(1);
        world.call("get_configuration", json!({}));
    }
    assert_held(&world.set_limit(4500));

    // The trip is on Thursday, and its windows may not move to hours in which the car is away.
    let mut world = home("01 20:00", &cost_limit(), flat);
    let trip = json!({"energyKWh": 35, "readyBy": "2027-03-04T07:30"});
    assert_status(&world.approved("apply_charging_plan", trip), "applied");
    world.wait_minutes(36 * 60);
    assert_held(&world.plan(15, "07:30"));
    assert_quiet(&world.add("10:00", "19:00"));
    assert_held(&world.remove(2));
}

#[test]
fn a_reason_gives_no_figure_from_a_read_that_the_policy_hides() {
    let mut world = home("01 20:00", &fixed_hours(), "");
    world.house.garage().state().connectors[0]
        .tasks
        .push(task(2, 1200, 60));
    world.call("get_configuration", json!({}));
    world.plug_in(60);
    world.wait_minutes(120);
    world.house.garage().state().limit_power = 8123;
    let hides = "[reads]\ndeny = [\"get_configuration\", \"get_charging_history\"]\n[approval]";
    world
        .house
        .set_policy(&fixed_hours().replace("[approval]", hides));
    let denied = world.add("23:00", "24:00");
    assert_status(&denied, "denied");
    let held = world.change("set_charger_current_limit", json!({"amps": 16}));
    assert_held(&held);
    assert_lacks(json!([denied["reasons"], held["reasons"]]), "8123");
    assert_has(
        &world.remove(1)["reasons"],
        "The car would get less by 07:30 tomorrow",
    );
}
