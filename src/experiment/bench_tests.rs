//! Tunings on benches that a linear fit of a step gets wrong.

use super::tests::{built_in, config, request, run, watch};
use super::*;
use crate::control::{Gains, PidGains};
use crate::design;
use crate::design::tests::own;
use crate::device::Fault;
use crate::engine::Simulation;
use crate::experiment::SimulatedBench;
use crate::model::{Plant, Simulator, Transfer};
use crate::run::TuneStatus;
use crate::signal::Sample;

/// A flywheel's speed, behind a belt that rings at `rad_s` with a damping of 0.02.
fn belt(rad_s: f64, noise: f64) -> Plant {
    let (square, first) = (rad_s.powi(-2), 0.04 / rad_s);
    Plant {
        num: vec![20.0],
        den: vec![4.4 * square, square + 4.4 * first, first + 4.4, 1.0],
        output_min: Some(-12.0),
        output_max: Some(12.0),
        noise,
        sample_s: Some(0.005),
        setpoint: Some(100.0),
        ..Plant::default()
    }
}

#[test]
fn a_sweep_shows_a_resonance_with_its_size_and_phase() {
    let (rigid, band_rad_s) = (Transfer::new(&[20.0], &[4.4, 1.0], 0.0), (6.0, 500.0));
    let swept = |model: &Plant| {
        let mut plant = Simulator::new(model, 1);
        let samples = (0..2000).map(|_| {
            let (time_s, measurement) = (plant.time_s(), plant.measure());
            let output = 2.0 + 6.0 * (6.0 * 2.2 * (time_s / 2.2).exp_m1()).cos();
            plant.step(output);
            Sample { time_s, setpoint: f64::NAN, measurement, output }
        });
        resonance::find(&samples.collect::<Vec<_>>(), &rigid, 0.005, model.noise, band_rad_s)
    };
    let found = swept(&belt(100.0, 0.3)).unwrap();
    let at = |plant: &Transfer| plant.response(num_complex::Complex64::new(0.0, 100.0));
    let error = (at(&found.added_to(&rigid)) / at(&belt(100.0, 0.3).transfer()) - 1.0).norm();
    assert!((found.rad_s() - 100.0).abs() < 1.0 && error < 0.25, "{found:?}: {error}");
    assert_eq!(swept(&Plant { den: vec![4.4, 1.0], delay_s: 0.004, ..belt(100.0, 0.3) }), None);
}

#[test]
fn no_gains_are_tried_that_a_light_resonance_would_upset() {
    for model in [belt(57.0, 1.0), belt(105.0, 2.0)] {
        let config = config(&model, "loopbench");
        let (tuned, _) = run(&model, config.clone(), &request(&model, &config), None);
        let peaks: Vec<_> =
            tuned.rounds.iter().map(|tried| design::margins(&own(&model), tried.round.gains).ms).collect();
        assert!(tuned.status == TuneStatus::Done && peaks.iter().all(|&ms| ms < 1.9), "{peaks:?}: {}", tuned.reason);
    }
}

#[test]
fn pulses_on_a_sticky_axis_stay_within_the_step() {
    for friction in [0.5, 2.0, 4.0] {
        let model = Plant { dead_zone: friction, noise: 0.0, pid: None, ..Plant::built_in("servo").unwrap() };
        let mut bench =
            SimulatedBench::new(Simulation::new(&model, config(&model, "loopbench"), 3).unwrap(), |_| Ok(())).unwrap();
        let mut on_sample = |_: &Activity| {};
        let mut experiment = Experiment::new(&mut bench, Some(200.0), &mut on_sample);
        step_test(&mut experiment, Some(90.0)).unwrap();
        let (low, high) = crate::signal::range(experiment.samples.iter().map(|sample| sample.measurement));
        assert!(low > -10.0 && high > 40.0 && high < 95.0, "{friction}: {low} to {high}");
    }
}

#[test]
fn a_dead_zone_is_no_reason_to_call_a_setpoint_out_of_reach() {
    let model = Plant { dead_zone: 45.0, pid: None, ..Plant::built_in("heater").unwrap() };
    let config = config(&model, "loopbench");
    let (tuned, _) = run(&model, config.clone(), &request(&model, &config), None);
    assert_eq!(tuned.status, TuneStatus::Done, "{}", tuned.reason);
}

