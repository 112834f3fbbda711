//! Talking to a person. What is said here is escaped, so outside text stays text.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::OnceLock,
};

use indicatif::{ProgressBar, ProgressFinish};
use secrecy::SecretString;

use super::{
    error::{InputError, SettingsError, TargetError},
    signals::block_until_told_to_stop,
    text::for_terminal,
};

/// Why a command did not succeed.
#[derive(Debug)]
pub enum Failure {
    /// The settings or the command line are wrong. Exit code 2.
    Settings(String),
    Other(String),
    /// The command has already printed the reason.
    Told,
    /// Whoever was reading the output has stopped, as `head` does.
    ReaderGone,
}

impl Failure {
    pub fn other(error: impl Display) -> Self {
        Self::Other(error.to_string())
    }
}

pub type CommandResult = Result<(), Failure>;

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            Self::ReaderGone
        } else {
            Self::Other(error.to_string())
        }
    }
}

impl From<csv::Error> for Failure {
    fn from(error: csv::Error) -> Self {
        match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => Self::Other(format!("{other:?}")),
        }
    }
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        Self::Settings(error.to_string())
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::Settings(error.to_string())
    }
}

impl From<TargetError> for Failure {
    fn from(error: TargetError) -> Self {
        Self::Other(error.to_string())
    }
}

static LOST_OUTPUT: OnceLock<io::ErrorKind> = OnceLock::new();

/// Prints a line to stdout. A write error is kept for [`require_all_said`], so that a command never
/// stops or panics half-way because its output is lost.
pub fn say(text: impl Display) {
    if let Err(error) = writeln!(io::stdout(), "{}", for_terminal(&text.to_string())) {
        LOST_OUTPUT.get_or_init(|| error.kind());
    }
}

pub fn require_all_said() -> CommandResult {
    match LOST_OUTPUT.get() {
        None | Some(io::ErrorKind::BrokenPipe) => Ok(()),
        Some(why) => Err(Failure::Other(format!(
            "the command ran, but its output could not be written: {why}"
        ))),
    }
}

/// Prints a command's final message, and returns success.
pub fn tell(text: impl Display) -> CommandResult {
    say(text);
    Ok(())
}

pub fn complain(text: impl Display) {
    drop(writeln!(
        io::stderr(),
        "{}",
        for_terminal(&text.to_string())
    ));
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Asks until the answer parses. An empty answer is `default`, where there is one.
pub fn ask<T>(
    question: &str,
    default: Option<&str>,
    parse: impl Fn(&str) -> Result<T, InputError>,
) -> Result<T, Failure> {
    // This is not left to dialoguer, which takes Ctrl-D for an empty answer and so for a default "yes".
    let shown = default.map_or(String::new(), |default| format!(" [{default}]"));
    loop {
        write!(io::stderr(), "{}{shown}: ", for_terminal(question))?;
        let line = io::stdin()
            .lines()
            .next()
            .ok_or_else(|| Failure::other("the input ended; nothing was changed"))??;
        match parse(if line.trim().is_empty() {
            default.unwrap_or("")
        } else {
            line.trim()
        }) {
            Ok(answer) => return Ok(answer),
            Err(why) => complain(format!("  {why}")),
        }
    }
}

pub fn agree(question: &str, default: bool) -> Result<bool, Failure> {
    ask(
        &format!("{question} ({})", if default { "Y/n" } else { "y/N" }),
        None,
        |typed| match typed.to_lowercase().as_str() {
            "" => Ok(default),
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => Err("answer y or n".into()),
        },
    )
}

/// Fails unless stdin is a terminal. Otherwise an agent with a shell could pipe in a passphrase, or
/// set one, and approve its own change.
pub fn require_person() -> Result<(), Failure> {
    let message = "a passphrase is only ever typed at a terminal, never taken from a pipe, flag or variable. The owner must run this themselves";
    if is_interactive() {
        Ok(())
    } else {
        Err(Failure::Other(message.into()))
    }
}

pub fn ask_secret(prompt: &str) -> Result<SecretString, Failure> {
    require_person()?;
    // Neither path works everywhere: after `su` the terminal cannot be opened as /dev/stdin, and a
    // process that has no controlling terminal cannot open /dev/tty, the library's default.
    let config = match std::fs::File::open("/dev/stdin") {
        Ok(_) => rpassword::ConfigBuilder::new()
            .input_file_path("/dev/stdin")
            .output_file_path("/dev/stdin"),
        Err(_) => rpassword::ConfigBuilder::new(),
    };
    Ok(rpassword::prompt_password_with_config(format!("{prompt}: "), config.build())?.into())
}

/// A progress bar on stderr, if that is a terminal. The bar is cleared when it is dropped.
pub fn progress_bar(rows: Option<i64>) -> ProgressBar {
    let bar = rows.map_or_else(ProgressBar::new_spinner, |rows| {
        ProgressBar::new(rows.unsigned_abs())
    });
    bar.with_finish(ProgressFinish::AndClear)
}

/// Ignores the first Ctrl-C or SIGTERM, so that a write or a token exchange can finish. A second
/// one stops the process.
pub fn defer_interrupts() {
    drop(std::thread::Builder::new().spawn(|| {
        block_until_told_to_stop()?;
        complain("Finishing the call first; interrupt again to stop now.");
        block_until_told_to_stop().map(|()| std::process::exit(130))
    }));
}
