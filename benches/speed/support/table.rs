//! Figures and their targets, as Markdown.

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Memory,
    Bytes,
    Count,
}

impl Unit {
    pub fn show(self, figure: f64) -> String {
        match self {
            Self::Seconds if figure < 1.0 => format!("{} ms", rounded(figure * 1e3)),
            Self::Seconds => format!("{} s", rounded(figure)),
            Self::Memory => format!("{} MiB", rounded(figure / f64::from(1 << 20))),
            Self::Bytes => format!("{} KB", rounded(figure / 1e3)),
            Self::Count => format!("{figure:.0}"),
        }
    }
}

/// To three significant digits, or to a whole number if that has more.
fn rounded(figure: f64) -> String {
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 5.0) as usize;
    format!("{figure:.decimals$}")
}

pub struct Row {
    label: String,
    unit: Unit,
    figure: f64,
    beside: Option<(String, f64)>,
    /// In words, and whether it is met.
    target: Option<(String, bool)>,
}

impl Row {
    pub fn new(label: impl Into<String>, unit: Unit, figure: f64) -> Self {
        Self {
            label: label.into(),
            unit,
            figure,
            beside: None,
            target: None,
        }
    }

    pub fn beside(self, name: &str, figure: f64) -> Self {
        Self {
            beside: Some((name.into(), figure)),
            ..self
        }
    }

    pub fn ratio_at_most(self, most: f64) -> Self {
        Self {
            target: Some((format!("≤ {most}x"), self.ratio().unwrap() <= most)),
            ..self
        }
    }

    pub fn ratio_at_least(self, least: f64) -> Self {
        Self {
            target: Some((format!("≥ {least}x"), self.ratio().unwrap() >= least)),
            ..self
        }
    }

    pub fn at_most(self, most: f64) -> Self {
        Self {
            target: Some((format!("≤ {}", self.unit.show(most)), self.figure <= most)),
            ..self
        }
    }

    /// Beside a tenth of the input. Half as much again is left for sorting, caches and noise.
    pub fn grows_linearly(self) -> Self {
        self.ratio_at_most(15.0)
    }

    /// Beside a tenth of the input.
    pub fn stays_flat(self) -> Self {
        self.ratio_at_most(1.2)
    }

    fn ratio(&self) -> Option<f64> {
        self.beside.as_ref().map(|(_, other)| self.figure / other)
    }

    fn cells(&self) -> [String; 6] {
        let beside = self
            .beside
            .as_ref()
            .map(|(name, figure)| format!("{} ({name})", self.unit.show(*figure)));
        let (target, result) = match &self.target {
            Some((target, is_met)) => (target.as_str(), if *is_met { "met" } else { "**MISSED**" }),
            None => ("", ""),
        };
        [
            self.label.clone(),
            self.unit.show(self.figure),
            beside.unwrap_or_default(),
            self.ratio()
                .map(|ratio| format!("{}x", rounded(ratio)))
                .unwrap_or_default(),
            target.into(),
            result.into(),
        ]
    }
}

pub fn table(title: &str, rows: impl IntoIterator<Item = Row>) {
    let rows = rows.into_iter().map(|row| row.cells().into());
    grid(
        &[title, "Interlock", "Beside", "Ratio", "Target", "Result"],
        rows,
    );
}

pub fn grid(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!(
        "| {} |\n|---|{}",
        headings.join(" | "),
        "--:|".repeat(headings.len() - 1)
    );
    rows.into_iter()
        .for_each(|row| println!("| {} |", row.join(" | ")));
    println!();
}

/// A time, with its ratio to another.
pub fn beside(seconds: f64, other: f64) -> String {
    format!("{} ({:.1}x)", Unit::Seconds.show(seconds), seconds / other)
}
