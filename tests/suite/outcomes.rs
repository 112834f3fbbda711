//! The guard judges what will happen to the car, the bill and the supply.

use interlock::{app::wiring::HOUSEHOLD, sim::Model};

use crate::{
    home::{ROUTINE, TARIFF, assert_quiet, cost_limit, fixed_hours, home},
    model::World,
    support::*,
};

#[test]
fn swapping_windows_just_before_one_opens_needs_a_person() {
    let mut world = home("02 01:50", &fixed_hours(), "");
    assert_quiet(&world.add("22:00", "01:00"));
    let swapped = world.remove(1);
    assert_ruled(&swapped, "needs_approval", "limits.nightChargeKWh.floor");
    assert_has(
        &swapped["reasons"],
        "The car would get nothing by 07:30 today; you need 15.",
    );
    world.wait_minutes(6 * 60);
    assert_quiet(&world.remove(1));
    world.house.verify();
}

#[test]
fn a_plan_that_is_made_in_the_night_keeps_that_night_whole() {
    for (minutes, by) in [
        (110, "2027-03-03T07:30"),
        (235, "03:45"),
        (235, "07:30"),
        (400, "07:30"),
    ] {
        let mut world = home("01 20:00", &fixed_hours(), "");
        world.import(1..=3, |day, hour| {
            if (day, hour) == (3, 0) || hour >= 22 {
                0.05
            } else {
                0.2
            }
        });
        world.house.garage().state().connectors[0].tasks.clear();
        world.plug_in(15);
        assert_status(&world.plan(15, "07:30"), "applied");
        world.wait_minutes(240 + minutes);
        let again = world.plan(15, by);
        assert_lacks(&again["status"], "needs_approval");
        world.wait_minutes(450 - minutes);
        assert!(world.is_full(), "{by}: {again:#}");
    }
    let mut world = home("02 03:55", &fixed_hours(), "");
    world.house.garage().state().connectors[0].tasks.clear();
    assert_status(&world.plan(15, "07:30"), "applied");
    let less = world.plan(8, "07:30");
    assert_has(
        &less["reasons"],
        "The car would get 9.1 kWh by 07:30 today; you need 15.",
    );
}

#[test]
fn only_closed_rows_of_this_night_and_this_plug_in_count() {
    type Evening = fn(&World);
    let cases: [(Evening, &str); 5] = [
        (|world| world.wait_minutes(300), "applied"),
        // The row is still open.
        (|world| world.wait_minutes(170), "needs_approval"),
        (
            |world| {
                world.wait_minutes(300);
                world.house.garage().state().connectors[0].car.unplug();
            },
            "needs_approval",
        ),
        (
            |world| {
                world.wait_minutes(240);
                world.house.garage().state().connectors[0].car.unplug();
                world.wait_minutes(30);
                world.plug_in(30);
                world.wait_minutes(30);
            },
            "needs_approval",
        ),
        (
            |world| {
                world.wait_minutes(300);
                world.house.garage().intercept(|request| {
                    request
                        .path
                        .contains("historic")
                        .then(|| interlock::sim::server::Answer::empty(404))
                });
            },
            "needs_approval",
        ),
    ];
    for (number, (evening, status)) in cases.into_iter().enumerate() {
        let mut world = home("01 20:00", &fixed_hours(), "");
        world.house.garage().state().connectors[0]
            .tasks
            .push(task(2, 1200, 180));
        world.plug_in(60);
        evening(&world);
        assert_eq!(world.remove(1)["status"], status, "case {number}");
    }
    // A row that began before the night proves nothing about it.
    let mut world = home("01 19:00", &fixed_hours(), "");
    world.house.garage().state().connectors[0]
        .tasks
        .push(task(2, 1170, 210));
    world.plug_in(60);
    world.wait_minutes(360);
    assert_ruled(
        &world.remove(1),
        "needs_approval",
        "limits.nightChargeKWh.floor",
    );
}

