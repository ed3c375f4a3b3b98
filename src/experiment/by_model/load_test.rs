//! The last part of the proof: a small load, where the host closes the loop and that takes little time.

use super::tuner::Tuner;
use crate::analysis::StepStatus;
use crate::analysis::loads::LoadResponse;
use crate::analysis::metrics::measure;
use crate::design::{Design, Problem, Scenario, predict};
use crate::engine::{Command, LoopLocation};
use crate::experiment::{Bench, Halt};
use crate::signal::{Sample, range};
use crate::text::{amount, significant};

/// The load is sized for a dip of this share of the whole step, or of so many times the sensor's noise.
const DIP_SHARE: f64 = 0.02;
const DIP_SIGMAS: f64 = 15.0;
/// It takes at most these shares of the output's range, and of the room that the loop has to make it up.
const RANGE_SHARE: f64 = 0.2;
const ROOM_SHARE: f64 = 0.5;
/// A dip of fewer standard deviations of the noise proves nothing.
const MIN_DIP_SIGMAS: f64 = 6.0;
/// It is watched for this many times as long as its recovery should take, if that is under this share of the time so far.
const WATCHED_RECOVERIES: f64 = 1.4;
const TIME_SHARE: f64 = 0.15;
/// A dip this many times the predicted one is worth a note.
const SURPRISE_RATIO: f64 = 1.5;

impl Tuner<'_, '_> {
    /// False if the loop swings under the load. It is true if none could be tried.
    pub(super) fn rejects_load(&mut self, problem: &Problem, plan: &Design) -> Result<bool, Halt> {
        let is_on_host = self.experiment.status().location == LoopLocation::Host;
        let Some((size, expected)) = is_on_host.then(|| self.planned_load(problem, plan)).flatten() else {
            return Ok(true);
        };
        let watch_s = WATCHED_RECOVERIES * expected.recovery_s.unwrap_or(f64::INFINITY);
        if watch_s > TIME_SHARE * self.experiment.elapsed_s() {
            return Ok(true);
        }
        self.experiment.begin(format!("Adding a load of {}", self.experiment.output_text(size)), Some(watch_s));
        self.experiment.catch_up()?;
        let start = self.experiment.samples.len() - 1;
        self.experiment.send(Command::Load { size, for_s: None })?;
        self.experiment.wait(watch_s)?;
        self.experiment.send(Command::Load { size: 0.0, for_s: None })?;

        let samples = &self.experiment.samples[start..];
        if measure(samples, self.step.1).status == StepStatus::Oscillating {
            return Ok(false);
        }
        let measured = LoadResponse::of(samples, 0..samples.len(), Some(size));
        let tuned = &mut self.history.tuned;
        if let Some(measured) = measured.as_ref().filter(|it| it.peak_error > SURPRISE_RATIO * expected.peak_error) {
            tuned.warnings.push(format!(
                "A load left an error of {}, which is {} times what the model predicts.",
                amount(Some(measured.peak_error), &problem.plant.units.measurement),
                significant(measured.peak_error / expected.peak_error, 2)
            ));
        }
        tuned.load = measured;
        Ok(true)
    }

    /// A load that pushes the measurement back towards where the step began, and what the model says of it.
    fn planned_load(&self, problem: &Problem, plan: &Design) -> Option<(f64, LoadResponse)> {
        let (limits, sigma) = (problem.limits, problem.plant.reading_sigma());
        let sign = (self.step.0 - self.step.1).signum() * problem.transfer().direction();
        let holding = problem.plant.output_for(self.step.1);
        let room = if sign < 0.0 { limits.max - holding } else { holding - limits.min };
        let largest = sign * (RANGE_SHARE * limits.span()).min(ROOM_SHARE * room);
        if !largest.is_normal() || room <= 0.0 {
            return None;
        }
        let predicted = |size: f64| predict(problem, plan.gains, Scenario::Load(size), None);
        let deepest = range(predicted(largest).iter().map(Sample::error).map(f64::abs)).1;
        let wanted = (DIP_SHARE * self.whole()).max(DIP_SIGMAS * sigma);
        let size = crate::text::round_to(largest * (wanted / deepest).min(1.0), 2);
        let samples = predicted(size);
        let expected = LoadResponse::of(&samples, 0..samples.len(), Some(size))?;
        (expected.peak_error > MIN_DIP_SIGMAS * sigma).then_some((size, expected))
    }
}
