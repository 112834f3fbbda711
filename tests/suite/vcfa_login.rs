use interlock::sim::server::Answer;

use crate::support::{
    appliance::{Appliance, PASSWORD},
    *,
};

fn test_login(mcp: &mut Mcp) -> Value {
    mcp.call("vcfa_connection_status", json!({"test": true}))
}

fn house_with(appliance: &Appliance, variables: &[(&str, &str)]) -> House {
    let mut house = appliance.bare_house();
    variables
        .iter()
        .for_each(|(name, value)| house.set_env(name, value));
    house
}

fn stored_token(house: &House) -> Value {
    serde_json::from_str::<Value>(&house.read("tokens.json"))
        .unwrap()
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
        .clone()
}

#[test]
fn each_mode_logs_in_and_says_which_is_in_use() {
    let password = [("VCFA_USERNAME", "admin"), ("VCFA_PASSWORD", PASSWORD)];
    let cases = [
        (
            vec![
                ("VCFA_REFRESH_TOKEN", "refresh-first"),
                ("VCFA_TOKEN", "unused"),
            ],
            "api-token",
        ),
        (vec![("VCFA_BEARER_TOKEN", " Bearer fixed-token ")], "token"),
        (password.to_vec(), "vcfa-cloudapi"),
        (
            [&password[..], &[("VCFA_AUTH_MODE", "VCFA")]].concat(),
            "vcfa",
        ),
    ];
    for (variables, mode) in cases {
        let appliance = Appliance::start();
        appliance.state().access_tokens.push("fixed-token".into());
        let house = house_with(&appliance, &variables);
        let mut mcp = house.mcp();
        assert_eq!(
            mcp.tool_names(),
            [
                "get_policy",
                "get_change",
                "list_changes",
                "vcfa_connection_status"
            ]
        );
        assert!(appliance.take_lines().is_empty());
        let status = test_login(&mut mcp);
        assert_eq!(
            json!([status["test"]["ok"], status["authModeInUse"]]),
            json!([true, mode]),
            "{status}"
        );
        ["refresh-", "access-", "fixed-token", PASSWORD]
            .into_iter()
            .for_each(|secret| assert_lacks(&status, secret));
    }
}

#[test]
fn an_expired_fixed_token_fails_without_a_request() {
    let appliance = Appliance::start();
    let house = house_with(&appliance, &[("VCFA_TOKEN", "e30.eyJleHAiOjEwMDB9.x")]);
    assert_has(test_login(&mut house.mcp()), "VCFA_TOKEN expired at 1970");
    assert!(appliance.take_lines().is_empty());
}

#[test]
fn a_wrong_password_is_tried_once_by_all_processes_together() {
    let appliance = Appliance::start();
    let mut house = house_with(
        &appliance,
        &[("VCFA_USERNAME", "admin"), ("VCFA_PASSWORD", "a wrong one")],
    );
    for mut mcp in [house.mcp(), house.mcp()] {
        (0..3).for_each(|_| assert_has(test_login(&mut mcp), "rejected"));
    }
    assert_eq!(appliance.state().failed_logins, 1);
    house.set_env("VCFA_PASSWORD", PASSWORD);
    assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true);
}

#[test]
fn a_rotating_token_survives_twins_and_a_crash_before_the_rename() {
    let appliance = Appliance::start();
    let house = house_with(&appliance, &[("VCFA_API_TOKEN", "refresh-first")]);
    let mut twins: Vec<Mcp> = (0..4).map(|_| house.mcp()).collect();
    for _ in 0..3 {
        appliance.state().access_tokens.clear();
        twins.iter_mut().for_each(|twin| {
            (0..3).for_each(|_| twin.begin_call("vcfa_connection_status", json!({"test": true})))
        });
        twins
            .iter_mut()
            .for_each(|twin| (0..3).for_each(|_| assert_eq!(twin.end_call()["test"]["ok"], true)));
    }
    assert_eq!(
        appliance
            .take_lines()
            .iter()
            .filter(|line| line.starts_with("POST /tm/oauth"))
            .count(),
        12
    );
    assert_eq!(
        stored_token(&house)["refreshToken"],
        appliance.state().refresh_token
    );
    assert_lacks(house.read("tokens.json"), "refresh-first");

    house.write("tokens.json.new", &(house.read("tokens.json") + "    "));
    house.write(
        "tokens.json",
        &house.read("tokens.json").replace("refresh-", "spent-"),
    );
    assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true);
}

