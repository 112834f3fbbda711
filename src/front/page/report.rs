//! The auditor's report: one printable page, gathered in one pass and in bounded memory.

use std::collections::{BTreeMap, VecDeque};

use maud::{Markup, html};
use serde_json::Value;

use super::{
    badge,
    chart::{Chart, Curve, Stroke},
    document,
};
use crate::{
    app::{
        Policy,
        log::{Entry, Event},
        wiring::Dial,
    },
    base::{
        calendar::{Timestamp, Zone},
        text::{clean, for_terminal},
    },
    model::{ChangeId, Operation, Status},
};

const MAX_ROWS: usize = 200;
const MAX_POINTS: usize = 2000;
/// The most settings that are tracked, and the most summaries that are kept for changes that have
/// not ended.
const MAX_KEPT: usize = 256;

#[derive(Default)]
pub struct AuditReport {
    span: Option<(Timestamp, Timestamp)>,
    attempts: u64,
    summaries: BTreeMap<ChangeId, String>,
    numbers: BTreeMap<(String, String), Series>,
    /// The policy's minimum and maximum over time, by the name of the dial's argument.
    limits: BTreeMap<&'static str, [Series; 2]>,
    policies: BTreeMap<String, Option<Policy>>,
    other_settings: EventList,
    other_values: BTreeMap<(String, String), Value>,
    applied: EventList,
    denials: EventList,
    approvals: EventList,
    mismatches: EventList,
    outside: EventList,
    control: EventList,
}

#[derive(Default)]
struct Series {
    points: Vec<(Timestamp, Option<f64>)>,
    outside: Vec<(Timestamp, Option<f64>)>,
}

impl Series {
    fn push(&mut self, at: Timestamp, value: Option<f64>) {
        if self.points.last().is_none_or(|(_, last)| *last != value) {
            self.points.push((at, value));
        }
        if self.points.len() > MAX_POINTS {
            // Thinning keeps each stretch's highest and lowest, so that no excursion is lost.
            let extremes = |stretch: &[(Timestamp, Option<f64>)]| {
                let by_value = |a: &&(Timestamp, Option<f64>), b: &&(Timestamp, Option<f64>)| {
                    a.1.partial_cmp(&b.1).unwrap_or(std::cmp::Ordering::Equal)
                };
                let mut kept: Vec<_> = [
                    stretch.iter().min_by(by_value),
                    stretch.iter().max_by(by_value),
                    stretch.last(),
                ]
                .into_iter()
                .flatten()
                .copied()
                .collect();
                kept.sort_by_key(|(at, _)| *at);
                kept
            };
            self.points = self.points.chunks(8).flat_map(extremes).collect();
        }
    }
}

#[derive(Default)]
struct EventList {
    count: u64,
    latest: VecDeque<(i64, Timestamp, Option<ChangeId>, String, String)>,
}

impl EventList {
    fn push(&mut self, entry: &Entry, word: impl ToString, text: String) {
        self.count += 1;
        self.latest.push_front((
            entry.seq,
            entry.at,
            entry.event.change_id(),
            word.to_string(),
            text,
        ));
        self.latest.truncate(MAX_ROWS);
    }

