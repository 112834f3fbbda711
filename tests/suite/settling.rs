//! The gate with a scripted target: holds, later looks, and outside changes.

use interlock::{
    gate::{CallKind, Seen, Sent},
    model::Sighting,
};

use crate::{model::World, script::*, support::*};

#[test]
fn a_write_in_doubt_holds_its_whole_target_and_running_work_only_its_item() {
    for (seen, other_item) in [(Seen::NoWayToTell, "busy"), (Seen::Running, "dry_run")] {
        let (world, script) = (World::new(&everything("none")), Script::default());
        script
            .deliveries
            .lock()
            .push_back(Sent::InDoubt("lost".into()));
        script.show(seen);
        world.ask(&script, json!({"item": "a"}));
        let try_out = |args| {
            json!(world.at_gate(45, |gate| gate.request(
                &script,
                &call(args),
                CallKind::DryRun
            )))
        };
        assert_status(&try_out(json!({"item": "a", "charger": "drive"})), "busy");
        assert_status(&try_out(json!({"item": "b"})), other_item);
        assert_status(
            &try_out(json!({"item": "b", "charger": "drive"})),
            "dry_run",
        );
        world.clock.advance(3600);
        assert_eq!(
            try_out(json!({"item": "a"}))["status"] == "busy",
            other_item == "dry_run"
        );
    }
}

#[test]
fn a_dead_senders_write_is_held_for_a_minute_from_its_intent() {
    for look in [Ok(Seen::Otherwise), Err("down".into())] {
        let (world, script) = (World::new(&everything("none")), Script::default());
        world.crash_while_sending(&script);
        assert_status(
            &json!(world.at_gate(45, |gate| {
                gate.follow(None, world.story(&json!({"changeId": 1})))
            })),
            "in_progress",
        );
        *script.shows.lock() = Some(look);
        world.clock.advance(59);
        let told = world.at_gate(45, |gate| {
            assert_ruled(
                &json!(gate.request(&script, &call(json!({})), CallKind::DryRun)),
                "busy",
                "unsettled",
            );
            notices(gate)
        });
        assert_has(&told[0], "Change 1 is unknown");
        world.clock.advance(1);
        assert_status(
            &json!(world.at_gate(45, |gate| gate.request(
                &script,
                &call(json!({})),
                CallKind::DryRun
            ))),
            "dry_run",
        );
    }
}

#[test]
fn a_later_look_is_logged_and_announced_once_and_only_if_it_has_news() {
    let world = World::new(&everything("none"));
    let (twin, script) = (Script::default(), Script::default());
    script.show(Seen::Otherwise);
    let reply = world.ask(&script, json!({}));
    let outcomes = || world.house.events_of("outcome").len();
    assert_status(&world.follow(&script, &reply), "mismatch");
    *script.shows.lock() = Some(Err("down".into()));
    assert_status(&world.follow(&script, &reply), "mismatch");
    assert_eq!(outcomes(), 1);

    let late = Script::default();
    late.show(Seen::Failed("stale".into()));
    set(&late.while_looking, || {
        let told = world.at_gate(45, |gate| {
            (gate.follow(Some(&twin), world.story(&reply)), notices(gate)).1
        });
        assert_has(&told[0], "Change 1 is applied");
    });
    let (latest, told) = world.at_gate(45, |gate| {
        (gate.follow(Some(&late), world.story(&reply)), notices(gate))
    });
    assert_eq!(
        (json!(latest.status), told.len(), outcomes()),
        (json!("applied"), 0, 2)
    );
}

#[test]
fn a_mismatch_closes_without_a_second_notice_when_its_hold_ends_or_the_clock_goes_back() {
    for (seconds, stays_open) in [(0, true), (59, true), (60, false), (-1, false)] {
        let (world, script) = (World::new(&everything("none")), Script::default());
        script.show(Seen::Otherwise);
        let reply = world.ask(&script, json!({}));
        world.clock.advance(seconds);
        let told = world.at_gate(45, |gate| {
            (
                gate.follow(Some(&script), world.story(&reply)),
                notices(gate),
            )
                .1
        });
        assert_eq!(
            (world.story(&reply).is_open(), told.len()),
            (stays_open, 0),
            "after {seconds} s"
        );
    }
}

#[test]
fn a_difference_is_an_outside_change_only_if_no_write_of_ours_could_explain_it() {
    let (world, script) = (World::new(&everything("none")), Script::default());
    let note = |target: &str, value: u32, generation| {
        let seen = vec![Sighting {
            target: target.into(),
            device: None,
            setting: "leds".into(),
            value: value.into(),
        }];
        world
            .at_gate(45, |gate| gate.note_sightings(&script, seen, generation))
            .unwrap()
            .map(|changes| changes.len())
    };
    let now = || world.gate(false).generation().unwrap();
    assert_eq!(
        [
            note("garage", 1, now()),
            note("drive", 1, now()),
            note("garage", 2, now())
        ],
        [Some(0), Some(0), Some(1)]
    );
    assert_eq!(
        [note("garage", 2, now() - 1), note("garage", 3, now() - 1)],
        [Some(0), None]
    );
    world.crash_while_sending(&script);
    assert_eq!(
        [note("garage", 3, now()), note("drive", 3, now())],
        [Some(0), Some(1)]
    );
    assert_eq!(*script.looks.lock(), 0);
    world.clock.advance(60);
    assert_eq!(
        [note("garage", 3, now()), note("garage", 3, now())],
        [None, Some(1)]
    );
}

#[test]
fn an_outcome_that_cannot_be_logged_is_told_and_ends_the_change() {
    let world = World::new(&everything("none"));
    let script = Script::default();
    set(&script.while_looking, || {
        assert_eq!(
            world.house.db().execute("UPDATE head SET seq = 99", []),
            Ok(1)
        )
    });
    let reply = world.ask(&script, json!({"steps": 2}));
    assert_has(&reply["reasons"], "The outcome is not in the log yet");
    assert_eq!(
        (&reply["status"], script.sent.lock().len()),
        (&json!("partial"), 1)
    );
    let logged = json!(world.at_gate(45, |gate| gate.follow(None, world.story(&reply))));
    assert_eq!(
        [&logged["steps"][0]["status"], &logged["steps"][1]["status"]],
        ["unknown", "not_sent"]
    );
    assert_has(&logged["next"], "still running");
}
