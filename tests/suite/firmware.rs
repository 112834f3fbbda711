//! What real units have been seen to do.

use interlock::{
    base::calendar::{Clock, Span, SystemClock, Zone},
    sim::{Firmware, Model, server::Answer},
};

use crate::{model::World, support::*};

pub const SCHEDULER: &str = "/modules/scheduler/elements?level=cfg";
pub const TARIFF: &str = "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.20\n";

fn windows(mcp: &mut Mcp) -> Vec<String> {
    let schedule = mcp.call("get_charging_schedule", json!({}));
    let windows = schedule["garage"]["windows"]
        .as_array()
        .unwrap_or_else(|| panic!("{schedule}"));
    windows
        .iter()
        .map(|each| {
            format!(
                "{}-{}",
                each["start"].as_str().unwrap(),
                each["end"].as_str().unwrap()
            )
        })
        .collect()
}

pub fn night_in_app(house: &House, weekdays: u64) {
    house.garage().state().connectors[0].add_night_in_app(
        weekdays,
        "23:00".parse().unwrap(),
        "08:00".parse().unwrap(),
    );
}

#[test]
fn a_night_is_added_listed_and_removed_on_each_firmware() {
    for firmware in Firmware::ALL {
        let house = House::new(&everything("token"));
        house.garage().state().firmware = firmware;
        let mut mcp = house.mcp();
        assert_status(
            &mcp.change(
                "add_charging_schedule",
                json!({"start": "22:00", "end": "08:00"}),
            ),
            "applied",
        );
        assert_eq!(windows(&mut mcp), ["22:00-08:00"]);
        assert_status(&mcp.set_limit(3800), "applied");
        assert_status(
            &mcp.change("remove_charging_schedule", json!({"id": 1})),
            "applied",
        );
        assert!(house.garage().state().connectors[0].tasks.is_empty());
        assert_has(
            house.run(&["doctor"]).ok(),
            &format!("firmware {}", firmware.version()),
        );
    }
}

#[test]
fn the_default_firmware_shows_a_task_as_the_real_unit_does() {
    let house = House::new("read-only");
    house.garage().state().connectors[0]
        .tasks
        .push(task(3, 1380, 59));
    let url = format!("http://{}{SCHEDULER}", house.garage().address());
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let reply: Value = serde_json::from_str(
        &agent
            .get(url)
            .call()
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap(),
    )
    .unwrap();
    let shown = &reply[0]["data"]["cfg"]["tasks"][0];
    let slot = &shown["initTime"]["timeList"][0];
    assert_eq!(
        (&shown["maxPower"], &slot["maxPower"]),
        (&json!(-1), &json!(0))
    );
    assert_eq!(slot["_initLocaltime"].as_u64().unwrap() % 86_400, 23 * 3600);
}

#[test]
fn a_night_from_the_vendors_app_is_one_window() {
    for weekdays in [0, 0b000_0100, 0b100_0000, 0b011_1110] {
        let house = House::new(&everything("none"));
        night_in_app(&house, weekdays);
        let before = house.garage().state().connectors[0].tasks.clone();
        let mut mcp = house.mcp();
        assert_eq!(windows(&mut mcp), ["23:00-08:00"]);
        let days =
            mcp.call("get_charging_schedule", json!({}))["garage"]["windows"][0]["days"].clone();
        let again = mcp.call(
            "add_charging_schedule",
            json!({"start": "23:00", "end": "08:00", "days": days}),
        );
        assert_status(&again, "unchanged");
        let removed = mcp.call("remove_charging_schedule", json!({"id": 2}));
        assert_has(&removed["summary"], "remove window 1 (23:00-08:00");
        assert!(house.garage().state().connectors[0].tasks.is_empty());
        assert_status(
            &mcp.call("undo_change", json!({"changeId": removed["changeId"]})),
            "applied",
        );
        let hours = |tasks: &[Value]| {
            let mut hours = Vec::from_iter(
                tasks
                    .iter()
                    .map(|task| task["initTime"]["timeList"][0]["duration"].as_u64()),
            );
            hours.sort();
            hours
        };
        assert_eq!(
            hours(&house.garage().state().connectors[0].tasks),
            hours(&before)
        );
    }
}

