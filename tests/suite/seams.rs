//! Faults that arise where two parts each have their own idea of a name, a value or a device.

use std::{
    io::{Read, Write},
    net::TcpListener,
    process::Command,
};

use interlock::sim::{
    Fault, Model,
    server::{Answer, Server},
};

use crate::{model::World, support::*};

/// A plain API called `shop` that accepts everything, beside a charger.
fn shop(paths: Value, rules: &str) -> (House, Server) {
    let api = Server::start(0, |_| Answer::json(200, &json!({}))).unwrap();
    let house = House::new(&format!("mode = \"enforce\"\n{rules}"));
    house.write(
        "shop.json",
        &json!({"openapi": "3.0.0", "info": {"title": "Shop"}, "paths": paths}).to_string(),
    );
    house.configure(&format!(
        "[apis.shop]\nurl = \"http://{}\"\ndocument = \"shop.json\"",
        api.address()
    ));
    (house, api)
}

fn with_body(schema: Value) -> Value {
    json!({"/orders": {"post": {"operationId": "order", "requestBody": {"content": {"application/json": {"schema": schema}}}}}})
}

/// Takes any login, and drops what it is sent. Returns its port.
fn broker() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let connected = stream
                .read(&mut [0; 256])
                .and_then(|_| stream.write_all(&[0x20, 2, 0, 0]));
            drop(connected.and_then(|()| stream.read_to_end(&mut Vec::new())));
        }
    });
    port
}

#[test]
fn an_argument_and_a_derived_value_of_one_name_are_both_held_to_its_limit() {
    let parameters = ["count", "forced"]
        .map(|name| json!({"name": name, "in": "query", "schema": {"type": "integer"}}));
    let paths = json!({"/orders": {"post": {"operationId": "order", "parameters": parameters}}});
    let rules = "[tools.shop_order]\nconfirm = \"none\"\nlimits.count = { max = 5 }\nlimits.forced = { max = 0 }";
    let (house, _api) = shop(paths, rules);
    let mut mcp = house.mcp();
    assert_ruled(
        &mcp.call("shop_order", json!({"count": 1000, "forced": 0})),
        "denied",
        "tools.shop_order.limits.count.max",
    );
    assert_ruled(
        &mcp.call("shop_order", json!({"count": 1, "forced": 7})),
        "denied",
        "tools.shop_order.limits.forced.max",
    );
    // The API's own default for an argument that is left out could be anything.
    assert_ruled(
        &mcp.call("shop_order", json!({"forced": 0})),
        "denied",
        "tools.shop_order.limits.count",
    );
    assert_status(
        &mcp.call("shop_order", json!({"count": 5, "forced": 0})),
        "unverified",
    );
    house.verify();
}

#[test]
fn moving_the_clock_or_the_zone_is_judged_by_where_it_puts_the_night() {
    let policy = everything("none") + "[limits.nightChargeKWh]\nmin = 20";
    let mut world = World::at("2027-03-01T12:00:00Z", &policy, Model::Uni, "");
    world.house.garage().state().connectors[0].tasks = vec![task(1, 0, 8 * 60)];
    let now = world.app.now().seconds();
    let far_east = json!({"timezone": "XXX-12", "timezoneCode": 1});
    // One of these is right today and twelve hours ahead for half of the year.
    let [summer, winter] = ["J100,J280", "J280,J100"]
        .map(|days| json!({"timezone": format!("UTC0XXX-12,{days}"), "timezoneCode": 1}));
    for args in [
        json!({"epochSeconds": now + 12 * 3600}),
        far_east,
        summer,
        winter,
    ] {
        assert_ruled(
            &world.call("set_device_time", args),
            "denied",
            "limits.nightChargeKWh.min",
        );
    }
    assert!(writes(world.house.garage()).is_empty());
    assert_status(
        &world.call("set_device_time", json!({"epochSeconds": now + 600})),
        "applied",
    );
}

#[test]
fn a_glob_is_matched_against_the_real_id_and_never_against_the_templates_text() {
    let id =
        json!({"name": "projectId", "in": "path", "required": true, "schema": {"type": "string"}});
    let paths =
        json!({"/projects/{projectId}": {"delete": {"operationId": "drop", "parameters": [id]}}});
    let (house, _api) = shop(
        paths,
        "[tools.\"DELETE /projects/*project*\"]\nconfirm = \"none\"",
    );
    let mut mcp = house.mcp();
    assert_status(
        &mcp.call("shop_drop", json!({"projectId": "production"})),
        "denied",
    );
    assert_status(
        &mcp.call("shop_drop", json!({"projectId": "my-project-1"})),
        "unverified",
    );
}

