//! Advice for a PID whose round was not good enough.

use super::advice::{Advice, scaled, scaled_pid};
use super::evidence::Evidence;
use super::stability::NEARLY_UNSTABLE_SWINGS;
use super::{Action, Stage, stage_of};
use crate::analysis::Metrics;
use crate::control::{Gains, PidGains};
use crate::text::{round_to, short};

/// For gains with an I; `proportional` advises those without.
pub fn advise(evidence: &Evidence, pid: PidGains) -> Advice {
    if evidence.integrator_is_stuck(pid) {
        free_integrator(evidence, pid)
    } else if is_underdamped(evidence) {
        damp(evidence, pid)
    } else {
        remove_offset(evidence, pid)
    }
}

fn is_underdamped(evidence: &Evidence) -> bool {
    // Too little I on a step down leaves the loop resting past the setpoint, which is an offset.
    let Metrics { duration_s, response_time_s, peak_time_s, .. } = evidence.metrics;
    let has_rested =
        duration_s.zip(peak_time_s.or(response_time_s)).is_some_and(|(all_s, pace_s)| all_s > 2.5 * pace_s);
    let rests_beyond =
        evidence.ended_beyond() && has_rested && 100.0 * evidence.error_share() > 5f64.max(0.5 * evidence.overshoot());
    evidence.oscillates()
        || evidence.overshoots() && !rests_beyond
        || evidence.hunts()
        || evidence.metrics.swings >= NEARLY_UNSTABLE_SWINGS
}

/// Lowers the term that drives the swings: the largest of P, I/ω and D·ω at their frequency.
pub fn damp(evidence: &Evidence, pid: PidGains) -> Advice {
    let frequency = evidence.frequency().unwrap_or((pid.i / pid.p).abs().clamp(1e-9, 1e9));
    let [by_p, by_i, by_d] = [pid.p, pid.i / frequency, pid.d * frequency].map(f64::abs);
    let overshoot = if pid.i == 0.0 { evidence.rebound_percent(pid) } else { evidence.overshoot() };
    let excess = (overshoot - evidence.rules.overshoot_percent + 1.0).max(1.0);
    let fell_back = evidence.metrics.swings >= 2 && evidence.has_offset() && !evidence.ended_beyond();
    // One hump comes from I, unless there is next to none.
    let is_hump = !evidence.rings() && evidence.metrics.swings < 2 && (by_i > 0.03 * by_p || evidence.holds_unaided());
    let i_drives = pid.i != 0.0 && (is_hump || by_i > if fell_back { 0.6 } else { 0.3 } * by_p);
    // Oscillation shows that a gain is too high but not by how much, so the cuts deepen while it lasts.
    let deep = if evidence.earlier().next().is_some_and(|last| last.oscillates()) { 0.3 } else { 0.5 };

    let (gains, why) = if by_d > by_p && evidence.rings() {
        let cut = if evidence.oscillates() { deep } else { 0.7 };
        let d = (0.5 * by_p / by_d).clamp(0.1, cut);
        (
            scaled_pid(pid, [cut, cut, d * cut]),
            "At that frequency D outweighs P, so D drives the swings and falls most.",
        )
    } else if i_drives {
        lower_i(evidence, pid, excess, frequency, deep)
    } else if evidence.oscillates() {
        let i = deep.min(0.15 * by_p / by_i * deep);
        (
            scaled_pid(pid, [deep, i, deep]),
            "At that frequency P is the largest term, so the whole loop needs less gain.",
        )
    } else {
        let cut = (1.0 / (1.1 + excess / 35.0)).clamp(0.4, 0.85);
        let cut = if evidence.metrics.swings >= NEARLY_UNSTABLE_SWINGS { cut.min(0.6) } else { cut };
        let lower = scaled_pid(pid, [cut, if evidence.has_offset() { 1.0 } else { cut }, cut.sqrt()]);
        // A derivative time of a twenty-fifth of the period adds 14° of phase, if the samples can resolve it.
        let derivative_s = 0.25 / frequency;
        let is_last_fault =
            !evidence.has_offset() && (pid.i != 0.0 || overshoot <= evidence.rules.overshooting_percent);
        if pid.d == 0.0 && is_last_fault && derivative_s > 2.0 * evidence.rig.period_s {
            let gains = lower.with_pid(lower.p, lower.i, round_to(lower.p * derivative_s, 3));
            (gains, "The offset is gone and the peak comes from P. A little D, sized from the swing, brakes it.")
        } else {
            (lower, "The peak is too quick to come from I, so P falls, by more for a larger peak.")
        }
    };
    let seen = match evidence.metrics.rebound {
        Some(rebound) if pid.i == 0.0 && evidence.has_offset() && !evidence.oscillates() => {
            format!("It swings {} past where it comes to rest", short(rebound))
        }
        _ => evidence.swing_seen(),
    };
    let action = if evidence.rings() { Action::DampOscillation } else { Action::ReduceOvershoot };
    let stage = stage_of(Gains::Pid(gains)).max(stage_of(evidence.gains));
    Advice { gains: Gains::Pid(gains), stage, action, seen, why: why.into() }
}

