//! History that lasts, and what it cost.

use interlock::base::calendar::Timestamp;

use crate::support::*;

pub fn row(start: &str, seconds: i64, meter: i64, wh: i64, card: &str) -> String {
    let start = start.parse::<Timestamp>().unwrap().seconds();
    format!(
        "{start},1,1,mennekes,1,6000,{start},{card},evsm,{meter},{},{card},evsm,{},{wh},{wh},0,0",
        start + seconds,
        meter + wh
    )
}

fn house_in(zone: &str, tariff: &str) -> House {
    let house = House::new("read-only");
    house.configure(tariff);
    house.write(
        "config.toml",
        &house.read("config.toml").replacen("UTC", zone, 1),
    );
    house
}

/// What a kWh costs in the minute from each time.
pub fn prices_at(house: &House, times: &[&str]) -> Vec<Value> {
    // 100 kWh give a price four decimals, and a charger can deliver them in a minute only as many rows.
    let rows = |(number, time): (u32, &&str)| {
        Vec::from_iter((0..250).map(|part| row(time, 60, part, 400, &format!("{number:03}"))))
    };
    house.garage().state().history = (0..).zip(times).flat_map(rows).collect();
    let summary = house
        .mcp()
        .call("get_charging_summary", json!({"groupBy": "card"}));
    summary["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| {
            json!(
                group["cost"]
                    .as_f64()
                    .map(|cost| (cost * 100.0).round() / 10_000.0)
            )
        })
        .collect()
}

#[test]
fn every_row_is_kept_once_through_a_wrap_a_rename_a_reset_and_an_outage() {
    let mut house = House::new("read-only");
    let total =
        |house: &House| house.mcp().call("get_charging_summary", json!({}))["total"].clone();
    let rows = [
        row("2026-01-01T10:00:00Z", 3600, 0, 5000, ""),
        row("2026-01-02T10:00:00Z", 3600, 5000, 7000, ""),
    ];
    house.garage().state().history = rows.to_vec();
    assert_eq!(
        [&total(&house)["energyKWh"], &total(&house)["energyKWh"]],
        [12.0, 12.0]
    );

    house.chargers[0].0 = "renamed".into();
    house.configure("");
    let across_reset = [
        row("2026-01-03T10:00:00Z", 60, 12_000, -11_900, ""),
        row("2026-01-03T11:00:00Z", 60, 12_000, 4_294_955_396, ""),
    ];
    let after = [
        row("2026-01-04T10:00:00Z", 3600, 0, 5000, ""),
        row("2026-01-01T10:00:00Z", -7200, 5000, 1000, ""),
    ];
    house.garage().state().history = [&rows[1..], &rows[1..], &across_reset, &after].concat();
    assert_eq!(
        json!([
            total(&house)["energyKWh"],
            total(&house)["sessions"],
            total(&house)["averageDurationMin"]
        ]),
        json!([18.0, 4, 60])
    );

    house.chargers.clear();
    house.configure(&format!("renamed = \"{DEAD}\""));
    let history = house.mcp().call("get_charging_history", json!({}))["renamed"].clone();
    assert_eq!(history["total"], 4);
    assert_has(&history["note"], "kept earlier");
}

