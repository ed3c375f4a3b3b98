//! Tuning by rounds: step, judge, change the gains, and step again.

use super::decide::{Answer, Proposer, decide, margins_on};
use super::excite::aim;
use super::ledger::{Proposed, Report};
use super::margin::{Record, with_margin};
use super::pulse::{self, Baseline};
use super::{Abort, Afterwards, Brief, Lab, Ledger, trial};
use crate::analysis::Metrics;
use crate::bench::{self, Bench, Outcome};
use crate::control::{Gains, PidGains};
use crate::engine::Command;
use crate::guidance::{Round, TuningStatus, Verdict, WAY_BACK, patience_s};
use crate::plant::PlantSpec;
use crate::text::round_to;

/// Takes a round's report as JSON, and a test of whether to stop waiting.
pub type Advisor<'a> = &'a dyn Fn(&str, &dyn Fn() -> bool) -> Answer;

/// The first P moves the output by at most this share of its range, unless that would lie in a dead zone.
pub const FIRST_SHARE: f64 = 0.2;

/// How long a confirming round holds the setpoint, after a step that took `step_s`.
pub fn hold_s(step_s: f64, period_s: f64) -> f64 {
    (step_s / 3.0).max(30.0 * period_s)
}

/// A low P alone, of the sign that a short push shows, and how long the plant took to answer it.
fn first_gains(lab: &mut Lab, span: f64) -> Result<(Gains, Option<f64>), Abort> {
    [Command::Manual(None), Command::Arm].into_iter().try_for_each(|command| lab.send(command))?;
    lab.begin("Finding the plant's sign", None);
    trial::until_obeyed(lab)?;
    let base = Baseline::measure(lab)?;
    let push = pulse::push(lab, &base, Some(span / 3.0), false)?;
    lab.send(Command::Manual(Some(base.output)))?;
    let from = lab.samples.len();
    lab.wait(3.0 * push.answer_s)?;
    // A dead zone takes as much as first got an answer, unless it was only dead time and the plant then ran on.
    let farthest = lab.samples[from..].iter().map(|sample| (sample.measurement - base.level).abs()).fold(0.0, f64::max);
    let least = if farthest < span.abs() / 4.0 { push.answered_size.abs() } else { 0.0 };
    let size = push.size.abs().min(least.max(FIRST_SHARE * lab.status().limits.output.span()));
    let p = round_to((size / span).copysign(push.size * push.span), 2);
    Ok((Gains::Pid(PidGains::new(p, 0.0, 0.0)), Some(push.answer_s)))
}

fn step(lab: &mut Lab, setpoint: f64, patience_s: Option<f64>) -> Result<Outcome, Abort> {
    lab.catch_up()?;
    let outcome = bench::step_within(lab, setpoint, patience_s);
    outcome.halt.clone().map_or(Ok(outcome), |halt| Err(lab.explain(halt)))
}

