//! The values that can be edited in place, and how each is nudged.

use crate::control::{AdrcGains, AdrcOrder, Fal, Gains, ParameterError, PidGains};
use crate::present::gains::Gain;
use crate::signal::Units;
use crate::text::round_to;

/// Each nudge moves a gain to the next of these, times a power of ten: about 12 %.
const LADDER: [f64; 20] =
    [1.0, 1.1, 1.2, 1.4, 1.6, 1.8, 2.0, 2.2, 2.5, 2.8, 3.2, 3.6, 4.0, 4.5, 5.0, 5.6, 6.3, 7.0, 8.0, 9.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Setpoint,
    StepSize,
    Output,
    Gain(Gain),
}

impl Field {
    /// In the order shown.
    pub fn all(gains: Option<Gains>) -> Vec<Self> {
        let gains = gains.into_iter().flat_map(Gain::all).copied().map(Self::Gain);
        [Self::Setpoint, Self::StepSize, Self::Output].into_iter().chain(gains).collect()
    }

    /// The name, and what it means.
    pub fn label(self) -> (&'static str, &'static str) {
        match self {
            Self::Setpoint => ("setpoint", "where the measurement should be"),
            Self::StepSize => ("step", "how far s moves the setpoint next"),
            Self::Output => ("output", "setting it takes over by hand"),
            Self::Gain(gain) => gain.label(),
        }
    }

    pub fn unit(self, units: &Units, gains: Option<Gains>) -> String {
        match self {
            Self::Setpoint | Self::StepSize => units.measurement.clone(),
            Self::Output => units.output.clone(),
            Self::Gain(gain) => gains.map_or(String::new(), |gains| gain.unit(gains, units)),
        }
    }
}

/// `gains` with `gain` changed. `step` is the size of a usual step, which scales a new fal.
pub fn with_gain(gain: Gain, mut gains: Gains, value: f64, step: f64) -> Result<Gains, ParameterError> {
    let on = (value != 0.0).then_some(value);
    match (gain, &mut gains) {
        (Gain::P, Gains::Pid(pid)) => *pid = pid.with_pid(value, pid.i, pid.d),
        (Gain::I, Gains::Pid(pid)) => pid.i = value,
        (Gain::D, Gains::Pid(pid)) => *pid = pid.with_pid(pid.p, pid.i, value),
        (Gain::Tf, Gains::Pid(pid)) => pid.tf = value,
        (Gain::B, Gains::Pid(pid)) => pid.b = value,
        (Gain::Order, Gains::Adrc(adrc)) => {
            crate::control::require(value == 1.0 || value == 2.0, "the order", value, "1 or 2")?;
            adrc.order = AdrcOrder::try_from(value as u8)?;
        }
        (Gain::B0, Gains::Adrc(adrc)) => adrc.b0 = value,
        (Gain::Wc, Gains::Adrc(adrc)) => adrc.wc = value,
        (Gain::Wo, Gains::Adrc(adrc)) => adrc.wo = value,
        (Gain::Delay, Gains::Adrc(adrc)) => adrc.observer_delay_s = value,
        (Gain::Tracking, Gains::Adrc(adrc)) => adrc.tracking_per_s2 = on,
        (Gain::FalAlpha, Gains::Adrc(adrc)) => {
            let delta = adrc.fal.map_or(round_to(0.05 * step.abs(), 2), |fal| fal.delta);
            adrc.fal = on.map(|alpha| Fal::new(alpha, delta));
        }
        (Gain::FalDelta, Gains::Adrc(adrc)) => adrc.fal = adrc.fal.map(|fal| Fal::new(fal.alpha, value)),
        _ => {}
    }
    gains.validate().map(|()| gains)
}

