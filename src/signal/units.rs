//! The units of a loop's signals.

use serde::{Deserialize, Serialize};

use crate::text::printable;

/// Labels for the measurement and the output; empty where unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Units {
    pub measurement: String,
    pub output: String,
}

impl Units {
    pub fn new(measurement: &str, output: &str) -> Self {
        let short = |unit: &str| printable(unit).chars().take(12).collect();
        Self { measurement: short(measurement), output: short(output) }
    }

    /// The measurement's and the output's, with `y` and `u` for those that are unknown.
    pub fn or_symbols(&self) -> [&str; 2] {
        [(&self.measurement, "y"), (&self.output, "u")]
            .map(|(unit, symbol)| if unit.is_empty() { symbol } else { unit })
    }
}
