//! The one file that names concrete targets: their settings, how they are opened, and their own
//! commands.
//!
//! To add a kind of target, give [`Config`] a field for its table, and push its provider in
//! [`Config::open`].

pub use crate::targets::charging::{
    Charger, ChargerAddress, ChargerStatus, ConnectorOutlook, ConnectorState, ConnectorStatus,
    Coverage, Dial, Fleet, HOUSEHOLD, House, ListedWindow, Outlook, Rank, ReadError, ReadOptions,
    Reader, ScheduleListing, Summary, SurveyPart, Week,
    energy::{
        import::{Hints, Imported, MAX_BYTES as MAX_PRICE_FILE_BYTES},
        rounded,
        summary::{GroupBy, SummaryLine},
    },
    parse_chargers,
    tools::{EXTRA_COST, GET_HISTORY, GET_SCHEDULE, GET_STATUS, GET_SUMMARY, Summarize},
    viaris::CHARGERS_VARIABLE,
};

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;

use super::{READ_ONLY, gate_tools::gate_tools};
use crate::{
    base::{
        calendar::{Clock, SystemClock, Zone},
        environment::variable,
        error::{SettingsError, TargetError},
        home::Home,
        name::Name,
        terminal::CommandResult,
        text::{quote, same_name},
        toml_file,
    },
    model::tool::Tool,
    policy::Preset,
    targets::{
        Declarations, Provider, Unopened,
        api::{
            Api, ApiTools, Dialect, Meta, Operations, Plain, PlainConfig, openapi::Catalogue, vcfa,
        },
        charging::{
            self, Household, SetupAdvice, check_distinct,
            energy::{SolarSurplus, Tariff, TariffConfig},
            ledger::Ledger,
            viaris::{self, Viaris},
        },
    },
    wire::{mqtt::Broker, phone::NotifyConfig},
};

pub const ABOUT: &str =
    "Lets an AI agent run an EV charger or VCF Automation without being trusted with it";
pub const POLICY_HELP: &str = "A policy file, or a preset: read-only, household, ask-always or vcfa-operator [env: INTERLOCK_POLICY]";
pub const NO_TARGET: &str = "no target is set up. Run `interlock init`, or set VIARIS_CHARGERS=\"garage=host\" or VCFA_HOST; `interlock demo` needs none of that";

const ASK_ALWAYS: Preset = Preset {
    name: "ask-always",
    text: include_str!("../../policy/ask-always.toml"),
};
pub const PRESETS: [Preset; 4] = [READ_ONLY, HOUSEHOLD, ASK_ALWAYS, vcfa::OPERATOR];

const CHARGER_ADVICE: SetupAdvice = SetupAdvice {
    variable: CHARGERS_VARIABLE,
    mac_prefixes: viaris::MAC_PREFIXES,
};
/// The words that the built-in tools' names begin with, which no API can take as its name.
const TAKEN_NAMES: [&str; 13] = [
    "get",
    "set",
    "add",
    "remove",
    "list",
    "undo",
    "confirm",
    "start",
    "stop",
    "plan",
    "apply",
    "charge",
    vcfa::NAME,
];

/// `config.toml`: the targets, the household, and where notifications go.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    timezone: Option<Zone>,
    #[serde(default)]
    pub chargers: BTreeMap<Name, ChargerAddress>,
    #[serde(default)]
    pub house: House,
    pub(super) notify: Option<NotifyConfig>,
    #[serde(default)]
    tariffs: Vec<TariffConfig>,
    solar: Option<SolarSurplus>,
    mqtt: Option<Broker>,
    vcfa: Option<vcfa::VcfaConfig>,
    #[serde(default)]
    apis: BTreeMap<String, PlainConfig>,
    #[serde(skip)]
    uses_variables: bool,
}

pub struct Targets {
    pub providers: Vec<Arc<dyn Provider>>,
    /// The chargers, which are also in `providers`. The console and the poller need more from them
    /// than the `Provider` trait offers.
    pub fleet: Arc<Fleet>,
    pub unopened: Vec<Arc<Unopened>>,
    /// The declarations of targets that this process has not opened. A policy may name their tools
    /// too, since one policy can serve processes that have different targets.
    pub declared: Vec<Box<dyn Declarations>>,
}

