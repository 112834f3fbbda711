//! A field that no decision needs can fail nothing, and one that is needed is read as widely as a charger may write it.

use interlock::sim::{Firmware, Model};
use proptest::prelude::*;

use crate::{firmware::*, model::World, support::*};

/// Calls `change` on each object in a reply, with the name under which that object stands.
fn each_object(
    value: &mut Value,
    parent: &str,
    change: &mut dyn FnMut(&str, &mut serde_json::Map<String, Value>),
) {
    match value {
        Value::Object(members) => {
            members
                .iter_mut()
                .for_each(|(name, member)| each_object(member, name, change));
            change(parent, members);
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| each_object(item, parent, change)),
        _ => {}
    }
}

#[test]
fn a_needed_field_that_makes_no_sense_denies_the_write_and_is_named() {
    for (field, nonsense) in [
        ("limitPower", json!("plenty")),
        ("ampacity", json!(-1)),
        ("enabled", json!(2)),
        ("active", json!(null)),
        ("hourMin", json!(1440)),
        ("duration", json!(-1)),
        ("weekday", json!(128)),
        ("maxPower", json!([])),
        ("minPower", json!({})),
        ("defaultState", json!(0.5)),
        ("localtime", json!(-1)),
    ] {
        let house = House::new(&everything("none"));
        night_in_app(&house, 0);
        house.garage().rewrite_replies(move |_, reply| {
            each_object(reply, "", &mut |_, members| {
                members
                    .get_mut(field)
                    .into_iter()
                    .for_each(|each| *each = nonsense.clone())
            });
        });
        let result = house.mcp().set_limit(3000);
        assert_ruled(&result, "denied", "unreadable");
        assert_has(&result["reasons"], field);
        assert!(writes(house.garage()).is_empty());
    }
}

/// The fields on which a verdict or an outcome turns, by path, and the objects that hold them.
const NEEDED: [(&str, &str); 14] = [
    ("/device/localtime", "localtime"),
    ("/device", "serial maxPower ampacity limitPower"),
    ("/elements", "name data cfg minPower limitPower"),
    ("/modules/evsm", "name stat state"),
    ("/modules/modulator?level=stat", "stat evsePower"),
    ("/modules/modulator?level=cfg", "cfg limitPower"),
    ("/modules/modulator/historic", "body"),
    (
        "/modules/scheduler",
        "name data cfg tasks defaultState id active type user group validFrom validTo maxPower \
        initTime day month weekday timeList hourMin duration _initLocaltime",
    ),
    ("/modules/solar", "cfg enabled priority"),
    ("/modules/hmi", "cfg ledsIntensity"),
    ("/modules/spl", "cfg splMode"),
    ("/modules/ocpp", ""),
    ("/modules/modbus", ""),
    ("/modules/mqtt", ""),
];

/// The fields that a read passes on, and that no decision needs.
const SHOWN: &str = "model fwv fwv_pot maxAmpacity elements spl solar idCharge user homePower totalPower totalCurrent \
    limitPowerByPhase maxFvPower cfg stat serverUrl wsConnected enabled addr baud flags name";

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|each| each == name)
}

fn is_needed(path: &str, name: &str) -> bool {
    NEEDED
        .iter()
        .find(|(start, _)| path.starts_with(start))
        .is_some_and(|(_, names)| is_among(names, name))
}

