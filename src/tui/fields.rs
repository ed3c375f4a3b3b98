//! The values that can be edited in place, and how each is nudged.

use crate::control::{AdrcGains, AdrcOrder, Fal, Gains, ParameterError, PidGains};
use crate::signal::Units;
use crate::text::{number, round_to, significant};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    P,
    I,
    D,
    Tf,
    B,
    Order,
    B0,
    Wc,
    Wo,
    Delay,
    Tracking,
    FalAlpha,
    FalDelta,
}

impl Field {
    /// In the order shown.
    pub fn all(gains: Option<Gains>) -> Vec<Self> {
        use Gain::*;
        let gains: &[Gain] = match gains {
            None => &[],
            Some(Gains::Pid(_)) => &[P, I, D, Tf, B],
            Some(Gains::Adrc(AdrcGains { fal: None, .. })) => &[Order, B0, Wc, Wo, Delay, Tracking, FalAlpha],
            Some(Gains::Adrc(_)) => &[Order, B0, Wc, Wo, Delay, Tracking, FalAlpha, FalDelta],
        };
        [Self::Setpoint, Self::StepSize, Self::Output]
            .into_iter()
            .chain(gains.iter().copied().map(Self::Gain))
            .collect()
    }

    /// The name, and what it means.
    pub fn label(self) -> (&'static str, &'static str) {
        match self {
            Self::Setpoint => ("setpoint", "where the measurement should be"),
            Self::StepSize => ("step", "how far s moves the setpoint next"),
            Self::Output => ("output", "setting it takes over by hand"),
            Self::Gain(Gain::P) => ("P", "output per unit of error"),
            Self::Gain(Gain::I) => ("I", "output per unit of error and second; Ti = P/I"),
            Self::Gain(Gain::D) => ("D", "output per unit of the measurement's slope; Td = D/P"),
            Self::Gain(Gain::Tf) => ("tf", "the time constant of the filter on D"),
            Self::Gain(Gain::B) => ("b", "the setpoint's weight in P; below 1 softens a step"),
            Self::Gain(Gain::Order) => ("order", "1 for a plant with one lag, 2 for two lags or a position"),
            Self::Gain(Gain::B0) => ("b0", "the plant's gain over its lags; larger is gentler"),
            Self::Gain(Gain::Wc) => ("wc", "the loop's bandwidth"),
            Self::Gain(Gain::Wo) => ("wo", "the observer's bandwidth, usually 3 to 10 times wc"),
            Self::Gain(Gain::Delay) => ("delay", "the plant's dead time, for the observer"),
            Self::Gain(Gain::Tracking) => ("tracking", "the most that the setpoint may accelerate; 0 is off"),
            Self::Gain(Gain::FalAlpha) => ("fal α", "the exponent of nonlinear feedback; 0 is off"),
            Self::Gain(Gain::FalDelta) => ("fal δ", "the error within which feedback stays linear"),
        }
    }

    pub fn unit(self, units: &Units, gains: Option<Gains>) -> String {
        let [y, u] = units.or_symbols();
        let is_second = gains.and_then(|gains| gains.adrc()).is_some_and(|adrc| adrc.order == AdrcOrder::Second);
        match self {
            Self::Setpoint | Self::StepSize | Self::Gain(Gain::FalDelta) => units.measurement.clone(),
            Self::Output => units.output.clone(),
            Self::Gain(Gain::P) => format!("{u}/{y}"),
            Self::Gain(Gain::I) => format!("{u}/{y}/s"),
            Self::Gain(Gain::D) => format!("{u}·s/{y}"),
            Self::Gain(Gain::B0) => format!("{y}/{u}/s{}", if is_second { "²" } else { "" }),
            Self::Gain(Gain::Tracking) => format!("{y}/s²"),
            Self::Gain(Gain::Tf | Gain::Delay) => "s".into(),
            Self::Gain(Gain::Wc | Gain::Wo) => "rad/s".into(),
            Self::Gain(Gain::B | Gain::Order | Gain::FalAlpha) => String::new(),
        }
    }
}

impl Gain {
    /// `None` for a gain of the other controller, or one that is off.
    pub fn of(self, gains: Gains) -> Option<f64> {
        match self {
            Self::P => gains.pid().map(|pid| pid.p),
            Self::I => gains.pid().map(|pid| pid.i),
            Self::D => gains.pid().map(|pid| pid.d),
            Self::Tf => gains.pid().map(|pid| pid.tf),
            Self::B => gains.pid().map(|pid| pid.b),
            Self::Order => gains.adrc().map(|adrc| u8::from(adrc.order).into()),
            Self::B0 => gains.adrc().map(|adrc| adrc.b0),
            Self::Wc => gains.adrc().map(|adrc| adrc.wc),
            Self::Wo => gains.adrc().map(|adrc| adrc.wo),
            Self::Delay => gains.adrc().map(|adrc| adrc.observer_delay_s),
            Self::Tracking => gains.adrc()?.tracking_per_s2,
            Self::FalAlpha => gains.adrc()?.fal.map(|fal| fal.alpha),
            Self::FalDelta => gains.adrc()?.fal.map(|fal| fal.delta),
        }
    }

