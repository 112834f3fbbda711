//! `vcfa sync`, `import` and `take-over`, and the lists of tools and services.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{OrgType, Services, Settings, VcfaConfig, services::SERVICES, token_file::TokenFile};
use crate::{
    base::{
        error::SettingsError,
        home::Home,
        terminal::{CommandResult, Failure, say},
        text::{clean, counted, list},
    },
    targets::api::{
        Api,
        openapi::{Compiled, Document, NotADocument},
    },
};

const MAX_FOLDER_DEPTH: usize = 4;

#[derive(clap::Subcommand)]
pub enum VcfaCommand {
    /// Download the API documents from the appliance, and compile them
    Sync,
    /// Compile API documents that you have downloaded yourself
    Import {
        /// Swagger 2.0 or OpenAPI 3 files, JSON or YAML, or folders of them
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Move this organisation's refresh token out of vcf-automation-mcp's token file
    TakeOver {
        /// [default: ~/.vcf-automation-mcp/tokens.json]
        file: Option<PathBuf>,
    },
}

/// Where the settings are to be found.
pub struct Site<'a> {
    pub home: &'a Home,
    pub table: Option<&'a VcfaConfig>,
    pub uses_variables: bool,
}

impl Site<'_> {
    /// Loads the settings, with `given` from the command line taking precedence. `None` if no
    /// appliance is named anywhere.
    pub fn settings(
        &self,
        given: &[(&str, Option<String>)],
    ) -> Result<Option<Settings>, SettingsError> {
        Settings::load(self.table, given, self.uses_variables, self.home)
    }
}

pub fn their_token_file() -> PathBuf {
    crate::base::home::expanded("~/.vcf-automation-mcp/tokens.json".as_ref())
}

fn settings(site: &Site, org_type: Option<OrgType>) -> Result<Settings, Failure> {
    let settings = site.settings(&[("org_type", org_type.map(|org_type| org_type.to_string()))])?;
    settings.ok_or_else(|| {
        Failure::Settings(
            "no appliance is named. Set VCFA_HOST and VCFA_ORG, or run `interlock setup`".into(),
        )
    })
}

impl VcfaCommand {
    pub fn run(self, site: &Site, org_type: Option<OrgType>) -> CommandResult {
        let settings = settings(site, org_type)?;
        match self {
            Self::Sync => sync(site, &settings),
            Self::Import { paths } => import(site, &settings, &paths),
            Self::TakeOver { file } => {
                let theirs = file.unwrap_or_else(their_token_file);
                TokenFile::at(&settings.token_file)
                    .take_over(&TokenFile::at(&theirs), &settings.key())
                    .map_err(Failure::other)?;
                say(format!(
                    "Moved the token for {} out of {}. Stop the other program, if it is running.",
                    settings.key(),
                    theirs.display()
                ));
                Ok(())
            }
        }
    }
}

fn sync(site: &Site, settings: &Settings) -> CommandResult {
    let api = settings.clone().open_bare(site.home)?;
    let synced = super::sync::sync(settings, &api)
        .map_err(|why| Failure::Other(format!("nothing could be downloaded: {why}")))?;
    synced
        .login_failure
        .iter()
        .for_each(|why| say(format!("Going on without a login, because {why}")));
    let stored = store(site, settings, synced.documents);
    for (name, tried) in &synced.missing {
        say(format!(
            "Could not get {name}: {}",
            if tried.is_empty() {
                "no address is known, and the page links to none".into()
            } else {
                list(tried)
            }
        ));
    }
    if !synced.missing.is_empty() {
        say(format!(
            "To add them, open {} in a browser, download each document, and run `interlock vcfa import FILE…`.",
            synced.page
        ));
    }
    stored
}

fn import(site: &Site, settings: &Settings, paths: &[PathBuf]) -> CommandResult {
    let (mut documents, mut has_failed) = (Vec::new(), false);
    for given in paths {
        for path in files_in(given, 0)
            .map_err(|error| Failure::Settings(format!("{}: {error}", given.display())))?
        {
            match Document::from_file(&path) {
                Ok(document) => {
                    documents.push((path.display().to_string(), Services::compile(&document)))
                }
                // A folder can also hold the parts that documents refer to, which are skipped
                // without an error.
                Err(NotADocument::Other) if given.is_dir() => {}
                Err(error) => {
                    say(format!("Not imported: {}: {error}", path.display()));
                    has_failed = true;
                }
            }
        }
    }
    store(site, settings, documents).and(if has_failed {
        Err(Failure::Told)
    } else {
        Ok(())
    })
}

