use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::finding::Kind;
use super::integrator::AntiWindup;
use super::logged_step::Stepped;
use super::*;
use crate::control::{ControlLaw, DerivativeOn, Filter, FirmwarePid, IntegralClamp, OutputLimits};

const DT_S: f64 = 0.1;
const PLAIN: ControlLaw = ControlLaw { filter: Filter::FixedS(0.0), weighted: false, ..ControlLaw::OURS };
const SKETCH: ControlLaw = ControlLaw {
    derivative_on: DerivativeOn::Error,
    integral_clamp: IntegralClamp::ErrorSeconds(60.0),
    slew_per_s: 300.0,
    ..PLAIN
};
const SMALL: [f64; 4] = [40.0, 44.0, 39.0, 43.0];
const LARGE: [f64; 4] = [40.0, 44.0, 39.0, 92.0];

/// A heater with two lags under `control(row, setpoint, measurement)`, printed to three decimals.
fn log(setpoints: [f64; 4], sigma: f64, mut control: impl FnMut(usize, f64, f64) -> f64) -> Vec<Sample> {
    let (mut random, mut lags) = (ChaCha8Rng::seed_from_u64(1), [20.0; 2]);
    let printed = |value: f64| (value * 1e3).round() / 1e3;
    let row = |row: usize| {
        let noise: f64 = StandardNormal.sample(&mut random);
        let (setpoint, measurement) = (setpoints[row / 400], 20.0 + lags[1] + sigma * noise);
        let output = control(row, setpoint, measurement);
        lags[1] += (lags[0] - lags[1]) * DT_S / 0.8;
        lags[0] += (0.8 * output - lags[0]) * DT_S / 5.0;
        Sample { time_s: row as f64 * DT_S, setpoint, measurement: printed(measurement), output: printed(output) }
    };
    (0..1600).map(row).collect()
}

fn firmware(law: ControlLaw, gains: PidGains) -> FirmwarePid {
    let mut pid = FirmwarePid::new(law, gains, OutputLimits::new(0.0, 100.0).unwrap()).unwrap();
    pid.settle(40.0, 25.0);
    pid
}

fn under(law: ControlLaw, gains: PidGains, setpoints: [f64; 4]) -> Vec<Sample> {
    let mut pid = firmware(law, gains);
    log(setpoints, 0.02, |_, r, y| pid.update(r, y, DT_S))
}

fn usual() -> PidGains {
    PidGains::new(4.0, 1.0, 1.0)
}

fn kinds(samples: &[Sample]) -> Vec<Kind> {
    examine(samples, &[], &[], &[]).diagnoses.iter().map(|diagnosis| diagnosis.kind).collect()
}

#[track_caller]
fn recovered(samples: &[Sample], real: PidGains) -> RecoveredLaw {
    let law = examine(samples, &[], &[], &[]).controller.expect("a law");
    let found = law.gains();
    for (found, real) in [(found.p, real.p), (found.i, real.i), (found.d, real.d)] {
        assert!((found - real).abs() <= 0.04 * real, "{law:?}");
    }
    law
}

#[test]
fn our_law_is_found_with_its_filter_and_weight() {
    let gains = PidGains { tf: 0.3, b: 0.6, ..usual() };
    let law = recovered(&under(ControlLaw::OURS, gains, LARGE), gains);
    assert_eq!((law.derivative_on, law.b, law.integral_limit), (Some(DerivativeOn::Measurement), Some(0.6), None));
    assert!((law.tf.unwrap() - 0.3).abs() < 0.02, "{law:?}");
    assert_eq!(law.law().integral_clamp, IntegralClamp::Conditional);
}

#[test]
fn a_sketch_shows_its_clamp_its_slew_and_its_kick() {
    let samples = under(SKETCH, usual(), LARGE);
    let law = recovered(&samples, usual());
    assert_eq!((law.derivative_on, law.slew_per_s), (Some(DerivativeOn::Error), Some(300.0)));
    assert!((law.integral_limit.unwrap() - 60.0).abs() < 1.0, "{law:?}");
    assert!(kinds(&samples).contains(&Kind::DerivativeKick));
}

#[test]
fn a_clamp_to_the_output_range_is_told_from_none() {
    let ranged = ControlLaw { integral_clamp: IntegralClamp::OutputRange, ..PLAIN };
    assert_eq!(recovered(&under(ranged, usual(), LARGE), usual()).law().integral_clamp, IntegralClamp::OutputRange);
    recovered(
        &under(ControlLaw { filter: Filter::FixedS(1.9), linear_range: 20.0, ..ranged }, usual(), LARGE),
        usual(),
    );
    let samples = under(ControlLaw { integral_clamp: IntegralClamp::ErrorSeconds(1e9), ..PLAIN }, usual(), LARGE);
    assert_eq!(recovered(&samples, usual()).anti_windup, Some(AntiWindup::Absent));
    assert_eq!(kinds(&samples), [Kind::Windup, Kind::Saturation]);
}

