//! From samples to a model, by output-error least squares. See docs/identify.md.
//!
//! `grid` prepares the data, less its `dropouts`, and `structure` names what can be fitted. `solve` finds the linear
//! parameters for given time constants, `search` finds those, and `select` takes the simplest shape that will do.
//! `verdict` says how far to trust the result, with the side tests of `survey`.

mod dropouts;
mod fit;
mod frozen;
mod grid;
mod model;
mod search;
mod select;
mod solve;
mod structure;
mod suggest;
mod survey;
mod verdict;

#[cfg(test)]
pub mod tests;

use std::sync::atomic::{AtomicBool, Ordering};

pub use dropouts::dropouts;
pub use fit::Fit;
pub use model::{Model, ModelKind, SystemInfo};
pub use select::{Family, fit};
pub use verdict::{Identified, Quality, identify};

use crate::signal::{Sample, range};

/// An experiment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Data<'a> {
    pub samples: &'a [Sample],
    /// The first sample after each gap or restart. A row with no output is a gap too.
    pub breaks: &'a [usize],
    /// The output under which the plant rested before the first sample, if that is known.
    pub output_before: Option<f64>,
    /// The rows just before the first sample, whose outputs may still be on their way through the dead time.
    pub earlier: &'a [Sample],
    /// Once set, the work ends soon and gives no model.
    pub cancel: Option<&'a AtomicBool>,
}

impl<'a> Data<'a> {
    pub fn of(samples: &'a [Sample]) -> Self {
        Self { samples, ..Self::default() }
    }

    fn is_cancelled(&self) -> bool {
        self.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed))
    }
}
