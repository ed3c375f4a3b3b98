//! A seeded family of loops, each with a known fault or none.

use std::collections::VecDeque;
use std::f64::consts::{PI, TAU};

use num_complex::Complex64;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, StandardNormal, Uniform};

use super::examine;
use super::finding::Kind;
use crate::signal::Sample;

const SEEDS: u64 = 20;
const CAUSES: [Kind; 6] =
    [Kind::Instability, Kind::LimitCycle, Kind::Stiction, Kind::PeriodicLoad, Kind::Ringing, Kind::Sluggish];

#[derive(Clone, Copy)]
enum Load {
    None,
    /// A random drift with this standard deviation.
    Wandering(f64),
    Sine {
        period_rows: f64,
    },
    /// It takes most of the output for a fifth of each period.
    Shots {
        period_rows: f64,
    },
    /// A sine in the angle that the measurement, a speed, has turned through.
    Cogging {
        period_rows: f64,
    },
}

/// A well tuned loop around a measurement of 50 and an output of 50. Its times are in rows until it is logged.
#[derive(Clone)]
struct SwingingLoop {
    seed: u64,
    gain: f64,
    is_integrating: bool,
    lag_rows: f64,
    delay_rows: usize,
    p: f64,
    integral_rows: f64,
    derivative_rows: f64,
    sigma: f64,
    /// The valve stays until the output is this far from it, and then jumps there.
    sticking_band: f64,
    load: Load,
    step: f64,
    row_s: f64,
    measurement_unit: f64,
    output_unit: f64,
}

impl SwingingLoop {
    fn drawn(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut between = |low: f64, high: f64| Uniform::new(low, high).unwrap().sample(&mut random);
        let is_integrating = seed % 4 == 3;
        let gain = between(0.6, 2.0);
        let delay_rows = between(3.0, 8.0).floor();
        let lag_rows = delay_rows * if is_integrating { 12.0 } else { between(0.0, 2.5).exp() };
        Self {
            seed,
            gain,
            is_integrating,
            lag_rows,
            delay_rows: delay_rows as usize,
            p: between(0.25, 0.4) * lag_rows / gain / delay_rows,
            integral_rows: lag_rows.min(12.0 * delay_rows),
            derivative_rows: if seed % 3 == 2 { 0.2 * delay_rows } else { 0.0 },
            sigma: between(0.01, 0.06),
            sticking_band: 0.0,
            load: Load::None,
            step: 6.0,
            row_s: 10f64.powf(between(-3.0, 1.5)),
            measurement_unit: 10f64.powf(between(-2.0, 2.0)),
            output_unit: [1.0, 2.55, -0.01, 40.95, 0.12][seed as usize % 5],
        }
    }

    /// With every gain at this share of what makes the loop unstable.
    fn at_share_of_ultimate(self, share: f64) -> Self {
        let undelayed = |radians: f64| {
            let s = Complex64::new(0.0, radians);
            let controller = self.p * (1.0 + 1.0 / (self.integral_rows * s) + self.derivative_rows * s);
            controller * self.gain / (self.lag_rows * s + f64::from(!self.is_integrating))
        };
        let phase = |radians: f64| undelayed(radians).arg() - radians * (self.delay_rows as f64 + 0.5);
        let crossover = (1..3000).map(|k| f64::from(k) / 1000.0).find(|&radians| phase(radians) < -PI).unwrap();
        Self { p: self.p * share / undelayed(crossover).norm(), ..self }
    }

    fn loaded(self, load: fn(f64) -> Load, period_delays: f64) -> Self {
        Self { load: load(period_delays * (self.delay_rows as f64 + 0.37)), ..self }
    }

    /// The setpoint steps up after a third, and back after two.
    fn log(&self) -> Vec<Sample> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mut normal = || -> f64 { StandardNormal.sample(&mut random) };
        let third = 300 * self.delay_rows;
        let mut pipe = VecDeque::from(vec![50.0; self.delay_rows]);
        let [mut level, mut last, mut integral, mut valve] = [50.0; 4];
        let [mut drift, mut turned] = [0.0; 2];
        let row = |row: usize| {
            let setpoint = if row / third == 1 { 50.0 + self.step } else { 50.0 };
            let measurement = level + self.sigma * normal();
            let error = setpoint - measurement;
            let wanted = self.p * (error + self.derivative_rows * (last - measurement)) + integral;
            let output = wanted.clamp(0.0, 100.0);
            last = measurement;
            if output == wanted {
                integral += self.p * error / self.integral_rows;
            }
            if (output - valve).abs() > self.sticking_band {
                valve = output;
            }
            let memory_rows = third as f64 / 5.0;
            drift += normal() * (2.0 / memory_rows).sqrt() - drift / memory_rows;
            turned += level / 50.0;
            let load = match self.load {
                Load::None => 0.0,
                Load::Wandering(sigma) => sigma * drift,
                Load::Sine { period_rows } => 4.0 * (TAU * row as f64 / period_rows).sin(),
                Load::Shots { period_rows } => -45.0 * f64::from((row as f64 / period_rows).fract() > 0.8),
                Load::Cogging { period_rows } => 4.0 * (TAU * turned / period_rows).sin(),
            };
            pipe.push_back(valve);
            let push = self.gain * (pipe.pop_front().unwrap() - 50.0 + load);
            level += match self.is_integrating {
                true => push / self.lag_rows,
                false => (50.0 + push - level) * -(-1.0 / self.lag_rows).exp_m1(),
            };
            Sample {
                time_s: row as f64 * self.row_s,
                setpoint: setpoint * self.measurement_unit,
                measurement: measurement * self.measurement_unit,
                output: output * self.output_unit,
            }
        };
        (0..3 * third).map(row).collect()
    }

    fn kinds(&self) -> Vec<Kind> {
        examine(&self.log(), &[], &[], &[]).diagnoses.iter().map(|found| found.kind).collect()
    }
}

