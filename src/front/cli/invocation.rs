//! What every command starts from: the home folder, and the options that hold for all.

use std::{path::PathBuf, sync::Arc};

use super::Failure;
use crate::{
    app::{
        App, Client, Setup,
        config::{self, Config},
    },
    audit::Log,
    base::{
        calendar::{Clock, SystemClock, Zone},
        home::{self, Home},
    },
    gate::{approval::Passphrases, policies as policy_file, policies::Source},
    policy::Vocabulary,
    sim::{Model, Simulator},
    wire::phone::{Notice, Notifier},
};

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// A policy file, or a preset: read-only, household, ask-always or vcfa-operator [env: INTERLOCK_POLICY]
    #[arg(long, global = true, value_name = "FILE|PRESET")]
    pub policy: Option<String>,
    /// Deny every write, whatever the policy says [env: INTERLOCK_READ_ONLY]
    #[arg(long, global = true)]
    read_only: bool,
    /// Use a simulated charger and a throwaway home folder
    #[arg(long, global = true)]
    pub demo: bool,
}

/// Made-up prices on Spain's calendar.
const DEMO_TARIFF: &str = "\n[[tariffs]]\ncalendar = \"es-2.0td\"\nprices = { P1 = 0.24, P2 = 0.16, P3 = 0.09 }\n";

pub struct Invocation {
    pub home: Home,
    pub log: Log,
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
        let named = std::env::var_os("INTERLOCK_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = named.map(|folder| home::expanded(&folder)).or_else(usual_home);
        let folder = folder.ok_or_else(|| {
            Failure::Settings("there is no home directory; set INTERLOCK_HOME to a folder for Interlock".into())
        })?;
        Ok(Self::at(Home::at(&folder)?, options, Arc::new(SystemClock), None))
    }

    pub fn for_demo(options: Options, clock: Arc<dyn Clock>) -> Result<Self, Failure> {
        let folder = tempfile::Builder::new().prefix("interlock-demo-").tempdir()?;
        let (home, zone) = (Home::at(folder.path())?, Zone::of_this_machine());
        let charger = Simulator::start(Model::Uni, 1, 0, zone, clock.clone())?;
        charger.state().live_a_month();
        home::replace(
            &home.config(),
            format!("timezone = \"{zone}\"\n\n[chargers]\ngarage = \"{}\"\n{DEMO_TARIFF}", charger.address())
                .as_bytes(),
        )?;
        home::replace(&home.policy(), policy_file::HOUSEHOLD.as_bytes())?;
        Ok(Self::at(home, options, clock, Some(Demo { charger, _folder: folder })))
    }

    fn at(home: Home, options: Options, clock: Arc<dyn Clock>, demo: Option<Demo>) -> Self {
        Self { log: Log::at(home.log(), clock.clone()), home, options, clock, demo }
    }

    /// A demo never takes a real target from the environment.
    pub fn config(&self) -> Result<Config, Failure> {
        if self.demo.is_some() { Config::from_file(&self.home) } else { Config::load(&self.home) }
            .map_err(Failure::Settings)
    }

    /// The household's zone, for showing times. A broken config does not stop that.
    pub fn zone(&self) -> Zone {
        Config::from_file(&self.home).unwrap_or_default().zone()
    }

    pub fn policy_source(&self, named: Option<&str>) -> Result<Source, Failure> {
        let from_environment = config::variable("INTERLOCK_POLICY").map_err(Failure::Settings)?;
        Source::named(named.or(self.options.policy.as_deref()).or(from_environment.as_deref()), &self.home)
            .map_err(Failure::Settings)
    }

    fn app_under(&self, policy: Source) -> Result<App, Failure> {
        let read_only = config::switch("INTERLOCK_READ_ONLY").map_err(Failure::Settings)? || self.options.read_only;
        App::open(Setup {
            home: self.home.clone(),
            config: self.config()?,
            policy,
            read_only,
            clock: self.clock.clone(),
        })
        .map_err(Failure::Settings)
    }

    /// For commands that must work whatever the state of this process's own policy.
    pub fn app_without_policy(&self) -> Result<App, Failure> {
        self.app_under(Source::Preset("read-only".into()))
    }

    /// The app, with at least one target to work on.
    pub fn app(&self) -> Result<App, Failure> {
        let app = self.app_under(self.policy_source(None)?)?;
        if app.toolbox.targets().is_empty() {
            return Err(Failure::Settings(NO_TARGET.into()));
        }
        Ok(app)
    }

    /// What a client's settings need in order to find this folder.
    pub fn home_variable(&self) -> Option<(String, serde_json::Value)> {
        let folder = self.home.folder();
        (usual_home().as_deref() != Some(folder))
            .then(|| ("INTERLOCK_HOME".into(), folder.display().to_string().into()))
    }

    pub fn passphrases(&self) -> Passphrases<'_> {
        Passphrases { home: &self.home, log: &self.log, clock: &*self.clock }
    }

    /// For commands that need no app. Their work is done, so a failure is only told.
    pub fn notify(&self, notice: Notice) {
        let notifier = Config::from_file(&self.home).ok().and_then(|config| config.notify).map(Notifier::new);
        notifier.and_then(|notifier| notifier.send(&[notice])).into_iter().for_each(super::terminal::complain);
    }
}

fn usual_home() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".interlock"))
}

pub const NO_TARGET: &str = "no target is set up. Run `interlock init`, or set VIARIS_CHARGERS=\"garage=host\" or VCFA_HOST; `interlock demo` needs none of that";

pub fn command_line() -> Client {
    Client::claiming("command line")
}
