//! The gate with a scripted target, for the orders of events that no simulator can be made to give.

use interlock::{
    app::{Client, PassphraseChannel},
    gate::{CallKind, Confirmation, PlanError, Seen, Sent},
    model::{Call, Caller, members},
};
use parking_lot::Mutex;

use crate::{model::World, script::*, support::*};

#[test]
fn the_status_the_hold_and_the_notice_follow_from_the_delivery_and_the_look() {
    let (accepted, in_doubt) = (|| Sent::Accepted(None), || Sent::InDoubt("lost".into()));
    let cases = [
        (accepted(), Ok(Seen::AsPlanned), "applied", 1, false),
        (accepted(), Ok(Seen::Otherwise), "mismatch", 6, true),
        (accepted(), Ok(Seen::NoWayToTell), "unverified", 1, false),
        (
            accepted(),
            Ok(Seen::Failed("no".into())),
            "failed",
            1,
            false,
        ),
        (
            accepted(),
            Ok(Seen::Partly("some".into())),
            "partial",
            1,
            false,
        ),
        (accepted(), Ok(Seen::Running), "in_progress", 6, true),
        (accepted(), Err("down".into()), "unknown", 6, true),
        (in_doubt(), Ok(Seen::AsPlanned), "applied", 1, false),
        (in_doubt(), Ok(Seen::Otherwise), "unknown", 6, true),
        (in_doubt(), Ok(Seen::NoWayToTell), "unknown", 1, true),
        (
            Sent::Refused("no".into()),
            Ok(Seen::AsPlanned),
            "failed",
            0,
            false,
        ),
        (
            Sent::NotSent("down".into()),
            Ok(Seen::AsPlanned),
            "failed",
            0,
            false,
        ),
    ];
    for (delivery, look, status, looks, is_held) in cases {
        let world = World::new(&everything("none"));
        let script = Script {
            deliveries: Mutex::new([delivery].into()),
            shows: Some(look).into(),
            ..Script::default()
        };
        let (reply, told) = world.at_gate(45, |gate| {
            (
                json!(gate.request(&script, &call(json!({})), CallKind::Asking)),
                notices(gate),
            )
        });
        assert_status(&reply, status);
        assert_eq!(
            (*script.looks.lock(), script.sent.lock().len()),
            (looks, 1),
            "{status}"
        );
        assert_eq!(
            told.len(),
            usize::from(!["failed", "in_progress"].contains(&status)),
            "{status}"
        );
        assert_eq!(
            world.ask(&script, json!({}))["status"] == "busy",
            is_held,
            "{status}"
        );
    }
}

#[test]
fn steps_go_in_order_and_stop_at_the_first_that_does_not_stand() {
    let (world, script) = (World::new(&everything("none")), Script::default());
    assert_status(&world.ask(&script, json!({"steps": 3})), "applied");
    script
        .deliveries
        .lock()
        .extend([Sent::Accepted(None), Sent::Refused("no".into())]);
    assert_status(
        &world.ask(&script, json!({"steps": 3, "item": "b"})),
        "partial",
    );
    assert_eq!(
        *script.sent.lock(),
        ["/garage/0", "/garage/1", "/garage/2", "/b/0", "/b/1"]
    );
}

#[test]
fn no_write_begins_without_time_to_check_it_and_a_token_outlives_that() {
    let (world, script) = (World::new(&everything("none")), Script::default());
    let hurried = json!(world.at_gate(9, |gate| gate.request(
        &script,
        &call(json!({})),
        CallKind::Asking
    )));
    assert_ruled(&hurried, "busy", "deadline");
    world.house.set_policy(&everything("token"));
    let preview = world.ask(&script, json!({}));
    let hurried = json!(world.at_gate(9, |gate| gate.resume(Some(&script), world.story(&preview))));
    assert_ruled(&hurried, "busy", "deadline");
    assert_eq!(hurried["changeId"], preview["changeId"]);
    assert_ruled(
        &json!(world.at_gate(45, |gate| gate.resume(None, world.story(&preview)))),
        "busy",
        "elsewhere",
    );
    assert!(script.sent.lock().is_empty());
    assert_status(&world.resume(&script, &preview), "applied");
    assert_status(
        &json!(world.at_gate(45, |gate| gate.resume(None, world.story(&preview)))),
        "applied",
    );
}

#[test]
fn a_repeat_is_taken_for_a_retry_only_within_its_time_and_from_the_same_proven_client() {
    let (world, script, order) = (
        World::new(&everything("none")),
        Script::default(),
        json!({"repeats": 600}),
    );
    let first = world.ask(&script, order.clone());
    world.clock.advance(599);
    assert_eq!(
        world.ask_as(&Client::claiming("another name"), &script, order.clone())["changeId"],
        first["changeId"]
    );
    assert_status(
        &json!(world.at_gate(45, |gate| gate.request(
            &script,
            &call(order.clone()),
            CallKind::DryRun
        ))),
        "dry_run",
    );
    assert_eq!(script.sent.lock().len(), 1);
    world.ask_as(&proven("a"), &script, order.clone());
    world.ask_as(&proven("b"), &script, order.clone());
    world.clock.advance(1);
    world.ask(&script, order);
    assert_eq!(script.sent.lock().len(), 4);
}

