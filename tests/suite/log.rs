//! No log, no write.

use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn the_record_is_as_documented() {
    let house = House::new("household");
    let applied = house.mcp().set_limit(3500);
    let db = house.db();
    let mut previous = String::new();
    for row in db
        .prepare("SELECT seq, body, hash FROM events")
        .unwrap()
        .query_map([], |row| <(i64, String, String)>::try_from(row))
        .unwrap()
    {
        let (seq, body, hash) = row.unwrap();
        assert_eq!(
            hash,
            hex::encode(Sha256::digest(format!("{previous}\n{body}")))
        );
        assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["seq"], seq);
        previous = hash;
    }
    let events = house.events();
    assert_eq!(
        events
            .iter()
            .map(|event| event["kind"].clone())
            .collect::<Value>(),
        json!([
            "baseline",
            "policy",
            "attempt",
            "confirmed",
            "intent",
            "outcome"
        ])
    );
    assert_eq!(applied["receipt"], format!("6:{previous}"));
    assert_eq!(events[1]["text"], house.read("policy.toml"));
    assert_eq!(
        events[2]["client"],
        json!({"name": "test-agent", "claimed": true})
    );
    assert_eq!(
        db.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "wal"
    );
    assert_lacks(json!(events), "127.0.0.1");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&house.path("audit.db").metadata().unwrap()) & 0o077,
        0
    );
}

#[test]
fn starting_writes_nothing_and_reading_only_a_baseline() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    mcp.tools();
    assert!(!house.path("audit.db").exists() && house.garage().take_requests().is_empty());
    for tool in ["get_status", "get_status", "list_changes", "get_policy"] {
        house.mcp().call(tool, json!({}));
    }
    assert_eq!(
        house
            .events()
            .iter()
            .map(|event| &event["settings"])
            .collect::<Vec<_>>(),
        [&json!({"limitW": 4000, "amps": 32})]
    );
}

#[test]
fn a_log_that_is_damaged_or_newer_is_refused_and_left_as_it_is() {
    type Harm = fn(&House);
    let harms: [(Harm, &str); 5] = [
        (
            |house| house.db().execute_batch("PRAGMA user_version = 2").unwrap(),
            "newer than this Interlock",
        ),
        (
            |house| {
                house
                    .db()
                    .execute_batch("UPDATE events SET body = body || ' ' WHERE seq = (SELECT max(seq) FROM events)")
                    .unwrap()
            },
            "does not match its hash",
        ),
        (
            |house| {
                house
                    .db()
                    .execute_batch("DELETE FROM events WHERE seq > 2")
                    .unwrap()
            },
            "it ends at row 2",
        ),
        (
            |house| {
                std::fs::write(
                    house.path("audit.db"),
                    "not a database, but long enough to be taken for one".repeat(99),
                )
                .unwrap()
            },
            "damaged",
        ),
        (
            |house| std::fs::write(house.path("audit.db"), "").unwrap(),
            "it is empty",
        ),
    ];
    for (harm, why) in harms {
        let house = House::new(&everything("none"));
        house
            .run(&["call", "set_led_brightness", "intensity=0"])
            .ok();
        house
            .db()
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .unwrap();
        harm(&house);
        let before = std::fs::read(house.path("audit.db")).unwrap();
        writes(house.garage());
        assert_has(
            house
                .run(&["call", "set_led_brightness", "intensity=50"])
                .fails(1),
            why,
        );
        house.run(&["status"]).ok();
        let (code, verdict) = if why.starts_with("newer") {
            (2, "was not checked")
        } else {
            (1, "FAILED")
        };
        assert_has(house.run(&["audit", "verify"]).fails(code), verdict);
        assert!(
            writes(house.garage()).is_empty()
                && std::fs::read(house.path("audit.db")).unwrap() == before,
            "{why}"
        );
    }
}

#[test]
fn nothing_is_sent_while_another_program_locks_the_log() {
    let house = House::new(&everything("none"));
    let mut mcp = house.mcp();
    mcp.call("get_status", json!({}));
    let db = house.db();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_ruled(&mcp.set_limit(3500), "busy", "log");
    assert!(writes(house.garage()).is_empty());
    drop(db);
    assert_status(&mcp.set_limit(3500), "applied");
}

#[test]
fn a_server_does_not_go_on_writing_to_a_log_that_was_moved_away() {
    let house = House::new(&everything("none"));
    let mut mcp = house.mcp();
    mcp.set_limit(3500);
    ["audit.db", "audit.db-wal", "audit.db-shm"]
        .into_iter()
        .for_each(|name| std::fs::remove_file(house.path(name)).unwrap());
    assert_status(&mcp.set_limit(3400), "applied");
    assert_eq!(
        house.events_of("intent")[0]["request"]["body"],
        json!({"limitPower": 3400})
    );
}

#[test]
fn a_log_that_is_moved_without_its_tail_starts_no_new_one() {
    let house = House::new(&everything("none"));
    assert_status(&house.mcp().set_limit(3500), "applied");
    std::fs::rename(house.path("audit.db"), house.path("old.db")).unwrap();
    let denied = house.mcp().set_limit(3400);
    assert_ruled(&denied, "denied", "log");
    assert_has(denied, "its last rows are still in audit.db-wal");
    for command in [&["doctor"][..], &["audit", "verify"]] {
        assert_has(house.run(command).fails(1), "still in audit.db-wal");
    }
    assert_eq!(
        house.mcp().call("get_status", json!({}))["garage"]["limits"]["homeLimit"],
        3500
    );
    std::fs::rename(house.path("old.db"), house.path("audit.db")).unwrap();
    assert_eq!(house.events_of("outcome").len(), 1);
    house.verify();
}

#[test]
fn a_service_that_is_stopped_leaves_the_whole_log_in_one_file() {
    let house = House::new(&everything("none"));
    house.run(&["audit", "reconcile"]).ok();
    let (token, mut service) = (house.add_client("agent", "read-only"), house.serve(&[]));
    service.call(&token, "list_changes", json!({}));
    house
        .run(&["call", "set_led_brightness", "intensity=0"])
        .ok();
    assert!(house.path("audit.db-wal").exists());
    assert!(
        std::process::Command::new("kill")
            .arg(service.child.id().to_string())
            .status()
            .unwrap()
            .success()
    );
    assert!(service.child.wait().unwrap().success() && !house.path("audit.db-wal").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_checkpoint_that_cannot_be_saved_is_a_failure() {
    let house = House::new("read-only");
    house.run(&["audit", "reconcile"]).ok();
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = house
        .command(&["audit", "checkpoint"])
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(ran.status.code(), Some(1));
    assert_has(
        String::from_utf8_lossy(&ran.stderr),
        "its output could not be written",
    );
}
