//! Whatever is done to the log, `audit verify` says so.

use std::sync::LazyLock;

use proptest::{prelude::*, sample::Index};
use sha2::{Digest, Sha256};

use crate::support::*;

#[derive(Clone, Debug, PartialEq)]
struct Row {
    seq: i64,
    body: String,
    hash: String,
}

/// A home that holds a copy of the format 1 log.
fn with_fixture() -> House {
    let house = House::empty();
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1.db"),
        house.path("audit.db"),
    )
    .unwrap();
    house
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| rows_of(&with_fixture()));

fn rows_of(house: &House) -> Vec<Row> {
    let row = |line: &str| {
        serde_json::from_str::<Value>(line).map(|row| Row {
            seq: row["seq"].as_i64().unwrap(),
            body: row["body"].as_str().unwrap().into(),
            hash: row["hash"].as_str().unwrap().into(),
        })
    };
    house
        .run(&["audit", "export"])
        .ok()
        .lines()
        .map(|line| row(line).unwrap())
        .collect()
}

/// What a careful forger does afterwards: numbers and hashes that are right again.
fn rechain(rows: &mut [Row]) {
    let mut previous = String::new();
    for (seq, row) in (1..).zip(rows) {
        row.body = format!(
            "{{\"seq\":{seq},{}",
            row.body.split_once(',').map_or("", |(_, rest)| rest)
        );
        previous = hex::encode(Sha256::digest(format!("{previous}\n{}", row.body)));
        (row.seq, row.hash) = (seq, previous.clone());
    }
}

fn store(house: &House, rows: &[Row]) {
    let db = house.db();
    db.execute_batch("PRAGMA synchronous = OFF; DELETE FROM events")
        .unwrap();
    for row in rows {
        db.execute(
            "REPLACE INTO events VALUES (?, ?, ?)",
            (row.seq, &row.body, &row.hash),
        )
        .unwrap();
    }
}

/// Makes the log what it would be if it had been written with `new` in place of `old`.
pub fn reword(house: &House, old: &str, new: &str) {
    let mut rows = rows_of(house);
    assert!(rows.iter().any(|row| row.body.contains(old)), "{old}");
    for row in &mut rows {
        row.body = row.body.replace(old, new);
    }
    rechain(&mut rows);
    store(house, &rows);
}

fn verify(rows: &[Row], as_export: bool, more: &[&str]) -> Ran {
    let house = with_fixture();
    if as_export {
        let lines: String = rows
            .iter()
            .map(|row| {
                format!(
                    "{}\n",
                    json!({"seq": row.seq, "body": row.body, "hash": row.hash})
                )
            })
            .collect();
        return house.run(
            &[
                &["audit", "verify", "--db", &house.write("log.jsonl", &lines)],
                more,
            ]
            .concat(),
        );
    }
    store(&house, rows);
    house.run(&[&["audit", "verify"], more].concat())
}

proptest! {
    #![proptest_config(seeded(160))]

    #[test]
    fn with_a_checkpoint_every_kind_of_tampering_is_caught(kind in 0..6, a: Index, b: Index, letter in "[a-z0-9 \"]", is_careful: bool, as_export: bool) {
        let mut rows = ROWS.clone();
        let (here, there) = (a.index(rows.len()), b.index(rows.len()));
        match kind {
            0 => {
                let places: Vec<usize> = rows[here].body.char_indices().map(|(at, _)| at).collect();
                rows[here].body.insert_str(*b.get(&places), &letter);
            }
            1 => drop(rows.remove(here)),
            2 => rows.insert(here, rows[there].clone()),
            3 => rows.swap(here, there),
            4 => rows.truncate(here),
            _ => rows[here].hash = hex::encode(Sha256::digest(&letter)),
        }
        (1..).zip(&mut rows).filter(|_| kind != 1).for_each(|(seq, row)| row.seq = seq);
        if is_careful {
            rechain(&mut rows);
        }
        let first_bad = rows.iter().zip(&*ROWS).take_while(|(row, original)| row == original).count() + 1;
        prop_assume!(first_bad <= ROWS.len());
        let head = ROWS.last().map(|row| format!("{}:{}", row.seq, row.hash)).unwrap();
        let told = verify(&rows, as_export, &["--checkpoint", &head]).fails(1);
        prop_assert!(is_careful || rows.is_empty() || told.contains(&format!("row {first_bad} is bad")), "{told}");
    }
}

#[test]
fn a_transcript_catches_a_cut_tail_and_without_one_verify_says_what_it_cannot_prove() {
    let kept = &ROWS[..ROWS.len() - 3];
    assert_has(
        verify(kept, true, &[]).ok(),
        "cannot prove that the tail was not cut",
    );
    let (house, last) = (House::empty(), ROWS.last().unwrap());
    let chat = format!(
        "At 12:30, sha256:{0} was built.\r\n{{\\\"receipt\\\": \\\"{1}:{2}\\\"}}",
        "a".repeat(64),
        last.seq,
        last.hash
    );
    let transcript = house.write("chat.txt", &chat);
    assert_has(
        verify(kept, true, &["--checkpoint", &transcript]).fails(1),
        "the tail has been cut",
    );
    verify(&ROWS, true, &["--checkpoint", &transcript]).ok();
    assert_has(
        verify(
            &ROWS,
            true,
            &["--checkpoint", &house.write("empty.txt", "no receipt")],
        )
        .fails(2),
        "holds no receipt",
    );
}

