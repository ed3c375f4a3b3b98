//! The PID that stands in for an ADRC on firmware that has none.

use crate::control::{AdrcGains, AdrcOrder, ParameterError, PidGains};

/// Matches the ADRC's transfer function at low frequency.
///
/// With Δ = (s + wo)^(order + 1) and the observer delay L, the linear ADRC is
/// b0·u = (wc^order·Δ·r − N·y) / (s·D·e^(−Ls) + Δ·(1 − e^(−Ls))). The divisor is taken as a·s·(1 + tf·s).
pub fn pid(adrc: AdrcGains) -> Result<PidGains, ParameterError> {
    let AdrcGains { b0, wc, wo, observer_delay_s: delay_s, .. } = adrc;
    let (wc2, wo2, wo3) = (wc * wc, wo * wo, wo * wo * wo);
    // Coefficients in ascending powers of s.
    let (k, n, d, delta) = match adrc.order {
        AdrcOrder::First => (wc, [wc * wo2, 2.0 * wc * wo + wo2, 0.0], [2.0 * wo + wc, 1.0], [wo2, 2.0 * wo]),
        AdrcOrder::Second => (
            wc2,
            [wc2 * wo3, 3.0 * wc2 * wo2 + 2.0 * wc * wo3, 3.0 * wc2 * wo + 6.0 * wc * wo2 + wo3],
            [3.0 * wo2 + 6.0 * wc * wo + wc2, 3.0 * wo + 2.0 * wc],
            [wo3, 3.0 * wo2],
        ),
    };
    let a = d[0] + delay_s * delta[0];
    let tf = (d[1] + delay_s * (delta[1] - d[0] - delay_s * delta[0] / 2.0)) / a;
    let i = n[0] / a;
    let p = n[1] / a - i * tf;
    // A first-order ADRC is a PI with a lag, so only the second order gets a derivative.
    let derivative = if n[2] > 0.0 { (n[2] / a - p * tf).max(0.0) } else { 0.0 };
    let usual = PidGains::new(p / b0, i / b0, derivative / b0);
    let tf = if derivative > 0.0 && tf > 0.0 { tf } else { usual.tf };
    let gains = PidGains { tf, b: ((k * delta[1] / a - (n[1] / a - p)) / p).max(0.0), ..usual };
    gains.validate().map(|()| gains).map_err(|_| ParameterError("no PID acts like this ADRC; use --to c".into()))
}
