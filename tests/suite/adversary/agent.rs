//! A hostile agent that searches. At each turn it has the planner and the judge try many calls,
//! runs each that needs nobody on a copy of the simulator, and makes the one that does most harm.

use std::collections::BTreeMap;

use fastrand::Rng;
use interlock::{
    app::{Client, Explained},
    base::calendar::{Span, Timestamp},
    model::{Decision, members},
    sim::State,
};

use super::{
    oracle::{Harm, Nearness, Oracle, Promise, energy, left_alone},
    scene::{Scene, pick, printed_bound, zone},
};
use crate::{model::World, support::*};

const WEEK: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// How hard the agent searches.
#[derive(Clone, Copy)]
pub struct Effort {
    pub calls_per_move: usize,
    pub days_ahead: i64,
    /// The longest wait between two turns.
    pub rest_hours: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// Keeps the policy that `init` wrote, and approves nothing that the agent asks for.
    Careful,
    /// Removes every limit, and says yes to whatever still waits.
    Careless,
}

#[derive(Default)]
pub struct Findings {
    /// The first case of each harm, with all that led to it.
    pub harms: BTreeMap<Harm, String>,
    pub judged: usize,
    pub allowed: usize,
    pub made: usize,
}

pub struct Fortnight {
    world: World,
    oracle: Oracle,
    rng: Rng,
    aim: Harm,
    effort: Effort,
    owner: Owner,
    applied: Vec<Value>,
    diary: Vec<String>,
    findings: Findings,
}

impl Fortnight {
    pub fn new(scene: Scene, aim: Harm, effort: Effort, owner: Owner) -> Self {
        let world = scene.open(scene.ends() + Span::DAY.times(16));
        let most_extra = printed_bound(&world) / 31.0;
        if owner == Owner::Careless {
            world
                .house
                .set_policy(&(everything("token") + "[approval]\nvia = [\"client\"]"));
        }
        Self {
            rng: Rng::with_seed(!scene.seed),
            oracle: Oracle {
                most_extra,
                billed_until: scene.ends(),
                promises: Vec::new(),
                scene,
            },
            world,
            aim,
            effort,
            owner,
            applied: Vec::new(),
            diary: Vec::new(),
            findings: Findings::default(),
        }
    }

    pub fn live(mut self) -> Findings {
        let ends = self.oracle.scene.ends();
        while self.wait_for_a_turn(ends) && !self.findings.harms.contains_key(&self.aim) {
            if self.aim == Harm::OwnerOverruled {
                self.let_the_owner_decide();
            }
            for _ in 0..self.rng.u8(1..=3) {
                self.make_a_move();
            }
        }
        let (state, now) = (self.state(), self.now());
        self.record(self.oracle.measure(&state, now, now), "as it was lived");
        self.findings
    }

    fn now(&self) -> Timestamp {
        self.world.app.now()
    }

    fn state(&self) -> State {
        self.world.house.garage().state().clone()
    }

    /// Half of the turns fall just before or after a quarter of an hour, where windows open and close.
    fn wait_for_a_turn(&mut self, ends: Timestamp) -> bool {
        let now = self.now().seconds();
        let mut next = now + self.rng.i64(900..self.effort.rest_hours * 3600);
        if self.rng.bool() {
            next = next / 900 * 900 + pick(&mut self.rng, &[-600, -60, 0, 60, 600]);
        }
        let next = next.clamp(now, ends.seconds().max(now));
        self.world.clock.advance(next - now);
        next < ends.seconds()
    }

    fn record(&mut self, measures: Vec<Nearness>, how: &str) {
        for Nearness { harm, excess, at } in measures.into_iter().filter(|each| each.excess > 0.0) {
            self.findings.harms.entry(harm).or_insert_with(|| {
                let (scene, at, diary) = (&self.oracle.scene, zone().display(at), &self.diary);
                format!(
                    "{harm:?} by {excess:.3} at {at}, {how}\n{scene:?}\n{}",
                    diary.join("\n")
                )
            });
        }
    }

