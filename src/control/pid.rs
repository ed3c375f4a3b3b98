//! u = p·(b·r − y) + i·∫(r − y)dt − d·s/(tf·s + 1)·y, by backward differences.

use serde::{Deserialize, Serialize};

use super::{OutputLimits, ParameterError, require, require_finite, require_not_negative};
use crate::text::number;

/// Parallel gains, per second. A plant with negative gain, such as a cooler, takes negative gains.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "program", derive(schemars::JsonSchema))]
#[serde(try_from = "WrittenGains")]
#[non_exhaustive]
pub struct PidGains {
    /// Output units per measurement unit.
    pub p: f64,
    /// Output units per measurement unit and second.
    pub i: f64,
    /// Output units times seconds per measurement unit.
    pub d: f64,
    /// The derivative filter's time constant in seconds.
    pub tf: f64,
    /// The setpoint's weight in the P term.
    pub b: f64,
}

/// PID gains: parallel, per second. `tf` defaults to d/(10·p) and `b` to 1.
#[derive(Deserialize)]
#[cfg_attr(feature = "program", derive(schemars::JsonSchema))]
struct WrittenGains {
    p: f64,
    i: f64,
    d: f64,
    tf: Option<f64>,
    b: Option<f64>,
}

impl TryFrom<WrittenGains> for PidGains {
    type Error = ParameterError;

    fn try_from(written: WrittenGains) -> Result<Self, ParameterError> {
        let usual = Self::new(written.p, written.i, written.d);
        let gains = Self { tf: written.tf.unwrap_or(usual.tf), b: written.b.unwrap_or(usual.b), ..usual };
        gains.check_numbers().map(|()| gains)
    }
}

impl PidGains {
    /// Gains with the usual filter, `tf = d/(10·p)`, and `b = 1`.
    pub fn new(p: f64, i: f64, d: f64) -> Self {
        let tf = if p == 0.0 { 0.0 } else { (d / (10.0 * p)).abs() };
        Self { p, i, d, tf, b: 1.0 }
    }

    fn check_numbers(&self) -> Result<(), ParameterError> {
        require_finite("p", self.p)?;
        require_finite("i", self.i)?;
        require_finite("d", self.d)?;
        require_not_negative("tf", self.tf)?;
        require_not_negative("b", self.b)
    }

    pub(crate) fn validate(&self) -> Result<(), ParameterError> {
        self.check_numbers()?;
        let rule = "0 or of the other gains' sign (all negative for a cooler, otherwise all positive)";
        require(self.i * self.p >= 0.0, "i", self.i, rule)?;
        require(self.d * self.p >= 0.0 && self.d * self.i >= 0.0, "d", self.d, rule)
    }

    /// +1, or −1 for a plant whose measurement falls as the output rises.
    pub(crate) fn direction(&self) -> f64 {
        if self.p + self.i + self.d < 0.0 { -1.0 } else { 1.0 }
    }

    /// Other P, I and D with the same weight, and the same ratio of filter to derivative time.
    pub(crate) fn with_pid(&self, p: f64, i: f64, d: f64) -> Self {
        let (old, new) = (Self::new(self.p, self.i, self.d), Self::new(p, i, d));
        let tf = if old.tf > 0.0 && new.tf > 0.0 { new.tf * self.tf / old.tf } else { new.tf };
        Self { tf, b: self.b, ..new }
    }
}

impl std::fmt::Display for PidGains {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "P {}  I {}  D {}", number(self.p), number(self.i), number(self.d))
    }
}

/// The three parts of the last output, before its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PidTerms {
    /// p·(b·r − y)
    pub p: f64,
    /// The integral, which also holds whatever made a hand-over bumpless.
    pub i: f64,
    /// −d times the filtered slope of y.
    pub d: f64,
}

/// A PID with setpoint weight, a filtered derivative on the measurement, and anti-windup.
///
/// ```
/// use loopbench::{OutputLimits, Pid, PidGains};
///
/// let mut pid = Pid::new(PidGains::new(2.0, 0.5, 0.0), OutputLimits::new(0.0, 100.0)?)?;
/// let output = pid.update(60.0, 50.0, 0.1);
/// assert_eq!(output, 2.0 * 10.0 + 0.5 * 10.0 * 0.1);
/// # Ok::<(), loopbench::ParameterError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pid {
    gains: PidGains,
    limits: OutputLimits,
    terms: PidTerms,
    slope_per_s: f64,
    /// The newest (r, y).
    last: Option<(f64, f64)>,
    /// What is added to the three terms.
    feedforward: f64,
    /// What the last update added to the integral.
    growth: f64,
    output: f64,
}