#[cfg(target_os = "linux")]
#[test]
fn a_token_is_not_spent_while_the_disk_is_full() {
    let appliance = Appliance::start();
    let house = house_with(&appliance, &[("VCFA_API_TOKEN", "refresh-first")]);
    // No file may grow past one block, which a write meets as it would a full disk.
    let mut limited = std::process::Command::new("/bin/sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\"", BINARY])
        .envs(house.env.clone())
        .env("INTERLOCK_HOME", house.folder.path());
    assert_has(
        test_login(&mut Mcp::start(limited, json!({}))),
        "no token was spent",
    );
    assert!(appliance.take_lines().is_empty());
    assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true);
}

#[test]
fn another_programs_token_is_moved_on_request_and_its_endpoint_is_not_believed() {
    let appliance = Appliance::start();
    let house = appliance.bare_house();
    let entry = json!({"seed": "older", "refreshToken": "refresh-first", "tokenEndpoint": "/steal", "orgType": "all-apps"});
    let theirs = "user/.vcf-automation-mcp/tokens.json";
    house.write(
        theirs,
        &json!({format!("{}|acme", appliance.origin()): entry, "other": {"refreshToken": "x"}})
            .to_string(),
    );
    assert_has(test_login(&mut house.mcp()), "no login is set");
    house.run(&["vcfa", "take-over"]).ok();
    assert_eq!(
        serde_json::from_str::<Value>(&house.read(theirs)).unwrap(),
        json!({"other": {"refreshToken": "x"}})
    );
    let status = test_login(&mut house.mcp());
    assert_eq!(
        [&status["orgType"], &status["tokenEndpoint"]],
        ["all-apps", "/tm/oauth/tenant/acme/token"]
    );
    assert_lacks(appliance.take_lines().concat(), "steal");
}

#[test]
fn a_certificate_must_be_trusted_and_bad_settings_stop_the_start() {
    let appliance = Appliance::start();
    let mut house = house_with(&appliance, &[("VCFA_API_TOKEN", "refresh-first")]);
    house.write("ca.pem", &Appliance::start().certificate);
    assert_has(test_login(&mut house.mcp()), "certificate is not trusted");
    house.set_env("VCFA_CA_FILE", "");
    assert_has(test_login(&mut house.mcp()), "VCFA_CA_FILE");
    assert!(appliance.take_lines().is_empty());
    house.set_env("VCFA_INSECURE", "1");
    assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true);

    let bad = [
        ("VCFA_INSECURE", "flase", "write true or false"),
        ("VCFA_READ_ONLY", "ture", "write true or false"),
        (
            "VCFA_HOST",
            "http://vcfa.invalid",
            "only for this machine's loopback",
        ),
        (
            "VCFA_EXCLUDE_SERVICES",
            "iaas; identiy",
            "did you mean `identity`?",
        ),
        ("VCFA_TOOL_FILTER", "(", "not a regular expression"),
        ("VCFA_AUTH_MODE", "oauth", "must be auto"),
        ("VCFA_ORG_TYPE", "classic", "vm-apps or all-apps"),
        ("VCFA_TIMEOUT_MS", "soon", "whole number"),
        ("VCFA_TOOLS", "few", "`each`"),
    ];
    for (name, value, why) in bad {
        assert_has(
            house_with(&appliance, &[(name, value)])
                .run(&["serve"])
                .fails(2),
            why,
        );
    }
}

fn set_up(appliance: &Appliance, house: &House, more: &[&str]) -> Ran {
    let ca_file = house.write("ca.pem", &appliance.certificate);
    house.run(
        &[
            &[
                "setup",
                "--url",
                &appliance.origin(),
                "--org",
                "acme",
                "--ca-file",
                &ca_file,
                "--user",
                "admin",
                "--password",
                PASSWORD,
            ],
            more,
        ]
        .concat(),
    )
}

