//! `passphrase`, and asking for one.

use secrecy::{ExposeSecret, SecretString};

use super::{
    Context, Failure, Outcome,
    terminal::{ask_secret, complain, require_person, say},
};
use crate::{
    approval::{Approver, Authority, MIN_LENGTH, PassphraseError},
    config::Name,
    text::same_name,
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
    pub fn run(self, context: &Context) -> Outcome {
        let passphrases = context.passphrases();
        let names = passphrases.names()?;
        if self.list {
            names.iter().for_each(say);
            return Ok(());
        }
        require_person()?;
        match self.name {
            _ if self.recover => {
                wait_turn(context)?;
                let by = passphrases.verify_recovery_code(&ask_secret("Recovery code")?)?;
                set(context, &own_name(&by)?, Authority::Recovery(&by))
            }
            Some(name) if self.remove => {
                passphrases.remove(&name, &prove(context, "Your passphrase")?)?;
                say(format!("The passphrase of {name} is removed."));
                Ok(())
            }
            name if names.is_empty() => set_first(context, name),
            Some(name) if !names.iter().any(|known| same_name(known, name.as_str())) => set(
                context,
                &name,
                Authority::Approver(&prove(context, "Passphrase of someone who can already approve")?),
            ),
            name => {
                let by = prove(context, "Old passphrase")?;
                set(context, &name.map_or_else(|| own_name(&by), Ok)?, Authority::Approver(&by))
            }
        }
    }
}

fn own_name(approver: &Approver) -> Result<Name, Failure> {
    approver.name().parse().map_err(Failure::Other)
}

pub fn set_first(context: &Context, name: Option<Name>) -> Outcome {
    say("A passphrase approves what the agent may not do alone. Never tell it to the agent, or type it in a chat.");
    set(context, &name.map_or_else(|| FIRST_NAME.parse().map_err(Failure::Other), Ok)?, Authority::First)
}

fn set(context: &Context, name: &Name, authority: Authority) -> Outcome {
    let recovery_code = context.passphrases().set(name, &choose(name)?, authority)?;
    say(format!("The passphrase of {name} is set.\nRecovery code: {recovery_code}"));
    say(
        "Write the code down, away from this machine. It is shown only now; `interlock passphrase --recover` takes it.",
    );
    Ok(())
}

fn choose(name: &Name) -> Result<SecretString, Failure> {
    for _ in 0..3 {
        let passphrase = ask_secret(&format!("New passphrase for {name}"))?;
        if passphrase.expose_secret().trim().chars().count() < MIN_LENGTH {
            complain(format!("  It needs at least {MIN_LENGTH} characters; a few unrelated words work well."));
        } else if ask_secret("The same passphrase again")?.expose_secret() == passphrase.expose_secret() {
            return Ok(passphrase);
        } else {
            complain("  The two do not match.");
        }
    }
    Err(Failure::Other("no passphrase was set".into()))
}

/// Asks for a passphrase, once.
pub fn prove(context: &Context, prompt: &str) -> Result<Approver, Failure> {
    require_person()?;
    wait_turn(context)?;
    Ok(context.passphrases().verify(&ask_secret(prompt)?)?)
}

fn wait_turn(context: &Context) -> Outcome {
    if context.passphrases().names()?.is_empty() {
        return Err(PassphraseError::NoneSet.into());
    }
    let delay = context.passphrases().delay()?;
    if !delay.is_zero() {
        complain(format!("The last try was wrong; waiting {} s.", delay.as_secs() + 1));
        std::thread::sleep(delay);
    }
    Ok(())
}
