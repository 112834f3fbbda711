//! `client` and `service`: setting up what `serve --http` needs.

use super::{Invocation, invocation::command_line};
use crate::{
    app::{
        Source,
        registry::{self, Registered},
    },
    base::{
        address::Address,
        calendar::{Clock, SystemClock},
        name::Name,
        secret::{self, sha256_hex},
        terminal::{CommandResult, Failure, say},
        text::{counted, same_name},
    },
    front::service::tls,
    model::Caller,
};

#[derive(clap::Subcommand)]
pub enum ClientCommand {
    /// Register a client under --policy, and print its token once
    Add { name: Name },
    /// List the clients, each with its policy
    List,
    /// End a client's access at once, and void its waiting changes
    Revoke { name: Name },
}

impl ClientCommand {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        match self {
            Self::Add { name } => {
                let named = invocation.options.policy.as_deref().ok_or_else(|| {
                    Failure::Settings(
                        "a client needs its own policy: add --policy read-only, household or a file".into(),
                    )
                })?;
                let token = add(invocation, &name, invocation.policy_source(Some(named))?)?;
                say(format!(
                    "Client {name} is added. Its token is shown only this once:\n\n    {token}\n"
                ));
                say(
                    "It sends that as `Authorization: Bearer TOKEN` to /mcp of `interlock serve --http`.",
                );
                Ok(())
            }
            Self::List => list(invocation),
            Self::Revoke { name } => revoke(invocation, &name),
        }
    }
}

pub fn add(invocation: &Invocation, name: &Name, policy: Source) -> Result<String, Failure> {
    invocation
        .app_without_policy()?
        .load_policy(policy.clone())?;
    let token = secret::new_token()?;
    let registered = Registered {
        token_sha256: sha256_hex(&token),
        added: SystemClock.now(),
        policy,
    };
    let added = registry::edit(&invocation.home, |clients| {
        if let Some(taken) = clients
            .keys()
            .find(|other| same_name(other.as_str(), name.as_str()))
        {
            return Err(format!(
                "there is a client called {taken} already; revoke it first to give it a new token"
            )
            .into());
        }
        clients.insert(name.clone(), registered);
        Ok(token)
    });
    added.map_err(Failure::other)
}

fn list(invocation: &Invocation) -> CommandResult {
    let (clients, app) = (
        registry::load(&invocation.home)?,
        invocation.app_without_policy()?,
    );
    if clients.is_empty() {
        say("No clients. `interlock client add NAME --policy read-only` adds one.");
    }
    for (name, Registered { added, policy, .. }) in clients {
        say(format!(
            "{:<20}  added {}  under {policy}",
            name.as_str(),
            app.zone.display(added)
        ));
        app.load_policy(policy)
            .err()
            .iter()
            .for_each(|why| say(format!("  It does not load: {why}")));
    }
    Ok(())
}

fn revoke(invocation: &Invocation, name: &Name) -> CommandResult {
    let removed = registry::edit(&invocation.home, |clients| {
        let found = clients
            .extract_if(.., |other, _| same_name(other.as_str(), name.as_str()))
            .next();
        Ok(found.ok_or_else(|| {
            format!("there is no client called {name}; `interlock client list` shows them")
        })?)
    });
    let caller = Caller {
        name: removed.map_err(Failure::other)?.0.to_string(),
        claimed: false,
    };
    say(format!("Client {} is revoked.", caller.name));
    let voided = invocation
        .controls()
        .reject_all_of(&caller, &command_line().caller)?;
    say(format!("{} voided.", counted(voided, "waiting change")));
    Ok(())
}

#[derive(clap::Subcommand)]
pub enum ServiceCommand {
    /// Make a self-signed TLS certificate
    Init {
        /// Each name or IP address by which clients will reach this machine; localhost is always included
        #[arg(value_parser = host_name)]
        hosts: Vec<String>,
        /// Replace the certificate that there is
        #[arg(long)]
        force: bool,
    },
}

pub fn host_name(typed: &str) -> Result<String, &'static str> {
    let is_host =
        |address: &Address| address.scheme.is_none() && address.port.is_none() && address.is_bare();
    let address = Address::parse(typed)
        .filter(is_host)
        .ok_or("give a host name or an IP address, with no scheme, port or path")?;
    Ok(address.host_without_brackets().into())
}

impl ServiceCommand {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let Self::Init { mut hosts, force } = self;
        let path = tls::certificate(&invocation.home);
        if path.exists() && !force {
            let why = format!(
                "{} exists, and clients may trust it; --force replaces it",
                path.display()
            );
            return Err(Failure::Other(why));
        }
        if hosts.is_empty() {
            say(
                "No name is given, so only this machine can use it. For others: `interlock service init NAME_OR_IP`.",
            );
        }
        hosts.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
        let mut seen = std::collections::HashSet::new();
        hosts.retain(|host| seen.insert(host.clone()));
        let (fingerprint, ends) = tls::create(&invocation.home, &hosts, SystemClock.now())?;
        say(format!(
            "Made {}, for {}, until {}.",
            path.display(),
            hosts.join(", "),
            invocation.zone().display(ends)
        ));
        say(format!(
            "Its SHA-256 fingerprint is {fingerprint}. Copy that file, and never key.pem, to each client."
        ));
        Ok(())
    }
}
