//! The two steps, and the three modes.

use crate::support::*;

fn dim(mcp: &mut Mcp) -> Value {
    mcp.call("set_led_brightness", json!({"intensity": 0}))
}

#[test]
fn a_change_is_performed_once_whoever_confirms_it_and_however_often() {
    let house = House::new("household");
    let mut first = house.mcp();
    let preview = first.call("set_home_power_limit", json!({"limitW": 3500}));
    assert_ruled(
        &preview,
        "needs_confirmation",
        "tools.set_home_power_limit.confirm",
    );
    assert_eq!(
        preview["summary"],
        "garage: household limit 4000 W -> 3500 W"
    );
    let again = first.call(
        "set_home_power_limit",
        json!({"limitW": "3500", "charger": "garage"}),
    );
    assert!(again["changeId"] == preview["changeId"] && again["token"] != preview["token"]);
    assert!(writes(house.garage()).is_empty());
    drop(first);

    let mut twins = [house.mcp(), house.mcp(), house.mcp()];
    for (twin, preview) in twins.iter_mut().zip([&preview, &again, &preview]) {
        twin.begin_call(
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"]}),
        );
    }
    twins
        .iter_mut()
        .for_each(|twin| assert_status(&twin.end_call(), "applied"));
    house.garage().state().limit_power = 4000;
    assert_status(&twins[0].confirm(&preview), "applied");
    assert_eq!(writes(house.garage()).len(), 1);
    assert_lacks(
        house.stored_bytes(),
        &preview["token"].as_str().unwrap()[4..],
    );
    house.verify();
}

#[test]
fn a_token_needs_its_own_summary_and_takes_no_other_arguments() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    let (leds, limit) = (
        dim(&mut mcp),
        mcp.call("set_home_power_limit", json!({"limitW": 3500})),
    );
    assert_status(
        &mcp.call(
            "confirm_change",
            json!({"token": limit["token"], "summary": leds["summary"]}),
        ),
        "invalid",
    );
    assert_status(
        &mcp.call(
            "confirm_change",
            json!({"token": limit["token"], "summary": limit["summary"], "limitW": 9000}),
        ),
        "invalid",
    );
    assert_status(
        &mcp.call(
            "confirm_change",
            json!({"token": "ilk_00", "summary": limit["summary"]}),
        ),
        "denied",
    );
    assert_status(
        &mcp.call(
            "set_home_power_limit",
            json!({"limitW": 3500, "token": limit["token"], "note": limit["token"]}),
        ),
        "invalid",
    );
    assert!(writes(house.garage()).is_empty());
    assert_lacks(house.stored_bytes(), &limit["token"].as_str().unwrap()[4..]);
    assert_status(&mcp.confirm(&limit), "applied");
}

#[test]
fn a_token_expires() {
    let house = House::new(&(everything("token") + "[confirm]\nexpires = \"1s\""));
    let mut mcp = house.mcp();
    let preview = dim(&mut mcp);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_ruled(&mcp.confirm(&preview), "denied", "expired");
    assert!(writes(house.garage()).is_empty());
    house.verify();
}

