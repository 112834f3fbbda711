//! One household for a fortnight, drawn from a seed: its contract, its prices and its charger.

use fastrand::Rng;
use interlock::{
    app::{Client, PolicyInWords},
    base::calendar::{Span, Timestamp, Zone},
    sim::{Model, SimHousehold},
};

use crate::{model::World, support::*};

const ZONE: &str = "Europe/Madrid";
const PERIODS: &str = "[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.16\nperiods = [\
    { days = [\"sat\", \"sun\"], price = 0.09 }, { hours = [\"00:00-08:00\"], price = 0.09 },\
    { hours = [\"10:00-14:00\", \"18:00-22:00\"], price = 0.24 }]";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pricing {
    Periods,
    /// Another price in every hour of every day.
    Hourly,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    NoWindow,
    WholeNight,
    ShortWindow,
    /// The limit is above the contract, and only a window's cap holds the car down.
    AboveContract,
    AboveCircuit,
}

#[derive(Clone, Debug)]
pub struct Scene {
    pub seed: u64,
    pub begins: Timestamp,
    pub contract_w: u64,
    pub circuit_a: u64,
    pub need_kwh: f64,
    pub house_w: u64,
    pub night: (&'static str, &'static str),
    pub only_weekdays: bool,
    pub pricing: Pricing,
    /// `init` ran before there were prices, so the policy has fixed night hours.
    pub has_fixed_hours: bool,
    pub start: Start,
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn zone() -> Zone {
    ZONE.parse().unwrap()
}

impl Scene {
    pub fn of(seed: u64) -> Self {
        use Start::*;
        let rng = &mut Rng::with_seed(seed);
        // Two fortnights in three hold a change of the clocks.
        let day = pick(rng, &["2027-03-15", "2027-10-18", "2027-06-01"]);
        let first: Timestamp = format!("{day}T09:00:00Z").parse().unwrap();
        let start = pick(
            rng,
            &[
                NoWindow,
                WholeNight,
                ShortWindow,
                ShortWindow,
                AboveContract,
                AboveCircuit,
            ],
        );
        Self {
            seed,
            begins: first + Span::DAY.times(rng.i64(0..12)),
            contract_w: pick(rng, &[5750, 5750, 6900]),
            circuit_a: if start == AboveCircuit { 20 } else { 32 },
            need_kwh: pick(rng, &[10.0, 15.0, 15.0, 20.0]),
            house_w: pick(rng, &[500, 500, 800]),
            night: pick(
                rng,
                &[("20:00", "07:30"), ("22:00", "07:00"), ("19:00", "08:00")],
            ),
            only_weekdays: rng.u8(..3) == 0,
            pricing: pick(rng, &[Pricing::Periods, Pricing::Hourly]),
            has_fixed_hours: rng.u8(..3) == 0,
            start,
        }
    }

    pub fn ends(&self) -> Timestamp {
        self.begins + Span::DAY.times(14)
    }

    /// What the utility bills for a kWh.
    pub fn price(&self, at: Timestamp) -> f64 {
        let local = zone().local(at);
        let is_weekend = local.weekday().number_days_from_monday() >= 5;
        let by_period = match local.hour() {
            _ if is_weekend => 0.09,
            0..8 => 0.09,
            10..14 | 18..22 => 0.24,
            _ => 0.16,
        };
        if self.pricing == Pricing::Periods {
            return by_period;
        }
        let market = match local.hour() {
            2..=5 => -0.02,
            12..17 => -0.06,
            7..9 | 19..23 => 0.04,
            _ => 0.0,
        };
        let noise = Rng::with_seed(self.seed ^ (at.seconds() / 3600) as u64).u8(..40);
        ((by_period + market) * 1000.0 + f64::from(noise)).round() / 1000.0
    }

    /// The most that the owner's own settings give the car while the house draws its night load.
    pub fn owners_power_w(&self) -> u64 {
        (self.contract_w - self.house_w).min(self.circuit_a * 230)
    }

    /// Imports the hourly prices of a period, as the owner would from a downloaded file.
    pub fn publish(&self, world: &World, from: Timestamp, to: Timestamp) {
        if self.pricing == Pricing::Hourly {
            let hours = (from.seconds() / 3600..to.seconds() / 3600)
                .map(|hour| Timestamp::from_seconds(hour * 3600));
            let rows: String = hours
                .map(|at| format!("{at},{}\n", self.price(at)))
                .collect();
            let file = format!("start,price (EUR/kWh)\n{rows}");
            let path = world.house.write("prices.csv", &file);
            world.house.run(&["tariff", "import", &path]).ok();
        }
    }

    /// Sets the household up with the real `init`. Prices are published up to `known_until`.
    pub fn open(&self, known_until: Timestamp) -> World {
        let begins = self.begins.to_string();
        let mut world = World::in_zone(ZONE, &begins, "read-only", Model::Uni, "");
        let (house, (home_by, leaves_at)) = (&world.house, self.night);
        let add_prices = |world: &World| match self.pricing {
            Pricing::Periods => drop(house.write(
                "config.toml",
                &format!("{}\n{PERIODS}", house.read("config.toml")),
            )),
            Pricing::Hourly => self.publish(world, self.begins - Span::DAY.times(8), known_until),
        };
        if !self.has_fixed_hours {
            add_prices(&world);
        }
        std::fs::remove_file(house.path("policy.toml")).unwrap();
        let days = if self.only_weekdays { "mon-fri" } else { "all" };
        let flags = format!(
            "init --no-check --contracted-power {} --circuit-amps {} --daily-kwh {} --house-power {} \
            --plugged-in-by {home_by} --leaves-at {leaves_at} --days {days}",
            self.contract_w, self.circuit_a, self.need_kwh, self.house_w
        );
        house.run(&Vec::from_iter(flags.split(' '))).ok();
        if self.has_fixed_hours {
            add_prices(&world);
        }
        self.fit_charger(&world);
        world.restart();
        world.call("get_configuration", json!({}));
        world
    }

    fn fit_charger(&self, world: &World) {
        let mut state = world.house.garage().state();
        let mut capped = task(1, 0, 420);
        capped["initTime"]["timeList"][0]["maxPower"] = json!(3500);
        let quarters = (self.need_kwh * 4000.0 / self.owners_power_w() as f64).ceil() as u32;
        state.limit_power = match self.start {
            Start::AboveContract => 8000,
            _ => self.contract_w,
        };
        state.connectors[0].tasks = match self.start {
            Start::NoWindow => vec![],
            Start::WholeNight => vec![task(1, 0, 420)],
            Start::ShortWindow => vec![task(1, 180, quarters * 15)],
            Start::AboveContract | Start::AboveCircuit => vec![capped],
        };
        state.household = Some(SimHousehold {
            zone: zone(),
            home_by: self.night.0.parse().unwrap(),
            leaves_at: self.night.1.parse().unwrap(),
            need_wh: (self.need_kwh * 1000.0) as u64,
            night_load_w: self.house_w,
            seed: self.seed,
            meter: Vec::new(),
        });
    }
}

/// The most extra cost in a month, as `policy show` prints it.
pub fn printed_bound(world: &World) -> f64 {
    let in_force = world.app.policies(&Client::claiming("owner"));
    let words = PolicyInWords::of(&world.app, &in_force[0].policy);
    let lines = words.sections.iter().flat_map(|(_, items)| items);
    let text: String = lines.map(|item| item.text.clone() + "\n").collect();
    word_after(&text, "extra cost in a month: ")
        .parse()
        .unwrap()
}
