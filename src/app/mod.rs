//! Wiring and dispatch: one way to read, one way to write. Every front calls only this.

mod apis;
mod approvals;
mod changes;
mod charger_context;
pub mod config;
mod overview;
mod policy_words;
mod reconcile;
mod toolbox;
mod vocabulary;

pub use apis::unwrap_call;
pub use approvals::Question;
pub use policy_words::PolicyInWords;
pub use toolbox::{CONFIRM, Callable, Toolbox, UNDO};

use std::{cell::RefCell, sync::Arc};

use serde_json::{Value, json};

use crate::{
    audit::Log,
    base::{
        calendar::{Clock, Deadline, Zone},
        home::Home,
        text::{quote, suggestion},
    },
    gate::{
        CallKind, Gate, Refusal, Reply, Target, UNKNOWN_TOOL,
        policies::{InForce, PolicyFile, Source},
    },
    model::{Args, Call, Caller, ChangeId, Operation, Reason, Status, tool::Tool},
    targets::charging::{Fleet, Rank, ReadOptions},
    wire::phone::{Notice, Notifier},
};
use config::Config;

/// Of one call's arguments, as JSON.
const MAX_ARGUMENT_BYTES: usize = 16 * 1024;

pub struct Setup {
    pub home: Home,
    pub config: Config,
    pub policy: Source,
    pub read_only: bool,
    pub clock: Arc<dyn Clock>,
}

pub struct App {
    pub home: Home,
    pub log: Log,
    pub zone: Zone,
    pub clock: Arc<dyn Clock>,
    pub fleet: Fleet,
    pub toolbox: Toolbox,
    policy: PolicyFile,
    read_only: bool,
    notifier: Option<Notifier>,
}

/// Who a call comes from, and the policy of their own that they are held to as well.
#[derive(Clone)]
pub struct Client {
    pub caller: Caller,
    pub policy: Option<Arc<PolicyFile>>,
}

impl Client {
    pub fn claiming(name: &str) -> Self {
        Self { caller: Caller::claiming(name), policy: None }
    }
}

/// A tool's result.
pub struct ToolResult {
    pub value: Value,
    /// For the result's text, in place of the JSON.
    pub text: Option<String>,
    pub is_error: bool,
    /// The change that now waits for a person.
    pub awaits_person: Option<ChangeId>,
}

impl ToolResult {
    /// Why a call was refused, or ended as it did.
    pub fn reason(&self) -> Option<&str> {
        self.value.pointer("/reasons/0/message")?.as_str()
    }
}

impl From<Reply> for ToolResult {
    fn from(reply: Reply) -> Self {
        let awaits_person = reply.change_id.filter(|_| reply.status == Status::NeedsApproval);
        Self { is_error: reply.status.is_error(), value: json!(reply), text: None, awaits_person }
    }
}

impl From<Refusal> for ToolResult {
    fn from(refusal: Refusal) -> Self {
        Reply::from(refusal).into()
    }
}

impl From<Value> for ToolResult {
    fn from(value: Value) -> Self {
        Self { value, text: None, is_error: false, awaits_person: None }
    }
}

impl App {
    /// Touches no device and writes nothing. An error is a mistake in the owner's settings.
    pub fn open(Setup { home, config, policy, read_only, clock }: Setup) -> Result<Self, String> {
        let zone = config.zone();
        let fleet = Fleet::new(&config, &home, zone, clock.clone())?;
        let apis = config.open_apis(&home)?;
        let other_catalogues = Toolbox::other_catalogues(&home, &apis);
        let toolbox = Toolbox::new(fleet.names(), fleet.broker.is_some(), apis, other_catalogues);
        let policy = PolicyFile::open(policy, &toolbox)?;
        let log = Log::at(home.log(), clock.clone());
        Ok(Self {
            home,
            log,
            zone,
            clock,
            fleet,
            toolbox,
            policy,
            read_only,
            notifier: config.notify.map(Notifier::new),
        })
    }

    /// The gate as it stands now for one call of this client's.
    pub fn gate<'a>(&'a self, client: &'a Client, deadline: Deadline) -> Gate<'a> {
        let files = [Some(&self.policy), client.policy.as_deref()];
        self.gate_under(
            files.into_iter().flatten().map(|file| file.in_force(&self.toolbox)).collect(),
            &client.caller,
            deadline,
        )
    }

