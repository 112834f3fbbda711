//! What surrounds every page.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::{Markup, html};

use super::{PageRequest, Problem, Shown, see_other};
use crate::{
    app::log::{LogError, Standing},
    base::text::for_terminal,
    front::page::document,
};

const TABS: [(&str, &str); 5] = [
    ("Now", "/"),
    ("Waiting", "/waiting"),
    ("Log", "/log"),
    ("Energy", "/energy"),
    ("Policy", "/policy"),
];
const REFRESH_SECONDS: u32 = 15;

pub fn respond(request: &PageRequest, shown: Result<Shown, Problem>) -> Response {
    let (status, title, body) = match shown {
        Ok(Shown::Elsewhere(path)) => return see_other(&path),
        Ok(Shown::Page { title, body }) => (StatusCode::OK, title, body),
        Err(Problem(status, why)) => (
            status,
            "Not done",
            html! { h1 { "Not done" } (alert(&why)) },
        ),
    };
    let standing = request.app().controls.read_log(|view| {
        Ok::<_, LogError>((
            request.waiting(view)?.len(),
            view.standing(request.app().now())?,
        ))
    });
    let (
        waiting,
        Standing {
            is_frozen,
            locked_out,
            ..
        },
    ) = standing
        .as_ref()
        .ok()
        .cloned()
        .flatten()
        .unwrap_or_default();
    let is_stopped = is_frozen || !locked_out.is_empty();
    // Refresh only the Now page, and not while it shows the unfreeze form, where a refresh would
    // wipe a passphrase that is being typed.
    let head = html! { @if title == "Now" && !is_stopped { meta http-equiv="refresh" content=(REFRESH_SECONDS); } };
    let body = html! {
        header {
            strong { "Interlock" }
            nav aria-label="Pages" {
                @for (tab, path) in TABS {
                    a href=(path) aria-current=[(tab == title).then_some("page")] {
                        (tab) @if tab == "Waiting" && waiting > 0 { " " span.badge.wait { (waiting) } }
                    }
                }
            }
            @if !is_frozen && request.may_freeze() { form method="post" action="/freeze" { button.stop { "Freeze writes" } } }
        }
        main {
            @if let Err(error) = &standing { (alert(&error.to_string())) }
            @if is_stopped {
                section.bad {
                    h2 { @if is_frozen { "All writes are frozen" } @else { "An agent is locked out" } }
                    @for target in &locked_out { p { "Many calls on " (target) " were denied, so for a day every write to it needs a person." } }
                    form method="post" action="/unfreeze" { (passphrase_field()) button { "Unfreeze" } }
                }
            }
            (body)
            form.soft.footer method="post" action="/sign-out" {
                span { "Signed in as " (request.client.caller.name) @if !request.is_owner { ", which sees only its own changes" } "." }
                button { "Sign out" }
            }
        }
    };
    (status, page(title, head, body)).into_response()
}

/// Renders a page. Characters that could reorder or hide text are shown as escapes.
fn page(title: &str, head: Markup, body: Markup) -> Html<String> {
    Html(for_terminal(
        &document(&format!("{title} · Interlock"), head, body).into_string(),
    ))
}

pub fn alert(why: &str) -> Markup {
    let mut letters = why.trim_end_matches('.').chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    html! { section.bad role="alert" { p { (String::from_iter(first.chain(letters))) "." } } }
}

/// A password field that asks the browser not to save or fill it. If the browser filled it in, an
/// agent that drives the browser could approve.
fn secret_field(label: &str, name: &str) -> Markup {
    html! { label { (label) input type="password" name=(name) autocomplete="one-time-code" required; } }
}

pub fn passphrase_field() -> Markup {
    secret_field("Passphrase", "passphrase")
}

pub fn sign_in(problem: Option<&str>) -> Html<String> {
    let body = html! {
        main.narrow {
            h1 { "Interlock" }
            @if let Some(why) = problem { (alert(why)) }
            section {
                form method="post" action="/sign-in" {
                    (secret_field("Passphrase, or a client's token", "secret"))
                    button.main { "Sign in" }
                }
                p.soft { "Never let the browser save the passphrase: an agent that drives the browser could use it." }
            }
        }
    };
    page("Sign in", html! {}, body)
}
