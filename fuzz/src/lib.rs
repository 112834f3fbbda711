//! One simulated charger on loopback, and an app for it, kept for the whole run.

use std::sync::{Arc, LazyLock};

use interlock::{
    app::{App, CONFIRM, Client, Explained, Setup, Source, wiring::Config},
    base::{
        calendar::{Deadline, SystemClock, Zone},
        home::Home,
    },
    model::Args,
    sim::{Model, Simulator},
};

pub struct House {
    pub app: App,
    pub charger: Simulator,
    pub folder: tempfile::TempDir,
}

pub static HOUSE: LazyLock<House> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let charger = Simulator::start(Model::Uni, 1, 0, Zone::UTC, Arc::new(SystemClock)).unwrap();
    let tariff = "[[tariffs]]\ncalendar = \"es-2.0td\"\nprices = { P1 = 3, P2 = 2, P3 = 1 }";
    let config = format!(
        "timezone = \"Europe/Madrid\"\n[chargers]\ngarage = \"{}\"\n{tariff}",
        charger.address()
    );
    let setup = Setup {
        home: Home::at(folder.path()).unwrap(),
        config: Config::parse(&config, "config.toml".as_ref()).unwrap(),
        policy: Source::Preset("ask-always".into()),
        read_only: false,
        clock: Arc::new(SystemClock),
    };
    House {
        app: App::open(setup).unwrap(),
        charger,
        folder,
    }
});

/// Reads, or plans a write. No write is sent.
pub fn read_or_plan(tool: &str, args: Args) {
    let client = Client::claiming("fuzz");
    if let Ok(Explained::Allowed) = HOUSE.app.explain(&client, tool, args.clone())
        && tool != CONFIRM
    {
        HOUSE.app.call(&client, tool, args, Deadline::for_call());
    }
}
