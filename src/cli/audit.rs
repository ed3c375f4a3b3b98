//! `loopbench audit`

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::answer::{Answer, Exit};
use crate::files::recording::Trace;
use crate::files::trace_path;
use crate::run::Audit;

/// Run the rounds in a recording's trace through the rules again, and compare the decisions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench tune --plant heater --strategy staged --out run.csv
  loopbench audit run.csv")]
pub struct Args {
    /// A recording made by `tune`, or its trace
    file: PathBuf,
}

pub fn run(Args { file }: Args) -> Result<Answer> {
    let recording =
        file.to_str().and_then(|name| name.strip_suffix(".events.jsonl")).map_or(file.clone(), PathBuf::from);
    let trace = Trace::beside(&recording);
    let Some(header) = &trace.header else {
        let why = trace.warning.unwrap_or_else(|| "It is missing or empty; `tune --out` makes one.".into());
        bail!("{}: {why}", trace_path(&recording).display());
    };
    let audit = crate::run::audit(&trace.events);
    let mut json = json!(audit);
    (json["run_id"], json["warnings"]) = (json!(header.run_id), json!(trace.warning.as_slice()));
    let counts = format!(
        "{} rounds and {} decisions were run again, and {} came out otherwise.",
        audit.rounds,
        audit.decisions,
        audit.differences.len()
    );
    let answer =
        Answer::new(json, trace.warning.into_iter().chain(audit.differences.clone()).chain([counts]).collect());
    let why = match audit {
        Audit { unreadable: count @ 1.., .. } => {
            format!(
                "{count} of the trace's events could not be read; it is damaged, was edited, or needs a newer loopbench"
            )
        }
        Audit { rounds: 0, .. } => "the trace holds no round, so nothing was checked; `tune --out` records them".into(),
        _ if !audit.differences.is_empty() => "the trace and today's rules disagree".into(),
        _ => return Ok(answer),
    };
    Ok(answer.failing(Exit::Untrusted, why))
}
