//! `setup`: a service account for Interlock in VCF Automation.

use std::{io::BufRead, sync::mpsc, time::Duration};

use secrecy::SecretString;
use serde_json::json;

use super::{
    OrgType, Settings, Site,
    commands::their_token_file,
    setup::{AccountSetup, Administrator, Operator},
    token_file::TokenFile,
};
use crate::{
    base::{
        signals::block_until_told_to_stop,
        terminal::{CommandResult, Failure, agree, ask, ask_secret, is_interactive, say},
        text::list,
    },
    model::{
        members,
        snippet::{McpClient, assignments},
    },
    wire::http::Origin,
};

#[derive(clap::Args)]
pub struct SetupArgs {
    /// The appliance's host name
    #[arg(long)]
    url: Option<String>,
    /// The organisation's name, as in /tenant/NAME
    #[arg(long)]
    org: Option<String>,
    /// An administrator who may make service accounts
    #[arg(long)]
    user: Option<String>,
    /// Other users of this machine can see a flag; without it, the password is asked for, or read from a pipe
    #[arg(long)]
    password: Option<String>,
    /// The new account's name
    #[arg(long, default_value = "interlock")]
    name: String,
    /// The new account's roles, with commas between. Choose the narrowest that will do
    #[arg(long, value_delimiter = ',')]
    role: Vec<String>,
    /// Use an account that was made in the web interface; no password is needed
    #[arg(long, conflicts_with_all = ["role", "password", "user"])]
    client_id: Option<String>,
    /// The lab's certificate, or its issuer's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<std::path::PathBuf>,
    /// Check no certificate at all; prefer --ca-file
    #[arg(long)]
    insecure: bool,
    /// The MCP client to print an entry for
    #[arg(long, default_value = "claude-desktop")]
    client: McpClient,
}

/// The [`Operator`] at a terminal. Ctrl-C ends the wait for the grant instead of the process, so
/// that the half-made account can still be removed.
struct Person(mpsc::Receiver<()>);

impl Person {
    fn heed_interrupts(sender: mpsc::Sender<()>) {
        std::thread::spawn(move || block_until_told_to_stop().map(|()| sender.send(())));
    }
}

impl Operator for Person {
    fn tell(&self, text: &str) {
        say(text);
    }

    fn wait(&self, duration: Duration) -> bool {
        self.0.recv_timeout(duration).is_err()
    }
}

fn required(given: Option<String>, flag: &str, question: &str) -> Result<String, Failure> {
    match given {
        Some(given) => Ok(given),
        None if is_interactive() => ask(question, None, |typed| {
            Some(typed.to_owned())
                .filter(|typed| !typed.is_empty())
                .ok_or_else(|| "this is needed".into())
        }),
        None => Err(Failure::Settings(format!(
            "give {flag}, or run this in a terminal to be asked"
        ))),
    }
}

impl SetupArgs {
    pub fn run(self, site: &Site, org_type: Option<OrgType>) -> CommandResult {
        let settings = self.settings(site, org_type)?;
        let (ours, theirs) = (
            TokenFile::at(&settings.token_file),
            TokenFile::at(&their_token_file()),
        );
        if self.client_id.is_none()
            && theirs
                .entry(&settings.key())
                .is_ok_and(|entry| entry.is_some())
        {
            if is_interactive()
                && agree(
                    "vcf-automation-mcp has a token for this organisation. Take it over, so that only Interlock has it?",
                    false,
                )?
            {
                ours.take_over(&theirs, &settings.key())
                    .map_err(Failure::other)?;
                return self.print_entry(site, &settings, settings.org_type().0);
            }
            say(
                "vcf-automation-mcp has a token for this organisation, which is left alone; `interlock vcfa take-over` would move it.",
            );
        }
        let (interrupts, interrupted) = mpsc::channel();
        let person = Person(interrupted);
        let flow = AccountSetup::new(&settings, &person).map_err(Failure::other)?;
        let (token, org_type) = match &self.client_id {
            Some(client_id) => (
                flow.authorize(client_id, settings.org_type().0, None),
                settings.org_type().0,
            ),
            None => {
                let user = required(
                    self.user.clone().or(settings.username.clone()),
                    "--user",
                    "An administrator's user name",
                )?;
                let administrator = flow
                    .log_in(&user, &self.password(&settings)?)
                    .map_err(Failure::other)?;
                let org_type = settings
                    .org_type
                    .or_else(|| administrator.org_type())
                    .unwrap_or(OrgType::VmApps);
                let roles = self.roles(&administrator)?;
                Person::heed_interrupts(interrupts.clone());
                (
                    administrator.make_account(&self.name, &roles, org_type),
                    org_type,
                )
            }
        };
        let token = token.map_err(Failure::other)?;
        say(format!(
            "The account works, and its refresh token is in {}. What it can reach:",
            settings.token_file.display()
        ));
        flow.check_access(&token, org_type)
            .iter()
            .for_each(|(path, meaning)| say(format!("  {path:<42} {meaning}")));
        self.print_entry(site, &settings, org_type)
    }

