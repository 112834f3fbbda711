use interlock::sim::Model;

use crate::support::*;

#[test]
fn a_freeze_stops_running_servers_voids_what_waits_and_needs_the_passphrase_to_lift() {
    let house = House::new("household");
    house.set_passphrase();
    let phone = house.phone();
    let mut mcp = house.mcp();
    let (by_token, by_person) = (
        mcp.call("set_led_brightness", json!({"intensity": 0})),
        mcp.set_limit(5000),
    );
    let code = phone.last_code();
    assert_has(house.run(&["freeze"]).ok(), "2 waiting changes voided");
    assert_has(&phone.texts()[1], "frozen");
    assert_ruled(&mcp.set_limit(3500), "denied", "freeze");
    assert_eq!(mcp.call("get_policy", json!({}))["frozen"], true);
    house.run(&["unfreeze"]).fails(1);
    house
        .terminal(&["unfreeze"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    assert_ruled(&mcp.confirm(&by_token), "denied", "freeze");
    assert_ruled(&mcp.confirm_with(&by_person, &code), "denied", "freeze");
    assert!(writes(house.garage()).is_empty());
    assert_status(&mcp.set_limit(3500), "applied");
    house.verify();
}

#[test]
fn a_freeze_works_while_the_settings_are_broken_and_stops_a_change_between_its_steps() {
    let house = House::new(&everything("none"));
    let mut mcp = house.mcp();
    house.write("config.toml", "not toml");
    let mut freeze = house.command(&["freeze"]);
    house.garage().intercept(move |request| {
        (request.method == "POST")
            .then(|| freeze.output().unwrap())
            .and(None)
    });
    let result = mcp.call(
        "add_charging_schedule",
        json!({"start": "23:00", "end": "06:00"}),
    );
    assert_eq!(
        json!([result["status"], result["steps"][1]["status"]]),
        json!(["partial", "not_sent"])
    );
    assert_eq!(writes(house.garage()).len(), 1);
}

#[test]
fn ten_different_denials_lock_that_target_out() {
    let house = House::with(
        "household",
        &[("garage", Model::Uni), ("drive", Model::Uni)],
    );
    house.set_passphrase();
    let phone = house.phone();
    let mut mcp = house.mcp();
    let leds = |charger| {
        house.mcp().call(
            "set_led_brightness",
            json!({"charger": charger, "intensity": 0}),
        )
    };
    let mut probe = |watts, dry_run| {
        mcp.call(
            "set_home_power_limit",
            json!({"charger": "garage", "limitW": watts, "dryRun": dry_run}),
        )
    };
    for watts in 20_001..=20_009 {
        assert_status(&probe(watts, false), "denied");
        probe(watts, false);
        probe(watts + 100, true);
    }
    let earlier = leds("garage");
    assert_status(&earlier, "needs_confirmation");
    probe(20_010, false);
    assert_has(&phone.texts()[0], "looks like an agent probing");
    assert_has(house.run(&["status"]).ok(), "garage is locked out");
    assert_ruled(&mcp.confirm(&earlier), "denied", "lockout");
    assert_ruled(&leds("garage"), "needs_approval", "lockout");
    assert_status(&leds("drive"), "needs_confirmation");
    house
        .terminal(&["unfreeze"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    assert_status(&leds("garage"), "needs_confirmation");
    house.verify();
}

#[test]
fn an_undo_is_judged_as_the_write_that_it_is() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    let (dimmed, lowered) = (
        mcp.change("set_led_brightness", json!({"intensity": 0})),
        mcp.set_limit(3500),
    );
    let mut undo =
        |change: &Value| mcp.change("undo_change", json!({"changeId": change["changeId"]}));
    assert_eq!(
        undo(&dimmed)["summary"],
        "garage: LED brightness 0% -> 100%"
    );
    assert_eq!(house.garage().state().leds, 100);
    assert_has(undo(&dimmed), "has moved since");
    let raising = undo(&lowered);
    assert_ruled(
        &raising,
        "needs_approval",
        "tools.set_home_power_limit.limits.limitW.max_increase",
    );
    assert_has(undo(&raising), "only one that was applied");
}

#[test]
fn an_undo_needs_its_own_table_and_is_charged_as_the_write() {
    let leds = "mode = \"enforce\"\n[tools.set_led_brightness]\nconfirm = \"none\"\nrate = { max = 2, per = \"1h\" }\n";
    let house = House::new(leds);
    let mut mcp = house.mcp();
    mcp.call("set_led_brightness", json!({"intensity": 0}));
    assert_ruled(
        &mcp.call("undo_change", json!({"changeId": 1})),
        "denied",
        "tools",
    );
    house.set_policy(&format!("{leds}[tools.undo_change]\nconfirm = \"token\""));
    assert_has(house.run(&["undo", "1"]).ok(), "applied");
    assert_ruled(
        &mcp.call("set_led_brightness", json!({"intensity": 0})),
        "denied",
        "tools.set_led_brightness.rate",
    );
}

#[test]
fn a_removed_window_comes_back_with_all_its_fields() {
    let house = House::new(&everything("none"));
    let mut theirs = task(7, 600, 90);
    theirs["initTime"]["weekday"] = json!(0b10);
    theirs["initTime"]["timeList"]
        .as_array_mut()
        .unwrap()
        .push(json!({"hourMin": 900, "duration": 30, "maxPower": 3000}));
    let more = json!({"user": "04AB", "priority": 3, "solarPriority": 2, "minCurrent": 8, "type": 0, "validFrom": 0, "validTo": 0, "maxPower": -1, "chargeRelated": 0});
    theirs["initTime"]["timeList"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|slot| slot["phases"] = json!(1));
    theirs
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    house.garage().state().connectors[0].tasks = vec![theirs.clone()];
    let mut mcp = house.mcp();
    let removed = mcp.call("remove_charging_schedule", json!({"id": 7}));
    let undo = json!({"changeId": removed["changeId"]});

    house.garage().state().connectors[0].tasks = vec![task(7, 0, 60)];
    assert_has(mcp.call("undo_change", undo.clone()), "has moved since");
    house.garage().state().connectors[0].tasks.clear();
    assert_status(&mcp.call("undo_change", undo), "applied");
    assert_eq!(house.garage().state().connectors[0].tasks, [theirs]);
}

#[test]
fn only_the_owners_undo_works_while_frozen() {
    let house = House::new("household");
    house.set_passphrase();
    let mut mcp = house.mcp();
    mcp.set_limit(3500);
    house.run(&["freeze"]).ok();
    assert_ruled(
        &mcp.call("undo_change", json!({"changeId": 1})),
        "denied",
        "freeze",
    );
    assert_has(house.run(&["undo", "1"]).fails(1), "frozen");
    assert_has(
        house
            .terminal(&["undo", "1"])
            .answer("Passphrase", PASSPHRASE)
            .ok(),
        "applied: garage: household limit 3500 W -> 4000 W",
    );
    assert_ruled(&mcp.set_limit(3500), "denied", "freeze");
    house.verify();
}