fn files_in(path: &Path, depth: usize) -> std::io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        let is_text = |ending: &std::ffi::OsStr| {
            ["json", "yaml", "yml"]
                .iter()
                .any(|known| ending.eq_ignore_ascii_case(known))
        };
        return Ok((depth == 0 || path.extension().is_some_and(is_text))
            .then(|| path.to_owned())
            .into_iter()
            .collect());
    }
    let mut entries: Vec<PathBuf> = path
        .read_dir()?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<Result<_, _>>()?;
    entries.retain(|entry| {
        depth < MAX_FOLDER_DEPTH
            && !entry
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    entries.sort();
    Ok(entries
        .iter()
        .map(|entry| files_in(entry, depth + 1))
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}

fn store(site: &Site, settings: &Settings, documents: Vec<(String, Compiled)>) -> CommandResult {
    for (source, document) in &documents {
        say(format!(
            "{}: {} ({})",
            clean(source, 200),
            counted(document.endpoints.len(), "operation"),
            document.title
        ));
        document
            .skipped
            .iter()
            .for_each(|why| say(format!("  skipped {why}")));
    }
    let documents: Vec<Compiled> = documents
        .into_iter()
        .map(|(_, document)| document)
        .filter(|document| !document.endpoints.is_empty())
        .collect();
    if documents.is_empty() {
        return Err(Failure::Other(
            "no API document with an operation was found, so the catalogue is as it was".into(),
        ));
    }
    let (catalogue, changes) = settings
        .import(site.home, documents)
        .map_err(Failure::other)?;
    if changes.added.len() < catalogue.entries.len() {
        changes
            .added
            .iter()
            .for_each(|name| say(format!("added    {name}")));
    }
    changes
        .removed
        .iter()
        .for_each(|name| say(format!("removed  {name}")));
    changes
        .renamed
        .iter()
        .for_each(|(was, now)| say(format!("renamed  {was} -> {now}")));
    let (added, removed, renamed) = (
        changes.added.len(),
        changes.removed.len(),
        changes.renamed.len(),
    );
    say(format!(
        "The catalogue has {}: {added} added, {removed} removed, {renamed} renamed.",
        counted(catalogue.entries.len(), "operation")
    ));
    say(
        "Running servers take it up at their next start. `interlock policy check` shows any rule that no longer fits.",
    );
    Ok(())
}

/// Prints the operations that the filters keep, whatever the policy says of them.
pub fn list_tools(apis: &[Api], org_type: Option<OrgType>) -> CommandResult {
    let lacks = |service: &str| {
        org_type == Some(OrgType::AllApps)
            && SERVICES
                .iter()
                .any(|known| known.key == service && !known.in_all_apps)
    };
    let kept = apis
        .iter()
        .flat_map(|api| api.all())
        .filter(|found| found.is_kept && !lacks(&found.entry.service));
    let lines: Vec<String> = kept
        .map(|found| {
            format!(
                "{}\t{}\t{}",
                found.entry.name, found.entry.method, found.entry.path
            )
        })
        .collect();
    if lines.is_empty() {
        return Err(Failure::Other("there are no operations. Set VCFA_HOST and VCFA_ORG, and run `interlock vcfa sync` or `import`; or widen the filters".into()));
    }
    say(lines.join("\n"));
    Ok(())
}

pub fn list_services(site: &Site, apis: &[Api], org_type: Option<OrgType>) -> CommandResult {
    let configured = site.settings(&[])?.map(|settings| settings.org_type().0);
    let is_all_apps = org_type.or(configured) == Some(OrgType::AllApps);
    let mut counts: BTreeMap<&str, usize> = SERVICES
        .iter()
        .filter(|service| service.in_all_apps || !is_all_apps)
        .map(|service| (service.key, 0))
        .collect();
    apis.iter()
        .flat_map(|api| api.all())
        .for_each(|found| *counts.entry(&found.entry.service).or_default() += 1);
    counts
        .iter()
        .for_each(|(service, count)| say(format!("{service}\t{count}")));
    Ok(())
}
