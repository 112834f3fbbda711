use std::{
    io::{Read, Write},
    net::TcpListener,
};

use interlock::{
    sim::Model,
    targets::charging::energy::planner::{Candidate, Need, cheapest},
};
use proptest::prelude::*;

use crate::{model::World, support::*};

/// How many units a choice gives and what it costs, if it is allowed at all.
fn worth(
    slots: &[Candidate],
    need: Need,
    max_tasks: usize,
    chosen: &[usize],
) -> Option<(std::cmp::Reverse<usize>, i64)> {
    let tasks = chosen
        .iter()
        .filter(|at| slots[**at].breaks_task || **at == 0 || !chosen.contains(&(**at - 1)))
        .count();
    let units: Vec<usize> = chosen
        .iter()
        .flat_map(|at| vec![*at; slots[*at].units.into()])
        .take(need.units)
        .collect();
    let costs = (1..).zip(&units).map(|(nth, at)| {
        Some(
            slots[*at].cost?
                * if nth == need.units {
                    need.last_permille
                } else {
                    1000
                },
        )
    });
    Some((std::cmp::Reverse(units.len()), costs.sum::<Option<i64>>()?))
        .filter(|_| tasks <= max_tasks && units.last() == chosen.last())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_planner_matches_brute_force(
        slots in prop::collection::vec((prop::option::weighted(0.85, -5..20_i64), prop::bool::weighted(0.15), 1..4_u8), 0..11),
        wanted in 1..16_usize, last_permille in 1..=1000_i64, max_tasks in 0..4_usize,
    ) {
        let slots: Vec<Candidate> = slots.into_iter().map(|(cost, breaks_task, units)| Candidate { cost, units, breaks_task }).collect();
        let need = Need { units: wanted, last_permille };
        let subsets = (0..1_u32 << slots.len()).map(|set| (0..slots.len()).filter(|at| set >> at & 1 == 1).collect::<Vec<_>>());
        let best = subsets.filter_map(|chosen| worth(&slots, need, max_tasks, &chosen)).min();
        prop_assert_eq!(worth(&slots, need, max_tasks, &cheapest(&slots, need, max_tasks)), best);
    }
}

const TARIFF: &str = "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.30\nperiods = [{ hours = [\"23:00-01:00\"], price = 0.10 }, { hours = [\"04:00-06:00\"], price = 0.20 }, { hours = [\"15:00-16:00\"], price = 0.05 }]\n";

fn at_noon(policy: &str, more: &str) -> World {
    World::at(
        "2027-03-01T12:00:00Z",
        policy,
        Model::Uni,
        &format!("{TARIFF}{more}"),
    )
}

fn hours(windows: &Value) -> Vec<String> {
    windows
        .as_array()
        .unwrap()
        .iter()
        .map(|window| {
            format!(
                "{}-{}",
                window["start"].as_str().unwrap(),
                window["end"].as_str().unwrap()
            )
        })
        .collect()
}

fn schedule(world: &mut World) -> Vec<String> {
    hours(&world.call("get_charging_schedule", json!({}))["garage"]["windows"])
}

#[test]
fn a_plan_keeps_to_the_policy_the_slots_and_the_sun_and_says_what_it_cannot_do() {
    let plan = |world: &mut World, kwh: f64| {
        world.call(
            "plan_charging",
            json!({"energyKWh": kwh, "readyBy": "7:00"}),
        )["garage"]
            .clone()
    };
    let free = plan(&mut at_noon("read-only", ""), 14.0);
    assert_eq!(
        hours(&free["windows"]),
        ["15:00-16:00", "23:00-01:00", "04:00-05:00"]
    );
    assert_eq!(
        [&free["cost"], &free["costIfChargingNow"], &free["saving"]],
        [1.58, 3.33, 1.75]
    );

    let mut household = at_noon("household", "");
    assert_eq!(
        hours(&plan(&mut household, 14.0)["windows"]),
        ["23:00-01:00", "04:00-06:00"]
    );
    household.house.garage().state().clock_ahead = 900;
    let short = plan(&mut household, 50.0);
    assert_eq!(
        json!([short["deliversAll"], short["energyKWh"]]),
        json!([false, 31.5])
    );
    assert_has(&short["warnings"], "clock is about 15 minutes off");
    assert_ruled(
        &household.call(
            "apply_charging_plan",
            json!({"energyKWh": 50, "readyBy": "07:00"}),
        ),
        "denied",
        "target",
    );

    let mut crowded = at_noon("read-only", "");
    crowded.house.garage().state().connectors[0].tasks =
        (1..=9).map(|id| task(id, 780 + id, 1)).collect();
    let one_task = plan(&mut crowded, 7.0);
    assert_eq!(hours(&one_task["windows"]), ["14:00-16:00"]);
    assert_has(
        &one_task["warnings"],
        "will start the car sooner, at 2027-03-01 13:01",
    );
    assert_eq!(
        hours(
            &plan(
                &mut at_noon(
                    "read-only",
                    "[solar]\nhours = \"13:00-15:00\"\nsurplus_w = 3000"
                ),
                7.0
            )["windows"]
        ),
        ["13:00-15:00"]
    );
}

