//! `design`'s flags.

use std::path::PathBuf;

use crate::cli::args::{dialects, finite, positive};
use crate::cli::log_args::LogArgs;
use crate::cli::spec_args::SpecArgs;

/// Choose gains for a plant model, or for the plant in a log
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench design --plant heater --ms 1.4
  loopbench design run.csv --to esphome --setpoint 60 --output-max 100")]
pub struct Args {
    /// A log to identify the plant from
    #[arg(conflicts_with = "plant")]
    pub file: Option<PathBuf>,
    /// A plant file, or heater, motor, servo, tclab, peltier or latency
    #[arg(long, value_name = "PLANT")]
    pub plant: Option<String>,
    #[command(flatten)]
    pub spec: SpecArgs,
    /// The end of the step to design for [default: the plant's setpoint, else a small step]
    #[arg(long, value_name = "Y", value_parser = finite, help_heading = "Design")]
    pub setpoint: Option<f64>,
    /// Design for the PID of a device that speaks this, in the plant's units
    #[arg(long, value_parser = dialects(), conflicts_with = "to", help_heading = "Design")]
    pub dialect: Option<String>,
    /// The least output to drive
    #[arg(long, value_name = "U", value_parser = finite, help_heading = "Limits")]
    pub output_min: Option<f64>,
    /// The most output to drive
    #[arg(long, value_name = "U", value_parser = finite, help_heading = "Limits")]
    pub output_max: Option<f64>,
    /// The most that the output may move in a second
    #[arg(long, value_name = "U_PER_S", value_parser = positive, help_heading = "Limits")]
    pub output_rate: Option<f64>,
    #[command(flatten)]
    pub log: LogArgs,
}