/// Gives the reason for being done.
pub fn tune(lab: &mut Lab, ledger: &mut Ledger, brief: &Brief, advisor: Option<Advisor>) -> Result<String, Abort> {
    let (status, level) = (lab.status(), lab.catch_up()?.measurement);
    let no_aim = || bench::Halt::Refused("tuning by rounds needs --setpoint".into());
    let target = lab.status().nearest_setpoint(aim(&status, brief.setpoint).ok_or_else(no_aim)?);
    // A loop that is already there still needs a step to be judged by.
    let span = if (target - level).abs() < 0.05 * target.abs() {
        0.2 * target.abs() * status.driven_side()
    } else {
        target - level
    };
    if span == 0.0 {
        return Err(bench::Halt::Refused(
            "the measurement is already at the setpoint, so there is no step; give another --setpoint".into(),
        )
        .into());
    }
    let back = lab.status().nearest_setpoint(target - WAY_BACK * span);
    ledger.tuned.setpoint = Some(target);
    lab.pin_limits(Some(target))?;
    lab.send(Command::Setpoint(target))?;
    let (mut gains, max_dead_time_s) = match status.gains.filter(Gains::acts) {
        Some(gains) => (gains, None),
        None => first_gains(lab, span)?,
    };
    [Command::Gains(gains, None), Command::Auto].into_iter().try_for_each(|command| lab.send(command))?;

    let (mut setpoint, mut step_s) = (if span == target - level { back } else { target }, 0.0);
    // The newest that was trusted.
    let mut model = None;
    loop {
        ledger.check_budget()?;
        let progress = &ledger.progress;
        let patience_s = patience_s(&progress.history, max_dead_time_s);
        let holds = progress.may_hold(gains);
        let rounds_left = f64::from(if holds { 1 } else { 9u32.saturating_sub(progress.round).max(2) });
        lab.begin(format!("Round {}: {gains}", progress.round), (step_s > 0.0).then_some(rounds_left * step_s));
        let metrics = if holds {
            trial::hold(lab, hold_s(step_s, lab.period_s()))?
        } else {
            setpoint = if setpoint == target { back } else { target };
            let outcome = step(lab, setpoint, patience_s)?;
            let began_s = outcome.samples.first().map_or(f64::INFINITY, |first| first.time_s);
            let start = lab.samples.partition_point(|sample| sample.time_s < began_s);
            let record = Record { samples: &lab.samples, start, output_before: None, loads: &[] };
            let metrics = Metrics { max_dead_time_s, ..outcome.metrics() };
            let (metrics, fitted) = with_margin(metrics, record, gains, &lab.status().rig());
            model = fitted.or(model);
            step_s = metrics.duration_s.unwrap_or(0.0);
            metrics
        };
        let round = Round { round: ledger.progress.round, gains, metrics };
        let verdict = ledger.file(lab, gains, metrics, &brief.rules);
        if let Some(stop) = verdict.stop {
            return Err(Abort::Stop(stop.code.into(), stop.reason));
        }
        if verdict.suggestion.status == TuningStatus::Done {
            let proof = ledger.progress.history.iter().rfind(|round| round.metrics.step_size().is_some());
            (ledger.tuned.gains, ledger.tuned.metrics) = (Some(gains), proof.map(|round| round.metrics));
            if setpoint != target && brief.afterwards != Afterwards::Stop {
                lab.begin("Returning to the setpoint", Some(step_s));
                step(lab, target, patience_s)?;
            }
            let proving = model.filter(|_| ledger.tuned.metrics.is_some_and(|step| step.stability_margin.is_some()));
            ledger.tuned.margins = proving.map(|model| margins_on(&model, &ledger.rig, gains));
            return Ok(format!("{} rounds in a row were good", verdict.convergence.stable_rounds));
        }
        let next = propose(lab, ledger, (&round, &verdict), model.as_ref(), advisor);
        lab.catch_up()?;
        // Some firmware empties its integrator on every SET, so gains that stay are not sent again.
        if next != gains {
            lab.send(Command::Gains(next, Some(Box::new(metrics))))?;
            trial::until_obeyed(lab)?;
            gains = lab.status().gains.unwrap_or(next);
        }
        if gains.adds_i_to(round.gains) {
            lab.begin("Letting I make up the offset", None);
            setpoint = back;
            step(lab, back, patience_s)?;
        }
    }
}

fn propose(
    lab: &mut Lab,
    ledger: &mut Ledger,
    (round, verdict): (&Round, &Verdict),
    model: Option<&PlantSpec>,
    advisor: Option<Advisor>,
) -> Gains {
    // Good gains are being confirmed, and a rollback is not open to advice.
    let convergence = &verdict.convergence;
    let advisor = advisor.filter(|_| !convergence.good_enough && !convergence.rollback_recommended);
    let report = || Report {
        round: round.clone(),
        verdict: verdict.clone(),
        history: ledger.progress.history.clone(),
        setpoint: ledger.tuned.setpoint,
    };
    let answer =
        advisor.map(|advisor| advisor(&serde_json::to_string(&report()).unwrap_or_default(), &|| lab.is_over()));
    let model = model.filter(|_| matches!(answer, Some(Answer::Printed(_)))).cloned();
    let decision = decide(round, verdict, &ledger.rig, answer.as_ref(), model.as_ref());
    let refusal = decision.notes.first().filter(|_| answer.is_some() && decision.by == Proposer::BuiltIn);
    ledger.tuned.warnings.extend(refusal.filter(|&why| !ledger.tuned.warnings.contains(why)).cloned());

    let proposed = Proposed { after_round: round.round, answer, model, decision };
    proposed.notes(verdict).into_iter().for_each(|note| lab.note(note));
    proposed.decision.next
}
