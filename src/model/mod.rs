//! The `Plant`, its linear part, and its exact simulation.

mod load;
mod plant;
pub mod polynomial;
pub mod reduced;
mod simulator;
mod transfer;

pub use load::LoadEstimator;
pub use plant::{BUILT_IN, Plant, is_default};
pub use simulator::{Load, Simulator};
pub use transfer::{Sampled, Transfer};
