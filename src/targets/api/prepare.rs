//! Checking a write's arguments, and taking its secrets out, before it goes to the gate.

use serde_json::{Value, json};

use super::{ApiOperation, openapi::Place, tools::AGAIN};
use crate::{
    base::redact::MARK_START,
    gate::Refusal,
    model::{Args, Call, tool::DRY_RUN},
    targets::Prepared,
    wire::http::{UPLOAD_CONTENT, encode_body},
};

const MAX_BYTES: usize = 12 * 1024 * 1024;
/// The size limit of the arguments that go into the log, once secrets and files are taken out.
const MAX_LOGGED_BYTES: usize = 200 * 1024;
/// An internal argument that marks a call whose item the policy does not let the agent read.
pub(super) const UNSEEN: &str = "interlock:unseen";

impl ApiOperation<'_> {
    /// The call as it is judged, logged and stored, with its secrets left in this process's memory.
    pub fn prepare(
        &self,
        args: Args,
        may_read: &dyn Fn(&crate::model::Operation) -> bool,
    ) -> Result<Prepared, Refusal> {
        if serde_json::to_vec(&args).is_ok_and(|json| json.len() > MAX_BYTES) {
            return Err(Refusal::invalid(
                "the arguments are larger than the limit of 12 MiB",
            ));
        }
        let loaded = self.load()?;
        let (mut args, controls) = self.check(&loaded, args)?;
        if json!(args).to_string().contains(MARK_START) {
            return Err(Refusal::invalid(
                "the arguments hold a redaction mark, which would overwrite a real secret. Leave that field out, or give its true value",
            ));
        }
        let url = self.url(&loaded, &args)?;
        loaded.endpoint.headers(&args)?;
        loaded
            .endpoint
            .body
            .as_ref()
            .zip(args.get("body"))
            .map(|(declared, body)| encode_body(&declared.media, body))
            .transpose()?;
        let names = [
            self.api.dialect.secret_names(&self.entry.path),
            &[UPLOAD_CONTENT],
        ]
        .concat();
        for (name, value) in args.iter_mut().filter(|(name, _)| {
            !loaded
                .endpoint
                .parameters_in(Place::Path)
                .any(|parameter| parameter.argument == **name)
        }) {
            let mut named = json!({name: value.take()});
            self.api.client.vault().seal(&mut named, &names)?;
            *value = named.get_mut(name).map(Value::take).unwrap_or_default();
        }
        if json!(args).to_string().len() > MAX_LOGGED_BYTES {
            return Err(Refusal::invalid(
                "the arguments, apart from files, are larger than the limit of 200 KiB",
            ));
        }
        let about = self.api.dialect.hazards(&loaded, &mut args.clone())?.about;
        let is_unseen = self
            .readers(&url)
            .chain(self.named_in_body(&url, &args, about))
            .any(|(reader, url, _)| !may_read(&reader.operation_at(&url)))
            || self
                .reader_of_new()
                .is_some_and(|reader| !may_read(reader.operation));
        let is_set = |name| controls.get(name) == Some(&Value::Bool(true));
        args.extend(
            [(AGAIN, is_set(AGAIN)), (UNSEEN, is_unseen)]
                .into_iter()
                .filter(|(_, is_set)| *is_set)
                .map(|(name, _)| (name.into(), true.into())),
        );
        Ok(Prepared {
            call: Call::new(&self.entry.name, args),
            is_dry_run: is_set(DRY_RUN),
        })
    }
}
