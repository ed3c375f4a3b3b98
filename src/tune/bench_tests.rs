//! Tunings on benches that a linear fit of a step gets wrong.

use super::tests::{brief, config, run};
use super::*;
use crate::bench::SimulatedBench;
use crate::control::{Gains, PidGains};
use crate::design::{self, Problem};
use crate::engine::Config;
use crate::plant::{PlantSpec, Simulator, Transfer};
use crate::sample::Sample;
use crate::sim::{Fault, Simulation};

/// A flywheel's speed, behind a belt that rings at `rad_s` with a damping of 0.02.
fn belt(rad_s: f64, noise: f64) -> PlantSpec {
    let (square, first) = (rad_s.powi(-2), 0.04 / rad_s);
    PlantSpec {
        num: vec![20.0],
        den: vec![4.4 * square, square + 4.4 * first, first + 4.4, 1.0],
        output_min: Some(-12.0),
        output_max: Some(12.0),
        noise,
        sample_s: Some(0.005),
        setpoint: Some(100.0),
        ..PlantSpec::default()
    }
}

#[test]
fn a_sweep_shows_a_resonance_with_its_size_and_phase() {
    let (rigid, band_rad_s) = (Transfer::new(&[20.0], &[4.4, 1.0], 0.0), (6.0, 500.0));
    let swept = |spec: &PlantSpec| {
        let mut plant = Simulator::new(spec, 1);
        let samples = (0..2000).map(|_| {
            let (time_s, measurement) = (plant.time_s(), plant.measure());
            let output = 2.0 + 6.0 * (6.0 * 2.2 * (time_s / 2.2).exp_m1()).cos();
            plant.step(output);
            Sample { time_s, setpoint: f64::NAN, measurement, output }
        });
        resonance::find(&samples.collect::<Vec<_>>(), &rigid, 0.005, spec.noise, band_rad_s)
    };
    let found = swept(&belt(100.0, 0.3)).unwrap();
    let at = |plant: &Transfer| plant.response(num_complex::Complex64::new(0.0, 100.0));
    let error = (at(&found.added_to(&rigid)) / at(&belt(100.0, 0.3).transfer()) - 1.0).norm();
    assert!((found.rad_s() - 100.0).abs() < 1.0 && error < 0.25, "{found:?}: {error}");
    assert_eq!(swept(&PlantSpec { den: vec![4.4, 1.0], delay_s: 0.004, ..belt(100.0, 0.3) }), None);
}

#[test]
fn no_gains_are_tried_that_a_light_resonance_would_upset() {
    for spec in [belt(57.0, 1.0), belt(105.0, 2.0)] {
        let config = config(&spec, "loopbench");
        let (tuned, _) = run(&spec, config.clone(), &brief(&spec, &config), None);
        let peaks: Vec<_> =
            tuned.rounds.iter().map(|tried| design::margins(&Problem::of(&spec), tried.round.gains).ms).collect();
        assert!(tuned.status == Ending::Done && peaks.iter().all(|&ms| ms < 1.9), "{peaks:?}: {}", tuned.reason);
    }
}

#[test]
fn pulses_on_a_sticky_axis_stay_within_the_step() {
    for friction in [0.5, 2.0, 4.0] {
        let spec = PlantSpec { friction, noise: 0.0, pid: None, ..PlantSpec::built_in("servo").unwrap() };
        let mut bench =
            SimulatedBench::new(Simulation::new(&spec, config(&spec, "loopbench"), 3).unwrap(), |_| Ok(())).unwrap();
        let mut watcher = |_: &Headway| {};
        let mut lab = Lab::new(&mut bench, Some(200.0), &mut watcher);
        step_test(&mut lab, Some(90.0)).unwrap();
        let (low, high) = crate::sample::range(lab.samples.iter().map(|sample| sample.measurement));
        assert!(low > -10.0 && high > 40.0 && high < 95.0, "{friction}: {low} to {high}");
    }
}

#[test]
fn a_dead_zone_is_no_reason_to_call_a_setpoint_out_of_reach() {
    let spec = PlantSpec { friction: 45.0, pid: None, ..PlantSpec::built_in("heater").unwrap() };
    let config = config(&spec, "loopbench");
    let (tuned, _) = run(&spec, config.clone(), &brief(&spec, &config), None);
    assert_eq!(tuned.status, Ending::Done, "{}", tuned.reason);
}

#[test]
fn a_failed_tuning_leaves_the_filter_and_the_weight_as_they_were() {
    let old = PidGains { tf: 2.5, b: 0.4, ..PidGains::new(2.0, 0.05, 4.0) };
    let spec = PlantSpec { pid: Some(old), ..PlantSpec::built_in("heater").unwrap() };
    for (fault, max_rounds) in [(None, 1), (Some(Fault::Terse), 1), (Some(Fault::Terse), 30)] {
        let config = Config { closer: None, ..config(&spec, "loopbench") };
        let brief = Brief { max_rounds, ..brief(&spec, &config) };
        let mut simulation = Simulation::new(&spec, config, 3).unwrap();
        simulation.device.fault = fault;
        let mut bench = SimulatedBench::new(simulation, |_| Ok(())).unwrap();
        let tuned = tune(&mut Lab::new(&mut bench, None, &mut |_| {}), &brief);
        (0..30).for_each(|_| bench.simulation.step());

        let mut said = Vec::new();
        bench.simulation.device.fault = None;
        bench.simulation.device.receive(b"HELLO\n", &mut said);
        let PidGains { tf, b, .. } =
            tuned.gains.as_ref().and_then(Gains::pid).filter(|_| max_rounds > 1).unwrap_or(old);
        let said = String::from_utf8(said).unwrap();
        assert_eq!(tuned.status == Ending::Done, max_rounds > 1, "{}", tuned.reason);
        assert!(said.contains(&format!("tf_s={tf} b={b}\n")), "{fault:?}: {said}");
    }
}
