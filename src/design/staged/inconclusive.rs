//! Rounds that say nothing about their gains.

use super::advice::Advice;
use super::evidence::{Evidence, SIGNIFICANT_MOVE};
use super::{Action, stage_of, stop};
use crate::analysis::{Metrics, StepStatus};

/// A ramp from the very start has made 63 % of its move by 63 % of the time. Any later, and the dead time or the
/// lags have filled much of the round, and the loop has not yet answered its own move.
const LATE_RESPONSE: f64 = 0.65;
/// A loop that has covered this share of the step is not slow. Its margin shows only once it has had time to settle.
const UNDER_WAY: f64 = 1.0 / 3.0;

/// The same gains again, if the round says nothing about them.
pub fn repeat(evidence: &Evidence, lacks_step: bool) -> Option<Advice> {
    let metrics = &evidence.metrics;
    let (seen, why) = if metrics.avg_error.is_none() || metrics.gaps > 0 && metrics.status == StepStatus::SlowResponse {
        ("The round has missing data", "Check the link and run it again.")
    } else if lacks_step {
        ("It holds the setpoint, but no step was made", "Step the setpoint to test the gains.")
    } else if was_emptied(evidence) {
        (
            "The firmware emptied its integrator on the new gains, which spoils a step down",
            "Step again with the same gains.",
        )
    } else if inherited_offset(evidence) {
        ("The overshoot comes from the offset that the last round left", "Step again with the same gains.")
    } else if stop::pinned_at(evidence).is_some() && !evidence.overshoots() {
        ("The output was still at its limit when the round ended", "No gain can make it faster; run a longer round.")
    } else if evidence.is_unanswered() {
        ("The measurement did not move", "That says nothing of the gains. It may be dead time; run a longer round.")
    } else if evidence.moved_away() {
        ("It moved away from the setpoint", "Check the gains' sign; if it is right, start again from rest.")
    } else if was_cut_short(evidence) {
        ("The round ended before the plant answered", "It may have been dead time; run a longer round.")
    } else {
        return None;
    };
    Some(Advice {
        gains: evidence.gains,
        stage: stage_of(evidence.gains),
        action: Action::FineTune,
        seen: seen.into(),
        why: why.into(),
    })
}

/// Whether the round ended before the plant had answered the output, or the loop the plant.
fn was_cut_short(evidence: &Evidence) -> bool {
    let Metrics { status, moved, peak_output, response_time_s, duration_s, .. } = evidence.metrics;
    let is_still = moved.is_some_and(|moved| moved.abs() < SIGNIFICANT_MOVE * evidence.size) && !evidence.is_hold();
    let is_driven = peak_output.is_some_and(|peak| peak > 0.25 * evidence.rig.limits.span());
    let is_late = response_time_s.zip(duration_s).is_some_and(|(time_s, all_s)| time_s > LATE_RESPONSE * all_s);
    match status {
        _ if evidence.knows_dead_time() || !evidence.gains.acts() => false,
        StepStatus::SlowResponse if moved.map(f64::abs) > Some(UNDER_WAY * evidence.size) => {
            evidence.metrics.is_brief()
        }
        StepStatus::SlowResponse => is_still && (is_driven || response_time_s.is_none()) || is_late,
        StepStatus::Stable => evidence.metrics.is_brief(),
        StepStatus::Overshooting | StepStatus::Oscillating => false,
    }
}

/// Whether a step went past its setpoint only while I made up an offset that lay on that side.
fn inherited_offset(evidence: &Evidence) -> bool {
    let left = evidence.continues().and_then(|last| last.metrics.final_error);
    let lay_beyond = left.zip(evidence.metrics.step).is_some_and(|(error, step)| error / step < -0.05);
    lay_beyond && evidence.overshoots() && !evidence.rings() && !evidence.has_offset()
}

/// Whether the overshoot may be only the dip that follows new gains on firmware that clears its integrator.
fn was_emptied(evidence: &Evidence) -> bool {
    let Some(pid) = evidence.gains.pid().filter(|pid| pid.i != 0.0 && evidence.rig.law.clears_on_set) else {
        return false;
    };
    let is_new = evidence.history.last().is_some_and(|last| last.gains != evidence.gains);
    let is_down = evidence.metrics.step.is_some_and(|step| step * pid.direction() < 0.0);
    is_new && is_down && evidence.overshoots() && !evidence.oscillates() && !evidence.integrator_is_stuck(pid)
}
