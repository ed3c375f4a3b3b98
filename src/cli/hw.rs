//! `loopbench hw`

use anyhow::Result;

use super::round::{self, RoundArgs};
use super::{Answer, connect, state};
use crate::bench::{self, Halt};

/// Run one closed-loop round on a device, then stop its output
#[derive(clap::Args)]
#[command(after_help = "Gains or a setpoint that are not given stay as the device has them.

Examples:
  loopbench hw --port /dev/ttyACM0 --p 3 --i 0.08 --d 0 --setpoint 60 --trip-above 80 --out run.csv")]
pub struct Args {
    /// Consent to drive the device without being asked
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    round: RoundArgs,
}

pub fn run(Args { yes, round }: Args) -> Result<Answer> {
    let progress = round.state.progress()?;
    let profile = round.setup.link.profile()?;
    let config = round.setup.config(&profile, None)?;
    let rules = config.rules.clone();
    let port = round.setup.link.port(&profile, false)?;
    let ended = connect::live(port.clone(), config.clone(), round.out.as_deref(), |bench| {
        let status = bench.status();
        connect::recall(&port.path, &config, &status);
        status.obstacle.clone().map_or(Ok(()), |why| Err(Halt::Refused(why)))?;
        let oversteps = state::oversteps(status.gains, &progress, &status.rig(), &rules);
        connect::consent(&[status.consent(), oversteps].concat(), yes)?;
        Ok(bench::step(bench, None, round.duration))
    })?;
    round::report(ended, &progress, &rules)
}
