//! `loopbench replay`

use std::path::PathBuf;

use anyhow::Result;

use super::answer::Answer;
use super::log_args::LogArgs;
use super::loop_args::GainArgs;
use super::sessions::Sessions;
use super::workstation::{ScreenArgs, attend, no_terminal};
use crate::files::profile;
use crate::tui::{self, Workspace};

/// Open the workstation on a recording or any log
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench replay run.csv
  loopbench replay capture.txt --period 0.1 --measurement-col temp --p 4 --i 0.2")]
pub struct Args {
    /// A recording, a table (CSV, .xlsx or .mat) or a serial monitor's capture
    pub file: PathBuf,
    /// A model of the plant, for fhat and the load: a plant file or a built-in name
    #[arg(long, value_name = "PLANT")]
    pub plant: Option<String>,
    #[command(flatten)]
    pub log: LogArgs,
    #[command(flatten)]
    pub gains: GainArgs,
    #[command(flatten)]
    pub screen: ScreenArgs,
}

pub fn run(args: Args) -> Result<Answer> {
    let (gains, overlay) = (args.gains.gains(None)?, args.screen.overlay()?);
    let plant = args.plant.as_deref().map(profile::load_plant).transpose()?;
    let run = tui::open_log(&args.file, &args.log.options())??.with_gains(gains);
    if !tui::has_terminal() {
        return Err(no_terminal("`loopbench analyze`"));
    }
    let workspace = Workspace { overlay, ..Workspace::on_log(&args.file.display().to_string(), run, plant) };
    Ok(attend(workspace, Sessions::default(), &args.screen))
}
