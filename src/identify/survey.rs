//! What the data is like, and the side tests for what a fit alone would hide.

use super::grid::{Grid, Stretches};
use super::search::{Minimum, best, descend, first_order};
use super::select::earns;
use super::structure::{Guess, Lags, Structure};
use super::{Data, Family, Fit, ModelKind};
use crate::analysis::{median, noise};
use crate::signal::{Sample, range};

/// For the side tests, which need not see every row.
pub const TEST_POINTS: usize = 3000;

/// A leap by this share of the measurement's range, and by this many times its noise, bends a model that ignores it.
const LEAP_SHARE: f64 = 0.15;
const LEAP_SIGMAS: f64 = 10.0;
/// The rows on each side that show a leap to last.
const LASTING_ROWS: usize = 5;

/// A cost that is higher by less than this many points' shares is within three standard deviations.
const SAME_COST_POINTS: f64 = 9.0;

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
        if moves_on && !is_start && fit.percent < 99.0 { stuck().count() as f64 / samples.len() as f64 } else { 0.0 }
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

/// The share by which the gain differs, if half the dead time fits as well. Where the readings around a step are
/// missing, the two trade off, and a fit that stops at the edge of that valley seems sure of both.
pub fn gain_traded_for_delay(grid: &Grid, found: &Minimum) -> Option<f64> {
    let here = Minimum::of(grid, found.guess.clone())?.solution;
    let there = Minimum::of(grid, Guess { delay_s: found.guess.delay_s / 2.0, ..found.guess.clone() })?.solution;
    let is_as_good = there.cost <= here.cost * (1.0 + SAME_COST_POINTS / grid.count as f64) + 1e-8 * grid.spread;
    is_as_good.then(|| (there.shared[0] / here.shared[0] - 1.0).abs())
}

/// The ratio of the gains at the two ends of the output's range, if a curve fits much better than a line.
pub fn curvature(grid: &Grid, found: &Minimum, survey: &Survey) -> Option<f64> {
    let straight = Minimum::of(grid, found.guess.clone())?;
    let structure = Structure { curved: true, ..found.guess.structure };
    // A curve can pass for an integrator, so where the fit is poor a plain lag is tried afresh.
    let is_poor = straight.solution.cost > 1e-3 * grid.spread;
    let afresh =
        is_poor.then(|| first_order(grid, Structure { lags: Lags::One, integrator: false, ..structure })).flatten();
    let curved = best(descend(grid, &found.guess.with(structure)).into_iter().chain(afresh))?;
    let (shared, reference) = (&curved.solution.shared, super::solve::reference_output(grid, &found.guess.structure));
    // The slopes over the lower and the upper half of the range.
    let slope = |share: f64| {
        shared[0]
            + 2.0
                * shared[shared.len() - 1]
                * (survey.outputs.0 + share * (survey.outputs.1 - survey.outputs.0) - reference)
    };
    let ratio =
        if slope(0.25) * slope(0.75) > 0.0 { (slope(0.25) / slope(0.75)).max(slope(0.75) / slope(0.25)) } else { 99.0 };
    let is_clear = curved.solution.cost < 0.5 * straight.solution.cost && earns(grid, &curved, &straight, 0.02);
    (is_clear && ratio > 1.4).then_some(ratio)
}

/// The fit on the last third, of a model fitted to the rest.
pub fn held_out(grid: Grid, found: &Minimum) -> Option<f64> {
    let last = grid.stretches.last()?;
    let from = grid.points().nth(2 * grid.points().count() / 3)?.row.max(last.points.get(last.points.len() / 4)?.row);
    let spread =
        |rows: &[Sample]| Some(range(rows.iter().map(|sample| sample.output))).map_or(0.0, |(low, high)| high - low);
    let (early, late) = grid.data.samples[grid.points().next()?.row..=last.points.last()?.row]
        .split_at(from - grid.points().next()?.row);
    let tested = grid.clone().keeping(|point| !point.wild && point.row >= from);
    let is_lively = tested.spread / tested.count as f64 > 0.1 * grid.spread / grid.count as f64;
    if grid.count < 90 || !is_lively || spread(early).min(spread(late)) < 0.2 * spread(early).max(spread(late)) {
        return None;
    }
    let errors = descend(&grid.keeping(|point| !point.wild && point.row < from), &found.guess)?.solution.errors;
    let cost: f64 =
        errors.iter().zip(tested.points()).filter(|(_, point)| !point.wild).map(|(error, _)| error * error).sum();
    Some(100.0 * (1.0 - (cost / tested.spread).sqrt()))
}

/// Says so if the columns make much more sense in other roles.
pub fn swapped(source: &Stretches, percent: Option<f64>) -> Option<String> {
    type Swap = (&'static str, bool, fn(&Sample) -> (f64, f64));
    let swaps: [Swap; 3] = [
        ("measurement and output", false, |sample| (sample.output, sample.measurement)),
        ("setpoint and output", true, |sample| (sample.measurement, sample.setpoint)),
        ("setpoint and measurement", true, |sample| (sample.setpoint, sample.output)),
    ];
    let rows = &source.data.samples[source.ranges.iter().max_by_key(|range| range.len())?.clone()];
    let tried = swaps.into_iter().filter_map(|(names, has_setpoint, swap)| {
        let thinned = rows.iter().step_by(rows.len().div_ceil(10 * TEST_POINTS));
        let samples: Vec<Sample> = thinned
            .map(|sample| (swap(sample), sample))
            .map(|((measurement, output), sample)| Sample { measurement, output, ..*sample })
            .collect();
        let (low, high) = range(samples.iter().map(|sample| sample.output));
        let fit = (low < high).then(|| {
            super::fit(Data { cancel: source.data.cancel, ..Data::of(&samples) }, Family::Only(ModelKind::Fopdt))
        })??;
        // In closed loop the measurement does follow the setpoint, with a gain of 1.
        let is_the_loop = has_setpoint && (fit.plant.gain() - 1.0).abs() < 0.2;
        (!is_the_loop).then_some((names, fit.percent))
    });
    let (names, better) = tried.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let advice = "Check --setpoint-col, --measurement-col and --output-col.";
    (better >= 70.0 && 100.0 - better < 0.5 * (100.0 - percent.unwrap_or(0.0)))
        .then(|| format!("The {names} columns look swapped: the other way round, a model fits {better:.0} %. {advice}"))
}