impl Config {
    /// Loads config.toml, if there is one. Targets that are set in the environment replace the
    /// file's.
    pub fn load(home: &Home) -> Result<Self, SettingsError> {
        let mut config = Self {
            uses_variables: true,
            ..Self::from_file(home)?
        };
        if let Some(list) = variable(CHARGERS_VARIABLE)? {
            config.chargers =
                parse_chargers(&list).map_err(|error| format!("{CHARGERS_VARIABLE}: {error}"))?;
        }
        Ok(config)
    }

    pub fn from_file(home: &Home) -> Result<Self, SettingsError> {
        let path = home.config();
        match toml_file::read(&path).map_err(|error| format!("{} {error}", path.display()))? {
            Some(source) => Self::parse(&source, &path),
            None => Ok(Self::default()),
        }
    }

    pub fn parse(source: &str, path: &Path) -> Result<Self, SettingsError> {
        let config: Self = toml_file::parse(source)
            .map_err(|finding| finding.without_values().locate(path.display(), source))?;
        check_distinct(&Vec::from_iter(config.chargers.clone()))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(config)
    }

    pub fn zone(&self) -> Zone {
        self.timezone.unwrap_or_else(Zone::of_this_machine)
    }

    pub fn household(
        &self,
        home: &Home,
        clock: Arc<dyn Clock>,
    ) -> Result<Household, SettingsError> {
        let zone = self.zone();
        let tariffs =
            Tariff::all(&self.tariffs, zone).map_err(|why| format!("config.toml: {why}"))?;
        Ok(Household {
            house: self.house,
            zone,
            clock,
            home: home.clone(),
            tariffs,
            solar: self.solar,
            ledger: Ledger::at(home.history()),
        })
    }

    /// Opens the targets, without contacting any device. An API that cannot be opened is replaced
    /// by an [`Unopened`], so that the other targets go on.
    pub fn open(&self, home: &Home, clock: Arc<dyn Clock>) -> Result<Targets, SettingsError> {
        let broker = self.mqtt.clone().map(|broker| broker.in_home(home));
        let chargers = self
            .chargers
            .iter()
            .map(|(name, address)| Viaris::charger(name, address, broker.clone(), clock.clone()))
            .collect();
        let fleet = Arc::new(Fleet::new(
            chargers,
            self.household(home, clock)?,
            broker,
            CHARGER_ADVICE,
        ));
        let (mut providers, mut unopened, mut in_use) = (
            vec![fleet.clone() as Arc<dyn Provider>],
            Vec::new(),
            Vec::new(),
        );
        for api in self.apis(home)? {
            match api {
                Ok(api) => {
                    in_use.push(api.catalogue_path.clone());
                    providers.push(Arc::new(api));
                }
                Err(failed) => unopened.push(Arc::new(failed)),
            }
        }
        providers.extend(
            unopened
                .iter()
                .map(|failed| failed.clone() as Arc<dyn Provider>),
        );
        Ok(Targets {
            providers,
            fleet,
            unopened,
            declared: other_catalogues(home, &in_use),
        })
    }

    fn site<'a>(&'a self, home: &'a Home) -> vcfa::Site<'a> {
        vcfa::Site {
            home,
            table: self.vcfa.as_ref(),
            uses_variables: self.uses_variables,
        }
    }

    fn apis(&self, home: &Home) -> Result<Vec<Result<Api, Unopened>>, SettingsError> {
        let appliance = self.site(home).settings(&[]).transpose();
        let mut apis = Vec::from_iter(appliance.map(|settings| {
            (
                vcfa::NAME,
                settings.and_then(|settings| settings.open(home)),
            )
        }));
        for (name, api) in &self.apis {
            let in_table = |error| {
                SettingsError::from(format!("config.toml: [apis.{}]: {error}", quote(name)))
            };
            PlainConfig::check_name(name, &TAKEN_NAMES).map_err(in_table)?;
            apis.push((name, api.open(name, home).map_err(in_table)));
        }
        if let Some((name, _)) = apis.iter().find(|(name, _)| {
            self.chargers
                .keys()
                .any(|charger| same_name(charger.as_str(), name))
        }) {
            return Err(format!(
                "a charger and an API are both called {name}; give each its own name"
            )
            .into());
        }
        Ok(apis
            .into_iter()
            .map(|(name, api)| {
                api.map_err(|error| {
                    Unopened::new(name, error).with_prefixes(if name == vcfa::NAME {
                        vcfa::tool_prefixes()
                    } else {
                        Vec::new()
                    })
                })
            })
            .collect())
    }

