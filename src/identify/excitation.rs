//! What moved the output: a plan, or feedback, and whether anything outside the loop did.
//!
//! A loop that only holds its setpoint has u = −C·y in every row, and a fit to that finds −1/C.

use nalgebra::{DMatrix, DVector};

use crate::analysis::median;
use crate::signal::{Sample, range};

/// An output that stands still or keeps its pace in this share of the rows follows a plan.
const PLANNED_SHARE: f64 = 0.9;
/// A change of pace under this share of the output's range is rounding, or a wavering clock.
const STRAIGHT_SHARE: f64 = 1e-4;
/// The output's changes are predicted from so many of its own, and of the measurement's.
const OUTPUT_LAGS: usize = 6;
const MEASUREMENT_LAGS: usize = 4;
const MAX_ROWS: usize = 20_000;
const MIN_ROWS: usize = 40;
/// Feedback explains at least this share of what the output's own past does not.
const FEEDBACK_SHARE: f64 = 0.5;
/// A test signal or an unlogged step of the setpoint is an unexplained change of this share of the output's range, and
/// of this many of the usual ones.
const EVENT_SHARE: f64 = 0.15;
const EVENT_SIGMAS: f64 = 10.0;
/// A measurement this many of its standard deviations from where it is held was not put there by noise or a drift.
const FAR_SIGMAS: f64 = 8.0;
/// A transient starts with this many times the largest error that it has after its first third.
const CLOSED_RATIO: f64 = 1.25;
/// A loop whose output is at a limit for under this share of the rows is stable.
const CALM_LIMIT_SHARE: f64 = 0.2;
const PINNED_ROWS: usize = 5;
/// The standard deviation of a normal distribution, over its median absolute deviation.
const SIGMA_PER_MAD: f64 = 1.4826;

#[derive(Clone, Copy, Debug, Default)]
pub struct Excitation {
    /// The output follows a plan, as in a step test.
    pub is_planned: bool,
    /// The output answers the measurement in its own row.
    pub answers_at_once: bool,
    /// The sign of the gains, if feedback shows and the loop is stable.
    pub direction: Option<f64>,
    pub follows_setpoint: bool,
    /// Nothing but feedback moved it.
    pub only_holds: bool,
}

impl Excitation {
    /// Of all the `samples`, and of their `longest` unbroken stretch.
    pub fn of(samples: &[Sample], longest: &[Sample]) -> Self {
        let (low, high) = range(samples.iter().map(|sample| sample.output));
        let bends = longest.windows(3).map(|three| three[2].output - 2.0 * three[1].output + three[0].output);
        let straight = bends.filter(|bend| bend.abs() <= STRAIGHT_SHARE * (high - low)).count();
        let is_on_off = samples.iter().all(|sample| !(low < sample.output && sample.output < high));
        let follows_setpoint = follows_setpoint(samples);
        let feedback = LinearLaw::of(longest, (low, high));
        let has_feedback = feedback.as_ref().is_some_and(|feedback| feedback.share > FEEDBACK_SHARE);
        let is_straight = straight as f64 >= PLANNED_SHARE * longest.len() as f64;
        let is_planned = is_on_off || is_straight && !follows_setpoint && !has_feedback;
        let (lowest, highest) = range(samples.iter().map(|sample| sample.setpoint));
        let (least, most) = range(samples.iter().map(|sample| sample.measurement));
        let is_moved = highest - lowest > (most - least) / 10.0
            || feedback.as_ref().is_some_and(|feedback| feedback.has_events)
            || has_transient(samples, (low, high));
        // A loop of the wrong sign ends up at a limit.
        let at_limits = samples.iter().filter(|sample| !(low < sample.output && sample.output < high)).count();
        let is_calm = follows_setpoint || (at_limits as f64) < CALM_LIMIT_SHARE * samples.len() as f64;
        Self {
            is_planned: is_planned && !follows_setpoint,
            answers_at_once: !is_planned
                && feedback.as_ref().is_none_or(|feedback| feedback.prompt_share > FEEDBACK_SHARE / 5.0),
            direction: feedback.filter(|_| has_feedback && is_calm).map(|feedback| feedback.direction),
            follows_setpoint,
            only_holds: !is_planned && !is_moved && (has_feedback || follows_setpoint),
        }
    }
}

fn middle(values: impl Iterator<Item = f64>) -> f64 {
    median(values.filter(|value| value.is_finite()).collect()).unwrap_or(f64::NAN)
}

/// Whether the measurement is mostly near the setpoint, beside all the ground that the two cover.
fn follows_setpoint(samples: &[Sample]) -> bool {
    let (low, high) = range(samples.iter().flat_map(|sample| [sample.measurement, sample.setpoint]));
    let errors = samples.iter().map(Sample::error);
    let has_both_signs = errors.clone().any(|error| error > 0.0) && errors.clone().any(|error| error < 0.0);
    has_both_signs
        && middle(errors.clone()).abs() < 0.08 * (high - low)
        && middle(errors.map(f64::abs)) < 0.25 * (high - low)
}

