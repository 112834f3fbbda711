//! Checks everything that a write depends on, and gives a fix for each finding.

use std::{collections::BTreeSet, fmt::Display, path::Path};

use super::{
    App, Client, Controls, Mode, Policy, Source,
    wiring::{NO_TARGET, PRESETS},
};
use crate::{
    audit::{
        Archive, LogError, RECOVERY,
        verify::{Depth, verify},
    },
    base::{
        calendar::Deadline,
        text::{counted, list},
        toml_file::Finding,
    },
    model::{Channel, Diagnosis},
    targets::Provider,
};

/// What can be checked even while the settings do not load.
pub fn check_home(controls: &Controls) -> Vec<Diagnosis> {
    [check_folder(controls.home().folder()), check_log(controls)].concat()
}

fn check_folder(folder: &Path) -> Vec<Diagnosis> {
    let shown = folder.display();
    let Ok(metadata) = folder.metadata() else {
        return vec![Diagnosis::Ok(format!(
            "home: {shown} will be made when it is needed"
        ))];
    };
    let mut findings = Vec::new();
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        findings.push(Diagnosis::warning(
            format!("home: other users can look into {shown}"),
            format!("chmod 700 {shown}"),
        ));
    }
    findings.push(match tempfile::tempfile_in(folder) {
        Ok(_) if metadata.is_dir() => Diagnosis::Ok(format!("home: {shown}")),
        _ => Diagnosis::warning(
            format!("home: {shown} cannot be written, so reads work and every write is denied"),
            "give this user the folder, or set INTERLOCK_HOME",
        ),
    });
    findings
}

fn check_log(controls: &Controls) -> Vec<Diagnosis> {
    let damaged = |error: &dyn Display| {
        vec![Diagnosis::problem(
            format!("log: {error}"),
            format!("keep a copy for an auditor. {RECOVERY}"),
        )]
    };
    let mut findings = match verify(
        &Archive::database(controls.home().log()),
        BTreeSet::new(),
        Depth::Whole,
        &mut drop,
    ) {
        Ok(sound) => {
            vec![Diagnosis::Ok(format!(
                "log: {}, verified",
                counted(sound.head.map_or(0, |head| head.seq), "event")
            ))]
        }
        Err(error) => return damaged(&error),
    };
    let now = controls.now();
    let state = controls.read_log(|view| {
        Ok::<_, LogError>((
            view.standing(now)?,
            view.clock_ran_backwards(now)?,
            view.open_changes()?,
        ))
    });
    let (standing, clock_ran_backwards, open) = match state {
        Ok(Some(state)) => state,
        Ok(None) => return findings,
        Err(error) => return damaged(&error),
    };
    if standing.is_frozen {
        findings.push(Diagnosis::warning(
            "writes are frozen",
            "`interlock unfreeze`, when you are ready",
        ));
    }
    for target in standing.locked_out {
        let fix = "see what the agent tried with `interlock audit list`; then `interlock unfreeze`";
        findings.push(Diagnosis::warning(
            format!("{target} is locked out after many denied calls"),
            fix,
        ));
    }
    if clock_ran_backwards {
        let fix = "correct the clock or, if it is right, accept it with `interlock unfreeze`";
        findings.push(Diagnosis::problem(
            "this machine's clock is behind the log, so every write is denied",
            fix,
        ));
    }
    if !open.is_empty() {
        findings.push(Diagnosis::warning(
            format!(
                "not settled yet: change {}",
                list(open.iter().map(|open| open.id))
            ),
            "`interlock audit reconcile` looks again",
        ));
    }
    findings
}

/// Checks the settings, the policy at `source`, and every target.
pub fn check_setup(app: &App, source: &Source) -> Vec<Diagnosis> {
    let mut findings = vec![match app.target_names().as_slice() {
        [] => Diagnosis::problem("settings: there is nothing to work on", NO_TARGET),
        targets => Diagnosis::Ok(format!(
            "settings: {}; time zone {}",
            list(targets),
            app.zone
        )),
    }];
    let policy = match load_policy(app, source) {
        Ok(policy) => {
            findings.extend(check_policy(app, source, &policy));
            Some(policy)
        }
        Err(problems) => {
            findings.extend(problems);
            None
        }
    };
    findings.extend(
        app.toolbox
            .providers()
            .flat_map(|provider| checkup(app, provider, policy.as_ref())),
    );
    findings
}

/// Checks only the chargers, against the policy at `source`, for `init`.
pub fn check_chargers(app: &App, source: &Source) -> Vec<Diagnosis> {
    match load_policy(app, source) {
        Ok(policy) => checkup(app, &*app.toolbox.targets.fleet, Some(&policy)),
        Err(problems) => problems,
    }
}

fn checkup(app: &App, provider: &dyn Provider, policy: Option<&Policy>) -> Vec<Diagnosis> {
    provider.checkup(
        policy,
        app.begin(&Client::claiming("doctor"), Deadline::for_call())
            .context(),
    )
}

fn load_policy(app: &App, source: &Source) -> Result<Policy, Vec<Diagnosis>> {
    let text = source.read(&PRESETS).map_err(|error| {
        vec![Diagnosis::problem(
            format!("policy: {error}"),
            "correct the file or its name",
        )]
    })?;
    let problem = |finding: &Finding| {
        Diagnosis::problem(
            format!("policy: {}", finding.locate(source, &text)),
            "edit that line; until then the server does not start",
        )
    };
    app.check_policy(&text)
        .map_err(|findings| findings.iter().map(problem).collect())
}

fn check_policy(app: &App, source: &Source, policy: &Policy) -> Vec<Diagnosis> {
    let mut findings = vec![if source.is_absent() {
        Diagnosis::warning(
            "policy: there is none, so the agent can only read",
            "if it should also write, run `interlock init`",
        )
    } else {
        Diagnosis::Ok(format!("policy: {source}, mode {}", policy.mode()))
    }];
    for warning in app.policy_warnings(policy) {
        findings.push(Diagnosis::warning(
            format!("policy: {}", warning.locate(source, policy.text())),
            "change or remove that rule",
        ));
    }
    let has_phone = app.controls.has_phone() && policy.approves_via(Channel::Phone);
    match app.controls.passphrases().names() {
        Err(error) => findings.push(Diagnosis::problem(
            format!("approval: {error}"),
            "restore the file, or delete it and run `interlock passphrase`",
        )),
        Ok(names) if !names.is_empty() => findings.push(Diagnosis::Ok(format!(
            "approval: {}{}",
            list(names),
            if has_phone { ", and the phone" } else { "" }
        ))),
        Ok(_) if policy.mode() == Mode::Enforce => {
            findings.push(Diagnosis::warning(
                "approval: no passphrase is set, so nobody can approve at a terminal or lift a freeze",
                "`interlock passphrase`",
            ));
        }
        Ok(_) => {}
    }
    if !has_phone
        && Channel::ALL
            .into_iter()
            .all(|channel| channel == Channel::Phone || !policy.approves_via(channel))
    {
        findings.push(Diagnosis::problem(
            "approval: the policy takes approvals only by phone, and no phone is set up",
            "add `[notify] url` to config.toml",
        ));
    }
    findings
}
