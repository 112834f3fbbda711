//! `init` and `doctor`.

use interlock::sim::Model;

use crate::support::*;

fn init_by_flags(house: &House, address: impl std::fmt::Display, more: &[&str]) -> Ran {
    let charger = format!("garage={address}");
    house.run(
        &[
            &[
                "init",
                "--charger",
                &charger,
                "--contracted-power",
                "5,75 kW",
                "--circuit-amps",
                "25A",
            ],
            more,
        ]
        .concat(),
    )
}

#[test]
fn init_asks_checks_and_fits_the_policy_to_the_house() {
    let (house, charger) = (House::empty(), simulator(Model::Uni, 1));
    let zone = zone_at_midday();
    let told = (house.terminal(&["init"]))
        .answer("A name for the charger", "Garaje Peña")
        .answer("The address of", DEAD)
        .answer("Keep this address", "")
        .answer("The address of", &format!("http://{}/", charger.address()))
        .answer("another charger", "n")
        .answer("time zone", &zone.to_lowercase())
        .answer("Contracted power", "lots")
        .answer("Contracted power", "4.600")
        .answer("Rating", "20")
        .answer("Energy", "12,5")
        .answer("plugged in", "10")
        .answer("plugged in", "10 PM")
        .answer("car leaves", "7.30")
        .answer("days on which", "Mon to Fri")
        .answer("house draws", "0,8 kW")
        .answer("Your MCP client", "Claude Code")
        .answer("New passphrase", PASSPHRASE)
        .answer("again", PASSPHRASE)
        .ok();
    for line in [
        "allowance_w = 800 ",
        "night = \"22:00-07:30\"",
        "days = [\"mon\", \"tue\", \"wed\", \"thu\", \"fri\"] #",
    ] {
        assert_has(house.read("config.toml"), line);
    }
    for part in [
        "E8:9F:6D",
        "DHCP",
        "the connection was refused",
        "It answers",
        "Recovery code",
        &format!("-- {BINARY} serve"),
    ] {
        assert_has(&told, part);
    }
    let mut mcp = house.mcp();
    let mut verdict = |tool, mut args: Value| {
        (
            args["dryRun"] = json!(true),
            mcp.call(tool, args)["verdict"].clone(),
        )
            .1
    };
    charger.state().ampacity = 16;
    assert_eq!(
        [4600, 4601].map(|watts| verdict("set_home_power_limit", json!({"limitW": watts}))),
        ["person", "deny"]
    );
    assert_eq!(
        [20, 21].map(|amps| verdict("set_charger_current_limit", json!({"amps": amps}))),
        ["person", "deny"]
    );
    charger.state().ampacity = 32;
    assert_eq!(
        ["04:00", "03:00"].map(|end| verdict(
            "add_charging_schedule",
            json!({"start": "00:00", "end": end})
        )),
        ["token", "person"]
    );
    assert_has(house.read("config.toml"), "# Give it a DHCP reservation");
    assert_has(house.read("config.toml"), &format!("timezone = \"{zone}\""));
}

#[test]
fn flags_cover_all_but_the_passphrase() {
    let charger = simulator(Model::Uni, 1);
    for (client, key) in [
        ("claude-desktop", "mcpServers"),
        ("vscode", "servers"),
        ("cursor", "mcpServers"),
        ("cline", "mcpServers"),
        ("continue", "mcpServers"),
        ("zed", "context_servers"),
    ] {
        let house = House::empty();
        let told = init_by_flags(
            &house,
            charger.address(),
            &["--client", client, "--timezone", "Europe/Rome"],
        )
        .ok();
        let snippet: Value =
            serde_json::from_str(&told[told.find('{').unwrap()..=told.rfind('}').unwrap()])
                .unwrap();
        assert_eq!(snippet[key]["interlock"]["command"], BINARY);
        assert_eq!(
            snippet[key]["interlock"]["env"]["INTERLOCK_HOME"],
            house.folder.path().to_str().unwrap()
        );
        assert_has(told, "interlock passphrase");
        assert_has(
            house.read("policy.toml"),
            "max = 5750 # the contracted power",
        );
        assert_lacks(house.run(&["policy", "check"]).ok(), "warning");
    }
    let house = House::empty();
    assert_has(
        init_by_flags(&house, DEAD, &[]).fails(1),
        "Nothing was written",
    );
    assert_has(
        house
            .run(&[
                "init",
                "--charger",
                &format!("garage={}", charger.address()),
            ])
            .fails(2),
        "--contracted-power",
    );
    assert!(!house.path("config.toml").exists());
    init_by_flags(&house, DEAD, &["--no-check"]).ok();
    assert_has(
        init_by_flags(&house, DEAD, &["--no-check"]).fails(1),
        "needs a passphrase",
    );
}

