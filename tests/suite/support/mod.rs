pub mod appliance;
mod mcp;
pub mod service;
mod terminal;

pub use mcp::Mcp;
pub use serde_json::{Value, json};
pub use terminal::Terminal;

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use interlock::{
    base::calendar::{Clock, Span, SystemClock, Timestamp, Zone},
    sim::{
        Model, Simulator,
        server::{Answer, Received, Server},
    },
};
use parking_lot::Mutex;

pub const BINARY: &str = env!("CARGO_BIN_EXE_interlock");
pub const PASSPHRASE: &str = "correct horse battery";

/// Every write, with the given confirmation and no limits.
pub fn everything(confirm: &str) -> String {
    format!("mode = \"enforce\"\n[tools.\"*\"]\nconfirm = \"{confirm}\"\n")
}

/// A home folder with simulated chargers.
pub struct House {
    pub folder: tempfile::TempDir,
    pub chargers: Vec<(String, Simulator)>,
    pub env: Vec<(String, String)>,
    pub zone: String,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    /// Returns all that was printed.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self.out + &self.err
    }
}

pub fn simulator(model: Model, number: u8) -> Simulator {
    simulator_in(Zone::UTC, model, number)
}

fn simulator_in(zone: Zone, model: Model, number: u8) -> Simulator {
    let charger = Simulator::start(model, number, 0, zone, Arc::new(SystemClock)).unwrap();
    charger.take_requests();
    charger
}

/// The name of a time zone in which it is now the middle of the day.
pub fn zone_at_midday() -> String {
    let hour = i16::from(Zone::UTC.local(SystemClock.now()).hour());
    // The sign in these names is the opposite of the offset's.
    match hour - 12 {
        0 => "UTC".into(),
        behind => format!("Etc/GMT{behind:+}"),
    }
}

/// An address on loopback at which nothing listens.
pub const DEAD: &str = "127.0.0.1:1";

impl House {
    pub fn empty() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            chargers: Vec::new(),
            env: Vec::new(),
            zone: "UTC".into(),
        }
    }

    /// One charger, `garage`. `policy` is a preset's name or a policy's text.
    pub fn new(policy: &str) -> Self {
        Self::with(policy, &[("garage", Model::Uni)])
    }

    pub fn with(policy: &str, chargers: &[(&str, Model)]) -> Self {
        // This preset counts what is left of tonight, so its verdicts depend on the hour.
        let zone = match policy {
            "household" => zone_at_midday(),
            _ => "UTC".into(),
        };
        let start = |model, number| simulator_in(zone.parse().unwrap(), model, number);
        let chargers = chargers
            .iter()
            .zip(1..)
            .map(|((name, model), n)| (name.to_string(), start(*model, n)))
            .collect();
        let house = Self {
            chargers,
            zone,
            ..Self::empty()
        };
        house.configure("");
        house.set_policy(policy);
        house
    }

    /// `more` follows the chargers, so it can add one.
    pub fn configure(&self, more: &str) {
        let chargers: String = self
            .chargers
            .iter()
            .map(|(name, sim)| format!("\"{name}\" = \"{}\"\n", sim.address()))
            .collect();
        self.write(
            "config.toml",
            &format!(
                "timezone = \"{}\"\n[chargers]\n{chargers}{more}\n",
                self.zone
            ),
        );
    }

    pub fn set_policy(&self, policy: &str) {
        let preset = fs::read_to_string(format!(
            "{}/policy/{policy}.toml",
            env!("CARGO_MANIFEST_DIR")
        ));
        self.write("policy.toml", preset.as_deref().unwrap_or(policy));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        interlock::base::home::replace(&self.path(name), text.as_bytes()).unwrap();
        self.path(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn garage(&self) -> &Simulator {
        &self.chargers[0].1
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(args)
            .env_clear()
            .env("INTERLOCK_HOME", self.folder.path())
            .env("HOME", self.path("user"));
        command
            .envs(self.env.iter().cloned())
            .current_dir(self.folder.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        let output = self.command(args).stdin(Stdio::null()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    pub fn mcp(&self) -> Mcp {
        Mcp::start(self.command(&[]), json!({}))
    }

    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.command(args))
    }

    /// Returns the recovery code.
    pub fn set_passphrase(&self) -> String {
        let said = self
            .terminal(&["passphrase"])
            .answer("New passphrase", PASSPHRASE)
            .answer("again", PASSPHRASE)
            .ok();
        word_after(&said, "Recovery code: ")
    }

    pub fn approve(&self, change: &Value) -> Ran {
        self.terminal(&["approve", &change["changeId"].to_string()])
            .answer("Passphrase", PASSPHRASE)
            .finish()
    }

    pub fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("audit.db")).unwrap()
    }

    pub fn events(&self) -> Vec<Value> {
        if !self.path("audit.db").exists() {
            return Vec::new();
        }
        let db = self.db();
        let mut bodies = db.prepare("SELECT body FROM events ORDER BY seq").unwrap();
        bodies
            .query_map([], |row| row.get::<_, String>(0))
            .unwrap()
            .map(|body| serde_json::from_str(&body.unwrap()).unwrap())
            .collect()
    }

    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events()
            .into_iter()
            .filter(|event| event["kind"] == kind)
            .collect()
    }

    /// Every byte in the home folder but the config, for checking that a secret is in none of it.
    pub fn stored_bytes(&self) -> String {
        fn under(path: &std::path::Path) -> String {
            match fs::read_dir(path) {
                Ok(entries) => entries.map(|entry| under(&entry.unwrap().path())).collect(),
                Err(_) if path.ends_with("config.toml") => String::new(),
                // A running server can remove a file between the listing and the reading.
                Err(_) => fs::read(path).map_or(String::new(), |bytes| {
                    String::from_utf8_lossy(&bytes).into_owned()
                }),
            }
        }
        under(self.folder.path())
    }

    #[track_caller]
    pub fn verify(&self) -> String {
        self.run(&["audit", "verify"]).ok()
    }

    /// Sets up `[notify]`.
    pub fn phone(&self) -> Phone {
        let received = Arc::new(Mutex::new(Vec::new()));
        let inbox = received.clone();
        let server = Server::start(0, move |request| {
            (inbox.lock().push(request), Answer::empty(200)).1
        })
        .unwrap();
        self.configure(&format!(
            "[notify]\nurl = \"http://{}/secret-topic\"",
            server.address()
        ));
        Phone {
            received,
            _server: server,
        }
    }
}