/// Every tool that speaks HTTP, on a charger with a month of history and a night from the app. Gives the reads and the writes.
fn results(
    firmware: Firmware,
    rewrite: impl FnMut(&str, &mut Value) + Send + 'static,
) -> [Vec<Value>; 2] {
    let mut world = World::at(
        "2027-03-01T12:00:00Z",
        &everything("token"),
        Model::Uni,
        TARIFF,
    );
    world.house.garage().state().firmware = firmware;
    world.house.garage().state().history = vec![row(1_790_000_000, 7200, 0, 9000)];
    world.house.garage().state().clock_ahead = 300;
    night_in_app(&world.house, 0b011_1110);
    world.house.garage().rewrite_replies(rewrite);
    let plan = json!({"energyKWh": 9, "readyBy": "22:00"});
    let reads = [
        "get_status",
        "get_configuration",
        "get_charging_schedule",
        "get_charging_history",
        "get_charging_summary",
    ];
    let mut reads = Vec::from(reads.map(|tool| world.call(tool, json!({}))));
    reads.push(world.call("plan_charging", plan.clone()));
    let writes = [
        ("set_device_time", json!({})),
        ("set_home_power_limit", json!({"limitW": 3500})),
        ("set_charger_current_limit", json!({"amps": 16})),
        ("set_charger_current_limit", json!({"amps": 20})),
        ("set_led_brightness", json!({"intensity": 0})),
        ("set_charging_allowed", json!({"allowed": false})),
        ("remove_charging_schedule", json!({"id": 1})),
        ("undo_change", json!({"changeId": 7})),
        (
            "add_charging_schedule",
            json!({"start": "22:00", "end": "07:00", "days": ["sat"], "maxPowerW": 3000}),
        ),
        ("apply_charging_plan", plan),
        ("charge_now", json!({"until": "20:00"})),
        ("set_solar_config", json!({"enabled": true})),
    ];
    let writes = writes.map(|(tool, args)| {
        let result = world.change(tool, args);
        assert_status(&result, "applied");
        json!([
            result["summary"],
            result["changes"],
            result["warnings"],
            result["steps"]
        ])
    });
    reads
        .iter()
        .for_each(|read| assert_lacks(read, "\"error\""));
    let judged = world
        .house
        .events_of("confirmed")
        .into_iter()
        .map(|event| event["ruling"]["case"].clone());
    [reads, writes.into_iter().chain(judged).collect()]
}

fn junk() -> impl Strategy<Value = Option<Value>> {
    let values = [
        json!(-1),
        json!(0.5),
        json!(1e300),
        json!(null),
        json!(""),
        json!("n/a"),
        json!([[]]),
        json!({"id": -1}),
    ];
    prop::option::weighted(0.8, prop::sample::select(values.to_vec()))
}

/// Changes or drops each field that `is_spared` does not spare, and adds one to every object.
fn spoil(
    junk: Vec<Option<Value>>,
    is_spared: fn(&str, &str) -> bool,
) -> impl FnMut(&str, &mut Value) {
    let mut junk = junk.into_iter().cycle();
    move |path, reply| {
        each_object(reply, "", &mut |_, members| {
            members.insert("newInThisFirmware".into(), Value::Null);
            members.retain(|name, member| {
                is_spared(path, name) || junk.next().flatten().map(|junk| *member = junk).is_some()
            });
        });
    }
}

/// The same value, in the `way`th of the spellings that firmware has for it.
fn respell(parent: &str, name: &str, value: &mut Value, way: usize) {
    let is_switch = ["active", "defaultState", "enabled", "spl", "solar"].contains(&name);
    let means_none = (*value == 0 || *value == -1)
        && (is_among(
            "group validFrom validTo weekday day month _initLocaltime",
            name,
        ) || (name == "maxPower" && is_among("tasks timeList", parent)));
    let ways = match value.as_f64() {
        _ if is_switch => {
            let is_on = *value == true || *value == 1;
            vec![
                json!(is_on),
                json!(u8::from(is_on)),
                json!(f64::from(u8::from(is_on))),
                json!(is_on.to_string()),
            ]
        }
        _ if means_none => vec![json!(0), json!(-1), json!(-1.0)],
        Some(watts) if name.ends_with("Power") => {
            vec![json!(watts + 0.25), json!(watts.to_string())]
        }
        Some(number) => vec![json!(number), json!(number.to_string())],
        None => return,
    };
    *value = ways[way % ways.len()].clone();
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn no_result_changes_with_the_fields_that_are_not_used(junk in prop::collection::vec(junk(), 7..40), firmware in prop::sample::select(&Firmware::ALL)) {
        let spoilt = results(firmware, spoil(junk, |path, name| is_needed(path, name) || is_among(SHOWN, name)));
        prop_assert_eq!(spoilt, results(firmware, |_, _| {}));
    }

    #[test]
    fn a_field_that_is_only_shown_fails_no_read_and_changes_no_write(junk in prop::collection::vec(junk(), 7..40)) {
        let [_, writes] = results(Firmware::default(), spoil(junk, is_needed));
        let [_, expected] = results(Firmware::default(), |_, _| {});
        prop_assert_eq!(writes, expected);
    }

    #[test]
    fn no_result_changes_with_how_a_value_is_spelt(ways in prop::collection::vec(0..12_usize, 7..40)) {
        let mut ways = ways.into_iter().cycle();
        let respelt = results(Firmware::default(), move |_, reply| {
            each_object(reply, "", &mut |parent, members| {
                members.iter_mut().for_each(|(name, value)| respell(parent, name, value, ways.next().unwrap()));
            });
        });
        prop_assert_eq!(respelt, results(Firmware::default(), |_, _| {}));
    }
}
