//! Starting and reading, beside a minimal server on the TypeScript SDK.

use std::process::Command;

use interlock::sim::Simulator;

use crate::support::*;

const PEER: &str = "TS SDK";
const FIRST_CALLS: u32 = 300;
const WARM_UP_CALLS: u32 = 4000;
const WARM_CALLS: u32 = 1000;

/// Changes the charger, reads, and checks that the answer shows the change.
type Read = fn(&mut Mcp, &Simulator, u32) -> f64;

pub fn run() {
    let charger = simulator();
    let home = Home::with(&charger, include_str!("../../../policy/household.toml"));
    let mut peer = peers::node("charger-stdio.js");
    peer.env("CHARGER", charger.address().to_string());
    let mut servers = [home.command(&[]), peer];
    let task = json!({"id": 1, "active": 1, "user": "", "group": 0, "priority": 1, "initTime":
        {"day": 0, "month": 0, "weekday": 0, "timeList": [{"hourMin": 60, "duration": 300, "maxPower": 0}]}});
    charger.state().connectors[0].tasks.push(task);

    let mut rows = requests(&mut servers, &charger);
    let [[ours], [theirs]] = side_by_side(15, &mut servers, |server| {
        let started = Mcp::start(server);
        assert!(started.value.tools.contains(&"get_status".into()));
        [started.seconds]
    });
    rows.push(
        Row::new("First tool list", Seconds, ours)
            .beside(PEER, theirs)
            .ratio_at_most(0.05),
    );
    for (tool, read) in [
        ("get_status", status as Read),
        ("get_charging_schedule", schedule),
    ] {
        let [ours, theirs] =
            side_by_side(5, &mut servers, |server| session(server, &charger, read));
        let figures = [
            ("first 300 calls", Seconds, 0.5),
            ("peak memory after them", Memory, 0.2),
            ("warm", Seconds, 1.0),
            ("peak memory when warm", Memory, 0.2),
        ];
        rows.extend(
            figures
                .into_iter()
                .enumerate()
                .map(|(index, (what, unit, most))| {
                    Row::new(format!("`{tool}`, {what}"), unit, ours[index])
                        .beside(PEER, theirs[index])
                        .ratio_at_most(most)
                }),
        );
    }
    table("Reads", rows);
}

/// Also proves that the peer makes the same requests.
fn requests(servers: &mut [Command; 2], charger: &Simulator) -> Vec<Row> {
    let reads = [
        ("a status, cold", status as Read, 3.0),
        ("a status, warm", status, 2.0),
        ("a schedule", schedule, 1.0),
    ];
    let [ours, theirs] = servers.each_mut().map(|server| {
        let mut mcp = Mcp::start(server).value;
        charger.take_requests();
        reads.map(|(_, read, _)| {
            read(&mut mcp, charger, 0);
            Vec::from_iter(
                charger
                    .take_requests()
                    .into_iter()
                    .map(|request| request.path),
            )
        })
    });
    assert_eq!(ours, theirs, "the peer must make the same requests");
    let row = |index: usize| {
        let (what, _, most) = reads[index];
        let row = Row::new(
            format!("Requests for {what}"),
            Count,
            ours[index].len() as f64,
        );
        row.beside(PEER, theirs[index].len() as f64).at_most(most)
    };
    (0..reads.len()).map(row).collect()
}

fn session(server: &mut Command, charger: &Simulator, read: Read) -> [f64; 4] {
    let mut mcp = Mcp::start(server).value;
    let first = mean(FIRST_CALLS, |call| read(&mut mcp, charger, call));
    let early_memory = mcp.process.peak_memory();
    mean(WARM_UP_CALLS, |call| read(&mut mcp, charger, call));
    let warm = mean(WARM_CALLS, |call| read(&mut mcp, charger, call));
    charger.take_requests();
    [first, early_memory, warm, mcp.process.peak_memory()]
}

fn status(mcp: &mut Mcp, charger: &Simulator, call: u32) -> f64 {
    let watts = u64::from(200 + call);
    charger.state().house_power = watts;
    mcp.call("get_status", json!({})).checked(|status| {
        status["garage"]["power"]["home"] == watts
            && status["garage"]["limits"]["homeLimit"] == 4000
    })
}

/// The window stays as it is: Interlock would log a moved one as an outside change.
fn schedule(mcp: &mut Mcp, _: &Simulator, _: u32) -> f64 {
    mcp.call("get_charging_schedule", json!({}))
        .checked(|schedule| {
            let window = &schedule["garage"]["windows"][0];
            window["start"] == "01:00" && window["end"] == "06:00"
        })
}
