use interlock::{
    energy::planner::{Need, Slot, cheapest},
    sim::Model,
};
use proptest::prelude::*;

use crate::{model::World, support::*};

/// How many slots a choice has and what it costs, if it is allowed at all.
fn worth(slots: &[Slot], need: Need, max_tasks: usize, chosen: &[usize]) -> Option<(std::cmp::Reverse<usize>, i64)> {
    let tasks =
        chosen.iter().filter(|at| slots[**at].breaks_task || **at == 0 || !chosen.contains(&(**at - 1))).count();
    let costs = (1..)
        .zip(chosen)
        .map(|(nth, at)| Some(slots[*at].cost? * if nth == need.slots { need.last_permille } else { 1000 }));
    Some((std::cmp::Reverse(chosen.len()), costs.sum::<Option<i64>>()?))
        .filter(|_| tasks <= max_tasks && chosen.len() <= need.slots)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_planner_matches_brute_force(
        slots in prop::collection::vec((prop::option::weighted(0.85, -5..20_i64), prop::bool::weighted(0.15)), 0..11),
        wanted in 1..9_usize, last_permille in 1..=1000_i64, max_tasks in 0..4_usize,
    ) {
        let slots: Vec<Slot> = slots.into_iter().map(|(cost, breaks_task)| Slot { cost, breaks_task }).collect();
        let need = Need { slots: wanted, last_permille };
        let subsets = (0..1_u32 << slots.len()).map(|set| (0..slots.len()).filter(|at| set >> at & 1 == 1).collect::<Vec<_>>());
        let best = subsets.filter_map(|chosen| worth(&slots, need, max_tasks, &chosen)).min();
        prop_assert_eq!(worth(&slots, need, max_tasks, &cheapest(&slots, need, max_tasks)), best);
    }
}

const TARIFF: &str = "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.30\nperiods = [{ hours = [\"23:00-01:00\"], price = 0.10 }, { hours = [\"04:00-06:00\"], price = 0.20 }, { hours = [\"15:00-16:00\"], price = 0.05 }]\n";

fn at_noon(policy: &str, more: &str) -> World {
    World::at("2027-03-01T12:00:00Z", policy, Model::Uni, &format!("{TARIFF}{more}"))
}

fn hours(windows: &Value) -> Vec<String> {
    windows
        .as_array()
        .unwrap()
        .iter()
        .map(|window| format!("{}-{}", window["start"].as_str().unwrap(), window["end"].as_str().unwrap()))
        .collect()
}

fn schedule(world: &mut World) -> Vec<String> {
    hours(&world.call("get_charging_schedule", json!({}))["garage"]["windows"])
}

#[test]
fn a_plan_keeps_to_the_policy_the_slots_and_the_sun_and_says_what_it_cannot_do() {
    let plan = |world: &mut World, kwh: f64| {
        world.call("plan_charging", json!({"energyKWh": kwh, "readyBy": "7:00"}))["garage"].clone()
    };
    let free = plan(&mut at_noon("read-only", ""), 14.0);
    assert_eq!(hours(&free["windows"]), ["15:00-16:00", "23:00-01:00", "04:00-05:00"]);
    assert_eq!([&free["cost"], &free["costIfChargingNow"], &free["saving"]], [1.58, 3.33, 1.75]);

    let mut household = at_noon("household", "");
    assert_eq!(hours(&plan(&mut household, 14.0)["windows"]), ["23:00-01:00", "04:00-06:00"]);
    household.house.garage().state().clock_ahead = 900;
    let short = plan(&mut household, 50.0);
    assert_eq!(json!([short["deliversAll"], short["energyKWh"]]), json!([false, 31.5]));
    assert_has(&short["warnings"], "clock is off by 900 s");
    assert_ruled(
        &household.call("apply_charging_plan", json!({"energyKWh": 50, "readyBy": "07:00"})),
        "denied",
        "target",
    );

    let mut crowded = at_noon("read-only", "");
    crowded.house.garage().state().connectors[0].tasks = (1..=9).map(|id| task(id, 780 + id, 1)).collect();
    let one_task = plan(&mut crowded, 7.0);
    assert_eq!(hours(&one_task["windows"]), ["14:00-16:00"]);
    assert_has(&one_task["warnings"], "will start the car sooner, at 2027-03-01 13:01");
    assert_eq!(
        hours(&plan(&mut at_noon("read-only", "[solar]\nhours = \"13:00-15:00\"\nsurplus_w = 3000"), 7.0)["windows"]),
        ["13:00-15:00"]
    );
}

#[test]
fn a_stored_plan_charges_the_car_and_replaces_only_the_previous_plan() {
    let mut world = at_noon(&everything("token"), "");
    world.house.garage().state().connectors[0].tasks = vec![task(1, 600, 30)];
    let apply =
        |world: &mut World, kwh| world.change("apply_charging_plan", json!({"energyKWh": kwh, "readyBy": "07:00"}));
    assert_status(&apply(&mut world, 14), "applied");
    assert_status(&apply(&mut world, 14), "unchanged");
    world.restart();
    world.house.garage().take_requests();
    assert_status(&apply(&mut world, 17), "applied");
    assert_eq!(writes(world.house.garage()).iter().map(|write| &write[..4]).collect::<Vec<_>>(), ["POST", "DELE"]);
    assert_eq!(schedule(&mut world), ["10:00-10:30", "15:00-16:00", "23:00-01:00", "04:00-06:00"]);

    world.house.garage().state().connectors[0].car.plug_in(17_000);
    world.clock.advance(19 * 3600);
    assert_eq!(world.house.garage().state().connectors[0].car.state_code(), 8);
    assert_status(
        &world.change("apply_charging_plan", json!({"energyKWh": 3, "readyBy": "2027-03-05 07:00"})),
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
        "No table in the policy allows add_charging_schedule",
    );
}

#[test]
fn charge_now_opens_today_only_and_the_next_change_clears_it() {
    let mut world = at_noon(&everything("token"), "");
    assert_status(&world.call("charge_now", json!({"until": "14:00"})), "unchanged");
    world.change("add_charging_schedule", json!({"start": "02:00", "end": "06:00"}));
    world.house.garage().state().connectors[0].car.plug_in(900_000);
    let preview = world.call("charge_now", json!({"until": "01:00"}));
    world.clock.advance(200);
    assert_status(&world.confirm(&preview), "applied");
    assert_eq!(schedule(&mut world), ["02:00-06:00", "12:00-01:00"]);
    let power_after = |world: &World, hours: i64| {
        (world.clock.advance(hours * 3600), world.house.garage().state().connectors[0].car.power).1
    };
    assert_eq!([0, 12, 12].map(|hours| power_after(&world, hours)), [3550, 3550, 0]);
    assert_has(&world.change("remove_charging_schedule", json!({"id": 1}))["summary"], "charge freely");
    assert!(world.house.garage().state().connectors[0].tasks.is_empty());
}
