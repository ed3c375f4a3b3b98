//! Plants: their files, and their exact simulation.

mod linear;
mod load;
mod simulator;
mod spec;

pub use linear::{Sampled, Transfer};
pub use load::LoadEstimator;
pub use simulator::{Load, Simulator};
pub use spec::{BUILT_IN, PlantSpec, Units, is_default};
