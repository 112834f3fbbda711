//! `init`: a config and a policy fitted to one house. Run again, it changes only what it is told
//! to.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf, sync::Arc};

use clap::ValueEnum;

use super::{
    Invocation,
    call::describe_status,
    extra_cost::limit_extra_cost,
    figures::{CIRCUIT, ENERGY, POWER, parse_amps, parse_energy, parse_power},
    passphrase,
    refit::{Editable, difference},
    routine::Routine,
};
use crate::{
    app::{
        Source,
        doctor::check_chargers,
        wiring::{
            CHARGERS_VARIABLE, ChargerAddress, Config, HOUSEHOLD, how_to_find_a_charger,
            parse_chargers, try_charger,
        },
    },
    base::{
        calendar::{SystemClock, Zone},
        error::TargetError,
        home,
        name::Name,
        terminal::{CommandResult, Failure, agree, ask, complain, is_interactive, say},
        text::list,
        toml_file,
    },
    model::{Args, Diagnosis, snippet::McpClient},
};

#[derive(clap::Args)]
pub struct Init {
    /// A charger; repeat it for each
    #[arg(long, value_name = "NAME=HOST[:PORT]")]
    charger: Vec<String>,
    /// The supply's contracted power, such as 5750 or 5.75kW
    #[arg(long, value_name = "POWER", value_parser = parse_power)]
    contracted_power: Option<f64>,
    /// The rating of the charger's circuit, in amps
    #[arg(long, value_name = "AMPS", value_parser = parse_amps)]
    circuit_amps: Option<f64>,
    /// The energy that the car needs in a day, in kWh
    #[arg(long, value_name = "KWH", value_parser = parse_energy)]
    daily_kwh: Option<f64>,
    #[command(flatten)]
    routine: Routine,
    /// What an everyday change needs: `token` is two steps, and `none` is one
    #[arg(long, value_parser = ["token", "none"])]
    confirm: Option<String>,
    /// The household's time zone [default: TZ, or else this machine's]
    #[arg(long)]
    timezone: Option<Zone>,
    /// Where approval codes go, such as an ntfy topic
    #[arg(long, value_name = "URL")]
    notify_url: Option<String>,
    /// Whose passphrase it is, for the log [default: owner]
    #[arg(long)]
    name: Option<Name>,
    /// The MCP client to print a snippet for
    #[arg(long)]
    client: Option<McpClient>,
    /// Keep a charger that does not answer now
    #[arg(long)]
    no_check: bool,
}

/// One of the owner's files, as it is and as it will be.
struct Draft {
    path: PathBuf,
    old: Option<String>,
    new: Editable,
}

impl Draft {
    fn of(path: PathBuf, template: &str) -> Result<Self, Failure> {
        let unusable = |error: &dyn Display| {
            Failure::Settings(format!(
                "{}: {error}; fix it, or move it away to start again",
                path.display()
            ))
        };
        let old = toml_file::read(&path).map_err(|error| unusable(&error))?;
        Ok(Self {
            new: Editable::new(old.as_deref().unwrap_or(template))
                .map_err(|error| unusable(&error))?,
            old,
            path,
        })
    }

    fn changes(&self) -> bool {
        self.old.as_ref() != Some(&self.new.text())
    }
}

impl Init {
    pub fn run(self, invocation: &Invocation) -> CommandResult {
        let mut config = Draft::of(
            invocation.home.config(),
            include_str!("config.template.toml"),
        )?;
        let mut policy = Draft::of(invocation.home.policy(), HOUSEHOLD.text)?;
        let has_passphrase = !invocation.passphrases().names()?.is_empty();
        let is_refit = policy.old.is_some();
        let has_figures = self
            .contracted_power
            .or(self.circuit_amps)
            .or(self.daily_kwh)
            .is_some();
        let has_flags = has_figures
            || self.routine.has_flags()
            || !self.charger.is_empty()
            || self.confirm.is_some()
            || self.notify_url.is_some()
            || self.timezone.is_some();
        if let Some(client) = self.client
            && !has_flags
            && !self.no_check
            && self.name.is_none()
        {
            say(snippet(invocation, client)?);
            if config.old.is_none() {
                say(format!(
                    "\nNo charger is set up yet. Run `interlock init` or, to only monitor, set {CHARGERS_VARIABLE} in the entry's `env`."
                ));
            }
            return Ok(());
        }
        if has_passphrase {
            passphrase::prove(invocation, "Passphrase, to change the set-up")?;
        } else if is_refit {
            return Err(Failure::Other(
                "there is a policy already, and changing it needs a passphrase; set one with `interlock passphrase`"
                    .into(),
            ));
        }
        let asks = is_interactive() && !(is_refit && has_flags);

        let chargers = self.fit_config(&mut config, asks)?;
        self.fit_policy(&mut policy, asks)?;
        let house = Config::parse(&config.new.text(), &config.path)?.house;
        self.routine.fit(&mut config.new, house, asks)?;
        let settings = Config::parse(&config.new.text(), &config.path)?;
        if settings
            .household(&invocation.home, Arc::new(SystemClock))?
            .has_prices()
        {
            limit_extra_cost(&mut policy.new, asks && is_refit)?;
        }
        check_drafts(invocation, &config, &policy)?;
        let client = match self.client {
            None if asks && !is_refit => Some(choose_client()?),
            None if !is_refit => Some(McpClient::ClaudeDesktop),
            client => client,
        };
        if !has_passphrase && is_interactive() {
            passphrase::set_first(invocation, self.name.clone())?;
        }
        save(&[config, policy], asks)?;
        if !self.no_check {
            let findings = check_chargers(
                &invocation.app_without_policy()?,
                &Source::Default(invocation.home.policy()),
            );
            findings
                .iter()
                .filter(|finding| !matches!(finding, Diagnosis::Ok(_) | Diagnosis::Note(_)))
                .for_each(super::doctor::show);
        }

        if !has_passphrase && !is_interactive() {
            say(
                "No passphrase is set, so nobody can approve yet. Run `interlock passphrase` in a terminal.",
            );
        }
        if let Some(client) = client
            && !chargers.is_empty()
        {
            say(format!("\n{}\n", snippet(invocation, client)?));
        }
        say(
            "`interlock policy show` says what the agent may do, and `interlock doctor` checks the set-up.",
        );
        Ok(())
    }