#[test]
fn a_key_with_a_dot_does_not_stand_in_for_the_nested_field_that_a_limit_names() {
    let spec = json!({"type": "object", "properties": {"size": {"type": "string"}}});
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let schema = json!({"type": "object", "properties": {"spec": spec, "labels": labels}, "additionalProperties": {"type": "string"}});
    let rules = "[tools.shop_order]\nconfirm = \"none\"\nlimits.\"body.spec.size\" = { allow = [\"small\"] }\n\
        limits.\"body.labels.app.tier\" = { allow = [\"lab\"] }";
    let (house, _api) = shop(with_body(schema), rules);
    let mut mcp = house.mcp();
    let mut order = |mut body: Value, tier: &str| {
        body["labels"] = json!({"app.tier": tier});
        mcp.call("shop_order", json!({"body": body}))["status"].take()
    };
    assert_eq!(order(json!({"spec.size": "small"}), "lab"), "denied");
    assert_eq!(
        order(
            json!({"spec": {"size": "small"}, "spec.size": "huge"}),
            "lab"
        ),
        "denied"
    );
    // In a map of labels, the dot is part of the name.
    assert_eq!(
        order(json!({"spec": {"size": "small"}}), "production"),
        "denied"
    );
    assert_eq!(
        order(json!({"spec": {"size": "small"}}), "lab"),
        "unverified"
    );
}

fn under_two_names() -> House {
    let house = House::new(&everything("none"));
    house.configure(&format!(
        "car = \"localhost:{}\"",
        house.garage().address().port()
    ));
    house
}

#[test]
fn a_hold_is_on_the_device_whichever_of_its_names_is_used() {
    let house = under_two_names();
    let mut mcp = house.mcp();
    house.garage().fail_next_writes([Fault::Ignored]);
    assert_status(
        &mcp.call(
            "set_led_brightness",
            json!({"charger": "garage", "intensity": 0}),
        ),
        "mismatch",
    );
    assert_ruled(
        &mcp.call(
            "set_charger_current_limit",
            json!({"charger": "car", "amps": 20}),
        ),
        "busy",
        "unsettled",
    );
}

#[test]
fn our_own_write_is_no_outside_change_under_the_devices_other_name() {
    let house = under_two_names();
    house.run(&["audit", "reconcile"]).ok();
    house
        .run(&[
            "call",
            "set_led_brightness",
            "charger=garage",
            "intensity=0",
        ])
        .ok();
    house
        .run(&["call", "get_configuration", "charger=car"])
        .ok();
    assert_eq!(house.events_of("outside_change"), [] as [Value; 0]);
    house.garage().state().leds = 50;
    house.run(&["audit", "reconcile"]).ok();
    assert_eq!(house.events_of("outside_change").len(), 1);
    house.verify();
}

#[test]
fn a_mismatch_on_a_charger_that_is_then_replaced_closes_and_hides_nothing() {
    let mut world = World::new(&everything("none"));
    world.house.garage().fail_next_writes([Fault::Ignored]);
    assert_status(
        &world.call("set_led_brightness", json!({"intensity": 0})),
        "mismatch",
    );
    world.house.garage().state().serial = "EVVC3NEW00001".into();
    world.clock.advance(61);
    let looked = world.app.reconcile().unwrap().changes;
    assert_eq!(
        Vec::from_iter(
            looked
                .iter()
                .map(|story| (story.status.to_string(), story.is_open()))
        ),
        [("mismatch".into(), false)]
    );
    world.house.garage().state().leds = 50;
    assert_eq!(world.app.reconcile().unwrap().outside.len(), 1);
}

#[test]
fn a_period_that_could_be_a_minute_or_a_month_is_refused() {
    let house = House::new("read-only");
    let check = |per: &str| {
        house.set_policy(&format!(
            "{}rate = {{ max = 1, per = \"{per}\" }}",
            everything("none")
        ));
        house.run(&["policy", "check"])
    };
    assert_has(check("1M").fails(2), "month");
    assert_has(check("1 month").fails(2), "no fixed length");
    check("1m").ok();
    check("30d").ok();
}

