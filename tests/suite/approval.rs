//! A person's say, on each channel.

use std::{io::Write, process::Stdio};

use crate::support::*;

fn raise(mcp: &mut Mcp, watts: u32) -> Value {
    let asked = mcp.call("set_home_power_limit", json!({"limitW": watts}));
    assert_status(&asked, "needs_approval");
    asked
}

#[test]
fn the_terminal_shows_the_summary_performs_the_change_and_charges_no_budget() {
    let house = House::new("household");
    house.set_passphrase();
    let mut mcp = house.mcp();
    let asked = raise(&mut mcp, 5000);
    assert_has(&asked["next"], "interlock approve 1");
    let told = house
        .terminal(&["approve"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    assert_has(&told, "Change 1: garage: household limit 4000 W -> 5000 W");
    assert_has(&told, "applied");
    assert_eq!(house.garage().state().limit_power, 5000);
    let outcome = mcp.confirm(&asked);
    assert_eq!(
        json!([outcome["status"], outcome["approvedBy"]]),
        json!(["applied", "owner"])
    );
    assert_eq!(writes(house.garage()).len(), 1);
    assert_eq!(house.events_of("approved")[0]["channel"], "terminal");
    assert!(
        mcp.call("get_policy", json!({}))["targets"]["garage"]["budgets"]
            .as_array()
            .unwrap()
            .iter()
            .all(|budget| budget["used"] == 0.0)
    );
    assert_lacks(house.stored_bytes(), PASSPHRASE);
    house.verify();
}

#[test]
fn an_agent_with_a_shell_cannot_pipe_a_passphrase() {
    let house = House::new("household");
    raise(&mut house.mcp(), 5000);
    let piped = |args: &[&str]| {
        let mut child = house
            .command(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(
            child
                .stdin
                .take()
                .unwrap()
                .write_all(format!("{PASSPHRASE}\n{PASSPHRASE}\n").as_bytes()),
        );
        let output = child.wait_with_output().unwrap();
        assert!(!output.status.success());
        assert_has(
            String::from_utf8_lossy(&output.stderr),
            "only ever typed at a terminal",
        );
    };
    piped(&["passphrase"]);
    assert_has(
        house.terminal(&["approve", "1"]).finish().fails(1),
        "no passphrase is set",
    );
    house.set_passphrase();
    for args in [
        ["approve", "1"].as_slice(),
        &["approve"],
        &["unfreeze"],
        &["passphrase"],
        &["init", "--daily-kwh", "1"],
    ] {
        piped(args);
    }
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn wrong_passphrases_are_logged_and_slowed() {
    let house = House::new("household");
    house.set_passphrase();
    let asked = raise(&mut house.mcp(), 5000);
    for _ in 0..2 {
        assert_has(
            house
                .terminal(&["approve", "1"])
                .answer("Passphrase", "a wrong guess")
                .finish()
                .fails(1),
            "not the passphrase",
        );
    }
    assert!(writes(house.garage()).is_empty());
    assert_has(
        house.approve(&asked).ok(),
        "The last try was wrong; waiting",
    );
    let tries = house.events_of("passphrase");
    assert_eq!(
        tries
            .iter()
            .map(|event| event["action"].clone())
            .collect::<Value>(),
        json!(["set", "wrong", "wrong", "accepted"])
    );
    let at = |index: usize| {
        tries[index]["at"]
            .as_str()
            .unwrap()
            .parse::<interlock::base::calendar::Timestamp>()
            .unwrap()
            .millis()
    };
    assert!(at(2) - at(1) >= 1000 && at(3) - at(2) >= 2000);
}

#[test]
fn passphrases_have_names_and_a_recovery_code_that_works_once() {
    let house = House::new("household");
    let recovery = house.set_passphrase();
    let choose = |terminal: Terminal, new: &str| {
        terminal
            .answer("New passphrase", new)
            .answer("again", new)
            .finish()
    };
    let add = || {
        house
            .terminal(&["passphrase", "Begoña"])
            .answer("already approve", PASSPHRASE)
    };
    assert_has(
        choose(add(), PASSPHRASE).fails(1),
        "a passphrase of their own",
    );
    choose(add(), "another long one").ok();
    assert_eq!(house.run(&["passphrase", "--list"]).ok(), "Begoña\nowner\n");
    assert_has(
        choose(
            house
                .terminal(&["passphrase", "owner"])
                .answer("Old", "another long one"),
            "taking it over",
        )
        .fails(1),
        "needs its old passphrase",
    );

    raise(&mut house.mcp(), 5000);
    house
        .terminal(&["approve"])
        .answer("Passphrase", "another long one")
        .ok();
    assert_has(
        house.run(&["audit", "list", "--approver", "Begoña"]).ok(),
        "approved by Begoña",
    );

    choose(
        house
            .terminal(&["passphrase", "--recover"])
            .answer("Recovery code", &recovery.to_lowercase()),
        "a fresh start here",
    )
    .ok();
    house
        .terminal(&["passphrase", "begoña", "--remove"])
        .answer("Your passphrase", "a fresh start here")
        .ok();
    house
        .terminal(&["passphrase", "--recover"])
        .answer("Recovery code", &recovery)
        .finish()
        .fails(1);
    assert_lacks(house.stored_bytes(), &recovery);
}

#[test]
fn a_terminal_without_the_clients_settings_leaves_the_change_to_the_server() {
    let mut house = House::new("read-only");
    house.write("config.toml", "");
    house.set_passphrase();
    house.set_env(
        "VIARIS_CHARGERS",
        &format!("garage={}", house.garage().address()),
    );
    house.set_env("INTERLOCK_POLICY", "household");
    let mut mcp = house.mcp();
    let first = raise(&mut mcp, 5000);
    house.env.pop();
    assert_has(house.approve(&first).ok(), "applied");

    let second = raise(&mut mcp, 6000);
    house.env.pop();
    assert_has(
        house.approve(&second).ok(),
        "when the agent calls confirm_change",
    );
    assert_eq!(house.garage().state().limit_power, 5000);
    assert_status(&mcp.confirm(&second), "applied");
    house.verify();
}

#[test]
fn an_approval_is_for_one_plan_and_passes_no_hard_limit() {
    let house = House::new("household");
    house.set_passphrase();
    let mut mcp = house.mcp();
    let moved = raise(&mut mcp, 5000);
    house.garage().state().ampacity = 10;
    assert_has(
        house.approve(&moved).fails(1),
        "has moved since the preview",
    );
    let capped = raise(&mut mcp, 6000);
    house.set_policy(
        &house
            .read("policy.toml")
            .replace("max = 15000", "max = 5750"),
    );
    assert_has(house.approve(&capped).fails(1), "interlock init");
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn five_wait_at_most_and_the_owner_can_choose_or_reject() {
    let house = House::new("household");
    house.set_passphrase();
    let mut mcp = house.mcp();
    let asked: Vec<Value> = (5001..=5005).map(|watts| raise(&mut mcp, watts)).collect();
    assert_ruled(&mcp.set_limit(5006), "busy", "waiting");
    house.run(&["reject", "1"]).ok();
    house.run(&["reject", "1"]).fails(1);
    assert_ruled(&mcp.confirm(&asked[0]), "denied", "rejected");
    assert_eq!(house.run(&["approve", "--list"]).ok().lines().count(), 4);
    house
        .terminal(&["approve"])
        .answer("Which change", "3")
        .answer("Passphrase", PASSPHRASE)
        .ok();
    assert_eq!(house.garage().state().limit_power, 5003);
}

#[test]
fn a_code_goes_to_the_phone_once_and_appears_nowhere_else() {
    let house = House::new("household");
    let phone = house.phone();
    let mut mcp = house.mcp();
    let (asked, again) = (raise(&mut mcp, 5000), raise(&mut mcp, 5000));
    let (code, request) = (phone.last_code(), phone.received.lock()[0].clone());
    assert_eq!(
        (
            phone.texts().len(),
            request.method.as_str(),
            request.path.as_str()
        ),
        (1, "POST", "/secret-topic")
    );
    assert_has(
        &phone.texts()[0],
        "garage: household limit 4000 W -> 5000 W",
    );
    assert_eq!(code.split('-').map(str::len).collect::<Vec<_>>(), [4, 4, 4]);

    let misplaced = mcp.call(
        "set_home_power_limit",
        json!({"limitW": code, "approval": code}),
    );
    let applied = mcp.confirm_with(&again, &format!(" {} ", code.to_lowercase()));
    assert_status(&applied, "applied");
    assert_eq!(house.events_of("approved")[0]["channel"], "phone");
    assert_has(
        &phone.texts()[1],
        &format!(
            "is applied: garage: household limit 4000 W -> 5000 W\nReceipt {}",
            applied["receipt"].as_str().unwrap()
        ),
    );
    let seen = format!(
        "{asked}{again}{misplaced}{applied}{}{}",
        mcp.call("get_policy", json!({})),
        house.stored_bytes()
    );
    for secret in [&code, &code.replace('-', ""), "secret-topic"] {
        assert_lacks(&seen, secret);
    }
}

#[test]
fn three_wrong_codes_void_the_change_and_a_code_fits_no_other() {
    let house = House::new("household");
    let phone = house.phone();
    let mut mcp = house.mcp();
    raise(&mut mcp, 4100);
    let (other_code, asked) = (phone.last_code(), raise(&mut mcp, 9000));
    for (wrong, left) in [
        (other_code.as_str(), "void: 2"),
        ("AAAA-AAAA-AAAA", "void: 1"),
        ("x", "Three wrong codes"),
    ] {
        assert_has(house.mcp().confirm_with(&asked, wrong), left);
    }
    assert_ruled(
        &mcp.confirm_with(&asked, &phone.last_code()),
        "denied",
        "code",
    );
    assert!(writes(house.garage()).is_empty());
    house.verify();
}

#[test]
fn a_flood_of_approvals_stops_reaching_the_phone() {
    let house = House::new("household");
    let phone = house.phone();
    let mut mcp = house.mcp();
    for watts in 5000..5040 {
        let asked = mcp.set_limit(watts);
        (0..3).for_each(|_| drop(mcp.confirm_with(&asked, "guess")));
    }
    assert_eq!(phone.texts().len(), 30);
}

#[test]
fn only_the_named_channels_approve_and_an_approval_expires() {
    let policy = |via| {
        format!(
            "{}[approval]\nvia = [\"{via}\"]\nexpires = \"3s\"",
            everything("person")
        )
    };
    let house = House::new(&policy("terminal"));
    house.set_passphrase();
    let phone = house.phone();
    let mut mcp = house.mcp();
    let asked = raise(&mut mcp, 5000);
    assert!(phone.texts().is_empty());
    assert_has(
        mcp.confirm_with(&asked, "AAAA-AAAA-AAAA"),
        "No code was sent",
    );
    house.set_policy(&policy("phone"));
    let asked = raise(&mut mcp, 6000);
    assert_has(
        house.approve(&asked).fails(1),
        "does not take approvals by terminal",
    );
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_ruled(
        &mcp.confirm_with(&asked, &phone.last_code()),
        "denied",
        "expired",
    );
    assert!(writes(house.garage()).is_empty());
}

#[test]
fn a_notification_that_fails_changes_no_outcome() {
    let house = House::new("household");
    house.configure(&format!("[notify]\nurl = \"http://{DEAD}/secret-topic\""));
    let applied = house.mcp().set_limit(3500);
    assert_status(&applied, "applied");
    assert_has(&applied["warnings"], "was not delivered");
    assert_lacks(applied, "secret-topic");
}

fn eliciting(house: &House) -> Mcp {
    Mcp::start(house.command(&[]), json!({"elicitation": {}}))
}

#[test]
fn the_client_is_asked_only_if_named_and_only_a_real_yes_approves() {
    let house = House::new(&everything("person"));
    raise(&mut eliciting(&house), 5000);
    house.set_policy(&(everything("person") + "[approval]\nvia = [\"client\", \"terminal\"]"));
    raise(&mut house.mcp(), 5000);
    let answers = [
        (json!({"action": "decline"}), "needs_approval"),
        (json!({"action": "accept", "content": {}}), "needs_approval"),
        (
            json!({"action": "accept", "content": {"approve": false}}),
            "needs_approval",
        ),
        (
            json!({"action": "cancel", "content": {"approve": true}}),
            "needs_approval",
        ),
        (
            json!({"action": "accept", "content": {"approve": true}}),
            "applied",
        ),
    ];
    let mut mcp = eliciting(&house);
    for (answer, status) in answers {
        mcp.begin_call("set_home_power_limit", json!({"limitW": 5000}));
        let question = mcp.receive();
        assert_has(&question["params"]["message"], "4000 W -> 5000 W");
        assert_eq!(
            question["params"]["requestedSchema"]["required"],
            json!(["approve"])
        );
        mcp.send_line(
            &json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}).to_string(),
        );
        assert_status(&mcp.end_call(), status);
    }
    assert_eq!(house.events_of("approved")[0]["channel"], "client");
}

#[test]
fn an_answer_counts_only_for_the_question_that_was_asked_and_only_once() {
    let house = House::new(&(everything("person") + "[approval]\nvia = [\"client\"]"));
    let mut mcp = Mcp::spawn(house.command(&[]));
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}}});
    let mut call = |watts: u32, state: &Value, approve: bool| {
        let mut params =
            json!({"name": "set_home_power_limit", "arguments": {"limitW": watts}, "_meta": meta});
        if !state.is_null() {
            (params["requestState"], params["inputResponses"]) = (
                state.clone(),
                json!({"approval": {"action": "accept", "content": {"approve": approve}}}),
            );
        }
        mcp.request("tools/call", params)["result"].take()
    };
    assert_status(
        &call(5000, &json!("invented"), true)["structuredContent"],
        "needs_approval",
    );
    let state = call(4100, &Value::Null, false)["requestState"].clone();
    assert_status(
        &call(9000, &state, true)["structuredContent"],
        "needs_approval",
    );
    assert_status(
        &call(4100, &state, false)["structuredContent"],
        "needs_approval",
    );
    assert_status(
        &call(4100, &state, true)["structuredContent"],
        "needs_approval",
    );
    assert!(writes(house.garage()).is_empty());
    let state = call(4100, &Value::Null, false)["requestState"].clone();
    assert_status(&call(4100, &state, true)["structuredContent"], "applied");
}

#[test]
fn a_client_that_hangs_leaves_the_terminal_open() {
    let house =
        House::new(&(everything("person") + "[approval]\nvia = [\"client\", \"terminal\"]"));
    house.set_passphrase();
    let mut mcp = eliciting(&house);
    mcp.begin_call("set_home_power_limit", json!({"limitW": 5000}));
    let question = mcp.receive();
    assert_has(house.approve(&json!({"changeId": 1})).ok(), "applied");
    mcp.send_line(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "cancel"}})
            .to_string(),
    );
    assert_status(&mcp.end_call(), "applied");
}

#[test]
fn a_code_that_did_not_arrive_is_sent_again_when_the_change_is_asked_for_again() {
    let house = House::new("household");
    house.configure(&format!("[notify]\nurl = \"http://{DEAD}/topic\""));
    assert_has(
        &raise(&mut house.mcp(), 5000)["warnings"],
        "sends a new code",
    );
    let phone = house.phone();
    let mut mcp = house.mcp();
    let (asked, _) = (raise(&mut mcp, 5000), raise(&mut mcp, 5000));
    assert_eq!(phone.texts().len(), 1);
    assert_status(&mcp.confirm_with(&asked, &phone.last_code()), "applied");
}