/// Whether the measurement starts far from where it ends up, or leaves that by far while the output meets a limit.
fn has_transient(samples: &[Sample], limits: (f64, f64)) -> bool {
    fn levels(rows: &[Sample]) -> impl Iterator<Item = f64> + Clone {
        rows.iter().map(|row| row.measurement).filter(|level| level.is_finite())
    }
    let distance_in_sigmas = |level: f64, rows: &[Sample]| {
        let held = middle(levels(rows));
        let (low, high) = range(levels(rows).map(|level| level - held));
        let sigma = (SIGMA_PER_MAD * middle(levels(rows).map(|level| (level - held).abs()))).max((high - low) / 100.0);
        (level - held).abs() / sigma
    };
    let late = &samples[2 * samples.len() / 3..];
    let (low, high) = range(levels(late));
    let first = middle(levels(samples).take(3));
    // A loop that is on its way closes its error. One that a load pushes about starts just anywhere.
    let later_error = range(samples[samples.len() / 3..].iter().map(|sample| sample.error().abs())).1;
    let is_pushed_about = samples.first().is_some_and(|row| (row.setpoint - first).abs() < CLOSED_RATIO * later_error);
    let starts_far = (first - high).max(low - first) > FAR_SIGMAS / 4.0 * (high - low) && !is_pushed_about;
    let (least, most) = range(levels(samples));
    // An output that stands still only because the measurement does has met no limit.
    let is_pinned = |run: &&[Sample]| {
        let (low, high) = range(levels(run));
        run.len() >= PINNED_ROWS && [limits.0, limits.1].contains(&run[0].output) && high - low > (most - least) / 10.0
    };
    let pinned = samples.chunk_by(|a, b| a.output == b.output).filter(is_pinned);
    let (low, high) = range(
        pinned.flat_map(|run| [&run[..PINNED_ROWS], &run[run.len() - PINNED_ROWS..]]).map(|rows| middle(levels(rows))),
    );
    starts_far
        || [low, high].into_iter().any(|level| level.is_finite() && distance_in_sigmas(level, samples) > FAR_SIGMAS)
}

/// A linear law from the measurement to the output, where that is within its limits.
struct LinearLaw {
    /// Of what the output's own past leaves unexplained, the share that the measurement explains.
    share: f64,
    /// Of what all earlier rows leave, the share that the row's own measurement explains.
    prompt_share: f64,
    direction: f64,
    has_events: bool,
}

impl LinearLaw {
    fn of(samples: &[Sample], (low, high): (f64, f64)) -> Option<Self> {
        let level = middle(samples.iter().map(|sample| sample.measurement));
        let is_free = |row: &Sample| low < row.output && row.output < high && row.measurement.is_finite();
        let is_steady = |rows: &[Sample]| {
            range(rows.iter().map(|row| row.setpoint)).0 >= range(rows.iter().map(|row| row.setpoint)).1
        };
        let windows = samples.windows(OUTPUT_LAGS + 2).step_by(samples.len().div_ceil(MAX_ROWS));
        let mut entries = Vec::new();
        let mut changes = Vec::new();
        for rows in windows.filter(|rows| rows.iter().all(is_free) && is_steady(rows)) {
            let change =
                |back: usize, of: fn(&Sample) -> f64| of(&rows[OUTPUT_LAGS + 1 - back]) - of(&rows[OUTPUT_LAGS - back]);
            let before = &rows[OUTPUT_LAGS];
            changes.push(change(0, |row| row.output));
            entries.push(1.0);
            entries.extend((1..=OUTPUT_LAGS).map(|back| change(back, |row| row.output)));
            entries.push(if before.setpoint.is_finite() { -before.error() } else { before.measurement - level });
            entries.extend((0..MEASUREMENT_LAGS).rev().map(|back| change(back, |row| row.measurement)));
        }
        if changes.len() < MIN_ROWS {
            return None;
        }
        let terms = DMatrix::from_row_slice(changes.len(), entries.len() / changes.len(), &entries);
        let changes = DVector::from_vec(changes);
        let solve = |count: usize| {
            let terms = terms.columns(0, count);
            let mut gram = terms.tr_mul(&terms);
            gram.set_diagonal(&gram.diagonal().map(|size| size * (1.0 + 1e-10) + f64::MIN_POSITIVE));
            let found = gram.cholesky()?.solve(&terms.tr_mul(&changes));
            Some((&changes - terms * &found, found))
        };
        let (own, _) = solve(OUTPUT_LAGS + 1)?;
        let (earlier, _) = solve(terms.ncols() - 1)?;
        let (left, law) = solve(terms.ncols())?;
        let usual = SIGMA_PER_MAD * middle(left.iter().map(|change| change.abs()));
        let answers = law.rows(law.len() - 2, 2);
        Some(Self {
            share: 1.0 - left.norm_squared() / own.norm_squared(),
            prompt_share: 1.0 - left.norm_squared() / earlier.norm_squared(),
            // The first answer to a rise is against it, whether it comes in the same row or in the next.
            direction: -if answers[1].abs() > answers[0].abs() / 4.0 { answers[1] } else { answers[0] }.signum(),
            has_events: left.amax() > (EVENT_SHARE * (high - low)).max(EVENT_SIGMAS * usual),
        })
    }
}
