//! `[apis.NAME]`: any API that has an OpenAPI document and takes a fixed token.

use std::{path::PathBuf, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::{
    Advice, Api, ApiParts, Credentials, Dialect, Layout, MAX_REPLY_BYTES, Review,
    openapi::{self, Catalogue, CatalogueEntry, Conventions, Document, Endpoint},
};
use crate::{
    base::{
        calendar::Deadline,
        environment::variable,
        error::{SettingsError, TargetError},
        home::Home,
        route::{is_parameter, segments},
        secret::fingerprint,
    },
    model::{Args, members},
    wire::http::{HttpClient, Limits, Origin, Trust},
};

const CA_FILE: &str = "`ca_file`";
/// Kept short, because the download happens at start-up and every other target waits for it.
const TIME_TO_DOWNLOAD: Duration = Duration::from_secs(15);

/// Words of a path under which a write is likely to grant access or run code.
const SENSITIVE: [&str; 19] = [
    "admin",
    "token",
    "tokens",
    "keys",
    "hooks",
    "webhooks",
    "roles",
    "permissions",
    "collaborators",
    "members",
    "teams",
    "oauth2",
    "secrets",
    "dispatches",
    "runners",
    "reviews",
    "transfer",
    "protections",
    "policies",
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainConfig {
    url: String,
    /// A file, or an address on the API's own origin.
    document: String,
    token_file: Option<PathBuf>,
    token_env: Option<String>,
    /// A header that takes the bare token, in place of `Authorization: Bearer`.
    token_header: Option<String>,
    ca_file: Option<PathBuf>,
    tools: Option<String>,
}

pub struct Plain;

impl Dialect for Plain {
    fn advice(&self) -> Advice {
        Advice {
            get_documents: "`interlock doctor` after correcting `document`",
            filter_settings: "config.toml",
            check_login: "check `url` and the token in config.toml",
            certificate_setting: CA_FILE,
        }
    }

    fn review(&self, entry: &CatalogueEntry) -> Review {
        let item = ["/delete", "/destroy"]
            .iter()
            .find_map(|action| entry.path.strip_suffix(action));
        let names_a_power = |segment: &str| {
            let words = [openapi::snake_case(segment), segment.to_lowercase()].join("_");
            !is_parameter(segment) && words.split('_').any(|word| SENSITIVE.contains(&word))
        };
        match item {
            _ if segments(&entry.path).any(names_a_power) => Review::Sensitive,
            Some(item) => Review::Destroys(item.trim_end_matches("/operations").into()),
            None => Review::Write,
        }
    }
}

struct NamedService<'a>(&'a str);

impl Conventions for NamedService<'_> {
    fn service(&self, _: &Endpoint) -> String {
        self.0.into()
    }
}

struct FixedToken {
    file: Option<PathBuf>,
    variable: Option<String>,
    header: Option<String>,
}

impl Credentials for FixedToken {
    /// The token is read at each call, so that a replaced file takes effect without a restart.
    fn get(&self, _: Deadline) -> Result<Option<SecretString>, TargetError> {
        let token = match (&self.file, &self.variable) {
            (Some(file), _) => std::fs::read_to_string(file)
                .map_err(|error| format!("`token_file` cannot be read: {error}"))?,
            (_, Some(name)) => {
                variable(name)?.ok_or("the variable that `token_env` names is not set")?
            }
            _ => return Ok(None),
        };
        Ok(Some(
            token
                .trim_start_matches('\u{feff}')
                .trim()
                .trim_start_matches("Bearer ")
                .into(),
        ))
    }

    fn header(&self, token: &SecretString) -> (String, String) {
        let token = token.expose_secret();
        self.header.clone().map_or_else(
            || ("Authorization".into(), format!("Bearer {token}")),
            |name| (name, token.into()),
        )
    }

    fn status(&self) -> Args {
        members(
            json!({"authMode": if self.file.is_some() || self.variable.is_some() { "token" } else { "none" }}),
        )
    }
}

impl Layout {
    pub fn named(name: Option<&str>) -> Result<Self, &'static str> {
        match name.map(|name| name.trim().to_lowercase()).as_deref() {
            None | Some("auto") => Ok(Self::Automatic),
            Some("each") => Ok(Self::Each),
            Some("compact") => Ok(Self::Compact),
            Some(_) => Err("must be `each`, `compact` or `auto`"),
        }
    }
}

