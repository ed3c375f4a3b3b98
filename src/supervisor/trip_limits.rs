//! The band that the measurement must stay in. Where the user gave no limit, a real device gets one
//! a whole step beyond the setpoint. It only ever widens until the next arming, and an
//! experiment pins it to what the user was shown.

use super::{Limits, Trip};
use crate::signal::Sample;

/// The room around a level that is only held.
const HOLDING_SHARE: f64 = 0.05;
/// A running loop this near its aim, as a share of it, may be tested by easing it off, within the second share.
const NEAR_SHARE: f64 = 0.2;
const EASED_SHARE: f64 = 0.6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TripLimits {
    pub above: Option<f64>,
    pub below: Option<f64>,
    /// Setpoints do not move it.
    pub is_pinned: bool,
    /// How far a soft `below` has given way.
    sunk: f64,
    /// The measurement at arming.
    start: f64,
    /// The farthest that a setpoint has been from `start`.
    reach: f64,
    /// The sensor's, when it was made.
    noise: f64,
}

impl TripLimits {
    pub(super) fn new(limits: &Limits, start: f64, noise: f64) -> Self {
        Self {
            above: limits.trip_above,
            below: limits.trip_below,
            is_pinned: false,
            sunk: f64::INFINITY,
            start,
            reach: 0.0,
            noise,
        }
    }

    /// The band for a whole experiment that starts at `now` and heads for `aim`. In open loop nothing else
    /// would notice a runaway, so it always has a top. Driving moves the measurement to the side `driven`.
    pub fn for_test(self, limits: &Limits, now: &Sample, aim: Option<f64>, driven: f64) -> Self {
        let mut band = Self { is_pinned: true, ..Self::new(limits, now.measurement, self.noise) };
        let Some(aim) = aim.filter(|aim| limits.real && (aim - now.measurement).is_finite()) else { return band };
        let step = aim - now.measurement;
        let margin = step.abs().max(20.0 * self.noise).max(HOLDING_SHARE * aim.abs());
        // A loop that is already there is tested on the side to which it falls when eased off.
        let is_near = step.abs() <= aim.abs() * if now.output == limits.safe { HOLDING_SHARE } else { NEAR_SHARE };
        let room = |side: f64| if is_near && side != driven { margin.max(EASED_SHARE * aim.abs()) } else { margin };
        band.above = band.above.or(Some(aim.max(now.measurement) + room(1.0)));
        if step < 0.0 && !is_near || is_near && driven < 0.0 {
            band.below = band.below.or(Some(aim.min(now.measurement) - room(-1.0)));
        }
        band
    }

    /// This band's limits, for good, from a new start.
    pub(super) fn pinned_at(self, start: f64) -> Self {
        Self { is_pinned: true, start, ..self }
    }

    /// With an upper limit a step above `measurement`, if a device has none.
    pub fn with_top(self, limits: &Limits, measurement: f64) -> Self {
        let top = (limits.real && self.reach > 0.0).then_some(measurement.max(self.start) + self.reach);
        Self { above: self.above.or(top), ..self }
    }

    pub(super) fn reach(&self) -> f64 {
        self.reach
    }

    pub(super) fn widen(&mut self, limits: &Limits, measurement: f64, setpoint: f64, noise: f64) {
        let step = setpoint - measurement;
        if !step.is_finite() {
            return;
        }
        // Holding a level is a step of nothing, which would leave no room at all.
        let holding = step.abs() <= (0.01 * setpoint.abs()).max(5.0 * noise);
        let margin = step.abs().max(20.0 * noise).max(if holding { HOLDING_SHARE * setpoint.abs() } else { 0.0 });
        let first = self.reach == 0.0;
        self.reach = self.reach.max((setpoint - self.start).abs()).max(margin);
        let given = limits.trip_above.is_some() || limits.trip_below.is_some();
        if self.is_pinned || !limits.real || margin == 0.0 || (given && (holding || !first)) {
            return;
        }
        if (step > 0.0 || holding) && limits.trip_above.is_none() {
            let limit = setpoint.max(self.start) + margin;
            self.above = Some(self.above.map_or(limit, |above| above.max(limit)));
        }
        if step < 0.0 && !holding && limits.trip_below.is_none() {
            let limit = setpoint.min(self.start) - margin;
            self.below = Some(self.below.map_or(limit, |below| below.min(limit)));
        }
    }

    /// `heats` if the gains say that more output raises the measurement.
    pub(super) fn check(&mut self, sample: &Sample, limits: &Limits, resolution: f64, heats: bool) -> Result<(), Trip> {
        let value = sample.measurement;
        // A heater cools through a soft limit by itself, and so may an unknown plant at rest. A stop would change nothing.
        let (is_resting, room) = (sample.setpoint.is_nan() && sample.output == limits.safe, value - self.reach / 2.0);
        self.sunk = if is_resting { room } else { self.sunk.max(room) };
        let below = match limits.is_soft_below() {
            true => self.below.filter(|_| !heats).map(|below| below.min(self.sunk)),
            false => self.below,
        };
        // A limit that nobody gave may lie within a count or two of a small setpoint, so rounding alone must not pass it.
        let rounding =
            |given: Option<f64>| if given.is_none() && resolution > 0.25 * self.reach { resolution } else { 0.0 };
        if let Some(limit) = self.above.filter(|&limit| value > limit + rounding(limits.trip_above)) {
            return Err(Trip::Above { value, limit });
        }
        if let Some(limit) = below.filter(|&limit| value < limit - rounding(limits.trip_below)) {
            return Err(Trip::Below { value, limit });
        }
        // On a side with no limit a load may pull as far as it likes, but full output may not.
        let open_side = if value > self.start { self.above.is_none() } else { below.is_none() };
        let backwards =
            (value - self.start) * sample.error() < 0.0 && sample.error().abs() > 2.0 * self.reach + rounding(None);
        if limits.real && open_side && backwards && self.reach > 0.0 && limits.is_flat_out(sample.output) {
            return Err(Trip::WrongWay(value));
        }
        Ok(())
    }
}
