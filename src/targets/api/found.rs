//! One operation, and the checks on a call's arguments and path.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Api, Operations, controls,
    openapi::{CatalogueEntry, Loaded, Url},
};
use crate::{
    base::{
        error::{InputError, SettingsError},
        route::{decode, fits, segments},
    },
    model::{Args, Operation},
};

#[derive(Clone, Copy)]
pub struct ApiOperation<'a> {
    pub api: &'a Api,
    pub(super) operations: &'a Operations,
    pub entry: &'a CatalogueEntry,
    pub operation: &'a Operation,
    pub writes: bool,
    pub is_kept: bool,
}

impl ApiOperation<'_> {
    pub fn load(&self) -> Result<Arc<Loaded>, SettingsError> {
        self.operations.load(&self.entry.name)
    }

    /// Checks the arguments against the document. Returns the operation's arguments, and separately
    /// Interlock's own, such as `dryRun`.
    pub fn check(&self, loaded: &Loaded, args: Args) -> Result<(Args, Args), InputError> {
        let own = controls(self.writes);
        let is_own = |name: &String| {
            own.iter().any(|(own, _)| own == name)
                && !loaded
                    .endpoint
                    .parameters
                    .iter()
                    .any(|parameter| parameter.argument == *name)
        };
        let (given, mut args): (Args, Args) = args.into_iter().partition(|(name, _)| is_own(name));
        // A string body would be sent as it is, so JSON inside it is parsed here to let the policy
        // see its fields.
        if let Some(body) = args.get_mut("body")
            && loaded
                .endpoint
                .body
                .as_ref()
                .is_some_and(|declared| declared.media.contains("json"))
            && let Some(text) = body.as_str().filter(|text| {
                text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
                    .starts_with(['{', '['])
            })
        {
            *body = serde_json::from_str(text)
                .map_err(|error| format!("`body` is not valid JSON: {error}"))?;
        }
        let schema = crate::model::members(
            serde_json::json!({"properties": own.into_iter().collect::<Value>()}),
        );
        let given = crate::model::schema::conform_arguments(given, &schema, &Args::new())?;
        Ok((
            crate::model::schema::conform_arguments(args, &loaded.schema, &loaded.definitions)?,
            given,
        ))
    }

    /// Builds the call's URL. It fails if the path values make the URL match another operation's
    /// route better, since the server would then run an operation that was not judged.
    pub fn url(&self, loaded: &Loaded, args: &Args) -> Result<Url, InputError> {
        let url = loaded.endpoint.url(args)?;
        if !self.entry.path.contains('{') {
            return Ok(url);
        }
        let decoded = decode(&url.path);
        fn fixedness(path: &str) -> impl Iterator<Item = bool> {
            segments(path).map(|segment| !segment.contains('{'))
        }
        let left_its_segment = segments(&decoded).count() != segments(&url.path).count();
        let has_better_claim = |other: &&CatalogueEntry| {
            fits(&other.path, &decoded)
                && (left_its_segment || fixedness(&other.path).gt(fixedness(&self.entry.path)))
        };
        match self
            .operations
            .catalogue
            .entries
            .iter()
            .find(has_better_claim)
        {
            Some(other) => Err(format!(
                "these path values spell another operation's route, {}; call {} if you mean that",
                other.path, other.name
            )
            .into()),
            None => Ok(url),
        }
    }

    /// The operation with this call's filled-in path added to its routes, so that a policy can
    /// match either the template or the real path.
    pub fn operation_at(&self, url: &Url) -> Operation {
        let mut operation = self.operation.clone();
        if url.path != self.entry.path {
            operation
                .routes
                .push(format!("{} {}", self.entry.method, url.path));
        }
        operation
    }
}
