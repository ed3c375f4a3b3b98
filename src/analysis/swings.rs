//! Whether the swings of a step response are the loop's own oscillation, or a wandering load's.

use super::median;
use super::smoothed::Smoothed;
use crate::signal::{Sample, range};

/// Swings die out if each is less than this share of the one before.
const SUSTAINED_RATIO: f64 = 0.8;
/// A wandering load makes swings too, so they are an oscillation only if they keep time: over the last turns, this share
/// of the periods is within this ratio of the usual one. Too few turns to show that must swing by this share of the step.
const TIMED_TURNS: std::ops::RangeInclusive<usize> = 5..=16;
const TIMELY_SHARE: f64 = 0.75;
const PERIOD_RATIO: f64 = 1.25;
const LARGE_SWING_SHARE: f64 = 0.25;
/// What a loop does in the last half of a step that lasts this many response times is no longer the step's doing, if it
/// turns this often there.
const LONG_RESPONSE_TIMES: f64 = 10.0;
const WANDERING_TURNS: usize = 4;

/// An earlier swing and the last, if they are those of an oscillation after a step of `size`.
pub fn oscillation(smoothed: &Smoothed, turns: &[Sample], period_s: f64, size: Option<f64>) -> Option<(f64, f64)> {
    let large_share = if turns.len() < *TIMED_TURNS.start() { LARGE_SWING_SHARE } else { 1.0 };
    let is_large = |swing: f64| size.is_some_and(|size| swing > large_share * size);
    sustained(smoothed, turns, period_s).filter(|&(_, last)| is_large(last) || keeps_time(turns))
}

/// An earlier swing and the last, if swings keep their size over the later turns and go on into the last period.
fn sustained(smoothed: &Smoothed, turns: &[Sample], period_s: f64) -> Option<(f64, f64)> {
    let turns = &turns[turns.len().saturating_sub(6)..];
    let swings: Vec<f64> = turns.windows(2).map(|pair| (pair[1].measurement - pair[0].measurement).abs()).collect();
    let ([first, .., last], [from, .., to]) = (&swings[..], turns) else { return None };
    // A sine strays from its mean by 0.32 of its swing on average, and a calm with a few dips by far less.
    let [early, late] = [from, to].map(|turn| turn.time_s / smoothed.duration_s());
    let level = smoothed.mean(early, late, |row| row.measurement);
    let strays = smoothed.mean(early, late, |row| (row.measurement - level).abs());
    let is_sustained = to.time_s >= smoothed.duration_s() - period_s
        && *last >= first * SUSTAINED_RATIO.powi(swings.len() as i32 - 1)
        && strays > 0.1 * swings.iter().sum::<f64>() / swings.len() as f64;
    is_sustained.then_some((*first, *last))
}

fn keeps_time(turns: &[Sample]) -> bool {
    let turns = &turns[turns.len().saturating_sub(*TIMED_TURNS.end())..];
    let periods_s: Vec<f64> = turns.windows(3).map(|three| three[2].time_s - three[0].time_s).collect();
    let usual_s = median(periods_s.clone()).unwrap_or(0.0);
    let timely =
        periods_s.iter().filter(|&period_s| (usual_s / PERIOD_RATIO..=usual_s * PERIOD_RATIO).contains(period_s));
    TIMED_TURNS.contains(&turns.len()) && timely.count() as f64 >= TIMELY_SHARE * periods_s.len() as f64
}

/// How far the measurement strays from its mean long after the step, if it keeps doing so.
pub fn wandering(smoothed: &Smoothed, turns: &[Sample], response_s: f64) -> Option<f64> {
    let late = &turns[turns.partition_point(|turn| turn.time_s < smoothed.duration_s() / 2.0)..];
    let level = smoothed.mean(0.5, 1.0, |row| row.measurement);
    (late.len() >= WANDERING_TURNS && smoothed.duration_s() > LONG_RESPONSE_TIMES * response_s && !keeps_time(turns))
        .then(|| range(late.iter().map(|turn| (turn.measurement - level).abs())).1)
}
