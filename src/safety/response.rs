//! Notices a driven output that gets no answer: a dead heater, or a sensor that has fallen off.

use super::{Limits, Trip};
use crate::sample::Sample;

/// A change of output, as a share of its range, that a working plant must answer.
const TELLING_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
struct Mark {
    time_s: f64,
    level: f64,
    output: f64,
}

#[derive(Clone, Debug, Default)]
pub struct ResponseWatch {
    start_level: f64,
    start_output: f64,
    /// The smoothed measurement.
    level: f64,
    /// Where the measurement last came to rest.
    rest: Option<Mark>,
    /// Since when a resting measurement has ignored the output.
    ignored_since_s: Option<f64>,
    /// Under full output: the last progress, and the worst level since.
    flat_out: Option<Mark>,
}

impl ResponseWatch {
    pub fn new(sample: &Sample) -> Self {
        let level = sample.measurement;
        Self { start_level: level, start_output: sample.output, level, ..Self::default() }
    }

    /// `reach` is the size of the move that was asked of the plant.
    pub fn check(&mut self, sample: &Sample, dt_s: f64, noise: f64, reach: f64, limits: &Limits) -> Result<(), Trip> {
        let Some(allowed_s) = limits.no_response_s else { return Ok(()) };
        let weight = (dt_s / (allowed_s / 20.0)).clamp(0.0, 1.0);
        self.level += weight * (sample.measurement - self.level);
        let now = Mark { time_s: sample.time_s, level: self.level, output: sample.output };
        let error = sample.setpoint - self.level;
        // Seven standard deviations of the smoothed level, so that noise never passes for an answer.
        let visible = (7.0 * noise * (weight / (2.0 - weight)).sqrt().max(0.2)).max(0.002 * error.abs());
        let arrived = error.abs() <= (0.02 * reach).max(4.0 * noise);

        if error.is_finite() && !arrived && limits.is_flat_out(sample.output) {
            let mark = self.flat_out.get_or_insert(now);
            match (now.level - mark.level) * error.signum() {
                gained if gained > visible => *mark = now,
                gained if gained < 0.0 => mark.level = now.level,
                _ => {}
            }
            if now.time_s - mark.time_s > allowed_s {
                return Err(Trip::NoProgress(allowed_s));
            }
        } else {
            self.flat_out = None;
        }

        let rest = self.rest.get_or_insert(now);
        if arrived || (now.level - rest.level).abs() > visible {
            (*rest, self.ignored_since_s) = (now, None);
        }
        // How much harder than `before` the output drives; one that is not reported counts as driving.
        let harder_than = |before: f64| {
            let scale = if limits.output.span().is_finite() { limits.output.span() } else { sample.output.abs() };
            let more = (sample.output - limits.safe).abs() - (before - limits.safe).abs();
            more.is_nan() || more > TELLING_SHARE * scale
        };
        let where_it_began =
            (now.level - self.start_level).abs() <= visible.max(0.05 * reach * f64::from(error.is_finite()));
        let ramping = sample.output.is_finite() && harder_than(rest.output);
        if !arrived && (ramping || (where_it_began && harder_than(self.start_output))) {
            if now.time_s - *self.ignored_since_s.get_or_insert(now.time_s) > allowed_s {
                return Err(Trip::NoResponse(allowed_s));
            }
        } else {
            self.ignored_since_s = None;
        }
        Ok(())
    }
}
