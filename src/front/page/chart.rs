//! A chart of values over time, as inline SVG with its labels in HTML, so that it fits any width.

use maud::{Markup, html};

use crate::base::calendar::{Span, Timestamp, Zone};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stroke {
    First,
    Second,
    Limit,
    /// Dots, with no line between them.
    Mark,
}

pub struct Curve {
    pub label: String,
    pub stroke: Stroke,
    /// In order of time. Each value holds until the next, and `None` is a gap.
    pub points: Vec<(Timestamp, Option<f64>)>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub unit: &'a str,
    pub from: Timestamp,
    pub until: Timestamp,
    pub lines: Vec<Curve>,
}

/// The top of the chart's axis: the least round number, at or above `most`, whose half is round
/// too.
fn round_up(most: f64) -> f64 {
    let magnitude = 10_f64.powf(most.max(1.0).log10().floor());
    [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0]
        .into_iter()
        .map(|step| step * magnitude)
        .find(|top| *top >= most)
        .unwrap_or(most)
}

impl Stroke {
    fn class_and_key(self) -> (&'static str, &'static str) {
        match self {
            Self::First => ("first", "━"),
            Self::Second => ("second", "━"),
            Self::Limit => ("limit", "╍"),
            Self::Mark => ("mark", "●"),
        }
    }
}

impl Chart<'_> {
    pub fn render(&self, zone: Zone) -> Markup {
        let lines = || {
            self.lines
                .iter()
                .filter(|line| line.points.iter().any(|(_, value)| value.is_some()))
        };
        let top = round_up(
            lines()
                .flat_map(|line| &line.points)
                .filter_map(|(_, value)| *value)
                .fold(1.0, f64::max),
        );
        let length = self.until.distance(self.from);
        let label = |at| match length {
            _ if length < Span::MINUTE.times(5) => {
                format!("{}:{:02}", zone.time_of_day(at), at.seconds() % 60)
            }
            _ if length <= Span::DAY => zone.time_of_day(at).to_string(),
            _ => zone.local(at).date().to_string(),
        };
        let middle = Timestamp::from_millis(self.from.millis().midpoint(self.until.millis()));
        html! {
            figure.chart {
                div.y { span { (top) " " (self.unit) } span { (top / 2.0) } span { "0" } }
                svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img" aria-label=(self.title) {
                    path.grid d="M0 0H1000M0 50H1000M0 100H1000" {}
                    @for line in lines() { path class=(line.stroke.class_and_key().0) d=(self.path(line, top)) {} }
                }
                div.x { @for at in [self.from, middle, self.until] { span { (label(at)) } } }
                figcaption {
                    @for line in lines() {
                        @let (class, key) = line.stroke.class_and_key();
                        span { b class=(class) { (key) } " " (line.label) }
                    }
                }
            }
        }
    }

    fn path(&self, line: &Curve, top: f64) -> String {
        let width = (self.until.millis() - self.from.millis()).max(1) as f64;
        let x = |at: Timestamp| {
            (1000.0 * (at.millis() - self.from.millis()) as f64 / width).clamp(0.0, 1000.0)
        };
        let (mut path, mut is_drawing) = (String::new(), false);
        for (at, value) in line.points.iter().copied().chain([(self.until, None)]) {
            let (x, y) = (
                x(at),
                value.map(|value| 100.0 - 100.0 * value.max(0.0) / top),
            );
            path += &match (y, is_drawing) {
                (Some(y), _) if line.stroke == Stroke::Mark => format!("M{x:.1} {y:.1}h0.01"),
                (Some(y), true) => format!("H{x:.1}V{y:.1}"),
                (Some(y), false) => format!("M{x:.1} {y:.1}"),
                (None, true) => format!("H{x:.1}"),
                (None, false) => String::new(),
            };
            is_drawing = y.is_some() && line.stroke != Stroke::Mark;
        }
        path
    }
}
