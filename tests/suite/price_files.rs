use crate::{energy::prices_at, support::*};

fn in_madrid() -> House {
    let house = House::new("read-only");
    house.write(
        "config.toml",
        &house.read("config.toml").replace("UTC", "Europe/Madrid"),
    );
    house
}

fn import(house: &House, text: &str, more: &[&str]) -> Ran {
    house.run(
        &[
            &["tariff", "import", &house.write("prices.csv", text)],
            more,
        ]
        .concat(),
    )
}

#[test]
fn a_table_means_the_same_however_a_spreadsheet_saves_it() {
    let tables = [
        "start,price (EUR/kWh)\n2027-01-13T00:00:00+01:00,0.125\n2027-01-13T01:00:00+01:00,-0.01\n2027-01-13T03:00:00+01:00,1.2345",
        "\u{feff}Precios de enero;;\r\n\r\nInicio;Precio €/MWh;\r\n13/01/2027 0:00;125;\r\n13/01/2027 1:00;−10,0;\r\n13/01/2027 2:00;;\r\n13/01/2027 3:00;1.234,5;\r\n;;\r\nTotal;1349,5;",
        "start (UTC),price\n,EUR/kWh\n2027-01-12 23:00,0.125\n2027-01-13 00:00,-0.01\n2027-01-13 02:00,1.2345",
        "PRICE c€/kWh\tDate\tTime\n123.45\t1/13/27\t3:00 AM\n-1\t1/13/27\t1:00 AM\n12.5\t1/13/27\t12:00 AM\n",
        "Prices in EUR per kWh\n\"13 Jan 2027 00:00\",\"0,125\"\n\"13 Jan 2027 01:00\",\"(0,01)\"\n\"13 Jan 2027 03:00\",\"1,2345 €\"",
        "start (UTC),usage (kWh),price area,price (EUR/kWh)\n2027-01-12 23:00,1,ES,0.125\n2027-01-13 00:00,2,ES,-0.01\n2027-01-13 02:00,3,ES,1.2345",
        "Datetime (UTC),Datetime (Local),EUR/MWh\n2027-01-12 23:00,2027-01-13 00:00,125\n2027-01-13 00:00,2027-01-13 01:00,-10\n2027-01-13 02:00,2027-01-13 03:00,1234.5",
        "end,start (Europe/Helsinki),EUR/MWh\n2027-01-13 02:00,2027-01-13 01:00,125\n2027-01-13 03:00,2027-01-13 02:00,-10\n2027-01-13 05:00,2027-01-13 04:00,1234.5",
    ];
    for table in tables {
        let house = in_madrid();
        assert_has(
            import(&house, table, &[]).ok(),
            "Read 3 hours of prices, from 2027-01-13 00:00 until 2027-01-13 04:00",
        );
        let times = [
            "2027-01-12T23:30:00Z",
            "2027-01-13T00:00:00Z",
            "2027-01-13T01:00:00Z",
            "2027-01-13T02:58:00Z",
        ];
        assert_eq!(
            json!(prices_at(&house, &times)),
            json!([0.125, -0.01, null, 1.2345]),
            "{table}"
        );
    }
}

