//! Every command, timed from the spawn to the exit; a server, to its first answer.

use std::io::{BufRead, BufReader};

use interlock::sim::server::Answer;

use super::{
    Estate, Times,
    appliance::{Appliance, DOCUMENT, PASSWORD},
    terminal::typing,
};
use crate::support::*;

const ROUNDS: u64 = 5;
const PASSPHRASE: &str = "correct horse battery";

struct Shell<'a> {
    home: &'a Home,
    times: &'a mut Times,
}

pub fn run(estates: &[Estate; 2]) {
    let mut times = [Times::default(), Times::default()];
    for estate in estates {
        typing(
            estate.home.command(&["passphrase"]),
            &["New passphrase", "again"],
            PASSPHRASE,
        );
    }
    for _ in 0..ROUNDS {
        for (estate, times) in estates.iter().zip(&mut times) {
            let mut shell = Shell {
                home: &estate.home,
                times,
            };
            shell.look(estate);
            shell.decide();
            shell.audit();
            shell.administer();
        }
        first_steps(&mut times[0]);
    }
    let [small, large] = &times;
    for command in commands(&estates[0].home, &[]) {
        assert!(small.median(&command).is_some(), "`{command}` is not timed");
    }
    let row = |name: &str| {
        let new = small.median(name).unwrap();
        vec![
            format!("`{name}`"),
            Seconds.show(new),
            large
                .median(name)
                .map(|large| beside(large, new))
                .unwrap_or_default(),
        ]
    };
    grid(
        &["Command", "New home", "Large home"],
        small.names().map(row),
    );
}

/// All that `--help` lists under `parents`.
fn commands(home: &Home, parents: &[&str]) -> Vec<String> {
    let help = home.run(&[parents, &["--help"]].concat()).value;
    let Some((_, listed)) = help.split_once("\nCommands:\n") else {
        return vec![parents.join(" ")];
    };
    let names = listed
        .lines()
        .map_while(|line| line.split_whitespace().next())
        .filter(|name| *name != "help");
    names
        .flat_map(|name| commands(home, &[parents, &[name]].concat()))
        .collect()
}

/// The commands that start from an empty folder, or use none.
fn first_steps(times: &mut Times) {
    let (charger, appliance, mut home) = (simulator(), Appliance::start(), Home::empty());
    home.point_at(&appliance);
    let mut shell = Shell { home: &home, times };
    shell.run("--version", &[], "interlock");
    shell.run("demo", &[], "denied");
    shell.run("tools", &[], "get_status");
    shell.run("completions", &["bash"], "unfreeze");
    let garage = format!("garage={}", charger.address());
    let house = [
        "--charger",
        &garage,
        "--contracted-power",
        "5750",
        "--circuit-amps",
        "32",
        "--client",
        "zed",
    ];
    shell.run("init", &house, "context_servers");
    shell.type_passphrase(
        "passphrase",
        &[],
        &["New passphrase", "again"],
        "Recovery code",
    );
    shell.run("service init", &[], "fingerprint");

    let theirs = json!({format!("{}|acme", appliance.origin()): {"refreshToken": "refresh-first"}});
    home.write(".vcf-automation-mcp/tokens.json", &theirs.to_string());
    shell.run("vcfa take-over", &[], "Moved");
    appliance.intercept(|request| {
        request
            .path
            .starts_with("/iaas-api/swagger")
            .then(|| Answer::new(200, &[], DOCUMENT.as_bytes()))
    });
    shell.run("vcfa sync", &[], "added");
    let mut home = Home::empty();
    home.point_at(&appliance);
    let login = [
        "--user",
        "admin",
        "--password",
        PASSWORD,
        "--role",
        "Catalog User",
    ];
    Shell { home: &home, times }.run("setup", &login, "mcpServers");

    let started = timed(|| {
        let mut process = Running::start(&mut home.command(&["simulate"]));
        (
            BufReader::new(process.0.stdout.take().unwrap())
                .lines()
                .next()
                .unwrap()
                .unwrap(),
            process,
        )
    });
    times.add(
        "simulate",
        started
            .map(|(line, _)| line)
            .checked(|line| line.contains("127.0.0.1")),
    );
}

impl Shell<'_> {
    fn look(&mut self, estate: &Estate) {
        let served = Mcp::start(&mut self.home.command(&["serve"]));
        self.times.add(
            "serve",
            served
                .map(|mcp| mcp.tools.join(" "))
                .checked(|tools| tools.contains("vcfa_write")),
        );
        let watts = estate.charger.state().limit_power.to_string();
        self.run("status", &[], &watts);
        self.run("call", &["get_status"], &watts);
        self.run("report", &[], "kWh");
        self.run("doctor", &[], "garage");
        self.run("--list-tools", &[], "iaas_get_machine");
        self.run("--list-services", &[], "iaas");
        self.run("policy check", &[], "policy.toml");
        self.run("policy show", &[], "The agent can do alone");
        self.run(
            "policy explain",
            &["set_led_brightness", "intensity=0"],
            "verdict: person",
        );
        self.run("policy replay", &["ask-always"], "attempts");
    }

    fn decide(&mut self) {
        let ask = || {
            self.home
                .run(&["call", "set_led_brightness", "intensity=0"])
                .value
                .parse::<Value>()
                .unwrap()["changeId"]
                .to_string()
        };
        let rejected = ask();
        self.run("approve --list", &[], "LED brightness");
        self.run("reject", &[&rejected], "is rejected");
        let approved = ask();
        self.type_passphrase("approve", &[&approved], &["Passphrase"], "applied");
        self.run("undo", &[&approved], "applied");
        self.run("audit show", &[&approved], "LED brightness");
        self.run("freeze", &[], "frozen");
        self.type_passphrase("unfreeze", &[], &["Passphrase"], "let writes go on");
    }

    fn audit(&mut self) {
        self.run("audit list", &["--last", "20"], "LED brightness");
        self.run("audit stats", &[], "applied");
        self.run("audit checkpoint", &[], ":");
        self.run("audit verify", &[], "events");
        self.run("audit export", &["--format", "jsonl"], "\"seq\":1,");
        self.run("audit reconcile", &[], "0 new outside changes");
        self.run("audit backup", &["copy.db"], "copy.db");
        std::fs::remove_file(self.home.path("copy.db")).unwrap();
    }

    fn administer(&mut self) {
        self.run("client add", &["guest", "--policy", "read-only"], "ilk_");
        self.run("client list", &[], "guest");
        self.run("client revoke", &["guest"], "is revoked");
        self.run("vcfa import", &["documents"], "0 added, 0 removed");
        self.home.write(
            "day.csv",
            "start,price EUR/kWh\n2001-01-01T00:00Z,0.1\n2001-01-01T01:00Z,0.2\n",
        );
        self.run("tariff import", &["day.csv"], "Read 2 hours");
    }

    fn run(&mut self, name: &str, args: &[&str], says: &str) {
        let ran = run_to_end(&mut self.command(name, args));
        self.times
            .add(name, ran.checked(|said| said.contains(says)));
    }

    fn type_passphrase(&mut self, name: &str, args: &[&str], prompts: &[&str], says: &str) {
        let ran = typing(self.command(name, args), prompts, PASSPHRASE);
        self.times
            .add(name, ran.checked(|said| said.contains(says)));
    }

    fn command(&self, name: &str, args: &[&str]) -> std::process::Command {
        self.home
            .command(&Vec::from_iter(name.split(' ').chain(args.iter().copied())))
    }
}
