//! MCP on stdio.

use crate::support::*;

/// What some client is known to refuse.
pub fn assert_portable(tool: &Value) {
    fn check(schema: &Value) {
        let keywords = schema
            .as_object()
            .unwrap_or_else(|| panic!("{schema} is no object"));
        assert!(
            schema["type"].is_string()
                && (schema["type"] != "array" || schema["items"].is_object()),
            "{schema}"
        );
        assert!(
            [
                "$ref", "$defs", "oneOf", "anyOf", "allOf", "format", "nullable"
            ]
            .iter()
            .all(|keyword| !keywords.contains_key(*keyword)),
            "{schema}"
        );
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                name.len() <= 64
                    && name
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)),
                "{name}"
            );
            check(property);
        }
        let choices = schema["enum"].as_array().cloned().unwrap_or_default();
        let distinct: std::collections::HashSet<_> =
            choices.iter().filter_map(Value::as_str).collect();
        assert!(
            distinct.len() == choices.len() && (choices.is_empty() || schema["type"] == "string"),
            "{schema}"
        );
        schema.get("items").into_iter().for_each(check);
    }
    assert!(
        tool["title"].is_string() && tool["description"].is_string(),
        "{tool}"
    );
    check(&tool["inputSchema"]);
}

#[test]
fn tools_have_their_names_true_annotations_and_portable_schemas() {
    let house = House::empty();
    house.write("config.toml", &format!("[chargers]\ngarage = \"{DEAD}\""));
    house.set_policy("ask-always");
    let mut mcp = house.mcp();
    assert_eq!(mcp.hello["serverInfo"]["name"], "interlock");
    assert_has(&mcp.hello["instructions"], "confirm_change");
    let tools = mcp.tools();
    let arguments = |name: &str| {
        let tool = tools
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap_or_else(|| panic!("no {name}"));
        tool["inputSchema"]["properties"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let promised = [
        ("get_status", "charger element"),
        ("get_configuration", "charger sections"),
        ("get_charging_history", "charger limit"),
        ("get_charging_schedule", "charger element"),
        (
            "add_charging_schedule",
            "charger start end maxPowerW days element dryRun",
        ),
        ("remove_charging_schedule", "charger id element dryRun"),
        ("set_charging_allowed", "charger allowed dryRun"),
        ("set_home_power_limit", "charger limitW dryRun"),
        ("set_charger_current_limit", "charger amps dryRun"),
        ("set_solar_config", "charger enabled priority dryRun"),
        ("set_led_brightness", "charger intensity dryRun"),
        (
            "set_device_time",
            "charger epochSeconds timezone timezoneCode dryRun",
        ),
        ("confirm_change", "token summary code"),
        ("undo_change", "changeId dryRun"),
        ("get_change", "changeId"),
    ];
    promised
        .into_iter()
        .for_each(|(name, expected)| assert_eq!(arguments(name), expected));
    for tool in &tools {
        assert_portable(tool);
        let reads = ["get_", "list_", "plan_"]
            .iter()
            .any(|verb| tool["name"].as_str().unwrap().starts_with(verb));
        assert_eq!(tool["annotations"]["readOnlyHint"], reads, "{tool}");
    }
}

#[test]
fn a_duplicate_key_is_judged_as_it_is_sent() {
    let house = House::new(
        &(everything("none")
            + "[tools.set_home_power_limit]\nconfirm = \"none\"\nlimits.limitW.max = 5000"),
    );
    let mut mcp = house.mcp();
    let mut call = |arguments: &str| {
        mcp.send_line(&format!(r#"{{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{{"name":"set_home_power_limit","arguments":{arguments}}}}}"#));
        mcp.end_call()
    };
    assert_status(&call(r#"{"limitW":3000,"limitW":9000}"#), "denied");
    assert_status(&call(r#"{"limitW":3000,"LimitW":9000}"#), "invalid");
    assert_status(&call(r#"{"limitW":9000,"limitW":3000}"#), "applied");
    assert_eq!(
        writes(house.garage()),
        [r#"PUT /modules/modulator {"limitPower":3000}"#]
    );
}

#[test]
fn batches_notifications_and_unknown_methods_write_nothing_and_the_server_lives() {
    let house = House::new(&everything("none"));
    let mut mcp = house.mcp();
    let params = json!({"name": "set_led_brightness", "arguments": {"intensity": 0}});
    mcp.send_line(
        &json!([{"jsonrpc": "2.0", "id": 50, "method": "tools/call", "params": params}])
            .to_string(),
    );
    mcp.send_line(&json!({"jsonrpc": "2.0", "method": "tools/call", "params": params}).to_string());
    mcp.send_line(
        &json!({"jsonrpc": "2.0", "id": 51, "method": "Tools/Call", "params": params}).to_string(),
    );
    mcp.send_line("{broken");
    mcp.send("tools/list", json!({}));
    while mcp.receive()["result"]["tools"].is_null() {}
    assert_eq!(mcp.call("list_changes", json!({})), json!({"changes": []}));
    assert!(house.garage().take_requests().is_empty());
}

#[test]
fn a_crowd_of_readers_shares_the_chargers_answers() {
    let house = House::new("read-only");
    house
        .garage()
        .set_latency(std::time::Duration::from_millis(400));
    let mut mcp = house.mcp();
    (0..50).for_each(|_| mcp.begin_call("get_status", json!({})));
    (0..50).for_each(|_| assert_eq!(mcp.end_call()["garage"]["power"]["home"], 450));
    assert!(house.garage().take_requests().len() <= 5);
}
