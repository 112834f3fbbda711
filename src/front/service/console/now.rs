//! What each charger is doing. It shows what the poller has seen, and asks no charger.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::{PageRequest, Problem, Shown, hidden};
use crate::{
    base::calendar::{MINUTES_PER_DAY, Span, TimeOfDay, Timestamp, Zone},
    front::page::{
        badge,
        chart::{Chart, Curve, Stroke},
    },
    targets::charging::{
        tools::{GET_SCHEDULE, GET_STATUS},
        watch::{Sample, Seen, Watched, connectors},
    },
};

pub fn page(request: &PageRequest) -> Result<Shown, Problem> {
    let chargers = &request.service.watch.chargers;
    if !chargers.is_empty() && !request.may_read(GET_STATUS) {
        return Err(hidden());
    }
    let body = html! {
        h1.unseen { "Now" }
        @if chargers.is_empty() { section { p { "No charger is set up, so there is nothing to watch." } } }
        @for charger in chargers { (card(request, charger)) }
    };
    Ok(Shown::Page { title: "Now", body })
}

fn card(request: &PageRequest, charger: &Watched) -> Markup {
    let (zone, now, shows_schedule) = (request.app().zone, request.app().clock.now(), request.may_read(GET_SCHEDULE));
    let seen = charger.seen();
    let live = request.service.watch.live(&seen);
    let Sample { house, car, limit, .. } = Sample::of(live.unwrap_or(&Value::Null), now);
    html! {
        section {
            h2 {
                (charger.name) " "
                @for connector in live.into_iter().flat_map(connectors) { (badge(connector.state)) " " span.soft { (connector.meaning) } " " }
                @if seen.error.is_some() { (badge("unreachable")) }
            }
            dl.figures {
                @for (label, watts) in [("Car", car), ("House", house), ("Limit", limit)] {
                    div { dt { (label) } dd { (watts.map_or("–".into(), |watts| format!("{:.2} kW", watts / 1000.0))) } }
                }
            }
            p.soft {
                @if live.is_none() { "No live reading. " (seen.error.as_deref().unwrap_or_default()) " " }
                @if let Some((_, at)) = &seen.status {
                    "Last read at " (zone.display(*at)) ", " (Span::seconds(now.distance(*at).whole_seconds())) " before this page was made."
                }
            }
            (chart(&seen, now, zone))
            @if let Some(schedule) = seen.schedule.as_ref().filter(|_| shows_schedule && live.is_some()) { (strip(schedule, now, zone)) }
        }
    }
}

fn chart(seen: &Seen, now: Timestamp, zone: Zone) -> Markup {
    let line = |label: &str, stroke, watts: fn(&Sample) -> Option<f64>| Curve {
        label: label.into(),
        stroke,
        points: seen.samples.iter().map(|sample| (sample.at, watts(sample).map(|watts| watts / 1000.0))).collect(),
    };
    let lines = vec![
        line("Household limit", Stroke::Limit, |sample| sample.limit),
        line("House", Stroke::Second, |sample| sample.house),
        line("Car", Stroke::First, |sample| sample.car),
    ];
    let from = seen.samples.front().map_or(now, |first| first.at).min(now - Span::MINUTE.times(10));
    Chart { title: "Power of house and car against the limit", unit: "kW", from, until: now, lines }.render(zone)
}

/// A window as `get_charging_schedule` has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    start: TimeOfDay,
    end: TimeOfDay,
    active: bool,
    days: Vec<String>,
    date: Option<String>,
    month_days: Option<Vec<u8>>,
    months: Option<Vec<u8>>,
}

impl Window {
    fn starts_on(&self, day: time::Date) -> bool {
        let weekday = day.weekday().to_string().to_lowercase();
        self.active
            && self.days.iter().any(|name| weekday.starts_with(name))
            && self.month_days.as_ref().is_none_or(|days| days.contains(&day.day()))
            && self.months.as_ref().is_none_or(|months| months.contains(&day.month().into()))
    }

    /// Today's parts of it, in minutes from midnight.
    fn parts(&self, today: time::Date) -> impl Iterator<Item = (u16, u16)> {
        let (start, end) = (self.start.minutes(), self.end.minutes());
        let own = self.starts_on(today).then_some((start, if end > start { end } else { MINUTES_PER_DAY }));
        let from_yesterday = end <= start && today.previous_day().is_some_and(|day| self.starts_on(day));
        own.into_iter().chain(from_yesterday.then_some((0, end)))
    }
}

fn strip(schedule: &Value, now: Timestamp, zone: Zone) -> Markup {
    let today = zone.local(now).date();
    let all = schedule.get("windows").and_then(|windows| Vec::<Window>::deserialize(windows).ok()).unwrap_or_default();
    let (shown, other_days): (Vec<_>, Vec<_>) = all.iter().partition(|window| window.parts(today).count() > 0);
    let percent = |minutes: u16| format!("{:.2}%", 100.0 * f64::from(minutes) / f64::from(MINUTES_PER_DAY));
    html! {
        h3 { "Today's charging windows" }
        div.strip aria-hidden="true" {
            @for (start, end) in shown.iter().flat_map(|window| window.parts(today)) {
                span style={ "left:" (percent(start)) ";width:" (percent(end.saturating_sub(start))) } {}
            }
            span.now style={ "left:" (percent(zone.time_of_day(now).minutes())) } {}
        }
        div.hours aria-hidden="true" { @for hour in ["0", "6", "12", "18", "24"] { span { (hour) } } }
        p.soft {
            @if !shown.is_empty() { "Windows: " }
            @for window in &shown { (window.start) "–" (window.end) ". " }
            @if schedule.get("chargesFreely").is_some() { "The car may charge at any hour. " } @else if shown.is_empty() { "None today. " }
            @for window in other_days.iter().filter(|window| window.active && window.date.is_some()) {
                "On " (window.date.as_deref().unwrap_or_default()) ": " (window.start) "–" (window.end) ". "
            }
        }
    }
}
