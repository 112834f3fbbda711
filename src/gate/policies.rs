//! Reading a policy from its source, and again when it changes.

use std::{path::Path, sync::Arc};

use parking_lot::Mutex;

use crate::{
    base::{
        error::SettingsError,
        home::Home,
        text::{list, suggestion},
        toml_file,
    },
    policy::{Policy, Preset, READ_ONLY, Source, Vocabulary},
};

impl Source {
    /// Resolves a policy's name to its source. A preset wins over a file of the same name; a path
    /// such as `./household` selects the file.
    pub fn named(
        name: Option<&str>,
        home: &Home,
        presets: &[Preset],
    ) -> Result<Self, SettingsError> {
        let Some(name) = name else {
            return Ok(Self::Default(home.policy()));
        };
        match presets
            .iter()
            .find(|preset| preset.name.eq_ignore_ascii_case(name.trim()))
        {
            Some(preset) => Ok(Self::Preset(preset.name.into())),
            None => std::path::absolute(name)
                .map(Self::File)
                .map_err(|error| format!("{name}: {error}").into()),
        }
    }

    pub fn read(&self, presets: &[Preset]) -> Result<String, SettingsError> {
        let names = || presets.iter().map(|preset| preset.name);
        let read = |path: &Path| toml_file::read(path).map_err(|error| format!("{self} {error}"));
        Ok(match self {
            Self::Preset(name) => {
                let preset = presets.iter().find(|preset| preset.name == name);
                preset
                    .ok_or_else(|| format!("there is no preset called {name}"))?
                    .text
                    .into()
            }
            Self::Default(path) => read(path)?.unwrap_or_else(|| READ_ONLY.text.into()),
            Self::File(path) => read(path)?.ok_or_else(|| {
                let hint = suggestion(
                    &path.file_name().unwrap_or_default().to_string_lossy(),
                    names(),
                );
                format!(
                    "the policy {self} does not exist, and is not a preset ({}){hint}",
                    list(names())
                )
            })?,
        })
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Default(path) if !path.exists())
    }
}

/// A policy as it stands at the start of one call.
#[derive(Clone)]
pub struct InForce {
    pub source: Source,
    /// The last version that loaded. While the file is broken, this version still decides which
    /// reads are allowed.
    pub policy: Arc<Policy>,
    pub broken: Option<SettingsError>,
}

pub struct PolicyFile {
    source: Source,
    last_good: Mutex<Arc<Policy>>,
}

impl PolicyFile {
    pub fn open(source: Source, vocabulary: &dyn Vocabulary) -> Result<Self, SettingsError> {
        let text = source.read(vocabulary.presets())?;
        let policy = Policy::load(&text, vocabulary).map_err(|findings| {
            findings
                .iter()
                .map(|finding| finding.with_source_line(&source, &text))
                .collect::<Vec<_>>()
                .join("\n")
        })?;
        Ok(Self {
            source,
            last_good: Mutex::new(Arc::new(policy)),
        })
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Returns the policy, reloaded if it has changed. The text itself is compared, because a
    /// file's time stamp can miss a quick edit.
    pub fn in_force(&self, vocabulary: &dyn Vocabulary) -> InForce {
        let mut last_good = self.last_good.lock();
        let reloaded = self.source.read(vocabulary.presets()).and_then(|text| {
            if text != last_good.text() {
                let first = |findings: Vec<toml_file::Finding>| {
                    list(
                        findings
                            .first()
                            .map(|finding| finding.locate(&self.source, &text)),
                    )
                };
                *last_good = Arc::new(Policy::load(&text, vocabulary).map_err(first)?);
            }
            Ok(())
        });
        InForce {
            source: self.source.clone(),
            policy: last_good.clone(),
            broken: reloaded.err(),
        }
    }
}
