//! The `VCFA_*` variables, and the `[vcfa]` table that holds those that are no secret.

use std::{collections::BTreeMap, path::PathBuf, str::FromStr, time::Duration};

use regex_lite::{Regex, RegexBuilder};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::{services::SERVICES, token_file::TokenFile};
use crate::{
    base::{
        environment::{parse_switch, variable},
        error::{InputError, SettingsError},
        home::Home,
        route::encode,
        text::{list, quote, suggestion, text_of},
    },
    model::display_as_serialized,
    targets::api::{Layout, MAX_REPLY_BYTES, openapi::CatalogueEntry},
    wire::http::{HttpClient, Limits, Origin, Trust},
};

pub const CA_FILE: &str = "VCFA_CA_FILE";

const IN_FILE: [&str; 18] = [
    "host",
    "org",
    "org_type",
    "auth_mode",
    "client_id",
    "token_file",
    "username",
    "domain",
    "ca_file",
    "insecure",
    "read_only",
    "services",
    "exclude_services",
    "tool_filter",
    "tools",
    "cloudapi_version",
    "max_response_chars",
    "timeout_ms",
];

/// Each key is a variable's name in lower case, without `VCFA_`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct VcfaConfig(BTreeMap<String, serde_json::Value>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OrgType {
    VmApps,
    AllApps,
}

display_as_serialized!(OrgType);

impl FromStr for OrgType {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        match text
            .trim()
            .to_lowercase()
            .replace(['-', '_', ' '], "")
            .as_str()
        {
            "vm" | "vmapps" => Ok(Self::VmApps),
            "all" | "allapps" => Ok(Self::AllApps),
            _ => Err(format!("is {}; write vm-apps or all-apps", quote(text)).into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AuthMode {
    Auto,
    ApiToken,
    Token,
    VcfaCloudapi,
    Vcfa,
}

display_as_serialized!(AuthMode);

#[derive(Clone, Debug)]
pub struct Settings {
    pub origin: Origin,
    /// `None` if no organisation was given, which means the provider organisation, `System`.
    pub org: Option<String>,
    pub org_type: Option<OrgType>,
    pub auth_mode: AuthMode,
    pub api_token: Option<SecretString>,
    pub client_id: Option<String>,
    pub token_file: PathBuf,
    pub fixed_token: Option<SecretString>,
    pub username: Option<String>,
    pub password: Option<SecretString>,
    pub domain: Option<String>,
    pub trust: Trust,
    pub ca_file: Option<PathBuf>,
    pub cloudapi_version: String,
    pub max_response_chars: usize,
    pub timeout: Duration,
    pub layout: Layout,
    pub filters: OperationFilters,
}

#[derive(Clone, Debug)]
pub struct OperationFilters {
    pub only_gets: bool,
    services: Vec<String>,
    excluded: Vec<String>,
    names: Option<Regex>,
}

impl OperationFilters {
    pub fn keep(&self, entry: &CatalogueEntry) -> bool {
        (self.services.is_empty() || self.services.contains(&entry.service))
            && !self.excluded.contains(&entry.service)
            && self
                .names
                .as_ref()
                .is_none_or(|names| names.is_match(&entry.name))
            && (!self.only_gets || entry.method == "GET")
    }

    /// Checks that each service in the filters exists, because a misspelt exclusion would silently
    /// exclude nothing.
    pub fn check<'a>(
        &self,
        entries: impl Iterator<Item = &'a CatalogueEntry> + Clone,
    ) -> Result<(), SettingsError> {
        let known = || {
            SERVICES
                .iter()
                .map(|service| service.key)
                .chain(entries.clone().map(|entry| entry.service.as_str()))
        };
        for (variable, names) in [
            ("VCFA_SERVICES", &self.services),
            ("VCFA_EXCLUDE_SERVICES", &self.excluded),
        ] {
            if let Some(name) = names
                .iter()
                .find(|name| !known().any(|known| known == *name))
            {
                let all = list(SERVICES.iter().map(|service| service.key));
                return Err(format!(
                    "{variable} has {}, which is none of {all}{}",
                    quote(name),
                    suggestion(name, known())
                )
                .into());
            }
        }
        Ok(())
    }
}

/// Where settings are looked up: what the command line gives, then the variables, then the file.
struct Lookup<'a> {
    given: &'a [(&'a str, Option<String>)],
    file: Option<&'a VcfaConfig>,
    uses_variables: bool,
}

