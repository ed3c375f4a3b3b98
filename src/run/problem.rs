//! From a log, with its trace, to a design problem.

use serde::de::DeserializeOwned;

use crate::analysis::diagnosis::RecoveredLaw;
use crate::analysis::steps;
use crate::control::{ControlLaw, IntegralClamp, OutputLimits};
use crate::design::Problem;
use crate::engine::{Event, EventKind};
use crate::experiment::RoundRecord;
use crate::identify::{Identified, Quality};
use crate::model::{Plant, Transfer};
use crate::signal::{Sample, range};
use crate::text::{number, round_to};

/// A model is trusted this far beyond the measurements, as a share of their range.
const TRUSTED_BEYOND: f64 = 0.25;

/// The plant to design on.
#[derive(Clone, Debug)]
pub struct Model {
    pub plant: Plant,
    /// Follows "on".
    pub name: &'static str,
    /// The other plants that the data allows, if it was fitted to the log's samples.
    variants: Option<Vec<Transfer>>,
}

impl Model {
    pub fn given(plant: Plant) -> Self {
        Self { plant, name: "the plant that was given", variants: None }
    }

    /// The one that a tuning ended with, which its gains were verified on.
    pub fn traced(notes: &[Event]) -> Option<Self> {
        let plant: Plant = latest(notes, EventKind::Model, "plant")?;
        plant.validate().is_ok().then_some(Self { plant, name: "the model that the tuning ended with", variants: None })
    }

    /// Unless it is unusable.
    pub fn fitted(found: &Identified) -> Option<Self> {
        let (plant, fit) = (found.plant.clone()?, found.fit.as_ref()?);
        let doubts = fit.perturbed.iter().flatten().map(|model| model.transfer.clone());
        let name = match found.quality {
            Quality::Good => "the fitted model",
            _ => "the fitted model, which is only approximate",
        };
        Some(Self { plant, name, variants: Some(doubts.filter(|plant| *plant != fit.model.transfer).collect()) })
    }
}

/// What is known of a run.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub samples: &'a [Sample],
    /// On the samples' clock.
    pub notes: &'a [Event],
    pub recovered: Option<&'a RecoveredLaw>,
}

/// What the user says, which outranks the evidence.
#[derive(Clone, Copy, Default)]
pub struct Asked {
    pub law: Option<ControlLaw>,
    pub setpoint: Option<f64>,
    /// The step is to start from rest, even if the log never was there.
    pub from_rest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LawSource {
    Asked,
    Trace,
    Recovered,
    Assumed,
}

pub struct Posed {
    pub problem: Problem,
    pub law_source: LawSource,
    /// If not, the output's top is only the most that the data used.
    pub is_range_known: bool,
}

impl Evidence<'_> {
    pub fn pose(&self, model: &Model, asked: Asked) -> Posed {
        let (law, law_source) = asked.law.map_or_else(|| self.law(), |law| (law, LawSource::Asked));
        let bare = Problem::of(&model.plant);
        let mut problem = match model.variants.clone() {
            Some(variants) => Problem { variants, ..bare }.fitted_under(law),
            None => bare.under(law),
        };
        let known = |key, seen: fn(&RecoveredLaw) -> Option<f64>| {
            latest::<f64>(self.notes, EventKind::Link, key).or(self.recovered.and_then(seen))
        };
        let (min, max) = (known("output_min", |law| law.output_min), known("output_max", |law| law.output_max));
        let limits = OutputLimits::new(min.unwrap_or(problem.limits.min), max.unwrap_or(problem.limits.max));
        problem.limits = limits.unwrap_or(problem.limits);
        problem.step = self.step(model, asked);
        let gains = self.recovered.map(RecoveredLaw::gains);
        Posed { problem: problem.holding_as_seen(self.samples, gains), law_source, is_range_known: max.is_some() }
    }

