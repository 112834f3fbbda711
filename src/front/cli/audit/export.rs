//! `audit export` and `audit backup`.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use super::{
    checkpoints,
    verify::{describe, examine, vouch},
};
use crate::{
    app::log::{Archive, CSV_COLUMNS, Depth, csv_record, write_jsonl},
    base::{
        calendar::Zone,
        home,
        terminal::{CommandResult, Failure, progress_bar, tell},
        text::csv_writer,
    },
    front::page::report::AuditReport,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Jsonl,
    Csv,
    Html,
}

#[derive(clap::Args)]
pub struct Export {
    #[arg(long, default_value = "jsonl", ignore_case = true)]
    format: Format,
    /// A new file, in place of the standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For the HTML report's verdict, as for `audit verify`
    #[arg(long, value_name = "SEQ:HASH|FILE")]
    checkpoint: Vec<String>,
}

fn require_new(path: &Path) -> CommandResult {
    if path.exists() {
        Err(Failure::Other(format!(
            "{} exists already, and is left as it is; choose another name",
            path.display()
        )))
    } else {
        Ok(())
    }
}

impl Export {
    pub fn run(self, archive: &Archive, zone: Zone) -> CommandResult {
        let Some(path) = &self.output else {
            return self.write(archive, zone, io::stdout().lock());
        };
        require_new(path)?;
        let mut draft = home::draft_for(path)?;
        self.write(archive, zone, &mut draft)?;
        Ok(home::put_in_place(draft, path)?)
    }

    fn write(&self, archive: &Archive, zone: Zone, out: impl Write) -> CommandResult {
        let (mut out, progress) = (
            BufWriter::with_capacity(256 * 1024, out),
            progress_bar(archive.rows()),
        );
        match self.format {
            Format::Jsonl => archive.each_row(|row| {
                progress.set_position(row.seq.unsigned_abs());
                write_jsonl(&mut out, &row).map_err(Failure::from)
            })?,
            Format::Csv => {
                let mut table = csv_writer(&mut out, b',')?;
                table.write_record(CSV_COLUMNS)?;
                archive.each_row(|row| {
                    progress.set_position(row.seq.unsigned_abs());
                    Ok::<_, Failure>(table.write_record(csv_record(
                        &row.entry()?,
                        &row.hash,
                        zone,
                    ))?)
                })?;
                table.flush()?;
            }
            Format::Html => {
                let checkpoints = checkpoints::read(&self.checkpoint)?;
                let verified = examine(archive, &checkpoints, Depth::Whole)?;
                let last = verified.as_ref().map_or(i64::MAX, |sound| {
                    sound.head.as_ref().map_or(0, |head| head.seq)
                });
                let mut report = AuditReport::default();
                // A damaged log gets its report too: the verdict at the top says what is wrong.
                let gathered = archive.each_row(|row| {
                    progress.set_position(row.seq.unsigned_abs());
                    row.entry()
                        .iter()
                        .filter(|entry| entry.seq <= last)
                        .for_each(|entry| report.take(entry, zone));
                    Ok::<_, Failure>(())
                });
                gathered.or_else(|failure| {
                    if verified.is_ok() {
                        Err(failure)
                    } else {
                        Ok(())
                    }
                })?;
                out.write_all(
                    report
                        .render(
                            verified.is_ok(),
                            &describe(&verified, &checkpoints, Depth::Whole),
                            zone,
                        )
                        .into_string()
                        .as_bytes(),
                )?;
            }
        }
        Ok(out.flush()?)
    }
}

pub fn backup(archive: &Archive, to: &Path) -> CommandResult {
    require_new(to)?;
    archive
        .read(|view| view.back_up(to))?
        .ok_or_else(|| Failure::Other("there is no log yet".into()))?;
    // Verify the copy and not the original, since the receipt is for the copy. A damaged copy is
    // kept, as evidence.
    let saved = format!("Saved {}", to.display());
    match vouch(&Archive::database(std::path::absolute(to)?))? {
        Ok(Some(head)) => tell(format!("{saved}, up to {head}")),
        Ok(None) => tell(format!("{saved}, which is empty")),
        Err(unsound) => Err(Failure::Other(format!(
            "{saved}, but the log is damaged, so it gets no receipt: {unsound}"
        ))),
    }
}
