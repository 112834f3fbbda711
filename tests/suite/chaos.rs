//! Four processes write at once, on one log, while some are killed and the charger or the disk misbehaves.
//! `PROPTEST_CASES=1000` is the whole run.

use std::{
    process::{Child, Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use interlock::sim::Fault;
use proptest::{prelude::*, sample::select};

use crate::support::*;

const POLICY: &str = "mode = \"enforce\"\n[tools.set_home_power_limit]\nconfirm = \"none\"\nrate = { max = 2, per = \"1h\" }\nlimits.limitW.max = 5000";
/// Each is asked for once, so a value names its write. The last is over the cap.
const ASKED: [u64; 4] = [3100, 3200, 3300, 5100];

#[derive(Clone, Copy, Debug)]
enum Disk {
    Sound,
    Locked,
    ReadOnly,
    /// No file may grow past so many blocks.
    Full(u32),
}

fn faults() -> impl Strategy<Value = Fault> {
    let pause = Duration::from_millis(30);
    select(vec![
        Fault::None,
        Fault::None,
        Fault::None,
        Fault::Slow(pause),
        Fault::ReplyLost,
        Fault::RequestLost,
        Fault::Ignored,
        Fault::Clamped(3000),
        Fault::AppliedLate(pause),
        Fault::Refused,
        Fault::Status(500),
    ])
}

fn start_write(house: &House, watts: u64, disk: Disk) -> Child {
    let blocks = if let Disk::Full(blocks) = disk {
        blocks.to_string()
    } else {
        "unlimited".into()
    };
    let script = format!(
        "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" call set_home_power_limit limitW={watts}"
    );
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &script, BINARY])
        .env_clear()
        .env("INTERLOCK_HOME", house.folder.path());
    command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// No file mode stops root, but SQLite will not write a file whose header has a write version above 2.
fn set_writable(house: &House, is_writable: bool) {
    let log = std::fs::OpenOptions::new()
        .write(true)
        .open(house.path("audit.db"))
        .unwrap();
    std::os::unix::fs::FileExt::write_all_at(&log, &[if is_writable { 2 } else { 3 }], 18).unwrap();
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn whatever_dies_or_fails_no_write_is_unlogged_doubled_over_a_limit_or_falsely_applied(
        fault in faults(),
        disk in prop_oneof![3 => Just(Disk::Sound), 1 => Just(Disk::Locked), 1 => Just(Disk::ReadOnly), 1 => (0..500_u32).prop_map(Disk::Full)],
        // The kill comes so long after the charger's nth request, which reaches every step of the first two writes.
        (nth, micros) in (0..20_usize, 0..3000_u64),
        victims in any::<[bool; 4]>(),
    ) {
        let house = House::new(POLICY);
        house.run(&["audit", "reconcile"]).ok();
        house.garage().fail_next_writes([fault.clone()]);
        let (tell, requests) = mpsc::channel();
        house.garage().intercept(move |_| tell.send(()).ok().and(None));
        set_writable(&house, !matches!(disk, Disk::ReadOnly));
        let holder = house.db();
        if let Disk::Locked = disk {
            holder.execute_batch("BEGIN IMMEDIATE").unwrap();
        }
        let mut writers = ASKED.map(|watts| start_write(&house, watts, disk));
        let _seen = (0..=nth).take_while(|_| requests.recv_timeout(Duration::from_millis(150)).is_ok()).count();
        std::thread::sleep(Duration::from_micros(micros));
        writers.iter_mut().zip(victims).filter(|(_, dies)| *dies).for_each(|(writer, _)| writer.kill().unwrap());
        drop(holder);
        writers.iter_mut().for_each(|writer| drop(writer.wait()));
        set_writable(&house, true);
        house.run(&["audit", "reconcile"]).ok();

        let puts = house.garage().take_requests().into_iter().filter(|request| request.method != "GET");
        let sent: Vec<Value> = puts.map(|request| request.json()).collect();
        let (intents, outcomes) = (house.events_of("intent"), house.events_of("outcome"));
        prop_assert!(sent.len() <= 2 && house.garage().state().limit_power <= 5000, "{sent:?}");
        prop_assert!(sent.is_empty() || !matches!(disk, Disk::ReadOnly), "{sent:?} went out with a read-only log");
        for body in &sent {
            prop_assert_eq!(sent.iter().filter(|other| *other == body).count(), 1);
            prop_assert!(intents.iter().any(|intent| intent["request"]["body"] == *body), "{body} has no intent");
            prop_assert!(!body.to_string().contains("5100"));
        }
        let first_fails = matches!(fault, Fault::RequestLost | Fault::Ignored | Fault::Clamped(_) | Fault::Refused | Fault::Status(_));
        for intent in &intents {
            let outcome = outcomes.iter().rfind(|outcome| outcome["changeId"] == intent["changeId"]);
            prop_assert!(outcome.is_some(), "{intent} is not settled");
            let took_effect = sent.iter().skip(first_fails.into()).any(|body| *body == intent["request"]["body"]);
            prop_assert!(took_effect || outcome.unwrap()["status"] != "applied", "{intent} is falsely applied");
        }
        house.verify();

        // None of the above may hold only because nothing is ever sent.
        if matches!(disk, Disk::Sound) && victims.iter().take(3).any(|dies| !dies) {
            prop_assert!(!intents.is_empty(), "a writer that lived had a sound log, and no write was begun");
        }
        if matches!(disk, Disk::Sound) && victims == [false; 4] {
            prop_assert!(!sent.is_empty(), "nothing died, and nothing reached the charger");
        }
    }
}

#[test]
fn with_no_fault_the_same_four_writers_send_exactly_what_the_rate_allows() {
    let house = House::new(POLICY);
    for mut writer in ASKED.map(|watts| start_write(&house, watts, Disk::Sound)) {
        writer.wait().unwrap();
    }
    assert_eq!(
        house
            .garage()
            .take_requests()
            .iter()
            .filter(|request| request.method == "PUT")
            .count(),
        2
    );
    assert_eq!(
        house
            .events_of("outcome")
            .iter()
            .filter(|outcome| outcome["status"] == "applied")
            .count(),
        2
    );
}
