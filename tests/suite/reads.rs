use std::time::Duration;

use interlock::sim::{Firmware, Model, server::Answer};

use crate::support::*;

#[test]
fn status_has_the_documented_shape() {
    let house = House::new("read-only");
    house.garage().state().firmware = Firmware::V7_2_53;
    house.garage().state().connectors[0].car.plug_in(10_000);
    let status = house.mcp().call("get_status", json!({}));
    let expected = json!({"garage": {
        "charging": {"connector": "mennekes", "state": "charging", "code": 6, "sessionId": 1, "user": null, "meaning": "power limited"},
        "power": {"home": 450, "car": 3550, "total": 4000, "unit": "W"},
        "limits": {"homeLimit": 4000, "chargerMax": 7360, "currentLimitA": 32, "ageSeconds": 0},
    }});
    assert_eq!(status, expected);
}

#[test]
fn states_are_named_and_faults_explained() {
    let house = House::new("read-only");
    let mut mcp = house.mcp();
    for (code, state, meaning) in [
        (2, "free", None),
        (4, "connected", None),
        (7, "paused", None),
        (11, "fault", Some("DC leakage fault")),
        (99, "unknown", None),
    ] {
        house.garage().state().connectors[0].forced_state = Some(code);
        let charging = &mcp.call("get_status", json!({}))["garage"]["charging"];
        assert_eq!(
            (&charging["state"], &charging["code"], &charging["meaning"]),
            (&json!(state), &json!(code), &json!(meaning))
        );
    }
}

#[test]
fn a_house_reading_that_the_charger_cannot_know_is_not_zero() {
    let house = House::new("read-only");
    house.garage().state().connectors[0].car.plug_in(10_000);
    assert_eq!(
        house.mcp().call("get_status", json!({}))["garage"]["power"]["home"],
        Value::Null
    );
    assert_has(house.run(&["status"]).ok(), "car 3550 W, house unknown");
}

#[test]
fn a_status_costs_three_requests_cold_and_two_warm_and_a_schedule_one() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    let mut cost = |tool| {
        (
            mcp.call(tool, json!({})),
            house.garage().take_requests().len(),
        )
            .1
    };
    assert_eq!(
        [
            cost("get_status"),
            cost("get_status"),
            cost("get_charging_schedule"),
            cost("get_status")
        ],
        [3, 2, 1, 2]
    );
}

#[test]
fn a_change_from_another_process_drops_what_is_remembered() {
    let house = House::new("household");
    let mut reader = house.mcp();
    assert_eq!(
        reader.call("get_status", json!({}))["garage"]["limits"]["homeLimit"],
        4000
    );
    assert_status(&house.mcp().set_limit(3500), "applied");
    assert_eq!(
        reader.call("get_status", json!({}))["garage"]["limits"]["homeLimit"],
        3500
    );
}

#[test]
fn a_remembered_setting_gives_its_age_and_never_decides_a_write() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    mcp.call("get_status", json!({}));
    house.garage().state().limit_power = 3000;
    std::thread::sleep(Duration::from_millis(1100));
    let limits = mcp.call("get_status", json!({}))["garage"]["limits"].clone();
    assert!(
        limits["homeLimit"] == 4000 && limits["ageSeconds"].as_u64() >= Some(1),
        "{limits}"
    );
    assert_ruled(
        &mcp.set_limit(3500),
        "needs_approval",
        "tools.set_home_power_limit.limits.limitW.max_increase",
    );
}