    fn render(&self, title: &str, zone: Zone) -> Markup {
        html! {
            section {
                h2 { (title) " (" (self.count) ")" }
                @if self.count == 0 { p.soft { "None." } } @else {
                    @if self.count > MAX_ROWS as u64 { p.soft { "The latest " (MAX_ROWS) ". The CSV export has them all." } }
                    table.rows {
                        thead { tr { th.tight { "When" } th.tight { "Row" } th {} th { "What" } } }
                        @for (seq, at, change, word, text) in &self.latest {
                            tr {
                                td.tight { (zone.display(*at)) } td.tight.soft { (seq) } td.tight { (badge(word)) }
                                td { @if let Some(change) = change { b { "Change " (change) ". " } } (text) }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl AuditReport {
    pub fn take(&mut self, entry: &Entry, zone: Zone) {
        self.span = Some(self.span.map_or((entry.at, entry.at), |(first, last)| {
            (first.min(entry.at), last.max(entry.at))
        }));
        let summary = entry
            .event
            .change_id()
            .and_then(|id| self.summaries.get(&id))
            .map(|summary| format!("{summary}. "))
            .unwrap_or_default();
        let told = || summary.clone() + &entry.event.narrate(zone);
        match &entry.event {
            Event::Attempt(attempt) => {
                self.attempts += 1;
                match attempt.status {
                    Status::Denied => self.denials.push(entry, Status::Denied, told()),
                    Status::InProgress | Status::NeedsApproval | Status::NeedsConfirmation => drop(
                        self.summaries
                            .insert(attempt.change_id, clean(attempt.summary(), 1000)),
                    ),
                    _ => {}
                }
                if self.summaries.len() > MAX_KEPT {
                    self.summaries.pop_first();
                }
            }
            Event::Void(_) | Event::WrongCode(_) => {
                self.denials.push(entry, entry.event.kind(), told())
            }
            Event::Halted(_) => self.mismatches.push(entry, entry.event.kind(), told()),
            Event::Approved(_) => self.approvals.push(entry, "approved", told()),
            Event::Outcome(outcome) => {
                match outcome.result {
                    Status::Applied if outcome.status == Status::Applied => {
                        self.applied.push(entry, Status::Applied, summary.clone());
                        self.summaries.remove(&outcome.change_id);
                    }
                    Status::Applied | Status::InProgress => {}
                    result => self.mismatches.push(entry, result, told()),
                }
                outcome
                    .settings
                    .iter()
                    .for_each(|seen| self.saw(entry, &seen.target, &seen.setting, &seen.value));
            }
            Event::Baseline(baseline) => baseline
                .settings
                .iter()
                .for_each(|(setting, value)| self.saw(entry, &baseline.target, setting, value)),
            Event::OutsideChange(change) => {
                self.outside.push(entry, "outside_change", told());
                self.saw(entry, &change.target, &change.setting, &change.to);
            }
            Event::PolicyInForce(policy) => {
                self.control.push(entry, "policy", told());
                let parsed = self
                    .policies
                    .entry(policy.hash.clone())
                    .or_insert_with(|| Policy::parse(policy.text.as_ref()?).ok());
                for dial in Dial::all() {
                    let bounds = parsed
                        .as_ref()
                        .map(|parsed| {
                            parsed.hard_bounds(&Operation::named(dial.tool), dial.argument)
                        })
                        .unwrap_or_default();
                    let [least, most] = self.limits.entry(dial.argument).or_default();
                    least.push(entry.at, bounds.0);
                    most.push(entry.at, bounds.1);
                }
            }
            Event::PassphraseUse(_)
            | Event::Freeze(_)
            | Event::Unfreeze(_)
            | Event::Lockout(_)
            | Event::Counted(_) => self.control.push(entry, entry.event.kind(), told()),
            Event::AskedAgain(_) | Event::Confirmed(_) | Event::Intent(_) => {}
        }
    }

    fn saw(&mut self, entry: &Entry, target: &str, setting: &str, value: &Value) {
        let key = (clean(target, 60), clean(setting, 60));
        if self.numbers.len() + self.other_values.len() >= MAX_KEPT
            && !self.numbers.contains_key(&key)
            && !self.other_values.contains_key(&key)
        {
            return;
        }
        if Dial::all().iter().any(|dial| dial.argument == setting) {
            let series = self.numbers.entry(key).or_default();
            series.push(entry.at, value.as_f64());
            series.outside.extend(
                (matches!(entry.event, Event::OutsideChange(_))
                    && series.outside.len() < MAX_POINTS)
                    .then_some((entry.at, value.as_f64())),
            );
        } else if self
            .other_values
            .insert(key.clone(), value.clone())
            .as_ref()
            != Some(value)
        {
            self.other_settings.push(
                entry,
                entry.event.kind(),
                format!("{}: {} is {}", key.0, key.1, clean(&value.to_string(), 600)),
            );
        }
    }

    fn charts(&self, zone: Zone) -> Markup {
        let (from, until) = self.span.unwrap_or_default();
        html! {
            @for ((target, setting), series) in &self.numbers {
                @if let Some(dial) = Dial::all().into_iter().find(|dial| dial.argument == setting) {
                    @let title = format!("{target}: {}", dial.label);
                    @let line = |label: &str, stroke, points: &Vec<_>| Curve { label: label.into(), stroke, points: points.clone() };
                    @let limits = self.limits.get(dial.argument).into_iter().flatten().zip(["the policy's minimum", "the policy's maximum"]);
                    @let limits = limits.map(|(limit, label)| line(label, Stroke::Limit, &limit.points));
                    @let lines = [line(dial.label, Stroke::First, &series.points), line("changed from outside", Stroke::Mark, &series.outside)];
                    h3 { (title) }
                    (Chart { title: &title, unit: dial.unit, from, until, lines: lines.into_iter().chain(limits).collect() }.render(zone))
                }
            }
        }
    }

    /// Renders the report. `verdict` is the output of verifying the log: the result on its first
    /// line, and then the details.
    pub fn render(&self, is_sound: bool, verdict: &[String], zone: Zone) -> Markup {
        let figures = [
            ("Attempts", self.attempts),
            ("Applied", self.applied.count),
            ("Denied or void", self.denials.count),
            ("Approved", self.approvals.count),
            ("Not as planned", self.mismatches.count),
            ("Outside changes", self.outside.count),
        ];
        let body = html! {
            main {
                h1 { "Interlock audit report" }
                p.soft {
                    @if let Some((from, until)) = self.span { (zone.display(from)) " to " (zone.display(until)) ". " }
                    "Times are in " (zone) ". A client's name in quotes is only its own claim."
                }
                section class=(if is_sound { "good" } else { "bad" }) {
                    h2 { @if is_sound { "The log verifies" } @else { "The log does not verify, so nothing below can be trusted" } }
                    @for line in verdict { p { (for_terminal(line)) } }
                }
                section { dl.figures { @for (name, count) in figures { div { dt { (name) } dd { (count) } } } } }
                section {
                    h2 { "Settings over time" }
                    @if self.numbers.is_empty() { p.soft { "No charger's settings are in this log." } }
                    (self.charts(zone))
                }
                (self.outside.render("Outside changes", zone))
                (self.mismatches.render("Mismatches, failures and unverified writes", zone))
                (self.approvals.render("Approvals", zone))
                (self.denials.render("Denials", zone))
                (self.applied.render("Applied changes", zone))
                (self.other_settings.render("Schedules and other settings", zone))
                (self.control.render("Policies, passphrases, freezes and floods", zone))
            }
        };
        document("Interlock audit report", html! {}, body)
    }
}