#[test]
fn nothing_to_do_is_unchanged_unless_writes_are_stopped() {
    let (world, script) = (World::new(&everything("person")), Script::default());
    let unchanged = world.ask(&script, json!({"steps": 0}));
    assert_eq!(
        json!([unchanged["status"], unchanged["reasons"]]),
        json!(["unchanged", []])
    );
    let freeze = || {
        world
            .app
            .controls
            .freeze(&Caller::claiming("owner"))
            .unwrap()
            .is_some()
    };
    assert_eq!([freeze(), freeze()], [true, false]);
    assert_ruled(&world.ask(&script, json!({"steps": 0})), "denied", "freeze");
}

#[test]
fn proven_clients_queue_apart_and_claimed_names_together() {
    let (world, script) = (World::new(&everything("person")), Script::default());
    let ask = |client: &Client, value: u32| world.ask_as(client, &script, json!({"value": value}));
    for value in 0..5 {
        assert_status(&ask(&proven("a"), value), "needs_approval");
        assert_status(
            &ask(&Client::claiming(&format!("name {value}")), value),
            "needs_approval",
        );
    }
    let crowded = ask(&proven("a"), 5);
    assert_ruled(&crowded, "busy", "waiting");
    assert!(!world.reject(&crowded));
    assert_ruled(&ask(&Client::claiming("new name"), 5), "busy", "waiting");
    assert_status(&ask(&proven("b"), 5), "needs_approval");
    let as_owner = world.at_gate(45, |gate| {
        gate.request(&script, &call(json!({})), CallKind::AskingAsOwner)
    });
    assert_eq!(
        json!([as_owner.status, as_owner.token]),
        json!(["needs_approval", null])
    );

    world.house.set_policy(&everything("token"));
    (10..16).for_each(|value| assert_status(&ask(&proven("a"), value), "needs_confirmation"));
    (10..16).for_each(|value| assert_status(&ask(&proven("c"), value), "needs_confirmation"));
    world.house.set_policy(&everything("person"));
    assert_status(&ask(&proven("c"), 0), "needs_approval");
}

#[test]
fn a_change_that_ends_while_its_confirmation_is_being_planned_is_not_sent() {
    for is_unreadable in [false, true] {
        for rule in ["rejected", "expired"] {
            let world = World::new(&everything("token"));
            let preview = world.ask(&Script::default(), json!({}));
            let script = Script::default();
            *script.plan_error.lock() = is_unreadable.then(|| PlanError::Unreadable("down".into()));
            set(&script.while_planning, || match rule {
                "rejected" => assert!(world.reject(&preview)),
                _ => world.clock.advance(300),
            });
            let reply = world.resume(&script, &preview);
            assert_ruled(&reply, "denied", rule);
            assert_has(
                &reply["reasons"],
                if rule == "rejected" {
                    "The owner rejected"
                } else {
                    "Ask for it again"
                },
            );
            assert!(script.sent.lock().is_empty());
        }
    }
}

#[test]
fn a_change_that_can_no_longer_be_planned_is_void_for_good() {
    let (world, script) = (World::new(&everything("token")), Script::default());
    let preview = world.ask(&script, json!({}));
    *script.plan_error.lock() = Some(PlanError::Refused("gone".into()));
    assert_ruled(&world.resume(&script, &preview), "denied", "moved");
    assert_ruled(&world.resume(&script, &preview), "denied", "moved");
}

#[test]
fn only_a_change_that_is_ready_is_planned_again() {
    let (world, script) = (World::new(&everything("token")), Script::default());
    let expired = world.ask(&script, json!({}));
    world.clock.advance(300);
    world.house.set_policy(&everything("person"));
    let unapproved = world.ask(&script, json!({}));
    for (preview, status) in [(&expired, "denied"), (&unapproved, "needs_approval")] {
        *script.plan_error.lock() = Some(PlanError::Refused("gone".into()));
        assert_status(&world.resume(&script, preview), status);
        assert_status(
            &json!(world.at_gate(45, |gate| gate.resume(None, world.story(preview)))),
            status,
        );
    }
    assert!(world.house.events_of("void").is_empty());
}

#[test]
fn an_approval_needs_a_waiting_change_and_a_channel_that_is_open_to_it() {
    let (world, script) = (
        World::new(&(everything("person") + "[approval]\nvia = [\"page\"]")),
        Script::default(),
    );
    let agents = world.ask(&script, json!({}));
    let owners = json!(world.at_gate(45, |gate| gate.request(
        &script,
        &call(json!({})),
        CallKind::AskingAsOwner
    )));
    assert_eq!(
        world.approve(&agents, PassphraseChannel::Terminal),
        Err("approval.via".into())
    );
    assert_eq!(
        world.approve(&owners, PassphraseChannel::Page),
        Err("approval.via".into())
    );
    assert_eq!(world.approve(&agents, PassphraseChannel::Page), Ok(()));
    assert_eq!(world.approve(&owners, PassphraseChannel::Terminal), Ok(()));
    assert_eq!(
        world.approve(&agents, PassphraseChannel::Page),
        Err("approval".into())
    );
    assert_lacks(&agents["next"], "console");
    assert_has(
        &world.ask_as(&proven("a"), &script, json!({}))["next"],
        "console",
    );
}