#[test]
fn halves_on_the_wrong_days_or_two_minutes_apart_are_two_windows() {
    let house = House::new("read-only");
    let (mut monday, mut wednesday) = (task(1, 1380, 59), task(2, 0, 480));
    (
        monday["initTime"]["weekday"],
        wednesday["initTime"]["weekday"],
    ) = (json!(2), json!(8));
    house.garage().state().connectors[0].tasks =
        vec![monday, wednesday, task(3, 1320, 118), task(4, 0, 60)];
    assert_eq!(
        windows(&mut house.mcp()),
        ["23:00-23:59", "00:00-08:00", "22:00-23:58", "00:00-01:00"]
    );
}

#[test]
fn a_dated_task_is_listed_as_it_runs() {
    let mut world = World::at("2027-03-01T12:00:00Z", "read-only", Model::Uni, "");
    let mut dated = task(1, 1380, 540);
    (dated["initTime"]["day"], dated["initTime"]["month"]) = (json!(1), json!(1 << 2));
    world.house.garage().state().connectors[0].tasks = vec![dated];
    world.house.garage().state().connectors[0]
        .car
        .plug_in(90_000);
    let window = world.call("get_charging_schedule", json!({}))["garage"]["windows"][0].take();
    assert_eq!(
        json!([window["start"], window["end"], window["date"]]),
        json!(["23:00", "00:00", "1 Mar"])
    );
    assert_has(&window["note"], "past midnight");
    let powers = [11 * 60 + 30, 60].map(|minutes| {
        world.clock.advance(minutes * 60);
        world.house.garage().state().connectors[0].car.power
    });
    assert_eq!(powers, [3550, 0]);
}

/// In Tokyo, which has no summer time, so that the offsets are the same on any date.
fn house_in_tokyo(policy: &str) -> House {
    let house = House::new(policy);
    house.write(
        "config.toml",
        &house.read("config.toml").replace("UTC", "Asia/Tokyo"),
    );
    house
}

#[test]
fn a_schedule_write_needs_a_person_while_the_chargers_zone_is_wrong() {
    let house = house_in_tokyo(&everything("none"));
    night_in_app(&house, 0);
    let mut mcp = house.mcp();
    let until = "Asia/Tokyo"
        .parse::<Zone>()
        .unwrap()
        .time_of_day(SystemClock.now() + Span::HOUR.times(20));
    for (tool, args) in [
        (
            "add_charging_schedule",
            json!({"start": "04:30", "end": "07:30"}),
        ),
        ("remove_charging_schedule", json!({"id": 1})),
        (
            "apply_charging_plan",
            json!({"energyKWh": 5, "readyBy": until}),
        ),
        ("charge_now", json!({"until": until})),
    ] {
        let result = mcp.call(tool, args);
        assert_ruled(&result, "needs_approval", "zone");
        for part in [
            "UTC+00:00",
            "Asia/Tokyo (UTC+09:00)",
            "set for 23:00 opens at 08:00",
            "JST-9",
        ] {
            assert_has(&result["warnings"], part);
        }
    }
    assert_has(
        &mcp.call("get_charging_schedule", json!({}))["garage"]["warnings"],
        "UTC+00:00",
    );
    assert_has(
        mcp.call("plan_charging", json!({"energyKWh": 5, "readyBy": until})),
        "UTC+00:00",
    );
    let told = house.run(&["doctor"]).fails(1);
    assert_has(
        &told,
        "PROBLEM  garage: the charger's time zone is UTC+00:00, but the household's is Asia/Tokyo",
    );
    assert_has(&told, "fix: set the charger's zone to Asia/Tokyo");
    assert_status(&mcp.set_limit(3900), "applied");

    assert_status(
        &mcp.call(
            "set_device_time",
            json!({"timezone": "JST-9", "timezoneCode": 9}),
        ),
        "unverified",
    );
    assert_status(
        &mcp.call("remove_charging_schedule", json!({"id": 1})),
        "applied",
    );
    house.verify();
}

#[test]
fn an_empty_charger_gives_its_zone_away_at_the_first_window_and_it_is_not_forgotten() {
    let house = house_in_tokyo(&everything("none"));
    assert_has(house.run(&["doctor"]).ok(), "its time zone was not checked");
    let first = house.mcp().call(
        "add_charging_schedule",
        json!({"start": "04:30", "end": "07:30"}),
    );
    assert_has(&first["warnings"], "set for 04:30 opens at 13:30");
    house.garage().state().connectors[0].tasks.clear();
    let add = || {
        house.mcp().call(
            "add_charging_schedule",
            json!({"start": "01:00", "end": "07:30"}),
        )
    };
    assert_ruled(&add(), "needs_approval", "zone");

    house.garage().state().zone = "Asia/Tokyo".parse().unwrap();
    night_in_app(&house, 0);
    assert_has(house.run(&["doctor"]).ok(), "its time zone agrees");
    house.garage().state().connectors[0].tasks.clear();
    let other = json!({"start": "02:00", "end": "07:30"});
    assert_lacks(house.mcp().call("add_charging_schedule", other), "zone");
}