#[test]
fn with_a_damaged_log_a_plan_keeps_the_policys_hours_and_says_what_it_lacks() {
    let house = House::new(
        "mode = \"enforce\"\n[tools.add_charging_schedule]\nconfirm = \"none\"\nlimits.window = { within = [\"03:00-05:00\"] }",
    );
    house.write("audit.db", &"not a database ".repeat(500));
    let plan = &house.mcp().call(
        "plan_charging",
        json!({"energyKWh": 30, "readyBy": "12:00"}),
    )["garage"];
    let mut windows = plan["windows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|window| (window["start"].as_str(), window["end"].as_str()));
    assert!(
        windows.all(|(start, end)| start >= Some("03:00") && start < end && end <= Some("05:00")),
        "{plan}"
    );
    assert_has(&plan["warnings"], "in the hours that the policy allows");
    assert_has(&plan["warnings"], "does not know of earlier plans");
}

#[test]
fn an_api_that_cannot_be_opened_stops_neither_the_chargers_nor_an_approval() {
    let house = House::new(
        &(everything("person")
            + "[tools.shop_order]\nconfirm = \"none\"\nlimits.\"body.size\" = { max = 1 }"),
    );
    house.configure(&format!(
        "[apis.shop]\nurl = \"http://{DEAD}\"\ndocument = \"/openapi.json\""
    ));
    house.set_passphrase();
    let mut mcp = house.mcp();
    let waiting = mcp.call("set_led_brightness", json!({"intensity": 0}));
    assert_status(&waiting, "needs_approval");
    assert_has(house.approve(&waiting).ok(), "applied");
    let refused = mcp.call("shop_order", json!({}));
    assert_has(&refused, "shop could not be opened");
    assert_lacks(&refused, DEAD);
    assert_has(house.run(&["doctor"]).fails(1), "cannot be downloaded");
    assert_has(
        house.run(&["status"]).err,
        "The other targets go on without it",
    );
}

#[test]
fn a_brokers_port_is_kept_whatever_the_letter_case_of_its_host() {
    let house = House::new("read-only");
    house.configure(&format!("[mqtt]\nbroker = \"LocalHost:{}\"", broker()));
    assert_has(house.run(&["doctor"]).ok(), "the broker takes the login");
}

#[test]
fn a_sessions_limit_is_judged_against_the_last_one_that_was_sent() {
    let rules = "[tools.set_session_current]\nconfirm = \"none\"\nbeyond = \"deny\"\nlimits.amps = { max_increase = 0 }";
    let house = House::new(&format!("mode = \"enforce\"\n{rules}"));
    house.configure(&format!("[mqtt]\nbroker = \"127.0.0.1:{}\"", broker()));
    let limit = |amps: u32| {
        house
            .mcp()
            .call("set_session_current", json!({"amps": amps}))
    };
    assert_status(&limit(6), "unverified");
    assert_ruled(
        &limit(32),
        "denied",
        "tools.set_session_current.limits.amps.max_increase",
    );
    // A restart of the charger lifts the limit unseen, so the same one can be sent again.
    assert_status(&limit(6), "unverified");
}

#[test]
fn a_freeze_between_two_steps_is_named_as_the_reason() {
    let house = House::with(&everything("none"), &[("garage", Model::Uni)]);
    let home = house.folder.path().to_owned();
    house.garage().intercept(move |request| {
        if request.method == "POST" {
            Command::new(BINARY)
                .arg("freeze")
                .env("INTERLOCK_HOME", &home)
                .output()
                .unwrap();
        }
        None
    });
    let mut mcp = house.mcp();
    let stopped = mcp.call(
        "add_charging_schedule",
        json!({"start": "22:00", "end": "08:00"}),
    );
    assert_ruled(&stopped, "partial", "freeze");
    assert_ruled(
        &mcp.call("get_change", json!({"changeId": stopped["changeId"]})),
        "partial",
        "freeze",
    );
    assert_eq!(writes(house.garage()).len(), 1);
    house.verify();
}

#[test]
fn a_session_limit_in_the_log_may_have_been_lifted_so_it_excuses_nothing() {
    let house = House::new(&everything("none"));
    house.configure(&format!("[mqtt]\nbroker = \"127.0.0.1:{}\"", broker()));
    let call = |tool: &str| house.mcp().call(tool, json!({"amps": 6}));
    assert_status(&call("set_session_current"), "unverified");
    house.set_policy(&(everything("none") + "[tools.set_session_current]\nconfirm = \"none\"\nbeyond = \"deny\"\nlimits.amps = { floor = 16 }"));
    assert_ruled(
        &call("set_session_current"),
        "denied",
        "tools.set_session_current.limits.amps.floor",
    );
    house.set_policy(&(everything("none") + "[limits.nightChargeKWh]\nmin = 20"));
    assert_ruled(
        &call("set_session_current"),
        "denied",
        "limits.nightChargeKWh.min",
    );
    house.garage().state().solar_enabled = true;
    assert_ruled(
        &call("set_charger_current_limit"),
        "denied",
        "limits.nightChargeKWh.min",
    );
}

#[test]
fn a_wrong_zone_is_remembered_for_the_device_and_a_damaged_note_is_a_doubt() {
    let house = under_two_names();
    let zone = json!({"charger": "garage", "timezone": "JST-9", "timezoneCode": 1});
    assert_status(&house.mcp().call("set_device_time", zone), "unverified");
    let add = |end: &str| {
        house.mcp().call(
            "add_charging_schedule",
            json!({"charger": "car", "start": "01:00", "end": end}),
        )
    };
    assert_ruled(&add("07:00"), "needs_approval", "zone");
    let note = std::fs::read_dir(house.path("wrong-zones"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    std::fs::write(note.path(), "junk").unwrap();
    assert_has(&add("08:00")["warnings"], "cannot be read");
    assert_ruled(&add("08:00"), "needs_approval", "zone");
}

#[test]
fn a_charger_under_two_names_is_counted_once() {
    let house = under_two_names();
    house.garage().state().live_a_month();
    let total = |args| {
        house.mcp().call("get_charging_summary", args)["total"]["energyKWh"]
            .as_f64()
            .unwrap()
    };
    let alone = total(json!({"charger": "garage"}));
    assert!(alone > 100.0);
    assert_eq!(total(json!({})), alone);
    assert_has(house.run(&["doctor"]).out, "stand for one device");
}

#[test]
fn braces_in_a_table_never_widen_it_to_every_id() {
    let parameters = ["name", "ext"].map(
        |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}),
    );
    let paths = json!({"/files/{name}.{ext}": {"delete": {"operationId": "drop", "parameters": parameters}}});
    let (house, _api) = shop(
        paths,
        "[tools.\"DELETE /files/{name}.tmp\"]\nconfirm = \"none\"",
    );
    let delete = |name: &str, ext: &str| {
        house
            .mcp()
            .call("shop_drop", json!({"name": name, "ext": ext}))["status"]
            .take()
    };
    assert_eq!(
        [delete("a", "db"), delete("a", "tmp")],
        ["denied", "unverified"]
    );
    house.set_policy(
        &(everything("none")
            + "[tools.\"DELETE /**\"]\ndeny = true\nexcept = [\"DELETE /files/lab-*\"]"),
    );
    assert_eq!(
        [delete("prod", "db"), delete("lab-1", "db")],
        ["denied", "unverified"]
    );
    house.set_policy("mode = \"enforce\"\n[tools.\"DELETE /files/{lab,dev}\"]\nconfirm = \"none\"");
    assert_has(
        house.run(&["policy", "check"]).fails(2),
        "would match every id",
    );
}

#[test]
fn rules_for_an_api_whose_documents_are_missing_stop_nothing_and_are_said_to_be_unchecked() {
    let rules = "[tools.shop_order]\nconfirm = \"none\"\n[tools.iaas_delete_machine]\ndeny = true\n[[examples]]\ntool = \"shop_order\"\nexpect = \"deny\"";
    let (mut house, _api) = shop(json!({}), rules);
    house.set_env("VCFA_HOST", &format!("http://{DEAD}"));
    house.run(&["call", "get_status"]).ok();
    let told = house.run(&["policy", "check"]).ok();
    assert_has(&told, "it describes no operation");
    assert_has(&told, "0 examples passed");
    assert_lacks(&told, "can never match");
}
