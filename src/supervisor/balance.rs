//! Holds the plant against its model. If much output has almost none of its effect, the heater is dead or the sensor has
//! slid out. A fan or an open door takes only a part of it.

use super::history::History;
use super::{Limits, Trip};
use crate::model::{LoadEstimator, Plant};

/// The output is at least this share of its room, and the unexplained load takes at least the second share of it.
const EFFORT_SHARE: f64 = 0.65;
const MISSING_SHARE: f64 = 0.8;
/// Noise may move the estimate of the load by this share of the room.
const NOISE_SHARE: f64 = 0.03;
/// The fault must last this many of the filter's time constants, and at least this many seconds.
const PATIENCE: (f64, f64) = (3.0, 3.0);

#[derive(Clone, Debug)]
pub struct BalanceWatch {
    model: Plant,
    /// With how long the fault must last. It is made once the period and the noise are known.
    estimator: Option<(LoadEstimator, f64)>,
    missing_s: f64,
}

impl BalanceWatch {
    pub fn new(model: Plant) -> Self {
        Self { model, estimator: None, missing_s: 0.0 }
    }

    /// Looks at the newest sample in `history`. A shaft may rightly stand against any load, and is the stall watch's.
    pub fn check(&mut self, history: &History, dt_s: f64, limits: &Limits) -> Result<(), Trip> {
        let (now, model) = (history.last, &self.model);
        if limits.is_two_way() || !limits.is_range_known || !(now.output + history.period_s).is_finite() {
            return Ok(());
        }
        if self.estimator.is_none() {
            self.estimator = estimator(model, history, limits);
        }
        let Some((estimator, patience_s)) = &mut self.estimator else { return Ok(()) };
        let input = |output: f64| model.net_input(output, now.measurement) / model.input_per_output(now.measurement);
        let load = estimator.update(now.measurement, now.output);
        let drive = input(now.output) - input(limits.safe);
        let is_missing =
            history.effort(now.output, limits) >= EFFORT_SHARE && drive != 0.0 && -load / drive >= MISSING_SHARE;
        // A loop that holds its setpoint has no fault, whatever the model says.
        let is_held = now.error().abs() <= history.visible();
        self.missing_s = (self.missing_s + if is_missing && !is_held { dt_s } else { -dt_s }).max(0.0);
        match self.missing_s > limits.no_response_s.unwrap_or(*patience_s) {
            true => Err(Trip::NoEffect { output: now.output, for_s: self.missing_s }),
            false => Ok(()),
        }
    }
}

fn estimator(model: &Plant, history: &History, limits: &Limits) -> Option<(LoadEstimator, f64)> {
    let noise = model.reading_sigma().max(history.noise);
    let estimator = LoadEstimator::new(model, history.period_s, noise, NOISE_SHARE * history.room(limits))?;
    let patience_s = (PATIENCE.0 / estimator.bandwidth_rad_s).max(PATIENCE.1).max(model.small_lags_s() + model.delay_s);
    Some((estimator, patience_s))
}
