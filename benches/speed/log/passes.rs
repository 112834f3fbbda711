//! The commands that read the whole log, beside one SHA-256 pass over its export.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
};

use sha2::{Digest, Sha256};

use super::Filled;
use crate::support::*;

/// Each command, and how many SHA-256 passes it may cost.
const COMMANDS: [(&str, Option<f64>); 5] = [
    ("export --format jsonl", None),
    ("export --format csv", None),
    ("export --format html", None),
    ("verify --chain-only", Some(4.0)),
    ("verify", Some(20.0)),
];

pub fn rows(logs: &mut [Filled; 2]) -> Vec<Row> {
    let [short, long] = side_by_side(3, logs, |log| {
        let figures = [
            export(log, "jsonl"),
            export(log, "csv"),
            export(log, "html"),
            verify(log, &["--chain-only"]),
            verify(log, &[]),
        ];
        let pass = hash(&log.home.path("export.jsonl"));
        <[f64; 11]>::try_from([figures.as_flattened(), &[pass]].concat()).unwrap()
    });
    let times = COMMANDS.iter().enumerate().map(|(index, (command, most))| {
        let row = Row::new(format!("`audit {command}`"), Seconds, long[2 * index])
            .beside("SHA-256 pass", long[10]);
        most.iter().fold(row, |row, most| row.ratio_at_most(*most))
    });
    let memory = COMMANDS.iter().enumerate().map(|(index, (command, _))| {
        let row = Row::new(
            format!("`audit {command}`, peak memory"),
            Memory,
            long[2 * index + 1],
        );
        row.beside("100,000 events", short[2 * index + 1])
            .stays_flat()
    });
    times.chain(memory).collect()
}

/// Its time and peak memory.
fn verify(log: &Filled, flags: &[&str]) -> [f64; 2] {
    let (ran, memory) = watch(log.home.command(&["audit", "verify"]).args(flags));
    [
        ran.checked(|out| out.starts_with("ok") && out.contains(&format!("up to {}:", log.events))),
        memory,
    ]
}

/// Its time and peak memory.
fn export(log: &Filled, format: &str) -> [f64; 2] {
    let path = log.home.path(&format!("export.{format}"));
    let file = File::create(&path).unwrap();
    let (ran, memory) = watch(
        log.home
            .command(&["audit", "export", "--format", format])
            .stdout(file.try_clone().unwrap()),
    );
    // Or the kernel would write it out during the next measurement.
    file.sync_all().unwrap();
    if format == "html" {
        assert!(
            fs::read_to_string(path)
                .unwrap()
                .contains(&format!("is whole, up to {}:", log.events))
        );
    } else {
        let lines = BufReader::new(File::open(path).unwrap())
            .lines()
            .map(Result::unwrap)
            .count();
        assert_eq!(lines as i64, log.events + i64::from(format == "csv"));
    }
    [ran.seconds, memory]
}

fn hash(path: &Path) -> f64 {
    let pass = timed(|| {
        let (mut file, mut hasher) = (
            BufReader::with_capacity(1 << 18, File::open(path).unwrap()),
            Sha256::new(),
        );
        while let bytes @ [_, ..] = file.fill_buf().unwrap() {
            hasher.update(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        std::hint::black_box(hasher.finalize());
    });
    pass.seconds
}