#[test]
fn what_is_ambiguous_is_a_message_and_nothing_is_imported() {
    let head = "start;EUR/MWh\n";
    let two_rows = |head: &str, cells: &str| {
        format!("{head}\n2027-01-13 00:00,{cells}\n2027-01-13 01:00,{cells}")
    };
    let cases = [
        ("start;price\n2027-01-13 00:00;12\n2027-01-13 01:00;13".into(), "does not say its unit"),
        (
            format!("{head}01/02/2027 00:00;1\n01/02/2027 01:00;2"),
            "line 2: \"01/02/2027 00:00\" could have its day or its month first",
        ),
        (format!("{head}2027-01-13 00:00;1,234\n2027-01-13 01:00;2"), "decimal mark is not clear"),
        (format!("{head}2027-10-31 01:00;1\n2027-10-31 02:00;2"), "comes twice in Europe/Madrid"),
        (format!("{head}2027-03-28 01:00;1\n2027-03-28 02:00;2"), "the clocks skip it"),
        (format!("{head}2027-01-13 00:00;1\n2027-01-13 00:00;2"), "two different prices"),
        (format!("{head}2027-01-13 00:00;1\n2027-01-14 00:00;2"), "how long a price holds"),
        ("start,EUR/kWh\n2027-01-13 00:00,0,12\n2027-01-13 01:00,0,13".into(), "more cells than the header"),
        (json!({"PVPC": [{"Dia": "31/10/2027", "PCB": "1,0"}]}).to_string(), "has 25 hours"),
        ("{}".into(), "neither ESIOS's nor Octopus's"),
        (two_rows("start,price (p/kWh),usage", "12.5p,1.2"), "\"12.5p\" is not a price"),
        (two_rows("start,price (EUR/kWh),hour", ",1"), "holds no price"),
        (two_rows("Prices in EUR/kWh\nstart,tarif,hour", ",1"), "which column is the price"),
        (two_rows("period end,EUR/kWh", "1"), "\"period end\" is when each price ends"),
        (two_rows("start (CET),EUR/kWh", "1"), "give --timezone"),
        (two_rows("All times are UTC\nstart,EUR/kWh", "1"), "give --timezone"),
        (two_rows("Prices converted from EUR/MWh\nstart,price (c/kWh)", "1"), "only part of a unit"),
        (two_rows("start,EUR/100 kWh", "1"), "only part of a unit"),
        (two_rows("start,EUR/kWh (cents)", "1"), "not clear"),
        (two_rows("start,Sell price (EUR/kWh)", "1"), "the price of buying"),
        (two_rows("start,CZK hal/kWh", "1"), "only part of a unit"),
        (two_rows("start,export price (EUR/kWh)", "1"), "the price of buying"),
        (
            "start,end,EUR/kWh\n2027-01-13 00:00,2027-01-14 00:00,1\n2027-01-13 17:00,2027-01-13 19:00,2".into(),
            "two rows overlap",
        ),
    ];
    let house = in_madrid();
    cases
        .iter()
        .for_each(|(table, why)| assert_has(import(&house, table, &[]).fails(1), why));
    assert!(!house.path("history.db").exists());
    assert_has(
        import(&house, &cases[1].0, &["--date-order", "dmy"]).ok(),
        "from 2027-02-01 00:00",
    );
    assert_has(
        import(&house, &cases[0].0, &["--unit", "p/kWh"]).fails(1),
        "its prices are in GBP, and the household's in EUR",
    );
}

#[test]
fn days_of_23_and_25_hours_work_and_a_new_price_replaces_only_its_own_time() {
    let house = in_madrid();
    let day = |date: &str, hours: u32| {
        json!({"PVPC": (0..hours).map(|hour| json!({"Dia": date, "PCB": format!("{hour}00,00")})).collect::<Value>()})
            .to_string()
    };
    assert_has(
        import(&house, &day("28/03/2027", 23), &[]).ok(),
        "Read 23 hours",
    );
    assert_has(
        import(&house, &day("31/10/2027", 25), &[]).ok(),
        "Read 25 hours",
    );
    import(
        &house,
        "start;EUR/kWh\n2027-10-31 02:15;7\n2027-10-31 02:30;7\n2027-10-31 02:15;8\n2027-10-31 02:30;8",
        &[],
    )
    .ok();
    let times = [
        "2027-03-28T03:00:00+02:00",
        "2027-10-31T02:00:00+02:00",
        "2027-10-31T02:20:00+02:00",
        "2027-10-31T02:20:00+01:00",
        "2027-10-31T02:50:00+01:00",
        "2027-10-31T23:00:00+01:00",
    ];
    assert_eq!(prices_at(&house, &times), [0.2, 0.2, 7.0, 8.0, 0.3, 2.4]);
}

