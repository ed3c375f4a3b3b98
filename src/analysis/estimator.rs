//! Estimates what a loop does not report: fhat, the load, and a device's P, I and D terms.

use crate::control::{AdrcGains, AdrcOrder, Gains, Observer, OutputLimits, Pid, PidGains};
use crate::model::{LoadEstimator, Plant};
use crate::signal::{Frame, Sample, finite};

/// Noise may move the estimate of the load by this share of the output's range.
const NOISE_SHARE: f64 = 0.01;

#[derive(Clone, Debug, Default)]
pub struct Estimator {
    given: Option<AdrcGains>,
    model: Option<Plant>,
    observer: Option<(AdrcGains, Observer)>,
    load: Option<LoadEstimator>,
    shadow: Option<Pid>,
    /// The period that the above were sized for; NaN asks for them to be made anew.
    period_s: f64,
}

impl Estimator {
    pub fn new(given: Option<AdrcGains>, model: Option<Plant>) -> Self {
        Self { given, model, period_s: f64::NAN, ..Self::default() }
    }

    pub fn set_model(&mut self, model: Option<Plant>) {
        *self = Self::new(self.given, model);
    }

    /// An ADRC's observer goes on watching when the ADRC no longer runs.
    pub fn follow(&mut self, gains: AdrcGains) {
        (self.given, self.observer) = (Some(gains), None);
    }

    pub fn observer(&self) -> Option<AdrcGains> {
        self.observer.as_ref().map(|(gains, _)| *gains)
    }

    /// Fills in what the frame lacks. `applied` led to its measurement, and `gains` are in force.
    pub fn watch(&mut self, frame: &mut Frame, applied: f64, dt_s: f64, period_s: f64, gains: Option<Gains>) {
        let Sample { setpoint, measurement, output, .. } = frame.sample;
        if !(measurement + applied + period_s).is_finite() || dt_s <= 0.0 {
            return;
        }
        let pid = gains.and_then(|gains| gains.pid());
        if !(0.9..1.1).contains(&(period_s / self.period_s)) {
            self.period_s = period_s;
            self.load = self.model.as_ref().and_then(|model| load_estimator(model, period_s));
        }
        if self.observer.is_none()
            && let Some(gains) = self.given.or_else(|| self.sized(pid, period_s))
        {
            let mut observer = Observer::new(gains, period_s);
            observer.settle(measurement, applied);
            self.observer = Some((gains, observer));
        }
        if let Some((own, observer)) = &mut self.observer {
            observer.update(measurement, applied, dt_s);
            let running = gains.and_then(|gains| gains.adrc()).filter(|_| frame.fhat.is_finite());
            frame.disturbance = running.map_or(observer.fhat / own.b0, |adrc| frame.fhat / adrc.b0) as f32;
            frame.fhat = if frame.fhat.is_nan() { observer.fhat } else { frame.fhat };
        }
        if let Some(load) = &mut self.load {
            frame.load = load.update(measurement, applied);
        }
        // The P and D terms follow from the gains; the I term is whatever else is in the output.
        if let Some(pid) = pid.filter(|_| frame.terms[0].is_nan() && (setpoint + output).is_finite()) {
            if self.shadow.as_ref().is_none_or(|shadow| shadow.gains() != pid) {
                self.shadow = Pid::new(pid, OutputLimits::NONE).ok();
            }
            if let Some(shadow) = &mut self.shadow {
                shadow.track(setpoint, measurement, output, dt_s);
                frame.set_terms(shadow.terms());
            }
        }
    }

    /// A first-order observer from the model or, failing that, from the PID: a sound PI crosses over
    /// near 2·i/p, where p·b0/wc = 1. At rest fhat is −b0·u whatever b0 is.
    fn sized(&self, pid: Option<PidGains>, period_s: f64) -> Option<AdrcGains> {
        let (b0, wo) = match (&self.model, pid) {
            (Some(model), _) => {
                let lag_s = if model.is_integrating() { 1.0 } else { model.time_scale_s() };
                (model.gain() / lag_s, self.load.as_ref()?.bandwidth_rad_s)
            }
            (None, Some(PidGains { p, i, .. })) => {
                let wc = if i == 0.0 { 0.02 / period_s } else { (2.0 * i / p).min(0.1 / period_s) };
                (wc / p, 4.0 * wc)
            }
            (None, None) => return None,
        };
        let [b0, wo] = [b0, wo].map(|value| crate::text::round_to(value, 2));
        Some(AdrcGains::new(AdrcOrder::First, b0, wo / 4.0, wo)).filter(|gains| gains.validate().is_ok())
    }
}

/// One that is as fast as the model's noise allows.
pub fn load_estimator(model: &Plant, period_s: f64) -> Option<LoadEstimator> {
    let holding = model.setpoint.map(|setpoint| model.output_for(setpoint).abs()).filter(|output| output.is_normal());
    let range = finite(model.limits().span()).or(holding).unwrap_or(1.0);
    LoadEstimator::new(model, period_s, model.reading_sigma(), NOISE_SHARE * range)
}
