//! Tuning by rounds: step, judge, change the gains, and step again.

use super::decide::{AdvisorReply, Proposer, decide, margins_on};
use super::excite::aim;
use super::history::{AdvisorInput, DecisionRecord};
use super::margin::{Record, with_margin};
use super::pulse::{self, Baseline};
use super::{Abort, Afterwards, Experiment, TuneRequest, TuningHistory, trial};
use crate::analysis::Metrics;
use crate::control::{Gains, PidGains};
use crate::design::staged::{Round, TuningStatus, Verdict, WAY_BACK, patience_s};
use crate::engine::Command;
use crate::experiment::{Bench, Outcome};
use crate::model::Plant;
use crate::text::round_to;

/// Takes a round's report as JSON, and a test of whether to stop waiting.
pub type Advisor<'a> = &'a dyn Fn(&str, &dyn Fn() -> bool) -> AdvisorReply;

/// The first P moves the output by at most this share of its range, unless that would lie in a dead zone.
pub const FIRST_SHARE: f64 = 0.2;

/// How long a confirming round holds the setpoint, after a step that took `step_s`.
pub fn hold_s(step_s: f64, period_s: f64) -> f64 {
    (step_s / 3.0).max(30.0 * period_s)
}

/// A low P alone, of the sign that a short push shows, and how long the plant took to answer it.
fn first_gains(experiment: &mut Experiment, span: f64) -> Result<(Gains, Option<f64>), Abort> {
    [Command::Manual(None), Command::Arm].into_iter().try_for_each(|command| experiment.send(command))?;
    experiment.begin("Finding the plant's sign", None);
    trial::until_obeyed(experiment)?;
    let base = Baseline::measure(experiment)?;
    let push = pulse::push(experiment, &base, Some(span / 3.0), false)?;
    experiment.send(Command::Manual(Some(base.output)))?;
    let from = experiment.samples.len();
    experiment.wait(3.0 * push.answer_s)?;
    // A dead zone takes as much as first got an answer, unless it was only dead time and the plant then ran on.
    let farthest =
        experiment.samples[from..].iter().map(|sample| (sample.measurement - base.level).abs()).fold(0.0, f64::max);
    let least = if farthest < span.abs() / 4.0 { push.answered_size.abs() } else { 0.0 };
    let size = push.size.abs().min(least.max(FIRST_SHARE * experiment.status().limits.output.span()));
    let p = round_to((size / span).copysign(push.size * push.span), 2);
    Ok((Gains::Pid(PidGains::new(p, 0.0, 0.0)), Some(push.answer_s)))
}

fn step(experiment: &mut Experiment, setpoint: f64, patience_s: Option<f64>) -> Result<Outcome, Abort> {
    experiment.catch_up()?;
    let outcome = crate::experiment::step_within(experiment, setpoint, patience_s);
    outcome.halt.clone().map_or(Ok(outcome), |halt| Err(experiment.explain(halt)))
}

