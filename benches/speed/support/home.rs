//! A throwaway home folder, and the binary run in it.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use interlock::{
    base::calendar::{SystemClock, Zone},
    sim::{Model, Simulator},
};

use super::{Mcp, Running, Timed, free_address, run_to_end};

/// Of one request to a real charger.
pub const REAL_LATENCY: Duration = Duration::from_millis(650);

pub fn simulator() -> Simulator {
    Simulator::start(Model::Uni, 1, 0, Zone::UTC, Arc::new(SystemClock)).unwrap()
}

/// A policy that allows every write, with this confirmation.
pub fn everything(confirm: &str) -> String {
    format!("mode = \"enforce\"\n[tools.\"*\"]\nconfirm = \"{confirm}\"\n")
}

pub struct Home {
    folder: tempfile::TempDir,
    env: Vec<(String, String)>,
}

impl Home {
    /// Under `target`, because /tmp may be in memory, where a durable commit costs nothing.
    pub fn empty() -> Self {
        Self {
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
            env: Vec::new(),
        }
    }

    /// The charger is called `garage`.
    pub fn with(charger: &Simulator, policy: &str) -> Self {
        let home = Self::empty();
        home.write(
            "config.toml",
            &format!(
                "timezone = \"UTC\"\n[chargers]\ngarage = \"{}\"\n",
                charger.address()
            ),
        );
        home.write("policy.toml", policy);
        home
    }

    /// Adds tables to config.toml.
    pub fn configure(&self, more: &str) {
        self.write(
            "config.toml",
            &(std::fs::read_to_string(self.path("config.toml")).unwrap() + more),
        );
    }

    /// Starts Mosquitto, and has both Interlock and the charger use it.
    pub fn start_broker(&self, charger: &Simulator) -> Running {
        let address = free_address();
        let settings = format!(
            "listener {} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n",
            address.port()
        );
        let mut command = Command::new("mosquitto");
        command
            .arg("-c")
            .arg(self.write("mosquitto.conf", &settings))
            .stdin(Stdio::null());
        let broker = Running::listening(&mut command, address);
        charger.join_broker(address).unwrap();
        self.configure(&format!("[mqtt]\nbroker = \"{address}\"\n"));
        broker
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Returns its token.
    pub fn add_client(&self, name: &str, policy: &str) -> String {
        let said = self.run(&["client", "add", name, "--policy", policy]).value;
        said.split_whitespace()
            .find(|word| word.starts_with("ilk_"))
            .expect("a token")
            .into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        interlock::base::home::replace(&self.path(name), text.as_bytes()).unwrap();
        self.path(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_interlock"));
        command
            .args(args)
            .env_clear()
            .env("INTERLOCK_HOME", self.folder.path())
            .env("HOME", self.folder.path());
        command
            .envs(self.env.iter().cloned())
            .current_dir(self.folder.path());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Timed<String> {
        run_to_end(&mut self.command(args))
    }

    pub fn mcp(&self) -> Mcp {
        Mcp::start(&mut self.command(&[])).value
    }

    pub fn log(&self) -> rusqlite::Connection {
        rusqlite::Connection::open_with_flags(
            self.path("audit.db"),
            rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY,
        )
        .unwrap()
    }
}
