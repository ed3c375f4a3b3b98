//! The names, meanings and units of gains.

use crate::control::{AdrcGains, AdrcOrder, Filters, Gains, PidGains};
use crate::signal::Units;
use crate::text::{NOTHING, Row, number, short};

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

impl Gain {
    /// Those of this controller, in the order shown.
    pub fn all(gains: Gains) -> &'static [Self] {
        use Gain::*;
        match gains {
            Gains::Pid(_) => &[P, I, D, Tf, B],
            Gains::Adrc(AdrcGains { fal: None, .. }) => &[Order, B0, Wc, Wo, Delay, Tracking, FalAlpha],
            Gains::Adrc(_) => &[Order, B0, Wc, Wo, Delay, Tracking, FalAlpha, FalDelta],
        }
    }

    /// The name, and what it means.
    pub fn label(self) -> (&'static str, &'static str) {
        match self {
            Self::P => ("P", "output per unit of error"),
            Self::I => ("I", "output per unit of error and second; Ti = P/I"),
            Self::D => ("D", "output per unit of the measurement's slope; Td = D/P"),
            Self::Tf => ("tf", "the time constant of the filter on D"),
            Self::B => ("b", "the setpoint's weight in P; below 1 softens a step"),
            Self::Order => ("order", "1 for a plant with one lag, 2 for two lags or a position"),
            Self::B0 => ("b0", "the plant's gain over its lags; larger is gentler"),
            Self::Wc => ("wc", "the loop's bandwidth"),
            Self::Wo => ("wo", "the observer's bandwidth, usually 3 to 10 times wc"),
            Self::Delay => ("delay", "the plant's dead time, for the observer"),
            Self::Tracking => ("tracking", "the most that the setpoint may accelerate; 0 is off"),
            Self::FalAlpha => ("fal α", "the exponent of nonlinear feedback; 0 is off"),
            Self::FalDelta => ("fal δ", "the error within which feedback stays linear"),
        }
    }

    pub fn unit(self, gains: Gains, units: &Units) -> String {
        let [y, u] = units.or_symbols();
        let is_second = gains.adrc().is_some_and(|adrc| adrc.order == AdrcOrder::Second);
        match self {
            Self::P => format!("{u}/{y}"),
            Self::I => format!("{u}/{y}/s"),
            Self::D => format!("{u}·s/{y}"),
            Self::B0 => format!("{y}/{u}/s{}", if is_second { "²" } else { "" }),
            Self::Tracking => format!("{y}/s²"),
            Self::FalDelta => units.measurement.clone(),
            Self::Tf | Self::Delay => "s".into(),
            Self::Wc | Self::Wo => "rad/s".into(),
            Self::B | Self::Order | Self::FalAlpha => String::new(),
        }
    }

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
}

/// The gains that are in use, with a PID's Ti and Td after its P, I and D.
pub fn gain_rows(gains: Gains, units: &Units) -> Vec<Row> {
    let row = |&gain: &Gain| {
        let is_idle = |value: f64| matches!((gain, value), (Gain::Tf | Gain::Delay, 0.0) | (Gain::B, 1.0));
        let value = gain.of(gains).filter(|value| !is_idle(*value))?;
        Some(Row::new(gain.label().0, number(value)).in_unit(gain.unit(gains, units)))
    };
    let mut rows: Vec<Row> = Gain::all(gains).iter().filter_map(row).collect();
    if let Gains::Pid(PidGains { p, i, d, .. }) = gains {
        let time = |name, time_s: f64| {
            Row::new(name, if time_s.is_normal() { short(time_s) } else { NOTHING.into() }).in_unit("s")
        };
        rows.splice(3..3, [time("Ti", p / i), time("Td", d / p)]);
    }
    rows
}

/// The flags that reproduce a controller.
pub fn flags(gains: Gains) -> String {
    match gains {
        Gains::Pid(pid) => {
            let usual = PidGains::new(pid.p, pid.i, pid.d);
            let tf = if (pid.tf - usual.tf).abs() <= 1e-3 * usual.tf {
                String::new()
            } else {
                format!(" --tf {}", number(pid.tf))
            };
            let b = if pid.b == 1.0 { String::new() } else { format!(" --b {}", number(pid.b)) };
            format!("--p {} --i {} --d {}{tf}{b}", number(pid.p), number(pid.i), number(pid.d))
        }
        Gains::Adrc(adrc) => {
            let [b0, wc, wo, delay] = [adrc.b0, adrc.wc, adrc.wo, adrc.observer_delay_s].map(number);
            let tracking = adrc.tracking_per_s2.map_or(String::new(), |most| format!(" --tracking {}", number(most)));
            let fal =
                adrc.fal.map_or(String::new(), |fal| format!(" --fal {} {}", number(fal.alpha), number(fal.delta)));
            format!(
                "--adrc {} --b0 {b0} --wc {wc} --wo {wo} --observer-delay {delay}{tracking}{fal}",
                u8::from(adrc.order)
            )
        }
    }
}

/// The same, and then those for the filters that it runs behind.
pub fn flags_with_filters(gains: Gains, filters: Filters) -> String {
    let named = [
        ("low-pass", filters.low_pass_hz),
        ("notch", filters.notch_hz),
        ("notch-width", filters.notch_width),
        ("shaper", filters.shaper_hz),
        ("shaper-damping", filters.shaper_damping),
    ];
    let given = named.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", number(value?))));
    std::iter::once(flags(gains)).chain(given).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::Fal;

    #[test]
    fn the_flags_give_the_whole_of_an_adrc() {
        let linear = AdrcGains::new(AdrcOrder::First, 2.0, 1.0, 4.0);
        let whole = AdrcGains { tracking_per_s2: Some(5.0), fal: Some(Fal::new(0.5, 0.1)), ..linear };
        assert_eq!(
            flags(Gains::Adrc(whole)),
            "--adrc 1 --b0 2 --wc 1 --wo 4 --observer-delay 0 --tracking 5 --fal 0.5 0.1"
        );
    }
}
