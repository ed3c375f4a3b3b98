//! Loads, holds and health, in logs of a heat exchanger whose physics is written here.

use std::collections::VecDeque;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::Run;
use crate::analysis::StepStatus;
use crate::analysis::diagnosis::Kind;
use crate::signal::{Sample, Units};

const PERIOD_S: f64 = 10.0;

/// A gain of 0.8, a lag of 300 s and a dead time of 60 s, under a PI. `load` goes by the row, and another wanders.
fn exchanger((p, ti_s): (f64, f64), rows: usize, wander: f64, load: impl Fn(usize) -> f64) -> Run {
    let mut rng = ChaCha8Rng::seed_from_u64(4);
    let mut normal = move || -> f64 { StandardNormal.sample(&mut rng) };
    let mut pipe = VecDeque::from([50.0; 6]);
    let (mut level, mut integral, mut wandering) = (80.0, 50.0, 0.0);
    let sample = |row: usize| {
        let setpoint = [80.0, 84.0, 80.0, 83.0, 79.0][5 * row / rows];
        let measurement = level + 0.02 * normal();
        integral += p / ti_s * (setpoint - measurement) * PERIOD_S;
        let output = p * (setpoint - measurement) + integral;
        pipe.push_back(output);
        wandering += wander * normal() - wandering / 700.0;
        level +=
            (40.0 + 0.8 * (pipe.pop_front().unwrap() + wandering + load(row)) - level) * -(-PERIOD_S / 300.0).exp_m1();
        Sample { time_s: row as f64 * PERIOD_S, setpoint, measurement, output }
    };
    Run::of((0..rows).map(sample).collect(), Units::default())
}

fn kinds(run: &Run) -> Vec<Kind> {
    run.appraisal().diagnoses.iter().map(|found| found.kind).collect()
}

const SOUND: (f64, f64) = (2.0, 300.0);

#[test]
fn a_load_is_measured_and_ends_the_figures_of_its_step() {
    let run = exchanger(SOUND, 2500, 0.0, |row| if row >= 2250 { -12.0 } else { 0.0 });
    let (findings, metrics) = (run.appraisal(), run.findings().metrics().unwrap());
    let [load] = &findings.loads[..] else { panic!("{:?}", findings.loads) };
    let deepest = run.samples[2250..].iter().map(Sample::error).fold(0.0, f64::max);
    assert!((load.from_s - 22_500.0).abs() <= 2.0 * PERIOD_S && (load.peak_error - deepest).abs() < 0.1, "{load:?}");
    assert!((load.size.unwrap() + 12.0).abs() < 1.0 && (500.0..1200.0).contains(&load.recovery_s.unwrap()), "{load:?}");
    assert!(metrics.status == StepStatus::Stable && metrics.overshoot < Some(2.0), "{metrics:?}");
    assert_eq!(kinds(&run), []);
}

#[test]
fn a_loops_own_swings_and_tails_are_no_loads() {
    for gains in [SOUND, (0.5, 1200.0), (5.5, 130.0), (0.3, 40.0), (7.0, 1e9)] {
        assert_eq!(exchanger(gains, 2500, 0.0, |_| 0.0).findings().loads, [], "{gains:?}");
    }
}

#[test]
fn a_loop_with_no_integrator_shows_its_load_too() {
    let run = exchanger((3.0, 1e12), 2500, 0.0, |row| if (750..800).contains(&row) { -10.0 } else { 0.0 });
    let [load] = &run.findings().loads[..] else { panic!("{:?}", run.findings().loads) };
    assert!((load.from_s - 7500.0).abs() <= 2.0 * PERIOD_S && load.recovery_s.is_some(), "{load:?}");
}

#[test]
fn a_hold_has_its_spread_and_its_time_within_a_band() {
    let run = exchanger(SOUND, 2500, 0.0, |_| 0.0);
    let hold = run.findings().hold.clone().unwrap().with_band(&run.samples, Some(0.02)).unwrap();
    // The noise alone has a deviation of 0.02, and lies within that for 68 % of the time.
    assert!((hold.standard_deviation - 0.021).abs() < 0.003 && (0.1..0.17).contains(&hold.peak_to_peak), "{hold:?}");
    assert!((hold.within_band_percent.unwrap() - 66.0).abs() < 6.0, "{hold:?}");
}

#[test]
fn under_a_wandering_load_a_slow_loop_is_sluggish_and_a_replay_says_what_better_gains_would_leave() {
    let run = exchanger((0.5, 1200.0), 20_000, 0.06, |_| 0.0);
    let findings = run.appraisal();
    assert_eq!(kinds(&run), [Kind::Sluggish]);
    assert!(findings.diagnoses[0].remedy.contains("has an Ms of"), "{findings:?}");
    assert!(findings.steps.iter().all(|step| step.metrics.unwrap().status != StepStatus::Oscillating), "{findings:?}");
    let truly_better = exchanger((2.5, 300.0), 20_000, 0.06, |_| 0.0).findings().health.unwrap().rms_error;
    let health = findings.health.unwrap();
    assert!(health.rms_error > 2.0 * truly_better, "{health:?}");
    assert!((health.better_rms_error.unwrap() / truly_better - 1.0).abs() < 0.2, "{health:?} {truly_better}");
}

#[test]
fn a_sound_loop_under_the_same_load_has_no_symptom() {
    assert_eq!(kinds(&exchanger(SOUND, 20_000, 0.06, |_| 0.0)), []);
}

#[test]
fn each_of_a_row_of_loads_is_found_though_the_loop_rebounds_from_it() {
    let run = exchanger(SOUND, 2500, 0.0, |row| if row >= 2150 && row % 150 < 15 { -12.0 } else { 0.0 });
    let starts_s: Vec<f64> = run.findings().loads.iter().map(|load| (load.from_s / 100.0).round() * 100.0).collect();
    assert_eq!(starts_s, [22_500.0, 24_000.0]);
}
