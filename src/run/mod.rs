//! The `Run`: samples, channels, events and what is known of the controller, and all that follows from them.

mod appraisal;
#[cfg(test)]
mod appraisal_tests;
mod audit;
mod calendar;
mod data;
mod event;
mod frames;
mod identification;
#[cfg(test)]
mod log_tests;
mod part;
mod problem;
#[cfg(test)]
mod tests;
mod times;

pub use audit::{Audit, audit};
pub use calendar::Calendar;
pub use data::{ColumnNames, GainSource, LawSource, MeasuredDisturbance, Run, TraceHeader};
pub use event::{
    Connection, Event, EventKind, GainChange, ReasonCode, StopReport, TracedModel, TuneStatus, TuneSummary,
};
pub use problem::{Overrides, beyond_data};