#[test]
fn a_wrong_zone_that_a_read_has_seen_stands_through_a_change_of_the_clocks_and_another_wrong_zone()
{
    let mut world = World::in_zone(
        "Europe/Madrid",
        "2027-07-05T12:00:00Z",
        &everything("none"),
        Model::Uni,
        "",
    );
    world.house.garage().state().zone = "Atlantic/Canary".parse().unwrap();
    world.house.garage().state().connectors[0].tasks = vec![task(1, 0, 480)];
    assert_has(
        &world.call("get_charging_schedule", json!({}))["garage"]["warnings"],
        "UTC+01:00",
    );
    world.house.garage().state().connectors[0].tasks.clear();
    world.clock.advance(180 * 86_400);
    let add = json!({"start": "04:30", "end": "07:30"});
    assert_ruled(
        &world.call("add_charging_schedule", add.clone()),
        "needs_approval",
        "zone",
    );
    assert_status(
        &world.call(
            "set_device_time",
            json!({"timezone": "UTC0", "timezoneCode": 0}),
        ),
        "unverified",
    );
    assert_ruled(
        &world.call("add_charging_schedule", add),
        "needs_approval",
        "zone",
    );
}

#[test]
fn a_window_for_one_card_is_not_counted_on_however_the_card_is_spelt() {
    let house = House::new("household");
    let mut for_a_card = task(2, 0, 480);
    for_a_card["user"] = json!("0E123456");
    house.garage().state().connectors[0].tasks = vec![task(1, 0, 480), for_a_card];
    assert_status(
        &house
            .mcp()
            .call("remove_charging_schedule", json!({"id": 1})),
        "needs_approval",
    );
}

#[test]
fn a_right_zone_raises_no_alarm_on_any_day_around_a_change_of_the_clocks() {
    for (zone, start) in [
        ("Europe/Madrid", "2027-03-27T00:10:00Z"),
        ("Europe/Madrid", "2027-10-30T00:10:00Z"),
        ("Pacific/Auckland", "2027-04-02T12:10:00Z"),
        ("America/St_Johns", "2027-03-13T12:10:00Z"),
        ("Pacific/Kiritimati", "2027-03-13T12:10:00Z"),
    ] {
        let mut world = World::in_zone(zone, start, "read-only", Model::Uni, "");
        world.house.garage().state().connectors[0].tasks =
            Vec::from_iter((0..8).map(|id| task(id + 1, id * 170, 30)));
        for _ in 0..16 {
            assert_eq!(
                world.call("get_charging_schedule", json!({}))["garage"]["warnings"],
                Value::Null,
                "{zone}"
            );
            world.clock.advance(3 * 3600);
        }
    }
}

#[test]
fn a_start_in_the_skipped_hour_or_a_sentinel_is_no_sign_of_a_wrong_zone() {
    // 01:30 UTC is where a clock that skips from 02:00 to 03:00 would put 02:30.
    for opens in [
        "2027-03-28T01:30:00Z"
            .parse::<interlock::base::calendar::Timestamp>()
            .unwrap()
            .seconds(),
        1,
        u32::MAX.into(),
    ] {
        let mut world = World::in_zone(
            "Europe/Madrid",
            "2027-03-28T12:00:00Z",
            "read-only",
            Model::Uni,
            "",
        );
        let mut skipped = task(1, 150, 60);
        skipped["initTime"]["timeList"][0]["_initLocaltime"] = json!(opens);
        world.house.garage().state().connectors[0].tasks = vec![skipped];
        assert_eq!(
            world.call("get_charging_schedule", json!({}))["garage"]["warnings"],
            Value::Null
        );
    }
}

