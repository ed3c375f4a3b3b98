//! A round can meet every rule and still be many times slower than the plant allows.

use super::advice::{Advice, scaled, scaled_pid};
use super::evidence::Evidence;
use super::{Action, stability, stage_of};
use crate::control::{AdrcGains, Gains};
use crate::text::duration;

/// A smaller rise in gain is not worth a round.
const MIN_ROOM: f64 = 1.3;

/// More gain after a good round that shows no sign of the plant's own limits.
pub fn advise(evidence: &Evidence) -> Option<Advice> {
    let (rise_s, time_s) = evidence.metrics.rise_time_s.zip(evidence.metrics.response_time_s)?;
    // A lone lag rises in 2.2 times its response time. Dead time, other lags and saturation lower that.
    let shape = rise_s / time_s;
    let has_i = |gains: Gains| gains.pid().is_none_or(|pid| pid.i != 0.0);
    let mut alike = evidence.earlier().filter(|earlier| has_i(earlier.gains) == has_i(evidence.gains));
    if alike.any(|e| e.oscillates() || e.lacks_margin() || e.overshoots() && !e.ended_beyond()) {
        return None;
    }
    let room = stability::room(&evidence.metrics, evidence.rules.max_ms);
    if room < MIN_ROOM || !(1.8..2.6).contains(&shape) || time_s < 10.0 * evidence.rig.period_s {
        return shorten_tail(evidence, time_s);
    }
    let factor = evidence.max_increase(if shape > 2.1 { 3.0 } else { 2.0 }).min(room);
    let gains = match evidence.gains {
        Gains::Pid(pid) => {
            let limits = evidence.limits;
            let factor = factor.min(limits.p.max_increase_ratio).min(limits.i.max_increase_ratio);
            let fits = |gain: f64, max: Option<f64>| max.is_none_or(|max| factor * gain.abs() <= max);
            // With an integral time near the response time, P and I are already in balance with the plant.
            let is_one_term = pid.i == 0.0 || (pid.p / pid.i) < 0.15 * time_s;
            let is_allowed = fits(pid.p, limits.p.max) && fits(pid.i, limits.i.max);
            if !(is_one_term && is_allowed) {
                return shorten_tail(evidence, time_s);
            }
            Gains::Pid(scaled_pid(pid, [factor, factor, 1.0]))
        }
        Gains::Adrc(adrc) => {
            // Far below the plant's own pace, the response quickens with at least the bandwidth's square.
            let [wc, wo] = [adrc.wc, adrc.wo].map(|bandwidth| scaled(bandwidth, factor.sqrt()));
            (time_s * adrc.wc > 4.0 * f64::from(u8::from(adrc.order))).then_some(Gains::Adrc(AdrcGains {
                wc,
                wo,
                ..adrc
            }))?
        }
    };
    Some(Advice {
        gains,
        stage: stage_of(gains),
        action: Action::BoostResponse,
        seen: format!("It arrives, but takes {} to rise", duration(rise_s)),
        why: "The response shows no sign of the plant's lag or of the output's limit, so there is room for more gain.",
    })
}

/// More I for a loop that rises briskly and then creeps. A lone lag settles in 3.9 response times.
fn shorten_tail(evidence: &Evidence, time_s: f64) -> Option<Advice> {
    let pid = evidence.gains.pid().filter(|pid| pid.i != 0.0 && evidence.overshoot() == 0.0)?;
    let settling_s = evidence.metrics.settling_time_s.filter(|&settling_s| settling_s > 5.5 * time_s)?;
    let factor = (settling_s / (4.0 * time_s))
        .sqrt()
        .clamp(1.25, 2.0)
        .min(evidence.max_increase(evidence.rules.i_increase_ratio));
    let gains = Gains::Pid(scaled_pid(pid, [1.0, factor, 1.0]));
    evidence.limits.i.max.is_none_or(|max| factor * pid.i.abs() <= max).then(|| Advice {
        gains,
        stage: stage_of(gains),
        action: Action::ReduceSteadyError,
        seen: format!("It arrives, but creeps and takes {} to settle", duration(settling_s)),
        why: "The long tail is I catching up, and with no overshoot there is room for more.",
    })
}
