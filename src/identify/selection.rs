//! Which part of a log to take the model from: all of it, the surroundings of its steps, or what follows its run-up.

use num_complex::Complex64;

use super::estimator::Estimate;
use super::stretches::Stretches;
use super::{Doubt, Fit};

/// Where it is known best, the response of a good model and of a usable one is within these shares of the truth.
pub const GOOD_ERROR: f64 = 0.15;
pub const USABLE_ERROR: f64 = 0.5;
/// A good model explains this much of the data that it was fitted to, with its loads.
pub const GOOD_FIT_PERCENT: f64 = 85.0;
/// Within this, the quick response is enough for gains, whatever the slow one is.
pub const FIRM_ERROR: f64 = 0.3;
/// A close-up must last this many of the plant's time scales after a step.
const CLOSE_UP_TIMES: f64 = 5.0;

/// A model, with the data that it came from and its error at `level`.
pub struct Selected<'a> {
    pub source: Stretches<'a>,
    pub estimate: Estimate<'a>,
    pub fit: Fit,
    pub level: f64,
}

impl<'a> Selected<'a> {
    /// `level_of` gives the level at which a fit is to be right.
    pub fn of(source: &Stretches<'a>, level_of: impl Fn(&Fit) -> f64) -> Option<Self> {
        let fitted = |source: Stretches<'a>| {
            let estimate = Estimate::of(&source, None)?;
            let mut fit = estimate.fit(&source)?;
            let level = level_of(&fit);
            fit.error = estimate.model_error(level)?;
            Some(Self { source, estimate, fit, level })
        };
        if let Some(near) = source.close_up().and_then(fitted).filter(Self::is_enough) {
            return Some(near);
        }
        let whole = fitted(source.clone())?;
        // A plant that is far from linear, such as an empty tank, is another plant during its run-up.
        let later = source.without_run_up().filter(|_| whole.may_be_misled()).and_then(fitted);
        Some(match later {
            Some(later) if later.overrules(&whole) => {
                Self { fit: Fit { lacks_run_up: true, ..later.fit }, ..later }.with_rival(&whole)
            }
            Some(later) => whole.with_rival(&later),
            None => whole,
        })
    }

    /// Nothing proves which of the two is right.
    fn with_rival(mut self, other: &Self) -> Self {
        let rival = other.fit.plant.transfer_at(self.level);
        let is_possible = rival.direction() == self.fit.plant.transfer_at(self.level).direction();
        self.fit.rival = Some(rival).filter(|_| is_possible && other.least_error() <= USABLE_ERROR);
        self
    }

    fn least_error(&self) -> f64 {
        self.fit.error.least().map_or(f64::INFINITY, |(_, bound)| bound)
    }

    /// Whether a close-up has all that its log could tell. Once a step is over, a loop that holds against a wandering
    /// load shows only its controller, and a valve that sticks then bends the model.
    fn is_enough(&self) -> bool {
        let fit = &self.fit;
        let longest_rows = fit.parts.iter().map(|part| part.len()).max().unwrap_or(0);
        let is_pinned = fit.sigma(|plant| plant.time_scale_s().ln()) < USABLE_ERROR;
        let is_long = longest_rows as f64 * self.source.period_s > CLOSE_UP_TIMES * fit.plant.time_scale_s();
        fit.has_drift() && is_pinned && is_long
    }

    /// Whether it leans on a load, and still is unsure or follows the data poorly. Friction shows only in a large move,
    /// so a model that has any needs its run-up.
    fn may_be_misled(&self) -> bool {
        let Some(load) = &self.fit.load else { return false };
        let is_unsure = self.least_error() > GOOD_ERROR || self.fit.structural_doubt() != Doubt::None;
        !self.fit.hides_lags() && (is_unsure || load.percent < GOOD_FIT_PERCENT)
    }

    /// Whether it is the better known of the two, or is known well enough to show that `other` is wrong.
    fn overrules(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|each| each.fit.plant.transfer_at(self.level));
        let contradicts = self.fit.error.0.iter().any(|&(rad_s, bound)| {
            let s = Complex64::I * rad_s;
            bound < FIRM_ERROR && (others.response(s) / own.response(s) - 1.0).norm() > bound
        });
        let [own_error, others_error] = [self, other].map(Self::least_error);
        contradicts || own_error < others_error && own_error <= USABLE_ERROR && others_error >= FIRM_ERROR
    }
}
