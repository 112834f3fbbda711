//! Where a policy comes from.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// A policy that is built into the binary.
#[derive(Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    pub text: &'static str,
}

pub const READ_ONLY: Preset = Preset {
    name: "read-only",
    text: include_str!("../../policy/read-only.toml"),
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Preset(String),
    File(PathBuf),
    /// The home folder's `policy.toml`. While there is none, the mode is read-only.
    Default(PathBuf),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset(name) => write!(f, "the preset {name}"),
            Self::File(path) | Self::Default(path) => path.display().fmt(f),
        }
    }
}
