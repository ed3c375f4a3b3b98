//! The pages. Each is a `page::Page`, and is opened by a key in the table of another.

mod charts;
mod design;
mod fit;
mod rounds;
mod tuning;

pub use charts::ChartsPage;

#[cfg(test)]
pub use {design::DesignPage, fit::FitPage, rounds::RoundsPage, tuning::TuningPage};
