//! What a report rests on: the run, a model of it, and gains to propose.

use crate::control::Gains;
use crate::design::{ControllerKind, Design, DesignError, DesignSpec, Model, Problem, design};
use crate::identify::Quality;
use crate::model::Plant;
use crate::run::{EventKind, GainSource, Overrides, Run, TuneStatus, beyond_data};
use crate::signal::store::Store;
use crate::signal::{Channel, Units};

#[derive(Default)]
pub struct ReportRequest {
    /// The log's name.
    pub name: String,
    pub title: Option<String>,
    /// In place of the fitted model, for margins and predictions.
    pub plant: Option<Plant>,
    /// For the figures of a hold.
    pub band: Option<f64>,
    /// The words that ask for this report, if a command does.
    pub command: Vec<String>,
}

/// The model behind margins and predictions.
pub struct Basis {
    pub problem: Problem,
    /// Follows "on".
    pub name: &'static str,
}

pub struct Study<'a> {
    pub run: &'a Run,
    pub request: ReportRequest,
    pub store: Store,
    pub basis: Option<Basis>,
    /// Only where nothing was tuned.
    pub proposal: Option<Result<Design, DesignError>>,
}

impl<'a> Study<'a> {
    pub fn of(run: &'a Run, request: ReportRequest) -> Self {
        let model = request.plant.as_ref().map(Model::given).or_else(|| run.model().ok());
        let basis =
            |model: &Model| Basis { problem: run.problem(model, Overrides::default()), name: model.source.names()[1] };
        // A recorded load stands, and a rough model's error would pass for one.
        let shows_load =
            request.plant.is_some() || run.identified().quality == Quality::Good && !run.has(Channel::Load);
        let store = run.store(model.as_ref().filter(|_| shows_load).map(|model| &model.plant));
        let mut study = Self { run, request, store, basis: model.as_ref().map(basis), proposal: None };
        study.proposal = study.propose();
        study
    }

    fn propose(&self) -> Option<Result<Design, DesignError>> {
        let Basis { problem, .. } = self.basis.as_ref().filter(|_| self.ending().is_none())?;
        let ran_adrc = self.last_gains().is_some_and(|gains| gains.adrc().is_some());
        let controller = if ran_adrc { ControllerKind::Adrc } else { ControllerKind::Pid };
        Some(design(problem, &DesignSpec { controller, ..DesignSpec::default() }).map(|mut design| {
            design.warnings.extend(beyond_data(problem, &self.run.samples));
            design
        }))
    }

    /// The log's, or else those of the plant that was given.
    pub fn units(&self) -> &Units {
        let given = self.request.plant.as_ref().filter(|_| self.run.units == Units::default());
        given.map_or(&self.run.units, |plant| &plant.units)
    }

    pub fn ending(&self) -> Option<TuneStatus> {
        self.run.tuning().map(|tuning| tuning.status)
    }

    /// What a tuning ended with, or else the last in force.
    pub fn last_gains(&self) -> Option<Gains> {
        let tuned = self.run.tuning().and_then(|tuning| tuning.gains);
        let tuned = tuned.filter(|gains| self.run.gain_source == GainSource::Trace && gains.validate().is_ok());
        tuned.or(self.run.gains.last().map(|entry| entry.1))
    }

    /// The gains that the run began with, if it ended with others. A tuning may never have run them.
    pub fn old_gains(&self) -> Option<Gains> {
        let met = self.run.events.iter().find_map(|event| match &event.kind {
            EventKind::Link(Some(connection)) => connection.gains,
            _ => None,
        });
        let met = met.filter(|_| self.run.gain_source == GainSource::Trace && self.ending().is_some());
        let acts = |gains: &Gains| gains.validate().is_ok() && gains.acts();
        let first = met.into_iter().chain(self.run.gains.iter().map(|entry| entry.1)).find(acts);
        first.filter(|&gains| Some(gains) != self.last_gains())
    }

    /// What to call the last gains, beside the old ones.
    pub fn after(&self) -> &'static str {
        if self.ending().is_some_and(|ending| ending != TuneStatus::Done) { "Best tried" } else { "After" }
    }
}
