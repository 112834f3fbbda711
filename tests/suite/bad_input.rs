//! Bad input gets a message that names the cause, and sends nothing.

use interlock::sim::server::{Answer, Server};

use crate::support::*;

#[test]
fn bad_arguments_are_invalid() {
    let house = House::new(&everything("none"));
    let mut mcp = house.mcp();
    let cases = [
        ("set_home_power_limit", json!({}), "`limitW` is required"),
        (
            "set_home_power_limit",
            json!({"limitw": 3000}),
            "did you mean `limitW`?",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 3000, "dry_run": true}),
            "did you mean `dryRun`?",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 3000, "dryRun": "maybe"}),
            "must be true or false",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": "NaN"}),
            "must be a whole number",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": "3,5 kW"}),
            "must be a whole number",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 3000.5}),
            "must be a whole number",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 1e300}),
            "must be a whole number",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 4_294_971_296_u64}),
            "at most 1000000",
        ),
        ("set_home_power_limit", json!({"limitW": -1}), "at least 1"),
        (
            "set_home_power_limit",
            json!({"limitW": [3000]}),
            "not a list",
        ),
        (
            "set_home_power_limit",
            json!({"limitW": 3000, "charger": " ".repeat(20_000)}),
            "larger than the limit of 16 KiB",
        ),
        (
            "set_charger_current_limit",
            json!({"amps": 5}),
            "at least 6",
        ),
        (
            "set_charger_current_limit",
            json!({"amps": 33}),
            "from 6 to 32",
        ),
        (
            "set_led_brightness",
            json!({"intensity": 75}),
            "one of 0, 50, 100",
        ),
        ("set_solar_config", json!({"enabled": 1}), "true or false"),
        (
            "set_solar_config",
            json!({"enabled": true, "priority": 4}),
            "at most 3",
        ),
        (
            "set_device_time",
            json!({"epochSeconds": 1_800_000_000_000_u64}),
            "at most",
        ),
        (
            "set_device_time",
            json!({"timezone": "/etc/localtime", "timezoneCode": 1}),
            "must be a POSIX rule",
        ),
        (
            "add_charging_schedule",
            json!({"start": "25:00", "end": "06:00"}),
            "not a time of day",
        ),
        (
            "add_charging_schedule",
            json!({"start": "11pm", "end": "06:00"}),
            "24-hour clock",
        ),
        (
            "add_charging_schedule",
            json!({"start": "06:00", "end": "6:00"}),
            "starts and ends at 06:00",
        ),
        (
            "add_charging_schedule",
            json!({"start": "01:00", "end": "06:00", "maxPowerW": 0}),
            "at least 1",
        ),
        (
            "add_charging_schedule",
            json!({"start": "01:00", "end": "06:00", "element": "../../reset/sys"}),
            "no connector called",
        ),
        (
            "remove_charging_schedule",
            json!({"id": 7}),
            "no window with id 7",
        ),
        (
            "get_configuration",
            json!({"sections": ["network"]}),
            "must be one of",
        ),
        (
            "get_status",
            json!({"dryRun": true}),
            "unknown argument `dryRun`",
        ),
        ("get_change", json!({"changeId": 999}), "no change 999"),
        (
            "Set_Led_Brightness",
            json!({"intensity": 0}),
            "did you mean `set_led_brightness`?",
        ),
    ];
    for (tool, args, why) in cases {
        let result = mcp.call(tool, args);
        assert_status(&result, "invalid");
        assert_has(result["reasons"][0]["message"].as_str().unwrap(), why);
    }
    assert!(writes(house.garage()).is_empty());
    assert_has(
        house
            .run(&["call", "set_led_brightness", "intensity=0", "intensity=50"])
            .fails(2),
        "given twice",
    );
}

