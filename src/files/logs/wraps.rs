//! Carries an angle or a count on through its wraps.

use crate::analysis::median;
use crate::signal::channels::usual_moduli;
use crate::signal::{Sample, finite, range};

/// The steps on each side of a wrap that show how the measurement was moving.
const NEAR_STEPS: usize = 16;
/// Across a wrap, the motion is at most this many times as rough as it is near by.
const ROUGHNESS_RATIO: f64 = 2.0;
/// Or the speed changes by at most this share there, as it does when the output steps.
const SPEED_SHARE: f64 = 0.3;
/// A turn, and the whole motion, are at least this many times a kink. In noise or a square wave they are not.
const CLEAR_RATIO: f64 = 12.0;
/// The share of the wraps that must be smooth. The rest may fall on a wild reading.
const SMOOTH_SHARE: f64 = 0.9;
/// By this share of a turn, noise and rounding may carry a reading beyond it.
const SLACK: f64 = 0.01;
/// Enough wraps to judge a modulus by.
const TRIED_WRAPS: usize = 500;

/// Unwraps the measurement, and the setpoint with it. Returns the length of a turn and the number of wraps.
pub fn unwrap(samples: &mut [Sample], breaks: &[usize]) -> Option<(f64, usize)> {
    let (low, high) = range(samples.iter().map(|sample| sample.measurement));
    let steps = || samples.windows(2).map(|pair| pair[1].measurement - pair[0].measurement);
    let largest = steps().map(f64::abs).fold(0.0, f64::max);
    // A counter that goes back to 0 from either side leaps by half its range, less one step.
    if 4.0 * largest <= high - low {
        return None;
    }
    let mut steps = Increments(steps().collect());
    breaks.iter().for_each(|at| steps.0[at - 1] = f64::NAN);
    let holds_readings = |modulus: &f64| {
        let most = modulus * (1.0 + SLACK);
        largest > modulus / 2.0 && largest <= most && (high - low <= most || high.max(-low) <= most)
    };
    let judged = |modulus: f64| Some((modulus, steps.misfit(modulus)?));
    let usual = usual_moduli().filter(holds_readings).filter_map(judged).min_by(|a, b| a.1.total_cmp(&b.1));
    let measured = steps.measured_modulus(largest).filter(holds_readings).and_then(judged);
    let (modulus, _) = match (usual, measured) {
        (Some(usual), Some(measured)) if (measured.0 / usual.0 - 1.0).abs() > SLACK && measured.1 < usual.1 => measured,
        _ => usual.or(measured)?,
    };
    let wraps = carry_measurement(samples, breaks, modulus);
    carry_setpoint(samples, modulus);
    Some((modulus, wraps))
}

/// `value` less the nearest whole number of turns.
fn wrapped(value: f64, modulus: f64) -> f64 {
    value - modulus * (value / modulus).round()
}

/// From each reading to the next; NaN across a break or a missing reading.
struct Increments(Vec<f64>);

