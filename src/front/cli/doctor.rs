//! `doctor`: checks everything that a write depends on, and gives a fix for each finding.

use std::{collections::BTreeSet, fmt::Display, path::PathBuf};

use serde_json::Value;

use super::{CommandResult, Failure, Invocation, invocation::NO_TARGET, terminal::say};
use crate::{
    app::App,
    audit::{
        Archive, RECOVERY,
        verify::{Depth, verify},
    },
    base::{
        calendar::Deadline,
        home,
        text::{counted, list},
    },
    model::{Channel, Operation},
    policy::{Mode, Policy, Vocabulary},
    targets::charging::{ChargerZone, Health, LARGE_CORRECTION_SECONDS, NOTICEABLE_DRIFT_SECONDS, ReadOptions},
};

const MACOS: &str = "On macOS, the program that starts Interlock, be it a terminal or an MCP client, must be allowed under \
    System Settings > Privacy & Security > Local Network, or it gets \"no route to host\".";

pub const RECORD: &str = "run `interlock doctor --record`, which saves the charger's replies without what could \
    identify you, and send that file with a bug report";

#[derive(clap::Args)]
pub struct Doctor {
    /// Also save the chargers' replies, anonymised, for a bug report
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "interlock-record.json")]
    record: Option<PathBuf>,
}

#[derive(Default)]
pub struct Report {
    problems: usize,
    warnings: usize,
}

impl Report {
    pub fn ok(&mut self, finding: impl Display) {
        say(format!("ok       {finding}"));
    }

    pub fn warn(&mut self, finding: impl Display, fix: impl Display) {
        self.warnings += 1;
        say(format!("warning  {finding}\n         fix: {fix}"));
    }

    pub fn problem(&mut self, finding: impl Display, fix: impl Display) {
        self.problems += 1;
        say(format!("PROBLEM  {finding}\n         fix: {fix}"));
    }
}

impl Doctor {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let mut report = Report::default();
        check_home(invocation, &mut report);
        check_log(invocation, &mut report);
        match invocation.app_without_policy() {
            Err(Failure::Settings(error)) => {
                report.problem(format!("settings: {error}"), "correct that, and run `interlock doctor` again")
            }
            Err(other) => return Err(other),
            Ok(app) => {
                match app.toolbox.targets().as_slice() {
                    [] => report.problem("settings: there is nothing to work on", NO_TARGET),
                    targets => report.ok(format!("settings: {}; time zone {}", list(targets), app.zone)),
                }
                let policy = check_policy(invocation, &app, &mut report)?;
                check_chargers(&app, policy.as_ref(), &mut report);
                check_apis(&app, &mut report);
                self.record.map(|path| record(&app, path)).transpose()?;
            }
        }
        say(format!("{}, {}.", counted(report.problems, "problem"), counted(report.warnings, "warning")));
        if report.problems == 0 { Ok(()) } else { Err(Failure::Told) }
    }
}

fn check_home(invocation: &Invocation, report: &mut Report) {
    let folder = invocation.home.folder();
    let Ok(metadata) = folder.metadata() else {
        return report.ok(format!("home: {} will be made when it is needed", folder.display()));
    };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        report.warn(
            format!("home: other users can look into {}", folder.display()),
            format!("chmod 700 {}", folder.display()),
        );
    }
    match tempfile::tempfile_in(folder) {
        Ok(_) if metadata.is_dir() => report.ok(format!("home: {}", folder.display())),
        _ => report.warn(
            format!("home: {} cannot be written, so reads work and every write is denied", folder.display()),
            "give this user the folder, or set INTERLOCK_HOME",
        ),
    }
}

fn check_log(invocation: &Invocation, report: &mut Report) {
    match verify(&Archive::database(invocation.home.log()), BTreeSet::new(), Depth::Whole, &mut drop) {
        Err(error) => {
            return report.problem(format!("log: {error}"), format!("keep a copy for an auditor. {RECOVERY}"));
        }
        Ok(sound) => report.ok(format!("log: {}, verified", counted(sound.head.map_or(0, |head| head.seq), "event"))),
    }
    let now = crate::base::calendar::Clock::now(&crate::base::calendar::SystemClock);
    let state = invocation
        .log
        .read(|view| Ok::<_, Failure>((view.standing(now)?, view.clock_ran_backwards(now)?, view.open_changes()?)));
    let (standing, clock_ran_backwards, open) = state.ok().flatten().unwrap_or_default();
    if standing.is_frozen {
        report.warn("writes are frozen", "`interlock unfreeze`, when you are ready");
    }
    for target in standing.locked_out {
        report.warn(
            format!("{target} is locked out after many denied calls"),
            "see what the agent tried with `interlock audit list`; then `interlock unfreeze`",
        );
    }
    if clock_ran_backwards {
        report.problem(
            "this machine's clock is behind the log, so every write is denied",
            "correct the clock or, if it is right, accept it with `interlock unfreeze`",
        );
    }
    if !open.is_empty() {
        report.warn(
            format!("not settled yet: change {}", list(open.iter().map(|open| open.id))),
            "`interlock audit reconcile` looks again",
        );
    }
}

