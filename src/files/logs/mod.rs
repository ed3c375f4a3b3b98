//! Reads logs as they are: recordings, tables from any program, and serial monitors' captures.
//!
//! `layout` learns a file's form from its first lines, `extract` takes the wanted columns from every line,
//! `timeline` repairs their time, `sensor` their measurement, and `assemble` makes the `Log`.

mod assemble;
mod cells;
mod clock;
mod error;
mod extract;
#[cfg(test)]
mod fault_tests;
mod found;
mod header;
mod layout;
mod lines;
mod ragged;
mod sensor;
mod series;
mod stamp;
#[cfg(test)]
mod tests;
mod text;
mod timeline;
mod wraps;

use std::fs::File;
use std::io;
use std::path::Path;

use serde::Serialize;

pub use cells::DecimalMark;
pub use error::LogError;

use crate::control::{AdrcOrder, Gains, PidGains};
use crate::signal::channels::Choice;
use crate::signal::{Sample, Units};
use crate::text::printable;

/// A longer log is thinned as it is read. Fitting or replaying this many rows takes about 1 GB.
const MAX_ROWS: usize = 4_000_000;

/// What the user says that the log does not.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub columns: Choice,
    pub period_s: Option<f64>,
    pub output_before: Option<f64>,
    pub output_value: Option<f64>,
    pub decimal_mark: Option<DecimalMark>,
}

/// The column that was read for each role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Columns {
    pub time: Option<String>,
    pub setpoint: Option<String>,
    pub measurement: String,
    pub output: Option<String>,
    /// `s`, `ms`, `us`, `ns`, `min`, `h`, `d`, or `clock` for dates and times of day.
    pub time_unit: Option<&'static str>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Never empty. Time rises from 0, and what the log lacks is NaN.
    pub samples: Vec<Sample>,
    /// The rows of data that were read. In a thinned log they outnumber the samples.
    pub rows: usize,
    /// This and the next two have one entry a sample, or none if the log has no such column.
    pub fhat: Vec<f64>,
    pub load: Vec<f64>,
    pub terms: Vec<[f32; 3]>,
    /// The gains that the log prints, with the sample from which each set holds.
    pub printed_gains: Vec<(usize, PidGains)>,
    /// The first sample after each restart or gap, in order. Nothing may be fitted across one.
    pub breaks: Vec<usize>,
    pub output_before: Option<f64>,
    pub columns: Columns,
    pub units: Units,
    /// Everything that was skipped, repaired or assumed.
    pub warnings: Vec<String>,
}

impl Log {
    /// The gains that it prints, each with the time from which it held.
    pub fn timed_gains(&self) -> Vec<(f64, Gains)> {
        let timed = |&(row, pid): &(usize, PidGains)| Some((self.samples.get(row)?.time_s, Gains::Pid(pid)));
        self.printed_gains.iter().filter_map(timed).collect()
    }

    pub fn has_fhat(&self) -> bool {
        self.fhat.iter().any(|fhat| fhat.is_finite())
    }

    /// The order of the observer behind fhat, where that is known. Without an ADRC, our own is of the first.
    pub fn observer_order(&self, history: &[(f64, Gains)], is_traced: bool) -> Option<AdrcOrder> {
        let ran = history.iter().rev().find_map(|entry| entry.1.adrc()).map(|adrc| adrc.order);
        ran.or((is_traced || !self.has_fhat()).then_some(AdrcOrder::First))
    }
}

pub fn read(path: &Path, options: &Options) -> Result<Log, LogError> {
    let name = || printable(&path.display().to_string());
    let unreadable = |error: io::Error| LogError::Unreadable { path: name(), cause: error.to_string() };
    // Asked before opening, since opening a serial port resets the board on it.
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(LogError::NotAFile { path: name() });
    }
    let mut file = File::open(path).map_err(unreadable)?;
    assemble::read(&mut text::Text(&mut file), options, MAX_ROWS, &unreadable)
}

#[cfg(test)]
pub fn parse(text: &str, options: &Options) -> Result<Log, LogError> {
    tests::parse_at_most(text, options, MAX_ROWS)
}