impl Increments {
    fn beyond(&self, size: f64) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |at| self.0[*at].abs() > size).take(TRIED_WRAPS)
    }

    fn near(&self, at: usize) -> std::ops::Range<usize> {
        at.saturating_sub(NEAR_STEPS)..self.0.len().min(at + 1 + NEAR_STEPS)
    }

    /// How far a step lies from the mean of its neighbours, whole turns aside.
    fn kink(&self, at: usize, modulus: f64) -> f64 {
        let [before, after] = [at.wrapping_sub(1), at + 1].map(|other| self.0.get(other).copied().and_then(finite));
        let mean = before.zip(after).map(|(before, after)| before + wrapped(after - before, modulus) / 2.0);
        wrapped(self.0[at] - mean.or(before).or(after).unwrap_or(f64::NAN), modulus).abs()
    }

    /// The median kink at the wraps, if the motion runs smoothly through them.
    fn misfit(&self, modulus: f64) -> Option<f64> {
        let sizes = self.0.iter().map(|step| wrapped(*step, modulus).abs());
        let resolution = sizes.filter(|size| *size > 0.0).fold(f64::INFINITY, f64::min);
        let positions = self.0.iter().filter(|step| step.is_finite()).scan(0.0, |position, step| {
            *position += wrapped(*step, modulus);
            Some(*position)
        });
        let (low, high) = range(positions);
        let is_smooth = |&at: &usize| {
            let others = self.near(at).filter(|other| other.abs_diff(at) > 1);
            let allowed = ROUGHNESS_RATIO * others.map(|other| self.kink(other, modulus)).fold(resolution, f64::max);
            let turning = SPEED_SHARE * wrapped(self.0[at], modulus).abs();
            self.kink(at, modulus) <= allowed.max(turning).min(modulus.min(high - low) / CLEAR_RATIO)
                && CLEAR_RATIO * allowed <= high - low
        };
        let wraps: Vec<usize> = self.beyond(modulus / 2.0).collect();
        let smooth = wraps.iter().copied().filter(is_smooth).count();
        median(wraps.iter().map(|at| self.kink(*at, modulus)).collect())
            .filter(|_| smooth as f64 >= SMOOTH_SHARE * wraps.len() as f64)
    }

    /// An encoder may have any number of counts. It shows where steady motion goes on after a leap the other way.
    fn measured_modulus(&self, largest: f64) -> Option<f64> {
        let is_motion = |step: &f64| step.abs() <= largest / 2.0;
        let speed = |side: &[f64]| {
            let steps = || side.iter().copied().filter(is_motion);
            let (travel, count) = (steps().sum::<f64>(), steps().count() as f64);
            let scatter = steps().map(|step| (step - travel / count).abs()).fold(0.0, f64::max);
            (travel.abs() > 2.0 * scatter).then_some(travel / count)
        };
        let length = |at: usize| {
            let (near, leap) = (self.near(at), self.0[at]);
            let (before, after) = (speed(&self.0[near.start..at])?, speed(&self.0[at + 1..near.end])?);
            let beside = [*self.0.get(at.checked_sub(1)?)?, *self.0.get(at + 1)?];
            let goes_on = before * leap < 0.0 && after * leap < 0.0 && beside.iter().all(is_motion);
            goes_on.then(|| (leap - (beside[0] + beside[1]) / 2.0).abs())
        };
        let modulus = median(self.beyond(largest / 2.0).filter_map(length).collect())?;
        let is_count = self.0.iter().all(|step| step.is_nan() || step.fract() == 0.0);
        Some(if is_count { modulus.round() } else { modulus })
    }
}

/// Takes the number of turns that best keeps up the speed, which holds beyond half a turn a row too.
fn carry_measurement(samples: &mut [Sample], breaks: &[usize], modulus: f64) -> usize {
    let (mut wraps, mut turns, mut speeds, mut last) = (0, 0.0, [0.0f64; 3], None);
    for (row, sample) in samples.iter_mut().enumerate().filter(|(_, sample)| sample.measurement.is_finite()) {
        if let Some((last_row, before)) = last {
            if breaks.binary_search(&row).is_ok() {
                speeds = [0.0; 3];
            }
            let ([a, b, c], rows) = (speeds, (row - last_row) as f64);
            let expected: f64 = before + rows * a.min(b).max(a.max(b).min(c));
            let now = ((expected - sample.measurement) / modulus).round();
            (wraps, turns) = (wraps + usize::from(now != turns), now);
            sample.measurement += turns * modulus;
            speeds = [b, c, (sample.measurement - before) / rows];
        }
        last = Some((row, sample.measurement));
    }
    wraps
}

/// A setpoint that stays within one turn means the turn in which the measurement ends up.
fn carry_setpoint(samples: &mut [Sample], modulus: f64) {
    if samples.iter().any(|sample| sample.setpoint.abs() > modulus) {
        return;
    }
    for held in samples.chunk_by_mut(|a, b| a.setpoint == b.setpoint) {
        let Some(error) = held.iter().map(Sample::error).rfind(|error| error.is_finite()) else { continue };
        held.iter_mut().for_each(|sample| sample.setpoint -= modulus * (error / modulus).round());
    }
}
