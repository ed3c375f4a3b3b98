//! `loopbench identify`

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::answer::{Answer, Exit, misuse, table};
use super::args::PlantArgs;
use super::experiment::{self, ExperimentArgs};
use super::log_args::TimingArgs;
use crate::control::Gains;
use crate::files;
use crate::identify::{Data, Identified, ModelKind, Quality, identify};
use crate::model::Plant;
use crate::present::gains::flags;
use crate::run::ColumnNames;
use crate::signal::Units;

fn model(text: &str) -> Result<ModelChoice, String> {
    let kind = (text != "auto").then(|| clap::ValueEnum::from_str(text, false)).transpose();
    kind.map(ModelChoice).map_err(|_| "give auto, fopdt, sopdt, underdamped or integrating".into())
}

#[derive(Clone, Copy)]
struct ModelChoice(Option<ModelKind>);

/// Fit a plant model to a log, or to a step test on a device or a simulated plant
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench identify run.csv --save plant.toml
  loopbench identify --port /dev/ttyACM0 --setpoint 60 --trip-above 80")]
pub struct Args {
    /// A recording, a CSV file or a serial monitor's capture
    #[arg(conflicts_with_all = ["port", "plant"])]
    file: Option<PathBuf>,
    /// auto, fopdt, sopdt, underdamped or integrating; auto takes the simplest that the data supports
    #[arg(long, value_name = "KIND", default_value = "auto", value_parser = model)]
    model: ModelChoice,
    /// Write the model to this new plant file
    #[arg(long, value_name = "PLANT.toml")]
    save: Option<PathBuf>,
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    plant: PlantArgs,
    #[command(flatten)]
    experiment: ExperimentArgs,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Printed<'a> {
    #[serde(flatten)]
    found: &'a Identified,
    rows: usize,
    /// Only for a log.
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<&'a ColumnNames>,
}

pub fn run(args: Args) -> Result<Answer> {
    args.save.as_deref().map_or(Ok(()), files::check_free)?;
    let (answer, found, status) = match &args.file {
        Some(path) => {
            let run = files::open(path, &args.timing.options(&args.experiment.setup.link.columns))?;
            let mut found = run.identify(0..run.samples.len(), args.model.0, None);
            found.warnings.extend(run.all_warnings());
            (describe(&found, run.rows, Some(&run.columns), &run.units), found, None)
        }
        None if args.plant.plant.is_none() && !args.experiment.has_port()? => {
            return Err(misuse("give a log's file, --port or --plant"));
        }
        None => {
            let (samples, status) = experiment::step_test(&args.plant, &args.experiment)?;
            let (units, limits) = (&status.capabilities.units, status.limits.output);
            let mut found = identify(Data::of(&samples), args.model.0, units);
            let on_bench =
                |plant: Plant| Plant { setpoint: status.setpoint.or(plant.setpoint), ..plant.with_limits(limits) };
            found.plant = found.plant.map(on_bench);
            (describe(&found, samples.len(), None, units), found, Some(status))
        }
    };
    let answer = conclude(answer, &found, args.save.as_deref());
    Ok(status.iter().fold(answer, Answer::after_stop))
}

fn conclude(mut answer: Answer, found: &Identified, save_to: Option<&Path>) -> Answer {
    if found.quality == Quality::Unusable {
        return answer.failing(Exit::Untrusted, format!("no trustworthy model. {}", found.warnings[0]));
    }
    answer.lines.push(match save_to.zip(found.plant.as_ref()).map(|(path, plant)| save(path, plant)) {
        Some(Ok(saved)) => saved,
        Some(Err(error)) => return answer.failing(Exit::Error, error),
        None => {
            "Next: add --save plant.toml, then `loopbench design --plant plant.toml` or `loopbench --plant plant.toml`."
                .into()
        }
    });
    answer
}

fn save(path: &Path, plant: &crate::model::Plant) -> Result<String> {
    files::write_plant(path, plant)?;
    Ok(format!(
        "Saved. Next: `loopbench design --plant {0}`, or try gains with `loopbench --plant {0}`.",
        super::answer::typed(path)
    ))
}

fn describe(found: &Identified, rows: usize, columns: Option<&ColumnNames>, units: &Units) -> Answer {
    let json = json!(Printed { found, rows, columns });
    let mut lines = Vec::new();
    if let Some((info, percent)) = found.system_info.as_ref().zip(found.fit_percent) {
        let held_out =
            found.held_out_fit_percent.map_or(String::new(), |percent| format!(", {percent:.1} % on held-out data"));
        lines.push(format!(
            "Model: {}, {}. It fits {percent:.1} % over {rows} rows{held_out}.",
            info.kind, found.quality
        ));
        lines.extend(table(info.rows(units)));
    }
    lines.extend(found.warnings.iter().map(|warning| format!("Note: {warning}")));
    lines.extend(found.next_experiment.iter().map(|next| format!("For a better model: {next}")));
    lines.extend(found.pid_suggestion.map(|pid| format!("Conservative gains:  {}", flags(Gains::Pid(pid)))));
    lines.extend(
        found
            .ziegler_nichols
            .map(|pid| format!("Ziegler-Nichols:     {}  (for reference; it overshoots)", flags(Gains::Pid(pid)))),
    );
    Answer::new(json, lines)
}