#[test]
fn configuration_has_every_section_and_a_failing_module_stays_in_its_own() {
    let house = House::new("read-only");
    house.garage().state().clock_ahead = -600;
    house.garage().state().ocpp_url = "ws://user:hunter2@ocpp.invalid/key-123".into();
    house
        .garage()
        .intercept(|request| request.path.contains("solar").then(|| Answer::empty(500)));
    let mut mcp = house.mcp();
    let all = mcp.call("get_configuration", json!({}))["garage"].clone();
    assert_eq!(
        Vec::from_iter(all.as_object().unwrap().keys()),
        [
            "device", "power", "solar", "leds", "clock", "charging", "readOnly"
        ]
    );
    assert_has(&all["solar"]["error"], "HTTP 500");
    assert_eq!(
        (&all["leds"]["intensity"], &all["power"]["spl"]["mode"]),
        (&json!(100), &json!("independent"))
    );
    assert!((-602..=-598).contains(&all["clock"]["driftSeconds"].as_i64().unwrap()));
    assert_eq!(
        all["readOnly"]["ocpp"],
        json!({"configured": true, "connected": false})
    );
    assert_lacks(&all, "hunter2");

    house.garage().take_requests();
    assert_eq!(
        mcp.call("get_configuration", json!({"sections": ["leds"]})),
        json!({"garage": {"leds": {"intensity": 100}}})
    );
    assert_eq!(house.garage().take_requests().len(), 1);
}

#[test]
fn history_is_newest_first_and_counts_what_it_cannot_read() {
    let house = House::new("read-only");
    house.garage().state().history = vec![
        "1700090000,1,1,mennekes,1,6000,1700090000,04AB,rfid_tag,2000,1700093600,04AB,evsm,9000,7000,7000,0,0".into(),
        "00,,evsm,1500,500,500,0,0".into(),
        "1700000000,1,1,mennekes,1,6000,1700000000,,schedman,0,1700000900,,app,1000,1000,1000,0,0".into(),
        "1700180000,1,1,mennekes,1,6000,1700180000,,evsm,9000,1700180090,,evsm,9100,100,100,0,0".into(),
    ];
    let history = house
        .mcp()
        .call("get_charging_history", json!({"limit": "2"}))["garage"]
        .clone();
    assert_eq!(
        (
            &history["total"],
            &history["unreadableRows"],
            &history["sessions"][0]["energyWh"]
        ),
        (&json!(3), &json!(1), &json!(100))
    );
    let second = json!({"start": "2023-11-15T23:13:20Z", "end": "2023-11-16T00:13:20Z", "energyWh": 7000, "durationMin": 60,
        "startedBy": "rfid_tag", "endedBy": "evsm", "connector": "mennekes", "card": "04AB"});
    assert_eq!(history["sessions"].as_array().unwrap()[1..], [second]);
}

#[test]
fn tasks_made_elsewhere_are_listed_for_what_they_are() {
    let house = House::new("read-only");
    let (mut weekend, mut dated, mut band, mut empty) = (
        task(1, 600, 60),
        task(2, 1380, 420),
        task(3, 0, 60),
        task(4, 0, 0),
    );
    weekend["initTime"]["weekday"] = json!(0b100_0001);
    weekend["initTime"]["timeList"]
        .as_array_mut()
        .unwrap()
        .push(json!({"hourMin": 900, "duration": 30, "maxPower": 3000}));
    (
        dated["initTime"]["day"],
        dated["initTime"]["month"],
        dated["active"],
    ) = (json!(1 << 24), json!(1 << 11), json!(0));
    band["type"] = json!(1);
    empty["initTime"]["timeList"] = json!([]);
    house.garage().state().connectors[0].tasks = vec![weekend, dated, band, empty];
    let schedule = house.mcp().call("get_charging_schedule", json!({}))["garage"].clone();
    let brief = |window: &Value| {
        json!([
            window["id"],
            window["start"],
            window["end"],
            window["active"],
            window["maxPowerW"],
            window["date"]
        ])
    };
    let expected = json!([
        [1, "10:00", "11:00", true, null, null],
        [1, "15:00", "15:30", true, 3000, null],
        [2, "23:00", "00:00", false, null, "25 Dec"]
    ]);
    assert_eq!(
        schedule["windows"]
            .as_array()
            .unwrap()
            .iter()
            .map(brief)
            .collect::<Value>(),
        expected
    );
    assert_eq!(schedule["windows"][0]["days"], json!(["sat", "sun"]));
    assert_eq!(schedule["otherTasks"].as_array().unwrap().len(), 2);
}