#[test]
fn a_code_matters_only_to_a_change_that_still_waits_for_a_person() {
    let (world, script) = (World::new(&everything("token")), Script::default());
    let confirm = |story, code| {
        json!(world.at_gate(45, |gate| gate.confirm(
            Some(&script),
            story,
            &Confirmation {
                summary: "a change",
                code
            }
        )))
    };
    assert_status(
        &confirm(world.story(&world.ask(&script, json!({}))), Some("made up")),
        "applied",
    );
    world.house.set_policy(&everything("person"));
    let (preview, late) = (
        world.ask(&script, json!({})),
        world.ask(&script, json!({"value": 2})),
    );
    assert_status(&confirm(world.story(&preview), Some(" ")), "needs_approval");
    assert_status(&confirm(world.story(&preview), Some("made up")), "invalid");
    let before_approval = world.story(&preview);
    world
        .approve(&preview, PassphraseChannel::Terminal)
        .unwrap();
    assert_status(&confirm(before_approval, Some("made up")), "applied");
    world.clock.advance(3600);
    assert_ruled(
        &confirm(world.story(&late), Some("made up")),
        "denied",
        "expired",
    );
}

#[test]
fn a_code_goes_only_to_an_open_phone_for_an_agents_change_that_needs_a_person() {
    let cases = [
        (everything("person"), CallKind::Asking, true, 1),
        (everything("person"), CallKind::Asking, false, 0),
        (everything("person"), CallKind::AskingAsOwner, true, 0),
        (everything("token"), CallKind::Asking, true, 0),
        (
            everything("person") + "[approval]\nvia = [\"terminal\"]",
            CallKind::Asking,
            true,
            0,
        ),
    ];
    for (policy, origin, has_phone, codes) in cases {
        let (world, client) = (World::new(&policy), Client::claiming("agent"));
        let told = world.at_gate_as(&client, has_phone, 45, |gate| {
            for _twice in 0..2 {
                gate.request(
                    &Script::default(),
                    &call(json!({"summary": "long ".repeat(1000)})),
                    origin,
                );
            }
            notices(gate)
        });
        assert_eq!(told.len(), codes, "{policy}");
        assert!(
            told.iter()
                .all(|text| text.len() < 4096 && text.contains("CUT SHORT"))
        );
    }
}

#[test]
fn a_tool_made_of_other_writes_is_judged_by_its_own_table_too() {
    let own = "[tools.undo_change]\nconfirm = \"none\"\ntargets = [\"garage\", \"drive\"]\n\
        rate = { max = 1, per = \"1h\" }\nlimits.changeId.max = 5";
    let (world, script) = (World::new(&(everything("none") + own)), Script::default());
    let undo = |charger: &str, change: u32| {
        let call = Call::new(
            "undo_change",
            members(json!({"charger": charger, "changeId": change})),
        );
        json!(world.at_gate(45, |gate| gate.request(&script, &call, CallKind::Asking)))
    };
    assert_ruled(&undo("shed", 1), "denied", "tools.undo_change.targets");
    assert_ruled(
        &undo("garage", 6),
        "denied",
        "tools.undo_change.limits.changeId.max",
    );
    assert_status(&undo("garage", 5), "applied");
    assert_ruled(&undo("garage", 4), "denied", "tools.undo_change.rate");
    assert_status(&undo("drive", 4), "applied");
}

#[test]
fn only_denials_by_a_limit_lead_to_a_lock_out_and_it_is_announced_once() {
    let limit = "[limits.siteTotalW]\nmax = 1\n[lockout]\ndenials = 2";
    let (world, script) = (World::new(&(everything("none") + limit)), Script::default());
    (2..6).for_each(|total| assert_status(&world.ask(&script, json!({"total": total})), "denied"));
    assert_eq!(world.house.events_of("lockout").len(), 1);
    assert_ruled(&world.ask(&script, json!({})), "needs_approval", "lockout");
    world
        .app
        .controls
        .freeze(&Caller::claiming("owner"))
        .unwrap();
    (2..6).for_each(|value| {
        assert_status(
            &world.ask(&script, json!({"charger": "drive", "value": value})),
            "denied",
        )
    });
    assert_eq!(world.house.events_of("lockout").len(), 1);
}

#[test]
fn a_token_is_of_no_use_to_another_proven_client() {
    let world = World::new(&everything("token"));
    let preview = world.ask_as(&proven("a"), &Script::default(), json!({}));
    let redeems = |name| {
        world.at_gate_as(&proven(name), false, 45, |gate| {
            gate.redeem(preview["token"].as_str().unwrap()).is_ok()
        })
    };
    assert_eq!(["a", "b"].map(redeems), [true, false]);
}
