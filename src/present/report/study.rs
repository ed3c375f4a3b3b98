//! All that is known of a run: from its rows, from its trace, and from a model.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Run;
use crate::analysis::diagnosis::Findings;
use crate::control::{ControlLaw, Gains, OutputLimits, PidGains};
use crate::design::{ControllerKind, Design, DesignError, DesignSpec, Problem, design};
use crate::engine::{Event, EventKind, Model};
use crate::experiment::{RoundRecord, TuneStatus};
use crate::identify::{Identified, Quality};
use crate::model::Plant;
use crate::run::{self, Asked, Evidence, LawSource, Posed};
use crate::runtime::replay::frames;
use crate::signal::Units;
use crate::signal::store::Store;

/// Who says what the gains were.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witness {
    Flags,
    Trace,
    Columns,
}

/// The model behind margins and predictions.
pub struct Basis {
    pub plant: Plant,
    pub problem: Problem,
    /// Follows "on".
    pub name: &'static str,
}

pub struct Study {
    pub run: Run,
    pub store: Store,
    pub findings: Findings,
    pub found: Identified,
    /// Each with the time from which it held.
    pub history: Vec<(f64, Gains)>,
    pub witness: Witness,
    /// Each with the time at which it was judged.
    pub rounds: Vec<(f64, RoundRecord)>,
    pub limits: Option<OutputLimits>,
    pub basis: Option<Basis>,
    /// Only where nothing was tuned.
    pub proposal: Option<Result<Design, DesignError>>,
}

impl Study {
    pub fn of(mut run: Run) -> Self {
        run.log.units = run.trace.units().unwrap_or(run.log.units);
        if run.log.units == Units::default() {
            run.log.units = run.plant.as_ref().map(|plant| plant.units.clone()).unwrap_or_default();
        }
        let (log, (history, witness)) = (&run.log, history(&run));
        let findings = run::examine(log, if witness == Witness::Columns { &[] } else { &history });
        let [min, max] = ["output_min", "output_max"].map(|key| run.trace.latest::<f64>(EventKind::Link, key));
        let mut study = Self {
            store: Store::new(log.samples.len() + log.breaks.len()),
            findings,
            found: run::fit(log),
            history,
            witness,
            rounds: Event::timed(&run.trace.notes, EventKind::Round),
            limits: min.zip(max).and_then(|(min, max)| OutputLimits::new(min, max).ok()),
            basis: None,
            proposal: None,
            run,
        };
        study.basis = study.choose_basis();
        study.proposal = study.propose();
        study.fill_store();
        study
    }

    fn choose_basis(&self) -> Option<Basis> {
        let Run { log, trace, plant, gains, .. } = &self.run;
        let model = plant.clone().map(run::Model::given).or_else(|| run::Model::traced(&trace.notes));
        let model = model.or_else(|| run::Model::fitted(&self.found))?;
        let evidence =
            Evidence { samples: &log.samples, notes: &trace.notes, recovered: self.findings.controller.as_ref() };
        let Posed { mut problem, law_source, .. } = evidence.pose(&model, Asked::default());
        // Flags give a whole controller, so a law that is only assumed, or lacks a part of it, gives way.
        let is_lacking = |pid: PidGains| {
            let (real, usual) = (problem.law.effective(pid), PidGains::new(pid.p, pid.i, pid.d));
            law_source == LawSource::Assumed || real.b != pid.b || ![real.tf, usual.tf].contains(&pid.tf)
        };
        if gains.and_then(|gains| gains.pid()).is_some_and(is_lacking) {
            problem = problem.under(ControlLaw::OURS);
        }
        Some(Basis { plant: model.plant, problem, name: model.name })
    }

