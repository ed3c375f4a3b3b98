//! `loopbench report`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::answer::{Answer, misuse};
use super::log_args::{BandArgs, LogArgs};
use super::loop_args::GainArgs;
use crate::files::profile;
use crate::present::report::{self, Format, ReportRequest};
use crate::text::harmless;

/// Make a page or a picture of a recording or any log, to keep or send
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench report run.csv --out run.html
  loopbench report capture.txt --out capture.png --period 0.1 --title \"Left motor\"")]
pub struct Args {
    /// A recording, a table (CSV, .xlsx or .mat) or a serial monitor's capture
    file: PathBuf,
    /// The new file: a page if it ends in .html, or one sheet of charts if in .svg or .png
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The heading [default: the log's name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// A model for margins, predictions and the load, in place of the fitted one: a plant file or a built-in name
    #[arg(long, value_name = "PLANT")]
    plant: Option<String>,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    hold: BandArgs,
    #[command(flatten)]
    gains: GainArgs,
}

pub fn run(args: Args) -> Result<Answer> {
    Format::of(&args.out).map_err(|error| misuse(error.to_string()))?;
    crate::files::check_free(&args.out)?;
    let gains = args.gains.gains(None)?;
    if gains.is_some_and(|gains| !gains.acts()) {
        return Err(misuse("these gains would never move the output; give --p or --i too"));
    }
    let plant = args.plant.as_deref().map(profile::load_plant).transpose()?;
    let run = crate::files::open(&args.file, &args.log.options())?.with_gains(gains);
    let name = args.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let command = crate::files::recording::new_header().command;
    let request = ReportRequest { name, title: args.title, plant, band: args.hold.band, command };
    let contents = report::write(&args.out, &run, request)?;

    let path = args.out.display().to_string();
    let mut lines = vec![contents.verdict.clone()];
    lines.extend(contents.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines.push(format!("Wrote {}.", harmless(&path)));
    let mut json = json!(contents);
    json["path"] = path.into();
    Ok(Answer::new(json, lines))
}