    fn gate_under<'a>(&'a self, policies: Vec<InForce>, caller: &'a Caller, deadline: Deadline) -> Gate<'a> {
        let Self { log, home, clock, zone, read_only, notifier, .. } = self;
        Gate {
            log,
            home,
            clock: &**clock,
            zone: *zone,
            caller,
            policies,
            read_only: *read_only,
            has_phone: notifier.is_some(),
            deadline,
            notices: RefCell::default(),
        }
    }

    /// Tools that the policy can never allow are left out.
    pub fn tools(&self, client: &Client) -> Vec<Tool> {
        let gate = self.gate(client, Deadline::for_call());
        let offered = self.toolbox.offered().filter(|tool| self.forbids(&gate, tool).is_none());
        let mut tools: Vec<Tool> =
            offered.cloned().chain(self.toolbox.apis().iter().flat_map(|api| self.api_tools(&gate, api))).collect();
        if !tools.iter().any(|tool| tool.writes() && tool.name() != CONFIRM && tool.name() != UNDO) {
            tools.retain(|tool| !tool.writes());
        }
        tools
    }

    /// For a front that shows what a tool would, without calling it.
    pub fn may_call(&self, client: &Client, tool: &str) -> bool {
        self.toolbox
            .find(tool)
            .is_some_and(|tool| self.forbids(&self.gate(client, Deadline::for_call()), tool).is_none())
    }

    /// Why no call of this tool can succeed, if none can.
    pub fn forbids(&self, gate: &Gate, tool: &Tool) -> Option<Reason> {
        match tool.name() {
            CONFIRM => self.started_read_only(),
            name => {
                let also_shown = || {
                    self.forbids_on(
                        gate,
                        &Operation::named(crate::targets::charging::tools::also_shows(name)?),
                        false,
                        &[],
                    )
                };
                self.forbids_on(gate, &tool.operation, tool.writes(), &self.fleet.names()).or_else(also_shown)
            }
        }
    }

    fn forbids_on(&self, gate: &Gate, operation: &Operation, writes: bool, targets: &[String]) -> Option<Reason> {
        let mut policies = gate.policies.iter().map(|in_force| &in_force.policy);
        if writes {
            return self.started_read_only().or_else(|| {
                Some(policies.find(|policy| !policy.could_allow(operation, targets))?.why_never(operation))
            });
        }
        let is_denied = policies.any(|policy| !policy.allows_reading(operation));
        is_denied
            .then(|| Reason::new("reads.deny", format!("The policy does not let the agent call {}.", operation.tool)))
    }

    fn started_read_only(&self) -> Option<Reason> {
        crate::policy::Stops { read_only: self.read_only, ..Default::default() }.denial()
    }

    /// Blocks until the call is over and logged, whatever becomes of the caller.
    pub fn call(&self, client: &Client, tool: &str, args: Args, deadline: Deadline) -> ToolResult {
        let gate = self.gate(client, deadline);
        let answer = match self.resolve(client, tool) {
            Ok(Callable::BuiltIn(tool)) if tool.writes() => self.write(&gate, tool, args, CallKind::Asking).into(),
            Ok(Callable::BuiltIn(tool)) => self.read(&gate, tool, args).unwrap_or_else(ToolResult::from),
            Ok(Callable::Meta(api, meta)) => self.call_meta(&gate, api, meta, args),
            Ok(Callable::Operation(found)) => self.call_operation(&gate, found, args),
            Err(refusal) => gate.refuse(&Call::new(UNKNOWN_TOOL, args), refusal).into(),
        };
        self.with_notices_sent(&gate, answer)
    }