fn lower_i(evidence: &Evidence, pid: PidGains, excess: f64, frequency: f64, deep: f64) -> (PidGains, &'static str) {
    let metrics = &evidence.metrics;
    let p_alone_fell_short = evidence.earlier().any(|e| e.gains.pid().is_some_and(|g| g.i == 0.0) && e.has_offset());
    if evidence.holds_unaided() && !p_alone_fell_short && !evidence.oscillates() && pid.p != 0.0 {
        let why = "It holds the setpoint with no output, so the plant integrates and any I must overshoot.";
        return (scaled_pid(pid, [1.0, 0.0, 1.0]), why);
    }
    let cut = if evidence.oscillates() { 0.5 * deep } else { (1.0 / (1.12 + excess / 11.0)).max(0.15) };
    let cut = bracketed(evidence, pid, cut);
    let held = |round: &Evidence| if round.has_offset() { None } else { round.metrics.final_output.map(f64::abs) };
    let needed = |round: Evidence| match round.gains.pid() {
        Some(old) if round.integrator_is_stuck(old) => round.output_needed(),
        _ => held(&round),
    };
    let most_output = evidence.earlier().filter_map(needed).chain(held(evidence)).fold(0.0, f64::max);
    let floor = evidence.clamp_error_s().map_or(0.0, |bound| 1.005 * most_output / bound);
    if cut * pid.i.abs() < floor && !evidence.oscillates() {
        let why =
            "The firmware clamps its integrator, so a lower I could not hold the setpoint. More P damps it instead.";
        let p = evidence.max_increase(evidence.rules.p_increase_ratio);
        return (scaled_pid(pid, [p, (floor / pid.i.abs()).min(1.0), 1.0]), why);
    }
    // If P gives less than the output that the step needs in the end, I is doing P's work.
    let p_is_weak = metrics.peak_output.is_some_and(|peak| pid.p.abs() * evidence.size < 0.25 * peak)
        && (pid.i / frequency).abs() > 2.0 * pid.p.abs();
    if p_is_weak {
        let p = match pid.p {
            0.0 => round_to(0.3 * pid.i / frequency, 3),
            p => scaled(p, evidence.max_increase(evidence.rules.p_increase_ratio)),
        };
        let why = "I is doing the work of P, which is far too low to damp it.";
        return (pid.with_pid(p, scaled(pid.i, cut), pid.d), why);
    }
    let last = evidence.earlier().next().filter(|last| last.gains.pid().is_some_and(|g| g.i.abs() > pid.i.abs()));
    let persists = last.is_some_and(|last| last.overshoots() && !last.rings()) && !evidence.rings();
    if persists && evidence.rig.law.weighted && pid.b > 0.3 {
        let b = round_to(pid.b - (0.03 * excess).clamp(0.1, 0.3), 2);
        let why =
            "Less I alone did not cure it. A lower setpoint weight b softens the step and leaves the loop as it is.";
        return (PidGains { b, ..scaled_pid(pid, [1.0, cut.max(0.7), 1.0]) }, why);
    }
    // At the edge of stability P adds to the swing, and D that outweighs P only adds inertia.
    let p = if evidence.metrics.swings >= NEARLY_UNSTABLE_SWINGS && (pid.i / frequency).abs() < 1.5 * pid.p.abs() {
        0.6
    } else {
        1.0
    };
    let d = if (pid.d * frequency).abs() > 0.5 * pid.p.abs() { 0.4 } else { p };
    (scaled_pid(pid, [p, cut, d]), "The swing is slow enough to come from I, which falls by more for a larger peak.")
}

