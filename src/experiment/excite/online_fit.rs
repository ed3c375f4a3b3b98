//! Fitting a model now and then while a test goes on, until it is good enough.

use crate::experiment::recorded::Experiment;
use crate::identify::Fit;

pub type Enough<'a> = &'a dyn Fn(&Fit, &Experiment) -> bool;

pub type Fitter = fn(&Experiment) -> Option<Fit>;

/// A fit is tried each time the data has grown by this factor.
const LOOK_RATIO: f64 = 1.3;

/// Fits now and then.
pub struct OnlineFit<'a> {
    pub fitter: Fitter,
    pub enough: Enough<'a>,
    pub next_look: usize,
    /// Once it is enough.
    pub fit: Option<Fit>,
}

impl OnlineFit<'_> {
    pub fn is_satisfied(&mut self, experiment: &Experiment) -> bool {
        if experiment.samples.len() >= self.next_look {
            self.next_look = (LOOK_RATIO * experiment.samples.len() as f64) as usize;
            self.fit = (self.fitter)(experiment).filter(|fit| (self.enough)(fit, experiment));
        }
        self.fit.is_some()
    }
}
