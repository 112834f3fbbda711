//! A target that does what a test tells it to, and ways to take it through the gate.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Duration,
};

use interlock::{
    app::{Authority, Client, PassphraseChannel},
    audit::Story,
    base::{
        calendar::{Deadline, Span},
        error::TargetError,
    },
    gate::{
        CallKind, Context, GateCall, Look, Permit, PlanError, Planned, Seen, Sent, SentAt, Target,
    },
    model::{
        Call, Caller, ChangeId, DeviceId, Effect, Operation, Plan, Request, StateMove, Step,
        members,
    },
};
use parking_lot::Mutex;

use crate::{model::World, support::*};

pub type Hook<'a> = Mutex<Option<Box<dyn FnOnce() + Send + 'a>>>;

/// Plans what a call's arguments spell out. Unless told otherwise, it accepts each write and then shows it.
#[derive(Default)]
pub struct Script<'a> {
    pub deliveries: Mutex<VecDeque<Sent>>,
    pub shows: Mutex<Option<Result<Seen, TargetError>>>,
    pub plan_error: Mutex<Option<PlanError>>,
    pub while_planning: Hook<'a>,
    pub while_sending: Hook<'a>,
    pub while_looking: Hook<'a>,
    pub sent: Mutex<Vec<String>>,
    pub looks: Mutex<usize>,
}

pub fn set<'a>(hook: &Hook<'a>, work: impl FnOnce() + Send + 'a) {
    *hook.lock() = Some(Box::new(work));
}

pub fn fire(hook: &Hook) {
    let work = hook.lock().take();
    work.into_iter().for_each(|work| work());
}

impl Script<'_> {
    pub fn show(&self, seen: Seen) {
        *self.shows.lock() = Some(Ok(seen));
    }
}

impl Target for Script<'_> {
    fn lock_name(&self) -> &str {
        "script"
    }

    fn plan(&self, call: &Call, _: &Context) -> Result<Planned, PlanError> {
        fire(&self.while_planning);
        self.plan_error.lock().take().map_or(Ok(()), Err)?;
        let given = json!(call.args);
        let text = |name: &str, usual: &str| given[name].as_str().unwrap_or(usual).to_owned();
        let (target, item) = (text("charger", "garage"), text("item", "garage"));
        let step = |index| Step {
            summary: format!("step {index}"),
            request: Request {
                method: "PUT".into(),
                path: format!("/{item}/{index}"),
                ..Request::default()
            },
            expect: given.clone(),
        };
        let total = |after| StateMove {
            words: None,
            due: None,
            name: "siteTotalW".into(),
            before: 0.0,
            after,
            incomplete: None,
        };
        Ok(Planned {
            effects: vec![Effect {
                operation: Operation::named("set_led_brightness"),
                target: Some(target.clone()),
                device: DeviceId::new(format!("serial of {target}")),
                values: call.args.clone(),
                ..Effect::default()
            }],
            plan: Plan {
                target,
                summary: text("summary", "a change"),
                steps: (0..given["steps"].as_u64().unwrap_or(1))
                    .map(step)
                    .collect(),
                needs: vec![item.clone()],
                holds: item,
                ..Plan::default()
            },
            state: given["total"].as_f64().map(total).into_iter().collect(),
            repeats_within: given["repeats"].as_i64().map(Span::seconds),
            ..Planned::default()
        })
    }

    fn send(&self, permit: Permit, _: Deadline) -> Sent {
        self.sent.lock().push(permit.request().path.clone());
        fire(&self.while_sending);
        self.deliveries
            .lock()
            .pop_front()
            .unwrap_or(Sent::Accepted(None))
    }

    fn check(&self, _: &str, _: &Step, _: &SentAt, _: Deadline) -> Result<Look, TargetError> {
        fire(&self.while_looking);
        *self.looks.lock() += 1;
        self.shows
            .lock()
            .clone()
            .unwrap_or(Ok(Seen::AsPlanned))
            .map(|seen| Look::of(seen, None))
    }
}

pub fn call(args: Value) -> Call {
    Call::new("set_led_brightness", members(args))
}

pub fn proven(name: &str) -> Client {
    Client::proven(name.into())
}

pub fn id(reply: &Value) -> ChangeId {
    ChangeId(reply["changeId"].as_i64().unwrap())
}

impl World {
    pub fn at_gate<T>(&self, seconds: u64, work: impl FnOnce(&GateCall) -> T) -> T {
        self.at_gate_as(&Client::claiming("agent"), false, seconds, work)
    }

    pub fn at_gate_as<T>(
        &self,
        client: &Client,
        has_phone: bool,
        seconds: u64,
        work: impl FnOnce(&GateCall) -> T,
    ) -> T {
        let deadline = Deadline::after(Duration::from_secs(seconds));
        work(
            &self
                .gate(has_phone)
                .call(client.caller.clone(), self.app.policies(client), deadline),
        )
    }

    pub fn ask(&self, script: &Script, args: Value) -> Value {
        self.ask_as(&Client::claiming("agent"), script, args)
    }

    pub fn ask_as(&self, client: &Client, script: &Script, args: Value) -> Value {
        json!(self.at_gate_as(client, false, 45, |gate| gate.request(
            script,
            &call(args),
            CallKind::Asking
        )))
    }

    pub fn story(&self, reply: &Value) -> Story {
        self.app
            .controls
            .read_log(|view| view.known_story(id(reply)))
            .unwrap()
            .unwrap()
    }

    pub fn resume(&self, script: &Script, reply: &Value) -> Value {
        json!(self.at_gate(45, |gate| gate.resume(Some(script), self.story(reply))))
    }

    pub fn follow(&self, script: &Script, reply: &Value) -> Value {
        json!(self.at_gate(45, |gate| gate.follow(Some(script), self.story(reply))))
    }

    pub fn crash_while_sending(&self, script: &Script) {
        set(&script.while_sending, || resume_unwind(Box::new("crash")));
        assert!(catch_unwind(AssertUnwindSafe(|| self.ask(script, json!({})))).is_err());
    }

    pub fn approve(&self, reply: &Value, channel: PassphraseChannel) -> Result<(), String> {
        let (passphrases, passphrase) = (
            self.app.controls.passphrases(),
            "correct horse battery".into(),
        );
        if passphrases.names().unwrap().is_empty() {
            passphrases
                .set(&"owner".parse().unwrap(), &passphrase, Authority::First)
                .unwrap();
        }
        let owner = passphrases.verify(&passphrase).unwrap();
        self.at_gate(45, |gate| gate.approve(id(reply), &owner, channel))
            .map(drop)
            .map_err(|refusal| refusal.reason.rule.to_string())
    }

    pub fn reject(&self, reply: &Value) -> bool {
        self.app
            .controls
            .reject(id(reply), &Caller::claiming("owner"))
            .unwrap()
    }
}

pub fn notices(gate: &GateCall) -> Vec<String> {
    gate.take_notices()
        .into_iter()
        .map(|notice| notice.text)
        .collect()
}