    pub fn resolve(&self, client: &Client, name: &str) -> Result<Callable<'_>, Refusal> {
        self.toolbox.resolve(name).ok_or_else(|| {
            let hint = suggestion(name, self.tools(client).iter().map(Tool::name));
            Refusal::invalid(format!("There is no tool called {}{hint}", quote(name)))
        })
    }

    fn read(&self, gate: &Gate, tool: &Tool, args: Args) -> Result<ToolResult, Refusal> {
        self.forbids(gate, tool).map_or(Ok(()), Err)?;
        let (args, _) = check(tool, args)?;
        match tool.name() {
            toolbox::GET_POLICY => self.overview(gate).map(ToolResult::from),
            toolbox::GET_CHANGE => self.get_change(gate, &args),
            toolbox::LIST_CHANGES => self.list_changes(gate, &args).map(ToolResult::from),
            name => self.read_chargers(gate, name, &args, Rank::Reader),
        }
    }

    /// Reads past the policy: for callers that have checked it, and for the owner.
    pub fn read_chargers(&self, gate: &Gate, tool: &str, args: &Args, rank: Rank) -> Result<ToolResult, Refusal> {
        let generation = self.generation();
        let context = self.charger_context(gate, tool).ok().flatten().unwrap_or_default();
        let reading = self
            .fleet
            .read(tool, args, &context, ReadOptions::remembering(gate.deadline, generation).ranked(rank))
            .map_err(Refusal::invalid)?;
        // A read works where the log does not.
        drop(generation.map(|generation| gate.note_sightings(&self.fleet, &reading.sightings, generation)));
        Ok(ToolResult { is_error: reading.failed, ..Value::Object(reading.result).into() })
    }

    /// `None` if the log cannot say whether anything has changed, so nothing may be remembered.
    pub fn generation(&self) -> Option<i64> {
        self.log.read(|view| view.generation()).ok().map(Option::unwrap_or_default)
    }

    pub fn write(&self, gate: &Gate, tool: &Tool, args: Args, origin: CallKind) -> Reply {
        if tool.name() == CONFIRM {
            return self.confirm(gate, tool, args);
        }
        match self.prepare(gate, tool, args.clone()) {
            Ok((target, call, dry_run)) => gate.request(target, &call, if dry_run { CallKind::DryRun } else { origin }),
            Err(refusal) => gate.refuse(&Call::new(tool.name(), args), refusal),
        }
    }

    /// Checks a write's arguments, and finds its target.
    pub fn prepare(&self, gate: &Gate, tool: &Tool, args: Args) -> Result<(&dyn Target, Call, bool), Refusal> {
        gate.require_sound_policies()?;
        self.forbids(gate, tool).map_or(Ok(()), Err)?;
        let (args, dry_run) = check(tool, args)?;
        let mut call = Call::new(tool.name(), args);
        call.context = self.charger_context(gate, tool.name())?.map(|context| json!(context));
        let target = if tool.name() == UNDO { self.prepare_undo(gate, &mut call)? } else { &self.fleet };
        Ok((target, call, dry_run))
    }

    /// Sends notices. Returns why one did not arrive, which never changes an outcome.
    pub fn notify(&self, notices: &[Notice]) -> Option<String> {
        self.notifier.as_ref().filter(|_| !notices.is_empty())?.send(notices)
    }

    /// For notices that belong to no result, where only stderr can tell of a failure.
    pub fn notify_or_warn(&self, notices: &[Notice]) {
        self.notify(notices).iter().for_each(|failure| crate::base::text::warn(failure));
    }

    fn with_notices_sent(&self, gate: &Gate, mut answer: ToolResult) -> ToolResult {
        let notices = gate.notices.take();
        let mut failure = self.notify(&notices);
        let had_code = notices.iter().any(|notice| notice.topic == crate::wire::phone::Topic::Approval);
        if let Some((failure, id)) = failure.as_mut().zip(answer.awaits_person).filter(|_| had_code)
            && gate.note_undelivered(id).is_ok()
        {
            *failure += " Asking for the same change again sends a new code.";
        }
        if let Some(Value::Array(warnings)) = answer.value.get_mut("warnings") {
            warnings.extend(failure.map(Value::from));
        }
        answer
    }
}

fn check(tool: &Tool, args: Args) -> Result<(Args, bool), Refusal> {
    if serde_json::to_vec(&args).is_ok_and(|json| json.len() > MAX_ARGUMENT_BYTES) {
        return Err(Refusal::invalid(format!(
            "the arguments are larger than the limit of {} KiB",
            MAX_ARGUMENT_BYTES / 1024
        )));
    }
    tool.check(args).map_err(Refusal::invalid)
}
