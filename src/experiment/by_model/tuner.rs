//! The tuner's state, and its model: making a design problem of it, renewing it after a step, and publishing it.

use num_complex::Complex64;

use crate::analysis::{StepStatus, noise};
use crate::control::Gains;
use crate::design::staged::Rules;
use crate::design::{self, DesignSpec, Model, Problem, Rig, Scenario};
use crate::engine::Command;
use crate::experiment::bench::Halt;
use crate::experiment::history::TuningHistory;
use crate::experiment::recorded::Experiment;
use crate::experiment::resonance::{self, Resonance};
use crate::experiment::scaling::{GainScaling, linear_range};
use crate::experiment::sweep::Sweep;
use crate::experiment::trial::Trial;
use crate::experiment::{Bench, modelling};
use crate::identify::{Fit, SystemInfo, USABLE_FIT_PERCENT};
use crate::run::{Event, EventKind, TracedModel};
use crate::signal::Sample;
use crate::text::significant;

/// A new fit that would cut I by more than this, after a step that was already too slow, has misread friction.
const MAX_SLOWING: f64 = 3.0;
/// A resonance whose peak is under this share of the plant's gain at the sweep's start cannot touch the margins.
const MIN_PEAK_SHARE: f64 = 0.05;

/// The RMS distance between a measured and a predicted step, as a share of the step, that counts as agreement.
pub const AGREEMENT: f64 = 0.05;

/// The uncertainty in the frequency response beyond which no gains are tried.
pub const MAX_MODEL_UNCERTAINTY: f64 = 0.35;

pub struct Tuner<'a, 'b> {
    pub experiment: &'a mut Experiment<'b>,
    pub history: &'a mut TuningHistory,
    pub rules: &'a Rules,
    pub spec: DesignSpec,
    pub fit: Fit,
    pub sweep: Option<Sweep>,
    /// What the sweep shows and `fit` lacks.
    pub resonance: Option<Resonance>,
    pub scaling: GainScaling,
    /// The whole step that the gains are for, and the level from which trial steps start.
    pub step: (f64, f64),
    pub part_way: f64,
}

/// A measured step, and the rules that it was held to.
#[derive(Clone)]
pub struct Tried {
    pub trial: Trial,
    pub rules: Rules,
    pub duration_s: f64,
    pub is_good: bool,
    /// What the model said of that same step.
    pub prediction: Vec<Sample>,
    /// Its RMS distance from the prediction, as a share of the step.
    pub mismatch: f64,
}

impl Tuner<'_, '_> {
    fn model(&self) -> Model {
        let model = modelling::model(&self.fit, self.experiment, self.step.1);
        self.resonance.into_iter().fold(model, modelling::with_resonance)
    }

    pub(super) fn problem(&self) -> Problem {
        self.problem_of(&self.model())
    }

    fn problem_of(&self, model: &Model) -> Problem {
        let (status, samples) = (self.experiment.status(), &self.experiment.samples);
        let rig = status.rig();
        let mut law = self.spec.narrow(self.scaling.law(self.rules.cap(rig.law)));
        if status.host_law.is_none() {
            law.linear_range = linear_range(samples, law.linear_range, rig.limits);
        }
        let problem = Problem::new(model, &Rig { law, ..rig });
        let plant = problem.plant.at_time(samples.last().map_or(0.0, |last| last.time_s));
        Problem { plant, step: Some(self.step), ..problem }
    }

    pub(super) fn find_resonance(&mut self) {
        let plant = &self.fit.plant.transfer();
        self.resonance = self.sweep.as_ref().and_then(|Sweep { rows, band_rad_s }| {
            let least = MIN_PEAK_SHARE * plant.response(Complex64::I * band_rad_s.0).norm();
            resonance::find(
                &self.experiment.samples[rows.clone()],
                plant,
                self.experiment.period_s(),
                noise::of_samples(&self.experiment.samples),
                *band_rad_s,
            )
            .filter(|resonance| resonance.peak() > least)
        });
    }

