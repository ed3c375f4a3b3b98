//! What the data is like, and the side tests for what a fit alone would hide.

use super::estimator::Estimate;
use super::stretches::Stretches;
use super::{Data, Fit};
use crate::analysis::{median, noise};
use crate::signal::{Sample, range};

/// The test for swapped columns sees at most this many rows.
const SWAP_ROWS: usize = 30_000;
/// Columns are swapped if one lag then fits this well, and is this many samples slow: a controller answers at once.
const SWAPPED_PERCENT: f64 = 80.0;
const SWAPPED_SAMPLES: f64 = 2.0;

/// A reading whose noise is this many counts of its sensor is never still.
const NOISY_COUNTS: f64 = 2.0;
/// A loop within this share of the measurement's range of its setpoint is holding it.
const HELD_SHARE: f64 = 0.1;
/// A leap by this share of the measurement's range, and by this many times its noise, bends a model that ignores it.
const LEAP_SHARE: f64 = 0.15;
const LEAP_SIGMAS: f64 = 10.0;
/// The rows on each side that show a leap to last.
const LASTING_ROWS: usize = 5;

/// What the data is like, before any model.
pub struct Survey {
    pub outputs: (f64, f64),
    pub levels: (f64, f64),
    pub noise: noise::Noise,
    /// From the output's first move to the end.
    pub excited_s: f64,
}

impl Survey {
    pub fn of(data: &Data, wild: &[bool]) -> Self {
        let samples = data.samples;
        let is_tame = |&(row, _): &(usize, &Sample)| wild.get(row) != Some(&true);
        let values = samples.iter().enumerate().filter(is_tame).map(|(_, sample)| sample.measurement);
        let values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        let (low, high) = range(samples.iter().map(|sample| sample.output));
        let before = data.output_before.unwrap_or(if low == high { 0.0 } else { f64::NAN });
        let first = samples.iter().map(|sample| sample.output).find(|output| output.is_finite());
        let moved = samples
            .iter()
            .find(|sample| (sample.output - crate::signal::finite(before).or(first).unwrap_or(0.0)).abs() > 0.0);
        let excited_s = moved.zip(samples.last()).map_or(0.0, |(moved, last)| last.time_s - moved.time_s);
        Self {
            outputs: range([low, high, before]),
            levels: range(values.iter().copied()),
            noise: noise::estimate(&values),
            excited_s,
        }
    }
}

/// The share of rows stuck at the highest or lowest reading while the model moves on.
pub fn clipped_share(samples: &[Sample], survey: &Survey, fit: &Fit) -> Option<f64> {
    let share = |end: f64| {
        let stuck = || samples.iter().zip(&fit.simulated).filter(move |(sample, _)| sample.measurement == end);
        let (low, high) = range(stuck().map(|(_, &simulated)| simulated));
        // A plant that rests where it began is not clipped.
        let is_start =
            samples.iter().find(|sample| sample.measurement.is_finite()).is_some_and(|first| first.measurement == end);
        let moves_on = high - low > 0.05 * (survey.levels.1 - survey.levels.0) + 3.0 * survey.noise.resolution;
        // A load that was fitted can keep the model there too, but a noisy reading never stays on one value.
        let others = samples.iter().map(|sample| sample.measurement).filter(|&level| level != end);
        let noise = noise::estimate(&others.collect::<Vec<_>>());
        let is_noisy =
            noise.sigma > NOISY_COUNTS * noise.resolution && noise.sigma > 1e-4 * (survey.levels.1 - survey.levels.0);
        let is_clipped = is_noisy && end != 0.0 || moves_on && !fit.plant.sticks() && fit.percent < 99.0;
        // Friction holds a loop a little past its setpoint, and for a while after the next step.
        let is_held =
            stuck().take(1).all(|(sample, _)| sample.error().abs() < HELD_SHARE * (survey.levels.1 - survey.levels.0));
        if is_clipped && !is_start && !is_held { stuck().count() as f64 / samples.len() as f64 } else { 0.0 }
    };
    Some(share(survey.levels.0).max(share(survey.levels.1))).filter(|&share| share > 0.1)
}

/// The time and the size of the first large and lasting leap that the model does not make.
pub fn unexplained_leap(source: &Stretches, survey: &Survey, fit: &Fit) -> Option<(f64, f64)> {
    let samples = source.data.samples;
    let least = (LEAP_SHARE * (survey.levels.1 - survey.levels.0)).max(LEAP_SIGMAS * survey.noise.sigma);
    source.ranges.iter().find_map(|range| {
        let is_fitted =
            |row: &usize| !source.wild[*row] && (samples[*row].measurement + fit.simulated[*row]).is_finite();
        let rows: Vec<usize> = range.clone().filter(is_fitted).collect();
        rows.windows(2 * LASTING_ROWS).find_map(|rows| {
            let (before, after) = rows.split_at(LASTING_ROWS);
            let leap = samples[after[0]].measurement - samples[before[LASTING_ROWS - 1]].measurement;
            if leap.abs() <= least {
                return None;
            }
            let error = |rows: &[usize]| {
                median(rows.iter().map(|row| samples[*row].measurement - fit.simulated[*row]).collect())
            };
            ((error(after)? - error(before)?) / leap > 0.5).then_some((samples[after[0]].time_s, leap))
        })
    })
}

/// Says so if the columns make much more sense in other roles.
pub fn swapped(source: &Stretches, percent: Option<f64>, has_feedback: bool) -> Option<String> {
    const SETPOINT_AND_OUTPUT: &str = "setpoint and output";
    type Swap = (&'static str, bool, fn(&Sample) -> (f64, f64));
    let swaps: [Swap; 3] = [
        ("measurement and output", false, |sample| (sample.output, sample.measurement)),
        (SETPOINT_AND_OUTPUT, true, |sample| (sample.measurement, sample.setpoint)),
        ("setpoint and measurement", true, |sample| (sample.setpoint, sample.output)),
    ];
    let rows = source.longest();
    // An output that answers the measurement is no setpoint.
    let possible = swaps.into_iter().filter(|swap| !(has_feedback && swap.0 == SETPOINT_AND_OUTPUT));
    let tried = possible.filter_map(|(names, has_setpoint, swap)| {
        let thinned = rows.iter().step_by(rows.len().div_ceil(SWAP_ROWS));
        let samples: Vec<Sample> = thinned
            .map(|sample| (swap(sample), sample))
            .map(|((measurement, output), sample)| Sample { measurement, output, ..*sample })
            .collect();
        let swapped = Stretches::new(Data { cancel: source.data.cancel, ..Data::of(&samples) })?;
        let fit = Estimate::rough(&swapped)?.fit(&swapped)?;
        // In closed loop the measurement does follow the setpoint, with a gain of 1.
        let is_the_loop = has_setpoint && (fit.plant.gain() - 1.0).abs() < 0.2;
        let is_slow = fit.plant.time_scale_s() > SWAPPED_SAMPLES * swapped.period_s
            && fit.sigma(|plant| plant.time_scale_s().ln()) < 0.3;
        (is_slow && !is_the_loop).then_some((names, fit.percent))
    });
    let (names, better) = tried.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let advice = "Check --setpoint-col, --measurement-col and --output-col.";
    (better >= SWAPPED_PERCENT && 100.0 - better < 0.5 * (100.0 - percent.unwrap_or(0.0)))
        .then(|| format!("The {names} columns look swapped: the other way round, a model fits {better:.0} %. {advice}"))
}
