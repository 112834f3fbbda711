//! VCF Automation 9: its settings, logins, and what its documents do not say.

mod auth_call;
mod commands;
mod hazards;
mod login;
mod services;
mod session;
mod settings;
mod setup;
mod setup_command;
mod sync;
mod token_file;
mod trackers;

pub use commands::{Site, VcfaCommand, list_services, list_tools};
pub use hazards::Vcfa;
pub use services::Services;
pub use settings::{OrgType, Settings, VcfaConfig};
pub use setup_command::SetupArgs;

use super::{
    Api, ApiParts,
    openapi::{Catalogue, Compiled, Import},
};
use crate::{
    base::{error::SettingsError, home::Home, secret::fingerprint},
    policy::Preset,
};
use hazards::READ_ONLY_POSTS;

pub const NAME: &str = "vcfa";
pub const OPERATOR: Preset = Preset {
    name: "vcfa-operator",
    text: include_str!("../../../../policy/vcfa-operator.toml"),
};

/// Each operation's name begins with that of its service.
pub fn tool_prefixes() -> Vec<String> {
    services::SERVICES
        .iter()
        .map(|service| format!("{}_", service.key))
        .collect()
}

impl Settings {
    fn catalogue_path(&self, home: &Home) -> std::path::PathBuf {
        home.catalogue(&format!("{NAME}-{}", fingerprint(&self.key())))
    }

    /// Opens the API with its catalogue. It contacts nothing, because the login happens at the
    /// first call.
    pub fn open(self, home: &Home) -> Result<Api, SettingsError> {
        let catalogue = Catalogue::open(&self.catalogue_path(home))
            .map_err(|error| format!("{NAME}: {error}"))?;
        self.open_with(catalogue, home)
    }

    /// Opens the API with no operations, so that a login works even if the catalogue is missing or
    /// damaged.
    pub fn open_bare(self, home: &Home) -> Result<Api, SettingsError> {
        self.open_with(None, home)
    }

    fn open_with(self, catalogue: Option<Catalogue>, home: &Home) -> Result<Api, SettingsError> {
        let (client, filters) = (self.client(&READ_ONLY_POSTS), self.filters.clone());
        filters.check(catalogue.iter().flat_map(|catalogue| &catalogue.entries))?;
        let parts = ApiParts {
            name: NAME.into(),
            identity: self.key(),
            catalogue,
            catalogue_path: self.catalogue_path(home),
            dialect: Box::new(Vcfa {
                cloudapi_version: self.cloudapi_version.clone(),
            }),
            layout: self.layout,
            max_response_chars: self.max_response_chars,
            credentials: Box::new(session::Login::new(self, home.clone())),
            client,
        };
        Ok(Api::new(parts, |entry| filters.keep(entry)))
    }

    /// Adds documents to this host and organisation's catalogue.
    pub fn import(
        &self,
        home: &Home,
        documents: Vec<Compiled>,
    ) -> Result<(Catalogue, Import), SettingsError> {
        let path = self.catalogue_path(home);
        let lock = home
            .lock("catalogues", crate::base::calendar::Deadline::for_call())
            .map_err(|error| format!("the home folder cannot be written: {error}"))?;
        let _lock = lock.ok_or("another import is under way")?;
        let import = || {
            let old = Catalogue::open(&path)?;
            let new = Catalogue::build(NAME, "", old.as_ref(), documents, &Services)?;
            new.save(&path)
                .map(|()| (new.changes_since(old.as_ref()), new))
        };
        Ok(import()
            .map(|(changes, catalogue)| (catalogue, changes))
            .map_err(|error| format!("{NAME}: {error}"))?)
    }
}