fn remove_offset(evidence: &Evidence, pid: PidGains) -> Advice {
    let most = evidence.max_increase(evidence.rules.i_increase_ratio);
    let (factor, action) = match evidence.error_share() {
        share if share > 0.05 => (most, Action::ReduceSteadyError),
        share if share > 0.01 => (most.min(2.5), Action::ReduceSteadyError),
        _ if evidence.has_offset() => (most.min(1.8), Action::ReduceSteadyError),
        _ => (most.min(1.4), Action::FineTune),
    };
    let i = bracketed(evidence, pid, factor);
    let is_far = evidence.error_share() > 0.4 && evidence.metrics.swings == 0 && pid.p != 0.0;
    let p_was_tried = evidence.history.iter().any(|round| round.gains.pid().is_some_and(|old| old.i == 0.0));
    let (factors, action, why) = if is_far && !p_was_tried {
        let p = evidence.max_increase(evidence.rules.p_increase_ratio);
        (
            [p, i, 1.0],
            Action::BoostResponse,
            "Much of the step is left and nothing rings, so both P and I are far too low.",
        )
    } else if i < factor {
        ([1.0, i, 1.0], action, "A higher I has overshot before, so this goes only part of the way to it.")
    } else {
        ([1.0, i, 1.0], action, "I clears the last of the error, and rises by more when more is left.")
    };
    let gains = Gains::Pid(scaled_pid(pid, factors));
    Advice { gains, stage: stage_of(gains), action, seen: evidence.offset_seen(), why: why.into() }
}

fn free_integrator(evidence: &Evidence, pid: PidGains) -> Advice {
    let most = evidence.max_increase(evidence.rules.i_increase_ratio);
    let needed = evidence.output_needed().zip(evidence.clamp_error_s()).map(|(output, bound)| output / bound);
    let factor = needed.map_or(1.5 + 8.0 * evidence.error_share(), |i| (1.02 * i / pid.i.abs()).max(1.02)).min(most);
    Advice {
        gains: Gains::Pid(scaled_pid(pid, [1.0, factor, 1.0])),
        stage: stage_of(evidence.gains).max(Stage::IIntroduction),
        action: Action::ReduceSteadyError,
        seen: format!("The integrator is clamped, which leaves an offset of {}", short(evidence.error())),
        why:
            "The I term stops at I times the firmware's clamp, so only a larger I can supply the output that is needed."
                .into(),
    }
}

/// A factor for I that stops half way to an I which, under the same P, had the opposite fault.
fn bracketed(evidence: &Evidence, pid: PidGains, factor: f64) -> f64 {
    let opposite = evidence.earlier().filter_map(|earlier| {
        let old =
            earlier.gains.pid().filter(|old| old.i != 0.0 && (old.p / pid.p - 1.0).abs() < 0.1 && old.b == pid.b)?;
        let was_opposite = !earlier.is_hold() && is_underdamped(&earlier) == (factor > 1.0);
        Some((old.i / pid.i).sqrt()).filter(|half| was_opposite && (half - 1.0) * (factor - 1.0).signum() > 0.03)
    });
    opposite.fold(factor, |factor, half| if factor > 1.0 { factor.min(half) } else { factor.max(half) })
}
