//! The classic tuning rules, on a plant reduced to the form that they were made for.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::frequency::{Band, Curve};
use super::{ControllerKind, Problem, Rule};
use crate::control::{ControlLaw, Gains, PidGains};
use crate::model::Transfer;
use crate::model::polynomial::{damping, roots};

/// One or two lags and a dead time. An integrator is an infinite lag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduced {
    /// The gain over the main lag.
    pub slope_per_s: f64,
    pub lag_s: f64,
    pub second_s: f64,
    pub delay_s: f64,
}

impl Reduced {
    /// Keeps one or two lags by Skogestad's half rule: the largest lag that is dropped goes half to
    /// the last one kept and half to the dead time, and all that is faster goes to the dead time.
    pub fn of(plant: &Transfer, kept: usize) -> Self {
        // Repeated roots come out slightly complex, and their real parts still have the right sum.
        let time_s = |root: Complex64| match damping(root) {
            damping if damping.abs() > 0.9 => damping / root.norm(),
            damping => damping.signum() / root.norm(),
        };
        let mut lags_s: Vec<f64> = roots(&plant.den).into_iter().map(time_s).collect();
        let (mut gain, mut delay_s) = (plant.gain(), plant.delay_s);
        for lead_s in roots(&plant.num).into_iter().map(time_s) {
            lags_s.sort_by(f64::total_cmp);
            match lags_s.iter_mut().find(|lag_s| **lag_s >= lead_s) {
                _ if lead_s < 0.0 => delay_s -= lead_s,
                Some(lag_s) => *lag_s -= lead_s,
                None => gain *= lags_s.pop().map_or(1.0, |lag_s| lead_s / lag_s),
            }
        }
        lags_s.extend(plant.is_integrating().then_some(f64::INFINITY));
        lags_s.sort_by(|a, b| b.total_cmp(a));
        lags_s.resize(lags_s.len().max(kept + 1), 0.0);
        lags_s[kept - 1] += lags_s[kept] / 2.0;
        delay_s += lags_s[kept] / 2.0 + lags_s[kept + 1..].iter().sum::<f64>();
        // The rules divide by the lag, so a pure delay gets a trace of one.
        let lag_s = lags_s[0].max(1e-3 * plant.time_scale_s());
        let slope_per_s = if lag_s.is_finite() { gain / lag_s } else { gain };
        Self { slope_per_s, lag_s, second_s: if kept > 1 { lags_s[1] } else { 0.0 }, delay_s }
    }

    /// SIMC (Skogestad 2003). `horizon_s` is the closed loop's time constant plus the dead time.
    pub fn simc(&self, horizon_s: f64) -> PidGains {
        let (series_gain, reset_s) = (1.0 / (self.slope_per_s * horizon_s), self.lag_s.min(4.0 * horizon_s));
        PidGains::new(series_gain * (1.0 + self.second_s / reset_s), series_gain / reset_s, series_gain * self.second_s)
    }

    /// Ziegler and Nichols' step rule.
    pub fn ziegler_nichols(&self, form: ControllerKind) -> PidGains {
        self.scaled(if form == ControllerKind::Pi { [0.9, 1.0 / 0.3, 0.0] } else { [1.2, 2.0, 0.5] })
    }

    /// Gains from Kc·slope·θ, Ti/θ and Td/θ.
    fn scaled(&self, [gain, reset, rate]: [f64; 3]) -> PidGains {
        standard(gain / (self.slope_per_s * self.delay_s), reset * self.delay_s, rate * self.delay_s)
    }
}

fn standard(gain: f64, reset_s: f64, rate_s: f64) -> PidGains {
    PidGains::new(gain, gain / reset_s, if rate_s > 0.0 { gain * rate_s } else { 0.0 })
}

/// The PID with integral gain `i` whose zeros cancel a resonance at 1/`lag_s`.
pub fn cancelling(lag_s: f64, damping: f64, i: f64) -> PidGains {
    PidGains { tf: lag_s / 10.0, ..PidGains::new(2.0 * damping * lag_s * i, i, lag_s * lag_s * i) }
}

