//! One round in, one verdict out.

use super::advice::{self, Advice};
use super::evidence::Evidence;
use super::progress::alike;
use super::{
    Action, Convergence, Designed, Progress, Round, Rules, Stage, Suggestion, TuningStatus, Verdict, adrc, guardrails,
    inconclusive, pid, proportional, stability, stop,
};
use crate::analysis::{Metrics, StepStatus};
use crate::control::Gains;
use crate::design::rig::Rig;
use crate::text::short;

/// After this round a good result is confirmed, however slow, so that the tuning ends.
const LAST_ROUND_TO_HASTEN: u32 = 8;

/// Judges the round that ran under `gains`, whose model has `designed` the next ones if it has a model. The same
/// arguments always give the same verdict.
pub fn judge(
    gains: Gains,
    metrics: &Metrics,
    designed: Option<Designed>,
    progress: &Progress,
    rig: &Rig,
    rules: &Rules,
) -> Verdict {
    let evidence = Evidence::new(gains, metrics, progress, rig, rules);
    let is_repeat = progress.history.last().is_none_or(|last| alike(last.gains, gains));
    let streak = if is_repeat { progress.stable_rounds } else { 0 };
    let mut failed_rules = evidence.failed();
    let lacks_step = evidence.is_hold() && streak == 0 && failed_rules.is_empty();
    if lacks_step {
        failed_rules.push("a hold counts only after a good step with the same gains".into());
    }
    let good_enough = failed_rules.is_empty();
    let stable_rounds = if good_enough { streak.saturating_add(1) } else { 0 };
    let is_done = stable_rounds >= rules.required_stable_rounds;

    let best = progress.best.as_ref().filter(|best| best.gains.pid().is_some() == gains.pid().is_some());
    let best_updated = outranks(&evidence, good_enough, best);
    let rollback = best.filter(|best| !good_enough && !best_updated && has_regressed(&evidence, best));
    // A good best is returned to. From any other, the advice already steps back part of the way.
    let has_failed = |best: &Round| evidence.earlier().any(|e| alike(e.gains, best.gains) && !e.failed().is_empty());
    let refuge = rollback.filter(|best| rules.failed(&best.metrics).is_empty() && !has_failed(best));

    let advice = match refuge {
        Some(best) => go_back(&evidence, best),
        None if good_enough => {
            let may_hasten = streak == 0 && !is_done && progress.round <= LAST_ROUND_TO_HASTEN;
            let hastened = designed.filter(|_| may_hasten).and_then(|designed| designed.hastening(&evidence));
            hastened.unwrap_or_else(|| confirm(&evidence, stable_rounds))
        }
        None => stability::restrain(&evidence, improve(&evidence, designed, lacks_step)),
    };
    let (given, mut guardrail_notes) = match (gains, advice.gains) {
        _ if refuge.is_some() || advice.gains == gains => (advice.gains, Vec::new()),
        (Gains::Pid(now), Gains::Pid(asked)) => {
            let measured = Metrics { response_time_s: evidence.response_time_s(), ..*metrics };
            let clipped = guardrails::clip(now, asked, &evidence.limits, Some(&measured));
            (Gains::Pid(clipped.pid), clipped.notes)
        }
        (Gains::Adrc(now), Gains::Adrc(asked)) => {
            let (adrc, notes) = guardrails::clip_adrc(now, asked);
            (Gains::Adrc(adrc), notes)
        }
        _ => (advice.gains, Vec::new()),
    };
    if evidence.size > 0.0 {
        guardrail_notes
            .extend(rules.checks(&evidence.metrics, evidence.size).iter().filter_map(|check| check.raised()));
    }
    let stop = if good_enough || lacks_step { None } else { stop::check(&evidence, advice.gains, given) };
    let mut suggestion = to_suggestion(&advice, gains, given, is_done);
    if let Some(stop) = &stop {
        let first = stop.reason.split_inclusive(". ").next().unwrap_or_default().trim_end().to_string();
        let thought_process = format!("Stage {}. {}", advice.stage, stop.reason);
        // A script that goes on regardless is not left on gains that diverge.
        let kept = if metrics.diverging { given } else { gains };
        suggestion = Suggestion { analysis_summary: first, thought_process, ..suggestion }.with_gains(kept);
    }
    let convergence = Convergence {
        good_enough,
        stable_rounds,
        required_stable_rounds: rules.required_stable_rounds,
        failed_rules,
        best_updated,
        rollback_recommended: rollback.is_some(),
        rollback_target_pid: rollback.and_then(|best| best.gains.pid()),
        rollback_target_adrc: rollback.and_then(|best| best.gains.adrc()),
        tuning_stage: advice.stage,
        stage_guidance: advice.stage.guidance_for(gains).into(),
    };
    Verdict { convergence, guardrail_limits: evidence.limits, suggestion, guardrail_notes, stop }
}

