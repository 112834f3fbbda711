use crate::support::{service::Service, *};

fn with_a_change_waiting(policy: &str) -> (House, Service, String) {
    let house = House::new(policy);
    house.set_passphrase();
    let (token, service) = (house.add_client("agent", "household"), house.serve(&[]));
    assert_has(
        &service.call(&token, "set_home_power_limit", json!({"limitW": 3800}))["status"],
        "needs_approval",
    );
    (house, service, token)
}

#[test]
fn approving_takes_the_passphrase_whoever_is_signed_in() {
    let (house, service, token) = with_a_change_waiting("ask-always");
    let (owner, agent) = (service.sign_in(PASSPHRASE), service.sign_in(&token));
    assert_has(
        service.page("/waiting", &owner).body,
        "<td>4000</td><td><b>3800</b></td>",
    );
    let approval = format!("id=1&passphrase={PASSPHRASE}");
    assert_eq!(
        service
            .page(&format!("/approve?{}", approval.replace(' ', "+")), &owner)
            .status,
        405
    );
    let no_origin = [
        ("cookie", &*owner),
        ("content-type", "application/x-www-form-urlencoded"),
    ];
    assert_eq!(
        service
            .send("POST", "/approve", &no_origin, &approval)
            .status,
        403
    );
    assert_eq!(service.form("/approve", &owner, "id=1").status, 403);
    assert_eq!(
        service
            .form("/approve", &agent, &format!("id=1&passphrase={token}"))
            .status,
        403
    );
    assert_eq!(writes(house.garage()), [""; 0]);

    wait_until(|| service.form("/approve", &owner, &approval).status == 303);
    assert_eq!(service.form("/approve", &owner, &approval).status, 409);
    assert_eq!(
        (
            house.garage().state().limit_power,
            &house.events_of("approved")[0]["channel"]
        ),
        (3800, &json!("page"))
    );
    assert_lacks(house.stored_bytes(), PASSPHRASE);
    house.verify();
}

#[test]
fn a_policy_can_close_the_page_to_approvals_but_not_to_a_no() {
    let (house, service, _) = with_a_change_waiting(&format!(
        "{}[approval]\nvia = [\"terminal\"]",
        everything("person")
    ));
    let owner = service.sign_in(PASSPHRASE);
    assert_eq!(
        service
            .form("/approve", &owner, &format!("id=1&passphrase={PASSPHRASE}"))
            .status,
        403
    );
    assert_eq!(service.form("/reject", &owner, "id=1").status, 303);
    assert_has(
        service.page("/change?id=1", &owner).body,
        "owner (page) rejected",
    );
    assert_eq!(writes(house.garage()), [""; 0]);
}

#[test]
fn freezing_takes_a_click_and_unfreezing_the_passphrase() {
    let (_house, service, token) = with_a_change_waiting("ask-always");
    let (owner, is_frozen) = (service.sign_in(PASSPHRASE), || {
        service.call(&token, "get_policy", json!({}))["frozen"] == true
    });
    assert_eq!(
        [
            service.form("/freeze", &owner, "").status,
            service.form("/unfreeze", &owner, "").status
        ],
        [303, 403]
    );
    assert!(is_frozen());
    assert_has(service.page("/waiting", &owner).body, "Nothing is waiting");
    service.form("/unfreeze", &owner, &format!("passphrase={PASSPHRASE}"));
    assert!(!is_frozen());
    service.form("/sign-out", &owner, "");
    assert_eq!(service.page("/", &owner).status, 401);
}

#[test]
fn what_a_policy_hides_from_tools_it_hides_from_pages_metrics_and_resources() {
    let house = House::new("read-only");
    let blind = house.write(
        "blind.toml",
        "mode = \"read-only\"\n[reads]\ndeny = [\"get_status\", \"get_charging_history\"]",
    );
    let (blind, monitor, service) = (
        house.add_client("blind", &blind),
        house.add_client("monitor", "read-only"),
        house.serve(&[]),
    );
    wait_until(|| {
        service
            .get("/metrics", &monitor)
            .body
            .contains("energy_watthours_total{")
    });
    assert_lacks(service.get("/metrics", &blind).body, "garage");
    assert_eq!(
        ["/", "/energy", "/log", "/policy"].map(|path| service.get(path, &blind).status),
        [403; 4]
    );
    assert_eq!(
        service.request(&blind, "resources/list", json!({}))["result"]["resources"],
        json!([])
    );
    assert_has(
        service.request(
            &blind,
            "resources/read",
            json!({"uri": "interlock://chargers/garage/power"}),
        ),
        "no such resource",
    );
}