impl PlainConfig {
    /// Checks an API's name. It is the prefix of the API's tool names, so it must not be one of
    /// `taken`.
    pub fn check_name(name: &str, taken: &[&str]) -> Result<(), SettingsError> {
        let is_word = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.len() <= 20
            && name
                .bytes()
                .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
        if !is_word || taken.contains(&name) {
            return Err("its name begins each tool's, so it must be 1 to 20 lower-case letters and digits, and not a word that Interlock's own tools begin with".into());
        }
        Ok(())
    }

    /// Opens the API, and compiles its document if that is new or its file has changed.
    pub fn open(&self, name: &str, home: &Home) -> Result<Api, SettingsError> {
        if self.token_file.is_some() && self.token_env.is_some() {
            return Err("give `token_file` or `token_env`, not both".into());
        }
        let (origin, prefix) =
            Origin::parse(&self.url).map_err(|error| format!("`url` {error}"))?;
        let trust = self
            .ca_file
            .as_ref()
            .map_or(Ok(Trust::PublicRoots), |file| {
                Trust::file(&home.folder().join(file)).map_err(|error| format!("`ca_file` {error}"))
            })?;
        let client = HttpClient::trusting(
            origin.to_string(),
            Limits {
                reply_bytes: MAX_REPLY_BYTES,
                per_request: Duration::from_secs(30),
                ends_with_its_json: false,
            },
            trust,
        );
        let credentials = FixedToken {
            file: self
                .token_file
                .as_ref()
                .map(|file| home.folder().join(file)),
            variable: self.token_env.clone(),
            header: self.token_header.clone(),
        };
        let identity = format!("{origin}{prefix}");
        let file = home.folder().join(&self.document);
        let stamp = format!(
            "{} {:?}",
            self.document,
            file.metadata()
                .ok()
                .map(|about| (about.len(), about.modified().ok()))
        );
        let stamp = fingerprint(&format!("{identity} {stamp}"));
        let path = home.catalogue(&format!("api-{name}"));
        let catalogue = match Catalogue::open(&path)
            .ok()
            .flatten()
            .filter(|catalogue| catalogue.stamp == stamp)
        {
            Some(catalogue) => catalogue,
            None => {
                let document = self
                    .read_document(&file, &origin, &client, &credentials)
                    .map_err(|error| format!("`document`: {error}"))?;
                let compiled =
                    openapi::compile(&document, |base, server| match (prefix.as_str(), base) {
                        ("", "") => server.into(),
                        _ if prefix.ends_with(base.trim_end_matches('/')) => prefix.clone(),
                        _ => format!("{prefix}{base}"),
                    });
                compiled.skipped.iter().for_each(|why| {
                    crate::base::text::warn(&format!("apis.{name}: skipped {why}"))
                });
                if compiled.endpoints.is_empty() {
                    return Err("`document`: it describes no operation".into());
                }
                let catalogue =
                    Catalogue::build("plain", &stamp, None, vec![compiled], &NamedService(name))
                        .map_err(|error| error.to_string())?;
                // A failed save is ignored. In a home that cannot be written, the document is
                // compiled at each start.
                drop(catalogue.save(&path));
                catalogue
            }
        };
        let layout =
            Layout::named(self.tools.as_deref()).map_err(|error| format!("`tools` {error}"))?;
        let parts = ApiParts {
            name: name.into(),
            identity,
            catalogue: Some(catalogue),
            catalogue_path: path,
            dialect: Box::new(Plain),
            credentials: Box::new(credentials),
            client,
            layout,
            max_response_chars: 100_000,
        };
        Ok(Api::new(parts, |_| true))
    }

    fn read_document(
        &self,
        file: &std::path::Path,
        origin: &Origin,
        client: &HttpClient,
        credentials: &FixedToken,
    ) -> Result<Document, SettingsError> {
        let is_address = self.document.contains("://");
        if file.exists() || !(is_address || self.document.starts_with('/')) {
            return Ok(Document::from_file(file).map_err(|error| error.to_string())?);
        }
        let path = origin
            .path_of(&self.document)
            .ok_or("it is on another origin than `url`; download it, and name the file")?;
        let deadline = Deadline::after(TIME_TO_DOWNLOAD);
        let headers: Vec<_> = credentials
            .get(deadline)
            .map_err(|error| error.to_string())?
            .iter()
            .map(|token| credentials.header(token))
            .collect();
        let response = client.get(&path, &headers, deadline).map_err(|error| {
            format!(
                "it is no file here, and cannot be downloaded: {}",
                error.with_advice(CA_FILE)
            )
        })?;
        if !response.status.is_success() {
            return Err(format!(
                "it is no file here, and the API answers HTTP {} for it",
                response.status
            )
            .into());
        }
        Ok(Document::from_bytes(&response.body).map_err(|error| error.to_string())?)
    }
}
