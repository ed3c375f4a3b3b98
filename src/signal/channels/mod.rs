//! Which column is which, and the text formats that carry columns. Shared by ports and files.

mod assign;
mod choice;
mod fields;
mod keys;
mod label;
mod spread;
mod telemetry;
#[cfg(test)]
mod tests;
mod turns;
mod vocabulary;

pub use assign::{AssignError, Assignment, assign, column_name};
pub use choice::{Choice, Role, TimeUnit};
pub use fields::{number, quantity};
pub use label::{Label, known_unit, seconds_in};
pub use telemetry::{Line, Telemetry};
pub use turns::{Turns, usual_moduli};
pub use vocabulary::{Sensed, is_date, is_heater, is_known, sensed};
