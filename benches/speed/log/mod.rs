//! A log of a million events, beside one of a hundred thousand and an empty one.

pub mod history;
mod lookups;
mod passes;
mod writes;

use history::{EVENTS_A_STORY, POLICY, Story};
use interlock::sim::Simulator;
use writes::Writer;

use crate::support::*;

struct Filled {
    charger: Simulator,
    home: Home,
    stories: i64,
    events: i64,
}

pub fn run() {
    let story = Story::record();
    let mut logs = [100_000, 1_000_000].map(|events| {
        let (charger, stories) = (simulator(), events / EVENTS_A_STORY);
        let home = Home::with(&charger, POLICY);
        Filled {
            events: story.fill(&home, stories),
            charger,
            home,
            stories,
        }
    });
    let (lookups, passes) = (lookups::rows(&mut logs), passes::rows(&mut logs));
    // The writes come last, because they lengthen the log.
    let write = write(&logs[1]);
    table(
        "1,000,000 events",
        [write].into_iter().chain(lookups).chain(passes),
    );
}

fn write(long: &Filled) -> Row {
    let charger = simulator();
    let empty = Home::with(&charger, POLICY);
    let mut writers = [
        Writer::warmed_up(&long.charger, &long.home),
        Writer::warmed_up(&charger, &empty),
    ];
    let [[long], [empty]] = side_by_side(301, &mut writers, |writer| [writer.write().seconds]);
    Row::new("A write", Seconds, long)
        .beside("new log", empty)
        .ratio_at_most(1.2)
}
