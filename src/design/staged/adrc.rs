//! Advice for an ADRC whose round was not good enough.

use super::advice::{Advice, scaled};
use super::evidence::Evidence;
use super::stability::NEARLY_UNSTABLE_SWINGS;
use super::{Action, Stage};
use crate::control::{AdrcGains, Gains};

pub fn advise(evidence: &Evidence, adrc: AdrcGains) -> Advice {
    let advice = |[wc, wo, b0]: [f64; 3], stage, action, seen, why: &str| {
        let gains = AdrcGains { wc: scaled(adrc.wc, wc), wo: scaled(adrc.wo, wo), b0: scaled(adrc.b0, b0), ..adrc };
        Advice { gains: Gains::Adrc(gains), stage, action, seen, why: why.into() }
    };
    let frequency = evidence.frequency().unwrap_or(adrc.wc);
    let is_underdamped = evidence.oscillates() || evidence.overshoots();
    // Swings well below wc, with the output free, mean that the observer lags: the plant is weaker than b0 says.
    let has_room = evidence.metrics.peak_output.is_none_or(|peak| evidence.rig.limit_at(peak).is_none());
    let was_quick = |earlier: Evidence| {
        earlier.oscillates() && earlier.gains.adrc().is_some_and(|old| old.b0.abs() < adrc.b0.abs())
    };
    let is_slow =
        frequency < if has_room { 0.7 } else { 0.0 } * adrc.wc || !evidence.rings() && frequency < 0.5 * adrc.wc;
    if is_underdamped && is_slow && (evidence.holds_unaided() || has_room && frequency < 0.5 * adrc.wc) {
        let factor = evidence.max_increase((1.3 + evidence.overshoot() / 10.0).min(2.5));
        let (factors, why) = match evidence.earlier().any(was_quick) || adrc.wo < 3.0 * adrc.wc {
            true => (
                [0.85, factor, 1.0],
                "The swing is slower than wc, so the observer lags the plant and needs more bandwidth.",
            ),
            false => ([0.85, 1.0, 1.0 / factor], "The swing is slower than wc, so the plant is weaker than b0 says."),
        };
        return advice(factors, Stage::DDamping, Action::ReduceOvershoot, evidence.swing_seen(), why);
    }
    if evidence.oscillates() || evidence.metrics.swings >= NEARLY_UNSTABLE_SWINGS {
        let cut = (frequency / (2.0 * adrc.wc)).clamp(0.25, 0.6);
        let (cut, b0, why) = match frequency > 2.0 * adrc.wc {
            true => (0.8, 2.5, "The swings are faster than wc, the sign of too much gain; a larger b0 lowers it."),
            false => {
                (cut, 1.0, "The plant cannot follow this bandwidth, so wc and wo fall below the swings' frequency.")
            }
        };
        return advice([cut, cut, b0], Stage::DDamping, Action::DampOscillation, evidence.swing_seen(), why);
    }
    if evidence.overshoots() || evidence.hunts() {
        let cut = (1.0 / (1.15 + evidence.overshoot() / 18.0)).clamp(0.35, 0.85);
        let (wo, why) = match evidence.rings() && frequency > adrc.wc {
            true => (cut, "Both bandwidths are more than the plant can follow."),
            false => (1.0, "A lower wc gives the observer time to catch up with the plant."),
        };
        return advice([cut, wo, 1.0], Stage::DDamping, Action::ReduceOvershoot, evidence.swing_seen(), why);
    }
    let was_underdamped = |earlier: &Evidence| earlier.oscillates() || earlier.overshoots();
    let underdamped = evidence.earlier().filter(was_underdamped).filter_map(|earlier| earlier.gains.adrc());
    let half_way =
        underdamped.map(|old| (old.wc / adrc.wc).sqrt()).filter(|&half| half > 1.0).fold(f64::INFINITY, f64::min);
    let seen = evidence.offset_seen();
    if evidence.error_share() > 0.05 {
        let factor = evidence.max_increase(2.5).min(half_way);
        let why = "Nothing rings, so the plant can follow more bandwidth.";
        return advice([factor, factor, 1.0], Stage::PExploration, Action::BoostResponse, seen, why);
    }
    let factor = evidence.max_increase(1.5).min(half_way);
    let why = "The last of the error clears at a pace that both bandwidths set.";
    advice([factor, factor, 1.0], Stage::IIntroduction, Action::ReduceSteadyError, seen, why)
}
