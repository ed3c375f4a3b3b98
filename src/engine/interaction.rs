//! How far a test of one loop moves the others.

use crate::signal::{Sample, Units};
use crate::text::{amount, round_to};

/// The weight of the newest sample in a quick mean and in a slow one. A loop is at rest while the two agree.
const QUICK_WEIGHT: f64 = 0.05;
const SLOW_WEIGHT: f64 = 0.005;

/// One signal without its noise.
#[derive(Clone, Copy, Debug)]
struct Trend {
    quick: f64,
    slow: f64,
    /// The mean distance of the samples from `quick`.
    scatter: f64,
    count: f64,
}

impl Trend {
    const UNKNOWN: Self = Self { quick: 0.0, slow: 0.0, scatter: 0.0, count: 0.0 };

    fn push(&mut self, value: f64) {
        if !value.is_finite() {
            return;
        }
        self.count += 1.0;
        // At first they are plain means.
        let least_weight = self.count.recip();
        self.quick += QUICK_WEIGHT.max(least_weight) * (value - self.quick);
        self.slow += SLOW_WEIGHT.max(least_weight) * (value - self.slow);
        self.scatter += SLOW_WEIGHT.max(least_weight) * ((value - self.quick).abs() - self.scatter);
    }

    fn is_at_rest(self) -> bool {
        self.count > 0.0 && (self.quick - self.slow).abs() <= 2.0 * self.scatter
    }
}

/// The farthest that a signal has gone from where it was when a test began.
#[derive(Clone, Copy, Debug)]
struct Excursion {
    start: Trend,
    farthest: f64,
}

impl Excursion {
    fn from(start: Trend) -> Self {
        Self { start, farthest: 0.0 }
    }

    fn push(&mut self, now: Trend) {
        let change = now.quick - self.start.quick;
        if change.abs() > self.farthest.abs() {
            self.farthest = change;
        }
    }

    /// In words, if it stands clear of the noise.
    fn described(self, name: &str, unit: &str) -> Option<String> {
        let way = if self.farthest > 0.0 { "rose" } else { "fell" };
        let size = amount(Some(round_to(self.farthest.abs(), 2)), unit);
        let is_clear = self.start.count > 0.0 && self.farthest.abs() > 2.0 * self.start.scatter;
        is_clear.then(|| format!("{name} {way} by {size}"))
    }
}

/// Watches one loop while another is tested.
#[derive(Clone, Copy, Debug)]
pub struct Bystander {
    measurement: Trend,
    output: Trend,
    /// Those of the measurement and the output since the test began, if the loop was at rest then and has been left alone.
    excursions: Option<(Excursion, Excursion)>,
}

impl Bystander {
    pub const NEW: Self = Self { measurement: Trend::UNKNOWN, output: Trend::UNKNOWN, excursions: None };

    pub fn push(&mut self, sample: &Sample) {
        self.measurement.push(sample.measurement);
        self.output.push(sample.output);
        if let Some((measurement, output)) = &mut self.excursions {
            measurement.push(self.measurement);
            output.push(self.output);
        }
    }

    pub fn begin_test(&mut self) {
        let excursions = (Excursion::from(self.measurement), Excursion::from(self.output));
        self.excursions = self.measurement.is_at_rest().then_some(excursions);
    }

    /// Its own commands would move it.
    pub fn leave_test(&mut self) {
        self.excursions = None;
    }

    /// How it has moved since the test began, if it has.
    pub fn movement(&self, units: &Units) -> Option<String> {
        let (measurement, output) = self.excursions?;
        let moves =
            [measurement.described("measurement", &units.measurement), output.described("output", &units.output)];
        moves.into_iter().flatten().reduce(|first, second| format!("{first}, and its {second}"))
    }
}