fn check_policy(invocation: &Invocation, app: &App, report: &mut Report) -> Result<Option<Policy>, Failure> {
    let source = invocation.policy_source(None)?;
    let text =
        source.read().map_err(|error| report.problem(format!("policy: {error}"), "correct the file or its name")).ok();
    let Some(text) = text else { return Ok(None) };
    let policy = match Policy::load(&text, &app.toolbox) {
        Ok(policy) => policy,
        Err(findings) => {
            findings.iter().for_each(|finding| {
                report.problem(
                    format!("policy: {}", finding.locate(&source, &text)),
                    "edit that line; until then the server does not start",
                )
            });
            return Ok(None);
        }
    };
    if source.is_absent() {
        report
            .warn("policy: there is none, so the agent can only read", "if it should also write, run `interlock init`");
    } else {
        report.ok(format!("policy: {source}, mode {}", policy.mode()));
    }
    for warning in policy.warnings(&app.toolbox) {
        report.warn(format!("policy: {}", warning.locate(&source, &text)), "change or remove that rule");
    }
    let has_phone = invocation.config()?.notify.is_some() && policy.approves_via(Channel::Phone);
    match invocation.passphrases().names() {
        Err(error) => report
            .problem(format!("approval: {error}"), "restore the file, or delete it and run `interlock passphrase`"),
        Ok(names) if names.is_empty() && policy.mode() == Mode::Enforce => report.warn(
            "approval: no passphrase is set, so nobody can approve at a terminal or lift a freeze",
            "`interlock passphrase`",
        ),
        Ok(names) if !names.is_empty() => {
            report.ok(format!("approval: {}{}", list(names), if has_phone { ", and the phone" } else { "" }))
        }
        Ok(_) => {}
    }
    if !has_phone && Channel::ALL.into_iter().all(|channel| channel == Channel::Phone || !policy.approves_via(channel))
    {
        report.problem(
            "approval: the policy takes approvals only by phone, and no phone is set up",
            "add `[notify] url` to config.toml",
        );
    }
    Ok(Some(policy))
}

fn check_chargers(app: &App, policy: Option<&Policy>, report: &mut Report) {
    let checkup = app.fleet.checkup(ReadOptions::now(Deadline::for_call()));
    for (name, health) in &checkup.chargers {
        match health {
            Ok(health) => check_charger(app, name, health, policy, report),
            Err(error) if error.is_of_other_firmware() => report.problem(error, RECORD),
            Err(error) if error.has_no_route() => report.problem(error, format!("check that this machine is on the charger's network. {MACOS}")),
            Err(error) => report.problem(error, format!(
                "find it in the router's list (known MACs start E8:9F:6D or EC:64:C9), give it a DHCP reservation, and run `interlock init --charger {name}=HOST`. {MACOS}"
            )),
        }
    }
    match app.fleet.broker.as_ref().map(crate::wire::mqtt::Broker::check) {
        Some(Ok(())) => report.ok("MQTT: the broker takes the login"),
        Some(Err(why)) => report.problem(
            format!("MQTT: the broker cannot be used: {why}"),
            "check [mqtt] in config.toml, and that the broker is running",
        ),
        None => {}
    }
    if cfg!(target_os = "macos") && !checkup.chargers.is_empty() {
        say(format!("note     {MACOS}"));
    }
    match (checkup.spl_fault, checkup.independence) {
        (Some(fault), _) => report.problem("SPL: the set-up is broken, so the household limit cannot be set", fault),
        (None, Some(sum)) => report
            .warn(format!("SPL: {sum}"), "if they share one supply, make one the SPL master and the others its slaves"),
        (None, None) if checkup.chargers.len() > 1 && checkup.chargers.iter().all(|(_, health)| health.is_ok()) => {
            report.ok("SPL: the chargers share one limit")
        }
        (None, None) => {}
    }
    if let Some(most) =
        policy.and_then(|policy| policy.state_maximum("siteTotalW")).filter(|most| checkup.site_total_w > *most)
    {
        let finding =
            format!("the household limits allow {} W together, above the policy's {most} W", checkup.site_total_w);
        report.warn(
            finding,
            "lower a limit with set_home_power_limit or, if the contract has changed, run `interlock init`",
        );
    }
}

