//! An API as the gate and dispatch see it. However an operation is reached, it is the operation
//! that the policy judges.

use serde_json::{Value, json};

use super::{
    Api, ApiOperation, Layout, Meta, error_text,
    tools::{OperationName, Query, Test},
};
use crate::{
    base::{
        calendar::Deadline,
        error::{InputError, TargetError},
        text::{counted, quote, suggestion, text_of, warn},
    },
    gate::{Context, Look, Permit, PlanError, Planned, Refusal, Sent, SentAt, Target},
    model::{
        Args, Call, DeviceId, Diagnosis, Operation, Reason, Rule, Step, members,
        schema::conform_arguments,
        tool::{Tool, parse},
    },
    policy::Policy,
    targets::{Declarations, Prepared, Provider, Reading},
};

/// In the automatic layout, operations are listed as tools only up to this number, because some
/// clients accept no more.
const MOST_LISTED: usize = 40;
const SEARCH_RESULTS: usize = 10;

impl Target for Api {
    fn lock_name(&self) -> &str {
        self.device.as_str()
    }

    fn plan(&self, call: &Call, context: &Context) -> Result<Planned, PlanError> {
        let found = self
            .find(&call.tool)
            .filter(|found| found.is_kept && found.writes);
        found
            .ok_or_else(|| {
                PlanError::Elsewhere(format!("{} is not offered by this process.", call.tool))
            })?
            .plan(call, context.deadline())
    }

    fn send(&self, permit: Permit, deadline: Deadline) -> Sent {
        self.send_step(permit, deadline)
    }

    fn check(
        &self,
        _: &str,
        step: &Step,
        sent: &SentAt,
        deadline: Deadline,
    ) -> Result<Look, TargetError> {
        self.check_step(step, sent, deadline)
    }
}

impl Provider for Api {
    fn declarations(&self) -> &dyn Declarations {
        &self.tools
    }

    fn unknown_tools(&self) -> Vec<String> {
        if self.tools.operations.is_none() {
            self.dialect.tool_prefixes()
        } else {
            Vec::new()
        }
    }

    fn target_names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn writes(&self, tool: &str) -> Option<bool> {
        self.find(tool)
            .map(|found| found.writes)
            .or_else(|| Some(self.meta(tool)? == Meta::Write))
    }

    fn tools(&self, context: &Context) -> Vec<Tool> {
        let usable = self.usable(context);
        let lists_each = self.layout == Layout::Each
            || (self.layout == Layout::Automatic && usable.len() <= MOST_LISTED);
        let is_listed = |meta: &Meta| match meta {
            Meta::Status => true,
            Meta::Describe => self.tools.operations.is_some(),
            Meta::Search => !lists_each,
            Meta::Read => !lists_each && usable.iter().any(|found| !found.writes),
            Meta::Write => !lists_each && usable.iter().any(|found| found.writes),
        };
        let mut tools: Vec<Tool> = Meta::ALL
            .into_iter()
            .filter(is_listed)
            .map(|meta| meta.tool(&self.name))
            .collect();
        tools.retain(|tool| self.allows(tool.name(), context).is_ok());
        if lists_each {
            tools.extend(usable.iter().filter_map(|found| {
                found
                    .tool()
                    .inspect_err(|error| warn(&error.to_string()))
                    .ok()
            }));
        }
        tools
    }

    fn unwrap(&self, call: &Call) -> Result<Option<Call>, InputError> {
        let Some(meta @ (Meta::Read | Meta::Write)) = self.meta(&call.tool) else {
            return Ok(None);
        };
        let mut outer = conform_arguments(
            call.args.clone(),
            &meta.tool(&self.name).schema,
            &Args::new(),
        )?;
        let found = self.named(&text_of(
            &outer.shift_remove("tool").ok_or("`tool` is required")?,
        ))?;
        if found.writes != (meta == Meta::Write) {
            let (does, other) = if found.writes {
                ("writes", Meta::Write)
            } else {
                ("only reads", Meta::Read)
            };
            return Err(format!(
                "{} {does}, so {} cannot call it; use {}.",
                found.entry.name,
                call.tool,
                other.name(&self.name)
            )
            .into());
        }
        let mut inner = outer
            .shift_remove("arguments")
            .map_or_else(Args::new, members);
        // An outer `dryRun: false`, which some clients fill in, must not cancel an inner `true`.
        inner.extend(outer.into_iter().filter(|(_, value)| *value != false));
        Ok(Some(Call::new(&found.entry.name, inner)))
    }

