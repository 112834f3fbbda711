//! `passphrase`, and asking for one.

use secrecy::{ExposeSecret, SecretString};

use super::Invocation;
use crate::{
    app::{Approver, Authority, MIN_LENGTH, PassphraseError},
    base::{
        name::Name,
        terminal::{CommandResult, Failure, ask_secret, complain, require_person, say},
        text::same_name,
    },
};

const FIRST_NAME: &str = "owner";

#[derive(clap::Args)]
pub struct Passphrase {
    /// Whose it is, for the log. A new name needs the passphrase of someone who has one
    name: Option<Name>,
    /// Replace a forgotten passphrase, with its recovery code
    #[arg(long, conflicts_with_all = ["name", "remove", "list"])]
    recover: bool,
    /// Take this person's passphrase away
    #[arg(long, requires = "name")]
    remove: bool,
    /// List the names
    #[arg(long)]
    list: bool,
}

impl Passphrase {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let passphrases = invocation.passphrases();
        let names = passphrases.names()?;
        if self.list {
            names.iter().for_each(say);
            return Ok(());
        }
        require_person()?;
        match self.name {
            _ if self.recover => {
                wait_turn(invocation)?;
                let by = passphrases.verify_recovery_code(&ask_secret("Recovery code")?)?;
                set(invocation, &own_name(&by)?, Authority::Recovery(&by))
            }
            Some(name) if self.remove => {
                passphrases.remove(&name, &prove(invocation, "Your passphrase")?)?;
                say(format!("The passphrase of {name} is removed."));
                Ok(())
            }
            name if names.is_empty() => set_first(invocation, name),
            Some(name) if !names.iter().any(|known| same_name(known, name.as_str())) => set(
                invocation,
                &name,
                Authority::Approver(&prove(
                    invocation,
                    "Passphrase of someone who can already approve",
                )?),
            ),
            name => {
                let by = prove(invocation, "Old passphrase")?;
                set(
                    invocation,
                    &name.map_or_else(|| own_name(&by), Ok)?,
                    Authority::Approver(&by),
                )
            }
        }
    }
}

fn own_name(approver: &Approver) -> Result<Name, Failure> {
    Ok(approver.name().parse()?)
}

pub fn set_first(invocation: &Invocation, name: Option<Name>) -> CommandResult {
    say(
        "A passphrase approves what the agent may not do alone. Never tell it to the agent, or type it in a chat.",
    );
    set(
        invocation,
        &name.map_or_else(|| FIRST_NAME.parse(), Ok)?,
        Authority::First,
    )
}

fn set(invocation: &Invocation, name: &Name, authority: Authority) -> CommandResult {
    let recovery_code = invocation
        .passphrases()
        .set(name, &choose(name)?, authority)?;
    say(format!(
        "The passphrase of {name} is set.\nRecovery code: {recovery_code}"
    ));
    say(
        "Write the code down, away from this machine. It is shown only now; `interlock passphrase --recover` takes it.",
    );
    Ok(())
}

fn choose(name: &Name) -> Result<SecretString, Failure> {
    for _ in 0..3 {
        let passphrase = ask_secret(&format!("New passphrase for {name}"))?;
        if passphrase.expose_secret().trim().chars().count() < MIN_LENGTH {
            complain(format!(
                "  It needs at least {MIN_LENGTH} characters; a few unrelated words work well."
            ));
        } else if ask_secret("The same passphrase again")?.expose_secret()
            == passphrase.expose_secret()
        {
            return Ok(passphrase);
        } else {
            complain("  The two do not match.");
        }
    }
    Err(Failure::Other("no passphrase was set".into()))
}

/// Asks for a passphrase, once.
pub fn prove(invocation: &Invocation, prompt: &str) -> Result<Approver, Failure> {
    require_person()?;
    wait_turn(invocation)?;
    Ok(invocation.passphrases().verify(&ask_secret(prompt)?)?)
}

fn wait_turn(invocation: &Invocation) -> CommandResult {
    if invocation.passphrases().names()?.is_empty() {
        return Err(PassphraseError::NoneSet.into());
    }
    let delay = invocation.passphrases().delay()?;
    if !delay.is_zero() {
        complain(format!(
            "The last try was wrong; waiting {} s.",
            delay.as_secs() + 1
        ));
        std::thread::sleep(delay);
    }
    Ok(())
}
