use interlock::sim::Model;

use crate::support::*;

fn open_house() -> (House, Mcp) {
    let house = House::new(&everything("none"));
    let mcp = house.mcp();
    (house, mcp)
}

#[test]
fn each_setting_is_sent_as_the_charger_takes_it_and_never_twice() {
    let (house, mut mcp) = open_house();
    house.garage().state().connectors[0]
        .tasks
        .push(task(1, 0, 480));
    let cases = [
        (
            "set_home_power_limit",
            json!({"limitW": 10_000}),
            r#"PUT /modules/modulator {"limitPower":10000}"#,
        ),
        (
            "set_charger_current_limit",
            json!({"amps": "16"}),
            r#"PUT /device?level=ampacity {"ampacity":16}"#,
        ),
        (
            "set_solar_config",
            json!({"enabled": "true"}),
            r#"PUT /modules/solar {"enabled":true}"#,
        ),
        (
            "set_solar_config",
            json!({"enabled": true, "priority": 3}),
            r#"PUT /modules/solar {"enabled":true,"priority":3}"#,
        ),
        (
            "set_led_brightness",
            json!({"intensity": 50.0, "charger": null}),
            r#"PUT /modules/hmi {"ledsIntensity":50}"#,
        ),
        (
            "set_charging_allowed",
            json!({"allowed": false}),
            r#"PUT /modules/scheduler/elements?level=cfg {"defaultState":0}"#,
        ),
    ];
    for (tool, args, request) in cases {
        assert_status(&mcp.call(tool, args.clone()), "applied");
        assert_status(&mcp.call(tool, args), "unchanged");
        assert_eq!(writes(house.garage()), [request]);
    }
    assert_eq!(house.events_of("attempt")[2]["args"], json!({"amps": 16}));
    assert_eq!(house.events_of("outside_change"), Vec::<Value>::new());
    house.verify();
}

