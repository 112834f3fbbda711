//! A person at a pseudo-terminal.

use std::process::Command;

use rexpect::{process::WaitStatus, session::PtySession};

use super::Ran;

pub struct Terminal {
    session: PtySession,
    pub seen: String,
}

impl Terminal {
    pub fn start(command: Command) -> Self {
        Self {
            session: rexpect::session::spawn_command(command, Some(30_000)).unwrap(),
            seen: String::new(),
        }
    }

    /// Waits for a prompt that holds `prompt`, and types a line.
    #[track_caller]
    pub fn answer(mut self, prompt: &str, line: &str) -> Self {
        self.seen += &self.session.exp_string(prompt).unwrap();
        self.seen += prompt;
        self.seen += &self.session.exp_string(": ").unwrap();
        self.session.send_line(line).unwrap();
        self
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        self.seen += &self.session.exp_eof().unwrap();
        let WaitStatus::Exited(_, code) = self.session.process().wait().unwrap() else {
            panic!("it was killed: {}", self.seen)
        };
        Ran {
            code,
            out: self.seen.replace("\r\n", "\n"),
            err: String::new(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        self.finish().ok()
    }
}
