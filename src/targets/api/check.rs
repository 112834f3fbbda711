//! Checking a write by following its trackers and reading the item again. That the API accepted a
//! write is never enough to call it applied.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Api, Progress, Tracker,
    preview::{self, Field},
    reply,
};
use crate::{
    base::{
        calendar::{Clock, Deadline, Span, SystemClock},
        error::TargetError,
    },
    gate::{Look, Seen, SentAt},
    model::{Args, DeviceId, Request, Step, members},
};

/// How long work that cannot be tracked is assumed to be running: after a 202 with no tracker, or
/// while its tracker cannot be found.
const UNTRACKED: Span = Span::MINUTE.times(10);

#[derive(Serialize, Deserialize)]
pub struct ExpectedItem {
    pub device: DeviceId,
    pub shows: Shows,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Shows {
    /// The item should show the body's fields. `differed` has the paths of those that it did not
    /// show before, since only they can prove that the write took effect.
    Changed {
        url: String,
        was_there: bool,
        differed: Vec<Vec<String>>,
    },
    Gone {
        url: String,
    },
    /// A new item in the collection, under the id that the reply gives for `key`.
    New {
        collection: String,
        key: String,
    },
    /// The item that owns the write's path. It is shown in the outcome, but does not prove that the
    /// write took effect.
    Owner {
        url: String,
        field: Option<(String, String)>,
    },
    /// The policy denies the item's GET, so neither that nor the write's reply is shown.
    Hidden,
    /// The API's own dry run, which is never `applied`.
    Rehearsal,
    Nothing,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Handle {
    pub trackers: Vec<Tracker>,
    pub new_item: Option<String>,
    pub is_deferred: bool,
    pub reply: Value,
}

impl Api {
    /// Reads the item at `url`; `None` if the API says that nothing is there.
    fn look_at(&self, url: &str, deadline: Deadline) -> Result<Option<Value>, TargetError> {
        let response = self.get(url, &[], deadline)?;
        match response.status.as_u16() {
            200..300 => Ok(Some(reply::body_of(
                &response,
                self.dialect.secret_names(url),
                0,
            ))),
            status if self.dialect.means_gone(url, status) => Ok(None),
            _ => Err(format!("GET {url} answered {}", reply::error_text(&response)).into()),
        }
    }

    /// What the trackers say together; `None` if there are none, or one has vanished.
    fn follow(
        &self,
        trackers: &[Tracker],
        deadline: Deadline,
    ) -> Result<Option<Progress>, TargetError> {
        let (mut made, mut failures) = (Vec::new(), Vec::new());
        for tracker in trackers {
            match self
                .look_at(&tracker.path, deadline)?
                .map(|body| self.dialect.progress(tracker, &body))
            {
                Some(Progress::Done(paths)) => made.extend(paths),
                Some(Progress::Failed(why)) => failures.push(why),
                running_or_vanished => return Ok(running_or_vanished),
            }
        }
        Ok(match failures.first() {
            None if trackers.is_empty() => None,
            None => Some(Progress::Done(made)),
            Some(why) if trackers.len() == 1 => Some(Progress::Failed(why.clone())),
            Some(why) => {
                let why = format!("{} of {} failed. {why}", failures.len(), trackers.len());
                Some(if failures.len() < trackers.len() {
                    Progress::Partly(why)
                } else {
                    Progress::Failed(why)
                })
            }
        })
    }

    pub(super) fn check_step(
        &self,
        step: &Step,
        sent: &SentAt,
        deadline: Deadline,
    ) -> Result<Look, TargetError> {
        let ExpectedItem { device, shows } =
            ExpectedItem::deserialize(&step.expect).map_err(|error| error.to_string())?;
        if device != self.device {
            let why = format!(
                "{} is now another host or organisation, so this change can no longer be checked.",
                self.name
            );
            return Err(why.into());
        }
        let handle = sent
            .handle
            .as_ref()
            .map_or(Ok(Handle::default()), Handle::deserialize)
            .map_err(|error| error.to_string())?;
        let mut observed = members(json!({"reply": handle.reply}));
        observed.retain(|_, reply| !reply.is_null());
        let (is_finished, made) = match self.follow(&handle.trackers, deadline)? {
            Some(Progress::Running(state)) => {
                observed.insert("progress".into(), state.into());
                return Ok(Look::of(Seen::Running, Some(observed.into())));
            }
            Some(Progress::Partly(why)) => {
                return Ok(Look::of(Seen::Partly(why), Some(observed.into())));
            }
            Some(Progress::Failed(why)) => {
                return Ok(Look::of(Seen::Failed(why), Some(observed.into())));
            }
            Some(Progress::Done(made)) => (true, made),
            // A tracker that was just made can take a while to appear, so a missing one counts as
            // running at first.
            None if !handle.trackers.is_empty()
                && SystemClock.now().distance(sent.at) < UNTRACKED
                && !matches!(shows, Shows::Gone { .. }) =>
            {
                return Ok(Look::of(Seen::Running, Some(observed.into())));
            }
            None => (false, Vec::new()),
        };
        let new_item = handle.new_item.or(made.into_iter().next());
        let seen = match self.reread(&shows, new_item, &step.request, &mut observed, deadline)? {
            Seen::NoWayToTell if is_finished && !matches!(shows, Shows::Rehearsal) => {
                Seen::AsPlanned
            }
            Seen::Otherwise
                if handle.is_deferred
                    && !is_finished
                    && SystemClock.now().distance(sent.at) < UNTRACKED =>
            {
                Seen::Running
            }
            seen => seen,
        };
        Ok(Look::of(seen, Some(observed.into())))
    }

    fn reread(
        &self,
        shows: &Shows,
        new_item: Option<String>,
        request: &Request,
        observed: &mut Args,
        deadline: Deadline,
    ) -> Result<Seen, TargetError> {
        let (url, proves_itself) = match (shows, &new_item) {
            (Shows::Changed { url, was_there, .. }, _) => (url, !was_there),
            (Shows::Gone { url } | Shows::Owner { url, .. }, _) => (url, false),
            (Shows::Hidden | Shows::Rehearsal, _) => return Ok(Seen::NoWayToTell),
            (_, Some(url)) => (url, true),
            _ => return Ok(Seen::NoWayToTell),
        };
        let Some(item) = self.look_at(url, deadline)? else {
            observed.insert("item".into(), Value::Null);
            return Ok(match shows {
                Shows::Gone { .. } => Seen::AsPlanned,
                Shows::Changed { .. } | Shows::New { .. } => Seen::Otherwise,
                _ => Seen::NoWayToTell,
            });
        };
        let mut shown = preview::headline(&item);
        let fields = match (&request.body, shows) {
            (Some(body), Shows::Changed { .. } | Shows::New { .. }) => Field::all_of(body),
            _ => Vec::new(),
        };
        let compared: Vec<(&Field, bool)> = fields
            .iter()
            .filter_map(|field| Some((field, field.is_shown_in(&item)?)))
            .collect();
        // Differing fields are reported first. They count against a changed item but not a new one,
        // whose fields the API may fill in or derive.
        let differing: Vec<&Field> = compared
            .iter()
            .filter(|(_, agrees)| !agrees)
            .map(|(field, _)| *field)
            .collect();
        let reported = differing
            .iter()
            .copied()
            .chain(compared.iter().map(|(field, _)| *field))
            .take(30);
        shown.extend(reported.filter_map(|field| {
            Some((
                field.path.join("."),
                preview::brief(field.in_item(&item)?, 300),
            ))
        }));
        observed.insert("item".into(), shown.into());
        Ok(match shows {
            Shows::Gone { .. } => Seen::Otherwise,
            Shows::Owner {
                field: Some((name, value)),
                ..
            } if item.get(name).is_some_and(|shown| shown != value.as_str()) => Seen::Otherwise,
            Shows::Changed { .. } | Shows::New { .. } if self.dialect.is_changing(&item) => {
                Seen::Running
            }
            Shows::Changed { .. } if !differing.is_empty() => Seen::Otherwise,
            Shows::Changed { differed, .. }
                if compared
                    .iter()
                    .any(|(field, _)| differed.contains(&field.path)) =>
            {
                Seen::AsPlanned
            }
            _ if proves_itself => Seen::AsPlanned,
            _ => Seen::NoWayToTell,
        })
    }
}