#[test]
fn a_day_off_may_get_less_but_not_nothing() {
    let mut world = home("01 12:00", &fixed_hours(), "days = \"Mon-Fri\"");
    let window = |days: Value, end| json!({"start": "02:00", "end": end, "days": days});
    let weekdays = window(json!(["mon", "tue", "wed", "thu", "fri"]), "06:00");
    assert_quiet(&world.change("add_charging_schedule", weekdays));
    let emptied = world.remove(1);
    assert_ruled(&emptied, "needs_approval", "house.days");
    assert_has(&emptied["reasons"], "nothing by 07:30 on Saturday");
    assert_quiet(&world.change(
        "add_charging_schedule",
        window(json!(["sat", "sun"]), "03:00"),
    ));
    assert_quiet(&world.remove(1));
}

#[test]
fn the_night_on_which_the_clocks_go_forward_is_judged_and_planned_for() {
    let config = format!("{ROUTINE}{}", TARIFF.replace("timezone = \"UTC\"\n", ""));
    let mut world = World::in_zone(
        "Europe/Madrid",
        "2027-03-19T11:00:00Z",
        &cost_limit(),
        Model::Uni,
        &config,
    );
    world.house.garage().state().limit_power = 5750;
    assert_has(
        world.add("01:00", "04:00"),
        "10.5 kWh by 07:30 on Sunday 28 March",
    );
    assert_quiet(&world.plan(15, "07:30"));
    world.wait_minutes(8 * 24 * 60 + 8 * 60);
    world.plug_in(15);
    world.wait_minutes(630);
    assert!(world.is_full());
}

#[test]
fn whatever_opens_hours_is_judged_as_adding_them() {
    let within = "tools.add_charging_schedule.limits.window.within";
    let mut world = home(
        "01 19:00",
        &fixed_hours(),
        "[mqtt]\nbroker = \"127.0.0.1:1\"",
    );
    let removed = world.remove(1);
    assert_ruled(&removed, "needs_approval", within);
    assert_has(&removed["reasons"], "would be 05:00-02:00");
    world.plug_in(30);
    assert_ruled(
        &world.call("start_charging", json!({})),
        "needs_approval",
        within,
    );

    let solar_off = |tasks: Vec<Value>| {
        let mut world = home("01 12:00", &fixed_hours(), "");
        world.house.garage().state().solar_enabled = true;
        world.house.garage().state().connectors[0].tasks = tasks;
        world.change("set_solar_config", json!({"enabled": false}))
    };
    assert_ruled(&solar_off(vec![]), "needs_approval", within);
    assert_ruled(
        &solar_off(vec![task(1, 600, 360), task(2, 0, 480)]),
        "needs_approval",
        within,
    );
    assert_quiet(&solar_off(vec![task(1, 0, 480)]));

    let mut world = home("01 12:00", &fixed_hours(), "");
    world.house.garage().state().connectors[0].default_state = 0;
    assert_ruled(
        &world.call("set_charging_allowed", json!({"allowed": true})),
        "needs_approval",
        within,
    );
}

#[test]
fn hours_are_judged_by_what_they_can_cost() {
    let mut world = home("01 19:00", &cost_limit(), TARIFF);
    let removed = world.remove(1);
    assert_ruled(&removed, "needs_approval", "limits.extraCost.ceiling");
    assert_has(
        &removed["reasons"],
        "could cost 2.25 EUR more than in the cheapest hours, if the car takes the dearest that are open; you allow 0.50.",
    );
    assert_ruled(
        &world.add("22:00", "08:00"),
        "needs_approval",
        "limits.extraCost.ceiling",
    );
    assert_quiet(&world.change(
        "add_charging_schedule",
        json!({"start": "12:00", "end": "16:00", "days": ["sat"]}),
    ));
    assert_quiet(&world.add("00:00", "08:00"));
    world.house.verify();

    let unpriced = home("01 19:00", &cost_limit(), "").add("00:00", "08:00");
    assert_ruled(&unpriced, "needs_approval", "prices");
    let unlimited = home("01 19:00", &everything("token"), TARIFF).remove(1);
    assert_has(&unlimited["warnings"], "could cost 3.00 EUR more");
}

#[test]
fn dear_half_hours_add_up_over_a_day_and_dear_hours_that_are_over_excuse_none() {
    let mut world = home("01 18:00", &cost_limit(), TARIFF);
    assert_status(
        &world.change("charge_now", json!({"until": "18:30"})),
        "applied",
    );
    world.wait_minutes(30);
    let again = world.change("charge_now", json!({"until": "19:00"}));
    assert_has(&again["reasons"], "or were open earlier");

    let mut world = home("01 18:00", &cost_limit(), TARIFF);
    world.house.garage().state().connectors[0].tasks.clear();
    assert_quiet(&world.add("00:00", "07:00"));
    let at_the_peak = world.change("charge_now", json!({"until": "21:00"}));
    assert_ruled(&at_the_peak, "needs_approval", "limits.extraCost.ceiling");
}

