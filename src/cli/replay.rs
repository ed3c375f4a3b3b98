//! `loopbench replay`

use std::path::PathBuf;

use anyhow::Result;

use super::Answer;
use super::log_args::LogArgs;

/// Open the workstation on a recording or any log
#[derive(clap::Args)]
pub struct Args {
    /// A recording, a CSV file or a serial monitor's capture
    pub file: PathBuf,
    #[command(flatten)]
    pub log: LogArgs,
}

pub fn run(_args: Args) -> Result<Answer> {
    anyhow::bail!("this build has no screen")
}
