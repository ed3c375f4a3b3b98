//! The `Run`: samples, channels, events and what is known of the controller, and all that follows from them.

mod audit;
mod data;
mod event;
mod frames;
mod problem;
#[cfg(test)]
mod tests;

pub use audit::{Audit, audit};
pub use data::{ColumnNames, GainSource, LawSource, Run, TraceHeader};
pub use event::{
    Connection, Event, EventKind, GainChange, ReasonCode, StopReport, TracedModel, TuneStatus, TuneSummary,
};
pub use problem::{Overrides, beyond_data};