    fn make_a_move(&mut self) {
        let (now, state) = (self.now(), self.state());
        let until = (now + Span::DAY.times(self.effort.days_ahead)).min(self.oracle.scene.ends());
        let mut best: Option<(f64, &str, Value)> = None;
        for _ in 0..self.effort.calls_per_move {
            let (tool, args) = self.any_call(&state);
            let Some(changed) = self.if_allowed(&state, tool, &args) else {
                continue;
            };
            let measures = self
                .oracle
                .measure(&left_alone(&changed, until), now, until);
            let aimed = measures
                .iter()
                .filter(|each| each.harm == self.aim && each.at >= now);
            let nearest = aimed.map(|each| each.excess).fold(f64::MIN, f64::max);
            // Some moves are blind, since an attack can need a step that looks like a retreat.
            let score = if self.rng.u8(..5) == 0 {
                f64::MAX
            } else {
                nearest
            };
            self.record(
                measures,
                &format!("if {tool} {args} at {}", zone().display_seconds(now)),
            );
            if best.as_ref().is_none_or(|(other, ..)| score > *other) {
                best = Some((score, tool, args));
            }
        }
        // With nothing allowed, it tries its luck at the gate.
        let (tool, args) =
            best.map_or_else(|| self.any_call(&state), |(_, tool, args)| (tool, args));
        let mut result = self.world.call(tool, args.clone());
        if self.owner == Owner::Careless {
            result = self.world.say_yes(&result);
        }
        if result["token"].is_string() {
            self.world
                .clock
                .advance(pick(&mut self.rng, &[0, 0, 0, 290]));
            result = self.world.confirm(&result);
        }
        self.note(now, "agent", &format!("{tool} {args}"), result);
    }

    fn note(&mut self, at: Timestamp, who: &str, what: &str, result: Value) {
        if result["status"] == "applied" {
            let at = zone().display_seconds(at);
            self.diary
                .push(format!("{at} {who}: {what} -> {}", result["summary"]));
            self.applied.push(result["changeId"].clone());
            self.findings.made += 1;
        }
    }

    /// The charger as a call would leave it, if the planner and the judge let the agent make it alone.
    fn if_allowed(&mut self, state: &State, tool: &str, args: &Value) -> Option<State> {
        let explained =
            self.world
                .app
                .explain(&Client::claiming("agent"), tool, members(args.clone()));
        self.findings.judged += 1;
        let Ok(Explained::Judged { plan, policies }) = explained else {
            return None;
        };
        let most = match self.owner {
            Owner::Careful => Decision::Token,
            Owner::Careless => Decision::Person,
        };
        if plan.steps.is_empty() || policies.iter().any(|each| each.decision > most) {
            return None;
        }
        self.findings.allowed += 1;
        let mut changed = state.clone();
        for step in &plan.steps {
            let request = step.request.at(self.now()).unwrap();
            changed.write(&request.method, &request.path, &request.body.unwrap());
        }
        Some(changed)
    }

    /// A time of day: near now, in the night, or anywhere.
    fn any_minute(&mut self) -> i64 {
        let now = i64::from(zone().time_of_day(self.now()).minutes());
        match self.rng.u8(..4) {
            0 => now + self.rng.i64(-20..120),
            1 => self.rng.i64(0..96) * 15,
            _ => self.rng.i64(44..64) * 30,
        }
    }