#[test]
fn a_stored_plan_charges_the_car_and_replaces_only_the_previous_plan() {
    let mut world = at_noon(&everything("token"), "");
    world.house.garage().state().connectors[0].tasks = vec![task(1, 600, 30)];
    let apply = |world: &mut World, kwh| {
        world.change(
            "apply_charging_plan",
            json!({"energyKWh": kwh, "readyBy": "07:00"}),
        )
    };
    assert_status(&apply(&mut world, 14), "applied");
    assert_status(&apply(&mut world, 14), "unchanged");
    world.restart();
    world.house.garage().take_requests();
    assert_status(&apply(&mut world, 17), "applied");
    assert_eq!(
        writes(world.house.garage())
            .iter()
            .map(|write| &write[..4])
            .collect::<Vec<_>>(),
        ["POST", "DELE"]
    );
    assert_eq!(
        schedule(&mut world),
        ["10:00-10:30", "15:00-16:00", "23:00-01:00", "04:00-06:00"]
    );

    world.house.garage().state().connectors[0]
        .car
        .plug_in(17_000);
    world.clock.advance(19 * 3600);
    assert_eq!(
        world.house.garage().state().connectors[0].car.state_code(),
        8
    );
    assert_status(
        &world.change(
            "apply_charging_plan",
            json!({"energyKWh": 3, "readyBy": "2027-03-05 07:00"}),
        ),
        "applied",
    );
    assert_eq!(schedule(&mut world), ["10:00-10:30", "15:00-16:00"]);
}

#[test]
fn a_plan_is_judged_as_the_windows_that_it_adds() {
    let apply = json!({"energyKWh": 7, "readyBy": "07:00"});
    assert_ruled(
        &at_noon("household", "").call("apply_charging_plan", apply.clone()),
        "needs_approval",
        "limits.dailyChargeKWh.floor",
    );
    let only_its_own = "mode = \"enforce\"\n[tools.apply_charging_plan]\nconfirm = \"none\"";
    assert_has(
        at_noon(only_its_own, "").call("apply_charging_plan", apply),
        "No table in the policy lets the agent add a charging window",
    );
}

#[test]
fn charge_now_opens_today_only_and_the_next_change_clears_it() {
    let mut world = at_noon(&everything("token"), "");
    assert_status(
        &world.call("charge_now", json!({"until": "14:00"})),
        "unchanged",
    );
    world.change(
        "add_charging_schedule",
        json!({"start": "02:00", "end": "06:00"}),
    );
    world.house.garage().state().connectors[0]
        .car
        .plug_in(900_000);
    let preview = world.call("charge_now", json!({"until": "01:00"}));
    world.clock.advance(200);
    assert_status(&world.confirm(&preview), "applied");
    assert_eq!(schedule(&mut world), ["02:00-06:00", "12:00-01:00"]);
    let power_after = |world: &World, hours: i64| {
        (
            world.clock.advance(hours * 3600),
            world.house.garage().state().connectors[0].car.power,
        )
            .1
    };
    assert_eq!(
        [0, 12, 12].map(|hours| power_after(&world, hours)),
        [3550, 3550, 0]
    );
    assert_has(
        &world.change("remove_charging_schedule", json!({"id": 1}))["summary"],
        "charge freely",
    );
    assert!(world.house.garage().state().connectors[0].tasks.is_empty());
}

fn apply(world: &mut World, kwh: u32) -> Value {
    world.change(
        "apply_charging_plan",
        json!({"energyKWh": kwh, "readyBy": "08:00"}),
    )
}

