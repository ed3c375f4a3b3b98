//! First gains from a model.

use super::{Kind, SystemInfo};
use crate::control::PidGains;
use crate::text::round_to;

fn rounded(p: f64, i: f64, d: f64) -> PidGains {
    let gains = PidGains::new(round_to(p, 3), round_to(i, 3), round_to(d, 3));
    PidGains { tf: round_to(gains.tf, 3), ..gains }
}

/// The dead time that a loop would meet: the model's, two standard deviations more, and half a sample.
fn delay_s(info: &SystemInfo, period_s: f64) -> f64 {
    info.figures.dead_time_s + 2.0 * info.uncertainty.dead_time_s + period_s / 2.0
}

/// SIMC (Skogestad 2003) at half its usual speed, and never more than ten times as fast as the plant,
/// since a model from one log says little about higher frequencies.
pub fn conservative(info: &SystemInfo, period_s: f64) -> PidGains {
    let (gain, lag_s, delay_s) = (info.figures.gain, info.figures.tau_s, delay_s(info, period_s));
    let second_s = info.figures.tau2_s.unwrap_or(0.0);
    match (info.kind, info.figures.damping) {
        (Kind::Integrating, _) => {
            let horizon_s = 3.0 * (delay_s + lag_s);
            rounded(1.0 / (gain * horizon_s), 1.0 / (gain * 6.0 * horizon_s * horizon_s), 0.0)
        }
        // The controller's zeros cancel the resonance.
        (_, Some(damping)) => {
            let i = 1.0 / (gain * (3.0 * delay_s).max(lag_s / damping.min(0.5)));
            PidGains { tf: round_to(lag_s / 10.0, 3), ..rounded(2.0 * damping * lag_s * i, i, lag_s * lag_s * i) }
        }
        _ => {
            let horizon_s = (3.0 * delay_s).max(0.1 * lag_s).max(second_s);
            let (series_gain, reset_s) = (lag_s / (gain * horizon_s), lag_s.min(4.0 * horizon_s));
            rounded(series_gain * (1.0 + second_s / reset_s), series_gain / reset_s, series_gain * second_s)
        }
    }
}

/// Ziegler and Nichols' step rule, for reference. A resonance has none.
pub fn ziegler_nichols(info: &SystemInfo, period_s: f64) -> Option<PidGains> {
    let figures = &info.figures;
    // The half rule shares a second lag between the first and the dead time.
    let half_s = figures.tau2_s.unwrap_or(0.0) / 2.0;
    let (slope_per_s, added_s) = match info.kind {
        Kind::Underdamped => return None,
        Kind::Integrating => (figures.gain, figures.tau_s),
        Kind::Fopdt | Kind::Sopdt => (figures.gain / (figures.tau_s + half_s), half_s),
    };
    let delay_s = figures.dead_time_s + added_s + period_s / 2.0;
    let p = 1.2 / (slope_per_s * delay_s);
    Some(rounded(p, p / (2.0 * delay_s), p * delay_s / 2.0))
}
