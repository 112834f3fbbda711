//! Where a policy comes from, and reading it again when it changes.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        home::Home,
        text::{list, suggestion},
        toml_file,
    },
    policy::{Policy, Vocabulary},
};

pub const READ_ONLY: &str = include_str!("../../policy/read-only.toml");
pub const HOUSEHOLD: &str = include_str!("../../policy/household.toml");
const PRESETS: [(&str, &str); 4] = [
    ("read-only", READ_ONLY),
    ("household", HOUSEHOLD),
    ("ask-always", include_str!("../../policy/ask-always.toml")),
    ("vcfa-operator", include_str!("../../policy/vcfa-operator.toml")),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Preset(String),
    File(PathBuf),
    /// The home folder's `policy.toml`. While there is none, the mode is read-only.
    Default(PathBuf),
}

impl Source {
    /// A preset's name wins over a file of that name, which `./household` still reaches.
    pub fn named(name: Option<&str>, home: &Home) -> Result<Self, String> {
        match name {
            None => Ok(Self::Default(home.policy())),
            Some(name) if PRESETS.iter().any(|(preset, _)| *preset == name.trim().to_lowercase()) => {
                Ok(Self::Preset(name.trim().to_lowercase()))
            }
            Some(path) => std::path::absolute(path).map(Self::File).map_err(|error| format!("{path}: {error}")),
        }
    }

    pub fn read(&self) -> Result<String, String> {
        let presets = || PRESETS.iter().map(|(name, _)| *name);
        let read = |path: &Path| toml_file::read(path).map_err(|error| format!("{self} {error}"));
        match self {
            Self::Preset(name) => {
                let text = PRESETS.iter().find(|(preset, _)| preset == name).map(|(_, text)| (*text).to_owned());
                text.ok_or_else(|| format!("there is no preset called {name}"))
            }
            Self::Default(path) => Ok(read(path)?.unwrap_or_else(|| READ_ONLY.into())),
            Self::File(path) => read(path)?.ok_or_else(|| {
                let hint = suggestion(&path.file_name().unwrap_or_default().to_string_lossy(), presets());
                format!("the policy {self} does not exist, and is not a preset ({}){hint}", list(presets()))
            }),
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Default(path) if !path.exists())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset(name) => write!(f, "the preset {name}"),
            Self::File(path) | Self::Default(path) => path.display().fmt(f),
        }
    }
}

/// A policy as it stands at the start of one call.
#[derive(Clone)]
pub struct InForce {
    pub source: Source,
    /// The last version that loaded. While the file is broken it still says what may be read.
    pub policy: Arc<Policy>,
    pub broken: Option<String>,
}

pub struct PolicyFile {
    source: Source,
    last_good: Mutex<Arc<Policy>>,
}

impl PolicyFile {
    pub fn open(source: Source, vocabulary: &dyn Vocabulary) -> Result<Self, String> {
        let text = source.read()?;
        let policy = Policy::load(&text, vocabulary).map_err(|findings| {
            findings.iter().map(|finding| finding.with_source_line(&source, &text)).collect::<Vec<_>>().join("\n")
        })?;
        Ok(Self { source, last_good: Mutex::new(Arc::new(policy)) })
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Compares the text itself: a file's time stamp can miss a quick edit.
    pub fn in_force(&self, vocabulary: &dyn Vocabulary) -> InForce {
        let mut last_good = self.last_good.lock();
        let reloaded = self.source.read().and_then(|text| {
            if text != last_good.text() {
                let first = |findings: Vec<toml_file::Finding>| {
                    list(findings.first().map(|finding| finding.locate(&self.source, &text)))
                };
                *last_good = Arc::new(Policy::load(&text, vocabulary).map_err(first)?);
            }
            Ok(())
        });
        InForce { source: self.source.clone(), policy: last_good.clone(), broken: reloaded.err() }
    }
}