    fn fit_config(
        &self,
        config: &mut Draft,
        asks: bool,
    ) -> Result<BTreeMap<Name, ChargerAddress>, Failure> {
        let mut chargers = Config::parse(&config.new.text(), &config.path)?.chargers;
        let mut added = parse_chargers(&self.charger.join(","))
            .map_err(|error| Failure::Settings(format!("--charger: {error}")))?;
        if !self.no_check {
            for (name, address) in &added {
                check_charger(name, address).map_err(|error| {
                    Failure::Other(format!(
                        "{error}\nNothing was written; --no-check keeps it anyway."
                    ))
                })?;
            }
        }
        if chargers.is_empty() && added.is_empty() {
            if !asks {
                return Err(Failure::Settings(
                    "name a charger with --charger NAME=HOST, or run this in a terminal to be asked".into(),
                ));
            }
            added = self.ask_for_chargers()?;
        }
        for (name, address) in added {
            let name = chargers
                .keys()
                .find(|known| crate::base::text::same_name(known.as_str(), name.as_str()))
                .cloned()
                .unwrap_or(name);
            config
                .new
                .set(&["chargers", name.as_str()], address.expose());
            chargers.insert(name, address);
        }
        if let Some(zone) = self.zone(config, asks)? {
            config.new.set(&["timezone"], zone.to_string());
        }
        if let Some(url) = &self.notify_url {
            config.new.set(&["notify", "url"], url);
        }
        Ok(chargers)
    }

    /// The time zone to write to config.toml. `None` leaves the setting as it is.
    fn zone(&self, config: &Draft, asks: bool) -> Result<Option<Zone>, Failure> {
        let written = config.old.as_ref().and_then(|_| {
            config
                .new
                .get(&["timezone"])?
                .as_str()?
                .parse::<Zone>()
                .ok()
        });
        if self.timezone.is_some() || (config.old.is_some() && !asks) {
            return Ok(self.timezone);
        }
        let likely = written.map_or_else(Zone::of_environment, Ok);
        if !asks {
            return likely
                .map(Some)
                .map_err(|why| Failure::Settings(format!("{why}; give the zone with --timezone")));
        }
        // The machine's zone is only offered as the default, because a small computer is often left
        // on UTC.
        let likely = likely.ok().map(|zone| zone.to_string());
        Ok(Some(ask(
            "The household's time zone, such as Europe/Madrid",
            likely.as_deref(),
            str::parse,
        )?))
    }

    fn ask_for_chargers(&self) -> Result<BTreeMap<Name, ChargerAddress>, Failure> {
        say(how_to_find_a_charger());
        let mut chargers = BTreeMap::new();
        while chargers.is_empty() || agree("Is there another charger?", false)? {
            let name: Name = ask(
                "A name for the charger",
                chargers.is_empty().then_some("garage"),
                |typed| {
                    typed.parse().and_then(|name| {
                        if chargers.contains_key(&name) {
                            Err("that name is taken".into())
                        } else {
                            Ok(name)
                        }
                    })
                },
            )?;
            let address = loop {
                let address: ChargerAddress =
                    ask(&format!("The address of {name}"), None, str::parse)?;
                if self.no_check
                    || check_charger(&name, &address).map_err(complain).is_ok()
                    || agree("Keep this address anyway?", false)?
                {
                    break address;
                }
            };
            chargers.insert(name, address);
        }
        Ok(chargers)
    }