    fn propose(&self) -> Option<Result<Design, DesignError>> {
        let Basis { problem, .. } = self.basis.as_ref().filter(|_| self.ending().is_none())?;
        let ran_adrc = self.last_gains().is_some_and(|gains| gains.adrc().is_some());
        let spec = DesignSpec {
            controller: if ran_adrc { ControllerKind::Adrc } else { ControllerKind::Pid },
            ..DesignSpec::default()
        };
        Some(design(problem, &spec).map(|mut design| {
            design.warnings.extend(run::beyond_data(problem, &self.run.log.samples));
            design
        }))
    }

    fn fill_store(&mut self) {
        // A recorded load stands, and a rough model's error would pass for one.
        let is_wanted = self.found.quality == Quality::Good && !self.run.log.load.iter().any(|load| load.is_finite());
        let fitted = self.basis.as_ref().filter(|_| is_wanted).map(|basis| &basis.plant);
        let model = self.run.plant.as_ref().or(fitted).map(Model::of);
        let observer = self.run.gains.and_then(|gains| gains.adrc());
        let has_fhat = self.run.log.has_fhat();
        let mut recorded = self.run.log.samples.iter().zip(&self.run.log.fhat).peekable();
        for mut frame in frames(&self.run.log, observer, model) {
            // Two observers have two scales, so the holes in a recorded fhat are not filled from another.
            if has_fhat {
                let row = recorded.next_if(|(sample, _)| sample.time_s <= frame.sample.time_s);
                frame.fhat = row.map_or(f64::NAN, |(_, &fhat)| fhat);
            }
            self.store.push(frame);
        }
    }

    pub fn units(&self) -> &Units {
        &self.run.log.units
    }

    pub fn duration_s(&self) -> f64 {
        self.run.log.samples.last().map_or(0.0, |last| last.time_s)
    }

    pub fn is_simulated(&self) -> Option<bool> {
        self.run.trace.latest(EventKind::Link, "simulated")
    }

    pub fn warnings(&self) -> Vec<String> {
        self.run.trace.warning.iter().chain(&self.run.log.warnings).cloned().collect()
    }

    pub fn notes(&self, kind: EventKind) -> impl DoubleEndedIterator<Item = &Event> {
        self.run.trace.notes.iter().filter(move |note| note.kind == kind)
    }

    /// A field of the last tuning's result.
    pub fn result<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.notes(EventKind::Result).next_back()?.data.get(key)?).ok()
    }

    pub fn ending(&self) -> Option<TuneStatus> {
        self.result("status")
    }

    pub fn gains_at(&self, time_s: f64) -> Option<Gains> {
        self.history[..self.history.partition_point(|entry| entry.0 <= time_s)].last().map(|entry| entry.1)
    }

    /// What a tuning ended with, or else the last in force.
    pub fn last_gains(&self) -> Option<Gains> {
        let tuned =
            self.result("gains").filter(|gains: &Gains| self.witness == Witness::Trace && gains.validate().is_ok());
        tuned.or(self.history.last().map(|entry| entry.1))
    }

    /// The gains that the run began with, if it ended with others. A tuning may never have run them.
    pub fn old_gains(&self) -> Option<Gains> {
        let met = self.notes(EventKind::Link).find_map(|note| Gains::deserialize(note.data.get("gains")?).ok());
        let met = met.filter(|_| self.witness == Witness::Trace && self.ending().is_some());
        let acts = |gains: &Gains| gains.validate().is_ok() && gains.acts();
        let first = met.into_iter().chain(self.history.iter().map(|entry| entry.1)).find(acts);
        first.filter(|&gains| Some(gains) != self.last_gains())
    }

    /// What to call the last gains, beside the old ones.
    pub fn after(&self) -> &'static str {
        if self.ending().is_some_and(|ending| ending != TuneStatus::Done) { "Best tried" } else { "After" }
    }
}

fn history(run: &Run) -> (Vec<(f64, Gains)>, Witness) {
    let confirmed = run::confirmed(&run.trace.notes);
    match run.gains {
        Some(gains) => (vec![(0.0, gains)], Witness::Flags),
        None if !confirmed.is_empty() => (confirmed, Witness::Trace),
        None => (run.log.timed_gains(), Witness::Columns),
    }
}
