//! `loopbench analyze`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::answer::{Answer, while_fitting};
use super::log_args::{BandArgs, LogArgs};
use crate::analysis::diagnosis::{Findings, LoggedStep};
use crate::analysis::loads::LoadResponse;
use crate::files;
use crate::present::wording;
use crate::run::{ColumnNames, Run};
use crate::text::{Row, number, printable};

const SHOWN: usize = 8;

/// Say what a log holds: its steps and loads, what ails the loop, and the control law that really ran
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench analyze run.csv
  loopbench analyze capture.txt --period 0.1 --measurement-col temp --output-col pwm")]
pub struct Args {
    /// A recording, a table (CSV, .xlsx or .mat) or a serial monitor's capture
    pub file: PathBuf,
    #[command(flatten)]
    pub log: LogArgs,
    #[command(flatten)]
    pub hold: BandArgs,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Printed<'a> {
    rows: usize,
    duration_s: f64,
    /// The seconds from the log's first row to the first that was used. All other times count from that one.
    start_s: f64,
    /// The first and last rows' own dates or times of day, if the log has them.
    dates: Option<[String; 2]>,
    columns: &'a ColumnNames,
    units: &'a crate::signal::Units,
    warnings: &'a [String],
    /// Of the last setpoint step, up to its first load.
    metrics: Option<crate::analysis::Metrics>,
    #[serde(flatten)]
    findings: &'a Findings,
}

pub fn run(args: Args) -> Result<Answer> {
    let run = files::open(&args.file, &args.log.options())?;
    let mut findings = while_fitting(|| run.appraisal().clone());
    findings.hold = findings.hold.and_then(|hold| hold.with_band(&run.samples, args.hold.band));
    let (findings, duration_s) = (&findings, run.duration_s());
    let json = json!(Printed {
        rows: run.rows,
        duration_s,
        start_s: run.start_s,
        dates: run.calendar.as_ref().and(run.ends()),
        columns: &run.columns,
        units: &run.units,
        warnings: &run.all_warnings(),
        metrics: findings.metrics(),
        findings,
    });
    Ok(Answer::new(json, lines(&run, findings)))
}

fn lines(run: &Run, findings: &Findings) -> Vec<String> {
    let name = |column: &Option<String>| column.as_ref().map_or("none".into(), |name| format!("`{}`", printable(name)));
    let columns = &run.columns;
    let (time, setpoint, output) = (name(&columns.time), name(&columns.setpoint), name(&columns.output));
    let mut lines = vec![
        format!("{}.", run.extent()),
        format!(
            "Time {time}, setpoint {setpoint}, measurement `{}`, output {output}.",
            printable(&columns.measurement)
        ),
    ];
    lines.extend(run.all_warnings().iter().map(|warning| format!("Warning: {warning}")));
    let mut section = |title: String, body: Vec<String>| {
        lines.extend([String::new(), title]);
        lines.extend(body.iter().map(|line| format!("  {line}")));
    };
    let count = findings.steps.len();
    let title = if count == 0 { "No steps.".into() } else { list_title(count, "Steps", "steps") };
    section(title, findings.steps[count.saturating_sub(SHOWN)..].iter().map(|step| step_line(step, run)).collect());
    if let count @ 1.. = findings.loads.len() {
        let newest = &findings.loads[count.saturating_sub(SHOWN)..];
        section(list_title(count, "Loads", "loads"), newest.iter().map(|load| load_line(load, run)).collect());
    }
    if let Some(hold) = &findings.hold {
        section(wording::hold_heading(hold, run), listed(wording::hold_rows(hold, &run.units)));
    }
    if let Some(tracking) = &findings.tracking {
        section("Tracking, from the first ramp on".into(), listed(wording::tracking_rows(tracking, &run.units)));
    }
    if let Some(health) = &findings.health {
        section("Health".into(), listed(wording::health_rows(health, &run.units)));
    }
    for diagnosis in &findings.diagnoses {
        section(
            diagnosis.heading(|time_s| run.time_name(time_s)),
            vec![diagnosis.evidence.clone(), diagnosis.remedy.clone()],
        );
    }
    if findings.diagnoses.is_empty() {
        section(wording::NO_SYMPTOM.into(), Vec::new());
    }
    let (heading, sentences) = wording::law(findings);
    section(heading.into(), sentences);
    section("Next: `loopbench identify` on this file for a model, or `loopbench replay` to see it.".into(), Vec::new());
    lines
}

/// For the newest of `count` things.
fn list_title(count: usize, name: &str, things: &str) -> String {
    if count > SHOWN { format!("The last {SHOWN} of {count} {things} (--json has all)") } else { name.into() }
}

fn listed(rows: impl IntoIterator<Item = Row>) -> Vec<String> {
    rows.into_iter().map(|row| format!("{:<21}{row}", row.name)).collect()
}

fn load_line(load: &LoadResponse, run: &Run) -> String {
    let rows = wording::load_rows(load, &run.units, true).into_iter().skip(usize::from(load.size.is_none()));
    let figures: Vec<String> = rows.map(|row| format!("{} {row}", row.name)).collect();
    format!("{:>8}  {}", run.time_name(load.from_s), figures.join(", "))
}

fn step_line(step: &LoggedStep, run: &Run) -> String {
    let (at, from, to) = (run.time_name(step.time_s), number(step.from), number(step.to));
    let Some(metrics) = step.metrics else {
        return format!("{at:>8}  output {from} → {to} {}", run.units.output).trim_end().into();
    };
    let figures: Vec<String> =
        wording::step_rows(&metrics, &run.units, true)[..3].iter().map(|row| format!("{} {row}", row.name)).collect();
    format!(
        "{at:>8}  {:16} {:13}  {}",
        format!("{from} → {to} {}", run.units.measurement),
        metrics.label(),
        figures.join(", ")
    )
}
