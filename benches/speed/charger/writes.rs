//! A guarded write, beside its floor.

use std::time::Duration;

use interlock::sim::Simulator;

use super::floor::Floor;
use crate::support::*;

/// Enough to take the WAL past its first checkpoint.
const WARM_UP_WRITES: u32 = 100;

/// Moves one charger's household limit to and fro.
pub struct Writer<'a> {
    charger: &'a Simulator,
    mcp: Mcp,
}

impl<'a> Writer<'a> {
    pub fn warmed_up(charger: &'a Simulator, home: &Home) -> Self {
        let mut writer = Self { charger, mcp: home.mcp() };
        mean(WARM_UP_WRITES, |_| writer.write().seconds);
        writer
    }

    /// Times only the step that sends, and leaves only its requests with the simulator.
    pub fn write(&mut self) -> Timed<Value> {
        let watts = if self.charger.state().limit_power == 4000 { 4100 } else { 4000 };
        self.charger.take_requests();
        let mut result = self.mcp.call("set_home_power_limit", json!({"limitW": watts}));
        if result.value["status"] == "needs_confirmation" {
            self.charger.take_requests();
            let confirmation = json!({"token": result.value["token"], "summary": result.value["summary"]});
            result = self.mcp.call("confirm_change", confirmation);
        }
        assert_status(&result.value, "applied");
        assert_eq!(self.charger.state().limit_power, watts);
        result
    }
}

pub fn run() {
    let rows = [
        ("With `confirm = \"none\"`", "none", Duration::ZERO, 501),
        ("A token's `confirm_change`", "token", Duration::ZERO, 501),
        ("At a real charger's pace", "none", REAL_LATENCY, 1),
    ];
    let rows = rows.map(|(label, confirm, latency, rounds)| {
        let charger = simulator();
        let home = Home::with(&charger, &everything(confirm));
        let (mut writer, mut floor) = (Writer::warmed_up(&charger, &home), Floor::new(&charger, &home));
        let log = home.log();
        charger.set_latency(latency);
        let [[write, least, commits]] = side_by_side(rounds, &mut [()], |()| {
            let write = writer.write().seconds;
            let [verdict, intent, outcome] = last_rows(&log);
            let requests: f64 = charger.take_requests().iter().map(|request| floor.send(request)).sum();
            let commits = floor.commit(&[verdict, intent]) + floor.commit(&[outcome]);
            [write, requests + commits, commits]
        });
        let floor = format!("floor, {:.0}% of it commits", 100.0 * commits / least);
        Row::new(label, Seconds, write).beside(&floor, least).ratio_at_most(1.5)
    });
    table("A guarded write", rows);
}

/// The `attempt` or `confirmed` that shares a commit with the intent, the intent, and the outcome.
fn last_rows(log: &rusqlite::Connection) -> [(String, String); 3] {
    let sql = "SELECT body, hash FROM events WHERE seq > (SELECT max(seq) - 3 FROM events) ORDER BY seq";
    let mut query = log.prepare_cached(sql).unwrap();
    let rows: Vec<(String, String)> = query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    assert!(rows[1].0.contains(r#""kind":"intent""#) && rows[2].0.contains(r#""kind":"outcome""#));
    rows.try_into().unwrap()
}