    fn fit_policy(&self, policy: &mut Draft, asks: bool) -> CommandResult {
        let is_refit = policy.old.is_some();
        for (figure, given) in [
            (POWER, self.contracted_power),
            (CIRCUIT, self.circuit_amps),
            (ENERGY, self.daily_kwh),
        ] {
            let present = if is_refit {
                figure
                    .places
                    .iter()
                    .find_map(|place| policy.new.number(place))
            } else {
                None
            };
            let default = present.or(figure.usual);
            let number = match given {
                Some(given) => given,
                None if asks => ask(
                    figure.question,
                    default.map(|number| number.to_string()).as_deref(),
                    figure.parse,
                )?,
                None if is_refit => continue,
                None => default.ok_or_else(|| {
                    Failure::Settings(format!(
                        "give {}, or run this in a terminal to be asked",
                        figure.flag
                    ))
                })?,
            };
            // Do not set a limit for a tool whose table the owner has removed. That would bring the
            // table back, and the tool must stay denied.
            let applies = |place: &[&str]| !matches!(place, ["tools", tool, ..] if policy.new.get(&["tools", tool]).is_none());
            let places: Vec<_> = figure
                .places
                .iter()
                .filter(|place| (given.is_some() || Some(number) != present) && applies(place))
                .collect();
            places
                .into_iter()
                .for_each(|place| policy.new.set_number(place, number));
        }
        let present = policy
            .new
            .get(&["tools", "set_led_brightness", "confirm"])
            .and_then(|confirm| confirm.as_str())
            != Some("none");
        let confirm = match self.confirm.as_deref() {
            None if asks && is_refit => Some(agree(
                "Should everyday changes take two steps, a preview and a confirmation?",
                present,
            )?)
            .filter(|wanted| *wanted != present),
            confirm => confirm.map(|confirm| confirm == "token"),
        };
        match confirm {
            Some(true) => policy.new.change_confirmations("none", "token"),
            Some(false) => policy.new.change_confirmations("token", "none"),
            None => {}
        }
        Ok(())
    }
}

fn check_charger(name: &Name, address: &ChargerAddress) -> Result<(), TargetError> {
    say(format!(
        "It answers. {}",
        describe_status(name.as_str(), &try_charger(name, address)?)
    ));
    Ok(())
}

fn snippet(invocation: &Invocation, client: McpClient) -> std::io::Result<String> {
    match invocation.demo {
        // The demo's home folder is temporary, so the snippet starts a new demo instead of naming
        // the folder.
        Some(_) => client.snippet("interlock", "--demo", &Args::new()),
        None => client.snippet(
            "interlock",
            "serve",
            &invocation.home.variable().into_iter().collect(),
        ),
    }
}

fn choose_client() -> Result<McpClient, Failure> {
    let names = crate::base::text::list(
        McpClient::value_variants()
            .iter()
            .filter_map(|client| Some(client.to_possible_value()?.get_name().to_owned())),
    );
    let parse = |typed: &str| {
        McpClient::from_str(&typed.replace(' ', "-"), true)
            .map_err(|_| format!("choose one of {names}").into())
    };
    ask(
        &format!("Your MCP client ({names})"),
        Some("claude-desktop"),
        parse,
    )
}

/// Checks that the new config and policy would load, before either is written.
fn check_drafts(invocation: &Invocation, config: &Draft, policy: &Draft) -> CommandResult {
    let (config_text, policy_text) = (config.new.text(), policy.new.text());
    let unwritten = |error: &dyn Display| {
        Failure::Settings(format!(
            "nothing was written, because the result would not load: {error}"
        ))
    };
    let config = Config::parse(&config_text, &config.path).map_err(|error| unwritten(&error))?;
    let setup = crate::app::Setup {
        home: invocation.home.clone(),
        config,
        policy: Source::Preset("read-only".into()),
        read_only: true,
        clock: Arc::new(SystemClock),
    };
    let app = crate::app::App::open(setup).map_err(|error| unwritten(&error))?;
    let loaded = app.check_policy(&policy_text).map(drop);
    loaded.map_err(|findings| {
        unwritten(&list(findings.iter().map(|finding| {
            finding.with_source_line(policy.path.display(), &policy_text)
        })))
    })
}

fn save(drafts: &[Draft], asks: bool) -> CommandResult {
    let changed: Vec<&Draft> = drafts.iter().filter(|draft| draft.changes()).collect();
    let edits: Vec<String> = changed
        .iter()
        .filter_map(|draft| {
            Some(format!(
                "{}\n{}",
                draft.path.display(),
                difference(draft.old.as_ref()?, &draft.new.text())
            ))
        })
        .collect();
    edits.iter().for_each(say);
    if changed.is_empty() || (asks && !edits.is_empty() && !agree("Write these changes?", true)?) {
        say("Nothing was changed.");
        return Ok(());
    }
    for draft in changed {
        home::replace(&draft.path, draft.new.text().as_bytes()).map_err(|error| {
            Failure::Other(format!(
                "{} cannot be written: {error}",
                draft.path.display()
            ))
        })?;
        say(format!("Wrote {}", draft.path.display()));
    }
    Ok(())
}
