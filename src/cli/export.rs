//! `loopbench export`: gains for a firmware, or rounds for a spreadsheet.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::answer::{Answer, misuse, tell};
use super::args::{GainArgs, finite, positive};
use super::rounds_csv;
use crate::control::{Gains, OutputLimits};
use crate::export::{self, Context, Target};
use crate::plant::is_default;
use crate::profile::{self, Profile};
use crate::record::write_new;
use crate::safety::AskedLimits;

const EXAMPLES: &str = "Examples:
  loopbench export --to marlin --p 8 --i 0.4 --d 40 --output-min 0 --output-max 100
  loopbench export --to c --plant heater --adrc 2 --output adrc.c
  loopbench export --history @rounds.json --output rounds.csv";

/// Write gains ready to paste into a firmware, or tuning rounds as CSV
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The firmware or form to write the gains for
    #[arg(long, value_name = "TARGET", ignore_case = true, required_unless_present = "history")]
    to: Option<Target>,
    /// Rounds to write as CSV: a JSON list of {"round", "pid", "metrics"}, or @FILE
    #[arg(long, value_name = "JSON", conflicts_with_all = ["to", "SomeGains", "adrc", "plant", "profile"])]
    history: Option<String>,
    /// Write to this new file in place of stdout
    #[arg(long, alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    /// The loop's period
    #[arg(long, value_name = "S", value_parser = positive)]
    period: Option<f64>,
    /// The output when off or fully reversed, in the gains' units
    #[arg(long, value_name = "U", value_parser = finite)]
    output_min: Option<f64>,
    /// The output at full power, in the gains' units
    #[arg(long, value_name = "U", value_parser = finite)]
    output_max: Option<f64>,
    /// The most that the output may move in a second
    #[arg(long, value_name = "U_PER_S", value_parser = positive)]
    output_rate: Option<f64>,
    /// A plant file or built-in plant, for the gains, range and period that no flag gives
    #[arg(long, value_name = "PLANT")]
    plant: Option<String>,
    /// A profile, for the same; it outranks the plant
    #[arg(long, value_name = "FILE.toml")]
    profile: Option<String>,
    #[command(flatten)]
    gains: GainArgs,
}

impl Args {
    fn design(&self) -> Result<(Gains, Context)> {
        let profile = self.profile.as_deref().map(Profile::load).transpose()?.unwrap_or_default();
        let plant = self.plant.as_deref().or(profile.model.as_deref()).map(profile::load_plant).transpose()?;
        let range = plant.as_ref().map_or(OutputLimits::NONE, |plant| plant.limits());
        let plant = plant.unwrap_or_default();

        let flagged = self.gains.gains(profile.adrc.or(plant.adrc))?;
        let amended = profile.pid.and_then(|pid| self.gains.pid.over(Some(pid))).map(Gains::Pid);
        let stored = [(profile.pid, profile.adrc), (plant.pid, plant.adrc)]
            .into_iter()
            .find_map(|(pid, adrc)| pid.map(Gains::Pid).or(adrc.map(Gains::Adrc)));
        let gains = amended.or(flagged).or(stored).ok_or_else(|| {
            misuse(
                "there are no gains to export; give --p, --i and --d, or --adrc, or a --plant or --profile with gains",
            )
        })?;

        let Self { output_min, output_max, output_rate, .. } = *self;
        let asked = AskedLimits { output_min, output_max, output_rate, ..AskedLimits::default() };
        let limits = asked.or(profile.limits).over(range)?;
        let units = if is_default(&profile.units) { plant.units } else { profile.units };
        Ok((gains, Context { period_s: self.period.or(plant.sample_s), limits, units }))
    }
}

pub fn run(args: Args) -> Result<Answer> {
    let (mut json, text) = match args.to {
        Some(target) => {
            let (gains, context) = args.design()?;
            let export::Exported { text, warnings, numbers, .. } = export::render(target, gains, &context)?;
            warnings.iter().for_each(|warning| tell(&format!("Warning: {warning}")));
            (json!({ "target": target.name(), "warnings": warnings, "numbers": numbers }), text)
        }
        None => {
            let (rows, text) = rounds_csv::convert(args.history.as_deref().unwrap_or_default())?;
            (json!({ "rows": rows }), text)
        }
    };
    json["text"] = text.as_str().into();
    json["output"] = json!(args.output.as_ref().map(|path| path.to_string_lossy()));
    let Some(path) = &args.output else { return Ok(Answer::new(json, text.lines().map(Into::into).collect())) };
    write_new(path, text.as_bytes())?;
    tell(&format!("Wrote {}.", path.display()));
    Ok(Answer::new(json, Vec::new()))
}
