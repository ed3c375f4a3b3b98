//! When no further round can help.

use super::evidence::Evidence;
use super::progress::alike;
use super::{Stop, StopCode};
use crate::analysis::{StepStatus, outlasts_dead_time};
use crate::control::{Gains, PidGains};
use crate::text::{duration, short};

/// `asked` is the advice, and `given` what the guardrails left of it.
pub fn check(evidence: &Evidence, asked: Gains, given: Gains) -> Option<Stop> {
    saturated(evidence)
        .or_else(|| wrong_way(evidence))
        .or_else(|| no_response(evidence))
        .or_else(|| clamped(evidence, evidence.gains.pid()?, given))
        .or_else(|| at_maximum(evidence, asked.pid()?, given))
        .or_else(|| cycling(evidence, given))
}

/// The output limit that has held for the end of the round while an offset remains.
pub fn pinned_at(evidence: &Evidence) -> Option<f64> {
    let (metrics, rig) = (&evidence.metrics, evidence.rig);
    let (output, error) = metrics.final_output.zip(metrics.final_error)?;
    let limit = rig.limit_at(output)?;
    if !evidence.gains.acts() {
        return None;
    }
    let pushes = (error * evidence.gains.direction() > 0.0) == (limit == rig.limits.max);
    let held = rig.limit_at(output - metrics.output_drift.unwrap_or(0.0)) == Some(limit);
    (pushes && held && evidence.has_offset() && !evidence.oscillates()).then_some(limit)
}

fn saturated(evidence: &Evidence) -> Option<Stop> {
    let limit = short(pinned_at(evidence)?);
    let went_away = evidence.metrics.moved.zip(evidence.metrics.step).is_some_and(|(moved, step)| moved * step < 0.0);
    let did_not_answer = went_away || evidence.metrics.response_time_s.is_none();
    if evidence.metrics.status != StepStatus::Stable && !went_away && !has_waited(evidence) {
        return None;
    }
    let fix = match did_not_answer {
        true => "Check the wiring and the gains' sign (negative for a cooler), or choose a setpoint within reach.",
        false => "Choose a nearer setpoint or allow more output.",
    };
    let error = short(evidence.error());
    let reason =
        format!("The setpoint is out of reach: the output is saturated at {limit} and it is still {error} away. {fix}");
    Some(Stop { code: StopCode::Saturated, reason })
}

/// Whether the measurement stayed put for as long as a dead time is waited for.
fn has_waited(evidence: &Evidence) -> bool {
    let duration_s = evidence.metrics.duration_s.unwrap_or(0.0);
    let count = (duration_s / evidence.rig.period_s + 1.0).ceil() as usize;
    evidence.metrics.unmoved && (evidence.knows_dead_time() || outlasts_dead_time(count, duration_s))
}

fn wrong_way(evidence: &Evidence) -> Option<Stop> {
    let is_unstable = evidence.metrics.diverging || evidence.metrics.stability_margin.is_some();
    (is_unstable && evidence.moved_away()).then(|| Stop {
        code: StopCode::WrongWay,
        reason: "It runs away from the setpoint. Check the wiring and the gains' sign (negative for a cooler).".into(),
    })
}

fn no_response(evidence: &Evidence) -> Option<Stop> {
    (evidence.is_unanswered() && has_waited(evidence)).then(|| Stop {
        code: StopCode::NoResponse,
        reason: format!(
            "The measurement did not move in {}. Check the wiring. If the output was too small to move the plant, \
             start from a higher P; if the dead time is longer than that, run a longer round.",
            duration(evidence.metrics.duration_s.unwrap_or(0.0))
        ),
    })
}

fn clamped(evidence: &Evidence, pid: PidGains, given: Gains) -> Option<Stop> {
    let max_i = evidence.limits.i.max.unwrap_or(f64::INFINITY);
    let stop = |code, reason| Some(Stop { code, reason });
    let error = short(evidence.error());
    if let Some(bound) = evidence.clamp_error_s() {
        let at_most = || evidence.metrics.final_output.map(f64::abs).filter(|_| pid.i.abs() >= max_i);
        let output = evidence.output_needed().or_else(at_most)?;
        let (needed, is_stuck) = (output / bound, evidence.integrator_is_stuck(pid));
        let reach = evidence.rig.limits.max.abs().max(evidence.rig.limits.min.abs());
        let [output_text, bound, needed_text] = [output, bound, needed].map(short);
        let needs = format!(
            "The firmware clamps its integrator at {bound}, so an output of {output_text} needs I of at least {needed_text}"
        );
        return if is_stuck && output > 1.05 * reach {
            let reason = format!(
                "The setpoint is out of reach: it needs an output of about {output_text}, and the limit is {}.",
                short(reach)
            );
            stop(StopCode::Saturated, reason)
        } else if is_stuck && (needed > 1.05 * max_i || pid.i.abs() >= max_i) {
            let reason = format!(
                "{needs}, and the most allowed is {}. Widen the clamp or choose a nearer setpoint.",
                short(max_i)
            );
            stop(StopCode::IntegratorClamp, reason)
        } else if evidence.overshoots()
            && pid.i.abs() < 1.1 * needed
            && alike(evidence.gains, given)
            && evidence.limits.p.max.is_some_and(|max| pid.p.abs() >= max)
        {
            stop(StopCode::IntegratorClamp, format!("{needs}, which overshoots at any allowed P. Widen the clamp."))
        } else {
            None
        };
    }
    // The firmware's law is not known, so it takes two rounds to tell a clamp from a slow integrator.
    let last = evidence.earlier().next()?;
    let old = last.gains.pid().filter(|old| old.i.abs() < pid.i.abs() && last.integrator_is_stuck(*old))?;
    let (before, now) = last.metrics.final_output.zip(evidence.metrics.final_output)?;
    if !evidence.integrator_is_stuck(pid) || (now - before).abs() > 0.02 * now.abs() {
        return None;
    }
    let reason = format!(
        "An offset of {error} remains and the output stays at {} with I at {} or {}: the device clamps its integrator or its output.",
        short(now),
        short(old.i),
        short(pid.i)
    );
    stop(StopCode::IntegratorClamp, reason)
}

fn at_maximum(evidence: &Evidence, asked: PidGains, given: Gains) -> Option<Stop> {
    let limits = evidence.limits;
    let (name, max) = [("I", asked.i, limits.i), ("P", asked.p, limits.p), ("D", asked.d, limits.d)]
        .into_iter()
        .find_map(|(name, asked, limit)| Some((name, limit.max.filter(|&max| asked.abs() > max)?)))?;
    alike(evidence.gains, given).then(|| Stop {
        code: StopCode::GainLimit,
        reason: format!(
            "{name} is at its maximum of {} and the error is still {}. Raise the maximum if the equipment allows it.",
            short(max),
            short(evidence.error())
        ),
    })
}

fn cycling(evidence: &Evidence, next: Gains) -> Option<Stop> {
    let failures =
        evidence.earlier().filter(|earlier| alike(earlier.gains, next) && !earlier.failed().is_empty()).count();
    (failures >= 2).then(|| Stop {
        code: StopCode::Cycling,
        reason: format!(
            "The advice has come back to {next}, which failed {failures} times. Run longer rounds or ease the rules."
        ),
    })
}
