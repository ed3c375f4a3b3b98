//! The controller that the host runs.

use crate::control::{Adrc, ControlLaw, Gains, OutputLimits, PacedPid, ParameterError, Pid, PidGains, PidTerms};
use crate::signal::{Frame, Sample};

#[derive(Clone, Debug)]
pub enum Controller {
    Pid(Pid),
    /// Another firmware's PID, with the gains as they were asked for.
    Firmware(Box<PacedPid>, PidGains),
    Adrc(Adrc),
}

impl Controller {
    /// Takes over at `now` without a bump. Under a `law` it starts as from rest, so an error there acts as a step.
    pub fn start(
        gains: Gains,
        law: Option<ControlLaw>,
        limits: OutputLimits,
        period_s: f64,
        now: &Sample,
    ) -> Result<Self, ParameterError> {
        let Sample { setpoint, measurement, output, .. } = *now;
        Ok(match (gains, law) {
            (Gains::Pid(gains), Some(law)) => {
                Self::Firmware(Box::new(PacedPid::start(law, gains, limits, measurement, output)?), gains)
            }
            (Gains::Pid(gains), None) => {
                let mut pid = Pid::new(gains, limits)?;
                pid.hand_over(setpoint, measurement, output);
                Self::Pid(pid)
            }
            (Gains::Adrc(gains), _) => {
                let mut adrc = Adrc::new(gains, limits, period_s)?;
                adrc.hand_over(setpoint, measurement, output);
                Self::Adrc(adrc)
            }
        })
    }

    pub fn gains(&self) -> Gains {
        match self {
            Self::Pid(pid) => Gains::Pid(pid.gains()),
            Self::Firmware(_, gains) => Gains::Pid(*gains),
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

    /// Fills in the frame's output, and its terms or its fhat. `applied` led to its measurement.
    pub fn step(&mut self, frame: &mut Frame, applied: f64, dt_s: f64) {
        let Sample { setpoint, measurement, .. } = frame.sample;
        match self {
            Self::Pid(pid) => {
                frame.sample.output = pid.update(setpoint, measurement, dt_s);
                frame.terms = terms(pid);
            }
            Self::Firmware(pid, _) => {
                frame.sample.output = pid.update(setpoint, measurement, dt_s);
                frame.terms = narrow(pid.terms());
            }
            Self::Adrc(adrc) => {
                adrc.applied(applied);
                frame.sample.output = adrc.update(setpoint, measurement, dt_s);
                frame.fhat = adrc.fhat();
            }
        }
    }
}

pub fn terms(pid: &Pid) -> [f32; 3] {
    narrow(pid.terms())
}

fn narrow(terms: PidTerms) -> [f32; 3] {
    [terms.p as f32, terms.i as f32, terms.d as f32]
}