#[test]
fn a_failed_tuning_leaves_the_filter_and_the_weight_as_they_were() {
    let old = PidGains { tf: 2.5, b: 0.4, ..PidGains::new(2.0, 0.05, 4.0) };
    let model = Plant { pid: Some(old), ..Plant::built_in("heater").unwrap() };
    for (fault, max_rounds) in [(None, 1), (Some(Fault::Terse), 1), (Some(Fault::Terse), 30)] {
        let config = config(&model, "loopbench").with_location(None);
        let request = TuneRequest { max_rounds, ..request(&model, &config) };
        let mut simulation = Simulation::new(&model, config, 3).unwrap();
        simulation.device.fault = fault;
        let mut bench = SimulatedBench::new(simulation, |_| Ok(())).unwrap();
        let tuned = tune(&mut Experiment::new(&mut bench, None, &mut |_| {}), &request);
        (0..30).for_each(|_| bench.simulation.step());

        let mut said = Vec::new();
        bench.simulation.device.fault = None;
        bench.simulation.device.receive(b"HELLO\n", &mut said);
        let PidGains { tf, b, .. } =
            tuned.gains.as_ref().and_then(Gains::pid).filter(|_| max_rounds > 1).unwrap_or(old);
        let said = String::from_utf8(said).unwrap();
        assert_eq!(tuned.status == TuneStatus::Done, max_rounds > 1, "{}", tuned.reason);
        assert!(said.contains(&format!("tf_s={tf} b={b} ")), "{fault:?}: {said}");
    }
}

#[test]
fn a_heater_is_tuned_in_one_heat_up_and_its_model_holds_at_other_levels() {
    let (plant, config) = (built_in("hotplate"), config(&built_in("hotplate"), "loopbench"));
    let (tuned, _, samples) = watch(&plant, config.clone(), &request(&plant, &config), |_| {});
    assert_eq!(tuned.status, TuneStatus::Done, "{}", tuned.reason);
    let settling_s = design::assess(&own(&plant), tuned.gains.unwrap()).predicted.settling_time_s.unwrap();
    assert!(tuned.plant_time_s < 2.2 * settling_s, "{} s, and it settles in {settling_s} s", tuned.plant_time_s);
    let mut hottest = f64::MIN;
    for sample in &samples {
        hottest = hottest.max(sample.measurement);
        assert!(hottest < 212.0 && sample.measurement > hottest - 5.0, "{sample:?} after {hottest}");
    }
    let saved = Plant::parse(&toml::to_string(&tuned.model.unwrap().plant).unwrap()).unwrap();
    for level in [70.0, 140.0, 210.0] {
        let error = saved.output_for(level) - plant.output_for(level);
        assert!(error.abs() < 0.06 * plant.output_for(210.0), "{level}: {saved:?}");
    }
}

#[test]
fn no_pulse_passes_the_setpoint_by_a_tenth_whatever_the_plant() {
    let heater = built_in("heater");
    for (gain, den, delay_s, noise) in [
        (1.2, &[0.3, 1.0][..], 3.0, 0.03),
        (3.0, &[0.05, 1.0], 1.5, 0.0),
        (20.0, &[4000.0, 420.0, 1.0], 2.0, 0.03),
        (2.0, &[1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0], 0.0, 0.0),
        (0.6, &[30.0, 1.0], 12.0, 0.2),
    ] {
        let plant = Plant { num: vec![gain], den: den.into(), delay_s, noise, ..heater.clone() };
        let config = config(&plant, "loopbench");
        let (tuned, _, samples) = watch(&plant, config.clone(), &request(&plant, &config), |_| {});
        let hottest = crate::signal::range(samples.iter().map(|sample| sample.measurement)).1;
        assert!(tuned.status == TuneStatus::Done && hottest < 63.9, "{den:?}: {hottest}, {}", tuned.reason);
    }
}

#[test]
fn an_arm_is_tuned_in_seconds_and_its_friction_and_weight_are_named() {
    let (plant, config) = (built_in("arm"), config(&built_in("arm"), "loopbench"));
    let (tuned, _, samples) = watch(&plant, config.clone(), &request(&plant, &config), |_| {});
    assert!(
        tuned.status == TuneStatus::Done && tuned.plant_time_s < 20.0,
        "{} s: {}",
        tuned.plant_time_s,
        tuned.reason
    );
    assert!(samples.iter().all(|sample| (-15.0..77.0).contains(&sample.measurement)));
    let effects = tuned.system_info.unwrap().effects;
    for (name, expected) in [("breakaway", 1.9), ("ks", 1.3), ("kv", 1.0 / 75.0), ("ka", 0.09 / 75.0), ("kg", 2.8)] {
        let found =
            effects.iter().find(|effect| effect.name == name).unwrap_or_else(|| panic!("no {name}: {effects:?}"));
        assert!((found.value / expected - 1.0).abs() < 0.1, "{found:?}");
    }
}
