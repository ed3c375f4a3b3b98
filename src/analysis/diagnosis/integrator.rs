//! What bounds the I term, from what is left of the output without P and D.

use schemars::JsonSchema;
use serde::Serialize;

use super::output::Output;
use super::regression::LawFit;
use super::stretch::{ERROR, FALL, INTEGRAL, OUTPUT, Regressors, SETPOINT, SETPOINT_RISE};
use crate::analysis::median;
use crate::signal::range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AntiWindup {
    /// The I term stops at `integral_limit`.
    Clamp,
    /// It grows little or not at all while the output is at a limit.
    Conditional,
    /// It went on growing at a limit, as far as this log shows.
    Absent,
}

/// The kind of anti-windup, and a clamp's level. `on_setpoint` holds the weights of r and ṙ.
pub fn bound(
    signals: &Regressors,
    fit: &LawFit,
    on_setpoint: [f64; 2],
    output: &Output,
) -> Option<(AntiWindup, Option<f64>)> {
    let (rows, [p, i, d, ..]) = (&signals.rows, fit.weights);
    let term = |row: usize| {
        let x = &rows[row];
        x[OUTPUT] - p * x[ERROR] - d * x[FALL] - on_setpoint[0] * x[SETPOINT] - on_setpoint[1] * x[SETPOINT_RISE]
    };
    let growth = |from: usize, to: usize| i * (rows[to][INTEGRAL] - rows[from][INTEGRAL]);
    let span = output.high - output.low;

    // With the output free, a clamp shows as a term that stays at its extreme although the error pushes it on.
    let level = |block: &std::ops::Range<usize>| median(block.clone().map(term).collect());
    let (least, most) = range(signals.blocks.iter().filter_map(level));
    let near = 0.02 * (most - least).max(span) + fit.sigma;
    for (extreme, side) in [(most, 1.0), (least, -1.0)] {
        let pushed = fit.held.iter().filter(|block| side * growth(block.start, block.end - 1) > 5.0 * fit.sigma);
        let levels: Vec<f64> = pushed.filter_map(level).filter(|level| (level - extreme).abs() < near).collect();
        if levels.len() >= 3 && side * extreme > 2.0 * near {
            return Some((AntiWindup::Clamp, median(levels).map(f64::abs)));
        }
    }

    // Otherwise the term is known before and after each stay at a limit. The strongest push tells the most.
    let free: Vec<usize> = (0..rows.len()).filter(|&row| signals.free[row]).collect();
    let stays = free.windows(2).filter(|pair| pair[1] - pair[0] > 5).filter_map(|pair| {
        let (before, after) = (pair[0], pair[1]);
        let limit = rows[before.midpoint(after)][OUTPUT];
        let side = [(output.high, 1.0), (output.low, -1.0)].into_iter().find(|at| at.0 == limit)?.1;
        let push = range((before..=after).map(|row| side * growth(before, row))).1;
        let unwound = push - side * growth(before, after);
        Some((push, unwound, side * term(before), side * term(after) + unwound, side * limit))
    });
    let (push, unwound, start, peak, limit) = stays.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let doubt = 0.02 * span + 4.0 * fit.sigma + 0.05 * push;
    if push < 4.0 * doubt {
        None
    } else if (start + push - peak).abs() < doubt {
        Some((AntiWindup::Absent, None))
    } else if unwound > 0.0 && peak > limit - 0.02 * span {
        (peak > doubt.min(0.1 * span)).then_some((AntiWindup::Clamp, Some(peak)))
    } else if (peak - limit).abs() < 0.002 * span + 4.0 * fit.sigma && peak - start > 0.02 * span && peak > 0.1 * span {
        // D can take the output off its limit before the error turns.
        Some((AntiWindup::Clamp, Some(peak)))
    } else {
        (peak - start < 0.5 * push).then_some((AntiWindup::Conditional, None))
    }
}
