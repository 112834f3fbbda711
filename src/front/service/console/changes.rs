//! What waits, the log, and one change's story.

use axum::http::StatusCode;
use clap::ValueEnum;
use maud::{Markup, html};
use serde_json::Value;

use super::{PageRequest, Problem, Shown, frame::passphrase_field};
use crate::{
    app::{
        Reply,
        log::{ChangeRow, Filter, LogError, Story},
    },
    base::{
        calendar::{Edge, Timestamp, parse_when},
        error::InputError,
        text::{clean, list},
    },
    front::page::badge,
    model::Status,
};

const ROWS: u32 = 200;

pub fn waiting(request: &PageRequest) -> Result<Shown, Problem> {
    request.require_every_read()?;
    let app = request.app();
    let stories = app.controls.read_log(|view| {
        request
            .waiting(view)?
            .iter()
            .map(|row| view.known_story(row.change_id))
            .collect::<Result<Vec<_>, _>>()
    })?;
    let stories = stories.unwrap_or_default();
    let body = html! {
        h1 { "Waiting for you" }
        @if stories.is_empty() { section { p { "Nothing is waiting for a person." } } }
        @for story in &stories { (card(request, story)) }
    };
    Ok(Shown::Page {
        title: "Waiting",
        body,
    })
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => list(items.iter().map(plain)),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn card(request: &PageRequest, story: &Story) -> Markup {
    let (zone, status) = (
        request.app().zone,
        Reply::of(story, request.app().now()).status,
    );
    let waits = status == Status::NeedsApproval;
    let changes = story
        .plan()
        .map(|plan| plan.changes.as_slice())
        .unwrap_or_default();
    html! {
        section.wait[waits] {
            h2 { (story.attempt.summary()) }
            p.soft {
                (badge(&status.to_string())) " Change " (story.id()) ", asked for by " (story.attempt.client.shown())
                " at " (zone.display(story.at))
                @if let (Some(expiry), true) = (story.attempt.expires_at, waits) { ". It lapses at " (zone.time_of_day(expiry)) }
                "."
            }
            @if !changes.is_empty() {
                table {
                    thead { tr { th { "Setting" } th { "Before" } th { "After" } } }
                    @for change in changes {
                        tr { td { (change.target) ": " (change.setting) } td { (plain(&change.from)) } td { b { (plain(&change.to)) } } }
                    }
                }
            }
            @if waits {
                p.lines { (story.details_for_approver()) }
                form method="post" action="/approve" {
                    input type="hidden" name="id" value=(story.id());
                    (passphrase_field())
                    button.main { "Approve" }
                    button.stop form={ "reject-" (story.id()) } { "Reject" }
                }
                form id={ "reject-" (story.id()) } method="post" action="/reject" { input type="hidden" name="id" value=(story.id()); }
            }
        }
    }
}

pub fn story(request: &PageRequest) -> Result<Shown, Problem> {
    request.require_every_read()?;
    let (app, story) = (request.app(), request.story()?);
    let entries = app
        .controls
        .read_log(|view| view.entries_of(story.id()))?
        .unwrap_or_default();
    let body = html! {
        h1 { "Change " (story.id()) }
        (card(request, &story))
        section {
            h2 { "What happened" }
            table.rows {
                @for (entry, _) in &entries {
                    tr {
                        td.tight.soft { (app.zone.display(entry.at)) }
                        td.tight { (badge(entry.event.kind())) }
                        td { (entry.event.narrate(app.zone)) }
                    }
                }
            }
            p.soft { "Receipt " (story.receipt) }
        }
    };
    Ok(Shown::Page {
        title: "Change",
        body,
    })
}

fn filter(request: &PageRequest) -> Result<Filter, Problem> {
    let (app, text) = (request.app(), |name| request.field(name).map(String::from));
    let wrong = |why: InputError| Problem(StatusCode::BAD_REQUEST, why.to_string());
    let when = |name, edge| {
        request
            .field(name)
            .map(|day| parse_when(day, edge, app.zone, app.now()))
            .transpose()
    };
    Ok(Filter {
        since: when("since", Edge::Start).map_err(wrong)?,
        until: when("until", Edge::End).map_err(wrong)?,
        status: request
            .field("status")
            .map(|status| Status::from_str(status, true).map_err(InputError::from))
            .transpose()
            .map_err(wrong)?,
        target: text("target"),
        tool: text("tool").map(|tool| tool.to_lowercase()),
        client: if request.is_owner {
            text("client")
        } else {
            Some(request.client.caller.name.clone())
        },
        claimed: (!request.is_owner).then_some(false),
        last: Some(ROWS),
        ..Filter::default()
    })
}

pub fn log(request: &PageRequest) -> Result<Shown, Problem> {
    request.require_every_read()?;
    let (app, filter) = (request.app(), filter(request)?);
    let read = app.controls.read_log(|view| {
        Ok::<_, LogError>((view.changes(&filter)?, view.outside_changes(&filter)?))
    })?;
    let (changes, outside) = read.unwrap_or_default();
    let outside = outside.iter().rev().take(ROWS as usize).map(|entry| {
        (
            entry.at,
            html! { td.tight { (badge("outside_change")) } td { (entry.event.narrate(app.zone)) } },
        )
    });
    let mut rows: Vec<(Timestamp, Markup)> = changes
        .iter()
        .rev()
        .map(|row| (row.at, cells(row, app.now())))
        .chain(outside)
        .collect();
    rows.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    rows.truncate(ROWS as usize);
    let input = |label, name, kind| html! { label { (label) input type=(kind) name=(name) value=[request.field(name)]; } };
    let body = html! {
        h1 { "Log" }
        section {
            form action="/log" {
                label { "Status" select name="status" {
                    option value="" { "any" }
                    @for status in Status::value_variants() {
                        option value=(status) selected[filter.status == Some(*status)] { (status.to_string().replace('_', " ")) }
                    }
                } }
                (input("Target", "target", "text")) (input("Tool", "tool", "text"))
                @if request.is_owner { (input("Client", "client", "text")) }
                (input("From", "since", "date")) (input("To", "until", "date"))
                button { "Filter" }
            }
        }
        section {
            @if rows.is_empty() { p { "No changes." } }
            table.rows { @for (at, cells) in &rows { tr { td.tight.soft { (app.zone.display(*at)) } (cells) } } }
            @if rows.len() == ROWS as usize { p.soft { "These are the newest " (ROWS) ". Set “To” for older ones." } }
        }
    };
    Ok(Shown::Page { title: "Log", body })
}

fn cells(row: &ChangeRow, now: Timestamp) -> Markup {
    html! {
        td.tight { (badge(&if row.has_expired(now) { "expired".into() } else { row.status.to_string() })) }
        td {
            a href={ "/change?id=" (row.change_id) } { (clean(&row.summary, 200)) }
            div.soft { (row.client.shown()) " · " (row.tool) @if let Some(name) = &row.approver { " · approved by " (name) } }
        }
    }
}
