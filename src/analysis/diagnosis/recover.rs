//! Fits a PID to a log's output, and keeps what the data can tell.

use std::ops::Range;

use super::output::Output;
use super::regression::{LawFit, Regression};
use super::rounding::last_place;
use super::stretch::{
    self, ERROR, FALL, INTEGRAL, LEAD_ROWS, LawForm, MIN_ROWS, OUTPUT, Regressors, SETPOINT, SETPOINT_RISE,
};
use super::{RecoveredLaw, integrator, printed};
use crate::analysis::median;
use crate::control::{DerivativeOn, PidGains};
use crate::signal::Sample;
use crate::text::{duration, round_to};

pub fn recover(
    samples: &[Sample],
    breaks: &[usize],
    printed: &[(usize, PidGains)],
    output: &Output,
) -> Option<RecoveredLaw> {
    if output.is_by_hand || output.is_on_off {
        return None;
    }
    // Gains may have changed with no word in the log, so the later parts of a stretch get their turn.
    let tails = |rows: Range<usize>| [1, 2, 4].map(|part| rows.end - rows.len() / part..rows.end);
    let mut stretches = stretch::candidates(samples, breaks, printed).into_iter().flat_map(tails);
    let (rows, mut law) = stretches.find_map(|rows| Some((rows.clone(), fit_either(&samples[rows], output)?)))?;
    [law.output_min, law.output_max] = output.limits(samples);
    law.printed = printed.iter().rfind(|entry| entry.0 <= rows.start).map(|entry| entry.1);
    law.notes = printed::compare(&law);
    if law.output_lag_rows != 0 {
        let side = if law.output_lag_rows > 0 { "after" } else { "before" };
        law.notes.push(format!("Each output is printed one row {side} the measurement that it answers."));
    }
    if 10 * rows.len() < 9 * samples.len() {
        let (from, to) = (duration(law.from_s), duration(law.to_s));
        law.notes.push(format!("This is the law from {from} to {to}; elsewhere the gains may differ."));
    }
    Some(law)
}

/// The variance that the measurement's rounding may give an output. Forms share it, so that their costs compare.
fn slack(samples: &[Sample], output: &Output) -> f64 {
    let pairs = || samples.windows(2).filter(|pair| output.is_free(pair[0].output, pair[1].output));
    let moves = |of: fn(&Sample) -> f64| pairs().map(|pair| (of(&pair[1]) - of(&pair[0])).powi(2)).sum::<f64>();
    let place = last_place(samples.iter().map(|sample| sample.measurement));
    place.powi(2) * moves(|sample| sample.output) / moves(Sample::error).max(1e-300)
}

/// The form under which a PID explains the rows best.
fn best_form(samples: &[Sample], output: &Output, period_s: f64, on_error: bool) -> Option<(LawForm, [f64; 5])> {
    let slack = slack(samples, output);
    let regression = |form| Regression::new(&Regressors::new(samples, output, form), output.quantum, slack);
    let is_uneven = samples.windows(2).any(|pair| (pair[1].time_s - pair[0].time_s - period_s).abs() > 0.01 * period_s);
    let mut best: Option<(LawForm, [f64; 5], f64)> = None;
    for lag_rows in [0, 1, -1] {
        for is_even in [true, false].into_iter().take(1 + usize::from(is_uneven)) {
            for rows in [0.0, 1.0, 4.0, 16.0, 64.0] {
                let form = LawForm { lag_rows, is_even, filter_s: rows * period_s, on_error };
                // The plainer form stands unless another is clearly better.
                if let Some((weights, cost)) = regression(form).search()
                    && best.is_none_or(|best| cost < best.2 - if lag_rows == best.0.lag_rows { 0.05 } else { 0.7 })
                {
                    best = Some((form, weights, cost));
                }
            }
        }
    }
    let mut best = best?;
    // Halving steps in log(tf + period).
    for halvings in 0..10 {
        let centre = best.0;
        for side in [1.0, -1.0] {
            let lag_s = (centre.filter_s + period_s) * f64::exp(side * 0.8 / 2f64.powi(halvings));
            let form = LawForm { filter_s: (lag_s - period_s).max(0.0), ..centre };
            if let Some((weights, cost)) = regression(form).descend(best.1).filter(|found| found.1 < best.2) {
                best = (form, weights, cost);
            }
        }
    }
    Some((best.0, best.1))
}