#[test]
fn a_rewritten_story_is_caught_without_any_checkpoint() {
    let without = |kind: &'static str| {
        move |rows: &mut Vec<Row>| {
            drop(
                rows.remove(
                    rows.iter()
                        .position(|row| row.body.contains(&format!("\"kind\":\"{kind}\"")))
                        .unwrap(),
                ),
            )
        }
    };
    let replacing = |kind: &'static str, old: &'static str, new: &'static str| {
        move |rows: &mut Vec<Row>| {
            let row = rows
                .iter_mut()
                .find(|row| {
                    row.body.contains(&format!("\"kind\":\"{kind}\"")) && row.body.contains(old)
                })
                .unwrap();
            row.body = row.body.replace(old, new);
        }
    };
    type Forgery<'a> = &'a dyn Fn(&mut Vec<Row>);
    let forgeries: [(Forgery, &str); 13] = [
        (&without("approved"), "without the approval that it needed"),
        (&without("confirmed"), "lacks its confirmation"),
        (&without("outcome"), "an intent and no outcome"),
        (&without("policy"), "is not in the log"),
        (
            &replacing("intent", "\"limitPower\":3500", "\"limitPower\":9000"),
            "not the one in its plan",
        ),
        (
            &replacing("intent", "\"holds\":\"", "\"holds\":\"x"),
            "holds something other than its plan",
        ),
        (
            &replacing("outcome", "\"result\":\"applied", "\"result\":\"mismatch"),
            "status does not follow",
        ),
        (
            &replacing("outcome", "\"accepted\"", "\"not_sent\""),
            "result cannot follow",
        ),
        (
            &replacing("attempt", "\"judge\":1", "\"judge\":0"),
            "never existed",
        ),
        (
            &replacing("intent", "\"limitw\":500.0", "\"limitw\":0.0"),
            "not charged what its effects cost",
        ),
        (
            &replacing(
                "attempt",
                "\"decision\":\"deny\"",
                "\"decision\":\"person\"",
            ),
            "judged again it is \"deny\"",
        ),
        (
            &replacing("attempt", "budget\":500.0", "budget\":0.0"),
            "less was spent",
        ),
        (
            &replacing("policy", "max_increase = 0", "max_increase = 9"),
            "does not match its hash",
        ),
    ];
    for (forge, why) in forgeries {
        let mut rows = ROWS.clone();
        forge(&mut rows);
        rechain(&mut rows);
        assert_has(verify(&rows, true, &[]).fails(1), why);
    }
    let mut rows = ROWS.clone();
    replacing("attempt", "\"judge\":1", "\"judge\":99")(&mut rows);
    rechain(&mut rows);
    let told = verify(&rows, true, &[]).ok();
    assert_has(&told, "1 verdict not judged again");
    assert_lacks(&told, "as the policy demanded");
}

#[test]
fn working_tables_that_disagree_with_the_events_are_caught() {
    let edits = [
        ("DELETE FROM spends WHERE change = 2", "`spends`"),
        ("UPDATE spends SET at = at - 86400000", "`spends`"),
        (
            "UPDATE changes SET status = 'denied' WHERE id = 2",
            "`changes`",
        ),
        (
            "UPDATE changes SET approver = 'nobody' WHERE id = 4",
            "`changes`",
        ),
        ("DELETE FROM stories WHERE change = 0", "`stories`"),
        ("DELETE FROM marks WHERE subject = 'unfreeze'", "`marks`"),
        ("DELETE FROM marks WHERE subject = 'passphrase'", "`marks`"),
        (
            "UPDATE settings SET value = '1' WHERE setting = 'limitW'",
            "`settings`",
        ),
        ("DELETE FROM settings", "`settings`"),
        (
            "UPDATE changes SET expires = 9000000000000 WHERE id = 3",
            "`changes`",
        ),
        (
            "UPDATE changes SET holds = 'garage' WHERE id = 2",
            "`changes`",
        ),
        (
            "UPDATE changes SET fingerprint = NULL WHERE id = 2",
            "`changes`",
        ),
        ("UPDATE head SET clock = 0", "`head`"),
        ("UPDATE head SET moved = 0", "`head`"),
        ("UPDATE head SET seq = 1", "`head`"),
    ];
    for (edit, table) in edits {
        let house = with_fixture();
        house.db().execute_batch(edit).unwrap();
        assert_has(house.run(&["audit", "verify"]).fails(1), table);
    }
}

