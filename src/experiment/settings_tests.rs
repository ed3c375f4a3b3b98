//! What an experiment does to a loop's filters, schedule and place, and what it leaves of them.

use super::sweep_tests::{BELT, on_bench};
use super::tests::{config, request};
use super::*;
use crate::control::{Filters, Gains, PidGains, Schedule, ScheduledGains};
use crate::design::{self, tests::own};
use crate::engine::takeover_tests::sketch;
use crate::engine::tests::{heater, pid};
use crate::engine::{Command, LoopLocation, Simulation};
use crate::model::Plant;
use crate::run::{EventKind, TuneStatus};

#[test]
fn a_tuning_keeps_the_notch_on_and_designs_for_it() {
    let belt = Plant::parse(BELT).unwrap();
    let filters = Filters { notch_hz: Some(6.4), ..Filters::default() };
    let gains = pid(0.2, 0.4, 0.0);
    assert!(!design::margins(&own(&belt), gains).stable, "these gains need the notch");
    let config =
        config(&belt, "loopbench").with_gains(Some(gains)).with_settings(|settings| settings.filters = filters);
    let request = TuneRequest { afterwards: Afterwards::Hold, ..request(&belt, &config) };
    let (tuned, status) = on_bench(&belt, config, true, |experiment| (tune(experiment, &request), experiment.status()));
    assert_eq!(tuned.status, TuneStatus::Done, "{}", tuned.reason);
    assert_eq!([status.settings.filters, tuned.filters, tuned.model.unwrap().plant.filters], [filters; 3]);
    let ms = design::margins(&own(&belt).filtered(filters), tuned.gains.unwrap()).ms;
    assert!(ms < 1.8 && (tuned.margins.unwrap().ms / ms - 1.0).abs() < 0.1, "{ms} against {:?}", tuned.margins);
}

#[test]
fn a_schedule_and_filters_outlast_a_tuning_that_fails_and_a_sweep() {
    let entry = |setpoint, p: f64| ScheduledGains { setpoint, pid: PidGains::new(p, p / 40.0, 0.0) };
    let schedule = Schedule(vec![entry(30.0, 2.0), entry(70.0, 3.0)]);
    let filters = Filters { low_pass_hz: Some(1.0), ..Filters::default() };
    let config = config(&heater(), "loopbench")
        .with_settings(|settings| settings.schedule = schedule.clone())
        .with_settings(|settings| settings.filters = filters);
    for is_running in [true, false] {
        let afterwards = if is_running { Afterwards::Hold } else { Afterwards::Stop };
        let request = TuneRequest { afterwards, max_rounds: 1, ..request(&heater(), &config) };
        on_bench(&heater(), config.clone(), is_running, |experiment| {
            let tuned = tune(experiment, &request);
            assert!(tuned.status == TuneStatus::NotConverged && tuned.rounds.len() == 1, "{}", tuned.reason);
            let status = experiment.status();
            assert_eq!(
                (status.is_armed(), status.settings.filters, &status.settings.schedule),
                (is_running, filters, &schedule)
            );
        });
        on_bench(&heater(), config.clone(), is_running, |experiment| {
            sweep_for_model(experiment, Some(60.0), None).unwrap();
            let status = experiment.status();
            assert_eq!(
                (status.is_armed(), status.settings.filters, &status.settings.schedule),
                (is_running, filters, &schedule)
            );
        });
    }
}

#[test]
fn a_running_sketch_is_swept_through_its_setpoint_and_given_no_contest() {
    let plant = Plant { noise: 0.002, ..heater() };
    let mut simulation = Simulation::new(&plant, sketch(&plant, Some(100.0)), 3).unwrap();
    simulation.device.receive(b"ARM\n", &mut Vec::new());
    let mut bench = SimulatedBench::new(simulation, |update| {
        // Only a controller on the host starts with these words.
        let starts = |event: &crate::run::Event| {
            matches!(event.kind, EventKind::Confirmation(_)) && event.text.ends_with("in force.")
        };
        assert!(!matches!(update, crate::engine::Update::Event(event) if starts(event)));
        Ok(())
    })
    .unwrap();
    bench.send(Command::Arm).unwrap();
    (0..4000).for_each(|_| _ = bench.next().unwrap());
    let mut ignore = |_: &Activity| {};
    let mut experiment = Experiment::new(&mut bench, None, &mut ignore);
    let swept = sweep_test(&mut experiment, Some(60.0), Some(plant)).unwrap();
    assert!(swept.points.iter().filter(|point| point.coherence > 0.8).count() >= 8);
    assert_eq!(experiment.status().location, LoopLocation::Device);
    let contest = Contest { gains: [pid(2.4, 0.06, 0.0); 2], step: (55.0, 60.0), load: -10.0 };
    assert!(matches!(contest.run(&mut experiment), Err(Halt::Refused(why)) if why.contains("--loop host")));
}

#[test]
fn p_is_not_raised_while_the_output_is_at_its_lower_limit() {
    // Nothing can cool it to the setpoint.
    let gains = pid(10.0, 0.2, 0.0);
    let plant = Plant { setpoint: Some(22.0), ..heater() };
    let mut config = config(&plant, "loopbench").with_gains(Some(gains));
    config.settings.limits.trip_above = Some(60.0);
    on_bench(&plant, config, true, |experiment| {
        assert!(experiment.status().is_running());
        let _ = step_test(experiment, Some(5.0));
        assert_eq!(experiment.status().gains, Some(gains));
        assert!(experiment.samples.iter().filter(|sample| sample.output == 0.0).count() > 200);
    });
}

#[test]
fn a_schedule_is_robust_between_its_levels_and_gains_those_that_it_needs() {
    let valve = super::tests::built_in("valve");
    let config = config(&valve, "loopbench");
    let request = TuneRequest { levels: vec![4.0, 70.0], ..request(&valve, &config) };
    let (tuned, status) = super::tests::run(&valve, config, &request, None);
    assert_eq!((tuned.status, tuned.setpoint), (TuneStatus::Done, Some(70.0)), "{}", tuned.reason);
    assert!(
        (3..=6).contains(&tuned.schedule.0.len()) && status.settings.schedule == tuned.schedule,
        "{:?}",
        tuned.schedule
    );
    for level in (4..=70).step_by(2).map(f64::from) {
        let problem = design::Problem { step: Some((0.0, level)), ..own(&valve) };
        let ms = design::margins(&problem, Gains::Pid(tuned.schedule.at(level).unwrap())).ms;
        assert!((1.2..1.8).contains(&ms), "{ms} at {level}: {:?}", tuned.schedule);
    }
}
