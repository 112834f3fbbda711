//! A person who types at once. rexpect's own reader polls, which would be most of the time.

use std::{
    io::{BufReader, Read, Write},
    process::{Command, Stdio},
};

use rexpect::process::{PtyProcess, WaitStatus};

use crate::support::*;

/// Types `line` after each of `prompts`, and returns all that was shown.
pub fn typing(mut command: Command, prompts: &[&str], line: &str) -> Timed<String> {
    command
        .stdin(Stdio::inherit())
        .stdout(Stdio::inherit())
        .stderr(Stdio::inherit());
    timed(|| {
        let process = PtyProcess::new(command).unwrap();
        let keyboard = process.get_file_handle().unwrap();
        let (mut shown, mut prompts) = (Vec::new(), prompts.iter().peekable());
        for byte in BufReader::new(&keyboard).bytes().map_while(Result::ok) {
            shown.push(byte);
            let last_line =
                || String::from_utf8_lossy(shown.rsplit(|byte| *byte == b'\n').next().unwrap());
            if prompts
                .next_if(|prompt| shown.ends_with(b": ") && last_line().contains(**prompt))
                .is_some()
            {
                (&keyboard)
                    .write_all(format!("{line}\n").as_bytes())
                    .unwrap();
            }
        }
        let shown = String::from_utf8_lossy(&shown).into_owned();
        assert!(
            matches!(process.wait(), Ok(WaitStatus::Exited(_, 0))),
            "{shown}"
        );
        shown
    })
}