/// The advice after a round that was not good.
fn improve(evidence: &Evidence, designed: Option<Designed>, lacks_step: bool) -> Advice {
    let by_model = || designed?.advice(evidence);
    let is_fault_of_margin = !evidence.is_hold() && evidence.failed().len() == 1 && evidence.lacks_margin();
    if is_fault_of_margin || evidence.metrics.diverging && evidence.metrics.period_s.is_none() {
        return by_model().unwrap_or_else(|| stability::back_off(evidence));
    }
    inconclusive::repeat(evidence, lacks_step).or_else(by_model).unwrap_or_else(|| match evidence.gains {
        Gains::Pid(pid) if pid.i == 0.0 => proportional::advise(evidence, pid),
        Gains::Pid(pid) => pid::advise(evidence, pid),
        Gains::Adrc(adrc) => adrc::advise(evidence, adrc),
    })
}

/// Only a stable step that is not known to be fragile can be the best: good ones first, then the least IAE per unit of step.
fn outranks(evidence: &Evidence, is_good: bool, best: Option<&Round>) -> bool {
    let beats = |best: &Round| {
        // A script may pass back too few of the best's figures for that.
        let has_iae = best.metrics.iae_per_step_s().is_some();
        let cost = |m: &Metrics| if has_iae { m.iae_per_step_s() } else { m.avg_error }.unwrap_or(f64::INFINITY);
        (!is_good, cost(&evidence.metrics)) < (!evidence.rules.failed(&best.metrics).is_empty(), cost(&best.metrics))
    };
    evidence.metrics.status == StepStatus::Stable
        && !evidence.is_hold()
        && !evidence.rules.is_fragile(&evidence.metrics)
        && best.is_none_or(beats)
}

fn has_regressed(evidence: &Evidence, best: &Round) -> bool {
    let (now, then, rules) = (&evidence.metrics, &best.metrics, evidence.rules);
    // The offset under P alone depends on the setpoint, and on a step down it reads as overshoot.
    let setpoint = |m: &Metrics| Some(m.final_level? + m.final_error?);
    let is_elsewhere = setpoint(now).zip(setpoint(then)).is_some_and(|(a, b)| (a - b).abs() > 0.05 * evidence.size);
    let is_p_alone = evidence.gains.pid().is_some_and(|pid| pid.i == 0.0);
    if alike(evidence.gains, best.gains)
        || now.gaps > 0
        || is_p_alone && is_elsewhere && !evidence.rings() && evidence.has_offset()
    {
        return false;
    }
    let worse = |figure: fn(&Metrics) -> Option<f64>, ratio: f64, margin: f64| {
        figure(now).zip(figure(then)).is_some_and(|(now, then)| now > ratio * then && now > then + margin)
    };
    now.status != StepStatus::Stable
        || evidence.lacks_margin()
        || worse(|m| m.avg_error, rules.rollback_avg_error_ratio, rules.rollback_avg_error_margin)
        || worse(
            |m| m.steady_state_error,
            rules.rollback_steady_state_error_ratio,
            rules.rollback_steady_state_error_margin,
        )
        || worse(|m| m.overshoot, 1.0, rules.rollback_overshoot_margin)
}

fn go_back(evidence: &Evidence, best: &Round) -> Advice {
    let (action, seen) = match (evidence.oscillates(), evidence.overshoots()) {
        (true, _) => (Action::DampOscillation, evidence.swing_seen()),
        (_, true) => (Action::ReduceOvershoot, evidence.swing_seen()),
        _ if evidence.lacks_margin() => (Action::DampOscillation, stability::back_off(evidence).seen),
        _ => (Action::ReduceSteadyError, evidence.offset_seen()),
    };
    let seen = format!("{seen}, and round {} was good", best.round);
    Advice {
        gains: best.gains,
        stage: Stage::Converged,
        action,
        seen,
        why: "Roll back to the best gains so far.".into(),
    }
}

fn confirm(evidence: &Evidence, stable_rounds: u32) -> Advice {
    let required = evidence.rules.required_stable_rounds;
    let error = short(evidence.metrics.avg_error.unwrap_or(f64::NAN));
    let overshoot =
        evidence.metrics.overshoot.map_or(String::new(), |percent| format!("overshoot {} %, ", short(percent)));
    let (lead, why) = match stable_rounds >= required {
        true => (format!("Done after {stable_rounds} good rounds in a row"), "Every rule holds."),
        false => (
            format!("Good round {stable_rounds} of {required}"),
            "Every rule holds. Repeat the step, or hold the setpoint, to confirm it.",
        ),
    };
    let seen = format!("{lead} ({overshoot}mean error {error})");
    Advice { gains: evidence.gains, stage: Stage::Converged, action: Action::FineTune, seen, why: why.into() }
}

fn to_suggestion(advice: &Advice, now: Gains, given: Gains, is_done: bool) -> Suggestion {
    let Advice { stage, seen, why, .. } = advice;
    let change = advice::change(now, given).unwrap_or_else(|| "keep the gains".into());
    let suggestion = Suggestion {
        p: 0.0,
        i: 0.0,
        d: 0.0,
        tf: None,
        b: None,
        adrc: None,
        tuning_action: advice.action,
        status: if is_done { TuningStatus::Done } else { TuningStatus::Tuning },
        analysis_summary: format!("{seen}: {change}."),
        thought_process: format!("Stage {stage}. {seen}. {why} Next: {given}."),
    };
    suggestion.with_gains(given)
}