#[test]
fn the_log_can_be_filtered_and_an_agents_text_stays_text() {
    let (_house, service, token) = with_a_change_waiting("ask-always");
    service.call(
        &token,
        "set_led_brightness",
        json!({"intensity": 0, "charger": "<script>\u{202e}"}),
    );
    let log = |query: &str| service.get(&format!("/log?{query}"), &token).body;
    assert_has(log("status=invalid"), "&lt;script&gt;");
    ["<script", "\u{202e}", "3800"]
        .iter()
        .for_each(|unwanted| assert_lacks(log("status=invalid"), unwanted));
    assert_has(log("tool=set_home_power_limit&status=&since=today"), "3800");
    assert_has(log("until=2020-01-01"), "No changes");
    assert_eq!(service.get("/log?since=soon", &token).status, 400);
}

#[test]
fn the_console_approves_nothing_that_the_running_services_policy_forbids() {
    let (house, earlier, _) = with_a_change_waiting("ask-always");
    drop(earlier);
    let service = house.serve(&["--policy", "read-only"]);
    service.form(
        "/approve",
        &service.sign_in(PASSPHRASE),
        &format!("id=1&passphrase={PASSPHRASE}"),
    );
    assert_eq!(writes(house.garage()), [""; 0]);
    assert_eq!(house.events_of("void")[0]["reasons"][0]["rule"], "mode");
    house.verify();
}

#[test]
fn a_client_has_its_own_queue_a_monitor_cannot_freeze_and_a_lock_out_is_shown() {
    let (house, service, token) = with_a_change_waiting("ask-always");
    let (other, monitor) = (
        house.add_client("other", "household"),
        house.add_client("monitor", "read-only"),
    );
    let ask = |token: &str, watts: u32| {
        service.call(token, "set_home_power_limit", json!({"limitW": watts}))
    };
    (1..5).for_each(|step| assert_status(&ask(&token, 3000 + step), "needs_approval"));
    assert_status(&ask(&token, 3005), "busy");
    assert_status(&ask(&other, 3005), "needs_approval");
    (0..12).for_each(|step| assert_status(&ask(&other, 20_000 + step), "denied"));
    assert_has(service.get("/", &monitor).body, "An agent is locked out");
    assert_has(
        service.get("/metrics", &monitor).body,
        "locked_out_targets 1",
    );
    assert_eq!(
        [&monitor, &other].map(|token| service.form("/freeze", &service.sign_in(token), "").status),
        [403, 303]
    );
    assert_has(
        service.get("/change?id=1", &token).body,
        "other froze all writes",
    );
}

#[test]
fn the_strip_has_only_the_parts_of_dated_windows_that_fall_today() {
    use interlock::base::calendar::{Clock, SystemClock};
    let house = House::new("read-only");
    let today = SystemClock.now().utc().date();
    let on = |id, day: time::Date, start, minutes| {
        let mut task = task(id, start, minutes);
        task["initTime"]["day"] = json!(1_u32 << (day.day() - 1));
        task["initTime"]["month"] = json!(1_u32 << (day.month() as u8 - 1));
        task
    };
    let tomorrow = today.next_day().unwrap();
    house.garage().state().connectors[0].tasks =
        vec![on(1, today, 18 * 60, 360), on(2, tomorrow, 0, 60)];
    let (token, service) = (house.add_client("monitor", "read-only"), house.serve(&[]));
    wait_until(|| {
        service
            .get("/", &token)
            .body
            .contains("left:75.00%;width:25.00%")
    });
    assert_lacks(service.get("/", &token).body, "left:0.00%;width");
}