/// The first half of each hour of the night is cheap.
fn with_ragged_prices(policy: &str) -> World {
    let cheap: Vec<String> = [23, 0, 1, 2, 3, 4, 5, 6, 7]
        .map(|hour| format!("{hour:02}:00-{hour:02}:30"))
        .into();
    let tariff = format!(
        "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.3\nperiods = [{{ hours = {cheap:?}, price = 0.1 }}]"
    );
    World::at("2027-03-01T12:00:00Z", policy, Model::Uni, &tariff)
}

#[test]
fn a_plan_leaves_room_for_the_next_and_for_charge_now() {
    let mut world = with_ragged_prices(&everything("token"));
    for kwh in [12, 16, 9] {
        assert_status(&apply(&mut world, kwh), "applied");
        assert_eq!(world.house.garage().state().connectors[0].tasks.len(), 5);
    }
    assert_status(
        &world.change("charge_now", json!({"until": "01:00"})),
        "applied",
    );
    assert_status(&apply(&mut world, 14), "applied");
}

#[test]
fn a_first_plan_is_one_window_if_no_part_of_a_split_one_would_be_enough() {
    let mut world = with_ragged_prices("household");
    let first = apply(&mut world, 24);
    assert_status(&first, "applied");
    assert_has(
        &first["warnings"],
        "The policy makes this plan 0.70 EUR dearer",
    );
    let second = apply(&mut world, 24);
    assert_eq!(
        json!([second["status"], second["warnings"]]),
        json!(["applied", []])
    );
    assert!(world.house.garage().state().connectors[0].tasks.len() > 1);
}

#[test]
fn a_plan_counts_on_no_more_than_the_cap_of_the_owners_window() {
    let mut world = at_noon(&everything("token"), "");
    world.change(
        "add_charging_schedule",
        json!({"start": "00:00", "end": "08:00", "maxPowerW": 1400}),
    );
    let plan = world.call(
        "plan_charging",
        json!({"energyKWh": 11.2, "readyBy": "08:00"}),
    )["garage"]
        .clone();
    assert_eq!(
        hours(&plan["windows"]),
        ["15:00-16:00", "23:00-01:00", "04:00-06:00"]
    );
    assert_eq!(plan["cost"], 1.23);

    world.clock.advance(11 * 3600 - 60);
    let short = world.call(
        "plan_charging",
        json!({"energyKWh": 20, "readyBy": "08:00"}),
    )["garage"]
        .clone();
    assert_eq!(
        json!([short["deliversAll"], short["energyKWh"]]),
        json!([false, 14.7])
    );
}

#[test]
fn a_plan_counts_on_no_more_than_the_session_current() {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = at_noon(
        &everything("token"),
        &format!("[mqtt]\nbroker = \"{}\"", broker.local_addr().unwrap()),
    );
    // It accepts two clients, answers their pings and drops what they publish.
    std::thread::spawn(move || {
        for mut client in broker.incoming().flatten().take(2) {
            let mut bytes = [0; 1024];
            while let Ok(length @ 1..) = client.read(&mut bytes) {
                match bytes[..length] {
                    [0x10, ..] => client.write_all(&[0x20, 2, 0, 0]).unwrap(),
                    [.., 0xc0, 0] => client.write_all(&[0xd0, 0]).unwrap(),
                    _ => {}
                }
            }
        }
    });
    for (amps, watts, last) in [(8, 1840, "04:00-05:00"), (32, 3500, "23:00-00:15")] {
        assert_status(
            &world.change("set_session_current", json!({"amps": amps})),
            "unverified",
        );
        let plan = world.call(
            "plan_charging",
            json!({"energyKWh": 7.36, "readyBy": "08:00"}),
        )["garage"]
            .clone();
        assert_eq!(
            (
                &plan["powerW"],
                hours(&plan["windows"]).last().unwrap().as_str()
            ),
            (&json!(watts), last)
        );
    }
}

#[test]
fn two_connectors_are_not_promised_the_same_power() {
    let mut world = World::at(
        "2027-03-01T12:00:00Z",
        &everything("token"),
        Model::TwoConnectors,
        TARIFF,
    );
    let on = |element: &str| json!({"energyKWh": 7, "readyBy": "08:00", "element": element});
    world.house.garage().state().connectors[1].car.plug_in(7000);
    assert_eq!(
        world.call("plan_charging", on("mennekes1"))["garage"]["powerW"],
        1750
    );
    for element in ["mennekes2", "mennekes1"] {
        assert_status(&world.change("apply_charging_plan", on(element)), "applied");
    }
    let plan = world.call("plan_charging", on("mennekes1"))["garage"].clone();
    assert_eq!(hours(&plan["windows"]), ["00:00-01:00", "04:00-05:00"]);
}