    /// `gains` with this one changed. `step` is the size of a usual step, which scales a new fal.
    pub fn set(self, mut gains: Gains, value: f64, step: f64) -> Result<Gains, ParameterError> {
        let on = (value != 0.0).then_some(value);
        match (self, &mut gains) {
            (Self::P, Gains::Pid(pid)) => *pid = pid.with_pid(value, pid.i, pid.d),
            (Self::I, Gains::Pid(pid)) => pid.i = value,
            (Self::D, Gains::Pid(pid)) => *pid = pid.with_pid(pid.p, pid.i, value),
            (Self::Tf, Gains::Pid(pid)) => pid.tf = value,
            (Self::B, Gains::Pid(pid)) => pid.b = value,
            (Self::Order, Gains::Adrc(adrc)) => {
                crate::control::require(value == 1.0 || value == 2.0, "the order", value, "1 or 2")?;
                adrc.order = AdrcOrder::try_from(value as u8)?;
            }
            (Self::B0, Gains::Adrc(adrc)) => adrc.b0 = value,
            (Self::Wc, Gains::Adrc(adrc)) => adrc.wc = value,
            (Self::Wo, Gains::Adrc(adrc)) => adrc.wo = value,
            (Self::Delay, Gains::Adrc(adrc)) => adrc.observer_delay_s = value,
            (Self::Tracking, Gains::Adrc(adrc)) => adrc.tracking_per_s2 = on,
            (Self::FalAlpha, Gains::Adrc(adrc)) => {
                let delta = adrc.fal.map_or(round_to(0.05 * step.abs(), 2), |fal| fal.delta);
                adrc.fal = on.map(|alpha| Fal::new(alpha, delta));
            }
            (Self::FalDelta, Gains::Adrc(adrc)) => adrc.fal = adrc.fal.map(|fal| Fal::new(fal.alpha, value)),
            _ => {}
        }
        gains.validate().map(|()| gains)
    }

    /// The value one nudge larger or smaller in size. `None` if nothing shows where a zero should go.
    pub fn nudged(self, gains: Gains, direction: f64, period_s: f64) -> Option<f64> {
        let tenths = |value: f64| ((10.0 * value).round() + direction).max(0.0) / 10.0;
        match (self, self.of(gains)) {
            (Self::Order, _) => Some(if direction > 0.0 { 2.0 } else { 1.0 }),
            (Self::B, value) => value.map(tenths),
            (Self::FalAlpha, value) => {
                Some(tenths(value.unwrap_or(1.0))).map(|alpha| if alpha < 1.0 { alpha } else { 0.0 })
            }
            (Self::Tf | Self::Delay, Some(0.0)) if direction > 0.0 => Some(round_to(period_s, 2)),
            (_, None | Some(0.0)) => None,
            (_, Some(value)) => Some(climb(value, direction)),
        }
    }
}

/// The gains that are in use as (name, value, unit), with a PID's Ti and Td.
pub fn gain_rows(gains: Gains, units: &Units) -> Vec<(&'static str, String, String)> {
    let row = |field: Field| {
        let Field::Gain(gain) = field else { return None };
        let is_idle = |value: f64| matches!((gain, value), (Gain::Tf | Gain::Delay, 0.0) | (Gain::B, 1.0));
        let value = gain.of(gains).filter(|value| !is_idle(*value))?;
        Some((field.label().0, number(value), field.unit(units, Some(gains))))
    };
    let mut rows: Vec<_> = Field::all(Some(gains)).into_iter().filter_map(row).collect();
    if let Gains::Pid(PidGains { p, i, d, .. }) = gains {
        let time = |seconds: f64| if seconds.is_normal() { significant(seconds, 3) } else { "–".into() };
        rows.splice(3..3, [("Ti", time(p / i), "s".into()), ("Td", time(d / p), "s".into())]);
    }
    rows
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
        assert!(Gain::I.set(gains, -1.0, 1.0).unwrap_err().to_string().contains("sign"));
        assert_eq!(Gain::D.set(gains, 4.0, 1.0), Ok(Gains::Pid(PidGains::new(2.0, 0.5, 4.0))));
    }

    #[test]
    fn a_pi_comes_back_from_its_adrc() {
        let pi = Gains::Pid(PidGains::new(-4.0, -0.8, 0.0));
        assert_eq!(counterpart(pi).and_then(counterpart), Some(pi));
        assert_eq!(counterpart(Gains::Pid(PidGains::new(4.0, 0.0, 0.0))), None);
    }
}
