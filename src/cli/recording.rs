//! Opening a log together with its trace.

use std::path::Path;

use anyhow::Result;

use super::log_args::LogArgs;
use crate::engine::Event;
use crate::files::logs::{self, Log};
use crate::files::recording::Trace;
use crate::run;

/// The trace beside `log`, on the log's clock, if the two match.
pub fn trace_of(path: &Path, log: &Log) -> Trace {
    let whole = Trace::beside(path);
    run::checked(Trace { notes: notes_from_start(whole.clone(), path), ..whole }, &log.samples)
}

pub fn open(path: &Path, args: &LogArgs) -> Result<(Log, Trace)> {
    let mut log = logs::read(path, &args.options())?;
    let trace = trace_of(path, &log);
    log.units = trace.units().unwrap_or(log.units);
    Ok((log, trace))
}

/// The trace's notes, on the log's clock.
fn notes_from_start(trace: Trace, recording: &Path) -> Vec<Event> {
    // A log's time starts at 0, but a recording may have begun later in its run.
    let start_s = trace.header.as_ref().and_then(|_| first_time_s(recording)).unwrap_or(0.0);
    trace.notes.into_iter().map(|note| Event { time_s: (note.time_s - start_s).max(0.0), ..note }).collect()
}

fn first_time_s(recording: &Path) -> Option<f64> {
    csv::Reader::from_path(recording).ok()?.records().next()?.ok()?.get(0)?.parse().ok()
}