#[test]
fn a_setting_that_moves_voids_the_token_for_good() {
    let house = House::new(&everything("token"));
    let mut mcp = house.mcp();
    let preview = mcp.call("set_home_power_limit", json!({"limitW": 3500}));
    house.garage().state().limit_power = 3600;
    assert_ruled(&mcp.confirm(&preview), "denied", "moved");
    house.garage().state().limit_power = 4000;
    assert_ruled(&mcp.confirm(&preview), "denied", "moved");
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn a_stricter_policy_voids_a_token_and_a_looser_one_spares_no_approval() {
    let house = House::new(&everything("token"));
    let mut mcp = house.mcp();
    let by_token = dim(&mut mcp);
    house.set_policy(&everything("person"));
    assert_ruled(&mcp.confirm(&by_token), "denied", "stricter");
    let by_person = dim(&mut mcp);
    house.set_policy(&everything("none"));
    assert_status(&mcp.confirm(&by_person), "needs_approval");
    assert!(writes(house.garage()).is_empty());
    house.verify();
}

#[test]
fn a_dry_run_gives_the_verdict_and_no_token() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    for (watts, verdict) in [(3500, "token"), (5000, "person"), (50_000, "deny")] {
        let result = mcp.call(
            "set_home_power_limit",
            json!({"limitW": watts, "dryRun": "true"}),
        );
        assert_eq!(
            json!([result["status"], result["verdict"], result["token"]]),
            json!(["dry_run", verdict, null])
        );
    }
    house.set_policy(&everything("token"));
    let earlier = dim(&mut mcp);
    house.set_policy(&everything("none").replace("enforce", "dry-run"));
    assert_status(
        &mcp.call(
            "set_led_brightness",
            json!({"intensity": 0, "dryRun": false}),
        ),
        "dry_run",
    );
    assert_ruled(&mcp.confirm(&earlier), "denied", "mode");
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn with_no_policy_the_mode_is_read_only_and_a_hidden_tool_is_refused() {
    let house = House::new("read-only");
    std::fs::remove_file(house.path("policy.toml")).unwrap();
    let mut mcp = house.mcp();
    assert_has(&mcp.hello["instructions"], "interlock init");
    assert!(
        mcp.tools()
            .iter()
            .all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );
    assert_ruled(&dim(&mut mcp), "denied", "mode");
    assert_has(
        house
            .run(&["call", "set_led_brightness", "intensity=0"])
            .fails(1),
        "read-only",
    );
    assert!(house.garage().take_requests().is_empty());
}

#[test]
fn read_only_can_only_tighten() {
    let mut house = House::new(&everything("token"));
    let preview = dim(&mut house.mcp());
    house.set_env("INTERLOCK_READ_ONLY", "false");
    assert_ruled(
        &Mcp::start(house.command(&["serve", "--read-only"]), json!({})).confirm(&preview),
        "denied",
        "mode",
    );
    house.set_env("INTERLOCK_READ_ONLY", "Yes");
    assert_ruled(&dim(&mut house.mcp()), "denied", "mode");
    house.set_env("INTERLOCK_READ_ONLY", "ture");
    assert_has(
        house.run(&["status"]).fails(2),
        "INTERLOCK_READ_ONLY is \"ture\"",
    );
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn read_only_works_with_a_home_that_cannot_be_written() {
    let mut house = House::new("read-only");
    house.set_env(
        "VIARIS_CHARGERS",
        &format!("garage={}", house.garage().address()),
    );
    // Under a file, which stops root too.
    house.set_env(
        "INTERLOCK_HOME",
        &house.path("policy.toml/home").display().to_string(),
    );
    assert_eq!(
        house.mcp().call("get_status", json!({}))["garage"]["limits"]["homeLimit"],
        4000
    );
    house.set_env("INTERLOCK_POLICY", "household");
    assert_ruled(&dim(&mut house.mcp()), "denied", "log");
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn while_the_policy_is_broken_writes_are_denied_and_reads_keep_the_last_rules() {
    let good = everything("token") + "[reads]\ndeny = [\"get_charging_history\"]";
    let house = House::new(&good);
    let mut mcp = house.mcp();
    let preview = dim(&mut mcp);
    house.set_policy("mode = \"enforce\"\n[tools.set_led_brightness]\nconfrim = \"none\"");
    assert_has(dim(&mut mcp), "line 3");
    assert_ruled(&mcp.confirm(&preview), "denied", "policy");
    assert_ruled(
        &mcp.call("get_charging_history", json!({})),
        "denied",
        "reads.deny",
    );
    assert_eq!(
        mcp.call("get_status", json!({}))["garage"]["power"]["unit"],
        "W"
    );
    house.set_policy(&good);
    assert_status(&mcp.confirm(&preview), "applied");
}

#[test]
fn changes_show_no_more_than_reads_would() {
    let house = House::new(&(everything("none") + "[reads]\ndeny = [\"get_charging_schedule\"]"));
    let mut mcp = house.mcp();
    let window = mcp.call(
        "add_charging_schedule",
        json!({"start": "01:23", "end": "07:00"}),
    );
    let leds = dim(&mut mcp);
    assert_lacks(
        mcp.call("get_change", json!({"changeId": window["changeId"]})),
        "01:23",
    );
    assert_eq!(
        mcp.call("get_change", json!({"changeId": leds["changeId"]}))["observed"],
        json!({"intensity": 0})
    );
    let listed = mcp.call("list_changes", json!({}));
    assert_eq!(
        json!([
            listed["changes"][0]["summary"],
            listed["changes"][1]["summary"],
            listed["changes"][1]["status"]
        ]),
        json!([leds["summary"], null, "applied"])
    );
}
