//! Why a log could not be read, in a form that a screen can turn into a question.

use super::MAX_GIB;
use crate::channels::AssignError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LogError {
    #[error("cannot read {path}: {cause}; check the path and its permissions")]
    Unreadable { path: String, cause: String },
    #[error("{path} is not a regular file; name a log file, or use --port for a device")]
    NotAFile { path: String },
    #[error("{path} is over the limit of {MAX_GIB} GiB; split it, or cut out the stretch that matters")]
    TooLarge { path: String },
    #[error("the file is not text; save it as CSV in UTF-8")]
    NotText,
    #[error("the file has no rows of numbers; a log is a table of numbers or a serial monitor's capture")]
    NoRows,
    #[error("{flag} must be {wanted}")]
    BadOption { flag: &'static str, wanted: &'static str },
    /// Settled by `Options::columns`. `labels` has an entry for every column, empty where it has no label.
    #[error("{error}")]
    Columns { labels: Vec<String>, error: AssignError },
    #[error("`{column}` holds no readable values{example}; choose another column with {flag}")]
    EmptyColumn { column: String, example: String, flag: &'static str },
    /// Settled by `Options::columns.time_unit`.
    #[error("`{column}` advances by {step} a row, in a unit that the log does not give; add --time-unit s, ms or us")]
    TimeUnitUnknown { column: String, step: String },
    /// Settled by `Options::period_s`, or by choosing one of `labels` as the time.
    #[error(
        "no column gives an advancing time; give the seconds between rows with --period, or name one with --time-col"
    )]
    NeedsPeriod { labels: Vec<String> },
}
