//! What was judged is what happened. Random plans are performed, and the log's ruling is compared with the simulator.

use std::collections::{BTreeMap, BTreeSet};

use interlock::sim::Model;
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
};

use crate::{model::World, support::*};

const WEEK: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const NOON: &str = "2027-03-01T12:00:00Z";

/// A minute of the week, and the cap that holds in it.
type Minutes = BTreeSet<(u64, u64)>;

fn time() -> impl Strategy<Value = String> {
    (0..96_u32).prop_map(|quarter| format!("{:02}:{:02}", quarter / 4, quarter % 4 * 15))
}

fn call(
    tool: &'static str,
    args: impl Strategy<Value = Value> + 'static,
) -> BoxedStrategy<(&'static str, Value)> {
    args.prop_map(move |args| (tool, args)).boxed()
}

fn settings() -> impl Strategy<Value = (&'static str, Value)> {
    prop_oneof![
        call(
            "set_home_power_limit",
            (10..90_u32).prop_map(|hundreds| json!({"limitW": hundreds * 100}))
        ),
        call(
            "set_charger_current_limit",
            (6..=32_u32).prop_map(|amps| json!({"amps": amps}))
        ),
        call(
            "remove_charging_schedule",
            (1..5_u32).prop_map(|id| json!({"id": id}))
        ),
        call(
            "add_charging_schedule",
            (time(), time()).prop_map(|(start, end)| json!({"start": start, "end": end}))
        ),
    ]
}

fn any_write() -> impl Strategy<Value = (&'static str, Value)> {
    let window = (
        time(),
        time(),
        option::of(1400..7000_u32),
        option::of(subsequence(&WEEK, 1..=7)),
    );
    prop_oneof![
        3 => settings(),
        2 => call("add_charging_schedule", window.prop_map(|(start, end, cap, days)| json!({"start": start, "end": end, "maxPowerW": cap, "days": days}))),
        1 => call("set_led_brightness", select(&[0, 50, 100]).prop_map(|intensity| json!({"intensity": intensity}))),
        1 => call("set_solar_config", (any::<bool>(), option::of(0..4_u8)).prop_map(|(enabled, priority)| json!({"enabled": enabled, "priority": priority}))),
        1 => call("set_charging_allowed", any::<bool>().prop_map(|allowed| json!({"allowed": allowed}))),
        1 => call("apply_charging_plan", (1..20_u32, time()).prop_map(|(kwh, by)| json!({"energyKWh": kwh, "readyBy": by}))),
        1 => call("charge_now", time().prop_map(|until| json!({"until": until}))),
        2 => call("undo_change", (1..8_u32).prop_map(|id| json!({"changeId": id}))),
    ]
}

/// The simulator's own fields, by the tool and the name under which a policy limits each.
fn plain_settings(world: &World) -> BTreeMap<(&'static str, &'static str), Value> {
    let state = world.house.garage().state();
    BTreeMap::from([
        (("set_home_power_limit", "limitW"), json!(state.limit_power)),
        (("set_charger_current_limit", "amps"), json!(state.ampacity)),
        (("set_led_brightness", "intensity"), json!(state.leds)),
        (("set_solar_config", "enabled"), json!(state.solar_enabled)),
        (
            ("set_solar_config", "priority"),
            json!(state.solar_priority),
        ),
        (
            ("set_charging_allowed", "allowed"),
            json!(state.connectors[0].default_state == 1),
        ),
    ])
}

/// The minutes that each of the simulator's tasks opens, by its id.
fn tasks(world: &World) -> BTreeMap<u64, Minutes> {
    let opened = |task: &Value| {
        let number = |pointer: &str| task.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        let [start, length, cap] = ["hourMin", "duration", "maxPower"]
            .map(|name| number(&format!("/initTime/timeList/0/{name}")));
        let days = (0..7).filter(|day| {
            number("/initTime/weekday") == 0 || number("/initTime/weekday") >> day & 1 == 1
        });
        (
            number("/id"),
            days.flat_map(|day| {
                (start..start + length).map(move |minute| (day * 1440 + minute, cap))
            })
            .collect(),
        )
    };
    world.house.garage().state().connectors[0]
        .tasks
        .iter()
        .map(opened)
        .collect()
}

