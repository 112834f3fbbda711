//! The first line is part of a path, and the rest is the reply to it.
#![no_main]

use interlock::{model::members, sim::server::Answer};
use interlock_fuzz::{HOUSE, read_or_plan};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((path, body)) = text
        .split_once('\n')
        .map(|(path, body)| (path.to_owned(), body.to_owned()))
    else {
        return;
    };
    HOUSE.charger.intercept(move |request| {
        request
            .path
            .contains(&path)
            .then(|| Answer::new(200, &[], body.as_bytes()))
    });
    let calls = [
        ("get_status", json!({})),
        ("get_configuration", json!({})),
        ("get_charging_schedule", json!({})),
        ("get_charging_history", json!({"limit": 1})),
        (
            "add_charging_schedule",
            json!({"start": "23:00", "end": "7:00"}),
        ),
        ("set_home_power_limit", json!({"limitW": 3000})),
    ];
    calls
        .into_iter()
        .for_each(|(tool, args)| read_or_plan(tool, members(args)));
});