#[test]
fn whole_outputs_late_columns_and_slow_logs_do_not_mislead() {
    let mut pid = firmware(PLAIN, usual());
    recovered(&log([40.0, 50.0, 38.0, 48.0], 0.1, |_, r, y| pid.update(r, y, DT_S).round()), usual());
    let samples = under(SKETCH, usual(), SMALL);
    let late: Vec<Sample> = samples.windows(2).map(|pair| Sample { output: pair[0].output, ..pair[1] }).collect();
    assert_eq!(recovered(&late, usual()).output_lag_rows, 1);
    let slow: Vec<Sample> = samples.into_iter().skip(2).step_by(5).collect();
    let law = examine(&slow, &[], &[], &[]).controller;
    let is_true =
        |law: &RecoveredLaw| (law.p - 4.0).abs() < 0.6 && law.derivative_on != Some(DerivativeOn::Measurement);
    assert!(law.as_ref().is_none_or(is_true), "{law:?}");
}

#[test]
fn the_later_gains_are_found_after_a_silent_change() {
    let (mut pid, later) = (firmware(PLAIN, usual()), PidGains::new(7.0, 2.0, 0.0));
    let samples = log(SMALL, 0.02, |row, r, y| {
        if row == 1000 {
            pid.retune(later).unwrap();
        }
        pid.update(r, y, DT_S)
    });
    assert!(recovered(&samples, later).notes[0].starts_with("This is the law from"));
}

#[test]
fn gains_per_sample_are_explained() {
    let printed = [(0, PidGains::new(4.0, 0.1, 10.0))];
    let notes = examine(&under(SKETCH, usual(), SMALL), &[], &printed, &[]).controller.unwrap().notes;
    assert_eq!(notes[0], "I acts per sample, so it is 10 times what is printed.");
    assert!(notes[1].starts_with("D acts per sample"), "{notes:?}");
}

#[test]
fn what_the_data_cannot_tell_is_null() {
    assert_eq!(recovered(&under(SKETCH, usual(), [44.0; 4]), usual()).derivative_on, None);
    let open = examine(&log([23.0; 4], 0.02, |row, _, _| if row < 300 { 25.0 } else { 60.0 }), &[], &[], &[]);
    assert_eq!((open.metrics(), open.steps[0].of, open.steps[0].to), (None, Stepped::Output, 60.0));
    assert_eq!((open.controller, open.diagnoses), (None, vec![]));
    let swept = log([23.0; 4], 0.02, |row, _, _| 40.0 + 20.0 * (row as f64 / 30.0).sin());
    assert_eq!(examine(&swept, &[], &[], &[]).controller, None);
    assert_eq!(examine(&[], &[], &[], &[]), Findings::default());
}

#[test]
fn each_symptom_is_named_and_a_healthy_loop_has_none() {
    let healthy = under(ControlLaw::OURS, usual(), SMALL);
    assert_eq!(kinds(&healthy), []);
    let relay = log([50.0; 4], 0.02, |_, r, y| if y < r - 1.0 { 100.0 } else { 0.0 });
    assert_eq!((kinds(&relay), examine(&relay, &[], &[], &[]).controller), (vec![Kind::LimitCycle], None));
    assert_eq!(kinds(&under(PLAIN, PidGains::new(4.0, 1.0, 8.0), SMALL)), [Kind::NoisyOutput]);
    let coarse = |s: &Sample| Sample { measurement: (s.measurement * 4.0).round() / 4.0, ..*s };
    assert_eq!(kinds(&healthy.iter().map(coarse).collect::<Vec<_>>()), [Kind::Quantisation]);
    let shaken = |s: &Sample| Sample { time_s: s.time_s + 0.03 * (s.time_s * 20.0).sin(), ..*s };
    assert_eq!(kinds(&healthy.iter().map(shaken).collect::<Vec<_>>()), [Kind::Jitter]);
}

#[test]
fn a_valve_that_sticks_is_named() {
    let (mut pid, mut valve, mut flow) = (firmware(PLAIN, PidGains::new(0.2, 0.3, 0.0)), 25.0, 25.0);
    let row = |row: usize| {
        let output = pid.update(31.0, flow, DT_S);
        let sample = Sample { time_s: row as f64 * DT_S, setpoint: 31.0, measurement: flow, output };
        valve = if (output - valve).abs() > 4.0 { output } else { valve };
        flow += 0.3 * (valve - flow);
        sample
    };
    assert_eq!(kinds(&(0..1600).map(row).collect::<Vec<_>>()), [Kind::Stiction]);
}

#[test]
fn a_kick_that_a_rate_limit_cuts_short_is_not_taken_for_none() {
    for slew_per_s in [165.0, 200.0, 250.0, 300.0] {
        let samples = under(ControlLaw { slew_per_s, ..SKETCH }, PidGains::new(3.0, 1.0, 2.0), SMALL);
        let law = examine(&samples, &[], &[], &[]).controller.unwrap();
        assert_ne!(law.derivative_on, Some(DerivativeOn::Measurement), "{slew_per_s}");
    }
}

#[test]
fn a_relay_on_a_coarse_sensor_is_a_limit_cycle() {
    let mut samples = log(SMALL, 0.0, |_, r, y| if (y / 0.3).round() * 0.3 < r { 60.0 } else { 0.0 });
    samples.iter_mut().for_each(|sample| sample.measurement = (sample.measurement / 0.3).round() * 0.3);
    assert!(kinds(&samples).contains(&Kind::LimitCycle));
}

#[test]
fn an_error_that_grows_is_an_instability() {
    let runaway = log([40.0; 4], 0.02, |_, r, y| 26.0 - 1.5 * (r - y));
    let kinds: Vec<_> = examine(&runaway, &[], &[], &[]).diagnoses.iter().map(|found| found.kind).collect();
    assert_eq!(kinds.first(), Some(&Kind::Instability));
}