    fn law(&self) -> (ControlLaw, LawSource) {
        let rounds: Vec<(f64, RoundRecord)> = Event::timed(self.notes, EventKind::Round);
        let judged = rounds.last().map(|(_, RoundRecord { rig, rules, .. })| {
            let given = [rules.max_p, rules.max_i, rules.max_d];
            ControlLaw { max_gains: std::array::from_fn(|k| given[k].unwrap_or(rig.law.max_gains[k])), ..rig.law }
        });
        // A trace has the usual law where the device's was not known.
        let traced =
            judged.or_else(|| latest(self.notes, EventKind::Link, "law")).filter(|law| *law != ControlLaw::USUAL);
        match (traced, self.recovered) {
            // A bound on the integral is a number in a sketch, which users edit.
            (Some(law @ ControlLaw { integral_clamp: IntegralClamp::ErrorSeconds(_), .. }), Some(found))
                if found.integral_limit.is_some() =>
            {
                (ControlLaw { integral_clamp: found.law().integral_clamp, ..law }, LawSource::Trace)
            }
            (Some(law), _) => (law, LawSource::Trace),
            (None, Some(found)) => (found.law(), LawSource::Recovered),
            (None, None) => (ControlLaw::USUAL, LawSource::Assumed),
        }
    }

    /// To the setpoint that the run worked at, from rest if the data reaches there.
    fn step(&self, model: &Model, asked: Asked) -> Option<(f64, f64)> {
        let plant = &model.plant;
        let rest = Problem::of(&Plant { setpoint: Some(0.0), ..plant.clone() }).step?.0;
        // An open loop may log a setpoint too, so a step counts only if it ends over half way there.
        let was_followed = |step: &steps::Step| {
            let end = self.samples[step.range.clone()].iter().rfind(|sample| sample.measurement.is_finite());
            end.is_some_and(|end| (step.to - end.measurement).abs() < (step.to - step.from).abs() / 2.0)
        };
        // A last step back towards rest only switches the loop off.
        let logged =
            steps::find(self.samples).into_iter().rfind(was_followed).map(|steps::Step { from, to, .. }| {
                if (to - rest).abs() < (from - rest).abs() { (to, from) } else { (from, to) }
            });
        let (low, high) = range(self.samples.iter().map(|sample| sample.measurement));
        let middle = [0.25, 0.75].map(|share| round_to(low + share * (high - low), 3));
        let own = plant.setpoint.filter(|&level| is_trusted(level, self.samples));
        let own = own.filter(|_| model.variants.is_none() || logged.is_none());
        let (from, to) = logged.unwrap_or(middle.into());
        match asked.setpoint {
            Some(setpoint) => Some((rest, setpoint)),
            None if asked.from_rest || is_trusted(rest, self.samples) => Some((rest, own.unwrap_or(to))),
            None => Some((from, to)),
        }
    }
}

fn is_trusted(level: f64, samples: &[Sample]) -> bool {
    let (low, high) = range(samples.iter().map(|sample| sample.measurement));
    (low - TRUSTED_BEYOND * (high - low)..=high + TRUSTED_BEYOND * (high - low)).contains(&level)
}

/// A warning, if the problem's step goes where the model has no data.
pub fn beyond_data(problem: &Problem, samples: &[Sample]) -> Option<String> {
    let (from, to) = problem.step.filter(|&(from, to)| !(is_trusted(from, samples) && is_trusted(to, samples)))?;
    let (low, high) = range(samples.iter().map(|sample| sample.measurement));
    let [from, to, low, high] = [from, to, low, high].map(|level| number(round_to(level, 3)));
    Some(format!(
        "The step from {from} to {to} goes far outside the data, which runs from {low} to {high}. The prediction and \
         the margins hold only if the plant is as linear there; record a step that covers it."
    ))
}

/// The field `key` of the newest note of `kind` that has it.
fn latest<T: DeserializeOwned>(notes: &[Event], kind: EventKind, key: &str) -> Option<T> {
    let mut notes = notes.iter().rev().filter(|note| note.kind == kind);
    notes.find_map(|note| T::deserialize(note.data.get(key)?).ok())
}
