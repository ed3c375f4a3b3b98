//! Experiments that learn a plant from its samples alone. They run on any [`crate::bench::Bench`].

mod excite;
mod lab;
mod pulse;

pub use excite::{aim, plan, step_test};
pub use lab::{Abort, Headway, Lab};