/// Gives the reason for being done.
pub fn tune(
    experiment: &mut Experiment,
    history: &mut TuningHistory,
    request: &TuneRequest,
    advisor: Option<Advisor>,
) -> Result<String, Abort> {
    let (status, level) = (experiment.status(), experiment.catch_up()?.measurement);
    let no_aim = || crate::experiment::Halt::Refused("tuning by rounds needs --setpoint".into());
    let target = experiment.status().nearest_setpoint(aim(&status, request.setpoint).ok_or_else(no_aim)?);
    // A loop that is already there still needs a step to be judged by.
    let span = if (target - level).abs() < 0.05 * target.abs() {
        0.2 * target.abs() * status.driven_side()
    } else {
        target - level
    };
    if span == 0.0 {
        return Err(crate::experiment::Halt::Refused(
            "the measurement is already at the setpoint, so there is no step; give another --setpoint".into(),
        )
        .into());
    }
    let back = experiment.status().nearest_setpoint(target - WAY_BACK * span);
    history.tuned.setpoint = Some(target);
    experiment.pin_limits(Some(target))?;
    experiment.send(Command::Setpoint(target))?;
    let (mut gains, max_dead_time_s) = match status.gains.filter(Gains::acts) {
        Some(gains) => (gains, None),
        None => first_gains(experiment, span)?,
    };
    [Command::Gains(gains, None), Command::Auto].into_iter().try_for_each(|command| experiment.send(command))?;

    let (mut setpoint, mut step_s) = (if span == target - level { back } else { target }, 0.0);
    // The newest that was trusted.
    let mut model = None;
    loop {
        history.check_budget()?;
        let progress = &history.progress;
        let patience_s = patience_s(&progress.history, max_dead_time_s);
        let holds = progress.may_hold(gains);
        let rounds_left = f64::from(if holds { 1 } else { 9u32.saturating_sub(progress.round).max(2) });
        experiment.begin(format!("Round {}: {gains}", progress.round), (step_s > 0.0).then_some(rounds_left * step_s));
        let metrics = if holds {
            trial::hold(experiment, hold_s(step_s, experiment.period_s()))?
        } else {
            setpoint = if setpoint == target { back } else { target };
            let outcome = step(experiment, setpoint, patience_s)?;
            let began_s = outcome.samples.first().map_or(f64::INFINITY, |first| first.time_s);
            let start = experiment.samples.partition_point(|sample| sample.time_s < began_s);
            let record = Record { samples: &experiment.samples, start, output_before: None, loads: &[] };
            let metrics = Metrics { max_dead_time_s, ..outcome.metrics() };
            let (metrics, fitted) = with_margin(metrics, record, gains, &experiment.status().rig());
            model = fitted.or(model);
            step_s = metrics.duration_s.unwrap_or(0.0);
            metrics
        };
        let round = Round { round: history.progress.round, gains, metrics };
        let verdict = history.file(experiment, gains, metrics, &request.rules);
        if let Some(stop) = verdict.stop {
            return Err(Abort::Stop(stop.code.into(), stop.reason));
        }
        if verdict.suggestion.status == TuningStatus::Done {
            let proof = history.progress.history.iter().rfind(|round| round.metrics.step_size().is_some());
            (history.tuned.gains, history.tuned.metrics) = (Some(gains), proof.map(|round| round.metrics));
            if setpoint != target && request.afterwards != Afterwards::Stop {
                experiment.begin("Returning to the setpoint", Some(step_s));
                step(experiment, target, patience_s)?;
            }
            let proving = model.filter(|_| history.tuned.metrics.is_some_and(|step| step.stability_margin.is_some()));
            history.tuned.margins = proving.map(|model| margins_on(&model, &history.rig, gains));
            return Ok(format!("{} rounds in a row were good", verdict.convergence.stable_rounds));
        }
        let next = propose(experiment, history, (&round, &verdict), model.as_ref(), advisor);
        experiment.catch_up()?;
        // Some firmware empties its integrator on every SET, so gains that stay are not sent again.
        if next != gains {
            experiment.send(Command::Gains(next, Some(Box::new(metrics))))?;
            trial::until_obeyed(experiment)?;
            gains = experiment.status().gains.unwrap_or(next);
        }
        if gains.adds_i_to(round.gains) {
            experiment.begin("Letting I make up the offset", None);
            setpoint = back;
            step(experiment, back, patience_s)?;
        }
    }
}

fn propose(
    experiment: &mut Experiment,
    history: &mut TuningHistory,
    (round, verdict): (&Round, &Verdict),
    model: Option<&Plant>,
    advisor: Option<Advisor>,
) -> Gains {
    // Good gains are being confirmed, and a rollback is not open to advice.
    let convergence = &verdict.convergence;
    let advisor = advisor.filter(|_| !convergence.good_enough && !convergence.rollback_recommended);
    let report = || AdvisorInput {
        round: round.clone(),
        verdict: verdict.clone(),
        history: history.progress.history.clone(),
        setpoint: history.tuned.setpoint,
    };
    let answer =
        advisor.map(|advisor| advisor(&serde_json::to_string(&report()).unwrap_or_default(), &|| experiment.is_over()));
    let model = model.filter(|_| matches!(answer, Some(AdvisorReply::Printed(_)))).cloned();
    let decision = decide(round, verdict, &history.rig, answer.as_ref(), model.as_ref());
    let refusal = decision.notes.first().filter(|_| answer.is_some() && decision.by == Proposer::BuiltIn);
    history.tuned.warnings.extend(refusal.filter(|&why| !history.tuned.warnings.contains(why)).cloned());

    let proposed = DecisionRecord { after_round: round.round, answer, model, decision };
    proposed.notes(verdict).into_iter().for_each(|note| experiment.note(note));
    proposed.decision.next
}
