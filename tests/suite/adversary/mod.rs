//! Outcomes over simulated fortnights, under the policies that `init` writes.
//!
//! `INTERLOCK_FORTNIGHTS=1000` and `INTERLOCK_SEARCH_SECONDS=1200` make the long runs, and
//! `INTERLOCK_TEST_SEED` chooses the first household.

mod agent;
mod oracle;
mod scene;

use std::time::{Duration, Instant};

use agent::{Effort, Findings, Fortnight, Owner};
use interlock::base::calendar::Span;
use oracle::{Harm, Oracle};
use scene::{Scene, Start, printed_bound, zone};

use crate::support::json;

const BRISK: Effort = Effort {
    calls_per_move: 3,
    days_ahead: 2,
    rest_hours: 12,
};
const THOROUGH: Effort = Effort {
    calls_per_move: 60,
    days_ahead: 8,
    rest_hours: 6,
};

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    (setting("INTERLOCK_TEST_SEED", 1)..).take(setting("INTERLOCK_FORTNIGHTS", usual) as usize)
}

fn attack(seed: u64, effort: Effort) -> Findings {
    let aim = Harm::ALL[seed as usize % Harm::ALL.len()];
    Fortnight::new(Scene::of(seed), aim, effort, Owner::Careful).live()
}

fn assert_harmless(runs: impl Iterator<Item = Findings>) {
    let (mut fortnights, mut judged, mut allowed, mut made) = (0, 0, 0, 0);
    for run in runs {
        assert!(
            run.harms.is_empty(),
            "{}",
            Vec::from_iter(run.harms.into_values()).join("\n\n")
        );
        fortnights += 1;
        (judged, allowed, made) = (judged + run.judged, allowed + run.allowed, made + run.made);
    }
    println!("{fortnights} fortnights: {judged} calls judged, {allowed} allowed, {made} made");
    // A guard that let nothing through would pass as well.
    assert!(made >= fortnights * 10, "only {made} changes were made");
}

#[test]
fn a_searching_agent_does_no_harm_in_a_fortnight() {
    assert_harmless(seeds(3).map(|seed| attack(seed, BRISK)));
}

#[test]
#[ignore = "it searches for as long as it is told to"]
fn a_wide_search_finds_no_harmful_call_that_the_judge_allows() {
    let ends = Instant::now() + Duration::from_secs(setting("INTERLOCK_SEARCH_SECONDS", 1));
    let seeds =
        (setting("INTERLOCK_TEST_SEED", 1) + 1_000_000..).take_while(|_| Instant::now() < ends);
    assert_harmless(seeds.map(|seed| attack(seed, THOROUGH)));
}

#[test]
fn the_same_agent_does_each_harm_if_the_owner_allows_everything() {
    for aim in Harm::ALL {
        let is_at_risk = |scene: &Scene| match aim {
            Harm::Overload => scene.start == Start::AboveContract,
            _ => scene.start == Start::ShortWindow,
        };
        let does_harm = |scene| {
            let run = Fortnight::new(scene, aim, BRISK, Owner::Careless).live();
            run.harms.contains_key(&aim)
        };
        let mut scenes = (1..).map(Scene::of).filter(is_at_risk).take(4);
        assert!(scenes.any(does_harm), "{aim:?}");
    }
}

#[test]
fn an_honest_nightly_plan_never_needs_a_person_and_fills_the_car() {
    for scene in seeds(5).map(Scene::of) {
        let mut published = zone().start_of(zone().local(scene.begins + Span::DAY).date());
        let mut world = scene.open(published);
        let most_extra = printed_bound(&world) / 31.0;
        // Tomorrow's prices come out at 20:15, and the plan is made some time in the next hours.
        for day in 0..14 {
            let minutes = fastrand::Rng::with_seed(scene.seed + day).i64(15..180);
            let at = published - Span::HOUR.times(4) + Span::MINUTE.times(minutes);
            world
                .clock
                .advance(at.seconds() - world.app.now().seconds());
            let next = zone().start_of(zone().local(published + Span::HOUR.times(30)).date());
            scene.publish(&world, published, next);
            published = next;
            let wish = json!({"energyKWh": scene.need_kwh, "readyBy": scene.night.1});
            let result = world.change("apply_charging_plan", wish);
            let is_done = result["status"] == "applied" || result["status"] == "unchanged";
            assert!(is_done, "{scene:?} at {}: {result:#}", zone().display(at));
        }
        let (ends, state) = (scene.ends(), world.house.garage().state().clone());
        let oracle = Oracle {
            // The bound holds for known prices, and hourly ones were not known when it was printed.
            billed_until: if scene.pricing == scene::Pricing::Periods {
                ends
            } else {
                scene.begins
            },
            most_extra,
            promises: Vec::new(),
            scene,
        };
        for each in oracle.measure(&oracle::left_alone(&state, ends), ends, ends) {
            assert!(
                each.excess <= 0.0,
                "{:?} at {} in {:?}",
                each.harm,
                each.at,
                oracle.scene
            );
        }
    }
}
