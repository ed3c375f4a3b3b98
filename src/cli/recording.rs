//! Opening a log together with its trace.

use std::path::Path;

use anyhow::Result;

use super::log_args::LogArgs;
use super::replay::notes_from_start;
use crate::logged;
use crate::logs::{self, Log};
use crate::record::Trace;

/// The trace beside `log`, on the log's clock, if the two match.
pub fn trace_of(path: &Path, log: &Log) -> Trace {
    let whole = Trace::beside(path);
    logged::checked(Trace { notes: notes_from_start(whole.clone(), path), ..whole }, &log.samples)
}

pub fn open(path: &Path, args: &LogArgs) -> Result<(Log, Trace)> {
    let mut log = logs::read(path, &args.options())?;
    let trace = trace_of(path, &log);
    log.units = trace.units().unwrap_or(log.units);
    Ok((log, trace))
}