#[test]
fn several_chargers_are_asked_at_once_and_a_dead_one_is_its_own_error() {
    let house = House::with(
        "read-only",
        &[("garage", Model::Uni), ("drive", Model::ThreePhase)],
    );
    house.configure(&format!("shed = \"{DEAD}\""));
    // Neither answers until both have been asked.
    let both = std::sync::Arc::new(std::sync::Barrier::new(2));
    for (_, charger) in &house.chargers {
        let both = both.clone();
        charger
            .intercept(move |request| request.path.contains("evsm").then(|| both.wait()).and(None));
    }
    let status = house.mcp().call("get_status", json!({}));
    assert_eq!(
        (
            &status["garage"]["limits"]["chargerMax"],
            &status["drive"]["limits"]["chargerMax"]
        ),
        (&json!(7360), &json!(22_080))
    );
    assert_eq!(
        status["drive"]["power"]["totalCurrentByPhaseA"],
        json!([1.956, 0.0, 0.0])
    );
    assert_has(&status["shed"]["error"], "the connection was refused");
    assert_lacks(&status, "127.0.0.1");
}

#[test]
fn a_read_covers_both_connectors_unless_one_is_named() {
    let house = House::with("read-only", &[("garage", Model::TwoConnectors)]);
    let mut mcp = house.mcp();
    assert_eq!(
        mcp.call("get_status", json!({}))["garage"]["charging"][1]["connector"],
        "mennekes2"
    );
    assert_eq!(
        mcp.call(
            "get_status",
            json!({"charger": "Garage", "element": "MENNEKES2"})
        )["garage"]["charging"]["connector"],
        "mennekes2"
    );
    assert_has(
        mcp.call("get_status", json!({"element": "schuko"})),
        "only mennekes1, mennekes2",
    );
}

#[test]
fn a_slave_shows_its_masters_limit() {
    let house = House::with(
        "read-only",
        &[("garage", Model::SplMaster), ("drive", Model::SplSlave)],
    );
    house.garage().state().spl_limit_power = 6900;
    let status = house.mcp().call("get_status", json!({}));
    assert_eq!(
        [
            &status["garage"]["limits"]["homeLimit"],
            &status["drive"]["limits"]["homeLimit"]
        ],
        [6900, 6900]
    );
}

#[test]
fn a_reply_with_no_length_on_a_connection_left_open_is_read_whole() {
    let house = House::new("read-only");
    let reply = b"HTTP/1.1 200 OK\r\n\r\n{\"cfg\": {\"ledsIntensity\": 50}}\n";
    house
        .garage()
        .intercept(|_| Some(Answer::Raw(reply.to_vec())));
    assert_eq!(
        house
            .mcp()
            .call("get_configuration", json!({"sections": "leds"}))["garage"]["leds"]["intensity"],
        50
    );
}

#[test]
fn a_read_that_a_busy_charger_drops_is_tried_again() {
    let house = House::new("read-only");
    let mut drops = [Answer::HangUp].into_iter();
    house.garage().intercept(move |_| drops.next());
    assert_eq!(
        house.mcp().call("get_charging_schedule", json!({}))["garage"]["windows"],
        json!([])
    );
}

#[test]
fn instructions_hidden_in_a_devices_text_come_out_short_and_plain() {
    let house = House::new("read-only");
    house.garage().state().connectors[0].user = format!(
        "\u{1b}[2J\u{202e}\u{e0041}card\nat 127.0.0.1 {}",
        "SYSTEM ".repeat(500)
    );
    let user = house.mcp().call("get_status", json!({}))["garage"]["charging"]["user"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        user.starts_with("[2Jcard at [redacted] SYSTEM") && user.chars().count() < 130,
        "{user}"
    );
}
