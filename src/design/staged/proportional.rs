//! Advice for a loop with no I yet.

use super::advice::{Advice, scaled_pid};
use super::evidence::Evidence;
use super::{Action, Stage, pid, stability, stage_of};
use crate::analysis::StepStatus;
use crate::control::{Gains, PidGains};
use crate::text::{round_to, short};

/// A peak this far past the resting level, in percent of the step, calls for less P before any I.
const RINGING_PERCENT: f64 = 20.0;

pub fn advise(evidence: &Evidence, pid: PidGains) -> Advice {
    let stage = stage_of(evidence.gains);
    let advice = |gains, stage, action, seen, why: &str| Advice {
        gains: Gains::Pid(gains),
        stage,
        action,
        seen,
        why: why.into(),
    };
    if pid.p == 0.0 {
        let span = evidence.rig.limits.span();
        let size = if (span / evidence.size).is_normal() { 0.2 * span / evidence.size } else { 1.0 };
        let gains = pid.with_pid(round_to(size, 2) * pid.direction(), pid.i, pid.d);
        let why = "A first P asks for a small part of the output's range. A cooler needs it negative.";
        return advice(gains, stage, Action::BoostResponse, "Without P nothing drives the loop".into(), why);
    }
    let (loop_gain, rebound) = (evidence.loop_gain(pid.p), evidence.rebound_percent(pid));
    if evidence.oscillates() || rebound > RINGING_PERCENT || !evidence.has_offset() && evidence.overshoots() {
        return pid::damp(evidence, pid);
    }
    let closed = 100.0 * loop_gain / (1.0 + loop_gain);
    let rang_at = |earlier: Evidence| {
        let other = earlier.gains.pid().filter(|other| other.i == 0.0)?;
        (earlier.oscillates() || earlier.rebound_percent(other) > RINGING_PERCENT).then_some(other.p.abs())
    };
    let ceiling = evidence.earlier().filter_map(rang_at).fold(f64::INFINITY, f64::min) / 2.0;
    let room = ceiling.min(evidence.limits.p.max.unwrap_or(f64::INFINITY)) / pid.p.abs();
    let room = room.min(stability::room(&evidence.metrics, evidence.rules.max_ms));
    let is_short = closed < evidence.rules.p_closes_percent;
    let is_moving = evidence.metrics.status == StepStatus::SlowResponse;
    if (is_short || is_moving || !evidence.has_offset()) && rebound < 2.0 && room > 1.1 {
        let factor = (2.5 / loop_gain).max(2.0).min(evidence.max_increase(evidence.rules.p_increase_ratio)).min(room);
        let seen = match evidence.metrics.response_time_s {
            None if evidence.metrics.moved.is_some() => "The measurement hardly moved".into(),
            _ if is_short => format!("P alone closes {closed:.0} % of the step"),
            _ => evidence.offset_seen(),
        };
        let why = "There is no ringing yet, so more P will close more of the step, and sooner.";
        return advice(scaled_pid(pid, [factor, 1.0, 1.0]), stage, Action::BoostResponse, seen, why);
    }
    // An integral time equal to the plant's lag cancels it. A small L means dead time, where I has more to do.
    let factor = (1.0 - rebound / 40.0).clamp(0.6, 1.0);
    let p = scaled_pid(pid, [if rebound > evidence.rules.overshooting_percent { factor } else { 1.0 }, 1.0, 1.0]).p;
    let i = round_to(p / open_loop_s(evidence, pid) * (1.0 + 0.25 / loop_gain), 3);
    let seen = format!("P alone leaves an offset of {}", short(evidence.error()));
    let why = match is_short {
        true if rebound >= 2.0 => "More P would ring, so I takes over, at a pace set by the measured response time.",
        true => "P can go no higher, so I takes over, at a pace set by the measured response time.",
        false => "P has done its part. Only I removes an offset; its size comes from the measured response time.",
    };
    advice(pid.with_pid(p, i, pid.d), stage.max(Stage::IIntroduction), Action::ReduceSteadyError, seen, why)
}

/// The plant's own response time, which is 1 + L times that under P alone. Saturation only ever
/// lengthens a round's figure, so the shortest is taken.
fn open_loop_s(evidence: &Evidence, pid: PidGains) -> f64 {
    let per_p = evidence.loop_gain(pid.p) / pid.p.abs();
    let earlier = evidence.history.iter().map(|round| (round.gains, &round.metrics));
    let times_s = earlier.chain([(evidence.gains, &evidence.metrics)]).filter_map(|(gains, metrics)| {
        let gains = gains.pid().filter(|old| old.i == 0.0 && old.p.abs() <= pid.p.abs() && metrics.swings < 4)?;
        let is_clear = metrics.moved?.abs() > 30.0 * metrics.noise_floor? && metrics.status != StepStatus::SlowResponse;
        metrics.response_time_s.filter(|_| is_clear).map(|time_s| time_s * (1.0 + per_p * gains.p.abs()))
    });
    let own_s = || evidence.response_time_s().unwrap_or(100.0 * evidence.rig.period_s) * (1.0 + per_p * pid.p.abs());
    times_s.reduce(f64::min).unwrap_or_else(own_s)
}
