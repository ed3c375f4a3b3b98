//! Either controller under any law. The engine runs it on a device, and a prediction on a model.

use super::{Adrc, ControlLaw, FirmwarePid, Gains, OutputLimits, ParameterError, Pid, PidGains, PidTerms};

#[derive(Clone, Debug)]
pub enum Controller {
    Pid(Pid),
    Firmware(Box<PacedPid>),
    Adrc(Adrc),
}

/// Another firmware's PID. It computes once in each of its own periods, and holds its output between.
#[derive(Clone, Debug)]
pub struct PacedPid {
    law: ControlLaw,
    /// As they were asked for, before the law dropped what it lacks.
    gains: PidGains,
    pid: FirmwarePid,
    waited_s: f64,
    computed: f64,
    output: f64,
    feedforward: f64,
}

impl PacedPid {
    fn update(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> f64 {
        self.waited_s += dt_s;
        if self.waited_s + dt_s / 2.0 >= self.law.period_s.unwrap_or(0.0) {
            let newest = self.pid.update(setpoint, measurement, std::mem::take(&mut self.waited_s));
            let earlier = std::mem::replace(&mut self.computed, newest);
            self.output = if self.law.delays_output { earlier } else { newest };
        }
        self.output + self.feedforward
    }
}

impl Controller {
    /// Takes over at `output` without a bump. Another firmware's PID starts as from rest, so an error acts as a step.
    pub fn start(
        gains: Gains,
        law: ControlLaw,
        limits: OutputLimits,
        period_s: f64,
        [setpoint, measurement, output]: [f64; 3],
    ) -> Result<Self, ParameterError> {
        Ok(match gains {
            Gains::Pid(gains) if law == ControlLaw::OURS => {
                let mut pid = Pid::new(gains, limits)?;
                pid.hand_over(setpoint, measurement, output);
                Self::Pid(pid)
            }
            Gains::Pid(gains) => {
                let (mut pid, output) = (FirmwarePid::new(law, gains, limits)?, limits.clamp(output));
                pid.settle(measurement, output);
                Self::Firmware(Box::new(PacedPid {
                    law,
                    gains,
                    pid,
                    waited_s: 0.0,
                    computed: output,
                    output,
                    feedforward: 0.0,
                }))
            }
            Gains::Adrc(gains) => {
                let mut adrc = Adrc::new(gains, limits, period_s)?;
                adrc.hand_over(setpoint, measurement, output);
                Self::Adrc(adrc)
            }
        })
    }

    pub fn gains(&self) -> Gains {
        match self {
            Self::Pid(pid) => Gains::Pid(pid.gains()),
            Self::Firmware(paced) => Gains::Pid(paced.gains),
            Self::Adrc(adrc) => Gains::Adrc(adrc.gains()),
        }
    }

    /// False if `gains` need a new controller, or are impossible.
    pub fn retune(&mut self, gains: Gains) -> bool {
        match (self, gains) {
            (Self::Pid(pid), Gains::Pid(gains)) => pid.retune(gains).is_ok(),
            (Self::Adrc(adrc), Gains::Adrc(gains)) => adrc.retune(gains).is_ok(),
            _ => false,
        }
    }

    /// Adds `feedforward` to the output from now on, of which `absorbed` is to move nothing.
    pub fn feed(&mut self, feedforward: f64, absorbed: f64) {
        match self {
            Self::Pid(pid) => pid.feed(feedforward, absorbed),
            Self::Firmware(paced) => paced.feedforward = feedforward,
            Self::Adrc(adrc) => adrc.feed(feedforward, absorbed),
        }
    }

    /// Says that the next setpoint has come `rise` along a ramp, and not by a step.
    pub fn ramp(&mut self, rise: f64) {
        match self {
            Self::Pid(pid) => pid.ramp(rise),
            // Other firmware cannot tell the two apart.
            Self::Firmware(_) => {}
            Self::Adrc(adrc) => adrc.ramp(rise),
        }
    }

    /// Says what really reached the plant, where that is not the last output.
    pub fn applied(&mut self, output: f64) {
        if let Self::Adrc(adrc) = self {
            adrc.applied(output);
        }
    }

    /// Says that a limit beyond this controller's own kept its last output short by `shortfall`.
    pub fn held_back(&mut self, shortfall: f64) {
        if let Self::Pid(pid) = self {
            pid.held_back(shortfall);
        }
    }

    pub fn update(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> f64 {
        match self {
            Self::Pid(pid) => pid.update(setpoint, measurement, dt_s),
            Self::Firmware(paced) => paced.update(setpoint, measurement, dt_s),
            Self::Adrc(adrc) => adrc.update(setpoint, measurement, dt_s),
        }
    }

    pub fn terms(&self) -> Option<PidTerms> {
        match self {
            Self::Pid(pid) => Some(pid.terms()),
            Self::Firmware(paced) => Some(paced.pid.terms()),
            Self::Adrc(_) => None,
        }
    }

    pub fn fhat(&self) -> Option<f64> {
        if let Self::Adrc(adrc) = self { Some(adrc.fhat()) } else { None }
    }
}
