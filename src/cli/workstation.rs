//! `loopbench`, with no subcommand.

use std::path::PathBuf;

use anyhow::Result;

use super::Answer;
use super::args::{LoopArgs, PlantArgs};

#[derive(clap::Args)]
pub struct Args {
    /// Let `a` arm a device without a question
    #[arg(long, short)]
    pub yes: bool,
    /// Record to this new file from the start
    #[arg(long, value_name = "FILE.csv")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub plant: PlantArgs,
    #[command(flatten)]
    pub setup: LoopArgs,
}

pub fn run(_args: Args) -> Result<Answer> {
    anyhow::bail!("this build has no screen; use `loopbench sim` or `loopbench hw`")
}
