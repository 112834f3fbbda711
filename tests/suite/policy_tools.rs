use crate::support::*;

#[test]
fn the_presets_load_without_a_warning() {
    let house = House::new("read-only");
    for preset in ["read-only", "household", "ask-always"] {
        assert_lacks(house.run(&["policy", "check", preset]).ok(), "warning");
    }
}

#[test]
fn check_reports_every_error_with_its_source_line() {
    let house = House::new(
        "mode = \"enforce\"\n[tools.set_leds]\nconfirm = \"none\"\n[limits.siteTotalW]\nmin = 9\nmax = 1",
    );
    let told = house.run(&["policy", "check"]).fails(2);
    assert_has(&told, "line 2: unknown tool `set_leds`");
    assert_has(&told, "    4 | [limits.siteTotalW]");
}

#[test]
fn check_warns_of_rules_that_do_not_do_what_they_seem_to() {
    let limit = "[tools.set_home_power_limit]\nconfirm = \"none\"\n";
    let cases = [
        ("[tools.\"sett_*\"]\ndeny = true".into(), "can never match"),
        (
            "[tools.\"DELETE /iaas/**\"]\ndeny = true".into(),
            "can never match",
        ),
        (
            "[tools.\"DELETE /iaas/machines\"]\nconfirm = \"none\"\nlimits.id.allow = [1]".into(),
            "can never match",
        ),
        ("[reads]\ndeny = [\"read_*\"]".into(), "can never match"),
        (
            format!("{limit}targets = [\"garge\"]"),
            "did you mean `garage`?",
        ),
        (format!("{limit}hours = []"), "can never match"),
        (
            format!("{limit}limits.limitW.allow = []"),
            "add `optional = true`",
        ),
        (
            format!("{limit}[tools.\"set_*\"]\nconfirm = \"person\""),
            "`confirm` in [tools.set_home_power_limit] is hidden by the stricter",
        ),
        (
            format!("{limit}[tools.\"*\"]\ndeny = true"),
            "is hidden by the stricter",
        ),
        (
            format!(
                "{limit}limits.limitW.max = 9000\n[tools.\"set_*\"]\nconfirm = \"none\"\nlimits.limitW.max = 5000"
            ),
            "`max` of `limitW` is hidden",
        ),
        (
            format!("{limit}limits.limitW.max_delta = 100"),
            "no `budget` or `rate`",
        ),
    ];
    let house = House::new("read-only");
    for (rules, warning) in cases {
        house.set_policy(&format!("mode = \"enforce\"\n{rules}"));
        let told = house.run(&["policy", "check"]).ok();
        assert_has(&told, warning);
        assert_has(told, "0 examples passed, 1 warning");
    }
}

#[test]
fn show_gives_the_worst_case_from_the_present_values() {
    let house = House::new("household");
    let told = house.run(&["policy", "show"]).ok();
    for part in [
        "household limit: 2880 to 4000 W (now 4000 W)",
        "charger current: 6 to 32 A",
        "The agent can do alone:",
        "With a person",
        "Never:",
    ] {
        assert_has(&told, part);
    }
    assert_has(
        house.run(&["policy", "show", "ask-always"]).ok(),
        "household limit: it cannot move it",
    );
    assert_has(
        House::empty().run(&["policy", "show", "household"]).ok(),
        "down by 2000 W and up by 0 W",
    );
}

#[test]
fn explain_gives_each_rule_and_leaves_no_trace() {
    let house = House::new("household");
    house.mcp().set_limit(3500);
    writes(house.garage());
    let events = house.events().len();
    let told = house
        .run(&["policy", "explain", "set_home_power_limit", "limitW=4500"])
        .ok();
    for part in [
        "ok      tools.set_home_power_limit.limits.limitW.max:",
        "person  tools.set_home_power_limit.limits.limitW.max_increase:",
        "would add up to 1500 W in 24h",
        "verdict: person",
    ] {
        assert_has(&told, part);
    }
    assert!(house.events().len() == events && writes(house.garage()).is_empty());
    assert_has(
        house
            .run(&[
                "--policy",
                "read-only",
                "policy",
                "explain",
                "set_led_brightness",
                "intensity=0",
            ])
            .ok(),
        "verdict: deny",
    );
}

