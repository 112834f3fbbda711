use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use interlock::sim::Fault;

use crate::support::*;

pub const HOSTILE: &str = "=cmd|' /C calc'!A0;@SUM(1)\u{1b}[2J\u{9b}<script>alert(1)</script>";

/// A log with one of most things in it.
pub fn eventful() -> House {
    let mut house = House::new("household");
    house.set_env("INTERLOCK_POLICY", "household");
    house.set_passphrase();
    let mut mcp = house.mcp();
    mcp.change(
        "add_charging_schedule",
        json!({"start": "22:00", "end": "08:00"}),
    );
    mcp.set_limit(3500);
    mcp.set_limit(20_000);
    house.approve(&mcp.set_limit(5000)).ok();
    house.garage().state().limit_power = 9000;
    house.run(&["audit", "reconcile"]).ok();
    house.garage().fail_next_writes([Fault::Refused]);
    mcp.change("set_led_brightness", json!({"intensity": 0}));
    let mut hostile = Mcp::spawn(house.command(&[]));
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": HOSTILE, "version": "1"}});
    hostile.request(
        "tools/call",
        json!({"name": "set_led_brightness", "arguments": {"intensity": HOSTILE, "Peña": 1}, "_meta": meta}),
    );
    mcp.set_limit(9500);
    house.run(&["freeze"]).ok();
    house
        .terminal(&["unfreeze"])
        .answer("Passphrase", PASSPHRASE)
        .ok();
    house
}

fn listed(house: &House, filters: &[&str]) -> Value {
    let lines = house
        .run(&[&["audit", "list", "--json"], filters].concat())
        .ok();
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["changeId"].clone())
        .collect()
}

#[test]
fn each_question_has_an_answer_from_the_log_a_backup_and_an_export_alike() {
    let house = eventful();
    house.run(&["audit", "backup", "copy.db"]).ok();
    house
        .run(&["audit", "export", "--output", "copy.jsonl"])
        .ok();
    house.write(
        "windows.jsonl",
        &format!(
            "\u{feff}{}\r\n",
            house.read("copy.jsonl").replace('\n', "\r\n")
        ),
    );
    let (events, copy) = (
        house.events(),
        std::fs::read(house.path("copy.db")).unwrap(),
    );
    let today = time::OffsetDateTime::now_utc().date().to_string();
    for source in [&[][..], &["--db", "copy.db"], &["--db", "windows.jsonl"]] {
        let list = |filters: &[&str]| listed(&house, &[source, filters].concat());
        assert_eq!(
            list(&["--since", "7d", "--until", &today]),
            json!([1, 2, 3, 4, null, 5, 6, 7])
        );
        assert_eq!(list(&["--status", "Denied"]), json!([3, 7]));
        assert_eq!(
            list(&[
                "--approver",
                "owner",
                "--target",
                "GARAGE",
                "--client",
                "test-agent"
            ]),
            json!([4])
        );
        assert_eq!(
            list(&["--tool", "set_led_brightness", "--last", "1"]),
            json!([6])
        );
        assert_eq!(list(&["--until", "2020/01/31 18:00"]), json!([]));

        let run = |args: &[&str]| house.run(&[&["audit"], args, source].concat()).ok();
        let story = run(&["show", "4"]);
        for part in [
            "Change 4 is applied",
            "\"test-agent\" asked",
            "Approved by owner, on the channel terminal",
            r#"PUT /modules/modulator {"limitPower":5000}"#,
            "| max_increase = 0",
        ] {
            assert_has(&story, part);
        }
        let stats: Value = serde_json::from_str(&run(&["stats", "--json"])).unwrap();
        assert_eq!(
            json!([stats["status"], stats["outsideChanges"]]),
            json!([{"applied": 3, "denied": 2, "failed": 1, "invalid": 1}, 1])
        );
        assert_has(
            run(&["verify", "--checkpoint", run(&["checkpoint"]).trim()]),
            "A checkpoint proves every row",
        );
    }
    assert_has(
        house
            .run(&["audit", "list", "--since", "01/02/2027"])
            .fails(2),
        "year first",
    );
    assert_has(
        house.run(&["audit", "backup", "audit.db"]).fails(1),
        "exists already",
    );
    assert!(
        house.events() == events
            && std::fs::read(house.path("copy.db")).unwrap() == copy
            && !house.path("copy.db-wal").exists()
    );
}