/// The value one nudge larger or smaller in size. `None` if nothing shows where a zero should go.
pub fn nudged(gain: Gain, gains: Gains, direction: f64, period_s: f64) -> Option<f64> {
    let tenths = |value: f64| ((10.0 * value).round() + direction).max(0.0) / 10.0;
    match (gain, gain.of(gains)) {
        (Gain::Order, _) => Some(if direction > 0.0 { 2.0 } else { 1.0 }),
        (Gain::B, value) => value.map(tenths),
        (Gain::FalAlpha, value) => {
            Some(tenths(value.unwrap_or(1.0))).map(|alpha| if alpha < 1.0 { alpha } else { 0.0 })
        }
        (Gain::Tf | Gain::Delay, Some(0.0)) if direction > 0.0 => Some(round_to(period_s, 2)),
        (_, None | Some(0.0)) => None,
        (_, Some(value)) => Some(climb(value, direction)),
    }
}

/// The next round number of greater or lesser size, with the same sign.
pub fn climb(value: f64, direction: f64) -> f64 {
    let power = 10f64.powf(value.abs().log10().floor());
    let mut rungs = [0.1, 1.0, 10.0].into_iter().flat_map(|decade| LADDER.map(|rung| rung * decade * power));
    let next = match direction > 0.0 {
        true => rungs.find(|rung| *rung > 1.02 * value.abs()),
        false => rungs.rfind(|rung| *rung < 0.98 * value.abs()),
    };
    next.map_or(value, |size| round_to(size.copysign(value), 2))
}

/// A start for the other controller: the PI and the first-order ADRC that act alike when wo = 4·wc.
/// Such an ADRC is a filtered PI with p = (2·wc·wo + wo²)/((wc + 2·wo)·b0) and i = wc·wo²/((wc + 2·wo)·b0).
pub fn counterpart(gains: Gains) -> Option<Gains> {
    let short = |value| round_to(value, 2);
    let other = match gains {
        Gains::Pid(pid) => {
            let wc = 1.5 * pid.i / pid.p;
            Gains::Adrc(AdrcGains::new(AdrcOrder::First, short(8.0 / 3.0 * wc / pid.p), short(wc), short(4.0 * wc)))
        }
        Gains::Adrc(AdrcGains { order: AdrcOrder::First, b0, wc, wo, .. }) => {
            let scale = wo / ((wc + 2.0 * wo) * b0);
            Gains::Pid(PidGains::new(short((2.0 * wc + wo) * scale), short(wc * wo * scale), 0.0))
        }
        Gains::Adrc(AdrcGains { b0, wc, wo, .. }) => {
            // The same for order 2, which is a filtered PID.
            let scale = wo / ((wc * wc + 6.0 * wc * wo + 3.0 * wo * wo) * b0);
            let (p, d) = (wc * wo * (3.0 * wc + 2.0 * wo), 3.0 * wc * wc + 6.0 * wc * wo + wo * wo);
            Gains::Pid(PidGains::new(short(p * scale), short((wc * wo).powi(2) * scale), short(d * scale)))
        }
    };
    other.validate().ok().map(|()| other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nudges_land_on_round_numbers_and_keep_the_sign() {
        assert_eq!(
            [climb(9.0, 1.0), climb(0.1, -1.0), climb(-2.37, 1.0), climb(1000.0, 1.0)],
            [10.0, 0.09, -2.5, 1100.0]
        );
    }

    #[test]
    fn a_gain_of_the_wrong_sign_is_refused() {
        let gains = Gains::Pid(PidGains::new(2.0, 0.5, 0.0));
        assert!(with_gain(Gain::I, gains, -1.0, 1.0).unwrap_err().to_string().contains("sign"));
        assert_eq!(with_gain(Gain::D, gains, 4.0, 1.0), Ok(Gains::Pid(PidGains::new(2.0, 0.5, 4.0))));
    }

    #[test]
    fn a_pi_comes_back_from_its_adrc() {
        let pi = Gains::Pid(PidGains::new(-4.0, -0.8, 0.0));
        assert_eq!(counterpart(pi).and_then(counterpart), Some(pi));
        assert_eq!(counterpart(Gains::Pid(PidGains::new(4.0, 0.0, 0.0))), None);
    }
}