impl appliance::Appliance {
    /// With the host named and trusted, and no login or catalogue.
    pub fn bare_house(&self) -> House {
        let mut house = House::empty();
        let ca_file = house.write("ca.pem", &self.certificate);
        for (name, value) in [
            ("VCFA_HOST", self.origin().replace("https://", "")),
            ("VCFA_ORG", "acme".into()),
            ("VCFA_CA_FILE", ca_file),
        ] {
            house.set_env(name, &value);
        }
        house
    }

    pub fn house(&self, policy: &str) -> House {
        let mut house = self.bare_house();
        house.set_env("VCFA_API_TOKEN", "refresh-first");
        house.set_policy(policy);
        house
            .run(&[
                "vcfa",
                "import",
                &house.write("appliance.yaml", appliance::DOCUMENT),
            ])
            .ok();
        house
    }
}

pub struct Phone {
    pub received: Arc<Mutex<Vec<Received>>>,
    _server: Server,
}

impl Phone {
    pub fn texts(&self) -> Vec<String> {
        self.received
            .lock()
            .iter()
            .map(|request| String::from_utf8(request.body.clone()).unwrap())
            .collect()
    }

    pub fn last_code(&self) -> String {
        word_after(self.texts().last().unwrap(), "this code: ")
    }
}

pub fn word_after(text: &str, lead: &str) -> String {
    text.split_once(lead)
        .unwrap_or_else(|| panic!("no {lead:?} in {text}"))
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .into()
}

/// The requests since the last look that were not GETs, as `METHOD path body`.
pub fn writes(charger: &Simulator) -> Vec<String> {
    let requests = charger
        .take_requests()
        .into_iter()
        .filter(|request| request.method != "GET");
    requests
        .map(|request| format!("{} {} {}", request.method, request.path, request.json()))
        .collect()
}

pub fn task(id: u32, start: u32, minutes: u32) -> Value {
    let init_time = json!({"day": 0, "month": 0, "weekday": 0, "timeList": [{"hourMin": start, "duration": minutes, "maxPower": 0}]});
    json!({"id": id, "active": 1, "user": "", "group": 0, "priority": 1, "initTime": init_time})
}

#[track_caller]
pub fn assert_has(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, unwanted: &str) {
    let text = text.to_string();
    assert!(
        !text.contains(unwanted),
        "{unwanted:?} is in:\n{}",
        text.chars().take(3000).collect::<String>()
    );
}

#[track_caller]
pub fn assert_status(result: &Value, status: &str) {
    assert_eq!(result["status"], status, "{result:#}");
}

/// The result has this status, by this rule among others.
#[track_caller]
pub fn assert_ruled(result: &Value, status: &str, rule: &str) {
    assert_status(result, status);
    assert!(
        result["reasons"]
            .as_array()
            .unwrap()
            .iter()
            .any(|reason| reason["rule"] == rule),
        "{rule} is not in {result:#}"
    );
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(30),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A clock that moves only when told to, for tests that drive the app in this process.
pub struct TestClock(Mutex<Timestamp>);

impl TestClock {
    pub fn at(time: &str) -> Arc<Self> {
        Arc::new(Self(Mutex::new(time.parse().unwrap())))
    }

    pub fn advance(&self, seconds: i64) {
        let mut now = self.0.lock();
        *now = *now + Span::seconds(seconds);
    }
}

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }

    fn sleep(&self, duration: Duration) {
        let mut now = self.0.lock();
        *now = Timestamp::from_millis(now.millis() + duration.as_millis() as i64);
    }
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let seed = std::env::var("INTERLOCK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Default::default()
    }
}

/// One of other people's data files, which only ignored tests read.
pub fn shared(name: &str) -> String {
    format!("{}/../shared/{name}", env!("CARGO_MANIFEST_DIR"))
}