impl Lookup<'_> {
    fn text(&self, keys: &[&str]) -> Result<Option<String>, SettingsError> {
        let given = self
            .given
            .iter()
            .find(|(key, _)| keys.contains(key))
            .and_then(|(_, value)| value.clone());
        let variables = if self.uses_variables { keys } else { &[] }
            .iter()
            .map(|key| variable(&format!("VCFA_{}", key.to_uppercase())));
        let variable = variables.filter_map(Result::transpose).next().transpose()?;
        let in_file = self
            .file
            .and_then(|file| keys.iter().find_map(|key| file.0.get(*key)))
            .map(|value| match value.as_array() {
                Some(items) => list(items.iter().map(text_of)),
                None => text_of(value),
            });
        Ok(given.or(variable).or(in_file))
    }

    fn parsed<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, InputError>,
    ) -> Result<Option<T>, SettingsError> {
        self.text(&[key])?
            .map(|text| {
                parse(text.trim())
                    .map_err(|why| format!("VCFA_{} {why}", key.to_uppercase()).into())
            })
            .transpose()
    }

    fn switch(&self, key: &str) -> Result<bool, SettingsError> {
        Ok(self.parsed(key, parse_switch)?.unwrap_or(false))
    }

    fn number(&self, key: &str, least: u32) -> Result<Option<u32>, SettingsError> {
        self.parsed(key, |text| {
            text.parse()
                .ok()
                .filter(|number| *number >= least)
                .ok_or_else(|| format!("must be a whole number, {least} or more").into())
        })
    }

    fn names(&self, key: &str) -> Result<Vec<String>, SettingsError> {
        let text = self.text(&[key])?.unwrap_or_default().to_lowercase();
        Ok(text
            .split([',', ';', ' '])
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect())
    }
}