#[test]
fn a_refit_needs_the_passphrase_shows_the_difference_and_keeps_the_owners_edits() {
    let (house, charger) = (House::empty(), simulator(Model::Uni, 1));
    init_by_flags(&house, charger.address(), &[]).ok();
    house.set_passphrase();
    let edited = house
        .read("policy.toml")
        .replace("max_decrease = 1000", "# mine\nmax_decrease = 250 # año")
        + "\n[reads]\ndeny = [\"get_charging_history\"]\n";
    let edited = format!("\u{feff}{}", edited.replace('\n', "\r\n"));
    house.write("policy.toml", &edited);
    let config = house.read("config.toml");
    assert_has(house.mcp().set_limit(6900), "interlock init");

    house
        .terminal(&["init", "--contracted-power", "6900"])
        .answer("Passphrase", "a wrong guess")
        .finish()
        .fails(1);
    assert_eq!(house.read("policy.toml"), edited);
    let told = house
        .terminal(&["init", "--contracted-power", "6900"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    assert_has(
        told,
        "[limits.siteTotalW]\n- max = 5750 # the contracted power\n+ max = 6900 # the contracted power",
    );
    assert_eq!(
        (house.read("policy.toml"), house.read("config.toml")),
        (edited.replace("5750", "6900"), config)
    );

    let asked = house
        .terminal(&["init"])
        .answer("Passphrase", PASSPHRASE)
        .answer("time zone", "")
        .answer("Contracted", "")
        .answer("Rating", "")
        .answer("Energy", "");
    asked
        .answer("two steps", "n")
        .answer("plugged in", "")
        .answer("car leaves", "")
        .answer("days on which", "")
        .answer("house draws", "")
        .answer("Write these", "y")
        .ok();
    assert_eq!(
        house.read("policy.toml"),
        edited
            .replace("5750", "6900")
            .replace("\"token\"", "\"none\"")
    );
    assert_status(
        &house
            .mcp()
            .call("set_led_brightness", json!({"intensity": 0})),
        "applied",
    );
}

#[test]
fn doctor_gives_a_fix_for_each_finding() {
    let house = House::new("household");
    house.set_passphrase();
    let told = house.run(&["doctor"]).ok();
    assert_has(&told, "0 problems");
    assert_lacks(told, "above the policy's");
    house.garage().state().limit_power = 90_000;
    let told = house.run(&["doctor"]).ok();
    assert_has(&told, "90000 W, above the policy's maximum of 15000 W");
    assert_has(told, "90000 W together, above the policy's 15000 W");

    let house = House::with(
        "household",
        &[("garage", Model::SplMaster), ("drive", Model::SplMaster)],
    );
    house.configure(&format!("shed = \"{DEAD}\""));
    house.garage().state().clock_ahead = 3600;
    house.garage().state().connectors[0].forced_state = Some(13);
    house.run(&["freeze"]).ok();
    let told = house.run(&["doctor"]).fails(1);
    for part in [
        "moves every window",
        "each an SPL master",
        "protective-earth fault",
        "Local Network",
        "frozen",
        "no passphrase is set",
    ] {
        assert_has(&told, part);
    }
    assert_eq!(
        told.matches("fix: ").count(),
        told.matches("PROBLEM ").count() + told.matches("warning  ").count()
    );
    assert_lacks(&told, "127.0.0.1");
    house.set_policy("mode = 1");
    assert_has(house.run(&["doctor"]).fails(1), "policy.toml, line 1");
    house.write("config.toml", "chargers = 1");
    assert_has(house.run(&["doctor"]).fails(1), "config.toml, line 1");
}

#[test]
fn a_recording_identifies_nobody() {
    let house = House::new("read-only");
    house.garage().state().live_a_month();
    house.garage().state().ocpp_url = "ws://user:hunter2@ocpp.invalid".into();
    house.garage().state().connectors[0].user = "04A1B2C3".into();
    let (serial, row) = {
        let state = house.garage().state();
        (state.serial.clone(), state.history[0].clone())
    };
    house.run(&["doctor", "--record"]).ok();
    let recorded = house.read("interlock-record.json");
    for secret in [
        &serial[5..],
        "E8:9F",
        "hunter2",
        "127.0.0.1",
        "04A1B2C3",
        &row[..10],
        "garage",
    ] {
        assert_lacks(&recorded, secret);
    }
    assert_eq!(
        serde_json::from_str::<Value>(&recorded).unwrap()["chargers"]["charger 1"]["/device"]["maxPower"],
        7360
    );
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn init_prints_a_snippet_freely_and_warns_of_a_setting_past_the_new_limit() {
    let (house, charger) = (House::empty(), simulator(Model::Uni, 1));
    assert_has(
        init_by_flags(&house, charger.address(), &[]).ok(),
        "32 A, above the policy's maximum of 25 A",
    );
    assert_has(
        house.run(&["init", "--client", "zed"]).ok(),
        "context_servers",
    );
    charger.intercept(|request| {
        request
            .path
            .contains("solar")
            .then(|| interlock::sim::server::Answer::empty(404))
    });
    assert_has(house.run(&["doctor"]).fails(1), "/modules/solar");
}

#[test]
fn a_snippet_needs_no_set_up_and_a_demos_names_no_folder() {
    let house = House::empty();
    assert_has(
        house.run(&["init", "--client", "cursor"]).ok(),
        "No charger is set up yet",
    );
    assert!(!house.path("policy.toml").exists());
    let demo = house
        .run(&["--demo", "init", "--client", "claude-code"])
        .ok();
    assert_has(&demo, &format!("--scope user -- {BINARY} --demo"));
    assert_lacks(demo, "INTERLOCK_HOME");
}

#[test]
fn the_end_of_input_at_a_question_changes_nothing() {
    let house = House::empty();
    let terminal = house
        .terminal(&["init"])
        .answer("A name for the charger", "\u{4}");
    assert_has(terminal.finish().fails(1), "the input ended");
    assert!(!house.path("config.toml").exists());
}
