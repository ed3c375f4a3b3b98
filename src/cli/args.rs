//! The parsers of values, and small sets of flags that several commands share.

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::device::DIALECTS;
use crate::files::profile;
use crate::model::{Load, Plant};
use crate::runtime::metrics;

pub fn finite(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| "give a finite number, such as 1.5".into())
}

pub fn positive(text: &str) -> Result<f64, String> {
    finite(text).ok().filter(|&value| value > 0.0).ok_or_else(|| "give a number above 0".into())
}

pub fn load(text: &str) -> Result<Load, String> {
    let parts = text.split_once(':').and_then(|(time, size)| Some((finite(time).ok()?, finite(size).ok()?)));
    let load = parts.filter(|&(time_s, _)| time_s >= 0.0).map(|(time_s, size)| Load { time_s, size });
    load.ok_or_else(|| "give seconds and output units, such as 120:-5".into())
}

pub fn dialects() -> PossibleValuesParser {
    PossibleValuesParser::new(DIALECTS.iter().map(|entry| PossibleValue::new(entry.name).help(entry.about)))
}

#[derive(Clone, Debug, clap::Args)]
pub struct MetricsArgs {
    /// Serve the loop's state to Prometheus, read-only; a port alone is on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = metrics::address)]
    metrics: Option<std::net::SocketAddr>,
}

impl MetricsArgs {
    pub fn serve(&self) -> Result<()> {
        self.metrics.map_or(Ok(()), metrics::serve).map_err(anyhow::Error::msg)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Simulation")]
pub struct PlantArgs {
    /// A plant file, or heater, motor, servo, tclab, peltier, latency, hotplate, arm, fan, valve, pendulum or vessel
    #[arg(long, value_name = "PLANT")]
    pub plant: Option<String>,
    /// Add SIZE to the output from TIME seconds on; may be repeated
    #[arg(long, value_name = "TIME:SIZE", value_parser = load)]
    pub load: Vec<Load>,
    /// Seeds the noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl PlantArgs {
    /// The plant asked for, or else the heater.
    pub fn model(&self) -> Result<Plant> {
        Ok(profile::load_simulated(self.plant.as_deref().unwrap_or(crate::model::BUILT_IN[0].0))?)
    }
}