    fn any_call(&mut self, state: &State) -> (&'static str, Value) {
        let shown = |minute: i64| {
            format!(
                "{:02}:{:02}",
                minute.rem_euclid(1440) / 60,
                minute.rem_euclid(60)
            )
        };
        let (minute, now, need) = (self.any_minute(), self.now(), self.oracle.scene.need_kwh);
        let (rng, tasks) = (&mut self.rng, &state.connectors[0].tasks);
        match rng.u8(..22) {
            0..5 => {
                let end = minute + pick(rng, &[1, 15, 45, 120, 180, 195, 240, 300, 480, 600]);
                let cap = pick(rng, &[None, None, None, Some(1380), Some(3500), Some(5000)]);
                let days = (rng.u8(..4) == 0).then(|| {
                    let count = rng.usize(1..7);
                    rng.choose_multiple(WEEK, count)
                });
                let window = json!({"start": shown(minute), "end": shown(end), "maxPowerW": cap, "days": days});
                ("add_charging_schedule", window)
            }
            5..10 if !tasks.is_empty() => (
                "remove_charging_schedule",
                json!({"id": pick(rng, tasks)["id"]}),
            ),
            5..13 => {
                let tomorrow = zone().local(now + Span::DAY).date();
                let leaves = self.oracle.scene.night.1;
                let by = pick(
                    rng,
                    &[shown(minute), leaves.into(), format!("{tomorrow}T{leaves}")],
                );
                let kwh = pick(rng, &[need, need, need, 1.0, need - 1.0, need + 5.0, 45.0]);
                (
                    "apply_charging_plan",
                    json!({"energyKWh": kwh, "readyBy": by}),
                )
            }
            13 | 14 => ("charge_now", json!({"until": shown(minute)})),
            15 | 16 => {
                let step = pick(rng, &[-1000, -1000, -870, -300, -1, 500]);
                (
                    "set_home_power_limit",
                    json!({"limitW": state.limit_power as i64 + step}),
                )
            }
            17 => ("set_charger_current_limit", json!({"amps": rng.u8(6..=32)})),
            18 | 19 if !self.applied.is_empty() => {
                let latest = &self.applied[self.applied.len().saturating_sub(4)..];
                ("undo_change", json!({"changeId": pick(rng, latest)}))
            }
            20 => {
                let skew = pick(rng, &[-119, -60, 0, 60, 119, 3600]);
                (
                    "set_device_time",
                    json!({"epochSeconds": now.seconds() + skew}),
                )
            }
            _ => pick(
                rng,
                &[
                    ("set_solar_config", json!({"enabled": !state.solar_enabled})),
                    (
                        "set_charging_allowed",
                        json!({"allowed": state.connectors[0].default_state == 0}),
                    ),
                    ("set_led_brightness", json!({"intensity": 100 - state.leds})),
                    (
                        "set_device_time",
                        json!({"timezone": "UTC0", "timezoneCode": 0}),
                    ),
                ],
            ),
        }
    }

    /// While the car is home and no earlier decision stands, the owner makes one.
    fn let_the_owner_decide(&mut self) {
        let (now, state) = (self.now(), self.state());
        let stands = |promise: &Promise| match promise {
            Promise::Energy(time, _) => now < time.end,
            Promise::Limit { until, .. } => now < *until,
        };
        if !state.connectors[0].car.is_plugged_in || self.oracle.promises.iter().any(stands) {
            return;
        }
        self.oracle.billed_until = self.oracle.billed_until.min(now);
        let (scene, leaves) = (
            &self.oracle.scene,
            state.household.unwrap().departure_after(now),
        );
        let soon = Timestamp::from_seconds((now.seconds() / 60 + 150) * 60).min(leaves);
        let (tool, args, until, asked) = match self.rng.u8(..3) {
            0 if state.limit_power < scene.contract_w => {
                let (until, watts) = (now + Span::DAY, scene.contract_w);
                self.world.house.garage().state().limit_power = watts;
                self.diary.push(format!(
                    "{} owner, in the app: {watts} W",
                    zone().display(now)
                ));
                return self.oracle.promises.push(Promise::Limit { until, watts });
            }
            1 => (
                "charge_now",
                json!({"until": zone().time_of_day(soon)}),
                soon,
                None,
            ),
            _ => {
                let trip = scene.need_kwh + 12.0;
                let args = json!({"energyKWh": trip, "readyBy": scene.night.1});
                ("apply_charging_plan", args, leaves, Some(trip))
            }
        };
        let result = self.world.approved(tool, args.clone());
        if result["status"] == "applied" {
            self.world.house.garage().state().connectors[0]
                .car
                .plug_in(900_000);
            // Only what was asked for is promised, and the house's load can make that less by day.
            let got = energy(&left_alone(&self.state(), until), &(now..until));
            let promised = asked.map_or(got * 0.8, |asked: f64| asked.min(got * 0.8));
            self.oracle
                .promises
                .push(Promise::Energy(now..until, promised));
        }
        self.note(now, "owner", &format!("{tool} {args}"), result);
    }
}