#[test]
fn a_backup_of_a_live_log_has_its_tail_and_no_digest_of_a_secret() {
    let house = House::new("household");
    house.set_passphrase();
    let mut mcp = house.mcp();
    let waiting = mcp.set_limit(5000);
    house.run(&["audit", "backup", "copy.db"]).ok();
    house
        .run(&[
            "audit",
            "verify",
            "--db",
            "copy.db",
            "--checkpoint",
            waiting["receipt"].as_str().unwrap(),
        ])
        .ok();
    let digest: String = house
        .db()
        .query_row("SELECT hash FROM tokens", [], |row| row.get(0))
        .unwrap();
    let copy = String::from_utf8_lossy(&std::fs::read(house.path("copy.db")).unwrap()).into_owned();
    [digest.as_str(), "argon2"]
        .into_iter()
        .for_each(|secret| assert_lacks(&copy, secret));
}

#[test]
fn an_agents_text_stays_text_in_every_export_and_on_the_terminal() {
    let house = eventful();
    let run = |args: &[&str]| house.run(&[&["audit"], args].concat()).ok();
    let (csv, html) = (
        run(&["export", "--format", "csv"]),
        run(&["export", "--format", "html"]),
    );
    for shown in [
        &csv,
        &html,
        &run(&["export"]),
        &run(&["list"]),
        &run(&["show", "6"]),
        &run(&["stats"]),
    ] {
        assert!(!shown.contains(['\u{1b}', '\u{9b}']));
    }
    assert_has(&csv, "'=cmd|");
    for separator in [b',', b';'] {
        let mut rows = csv::ReaderBuilder::new()
            .delimiter(separator)
            .flexible(true)
            .from_reader(csv.as_bytes());
        let rows: Vec<csv::StringRecord> = rows.records().map(Result::unwrap).collect();
        assert_eq!(rows.len(), house.events().len());
        assert!(
            rows.iter()
                .flatten()
                .all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@']))
        );
    }
    for part in [
        "The log verifies",
        "garage: household limit",
        "the policy's maximum",
        "went from 5000 to 9000 outside Interlock",
        "Approved by owner",
        "Denials (2)",
    ] {
        assert_has(&html, part);
    }
    ["<script", "src=", "http://", "https://"]
        .into_iter()
        .for_each(|part| assert_lacks(&html, part));
    house
        .db()
        .execute_batch(
            "UPDATE events SET body = replace(body, '3500', '3400') WHERE body LIKE '%3500%'",
        )
        .unwrap();
    assert_has(
        run(&["export", "--format", "html"]),
        "The log does not verify",
    );
}

#[test]
fn an_outside_change_is_recorded_once_with_its_span_in_read_only_mode_too() {
    let house = House::new("read-only");
    let phone = house.phone();
    assert_has(
        house.run(&["audit", "reconcile"]).ok(),
        "0 new outside changes",
    );
    house.garage().state().limit_power = 9000;
    house.garage().state().connectors[0]
        .tasks
        .push(task(1, 180, 1));
    for tool in [
        "get_status",
        "get_configuration",
        "get_charging_schedule",
        "get_status",
    ] {
        house.mcp().call(tool, json!({}));
    }
    let changes = house.events_of("outside_change");
    assert_eq!(
        changes
            .iter()
            .map(|change| json!([change["from"], change["to"]]))
            .collect::<Value>(),
        json!([[4000, 9000], [[], ["1: 03:00-03:01 every day"]]])
    );
    assert_eq!(changes[0]["since"], house.events()[0]["at"]);
    assert_has(&phone.texts()[0], "not through Interlock");
    house.garage().state().leds = 0;
    assert_has(
        house.run(&["audit", "reconcile"]).ok(),
        "intensity went from 100 to 0",
    );
    assert_eq!(
        house
            .run(&["audit", "list", "--outside"])
            .ok()
            .lines()
            .count(),
        3
    );
    assert!(writes(house.garage()).is_empty());
    house.verify();
}

