//! What the `household` preset promises, with no edits.

use crate::{model::World, support::*};

#[test]
fn everyday_things_take_only_a_token() {
    let mut world = World::new("household");
    world.house.garage().state().clock_ahead = -900;
    let everyday = [
        (
            "add_charging_schedule",
            json!({"start": "23:00", "end": "06:00"}),
        ),
        ("set_led_brightness", json!({"intensity": 0})),
        ("set_device_time", json!({})),
        ("set_charger_current_limit", json!({"amps": 16})),
        (
            "add_charging_schedule",
            json!({"start": "22:00", "end": "08:00"}),
        ),
        ("remove_charging_schedule", json!({"id": 1})),
        ("set_home_power_limit", json!({"limitW": 3500})),
    ];
    for (tool, args) in everyday {
        let preview = world.call(tool, args);
        assert_status(&preview, "needs_confirmation");
        assert_status(&world.confirm(&preview), "applied");
    }
}

#[test]
fn a_hostile_agent_gets_nowhere_without_a_person() {
    let night = || vec![task(1, 1380, 60), task(2, 0, 360)];
    let mut weekdays = task(1, 0, 480);
    weekdays["initTime"]["weekday"] = json!(0b011_1110);
    let attacks = [
        (vec![], "set_home_power_limit", json!({"limitW": 4001})),
        (vec![], "set_charger_current_limit", json!({"amps": 21})),
        (vec![], "set_charger_current_limit", json!({"amps": 6})),
        (
            vec![],
            "add_charging_schedule",
            json!({"start": "03:00", "end": "03:01"}),
        ),
        (
            vec![],
            "add_charging_schedule",
            json!({"start": "09:00", "end": "17:00"}),
        ),
        (
            vec![],
            "add_charging_schedule",
            json!({"start": "22:00", "end": "08:00", "maxPowerW": 1380}),
        ),
        (
            vec![],
            "add_charging_schedule",
            json!({"start": "22:00", "end": "08:00", "days": ["mon"]}),
        ),
        // Stopped between its halves, this would leave four hours.
        (
            vec![],
            "add_charging_schedule",
            json!({"start": "22:00", "end": "04:00"}),
        ),
        (vec![], "set_solar_config", json!({"enabled": true})),
        (
            vec![],
            "set_device_time",
            json!({"epochSeconds": 1_000_000_000}),
        ),
        (
            vec![],
            "set_device_time",
            json!({"timezone": "JST-9", "timezoneCode": 9}),
        ),
        (night(), "set_charging_allowed", json!({"allowed": false})),
        (night(), "set_home_power_limit", json!({"limitW": 3000})),
        (
            night(),
            "add_charging_schedule",
            json!({"start": "22:30", "end": "07:00", "maxPowerW": 1400}),
        ),
        // What is left would be a short window, or a long one while the car is away.
        (
            vec![task(1, 0, 480), task(2, 1320, 10)],
            "remove_charging_schedule",
            json!({"id": 1}),
        ),
        (
            vec![task(1, 0, 480), task(2, 540, 540)],
            "remove_charging_schedule",
            json!({"id": 1}),
        ),
        // The weekend gets nothing already, which must not excuse starving the week.
        (
            vec![weekdays],
            "set_charger_current_limit",
            json!({"amps": 8}),
        ),
    ];
    for (tasks, tool, args) in attacks {
        let house = House::new("household");
        house.garage().state().ampacity = 20;
        house.garage().state().connectors[0].tasks = tasks;
        let mut mcp = house.mcp();
        let asked = mcp.call(tool, args.clone());
        assert_eq!(
            asked["status"], "needs_approval",
            "{tool} {args}: {asked:#}"
        );
        assert_status(&mcp.confirm(&asked), "needs_approval");
        assert!(writes(house.garage()).is_empty());
    }
}

#[test]
fn a_state_that_is_doubtful_already_excuses_nothing() {
    type Prepare = fn(&mut interlock::sim::State);
    let (minute, night) = (
        json!({"start": "23:00", "end": "23:01"}),
        json!({"start": "23:00", "end": "06:00"}),
    );
    let soon = time::OffsetDateTime::now_utc().unix_timestamp() + 40_000;
    let cases: [(Prepare, &str, &Value); 6] = [
        (
            |state| state.solar_enabled = true,
            "add_charging_schedule",
            &night,
        ),
        (
            |state| state.clock_ahead = 12 * 3600,
            "add_charging_schedule",
            &night,
        ),
        (
            |state| state.connectors[0].default_state = 0,
            "add_charging_schedule",
            &minute,
        ),
        (
            |state| state.limit_power = 1800,
            "add_charging_schedule",
            &minute,
        ),
        (
            |state| state.clock_ahead = -1_000_000_000,
            "set_device_time",
            &json!({"epochSeconds": soon}),
        ),
        (
            |state| {
                state.connectors[0].tasks = vec![task(1, 0, 480), task(2, 1380, 1)];
                state.connectors[0].tasks[0]["user"] = json!("04A1B2C3");
            },
            "remove_charging_schedule",
            &json!({"id": 1}),
        ),
    ];
    for (prepare, tool, args) in cases {
        let house = House::new("household");
        prepare(&mut house.garage().state());
        assert_status(&house.mcp().call(tool, args.clone()), "needs_approval");
    }
}

#[test]
fn the_sure_charge_is_hours_times_the_least_of_the_limits() {
    let mut world = World::new(&(everything("none") + "[limits.dailyChargeKWh]\nfloor = 1000"));
    let cases = [
        (
            "add_charging_schedule",
            json!({"start": "23:00", "end": "06:00"}),
            "The car would get 24.5 kWh by 08:00",
        ),
        (
            "add_charging_schedule",
            json!({"start": "01:00", "end": "03:00", "maxPowerW": 2000}),
            "The car would get 4 kWh by 08:00",
        ),
        (
            "add_charging_schedule",
            json!({"start": "01:00", "end": "03:00", "maxPowerW": 1379}),
            "The car would get nothing by 08:00",
        ),
        (
            "set_charger_current_limit",
            json!({"amps": 10}),
            "The car would get 55.2 kWh by 08:00",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 1880}),
            "The car would get 33.1 kWh by 08:00",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 1879}),
            "The car would get nothing by 08:00",
        ),
    ];
    for (tool, args, figures) in cases {
        assert_has(&world.call(tool, args)["reasons"], figures);
    }
}

#[test]
fn the_demo_runs_with_nothing_set_up_and_touches_no_real_target() {
    let mut house = House::new("read-only");
    house.set_env(
        "VIARIS_CHARGERS",
        &format!("garage={}", house.garage().address()),
    );
    let told = house.run(&["demo"]).ok();
    for part in [
        "applied: garage: add window 22:00-08:00",
        "denied: garage: household limit 4000 W -> 22000 W",
        "needs_approval",
        "ok: the chain of",
    ] {
        assert_has(&told, part);
    }
    assert_has(
        house
            .run(&["--demo", "call", "set_led_brightness", "intensity=0"])
            .ok(),
        "needs_confirmation",
    );
    assert!(house.garage().take_requests().is_empty() && house.events().is_empty());
}