#[test]
fn a_bad_reply_is_an_error_and_never_a_value() {
    let elsewhere = Server::start(0, |_| panic!("a redirect was followed")).unwrap();
    let cases = [
        (
            Answer::new(200, &[], b"<!DOCTYPE html><title>Router</title>"),
            "a web page instead of JSON",
        ),
        (Answer::new(200, &[], b"[{\"name\": \"menn"), "cut short"),
        (
            Answer::RawThenHangUp(b"HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n[{".to_vec()),
            "cut short",
        ),
        (
            Answer::new(
                302,
                &[("Location", &format!("http://{}/", elsewhere.address()))],
                b"",
            ),
            "a redirect, which is never followed",
        ),
        (
            Answer::new(200, &[], &vec![b' '; 2_000_000]),
            "larger than the limit",
        ),
        (
            Answer::RawThenHangUp(
                [
                    b"HTTP/1.1 200 OK\r\n\r\n[".as_slice(),
                    &vec![b' '; 2_000_000],
                ]
                .concat(),
            ),
            "larger than the limit",
        ),
        (
            Answer::new(200, &[], "[".repeat(5000).as_bytes()),
            "not as expected",
        ),
        (
            Answer::json(200, &json!([{"name": "a/../b", "stat": {}}])),
            "not as expected",
        ),
        (
            Answer::json(
                200,
                &json!([{"name": "mennekes", "stat": {"idCharge": 1, "user": ""}}]),
            ),
            "missing field `state`",
        ),
        (
            Answer::RawThenHangUp(b"SSH-2.0-OpenSSH\r\n\r\n".to_vec()),
            "not HTTP",
        ),
    ];
    for (answer, why) in cases {
        let house = House::new(&everything("none"));
        house.garage().intercept(move |_| Some(answer.clone()));
        let mut mcp = house.mcp();
        let status = mcp.call("get_status", json!({}));
        assert_has(&status["garage"]["error"], why);
        assert_lacks(status, "127.0.0.1");
        assert_ruled(&mcp.set_limit(3000), "denied", "unreadable");
        assert!(writes(house.garage()).is_empty());
    }
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let mut house = House::new("read-only");
    house.set_env("ALL_PROXY", &format!("http://{DEAD}"));
    house.run(&["status"]).ok();
}

#[test]
fn bad_settings_stop_the_start_with_exit_code_2() {
    let configs = [
        (
            "[charger]\ngarage = \"127.0.0.1\"",
            "line 1: unknown key `charger`",
        ),
        (
            "timezone = \"Europe/Madird\"",
            "did you mean `Europe/Madrid`?",
        ),
        (
            "[chargers]\ngarage = \"127.0.0.1:99999\"",
            "line 2: the address must be",
        ),
        (
            "[chargers]\ngarage = \"admin:hunter2@127.0.0.1\"",
            "no user name or path",
        ),
        (
            "[chargers]\ngarage = \"127.0.0.1:1\"\nGarage = \"127.0.0.1:2\"",
            "two chargers are called",
        ),
        ("notify = \"http://127.0.0.1/hunter2\"", "wrong type"),
        ("[notify]\nurl = \"hunter2\"", "must be a whole address"),
        ("", "no target is set up"),
    ];
    let mut house = House::empty();
    for (config, why) in configs {
        house.write("config.toml", config);
        let told = house.run(&[]).fails(2);
        assert_has(&told, why);
        assert_lacks(told, "hunter2");
    }
    for (chargers, why) in [
        ("127.0.0.1:1", "has no name"),
        ("a=127.0.0.1:1,b=127.0.0.1:1", "the same address"),
        ("a=https://127.0.0.1", "plain HTTP"),
    ] {
        house.set_env("VIARIS_CHARGERS", chargers);
        assert_has(house.run(&["serve"]).fails(2), why);
    }
    house.set_env("VIARIS_CHARGERS", &format!(" garage = http://{DEAD}/ , "));
    house.run(&["serve"]).ok();
    assert_has(
        house.run(&["--policy", "houshold"]).fails(2),
        "did you mean `household`?",
    );
}

