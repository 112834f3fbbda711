//! The console: pages without scripts. An agent may be driving the browser, so being signed in
//! allows only looking, rejecting and freezing. Approving and unfreezing take the passphrase every
//! time.

mod actions;
mod changes;
mod energy;
mod frame;
mod now;
mod policy;
mod sessions;

pub use sessions::Sessions;

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Form, Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::{MethodFilter, MethodRouter, get, on},
};
use maud::Markup;

use super::{
    Service,
    guard::{self, Refused},
    listen::Connection,
};
use crate::{
    app::{
        App, Client, Mode, PassphraseError,
        log::{ChangeRow, LogError, Story, View},
    },
    model::{Caller, ChangeId},
};
use sessions::Viewer;

type Fields = HashMap<String, String>;

/// One request from someone who is signed in.
struct PageRequest {
    service: Arc<Service>,
    /// Who is signed in. For an owner, this is a client with no policy of its own.
    client: Client,
    is_owner: bool,
    fields: Fields,
}

enum Shown {
    Page { title: &'static str, body: Markup },
    Elsewhere(String),
}

/// Why a page is not shown, or an action is not done.
struct Problem(StatusCode, String);

impl From<LogError> for Problem {
    fn from(error: LogError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl From<PassphraseError> for Problem {
    fn from(error: PassphraseError) -> Self {
        Self(StatusCode::FORBIDDEN, error.to_string())
    }
}

pub fn routes() -> Router<Arc<Service>> {
    let (page, action) = (MethodFilter::GET, MethodFilter::POST);
    Router::new()
        .route(
            "/sign-in",
            get(async || frame::sign_in(None)).post(sessions::sign_in),
        )
        .route("/sign-out", on(action, sessions::sign_out))
        .route("/", signed_in(page, now::page))
        .route("/waiting", signed_in(page, changes::waiting))
        .route("/log", signed_in(page, changes::log))
        .route("/change", signed_in(page, changes::story))
        .route("/energy", signed_in(page, energy::page))
        .route("/policy", signed_in(page, policy::page))
        .route("/approve", signed_in(action, actions::approve))
        .route("/reject", signed_in(action, actions::reject))
        .route("/freeze", signed_in(action, actions::freeze))
        .route("/unfreeze", signed_in(action, actions::unfreeze))
}

fn signed_in(
    method: MethodFilter,
    show: fn(&PageRequest) -> Result<Shown, Problem>,
) -> MethodRouter<Arc<Service>> {
    let handle = async move |State(service): State<Arc<Service>>,
                             Extension(connection): Extension<Arc<Connection>>,
                             method: Method,
                             headers: HeaderMap,
                             Form(fields): Form<Fields>|
                -> Result<Response, Refused> {
        // `guard` has checked the Origin if there is one. A browser always sends one with a form,
        // so a POST that relies on the cookie must have it.
        if method == Method::POST
            && !headers.contains_key(header::ORIGIN)
            && guard::bearer(&headers).is_none()
        {
            return Err(Refused(
                StatusCode::FORBIDDEN,
                "A form must come with its Origin.",
            ));
        }
        let Some(viewer) = service.viewer(&headers) else {
            let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
            return Ok((StatusCode::UNAUTHORIZED, challenge, frame::sign_in(None)).into_response());
        };
        let (share, client) = match &viewer {
            Viewer::Guest(guest) => (
                &guest.share,
                guest
                    .admit(&service.watch)
                    .ok_or(Refused::NO_POLICY)?
                    .0
                    .clone(),
            ),
            Viewer::Owner(name) => (&service.owners, Client::proven(format!("{name} (page)"))),
        };
        guard::take_from_share(share, &connection)?;
        let request = PageRequest {
            service: service.clone(),
            client,
            is_owner: matches!(viewer, Viewer::Owner(_)),
            fields,
        };
        share
            .calls
            .run(move || frame::respond(&request, show(&request)))
            .await
            .map_err(|_| Refused::BUSY)
    };
    on(method, handle)
}

fn see_other(path: &str) -> Response {
    Redirect::to(path).into_response()
}

impl PageRequest {
    fn app(&self) -> &App {
        &self.service.watch.app
    }

    /// A form or query field, trimmed. `None` if it is missing or empty.
    fn field(&self, name: &str) -> Option<&str> {
        self.fields
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    fn may_read(&self, tool: &str) -> bool {
        self.is_owner || self.app().may_call(&self.client, tool).is_ok()
    }

    /// Whether the viewer may freeze writes. A client whose own policy cannot write may not, so
    /// that a monitoring token cannot stop the other clients.
    fn may_freeze(&self) -> bool {
        self.app()
            .policies(&self.client)
            .iter()
            .skip(1)
            .all(|own| own.policy.mode() == Mode::Enforce)
    }

    fn may_see(&self, asker: &Caller) -> bool {
        self.is_owner || self.client.caller.may_see_changes_of(asker)
    }

    fn waiting(&self, view: &View) -> Result<Vec<ChangeRow>, LogError> {
        let rows = view.waiting_for_a_person(self.app().now())?;
        Ok(rows
            .into_iter()
            .filter(|row| self.may_see(&row.client))
            .collect())
    }

    /// Fails if the client's policies deny any read, because the pages of changes and of the policy
    /// can show any setting.
    fn require_every_read(&self) -> Result<(), Problem> {
        let policies = self.app().policies(&self.client);
        let is_open = self.is_owner
            || policies
                .iter()
                .all(|in_force| in_force.policy.denied_reads().is_empty());
        if is_open { Ok(()) } else { Err(hidden()) }
    }

    fn story(&self) -> Result<Story, Problem> {
        let id = self
            .field("id")
            .and_then(|id| id.parse().ok())
            .map(ChangeId);
        let story = self
            .app()
            .controls
            .read_log(|view| id.map(|id| view.story(id)).transpose())?
            .flatten()
            .flatten();
        let story = story.filter(|story| self.may_see(&story.attempt.client));
        story.ok_or_else(|| Problem(StatusCode::NOT_FOUND, "there is no such change".into()))
    }
}

fn hidden() -> Problem {
    Problem(
        StatusCode::FORBIDDEN,
        "the policy hides this from your token; sign in with the passphrase".into(),
    )
}
