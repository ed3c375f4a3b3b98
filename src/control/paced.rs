//! Another firmware's PID on samples that come at a rate of their own.

use super::{ControlLaw, FirmwarePid, OutputLimits, ParameterError, PidGains, PidTerms};

/// Computes once in each of the law's periods, and holds its output between.
#[derive(Clone, Debug)]
pub struct PacedPid {
    law: ControlLaw,
    pid: FirmwarePid,
    waited_s: f64,
    computed: f64,
    output: f64,
}

impl PacedPid {
    /// Takes over at `output`, as from rest at `measurement`.
    pub fn start(
        law: ControlLaw,
        gains: PidGains,
        limits: OutputLimits,
        measurement: f64,
        output: f64,
    ) -> Result<Self, ParameterError> {
        let (mut pid, output) = (FirmwarePid::new(law, gains, limits)?, limits.clamp(output));
        pid.settle(measurement, output);
        Ok(Self { law, pid, waited_s: 0.0, computed: output, output })
    }

    pub fn terms(&self) -> PidTerms {
        self.pid.terms()
    }

    pub fn update(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> f64 {
        self.waited_s += dt_s;
        if self.waited_s + dt_s / 2.0 >= self.law.period_s.unwrap_or(0.0) {
            let newest = self.pid.update(setpoint, measurement, std::mem::take(&mut self.waited_s));
            let earlier = std::mem::replace(&mut self.computed, newest);
            self.output = if self.law.delays_output { earlier } else { newest };
        }
        self.output
    }
}