#[test]
fn a_plan_takes_both_of_a_repeated_hour_or_neither() {
    let mut world = World::at("2027-10-30T20:00:00Z", &everything("token"), Model::Uni, "");
    world.house.write(
        "config.toml",
        &world
            .house
            .read("config.toml")
            .replace("UTC", "Europe/Madrid"),
    );
    let prices = "start,EUR/kWh\n2027-10-31 01:00,0.05\n2027-10-31 02:00,0.90\n2027-10-31 02:00,0.01\n2027-10-31 03:00,0.50";
    world
        .house
        .run(&["tariff", "import", &world.house.write("prices.csv", prices)])
        .ok();
    world.restart();
    for (kwh, window, cost) in [(3.5, "01:00-02:00", 0.18), (10.5, "01:00-03:00", 3.36)] {
        let plan = world.call(
            "plan_charging",
            json!({"energyKWh": kwh, "readyBy": "08:00"}),
        )["garage"]
            .clone();
        assert_eq!(
            (hours(&plan["windows"]), &plan["cost"]),
            (vec![window.to_owned()], &json!(cost))
        );
    }
    assert_status(
        &world.change(
            "apply_charging_plan",
            json!({"energyKWh": 10.5, "readyBy": "08:00"}),
        ),
        "applied",
    );
    assert_eq!(schedule(&mut world), ["01:00-03:00"]);
}

#[test]
fn an_undo_gives_a_window_back_to_whoever_made_it() {
    let mut world = at_noon(&everything("token"), "");
    let undo = |world: &mut World, change: Value| {
        assert_status(
            &world.change("undo_change", json!({"changeId": change["changeId"]})),
            "applied",
        );
    };
    apply(&mut world, 7);
    let second = apply(&mut world, 14);
    undo(&mut world, second);
    let third = apply(&mut world, 2);
    assert_eq!(schedule(&mut world), ["15:00-15:45"]);
    undo(&mut world, third);
    apply(&mut world, 3);
    assert_eq!(schedule(&mut world), ["15:00-16:00"]);

    // The owner's window is the owner's, though it has the id and the hours of a plan's.
    world.change("remove_charging_schedule", json!({"id": 1}));
    world.change(
        "add_charging_schedule",
        json!({"start": "15:00", "end": "16:00"}),
    );
    let removal = world.change("remove_charging_schedule", json!({"id": 1}));
    undo(&mut world, removal);
    apply(&mut world, 1);
    assert_eq!(schedule(&mut world), ["15:00-16:00", "15:00-15:30"]);
}

#[test]
fn a_window_that_is_asked_for_outlives_the_plan_that_had_the_same() {
    let mut world = at_noon(&everything("none"), "");
    assert_status(
        &world.call(
            "apply_charging_plan",
            json!({"energyKWh": 3.5, "readyBy": "16:00"}),
        ),
        "applied",
    );
    let planned = world.call("get_charging_schedule", json!({}))["garage"]["windows"][0].take();
    world
        .house
        .set_policy(&(everything("none") + "except = [\"remove_*\"]"));
    let own = json!({"start": planned["start"], "end": planned["end"], "maxPowerW": planned["maxPowerW"]});
    assert_eq!(
        [(); 2].map(|()| world.call("add_charging_schedule", own.clone())["status"].take()),
        ["applied", "unchanged"]
    );
    assert_eq!(world.house.garage().state().connectors[0].tasks.len(), 1);
    world.clock.advance(5 * 3600);
    assert_status(
        &world.call(
            "apply_charging_plan",
            json!({"energyKWh": 3.5, "readyBy": "07:00"}),
        ),
        "applied",
    );
    assert_has(
        &world.call("get_charging_schedule", json!({}))["garage"]["windows"],
        &planned["start"].to_string(),
    );
}

#[test]
fn a_stored_plan_tells_of_a_wrong_clock_once() {
    let mut world = at_noon(&everything("token"), "");
    world.house.garage().state().clock_ahead = 900;
    let preview = world.call(
        "apply_charging_plan",
        json!({"energyKWh": 3.5, "readyBy": "07:00"}),
    );
    assert_eq!(
        preview["warnings"]
            .to_string()
            .matches("15 minutes off")
            .count(),
        1,
        "{preview}"
    );
}
