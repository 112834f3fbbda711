//! Talking to a person. What is said here is escaped, so outside text stays text.

use std::{
    fmt::Display,
    io::{self, BufRead, IsTerminal, Write},
    sync::OnceLock,
    time::{Duration, Instant},
};

use secrecy::SecretString;

use super::Failure;
use crate::base::text::for_terminal;

static LOST_OUTPUT: OnceLock<io::ErrorKind> = OnceLock::new();

/// Output that cannot be written is no reason to stop half-way through a command, or to panic.
pub fn say(text: impl Display) {
    if let Err(error) = writeln!(io::stdout(), "{}", for_terminal(&text.to_string())) {
        LOST_OUTPUT.get_or_init(|| error.kind());
    }
}

pub fn require_all_said() -> super::CommandResult {
    match LOST_OUTPUT.get() {
        None | Some(io::ErrorKind::BrokenPipe) => Ok(()),
        Some(why) => Err(Failure::Other(format!("the command ran, but its output could not be written: {why}"))),
    }
}

/// Says a command's last word.
pub fn tell(text: impl Display) -> super::CommandResult {
    say(text);
    Ok(())
}

pub fn complain(text: impl Display) {
    drop(writeln!(io::stderr(), "{}", for_terminal(&text.to_string())));
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Asks until the answer parses. An empty answer is `default`, where there is one.
pub fn ask<T>(question: &str, default: Option<&str>, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, Failure> {
    loop {
        let shown =
            default.filter(|default| !default.is_empty()).map(|default| format!(" [{default}]")).unwrap_or_default();
        write!(io::stderr(), "{}{shown}: ", for_terminal(question))?;
        let mut line = String::new();
        if io::stdin().lock().read_line(&mut line)? == 0 {
            return Err(Failure::Other("the input ended; nothing was changed".into()));
        }
        match parse(Some(line.trim()).filter(|line| !line.is_empty()).or(default).unwrap_or_default()) {
            Ok(answer) => return Ok(answer),
            Err(why) => complain(format!("  {why}")),
        }
    }
}

pub fn agree(question: &str, default: bool) -> Result<bool, Failure> {
    ask(&format!("{question} ({})", if default { "Y/n" } else { "y/N" }), None, |answer| {
        match answer.to_lowercase().as_str() {
            "" => Ok(default),
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => Err("answer y or n".into()),
        }
    })
}

/// A helpful agent with a shell would pipe in a passphrase, or set one, and approve itself.
pub fn require_person() -> Result<(), Failure> {
    let message = "a passphrase is only ever typed at a terminal, never taken from a pipe, flag or variable. The owner must run this themselves";
    if is_interactive() { Ok(()) } else { Err(Failure::Other(message.into())) }
}

pub fn ask_secret(prompt: &str) -> Result<SecretString, Failure> {
    require_person()?;
    // After `su` the terminal cannot be opened again by that name; the default, /dev/tty, then serves.
    let config = match std::fs::File::open("/dev/stdin") {
        Ok(_) => rpassword::ConfigBuilder::new().input_file_path("/dev/stdin").output_file_path("/dev/stdin"),
        Err(_) => rpassword::ConfigBuilder::new(),
    };
    Ok(rpassword::prompt_password_with_config(format!("{prompt}: "), config.build())?.into())
}

/// A bar on stderr, if that is a terminal and the work takes long enough to need one.
pub struct Progress {
    total: Option<i64>,
    next: Option<Instant>,
    is_drawn: bool,
}

impl Progress {
    const EVERY: Duration = Duration::from_millis(100);

    pub fn of(total: Option<i64>) -> Self {
        Self { total, next: io::stderr().is_terminal().then(|| Instant::now() + Self::EVERY), is_drawn: false }
    }

    pub fn reach(&mut self, done: i64) {
        if done % 1024 != 0 || self.next.is_none_or(|next| Instant::now() < next) {
            return;
        }
        (self.next, self.is_drawn) = (Some(Instant::now() + Self::EVERY), true);
        let bar = self
            .total
            .filter(|total| *total > 0)
            .map(|total| format!("[{:<30}] ", "#".repeat((done.saturating_mul(30) / total).clamp(0, 30) as usize)));
        drop(write!(io::stderr(), "\r{}{done} rows", bar.unwrap_or_default()));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn {
            drop(write!(io::stderr(), "\r\x1b[K"));
        }
    }
}

/// Lets a write or a token exchange finish. A second interrupt stops the process all the same.
pub fn defer_interrupts() {
    drop(std::thread::Builder::new().spawn(|| {
        crate::front::mcp::block_until_told_to_stop()?;
        complain("Finishing the call first; interrupt again to stop now.");
        crate::front::mcp::block_until_told_to_stop().map(|()| std::process::exit(130))
    }));
}