    /// Takes a new fit of all the data in place of the old one, unless it is a worse account of the step just `tried`.
    pub(super) fn refit(&mut self, noise: f64, gains: Gains, tried: &Tried) {
        let is_better = |fit: &Fit| {
            let is_usable = fit.percent >= USABLE_FIT_PERCENT
                && modelling::uncertainty(fit, &self.experiment.samples, &self.experiment.status())
                    <= MAX_MODEL_UNCERTAINTY;
            // A model that predicted the step is not given up for one that only averages a plant that is not linear.
            let only_averages = tried.mismatch <= AGREEMENT
                && fit.rms_error > 2.5 * self.fit.rms_error.max(noise)
                && fit.percent < 99.5;
            let problem = self.problem_of(&modelling::model(fit, self.experiment, self.step.1));
            let mismatch = self.compare_step(&problem, gains, &tried.trial).1;
            // A step that was too slow is no reason for far slower gains.
            let is_absurd = || {
                let integral = |gains: Gains| gains.pid().map(|pid| pid.i.abs());
                let next = design::design(&problem, &self.spec).ok().and_then(|next| integral(next.gains));
                next.zip(integral(gains)).is_some_and(|(next, now)| next * MAX_SLOWING < now)
            };
            let was_slow = !tried.is_good && tried.trial.metrics.status == StepStatus::SlowResponse;
            is_usable && !only_averages && mismatch <= AGREEMENT.max(tried.mismatch) && !(was_slow && is_absurd())
        };
        if let Some(fit) = modelling::fit(self.experiment).filter(is_better) {
            self.fit = fit;
            self.find_resonance();
        }
    }

    /// What `problem` predicts of a measured step, on the run's clock, and how far off that is as a share of the step.
    pub(super) fn compare_step(&self, problem: &Problem, gains: Gains, trial: &Trial) -> (Vec<Sample>, f64) {
        let (to, measured) = (self.step.1, &self.experiment.samples[trial.start..]);
        let problem = Problem { step: Some((trial.from, to)), ..problem.clone() };
        let predicted = design::predict(&problem, gains, Scenario::Setpoint, trial.metrics.duration_s);
        let predicted = &predicted[predicted.iter().position(|sample| sample.setpoint == to).unwrap_or(0)..];
        let shift_s = measured[0].time_s - predicted.first().map_or(0.0, |first| first.time_s);
        let shifted = predicted.iter().map(|sample| Sample { time_s: sample.time_s + shift_s, ..*sample }).collect();
        (shifted, mismatch(measured, predicted) / (to - trial.from).abs())
    }

    /// Puts the model in the result and the trace, and lets the engine estimate the load with it.
    pub(super) fn publish(&mut self, problem: &Problem) -> Result<(), Halt> {
        let (info, Model { plant, variants, source }) = (SystemInfo::of(&self.fit), self.model());
        let plant = plant.rounded();
        let ringing =
            self.resonance.as_ref().map_or(String::new(), |resonance| format!(", and {}", describe(resonance)));
        let text = format!("Model, fitting {:.1} %: {}{ringing}.", self.fit.percent, info.summary(&plant.units));
        let traced = TracedModel {
            plant: plant.clone(),
            fit_percent: self.fit.percent,
            variants: variants.clone(),
            law: Some(problem.law),
        };
        self.experiment.emit(Event::new(EventKind::Model(Some(Box::new(traced))), text));
        self.experiment.send(Command::Model(Some(Box::new(problem.plant.clone()))))?;
        (self.history.tuned.system_info, self.history.tuned.model) =
            (Some(info), Some(Model { plant, variants, source }));
        Ok(())
    }
}

pub(super) fn describe(resonance: &Resonance) -> String {
    let [hz, damping] =
        [resonance.rad_s() / std::f64::consts::TAU, resonance.damping()].map(|value| significant(value, 2));
    format!("a resonance at {hz} Hz with a damping of about {damping}")
}

/// The RMS distance between two steps, each timed from its start, while the predicted one is under way.
fn mismatch(measured: &[Sample], predicted: &[Sample]) -> f64 {
    let size = predicted.first().map_or(0.0, |first| first.error().abs());
    let lively = &predicted
        [..predicted.iter().rposition(|sample| sample.error().abs() > 0.02 * size).map_or(0, |last| last + 1)];
    let distances = lively.iter().filter_map(|sample| {
        let time_s = measured[0].time_s + sample.time_s - predicted[0].time_s;
        let found = measured.get(measured.partition_point(|row| row.time_s < time_s - 1e-6))?;
        crate::signal::finite((found.measurement - sample.measurement).powi(2))
    });
    let (sum, count) = distances.fold((0.0, 0.0), |(sum, count), square| (sum + square, count + 1.0));
    if count > 0.0 { f64::sqrt(sum / count) } else { 0.0 }
}
