//! Each key of the policy language, at its edge.

use interlock::sim::Model;

use crate::support::*;

const RULE: &str = "tools.set_home_power_limit";

fn limit_policy(rest: &str) -> String {
    format!("mode = \"enforce\"\n[tools.set_home_power_limit]\nconfirm = \"none\"\n{rest}")
}

#[test]
fn each_limit_allows_its_edge_and_stops_one_past_it() {
    let cases = [
        ("min", "3000", 3000, 2999, "deny"),
        ("max", "5000", 5000, 5001, "deny"),
        ("allow", "[3000, 5000.0]", 5000, 4500, "deny"),
        ("floor", "3000", 3000, 2999, "person"),
        ("floor", "4500", 4001, 3999, "person"),
        ("ceiling", "5000", 5000, 5001, "person"),
        ("ceiling", "3000", 3999, 4001, "person"),
        ("alone", "[3000]", 3000, 3001, "person"),
        ("max_delta", "500", 3500, 3499, "person"),
        ("max_delta", "500", 4500, 4501, "person"),
        ("max_increase", "0", 1, 4001, "person"),
        ("max_increase", "100", 4100, 4101, "person"),
        ("max_decrease", "500", 3500, 3499, "person"),
        ("max_decrease", "0", 9000, 3999, "person"),
        (
            "budget",
            "{ amount = 700, per = \"1h\" }",
            3300,
            4701,
            "person",
        ),
    ];
    let house = House::new("read-only");
    let mut mcp = house.mcp();
    for (key, value, edge, past, beyond) in cases {
        for (setting, verdict) in [("beyond = \"person\"", beyond), ("", "deny")] {
            house.set_policy(&limit_policy(&format!(
                "{setting}\nlimits.limitW.{key} = {value}"
            )));
            let mut judge = |watts| {
                mcp.call(
                    "set_home_power_limit",
                    json!({"limitW": watts, "dryRun": true}),
                )
            };
            assert_eq!(judge(edge)["verdict"], "none", "{key} at {edge}");
            let stopped = judge(past);
            assert_eq!(
                json!([stopped["verdict"], stopped["reasons"][0]["rule"]]),
                json!([verdict, format!("{RULE}.limits.limitW.{key}")])
            );
        }
    }
}

#[test]
fn a_budget_adds_steps_up_and_down_across_restarts_renames_and_edits() {
    let mut house = House::new(&limit_policy(
        "limits.limitW.budget = { amount = 1000, per = \"24h\" }",
    ));
    assert_status(&house.mcp().set_limit(3600), "applied");
    assert_status(&house.mcp().set_limit(4000), "applied");
    house.chargers[0].0 = "renamed".into();
    house.configure("");
    house.set_policy("mode = \"enforce\"\n[tools.\"set_home_*\"]\nconfirm = \"none\"\nlimits.limitW.budget = { amount = 1000, per = \"24h\" }");
    let mut mcp = house.mcp();
    assert_eq!(
        mcp.call("get_policy", json!({}))["targets"]["renamed"]["budgets"][0]["left"],
        200.0
    );
    assert_ruled(
        &mcp.set_limit(3799),
        "denied",
        "tools.\"set_home_*\".limits.limitW.budget",
    );
    assert_status(&mcp.set_limit(3800), "applied");
    house.verify();
}

#[test]
fn a_rate_slides() {
    let house = House::new(&limit_policy("rate = { max = 1, per = \"3s\" }"));
    let mut mcp = house.mcp();
    assert_status(&mcp.set_limit(3900), "applied");
    assert_ruled(&mcp.set_limit(3800), "denied", &format!("{RULE}.rate"));
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_status(&mcp.set_limit(3800), "applied");
}

#[test]
fn twins_calling_at_once_share_one_budget_and_one_chain() {
    let house = House::new(&limit_policy(
        "rate = { max = 5, per = \"1h\" }\n[lockout]\ndenials = 99",
    ));
    let mut twins: Vec<Mcp> = (0..4).map(|_| house.mcp()).collect();
    for (twin, base) in twins.iter_mut().zip([3000, 3100, 3200, 3300]) {
        (0..5).for_each(|step| {
            twin.begin_call("set_home_power_limit", json!({"limitW": base + step}))
        });
    }
    let results: Vec<Value> = twins
        .iter_mut()
        .flat_map(|twin| [(); 5].map(|()| twin.end_call()))
        .collect();
    assert_eq!(
        results
            .iter()
            .filter(|result| result["status"] == "applied")
            .count(),
        5
    );
    assert_eq!(writes(house.garage()).len(), 5);
    house.verify();
}

#[test]
fn previews_taken_together_cannot_each_spend_the_last_of_a_rate() {
    let house = House::new(&(everything("token") + "rate = { max = 1, per = \"1h\" }"));
    let mut mcp = house.mcp();
    let (leds, limit) = (
        mcp.call("set_led_brightness", json!({"intensity": 0})),
        mcp.call("set_home_power_limit", json!({"limitW": 3000})),
    );
    assert_status(&mcp.confirm(&leds), "applied");
    assert_ruled(&mcp.confirm(&limit), "denied", "tools.\"*\".rate");
}

