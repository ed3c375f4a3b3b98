//! Finds where a noisy sensor froze for good. No leap shows that: the noise just ends.

use std::ops::Range;

use crate::signal::Sample;

/// A sensor is noisy if it has turned back this often, and on this share of its readings.
const NOISY_TURNS: (usize, f64) = (10, 0.1);
/// It must never have repeated itself for longer than this, as a quiet one does.
const NOISY_DWELL: usize = 8;
/// A frozen reading lasts this many times as long as any before it, and at least this many rows.
const FROZEN: (usize, usize) = (10, 30);

/// The last rows, if they are frozen. A tachometer that rests at 0, or with the output off, is not.
pub fn ending(samples: &[Sample]) -> Option<Range<usize>> {
    let mut runs = samples.chunk_by(|a, b| a.measurement == b.measurement);
    let last = runs.next_back().filter(|run| run.len() >= FROZEN.1 && run[0].measurement != 0.0)?;
    let (start, longest) = (samples.len() - last.len(), runs.clone().map(<[Sample]>::len).max()?);
    let levels: Vec<f64> = runs.map(|run| run[0].measurement).collect();
    let turns = levels.windows(3).filter(|y| (y[1] - y[0]) * (y[2] - y[1]) < 0.0).count();
    let is_noisy = turns >= NOISY_TURNS.0 && turns as f64 >= NOISY_TURNS.1 * start as f64 && longest <= NOISY_DWELL;
    let is_driven = last.iter().any(|sample| sample.output != 0.0);
    (is_noisy && is_driven && last.len() >= FROZEN.0 * longest).then_some(start..samples.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(reading: impl Fn(f64) -> f64) -> Vec<Sample> {
        let sample = |time_s| Sample { time_s, setpoint: f64::NAN, measurement: reading(time_s), output: 50.0 };
        (0..300).map(f64::from).map(sample).collect()
    }

    #[test]
    fn a_noisy_reading_that_falls_still_is_frozen_and_a_quiet_one_is_not() {
        let noisy = |time_s: f64| 20.0 + 0.01 * time_s + 0.05 * (2.3 * time_s).sin();
        assert_eq!(ending(&log(|time_s| noisy(time_s.min(100.0)))), Some(100..300));
        assert_eq!(ending(&log(|time_s| (20.0 + 0.1 * time_s.min(100.0)).round())), None);
        assert_eq!(ending(&log(|time_s| if time_s < 100.0 { noisy(time_s) } else { 0.0 })), None);
    }
}
