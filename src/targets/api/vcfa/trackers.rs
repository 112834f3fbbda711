//! Work that finishes later. A reply's status code does not say whether it is done.

use serde_json::Value;

use crate::{
    base::{
        route::encode,
        text::{clean, quote},
    },
    targets::api::{Progress, Tracker},
    wire::http::Response,
};

struct TrackerKind {
    name: &'static str,
    /// The path to poll, without the id at its end. Links in a reply are never followed.
    path: &'static str,
    done: &'static [&'static str],
    failed: &'static [&'static str],
}

const KINDS: [TrackerKind; 8] = [
    TrackerKind {
        name: "tracker",
        path: "/iaas/api/request-tracker/",
        done: &["FINISHED"],
        failed: &["FAILED"],
    },
    TrackerKind {
        name: "deployment",
        path: "/deployment/api/deployments/",
        done: &["_SUCCESSFUL"],
        failed: &["_FAILED"],
    },
    TrackerKind {
        name: "request",
        path: "/deployment/api/requests/",
        done: &["SUCCESSFUL"],
        failed: &["FAILED", "ABORTED", "APPROVAL_REJECTED"],
    },
    TrackerKind {
        name: "blueprint request",
        path: "/blueprint/api/blueprint-requests/",
        done: &["FINISHED"],
        failed: &["FAILED", "CANCELLED"],
    },
    TrackerKind {
        name: "sync",
        path: "/content/api/sourcecontrol/sync-requests/",
        done: &["COMPLETED"],
        failed: &["FAILED", "SKIPPED"],
    },
    TrackerKind {
        name: "action run",
        path: "/abx/api/resources/action-runs/",
        done: &["COMPLETED"],
        failed: &["FAILED", "CANCELLED"],
    },
    TrackerKind {
        name: "workflow run",
        path: "/vro/runs/",
        done: &["COMPLETED"],
        failed: &["FAILED", "CANCELED", "CANCELLED"],
    },
    TrackerKind {
        name: "task",
        path: "/api/task/",
        done: &["SUCCESS"],
        failed: &["ERROR", "ABORTED", "CANCELED"],
    },
];

pub fn started_by(path: &str, response: &Response, body: &Value) -> Vec<Tracker> {
    let text = |value: &Value, key: &str| value.get(key).and_then(Value::as_str).map(String::from);
    let each = |key: &str| -> Vec<String> {
        let items = body
            .as_array()
            .or(body.get("content").and_then(Value::as_array))
            .map_or(std::slice::from_ref(body), Vec::as_slice);
        items.iter().filter_map(|item| text(item, key)).collect()
    };
    let located = |prefix: &str| {
        response.header("location").and_then(|location| {
            Some(
                location
                    .split_once(prefix)?
                    .1
                    .trim_end_matches('/')
                    .to_owned(),
            )
        })
    };
    let is_tracker = text(body, "selfLink").is_some_and(|link| link.contains("request-tracker"))
        || (body.get("progress").is_some() && body.get("status").is_some());
    let is_request = body.get("status").is_some()
        && (path.ends_with("/requests")
            || ["actionId", "totalTasks", "requestedBy", "deploymentId"]
                .iter()
                .any(|key| body.get(key).is_some()));
    let is_running_request = text(body, "status").is_some_and(|status| {
        !status.contains('_') || status.starts_with("APPROVAL") || status.starts_with("CHECKING")
    });
    let (kind, ids) = match path {
        _ if let Some(id) = located("/api/task/") => ("task", vec![id]),
        _ if path.starts_with("/iaas/") && is_tracker => ("tracker", each("id")),
        _ if path.starts_with("/catalog/api/items/") && path.ends_with("/request") => {
            ("deployment", each("deploymentId"))
        }
        "/deployment/api/resources" => ("request", each("requestId")),
        _ if path.starts_with("/deployment/api/")
            && !path.starts_with("/deployment/api/requests/")
            && (is_request || is_running_request) =>
        {
            ("request", each("id"))
        }
        "/blueprint/api/blueprint-requests" => ("blueprint request", each("id")),
        _ if path.starts_with("/content/api/sourcecontrol/sync") => ("sync", each("requestId")),
        _ if path.starts_with("/abx/") && path.ends_with("/action-runs") => {
            ("action run", each("id"))
        }
        "/vro/runs" => (
            "workflow run",
            located("/runs/").or(text(body, "id")).into_iter().collect(),
        ),
        _ => return Vec::new(),
    };
    let prefix = KINDS
        .iter()
        .find(|known| known.name == kind)
        .map_or("", |known| known.path);
    let ids = ids
        .into_iter()
        .filter(|id| id.len() < 200 && !id.trim_matches('.').is_empty())
        .take(128);
    ids.map(|id| Tracker {
        kind: kind.into(),
        path: format!("{prefix}{}", encode(&id)),
    })
    .collect()
}

/// Reads a tracker's state. Any state that is not known to be final counts as running, including
/// `COMPLETION`.
pub fn progress(tracker: &Tracker, body: &Value) -> Progress {
    let text = |pointers: &[&str]| {
        pointers.iter().find_map(|pointer| {
            body.pointer(pointer)?
                .as_str()
                .filter(|text| !text.is_empty())
        })
    };
    let state = clean(
        text(&["/runState", "/runStatus", "/status", "/state"]).unwrap_or("no status"),
        40,
    );
    let kind = KINDS.iter().find(|kind| kind.name == tracker.kind);
    let ends_in = |finals: &[&str]| {
        finals
            .iter()
            .any(|last| state.to_uppercase().ends_with(last))
    };
    if kind.is_some_and(|kind| ends_in(kind.failed)) {
        let why = text(&[
            "/message",
            "/details",
            "/failureMessage",
            "/errorMessage",
            "/error/message",
            "/lastRequest/details",
        ]);
        let why = why
            .map(|why| format!(", saying: \"{}\"", clean(why, 1000)))
            .unwrap_or_default();
        Progress::Failed(format!(
            "The {} ended as {}{why}. It may have left something behind; see {}.",
            tracker.kind,
            quote(&state),
            tracker.path
        ))
    } else if kind.is_some_and(|kind| ends_in(kind.done)) {
        let resources = body
            .get("resources")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let is_plain = |link: &&str| {
            link.starts_with("/iaas/api/")
                && link
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"/-_".contains(&b))
        };
        let itself = (tracker.kind == "deployment").then(|| tracker.path.clone());
        Progress::Done(
            resources
                .filter(is_plain)
                .map(String::from)
                .chain(itself)
                .take(1)
                .collect(),
        )
    } else if ["APPROVAL_PENDING", "USER_INTERACTION_PENDING"].contains(&state.as_str()) {
        Progress::Running(format!("{state}: it waits for a person in VCF Automation"))
    } else {
        Progress::Running(
            body.get("progress")
                .and_then(Value::as_u64)
                .map_or(state.clone(), |percent| format!("{state} ({percent}%)")),
        )
    }
}