#[test]
fn a_lock_out_cannot_be_lifted_or_made_up_unseen() {
    let house = House::new("household");
    let mut mcp = house.mcp();
    (20_001..=20_010).for_each(|watts| drop(mcp.set_limit(watts)));
    assert_ruled(&mcp.set_limit(3500), "needs_approval", "lockout");
    house.verify();
    let mut rows = rows_of(&house);
    rows.retain(|row| !row.body.contains("\"kind\":\"lockout\""));
    rechain(&mut rows);
    assert_has(
        verify(&rows, true, &[]).fails(1),
        "another state of the lock-out",
    );

    house
        .db()
        .execute_batch("DELETE FROM marks WHERE subject LIKE 'lockout%'")
        .unwrap();
    assert_has(house.run(&["audit", "verify"]).fails(1), "`marks`");
    assert_status(&mcp.set_limit(3400), "applied");
    assert_has(
        house.run(&["audit", "verify"]).fails(1),
        "another state of the lock-out",
    );
}

#[test]
fn a_doctored_index_is_caught_even_with_its_definition_put_back() {
    let cases = [
        ("changes_by_tool", "(tool) WHERE id != 2", "(tool)"),
        (
            "changes_by_approver",
            "(approver)",
            "(approver) WHERE approver IS NOT NULL",
        ),
    ];
    for (index, doctored, honest) in cases {
        let house = with_fixture();
        let sql = |definition| format!("CREATE INDEX {index} ON changes {definition}");
        house
            .db()
            .execute_batch(&format!("DROP INDEX {index}; {}", sql(doctored)))
            .unwrap();
        assert_has(
            house.run(&["audit", "verify"]).fails(1),
            &format!("\"{index}\" was added, removed or redefined"),
        );
        let restore = format!(
            "UPDATE sqlite_schema SET sql = '{}' WHERE name = '{index}'",
            sql(honest)
        );
        house
            .db()
            .execute_batch(&format!("PRAGMA writable_schema = ON; {restore}"))
            .unwrap();
        assert_has(house.run(&["audit", "verify"]).fails(1), "entries");
    }
    let house = with_fixture();
    house.db().execute_batch("ANALYZE; VACUUM").unwrap();
    house.verify();
}

#[test]
fn a_damaged_log_gets_no_receipt_but_is_still_backed_up() {
    let harms = [
        (
            "UPDATE events SET body = body || ' ' WHERE seq = 5",
            "row 5 is bad",
        ),
        ("DELETE FROM events WHERE seq > 9", "the tail has been cut"),
    ];
    for (harm, why) in harms {
        let house = with_fixture();
        house.db().execute_batch(harm).unwrap();
        for command in [
            &["audit", "checkpoint"][..],
            &["audit", "backup", "copy.db"],
        ] {
            let ran = house.run(command);
            assert_eq!(ran.out, "");
            assert_has(ran.fails(1), why);
        }
        assert_has(
            house.run(&["audit", "verify", "--db", "copy.db"]).fails(1),
            why,
        );
    }
}

#[test]
fn an_agent_cannot_plant_a_receipt_in_what_interlock_prints() {
    let house = House::new("household");
    let fake = format!("999:{}", "a".repeat(64));
    let mut transcript = house.mcp().set_limit(3500).to_string();
    for name in [
        fake.clone(),
        format!("\\n{fake}"),
        format!("\u{1b}[1m{fake}"),
        fake.replace(':', "\u{200b}:"),
    ] {
        transcript += &house
            .run(&[
                "call",
                "set_led_brightness",
                "intensity=0",
                &format!("charger={name}"),
            ])
            .fails(1);
    }
    for command in [
        &["list"][..],
        &["list", "--json"],
        &["show", "2"],
        &["show", "2", "--json"],
    ] {
        transcript += &house.run(&[&["audit"], command].concat()).ok();
    }
    assert_has(&transcript, "999: aaaa");
    house
        .run(&[
            "audit",
            "verify",
            "--checkpoint",
            &house.write("chat.txt", &transcript),
        ])
        .ok();
}

#[test]
fn receipts_are_read_through_colours_and_from_json_fields_and_a_bad_one_is_located() {
    let house = with_fixture();
    let receipt = |row: usize| format!("{}:{}", ROWS[row].seq, ROWS[row].hash);
    let fake = format!("999:{}", "a".repeat(64));
    let lines = [
        format!("\u{1b}[1;32m{}\u{1b}[0m", receipt(0)),
        receipt(1).replace(':', "\u{1b}[31m\u{1b}[K:\u{1b}(B\u{1b}[m"),
        json!({"text": format!("\u{1b}[32m{}", receipt(2))}).to_string(),
        format!(
            "host interlock[7]: {}",
            json!({"summary": fake, "receipt": receipt(3)})
        ),
    ]
    .join("\r\n");
    let check = |text: &str| {
        house.write("chat.txt", text);
        house.run(&["audit", "verify", "--checkpoint", "chat.txt"])
    };
    assert_has(check(&lines).ok(), "4 receipts checked");
    for made_up in [fake.clone(), fake.replace("999", "7")] {
        let told = check(&format!("{lines}\nAgent: my receipt is {made_up}")).fails(1);
        assert_has(
            told,
            "on line 5 of chat.txt. See that it came from Interlock",
        );
    }
}
