//! A limit on the disturbance that the loop may be fighting.

use serde::{Deserialize, Serialize};

use crate::control::{ParameterError, PidGains, require, require_finite, require_not_negative, require_positive};
use crate::signal::Frame;

/// An excess is over once the estimate has been low for this share of `for_s`, so that its noise does not end one.
const RELEASE_TIME_SHARE: f64 = 0.25;

/// What to do, beyond a note, when the budget is exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fallback {
    Setpoint(f64),
    Gains(PidGains),
    Stop,
}

/// A profile's `[budget]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub fhat: Option<f64>,
    /// In output units. It needs a model, and then counts in place of `fhat`.
    pub load: Option<f64>,
    pub for_s: f64,
    /// The share of the limit below which the excess is over.
    pub release: f64,
    pub fallback: Option<Fallback>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fhat: None, load: None, for_s: 5.0, release: 0.8, fallback: None }
    }
}

impl Budget {
    pub fn validate(&self) -> Result<(), ParameterError> {
        self.fhat.map_or(Ok(()), |limit| require_positive("budget.fhat", limit))?;
        self.load.map_or(Ok(()), |limit| require_positive("budget.load", limit))?;
        require_not_negative("budget.for_s", self.for_s)?;
        require(self.release > 0.0 && self.release <= 1.0, "budget.release", self.release, "above 0 and at most 1")?;
        match self.fallback {
            Some(Fallback::Setpoint(setpoint)) => require_finite("budget.fallback.setpoint", setpoint),
            Some(Fallback::Gains(gains)) => gains.validate(),
            _ => Ok(()),
        }
    }

    /// The name, size and limit of the disturbance that counts.
    pub fn spent(&self, frame: &Frame) -> Option<(&'static str, f64, f64)> {
        let of = |name, value: f64, limit: Option<f64>| Some((name, value.abs(), limit.filter(|_| value.is_finite())?));
        of("load", frame.load, self.load).or(of("fhat", frame.fhat, self.fhat))
    }
}

#[derive(Clone, Debug, Default)]
pub struct BudgetWatch {
    over_since_s: Option<f64>,
    /// When it was last at the level of release, or above.
    high_at_s: f64,
    exceeded: bool,
}

impl BudgetWatch {
    /// `Some(true)` when the budget becomes exceeded, and `Some(false)` when that ends.
    pub fn check(&mut self, budget: &Budget, frame: &Frame) -> Option<bool> {
        let (_, size, limit) = budget.spent(frame)?;
        let time_s = frame.sample.time_s;
        if size >= budget.release * limit {
            self.high_at_s = time_s;
        }
        if size > limit {
            self.over_since_s.get_or_insert(time_s);
        } else if time_s - self.high_at_s > RELEASE_TIME_SHARE * budget.for_s {
            self.over_since_s = None;
        }
        let exceeded = self
            .over_since_s
            .is_some_and(|since_s| self.exceeded || (size > limit && time_s - since_s >= budget.for_s));
        (std::mem::replace(&mut self.exceeded, exceeded) != exceeded).then_some(exceeded)
    }
}