impl Settings {
    /// Loads the settings; `None` if no host is named. If the environment or the command line names
    /// a host, the file's whole table is ignored.
    pub fn load(
        file: Option<&VcfaConfig>,
        given: &[(&str, Option<String>)],
        uses_variables: bool,
        home: &Home,
    ) -> Result<Option<Self>, SettingsError> {
        if let Some(key) = file
            .iter()
            .flat_map(|file| file.0.keys())
            .find(|key| !IN_FILE.contains(&key.as_str()))
        {
            return Err(format!(
                "config.toml: [vcfa] cannot hold {}; secrets come only from variables{}",
                quote(key),
                suggestion(key, IN_FILE)
            )
            .into());
        }
        let outside = Lookup {
            given,
            file: None,
            uses_variables,
        };
        let lookup = if outside.text(&["host", "url"])?.is_some() {
            outside
        } else {
            Lookup { file, ..outside }
        };
        let Some(host) = lookup.text(&["host", "url"])? else {
            return if file.is_some() {
                Err("config.toml: [vcfa] needs `host`".into())
            } else {
                Ok(None)
            };
        };
        let secret = |keys: &[&str]| {
            lookup
                .text(keys)
                .map(|text| text.map(|text| SecretString::from(text.trim())))
        };
        let trust = match (
            lookup.parsed("ca_file", |path| Trust::file(&home.folder().join(path)))?,
            lookup.switch("insecure")?,
        ) {
            (Some(_), true) => {
                return Err(
                    "VCFA_CA_FILE and VCFA_INSECURE are both set; with the file, the second is not needed".into()
                );
            }
            (trust, is_insecure) => trust.unwrap_or(if is_insecure {
                Trust::Anyone
            } else {
                Trust::PublicRoots
            }),
        };
        let auth_mode = |text: &str| {
            let known = "must be auto, api-token, token, vcfa-cloudapi or vcfa";
            AuthMode::deserialize(serde_json::Value::from(text.to_lowercase()))
                .map_err(|_| known.into())
        };
        let filter = |text: &str| {
            RegexBuilder::new(text)
                .case_insensitive(true)
                .build()
                .map_err(|error| format!("is not a regular expression: {error}").into())
        };
        let version = |text: &str| {
            text.bytes()
                .all(|b| b.is_ascii_alphanumeric() || b".-".contains(&b))
                .then(|| text.to_owned())
                .ok_or_else(|| "must be like 9.1.0".into())
        };
        Ok(Some(Self {
            origin: Origin::parse(&host)
                .map_err(|why| format!("VCFA_HOST {why}"))?
                .0,
            org: lookup
                .text(&["org", "tenant"])?
                .map(|org| org.trim().into()),
            org_type: lookup.parsed("org_type", str::parse)?,
            auth_mode: lookup
                .parsed("auth_mode", auth_mode)?
                .unwrap_or(AuthMode::Auto),
            api_token: secret(&["api_token", "refresh_token"])?,
            client_id: lookup.text(&["client_id"])?.map(|id| id.trim().into()),
            token_file: home.folder().join(
                lookup
                    .text(&["token_file"])?
                    .as_deref()
                    .map_or("tokens.json".into(), |path| {
                        crate::base::home::expanded(path.as_ref())
                    }),
            ),
            fixed_token: secret(&["token", "bearer_token"])?,
            username: lookup.text(&["username"])?.map(|name| name.trim().into()),
            password: lookup.text(&["password"])?.map(SecretString::from),
            domain: lookup.text(&["domain"])?,
            trust,
            ca_file: lookup.parsed("ca_file", |path| Ok(home.folder().join(path)))?,
            cloudapi_version: lookup
                .parsed("cloudapi_version", version)?
                .unwrap_or_else(|| "9.1.0".into()),
            max_response_chars: lookup
                .number("max_response_chars", 1000)?
                .unwrap_or(100_000) as usize,
            timeout: Duration::from_millis(
                lookup.number("timeout_ms", 1)?.unwrap_or(120_000).into(),
            ),
            layout: lookup
                .parsed("tools", |text| Ok(Layout::named(Some(text))?))?
                .unwrap_or(Layout::Automatic),
            filters: OperationFilters {
                only_gets: lookup.switch("read_only")?,
                services: lookup.names("services")?,
                excluded: lookup.names("exclude_services")?,
                names: lookup.parsed("tool_filter", filter)?,
            },
        }))
    }

    pub fn org_name(&self) -> &str {
        self.org.as_deref().unwrap_or("System")
    }

    pub fn is_provider(&self) -> bool {
        self.org_name().eq_ignore_ascii_case("system")
    }

    /// The key of this host and organisation in the token file and the catalogue.
    pub fn key(&self) -> String {
        format!("{}|{}", self.origin, self.org_name()).to_lowercase()
    }

    /// `/oauth/…/{action}`, plain and under `/tm`.
    pub fn oauth_paths(&self, action: &str) -> [String; 2] {
        let realm = if self.is_provider() {
            "provider".into()
        } else {
            format!("tenant/{}", encode(self.org_name()))
        };
        ["", "/tm"].map(|prefix| format!("{prefix}/oauth/{realm}/{action}"))
    }

    /// The organisation's type, and where it came from: the settings, the token file or the
    /// default.
    pub fn org_type(&self) -> (OrgType, &'static str) {
        let stored = || {
            TokenFile::at(&self.token_file)
                .entry(&self.key())
                .ok()??
                .org_type
        };
        let configured = self.org_type.map(|org_type| (org_type, "settings"));
        configured
            .or_else(|| Some((stored()?, "token file")))
            .unwrap_or((OrgType::VmApps, "default"))
    }

    /// An HTTP client for the appliance. `exempt` lists the routes that it may send without a
    /// permit, besides GETs.
    #[expect(
        clippy::disallowed_methods,
        reason = "the lists are READ_ONLY_POSTS, LOGIN_ROUTES and SETUP_ROUTES"
    )]
    pub(super) fn client(&self, exempt: &'static [&'static str]) -> HttpClient {
        HttpClient::trusting(
            self.origin.to_string(),
            Limits {
                reply_bytes: MAX_REPLY_BYTES,
                per_request: self.timeout,
                ends_with_its_json: false,
            },
            self.trust.clone(),
        )
        .exempting(exempt)
    }
}