/// The minutes that an effect says that it opens.
fn judged_minutes(effect: &Value) -> Minutes {
    let (values, window) = (
        &effect["values"],
        effect["derived"]["window"]["value"].as_str().unwrap(),
    );
    assert_eq!(
        window.replace("24:00", "00:00"),
        format!(
            "{}-{}",
            values["start"].as_str().unwrap(),
            values["end"].as_str().unwrap()
        )
    );
    let [start, end] = [&window[..5], &window[6..]]
        .map(|time| time[..2].parse::<u64>().unwrap() * 60 + time[3..].parse::<u64>().unwrap());
    let (end, cap) = (
        if end > start { end } else { end + 1440 },
        values["maxPowerW"].as_u64().unwrap_or(0),
    );
    let days = (0..7).filter(|day| {
        values["days"]
            .as_array()
            .is_none_or(|days| days.contains(&json!(WEEK[*day as usize])))
    });
    days.flat_map(|day| (start..end).map(move |minute| ((day * 1440 + minute) % (7 * 1440), cap)))
        .collect()
}

fn judged_case(world: &World) -> Value {
    world.house.events_of("attempt").pop().unwrap()["ruling"]["case"].take()
}

/// What a car that never fills takes from 20:00 to 08:00, in kWh. It goes from noon to noon.
fn live_a_night(world: &World) -> f64 {
    world.house.garage().state().connectors[0]
        .car
        .plug_in(1_000_000);
    world.clock.advance(8 * 3600 + 450);
    let quarter = |_| {
        let watts = world.house.garage().state().connectors[0].car.power;
        world.clock.advance(900);
        watts as f64 / 4000.0
    };
    let kwh = (0..48).map(quarter).sum();
    world.clock.advance(4 * 3600 - 450);
    world.house.garage().state().connectors[0].car.unplug();
    kwh
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_change_on_the_charger_was_judged_and_all_that_was_judged_happened(calls in vec(any_write(), 4..12)) {
        let mut world = World::at(NOON, &everything("none"), Model::Uni, "");
        let mut planned_ids = BTreeSet::new();
        for (tool, args) in calls {
            let (settings_before, tasks_before) = (plain_settings(&world), tasks(&world));
            let result = world.call(tool, args.clone());
            let (settings_after, tasks_after) = (plain_settings(&world), tasks(&world));
            if result["status"] != "applied" {
                // The policy allows everything, so a refusal of a plain setting would make this test prove nothing.
                let is_plain = tool.starts_with("set_") && tool != "set_charging_allowed";
                prop_assert!(!is_plain || result["status"] == "unchanged", "{tool} {args} -> {result}");
                prop_assert_eq!((&settings_before, &tasks_before), (&settings_after, &tasks_after), "{} {} -> {}", tool, args, result);
                continue;
            }
            let case = judged_case(&world);
            let effects_of = |tool: &'static str| case["effects"].as_array().unwrap().iter().filter(move |effect| effect["operation"]["tool"] == tool);
            for ((tool, name), was) in &settings_before {
                let judged = effects_of(tool).find(|effect| effect["values"].get(name).is_some());
                let (from, to) = judged.map_or((was, was), |effect| (&effect["current"][name], &effect["values"][name]));
                prop_assert_eq!((from, to), (was, &settings_after[&(*tool, *name)]), "{} in {}", name, case);
            }
            let added: Vec<_> = tasks_after.iter().filter(|(id, minutes)| tasks_before.get(id) != Some(minutes)).collect();
            let opened: Minutes = added.iter().flat_map(|(_, minutes)| minutes.iter().copied()).collect();
            let judged: Minutes = effects_of("add_charging_schedule").flat_map(judged_minutes).collect();
            // Hours can also open with no new task, and are then judged at the same time on every day.
            let opens_otherwise = tasks_after.is_empty() || ["/enabled", "/allowed"].iter().any(|name| {
                case["effects"][0]["values"].pointer(name).is_some()
            });
            prop_assert!(opened.is_subset(&judged) && (opens_otherwise || opened == judged), "{tool} {args}: {case}");
            let was_closed = |minute: &u64| !tasks_before.is_empty() && tasks_before.values().flatten().all(|(open, _)| open != minute);
            let is_solar = settings_after[&("set_solar_config", "enabled")] == true;
            let freed = (0..7 * 1440).filter(|minute| tasks_after.is_empty() && !is_solar && was_closed(minute));
            prop_assert!(freed.map(|minute| (minute, 0)).all(|minute| judged.contains(&minute)), "{tool} {args}: {case}");

            let removed: BTreeSet<u64> = tasks_before.iter().filter(|(id, minutes)| tasks_after.get(id) != Some(minutes)).map(|(id, _)| *id).collect();
            let judged: BTreeSet<u64> = effects_of("remove_charging_schedule").map(|effect| effect["values"]["id"].as_u64().unwrap()).collect();
            prop_assert!(judged.is_subset(&removed), "{tool} {args}: {case}");
            // A night is judged under its first half's id. Only a task of Interlock's own can go with no effect.
            let is_morning = |id: &u64| tasks_before[id].iter().any(|(minute, _)| minute % 1440 == 0);
            let unjudged: Vec<_> = removed.difference(&judged).filter(|id| !planned_ids.contains(*id)).collect();
            prop_assert!(unjudged.len() <= judged.len() && unjudged.into_iter().all(is_morning), "{tool} {args}: {case}");
            if ["apply_charging_plan", "charge_now"].contains(&tool) {
                planned_ids.extend(added.iter().map(|(id, _)| **id));
            }
        }
        world.house.verify();
    }

    #[test]
    fn the_nights_charge_that_was_judged_is_what_the_car_then_gets(
        calls in vec(prop_oneof![4 => settings(), 1 => call("set_device_time", (-11..12_i64).prop_map(Value::from)), 1 => call("set_device_time", select(&["UTC0", "JST-9", "EST5"]).prop_map(|rule| json!({"timezone": rule, "timezoneCode": 1})))], 3..7),
    ) {
        let mut world = World::at(NOON, &everything("none"), Model::Uni, "[house]\nallowance_w = 0");
        world.house.garage().state().house_power = 0;
        let mut before = live_a_night(&world);
        for (tool, mut args) in calls {
            if let Some(hours) = args.as_i64() {
                args = json!({"epochSeconds": world.app.now().seconds() + hours * 3600});
            }
            let result = world.call(tool, args.clone());
            prop_assert!(result["status"] != "denied", "{tool} {args} -> {result}");
            let case = judged_case(&world);
            let after = live_a_night(&world);
            let night = case["state"].as_array().into_iter().flatten().find(|state| state["name"] == "nightChargeKWh");
            let was_sent = result["status"] == "applied" || result["status"] == "unverified";
            let judged = if was_sent { night } else { None }.map_or([before; 2], |night| ["before", "after"].map(|name| night[name].as_f64().unwrap()));
            prop_assert!((judged[0] - before).abs() < 0.01, "{tool} {args}: judged {judged:?}, and it was {before}");
            // A change of several steps is judged by its worst stage, which may be worse than its end.
            let slack = if result["steps"].is_array() { f64::INFINITY } else { 0.01 };
            prop_assert!(judged[1] < after + 0.01 && after < judged[1] + slack, "{tool} {args}: judged {judged:?}, and it got {after}");
            before = after;
        }
    }
}
