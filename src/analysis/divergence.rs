//! Whether an error grows without bound. It reads the raw rows, since a large divergence passes for noise.

use super::smoothed::{Smoothed, is_whole};
use crate::signal::Sample;

/// An error that has passed the step's own size by this factor is going the wrong way, and not just late.
const PAST_THE_STEP: f64 = 1.2;
/// No inverse response, and no dip before a lag takes hold, is this many times the step.
const FAR_PAST_THE_STEP: f64 = 10.0;
/// An error that stays this many times the step and the setpoint has grown until a limit of the numbers stopped it.
const OUT_OF_SCALE: f64 = 1e6;
/// A ramp doubles from half way to the end, and a response that levels off does much less.
const UNSLOWED_RATIO: f64 = 1.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divergence {
    /// As far as the rows go. A longer round might still turn back.
    SoFar,
    Certain,
}

/// `samples` start at a step from the level `from`.
pub fn find(samples: &[Sample], smoothed: &Smoothed, from: f64) -> Option<Divergence> {
    let rows: Vec<&Sample> = samples.iter().filter(|sample| is_whole(sample)).collect();
    // The smaller of two neighbours is never a lone glitch.
    let errors: Vec<f64> = rows.windows(2).map(|pair| pair[0].error().abs().min(pair[1].error().abs())).collect();
    let quarter = |index: usize| &errors[index * errors.len() / 4..(index + 1) * errors.len() / 4];
    let peaks = [0, 1, 2, 3].map(|index| quarter(index).iter().copied().fold(0.0, f64::max));
    let size = (rows.last()?.setpoint - from).abs().max(rows.first()?.error().abs());
    let [first, second, third, last] = peaks;
    if last <= PAST_THE_STEP * size {
        return None;
    }
    let is_out_of_scale = size > 0.0 && second.min(last) > OUT_OF_SCALE * size.max(rows.last()?.setpoint.abs());
    if is_exponential(peaks) || is_out_of_scale {
        return Some(Divergence::Certain);
    }
    // A loop that had arrived, and was then pushed away, met a load.
    if !smoothed.shows(size) || !smoothed.shows((last - size) / 2.0) || second.min(third) < size / 2.0 {
        return None;
    }
    // The output can push no harder, and the error has gone on growing.
    let pinned = rows.iter().rev().take_while(|row| row.output == rows[rows.len() - 1].output).count();
    let (pinned_at, end) = (rows.get(rows.len() - pinned), rows[rows.len() - 1]);
    let is_outrun = pinned_at.is_some_and(|at| at.error() / end.error() < 1.0 / PAST_THE_STEP)
        && smoothed.rows.iter().all(|row| row.error() * end.error() > 0.0)
        && end.error().abs() > last / PAST_THE_STEP;
    if is_outrun && last > FAR_PAST_THE_STEP * size {
        return Some(Divergence::Certain);
    }
    // One slip of a shaft, or one count of a sensor, is a jump and no growth.
    let keeps_growing = second < third && third < last;
    let is_unslowed = keeps_growing && last - size >= UNSLOWED_RATIO * (first.max(second) - size);
    (is_outrun || is_unslowed).then_some(Divergence::SoFar)
}

/// Whether each peak is over twice the one before, at a rate that holds. A lag's start, a power of t, slows down.
fn is_exponential(peaks: [f64; 4]) -> bool {
    let [early, middle, late] = [0, 1, 2].map(|index| (peaks[index + 1] / peaks[index]).log2());
    early.min(middle).min(late) > 1.0 && late >= 0.75 * early.max(middle) && (early + middle + late).is_finite()
}
