//! `loopbench replay`

use std::path::PathBuf;

use anyhow::Result;

use super::answer::Answer;
use super::args::GainArgs;
use super::log_args::LogArgs;
use super::sessions::Sessions;
use super::workstation::{attend, no_terminal};
use crate::control::OutputLimits;
use crate::design::staged::Rules;
use crate::engine::{EventKind, Model};
use crate::files::profile;
use crate::tui::{self, App, Recorded};

/// Open the workstation on a recording or any log
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench replay run.csv
  loopbench replay capture.txt --period 0.1 --measurement-col temp --p 4 --i 0.2")]
pub struct Args {
    /// A recording, a CSV file or a serial monitor's capture
    pub file: PathBuf,
    /// A model of the plant, for fhat and the load: a plant file or a built-in name
    #[arg(long, value_name = "PLANT")]
    pub plant: Option<String>,
    #[command(flatten)]
    pub log: LogArgs,
    #[command(flatten)]
    pub gains: GainArgs,
}

pub fn run(args: Args) -> Result<Answer> {
    let gains = args.gains.gains(None)?;
    let model = args.plant.as_deref().map(profile::load_plant).transpose()?.as_ref().map(Model::of);
    let mut log = tui::read_log(&args.file, &args.log.options())??;
    if !tui::has_terminal() {
        return Err(no_terminal("`loopbench analyze`"));
    }
    let trace = super::recording::trace_of(&args.file, &log);
    log.units = trace.units().unwrap_or(log.units);
    let tear = trace.warning.clone();
    let [min, max] = ["output_min", "output_max"].map(|key| trace.latest::<f64>(EventKind::Link, key));
    let limits = OutputLimits::new(min.unwrap_or(f64::NEG_INFINITY), max.unwrap_or(f64::INFINITY)).ok();
    let notes = trace.notes;
    let recorded = Recorded { name: args.file.display().to_string(), log, notes, tear, gains, model, limits };
    Ok(attend(App::on_log(recorded, Rules::default()), Sessions::default()))
}