#[test]
fn a_large_correction_of_the_clock_needs_a_person_under_a_policy_that_limits_the_skew() {
    // This machine has started in 1970, and the charger is right.
    let mut world = World::at("1970-01-01T00:05:00Z", "household", Model::Uni, "");
    world.house.garage().state().clock_ahead = 1_799_064_000 - 300;
    for args in [json!({}), json!({"epochSeconds": 300})] {
        let result = world.call("set_device_time", args);
        assert_ruled(&result, "needs_approval", "correction");
        assert_has(
            &result["summary"],
            "clock 2027-01-04 12:00:00 -> 1970-01-01 00:05:00",
        );
    }
    assert_has(
        world.call("charge_now", json!({"until": "03:00"})),
        "correct the wrong clock first",
    );
    world.house.garage().state().clock_ahead = 1000;
    assert_ruled(
        &world.call("set_device_time", json!({"epochSeconds": 415})),
        "needs_approval",
        "correction",
    );
    for (policy, ahead, status) in [
        ("household", 890, "needs_confirmation"),
        ("household", -910, "needs_approval"),
        (&everything("token"), 90_000, "needs_confirmation"),
    ] {
        let house = House::new(policy);
        house.garage().state().clock_ahead = ahead;
        assert_status(&house.mcp().call("set_device_time", json!({})), status);
        house.verify();
    }
}

pub fn row(start: u64, seconds: u64, meter: u64, energy: u64) -> String {
    let (end, last) = (start + seconds, meter + energy);
    format!(
        "{start},1,1,mennekes,1,6000,{start},,evsm,{meter},{end},,evsm,{last},{energy},{energy},0,0"
    )
}

#[test]
fn more_energy_than_the_charger_can_deliver_is_unreadable_even_if_it_was_kept() {
    let house = House::new("read-only");
    house.configure(TARIFF);
    let (day, full_hour) = (1_790_000_000, 7700);
    house.garage().state().history = vec![
        row(day, 3600, 0, full_hour),
        row(day + 86_400, 3600, 0, 900_000),
        row(day + 2 * 86_400, 3600, 900_000, 20_000),
        row(day + 4 * 86_400, 36_000, 0, 140_000),
        row(day + 5 * 86_400, 6 * 86_400, 0, 900_000),
        row(day + 3 * 86_400, 7200, 920_000, 2300) + ",0,extra",
    ];
    let total = || house.mcp().call("get_charging_summary", json!({}));
    let summary = total();
    assert_eq!(
        json!([summary["total"]["energyKWh"], summary["total"]["cost"]]),
        json!([10.0, 2.0])
    );
    assert_eq!(summary["coverage"]["garage"]["unreadableRows"], 4);
    assert_has(house.run(&["report"]).ok(), "4 unreadable rows");
    assert_has(&summary["notes"], "or the meter jumped");

    let kept = "INSERT INTO rows SELECT serial, start + 9e8, 0, connector, charger, end + 9e8, 30000, '', '', '' FROM rows LIMIT 1";
    assert_eq!(
        rusqlite::Connection::open(house.path("history.db"))
            .unwrap()
            .execute(kept, [])
            .unwrap(),
        1
    );
    assert_eq!(total()["total"]["energyKWh"], 10.0);
}

#[test]
fn a_reply_of_the_wrong_shape_gets_a_recording_as_its_fix() {
    let house = House::new("household");
    house.garage().intercept(|request| {
        (request.path == SCHEDULER).then(|| Answer::json(200, &json!({"tasks": 1})))
    });
    let init = House::empty().run(&[
        "init",
        "--charger",
        &format!("garage={}", house.garage().address()),
    ]);
    for told in [house.run(&["doctor"]).fails(1), init.fails(1)] {
        assert_has(&told, "`interlock doctor --record`, which saves");
        assert_lacks(told, "DHCP");
    }
}

#[test]
fn init_takes_the_zone_from_tz() {
    let charger = simulator(Model::Uni, 1);
    for (given, zone) in [
        ("Europe/Madrid", Some("Europe/Madrid")),
        (
            ":/usr/share/zoneinfo/Atlantic/Canary",
            Some("Atlantic/Canary"),
        ),
        ("JST-9", Some("Japan")),
        ("Europe/Madird", None),
    ] {
        let mut house = House::empty();
        house.set_env("TZ", given);
        let ran = house.run(&[
            "init",
            "--charger",
            &format!("garage={}", charger.address()),
            "--contracted-power",
            "5750",
            "--circuit-amps",
            "32",
        ]);
        match zone {
            Some(zone) => assert_has(
                ran.ok() + &house.read("config.toml"),
                &format!("timezone = \"{zone}\""),
            ),
            None => assert_has(
                ran.fails(2),
                "did you mean `Europe/Madrid`?; give the zone with --timezone",
            ),
        }
    }
}
