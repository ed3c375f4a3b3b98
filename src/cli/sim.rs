//! `loopbench sim`

use anyhow::Result;

use super::answer::{Answer, misuse};
use super::args::PlantArgs;
use super::connect;
use super::round::{self, RoundArgs};
use crate::experiment::{RoundPlan, Sequencer};
use crate::model::Load;
use crate::text::number;

/// About half a minute of computing.
const MAX_SAMPLES: f64 = 2e7;

/// Run one closed-loop round on a simulated plant, in virtual time
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench sim --plant heater --p 3 --i 0.08 --setpoint 60
  loopbench sim --plant motor --adrc 1 --load 1:-2 --duration 2 --json")]
#[command(mut_arg("port", |arg| arg.hide(true).conflicts_with("plant")), mut_arg("baud", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    plant: PlantArgs,
    #[command(flatten)]
    round: RoundArgs,
}

pub fn run(Args { plant, round }: Args) -> Result<Answer> {
    if round.setup.link.port.is_some() {
        return Err(misuse("`sim` has no port; use `loopbench hw` for a device"));
    }
    let model = plant.model()?;
    let config = crate::engine::informed(round.setup.config(&round.setup.link.profile()?, Some(&model))?, &model);
    if config.setpoint.is_none() || config.gains.is_none() {
        return Err(misuse(
            "this plant has no setpoint or gains of its own; give --setpoint, and --p --i --d or --adrc",
        ));
    }
    if round.duration.is_some_and(|duration_s| duration_s > MAX_SAMPLES * model.period_s()) {
        return Err(misuse(
            "--duration is over the limit of 20 million samples; shorten it, or raise the plant's sample_s",
        ));
    }
    let too_late = |load: &&Load| round.duration.is_some_and(|duration_s| load.time_s >= duration_s);
    if let Some(load) = plant.load.iter().find(too_late) {
        return Err(misuse(format!(
            "--load at {} s would come after the round; raise --duration",
            number(load.time_s)
        )));
    }
    let progress = round.state.progress(config.gains)?;
    let rules = config.rules.clone();
    // A round that is left to end by itself must not end before its last load.
    let last_load_s = plant.load.iter().map(|load| load.time_s).reduce(f64::max);
    let duration_s = round.duration.or(last_load_s.map(|time_s| time_s + time_s.max(10.0 * model.time_scale_s())));
    let duration_s = duration_s.map(|duration_s| duration_s.min(MAX_SAMPLES * model.period_s()));
    let rounds = Sequencer { duration_s, loads: plant.load.clone(), ..Sequencer::new(progress) };
    let plan = RoundPlan::Step { rest_at: None, to: None };
    let ended =
        connect::simulated((&plant, &model), config, round.out.as_deref(), |bench| Ok(rounds.run(bench, plan)))?;
    round::report(ended, rounds, &rules)
}
