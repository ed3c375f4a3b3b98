//! What `sim` and `hw` share: a round's flags, and its report.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answer::{Answer, Exit};
use super::args::{LoopArgs, positive};
use super::connect::Ended;
use super::state::{self, StateArgs};
use crate::analysis::{Metrics, StepStatus};
use crate::control::Gains;
use crate::design::staged::{self, Convergence, GuardrailLimits, Progress, Rules, Stop, Suggestion};
use crate::experiment::{Halt, Outcome, Record, with_margin};
use crate::signal::{Units, finite};
use crate::text::{duration, number, significant};

#[derive(Clone, Debug, clap::Args)]
pub struct RoundArgs {
    /// Seconds from the step [default: until it settles or clearly will not]
    #[arg(long, value_name = "S", value_parser = positive, help_heading = "Round")]
    pub duration: Option<f64>,
    /// Record to this new file
    #[arg(long, value_name = "FILE.csv", help_heading = "Round")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub setup: LoopArgs,
    #[command(flatten)]
    pub state: StateArgs,
}

#[derive(Serialize, JsonSchema)]
pub struct Printed {
    round: u32,
    /// The controller that ran, unless the device does not tell.
    #[serde(flatten)]
    gains: Option<Gains>,
    setpoint: Option<f64>,
    metrics: Metrics,
    /// This and the next two are null if the controller is unknown.
    convergence: Option<Convergence>,
    guardrail_limits: Option<GuardrailLimits>,
    suggestion: Option<Suggestion>,
    guardrail_notes: Vec<String>,
    /// Set when more rounds cannot help.
    stop: Option<Stop>,
    observations: Vec<String>,
    /// Why the round was cut short, if it was.
    trip: Option<String>,
    /// The observer's last total disturbance.
    fhat: Option<f64>,
    /// The last load, in output units. It needs a model.
    load_estimate: Option<f64>,
    bad_lines: u64,
    /// Whether the device confirmed that its output is off. Null in simulation.
    stop_confirmed: Option<bool>,
}

/// A round's figures for people.
pub fn metric_lines(metrics: &Metrics, units: &Units) -> Vec<String> {
    let error = |value: Option<f64>| {
        format!("{} {}", significant(value.unwrap_or(f64::NAN), 3), units.measurement).trim_end().to_owned()
    };
    let percent =
        |value: f64| if value < 1000.0 { format!("{value:.1} %") } else { format!("{} %", significant(value, 3)) };
    let time = |value: Option<f64>| value.map_or("not reached".into(), duration);
    vec![
        format!("  status        {}", metrics.label()),
        format!("  overshoot     {}", metrics.overshoot.map_or("no step".into(), percent)),
        format!("  rise          {}", time(metrics.rise_time_s)),
        format!("  settling      {}", time(metrics.settling_time_s)),
        format!("  error         {} mean, {} at the end", error(metrics.avg_error), error(metrics.steady_state_error)),
    ]
}

/// The flags that reproduce a controller.
pub fn flags(gains: Gains) -> String {
    match gains {
        Gains::Pid(pid) => {
            let usual = crate::control::PidGains::new(pid.p, pid.i, pid.d);
            let tf = if (pid.tf - usual.tf).abs() <= 1e-3 * usual.tf {
                String::new()
            } else {
                format!(" --tf {}", number(pid.tf))
            };
            let b = if pid.b == 1.0 { String::new() } else { format!(" --b {}", number(pid.b)) };
            format!("--p {} --i {} --d {}{tf}{b}", number(pid.p), number(pid.i), number(pid.d))
        }
        Gains::Adrc(adrc) => {
            let [b0, wc, wo, delay] = [adrc.b0, adrc.wc, adrc.wo, adrc.observer_delay_s].map(number);
            format!("--adrc {} --b0 {b0} --wc {wc} --wo {wo} --observer-delay {delay}", u8::from(adrc.order))
        }
    }
}

pub fn report(
    Ended { result: outcome, status, recording_error }: Ended<Outcome>,
    progress: &Progress,
    rules: &Rules,
) -> Result<Answer> {
    if let Some(halt @ Halt::Refused(_)) = outcome.halt {
        return Err(halt.into());
    }
    let (mut metrics, rig) = (outcome.metrics(), status.rig());
    if outcome.halt.is_some() {
        // A round that was cut short is missing data.
        metrics.gaps += 1;
        metrics.status = if metrics.status == StepStatus::Stable { StepStatus::SlowResponse } else { metrics.status };
    }
    if let Some(gains) = status.gains {
        let record =
            Record { samples: &outcome.samples, start: 0, output_before: outcome.output_before, loads: &outcome.loads };
        metrics = with_margin(metrics, record, gains, &rig).0;
    }
    let progress = &state::with_steps(progress, &metrics);
    let verdict = status.gains.map(|gains| staged::judge(gains, &metrics, progress, &rig, rules));
    let observations = staged::observations(&outcome.samples, &metrics, &rig);
    let mut guardrail_notes = state::oversteps(status.gains, progress, &rig, rules);
    guardrail_notes.extend(verdict.iter().flat_map(|verdict| verdict.guardrail_notes.clone()));
    let json = json!(Printed {
        round: progress.round,
        gains: status.gains,
        setpoint: status.setpoint,
        metrics,
        convergence: verdict.as_ref().map(|verdict| verdict.convergence.clone()),
        guardrail_limits: verdict.as_ref().map(|verdict| verdict.guardrail_limits),
        suggestion: verdict.as_ref().map(|verdict| verdict.suggestion.clone()),
        guardrail_notes,
        stop: verdict.as_ref().and_then(|verdict| verdict.stop.clone()),
        observations: observations.clone(),
        trip: outcome.halt.as_ref().map(Halt::to_string),
        fhat: outcome.last.and_then(|last| finite(last.fhat)),
        load_estimate: outcome.last.and_then(|last| finite(last.load)),
        bad_lines: status.counts.bad_lines,
        stop_confirmed: status.stop_confirmed(),
    });

    let units = &status.capabilities.units;
    let gains = status.gains.map_or("The device's gains".into(), |gains| gains.to_string());
    let [from, to] = [outcome.from, status.setpoint.unwrap_or(f64::NAN)].map(number);
    let span = duration(metrics.duration_s.unwrap_or(0.0));
    let mut lines =
        vec![format!("{gains}, from {from} to {}, for {span}:", format!("{to} {}", units.measurement).trim_end())];
    lines.extend(metric_lines(&metrics, units));
    let ms = |margin: f64| if margin > 0.0 { format!("Ms {:.2}", 1.0 / margin) } else { "unstable".into() };
    lines.extend(
        metrics.stability_margin.map(|margin| format!("  margin        {}, on a model of this step", ms(margin))),
    );
    lines.extend(observations.iter().map(|note| format!("Note: {note}")));
    if let Some(verdict) = verdict.filter(|_| outcome.halt.is_none()) {
        lines.push(verdict.suggestion.analysis_summary.clone());
        lines.push(match verdict.stop {
            Some(stop) => format!("More rounds cannot help: {}", stop.reason),
            None if verdict.convergence.good_enough && Some(verdict.suggestion.gains()) == status.gains => {
                format!("Keep: {}", flags(verdict.suggestion.gains()))
            }
            None => format!("Next: {}", flags(verdict.suggestion.gains())),
        });
    }
    let answer = Answer::new(json, lines);
    Ok(match (outcome.halt, recording_error) {
        (Some(halt), _) => answer.failing(Exit::Stopped, halt),
        (_, Some(error)) => answer.failing(Exit::Error, error),
        _ => answer,
    })
}
