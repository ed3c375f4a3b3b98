//! `loopbench analyze`

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::answer::Answer;
use super::log_args::LogArgs;
use crate::analysis::diagnosis::{self, Findings, Step};
use crate::control::Gains;
use crate::engine::{Event, EventKind};
use crate::files::logs::{self, Log};
use crate::text::{duration, number, printable, significant};

const STEPS_SHOWN: usize = 8;

/// Say what a log holds: its steps, what ails the loop, and the control law that really ran
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench analyze run.csv
  loopbench analyze capture.txt --period 0.1 --measurement-col temp --output-col pwm")]
pub struct Args {
    /// A recording, a CSV file or a serial monitor's capture
    pub file: PathBuf,
    #[command(flatten)]
    pub log: LogArgs,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Printed<'a> {
    rows: usize,
    duration_s: f64,
    columns: &'a logs::Columns,
    units: &'a crate::signal::Units,
    warnings: &'a [String],
    /// Of the last setpoint step.
    metrics: Option<crate::analysis::Metrics>,
    #[serde(flatten)]
    findings: &'a Findings,
}

/// A log, and what it shows.
pub fn read(path: &Path, args: &LogArgs) -> Result<(Log, Findings)> {
    let (mut log, trace) = super::recording::open(path, args)?;
    log.warnings.extend(trace.warning.clone());
    let confirmed: Vec<(f64, Gains)> = Event::timed(&trace.notes, EventKind::Confirmation);
    let findings = match confirmed[..] {
        [] => diagnosis::examine(&log.samples, &log.breaks, &log.printed_gains),
        _ => diagnosis::examine_run(&log.samples, &log.breaks, &confirmed),
    };
    Ok((log, findings))
}

pub fn run(args: Args) -> Result<Answer> {
    let (log, findings) = read(&args.file, &args.log)?;
    let duration_s = log.samples.last().map_or(0.0, |sample| sample.time_s);
    let json = json!(Printed {
        rows: log.rows,
        duration_s,
        columns: &log.columns,
        units: &log.units,
        warnings: &log.warnings,
        metrics: findings.metrics(),
        findings: &findings,
    });
    Ok(Answer::new(json, lines(&log, duration_s, &findings)))
}

fn lines(log: &Log, duration_s: f64, findings: &Findings) -> Vec<String> {
    let name = |column: &Option<String>| column.as_ref().map_or("none".into(), |name| format!("`{}`", printable(name)));
    let columns = &log.columns;
    let (time, setpoint, output) = (name(&columns.time), name(&columns.setpoint), name(&columns.output));
    let mut lines = vec![
        format!("{} rows in {}.", log.rows, duration(duration_s)),
        format!(
            "Time {time}, setpoint {setpoint}, measurement `{}`, output {output}.",
            printable(&columns.measurement)
        ),
    ];
    lines.extend(log.warnings.iter().map(|warning| format!("Warning: {warning}")));
    let mut section = |title: String, body: Vec<String>| {
        lines.extend([String::new(), title]);
        lines.extend(body.iter().map(|line| format!("  {line}")));
    };
    let count = findings.steps.len();
    let title = match count {
        0 => "No steps.".into(),
        1..=STEPS_SHOWN => "Steps".into(),
        _ => format!("The last {STEPS_SHOWN} of {count} steps (--json has all)"),
    };
    section(title, findings.steps[count.saturating_sub(STEPS_SHOWN)..].iter().map(|s| step_line(s, log)).collect());
    for diagnosis in &findings.diagnoses {
        section(diagnosis.heading(), vec![diagnosis.evidence.clone(), diagnosis.remedy.clone()]);
    }
    if findings.diagnoses.is_empty() {
        section(diagnosis::NO_SYMPTOM.into(), Vec::new());
    }
    match &findings.controller {
        Some(law) => section("The law that ran".into(), law.sentences()),
        None => section(diagnosis::NO_LAW.into(), Vec::new()),
    }
    section("Next: `loopbench identify` on this file for a model, or `loopbench replay` to see it.".into(), Vec::new());
    lines
}

fn step_line(step: &Step, log: &Log) -> String {
    let (at, from, to) = (duration(step.time_s), number(step.from), number(step.to));
    let Some(metrics) = step.metrics else {
        return format!("{at:>8}  output {from} → {to} {}", log.units.output).trim_end().into();
    };
    let figure = |value: Option<f64>| significant(value.unwrap_or(f64::NAN), 3);
    format!(
        "{at:>8}  {:16} {:13}  overshoot {} %, settling {}, final error {}",
        format!("{from} → {to} {}", log.units.measurement),
        metrics.label(),
        figure(metrics.overshoot),
        duration(metrics.settling_time_s.unwrap_or(f64::NAN)),
        figure(metrics.steady_state_error),
    )
}