#[test]
fn a_window_across_midnight_is_two_tasks_listed_and_removed_as_one() {
    let (house, mut mcp) = open_house();
    let added = mcp.call(
        "add_charging_schedule",
        json!({"start": "23:00", "end": "6:00", "maxPowerW": 3000}),
    );
    assert_eq!(
        added["summary"],
        "garage: add window 23:00-06:00 at up to 3000 W every day; the car will then charge only inside windows"
    );
    let sent = writes(house.garage());
    assert_has(
        &sent[0],
        r#"{"id":2,"active":true,"user":"","group":0,"priority":1,"initTime":{"day":0,"month":0,"weekday":0,"timeList":[{"hourMin":0,"duration":360,"maxPower":3000}]}}"#,
    );
    assert_has(
        &sent[1],
        r#"{"hourMin":1380,"duration":60,"maxPower":3000}"#,
    );

    let windows = mcp.call("get_charging_schedule", json!({}))["garage"]["windows"].clone();
    assert_eq!(
        json!([
            windows.as_array().unwrap().len(),
            windows[0]["id"],
            windows[0]["start"],
            windows[0]["end"]
        ]),
        json!([1, 1, "23:00", "06:00"])
    );
    assert_status(
        &mcp.call(
            "add_charging_schedule",
            json!({"start": "23:00", "end": "06:00", "maxPowerW": 3000}),
        ),
        "unchanged",
    );

    let removed = mcp.call("remove_charging_schedule", json!({"id": 1}));
    assert_status(&removed, "applied");
    assert_has(&removed["summary"], "the car will then charge freely");
    let delete =
        |id| format!(r#"DELETE /modules/scheduler/elements/mennekes {{"tasks":[{{"id":{id}}}]}}"#);
    assert_eq!(writes(house.garage()), [delete(1), delete(2)]);
}

#[test]
fn the_second_half_of_a_weekly_night_falls_on_the_next_day() {
    let (house, mut mcp) = open_house();
    assert_status(
        &mcp.call(
            "add_charging_schedule",
            json!({"start": "22:00", "end": "01:00", "days": ["Fri", "saturday"]}),
        ),
        "applied",
    );
    let masks: Vec<Value> = house.garage().state().connectors[0]
        .tasks
        .iter()
        .map(|task| task["initTime"]["weekday"].clone())
        .collect();
    assert_eq!(masks, [0b110_0000, 0b100_0001]);
    let windows = mcp.call("get_charging_schedule", json!({}))["garage"]["windows"].clone();
    assert_eq!(
        json!([windows[0]["days"], windows[0]["end"], windows[1]]),
        json!([["fri", "sat"], "01:00", null])
    );
}

#[test]
fn a_new_window_never_takes_a_used_id_or_an_eleventh_slot() {
    let (house, mut mcp) = open_house();
    let mut band = task(1, 0, 60);
    band["type"] = json!(1);
    house.garage().state().connectors[0].tasks = [band]
        .into_iter()
        .chain((3..=10).map(|id| task(id, id * 60, 30)))
        .collect();
    assert_has(
        mcp.call(
            "add_charging_schedule",
            json!({"start": "23:00", "end": "01:00"}),
        ),
        "9 are in use",
    );
    assert_has(
        mcp.call("remove_charging_schedule", json!({"id": 1})),
        "not a charging window",
    );
    assert_status(
        &mcp.call(
            "add_charging_schedule",
            json!({"start": "22:00", "end": "24:00"}),
        ),
        "applied",
    );
    assert_has(writes(house.garage()).concat(), r#"[{"id":2,"#);
}

#[test]
fn charging_outside_windows_says_that_it_is_unconfirmed_and_a_refusal_with_200_is_failed() {
    let (house, mut mcp) = open_house();
    let refused = mcp.call("set_charging_allowed", json!({"allowed": false}));
    assert_status(&refused, "failed");
    assert_has(&refused["reasons"], "no tasks to set a default state for");
    house.garage().state().connectors[0]
        .tasks
        .push(task(1, 0, 480));
    assert_has(
        &mcp.call("set_charging_allowed", json!({"allowed": false}))["warnings"],
        "unconfirmed on hardware",
    );
}

#[test]
fn now_is_the_moment_of_sending_not_of_the_preview() {
    let house = House::new("household");
    house.garage().state().clock_ahead = 400;
    let mut mcp = house.mcp();
    let preview = mcp.call("set_device_time", json!({}));
    std::thread::sleep(std::time::Duration::from_millis(3100));
    assert_status(&mcp.confirm(&preview), "applied");
    assert!(house.garage().state().clock_ahead.abs() <= 1);
    assert_status(&mcp.call("set_device_time", json!({})), "unchanged");
    house.verify();
}

#[test]
fn a_zone_needs_both_fields_and_is_unverified() {
    let (house, mut mcp) = open_house();
    assert_has(
        mcp.call("set_device_time", json!({"timezone": "UTC0"})),
        "both `timezone` and `timezoneCode`",
    );
    assert_has(
        mcp.call(
            "set_device_time",
            json!({"timezone": "Europe/Rome", "timezoneCode": 1}),
        ),
        "CET-1CEST,M3.5.0,M10.5.0/3",
    );
    assert_status(
        &mcp.call(
            "set_device_time",
            json!({"timezone": "WET0WEST,M3.5.0/1,M10.5.0", "timezoneCode": 2}),
        ),
        "unverified",
    );
    assert_eq!(
        writes(house.garage()),
        [
            r#"PUT /modules/astcal?level=clock {"geoloc":{"timezone":"WET0WEST,M3.5.0/1,M10.5.0","timezoneCode":2}}"#
        ]
    );
}

#[test]
fn a_write_must_name_its_charger_and_its_connector() {
    let house = House::with(
        &everything("none"),
        &[("garage", Model::TwoConnectors), ("drive", Model::Uni)],
    );
    let mut mcp = house.mcp();
    assert_has(
        mcp.call("set_led_brightness", json!({"intensity": 0})),
        "`charger` must name one: drive, garage",
    );
    assert_has(
        mcp.call(
            "set_led_brightness",
            json!({"intensity": 0, "charger": "garge"}),
        ),
        "did you mean `garage`?",
    );
    let mut window = json!({"charger": "garage", "start": "01:00", "end": "07:00"});
    assert_has(
        mcp.call("add_charging_schedule", window.clone()),
        "`element` must name one: mennekes1, mennekes2",
    );
    window["element"] = json!("mennekes2");
    assert_status(&mcp.call("add_charging_schedule", window), "applied");
    assert_has(
        writes(house.garage()).concat(),
        "POST /modules/scheduler/elements/mennekes2",
    );
    assert!(writes(&house.chargers[1].1).is_empty());
}

#[test]
fn a_limit_asked_of_a_slave_lands_on_the_master_and_is_judged_for_it() {
    let policy = |target| {
        format!(
            "mode = \"enforce\"\n[tools.set_home_power_limit]\nconfirm = \"none\"\ntargets = [\"{target}\"]"
        )
    };
    let house = House::with(
        &policy("drive"),
        &[("garage", Model::SplMaster), ("drive", Model::SplSlave)],
    );
    let mut mcp = house.mcp();
    let args = json!({"charger": "drive", "limitW": 5000});
    assert_ruled(
        &mcp.call("set_home_power_limit", args.clone()),
        "denied",
        "tools.set_home_power_limit.targets",
    );
    house.set_policy(&policy("garage"));
    assert_eq!(
        mcp.call("set_home_power_limit", args)["changes"],
        json!([{"target": "garage", "setting": "limitW", "from": 4000, "to": 5000}])
    );
    assert_eq!(
        writes(house.garage()),
        [r#"PUT /modules/spl {"splLimitPower":5000}"#]
    );
    assert!(writes(&house.chargers[1].1).is_empty());
}

#[test]
fn a_broken_spl_setup_is_refused() {
    let cases = [
        (
            vec![("garage", Model::SplMaster), ("drive", Model::SplMaster)],
            "",
            "are each an SPL master",
        ),
        (
            vec![("garage", Model::SplSlave)],
            "",
            "its master is not among",
        ),
        (
            vec![("garage", Model::SplSlave)],
            "drive = \"127.0.0.1:1\"",
            "no master answers",
        ),
    ];
    for (chargers, more, why) in cases {
        let house = House::with(&everything("none"), &chargers);
        house.configure(more);
        let refused = house.mcp().call(
            "set_home_power_limit",
            json!({"charger": "garage", "limitW": 3000}),
        );
        assert_status(&refused, "denied");
        assert_has(refused, why);
        assert!(writes(house.garage()).is_empty());
    }
}

#[test]
fn independent_chargers_get_a_warning_with_their_sum() {
    let house = House::with(
        &everything("none"),
        &[("garage", Model::Uni), ("drive", Model::Uni)],
    );
    assert_has(
        &house.mcp().call(
            "set_home_power_limit",
            json!({"charger": "drive", "limitW": 3000}),
        )["warnings"],
        "together they can draw 7000 W",
    );
}
