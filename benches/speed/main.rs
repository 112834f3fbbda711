//! `cargo bench --profile dist --bench speed [-- SECTION…]`: the binary beside its peers, as Markdown tables.
//!
//! A missed target is printed, and fails nothing. A wrong answer stops the run.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "the benchmark plays the clients, on loopback"
)]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a benchmark that gets a wrong answer stops by panicking"
)]

mod charger;
mod energy;
mod log;
mod openapi;
mod service;
mod support;
mod tour;

use std::{env, process::ExitCode, time::Instant};

const SECTIONS: [(&str, fn()); 6] = [
    ("charger", charger::run),
    ("openapi", openapi::run),
    ("log", log::run),
    ("energy", energy::run),
    ("service", service::run),
    ("tour", tour::run),
];

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let wanted: Vec<String> = env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!(
            "There is no section {unknown:?}; choose from {}.",
            names.join(", ")
        );
        return ExitCode::FAILURE;
    }
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|each| each == name) {
            let began = Instant::now();
            println!("## {name}\n");
            run();
            eprintln!("({name} took {} s)\n", began.elapsed().as_secs());
        }
    }
    ExitCode::SUCCESS
}