#[test]
fn a_summary_joins_split_rows_groups_in_the_households_zone_and_owns_up_to_its_gaps() {
    let tariff = "[[tariffs]]\ncurrency = \"eur\"\nfrom = 2026-02-01\nprice = 0.30\nperiods = [{ hours = [\"0:00-8:00\"], price = 0.10 }]";
    let house = house_in("Europe/Madrid", tariff);
    house.garage().state().history = vec![
        row("2026-01-20T10:00:00Z", 3600, 0, 4000, ""),
        // 00:30 on 1 February in Madrid, and split at a window's edge.
        row("2026-01-31T23:30:00Z", 3596, 4000, 3000, "=A1"),
        row("2026-02-01T00:30:00Z", 3604, 7005, 3000, "=A1"),
        row("2026-02-02T06:00:00Z", 7200, 30_000, 10_000, ""),
    ];
    let mut mcp = house.mcp();
    let summary = mcp.call("get_charging_summary", json!({}));
    let expected = json!([
        {"group": "2026-01", "energyKWh": 4.0, "sessions": 1, "averageDurationMin": 60, "cost": null, "costIsEstimate": false, "unpricedKWh": 4.0},
        {"group": "2026-02", "energyKWh": 16.0, "sessions": 2, "averageDurationMin": 120, "cost": 2.6, "costIsEstimate": true, "unpricedKWh": 0.0},
    ]);
    assert_eq!(
        (&summary["groups"], &summary["coverage"]["garage"]["from"]),
        (&expected, &json!("2026-01-20"))
    );
    ["4 kWh had no price", "estimate", "about 19 kWh more"]
        .into_iter()
        .for_each(|note| assert_has(&summary["notes"], note));
    let mut groups = |args| {
        mcp.call("get_charging_summary", args)["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|group| group["group"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        groups(json!({"groupBy": "day", "from": "2026-02", "to": "2026-2-1"})),
        json!(["2026-02-01"])
    );
    assert_eq!(
        groups(json!({"groupBy": "Week", "to": "2026"})),
        json!(["2026-W04", "2026-W05", "2026-W06"])
    );
    assert_has(
        mcp.call("get_charging_summary", json!({"from": "01/02/2026"})),
        "year first",
    );

    assert_has(
        house.run(&["report"]).ok(),
        "2026-02       16.0         2     2h00      ~2.60  ████████████████████████",
    );
    assert_has(
        house
            .run(&["report", "--group-by", "card", "--decimal-comma"])
            .ok(),
        "'=A1;6,000;1;120;0,60;EUR;false;0,000\r\n",
    );
    house.set_policy("mode = \"read-only\"\n[reads]\ndeny = [\"get_charging_history\"]");
    assert_ruled(
        &mcp.call("get_charging_summary", json!({})),
        "denied",
        "reads.deny",
    );
}

#[test]
fn the_national_calendars_put_each_hour_in_its_period() {
    let portugal = "{ vazio = 1, fora_de_vazio = 2 }";
    type Cases<'a> = &'a [(&'a str, u8)];
    let calendars: [(&str, &str, Cases); 7] = [
        // Good Friday is a working day; Epiphany is not.
        (
            "es-2.0td",
            "{ P1 = 1, P2 = 2, p3 = 3 }",
            &[
                ("03-26T07:59:00+01", 3),
                ("03-26T08:00:00+01", 2),
                ("03-26T10:00:00+01", 1),
                ("07-01T22:00:00+02", 2),
                ("01-06T12:00:00+01", 3),
                ("01-09T12:00:00+01", 3),
            ],
        ),
        (
            "es-2.0td-ceuta-melilla",
            "{ P1 = 1, P2 = 2, P3 = 3 }",
            &[("01-07T10:00:00+01", 2), ("01-07T22:00:00+01", 1)],
        ),
        // Easter Monday, a Saturday that is a holiday, and one that is not.
        (
            "it-f1-f2-f3",
            "{ F1 = 1, F2 = 2, F3 = 3 }",
            &[
                ("03-29T12:00:00+02", 3),
                ("03-30T12:00:00+02", 1),
                ("03-30T07:00:00+02", 2),
                ("03-30T23:00:00+02", 3),
                ("05-01T12:00:00+02", 3),
                ("05-08T12:00:00+02", 2),
            ],
        ),
        (
            "pt-bi-horario-daily",
            portugal,
            &[
                ("01-01T07:59:00+00", 1),
                ("01-01T08:00:00+00", 2),
                ("07-01T22:00:00+01", 1),
            ],
        ),
        (
            "pt-bi-horario-weekly",
            portugal,
            &[
                ("01-09T09:15:00+00", 1),
                ("07-10T09:15:00+01", 2),
                ("01-09T19:00:00+00", 2),
                ("07-10T19:00:00+01", 1),
                ("01-10T12:00:00+00", 1),
                ("01-11T07:00:00+00", 2),
            ],
        ),
        (
            "pt-bi-horario-daily-2027",
            portugal,
            &[("12-01T08:15:00+00", 1), ("12-01T22:15:00+00", 2)],
        ),
        (
            "pt-bi-horario-weekly-2027",
            portugal,
            &[
                ("12-01T00:15:00+00", 2),
                ("12-01T07:15:00+00", 1),
                ("12-04T16:59:00+00", 1),
                ("12-04T17:00:00+00", 2),
            ],
        ),
    ];
    for (calendar, prices, cases) in calendars {
        let house = house_in(
            "UTC",
            &format!("[[tariffs]]\ncalendar = \"{calendar}\"\nprices = {prices}"),
        );
        let times: Vec<String> = cases
            .iter()
            .map(|(time, _)| format!("2027-{time}:00"))
            .collect();
        let expected: Vec<f64> = cases.iter().map(|(_, price)| f64::from(*price)).collect();
        assert_eq!(
            prices_at(
                &house,
                &times.iter().map(String::as_str).collect::<Vec<_>>()
            ),
            expected,
            "{calendar}"
        );
    }
}

#[test]
fn a_tariff_has_its_own_zone_days_and_dates() {
    let tariffs = "[[tariffs]]\ncurrency = \"GBP\"\nuntil = \"2026-12-31\"\nprice = 9\n[[tariffs]]\ncurrency = \"GBP\"\nfrom = 2027-01-01\ntimezone = \"UTC\"\n\
        holidays = [\"07-05\"]\nperiods = [{ hours = [\"00:30-07:30\"], price = -1 }, { days = [\"Sunday\"], price = 2 }]";
    let times = [
        "2026-12-31T23:00:00Z",
        "2027-07-01T08:00:00+01:00",
        "2027-07-01T01:00:00+01:00",
        "2027-07-05T12:00:00Z",
    ];
    assert_eq!(
        json!(prices_at(&house_in("Europe/London", tariffs), &times)),
        json!([9.0, -1.0, null, 2.0])
    );
    let flat = "[[tariffs]]\ncurrency = \"EUR\"\nprice = 1\n";
    for (bad, why) in [
        (flat.repeat(2), "at the same time"),
        (flat.replace("1", "nan"), "finite"),
        (
            "[[tariffs]]\ncalendar = \"es-2.0td\"\nprices = { P1 = 1 }".into(),
            "exactly [P1, P2, P3]",
        ),
    ] {
        assert_has(house_in("UTC", &bad).run(&["serve"]).fails(2), why);
    }
}