impl Pid {
    /// A PID with an empty integrator.
    ///
    /// # Errors
    /// If a gain is not finite, or the gains differ in sign.
    pub fn new(gains: PidGains, limits: OutputLimits) -> Result<Self, ParameterError> {
        gains.validate()?;
        let output = limits.clamp(0.0);
        Ok(Self {
            gains,
            limits,
            terms: PidTerms::default(),
            slope_per_s: 0.0,
            last: None,
            feedforward: 0.0,
            growth: 0.0,
            output,
        })
    }

    /// The output for a sample taken `dt_s` after the one before.
    ///
    /// A non-finite input, or a `dt_s` that is not positive, leaves the state alone and repeats the
    /// last output. Whether that is safe for long is for the caller to judge.
    pub fn update(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> f64 {
        if !self.observe(setpoint, measurement, dt_s) {
            return self.output;
        }
        let growth = self.gains.i * (setpoint - measurement) * dt_s;
        let wanted = self.terms.p + self.terms.i + growth + self.terms.d + self.feedforward;
        self.output = self.limits.apply(wanted, self.output, dt_s);
        // Anti-windup: the integral does not grow in the direction that a limit is holding back.
        self.growth = if (wanted - self.output) * growth <= 0.0 { growth } else { 0.0 };
        self.terms.i += self.growth;
        self.output
    }

    /// Follows a sample whose `output` something else chose, so that `update` can take over at any
    /// time without a bump.
    pub fn track(&mut self, setpoint: f64, measurement: f64, output: f64, dt_s: f64) {
        self.observe(setpoint, measurement, dt_s);
        self.hand_over(setpoint, measurement, output);
    }

    /// Takes over a loop that stands at `output`, without a bump.
    ///
    /// The integral absorbs the difference. With `i = 0` there is no integral, and so no hidden
    /// bias that would never decay: the output is then the P and D terms alone.
    pub fn hand_over(&mut self, setpoint: f64, measurement: f64, output: f64) {
        if (setpoint + measurement + output).is_finite() {
            self.set_direct_terms(setpoint, measurement);
            self.output = self.limits.clamp(output);
            self.absorb(self.output);
        }
    }

    /// Changes the gains without a bump.
    ///
    /// # Errors
    /// As [`Pid::new`]; the old gains then stay.
    pub fn retune(&mut self, gains: PidGains) -> Result<(), ParameterError> {
        gains.validate()?;
        self.gains = gains;
        if let Some((setpoint, measurement)) = self.last {
            self.hand_over(setpoint, measurement, self.output);
        }
        Ok(())
    }

    /// Adds `feedforward` to the output from now on. The integral gives up `absorbed`, which then moves nothing.
    #[cfg(feature = "program")]
    pub(crate) fn feed(&mut self, feedforward: f64, absorbed: f64) {
        self.feedforward = feedforward;
        self.terms.i -= if self.gains.i == 0.0 { 0.0 } else { absorbed };
    }

    /// Anti-windup against a limit downstream, which kept the last output short by `shortfall`.
    #[cfg(feature = "program")]
    pub(crate) fn held_back(&mut self, shortfall: f64) {
        if shortfall * self.growth > 0.0 {
            self.terms.i -= std::mem::take(&mut self.growth);
        }
    }

    /// The next setpoint has come `rise` along a ramp. The weight and the derivative on the measurement are there to
    /// soften a step, so the integral takes the rest of P, (1 − b)·p·rise, and D sees only the departure from the ramp.
    #[cfg(feature = "program")]
    pub(crate) fn ramp(&mut self, rise: f64) {
        self.last = self.last.map(|(setpoint, measurement)| (setpoint + rise, measurement + rise));
        if self.gains.i != 0.0 {
            self.terms.i += (1.0 - self.gains.b) * self.gains.p * rise;
        }
    }

    /// Changes to valid gains without a bump. Unlike `retune`, it forgets nothing that a limit is holding back.
    #[cfg(feature = "program")]
    pub(crate) fn reschedule(&mut self, gains: PidGains) {
        let before = self.terms.p + self.terms.d;
        self.gains = gains;
        if let Some((setpoint, measurement)) = self.last {
            self.set_direct_terms(setpoint, measurement);
            self.absorb(before + self.terms.i + self.feedforward);
        }
    }

    /// The gains in force.
    pub fn gains(&self) -> PidGains {
        self.gains
    }

    /// The parts of the last output.
    pub fn terms(&self) -> PidTerms {
        self.terms
    }

    fn observe(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> bool {
        let usable = (setpoint + measurement + dt_s).is_finite() && dt_s > 0.0;
        if usable {
            let change = self.last.map_or(0.0, |(_, last)| measurement - last);
            self.slope_per_s = (self.gains.tf * self.slope_per_s + change) / (self.gains.tf + dt_s);
            self.set_direct_terms(setpoint, measurement);
        }
        usable
    }

    fn set_direct_terms(&mut self, setpoint: f64, measurement: f64) {
        self.last = Some((setpoint, measurement));
        self.terms.p = self.gains.p * (self.gains.b * setpoint - measurement);
        self.terms.d = -self.gains.d * self.slope_per_s;
    }

    fn absorb(&mut self, output: f64) {
        self.terms.i = if self.gains.i == 0.0 { 0.0 } else { output - self.terms.p - self.terms.d - self.feedforward };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pid(p: f64, i: f64, d: f64) -> Pid {
        Pid::new(PidGains::new(p, i, d), OutputLimits::new(0.0, 100.0).unwrap()).unwrap()
    }

    #[test]
    fn a_setpoint_step_does_not_kick_the_derivative() {
        let mut pid = pid(2.0, 0.0, 50.0);
        pid.update(20.0, 20.0, 0.1);
        assert_eq!(pid.update(30.0, 20.0, 0.1), 20.0);
    }

    #[test]
    fn the_derivative_of_a_ramp_settles_at_its_slope() {
        let mut pid = pid(1.0, 0.0, 3.0);
        for k in 0..200 {
            pid.update(0.0, 0.2 * f64::from(k), 0.1);
        }
        assert!((pid.terms().d + 3.0 * 2.0).abs() < 1e-9);
    }

    #[test]
    fn saturation_stores_nothing_in_the_integral() {
        let mut pid = pid(10.0, 5.0, 0.0);
        for _ in 0..1000 {
            assert_eq!(pid.update(100.0, 20.0, 0.1), 100.0);
        }
        assert_eq!(pid.update(100.0, 100.0, 0.1), 0.0);
    }

    #[test]
    fn hand_over_and_retuning_do_not_move_the_output() {
        let mut pid = pid(4.0, 1.0, 2.0);
        pid.hand_over(50.0, 50.0, 37.0);
        assert!((pid.update(50.0, 50.0, 0.1) - 37.0).abs() < 1e-12);
        pid.retune(PidGains { b: 0.3, ..PidGains::new(9.0, 3.0, 0.0) }).unwrap();
        assert!((pid.update(50.0, 50.0, 0.1) - 37.0).abs() < 1e-12);
    }

    #[test]
    fn gains_of_zero_leave_no_output_behind() {
        let mut pid = pid(4.0, 1.0, 0.0);
        pid.hand_over(50.0, 50.0, 80.0);
        pid.retune(PidGains::new(0.0, 0.0, 0.0)).unwrap();
        assert_eq!(pid.update(50.0, 50.0, 0.1), 0.0);
    }

    #[test]
    fn a_nan_stays_out_of_the_state() {
        let (mut hit, mut clean) = (pid(2.0, 1.0, 1.0), pid(2.0, 1.0, 1.0));
        let before = [&mut hit, &mut clean].map(|pid| pid.update(30.0, 20.0, 0.1));
        assert_eq!(hit.update(30.0, f64::NAN, 0.1), before[0]);
        assert_eq!(hit.update(30.0, 21.0, 0.1), clean.update(30.0, 21.0, 0.1));
    }

    #[test]
    fn gains_of_mixed_sign_are_refused() {
        let error = PidGains::new(-2.0, 1.0, 0.0).validate().unwrap_err();
        assert!(error.to_string().starts_with("i is 1, but"));
    }
}
