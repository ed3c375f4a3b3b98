//! Plants: their files, and their exact simulation.

mod load;
mod plant;
pub mod polynomial;
mod simulator;
mod transfer;

pub use load::LoadEstimator;
pub use plant::{BUILT_IN, Plant, is_default};
pub use simulator::{Load, Simulator};
pub use transfer::{Sampled, Transfer};