/// The textbook law has fewer unknowns, which matters when rounding hides the measurement's slope.
fn fit_either(samples: &[Sample], output: &Output) -> Option<RecoveredLaw> {
    fit(samples, output, true).or_else(|| fit(samples, output, false))
}

fn fit(samples: &[Sample], output: &Output, on_error: bool) -> Option<RecoveredLaw> {
    let period_s =
        (samples.len() >= MIN_ROWS).then(|| stretch::period_s(samples)).filter(|&period_s| period_s > 0.0)?;
    let (form, robust) = best_form(samples, output, period_s, on_error)?;
    let (signals, tf) = (Regressors::new(samples, output, form), form.filter_s);
    let instant_gain = robust[ERROR].abs() + 1.5 * robust[FALL].abs() / (tf + period_s);
    let place = last_place(samples.iter().map(|sample| sample.measurement));
    let rounding = (instant_gain * place).powi(2) / 12.0;
    let fit = Regression::new(&signals, output.quantum, slack(samples, output)).conclude(&robust, &signals)?;

    let mostly = |blocks: &[bool]| 5 * blocks.iter().filter(|&&follows| follows).count() >= 4 * blocks.len();
    let blocks = fit.follows.len();
    let holds = blocks >= 4 && mostly(&fit.follows) && mostly(&fit.follows[blocks - blocks.div_ceil(5)..]);
    let [p, i, d, ..] = fit.weights;
    let is_told = |j: usize, share: f64| 3.0 * fit.errors[j] + fit.shrinkage[j] < share * fit.weights[j].abs();
    if !(holds && fit.share < 0.3 && fit.share_beyond_rounding < 0.05 && is_told(ERROR, 0.1)) {
        return None;
    }

    let (from_s, to_s) = (samples[0].time_s, samples[samples.len() - 1].time_s);
    let is_below = |j: usize, bound: f64| fit.weights[j].abs() + 3.0 * fit.errors[j] < bound;
    // A steady offset may be a bias, or an integrator that never left its clamp.
    let offsets = signals.blocks.iter().map(|rows| signals.rows[rows.end - 1]).map(|x| x[OUTPUT] - p * x[ERROR]);
    let has_offset = median(offsets.collect())?.abs() > 0.05 * (output.high - output.low);
    let i = match () {
        () if is_below(INTEGRAL, 0.1 * p.abs() / (to_s - from_s)) => (!has_offset).then_some(0.0),
        () => (3.0 * fit.errors[INTEGRAL] < 0.15 * i.abs() && i * p > 0.0).then_some(i),
    };
    let is_filtered = tf >= 0.1 * period_s;
    let d = match () {
        () if is_below(FALL, 0.05 * p.abs() * (tf + period_s)) => Some(0.0),
        // Rounding can pass for a filter, which then takes part of D with it.
        () => (is_told(FALL, if is_filtered { 0.1 } else { 0.2 }) && d * p > 0.0).then_some(d),
    };
    // A large term that is not a PID's D has bent the others.
    if d.is_none() && fit.weights[FALL] * p < 0.0 && fit.weights[FALL].abs() > 0.3 * p.abs() * (tf + period_s) {
        return None;
    }
    let real_d = d.filter(|&d| d != 0.0);
    if on_error {
        let steps = |rows: &Range<usize>| {
            samples[rows.start + LEAD_ROWS].setpoint != samples[rows.end - 1 + LEAD_ROWS].setpoint
        };
        let stepped: Vec<bool> = signals.blocks.iter().zip(&fit.follows).filter(|b| steps(b.0)).map(|b| *b.1).collect();
        let is_exact = fit.sigma.powi(2) < 2.0 * rounding + output.quantum.powi(2) / 6.0;
        if real_d.is_none() || stepped.is_empty() || !mostly(&stepped) || !is_exact {
            return None;
        }
    }
    let derivative_on = if on_error {
        Some(DerivativeOn::Error)
    } else {
        real_d.and_then(|d| derivative_on(&signals, &fit, d, rounding))
    };
    let weight = 1.0 + fit.weights[SETPOINT] / p;
    let doubt = (3.0 * fit.errors[SETPOINT] + fit.shrinkage[ERROR]) / p.abs() + 0.02;
    let b = (doubt < 0.15 && weight > -doubt && weight < 1.0 + doubt)
        .then(|| if weight > 1.0 - doubt { 1.0 } else { weight.max(0.0) });
    let b = if on_error { Some(1.0) } else { b };
    let kick = if derivative_on == Some(DerivativeOn::Error) { fit.weights[FALL] } else { 0.0 };
    let on_setpoint = [p * (b.unwrap_or(1.0) - 1.0), kick];
    let bound = i.filter(|&i| i != 0.0).and_then(|_| integrator::bound(&signals, &fit, on_setpoint, output));
    let tidy = |value: f64| round_to(value, 4);
    Some(RecoveredLaw {
        p: tidy(p),
        i: i.map(tidy),
        d: d.map(tidy),
        derivative_on,
        integral_limit: bound.and_then(|bound| bound.1).map(tidy),
        anti_windup: bound.map(|bound| bound.0),
        tf: real_d.filter(|_| is_told(FALL, 0.1)).map(|_| if is_filtered { round_to(tf, 3) } else { 0.0 }),
        b: b.map(|b| round_to(b, 2)),
        slew_per_s: output.slew_per_row.map(|slew| tidy(slew / period_s)),
        output_min: None,
        output_max: None,
        output_lag_rows: form.lag_rows,
        period_s,
        residual_share: round_to(fit.share, 2),
        from_s,
        to_s,
        printed: None,
        notes: Vec::new(),
    })
}

