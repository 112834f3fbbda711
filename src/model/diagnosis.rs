//! What `doctor` finds.

use std::fmt::Display;

#[derive(Clone, Debug)]
pub enum Diagnosis {
    Ok(String),
    /// Something that could not be checked, or that is good to know.
    Note(String),
    Warning {
        finding: String,
        fix: String,
    },
    Problem {
        finding: String,
        fix: String,
    },
}

impl Diagnosis {
    pub fn warning(finding: impl Display, fix: impl Display) -> Self {
        Self::Warning {
            finding: finding.to_string(),
            fix: fix.to_string(),
        }
    }

    pub fn problem(finding: impl Display, fix: impl Display) -> Self {
        Self::Problem {
            finding: finding.to_string(),
            fix: fix.to_string(),
        }
    }
}