/// The gains of a named rule. `Optimal` has no formula, and gets SIMC's.
pub(super) fn apply(rule: Rule, problem: &Problem, form: ControllerKind) -> PidGains {
    let plant = Transfer { delay_s: problem.delay_s(), ..problem.plant.clone() };
    // With no dead time, every rule would give infinite gains.
    let least_s = 0.05 * plant.time_scale_s();
    let reduced = |kept| {
        let model = Reduced::of(&plant, kept);
        Reduced { delay_s: if model.delay_s > 0.0 { model.delay_s } else { least_s }, ..model }
    };
    let (model, is_pi) = (reduced(1), form == ControllerKind::Pi);
    let r = model.delay_s / model.lag_s;
    // Lambda's closed-loop time constant, over the dead time.
    let lambda = if r > 0.0 { (0.1 / r).max(2.0) } else { 3.0 };
    model.scaled(match (rule, is_pi) {
        (Rule::Optimal | Rule::Simc, true) => return model.simc(2.0 * model.delay_s),
        (Rule::Optimal | Rule::Simc, false) => {
            // With no second lag to cancel, the improved rule (Grimholt and Skogestad 2018) takes θ/3.
            let model = reduced(2);
            let second_s = if model.second_s > 0.0 { model.second_s } else { model.delay_s / 3.0 };
            return Reduced { second_s, ..model }.simc(2.0 * model.delay_s);
        }
        (Rule::ZieglerNichols, _) => return model.ziegler_nichols(form),
        (Rule::TyreusLuyben, _) => {
            let delayed = || ultimate(problem, &Transfer { delay_s: plant.delay_s + least_s, ..plant.clone() });
            let by_slope = (1.0 / (model.slope_per_s * model.delay_s), 4.0 * model.delay_s);
            let (gain, period_s) = ultimate(problem, &plant).or_else(delayed).unwrap_or(by_slope);
            return standard(
                gain / if is_pi { 3.2 } else { 2.2 },
                2.2 * period_s,
                if is_pi { 0.0 } else { period_s / 6.3 },
            );
        }
        (Rule::Amigo, true) => {
            [0.15 * r + 0.35 - r / (1.0 + r).powi(2), 0.35 + 13.0 / (1.0 + 12.0 * r + 7.0 * r * r), 0.0]
        }
        (Rule::Amigo, false) => [0.2 * r + 0.45, (0.4 * r + 0.8) / (r + 0.1), 0.5 / (0.3 * r + 1.0)],
        (Rule::CohenCoon, true) => [0.9 + r / 12.0, (30.0 + 3.0 * r) / (9.0 + 20.0 * r), 0.0],
        (Rule::CohenCoon, false) => [4.0 / 3.0 + r / 4.0, (32.0 + 6.0 * r) / (13.0 + 8.0 * r), 4.0 / (11.0 + 2.0 * r)],
        (Rule::Lambda, true) if r > 0.0 => [1.0 / (lambda + 1.0), 1.0 / r, 0.0],
        (Rule::Lambda, false) if r > 0.0 => [(2.0 + r) / (2.0 * lambda + 1.0), 1.0 / r + 0.5, 1.0 / (2.0 + r)],
        (Rule::Lambda, _) => {
            let (reset, spread) = (2.0 * lambda + 1.0, lambda + if is_pi { 1.0 } else { 0.5 });
            [reset / (spread * spread), reset, if is_pi { 0.0 } else { (lambda + 0.25) / reset }]
        }
    })
}

/// The P gain at which the loop swings for ever, and the swing's period.
fn ultimate(problem: &Problem, plant: &Transfer) -> Option<(f64, f64)> {
    let bare = Problem { plant: plant.clone(), period_s: None, law: ControlLaw::OURS, ..problem.clone() };
    let (curve, sign) = (Curve::continuous(&bare, plant, Band::of(&bare, 0.01)), plant.gain().signum());
    let crossings = curve.phase_crossovers(Gains::Pid(PidGains::new(sign, 0.0, 0.0)));
    let (rad_s, size) = crossings.reduce(|first, later| if later.1 > 1.01 * first.1 { later } else { first })?;
    Some((sign / size, TAU / rad_s))
}