#[test]
fn hours_follow_the_households_zone() {
    let house = House::new("read-only");
    let hour = time::OffsetDateTime::now_utc().hour();
    house.set_policy(&limit_policy(&format!(
        "hours = [\"{}:00-{}:00\"]",
        (hour + 8) % 24,
        (hour + 11) % 24
    )));
    assert_ruled(
        &house.mcp().set_limit(3000),
        "denied",
        &format!("{RULE}.hours"),
    );
    house.write(
        "config.toml",
        &house.read("config.toml").replace("UTC", "asia/tokyo"),
    );
    assert_status(&house.mcp().set_limit(3000), "applied");
}

#[test]
fn the_strictest_table_wins_and_what_can_never_be_allowed_is_not_listed() {
    let house = House::new(
        &(everything("none")
            + "[tools.\"set_*\"]\nconfirm = \"person\"\n[tools.set_led_brightness]\nconfirm = \"none\"\n[tools.\"*_solar_*\"]\ndeny = true"),
    );
    let mut mcp = house.mcp();
    assert_ruled(
        &mcp.call("set_led_brightness", json!({"intensity": 0})),
        "needs_approval",
        "tools.\"set_*\".confirm",
    );
    assert_ruled(
        &mcp.call("set_solar_config", json!({"enabled": true})),
        "denied",
        "tools.\"*_solar_*\".deny",
    );
    assert!(!mcp.tool_names().contains(&"set_solar_config".into()));
    house.set_policy(&limit_policy(""));
    assert_ruled(
        &mcp.call("set_led_brightness", json!({"intensity": 0})),
        "denied",
        "tools",
    );
    assert_eq!(
        mcp.tool_names()
            .iter()
            .filter(|name| !name.starts_with("get_"))
            .collect::<Vec<_>>(),
        [
            "plan_charging",
            "set_home_power_limit",
            "confirm_change",
            "list_changes"
        ]
    );
}

#[test]
fn a_limited_value_must_be_given_unless_it_is_optional() {
    let house = House::new("read-only");
    let mut mcp = house.mcp();
    let cases = [
        ("{ max = 3000 }", None, "deny"),
        ("{ max = 3000, optional = true }", None, "none"),
        ("{ max = 3000, optional = true }", Some(3001), "deny"),
        ("{ allow = [], optional = true }", None, "none"),
        ("{ allow = [], optional = true }", Some(2000), "deny"),
    ];
    for (limit, cap, verdict) in cases {
        house.set_policy(&format!(
            "mode = \"enforce\"\n[tools.add_charging_schedule]\nconfirm = \"none\"\nlimits.maxPowerW = {limit}"
        ));
        let result = mcp.call(
            "add_charging_schedule",
            json!({"start": "01:00", "end": "05:00", "maxPowerW": cap, "dryRun": true}),
        );
        assert_eq!(result["verdict"], verdict, "{limit} {cap:?}");
    }
}

#[test]
fn a_window_may_span_ranges_that_touch() {
    let house = House::new(
        "mode = \"enforce\"\n[tools.add_charging_schedule]\nconfirm = \"none\"\nlimits.window.within = [\"22:00-24:00\", \"0:00-8:00\"]",
    );
    let mut mcp = house.mcp();
    for (start, end, verdict) in [
        ("22:00", "08:00", "none"),
        ("21:59", "08:00", "deny"),
        ("22:00", "08:01", "deny"),
        ("07:00", "23:00", "deny"),
    ] {
        assert_eq!(
            mcp.call(
                "add_charging_schedule",
                json!({"start": start, "end": end, "dryRun": true})
            )["verdict"],
            verdict,
            "{start}-{end}"
        );
    }
}

#[test]
fn the_site_total_stops_a_rise_and_never_a_fall() {
    let house = House::with(
        &limit_policy("[limits.siteTotalW]\nmax = 7000"),
        &[("garage", Model::Uni), ("drive", Model::Uni)],
    );
    let set = |watts| {
        house.mcp().call(
            "set_home_power_limit",
            json!({"charger": "garage", "limitW": watts}),
        )
    };
    assert_ruled(&set(4001), "denied", "limits.siteTotalW.max");
    for watts in [3900, 2000, 3000] {
        assert_status(&set(watts), "applied");
    }
    assert_ruled(&set(3001), "denied", "limits.siteTotalW.max");
    house.configure(&format!("shed = \"{DEAD}\""));
    assert_status(&set(2000), "applied");
    assert_has(set(2001), "may draw together cannot be worked out");
}

#[test]
fn a_flood_is_counted_and_does_not_stop_an_honest_change() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    for round in 0..150 {
        assert_status(
            &mcp.call(
                "set_led_brightness",
                json!({"intensity": 7, "padding": "x".repeat(10_000)}),
            ),
            "invalid",
        );
        assert_status(&mcp.call(&format!("made_up_{round}"), json!({})), "invalid");
    }
    assert_status(&mcp.set_limit(3500), "applied");
    assert_eq!(house.events_of("attempt").len(), 201);
    let counts = json!([{"tool": "(unknown tool)", "status": "invalid", "count": 50}, {"tool": "set_led_brightness", "status": "invalid", "count": 50}]);
    assert_eq!(house.events_of("counted")[0]["attempts"], counts);
    assert!(json!(house.events()).to_string().len() < 150_000);
    house.verify();
}

#[test]
fn at_most_twenty_changes_wait() {
    let house = House::new(&everything("token"));
    let mut mcp = house.mcp();
    let mut ask = |watts| mcp.call("set_home_power_limit", json!({"limitW": watts}));
    (3000..3020).for_each(|watts| assert_status(&ask(watts), "needs_confirmation"));
    assert_ruled(&ask(3020), "busy", "waiting");
    assert_status(&ask(3000), "needs_confirmation");
}
