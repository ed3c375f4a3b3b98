//! What a run's model adds to its findings: the sizes of its loads, faults of tuning, and remedies that it confirms.

use super::{Overrides, Run};
use crate::analysis::diagnosis::{Diagnosis, Findings, Kind};
use crate::analysis::loads;
use crate::control::Gains;
use crate::design::{ControllerKind, Design, DesignSpec, Model, Problem, assess, design, replayed_rms_error};
use crate::text::{short, significant};

/// A loop with a higher Ms has a damping ratio under about 0.2.
const RINGING_MS: f64 = 2.8;
/// A loop is sluggish if its Ms is under this, and a load leaves this many times the error that designed gains would.
const SLUGGISH_MS: f64 = 2.0;
const SLUGGISH_RATIO: f64 = 6.0;
/// Other gains are a remedy for a load if they leave under this share of the error.
const HELPFUL_SHARE: f64 = 0.8;

/// The gains that ran and those that a design gives, on one model.
struct Rivals {
    problem: Problem,
    ran: Design,
    designed: Design,
}

impl Run {
    /// `findings`, with what a model adds. It fits one if that could add anything, which can take seconds.
    pub fn appraisal(&self) -> &Findings {
        self.cache.appraisal.get_or_init(|| {
            let mut findings = self.findings().clone();
            let is_of_use = findings.health.is_some()
                || findings.loads.iter().any(|load| load.size.is_none())
                || findings.diagnoses.iter().any(|found| found.kind <= Kind::Sluggish);
            if let Some(model) = is_of_use.then(|| self.model().ok()).flatten() {
                loads::add_sizes(&mut findings.loads, &self.samples, &model.plant);
                if let Some(rivals) = self.rivals(&model) {
                    self.judge_gains(&mut findings, &rivals);
                }
            }
            findings
        })
    }

    pub fn appraisal_if_ready(&self) -> Option<&Findings> {
        self.cache.appraisal.get()
    }

    /// `None` unless one set of gains is known to have run.
    fn rivals(&self, model: &Model) -> Option<Rivals> {
        let recovered = self.findings().controller.as_ref().filter(|law| law.i.is_some());
        let told = self.gains.last().map(|entry| entry.1);
        let gains = told.or(recovered.map(|law| Gains::Pid(law.gains()))).filter(Gains::acts)?;
        if self.gains.iter().any(|entry| entry.1.acts() && entry.1 != gains) {
            return None;
        }
        let controller = match gains {
            Gains::Adrc(_) => ControllerKind::Adrc,
            Gains::Pid(pid) if pid.d == 0.0 => ControllerKind::Pi,
            Gains::Pid(_) => ControllerKind::Pid,
        };
        let problem = self.problem(model, Overrides::default());
        let designed = design(&problem, &DesignSpec { controller, ..DesignSpec::default() }).ok()?;
        Some(Rivals { ran: assess(&problem, gains), designed, problem })
    }

    fn judge_gains(&self, findings: &mut Findings, rivals: &Rivals) {
        let has = |kind: Kind| findings.diagnoses.iter().any(|found| found.kind == kind);
        let sticks = has(Kind::Stiction);
        let is_named =
            sticks || [Kind::Instability, Kind::LimitCycle, Kind::Ringing, Kind::Sluggish].map(has).contains(&true);
        if let Some(fault) = rivals.fault(0.0..self.duration_s()).filter(|_| !is_named) {
            // A loop with so little damping is the cause of a swing that had none.
            findings.diagnoses.retain(|found| fault.kind != Kind::Ringing || found.kind != Kind::Oscillation);
            let place = findings.diagnoses.iter().take_while(|found| found.kind < fault.kind).count();
            findings.diagnoses.insert(place, fault);
        }
        // No replay has a sticking valve in it.
        let replay =
            |gains| replayed_rms_error(&rivals.problem, gains, &self.samples, &self.breaks).filter(|_| !sticks);
        let errors = replay(rivals.designed.gains);
        if let Some(health) = &mut findings.health {
            health.better_rms_error = errors.map(|errors| errors.replayed);
        }
        for found in &mut findings.diagnoses {
            if let Some(remedy) = rivals.remedy(found, errors.map(|errors| errors.replayed / errors.logged)) {
                found.remedy = remedy;
            }
        }
    }
}

impl Rivals {
    /// How many times more error a load leaves under the gains that ran. P alone leaves no such figure.
    fn load_ratio(&self) -> Option<f64> {
        Some(self.ran.load_iae? / self.designed.load_iae?)
    }

    /// What the margins show, though a wandering load may hide it in the data.
    fn fault(&self, span_s: std::ops::Range<f64>) -> Option<Diagnosis> {
        let (gains, ms) = (self.ran.gains, self.ran.margins.ms);
        if self.ran.margins.stable && ms > RINGING_MS {
            let evidence = format!("On the log's model, {gains} has an Ms of {}, so every upset rings.", short(ms));
            return Some(Diagnosis::new(Kind::Ringing, &span_s, evidence, ""));
        }
        let ratio = self.load_ratio().filter(|&ratio| ratio > SLUGGISH_RATIO && ms < SLUGGISH_MS)?;
        let evidence = format!(
            "On the log's model, {gains} lets a load leave {} times the error that designed gains would.",
            significant(ratio, 2)
        );
        Some(Diagnosis::new(Kind::Sluggish, &span_s, evidence, ""))
    }

    /// One that the model confirms. `error_share` is what the designed gains would have left of the log's error.
    fn remedy(&self, found: &Diagnosis, error_share: Option<f64>) -> Option<String> {
        let (ran_ms, gains, ms) = (self.ran.margins.ms, self.designed.gains, short(self.designed.margins.ms));
        let left = error_share
            .filter(|&share| share < HELPFUL_SHARE)
            .map(|share| format!(", and would have left {} % of this log's error", significant(100.0 * share, 2)));
        let offer = format!("On the log's model, {gains} has an Ms of {ms}{}.", left.as_deref().unwrap_or(""));
        match found.kind {
            Kind::Instability | Kind::LimitCycle | Kind::Ringing if ran_ms > SLUGGISH_MS => {
                Some(format!("The gains are too high for this plant. {offer}"))
            }
            Kind::Sluggish if self.load_ratio().is_some_and(|ratio| ratio * HELPFUL_SHARE > 1.0) => {
                Some(format!("The gains are too low. {offer}"))
            }
            Kind::PeriodicLoad if left.is_some() => Some(format!("{} {offer}", found.remedy)),
            Kind::PeriodicLoad if error_share.is_some() => {
                Some("Remove the load at its source, or feed it forward: on the log's model, designed gains do little better.".into())
            }
            Kind::Stiction if ran_ms < SLUGGISH_MS => {
                Some(format!("{} On the log's model the gains have an Ms of {}, so they are not the cause.", found.remedy, short(ran_ms)))
            }
            _ => None,
        }
    }
}
