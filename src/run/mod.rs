//! What a log and its trace say together. `design`, `report` and the screen's replay all ask here, so they agree.

mod problem;
mod trace;

#[cfg(test)]
mod tests;

pub use problem::{Asked, Evidence, LawSource, Model, Posed, beyond_data};
pub use trace::checked;

use crate::analysis::diagnosis::{self, Findings};
use crate::control::Gains;
use crate::engine::{Event, EventKind};
use crate::files::logs::Log;
use crate::identify::{Data, Identified, identify};

/// The gains that the trace confirms, each with the time from which it held.
pub fn confirmed(notes: &[Event]) -> Vec<(f64, Gains)> {
    let mut confirmed: Vec<(f64, Gains)> = Event::timed(notes, EventKind::Confirmation);
    confirmed.retain(|entry| entry.1.validate().is_ok());
    confirmed
}

/// What the log shows, under `gains` or, without any, under those that it prints.
pub fn examine(log: &Log, gains: &[(f64, Gains)]) -> Findings {
    match gains {
        [] => diagnosis::examine(&log.samples, &log.breaks, &log.printed_gains),
        _ => diagnosis::examine_run(&log.samples, &log.breaks, gains),
    }
}

/// A model of the whole log.
pub fn fit(log: &Log) -> Identified {
    let data = Data { breaks: &log.breaks, output_before: log.output_before, ..Data::of(&log.samples) };
    identify(data, None, &log.units)
}