#[test]
fn replay_spends_the_new_policys_budgets_over_the_old_attempts() {
    let house = House::new(&everything("none"));
    let mut mcp = house.mcp();
    for watts in [3900, 9000, 3800, 3700] {
        mcp.set_limit(watts);
    }
    let stricter = house.write(
        "new.toml",
        &(everything("none")
            + "rate = { max = 2, per = \"1h\" }\nbeyond = \"person\"\nlimits.limitW.max = 5000"),
    );
    let told = house.run(&["policy", "replay", &stricter]).ok();
    let lines: Vec<&str> = told.lines().map(str::trim).collect();
    assert!(
        lines[0].starts_with("2 ")
            && lines[0].contains("none -> deny")
            && lines[1].starts_with("4 ")
            && lines[1].contains("none -> person"),
        "{told}"
    );
    assert_has(lines[2], "2 of 4 attempts");
    assert_has(
        house.run(&["policy", "replay", "policy.toml"]).ok(),
        "0 of 4 attempts",
    );
}

#[test]
fn check_has_no_complaint_about_rules_that_only_come_close_to_a_mistake() {
    let limit = "[tools.set_home_power_limit]\nconfirm = \"none\"\n";
    let example = |more: &str| {
        format!("\n[[examples]]\ntool = \"set_home_power_limit\"\nargs.limitW = 1\n{more}")
    };
    let cases = [
        format!("{limit}limits.limitW = {{ min = 5, max = 5 }}"),
        format!("{limit}limits.limitW = {{ allow = [], optional = true }}"),
        format!("{limit}limits.limitW.max_increase = 0"),
        format!("{limit}limits.limitW.max_delta = 1\nrate = {{ max = 1, per = \"1h\" }}"),
        format!("{limit}limits.limitW = {{ max_delta = 1, budget = {{ amount = 1, per = \"1h\" }} }}"),
        limit.replace("none", "person") + "limits.limitW.max_delta = 1",
        format!("{limit}limits.limitW.max = 5\n[tools.\"set_*\"]\nconfirm = \"none\"\nlimits.limitW.max = 5"),
        "[tools.set_solar_config]\ndeny = true\nlimits.enabled.allow = [true]\n[tools.\"*\"]\ndeny = true".into(),
        "[reads]\ndeny = [\"get_c*\"]".into(),
        format!("{limit}limits.limitW.floor = 5") + &example("current.limitW = 1\nexpect = \"none\""),
        format!("{limit}targets = [\"Garage\"]") + &example("target = \"drive\"\nexpect = \"deny\""),
        format!("{limit}hours = [\"1:00-2:00\"]") + &example("at = \"3:00\"\nexpect = \"deny\""),
    ];
    let house = House::new("read-only");
    for rules in cases {
        house.set_policy(&format!("mode = \"enforce\"\n{rules}"));
        assert_lacks(house.run(&["policy", "check"]).ok(), "warning");
    }
}

#[test]
fn the_agent_is_told_each_kind_of_rule_and_whether_a_person_can_pass_it() {
    let house = House::new(
        "mode = \"enforce\"\n[limits.siteTotalW]\nmax = 9\n[tools.set_home_power_limit]\nconfirm = \"token\"\nbeyond = \"person\"\n\
        targets = [\"garage\"]\nrate = { max = 2, per = \"1h\" }\nlimits.limitW = { min = 1, max = 9, ceiling = 8, alone = [2, 3], max_increase = 0 }",
    );
    let told = house.mcp().call("get_policy", json!({}));
    let allowance = json!({
    "confirm": "token",
    "always": ["only on garage", "the household limit is from 1 W to 9 W"],
    "withoutAPerson": ["at most 2 changes in any 1h", "the household limit is at most 8 W", "the household limit is one of 2 W, 3 W", "the household limit does not rise"],
    });
    assert_eq!(told["writes"], json!({"set_home_power_limit": allowance}));
    assert_eq!(
        told["resultingState"]["always"],
        json!(["what all chargers may draw together is at most 9 W"])
    );
}
