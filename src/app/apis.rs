//! An API's tools. However an operation is reached, it is the operation that the policy judges.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{App, ToolResult, check};
use crate::{
    base::{
        secret::sha256_hex,
        text::{quote, suggestion},
    },
    gate::{Gate, Refusal},
    model::{Args, Call, Operation, Reason, Status, members, tool::Tool},
    policy::Vocabulary,
    targets::api::{Api, ApiOperation, Layout, Meta},
};

/// Some clients take no more tools than this.
const MOST_LISTED: usize = 40;
const SEARCH_RESULTS: usize = 10;
const NO_CATALOGUE: &str = "No API documents have been compiled yet. The owner runs `interlock vcfa sync`, or `interlock vcfa import`, and restarts the server.";

impl App {
    /// Why no call of this operation can succeed, if none can.
    pub fn forbids_operation(&self, gate: &Gate, found: &ApiOperation) -> Option<Reason> {
        if !found.is_kept {
            return Some(Reason::new(
                "filters",
                format!(
                    "The owner's settings (VCFA_SERVICES, VCFA_READ_ONLY and the like) leave {} out.",
                    found.entry.name
                ),
            ));
        }
        self.forbids_on(gate, found.operation, found.writes, std::slice::from_ref(&found.api.name))
    }

    /// Denying `vcfa_read` denies the operations that it would reach, too.
    fn may_read(&self, gate: &Gate, api: &Api, operation: &Operation) -> Result<(), Reason> {
        [operation, &Operation::named(&Meta::Read.name(&api.name))]
            .into_iter()
            .find_map(|each| self.forbids_on(gate, each, false, &[]))
            .map_or(Ok(()), Err)
    }