#[test]
fn an_hour_that_is_cheaper_than_the_night_does_not_pay_for_a_dear_one() {
    let mut world = home("01 12:00", &cost_limit(), "");
    world.import(1..=8, |_, hour| match hour {
        12..16 => 0.0,
        18..20 => 0.45,
        _ => 0.15,
    });
    world.house.garage().state().connectors[0].tasks[0]["initTime"]["weekday"] = json!(0b011_1110);
    let saturday = |start, end| json!({"start": start, "end": end, "days": ["sat"]});
    world.house.garage().state().connectors[0].tasks[0]["initTime"]["timeList"][0]["duration"] =
        json!(5);
    assert_quiet(&world.change("add_charging_schedule", saturday("12:00", "15:00")));
    assert_has(
        &world.change("add_charging_schedule", saturday("18:00", "19:00"))["reasons"],
        "could cost 1.7",
    );
}

#[test]
fn a_first_plan_in_the_morning_for_the_day_after_keeps_the_rest_of_this_night() {
    let mut world = home("02 06:00", &cost_limit(), TARIFF);
    world.house.garage().state().connectors[0].tasks.clear();
    let planned = world.plan(15, "2027-03-03T07:30");
    assert_quiet(&planned);
    assert_has(&planned["summary"], "add window 00:00-07:30 every day");
}

#[test]
fn doctor_says_if_a_whole_night_cannot_give_the_need() {
    let house = House::new("household");
    house.configure("[house]\nnight = \"07:00-07:30\"");
    assert_has(
        house.run(&["doctor"]).ok(),
        "07:00-07:30 gives the car 1.7 kWh",
    );
}

#[test]
fn lowering_the_power_does_not_make_the_cheapest_way_dearer() {
    let mut world = home("01 12:00", &cost_limit(), "");
    world.import(
        1..=8,
        |_, hour| if (2..5).contains(&hour) { 0.05 } else { 0.13 },
    );
    assert_quiet(&world.add("05:00", "06:00"));
    assert_quiet(&world.set_limit(4750));
    assert_ruled(
        &world.add("06:00", "07:00"),
        "needs_approval",
        "limits.extraCost.ceiling",
    );
}

#[test]
fn a_price_that_is_not_out_is_that_of_the_last_day_of_its_kind_and_a_plan_says_so() {
    let mut world = home("08 14:00", &cost_limit(), "");
    // Noon is cheap at the weekend only, and the prices end on Monday the 8th.
    world.import(5..=8, |day, hour| match hour {
        2..5 => 0.10,
        12..16 if day == 6 || day == 7 => 0.02,
        _ => 0.25,
    });
    let noon = |day| json!({"start": "12:00", "end": "16:00", "days": [day]});
    assert_quiet(&world.change("add_charging_schedule", noon("sat")));
    assert_ruled(
        &world.change("add_charging_schedule", noon("wed")),
        "needs_approval",
        "limits.extraCost.ceiling",
    );
    let plan = world.call(
        "plan_charging",
        json!({"energyKWh": 15, "readyBy": "07:30"}),
    )["garage"]
        .take();
    assert_eq!(
        json!([
            plan["windows"][0]["start"],
            plan["cost"],
            plan["costAtGuessedPrices"]
        ]),
        json!(["02:00", null, 1.5])
    );
    assert_has(
        &plan["warnings"],
        "from 02:00 tomorrow whose price is not published yet",
    );
}

#[test]
fn a_plan_suits_the_days_on_which_it_repeats_and_says_what_that_costs() {
    // On Saturday evening the cheapest hours are those that are dearest on working days.
    let mut world = home("06 19:00", &cost_limit(), "");
    world.house.garage().state().connectors[0].tasks.clear();
    world.import(1..=7, |day, hour| match hour {
        20..23 if day >= 6 => 0.07,
        0..8 => 0.09,
        _ => 0.25,
    });
    assert_quiet(&world.add("00:00", "07:00"));
    let planned = world.plan(15, "07:30");
    assert_status(&planned, "applied");
    assert_has(
        &planned["warnings"],
        "The policy makes this plan 0.30 EUR dearer",
    );
}

