//! A PID that follows any [`ControlLaw`]. Virtual devices run it, designs are predicted with it, and the host
//! runs it to try gains that are meant for another firmware.

use std::collections::VecDeque;

use super::{
    ControlLaw, DerivativeOn, Filter, IntegralClamp, OutputLimits, ParameterError, Pid, PidGains, PidTerms,
    averaged_samples,
};

/// What is kept of the newest sample.
#[derive(Clone, Copy, Debug)]
struct Last {
    /// After the measurement's filter.
    measurement: f64,
    error: f64,
}

/// Keeping to the law's period, and delaying its output, are left to the caller.
#[derive(Clone, Debug)]
pub struct FirmwarePid {
    law: ControlLaw,
    limits: OutputLimits,
    /// Holds the gains, and is the whole controller under [`ControlLaw::OURS`].
    ours: Pid,
    /// The I term, less p·(1 − b) times the measurement's travel, so that u = p·b·e + sum + D.
    sum: f64,
    slope_per_s: f64,
    /// A moving average's window, newest first.
    slopes_per_s: VecDeque<f64>,
    last: Option<Last>,
    output: f64,
}

impl FirmwarePid {
    pub fn new(law: ControlLaw, gains: PidGains, limits: OutputLimits) -> Result<Self, ParameterError> {
        let [fall_per_s, rise_per_s] = [limits.fall_per_s, limits.rise_per_s].map(|rate| rate.min(law.slew_per_s));
        let limits = OutputLimits { fall_per_s, rise_per_s, ..limits };
        let (ours, output) = (Pid::new(law.effective(gains), limits)?, limits.clamp(0.0));
        Ok(Self { law, limits, ours, sum: 0.0, slope_per_s: 0.0, slopes_per_s: VecDeque::new(), last: None, output })
    }

    pub fn gains(&self) -> PidGains {
        self.ours.gains()
    }

    /// The parts of the last output.
    pub fn terms(&self) -> PidTerms {
        let (PidGains { p, d, b, .. }, Some(last)) = (self.gains(), self.last.filter(|_| self.law != ControlLaw::OURS))
        else {
            return self.ours.terms();
        };
        PidTerms { p: p * b * last.error, i: self.sum, d: d * self.slope_per_s }
    }

    pub fn retune(&mut self, gains: PidGains) -> Result<(), ParameterError> {
        self.ours.retune(self.law.effective(gains))?;
        if self.law.clears_on_set {
            self.clear();
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        (self.sum, self.slope_per_s) = (0.0, 0.0);
        self.slopes_per_s.clear();
    }

    /// Starts from rest at `measurement`, as near to `output` as the integrator allows.
    pub fn settle(&mut self, measurement: f64, output: f64) {
        self.ours.hand_over(measurement, measurement, output);
        let PidGains { p, i, b, .. } = self.gains();
        let sum = if i == 0.0 { p * (b - 1.0) * measurement } else { self.limits.clamp(output) };
        self.clear();
        (self.sum, self.output) = (self.clamp_sum(sum, measurement), output);
        self.last = Some(Last { measurement, error: 0.0 });
    }

    /// As [`Pid::update`].
    pub fn update(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> f64 {
        if self.law == ControlLaw::OURS {
            return self.ours.update(setpoint, measurement, dt_s);
        } else if !((setpoint + measurement + dt_s).is_finite() && dt_s > 0.0) {
            return self.output;
        }
        let PidGains { p, i, d, b, .. } = self.gains();
        let lag_s = self.law.measurement_filter_s;
        let y = self.last.map_or(measurement, |last| (lag_s * last.measurement + dt_s * measurement) / (lag_s + dt_s));
        let (error, now) = (setpoint - y, Last { measurement: y, error: setpoint - y });
        let last = self.last.replace(now);
        if error.abs() > self.law.linear_range {
            self.clear();
            if self.law.stale_derivative {
                self.last = last;
            }
            self.output = if error * p > 0.0 { self.limits.max } else { self.limits.min };
            return self.output;
        }
        let travel = y - last.map_or(0.0, |last| last.measurement);
        let last = last.unwrap_or(now);
        let change = match self.law.derivative_on {
            DerivativeOn::Error => error - last.error,
            DerivativeOn::Measurement => last.measurement - y,
        };
        self.filter(change, dt_s);
        let growth = i * dt_s * if self.law.trapezoidal { error.midpoint(last.error) } else { error };
        let paused = self.sum - p * (1.0 - b) * travel;
        let grown = self.clamp_sum(paused + growth, y);
        let wanted = p * b * error + grown + d * self.slope_per_s;
        self.output = self.limits.apply(wanted, self.output, dt_s);
        let pauses = match self.law.integral_clamp {
            IntegralClamp::Conditional => (wanted - self.output) * growth > 0.0,
            IntegralClamp::ConditionalInRange => wanted != self.limits.clamp(wanted),
            _ => false,
        };
        self.sum = if pauses { paused } else { grown };
        self.output
    }

    fn filter(&mut self, change: f64, dt_s: f64) {
        let tf = self.gains().tf;
        self.slope_per_s = match self.law.filter {
            Filter::MovingAverage => {
                let samples = averaged_samples(tf, dt_s);
                self.slopes_per_s.push_front(change / dt_s);
                self.slopes_per_s.truncate(samples as usize);
                self.slopes_per_s.iter().sum::<f64>() / samples
            }
            _ => (tf * self.slope_per_s + change) / (tf + dt_s),
        };
    }

    fn clamp_sum(&self, sum: f64, measurement: f64) -> f64 {
        let PidGains { p, i, b, .. } = self.gains();
        match self.law.integral_clamp {
            IntegralClamp::Conditional => sum,
            IntegralClamp::ErrorSeconds(bound) => {
                let (most, unweighted) = (bound * i.abs(), p * (1.0 - b) * measurement);
                (sum + unweighted).clamp(-most, most) - unweighted
            }
            IntegralClamp::OutputRange | IntegralClamp::ConditionalInRange => self.limits.clamp(sum),
            IntegralClamp::OutputMagnitude => {
                let most = self.limits.max.max(-self.limits.min);
                sum.clamp(-most, most)
            }
        }
    }
}