fn derivative_on(signals: &Regressors, fit: &LawFit, d: f64, rounding: f64) -> Option<DerivativeOn> {
    let (ratio, doubt) = (fit.weights[SETPOINT_RISE] / d, 3.0 * fit.errors[SETPOINT_RISE] / d.abs());
    if doubt < 0.3 && (ratio - 1.0).abs() < 0.3 {
        return Some(DerivativeOn::Error);
    }
    // A log that is slower than its loop misses the kick, and also fits less than exactly.
    let is_exact = fit.share_beyond_rounding < 1e-4 || fit.sigma.powi(2) < 2.0 * rounding;
    // Only a step that reached no limit can show that there was no kick.
    let has_step = |rows: &Range<usize>| signals.rows[rows.start][SETPOINT] != signals.rows[rows.end - 1][SETPOINT];
    let saw_step = signals.blocks.iter().zip(&fit.follows).any(|(rows, &follows)| follows && has_step(rows));
    // A small but clear kick may be a large one that a rate limit cut short.
    if doubt < 0.3 && ratio.abs() < (doubt + 0.02).min(0.1) && is_exact && saw_step {
        return Some(DerivativeOn::Measurement);
    }
    // A kick into a limit is in no block, but it still takes the output farther than the rest of the law would.
    let kicked = signals.rows.windows(2).zip(signals.free.windows(2)).any(|(pair, free)| {
        let change = |j: usize| pair[1][j] - pair[0][j];
        let rest: f64 = [ERROR, INTEGRAL, FALL].into_iter().map(|j| fit.weights[j] * change(j)).sum();
        let (kick, extra) = (d * change(SETPOINT_RISE), change(OUTPUT) - rest);
        let clear = 8.0 * fit.sigma + 0.2 * rest.abs();
        free == [true, false] && change(SETPOINT) != 0.0 && extra * kick.signum() > clear && extra / kick < 1.2
    });
    kicked.then_some(DerivativeOn::Error)
}
