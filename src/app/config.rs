//! `config.toml`: the targets, the household, and where notifications go.

use std::{collections::BTreeMap, str::FromStr};

use serde::Deserialize;
use ureq::http::Uri;

use crate::{
    base::{
        calendar::{TimeOfDay, Window, Zone},
        home::Home,
        text::{quote, same_name},
        toml_file,
    },
    targets::{
        api::{Api, PlainConfig, vcfa},
        charging::{
            Watts,
            energy::{SolarSurplus, Tariff, TariffConfig},
        },
    },
    wire::{mqtt::Broker, phone::NotifyConfig},
};

const MAX_CHARGERS: usize = 32;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    timezone: Option<Zone>,
    #[serde(default)]
    pub chargers: BTreeMap<Name, Address>,
    #[serde(default)]
    pub house: House,
    pub notify: Option<NotifyConfig>,
    #[serde(default)]
    tariffs: Vec<TariffConfig>,
    pub solar: Option<SolarSurplus>,
    pub(crate) mqtt: Option<Broker>,
    vcfa: Option<vcfa::VcfaConfig>,
    #[serde(default)]
    apis: BTreeMap<String, PlainConfig>,
    #[serde(skip)]
    uses_variables: bool,
}

/// What the estimates of a day's charge assume.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct House {
    /// What the rest of the house draws while the car charges.
    pub allowance_w: Watts,
    /// When the car is surely plugged in.
    pub night: Window,
}

impl Default for House {
    fn default() -> Self {
        let night = Window { start: TimeOfDay::wrapping(20 * 60), end: TimeOfDay::wrapping(8 * 60) };
        Self { allowance_w: Watts(500), night }
    }
}

impl Config {
    /// The file, if there is one, with the targets in the environment put in place of its own.
    pub fn load(home: &Home) -> Result<Self, String> {
        let mut config = Self { uses_variables: true, ..Self::from_file(home)? };
        if let Some(list) = variable("VIARIS_CHARGERS")? {
            config.chargers = parse_chargers(&list).map_err(|error| format!("VIARIS_CHARGERS: {error}"))?;
        }
        Ok(config)
    }

    pub fn from_file(home: &Home) -> Result<Self, String> {
        let path = home.config();
        let source = toml_file::read(&path).map_err(|error| format!("{} {error}", path.display()))?.unwrap_or_default();
        Self::parse(&source, &path)
    }

    pub fn parse(source: &str, path: &std::path::Path) -> Result<Self, String> {
        let config: Self =
            toml_file::parse(source).map_err(|finding| finding.without_values().locate(path.display(), source))?;
        check_distinct(&Vec::from_iter(config.chargers.clone()))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(config)
    }

    /// `given` are settings from the command line.
    pub(crate) fn vcfa(&self, given: &[(&str, Option<String>)], home: &Home) -> Result<Option<vcfa::Settings>, String> {
        vcfa::Settings::load(self.vcfa.as_ref(), given, self.uses_variables, home)
    }

    pub(crate) fn open_apis(&self, home: &Home) -> Result<Vec<Api>, String> {
        let plain = self.apis.iter().map(|(name, api)| {
            api.open(name, home).map_err(|error| format!("config.toml: [apis.{}]: {error}", quote(name)))
        });
        let apis: Vec<Api> = self
            .vcfa(&[], home)?
            .map(|settings| settings.open(home))
            .into_iter()
            .chain(plain)
            .collect::<Result<_, _>>()?;
        match apis.iter().find(|api| self.chargers.keys().any(|charger| same_name(charger.as_str(), &api.name))) {
            Some(api) => Err(format!("a charger and an API are both called {}; give each its own name", api.name)),
            None => Ok(apis),
        }
    }

    pub fn tariffs(&self) -> Result<Vec<Tariff>, String> {
        if self.tariffs.is_empty() {
            return Ok(Vec::new());
        }
        Tariff::all(&self.tariffs, self.zone()).map_err(|why| format!("config.toml: {why}"))
    }

