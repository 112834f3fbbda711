//! What every command starts from: the home folder, and the options that hold for all.

use std::sync::{Arc, OnceLock};

use crate::{
    app::{
        App, Client, Controls, Model, Passphrases, READ_ONLY, Setup, Simulator, Source,
        wiring::{Config, HOUSEHOLD, POLICY_HELP, PRESETS},
    },
    base::{
        calendar::{Clock, SystemClock, Zone},
        environment::{switch, variable},
        error::SettingsError,
        home::{self, Home},
        terminal::Failure,
        text::warn,
    },
};

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    #[arg(long, global = true, value_name = "FILE|PRESET", help = POLICY_HELP)]
    pub policy: Option<String>,
    /// Deny every write, whatever the policy says [env: INTERLOCK_READ_ONLY]
    #[arg(long, global = true)]
    read_only: bool,
    /// Use a simulated charger and a throwaway home folder
    #[arg(long, global = true)]
    pub demo: bool,
}

/// Made-up prices on Spain's calendar.
const DEMO_TARIFF: &str =
    "\n[[tariffs]]\ncalendar = \"es-2.0td\"\nprices = { P1 = 0.24, P2 = 0.16, P3 = 0.09 }\n";

pub struct Invocation {
    pub home: Home,
    controls: OnceLock<Controls>,
    pub options: Options,
    clock: Arc<dyn Clock>,
    pub demo: Option<Demo>,
}

pub struct Demo {
    pub charger: Simulator,
    _folder: tempfile::TempDir,
}

impl Invocation {
    pub fn new(options: Options) -> Result<Self, Failure> {
        if options.demo {
            return Self::for_demo(options, Arc::new(SystemClock));
        }
        Ok(Self::at(
            Home::of_environment()?,
            options,
            Arc::new(SystemClock),
            None,
        ))
    }

    pub fn for_demo(options: Options, clock: Arc<dyn Clock>) -> Result<Self, Failure> {
        let folder = tempfile::Builder::new()
            .prefix("interlock-demo-")
            .tempdir()?;
        let (home, zone) = (Home::at(folder.path())?, Zone::of_this_machine());
        let charger = Simulator::start(Model::Uni, 1, 0, zone, clock.clone())?;
        charger.state().live_a_month();
        home::replace(
            &home.config(),
            format!(
                "timezone = \"{zone}\"\n\n[chargers]\ngarage = \"{}\"\n{DEMO_TARIFF}",
                charger.address()
            )
            .as_bytes(),
        )?;
        home::replace(&home.policy(), HOUSEHOLD.text.as_bytes())?;
        Ok(Self::at(
            home,
            options,
            clock,
            Some(Demo {
                charger,
                _folder: folder,
            }),
        ))
    }

    fn at(home: Home, options: Options, clock: Arc<dyn Clock>, demo: Option<Demo>) -> Self {
        Self {
            controls: OnceLock::new(),
            home,
            options,
            clock,
            demo,
        }
    }

    /// The settings. A demo reads only its own file, so that it never takes a real target from the
    /// environment.
    pub fn config(&self) -> Result<Config, SettingsError> {
        if self.demo.is_some() {
            Config::from_file(&self.home)
        } else {
            Config::load(&self.home)
        }
    }

    /// The owner's controls, for commands that must work even if the settings do not load.
    pub fn controls(&self) -> &Controls {
        self.controls
            .get_or_init(|| Controls::open(self.home.clone(), self.clock.clone()))
    }

    pub fn zone(&self) -> Zone {
        self.controls().zone()
    }

    pub fn passphrases(&self) -> Passphrases<'_> {
        self.controls().passphrases()
    }

    pub fn policy_source(&self, named: Option<&str>) -> Result<Source, SettingsError> {
        let from_environment = variable("INTERLOCK_POLICY")?;
        Source::named(
            named
                .or(self.options.policy.as_deref())
                .or(from_environment.as_deref()),
            &self.home,
            &PRESETS,
        )
    }

    fn app_under(&self, policy: Source) -> Result<App, SettingsError> {
        let read_only = switch("INTERLOCK_READ_ONLY")? || self.options.read_only;
        App::open(Setup {
            home: self.home.clone(),
            config: self.config()?,
            policy,
            read_only,
            clock: self.clock.clone(),
        })
    }

    /// The app under the read-only preset, for commands that must work even if this process's own
    /// policy does not load.
    pub fn app_without_policy(&self) -> Result<App, SettingsError> {
        self.app_under(Source::Preset(READ_ONLY.name.into()))
    }

    /// The app, with at least one target to work on.
    pub fn app(&self) -> Result<App, SettingsError> {
        let app = self.app_under(self.policy_source(None)?)?;
        require_a_target(&app)?;
        Ok(app)
    }
}

pub fn require_a_target(app: &App) -> Result<(), SettingsError> {
    app.require_a_target()?;
    for failure in app.unopened() {
        warn(&format!("{failure}. The other targets go on without it."));
    }
    Ok(())
}

pub fn command_line() -> Client {
    Client::claiming("command line")
}