/// No loop is given a cause but those `allowed`, and at least so many are given one of them.
#[track_caller]
fn assert_named(allowed: &[Kind], at_least: usize, with_fault: impl Fn(SwingingLoop) -> SwingingLoop) {
    let found: Vec<Vec<Kind>> = (0..SEEDS).map(|seed| with_fault(SwingingLoop::drawn(seed)).kinds()).collect();
    let is_wrong = |kind: &Kind| CAUSES.contains(kind) && !allowed.contains(kind);
    let named = found.iter().filter(|kinds| kinds.iter().any(|kind| allowed.contains(kind))).count();
    assert!(!found.iter().flatten().any(is_wrong) && named >= at_least, "{named} named: {found:?}");
}

fn sine(period_rows: f64) -> Load {
    Load::Sine { period_rows }
}

#[test]
fn a_well_tuned_loop_has_no_fault_even_under_a_wandering_load() {
    assert_named(&[], 0, |healthy| healthy);
    assert_named(&[], 0, |healthy| SwingingLoop { load: Load::Wandering(2.0), ..healthy });
    assert_named(&[], 0, |healthy| SwingingLoop { load: Load::Wandering(2.0), step: 0.0, ..healthy });
}

#[test]
fn too_much_gain_is_a_limit_cycle() {
    assert_named(&[Kind::LimitCycle], 19, |healthy| healthy.at_share_of_ultimate(1.4));
    assert_named(&[Kind::LimitCycle], 19, |healthy| SwingingLoop { step: 0.0, ..healthy.at_share_of_ultimate(1.4) });
}

#[test]
fn a_limit_cycle_shows_within_five_cycles_of_a_long_rise() {
    for seed in 0..SEEDS {
        let slow = SwingingLoop {
            is_integrating: true,
            lag_rows: 300.0,
            integral_rows: 1e9,
            step: 20.0,
            ..SwingingLoop::drawn(seed)
        };
        let log = slow.at_share_of_ultimate(5.0).log();
        let stepped = &log[log.len() / 3..];
        let crosses = |row: &usize| stepped[row - 1].error() * stepped[*row].error() < 0.0;
        let end = (1..stepped.len()).filter(crosses).nth(9).unwrap();
        let found = examine(&stepped[..end], &[], &[], &[]).diagnoses;
        assert_eq!(found.first().map(|found| found.kind), Some(Kind::LimitCycle), "{seed}");
    }
}

#[test]
fn a_swing_that_has_not_reached_a_limit_yet_is_an_instability() {
    for seed in 0..SEEDS {
        let mut log = SwingingLoop::drawn(seed).at_share_of_ultimate(1.25).log();
        let is_small = |sample: &Sample| (sample.output / log[0].output - 1.0).abs() < 0.7;
        let rows = log.iter().position(|sample| !is_small(sample)).unwrap();
        log.truncate(rows);
        assert_eq!(
            examine(&log, &[], &[], &[]).diagnoses.first().map(|found| found.kind),
            Some(Kind::Instability),
            "{seed}"
        );
    }
}

#[test]
fn a_sticking_valve_is_stiction() {
    assert_named(&[Kind::Stiction], 17, |healthy| SwingingLoop { sticking_band: 3.0, ..healthy });
    assert_named(&[Kind::Stiction], 15, |healthy| SwingingLoop {
        sticking_band: 3.0,
        load: Load::Wandering(0.5),
        ..healthy
    });
}

#[test]
fn a_swing_that_keeps_its_phase_through_steps_is_a_load() {
    for period_delays in [10.0, 40.0] {
        assert_named(&[Kind::PeriodicLoad], 19, |healthy| healthy.loaded(sine, period_delays));
    }
}

#[test]
fn a_sine_under_one_setpoint_is_given_no_cause() {
    let unstepped = |healthy: SwingingLoop| SwingingLoop { step: 0.0, ..healthy.loaded(sine, 30.0) };
    assert_named(&[Kind::Oscillation], 20, unstepped);
}

#[test]
fn recoveries_from_loads_are_not_blamed_on_the_gains() {
    for step in [0.0, 6.0] {
        let shots = |period_rows| Load::Shots { period_rows };
        assert_named(&[Kind::PeriodicLoad], 14, |healthy| SwingingLoop { step, ..healthy.loaded(shots, 80.0) });
    }
}

#[test]
fn a_ripple_that_follows_the_speed_is_a_load() {
    let cogging = |period_rows| Load::Cogging { period_rows };
    assert_named(&[Kind::PeriodicLoad], 19, |healthy| SwingingLoop { step: 15.0, ..healthy.loaded(cogging, 12.0) });
}

#[test]
fn a_loop_near_its_ultimate_gain_rings() {
    assert_named(&[Kind::Ringing], 19, |healthy| healthy.at_share_of_ultimate(0.8));
}

#[test]
fn a_loop_far_slower_than_its_plant_is_sluggish() {
    let slow = |healthy: SwingingLoop| {
        let lag_rows = 2.0 * healthy.delay_rows as f64;
        SwingingLoop { is_integrating: false, lag_rows, integral_rows: lag_rows, p: 0.08 / healthy.gain, ..healthy }
    };
    assert_named(&[Kind::Sluggish], 19, slow);
}