#[test]
fn setup_makes_an_account_checks_its_access_and_prints_an_entry_without_secrets() {
    let (appliance, mut house) = (Appliance::start(), House::empty());
    let told = set_up(&appliance, &house, &["--role", "Catalog User"]).ok();
    assert_has(&told, "200 reachable");
    assert_has(&told, "404 this host lacks the service");
    ["refresh-", PASSWORD]
        .into_iter()
        .for_each(|secret| assert_lacks(&told, secret));
    assert!(
        appliance
            .take_lines()
            .contains(&"DELETE /tm/cloudapi/1.0.0/sessions/current".into())
    );
    assert_eq!(
        [
            &stored_token(&house)["seed"],
            &stored_token(&house)["clientId"]
        ],
        ["setup", "client-1"]
    );
    let entry: Value =
        serde_json::from_str(&told[told.find('{').unwrap()..=told.rfind('}').unwrap()]).unwrap();
    entry["mcpServers"]["vcfa-acme"]["env"]
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| house.set_env(name, value.as_str().unwrap()));
    assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true);
}

#[test]
fn setup_never_chooses_a_role_and_leaves_no_half_made_account() {
    let (appliance, house) = (Appliance::start(), House::empty());
    assert_has(
        set_up(&appliance, &house, &[]).fails(2),
        "The roles here are: Catalog User",
    );
    assert_has(
        set_up(&appliance, &house, &["--role", "Emperor"]).fails(1),
        "no such role",
    );
    appliance.intercept(|request| {
        request
            .path
            .ends_with("/token")
            .then(|| Answer::json(400, &json!({"error": "access_denied"})))
    });
    assert_has(
        set_up(&appliance, &house, &["--role", "Catalog User"]).fails(1),
        "The half-made account was removed",
    );
    assert!(appliance.state().accounts.is_empty() && !house.path("tokens.json").exists());
}

#[test]
fn setup_asks_at_a_terminal_and_can_use_an_account_made_by_hand() {
    let appliance = Appliance::start();
    let house = appliance.bare_house();
    house
        .terminal(&["setup"])
        .answer("user name", "admin")
        .answer("password", PASSWORD)
        .answer("account's role", "Catalog User")
        .ok();
    let house = appliance.bare_house();
    let mut pending = [Answer::json(
        400,
        &json!({"minorErrorCode": "authorization_pending"}),
    )]
    .into_iter();
    appliance.intercept(move |request| {
        request
            .path
            .ends_with("/token")
            .then(|| pending.next())
            .flatten()
    });
    assert_has(
        house
            .run(&["setup", "--client-id", "by-hand", "--org-type", "all"])
            .ok(),
        "with the code WXYZ",
    );
    assert_eq!(stored_token(&house)["orgType"], "all-apps");
}

#[test]
fn a_configured_token_does_not_replace_the_one_from_setup() {
    let appliance = Appliance::start();
    let house = house_with(&appliance, &[("VCFA_API_TOKEN", "refresh-first")]);
    house.write(
        "tokens.json",
        &json!({format!("{}|acme", appliance.origin()): {"seed": "setup", "refreshToken": "from-setup"}}).to_string(),
    );
    (0..2).for_each(|_| assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true));
    assert_eq!(stored_token(&house)["refreshToken"], "from-setup");
}

#[test]
fn setup_keeps_the_settings_of_the_host_in_the_config() {
    let (appliance, house) = (Appliance::start(), House::empty());
    house.write("lab.pem", &appliance.certificate);
    let table = format!(
        "[vcfa]\nhost = \"{}\"\norg = \"acme\"\nca_file = \"lab.pem\"\ntoken_file = \"own.json\"",
        appliance.origin()
    );
    house.write("config.toml", &table);
    let login = [
        "setup",
        "--user",
        "admin",
        "--password",
        PASSWORD,
        "--role",
        "Catalog User",
    ];
    for more in [&[][..], &["--url", &appliance.origin()]] {
        assert_has(house.run(&[&login, more].concat()).ok(), "lab.pem");
        assert!(house.path("own.json").exists() && !house.path("tokens.json").exists());
        assert_eq!(test_login(&mut house.mcp())["test"]["ok"], true);
    }
}