    fn settings(&self, site: &Site, org_type: Option<OrgType>) -> Result<Settings, Failure> {
        let known = site.settings(&[]).ok().flatten();
        let is_known = |url: &String| {
            known.as_ref().is_some_and(|known| {
                Origin::parse(url)
                    .is_ok_and(|(origin, _)| origin.to_string() == known.origin.to_string())
            })
        };
        // Pass the host on only if it differs from the configured one. Giving a host makes the
        // settings ignore config.toml's table, with its token file and certificate.
        let host = match self.url.clone().filter(|url| !is_known(url)) {
            None if known.is_some() => None,
            url => Some(required(url, "--url", "The appliance's host name")?),
        };
        let org = required(
            self.org.clone().or(known.and_then(|known| known.org)),
            "--org",
            "The organisation's name, as in /tenant/NAME",
        )?;
        let ca_file = self
            .ca_file
            .as_deref()
            .map(std::path::absolute)
            .transpose()?
            .map(|path| path.display().to_string());
        let given = [
            ("host", host),
            ("org", Some(org)),
            ("org_type", org_type.map(|kind| kind.to_string())),
            ("ca_file", ca_file),
            ("insecure", self.insecure.then(|| "true".into())),
        ];
        site.settings(&given)?
            .ok_or_else(|| Failure::Settings("--url is empty".into()))
    }

    fn password(&self, settings: &Settings) -> Result<SecretString, Failure> {
        match self
            .password
            .clone()
            .map(SecretString::from)
            .or(settings.password.clone())
        {
            Some(password) => Ok(password),
            None if is_interactive() => ask_secret("Their password"),
            None => {
                let line = std::io::stdin()
                    .lock()
                    .lines()
                    .next()
                    .transpose()?
                    .filter(|line| !line.is_empty());
                line.map(SecretString::from).ok_or_else(|| {
                    Failure::Settings("no password was given on the standard input".into())
                })
            }
        }
    }

    /// The new account's roles, from `--role` or by asking. There is no default, because the
    /// obvious default would give the agent the administrator's own role.
    fn roles(&self, administrator: &Administrator) -> Result<Vec<String>, Failure> {
        let split = |text: &str| -> Vec<String> {
            text.split(',')
                .map(str::trim)
                .filter(|role| !role.is_empty())
                .map(String::from)
                .collect()
        };
        let given = split(&self.role.join(","));
        if !given.is_empty() {
            return Ok(given);
        }
        let choices = format!(
            "The roles here are: {}. Yours: {}",
            list(administrator.roles()),
            list(&administrator.own_roles)
        );
        if !is_interactive() {
            return Err(Failure::Settings(format!(
                "choose the account's role with --role; nothing was made. {choices}"
            )));
        }
        say(format!(
            "{choices}.\nThe role is all that limits an agent that gets round Interlock, so choose the narrowest that will do."
        ));
        ask("The account's role", None, |typed| {
            Some(split(typed))
                .filter(|roles| !roles.is_empty())
                .ok_or_else(|| "name a role".into())
        })
    }

    fn print_entry(&self, site: &Site, settings: &Settings, org_type: OrgType) -> CommandResult {
        let services = format!(
            "catalog,deployment,blueprint,project,{}vro,eventbroker",
            if org_type == OrgType::VmApps {
                "abx,"
            } else {
                ""
            }
        );
        let mut env = members(
            json!({"VCFA_HOST": settings.origin.to_string(), "VCFA_ORG": settings.org_name(), "VCFA_ORG_TYPE": org_type}),
        );
        let ca_file = settings
            .ca_file
            .as_ref()
            .map(|path| path.display().to_string());
        let token_file = (settings.token_file != site.home.join("tokens.json"))
            .then(|| settings.token_file.display().to_string());
        let is_insecure =
            matches!(settings.trust, crate::wire::http::Trust::Anyone).then(|| "true".into());
        let optional = [
            ("VCFA_CA_FILE", ca_file),
            ("VCFA_INSECURE", is_insecure),
            ("VCFA_TOKEN_FILE", token_file),
        ];
        env.extend(
            optional
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?.into())))
                .chain(site.home.variable()),
        );
        let variables = assignments(&env, "");
        env.insert("VCFA_SERVICES".into(), services.into());
        say(format!(
            "\n{}\n",
            self.client.snippet(
                &format!("vcfa-{}", settings.org_name().to_lowercase()),
                "serve",
                &env
            )?
        ));
        say(format!(
            "Next, get the API documents:\n {variables} interlock vcfa sync"
        ));
        say(
            "The agent can only read until there is a policy; adding INTERLOCK_POLICY=vcfa-operator to the entry is a start.",
        );
        Ok(())
    }
}