    pub(super) fn usable<'a>(&self, gate: &Gate, api: &'a Api) -> Vec<ApiOperation<'a>> {
        let reads = self.may_read(gate, api, &Operation::default()).is_ok();
        api.all().filter(|found| (found.writes || reads) && self.forbids_operation(gate, found).is_none()).collect()
    }

    pub(super) fn api_tools(&self, gate: &Gate, api: &Api) -> Vec<Tool> {
        let usable = self.usable(gate, api);
        let lists_each = api.layout == Layout::Each || (api.layout == Layout::Automatic && usable.len() <= MOST_LISTED);
        let is_listed = |meta: &Meta| match meta {
            Meta::Status => true,
            Meta::Describe => api.operations.is_some(),
            Meta::Search => !lists_each,
            Meta::Read => !lists_each && usable.iter().any(|found| !found.writes),
            Meta::Write => !lists_each && usable.iter().any(|found| found.writes),
        };
        let metas = Meta::ALL.into_iter().filter(is_listed).map(|meta| meta.tool(&api.name));
        let metas = metas.filter(|tool| tool.writes() || self.forbids(gate, tool).is_none());
        // Many operations take the same arguments, and can share one schema.
        let mut schemas = HashMap::new();
        let each = usable.iter().filter(|_| lists_each).filter_map(|found| {
            let mut tool = found.tool().ok()?;
            tool.schema =
                schemas.entry(sha256_hex(serde_json::to_vec(&tool.schema).ok()?)).or_insert(tool.schema).clone();
            Some(tool)
        });
        metas.chain(each).collect()
    }

    pub(super) fn call_meta(&self, gate: &Gate, api: &Api, meta: Meta, args: Args) -> ToolResult {
        let tool = meta.tool(&api.name);
        let answer = match meta {
            Meta::Read | Meta::Write => {
                unwrap_call(api, &tool, args.clone()).map(|(found, args)| self.call_operation(gate, found, args))
            }
            _ => self
                .forbids(gate, &tool)
                .map_or(Ok(()), Err)
                .map_err(Refusal::from)
                .and_then(|()| self.ask_about(gate, api, meta, &check(&tool, args.clone())?.0)),
        };
        answer.unwrap_or_else(|refusal| match meta {
            Meta::Write => gate.refuse(&Call::new(tool.name(), args), refusal).into(),
            _ => refusal.into(),
        })
    }

    fn ask_about(&self, gate: &Gate, api: &Api, meta: Meta, args: &Args) -> Result<ToolResult, Refusal> {
        let text = |name| args.get(name).and_then(Value::as_str).unwrap_or_default();
        match meta {
            Meta::Describe => {
                let found = find(api, text("tool"))?;
                let (mut described, forbidden) =
                    (found.describe().map_err(Refusal::invalid)?, self.forbids_operation(gate, &found));
                described.extend(members(
                    json!({"loaded": forbidden.is_none(), "whyNot": forbidden.map(|reason| reason.message)}),
                ));
                Ok(Value::from(described).into())
            }
            Meta::Search => {
                let matches = api
                    .search(text("query"))
                    .map_err(Refusal::invalid)?
                    .into_iter()
                    .filter(|(found, _)| self.forbids_operation(gate, found).is_none());
                let line = |(found, title): (ApiOperation, &str)| json!({"tool": found.entry.name, "method": found.entry.method, "path": found.entry.path, "summary": title, "writes": found.writes});
                let operations: Value = matches.take(SEARCH_RESULTS).map(line).collect();
                Ok(json!({"operations": operations, "note": "Operations that the owner's filters or policy rule out are not shown."}).into())
            }
            _ => Ok(self.connection_status(gate, api, args.get("test") == Some(&Value::Bool(true)))),
        }
    }

    pub fn connection_status(&self, gate: &Gate, api: &Api, tests: bool) -> ToolResult {
        let tested = tests.then(|| {
            let Some(path) = api.credentials.test_path() else {
                return api.credentials.get(gate.deadline).map(|_| "no request is known that tests this API".into());
            };
            match api.probe(path, gate.deadline)? {
                response if response.status.is_success() || response.status == 403 => {
                    Ok(format!("GET {path} -> HTTP {}", response.status))
                }
                response => Err(format!("GET {path} answered {}", crate::targets::api::error_text(&response))),
            }
        });
        let (mut status, usable) = (api.credentials.status(), self.usable(gate, api));
        let writes = usable.iter().filter(|found| found.writes).count();
        let operations = json!({"inCatalogue": api.all().count(), "afterFilters": api.all().filter(|found| found.is_kept).count(), "reads": usable.len() - writes, "writes": writes});
        status.extend(members(json!({"readOnly": writes == 0, "operations": operations})));
        status.extend(api.operations.is_none().then(|| ("note".into(), NO_CATALOGUE.into())));
        status.extend(
            tested.clone().map(|tested| {
                ("test".into(), json!({"ok": tested.is_ok(), "detail": tested.unwrap_or_else(|why| why)}))
            }),
        );
        ToolResult { is_error: tested.is_some_and(|tested| tested.is_err()), ..Value::from(status).into() }
    }

    pub(super) fn call_operation(&self, gate: &Gate, found: ApiOperation, args: Args) -> ToolResult {
        if !found.writes {
            return self.read_operation(gate, found, args).unwrap_or_else(ToolResult::from);
        }
        match self.prepare_operation(gate, found, args.clone()) {
            Ok((call, dry_run)) => gate.request(
                found.api,
                &call,
                if dry_run { crate::gate::CallKind::DryRun } else { crate::gate::CallKind::Asking },
            ),
            Err(refusal) => gate.refuse(&Call::new(&found.entry.name, args), refusal),
        }
        .into()
    }

    pub fn prepare_operation(&self, gate: &Gate, found: ApiOperation, args: Args) -> Result<(Call, bool), Refusal> {
        gate.require_sound_policies()?;
        self.forbids_operation(gate, &found).map_or(Ok(()), Err)?;
        found.prepare(args, &|read| self.may_read(gate, found.api, read).is_ok()).map_err(Refusal::invalid)
    }

    fn read_operation(&self, gate: &Gate, found: ApiOperation, args: Args) -> Result<ToolResult, Refusal> {
        self.forbids_operation(gate, &found).map_or(Ok(()), Err)?;
        let (args, controls) = found.check(args).map_err(Refusal::invalid)?;
        let url = found.url(&args).map_err(Refusal::invalid)?;
        self.may_read(gate, found.api, &found.operation_at(&url))?;
        let reading = found
            .read(&args, &controls, url, gate.deadline)
            .map_err(|why| Refusal { status: Status::Failed, reason: Reason::new("request", why) })?;
        Ok(ToolResult { is_error: reading.is_error, text: Some(reading.text), ..reading.value.into() })
    }

    /// The operation that a name stands for in any catalogue, for checking `[reads]` against it.
    pub(super) fn read_named(&self, name: &str) -> Operation {
        self.toolbox.reads().iter().find(|read| read.tool == name).cloned().unwrap_or_else(|| Operation::named(name))
    }
}

fn find<'a>(api: &'a Api, name: &str) -> Result<ApiOperation<'a>, Refusal> {
    api.find(name.trim()).ok_or_else(|| match api.operations {
        None => Refusal::invalid(NO_CATALOGUE),
        Some(_) => Refusal::invalid(format!(
            "There is no operation called {}{}",
            quote(name),
            suggestion(name, api.all().map(|found| found.entry.name.as_str()))
        )),
    })
}

/// The operation inside a call of `vcfa_read` or `vcfa_write`, and its arguments.
pub fn unwrap_call<'a>(api: &'a Api, wrapper: &Tool, args: Args) -> Result<(ApiOperation<'a>, Args), Refusal> {
    let mut outer =
        crate::model::schema::conform_arguments(args, &wrapper.schema, &Args::new()).map_err(Refusal::invalid)?;
    let found = find(api, outer.shift_remove("tool").as_ref().and_then(Value::as_str).unwrap_or_default())?;
    if found.writes != wrapper.writes() {
        let (does, other) = if found.writes { ("writes", Meta::Write) } else { ("only reads", Meta::Read) };
        return Err(Refusal::invalid(format!(
            "{} {does}, so {} cannot call it; use {}.",
            found.entry.name,
            wrapper.name(),
            other.name(&api.name)
        )));
    }
    let mut inner = outer.shift_remove("arguments").map(members).unwrap_or_default();
    // An outer `dryRun: false`, which some clients fill in, must not cancel an inner `true`.
    inner.extend(outer.into_iter().filter(|(_, value)| *value != false));
    Ok((found, inner))
}