    fn allows(&self, tool: &str, context: &Context) -> Result<(), Reason> {
        match self.find(tool) {
            Some(found) => self.allows_operation(&found, context),
            None if self.meta(tool) == Some(Meta::Write) => Ok(()),
            None => context.may_read(&Operation::named(tool)),
        }
    }

    fn prepare(&self, call: Call, context: &Context) -> Result<Prepared, Refusal> {
        self.named(&call.tool)?
            .prepare(call.args, &|read| self.may_read(read, context).is_ok())
    }

    fn read(&self, call: Call, context: &Context) -> Result<Reading, Refusal> {
        let Some(meta) = self.meta(&call.tool) else {
            let found = self.named(&call.tool)?;
            let loaded = found.load()?;
            let (args, controls) = found.check(&loaded, call.args)?;
            let url = found.url(&loaded, &args)?;
            self.may_read(&found.operation_at(&url), context)?;
            return found.read(&args, &controls, url, context.deadline());
        };
        let (args, _) = meta.tool(&self.name).check(call.args)?;
        match meta {
            Meta::Describe => self.describe(&parse::<OperationName>(&args)?.tool, context),
            Meta::Search => self.search_usable(&parse::<Query>(&args)?.query, context),
            _ => Ok(self
                .connection_status(parse::<Test>(&args)?.test == Some(true), context)
                .0),
        }
    }

    fn usable_writes(&self, context: &Context) -> Vec<Operation> {
        self.usable(context)
            .iter()
            .filter(|found| found.writes)
            .map(|found| found.operation.clone())
            .collect()
    }

    fn devices(&self, _: &Context) -> Vec<(String, Result<DeviceId, TargetError>)> {
        vec![(self.name.clone(), Ok(self.device.clone()))]
    }

    fn checkup(&self, _: Option<&Policy>, context: &Context) -> Vec<Diagnosis> {
        let (name, advice) = (&self.name, self.dialect.advice());
        let catalogue = match self.all().count() {
            0 => Diagnosis::problem(
                format!("{name}: there are no operations"),
                advice.get_documents,
            ),
            count => Diagnosis::Ok(format!("{name}: {}", counted(count, "operation"))),
        };
        let login = match self.test(context.deadline()) {
            Ok(detail) => Diagnosis::Ok(format!("{name}: {detail}")),
            Err(why) => Diagnosis::problem(why, advice.check_login),
        };
        let weakness = self
            .credentials
            .weakness()
            .map(|(finding, fix)| Diagnosis::warning(format!("{name}: {finding}"), fix));
        [catalogue, login].into_iter().chain(weakness).collect()
    }

    fn test_connection(&self, context: &Context) -> Option<Reading> {
        let (status, detail) = self.connection_status(true, context);
        Some(Reading {
            text: Some(format!(
                "{}: {}, {}",
                self.name,
                counted(self.all().count(), "operation"),
                detail?
            )),
            ..status
        })
    }
}

impl Api {
    /// Which of the API's general tools (search, describe and so on) has this name. `None` if an
    /// operation has the name, since operations take precedence.
    fn meta(&self, tool: &str) -> Option<Meta> {
        if self.find(tool).is_some() {
            None
        } else {
            Meta::ALL
                .into_iter()
                .find(|meta| meta.name(&self.name) == tool)
        }
    }

    fn no_catalogue(&self) -> String {
        format!(
            "No API documents have been compiled yet. The owner runs {}, and restarts the server.",
            self.dialect.advice().get_documents
        )
    }