    pub fn zone(&self) -> Zone {
        self.timezone.unwrap_or_else(Zone::of_this_machine)
    }
}

/// An environment variable. Client settings often hold empty ones, which count as unset.
pub fn variable(name: &str) -> Result<Option<String>, String> {
    match std::env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.trim().is_empty())),
        Err(std::env::VarError::NotPresent) => Ok(None),
        Err(std::env::VarError::NotUnicode(_)) => Err(format!("{name} is not UTF-8 text")),
    }
}

/// A misspelt switch is an error: taking it for "off" could leave writes on.
pub fn switch(name: &str) -> Result<bool, String> {
    variable(name)?.map_or(Ok(false), |text| parse_switch(&text).map_err(|why| format!("{name} {why}")))
}

pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("is {}; write true or false", quote(text))),
    }
}

/// `garage=host[:port],drive=host`.
pub fn parse_chargers(list: &str) -> Result<BTreeMap<Name, Address>, String> {
    let entries = list.split([',', ';', '\n']).filter(|entry| !entry.trim().is_empty());
    let chargers = entries.enumerate().map(|(index, entry)| {
        let (name, address) = entry
            .split_once('=')
            .ok_or_else(|| format!("entry {} has no name; write garage=host[:port]", index + 1))?;
        let name: Name = name.parse()?;
        let address = address.parse().map_err(|error| format!("{name}: {error}"))?;
        Ok((name, address))
    });
    let chargers = chargers.collect::<Result<Vec<_>, String>>()?;
    check_distinct(&chargers)?;
    Ok(chargers.into_iter().collect())
}

fn check_distinct(chargers: &[(Name, Address)]) -> Result<(), String> {
    if chargers.len() > MAX_CHARGERS {
        return Err(format!("there are more than {MAX_CHARGERS} chargers"));
    }
    for (index, (name, address)) in chargers.iter().enumerate() {
        for (earlier, earlier_address) in chargers.iter().take(index) {
            if same_name(&name.0, &earlier.0) {
                return Err(format!("two chargers are called {name}; give each its own name"));
            }
            if address == earlier_address {
                return Err(format!("{earlier} and {name} have the same address; list each charger once"));
            }
        }
    }
    Ok(())
}

/// A name that the owner gives to a target or a person. It is safe in any message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        let fits = |c: char| c.is_alphanumeric() || " _-.'".contains(c) || ('\u{300}'..='\u{36f}').contains(&c);
        if name.starts_with(char::is_alphanumeric) && name.chars().count() <= 40 && name.chars().all(fits) {
            Ok(Self(name.into()))
        } else {
            Err("a name is 1 to 40 letters, digits, spaces, dots, hyphens or underscores".into())
        }
    }
}

crate::base::calendar::serde_as_text!(Name);

/// A charger's `host:port`. It has no `Display`, so that it cannot slip into a message.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    pub fn expose_host(&self) -> &str {
        &self.host
    }

    pub fn expose(&self) -> String {
        if self.port == 80 { self.host.clone() } else { format!("{}:{}", self.host, self.port) }
    }
}

impl std::fmt::Debug for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(crate::base::redact::MARK)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        if text.starts_with("https://") {
            return Err("a charger speaks plain HTTP; leave out https://".into());
        }
        let bare = text.trim_start_matches("http://").trim_end_matches('/');
        let uri = format!("http://{bare}").parse::<Uri>().ok();
        let address = uri.and_then(|uri| {
            let host = uri.host().filter(|host| !host.is_empty())?;
            let port = match bare.strip_prefix(host)? {
                "" => 80,
                rest => rest.strip_prefix(':')?.parse::<std::num::NonZeroU16>().ok()?.get(),
            };
            Some(Self { host: host.into(), port })
        });
        address.ok_or_else(|| "the address must be a host or host:port (1 to 65535), with no user name or path".into())
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
