//! Finding and reading the item that a write is about.

use serde_json::Value;

use super::{
    ApiOperation,
    openapi::{Place, Url},
    reply,
};
use crate::{
    base::{
        calendar::Deadline,
        route::{encode, is_parameter, segments},
        text::text_of,
    },
    gate::PlanError,
    model::Args,
};

/// The item that a write is about, and where to read it.
pub(super) struct Item {
    pub read_by: String,
    pub url: String,
    /// Whether the item is at the write's own path, as opposed to a parent of that path.
    pub is_itself: bool,
    pub state: ItemState,
}

pub(super) enum ItemState {
    There(Value),
    Gone,
    Unread,
}

impl ApiOperation<'_> {
    /// The GETs for the write's own path and for the items that own it, nearest first. The flag is
    /// true for the write's own path.
    pub(super) fn readers<'a>(
        &'a self,
        url: &'a Url,
    ) -> impl Iterator<Item = (ApiOperation<'a>, Url, bool)> {
        let length = segments(&self.entry.path).count();
        let prefix = |path: &str, length| {
            segments(path)
                .take(length)
                .flat_map(|segment| ["/", segment])
                .collect::<String>()
        };
        (1..=length).rev().filter_map(move |kept| {
            let template = prefix(&self.entry.path, kept);
            let is_item = segments(&template).next_back().is_some_and(is_parameter);
            let may_be_itself = kept == length && self.entry.method != "POST";
            if !is_item && !may_be_itself {
                return None;
            }
            let reader = self
                .api
                .find(&self.operations.on_path("GET", &template)?.name)?;
            let endpoint = &reader.load().ok()?.endpoint;
            let needs_more = endpoint
                .parameters
                .iter()
                .any(|each| each.place != Place::Path && each.required && each.default.is_none());
            let defaults = endpoint
                .parameters_in(Place::Query)
                .filter_map(|each| Some((each.name.clone(), text_of(each.default.as_ref()?))));
            ((is_item || !endpoint.is_list) && !needs_more).then(|| {
                (
                    reader,
                    Url {
                        path: prefix(&url.path, kept),
                        query: defaults.collect(),
                    },
                    may_be_itself,
                )
            })
        })
    }

    /// The GET for what a POST to a collection makes.
    pub(super) fn reader_of_new(&self) -> Option<ApiOperation<'_>> {
        if self.entry.method != "POST" {
            return None;
        }
        let entry = self
            .operations
            .on_path("GET", &format!("{}/{{id}}", self.entry.path))?;
        self.api.find(&entry.name)
    }

    /// The GET for an item that only the body names: one that it acts on, or one that a POST would
    /// overwrite.
    pub(super) fn named_in_body(
        &self,
        url: &Url,
        args: &Args,
        about: Option<String>,
    ) -> Option<(ApiOperation<'_>, Url, bool)> {
        let id = args
            .get("body")
            .and_then(|body| body.get("id")?.as_str())
            .filter(|id| !id.trim_matches('.').is_empty());
        let (reader, path, is_itself) = match about {
            Some(path) => (
                self.api.find(
                    &self
                        .operations
                        .on_path("GET", &format!("{}/{{id}}", path.rsplit_once('/')?.0))?
                        .name,
                )?,
                path,
                false,
            ),
            None => (
                self.reader_of_new()?,
                format!("{}/{}", url.path, encode(id?)),
                true,
            ),
        };
        Some((
            reader,
            Url {
                path,
                query: Vec::new(),
            },
            is_itself,
        ))
    }

    pub(super) fn item(
        &self,
        reader: Option<(ApiOperation, Url, bool)>,
        is_unseen: bool,
        deadline: Deadline,
    ) -> Result<Option<Item>, PlanError> {
        let Some((reader, url, is_itself)) = reader else {
            return Ok(None);
        };
        let (api, url) = (self.api, url.to_string());
        let state = match if is_unseen {
            None
        } else {
            Some(api.get(&url, &[], deadline)?)
        } {
            Some(response) if response.status.is_success() => {
                ItemState::There(reply::body_of(&response, api.dialect.secret_names(&url), 0))
            }
            Some(response) if is_itself && response.status == 404 => ItemState::Gone,
            Some(response)
                if is_itself || !response.status.is_client_error() || response.status == 401 =>
            {
                return Err(PlanError::Unreadable(format!(
                    "GET {url} answered {}",
                    reply::error_text(&response)
                )));
            }
            _ => ItemState::Unread,
        };
        Ok(Some(Item {
            read_by: reader.entry.name.clone(),
            url,
            is_itself,
            state,
        }))
    }
}
