//! One simulated charger on loopback, and an app for it, kept for the whole run.

use std::sync::{Arc, LazyLock};

use interlock::{app::{App, Setup, config::Config}, base::{calendar::{Deadline, SystemClock, Zone}, home::Home}, gate::{Target, policies::Source}, model::{Args, Call, tool::Tool}, sim::{Model, Simulator}, targets::charging::ReadOptions};

pub struct House {
    pub app: App,
    pub charger: Simulator,
    pub folder: tempfile::TempDir,
}

pub static HOUSE: LazyLock<House> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let charger = Simulator::start(Model::Uni, 1, 0, Zone::UTC, Arc::new(SystemClock)).unwrap();
    let tariff = "[[tariffs]]\ncalendar = \"es-2.0td\"\nprices = { P1 = 3, P2 = 2, P3 = 1 }";
    let config = format!("timezone = \"Europe/Madrid\"\n[chargers]\ngarage = \"{}\"\n{tariff}", charger.address());
    let setup = Setup {
        home: Home::at(folder.path()).unwrap(),
        config: Config::parse(&config, "config.toml".as_ref()).unwrap(),
        policy: Source::Preset("read-only".into()),
        read_only: true,
        clock: Arc::new(SystemClock),
    };
    House { app: App::open(setup).unwrap(), charger, folder }
});

/// Reads, or plans a write. Nothing is logged or sent.
pub fn read_or_plan(tool: &Tool, args: Args) {
    let (fleet, deadline) = (&HOUSE.app.fleet, Deadline::for_call());
    match tool.check(args) {
        Ok((args, _)) if tool.writes() => drop(fleet.plan(&Call::new(tool.name(), args), deadline)),
        Ok((args, _)) => drop(fleet.read(tool.name(), &args, &Default::default(), ReadOptions::now(deadline))),
        Err(_) => {}
    }
}
