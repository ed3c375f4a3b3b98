//! What a stretch of samples shows: its noise, its steps and how each went.

mod divergence;
pub mod metrics;
pub mod noise;
pub mod round;
pub mod steps;
mod trace;

#[cfg(test)]
pub mod tests;

pub use metrics::{Metrics, Status};
pub use trace::outlasts_dead_time;

/// The middle value, or `None` if there are none.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