    fn named(&self, name: &str) -> Result<ApiOperation<'_>, InputError> {
        self.find(name.trim())
            .ok_or_else(|| match self.tools.operations {
                None => self.no_catalogue().into(),
                Some(_) => format!(
                    "There is no operation called {}{}",
                    quote(name),
                    suggestion(name, self.all().map(|found| found.entry.name.as_str()))
                )
                .into(),
            })
    }

    fn allows_operation(&self, found: &ApiOperation, context: &Context) -> Result<(), Reason> {
        if !found.is_kept {
            let settings = self.dialect.advice().filter_settings;
            Err(Reason::new(
                Rule::Filters,
                format!(
                    "The owner's settings ({settings}) leave {} out.",
                    found.entry.name
                ),
            ))
        } else if found.writes {
            context.could_write(found.operation, std::slice::from_ref(&self.name))
        } else {
            context.may_read(found.operation)
        }
    }

    /// Checks that the policy allows both the operation and the `_read` wrapper tool, so that
    /// denying the wrapper denies every read operation.
    fn may_read(&self, operation: &Operation, context: &Context) -> Result<(), Reason> {
        context.may_read(operation)?;
        context.may_read(&Operation::named(&Meta::Read.name(&self.name)))
    }

    fn usable(&self, context: &Context) -> Vec<ApiOperation<'_>> {
        let reads = self.may_read(&Operation::default(), context).is_ok();
        self.all()
            .filter(|found| {
                (found.writes || reads) && self.allows_operation(found, context).is_ok()
            })
            .collect()
    }

    fn describe(&self, tool: &str, context: &Context) -> Result<Reading, Refusal> {
        let found = self.named(tool)?;
        let (mut described, why_not) = (
            found.describe()?,
            self.allows_operation(&found, context).err(),
        );
        described.extend(members(
            json!({"loaded": why_not.is_none(), "whyNot": why_not.map(|reason| reason.message)}),
        ));
        Ok(Value::from(described).into())
    }

    fn search_usable(&self, query: &str, context: &Context) -> Result<Reading, Refusal> {
        let matches = self
            .search(query)?
            .into_iter()
            .filter(|(found, _)| self.allows_operation(found, context).is_ok());
        let line = |(ApiOperation { entry, writes, .. }, title)| json!({"tool": entry.name, "method": entry.method, "path": entry.path, "summary": title, "writes": writes});
        let operations: Value = matches.take(SEARCH_RESULTS).map(line).collect();
        Ok(json!({"operations": operations, "note": "Operations that the owner's filters or policy rule out are not shown."}).into())
    }

    /// Logs in, and makes one request.
    fn test(&self, deadline: Deadline) -> Result<String, TargetError> {
        let Some(path) = self.credentials.test_path() else {
            return self
                .credentials
                .get(deadline)
                .map(|_| "no request is known that tests this API".into());
        };
        match self.probe(path, deadline)? {
            response if response.status.is_success() || response.status == 403 => {
                Ok(format!("GET {path} -> HTTP {}", response.status))
            }
            response => Err(format!("GET {path} answered {}", error_text(&response)).into()),
        }
    }

    /// The answer of the `connection_status` tool, and the result of the connection test if `tests`
    /// asks for one.
    fn connection_status(&self, tests: bool, context: &Context) -> (Reading, Option<String>) {
        let tested = if tests {
            Some(self.test(context.deadline()))
        } else {
            None
        };
        let (mut status, usable) = (self.credentials.status(), self.usable(context));
        let writes = usable.iter().filter(|found| found.writes).count();
        let kept = self.all().filter(|found| found.is_kept).count();
        let operations = json!({"inCatalogue": self.all().count(), "afterFilters": kept, "reads": usable.len() - writes, "writes": writes});
        status.extend(members(
            json!({"readOnly": writes == 0, "operations": operations}),
        ));
        if self.tools.operations.is_none() {
            status.insert("note".into(), self.no_catalogue().into());
        }
        let is_error = matches!(tested, Some(Err(_)));
        let detail = tested.map(|tested| tested.unwrap_or_else(|why| why.to_string()));
        if let Some(detail) = &detail {
            status.insert("test".into(), json!({"ok": !is_error, "detail": detail}));
        }
        (
            Reading {
                is_error,
                ..Value::from(status).into()
            },
            detail,
        )
    }
}
