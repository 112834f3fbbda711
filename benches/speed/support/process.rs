//! Child processes, and their peak memory.

use std::{
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Output, Stdio},
    thread,
    time::Duration,
};

use super::{Timed, timed};

/// Where the latest server's complaints go, so that they stay out of the tables.
pub const SERVER_STDERR: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/server.stderr");

/// A server, which is stopped when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        command.stderr(fs::File::create(SERVER_STDERR).unwrap());
        Self(
            command
                .spawn()
                .unwrap_or_else(|error| panic!("{command:?}: {error}")),
        )
    }

    pub fn listening(command: &mut Command, address: SocketAddr) -> Self {
        let mut process = Self::start(command.stdout(Stdio::null()));
        for _ in 0..1000 {
            thread::sleep(Duration::from_millis(10));
            assert!(
                process.0.try_wait().unwrap().is_none(),
                "{command:?} stopped; see {SERVER_STDERR}"
            );
            if TcpStream::connect(address).is_ok() {
                return process;
            }
        }
        panic!("{command:?} never listened");
    }

    pub fn peak_memory(&self) -> f64 {
        peak_memory(self.0.id()).expect("a running process in /proc")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}

/// In bytes; `None` once the process has ended.
fn peak_memory(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024.0)
}

/// What a command that must succeed prints.
pub fn run_to_end(command: &mut Command) -> Timed<String> {
    let ran = timed(|| command.output());
    ran.map(|output| printed(command, output))
}

/// As [`run_to_end`], with the last peak memory seen. For commands that take far longer than a look.
pub fn watch(command: &mut Command) -> (Timed<String>, f64) {
    thread::scope(|scope| {
        let ran = timed(|| {
            let child = command.spawn().unwrap();
            let pid = child.id();
            let looks = std::iter::from_fn(move || {
                thread::sleep(Duration::from_millis(5));
                peak_memory(pid)
            });
            (scope.spawn(|| looks.last()), child.wait_with_output())
        });
        let Timed {
            seconds,
            value: (watcher, output),
        } = ran;
        let value = printed(command, output);
        (
            Timed { seconds, value },
            watcher
                .join()
                .unwrap()
                .expect("time for one look at its memory"),
        )
    })
}

fn printed(command: &Command, output: std::io::Result<Output>) -> String {
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{out}{err}");
    out.into_owned()
}