#[test]
fn init_limits_the_cost_where_there_are_prices_and_doctor_offers_it_for_an_older_policy() {
    let house = House::new("household");
    house.set_passphrase();
    assert_lacks(house.run(&["doctor"]).ok(), "extraCost");
    house.configure(TARIFF);
    assert_has(
        house.run(&["doctor"]).ok(),
        "run `interlock init`, which adds [limits.extraCost]",
    );
    house
        .terminal(&["init", "--daily-kwh", "15"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    let policy = house.read("policy.toml");
    assert_has(
        &policy,
        "[limits.extraCost]\nceiling = 0.50\nbeyond = \"person\"",
    );
    assert_lacks(policy + &house.run(&["doctor"]).ok(), "within");

    let own_hours = HOUSEHOLD.text.replace("22:00-08:00", "23:00-07:00");
    house.set_policy(&own_hours);
    house
        .terminal(&["init", "--daily-kwh", "15"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    for part in ["23:00-07:00", "[limits.extraCost]"] {
        assert_has(house.read("policy.toml"), part);
    }
}

#[test]
fn policy_show_lists_only_what_can_be_done_alone_and_ends_with_three_numbers() {
    let show = |policy: &str| {
        let world = home("01 12:00", policy, TARIFF);
        world.house.garage().state().connectors[0].tasks = vec![task(1, 0, 420)];
        // The binary runs on the true clock, so the charger must show that too.
        let true_time = time::OffsetDateTime::now_utc().unix_timestamp();
        world.house.garage().state().clock_ahead = true_time - world.app.now().seconds();
        world.house.run(&["policy", "show"]).ok()
    };
    let alone = |told: &str| told.split("With a person").next().unwrap().to_owned();
    let told = show(&cost_limit());
    let ending: Vec<&str> = told.lines().rev().take(3).collect();
    assert_has(ending[2], "The least charge: 15 kWh by 07:30, every day");
    assert_has(ending[1], "The most extra cost in a month: 15.50 EUR");
    assert_has(ending[0], "The highest draw: 5750 W");
    for name in [
        "limitW",
        "ChargeKWh",
        "extraCost",
        "siteTotalW",
        "skewSeconds",
        "maxPowerW",
        "start_charging",
    ] {
        assert_lacks(&told, name);
    }
    let told = show(&fixed_hours());
    // Two hours at 5.75 kW and 0.07 more, on each of 31 days, with each day rounded to the cent.
    let monthly: f64 = word_after(&told, "extra cost in a month: ")
        .parse()
        .unwrap();
    assert!(
        (monthly - 2.0 * 5.75 * 0.07 * 31.0).abs() < 0.2,
        "{monthly}"
    );
    assert_lacks(alone(&told), "set_charging_allowed");
    let asks = "[tools.\"add_*\"]\nconfirm = \"person\"\n[approval]";
    let told = show(&fixed_hours().replace("[approval]", asks));
    for tool in ["charge_now", "apply_charging_plan"] {
        assert_lacks(alone(&told), tool);
    }
}

#[test]
fn the_days_may_be_written_as_people_write_them() {
    let house = House::new("household");
    let weekdays = "on mon, tue, wed, thu, fri\n";
    for (days, shown) in [
        ("\"weekdays\"", weekdays),
        ("\"Monday to Friday\"", weekdays),
        ("[\"MON\", \"tue-thu\", \"Fridays\"]", weekdays),
        ("\"sat – mon\"", "on mon, sat, sun\n"),
        ("\"Every day\"", "every day\n"),
    ] {
        house.configure(&format!("[house]\ndays = {days}"));
        assert_has(
            house.run(&["policy", "show"]).ok(),
            &format!("by 08:00, {shown}"),
        );
    }
    for (days, why) in [
        ("[]", "at least one day"),
        ("[1, 2]", "by name"),
        ("\"t\"", "not a day of the week"),
    ] {
        house.configure(&format!("[house]\ndays = {days}"));
        assert_has(house.run(&["policy", "show"]).fails(2), why);
    }
}
