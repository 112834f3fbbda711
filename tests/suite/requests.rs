//! A charger takes about 0.65 s for each request, so their number is what the owner feels.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use interlock::sim::Model;

use crate::{model::World, support::*};

fn asked(house: &House) -> Vec<String> {
    house
        .garage()
        .take_requests()
        .into_iter()
        .map(|request| format!("{} {}", request.method, request.path))
        .collect()
}

fn house_with_a_window() -> House {
    let house = House::new(&everything("token"));
    house.garage().state().connectors[0]
        .tasks
        .push(task(1, 0, 480));
    house.garage().state().clock_ahead = 600;
    house
}

#[test]
fn a_preview_and_its_confirmation_cost_at_most_twelve_requests_cold_and_seven_warm() {
    let changes = [
        ("set_home_power_limit", json!({"limitW": 3500}), 0),
        ("set_charger_current_limit", json!({"amps": 16}), 0),
        ("set_solar_config", json!({"enabled": true}), 0),
        ("set_led_brightness", json!({"intensity": 0}), 0),
        ("set_charging_allowed", json!({"allowed": false}), 0),
        ("set_device_time", json!({}), 0),
        (
            "add_charging_schedule",
            json!({"start": "12:00", "end": "14:00"}),
            0,
        ),
        (
            "add_charging_schedule",
            json!({"start": "22:00", "end": "07:00"}),
            2,
        ),
        ("remove_charging_schedule", json!({"id": 1}), 0),
    ];
    for (tool, args, for_a_second_task) in changes {
        for (is_warm, most) in [(false, 12), (true, 7)] {
            let house = house_with_a_window();
            let mut mcp = house.mcp();
            if is_warm {
                mcp.call("get_configuration", json!({}));
                asked(&house);
            }
            assert_status(&mcp.change(tool, args.clone()), "applied");
            let asked = asked(&house);
            assert!(
                asked.len() <= most + for_a_second_task,
                "{tool}: {asked:#?}"
            );
        }
    }
}

#[test]
fn the_confirmation_reads_afresh_what_its_verdict_depends_on_and_nothing_else() {
    let house = house_with_a_window();
    let mut mcp = house.mcp();
    let first = mcp.set_limit(3900);
    let expected = [
        "GET /device",
        "GET /modules/solar?level=cfg",
        "GET /modules/scheduler/elements?level=cfg",
        "GET /elements?level=cfg",
        "GET /device/localtime",
        "PUT /modules/modulator",
        "GET /modules/modulator?level=cfg",
    ];
    asked(&house);
    assert_has(
        &mcp.change("undo_change", json!({"changeId": first["changeId"]}))["summary"],
        "3900 W -> 4000 W",
    );
    assert_eq!(asked(&house), expected);

    // With no window, nothing depends on the clock.
    let house = House::new("household");
    assert_status(&house.mcp().set_limit(3900), "applied");
    assert_lacks(asked(&house).concat(), "localtime");
}

#[test]
fn only_a_token_is_ever_given_from_memory() {
    let moved_to = |limit, args: Value| {
        let house = House::new(
            &(everything("token")
                + "beyond = \"person\"\nlimits.limitW = { max_increase = 0, optional = true }"),
        );
        let mut mcp = house.mcp();
        mcp.call("get_configuration", json!({}));
        house.garage().state().limit_power = limit;
        let result = mcp.call("set_home_power_limit", args);
        let shown = result["changes"][0]["from"].clone();
        let result = if result["status"] == "needs_confirmation" {
            mcp.confirm(&result)
        } else {
            result
        };
        assert_eq!(house.garage().state().limit_power, limit);
        house.verify();
        (shown, result)
    };
    for (limit, args, from, status) in [
        (4200, json!({"limitW": 4000}), 4200, "needs_approval"),
        (4600, json!({"limitW": 4500}), 4600, "needs_approval"),
        (
            3000,
            json!({"limitW": 3900, "dryRun": true}),
            3000,
            "dry_run",
        ),
        // From memory this lowers the limit, and in truth it raises it.
        (3000, json!({"limitW": 3900}), 4000, "denied"),
    ] {
        let (shown, result) = moved_to(limit, args);
        assert_eq!(
            json!([shown, result["status"]]),
            json!([from, status]),
            "{result:#}"
        );
    }
}

#[test]
fn what_another_process_has_changed_is_not_previewed_from_memory() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    mcp.call("get_configuration", json!({}));
    assert_status(&house.mcp().set_limit(3800), "applied");
    assert_has(&mcp.set_limit(3600)["summary"], "3800 W -> 3600 W");
    assert_eq!(house.events_of("outside_change"), Vec::<Value>::new());
}

#[test]
fn settings_are_forgotten_after_thirty_seconds() {
    let mut world = World::at("2027-03-01T12:00:00Z", "household", Model::Uni, "");
    let costs = [29, 31].map(|seconds| {
        world.call("get_configuration", json!({}));
        world.clock.advance(seconds);
        asked(&world.house);
        assert_status(
            &world.call("set_led_brightness", json!({"intensity": 0})),
            "needs_confirmation",
        );
        asked(&world.house).len()
    });
    assert_eq!(costs, [0, 2]);
}

#[test]
fn the_poller_and_readers_give_way_to_a_write() {
    let house = house_with_a_window();
    let token = house.add_client("agent", "policy.toml");
    house.garage().set_latency(Duration::from_millis(150));
    let (service, is_done) = (house.serve(&[]), AtomicBool::new(false));
    let asked = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    assert_lacks(service.call(&token, "get_status", json!({})), "error");
                }
            });
        }
        wait_until(|| !asked(&house).is_empty());
        let preview = service.call(&token, "set_home_power_limit", json!({"limitW": 3500}));
        let done = service.confirm(&token, &preview);
        is_done.store(true, Ordering::Relaxed);
        assert_status(&done, "applied");
        asked(&house)
    });
    // Taking turns, each of the write's twelve requests would have one of theirs before it.
    assert!(asked.len() <= 20, "{asked:#?}");
}
