//! Installs the peers under `target/peers`, when they are missing or their pins have changed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::run_to_end;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

pub fn node(script: &str) -> Command {
    let folder = installed(
        "package.json",
        &[&[
            "npm",
            "install",
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
        ]],
    );
    // The binary itself, so that no version manager's shim is timed.
    let node = run_to_end(Command::new("node").args(["--print", "process.execPath"])).value;
    peer(node.trim().as_ref(), &folder.join(script))
}

pub fn python(script: &str) -> Command {
    let pip = [
        "venv/bin/python",
        "-m",
        "pip",
        "install",
        "--requirement",
        "requirements.txt",
    ];
    let folder = installed(
        "requirements.txt",
        &[&["python3", "-m", "venv", "venv"], &pip],
    );
    peer(&folder.join("venv/bin/python"), &folder.join(script))
}

/// With no inherited variables, so no proxy either.
fn peer(program: &Path, script: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .arg(script)
        .env_clear()
        .env("HOME", folder())
        .current_dir(folder());
    command
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("peers")
}

fn installed(pins: &str, steps: &[&[&str]]) -> PathBuf {
    let folder = folder();
    fs::create_dir_all(&folder).unwrap();
    for source in fs::read_dir(SOURCES)
        .unwrap()
        .map(Result::unwrap)
        .filter(|source| source.path().is_file())
    {
        fs::copy(source.path(), folder.join(source.file_name())).unwrap();
    }
    let (wanted, stamp) = (
        fs::read(folder.join(pins)).unwrap(),
        folder.join(format!("{pins}.installed")),
    );
    if !fs::read(&stamp).is_ok_and(|present| present == wanted) {
        eprintln!("(installing the peers in {pins})");
        for step in steps {
            run_to_end(Command::new(step[0]).args(&step[1..]).current_dir(&folder));
        }
        fs::write(stamp, wanted).unwrap();
    }
    folder
}
