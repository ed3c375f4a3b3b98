//! The same step and the same load under two controllers.

use super::step::step;
use super::trial::put_in_force;
use super::{Bench, Experiment, HOLD_SAMPLES, Halt};
use crate::analysis::metrics::{Metrics, measure};
use crate::control::Gains;
use crate::engine::{Command, HostRole, NO_TAKEOVER};
use crate::signal::{Sample, range};

#[derive(Clone, Copy, Debug)]
pub struct Contest {
    /// They run in this order, and the second stays in force.
    pub gains: [Gains; 2],
    pub step: (f64, f64),
    /// In output units.
    pub load: f64,
}

/// What one controller did. Each part is timed from its own start.
#[derive(Clone, Debug)]
pub struct ContestRun {
    pub gains: Gains,
    pub stepped: Vec<Sample>,
    pub metrics: Metrics,
    pub loaded: Vec<Sample>,
    /// For each of those: the change of fhat over b0, which is the load as the observer sees it, in output units.
    pub seen: Vec<f64>,
}

impl ContestRun {
    pub fn load_peak(&self) -> f64 {
        range(self.loaded.iter().map(|sample| sample.error().abs())).1
    }

    pub fn load_iae(&self) -> f64 {
        let areas = self.loaded.windows(2).map(|pair| pair[1].error().abs() * (pair[1].time_s - pair[0].time_s));
        areas.filter(|area| area.is_finite()).sum()
    }
}

fn from_zero(samples: Vec<Sample>) -> Vec<Sample> {
    let start_s = samples.first().map_or(0.0, |first| first.time_s);
    samples.into_iter().map(|sample| Sample { time_s: sample.time_s - start_s, ..sample }).collect()
}

impl Contest {
    /// On a loop that is armed and closed. However it ends, the second gains are then the ones asked for.
    pub fn run(&self, experiment: &mut Experiment) -> Result<[ContestRun; 2], Halt> {
        if experiment.status().stays_on_device() {
            return Err(Halt::Refused(format!("only loopbench can add the load, and {NO_TAKEOVER}")));
        }
        let runs = experiment.send(Command::Host(HostRole::Preferred)).and_then(|()| {
            let first = self.run_one(experiment, self.gains[0], None)?;
            let load_s = first.loaded.last().map(|last| last.time_s);
            Ok([first, self.run_one(experiment, self.gains[1], load_s)?])
        });
        let own = runs.is_err().then_some(Command::Gains(self.gains[1], None));
        own.into_iter().chain([Command::Host(HostRole::AsNeeded)]).for_each(|command| drop(experiment.send(command)));
        runs
    }

    /// The load lasts for `load_s`, or else as long as the step took.
    fn run_one(&self, experiment: &mut Experiment, gains: Gains, load_s: Option<f64>) -> Result<ContestRun, Halt> {
        let (from, to) = self.step;
        let stepped_to = |experiment: &mut Experiment, level, doing: &str| {
            experiment.begin(format!("{doing} {gains}"), None);
            let outcome = step(experiment, Some(level), None, None);
            outcome.halt.map_or(Ok(outcome.samples), Err)
        };
        put_in_force(experiment, gains)?;
        stepped_to(experiment, from, "Coming to rest under")?;
        let stepped = from_zero(stepped_to(experiment, to, "Stepping under")?);
        let least_s = HOLD_SAMPLES as f64 * experiment.period_s();
        let load_s = load_s.unwrap_or(stepped.last().map_or(0.0, |last| last.time_s).max(least_s));
        experiment.begin(format!("Adding the load under {gains}"), Some(2.0 * load_s));
        experiment.catch_up()?;
        let (b0, mut frames) =
            (experiment.status().observer.map_or(f64::NAN, |observer| observer.b0), vec![experiment.next()?]);
        experiment.send(Command::Load { size: self.load, for_s: None })?;
        while frames[frames.len() - 1].sample.time_s - frames[0].sample.time_s < load_s - 1e-9 {
            frames.push(experiment.next()?);
        }
        experiment.send(Command::Load { size: 0.0, for_s: None })?;
        // A controller that takes over while the plant recovers would keep some of this load.
        experiment.wait(load_s)?;
        let seen = frames.iter().map(|frame| (frame.fhat - frames[0].fhat) / b0).collect();
        let loaded = from_zero(frames.iter().map(|frame| frame.sample).collect());
        Ok(ContestRun { gains, metrics: measure(&stepped, from), stepped, loaded, seen })
    }
}