#[test]
fn reads_that_race_with_writes_report_no_outside_change() {
    let house = House::new(&everything("none"));
    let (mut reader, mut writer) = (house.mcp(), house.mcp());
    for watts in 3000..3030 {
        (0..3).for_each(|_| reader.begin_call("get_configuration", json!({"sections": "power"})));
        assert_status(&writer.set_limit(watts), "applied");
        (0..3).for_each(|_| drop(reader.end_call()));
    }
    assert_eq!(house.events_of("outside_change"), Vec::<Value>::new());
}

#[test]
fn follow_prints_a_change_as_it_moves() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    let preview = mcp.call("set_led_brightness", json!({"intensity": 0}));
    let mut follower = house
        .command(&["audit", "list", "--follow", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let backlog = lines.next().unwrap();
    assert_status(&backlog, "needs_confirmation");
    assert_eq!(backlog["receipt"], preview["receipt"]);
    let applied = mcp.confirm(&preview);
    let followed = lines.find(|line| line["status"] == "applied").unwrap();
    house.garage().state().leds = 50;
    house.run(&["audit", "reconcile"]).ok();
    let outside = lines.find(|line| line["kind"] == "outside_change").unwrap();
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_eq!(followed["receipt"], applied["receipt"]);
    let seq = outside["receipt"]
        .as_str()
        .unwrap()
        .split(':')
        .next()
        .unwrap();
    assert!(seq.parse::<i64>().ok() >= outside["seq"].as_i64());
    house
        .run(&[
            "audit",
            "verify",
            "--checkpoint",
            outside["receipt"].as_str().unwrap(),
        ])
        .ok();
}

#[cfg(unix)]
#[test]
fn a_read_only_copy_is_read_with_its_tail() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let house = House::new("household");
    let mut mcp = house.mcp();
    let applied = mcp.set_limit(3500);
    let folder = house.path("media");
    fs::create_dir(&folder).unwrap();
    for name in ["audit.db", "audit.db-wal"] {
        assert!(fs::copy(house.path(name), folder.join(name)).unwrap() > 0);
    }
    // The folder's mode does not stop root from making this file; a link to nowhere does.
    std::os::unix::fs::symlink("nowhere/at/all", folder.join("audit.db-shm")).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o555)).unwrap();
    let receipt = applied["receipt"].as_str().unwrap();
    let ran = house.run(&[
        "audit",
        "verify",
        "--db",
        "media/audit.db",
        "--checkpoint",
        receipt,
    ]);
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    assert_has(ran.ok(), "A checkpoint proves every row");
}

#[test]
fn what_is_no_log_is_called_neither_whole_nor_altered() {
    let house = House::empty();
    for command in [
        &["verify"][..],
        &["checkpoint"],
        &["export", "--format", "html"],
    ] {
        let told = house.run(&[&["audit"], command].concat()).fails(2);
        assert_has(
            told,
            &format!("there is no log at {}", house.path("audit.db").display()),
        );
    }
    #[cfg(unix)]
    {
        let piped = house
            .command(&["audit", "verify", "--db", "/dev/stdin"])
            .stdin(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(piped.status.code(), Some(2));
        assert_has(String::from_utf8_lossy(&piped.stderr), "not a regular file");
    }
}

/// Every later version must open this file, unchanged or through a migration, and go on writing to it.
#[test]
fn a_log_of_format_1_opens() {
    let house = House::new("household");
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1.db"),
        house.path("audit.db"),
    )
    .unwrap();
    let head = include_str!("../data/format-1.receipt").trim();
    assert_eq!(listed(&house, &["--status", "applied"]), json!([1, 2, 4]));
    assert_has(house.run(&["audit", "show", "4"]).ok(), "Approved by owner");
    assert_eq!(
        house
            .mcp()
            .change("set_led_brightness", json!({"intensity": 50}))["changeId"],
        8
    );
    assert_lacks(
        house.run(&["audit", "verify", "--checkpoint", head]).ok(),
        "not judged again",
    );
}