#[test]
#[ignore = "reads other people's price files"]
fn real_files_are_read_whole() {
    let files = [
        (
            "PVPC_CURV_DD_2021_06_01.json",
            "24 hours",
            "2021-06-01T00:10:00+02:00",
            0.1163,
        ),
        (
            "PVPC_CURV_DD_2021_10_31.json",
            "25 hours",
            "2021-10-31T01:00:00+02:00",
            0.1239,
        ),
        (
            "PRICES_ESIOS_1001_2024_03_09.json",
            "24 hours",
            "2024-03-09T00:00:00+01:00",
            0.045,
        ),
        (
            "PVPC_active_energy_billing_Iberian_Peninsula_2023.csv",
            "8760 hours",
            "2023-01-01T02:00:00+01:00",
            0.0581,
        ),
        (
            "plunge_test.json",
            "5.5 hours",
            "2020-05-23T05:00:00Z",
            -0.0582,
        ),
    ];
    for (file, hours, time, price) in files {
        let house = in_madrid();
        assert_has(
            house
                .run(&[
                    "tariff",
                    "import",
                    &shared(&format!("energy/prices/{file}")),
                ])
                .ok(),
            &format!("Read {hours}"),
        );
        assert_eq!(prices_at(&house, &[time]), [price], "{file}");
    }
}

#[test]
#[ignore = "reads other people's price files"]
fn the_spanish_calendars_agree_with_the_tolls_in_rees_files() {
    for (file, date) in [("2021_06_01", "2021-06-01"), ("2021_10_30", "2021-10-30")] {
        let day: Value = serde_json::from_str(
            &std::fs::read_to_string(shared(&format!("energy/prices/PVPC_CURV_DD_{file}.json")))
                .unwrap(),
        )
        .unwrap();
        for (calendar, column) in [("es-2.0td", "TEUPCB"), ("es-2.0td-ceuta-melilla", "TEUCYM")] {
            let house = House::new("read-only");
            house.configure(&format!(
                "[[tariffs]]\ncalendar = \"{calendar}\"\nprices = {{ P1 = 1, P2 = 2, P3 = 3 }}"
            ));
            let toll = |hour: &Value| {
                hour[column]
                    .as_str()
                    .unwrap()
                    .replace(',', ".")
                    .parse::<f64>()
                    .unwrap()
            };
            let periods: Vec<f64> = day["PVPC"]
                .as_array()
                .unwrap()
                .iter()
                .map(toll)
                .map(|toll| {
                    if toll > 100.0 {
                        1.0
                    } else if toll > 10.0 {
                        2.0
                    } else {
                        3.0
                    }
                })
                .collect();
            let times: Vec<String> = (0..24)
                .map(|hour| format!("{date}T{hour:02}:00:00+02:00"))
                .collect();
            assert_eq!(
                prices_at(
                    &house,
                    &times.iter().map(String::as_str).collect::<Vec<_>>()
                ),
                periods
            );
        }
    }
}

#[test]
fn hundredths_are_known_by_their_names_and_by_no_other_word() {
    let units = [
        ("SEK öre/kWh", "0.25 SEK"),
        ("NOK øre/kWh", "0.25 NOK"),
        ("USD ¢/kWh", "0.25 USD"),
        ("CHF Rp./kWh", "0.25 CHF"),
        ("céntimos €/kWh", "0.25 EUR"),
        ("central EUR/kWh", "25 EUR"),
        ("Price GR (EUR/MWh)", "0.025 EUR"),
        ("Precio (céntimos de euro/kWh)", "0.25 EUR"),
        ("Price GBp/kWh", "0.25 GBP"),
        ("Price per kWh (EUR)", "25 EUR"),
        ("Preis EUR pro kWh", "25 EUR"),
        ("Prezzo € al kWh", "25 EUR"),
    ];
    for (unit, price) in units {
        let table = format!("start,{unit}\n2027-01-13 00:00,20\n2027-01-13 01:00,25");
        assert_has(
            import(&in_madrid(), &table, &[]).ok(),
            &format!("to {price}/kWh"),
        );
    }
}