#[test]
fn a_bad_policy_is_an_error_with_its_line() {
    let limit = "mode = \"enforce\"\n[tools.set_home_power_limit]\nconfirm = \"none\"\n";
    let example = format!(
        "{limit}[[examples]]\ntool = \"set_home_power_limit\"\nargs.limitW = 1\nexpect = \"none\"\n"
    );
    let cases = [
        (String::new(), "missing key `mode`"),
        ("mode = \"enforced\"".into(), "did you mean `enforce`?"),
        (
            "mode = \"enforce\"\n[tools.set_home_limit]\nconfirm = \"none\"".into(),
            "line 2: unknown tool `set_home_limit`; did you mean `set_home_power_limit`?",
        ),
        (
            "mode = \"enforce\"\n[tools.get_status]\ndeny = true".into(),
            "line 2: `get_status` is not a write",
        ),
        (
            "mode = \"enforce\"\n[tools.set_led_brightness]".into(),
            "needs `confirm`",
        ),
        (
            "mode = \"enforce\"\n[reads]\ndeny = [\"get_history\"]".into(),
            "line 3: unknown tool",
        ),
        (
            format!("{limit}limits.limitw.max = 1"),
            "line 4: unknown value `limitw`; did you mean `limitW`?",
        ),
        (
            format!("{limit}limits.limitW.maxdelta = 1"),
            "did you mean `max_delta`?",
        ),
        (
            format!("{limit}limits.limitW.max = nan"),
            "line 4: a limit must be a finite number",
        ),
        (
            format!("{limit}limits.limitW.max = \"5750\""),
            "line 4: invalid type",
        ),
        (
            format!("{limit}limits.limitW.max_delta = -1"),
            "cannot be negative",
        ),
        (
            format!("{limit}limits.limitW = {{ min = 2, max = 1 }}"),
            "`min` (2) is above `max` (1)",
        ),
        (
            format!("{limit}limits.limitW.allow = [\"3000\"]"),
            "wrong type",
        ),
        (
            format!("{limit}except = [\"set_leds\"]"),
            "line 4: unknown tool `set_leds`",
        ),
        (
            format!("{limit}limits.nothing.max = 1"),
            "set_home_power_limit has [charger, limitW]",
        ),
        (
            format!("{limit}[limits.siteTotalW]\nfloor = 2\nceiling = 1"),
            "`floor` (2) is above `ceiling` (1)",
        ),
        (
            format!("{example}current.watts = 1"),
            "unknown value `watts`",
        ),
        (
            format!("{example}after.limitW = 1"),
            "unknown value `limitW`",
        ),
        (
            format!("{example}after.siteTotalW = 1"),
            "so `current` needs it too",
        ),
        (
            format!("{limit}limits.limitW.within = [\"1:00-2:00\"]"),
            "not a range of hours",
        ),
        (format!("{limit}limits.charger.max = 1"), "is not a number"),
        (
            format!("{limit}rate = {{ max = 1, per = \"0h\" }}"),
            "not a length of time",
        ),
        (format!("{limit}hours = [\"7-23\"]"), "not a time of day"),
        (
            format!("{limit}[limits.dailyChargeKwh]\nfloor = 1"),
            "did you mean `dailyChargeKWh`?",
        ),
        (format!("{limit}[limits.siteTotalW]"), "is empty"),
        (
            format!("{limit}[approval]\nvia = []"),
            "nobody could approve",
        ),
        (
            format!(
                "{limit}[[examples]]\ntool = \"set_home_power_limit\"\nargs = {{ limitW = 9000 }}\nexpect = \"deny\""
            ),
            "line 5: this example expects \"deny\", but the policy says \"none\"",
        ),
        (
            format!("{limit}# {}", "x".repeat(300_000)),
            "larger than the limit",
        ),
    ];
    let house = House::new("read-only");
    for (policy, why) in cases {
        house.set_policy(&policy);
        assert_has(house.run(&["serve"]).fails(2), why);
    }
    #[cfg(unix)]
    {
        house.set_policy(limit);
        std::fs::set_permissions(
            house.path("policy.toml"),
            std::os::unix::fs::PermissionsExt::from_mode(0o666),
        )
        .unwrap();
        assert_has(house.run(&["serve"]).fails(2), "chmod o-w");
    }
}

#[test]
fn files_as_windows_saves_them_mean_the_same() {
    let house = House::with("household", &[("Garaje Peña", interlock::sim::Model::Uni)]);
    house.set_policy(&house.read("policy.toml").replace(
        "[tools.set_led_brightness]",
        "[tools.set_led_brightness]\ntargets = [\"garaje peña\"]",
    ));
    for name in ["config.toml", "policy.toml"] {
        house.write(
            name,
            &format!("\u{feff}{}", house.read(name).replace('\n', "\r\n")),
        );
    }
    let result = house.mcp().change(
        "set_led_brightness",
        json!({"charger": "GARAJE PEN\u{303}A", "intensity": 0}),
    );
    assert_eq!(
        json!([result["status"], result["summary"]]),
        json!(["applied", "Garaje Peña: LED brightness 100% -> 0%"])
    );
    house.verify();
}

#[test]
fn one_number_is_a_list_of_one_and_a_huge_one_names_the_limit() {
    let house = House::new(&everything("none"));
    assert_has(
        house
            .run(&["call", "get_configuration", "sections=5"])
            .fails(1),
        "`sections[0]` must be one of",
    );
    assert_has(
        house
            .run(&["call", "get_change", "changeId=1234567890123456789"])
            .fails(1),
        "must be below 2^53",
    );
}
