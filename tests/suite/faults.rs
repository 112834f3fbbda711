//! Devices that misbehave, and processes that die.

use std::{sync::mpsc, time::Duration};

use interlock::sim::{Fault, server::Answer};

use crate::support::*;

fn with_faults(faults: impl IntoIterator<Item = Fault>) -> (House, Mcp) {
    let house = House::new(
        &(everything("none")
            + "[tools.set_home_power_limit]\nconfirm = \"none\"\nlimits.limitW.budget = { amount = 1000, per = \"1h\" }"),
    );
    house.garage().fail_next_writes(faults);
    let mcp = house.mcp();
    (house, mcp)
}

#[test]
fn each_fault_gets_its_true_status_and_the_write_is_sent_once() {
    let cases = [
        (Fault::Slow(Duration::from_millis(300)), "applied", 3500),
        (Fault::ReplyLost, "applied", 3500),
        (
            Fault::AppliedLate(Duration::from_millis(700)),
            "applied",
            3500,
        ),
        (Fault::Ignored, "mismatch", 4000),
        (Fault::Clamped(3200), "mismatch", 3200),
        (Fault::RequestLost, "unknown", 4000),
        (Fault::Status(500), "unknown", 4000),
        (Fault::Status(302), "unknown", 4000),
        (Fault::Status(400), "failed", 4000),
        (Fault::Refused, "failed", 4000),
    ];
    std::thread::scope(|scope| {
        for (fault, status, limit) in cases {
            scope.spawn(move || {
                let (house, mut mcp) = with_faults([fault]);
                let result = mcp.set_limit(3500);
                assert_status(&result, status);
                assert_eq!(
                    result["observed"]["limitW"],
                    json!((status != "failed").then_some(limit))
                );
                assert_eq!(writes(house.garage()).len(), 1);
                assert_eq!(
                    mcp.call("get_policy", json!({}))["targets"]["garage"]["budgets"][0]["used"],
                    500.0
                );
                let is_held = ["mismatch", "unknown"].contains(&status);
                assert_status(
                    &mcp.call("set_led_brightness", json!({"intensity": 0})),
                    if is_held { "busy" } else { "applied" },
                );
                house.verify();
            });
        }
    });
}

#[test]
fn a_write_that_lands_after_the_re_read_is_settled_before_the_next() {
    let (house, mut mcp) = with_faults([Fault::RequestLost]);
    let lost = mcp.set_limit(3500);
    assert_status(&lost, "unknown");
    house.garage().state().limit_power = 3500;
    assert_eq!(
        mcp.set_limit(3400)["summary"],
        "garage: household limit 3500 W -> 3400 W"
    );
    assert_status(
        &mcp.call("get_change", json!({"changeId": lost["changeId"]})),
        "applied",
    );
    assert!(house.events_of("outside_change").is_empty());
}

#[test]
fn half_a_window_is_partial_says_which_half_and_can_be_undone() {
    let (house, mut mcp) = with_faults([Fault::None, Fault::Refused]);
    let result = mcp.call(
        "add_charging_schedule",
        json!({"start": "23:00", "end": "06:00"}),
    );
    assert_status(&result, "partial");
    let steps = json!([{"summary": "add task 2: 00:00-06:00 every day", "status": "applied"}, {"summary": "add task 1: 23:00-24:00 every day", "status": "failed"}]);
    assert_eq!(result["steps"], steps);
    assert_status(
        &mcp.call("undo_change", json!({"changeId": result["changeId"]})),
        "applied",
    );
    assert!(house.garage().state().connectors[0].tasks.is_empty());
    house.verify();
}

/// Returns once the write has reached the charger, which holds it until the sender is dropped.
fn hold_a_write(house: &House, mcp: &mut Mcp, then: Option<Answer>) -> mpsc::Sender<()> {
    let ((arrived, has_arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    house.garage().intercept(move |request| {
        let is_first_write = request.method != "GET" && arrived.send(()).is_ok();
        is_first_write.then(|| released.recv()).and(then.clone())
    });
    mcp.begin_call("set_home_power_limit", json!({"limitW": 3500}));
    has_arrived.recv().unwrap();
    release
}

#[test]
fn after_a_crash_a_re_read_settles_the_write_and_nothing_is_resent() {
    for (answer, next, status) in [
        (None, "applied", "applied"),
        (Some(Answer::HangUp), "busy", "unknown"),
    ] {
        let (house, mut mcp) = with_faults([]);
        let release = hold_a_write(&house, &mut mcp, answer);
        assert_eq!(
            house.events().last().unwrap()["request"]["body"],
            json!({"limitPower": 3500})
        );
        drop((mcp, release));
        assert_has(house.verify(), "with no outcome yet: change 1");

        let mut mcp = house.mcp();
        assert_status(
            &mcp.call("set_led_brightness", json!({"intensity": 0})),
            next,
        );
        assert_status(&mcp.call("get_change", json!({"changeId": 1})), status);
        assert_eq!(
            writes(house.garage())
                .iter()
                .filter(|write| write.contains("modulator"))
                .count(),
            1
        );
        assert_lacks(house.verify(), "no outcome");
    }
}

#[test]
fn a_write_in_flight_is_finished_and_logged_when_the_client_goes() {
    for by_signal in [false, true] {
        let (house, mut mcp) = with_faults([]);
        let release = hold_a_write(&house, &mut mcp, None);
        if by_signal {
            assert!(
                std::process::Command::new("kill")
                    .arg(mcp.child.id().to_string())
                    .status()
                    .unwrap()
                    .success()
            );
        } else {
            drop(mcp.child.stdin.take());
        }
        std::thread::sleep(Duration::from_millis(300));
        drop(release);
        wait_until(|| mcp.child.try_wait().unwrap().is_some());
        assert_eq!(house.events().last().unwrap()["status"], "applied");
    }
}

#[test]
fn an_unreadable_current_value_denies_and_a_token_outlives_the_outage() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    let preview = mcp.call("set_home_power_limit", json!({"limitW": 3500}));
    house.garage().rewrite_replies(|_, reply| {
        drop(
            reply
                .as_object_mut()
                .map(|fields| fields.remove("limitPower")),
        )
    });
    let denied = house.mcp().set_limit(3400);
    assert_ruled(&denied, "denied", "unreadable");
    assert_has(denied, "limitPower");
    assert_status(&mcp.confirm(&preview), "busy");
    house.garage().rewrite_replies(|_, _| {});
    assert_status(&mcp.confirm(&preview), "applied");
}