fn check_charger(app: &App, name: &str, health: &Health, policy: Option<&Policy>, report: &mut Report) {
    report.ok(format!("{name}: {}", health.description));
    for fault in &health.faults {
        report.problem(format!("{name}: {fault}"), "stop using the connector, and call an electrician or the vendor");
    }
    match health.drift_seconds {
        drift if drift.abs() <= NOTICEABLE_DRIFT_SECONDS => report.ok(format!("{name}: clock drift {drift} s")),
        drift if drift.abs() > LARGE_CORRECTION_SECONDS => report.warn(
            format!(
                "{name}: clock drift {drift} s, which moves every window. The charger says that it is {}, and this machine that it is {}",
                app.zone.display(health.time),
                app.zone.display(app.clock.now())
            ),
            format!(
                "correct this machine's clock or, if it is right, `interlock call set_device_time \"charger={name}\"`"
            ),
        ),
        drift => report.warn(
            format!("{name}: clock drift {drift} s, which moves every window"),
            format!("ask the agent to correct the clock, or `interlock call set_device_time \"charger={name}\"`"),
        ),
    }
    match health.zone {
        ChargerZone::Households => report.ok(format!("{name}: its time zone agrees with the household's")),
        ChargerZone::Unseen => say(format!(
            "note     {name}: its time zone was not checked, since it shows only in a window that opens today"
        )),
        ChargerZone::Wrong(_) => {}
    }
    check_settings(name, health, policy, report);
}

fn check_settings(name: &str, health: &Health, policy: Option<&Policy>, report: &mut Report) {
    if let Some(wrong) = health.zone.wrong() {
        report.problem(format!("{name}: {}", wrong.finding()), wrong.fix());
    }
    for dial in &health.dials {
        let most = policy.and_then(|policy| policy.hard_bounds(&Operation::named(dial.tool), dial.argument).1);
        if let Some((current, most)) = dial.current.zip(most).filter(|(current, most)| current > most) {
            let finding = format!(
                "{name}: the {} is {current} {unit}, above the policy's maximum of {most} {unit}",
                dial.label,
                unit = dial.unit
            );
            report.warn(finding, format!("lower it with {}, or refit the policy with `interlock init`", dial.tool));
        }
    }
}

/// For `init`: a policy bounds changes, and does nothing about a setting that is too high already.
pub fn warn_of_settings_past_limits(app: &App, source: &crate::gate::policies::Source) {
    let policy = source.read().ok().and_then(|text| Policy::parse(&text).ok());
    for (name, health) in app.fleet.checkup(ReadOptions::now(Deadline::for_call())).chargers {
        health.iter().for_each(|health| check_settings(&name, health, policy.as_ref(), &mut Report::default()));
    }
}

fn check_apis(app: &App, report: &mut Report) {
    let client = super::invocation::command_line();
    for api in app.toolbox.apis() {
        match api.all().count() {
            0 => report.problem(
                format!("{}: there are no operations", api.name),
                "`interlock vcfa sync`, or `interlock vcfa import`",
            ),
            count => report.ok(format!("{}: {}", api.name, counted(count, "operation"))),
        }
        let status = app.connection_status(&app.gate(&client, Deadline::for_call()), api, true);
        let detail = status.value.pointer("/test/detail").and_then(Value::as_str).unwrap_or_default();
        if status.is_error {
            report
                .problem(detail, "check the host and the login in the settings; `interlock setup` makes a new account");
        } else {
            report.ok(format!("{}: {detail}", api.name));
        }
        if status.value.get("insecure") == Some(&Value::Bool(true)) {
            report.warn(
                format!("{}: no certificate is checked, so anyone on the way can take the token", api.name),
                "set VCFA_CA_FILE in place of VCFA_INSECURE",
            );
        }
    }
}

fn record(app: &App, path: PathBuf) -> CommandResult {
    let chargers = app.fleet.chargers().iter().zip(1..).map(|(charger, number)| {
        let replies = Value::from(charger.record(ReadOptions::now(Deadline::for_call())));
        (format!("charger {number}"), replies)
    });
    let recorded = serde_json::json!({"interlock": env!("CARGO_PKG_VERSION"), "chargers": chargers.collect::<Value>()});
    home::replace(&path, format!("{recorded:#}\n").as_bytes())
        .map_err(|error| Failure::Other(format!("{} cannot be written: {error}", path.display())))?;
    say(format!(
        "Saved {}, without serial numbers, addresses, cards or session times. Read it before you share it.",
        path.display()
    ));
    Ok(())
}
