//! What each charger is doing. It shows what the poller has seen, and asks no charger.

use std::ops::Range;

use maud::{Markup, html};

use super::{PageRequest, Problem, Shown, hidden};
use crate::{
    app::{
        watch::{Observed, Sample, Watched},
        wiring::{ConnectorOutlook, GET_SCHEDULE, GET_STATUS, ScheduleListing},
    },
    base::{
        calendar::{MINUTES_PER_DAY, Span, Timestamp, Window, Zone},
        text::list,
        units::Watts,
    },
    front::page::{
        badge,
        chart::{Chart, Curve, Stroke},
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
    let (zone, now, shows_schedule) = (
        request.app().zone,
        request.app().now(),
        request.may_read(GET_SCHEDULE),
    );
    let seen = charger.seen();
    let live = request.service.watch.live(&seen);
    let Sample {
        house, car, limit, ..
    } = Sample::of(live, now);
    html! {
        section {
            h2 {
                (charger.name) " "
                @for connector in live.into_iter().flat_map(|status| &status.connectors) { (badge(&connector.state.to_string())) " " span.soft { @if let Some(meaning) = &connector.meaning { (meaning) } } " " }
                @if seen.error.is_some() { (badge("unreachable")) }
            }
            dl.figures {
                @for (label, watts) in [("Car", car), ("House", house), ("Limit", limit)] {
                    div { dt { (label) } dd { (watts.map_or("–".into(), |watts| format!("{:.2} kW", f64::from(watts.0) / 1000.0))) } }
                }
            }
            p.soft {
                @if live.is_none() { "No live reading. " (seen.error.as_deref().unwrap_or_default()) " " }
                @if let Some((_, at)) = &seen.status {
                    "Last read at " (zone.display(*at)) ", " (Span::seconds(now.distance(*at).whole_seconds())) " before this page was made."
                }
            }
            (chart(&seen, now, zone))
            @if let (Some(schedule), true) = (&seen.schedule, shows_schedule && live.is_some()) { (strip(schedule, &request.service.watch.outlook(&seen), now, zone)) }
        }
    }
}

fn chart(seen: &Observed, now: Timestamp, zone: Zone) -> Markup {
    let line = |label: &str, stroke, watts: fn(&Sample) -> Option<Watts>| Curve {
        label: label.into(),
        stroke,
        points: seen
            .samples
            .iter()
            .map(|sample| {
                (
                    sample.at,
                    watts(sample).map(|watts| f64::from(watts.0) / 1000.0),
                )
            })
            .collect(),
    };
    let lines = vec![
        line("Household limit", Stroke::Limit, |sample| sample.limit),
        line("House", Stroke::Second, |sample| sample.house),
        line("Car", Stroke::First, |sample| sample.car),
    ];
    let from = seen
        .samples
        .front()
        .map_or(now, |first| first.at)
        .min(now - Span::MINUTE.times(10));
    Chart {
        title: "Power of house and car against the limit",
        unit: "kW",
        from,
        until: now,
        lines,
    }
    .render(zone)
}

fn strip(
    schedule: &ScheduleListing,
    outlooks: &[ConnectorOutlook],
    now: Timestamp,
    zone: Zone,
) -> Markup {
    let today = zone.local(now).date();
    let (shown, other_days): (Vec<_>, Vec<_>) = schedule
        .windows
        .iter()
        .partition(|window| !window.parts_on(today).is_empty());
    let percent = |minutes: u16| {
        format!(
            "{:.2}%",
            100.0 * f64::from(minutes) / f64::from(MINUTES_PER_DAY)
        )
    };
    html! {
        h3 { "Today's charging windows" }
        @for outlook in outlooks {
            p { @if outlooks.len() > 1 { b { (outlook.connector) ": " } } (outlook.sentence) }
            div.strip aria-hidden="true" {
                @for Range { start, end } in &outlook.today {
                    @let hours = Window { start: zone.time_of_day(*start), end: zone.time_of_day(*end) };
                    span style={ "left:" (percent(hours.start.minutes())) ";width:" (percent(hours.length())) } {}
                }
                span.now style={ "left:" (percent(zone.time_of_day(now).minutes())) } {}
            }
        }
        div.hours aria-hidden="true" { @for hour in ["0", "6", "12", "18", "24"] { span { (hour) } } }
        p.soft {
            @if !shown.is_empty() { "Windows: " }
            @for window in &shown { (window.start) "–" (window.end) ". " }
            @if !schedule.charges_freely.is_empty() { "No window limits " (list(&schedule.charges_freely)) ". " } @else if shown.is_empty() { "None today. " }
            @for window in other_days.iter().filter(|window| window.active && window.date.is_some()) {
                "On " (window.date.as_deref().unwrap_or_default()) ": " (window.start) "–" (window.end) ". "
            }
        }
    }
}