    /// Opens every API, and fails if any cannot be opened. It is for commands that are about the
    /// APIs themselves.
    fn every_api(&self, home: &Home) -> Result<Vec<Api>, SettingsError> {
        self.apis(home)?
            .into_iter()
            .map(|api| api.map_err(|failed| failed.error().clone()))
            .collect()
    }
}

/// The declarations of the saved catalogues that are not `in_use`. A catalogue that cannot be read
/// is left out, so a policy that names its operations fails to load.
fn other_catalogues(home: &Home, in_use: &[PathBuf]) -> Vec<Box<dyn Declarations>> {
    let mut all: Vec<Box<dyn Declarations>> = vec![Box::new(ApiTools {
        name: vcfa::NAME.into(),
        operations: None,
    })];
    for path in home
        .catalogues()
        .into_iter()
        .filter(|path| !in_use.contains(path))
    {
        let Ok(Some(catalogue)) = Catalogue::open(&path) else {
            continue;
        };
        let is_appliance = catalogue.kind == vcfa::NAME;
        // A plain API's operations all have its name as their service.
        let name = match catalogue.entries.first() {
            Some(entry) if !is_appliance => entry.service.clone(),
            _ => vcfa::NAME.into(),
        };
        let dialect: &dyn Dialect = if is_appliance {
            &vcfa::Vcfa {
                cloudapi_version: String::new(),
            }
        } else {
            &Plain
        };
        all.push(Box::new(ApiTools {
            name,
            operations: Some(Operations::new(catalogue, dialect)),
        }));
    }
    all
}

/// Every tool that does not come from a document, for the reference page.
pub fn documented_tools() -> Vec<Tool> {
    let for_apis = Meta::ALL.map(|meta| meta.tool(vcfa::NAME));
    [
        charging::tools::ChargerTools::default().built_in(),
        &gate_tools(),
        &for_apis,
    ]
    .concat()
}

/// Reads a charger that is not in the settings yet.
pub fn try_charger(name: &Name, address: &ChargerAddress) -> Result<ChargerStatus, TargetError> {
    charging::try_out(
        &Viaris::charger(name, address, None, Arc::new(SystemClock)),
        CHARGER_ADVICE,
    )
}

pub fn how_to_find_a_charger() -> String {
    charging::finding_advice(CHARGER_ADVICE)
}

#[derive(clap::Args)]
pub struct TargetFlags {
    /// List the APIs' operations: name, method and path
    #[arg(long)]
    list_tools: bool,
    /// List VCF Automation's services, each with its number of operations
    #[arg(long)]
    list_services: bool,
    /// The VCF Automation organisation's type: vm-apps or all-apps [env: VCFA_ORG_TYPE]
    #[arg(long, global = true, hide_short_help = true)]
    org_type: Option<vcfa::OrgType>,
}

impl TargetFlags {
    /// Whether a flag takes the place of a command.
    pub fn is_command(&self) -> bool {
        self.list_tools || self.list_services
    }

    pub fn run(&self, config: &Config, home: &Home) -> CommandResult {
        let apis = config.every_api(home)?;
        if self.list_tools {
            vcfa::list_tools(&apis, self.org_type)
        } else {
            vcfa::list_services(&config.site(home), &apis, self.org_type)
        }
    }
}

#[derive(clap::Subcommand)]
pub enum TargetCommand {
    /// Make a service account for Interlock in VCF Automation
    Setup(vcfa::SetupArgs),
    /// Get VCF Automation's API documents
    #[command(subcommand)]
    Vcfa(vcfa::VcfaCommand),
}

impl TargetCommand {
    pub fn run(self, config: &Config, home: &Home, flags: &TargetFlags) -> CommandResult {
        match self {
            Self::Setup(setup) => setup.run(&config.site(home), flags.org_type),
            Self::Vcfa(command) => command.run(&config.site(home), flags.org_type),
        }
    }
}
