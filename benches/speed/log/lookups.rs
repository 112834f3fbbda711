//! The commands that an index should answer, whatever the log's length.

use super::{
    Filled,
    history::{CHANGES_A_STORY, RARE_CLIENT},
};
use crate::support::*;

const INSTANT_SECONDS: f64 = 0.05;

pub fn rows(logs: &mut [Filled; 2]) -> Vec<Row> {
    let rare = format!("--client {RARE_CLIENT}");
    let filters = [
        ("--last 20", 20..=20),
        // The number falls as the run goes on.
        ("--since 1d", 600..=700),
        ("--until 30d --last 20", 20..=20),
        ("--status denied --last 20", 20..=20),
        (
            "--target garage --tool set_led_brightness --last 20",
            20..=20,
        ),
        ("--since 1d --tool set_led_brightness", 120..=140),
        (&rare, CHANGES_A_STORY..=CHANGES_A_STORY),
        ("--approver nobody", 0..=0),
        // Each half matches a fifth of the log, and the two together nothing.
        ("--tool set_led_brightness --status denied", 0..=0),
    ];
    let mut rows = Vec::from(filters.map(|(filter, expected)| {
        row(&format!("`audit list {filter}`"), logs, |log| {
            let listed = run_to_end(
                log.home
                    .command(&["audit", "list", "--json"])
                    .args(filter.split(' ')),
            );
            listed.checked(|out| {
                expected.contains(
                    &(out.lines().filter(|line| line.contains("changeId")).count() as i64),
                )
            })
        })
    }));
    rows.push(row("`audit show`", logs, |log| {
        let id = (log.stories / 2 + 1) * CHANGES_A_STORY;
        let shown = log.home.run(&["audit", "show", &id.to_string()]);
        shown.checked(|out| out.contains(RARE_CLIENT) && out.contains("applied"))
    }));
    rows
}

fn row(label: &str, logs: &mut [Filled; 2], look_up: impl Fn(&Filled) -> f64) -> Row {
    let [[short], [long]] = side_by_side(9, logs, |log| [look_up(log)]);
    Row::new(label, Seconds, long)
        .beside("100,000 events", short)
        .at_most(INSTANT_SECONDS)
}
