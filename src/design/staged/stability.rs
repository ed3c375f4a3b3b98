//! How near a loop is to instability, and what that allows of the next gains.

use super::advice::{Advice, scaled, scaled_pid};
use super::evidence::Evidence;
use super::guardrails::note;
use super::{Action, stage_of};
use crate::analysis::{Metrics, StepStatus};
use crate::control::{AdrcGains, Gains};
use crate::text::short;

/// With a higher Ms, half as much gain again can make the loop unstable: the gain margin is at least Ms/(Ms − 1).
const NEARLY_UNSTABLE_MS: f64 = 3.0;
/// A second-order loop with that Ms has a damping ratio near 0.18, and so passes its resting level by about this much.
const NEARLY_UNSTABLE_REBOUND: f64 = 0.5;
/// So many turns take a damping ratio as low as that.
pub(super) const NEARLY_UNSTABLE_SWINGS: usize = 5;
/// The least and the most that is left of the gains after a cut. A loop is left with some control, and the cut is felt.
const CUTS: (f64, f64) = (0.3, 0.85);
/// For a loop whose margin is not known.
const BLIND_CUT: f64 = 0.6;

/// Whether the loop that made `metrics` under `gains` is unstable, or nearly so.
pub fn is_nearly_unstable(gains: Gains, metrics: &Metrics) -> bool {
    let by_shape = || {
        let moved = metrics.response_time_s.and(metrics.moved).map_or(f64::INFINITY, f64::abs);
        let rebound = metrics.rebound.zip(metrics.step_size()).map_or(0.0, |(past, size)| past / size.min(moved));
        // Under P alone, an offset on a step down reads as overshoot.
        let overshoots =
            metrics.overshoot > Some(100.0 * NEARLY_UNSTABLE_REBOUND) && gains.pid().is_none_or(|pid| pid.i != 0.0);
        let may_swing = metrics.status == StepStatus::Overshooting && metrics.is_brief();
        overshoots || may_swing || rebound > NEARLY_UNSTABLE_REBOUND || metrics.swings >= NEARLY_UNSTABLE_SWINGS
    };
    metrics.status == StepStatus::Oscillating
        || metrics.stability_margin.map_or_else(by_shape, |margin| margin < 1.0 / NEARLY_UNSTABLE_MS)
}

/// The factor by which the loop's gain may change for Ms to be at most `ms`, as far as its margin is known.
///
/// Where the Nyquist curve nears −1, |L| is about 1 − 1/Ms, and it scales with the gain.
pub fn room(metrics: &Metrics, ms: f64) -> f64 {
    metrics.stability_margin.map_or(f64::INFINITY, |margin| (1.0 - 1.0 / ms) / (1.0 - margin).max(0.0))
}

/// `asked` with no gain above `now`'s if the loop is unstable or nearly so, and a note for each that was held.
pub fn hold_down(now: Gains, asked: Gains, metrics: &Metrics) -> (Gains, Vec<String>) {
    let mut notes = Vec::new();
    let mut held = |name: &str, now: f64, asked: f64, rises: bool| {
        notes.extend(rises.then(|| note(name, asked, now, "no gain rises on a loop that is unstable or nearly so")));
        if rises { now } else { asked }
    };
    let given = match (now, asked) {
        _ if !is_nearly_unstable(now, metrics) => asked,
        (Gains::Pid(now), Gains::Pid(asked)) => {
            let [p, i, d] = [("P", now.p, asked.p), ("I", now.i, asked.i), ("D", now.d, asked.d)]
                .map(|(name, now, asked)| held(name, now, asked, asked.abs() > now.abs()));
            Gains::Pid(asked.with_pid(p, i, d))
        }
        (Gains::Adrc(now), Gains::Adrc(asked)) => Gains::Adrc(AdrcGains {
            wc: held("wc", now.wc, asked.wc, asked.wc > now.wc),
            wo: held("wo", now.wo, asked.wo, asked.wo > now.wo),
            b0: held("b0", now.b0, asked.b0, asked.order == now.order && asked.b0.abs() < now.b0.abs()),
            ..asked
        }),
        _ => asked,
    };
    (if notes.is_empty() { asked } else { given }, notes)
}

/// `advice`, unless it raises a gain further than the loop's margin allows.
pub(super) fn restrain(evidence: &Evidence, advice: Advice) -> Advice {
    let (given, notes) = hold_down(evidence.gains, advice.gains, &evidence.metrics);
    if !notes.is_empty() {
        let why = "So near to instability no gain may rise, so only the cuts are made.";
        return match (evidence.gains, given) {
            (Gains::Pid(_), given) if given != evidence.gains => {
                Advice { gains: given, stage: stage_of(evidence.gains), why: why.into(), ..advice }
            }
            _ => back_off(evidence),
        };
    }
    let most = room(&evidence.metrics, NEARLY_UNSTABLE_MS);
    match (evidence.gains, advice.gains) {
        (Gains::Pid(now), Gains::Pid(asked)) if asked.p / now.p > most.max(1.0) && now.p != 0.0 => {
            Advice { gains: Gains::Pid(asked.with_pid(scaled(now.p, most), asked.i, asked.d)), ..advice }
        }
        _ => advice,
    }
}

/// Less of every gain, for a loop whose margin is too small or cannot be seen.
pub(super) fn back_off(evidence: &Evidence) -> Advice {
    let Metrics { stability_margin, diverging, .. } = evidence.metrics;
    let cut = match stability_margin {
        _ if diverging => CUTS.0,
        None => BLIND_CUT,
        Some(_) => (CUTS.1 * room(&evidence.metrics, evidence.rules.max_ms)).clamp(CUTS.0, CUTS.1),
    };
    let gains = match evidence.gains {
        // On a plant that integrates, the damping goes with P/√I. D sets the gain at the highest frequencies.
        Gains::Pid(pid) => {
            Gains::Pid(scaled_pid(pid, [cut, if evidence.holds_unaided() { cut * cut } else { cut }, cut * cut]))
        }
        Gains::Adrc(adrc) => Gains::Adrc(AdrcGains { wc: scaled(adrc.wc, cut), wo: scaled(adrc.wo, cut), ..adrc }),
    };
    let needs_less = "The whole loop needs less gain, and more so the smaller its margin.";
    let (seen, why) = match stability_margin {
        _ if evidence.oscillates() => (evidence.swing_seen(), needs_less),
        Some(0.0) => ("On a model of the measured response the loop is unstable".into(), needs_less),
        Some(margin) => (format!("On a model of the measured response Ms is {}", short(1.0 / margin)), needs_less),
        None if is_nearly_unstable(evidence.gains, &evidence.metrics) => (evidence.swing_seen(), needs_less),
        None => (
            "The output stood at its limit, which can hide ringing".into(),
            "No model fits the response, so only a step that stays within the limits can show the margin.",
        ),
    };
    Advice { gains, stage: stage_of(evidence.gains), action: Action::DampOscillation, seen, why: why.into() }
}
